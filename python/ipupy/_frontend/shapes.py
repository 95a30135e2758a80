"""NumPy's functions that reshape, transpose and join arrays. They are views, and add no step."""

import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from .array import IMPLEMENTATIONS, AnyArray, Array, Link, UntraceableError, implements, lift, outline, record


def view(op: str, a: Array, shape: Any, on_host: Callable[[Any], Any], *settings: Any) -> Any:
    """A view of a constant is another constant, which can then be laid out for its own use."""
    data = a.value.data
    return a.viewed(record(op, shape, a.dtype, [a], *settings) if data is None else lift(on_host(data)))


@implements(np.reshape)
def _reshape(a: Array, shape: Any) -> Any:
    shape = outline(a).reshape(shape).shape
    return a.viewed(a) if shape == a.shape else view("reshape", a, shape, lambda data: data.reshape(shape))


@implements(np.transpose)
def _transpose(a: Array, axes: Any = None) -> Any:
    shape = outline(a).transpose(axes).shape
    order = tuple(reversed(range(a.ndim))) if axes is None else normalize_axis_tuple(axes, a.ndim)

    def take() -> Any:
        is_same = order == tuple(range(a.ndim))
        return (
            a.viewed(a) if is_same else view("transpose", a, shape, lambda data: data.transpose(order), order)
        )

    def put(new: AnyArray) -> None:
        a.overwrite(np.broadcast_to(lift(new), shape).transpose(np.argsort(order)))

    turned = take()
    turned.link = Link(a, object(), take, put)
    return turned


@implements(np.broadcast_to)
def _broadcast_to(array: Array, shape: Any) -> Any:
    shape = np.broadcast_to(outline(array), shape).shape
    return (
        array
        if shape == array.shape
        else view("broadcast", array, shape, lambda data: np.broadcast_to(data, shape))
    )


def _reshaping(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, *args, **kwargs: _reshape(a, function(outline(a), *args, **kwargs).shape)


def _transposing(function: Callable[..., Any]) -> Callable[..., Any]:
    """Each axis of the probe has its own number as its length, so the result's shape is their order."""
    return lambda a, *args, **kwargs: _transpose(a, function(np.empty(range(a.ndim)), *args, **kwargs).shape)


@implements(np.concatenate)
def _concatenate(arrays: Sequence[AnyArray], axis: int | None = 0, *, dtype: DTypeLike | None = None) -> Any:
    given = [lift(each) for each in arrays]
    common = dtype or np.result_type(*(each.dtype for each in given))
    parts = [(each.ravel() if axis is None else each).astype(common) for each in given]
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    if len({part.shape[:axis] + part.shape[axis + 1 :] + (part.ndim,) for part in parts}) > 1:
        raise ValueError(f"cannot join shapes {[part.shape for part in parts]} along axis {axis}")
    shape = (*parts[0].shape[:axis], sum(part.shape[axis] for part in parts), *parts[0].shape[axis + 1 :])
    return record("concat", shape, parts[0].dtype, parts, axis)


@implements(np.array_split)
def _split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    before = (slice(None),) * normalize_axis_index(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        edges = [0, *indices_or_sections, None]
    else:
        edges = np.cumsum(
            [0, *(part.shape[axis] for part in np.array_split(outline(ary), indices_or_sections, axis))]
        ).tolist()
    return [ary[(*before, slice(*pair))] for pair in pairwise(edges)]


@implements(np.split)
def _equal_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    np.split(outline(ary), indices_or_sections, axis)
    return _split(ary, indices_or_sections, axis)  # type: ignore[no-any-return]


@implements(np.flip)
def _flip(m: Array, axis: Any = None) -> Any:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if dim in axes else 1) for dim in range(m.ndim))]


@implements(np.roll)
def _roll(a: Array, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    for distance, dim in np.broadcast(shift, axis):
        a = _concatenate(_split(a, [-int(distance) % max(a.shape[dim], 1)], dim)[::-1], dim)
    return a


@implements(np.tile)
def _tile(A: Array, reps: Any) -> Any:
    reps = np.atleast_1d(reps).tolist()
    rank = max(A.ndim, len(reps))
    reps, shape = [1] * (rank - len(reps)) + reps, (1,) * (rank - A.ndim) + A.shape
    spread = _broadcast_to(
        A.reshape([n for length in shape for n in (1, length)]), np.ravel([reps, shape], "F").astype(int)
    )
    return spread.reshape(np.multiply(reps, shape).astype(int)).copy()


@implements(np.repeat)
def _repeat(a: Array, repeats: Any, axis: int | None = None) -> Any:
    a = a.ravel() if axis is None else a
    return a.take(np.arange(a.shape[axis or 0]).repeat(repeats), axis or 0)


@implements(np.pad)
def _pad(array: Array, pad_width: Any, mode: Any = "constant", *, constant_values: AnyArray = 0) -> Any:
    widths = tuple(map(tuple, np.broadcast_to(pad_width, (array.ndim, 2)).tolist()))
    if np.min(widths, initial=0) < 0:
        raise ValueError(f"padding cannot be negative, unlike {pad_width}")
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, pair in enumerate(widths):
            array = array.take(np.pad(np.arange(array.shape[axis]), pair, mode), axis) if any(pair) else array
        return array
    if mode != "constant" or np.size(constant_values) != 1:
        raise UntraceableError("padding takes one constant, or the mode edge, reflect, symmetric or wrap")
    shape = [length + sum(pair) for length, pair in zip(array.shape, widths, strict=True)]
    return record("pad", shape, array.dtype, [array, lift(constant_values, array.dtype)], widths)


@implements(np.diagonal)
def _diagonal(a: AnyArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    last = np.moveaxis(a, (axis1, axis2), (-2, -1))
    places = np.arange(last.shape[-2] * last.shape[-1]).reshape(last.shape[-2:]).diagonal(offset)
    return last.reshape(*last.shape[:-2], last.shape[-2] * last.shape[-1]).take(places, -1)


@implements(np.diag)
def _diag(v: Array, k: int = 0) -> Any:
    if v.ndim != 1:
        return _diagonal(v, k)
    return np.where(
        np.eye(v.size + abs(k), k=k, dtype=bool), _pad(v, [(max(k, 0), max(-k, 0))]), v.dtype.type(0)
    )


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        later, earlier = _split(a, [1], axis)[1], _split(a, [-1], axis)[0]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _triangle(m: Any, keeps: Any) -> Any:
    return np.where(keeps, m, m.dtype.type(0))


IMPLEMENTATIONS.update(
    {
        function: _reshaping(function)
        for function in (np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d, np.atleast_3d)
    }
)
IMPLEMENTATIONS.update(
    {function: _transposing(function) for function in (np.swapaxes, np.moveaxis, np.matrix_transpose)}
)
IMPLEMENTATIONS.update(
    {
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a, axis=None: np.size(outline(a), axis),
        np.ravel: lambda a: _reshape(a, a.size),
        np.stack: lambda arrays, axis=0: _concatenate([np.expand_dims(each, axis) for each in arrays], axis),
        np.vstack: lambda tup: _concatenate([np.atleast_2d(each) for each in tup]),
        np.hstack: lambda tup: _concatenate([np.atleast_1d(each) for each in tup], int(np.ndim(tup[0]) > 1)),
        np.dstack: lambda tup: _concatenate([np.atleast_3d(each) for each in tup], 2),
        np.column_stack: lambda tup: _concatenate(
            [each if np.ndim(each) > 1 else np.reshape(each, (-1, 1)) for each in tup], 1
        ),
        np.append: lambda arr, values, axis=None: _concatenate([arr, values], axis),
        np.broadcast_arrays: lambda *args: tuple(
            np.broadcast_to(each, np.broadcast_shapes(*map(np.shape, args))) for each in args
        ),
        np.vsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections),
        np.hsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections, min(1, ary.ndim - 1)),
        np.rot90: lambda m, k=1: functools.reduce(lambda m, _: m[:, ::-1].swapaxes(0, 1), range(k % 4), m),
        np.flipud: lambda m: m[::-1],
        np.fliplr: lambda m: m[:, ::-1],
        np.tril: lambda m, k=0: _triangle(m, np.tri(m.shape[-2], m.shape[-1], k=k, dtype=bool)),
        np.triu: lambda m, k=0: _triangle(m, ~np.tri(m.shape[-2], m.shape[-1], k=k - 1, dtype=bool)),
        np.trace: lambda a, offset=0, axis1=0, axis2=1: _diagonal(a, offset, axis1, axis2).sum(-1),
    }
)
