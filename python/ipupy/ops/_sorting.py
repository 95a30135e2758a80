"""Sorting. It is stable, and a NaN is above all other keys. Only `sort` tells the two zeros apart."""

from .._native import Graph, OperationCall, Sequence, Tensor


def sort(
    graph: Graph,
    t: Tensor,
    dim: int,
    prog: Sequence,
    *,
    descending: bool = False,
    out: Tensor | None = None,
    name: str = "sort",
) -> Tensor:
    """`t`, sorted along `dim`."""
    return OperationCall(graph, prog, name).sort(t, dim, descending, out)


def sort_key_value(
    graph: Graph,
    keys: Tensor,
    values: Tensor,
    dim: int,
    prog: Sequence,
    *,
    descending: bool = False,
    out: tuple[Tensor | None, Tensor | None] | None = None,
    name: str = "sort",
) -> tuple[Tensor, Tensor]:
    """`keys` sorted along `dim`, and `values` in the same order. Equal keys keep their order."""
    return OperationCall(graph, prog, name).sort_key_value(keys, values, dim, descending, out)


def top_k(
    graph: Graph,
    t: Tensor,
    k: int,
    dim: int,
    prog: Sequence,
    *,
    largest: bool = True,
    out: tuple[Tensor | None, Tensor | None] | None = None,
    name: str = "top_k",
) -> tuple[Tensor, Tensor]:
    """The `k` greatest or least elements along `dim`, best first, and their indices as UNSIGNED_INT."""
    return OperationCall(graph, prog, name).top_k(t, k, dim, largest, out)
