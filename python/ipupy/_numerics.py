"""Quarters, and the floating-point control."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Graph, LayerCall, Sequence, describe_quarters, encode_quarters


@dataclass(frozen=True)
class QuarterMetadata:
    """What the quarters of a tensor stand for: their own value in `format`, times 2 to the power of `scale`.

    The format is "F143" or "F152", and the scale is from -32 to 31. The host holds quarters as their bits.

    >>> metadata = QuarterMetadata("F143", scale=-1)
    >>> metadata.decode(metadata.encode([1.1, 120])).tolist()
    [1.125, 120.0]
    """

    format: str = "F143"
    scale: int = 0

    def __post_init__(self) -> None:
        describe_quarters(self)
        object.__setattr__(self, "format", self.format.upper())

    @property
    def byte(self) -> int:
        """This metadata as the byte that a tensor of metadata holds.

        The low six bits are the signed scale, and the highest bit is set for F143.
        """
        return describe_quarters(self)[0]

    def encode(self, values: ArrayLike, *, nan_on_overflow: bool = True) -> NDArray[np.uint8]:
        """The bits of the quarter that is nearest to each float32."""
        floats = np.asarray(values, np.float32)
        return encode_quarters(floats.ravel(), self.byte, nan_on_overflow).reshape(floats.shape)

    def decode(self, bits: NDArray[np.uint8]) -> NDArray[Any]:
        """The float32 that each quarter stands for."""
        return np.array(describe_quarters(self)[1], np.float32)[np.asarray(bits).view(np.uint8)]


def set_floating_point_behaviour(
    graph: Graph,
    prog: Sequence,
    *,
    invalid: bool | None = None,
    divide_by_zero: bool | None = None,
    overflow: bool | None = None,
    stochastic_rounding: bool | None = None,
    nan_on_overflow: bool | None = None,
    name: str = "set_floating_point_behaviour",
) -> None:
    """Appends a step that sets how built-in operations round, until the next such step or a load.

    With `invalid`, `divide_by_zero` or `overflow`, such a result raises a VertexError. With
    `nan_on_overflow`, a half or a quarter that is too large becomes a NaN, instead of the largest number. A
    setting that is left out stays as it is.
    """
    settings = invalid, divide_by_zero, overflow, stochastic_rounding, nan_on_overflow
    LayerCall(graph, prog, name).set_behaviour(settings)


def set_stochastic_rounding(
    graph: Graph, prog: Sequence, enable: bool, *, name: str = "set_stochastic_rounding"
) -> None:
    """Appends a step that turns stochastic rounding on or off, for the built-in operations that follow.

    Halves and quarters then round up or down at random, and the nearer neighbour is the more likely.
    """
    set_floating_point_behaviour(graph, prog, stochastic_rounding=enable, name=name)
