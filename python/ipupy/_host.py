"""The one place where host data becomes device data."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._types import Type


def _numbers(data: object, what: str) -> NDArray[Any]:
    if data is None or type(data).__module__ == "ipupy":
        raise TypeError(f"{what} takes host data, not {data!r}")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{what} takes a regular array: {error}") from None
    if array.dtype.kind in "fO" and isinstance(data, int | list | tuple):
        # NumPy makes floats, or objects, of integers that share no 64-bit type.
        first = data
        while isinstance(first, list | tuple) and first:
            first = first[0]
        if isinstance(first, int):
            array = np.asarray(data, dtype=object)
    if array.dtype.kind == "O":
        if all(isinstance(item, int | np.integer) for item in array.flat):
            return array
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} takes real numbers, not {array.dtype}")
    return array


def convert(data: object, element_type: Type, what: str) -> NDArray[Any]:
    """`data` as a dense, aligned array of `element_type`. Floats round; integers have to fit."""
    dtype = element_type.dtype
    array = _numbers(data, what)
    if array.size and dtype.kind != "f" and not np.can_cast(array.dtype, dtype):
        if array.dtype.kind == "f":
            raise TypeError(f"{what} holds {element_type}, so it cannot take floats; convert them first")
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        # A broadcast axis only repeats its values, and can be too long to read.
        distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        for extreme in int(distinct.min()), int(distinct.max()):
            if not low <= extreme <= high:
                raise ValueError(f"{what} holds {element_type}, and {extreme} does not fit in that")
    try:
        # A float beyond the type's range rounds to infinity.
        with np.errstate(over="ignore"):
            return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
    except OverflowError:
        raise ValueError(f"{what} holds {element_type}, and an integer is too large for that") from None


def convert_for(data: object, element_type: Type, what: str, shapes: list[list[int]]) -> NDArray[Any]:
    """Like `convert`, for a tensor that has any one of `shapes`."""
    array = convert(data, element_type, what)
    fitting = [tuple(shape) for shape in shapes if math.prod(shape) == array.size]
    if not any(array.ndim < 2 or len(shape) < 2 or array.shape == shape for shape in fitting):
        expected = " or ".join(f"shape {tuple(shape)} ({math.prod(shape)} elements)" for shape in shapes)
        raise ValueError(f"{what} takes {expected}, not shape {array.shape} ({array.size} elements)")
    return array


def check_output(array: object, element_type: Type, what: str) -> None:
    """Fails unless the device can write straight into `array`."""
    if not isinstance(array, np.ndarray) or array.dtype != element_type.dtype:
        found = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(f"{what} writes into a NumPy array of dtype {element_type.dtype}, not {found}")
    if not (array.flags.writeable and array.flags.c_contiguous and array.flags.aligned):
        raise ValueError(f"{what} writes into its array, which must be writable, C-contiguous and aligned")
