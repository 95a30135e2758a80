"""The forms in which products hold their operands: as they are, or as quarters with a scale."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import ipupy as ipu
from ipupy import ops
from ipupy.ops import expr

from .values import Value

if TYPE_CHECKING:
    from .lowering import Lowering, Options

# The largest quarter of the format F143.
_LARGEST_QUARTER = 240


def weight_settings(options: "Options", arguments: list[Value]) -> tuple[Any, ...]:
    """What a parameter has to know of its arguments: for quarters, the largest size in all, if all are
    constants.
    """
    if options.precision != "fp8" or any(each.data is None or each.dtype.kind != "f" for each in arguments):
        return ()
    return (max(float(np.abs(each.data).max(initial=0)) for each in arguments if each.data is not None),)


def _metadata(largest: float) -> ipu.QuarterMetadata:
    scale = math.ceil(math.log2(largest / _LARGEST_QUARTER)) if 0 < largest < math.inf else 0
    return ipu.QuarterMetadata("F143", min(max(scale, -32), 31))


def as_quarters(
    lowering: "Lowering", value: Value, make: Callable[[], ipu.Tensor], program: ipu.Sequence
) -> ipu.Tensor:
    """Weights are stored as quarters, with the scale that suits them.

    Activations are clipped and cast at each use.
    """
    largest = weight_settings(lowering.options, [value]) if value.op != "parameter" else value.settings
    if not largest:
        t = lowering.tensor(value)

        def limited(x: expr.Expr) -> expr.Expr:
            return expr.cast(expr.clamp(x, -_LARGEST_QUARTER, _LARGEST_QUARTER), ipu.QUARTER)

        return ops.map(lowering.graph, limited, [t], program, name="cast")
    if value not in lowering.quarters:
        metadata = _metadata(largest[0])
        lowering.quarters[value] = make().with_metadata(metadata)
        if value.data is not None:
            lowering.graph.set_initial_value(
                lowering.quarters[value], metadata.encode(value.data, nan_on_overflow=False)
            )
    return lowering.quarters[value]


def argument_copies(
    lowering: "Lowering", argument: Value, parameter: Value
) -> Iterator[tuple[ipu.Tensor, ipu.Tensor]]:
    """From an argument to each form in which a shared layer holds its parameter.

    Weights are laid out like those.
    """
    graph, name = lowering.graph, lowering.name_of(argument)
    if (plain := lowering.tensors.get(parameter)) is not None:
        yield lowering.tensor(argument, lambda: graph.clone(plain, name)), plain
    if (quarters := lowering.quarters.get(parameter)) is not None:
        own, metadata = graph.clone(quarters, name), _metadata(parameter.settings[0])
        graph.set_initial_value(own, metadata.encode(np.asarray(argument.data), nan_on_overflow=False))
        yield own, quarters
