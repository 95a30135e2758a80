"""Finding the equal layers of a model, so that they can share their code."""

from collections.abc import Hashable
from itertools import groupby

import numpy as np

from .values import BUNDLES, PRODUCTS, Value


def _signature(value: Value) -> Hashable:
    operands = tuple(
        (operand.shape, operand.dtype, repr(operand.scalar), operand.data is None)
        for operand in value.operands
    )
    return value.op, value.shape, value.dtype, value.settings, value.origin.line, operands


def _worth(period: int, count: int) -> int:
    """The values that sharing saves.

    Many turns weigh more, since a shared layer shares nothing within itself.
    """
    return (count - 1) * period * count


def _best_repetition(tokens: list[int], is_product: list[bool]) -> tuple[int, int, int]:
    """The start, the period and the count of the stretch that is most worth sharing."""
    codes, products, best = np.array(tokens), np.cumsum([0, *is_product]), (0, 0, 1)
    for period in range(1, len(tokens) // 2 + 1):
        edges = np.flatnonzero(np.diff(codes[period:] == codes[:-period], prepend=False, append=False))
        starts, lengths = edges[::2], edges[1::2] - edges[::2]
        # A layer without a product has too little code to pay for copying its arguments.
        lengths = np.where(products[starts + period] > products[starts], lengths, 0)
        count = int(lengths.max(initial=0)) // period + 1
        if _worth(period, count) > _worth(*best[1:]):
            # Starting late keeps the first layer whole where it follows a look-alike of its own end.
            longest = lengths.argmax()
            best = int(starts[longest] + lengths[longest] % period), period, count
    return best


def wiring(layer: list[Value]) -> tuple[list[Value], tuple[int, ...]]:
    """What a layer takes from outside, and for each operand its place among the layer's values and then
    those.
    """
    places = {value: place for place, value in enumerate(layer)}
    operands = [operand for value in layer for operand in value.operands if operand.scalar is None]
    wires = tuple(places.setdefault(operand, len(places)) for operand in operands)
    return list(places)[len(layer) :], wires


def in_layers(values: list[Value]) -> list[list[list[Value]]]:
    """Cuts the values, in order, into runs of equal layers. What does not repeat is a run of one."""
    numbers: dict[Hashable, int] = {}
    tokens = [numbers.setdefault(_signature(value), len(numbers)) for value in values]
    is_product = [value.op in PRODUCTS for value in values]
    runs, pending = [], [(0, len(values))]
    while pending:
        begin, end = pending.pop()
        start, period, count = _best_repetition(tokens[begin:end], is_product[begin:end])
        stop = begin + start + period * count
        # A value with several results cannot be copied out of a layer.
        splits_results = any(value.op in BUNDLES for value in values[begin + start : stop])
        if count == 1 or splits_results:
            runs += [(begin, [values[begin:end]])] * (end > begin)
            continue
        layers = [values[first : first + period] for first in range(begin + start, stop, period)]
        for _, equal in groupby(layers, lambda layer: wiring(layer)[1]):
            run = list(equal)
            runs.append((values.index(run[0][0]), run))
        pending += [(begin, begin + start), (stop, end)]
    return [layers for _, layers in sorted(runs, key=lambda run: run[0])]
