"""ONNX's reductions, scans along an axis, and softmax."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ipupy._frontend import reductions
from ipupy._frontend.array import AnyArray, record

from ._operator import OPERATORS, Node, along, integer, integers, is_traced, operator
from ._patterns import log_of_total

Axes = tuple[int, ...]


def _sum(x: AnyArray, axes: Axes) -> Any:
    return x.sum(axes, x.dtype, keepdims=True)


def _mean(x: AnyArray, axes: Axes) -> Any:
    return x.mean(axes, keepdims=True).astype(x.dtype)


def _extreme(op: str) -> Callable[[AnyArray, Axes], Any]:
    def extreme(x: AnyArray, axes: Axes) -> Any:
        if x.dtype == bool:
            return (np.any if op == "max" else np.all)(x, axes, keepdims=True)
        if is_traced(x) and x.size:
            return reductions.reduce(op, x, axes, keepdims=True)
        least, most = (
            (-np.inf, np.inf) if x.dtype.kind == "f" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        )
        return getattr(np, op)(
            x if x.size else np.empty(x.shape, x.dtype),
            axes,
            keepdims=True,
            initial=least if op == "max" else most,
        )

    return extreme


def _log_sum_exp(x: AnyArray, axes: Axes) -> Any:
    x = x.astype(np.float32)
    top = _extreme("max")(x, axes)
    shift = np.where(np.isfinite(top), top, 0)
    return np.log(_sum(np.exp(x - shift), axes)) + shift


_REDUCTIONS: dict[str, Callable[[AnyArray, Axes], Any]] = {
    "Sum": _sum,
    "Mean": _mean,
    "Max": _extreme("max"),
    "Min": _extreme("min"),
    "Prod": lambda x, axes: x.prod(axes, x.dtype, keepdims=True),
    "SumSquare": lambda x, axes: _sum(np.square(x), axes),
    "L1": lambda x, axes: _sum(abs(x), axes),
    "L2": lambda x, axes: np.sqrt(_sum(np.square(x), axes)),
    "LogSum": lambda x, axes: np.log(_sum(x, axes)),
    "LogSumExp": _log_sum_exp,
}


def _reduction(rule: Callable[[AnyArray, Axes], Any]) -> Callable[..., Any]:
    def reduce(
        x: AnyArray, axes: AnyArray = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        chosen = (
            tuple(integers(axes))
            if axes is not None and np.size(axes)
            else ()
            if noop_with_empty_axes
            else tuple(range(x.ndim))
        )
        result = rule(x, chosen).astype(x.dtype)
        return result if keepdims else np.squeeze(result, chosen)

    return reduce


def _arg_extreme(op: str) -> Callable[..., Any]:
    def find(x: AnyArray, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        lines = np.flip(x, axis) if select_last_index else x
        index = (
            reductions.arg_extreme(op, lines, axis) if is_traced(x) else getattr(np, f"arg{op}")(lines, axis)
        )
        index = x.shape[axis] - 1 - index if select_last_index else index
        return np.expand_dims(index, axis) if keepdims else index

    return find


def _softmax(x: AnyArray, axis: int) -> Any:
    if x.dtype != np.float16:
        return record("softmax", x.shape, x.dtype, [x], axis)
    # The standard rounds each step to the model's type. In halves that shows, so its steps are kept.
    grown = np.exp(x - _extreme("max")(x, (axis,)))
    return grown / _sum(grown, (axis,))


def _log_softmax(x: AnyArray, axis: int) -> Any:
    shifted = x - _extreme("max")(x, (axis,))
    return shifted - log_of_total(shifted, (axis,))


def _hardmax(x: AnyArray, axis: int) -> Any:
    return (_arg_extreme("max")(x, axis=axis) == along(np.arange(x.shape[axis]), axis, x.ndim)).astype(
        x.dtype
    )


def _along_lines(rule: Callable[[AnyArray, int], Any]) -> Callable[..., Any]:
    def apply(node: Node, x: AnyArray, *, axis: int | None = None) -> Any:
        axis = normalize_axis_index((-1 if node.opset >= 13 else 1) if axis is None else axis, x.ndim)
        # Before opset 13, a line is all the axes from this one on.
        lines = x if node.opset >= 13 else x.reshape(*x.shape[:axis], prod(x.shape[axis:]))
        return rule(lines, axis).reshape(x.shape)

    return apply


def _cumulative(rule: Callable[[AnyArray], Any], identity: int) -> Callable[..., Any]:
    def accumulate(x: AnyArray, axis: AnyArray, *, exclusive: int = 0, reverse: int = 0) -> Any:
        lines = np.moveaxis(x, integer(axis), 0)[:: -1 if reverse else 1]
        if exclusive:
            lines = np.concatenate([np.full((1, *lines.shape[1:]), identity, x.dtype), lines])[:-1]
        return np.moveaxis(rule(lines)[:: -1 if reverse else 1], 0, integer(axis))

    return accumulate


@operator("TopK")
def _top_k(x: AnyArray, k: AnyArray, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    """Sorted results also serve a node that leaves their order open."""
    return reductions.top_k(x, integer(k), axis, bool(largest))


@operator("GlobalLpPool")
def _global_lp_pool(x: AnyArray, *, p: int = 2) -> Any:
    return _sum(abs(x) ** p, tuple(range(2, x.ndim))) ** (1 / p)


@operator("LpNormalization")
def _lp_normalization(x: AnyArray, *, axis: int = -1, p: int = 2) -> Any:
    norm = _REDUCTIONS[f"L{p}"](x, (axis,))
    return x / np.where(norm == 0, 1, norm)


OPERATORS.update({f"Reduce{name}": _reduction(rule) for name, rule in _REDUCTIONS.items()})
OPERATORS.update(
    {
        "ArgMax": _arg_extreme("max"),
        "ArgMin": _arg_extreme("min"),
        "Softmax": _along_lines(_softmax),
        "LogSoftmax": _along_lines(_log_softmax),
        "Hardmax": _along_lines(_hardmax),
        "CumSum": _cumulative(lambda x: x.cumsum(0, x.dtype), 0),
        "CumProd": _cumulative(lambda x: x.cumprod(0, x.dtype), 1),
        "GlobalAveragePool": lambda x: _mean(x, tuple(range(2, x.ndim))),
        "GlobalMaxPool": lambda x: _extreme("max")(x, tuple(range(2, x.ndim))),
    }
)
