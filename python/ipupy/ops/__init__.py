"""Built-in operations, after PopLibs: `f(graph, *inputs, prog)` appends to a Sequence and returns a tensor.

Numerics are PopLibs', not NumPy's: shapes broadcast, but types never promote; integers wrap, and their
division truncates. `out=` writes into a given tensor, and `name=` labels the steps.
"""

from .._native import Graph, Sequence, Tensor
from .._types import ReduceOp
from . import expr
from ._convolution import conv, conv_input_grad, conv_weight_grad, create_conv_inputs, pool, pool_grad
from ._library import (
    arg_max,
    arg_min,
    cast,
    create_embedding_table,
    create_matmul_inputs,
    cumsum,
    dynamic_slice,
    dynamic_update,
    fill,
    iota,
    log_softmax,
    map,
    matmul,
    matmul_acc,
    multi_slice,
    multi_update,
    multi_update_add,
    one_hot,
    pad,
    reduce,
    scaled_add,
    softmax,
    softmax_cross_entropy,
    zero,
)
from ._norms import (
    batch_norm,
    batch_norm_grad,
    group_norm,
    group_norm_grad,
    layer_norm,
    layer_norm_grad,
    rms_norm,
    rms_norm_grad,
)
from ._random import bernoulli, dropout, log_uniform, normal, set_seed, truncated_normal, uniform
from ._sorting import sort, sort_key_value, top_k
from ._training import activation, activation_grad, count_correct, loss
from .expr import Operand

# The rest is generated from the operators' records by `make operators`. Do not edit it.
# fmt: off
# ruff: noqa: E501, RUF100

__all__ = [
    "ReduceOp", "abs", "activation", "activation_grad", "add", "arg_max", "arg_min", "asin", "atan2",
    "batch_norm", "batch_norm_grad", "bernoulli", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xnor",
    "bitwise_xor", "cast", "cbrt", "ceil", "clamp", "conv", "conv_input_grad", "conv_weight_grad", "cos",
    "count_correct", "count_leading_zeros", "create_conv_inputs", "create_embedding_table",
    "create_matmul_inputs", "cumsum", "div", "dropout", "dynamic_slice", "dynamic_update", "eq", "erf", "exp",
    "exp2", "expm1", "expr", "fill", "floor", "gelu", "gelu_erf", "group_norm", "group_norm_grad", "gt",
    "gteq", "inv", "inv_std_dev_to_variance", "iota", "is_finite", "is_inf", "is_nan", "layer_norm",
    "layer_norm_grad", "log", "log1p", "log_softmax", "log_uniform", "logical_and", "logical_not",
    "logical_or", "loss", "lt", "lteq", "map", "matmul", "matmul_acc", "max", "min", "mul", "multi_slice",
    "multi_update", "multi_update_add", "nearby_int", "neg", "neq", "normal", "one_hot", "pad", "pool",
    "pool_grad", "popcount", "pow", "reduce", "relu", "relu_grad", "rem", "rms_norm", "rms_norm_grad",
    "round", "rsqrt", "scaled_add", "select", "set_seed", "shift_left", "shift_right",
    "shift_right_sign_extend", "sigmoid", "signum", "sin", "softmax", "softmax_cross_entropy", "sort",
    "sort_key_value", "sqrt", "square", "sub", "tan", "tanh", "top_k", "trunc", "truncated_normal", "uniform",
    "variance_to_inv_std_dev", "zero",
]

def abs(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "abs") -> Tensor:
    """The absolute value."""
    return map(graph, expr.abs, [a], prog, out=out, name=name)

def add(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "add") -> Tensor:
    """The sum."""
    return map(graph, expr.add, [a, b], prog, out=out, name=name)

def asin(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "asin") -> Tensor:
    """The arcsine."""
    return map(graph, expr.asin, [a], prog, out=out, name=name)

def atan2(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "atan2") -> Tensor:
    """The angle of the point (second, first)."""
    return map(graph, expr.atan2, [a, b], prog, out=out, name=name)

def bitwise_and(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "bitwise_and") -> Tensor:
    """The bits in both."""
    return map(graph, expr.bitwise_and, [a, b], prog, out=out, name=name)

def bitwise_not(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "bitwise_not") -> Tensor:
    """Every bit flipped."""
    return map(graph, expr.bitwise_not, [a], prog, out=out, name=name)

def bitwise_or(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "bitwise_or") -> Tensor:
    """The bits in either."""
    return map(graph, expr.bitwise_or, [a, b], prog, out=out, name=name)

def bitwise_xnor(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "bitwise_xnor") -> Tensor:
    """The bits that agree."""
    return map(graph, expr.bitwise_xnor, [a, b], prog, out=out, name=name)

def bitwise_xor(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "bitwise_xor") -> Tensor:
    """The bits that differ."""
    return map(graph, expr.bitwise_xor, [a, b], prog, out=out, name=name)

def cbrt(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "cbrt") -> Tensor:
    """The cube root."""
    return map(graph, expr.cbrt, [a], prog, out=out, name=name)

def ceil(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "ceil") -> Tensor:
    """Rounds up."""
    return map(graph, expr.ceil, [a], prog, out=out, name=name)

def clamp(graph: Graph, a: Operand, low: Operand, high: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "clamp") -> Tensor:
    """The first, but no less than `low` and no more than `high`. A NaN stays a NaN."""
    return map(graph, expr.clamp, [a, low, high], prog, out=out, name=name)

def cos(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "cos") -> Tensor:
    """The cosine."""
    return map(graph, expr.cos, [a], prog, out=out, name=name)

def count_leading_zeros(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "count_leading_zeros") -> Tensor:
    """The zeros above the highest set bit."""
    return map(graph, expr.count_leading_zeros, [a], prog, out=out, name=name)

def div(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "div") -> Tensor:
    """The quotient; of integers, rounded towards zero."""
    return map(graph, expr.div, [a, b], prog, out=out, name=name)

def eq(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "eq") -> Tensor:
    """Whether they are equal."""
    return map(graph, expr.eq, [a, b], prog, out=out, name=name)

def erf(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "erf") -> Tensor:
    """The error function."""
    return map(graph, expr.erf, [a], prog, out=out, name=name)

def exp(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "exp") -> Tensor:
    """e to the power."""
    return map(graph, expr.exp, [a], prog, out=out, name=name)

def exp2(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "exp2") -> Tensor:
    """2 to the power."""
    return map(graph, expr.exp2, [a], prog, out=out, name=name)

def expm1(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "expm1") -> Tensor:
    """e to the power, less 1."""
    return map(graph, expr.expm1, [a], prog, out=out, name=name)

def floor(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "floor") -> Tensor:
    """Rounds down."""
    return map(graph, expr.floor, [a], prog, out=out, name=name)

def gelu(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "gelu") -> Tensor:
    """GELU, in its approximation by tanh."""
    return map(graph, expr.gelu, [a], prog, out=out, name=name)

def gelu_erf(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "gelu_erf") -> Tensor:
    """GELU, by the error function."""
    return map(graph, expr.gelu_erf, [a], prog, out=out, name=name)

def gt(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "gt") -> Tensor:
    """Whether the first is greater."""
    return map(graph, expr.gt, [a, b], prog, out=out, name=name)

def gteq(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "gteq") -> Tensor:
    """Whether the first is greater or equal."""
    return map(graph, expr.gteq, [a, b], prog, out=out, name=name)

def inv(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "inv") -> Tensor:
    """The reciprocal."""
    return map(graph, expr.inv, [a], prog, out=out, name=name)

def inv_std_dev_to_variance(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "inv_std_dev_to_variance") -> Tensor:
    """`1 / (first * first) - second`."""
    return map(graph, expr.inv_std_dev_to_variance, [a, b], prog, out=out, name=name)

def is_finite(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "is_finite") -> Tensor:
    """Whether it is neither infinite nor NaN."""
    return map(graph, expr.is_finite, [a], prog, out=out, name=name)

def is_inf(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "is_inf") -> Tensor:
    """Whether it is infinite."""
    return map(graph, expr.is_inf, [a], prog, out=out, name=name)

def is_nan(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "is_nan") -> Tensor:
    """Whether it is NaN."""
    return map(graph, expr.is_nan, [a], prog, out=out, name=name)

def log(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "log") -> Tensor:
    """The natural logarithm."""
    return map(graph, expr.log, [a], prog, out=out, name=name)

def log1p(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "log1p") -> Tensor:
    """The natural logarithm of 1 more."""
    return map(graph, expr.log1p, [a], prog, out=out, name=name)

def logical_and(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "logical_and") -> Tensor:
    """Whether both are true."""
    return map(graph, expr.logical_and, [a, b], prog, out=out, name=name)

def logical_not(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "logical_not") -> Tensor:
    """The opposite truth."""
    return map(graph, expr.logical_not, [a], prog, out=out, name=name)

def logical_or(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "logical_or") -> Tensor:
    """Whether either is true."""
    return map(graph, expr.logical_or, [a, b], prog, out=out, name=name)

def lt(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "lt") -> Tensor:
    """Whether the first is less."""
    return map(graph, expr.lt, [a, b], prog, out=out, name=name)

def lteq(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "lteq") -> Tensor:
    """Whether the first is less or equal."""
    return map(graph, expr.lteq, [a, b], prog, out=out, name=name)

def max(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "max") -> Tensor:
    """The greater, ignoring one NaN."""
    return map(graph, expr.max, [a, b], prog, out=out, name=name)

def min(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "min") -> Tensor:
    """The lesser, ignoring one NaN."""
    return map(graph, expr.min, [a, b], prog, out=out, name=name)

def mul(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "mul") -> Tensor:
    """The product."""
    return map(graph, expr.mul, [a, b], prog, out=out, name=name)

def nearby_int(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "nearby_int") -> Tensor:
    """Rounds to the nearest integer, and halves to the even one."""
    return map(graph, expr.nearby_int, [a], prog, out=out, name=name)

def neg(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "neg") -> Tensor:
    """The negative."""
    return map(graph, expr.neg, [a], prog, out=out, name=name)

def neq(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "neq") -> Tensor:
    """Whether they differ."""
    return map(graph, expr.neq, [a, b], prog, out=out, name=name)

def popcount(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "popcount") -> Tensor:
    """The number of set bits."""
    return map(graph, expr.popcount, [a], prog, out=out, name=name)

def pow(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "pow") -> Tensor:
    """The first to the power of the second. An integer to a negative power is 0."""
    return map(graph, expr.pow, [a, b], prog, out=out, name=name)

def relu(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "relu") -> Tensor:
    """Zero in place of anything negative, and of a NaN."""
    return map(graph, expr.relu, [a], prog, out=out, name=name)

def relu_grad(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "relu_grad") -> Tensor:
    """The gradient at a relu's input, from its activations and the gradient at its output."""
    return map(graph, expr.relu_grad, [a, b], prog, out=out, name=name)

def rem(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "rem") -> Tensor:
    """The remainder, with the sign of the first."""
    return map(graph, expr.rem, [a, b], prog, out=out, name=name)

def round(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "round") -> Tensor:
    """Rounds to the nearest integer, and halves away from zero."""
    return map(graph, expr.round, [a], prog, out=out, name=name)

def rsqrt(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "rsqrt") -> Tensor:
    """The reciprocal of the square root."""
    return map(graph, expr.rsqrt, [a], prog, out=out, name=name)

def select(graph: Graph, a: Operand, b: Operand, condition: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "select") -> Tensor:
    """The first where `condition` is true, and the second elsewhere. Both are computed everywhere."""
    return map(graph, expr.select, [a, b, condition], prog, out=out, name=name)

def shift_left(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "shift_left") -> Tensor:
    """Shifts towards the high bits."""
    return map(graph, expr.shift_left, [a, b], prog, out=out, name=name)

def shift_right(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "shift_right") -> Tensor:
    """Shifts towards the low bits, bringing in zeros."""
    return map(graph, expr.shift_right, [a, b], prog, out=out, name=name)

def shift_right_sign_extend(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "shift_right_sign_extend") -> Tensor:
    """Shifts towards the low bits, keeping the sign."""
    return map(graph, expr.shift_right_sign_extend, [a, b], prog, out=out, name=name)

def sigmoid(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "sigmoid") -> Tensor:
    """The logistic function."""
    return map(graph, expr.sigmoid, [a], prog, out=out, name=name)

def signum(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "signum") -> Tensor:
    """-1, 0 or 1. A NaN gives 0."""
    return map(graph, expr.signum, [a], prog, out=out, name=name)

def sin(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "sin") -> Tensor:
    """The sine."""
    return map(graph, expr.sin, [a], prog, out=out, name=name)

def sqrt(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "sqrt") -> Tensor:
    """The square root; of an integer, rounded down."""
    return map(graph, expr.sqrt, [a], prog, out=out, name=name)

def square(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "square") -> Tensor:
    """The square."""
    return map(graph, expr.square, [a], prog, out=out, name=name)

def sub(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "sub") -> Tensor:
    """The difference."""
    return map(graph, expr.sub, [a, b], prog, out=out, name=name)

def tan(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "tan") -> Tensor:
    """The tangent."""
    return map(graph, expr.tan, [a], prog, out=out, name=name)

def tanh(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "tanh") -> Tensor:
    """The hyperbolic tangent."""
    return map(graph, expr.tanh, [a], prog, out=out, name=name)

def trunc(graph: Graph, a: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "trunc") -> Tensor:
    """Rounds towards zero."""
    return map(graph, expr.trunc, [a], prog, out=out, name=name)

def variance_to_inv_std_dev(graph: Graph, a: Operand, b: Operand, prog: Sequence, *, out: Tensor | None = None, name: str = "variance_to_inv_std_dev") -> Tensor:
    """`1 / sqrt(first + second)`."""
    return map(graph, expr.variance_to_inv_std_dev, [a, b], prog, out=out, name=name)
