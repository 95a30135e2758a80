"""The one place where host data becomes device data."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from ._native import doubles_for_rounding
from ._types import Type

_Integer = int | np.integer | np.bool_
# The names that ml_dtypes gives to the two formats.
_QUARTER_DTYPES: Final = ("float8_e4m3fnuz", "float8_e5m2fnuz")
_DENSE: Final = ("C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY")


def _numbers(data: object, dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    if data is None or type(data).__module__ == "ipupy":
        raise TypeError(f"{what} takes host data, not {data!r}")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{what} takes a regular array: {error}") from None
    # NumPy makes doubles of integers that share no 64-bit type, or that stand among floats.
    may_hide_integers = array.dtype == np.float64 and not hasattr(data, "__array__")
    if may_hide_integers and (dtype.kind != "f" or (abs(array) >= 2**53).any()):
        array = np.asarray(data, dtype=object)
    if array.dtype.kind == "O":
        if all(isinstance(item, _Integer | float | np.floating) for item in array.flat):
            return array
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} takes real numbers, not {array.dtype}")
    return array


def _ready_for_rounding(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """NumPy rounds objects twice on their way to a float, and long doubles on their way to a half."""
    if array.dtype.kind == "O":
        return np.reshape(doubles_for_rounding(array.ravel().tolist()), array.shape)
    if array.dtype.itemsize <= 8 or dtype != np.float16:
        return array
    doubles = array.astype(np.float64)
    # Only a number that has become the midpoint of two halves can go astray, and each midpoint is a float.
    doubtful = (doubles == doubles.astype(np.float32)) & (doubles != array)
    doubles[doubtful] = doubles_for_rounding(list(array[doubtful]))
    return doubles


def convert(data: object, element_type: Type, what: str) -> NDArray[Any]:
    """`data` as a dense, aligned array of `element_type`. Floats round once; integers have to fit."""
    dtype = element_type.dtype
    if element_type is Type.QUARTER and isinstance(data, np.ndarray) and data.dtype.name in _QUARTER_DTYPES:
        data = data.view(dtype)
    array = _numbers(data, dtype, what)
    if dtype.kind == "f":
        try:
            # A float beyond the type's range rounds to infinity.
            with np.errstate(all="ignore"):
                return np.require(_ready_for_rounding(array, dtype), dtype, _DENSE)
        except ValueError:
            raise ValueError(f"{what} holds {element_type}, and an integer is too large for that") from None
    if array.size and not np.can_cast(array.dtype, dtype):
        if array.dtype.kind in "fO" and not all(isinstance(item, _Integer) for item in array.flat):
            raise TypeError(f"{what} holds {element_type}, so it cannot take floats; convert them first")
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        # A broadcast axis only repeats its values, and can be too long to read.
        distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        for extreme in int(distinct.min()), int(distinct.max()):
            if not low <= extreme <= high:
                raise ValueError(f"{what} holds {element_type}, and {extreme} does not fit in that")
    return np.require(array, dtype, _DENSE)


def check_output(array: object, element_type: Type, what: str) -> None:
    """Fails unless the device can write straight into `array`."""
    if not isinstance(array, np.ndarray) or array.dtype != element_type.dtype:
        found = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(f"{what} writes into a NumPy array of dtype {element_type.dtype}, not {found}")
    if not (array.flags.writeable and array.flags.c_contiguous and array.flags.aligned):
        raise ValueError(f"{what} writes into its array, which must be writable, C-contiguous and aligned")
