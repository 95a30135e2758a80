"""ONNX's matrix products, and its products of quantised integers."""

from typing import Any

import numpy as np

from ipupy._frontend.array import AnyArray, UntraceableError

from ._elementwise import dequantise, quantise
from ._operator import OPERATORS, operator
from ._windows import biased, conv


@operator("Gemm")
def _gemm(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    product = (a.mT if transA and a.ndim > 1 else a) @ (b.T if transB else b)
    product = product if alpha == 1 else product * alpha
    return (product if c is None or beta == 0 else product + (c if beta == 1 else c * beta)).astype(a.dtype)


def _centred(x: AnyArray, zero: AnyArray, axis: int) -> Any:
    """The matrix unit has no integers.

    As floats, their products are exact, and so are sums of up to 2 ** 24.
    """
    return dequantise(x, np.ones((), np.float32), zero, axis=axis)


@operator("MatMulInteger")
def _matmul_integer(a: AnyArray, b: AnyArray, a_zero: AnyArray = None, b_zero: AnyArray = None) -> Any:
    if any(np.ndim(zero) > 1 and np.size(zero) > 1 for zero in (a_zero, b_zero)):
        raise UntraceableError("a zero point has to be a number or a vector")
    return (_centred(a, a_zero, -2) @ _centred(b, b_zero, -1)).astype(np.int32)


@operator("QLinearMatMul")
def _qlinear_matmul(
    a: AnyArray,
    a_scale: AnyArray,
    a_zero: AnyArray,
    b: AnyArray,
    b_scale: AnyArray,
    b_zero: AnyArray,
    scale: AnyArray,
    zero: AnyArray,
) -> Any:
    product = _matmul_integer(a, b, a_zero, b_zero).astype(np.float32)
    return quantise(dequantise(product, a_scale.astype(np.float32), axis=-2) * b_scale, scale, zero, axis=-2)


@operator("ConvInteger")
def _conv_integer(
    x: AnyArray, w: AnyArray, x_zero: AnyArray = None, w_zero: AnyArray = None, **slide: Any
) -> Any:
    return conv(_centred(x, x_zero, 1), _centred(w, w_zero, 0), **slide).astype(np.int32)


@operator("QLinearConv")
def _qlinear_conv(
    x: AnyArray,
    x_scale: AnyArray,
    x_zero: AnyArray,
    w: AnyArray,
    w_scale: AnyArray,
    w_zero: AnyArray,
    scale: AnyArray,
    zero: AnyArray,
    bias: AnyArray = None,
    **slide: Any,
) -> Any:
    return quantise(
        dequantise(biased(_conv_integer(x, w, x_zero, w_zero, **slide), bias), x_scale * w_scale),
        scale,
        zero,
    )


OPERATORS.update(
    {"MatMul": lambda a, b: a @ b, "Einsum": lambda *inputs, equation: np.einsum(equation, *inputs)}
)
