"""ONNX's products, convolutions, pooling and normalisation."""

import functools
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ipupy._frontend.array import AnyArray, Array, UntraceableError, lift, record

from ._elementwise import dequantise, quantise
from ._operator import OPERATORS, Node, along, is_traced, operator

Ints = Sequence[int] | None


class _Slide(NamedTuple):
    """How a window slides along one axis."""

    window: int
    stride: int
    dilation: int
    padding: tuple[int, int]
    positions: int

    @property
    def span(self) -> int:
        return (self.window - 1) * self.dilation + 1


def _split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def _slides(
    x: AnyArray,
    window: Sequence[int],
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    auto_pad: str,
    ceil_mode: int = 0,
) -> list[_Slide]:
    rank, slides = len(window), []
    for axis, (length, size) in enumerate(zip(x.shape[2:], window, strict=True)):
        stride, dilation = strides[axis] if strides else 1, dilations[axis] if dilations else 1
        span, padding = (
            (size - 1) * dilation + 1,
            (pads[axis], pads[rank + axis]) if pads and auto_pad == "NOTSET" else (0, 0),
        )
        if auto_pad.startswith("SAME"):
            padding = _split_padding(max((-(-length // stride) - 1) * stride + span - length, 0), auto_pad)
        positions, rest = divmod(length + sum(padding) - span + stride, stride)
        # A last window that hangs over the end counts, unless it begins in the padding.
        positions += bool(ceil_mode and rest and auto_pad == "NOTSET")
        positions -= bool(ceil_mode and (positions - 1) * stride >= length + padding[0])
        slides.append(_Slide(size, stride, dilation, padding, positions))
    return slides


def _settings(slides: list[_Slide]) -> tuple[tuple[str, Any], ...]:
    return tuple(
        (name, tuple(getattr(each, name) for each in slides)) for name in ("stride", "dilation", "padding")
    )


def _biased(y: AnyArray, bias: AnyArray) -> Any:
    return y if bias is None else y + along(bias, 1, y.ndim)


@operator("Conv")
def _conv(
    x: AnyArray,
    w: AnyArray,
    bias: AnyArray = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    slides = _slides(x, w.shape[2:], strides, dilations, pads, auto_pad)
    if x.shape[1] != w.shape[1] * group or min(each.positions for each in slides) < 1:
        raise ValueError("the weights do not suit the input")
    return _biased(
        record(
            "conv",
            (x.shape[0], w.shape[0], *(each.positions for each in slides)),
            x.dtype,
            [x, w],
            *_settings(slides),
            ("groups", group),
        ),
        bias,
    )


@operator("ConvTranspose")
def _conv_transpose(
    x: AnyArray,
    w: AnyArray,
    bias: AnyArray = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    """It forms every position that a window reaches, and then cuts the padding off."""
    slides = _slides(x, w.shape[2:], strides, dilations, pads, "NOTSET")
    reached = [
        (length - 1) * each.stride + each.span for length, each in zip(x.shape[2:], slides, strict=True)
    ]
    whole = record(
        "conv_transpose",
        (x.shape[0], w.shape[1] * group, *reached),
        x.dtype,
        [x, w],
        *_settings(slides)[:2],
        ("groups", group),
    )
    kept, widths = [slice(None)] * 2, [(0, 0)] * 2
    for axis, (length, slide) in enumerate(zip(reached, slides, strict=True)):
        extra, (before, after) = output_padding[axis] if output_padding else 0, slide.padding
        if output_shape or auto_pad.startswith("SAME"):
            total = (
                length
                + extra
                - (output_shape[axis - len(slides)] if output_shape else x.shape[2 + axis] * slide.stride)
            )
            before, after = _split_padding(total, auto_pad) if total > 0 else (0, total)
        kept.append(slice(before, length + min(extra - after, 0)))
        widths.append((0, max(extra - after, 0)))
    return _biased(np.pad(whole[tuple(kept)], widths) if np.any(widths) else whole[tuple(kept)], bias)


def _pool(op: str, x: AnyArray, slides: list[_Slide]) -> Any:
    """The padding at the end is whatever gives the right number of windows."""
    ends = [
        (each.positions - 1) * each.stride + each.span - each.padding[0] - length
        for length, each in zip(x.shape[2:], slides, strict=True)
    ]
    padded = [
        each._replace(padding=(each.padding[0], max(end, 0))) for each, end in zip(slides, ends, strict=True)
    ]
    return record(
        "pool",
        (*x.shape[:2], *(each.positions for each in slides)),
        x.dtype,
        [x],
        op,
        tuple(each.window for each in slides),
        _settings(padded),
    )


@operator("MaxPool")
def _max_pool(
    x: AnyArray,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
    storage_order: int = 0,
) -> Any:
    """`storage_order` concerns only the second output, which is refused."""
    slides = _slides(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return _pool("max", x if x.dtype.kind == "f" else x.astype(np.float16), slides).astype(x.dtype)


@operator("AveragePool")
def _average_pool(
    x: AnyArray,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    slides = _slides(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    if count_include_pad and ceil_mode and max(dilations or [1]) > 1:
        raise UntraceableError(
            "runtimes disagree on what it counts with ceil_mode, count_include_pad and dilations together"
        )
    if not count_include_pad or not any(any(each.padding) for each in slides):
        return _pool("average", x, slides)
    counts = [
        (
            np.add.outer(np.arange(each.positions) * each.stride, np.arange(each.window) * each.dilation)
            < length + sum(each.padding)
        ).sum(1)
        for length, each in zip(x.shape[2:], slides, strict=True)
    ]
    return _pool("sum", x, slides) * (1 / functools.reduce(np.multiply.outer, counts)).astype(x.dtype)


@operator("LpPool")
def _lp_pool(
    x: AnyArray,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    p: int = 2,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    return _pool(
        "sum", abs(x) ** p, _slides(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    ) ** (1 / p)


@operator("Gemm")
def _gemm(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    product = (a.mT if transA and a.ndim > 1 else a) @ (b.T if transB else b)
    product = product if alpha == 1 else product * alpha
    return (product if c is None or beta == 0 else product + (c if beta == 1 else c * beta)).astype(a.dtype)


def _scaled_channels(x: AnyArray, scale: AnyArray, shift: AnyArray) -> Any:
    return x * along(scale, 1, x.ndim).astype(x.dtype) + along(shift, 1, x.ndim).astype(x.dtype)


@operator("BatchNormalization")
def _batch_normalization(
    node: Node,
    x: AnyArray,
    gamma: AnyArray,
    beta: AnyArray,
    mean: AnyArray,
    variance: AnyArray,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> Any:
    if not spatial:
        raise UntraceableError("statistics for each position are not supported")
    running: list[Any] = []
    if training_mode:
        axes = (0, *range(2, x.ndim))
        old, (mean, variance) = (mean, variance), (x.mean(axes), x.var(axes))
        running = [
            before * momentum + now * (1 - momentum)
            for before, now in zip(old, (mean, variance), strict=True)
        ]
    scale = gamma / np.sqrt(variance + epsilon)
    shift = beta - mean * scale
    if (
        is_traced(x)
        and not is_traced(scale)
        and node.is_only_user_of_first_input
        and x.value.op == "conv"
        and (w := x.value.operands[1].data) is not None
    ):
        # The scale goes into the convolution's weights, as every inference runtime has it.
        scaled = record(
            "conv",
            x.shape,
            x.dtype,
            [Array(x.value.operands[0]), lift(w * along(scale, 0, w.ndim), x.dtype)],
            *x.value.settings,
        )
        scaled.value.origin = x.value.origin
        return _biased(scaled, shift.astype(x.dtype))
    return _scaled_channels(x, scale, shift), *running


@operator("InstanceNormalization")
def _instance_normalization(x: AnyArray, gamma: AnyArray, beta: AnyArray, *, epsilon: float = 1e-5) -> Any:
    axes = tuple(range(2, x.ndim))
    centred = x - x.mean(axes, keepdims=True)
    return _scaled_channels(
        centred * (np.square(centred).mean(axes, keepdims=True) + epsilon) ** -0.5, gamma, beta
    )


@operator("LayerNormalization")
def _layer_normalization(
    node: Node,
    x: AnyArray,
    gamma: AnyArray,
    beta: AnyArray = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    """The chip's statistics are floats, whatever `stash_type` says."""
    axis = normalize_axis_index(axis, x.ndim)
    line, beta = x.shape[axis:], np.zeros((), x.dtype) if beta is None else beta
    if node.num_outputs > 1 or max(gamma.ndim, beta.ndim) > len(line):
        return NotImplemented
    lines = x.reshape(*x.shape[:axis], prod(line))
    return record(
        "layer_norm",
        lines.shape,
        x.dtype,
        [lines, *(np.broadcast_to(each, line).ravel() for each in (gamma, beta))],
        epsilon,
    ).reshape(x.shape)


@operator("LRN")
def _lrn(x: AnyArray, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Any:
    # Pooling slides along the axes behind the second, so the channels become one of those.
    squares = np.square(x.astype(np.float32)).reshape(x.shape[0], 1, x.shape[1], prod(x.shape[2:]))
    sums = _pool(
        "sum", squares, _slides(squares, (size, 1), None, None, ((size - 1) // 2, 0, size // 2, 0), "NOTSET")
    )
    return (x * (bias + alpha / size * sums.reshape(x.shape)) ** -beta).astype(x.dtype)


def _centred(x: AnyArray, zero: AnyArray, axis: int) -> Any:
    """The matrix unit has no integers.

    As floats, their products are exact, and so are sums of up to 2 ** 24.
    """
    return dequantise(x, np.ones((), np.float32), zero, axis=axis)


@operator("MatMulInteger")
def _matmul_integer(a: AnyArray, b: AnyArray, a_zero: AnyArray = None, b_zero: AnyArray = None) -> Any:
    if any(np.ndim(zero) > 1 and np.size(zero) > 1 for zero in (a_zero, b_zero)):
        raise UntraceableError("a zero point has to be a number or a vector")
    return (_centred(a, a_zero, -2) @ _centred(b, b_zero, -1)).astype(np.int32)


@operator("QLinearMatMul")
def _qlinear_matmul(
    a: AnyArray,
    a_scale: AnyArray,
    a_zero: AnyArray,
    b: AnyArray,
    b_scale: AnyArray,
    b_zero: AnyArray,
    scale: AnyArray,
    zero: AnyArray,
) -> Any:
    product = _matmul_integer(a, b, a_zero, b_zero).astype(np.float32)
    return quantise(dequantise(product, a_scale.astype(np.float32), axis=-2) * b_scale, scale, zero, axis=-2)


@operator("ConvInteger")
def _conv_integer(
    x: AnyArray, w: AnyArray, x_zero: AnyArray = None, w_zero: AnyArray = None, **slide: Any
) -> Any:
    return _conv(_centred(x, x_zero, 1), _centred(w, w_zero, 0), **slide).astype(np.int32)


@operator("QLinearConv")
def _qlinear_conv(
    x: AnyArray,
    x_scale: AnyArray,
    x_zero: AnyArray,
    w: AnyArray,
    w_scale: AnyArray,
    w_zero: AnyArray,
    scale: AnyArray,
    zero: AnyArray,
    bias: AnyArray = None,
    **slide: Any,
) -> Any:
    return quantise(
        dequantise(_biased(_conv_integer(x, w, x_zero, w_zero, **slide), bias), x_scale * w_scale),
        scale,
        zero,
    )


OPERATORS.update(
    {"MatMul": lambda a, b: a @ b, "Einsum": lambda *inputs, equation: np.einsum(equation, *inputs)}
)
