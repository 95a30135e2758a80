"""The functions of an expression for `ops.map`, which computes all of it in one pass.

Python's operators work too. As on the chip, `/` and `%` of integers round towards zero.
"""

from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._native import Formula, Tensor
from .._types import TypeLike

Operand: TypeAlias = "Expr | Tensor | float | np.number[Any] | np.bool_"


def _apply(name: str, first: Operand, *others: Operand) -> "Expr":
    return Expr(Expr(first).formula.apply(name, [Expr(other).formula for other in others]))


def _unary(name: str, doc: str) -> Callable[[Operand], "Expr"]:
    def function(a: Operand) -> "Expr":
        return _apply(name, a)

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


def _binary(name: str, doc: str = "", reflected: bool = False) -> Callable[[Operand, Operand], "Expr"]:
    def function(a: Operand, b: Operand) -> "Expr":
        return _apply(name, b, a) if reflected else _apply(name, a, b)

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


class Expr:
    """A formula over tensors and numbers."""

    # Keeps a NumPy scalar on the left from taking the operation over.
    __array_ufunc__ = None

    def __init__(self, value: "Operand | Formula") -> None:
        if isinstance(value, Expr):
            value = value.formula
        self.formula: Formula = value if isinstance(value, Formula) else Formula(value)

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no truth until it runs; use expr.select, &, | or ~")

    def __repr__(self) -> str:
        return f"Expr({self.formula!r})"

    __neg__, __abs__, __invert__ = _unary("neg", ""), _unary("abs", ""), _unary("bitwise_not", "")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("lteq"), _binary("gt"), _binary("gteq")
    __eq__, __ne__ = _binary("eq"), _binary("neq")  # type: ignore[assignment]
    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __mod__, __rmod__ = _binary("rem"), _binary("rem", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)
    __lshift__, __rlshift__ = _binary("shift_left"), _binary("shift_left", reflected=True)
    __rshift__, __rrshift__ = (
        _binary("shift_right_sign_extend"),
        _binary("shift_right_sign_extend", reflected=True),
    )
    __xor__, __rxor__ = _binary("bitwise_xor"), _binary("bitwise_xor", reflected=True)
    __and__, __rand__ = _binary("bitwise_and"), _binary("bitwise_and", reflected=True)
    __or__, __ror__ = _binary("bitwise_or"), _binary("bitwise_or", reflected=True)


def select(a: Operand, b: Operand, condition: Operand) -> Expr:
    """`a` where `condition` is true, and `b` elsewhere. The condition comes last, as in PopLibs."""
    return _apply("select", a, b, condition)


def clamp(a: Operand, low: Operand, high: Operand) -> Expr:
    """`a`, but no less than `low` and no more than `high`."""
    return _apply("clamp", a, low, high)


def relu_grad(activations: Operand, gradient: Operand) -> Expr:
    """The gradient at a relu's input, from its activations and the gradient at its output."""
    return _apply("relu_grad", activations, gradient)


def cast(a: Operand, type: TypeLike) -> Expr:
    """`a` in another type. Floats truncate and saturate into integers; integers wrap."""
    return Expr(Expr(a).formula.cast(type))


abs = _unary("abs", "The absolute value.")
asin = _unary("asin", "The arcsine.")
bitwise_not = _unary("bitwise_not", "Every bit flipped.")
cbrt = _unary("cbrt", "The cube root.")
ceil = _unary("ceil", "Rounds up.")
cos = _unary("cos", "The cosine.")
count_leading_zeros = _unary("count_leading_zeros", "The zeros above the highest set bit.")
erf = _unary("erf", "The error function.")
exp = _unary("exp", "e to the power.")
exp2 = _unary("exp2", "2 to the power.")
expm1 = _unary("expm1", "e to the power, less 1.")
floor = _unary("floor", "Rounds down.")
gelu = _unary("gelu", "GELU, in its approximation by tanh.")
gelu_erf = _unary("gelu_erf", "GELU, by the error function.")
inv = _unary("inv", "The reciprocal.")
is_finite = _unary("is_finite", "Whether it is neither infinite nor NaN.")
is_inf = _unary("is_inf", "Whether it is infinite.")
is_nan = _unary("is_nan", "Whether it is NaN.")
log = _unary("log", "The natural logarithm.")
log1p = _unary("log1p", "The natural logarithm of 1 more.")
logical_not = _unary("logical_not", "The opposite truth.")
nearby_int = _unary("nearby_int", "Rounds to the nearest integer, and halves to the even one.")
neg = _unary("neg", "The negative.")
popcount = _unary("popcount", "The number of set bits.")
relu = _unary("relu", "Zero in place of anything negative.")
round = _unary("round", "Rounds to the nearest integer, and halves away from zero.")
rsqrt = _unary("rsqrt", "The reciprocal of the square root.")
sigmoid = _unary("sigmoid", "The logistic function.")
signum = _unary("signum", "-1, 0 or 1. A NaN gives 0.")
sin = _unary("sin", "The sine.")
sqrt = _unary("sqrt", "The square root; of an integer, rounded down.")
square = _unary("square", "The square.")
tan = _unary("tan", "The tangent.")
tanh = _unary("tanh", "The hyperbolic tangent.")
trunc = _unary("trunc", "Rounds towards zero.")

add = _binary("add", "The sum.")
atan2 = _binary("atan2", "The angle of the point (second, first).")
bitwise_and = _binary("bitwise_and", "The bits in both.")
bitwise_or = _binary("bitwise_or", "The bits in either.")
bitwise_xnor = _binary("bitwise_xnor", "The bits that agree.")
bitwise_xor = _binary("bitwise_xor", "The bits that differ.")
div = _binary("div", "The quotient; of integers, rounded towards zero.")
eq = _binary("eq", "Whether they are equal.")
gt = _binary("gt", "Whether the first is greater.")
gteq = _binary("gteq", "Whether the first is greater or equal.")
inv_std_dev_to_variance = _binary("inv_std_dev_to_variance", "`1 / first ** 2 - second`.")
logical_and = _binary("logical_and", "Whether both are true.")
logical_or = _binary("logical_or", "Whether either is true.")
lt = _binary("lt", "Whether the first is less.")
lteq = _binary("lteq", "Whether the first is less or equal.")
max = _binary("max", "The greater, ignoring one NaN.")
min = _binary("min", "The lesser, ignoring one NaN.")
mul = _binary("mul", "The product.")
neq = _binary("neq", "Whether they differ.")
pow = _binary("pow", "The first to the power of the second.")
rem = _binary("rem", "The remainder, with the sign of the first.")
shift_left = _binary("shift_left", "Shifts towards the high bits.")
shift_right = _binary("shift_right", "Shifts towards the low bits, bringing in zeros.")
shift_right_sign_extend = _binary("shift_right_sign_extend", "Shifts towards the low bits, keeping the sign.")
sub = _binary("sub", "The difference.")
variance_to_inv_std_dev = _binary("variance_to_inv_std_dev", "`1 / sqrt(first + second)`.")
