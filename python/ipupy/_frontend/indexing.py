"""Indexing. Indices that the host knows make a view; traced ones make a look-up."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .array import AnyArray, Array, Link, UntraceableError, implements, lift, outline, record
from .shapes import view


def from_start(indices: AnyArray, length: int) -> Any:
    """Indices that count from the start.

    Traced ones that are out of range become negative, and fail the run.
    """
    if np.result_type(indices).kind not in "iu":
        raise IndexError(f"indices are integers, not {np.result_type(indices)}")
    indices = indices.astype(np.int64)
    if (
        not isinstance(indices, Array)
        and (outside := indices[(indices < -length) | (indices >= length)]).size
    ):
        raise IndexError(f"index {outside[0]} is out of bounds for an axis of length {length}")
    return np.where(indices < 0, indices + length, np.where(indices < length, indices, -1))


def _host_or_traced(indices: AnyArray) -> Any:
    if isinstance(indices, Array):
        return indices if indices.value.data is None else indices.value.data
    return np.asarray(indices, None if np.size(indices) else int)


@implements(np.take)
def take(a: AnyArray, indices: AnyArray, axis: int | None = None) -> Any:
    """Unlike `np.take`, this also records a look-up in an array of the host's."""
    indices = _host_or_traced(indices)
    if not isinstance(a, Array) and not isinstance(indices, Array):
        return np.take(a, indices, axis)
    a = lift(a).ravel() if axis is None else lift(a)
    axis = normalize_axis_index(axis or 0, a.ndim)
    indices = from_start(indices, a.shape[axis])
    shape = (*a.shape[:axis], indices.size, *a.shape[axis + 1 :])
    if isinstance(indices, Array):
        table: Any = np.moveaxis(a, axis, 0)
        rows: Any = record("look_up", (indices.size, *table.shape[1:]), a.dtype, [table, indices.ravel()])
        found = np.moveaxis(rows, 0, axis)
    else:
        found = view(
            "take",
            a,
            shape,
            lambda data: data.take(indices.ravel(), axis),
            indices.astype(np.int64).tobytes(),
            axis,
        )
    return (
        found.reshape(*a.shape[:axis], *indices.shape, *a.shape[axis + 1 :]).copy()
        if a.ndim + indices.ndim > 1
        else found.reshape(()).copy()
    )


def flat_indices(indices: Any, lengths: Any) -> Any:
    """The row-major position that one index for each of some axes names.

    It is negative if any is out of range.
    """
    flat: Any = np.int64(0)
    for index, length in zip(indices, lengths, strict=True):
        own = from_start(_host_or_traced(index), length)
        flat = np.where((own < 0) | (flat < 0), -prod(lengths) - 1, flat * length + own)
    return flat


def along_axis(indices: AnyArray, axis: int) -> list[Any]:
    """An index for each axis, of which the others only count."""
    grid: list[Any] = list(np.indices(indices.shape, sparse=True))
    grid[axis] = indices
    return grid


@implements(np.take_along_axis)
def take_along_axis(arr: AnyArray, indices: AnyArray, axis: int = -1) -> Any:
    grid = list(
        np.indices(
            [1 if dim == axis % arr.ndim else length for dim, length in enumerate(arr.shape)], sparse=True
        )
    )
    grid[axis] = indices
    return take(arr, flat_indices(grid, arr.shape))


def update_rows(table: AnyArray, rows: AnyArray, updates: AnyArray, op: str = "replace") -> Any:
    """A copy of `table` whose rows have met the updates in order, by replace, add, mul or max."""
    table = lift(table)
    rows = lift(from_start(_host_or_traced(rows), len(table)))
    updates = np.broadcast_to(lift(updates, table.dtype), rows.shape + table.shape[1:]).reshape(
        rows.size, *table.shape[1:]
    )
    return record("update_rows", table.shape, table.dtype, [table, updates, rows.ravel()], op)


def _parts(a: Array, key: Any) -> list[Any]:
    """One part for each axis of `a`, among any `None`s. A mask becomes its indices."""
    parts: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if not (part is None or part is ... or isinstance(part, slice | int | np.integer)) or isinstance(
            part, bool
        ):
            part = _host_or_traced(part)
            if part.dtype == bool:
                if isinstance(part, Array) or part.ndim == 0:
                    raise UntraceableError(
                        "indexing by a traced mask gives a shape that depends on data; use np.where"
                    )
                parts += part.nonzero()
                continue
        parts.append(part)
    ellipses = [place for place, part in enumerate(parts) if part is ...] or [len(parts)]
    missing = a.ndim - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"an array of {a.ndim} dimensions cannot take the index {key!r}")
    return parts[: ellipses[0]] + [slice(None)] * missing + parts[ellipses[0] + 1 :]


def _basic(a: Array, parts: list[Any]) -> Any:
    shape, slices = outline(a)[(*parts, ...)].shape, []
    for part, length in zip((part for part in parts if part is not None), a.shape, strict=True):
        chosen = range(length)[part] if isinstance(part, slice) else range(part % length, part % length + 1)
        slices.append(
            (chosen.start, chosen.stop if chosen.stop >= 0 else None, chosen.step) if chosen else (0, 0, 1)
        )
    key: Any = tuple(slice(*each) for each in slices)
    kept = outline(a)[(*key, ...)].shape
    is_whole = kept == a.shape and all(step == 1 for _, _, step in slices)
    return (a if is_whole else view("index", a, kept, lambda data: data[key], *slices)).reshape(shape)


@implements("getitem")
def _getitem(a: Array, key: Any) -> Any:
    parts = _parts(a, key)
    if not any(isinstance(part, Array | np.ndarray) for part in parts):
        part = _basic(a, parts)
        if part.ndim == 0:
            return part.copy()
        part.link = Link(a, key, lambda: _basic(a, parts), lambda new: a.__setitem__(key, new))
        return part
    axes = [axis for axis, part in enumerate(parts) if part is not None and not isinstance(part, slice)]
    sliced = _basic(a, [slice(None) if axis in axes else part for axis, part in enumerate(parts)])
    table = np.moveaxis(sliced, axes, range(len(axes)))
    rows = flat_indices([parts[axis] for axis in axes], table.shape[: len(axes)])
    found = take(table.reshape(prod(table.shape[: len(axes)]), *table.shape[len(axes) :]), rows, 0)
    # The indices' dimensions come first, unless the indices stand together.
    are_together = axes[-1] - axes[0] == len(axes) - 1
    return (
        np.moveaxis(found, range(rows.ndim), range(axes[0], axes[0] + rows.ndim)).copy()
        if are_together
        else found
    )


@implements("with_items")
def _with_items(a: Array, key: Any, new: AnyArray) -> Any:
    if isinstance(key, Array) and key.dtype == bool and np.size(new) == 1:
        return np.where(key.reshape(key.shape + (1,) * (a.ndim - key.ndim)), lift(new, a.dtype), a)
    parts = _parts(a, key)
    if any(isinstance(part, Array | np.ndarray) for part in parts):
        places = lift(np.arange(a.size).reshape(a.shape))[key]
        return update_rows(a.ravel(), places, new).reshape(a.shape)
    part = _basic(a, parts)
    new = np.broadcast_to(lift(new, a.dtype), part.shape)
    written = tuple((each.start, each.stop, each.step) if isinstance(each, slice) else each for each in parts)
    return record("update_slice", a.shape, a.dtype, [a, new], *written)
