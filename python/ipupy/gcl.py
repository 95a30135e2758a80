"""Collectives, after the Graphcore Communication Library: within a replica, and between replicas.

They are real ring steps, so each hop rounds to the element type, and `method` can change a HALF result.
`out=` gets a copy of the result, and may be the input.
"""

from dataclasses import dataclass

from ._native import CollectiveCall, Graph, OperationCall, Sequence, Tensor
from ._types import CollectiveOperator, CommGroupType, Method

__all__ = [
    "Chunk",
    "Chunks",
    "CollectiveOperator",
    "CommGroup",
    "CommGroupType",
    "Method",
    "all_gather_cross_replica",
    "all_gather_within_replica",
    "all_reduce_cross_replica",
    "all_reduce_within_replica",
    "all_to_all_cross_replica",
    "broadcast_cross_replica",
    "reduce_scatter_cross_replica",
    "reduce_scatter_within_replica",
]


@dataclass
class Chunk:
    """The piece of a scattered tensor that lies on one IPU.

    A rank is the IPU, or the consecutive IPUs, that held one row of the input. `index` is the position of
    this piece's rank in the ring, and `offset` says which IPU of that rank it lies on.
    """

    tensor: Tensor
    index: int = 0
    offset: int = 0


@dataclass
class Chunks:
    """A tensor that is scattered over a replica's IPUs. Gathering gives the original's shape and mapping."""

    chunks: list[Chunk]
    original_input: Tensor


@dataclass(frozen=True)
class CommGroup:
    """Divides the replicas into groups of `size`, each of which does a collective by itself.

    With 8 replicas, CONSECUTIVE with size 4 gives {0 1 2 3} and {4 5 6 7}. ORTHOGONAL with size 2 gives
    {0 4}, {1 5}, {2 6} and {3 7}. The members of a CONSECUTIVE group are `stride` apart.
    """

    type: CommGroupType | str = CommGroupType.ALL
    size: int = 0
    stride: int = 1


def reduce_scatter_within_replica(
    graph: Graph,
    t: Tensor,
    op: CollectiveOperator | str,
    prog: Sequence,
    *,
    method: Method | str = Method.AUTO,
    out: Chunks | None = None,
    name: str = "",
) -> Chunks:
    """Combines the rows of `t`, and leaves one piece of the result on each IPU.

    Row r has to lie on rank r, which is one IPU or several consecutive ones.
    """
    chunks = CollectiveCall(OperationCall(graph, prog, name), None, method).reduce_scatter_within(t, op, out)
    return Chunks([Chunk(*chunk) for chunk in chunks], t)


def all_gather_within_replica(
    graph: Graph,
    chunks: Chunks,
    prog: Sequence,
    *,
    method: Method | str = Method.AUTO,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Gives every rank all of the chunks, in order of index."""
    return CollectiveCall(OperationCall(graph, prog, name), None, method).all_gather_within(chunks, out)


def all_reduce_within_replica(
    graph: Graph,
    t: Tensor,
    op: CollectiveOperator | str,
    prog: Sequence,
    *,
    method: Method | str = Method.AUTO,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Combines the rows, and gives every rank the result, with the shape and mapping of `t`."""
    return CollectiveCall(OperationCall(graph, prog, name), None, method).all_reduce_within(t, op, out)


def all_reduce_cross_replica(
    graph: Graph,
    t: Tensor,
    op: CollectiveOperator | str,
    prog: Sequence,
    *,
    group: CommGroup | None = None,
    method: Method | str = Method.AUTO,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Combines `t` over each group of replicas, and gives every member the result."""
    return CollectiveCall(OperationCall(graph, prog, name), group, method).all_reduce(t, op, out)


def reduce_scatter_cross_replica(
    graph: Graph,
    t: Tensor,
    op: CollectiveOperator | str,
    prog: Sequence,
    *,
    group: CommGroup | None = None,
    method: Method | str = Method.AUTO,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Combines `t` over each group of replicas, and gives each member one piece of the result.

    With K members and L elements on an IPU, member j gets piece j of ceil(L / K) elements, padded with zeros.
    """
    return CollectiveCall(OperationCall(graph, prog, name), group, method).reduce_scatter(t, op, out)


def all_gather_cross_replica(
    graph: Graph,
    t: Tensor,
    prog: Sequence,
    *,
    group: CommGroup | None = None,
    method: Method | str = Method.AUTO,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Gives every member the tensors of its whole group, along a new first axis."""
    return CollectiveCall(OperationCall(graph, prog, name), group, method).all_gather(t, out)


def all_to_all_cross_replica(
    graph: Graph,
    t: Tensor,
    prog: Sequence,
    *,
    group: CommGroup | None = None,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Sends row j of `t` to member j of the group. Row i of each member's result comes from member i."""
    return CollectiveCall(OperationCall(graph, prog, name), group, Method.AUTO).all_to_all(t, out)


def broadcast_cross_replica(
    graph: Graph,
    t: Tensor,
    prog: Sequence,
    root: int = 0,
    *,
    group: CommGroup | None = None,
    out: Tensor | None = None,
    name: str = "",
) -> Tensor:
    """Gives every member the tensor of the member whose rank is `root`."""
    return CollectiveCall(OperationCall(graph, prog, name), group, Method.AUTO).broadcast(t, root, out)
