"""NumPy's element-wise functions, from the chip's operators. Where their rules differ, these keep NumPy's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .array import IMPLEMENTATIONS, AnyArray, Array, UntraceableError, device_dtype, implements, lift, record

_TESTS = frozenset({"eq", "neq", "lt", "lteq", "gt", "gteq", "is_finite", "is_inf", "is_nan"})


def chip(name: str, *operands: AnyArray) -> Any:
    """A function of `ops.expr`, with the chip's rules.

    The host's operands take the type of the first traced one.
    """
    dtype = next((each.dtype for each in operands if isinstance(each, Array)), np.result_type(operands[0]))
    arrays = [lift(each, dtype) for each in operands]
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    return record("map", shape, bool if name in _TESTS else arrays[0].dtype, arrays, name)


def _promoted(*operands: AnyArray) -> np.dtype[Any]:
    return device_dtype(
        np.result_type(
            *(
                each.dtype if isinstance(each, Array) else each if np.isscalar(each) else np.asarray(each)
                for each in operands
            )
        )
    )


@implements(np.where)
def where(condition: AnyArray, x: AnyArray, y: AnyArray) -> Any:
    dtype = _promoted(x, y)
    arrays = [lift(x, dtype), lift(y, dtype), lift(condition, bool)]
    return record("map", np.broadcast_shapes(*(each.shape for each in arrays)), dtype, arrays, "select")


@implements(np.select)
def _select(condlist: list[AnyArray], choicelist: list[AnyArray], default: AnyArray = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = where(condition, choice, default)
    return default


def _is_float(x: Array) -> bool:
    return x.dtype.kind == "f"


def _by_kind(floats: Any, integers: Any = None, bools: Any = None) -> Callable[..., Any]:
    """Each rule is a function, or the name of one of the chip's. A missing one is the one before it."""

    def apply(*operands: Array) -> Any:
        rule = {"f": floats, "b": bools or integers or floats}.get(operands[0].dtype.kind, integers or floats)
        return chip(rule, *operands) if isinstance(rule, str) else rule(*operands)

    return apply


def _extreme(name: str) -> Callable[[Array, Array], Any]:
    def apply(a: Array, b: Array) -> Any:
        # The chip ignores a NaN, and NumPy keeps it.
        result = chip(name, a, b)
        for each in a, b:
            if each.value.data is None or np.isnan(each.value.data).any():
                result = where(chip("is_nan", each), each, result)
        return result

    return _by_kind(apply, name, {"max": "logical_or", "min": "logical_and"}[name])


def _divmod(a: Array, b: Array) -> tuple[Any, Any]:
    """The quotient rounds down, so the remainder has the sign of `b`."""
    # An integer over zero gives zero, where the chip would fail.
    divisor = b if _is_float(a) else where(b == 0, 1, b)
    left = chip("rem", a, divisor)
    wraps = (left != 0) & ((left < 0) != (divisor < 0))
    remainder = where(wraps, left + divisor, left)
    if _is_float(a):
        return where(b == 0, a / b, np.rint((a - left) / b) - wraps), remainder
    return where(b == 0, 0, chip("div", a, divisor) - wraps), remainder


def _power(a: Array, b: Array) -> Any:
    # A general power takes hundreds of turns.
    quick: dict[Any, Callable[[], Any]] = {
        1: lambda: a,
        2: lambda: chip("square", a),
        3: lambda: chip("square", a) * a,
    }
    if _is_float(a):
        quick |= {0.5: lambda: chip("sqrt", a), -0.5: lambda: chip("rsqrt", a), -1: lambda: chip("inv", a)}
    elif b.value.data is not None and (b.value.data < 0).any():
        raise ValueError("integers to negative integer powers are not allowed")
    if b.value.scalar in quick:
        return np.broadcast_to(quick[b.value.scalar](), np.broadcast_shapes(a.shape, b.shape))
    return chip("pow", a, b)


def _signbit(x: Array) -> Any:
    return (x < 0) | (chip("inv", x) < 0)


def _copysign(x: Array, sign: Array) -> Any:
    return where(_signbit(sign), -abs(x), abs(x))


def _arcsinh(x: Array) -> Any:
    size = abs(x)
    return _copysign(
        where(
            size > 1e4,
            np.log(size) + math.log(2),
            np.log1p(size + size * size / (1 + np.sqrt(1 + size * size))),
        ),
        x,
    )


def _sinh(x: Array) -> Any:
    grown = np.expm1(abs(x))
    return _copysign(where(grown > 1e8, grown * 0.5, (grown + grown / (grown + 1)) * 0.5), x)


def _hypot(a: Array, b: Array) -> Any:
    larger, smaller = np.maximum(abs(a), abs(b)), np.minimum(abs(a), abs(b))
    return where((larger == 0) | np.isinf(larger), larger, larger * np.sqrt(1 + np.square(smaller / larger)))


def _in_float(rule: Callable[..., Any]) -> Callable[..., Any]:
    """A formula of several steps would lose too much if each were rounded to a half."""
    return lambda *operands: rule(*(each.astype(np.float32) for each in operands)).astype(operands[0].dtype)


def _same(x: Array) -> Array:
    return x


def _never(x: Array) -> Array:
    return lift(np.broadcast_to(False, x.shape))


def _logical(name: str) -> Callable[..., Any]:
    return lambda *operands: chip(name, *(each.astype(bool) for each in operands))


_SAME_ON_THE_CHIP = {
    "subtract": "sub", "divide": "div", "negative": "neg", "square": "square", "sqrt": "sqrt", "cbrt": "cbrt",
    "exp": "exp", "exp2": "exp2", "expm1": "expm1", "log": "log", "log1p": "log1p", "sin": "sin",
    "cos": "cos", "tan": "tan", "tanh": "tanh", "arcsin": "asin", "arctan2": "atan2", "rint": "nearby_int",
    "fabs": "abs", "equal": "eq", "not_equal": "neq", "less": "lt", "less_equal": "lteq", "greater": "gt",
    "greater_equal": "gteq", "left_shift": "shift_left", "right_shift": "shift_right_sign_extend",
}  # fmt: skip

_RULES: dict[str, Callable[..., Any]] = {name: _by_kind(ours) for name, ours in _SAME_ON_THE_CHIP.items()} | {
    "add": _by_kind("add", bools="logical_or"),
    "multiply": _by_kind("mul", bools="logical_and"),
    "absolute": _by_kind("abs", bools=_same),
    "positive": _same,
    "conjugate": _same,
    "reciprocal": _by_kind("inv", lambda x: where(abs(x) == 1, x, 0)),
    "sign": _by_kind(lambda x: where(np.isnan(x), x, chip("signum", x)), "signum"),
    "floor": _by_kind("floor", _same),
    "ceil": _by_kind("ceil", _same),
    "trunc": _by_kind("trunc", _same),
    "maximum": _extreme("max"),
    "minimum": _extreme("min"),
    "fmax": _by_kind("max"),
    "fmin": _by_kind("min"),
    "divmod": _divmod,
    "floor_divide": lambda a, b: _divmod(a, b)[0],
    "remainder": lambda a, b: _divmod(a, b)[1],
    "fmod": _by_kind("rem", lambda a, b: chip("rem", a, where(b == 0, 1, b))),
    "power": _power,
    "float_power": _power,
    "isnan": _by_kind("is_nan", _never),
    "isinf": _by_kind("is_inf", _never),
    "isfinite": _by_kind("is_finite", lambda x: ~_never(x)),
    "signbit": _signbit,
    "copysign": _copysign,
    "heaviside": lambda x, at_zero: where(x == 0, at_zero, where(np.isnan(x), x, x > 0)),
    "invert": _by_kind("bitwise_not", bools="logical_not"),
    "bitwise_and": _by_kind("bitwise_and", bools="logical_and"),
    "bitwise_or": _by_kind("bitwise_or", bools="logical_or"),
    "bitwise_xor": _by_kind("bitwise_xor", bools="neq"),
    "logical_not": _logical("logical_not"),
    "logical_and": _logical("logical_and"),
    "logical_or": _logical("logical_or"),
    "logical_xor": _logical("neq"),
    "log2": _in_float(lambda x: np.log(x) / math.log(2)),
    "log10": _in_float(lambda x: np.log(x) / math.log(10)),
    "logaddexp": _in_float(lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-where(a == b, 0, abs(a - b))))),
    "arctan": lambda x: chip("atan2", x, 1),
    "arccos": _in_float(lambda x: chip("atan2", np.sqrt((1 - x) * (1 + x)), x)),
    "sinh": _in_float(_sinh),
    "cosh": _in_float(lambda x: (np.exp(x) + np.exp(-x)) * 0.5),
    "arcsinh": _in_float(_arcsinh),
    "arccosh": _in_float(lambda x: np.log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1))),
    "arctanh": _in_float(lambda x: (np.log1p(x) - np.log1p(-x)) * 0.5),
    "hypot": _in_float(_hypot),
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
}
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)


def _with_numpys_types(ufunc: np.ufunc, rule: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: AnyArray, dtype: DTypeLike | None = None) -> Any:
        operands = tuple(lift(each) if isinstance(each, list | tuple) else each for each in operands)
        # A Python number is weak: it takes the type of the array that it meets.
        given = [
            type(each)
            if type(each) in (int, float)
            else each.dtype
            if isinstance(each, Array)
            else np.asarray(each).dtype
            for each in operands
        ]
        fixed: Any = (
            {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
        )
        wanted = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), **fixed)[: ufunc.nin]
        if ufunc in _COMPARISONS and wanted[0].kind in "iu":
            if wanted[0] != wanted[1]:
                raise UntraceableError(f"comparing {wanted[0]} with {wanted[1]} is not supported; cast one")
            limits = np.iinfo(wanted[0])
            if any(type(each) is int and not limits.min <= each <= limits.max for each in operands):
                wanted = (np.dtype(np.int64),) * 2
        return rule(*(lift(each, own) for each, own in zip(operands, wanted, strict=True)))

    return apply


IMPLEMENTATIONS.update(
    {getattr(np, name): _with_numpys_types(getattr(np, name), rule) for name, rule in _RULES.items()}
)


@implements(np.clip)
def _clip(
    a: AnyArray, a_min: AnyArray = None, a_max: AnyArray = None, *, min: AnyArray = None, max: AnyArray = None
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    raised = a if low is None else np.maximum(a, low)
    return raised if high is None else np.minimum(raised, high)


@implements(np.round, np.around)
def _round(a: Array, decimals: int = 0) -> Any:
    if not _is_float(a):
        return a if decimals >= 0 else _round(a.astype(np.float32), decimals).astype(a.dtype)
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


@implements(np.nan_to_num)
def _nan_to_num(x: Array, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    if not _is_float(x):
        return x
    largest = float(np.finfo(x.dtype).max)
    x = where(x == np.inf, largest if posinf is None else posinf, x)
    return where(np.isnan(x), nan, where(x == -np.inf, -largest if neginf is None else neginf, x))


@implements(np.isclose)
def _isclose(a: AnyArray, b: AnyArray, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


def _filled_like(a: Array, fill_value: AnyArray, dtype: DTypeLike | None = None, shape: Any = None) -> Any:
    filled: Any = np.broadcast_to(lift(fill_value, dtype or a.dtype), a.shape if shape is None else shape)
    return filled.copy()


IMPLEMENTATIONS.update(
    {
        np.astype: Array.astype,
        np.copy: Array.copy,
        np.real: _same,
        np.allclose: lambda a, b, rtol=1e-5, atol=1e-8: _isclose(a, b, rtol, atol).all(),
        np.array_equal: lambda a1, a2: np.shape(a1) == np.shape(a2) and np.equal(a1, a2).all(),
        np.full_like: _filled_like,
        np.zeros_like: lambda a, dtype=None, shape=None: _filled_like(a, 0, dtype, shape),
        np.empty_like: lambda a, dtype=None, shape=None: _filled_like(a, 0, dtype, shape),
        np.ones_like: lambda a, dtype=None, shape=None: _filled_like(a, 1, dtype, shape),
        np.result_type: lambda *given: np.result_type(
            *(each.dtype if isinstance(each, Array) else each for each in given)
        ),
    }
)
