"""Recognising the layers that exporters spell out as small nodes, for which the chip has quicker vertices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ipupy._frontend.array import Array, lift, record
from ipupy._frontend.elementwise import chip
from ipupy._frontend.values import Value

_ON_HOST: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "mul": np.multiply,
    "div": np.divide,
    "square": np.square,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
}
_PROBES = np.linspace(-4, 4, 32)
_GELUS = {
    "gelu_erf": _PROBES / 2 * (1 + _ON_HOST["erf"](_PROBES / math.sqrt(2))),
    "gelu": _PROBES / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (_PROBES + 0.044715 * _PROBES**3))),
}
_DEEPEST_GELU = 10


def _operands(value: Value, function: str) -> tuple[Value, ...]:
    """Those of one element-wise function, or none if the value is something else."""
    return value.operands if value.op == "map" and value.settings == (function,) else ()


def _probe(value: Value, x: Value, depth: int = 0) -> Any:
    """What the value is when `x` is the probes. It is NaN if the value is no short formula of `x` alone."""
    if value is x or value.scalar is not None:
        return _PROBES if value is x else value.scalar
    if value.op != "map" or value.settings[0] not in _ON_HOST or depth == _DEEPEST_GELU:
        return math.nan
    return _ON_HOST[value.settings[0]](*(_probe(each, x, depth + 1) for each in value.operands))


def _gelu(value: Value) -> Any:
    """Exporters order its factors in every way, so a product is tried on numbers."""
    factors = _operands(value, "mul")
    for x in (*factors, *(inner for each in factors for inner in _operands(each, "mul"))):
        if x.shape == value.shape and x.scalar is None:
            found = _probe(value, x)
            error, name = min((np.abs(found - expected).max(), name) for name, expected in _GELUS.items())
            if error < 8 * np.finfo(value.dtype).eps:
                return chip(name, Array(x))
    return None


def _over_last_axis(value: Value, op: str) -> Value | None:
    """What the value is a mean of, with its dimensions kept."""
    if value.op != "reshape" or (total := value.operands[0]).op != "reduce":
        return None
    [x] = total.operands
    is_mean = (
        x.size > 0
        and value.shape == (*x.shape[:-1], 1)
        and total.settings == (op, (len(x.shape) - 1,), 1 / x.shape[-1])
    )
    return x if is_mean else None


def _layer_norm(value: Value) -> Any:
    """This is (x - mean) / sqrt(variance + eps) * gamma + beta."""
    try:
        scaled, beta = sorted(_operands(value, "add"), key=lambda each: each.data is not None)
        normal, gamma = sorted(_operands(scaled, "mul"), key=lambda each: each.data is not None)
        centred, deviation = _operands(normal, "div")
        (x, mean), [padded] = _operands(centred, "sub"), _operands(deviation, "sqrt")
        variance, eps = _operands(padded, "add")
    except ValueError:
        return None
    squared = _over_last_axis(variance, "square_add")
    is_normalised = squared and _operands(squared, "sub") == (x, mean) and _over_last_axis(mean, "add") is x
    if (
        is_normalised
        and eps.scalar is not None
        and eps.scalar >= 0
        and gamma.shape == beta.shape == x.shape[-1:]
        and value.shape == x.shape
    ):
        return record("layer_norm", x.shape, x.dtype, map(Array, (x, gamma, beta)), eps.scalar)
    return None


def log_of_total(shifted: Any, axes: tuple[int, ...]) -> Any:
    """log(sum(exp(shifted))), where the largest is 0.

    Its 1 stays out of the sum, or a small loss would round to 0.
    """
    is_top = shifted == 0
    rest = np.where(is_top, 0, np.exp(shifted.astype(np.float32))).sum(axes, keepdims=True)
    return np.log1p(rest + (is_top.sum(axes, np.int32, keepdims=True) - 1).astype(np.float32)).astype(
        shifted.dtype
    )


def _reduced(value: Value, op: str) -> tuple[Value, tuple[int, ...]]:
    """What the value is a plain reduction of, with its dimensions kept, and the axes."""
    total = value.operands[0] if value.op == "reshape" else value
    if total.op != "reduce" or total.settings[::2] != (op, None):
        raise ValueError
    [x], axes = total.operands, total.settings[1]
    if value.shape != tuple(1 if axis in axes else length for axis, length in enumerate(x.shape)):
        raise ValueError
    return x, axes


def _log_softmax_total(value: Value) -> Any:
    try:
        grown, axes = _reduced(value.operands[0], "add")
        [shifted] = _operands(grown, "exp")
        x, top = _operands(shifted, "sub")
        return log_of_total(Array(shifted), axes) if _reduced(top, "max") == (x, axes) else None
    except ValueError:
        return None


# Each is tried where a value ends in its function.
_PATTERNS = {"mul": _gelu, "add": _layer_norm, "log": _log_softmax_total}


def recognised(result: Array) -> Array:
    value = result.value
    pattern = _PATTERNS.get(value.settings[0]) if value.op == "map" and value.dtype.kind == "f" else None
    found = pattern(value) if pattern else None
    return result if found is None else lift(found)
