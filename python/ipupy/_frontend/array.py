"""An array that holds no data. NumPy hands its operations to it, and it records them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from .values import RECORDING, Shape, Value

# What stands in for each of NumPy's functions and ufuncs. The modules beside this one fill them in.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
UFUNC_METHODS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {}

_SMALLEST_SHARED_CONSTANT = 4096

AnyArray: TypeAlias = Any
"""An `Array`, or anything that NumPy takes for one of its own."""


class UntraceableError(TypeError):
    """Something cannot run on the IPU."""


def implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(implementation: Callable[..., Any]) -> Callable[..., Any]:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def device_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The IPU has no doubles, so they become floats, and the recording notes that."""
    given = np.dtype(dtype).newbyteorder("=")
    if given == np.float64:
        RECORDING.get().has_doubles = True
        return np.dtype(np.float32)
    if given.kind not in "biuf" or given.itemsize > 8 or given.isbuiltin == 2:
        raise UntraceableError(f"the IPU has no type for {given}")
    return given


def lift(array: AnyArray, dtype: DTypeLike | None = None) -> "Array":
    """An `Array` of `dtype`. The host's data becomes a constant."""
    if isinstance(array, Array):
        return array if dtype is None else array.astype(dtype)
    if isinstance(array, list | tuple) and any(isinstance(item, Array) for item in array):
        return lift(np.stack(array), dtype)
    given = np.asarray(array, dtype if isinstance(array, int) else None)
    with np.errstate(all="ignore"):
        data = given.astype(device_dtype(given.dtype if dtype is None else dtype), copy=False)
    if data.flags.writeable:
        # Its owner may write to it before the model is compiled.
        data = data.copy() if data is given else data
        data.flags.writeable = False
    constant = Value("constant", data.shape, data.dtype, data=data)
    if data.size >= _SMALLEST_SHARED_CONSTANT:
        constant = RECORDING.get().constants.setdefault(
            (data.ctypes.data, data.shape, data.strides, data.dtype), constant
        )
    return Array(constant)


def record(op: str, shape: Any, dtype: DTypeLike, operands: Any, *settings: Any) -> "Array":
    values = tuple(lift(operand).value for operand in operands)
    return Array(Value(op, tuple(map(int, shape)), np.dtype(dtype), values, settings))


def outline(array: AnyArray) -> NDArray[Any]:
    """An array of the same shape that takes no memory, on which NumPy can check a view's arguments."""
    return np.broadcast_to(False, np.shape(array))


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def _refusal(what: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(self: "Array", *_args: object, **_kwargs: object) -> NoReturn:
        raise UntraceableError(
            f"{what} needs the values of a traced array, which only the IPU will have; {advice}"
        )

    return refuse


class Link(NamedTuple):
    """How a view that surely shares memory in NumPy is taken from its parent, and is written back to it."""

    parent: "Array"
    key: Any
    take: Callable[[], "Array"]
    put: Callable[[AnyArray], None]


def _in_place(name: str) -> Callable[..., Any]:
    """NumPy's scalars cannot be changed, so Python has to make a new one."""
    return lambda self, other: (
        getattr(NDArrayOperatorsMixin, name)(self, other) if self.ndim else NotImplemented
    )


class Array(NDArrayOperatorsMixin):
    """A value with NumPy's interface. Writing to it replaces its value."""

    def __init__(self, value: Value, base: "Array | None" = None) -> None:
        self._value = value
        # NumPy's views share memory, and ours do not. So an array counts its writes, and a view notes that
        # count.
        self._base: Array = self if base is None else base._base
        self._writes: int = 0 if base is None else self._base._writes
        self.link: Link | None = None

    @property
    def value(self) -> Value:
        if self._writes != self._base._writes:
            if self.link is None:
                raise UntraceableError(
                    "this array has been reshaped from one that was written since, which NumPy may or may "
                    "not have copied; take a copy"
                )
            self._value, self._writes = self.link.take().value, self._base._writes
        return self._value

    def viewed(self, view: "Array") -> "Array":
        return Array(view.value, self)

    def overwrite(self, new: AnyArray) -> None:
        if self.link:
            return self.link.put(new)
        if self._base is not self:
            raise UntraceableError(
                "writing through a reshaped array is not supported; write to the array itself, or to a copy"
            )
        if self._value.op == "input":
            raise UntraceableError("an argument cannot be changed in place; work on a copy, and return that")
        self._value = np.broadcast_to(lift(new, self.dtype), self.shape).value  # type: ignore[attr-defined]
        self._writes += 1

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._value.size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def __len__(self) -> int:
        return len(outline(self))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced array of {self.dtype} {list(self.shape)}>"

    def __getitem__(self, key: Any) -> Any:
        return IMPLEMENTATIONS["getitem"](self, key)

    def __setitem__(self, key: Any, new: AnyArray) -> None:
        # `a[key] += b` has already written through its view when Python comes to store that.
        if not (isinstance(new, Array) and new.link and new.link.parent is self and new.link.key is key):
            self.overwrite(IMPLEMENTATIONS["with_items"](self, key, new))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        out = kwargs.pop("out", None)
        implementation = (
            IMPLEMENTATIONS.get(ufunc) if method == "__call__" else UFUNC_METHODS.get((ufunc, method))
        )
        if method == "outer":
            a, b = map(lift, inputs)
            return ufunc(a.reshape(a.shape + (1,) * b.ndim), b, **kwargs, **({"out": out} if out else {}))
        name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
        result = _call(name, implementation, inputs, kwargs)
        if out is None:
            return result
        if not isinstance(out[0], Array):
            raise UntraceableError(
                "a traced result cannot go into an array of the host's; write `a = a + b`, not `a += b`"
            )
        if not np.can_cast(result.dtype, out[0].dtype, "same_kind"):
            raise TypeError(f"the {result.dtype} result of {name} cannot go into {out[0].dtype}")
        out[0].overwrite(result)
        return out[0]

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        return _call(name, IMPLEMENTATIONS.get(function), args, kwargs)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        raise UntraceableError(f"ndarray.{name} is not supported")

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Array":
        wanted = device_dtype(dtype)
        if wanted == self.dtype:
            return Array(self.value)
        if self.value.data is not None:
            return lift(self.value.data, wanted)
        return record("map", self.shape, wanted, [self], "cast")

    def copy(self) -> "Array":
        # An argument refuses writes, so its copy must not look like one.
        return (
            record("reshape", self.shape, self.dtype, [self])
            if self.value.op == "input"
            else Array(self.value)
        )

    def reshape(self, *shape: Any) -> Any:
        return IMPLEMENTATIONS[np.reshape](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return IMPLEMENTATIONS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Any:
        return self.reshape(-1).copy()

    all, any, argmax, argmin, argsort = map(_method, (np.all, np.any, np.argmax, np.argmin, np.argsort))
    clip, cumsum, diagonal, dot, max = map(_method, (np.clip, np.cumsum, np.diagonal, np.dot, np.max))
    mean, min, prod, ravel, repeat = map(_method, (np.mean, np.min, np.prod, np.ravel, np.repeat))
    round, squeeze, std, sum, swapaxes = map(_method, (np.round, np.squeeze, np.std, np.sum, np.swapaxes))
    cumprod, take, trace, var = map(_method, (np.cumprod, np.take, np.trace, np.var))

    def sort(self, axis: int = -1, **options: Any) -> None:
        self.overwrite(IMPLEMENTATIONS[np.sort](self, axis, **options))

    __iadd__, __isub__, __imul__ = map(_in_place, ("__iadd__", "__isub__", "__imul__"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("__itruediv__", "__ifloordiv__", "__imod__"))
    __ipow__, __ilshift__, __irshift__ = map(_in_place, ("__ipow__", "__ilshift__", "__irshift__"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("__iand__", "__ior__", "__ixor__"))

    __bool__ = _refusal("An `if`, a `while`, an `and` or an `or`", "use np.where, & or |")
    __int__ = __float__ = __complex__ = __index__ = item = tolist = _refusal(
        "A Python number", "keep it as an array"
    )
    __array__ = _refusal(
        "Making a NumPy array",
        "use the traced array as it is, or np.stack, and pass a table that it indexes as an argument",
    )
    __hash__ = None  # type: ignore[assignment]


def _call(name: str, implementation: Callable[..., Any] | None, args: Any, kwargs: dict[str, Any]) -> Any:
    if implementation is None:
        raise UntraceableError(f"{name} is not supported")
    try:
        return implementation(*args, **kwargs)
    except TypeError as error:
        # Without a frame of its own below this one, the implementation has not taken these arguments.
        if error.__traceback__ and error.__traceback__.tb_next is None:
            raise UntraceableError(f"{name} is not supported with these arguments: {error}") from None
        raise
