"""ONNX's convolutions and pooling."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ipupy._frontend.array import AnyArray, UntraceableError, record

from ._operator import along, operator

Ints = Sequence[int] | None


class Slide(NamedTuple):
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


def slides_of(
    x: AnyArray,
    window: Sequence[int],
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    auto_pad: str,
    ceil_mode: int = 0,
) -> list[Slide]:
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
        slides.append(Slide(size, stride, dilation, padding, positions))
    return slides


def _settings(slides: list[Slide]) -> tuple[tuple[str, Any], ...]:
    return tuple(
        (name, tuple(getattr(each, name) for each in slides)) for name in ("stride", "dilation", "padding")
    )


def biased(y: AnyArray, bias: AnyArray) -> Any:
    return y if bias is None else y + along(bias, 1, y.ndim)


@operator("Conv")
def conv(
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
    slides = slides_of(x, w.shape[2:], strides, dilations, pads, auto_pad)
    if x.shape[1] != w.shape[1] * group or min(each.positions for each in slides) < 1:
        raise ValueError("the weights do not suit the input")
    return biased(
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
    slides = slides_of(x, w.shape[2:], strides, dilations, pads, "NOTSET")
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
    return biased(np.pad(whole[tuple(kept)], widths) if np.any(widths) else whole[tuple(kept)], bias)


def pool(op: str, x: AnyArray, slides: list[Slide]) -> Any:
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
    slides = slides_of(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return pool("max", x if x.dtype.kind == "f" else x.astype(np.float16), slides).astype(x.dtype)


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
    slides = slides_of(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    if count_include_pad and ceil_mode and max(dilations or [1]) > 1:
        raise UntraceableError(
            "runtimes disagree on what it counts with ceil_mode, count_include_pad and dilations together"
        )
    if not count_include_pad or not any(any(each.padding) for each in slides):
        return pool("average", x, slides)
    counts = [
        (
            np.add.outer(np.arange(each.positions) * each.stride, np.arange(each.window) * each.dilation)
            < length + sum(each.padding)
        ).sum(1)
        for length, each in zip(x.shape[2:], slides, strict=True)
    ]
    return pool("sum", x, slides) * (1 / functools.reduce(np.multiply.outer, counts)).astype(x.dtype)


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
    return pool(
        "sum", abs(x) ** p, slides_of(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    ) ** (1 / p)
