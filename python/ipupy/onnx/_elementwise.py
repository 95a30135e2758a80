"""ONNX's element-wise operators, casts and quantisation."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ipupy._frontend.array import AnyArray, UntraceableError
from ipupy._frontend.elementwise import chip

from ._operator import OPERATORS, along, choose, dtype_of, is_traced, known, operator

_UFUNCS = {
    "Abs": np.abs, "Acos": np.arccos, "Acosh": np.arccosh, "Add": np.add, "And": np.logical_and,
    "Asin": np.arcsin, "Asinh": np.arcsinh, "Atan": np.arctan, "Atanh": np.arctanh,
    "BitwiseAnd": np.bitwise_and, "BitwiseNot": np.invert, "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor, "Ceil": np.ceil, "Cos": np.cos, "Cosh": np.cosh, "Equal": np.equal,
    "Exp": np.exp, "Expm1": np.expm1, "Floor": np.floor, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal, "IsNaN": np.isnan, "Less": np.less, "LessOrEqual": np.less_equal,
    "Log": np.log, "Log1p": np.log1p, "Neg": np.negative, "Not": np.logical_not, "Or": np.logical_or,
    "Reciprocal": np.reciprocal, "Round": np.rint, "Sign": np.sign, "Sin": np.sin, "Sinh": np.sinh,
    "Sqrt": np.sqrt, "Sub": np.subtract, "Tan": np.tan, "Tanh": np.tanh, "Xor": np.logical_xor,
}  # fmt: skip


def _folding(ufunc: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *inputs: functools.reduce(ufunc, inputs)


def _without_attributes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *inputs: function(*inputs)


@operator("Mul")
def _mul(a: AnyArray, b: AnyArray) -> Any:
    return np.square(a) if a is b else a * b


@operator("Div")
def _div(a: AnyArray, b: AnyArray) -> Any:
    if a.dtype.kind != "f":
        # Integers round towards zero.
        return chip("div", a, b) if is_traced(a, b) else (a - np.fmod(a, b)) // b
    is_power_of_two = not is_traced(b) and np.all(np.frexp(b)[0] == 0.5) and np.all(np.isfinite(1 / b))
    return a * (1 / b) if is_power_of_two else a / b


@operator("Pow")
def _pow(base: AnyArray, exponent: AnyArray) -> Any:
    if base.dtype.kind == "f":
        return base ** exponent.astype(base.dtype)
    is_whole = exponent.dtype.kind != "f" and (is_traced(exponent) or np.all(exponent >= 0))
    return (
        base ** exponent.astype(base.dtype)
        if is_whole
        else (base.astype(np.float32) ** exponent.astype(np.float32)).astype(base.dtype)
    )


@operator("BitShift")
def _bit_shift(x: AnyArray, count: AnyArray, *, direction: str) -> Any:
    is_within = (count >= 0) & (count < 8 * x.dtype.itemsize)
    shifted = choose("the direction", {"LEFT": np.left_shift, "RIGHT": np.right_shift}, direction)(
        x, np.where(is_within, count, 0)
    )
    return np.where(is_within, shifted, -(x < 0).astype(x.dtype) if direction == "RIGHT" else 0)


@operator("Clip")
def _clip(x: AnyArray, min: AnyArray = None, max: AnyArray = None) -> Any:
    for name, bound in ("max", min), ("min", max):
        if bound is not None:
            x = chip(name, x, bound) if is_traced(x) else getattr(np, f"{name}imum")(x, bound)
    return x


@operator("Cast")
def _cast(x: AnyArray, *, to: int, saturate: int = 1, round_mode: str = "up") -> Any:
    """The other attributes concern only 8-bit floats, which are refused."""
    return x.astype(dtype_of(to), copy=False)


@operator("Dropout")
def _dropout(x: AnyArray, ratio: AnyArray = None, training_mode: AnyArray = None, *, seed: int = 0) -> Any:
    if training_mode is not None and known(training_mode) and (ratio is None or known(ratio)):
        raise UntraceableError("only inference is supported, and this is in training mode")
    return x, np.broadcast_to(True, x.shape)


@operator("Relu")
def relu(x: AnyArray) -> Any:
    return chip("relu", x) if is_traced(x) and x.dtype.kind == "f" else np.maximum(x, 0)


@operator("Sigmoid")
def sigmoid(x: AnyArray) -> Any:
    return chip("sigmoid", x) if is_traced(x) else 1 / (1 + np.exp(-x))


@operator("Erf")
def _erf(x: AnyArray) -> Any:
    return chip("erf", x) if is_traced(x) else np.vectorize(math.erf, otypes=[x.dtype])(x)


def _per_channel(parameter: AnyArray, x: AnyArray, axis: int, block_size: int) -> Any:
    """A scale or a zero point that broadcasts against `x`."""
    if block_size:
        return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
    return parameter.reshape(()) if parameter.size == 1 else along(parameter, axis, x.ndim)


@operator("QuantizeLinear")
def quantise(
    x: AnyArray,
    scale: AnyArray,
    zero: AnyArray = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Any:
    zero = (
        np.zeros(scale.shape, dtype_of(output_dtype) if output_dtype else np.uint8) if zero is None else zero
    )
    if zero.dtype.kind not in "iu":
        raise UntraceableError(f"the IPU has no type for {zero.dtype}")
    steps = np.rint(x / _per_channel(scale, x, axis, block_size)).astype(np.float32) + _per_channel(
        zero, x, axis, block_size
    )
    return _clip(steps, np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max).astype(zero.dtype)


@operator("DequantizeLinear")
def dequantise(
    x: AnyArray,
    scale: AnyArray,
    zero: AnyArray = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Any:
    steps = (
        x.astype(np.float32)
        if zero is None
        else x.astype(np.float32) - _per_channel(zero, x, axis, block_size).astype(np.float32)
    )
    return (steps * _per_channel(scale, x, axis, block_size)).astype(
        dtype_of(output_dtype) if output_dtype else scale.dtype
    )


OPERATORS.update({name: _without_attributes(ufunc) for name, ufunc in _UFUNCS.items()})
OPERATORS.update(
    {
        "Where": _without_attributes(np.where),
        "Sum": _folding(np.add),
        "Max": _folding(np.maximum),
        "Min": _folding(np.minimum),
        "Mean": lambda *inputs: functools.reduce(np.add, inputs) / len(inputs),
        "Mod": lambda a, b, *, fmod=0: np.fmod(a, b) if fmod else a % b,
        "IsInf": lambda x, *, detect_negative=1, detect_positive=1: (
            np.isinf(x) & np.where(x > 0, bool(detect_positive), bool(detect_negative))
        ),
        "CastLike": lambda x, like, *, saturate=1, round_mode="up": x.astype(like.dtype, copy=False),
        "Gelu": lambda x, *, approximate="none": chip(
            choose("the approximation", {"none": "gelu_erf", "tanh": "gelu"}, approximate), x
        ),
        # The standard defines these as functions only in its later opsets.
        "LeakyRelu": lambda x, *, alpha=0.01: np.where(x < 0, x * alpha, x),
        "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
        "Elu": lambda x, *, alpha=1.0: np.where(x < 0, np.expm1(x) * alpha, x),
        "Selu": lambda x, *, alpha=1.6732632, gamma=1.050701: np.where(x < 0, np.expm1(x) * alpha, x) * gamma,
        "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: _clip(x * alpha + beta, 0, 1),
        "Softplus": lambda x: np.logaddexp(x, 0),
        "Softsign": lambda x: x / (1 + abs(x)),
        "ThresholdedRelu": lambda x, *, alpha=1.0: np.where(x > alpha, x, 0),
    }
)
