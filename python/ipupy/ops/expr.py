"""The functions of an expression for `ops.map`, which computes all of it in one pass.

Python's operators work too. As on the chip, `/` and `%` of integers round towards zero.
"""

from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._native import Formula, Tensor
from .._types import TypeLike

Operand: TypeAlias = "Expr | Tensor | float | np.number[Any] | np.bool_"


def _apply(name: str, *operands: Operand) -> "Expr":
    return Expr(Formula.apply(name, [Expr(operand).formula for operand in operands]))


def _unary(name: str) -> Callable[[Operand], "Expr"]:
    return lambda a: _apply(name, a)


def _binary(name: str, reflected: bool = False) -> Callable[[Operand, Operand], "Expr"]:
    return lambda a, b: _apply(name, b, a) if reflected else _apply(name, a, b)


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

    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("bitwise_not")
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


def cast(a: Operand, type: TypeLike) -> Expr:
    """`a` in another type. Floats truncate and saturate into integers; integers wrap."""
    return Expr(Expr(a).formula.cast(type))


# The rest is generated from the operators' records by `make operators`. Do not edit it.
# fmt: off
# ruff: noqa: E501, RUF100

def abs(a: Operand) -> Expr:
    """The absolute value."""
    return _apply("abs", a)

def add(a: Operand, b: Operand) -> Expr:
    """The sum."""
    return _apply("add", a, b)

def asin(a: Operand) -> Expr:
    """The arcsine."""
    return _apply("asin", a)

def atan2(a: Operand, b: Operand) -> Expr:
    """The angle of the point (second, first)."""
    return _apply("atan2", a, b)

def bitwise_and(a: Operand, b: Operand) -> Expr:
    """The bits in both."""
    return _apply("bitwise_and", a, b)

def bitwise_not(a: Operand) -> Expr:
    """Every bit flipped."""
    return _apply("bitwise_not", a)

def bitwise_or(a: Operand, b: Operand) -> Expr:
    """The bits in either."""
    return _apply("bitwise_or", a, b)

def bitwise_xnor(a: Operand, b: Operand) -> Expr:
    """The bits that agree."""
    return _apply("bitwise_xnor", a, b)

def bitwise_xor(a: Operand, b: Operand) -> Expr:
    """The bits that differ."""
    return _apply("bitwise_xor", a, b)

def cbrt(a: Operand) -> Expr:
    """The cube root."""
    return _apply("cbrt", a)

def ceil(a: Operand) -> Expr:
    """Rounds up."""
    return _apply("ceil", a)

def clamp(a: Operand, low: Operand, high: Operand) -> Expr:
    """The first, but no less than `low` and no more than `high`. A NaN stays a NaN."""
    return _apply("clamp", a, low, high)

def cos(a: Operand) -> Expr:
    """The cosine."""
    return _apply("cos", a)

def count_leading_zeros(a: Operand) -> Expr:
    """The zeros above the highest set bit."""
    return _apply("count_leading_zeros", a)

def div(a: Operand, b: Operand) -> Expr:
    """The quotient; of integers, rounded towards zero."""
    return _apply("div", a, b)

def eq(a: Operand, b: Operand) -> Expr:
    """Whether they are equal."""
    return _apply("eq", a, b)

def erf(a: Operand) -> Expr:
    """The error function."""
    return _apply("erf", a)

def exp(a: Operand) -> Expr:
    """e to the power."""
    return _apply("exp", a)

def exp2(a: Operand) -> Expr:
    """2 to the power."""
    return _apply("exp2", a)

def expm1(a: Operand) -> Expr:
    """e to the power, less 1."""
    return _apply("expm1", a)

def floor(a: Operand) -> Expr:
    """Rounds down."""
    return _apply("floor", a)

def gelu(a: Operand) -> Expr:
    """GELU, in its approximation by tanh."""
    return _apply("gelu", a)

def gelu_erf(a: Operand) -> Expr:
    """GELU, by the error function."""
    return _apply("gelu_erf", a)

def gt(a: Operand, b: Operand) -> Expr:
    """Whether the first is greater."""
    return _apply("gt", a, b)

def gteq(a: Operand, b: Operand) -> Expr:
    """Whether the first is greater or equal."""
    return _apply("gteq", a, b)

def inv(a: Operand) -> Expr:
    """The reciprocal."""
    return _apply("inv", a)

def inv_std_dev_to_variance(a: Operand, b: Operand) -> Expr:
    """`1 / (first * first) - second`."""
    return _apply("inv_std_dev_to_variance", a, b)

def is_finite(a: Operand) -> Expr:
    """Whether it is neither infinite nor NaN."""
    return _apply("is_finite", a)

def is_inf(a: Operand) -> Expr:
    """Whether it is infinite."""
    return _apply("is_inf", a)

def is_nan(a: Operand) -> Expr:
    """Whether it is NaN."""
    return _apply("is_nan", a)

def log(a: Operand) -> Expr:
    """The natural logarithm."""
    return _apply("log", a)

def log1p(a: Operand) -> Expr:
    """The natural logarithm of 1 more."""
    return _apply("log1p", a)

def logical_and(a: Operand, b: Operand) -> Expr:
    """Whether both are true."""
    return _apply("logical_and", a, b)

def logical_not(a: Operand) -> Expr:
    """The opposite truth."""
    return _apply("logical_not", a)

def logical_or(a: Operand, b: Operand) -> Expr:
    """Whether either is true."""
    return _apply("logical_or", a, b)

def lt(a: Operand, b: Operand) -> Expr:
    """Whether the first is less."""
    return _apply("lt", a, b)

def lteq(a: Operand, b: Operand) -> Expr:
    """Whether the first is less or equal."""
    return _apply("lteq", a, b)

def max(a: Operand, b: Operand) -> Expr:
    """The greater, ignoring one NaN."""
    return _apply("max", a, b)

def min(a: Operand, b: Operand) -> Expr:
    """The lesser, ignoring one NaN."""
    return _apply("min", a, b)

def mul(a: Operand, b: Operand) -> Expr:
    """The product."""
    return _apply("mul", a, b)

def nearby_int(a: Operand) -> Expr:
    """Rounds to the nearest integer, and halves to the even one."""
    return _apply("nearby_int", a)

def neg(a: Operand) -> Expr:
    """The negative."""
    return _apply("neg", a)

def neq(a: Operand, b: Operand) -> Expr:
    """Whether they differ."""
    return _apply("neq", a, b)

def popcount(a: Operand) -> Expr:
    """The number of set bits."""
    return _apply("popcount", a)

def pow(a: Operand, b: Operand) -> Expr:
    """The first to the power of the second. An integer to a negative power is 0."""
    return _apply("pow", a, b)

def relu(a: Operand) -> Expr:
    """Zero in place of anything negative, and of a NaN."""
    return _apply("relu", a)

def relu_grad(activations: Operand, gradient: Operand) -> Expr:
    """The gradient at a relu's input, from its activations and the gradient at its output."""
    return _apply("relu_grad", activations, gradient)

def rem(a: Operand, b: Operand) -> Expr:
    """The remainder, with the sign of the first."""
    return _apply("rem", a, b)

def round(a: Operand) -> Expr:
    """Rounds to the nearest integer, and halves away from zero."""
    return _apply("round", a)

def rsqrt(a: Operand) -> Expr:
    """The reciprocal of the square root."""
    return _apply("rsqrt", a)

def select(a: Operand, b: Operand, condition: Operand) -> Expr:
    """The first where `condition` is true, and the second elsewhere. Both are computed everywhere."""
    return _apply("select", a, b, condition)

def shift_left(a: Operand, b: Operand) -> Expr:
    """Shifts towards the high bits."""
    return _apply("shift_left", a, b)

def shift_right(a: Operand, b: Operand) -> Expr:
    """Shifts towards the low bits, bringing in zeros."""
    return _apply("shift_right", a, b)

def shift_right_sign_extend(a: Operand, b: Operand) -> Expr:
    """Shifts towards the low bits, keeping the sign."""
    return _apply("shift_right_sign_extend", a, b)

def sigmoid(a: Operand) -> Expr:
    """The logistic function."""
    return _apply("sigmoid", a)

def signum(a: Operand) -> Expr:
    """-1, 0 or 1. A NaN gives 0."""
    return _apply("signum", a)

def sin(a: Operand) -> Expr:
    """The sine."""
    return _apply("sin", a)

def sqrt(a: Operand) -> Expr:
    """The square root; of an integer, rounded down."""
    return _apply("sqrt", a)

def square(a: Operand) -> Expr:
    """The square."""
    return _apply("square", a)

def sub(a: Operand, b: Operand) -> Expr:
    """The difference."""
    return _apply("sub", a, b)

def tan(a: Operand) -> Expr:
    """The tangent."""
    return _apply("tan", a)

def tanh(a: Operand) -> Expr:
    """The hyperbolic tangent."""
    return _apply("tanh", a)

def trunc(a: Operand) -> Expr:
    """Rounds towards zero."""
    return _apply("trunc", a)

def variance_to_inv_std_dev(a: Operand, b: Operand) -> Expr:
    """`1 / sqrt(first + second)`."""
    return _apply("variance_to_inv_std_dev", a, b)
