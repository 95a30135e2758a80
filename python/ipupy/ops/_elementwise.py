"""The element-wise operations: each function of `expr`, as a step of its own."""

from collections.abc import Callable, Iterable
from typing import Protocol, cast

from .._native import Graph, Library, Sequence, Tensor
from . import expr
from .expr import Expr, Operand


def map(
    graph: Graph,
    function: Callable[..., Operand],
    inputs: Iterable[Operand],
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "map",
) -> Tensor:
    """Computes `function` of the inputs in one fused step. It is called once, to build an expression.

    The result is mapped like the first full-size input, or else linearly. `out` may be an input, or any
    writeable view: the inputs are read first.
    """
    library = Library(graph, prog, name)
    return library.map(Expr(function(*(Expr(each) for each in inputs))).formula, out)


class _Unary(Protocol):
    def __call__(
        self, graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = ..., name: str = ...
    ) -> Tensor: ...


class _Binary(Protocol):
    def __call__(
        self,
        graph: Graph,
        a: Operand,
        b: Operand,
        prog: Sequence,
        *,
        out: Tensor | None = ...,
        name: str = ...,
    ) -> Tensor: ...


def _named_after(function: Callable[..., Expr], operation: Callable[..., Tensor]) -> object:
    operation.__name__ = operation.__qualname__ = function.__name__
    operation.__doc__ = function.__doc__
    return operation


def _unary(function: Callable[..., Expr]) -> _Unary:
    def operation(
        graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = function.__name__
    ) -> Tensor:
        return map(graph, function, [a], prog, out=out, name=name)

    return cast(_Unary, _named_after(function, operation))


def _binary(function: Callable[..., Expr]) -> _Binary:
    def operation(
        graph: Graph,
        a: Operand,
        b: Operand,
        prog: Sequence,
        *,
        out: Tensor | None = None,
        name: str = function.__name__,
    ) -> Tensor:
        return map(graph, function, [a, b], prog, out=out, name=name)

    return cast(_Binary, _named_after(function, operation))


def clamp(
    graph: Graph,
    a: Operand,
    low: Operand,
    high: Operand,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "clamp",
) -> Tensor:
    """`a`, but no less than `low` and no more than `high`."""
    return map(graph, expr.clamp, [a, low, high], prog, out=out, name=name)


def select(
    graph: Graph,
    a: Operand,
    b: Operand,
    condition: Operand,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "select",
) -> Tensor:
    """`a` where `condition` is true, and `b` elsewhere. The condition comes last, as in PopLibs."""
    return map(graph, expr.select, [a, b, condition], prog, out=out, name=name)


abs = _unary(expr.abs)
asin = _unary(expr.asin)
bitwise_not = _unary(expr.bitwise_not)
cbrt = _unary(expr.cbrt)
ceil = _unary(expr.ceil)
cos = _unary(expr.cos)
count_leading_zeros = _unary(expr.count_leading_zeros)
erf = _unary(expr.erf)
exp = _unary(expr.exp)
exp2 = _unary(expr.exp2)
expm1 = _unary(expr.expm1)
floor = _unary(expr.floor)
gelu = _unary(expr.gelu)
gelu_erf = _unary(expr.gelu_erf)
inv = _unary(expr.inv)
is_finite = _unary(expr.is_finite)
is_inf = _unary(expr.is_inf)
is_nan = _unary(expr.is_nan)
log = _unary(expr.log)
log1p = _unary(expr.log1p)
logical_not = _unary(expr.logical_not)
nearby_int = _unary(expr.nearby_int)
neg = _unary(expr.neg)
popcount = _unary(expr.popcount)
relu = _unary(expr.relu)
round = _unary(expr.round)
rsqrt = _unary(expr.rsqrt)
sigmoid = _unary(expr.sigmoid)
signum = _unary(expr.signum)
sin = _unary(expr.sin)
sqrt = _unary(expr.sqrt)
square = _unary(expr.square)
tan = _unary(expr.tan)
tanh = _unary(expr.tanh)
trunc = _unary(expr.trunc)

add = _binary(expr.add)
atan2 = _binary(expr.atan2)
bitwise_and = _binary(expr.bitwise_and)
bitwise_or = _binary(expr.bitwise_or)
bitwise_xnor = _binary(expr.bitwise_xnor)
bitwise_xor = _binary(expr.bitwise_xor)
div = _binary(expr.div)
eq = _binary(expr.eq)
gt = _binary(expr.gt)
gteq = _binary(expr.gteq)
inv_std_dev_to_variance = _binary(expr.inv_std_dev_to_variance)
logical_and = _binary(expr.logical_and)
logical_or = _binary(expr.logical_or)
lt = _binary(expr.lt)
lteq = _binary(expr.lteq)
max = _binary(expr.max)
min = _binary(expr.min)
mul = _binary(expr.mul)
neq = _binary(expr.neq)
pow = _binary(expr.pow)
rem = _binary(expr.rem)
shift_left = _binary(expr.shift_left)
shift_right = _binary(expr.shift_right)
shift_right_sign_extend = _binary(expr.shift_right_sign_extend)
sub = _binary(expr.sub)
variance_to_inv_std_dev = _binary(expr.variance_to_inv_std_dev)
relu_grad = _binary(expr.relu_grad)
