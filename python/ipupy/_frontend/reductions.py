"""NumPy's reductions, running sums and sorts."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from .array import (
    IMPLEMENTATIONS,
    UFUNC_METHODS,
    AnyArray,
    Array,
    UntraceableError,
    device_dtype,
    implements,
    lift,
    record,
)


def _axes(a: AnyArray, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, a.ndim)))


def reduce(
    op: str,
    a: AnyArray,
    axis: Any,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    scale: float | None = None,
) -> Any:
    """A reduction with the chip's rules, whose maximum and minimum ignore NaN."""
    a, axes = lift(a), _axes(a, axis)
    dtype = dtype or a.dtype
    if op == "add" and a.value.settings == ("square",) and a.dtype.kind == "f":
        op, a = "square_add", Array(a.value.operands[0])
    total = record(
        "reduce",
        [length for dim, length in enumerate(a.shape) if dim not in axes],
        dtype,
        [a],
        op,
        axes,
        scale,
    )
    return (
        total.reshape([1 if dim in axes else length for dim, length in enumerate(a.shape)]).copy()
        if keepdims
        else total
    )


def _sum_dtype(a: Array, dtype: DTypeLike | None) -> np.dtype[Any]:
    return device_dtype(dtype or np.sum(np.zeros(0, a.dtype)).dtype)


def _total(op: str) -> Callable[..., Any]:
    def total(
        a: Array,
        axis: Any = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        where: AnyArray = None,
    ) -> Any:
        wanted = _sum_dtype(a, dtype)
        terms: Any = (
            a if a.dtype.kind == wanted.kind and a.dtype.itemsize <= wanted.itemsize else a.astype(wanted)
        )
        if where is not None:
            terms = np.where(where, terms, int(op == "mul"))
        return reduce(op, terms, axis, keepdims, wanted)

    return total


def _check_not_empty(a: Array, axis: Any) -> None:
    if any(a.shape[dim] == 0 for dim in _axes(a, axis)):
        raise ValueError(f"an array of shape {a.shape} has no extreme along axis {axis}")


def _extreme(op: str, keeps_nan: bool = True) -> Callable[..., Any]:
    def extreme(a: Array, axis: Any = None, *, keepdims: bool = False, initial: AnyArray = None) -> Any:
        if initial is None:
            _check_not_empty(a, axis)
        found = reduce(op, a, axis, keepdims)
        if keeps_nan and a.dtype.kind == "f":
            found = np.where(reduce("logical_or", np.isnan(a), axis, keepdims), np.nan, found)
        return found if initial is None else getattr(np, f"{op}imum")(found, lift(initial, a.dtype))

    return extreme


def arg_extreme(op: str, a: AnyArray, axis: int) -> Any:
    """The first index of the "max" or the "min". It ignores NaN."""
    _check_not_empty(a, axis)
    axis = normalize_axis_index(axis, a.ndim)
    a = lift(a, np.uint8 if a.dtype == bool else None)
    return record("arg_extreme", a.shape[:axis] + a.shape[axis + 1 :], np.uint32, [a], op, axis).astype(
        np.int64
    )


def _arg_extreme(op: str) -> Callable[..., Any]:
    def find(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Any:
        lines = a.ravel() if axis is None else a
        index = arg_extreme(op, lines, axis or 0)
        if a.dtype.kind == "f":
            is_nan = np.isnan(lines)
            index = np.where(is_nan.any(axis or 0), arg_extreme("max", is_nan, axis or 0), index)
        return np.expand_dims(index, _axes(a, axis)) if keepdims else index

    return find


def _count(a: Array, axis: Any) -> int:
    return prod(a.shape[dim] for dim in _axes(a, axis))


@implements(np.mean)
def _mean(a: Array, axis: Any = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Any:
    wanted, count = device_dtype(dtype or (a.dtype if a.dtype.kind == "f" else float)), _count(a, axis)
    return reduce(
        "add",
        a if a.dtype.kind == "f" else a.astype(wanted),
        axis,
        keepdims,
        wanted,
        1 / count if count else np.nan,
    )


@implements(np.var)
def _var(
    a: Array, axis: Any = None, dtype: DTypeLike | None = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    centred, count = a - _mean(a, axis, dtype, keepdims=True), _count(a, axis) - ddof
    return reduce("square_add", centred, axis, keepdims, scale=1 / count if count > 0 else np.inf)


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = x if x.dtype.kind == "f" else x.astype(float)
    is_vector = len(_axes(x, axis)) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        return np.sqrt(reduce("square_add", x, axis, keepdims))
    if not is_vector or ord in (0, -np.inf):
        raise UntraceableError(f"the norm of order {ord} is not supported for shape {x.shape}")
    return (
        abs(x).max(axis, keepdims=keepdims)
        if ord == np.inf
        else (abs(x) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)
    )


@implements(np.cumsum)
def _cumsum(a: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Any:
    terms = (a.ravel() if axis is None else a).astype(_sum_dtype(a, dtype))
    return record("cumsum", terms.shape, terms.dtype, [terms], normalize_axis_index(axis or 0, terms.ndim))


def _running(ufunc: np.ufunc, a: AnyArray, axis: int = 0) -> Any:
    """Each round doubles the stretch that an element covers."""
    lines, reach = np.moveaxis(a, axis, 0), 1
    while reach < len(lines):
        lines, reach = np.concatenate([lines[:reach], ufunc(lines[reach:], lines[:-reach])]), 2 * reach
    return np.moveaxis(lines, 0, axis).copy()


@implements(np.cumprod)
def _cumprod(a: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Any:
    return _running(np.multiply, (a.ravel() if axis is None else a).astype(_sum_dtype(a, dtype)), axis or 0)


@implements(np.average)
def _average(a: AnyArray, axis: Any = None, weights: AnyArray = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    if np.shape(weights) != np.shape(a):
        weights = np.reshape(weights, [-1] + [1] * (np.ndim(a) - 1 - normalize_axis_index(axis, np.ndim(a))))
    return (a * weights).sum(axis, keepdims=keepdims) / np.broadcast_to(weights, np.shape(a)).sum(
        axis, keepdims=keepdims
    )


@implements(np.nanmean)
def _nanmean(a: AnyArray, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = np.nansum(a, axis, keepdims=keepdims)
    return total / (~np.isnan(a)).sum(axis, keepdims=keepdims).astype(total.dtype)


def top_k(a: AnyArray, k: int, axis: int, largest: bool) -> tuple[Any, Any]:
    """The values and their indices, best first. Equal ones keep their order."""
    a, axis = lift(a), normalize_axis_index(axis, a.ndim)
    if not 0 <= k <= a.shape[axis]:
        raise ValueError(f"an axis of length {a.shape[axis]} has no {k} best elements")
    shape = (*a.shape[:axis], k, *a.shape[axis + 1 :])
    both = record("top_k", shape, a.dtype, [a], k, axis, largest)
    return record("item", shape, a.dtype, [both], 0), record("item", shape, np.uint32, [both], 1).astype(
        np.int64
    )


@implements(np.sort)
def _sort(a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Any:
    """Every kind of sort is stable here."""
    lines = a.ravel() if axis is None else a
    return record("sort", lines.shape, a.dtype, [lines], normalize_axis_index(axis or 0, lines.ndim))


@implements(np.argsort)
def _argsort(a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Any:
    lines = a.ravel() if axis is None else a
    return top_k(lines, lines.shape[axis or 0], axis or 0, largest=False)[1]


@implements(np.median)
def _median(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Any:
    ordered = np.moveaxis(_sort(a, axis), axis or 0, 0)
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1].mean(0)
    middle = np.where(np.isnan(ordered[-1]), np.nan, middle)
    return np.expand_dims(middle, _axes(a, axis)) if keepdims else middle


def _logical(op: str) -> Callable[..., Any]:
    return lambda a, axis=None, *, keepdims=False: reduce(op, a.astype(bool), axis, keepdims)


def _along_first_axis(function: Any) -> Callable[..., Any]:
    return lambda a, axis=0, **options: function(
        a, axis, **{name: given for name, given in options.items() if given is not None}
    )


IMPLEMENTATIONS.update(
    {
        np.sum: _total("add"),
        np.prod: _total("mul"),
        np.max: _extreme("max"),
        np.amax: _extreme("max"),
        np.min: _extreme("min"),
        np.amin: _extreme("min"),
        np.nanmax: _extreme("max", keeps_nan=False),
        np.nanmin: _extreme("min", keeps_nan=False),
        np.argmax: _arg_extreme("max"),
        np.argmin: _arg_extreme("min"),
        np.all: _logical("logical_and"),
        np.any: _logical("logical_or"),
        np.std: lambda a, *args, **kwargs: np.sqrt(np.var(a, *args, **kwargs)),
        np.ptp: lambda a, axis=None, *, keepdims=False: (
            a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)
        ),
        np.count_nonzero: lambda a, axis=None, *, keepdims=False: a.astype(bool).sum(axis, keepdims=keepdims),
        np.nansum: lambda a, axis=None, *, keepdims=False: a.sum(axis, keepdims=keepdims, where=~np.isnan(a)),
    }
)
UFUNC_METHODS.update(
    {
        (ufunc, method): _along_first_axis(function)
        for ufunc, method, function in [
            (np.add, "reduce", np.sum),
            (np.multiply, "reduce", np.prod),
            (np.maximum, "reduce", np.max),
            (np.minimum, "reduce", np.min),
            (np.logical_and, "reduce", np.all),
            (np.logical_or, "reduce", np.any),
            (np.add, "accumulate", np.cumsum),
            (np.multiply, "accumulate", np.cumprod),
            (np.maximum, "accumulate", partial(_running, np.maximum)),
            (np.minimum, "accumulate", partial(_running, np.minimum)),
        ]
    }
)
