"""ONNX's normalisations."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ipupy._frontend.array import AnyArray, Array, UntraceableError, lift, record

from ._operator import Node, along, is_traced, operator
from ._windows import biased, pool, slides_of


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
        return biased(scaled, shift.astype(x.dtype))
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
    sums = pool(
        "sum",
        squares,
        slides_of(squares, (size, 1), None, None, ((size - 1) // 2, 0, size // 2, 0), "NOTSET"),
    )
    return (x * (bias + alpha / size * sums.reshape(x.shape)) ** -beta).astype(x.dtype)
