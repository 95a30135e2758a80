"""The operations that are more than one function of `expr`."""

from collections.abc import Callable, Iterable
from typing import overload

from .._native import Copy, Graph, Library, Sequence, Tensor
from .._types import ReduceOp, Type, TypeLike
from . import expr


def _into(
    out: Tensor | None, graph: Graph, prog: Sequence, name: str, operation: Callable[[Library], Tensor]
) -> Tensor:
    """For operations that choose their own layout: `out` gets a copy of the result."""
    library = Library(graph, prog, name)
    if out is None:
        return operation(library)
    steps = Sequence()
    result = operation(Library(graph, steps, name))
    if result.shape != out.shape:
        raise ValueError(f'"{name}" gives shape {result.shape}, which cannot go into {out!r}')
    prog.add(Sequence(steps, Copy(result, out)))
    return out


def cast(
    graph: Graph, t: Tensor, type: TypeLike, prog: Sequence, *, out: Tensor | None = None, name: str = "cast"
) -> Tensor:
    """`t` in another type. Floats truncate and saturate into integers; integers wrap."""
    return Library(graph, prog, name).map(expr.cast(t, type).formula, out)


def fill(graph: Graph, t: Tensor, value: float, prog: Sequence, *, name: str = "fill") -> Tensor:
    """Sets every element of `t` to `value`, and returns `t`."""
    return Library(graph, prog, name).map(expr.Expr(value).formula, t)


def zero(graph: Graph, t: Tensor, prog: Sequence, *, name: str = "zero") -> Tensor:
    """Sets every element of `t` to zero, and returns `t`."""
    return Library(graph, prog, name).map(expr.Expr(0).formula, t)


def reduce(
    graph: Graph,
    t: Tensor,
    dims: int | Iterable[int],
    op: ReduceOp | str,
    prog: Sequence,
    *,
    out_type: TypeLike | None = None,
    out: Tensor | None = None,
    name: str = "reduce",
) -> Tensor:
    """Reduces over `dims`, which it drops. Sums of HALF accumulate in FLOAT."""
    return _into(out, graph, prog, name, lambda library: library.reduce(t, dims, op, out_type))


def arg_max(
    graph: Graph, t: Tensor, dim: int, prog: Sequence, *, out: Tensor | None = None, name: str = "arg_max"
) -> Tensor:
    """The first index of the greatest element along `dim`, as UNSIGNED_INT. It ignores NaN."""
    return _into(out, graph, prog, name, lambda library: library.arg_max(t, dim))


def matmul(
    graph: Graph,
    a: Tensor,
    b: Tensor,
    prog: Sequence,
    *,
    partials_type: TypeLike = Type.FLOAT,
    out_type: TypeLike | None = None,
    available_memory_proportion: float = 0.6,
    out: Tensor | None = None,
    name: str = "matmul",
) -> Tensor:
    """The product of [m, k] and [k, n], or of groups of them.

    The plan is the fastest whose temporaries take at most `available_memory_proportion` of a tile.
    """
    return _into(
        out,
        graph,
        prog,
        name,
        lambda library: library.matmul(a, b, partials_type, out_type, available_memory_proportion),
    )


def dynamic_slice(
    graph: Graph,
    t: Tensor,
    offset: Tensor,
    dims: Iterable[int],
    sizes: Iterable[int],
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "dynamic_slice",
) -> Tensor:
    """The slice of `sizes[i]` from `offset[i]` along each `dims[i]`. One that starts in range wraps round."""
    return _into(out, graph, prog, name, lambda library: library.dynamic_slice(t, offset, dims, sizes))


def dynamic_update(
    graph: Graph,
    t: Tensor,
    update: Tensor,
    offset: Tensor,
    dims: Iterable[int],
    prog: Sequence,
    *,
    name: str = "dynamic_update",
) -> None:
    """Writes `update` to where `dynamic_slice` would read a slice of its shape."""
    Library(graph, prog, name).dynamic_update(t, update, offset, dims)


def multi_slice(
    graph: Graph,
    t: Tensor,
    rows: Tensor,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "multi_slice",
) -> Tensor:
    """`t[rows]`, for rows that are known only at run time."""
    return _into(out, graph, prog, name, lambda library: library.multi_slice(t, rows))


def multi_update_add(
    graph: Graph, t: Tensor, updates: Tensor, rows: Tensor, prog: Sequence, *, name: str = "multi_update_add"
) -> None:
    """Adds `updates[i]` to `t[rows[i]]`. Rows may repeat."""
    Library(graph, prog, name).multi_update_add(t, updates, rows)


def one_hot(
    graph: Graph,
    indices: Tensor,
    num_classes: int,
    prog: Sequence,
    *,
    type: TypeLike = Type.FLOAT,
    out: Tensor | None = None,
    name: str = "one_hot",
) -> Tensor:
    """Adds a last dimension of `num_classes`, which is 1 at each index and 0 elsewhere."""
    return _into(out, graph, prog, name, lambda library: library.one_hot(indices, num_classes, type))


def softmax(
    graph: Graph,
    t: Tensor,
    prog: Sequence,
    *,
    dim: int = -1,
    out: Tensor | None = None,
    name: str = "softmax",
) -> Tensor:
    """The exponentials, as shares of their sum along `dim`."""
    return _into(out, graph, prog, name, lambda library: library.softmax(t, dim, False))


def log_softmax(
    graph: Graph,
    t: Tensor,
    prog: Sequence,
    *,
    dim: int = -1,
    out: Tensor | None = None,
    name: str = "log_softmax",
) -> Tensor:
    """The logarithm of `softmax`, which stays exact where that underflows."""
    return _into(out, graph, prog, name, lambda library: library.softmax(t, dim, True))


def softmax_cross_entropy(
    graph: Graph, logits: Tensor, labels: Tensor, prog: Sequence, *, name: str = "softmax_cross_entropy"
) -> tuple[Tensor, Tensor]:
    """The loss of each example, and its gradient with respect to `logits`."""
    return Library(graph, prog, name).cross_entropy(logits, labels)


def uniform(
    graph: Graph,
    like: Tensor,
    low: float,
    high: float,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "uniform",
) -> Tensor:
    """Uniform from `low` to `high`, both included, with the type, shape and tiles of `like`."""
    return _into(out, graph, prog, name, lambda library: library.uniform(like, low, high))


def normal(
    graph: Graph,
    like: Tensor,
    mean: float,
    std_dev: float,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "normal",
) -> Tensor:
    """Normally distributed, with the type, shape and tiles of `like`."""
    return _into(out, graph, prog, name, lambda library: library.normal(like, mean, std_dev))


def bernoulli(
    graph: Graph,
    like: Tensor,
    probability: float,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "bernoulli",
) -> Tensor:
    """1 with a given probability and otherwise 0, with the type, shape and tiles of `like`."""
    return _into(out, graph, prog, name, lambda library: library.bernoulli(like, probability))


@overload
def iota(graph: Graph, t: Tensor, start: int, prog: Sequence, *, name: str = ...) -> Tensor: ...
@overload
def iota(graph: Graph, t: Tensor, prog: Sequence, *, name: str = ...) -> Tensor: ...
def iota(  # type: ignore[misc]
    graph: Graph, t: Tensor, start: int | Sequence = 0, prog: Sequence | None = None, *, name: str = "iota"
) -> Tensor:
    """Numbers the elements of `t` in row-major order, and returns `t`. `start` can be left out, for 0."""
    if isinstance(start, Sequence):
        return iota(graph, t, 0, start, name=name)
    if prog is None:
        raise TypeError("iota needs a Sequence to append to")
    Library(graph, prog, name).iota(t, start)
    return t


def create_matmul_inputs(
    graph: Graph,
    type: TypeLike,
    a_shape: Iterable[int],
    b_shape: Iterable[int],
    *,
    names: tuple[str, str] | None = None,
    partials_type: TypeLike = Type.FLOAT,
    out_type: TypeLike | None = None,
    available_memory_proportion: float = 0.6,
) -> tuple[Tensor, Tensor]:
    """Adds operands for `matmul`, laid out for the plan that it makes with these options."""
    options = partials_type, out_type, available_memory_proportion
    return Library(graph, Sequence(), "").matmul_inputs(
        type, (a_shape, b_shape), names or ("a", "b"), *options
    )
