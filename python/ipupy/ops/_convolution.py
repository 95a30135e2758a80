"""Convolution and pooling, with the shapes of ONNX and PyTorch.

An input is `[batch, channels, *field]`, with a field of one to three axes. `stride`, `dilation` and `padding`
take a number, or one for each axis. `padding` also takes a `(before, after)` pair for each axis.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

from .. import _native
from .._native import Graph, LayerCall, Sequence, Tensor
from .._types import Type, TypeLike

PerAxis: TypeAlias = int | Iterable[int]
Padding: TypeAlias = int | Iterable[int | tuple[int, int]]


def _slide(stride: PerAxis, padding: Padding, dilation: PerAxis) -> tuple[Any, ...]:
    each = list(padding) if isinstance(padding, Iterable) else [padding]
    pairs = [tuple(pair) if isinstance(pair, Iterable) else (pair, pair) for pair in each]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"padding takes a number or a (before, after) pair for each axis, not {each}")
    return stride, [pair[0] for pair in pairs], [pair[1] for pair in pairs], dilation


def create_conv_inputs(
    graph: Graph,
    type: TypeLike,
    x_shape: Iterable[int],
    w_shape: Iterable[int],
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    partials_type: TypeLike = Type.FLOAT,
    available_memory_proportion: float = 0.6,
    names: tuple[str, str] = ("x", "w"),
) -> tuple[Tensor, Tensor]:
    """Adds an input and weights for `conv`, laid out for it."""
    options = _slide(stride, padding, dilation), groups, partials_type, None, available_memory_proportion
    return _native.create_conv_inputs(graph, type, (x_shape, w_shape), names, options)


def conv(
    graph: Graph,
    x: Tensor,
    w: Tensor,
    prog: Sequence,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    partials_type: TypeLike = Type.FLOAT,
    available_memory_proportion: float = 0.6,
    out_type: TypeLike | None = None,
    out: Tensor | None = None,
    name: str = "conv",
) -> Tensor:
    """Correlates `x` with weights of shape `[outputs, channels / groups, *kernel]`. It pads with zeros."""
    options = _slide(stride, padding, dilation), groups, partials_type, out_type, available_memory_proportion
    return LayerCall(graph, prog, name).conv(x, w, options, out)


def conv_input_grad(
    graph: Graph,
    grad: Tensor,
    w: Tensor,
    x_shape: Iterable[int],
    prog: Sequence,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    partials_type: TypeLike = Type.FLOAT,
    available_memory_proportion: float = 0.6,
    out_type: TypeLike | None = None,
    out: Tensor | None = None,
    name: str = "conv_input_grad",
) -> Tensor:
    """The gradient at a `conv`'s input, from `grad` at its result. It is also a transposed convolution."""
    options = _slide(stride, padding, dilation), groups, partials_type, out_type, available_memory_proportion
    return LayerCall(graph, prog, name).conv_input_grad(grad, w, x_shape, options, out)


def conv_weight_grad(
    graph: Graph,
    grad: Tensor,
    x: Tensor,
    w_shape: Iterable[int],
    prog: Sequence,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    partials_type: TypeLike = Type.FLOAT,
    available_memory_proportion: float = 0.6,
    out_type: TypeLike | None = None,
    out: Tensor | None = None,
    name: str = "conv_weight_grad",
) -> Tensor:
    """The gradient at a `conv`'s weights, from `grad` at its result."""
    options = _slide(stride, padding, dilation), groups, partials_type, out_type, available_memory_proportion
    return LayerCall(graph, prog, name).conv_weight_grad(grad, x, w_shape, options, out)


def pool(
    graph: Graph,
    x: Tensor,
    op: str,
    window: PerAxis,
    prog: Sequence,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    out: Tensor | None = None,
    name: str = "pool",
) -> Tensor:
    """The "max", "average" or "sum" of each window. Padding takes no part, even in an average's count."""
    return LayerCall(graph, prog, name).pool(x, (op, window, _slide(stride, padding, dilation)), out)


def pool_grad(
    graph: Graph,
    grad: Tensor,
    x: Tensor,
    op: str,
    window: PerAxis,
    prog: Sequence,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    out: Tensor | None = None,
    name: str = "pool_grad",
) -> Tensor:
    """The gradient at a `pool`'s input. That of a maximum goes to every element that equals it."""
    return LayerCall(graph, prog, name).pool_grad(
        grad, x, (op, window, _slide(stride, padding, dilation)), out
    )
