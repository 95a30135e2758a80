"""Running a function of NumPy arrays on a simulated IPU."""

import functools
import inspect
import linecache
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import FrameType
from typing import Any, overload

import numpy as np

from ._frontend.array import Array, UntraceableError, device_dtype, lift
from ._frontend.lowering import Options
from ._frontend.model import Model, chip_model
from ._frontend.values import Origin, Value, recording
from ._native import IPUModel, Profile
from .errors import IpuWarning, ProgramError


def _users_frame(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, int]:
    """The file and the line of the first that belongs neither to us nor to NumPy."""
    places = (
        (frame.f_code.co_filename, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("ipupy", "numpy")
    )
    return next(places, ("unknown", 0))


def _running_line() -> Origin:
    file, line = _users_frame(traceback.walk_stack(sys._getframe()))
    return Origin(line=f"{os.path.basename(file)}:{line}")


def _is_array(item: object) -> bool:
    return isinstance(item, np.ndarray | np.generic | Array)


def _replaced(tree: Any, replace: Callable[[Any], Any]) -> Any:
    """Nested tuples, lists and dicts, with each other item replaced."""
    if isinstance(tree, dict):
        return {key: _replaced(item, replace) for key, item in tree.items()}
    if not isinstance(tree, tuple | list):
        return replace(tree)
    items = [_replaced(item, replace) for item in tree]
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def _items(tree: Any) -> list[Any]:
    found: list[Any] = []
    _replaced(tree, found.append)
    return found


def _key(arguments: dict[str, Any]) -> Hashable:
    """All that a trace depends on: the arrays' shapes and types, and the value of anything else."""

    def describe(item: Any) -> Hashable:
        if _is_array(item):
            return item.shape, item.dtype
        if not isinstance(item, Hashable):
            raise TypeError(
                f"an argument is an array, or else has to be hashable, unlike a {type(item).__name__}"
            )
        return type(item), item, repr(item)

    return repr(_replaced(arguments, lambda _: None)), tuple(map(describe, _items(arguments)))


class Simulated:
    """A function that runs on a simulated IPU, as `simulate` makes it."""

    def __init__(self, function: Callable[..., Any], chip: str | IPUModel) -> None:
        if not callable(function):
            raise TypeError(
                f"simulate takes a function, not a {type(function).__name__}; the chip is a keyword: "
                "chip='bow'"
            )
        functools.update_wrapper(self, function)
        self._function, self._chip = function, chip_model(chip)
        self._traces: dict[Hashable, tuple[Model, Any]] = {}
        self._latest: Model | None = None
        self._has_warned = False

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def _trace(self, bound: inspect.BoundArguments) -> tuple[Model, Any]:
        inputs: list[Value] = []

        def stand_in(name: str, item: Any) -> Any:
            if not _is_array(item):
                return item
            inputs.append(Value("input", item.shape, device_dtype(item.dtype), settings=(name,)))
            return Array(inputs[-1])

        with recording(_running_line) as state:
            for name, given in bound.arguments.items():
                bound.arguments[name] = _replaced(given, functools.partial(stand_in, name))
            try:
                returned = self._function(*bound.args, **bound.kwargs)
            except (UntraceableError, ValueError) as error:
                # NumPy hides our refusal within an error of its own when it is asked to store a traced
                # number.
                refusal = error if isinstance(error, UntraceableError) else error.__cause__
                if not isinstance(refusal, UntraceableError):
                    raise
                file, line = _users_frame(reversed(list(traceback.walk_tb(error.__traceback__))))
                text = linecache.getline(file, line).strip()
                raise TypeError(f"{file}:{line}: {refusal}\n    {text}".rstrip()).with_traceback(
                    error.__traceback__
                ) from None
            returned = _replaced(returned, lambda item: lift(item) if _is_array(item) else item)
            results = [item.value for item in _items(returned) if isinstance(item, Array)]
            model = Model(inputs, results, self._chip, Options())
        if state.has_doubles and not self._has_warned:
            self._has_warned = True
            warnings.warn("the IPU has no float64, so it became float32", IpuWarning, stacklevel=4)
        return model, returned

    def _traced(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Model, Any, list[Any]]:
        bound = inspect.signature(self._function).bind(*args, **kwargs)
        key, arrays = (
            _key(bound.arguments),
            [np.asarray(item) for item in _items(bound.arguments) if _is_array(item)],
        )
        if key not in self._traces:
            self._traces[key] = self._trace(bound)
        return *self._traces[key], arrays

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs it. It is traced once for each set of shapes, types and other arguments."""
        if any(isinstance(item, Array) for item in _items([args, kwargs])):
            return self._function(*args, **kwargs)
        model, returned, arrays = self._traced(args, kwargs)
        results: Iterator[Any] = iter(model.run(arrays))
        self._latest = model
        return _replaced(returned, lambda item: next(results)[()] if isinstance(item, Array) else item)

    def profile(self) -> Profile:
        """The cycles and memory of the latest call. They leave out the transfers to and from the host."""
        if self._latest is None:
            raise ProgramError("the function has not been called yet; call it, or use estimate")
        return self._latest.engine.profile()

    def estimate(self, *args: Any, **kwargs: Any) -> Profile:
        """The profile that a call with these arguments would have, without running it."""
        return self._traced(args, kwargs)[0].engine.estimate()


@overload
def simulate(function: Callable[..., Any], /, *, chip: str | IPUModel = ...) -> Simulated: ...
@overload
def simulate(*, chip: str | IPUModel = ...) -> Callable[[Callable[..., Any]], Simulated]: ...
def simulate(
    function: Callable[..., Any] | None = None, /, *, chip: str | IPUModel = "ipu2"
) -> Simulated | Callable[[Callable[..., Any]], Simulated]:
    """Makes a function of NumPy arrays run on one simulated IPU, with NumPy's rules.

    >>> @simulate
    ... def total(a, b):
    ...     return (a + b).sum()
    >>> float(total(np.ones(1000, np.float32), np.ones(1000, np.float32)))
    2000.0
    """
    if function is None:
        return lambda function: Simulated(function, chip)
    return Simulated(function, chip)
