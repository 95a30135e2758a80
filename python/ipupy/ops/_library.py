"""The operations that are more than one function of `expr`."""

from collections.abc import Callable, Iterable
from typing import Literal, overload

from .. import _native
from .._native import Graph, LayerCall, OperationCall, Sequence, Tensor
from .._numerics import QuarterMetadata
from .._types import ReduceOp, Type, TypeLike, equivalent_device_type
from . import expr
from .expr import Expr, Operand


def map(
    graph: Graph,
    function: Callable[..., Operand],
    inputs: Iterable[Operand],
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "map",
) -> Tensor:
    """Computes an element-wise expression in one fused step.

    `function` is called once, with an `Expr` for each input, and builds the expression from Python's
    operators and the functions of `ops.expr`. An example is `lambda a, b: ops.expr.tanh(2 * a + b)`.

    The result is mapped like the first input of its own size, or else linearly. `out` may be an input, or any
    writeable view, since the inputs are read first.
    """
    call = OperationCall(graph, prog, name)
    return call.map(Expr(function(*(Expr(each) for each in inputs))).formula, out)


def cast(
    graph: Graph,
    t: Tensor,
    type: TypeLike,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "cast",
    metadata: QuarterMetadata | Tensor | None = None,
) -> Tensor:
    """`t` in another type. Floats truncate and saturate into integers; integers wrap.

    Quarters get `metadata`, or else that of `out`, or else F143 with a scale of 0.
    """
    if metadata is None:
        return OperationCall(graph, prog, name).map(expr.cast(t, type).formula, out)
    if equivalent_device_type(type) is not Type.QUARTER:
        raise TypeError(f"only quarters have metadata, unlike {equivalent_device_type(type)}")
    return LayerCall(graph, prog, name).cast_to_quarter(t, metadata, out)


def cumsum(
    graph: Graph, t: Tensor, dim: int, prog: Sequence, *, out: Tensor | None = None, name: str = "cumsum"
) -> Tensor:
    """The running sums along `dim`. Those of HALF accumulate in FLOAT."""
    return LayerCall(graph, prog, name).cumsum(t, dim, out)


def fill(graph: Graph, t: Tensor, value: float, prog: Sequence, *, name: str = "fill") -> Tensor:
    """Sets every element of `t` to `value`, and returns `t`."""
    return OperationCall(graph, prog, name).fill(t, Expr(value).formula)


def zero(graph: Graph, t: Tensor, prog: Sequence, *, name: str = "zero") -> Tensor:
    """Sets every element of `t` to zero, and returns `t`."""
    return fill(graph, t, 0, prog, name=name)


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
    scale: Tensor | float | None = None,
    update: bool = False,
) -> Tensor:
    """Combines the elements of `t` along `dims` with `op`. The result does not have those dimensions.

    Sums of HALF accumulate in FLOAT. A sum is multiplied by `scale`, which is a number or a tensor of one
    element. With `update`, the result is added to `out`.
    """
    return OperationCall(graph, prog, name).reduce(t, dims, op, (out_type, scale, update), out)


def scaled_add(
    graph: Graph,
    a: Tensor,
    b: Tensor,
    scale_b: Tensor | float,
    prog: Sequence,
    *,
    scale_a: Tensor | float | None = None,
    name: str = "scaled_add",
) -> Tensor:
    """Sets `a` to `scale_a * a + scale_b * b`, and returns it. A scale is a number or a one-element tensor.

    The types may differ. Floats are worked out in FLOAT; for integers, all is first cast to the type of `a`.
    """
    OperationCall(graph, prog, name).scaled_add(a, b, scale_a, scale_b)
    return a


def pad(
    graph: Graph,
    t: Tensor,
    widths: Iterable[tuple[int, int]],
    *,
    mode: Literal["constant", "edge", "reflect"] = "constant",
    value: Tensor | float | None = None,
) -> Tensor:
    """A view of `t` with `(before, after)` more elements along each dimension, as `numpy.pad` gives.

    A negative width removes elements. Constant padding is `value` or 0, and lies with its nearest element.
    """
    if value is not None and mode != "constant":
        raise ValueError(f"only constant padding takes a value, but the mode is {mode!r}")
    pairs = [(before, after) for before, after in widths]
    return _native.pad(graph, t, pairs, mode, 0 if value is None else value)


def arg_max(
    graph: Graph, t: Tensor, dim: int, prog: Sequence, *, out: Tensor | None = None, name: str = "arg_max"
) -> Tensor:
    """The first index of the greatest element along `dim`, as UNSIGNED_INT. It ignores NaN."""
    return OperationCall(graph, prog, name).arg_max(t, dim, out)


def arg_min(
    graph: Graph, t: Tensor, dim: int, prog: Sequence, *, out: Tensor | None = None, name: str = "arg_min"
) -> Tensor:
    """The first index of the least element along `dim`, as UNSIGNED_INT. It ignores NaN."""
    return OperationCall(graph, prog, name).arg_min(t, dim, out)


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
    """The matrix product of `a`, of shape `[m, k]`, and `b`, of shape `[k, n]`.

    With a further leading axis on both, it multiplies each pair of matrices. `partials_type` is the type of
    the running sums. The planner chooses the fastest plan whose temporaries take at most
    `available_memory_proportion` of a tile.
    """
    options = partials_type, out_type, available_memory_proportion
    return OperationCall(graph, prog, name).matmul(a, b, options, out)


def matmul_acc(
    graph: Graph,
    c: Tensor,
    a: Tensor,
    b: Tensor,
    prog: Sequence,
    *,
    scale: Tensor | float = 1,
    partials_type: TypeLike = Type.FLOAT,
    available_memory_proportion: float = 0.6,
    name: str = "matmul_acc",
) -> Tensor:
    """Adds `scale` times the `matmul` of `a` and `b` to `c`, and returns `c`."""
    options = partials_type, None, available_memory_proportion
    OperationCall(graph, prog, name).matmul_acc(c, scale, a, b, options)
    return c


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
    """Copies out a slice of `t` whose position is known only at run time.

    Along dimension `dims[i]`, it takes `sizes[i]` elements from `offset[i]` on. A slice that starts in range
    but runs past the end wraps round to the start.
    """
    return OperationCall(graph, prog, name).dynamic_slice(t, offset, dims, sizes, out)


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
    OperationCall(graph, prog, name).dynamic_update(t, update, offset, dims)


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
    return OperationCall(graph, prog, name).multi_slice(t, rows, out)


def multi_update(
    graph: Graph,
    t: Tensor,
    updates: Tensor,
    rows: Tensor,
    prog: Sequence,
    *,
    op: str = "replace",
    name: str = "multi_update",
) -> None:
    """Sets `t[rows[i]]` to `updates[i]`, in order. With add, mul or max as `op`, it combines the two."""
    OperationCall(graph, prog, name).multi_update(t, updates, rows, op)


def multi_update_add(
    graph: Graph, t: Tensor, updates: Tensor, rows: Tensor, prog: Sequence, *, name: str = "multi_update_add"
) -> None:
    """Adds `updates[i]` to `t[rows[i]]`. Rows may repeat."""
    OperationCall(graph, prog, name).multi_update_add(t, updates, rows)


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
    """Adds a last dimension of `num_classes`, which is 1 at each index and 0 elsewhere.

    A masked index, which is 0xFFFFFFFF as UNSIGNED_INT or -1 as INT, gives only zeros.
    """
    return OperationCall(graph, prog, name).one_hot(indices, num_classes, type, out)


def softmax(
    graph: Graph,
    t: Tensor,
    prog: Sequence,
    *,
    dim: int = -1,
    out: Tensor | None = None,
    name: str = "softmax",
) -> Tensor:
    """The softmax along `dim`: `exp(t)` divided by its sum along that dimension."""
    return OperationCall(graph, prog, name).softmax(t, dim, out)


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
    return OperationCall(graph, prog, name).log_softmax(t, dim, out)


def softmax_cross_entropy(
    graph: Graph,
    logits: Tensor,
    labels: Tensor,
    prog: Sequence,
    *,
    out: tuple[Tensor | None, Tensor | None] | None = None,
    name: str = "softmax_cross_entropy",
) -> tuple[Tensor, Tensor]:
    """The loss of each example, and its gradient with respect to `logits`.

    Both are zero where the label is masked, as for `one_hot`. `out` has a tensor or None for each.
    """
    return OperationCall(graph, prog, name).softmax_cross_entropy(logits, labels, out)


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
    OperationCall(graph, prog, name).iota(t, start)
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
    return _native.create_matmul_inputs(graph, type, (a_shape, b_shape), names or ("a", "b"), options)


def create_embedding_table(
    graph: Graph, type: TypeLike, shape: Iterable[int], num_indices: int, *, name: str = "table"
) -> Tensor:
    """Adds a table that is laid out for `multi_slice` and `multi_update_add` with about so many indices."""
    return _native.create_embedding_table(graph, type, shape, num_indices, name)
