"""Vertices from Python functions."""

import functools
import inspect
import math
import numbers
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ._native import VertexKind
from ._types import Type, equivalent_device_type


class _Annotation(NamedTuple):
    role: str
    element_type: Type


if TYPE_CHECKING:
    _Element = TypeVar("_Element", bound=np.generic)
    Input: TypeAlias = NDArray[_Element]
    Output: TypeAlias = NDArray[_Element]
    InOut: TypeAlias = NDArray[_Element]
else:

    class _Role:
        def __class_getitem__(cls, element: Any) -> _Annotation:
            return _Annotation(cls.__name__, equivalent_device_type(element))

    class Input(_Role):
        """`Input[np.float32]` annotates a field that the vertex reads. It arrives as a read-only array."""

    class Output(_Role):
        """`Output[np.float32]` annotates a field that the vertex writes."""

    class InOut(_Role):
        """`InOut[np.float32]` annotates a field that the vertex reads and writes."""


_PLAIN_STATE: dict[object, Type] = {int: Type.INT, float: Type.FLOAT, bool: Type.BOOL}


class Field(NamedTuple):
    name: str
    role: str
    element_type: Type
    default: object


def _field(vertex_name: str, parameter: inspect.Parameter) -> Field:
    where = f'parameter "{parameter.name}" of vertex "{vertex_name}"'
    annotation = parameter.annotation
    if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
        raise TypeError(f"{where} is {parameter.kind.description}, but fields are passed by position")
    if isinstance(annotation, _Annotation):
        return Field(parameter.name, annotation.role, annotation.element_type, None)
    default = None if parameter.default is parameter.empty else parameter.default
    if isinstance(annotation, type) and annotation in _PLAIN_STATE:
        return Field(parameter.name, "State", _PLAIN_STATE[annotation], default)
    if isinstance(annotation, type) and issubclass(annotation, np.generic):
        return Field(parameter.name, "State", equivalent_device_type(annotation), default)
    raise TypeError(
        f"{where} needs an annotation: Input[T], Output[T] or InOut[T] for a tensor, "
        "or int, float, bool or a NumPy scalar type for plain state"
    )


class Vertex(VertexKind):
    """A kind of vertex, as `@vertex` makes it. Calling it calls the function, which helps to test it."""

    __wrapped__: Callable[..., object]
    _description: tuple[list[Field], bool, bool]

    def __new__(
        cls, function: Callable[..., object], jit: bool, all_workers: bool, scope: dict[str, Any]
    ) -> Self:
        if not inspect.isfunction(function):
            raise TypeError(f"@vertex takes a function, not {function!r}; options are keywords: jit=True")
        name = function.__name__
        suspending = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        if function.__code__.co_flags & suspending:
            raise TypeError(f'vertex "{name}" must be a plain function, without yield or async')
        parameters = inspect.signature(function, locals=scope, eval_str=True).parameters
        fields = [_field(name, parameter) for parameter in parameters.values()]
        code: Callable[..., object] = function
        if jit:
            try:
                from ._jit import Compiler
            except ImportError as error:
                raise ImportError(
                    f'vertex "{name}" has jit=True, which needs numba: install ipupy[jit]'
                ) from error
            code = Compiler(function, fields)
        self = super().__new__(cls, name, fields, code, jit, all_workers)
        functools.update_wrapper(self, function)
        self._description = fields, jit, all_workers
        return self

    def _timed_by(self, estimate: Callable[..., Any]) -> VertexKind:
        """The same vertex, which first asks `estimate` how long each call takes."""
        function, (fields, jit, all_workers) = self.__wrapped__, self._description
        if jit:
            raise TypeError(
                f'vertex "{function.__name__}" has jit=True, so its perf_estimate cannot be a function; '
                "give a number, or use count_instructions"
            )

        def timed(*arguments: object) -> tuple[int, object]:
            time = estimate(*arguments)
            if not isinstance(time, numbers.Real) or not 0 <= float(time) < 2**62:
                raise ValueError(f"its perf_estimate returned {time!r}, and not a number of turns")
            return math.ceil(float(time)), function(*arguments)

        return VertexKind(function.__name__, fields, timed, False, all_workers, True)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)


@overload
def vertex(function: Callable[..., object], /, *, jit: bool = ..., all_workers: bool = ...) -> Vertex: ...
@overload
def vertex(*, jit: bool = ..., all_workers: bool = ...) -> Callable[[Callable[..., object]], Vertex]: ...
def vertex(
    function: Callable[..., object] | None = None, /, *, jit: bool = False, all_workers: bool = False
) -> Vertex | Callable[[Callable[..., object]], Vertex]:
    """Makes a kind of vertex from a function, whose annotated parameters are its fields.

    With `jit`, numba compiles it and it runs on all cores; without, it is plain NumPy, and pdb works in it.
    With `all_workers`, it is still called once, but is costed as using the whole tile.
    It returns nothing, or a bool: False fails the run.

    >>> @vertex
    ... def scale(x: Input[np.float32], y: Output[np.float32], alpha: float) -> None:
    ...     y[...] = alpha * x
    >>> scale
    <vertex "scale": x, y, alpha>
    """
    # Annotations that are strings may name local variables of the place that defines the function.
    scope = dict(sys._getframe(1).f_locals)
    if function is None:
        return lambda function: Vertex(function, jit, all_workers, scope)
    return Vertex(function, jit, all_workers, scope)
