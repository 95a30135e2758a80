"""ONNX's operators that make, reshape, index and join tensors. A sequence is a Python list."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ipupy._frontend import indexing
from ipupy._frontend.array import AnyArray, UntraceableError, lift

from ._operator import OPERATORS, Node, along, choose, dtype_of, integer, integers, is_traced, known, operator


@operator("Constant")
def _constant(
    *,
    value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Any:
    forms = (
        (value, None),
        (value_float, np.float32),
        (value_floats, np.float32),
        (value_int, np.int64),
        (value_ints, np.int64),
    )
    return next(np.asarray(given, dtype) for given, dtype in forms if given is not None)


@operator("Range")
def _range(start: AnyArray, limit: AnyArray, delta: AnyArray, *, stash_type: int = 1) -> Any:
    return np.arange(*(known(each).item() for each in (start, limit, delta))).astype(start.dtype)


@operator("Reshape")
def _reshape(x: AnyArray, shape: AnyArray, *, allowzero: int = 0) -> Any:
    return x.reshape(
        [length if length or allowzero else x.shape[axis] for axis, length in enumerate(integers(shape))]
    )


@operator("Slice")
def _slice(
    x: AnyArray, starts: AnyArray, ends: AnyArray, axes: AnyArray = None, steps: AnyArray = None
) -> Any:
    key, count = [slice(None)] * x.ndim, np.size(starts)
    for axis, start, end, step in zip(
        range(count) if axes is None else integers(axes),
        integers(starts),
        integers(ends),
        [1] * count if steps is None else integers(steps),
        strict=True,
    ):
        # Going backwards from before the first element, ONNX begins at the first, where Python finds nothing.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(key)]


@operator("Split")
def _split(node: Node, x: AnyArray, split: AnyArray = None, *, axis: int = 0, num_outputs: int = 0) -> Any:
    count = num_outputs or node.num_outputs
    lengths = [-(-x.shape[axis] // count)] * count if split is None else integers(split)
    return tuple(np.split(x, np.cumsum(lengths)[:-1], axis))


@operator("Pad")
def _pad(
    x: AnyArray, pads: AnyArray, value: AnyArray = None, axes: AnyArray = None, *, mode: str = "constant"
) -> Any:
    widths = np.zeros((x.ndim, 2), int)
    widths[slice(None) if axes is None else integers(axes)] = np.reshape(integers(pads), (2, -1)).T
    if (widths > 0).any():
        fill = 0 if value is None or np.size(value) == 0 else np.reshape(value, ())
        x = _padded(lift(x) if is_traced(fill) else x, widths, mode, fill)
    return x[
        tuple(
            slice(max(-before, 0), max(length + min(after, 0), 0))
            for length, (before, after) in zip(x.shape, widths.tolist(), strict=True)
        )
    ]


def _padded(x: AnyArray, widths: Any, mode: str, fill: AnyArray) -> Any:
    if mode == "constant":
        return np.pad(x, widths.clip(0), constant_values=fill)
    if mode != "edge" and ((widths.min(1) < 0) & (widths.max(1) > 0)).any():
        raise UntraceableError(f"the mode {mode!r} cannot both cut and pad one axis")
    return np.pad(
        x, widths.clip(0), choose("the mode", {each: each for each in ("edge", "reflect", "wrap")}, mode)
    )


@operator("GatherND")
def _gather_nd(x: AnyArray, indices: AnyArray, *, batch_dims: int = 0) -> Any:
    depth = batch_dims + indices.shape[-1]
    grid = [*np.indices(indices.shape[:-1], sparse=True)[:batch_dims], *np.moveaxis(indices, -1, 0)]
    return indexing.take(
        x.reshape(prod(x.shape[:depth]), *x.shape[depth:]), indexing.flat_indices(grid, x.shape[:depth]), 0
    )


def _scatter(table: AnyArray, rows: AnyArray, updates: AnyArray, reduction: str) -> Any:
    if not is_traced(table, rows, updates) and reduction == "none":
        table = table.copy()
        table[rows] = updates
        return table
    if reduction == "min":
        flip = np.negative if table.dtype.kind == "f" else np.invert
        return flip(indexing.update_rows(flip(table), rows, flip(updates), "max"))
    return indexing.update_rows(
        table,
        rows,
        updates,
        choose("the reduction", {"none": "replace", "add": "add", "mul": "mul", "max": "max"}, reduction),
    )


@operator("ScatterElements", "Scatter")
def _scatter_elements(
    x: AnyArray, indices: AnyArray, updates: AnyArray, *, axis: int = 0, reduction: str = "none"
) -> Any:
    return _scatter(
        x.ravel(), indexing.flat_indices(indexing.along_axis(indices, axis), x.shape), updates, reduction
    ).reshape(x.shape)


@operator("ScatterND")
def _scatter_nd(x: AnyArray, indices: AnyArray, updates: AnyArray, *, reduction: str = "none") -> Any:
    depth = indices.shape[-1]
    rows = indexing.flat_indices(list(np.moveaxis(indices, -1, 0)), x.shape[:depth])
    return _scatter(x.reshape(prod(x.shape[:depth]), *x.shape[depth:]), rows, updates, reduction).reshape(
        x.shape
    )


@operator("OneHot")
def _one_hot(indices: AnyArray, depth: AnyArray, values: AnyArray, *, axis: int = -1) -> Any:
    count, wanted = integer(depth), np.expand_dims(indices.astype(np.int64), axis)
    return np.where(
        np.where(wanted < 0, wanted + count, wanted) == along(np.arange(count), axis, wanted.ndim),
        values[1],
        values[0],
    )


@operator("Trilu")
def _trilu(x: AnyArray, k: AnyArray = None, *, upper: int = 1) -> Any:
    above = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None] - (0 if k is None else k.reshape(()))
    return np.where(above >= 0 if upper else above <= 0, x, x.dtype.type(0))


@operator("DepthToSpace")
def _depth_to_space(x: AnyArray, *, blocksize: int, mode: str = "DCR") -> Any:
    (batch, channels, height, width), block = x.shape, (blocksize, blocksize)
    depth = channels // blocksize**2
    split, order = choose(
        "the mode",
        {"DCR": ((*block, depth), (0, 3, 4, 1, 5, 2)), "CRD": ((depth, *block), (0, 1, 4, 2, 5, 3))},
        mode,
    )
    return (
        x.reshape(batch, *split, height, width)
        .transpose(order)
        .reshape(batch, depth, height * blocksize, width * blocksize)
    )


@operator("SpaceToDepth")
def _space_to_depth(x: AnyArray, *, blocksize: int, mode: str = "DCR") -> Any:
    batch, channels, height, width = x.shape[0], x.shape[1], x.shape[2] // blocksize, x.shape[3] // blocksize
    order = choose("the mode", {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}, mode)
    return (
        x.reshape(batch, channels, height, blocksize, width, blocksize)
        .transpose(order)
        .reshape(batch, channels * blocksize**2, height, width)
    )


@operator("ReverseSequence")
def _reverse_sequence(x: AnyArray, lengths: AnyArray, *, batch_axis: int = 1, time_axis: int = 0) -> Any:
    time, lengths = (
        along(np.arange(x.shape[time_axis]), time_axis, x.ndim),
        along(lengths, batch_axis, x.ndim),
    )
    return indexing.take_along_axis(
        x, np.broadcast_to(np.where(time < lengths, lengths - 1 - time, time), x.shape), time_axis
    )


@operator("NonZero")
def _non_zero(x: AnyArray) -> Any:
    if is_traced(x):
        raise UntraceableError("the shape of its result depends on data")
    return np.argwhere(x).T


@operator("SplitToSequence")
def _split_to_sequence(x: AnyArray, split: AnyArray = None, *, axis: int = 0, keepdims: int = 1) -> Any:
    if split is None and not keepdims:
        return list(np.moveaxis(x, axis, 0))
    step = 1 if split is None else None if split.ndim else integer(split)
    return list(
        np.split(x, np.arange(step, x.shape[axis], step) if step else np.cumsum(integers(split))[:-1], axis)
    )


@operator("SequenceInsert")
def _sequence_insert(sequence: list[Any], x: AnyArray, position: AnyArray = None) -> Any:
    place = len(sequence) if position is None else integer(position)
    return [*sequence[:place], x, *sequence[place:]]


@operator("SequenceErase")
def _sequence_erase(sequence: list[Any], position: AnyArray = None) -> Any:
    place = normalize_axis_index(-1 if position is None else integer(position), len(sequence))
    return sequence[:place] + sequence[place + 1 :]


OPERATORS.update(
    {
        "Identity": lambda x: x,
        "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
        "Size": lambda x: np.int64(x.size),
        "ConstantOfShape": lambda shape, *, value=None: np.broadcast_to(
            np.float32(0) if value is None else value.reshape(()), integers(shape)
        ),
        "EyeLike": lambda x, *, dtype=0, k=0: np.eye(
            x.shape[0], x.shape[1], k=k, dtype=dtype_of(dtype) if dtype else x.dtype
        ),
        "Flatten": lambda x, *, axis=1: x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:])),
        "Squeeze": lambda x, axes=None: np.squeeze(x, None if axes is None else tuple(integers(axes))),
        "Unsqueeze": lambda x, axes: np.expand_dims(x, integers(axes)),
        "Transpose": lambda x, *, perm=None: np.transpose(x, perm),
        "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(integers(shape)))),
        "Tile": lambda x, repeats: np.tile(x, integers(repeats)),
        "Concat": lambda *inputs, axis: np.concatenate(inputs, axis),
        "Gather": lambda x, indices, *, axis=0: indexing.take(x, indices, axis),
        "GatherElements": lambda x, indices, *, axis=0: indexing.take(
            x, indexing.flat_indices(indexing.along_axis(indices, axis), x.shape)
        ),
        "Compress": lambda x, condition, *, axis=None: indexing.take(
            x, np.flatnonzero(known(condition)), axis
        ),
        "SequenceEmpty": lambda *, dtype=1: [],
        "SequenceConstruct": lambda *inputs: list(inputs),
        "SequenceAt": lambda sequence, position: sequence[integer(position)],
        "SequenceLength": lambda sequence: np.int64(len(sequence)),
        "ConcatFromSequence": lambda sequence, *, axis, new_axis=0: (
            np.stack if new_axis else np.concatenate
        )(sequence, axis),
        "OptionalHasElement": lambda x=None: np.bool(x is not None),
        "OptionalGetElement": lambda x: x,
    }
)
