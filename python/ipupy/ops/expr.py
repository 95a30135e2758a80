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
