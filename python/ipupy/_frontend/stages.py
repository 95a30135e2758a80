"""Cutting a model into the stages of a pipeline."""

from math import prod

import numpy as np

import ipupy as ipu

from .lowering import Options
from .values import BUNDLES, VIEWS, Value, last_uses

# Roughly what a step costs besides its arithmetic, and what a tile needs for each element that it passes
# over.
_CYCLES_FOR_A_STEP = 500
_CYCLES_FOR_AN_ELEMENT = 1
# The share of the matrix unit's peak that a whole product reaches, with its exchanges.
_EFFICIENCY = 0.5
# The share of a chip's memory that a stage's weights should stay within.
_ROOM_FOR_WEIGHTS = 0.55


def _cycles(value: Value, target: ipu.Target, options: Options) -> float:
    """A rough cost. Only the stages' balance rests on it."""
    if value.op in VIEWS:
        return 0
    elements = value.size * (1 if value.op == "map" else 2) + sum(
        each.size for each in value.operands if value.op not in ("map", "look_up")
    )
    terms = {"matmul": value.operands[0].shape[-1:], "conv": value.operands[-1].shape[1:]}.get(value.op, (0,))
    rate = 16 if options.type_of(value) == ipu.FLOAT else 64 if options.partials_type == ipu.HALF else 32
    work = _CYCLES_FOR_AN_ELEMENT * elements + value.size * prod(terms) / (rate * _EFFICIENCY)
    return float(_CYCLES_FOR_A_STEP * (value.op != "map") + work / target.tiles_per_ipu)


def cut(
    values: list[Value], results: list[Value], count: int, target: ipu.Target, options: Options
) -> list[list[Value]]:
    """`count` stretches of the values, whose slowest is as fast as can be. A stretch may be empty."""
    if count == 1:
        return [values]

    def bytes_of(value: Value) -> int:
        return value.size * options.type_of(value).size

    time = np.cumsum([0, *(_cycles(value, target, options) for value in values)])
    weights = np.cumsum(
        [0, *(sum(bytes_of(each) for each in value.operands if each.op == "constant") for value in values)]
    )
    handover, places = np.zeros(len(values) + 2), {value: place for place, value in enumerate(values)}
    for value, last in last_uses(values, results).items():
        if value.op != "constant":
            # A value with several results cannot be handed on.
            cycles = (
                1e15
                if value.op in BUNDLES
                else bytes_of(value) / target.link_bytes_per_second * target.tile_clock_frequency
            )
            handover[places.get(value, -1) + 1 : last + 1] += cycles
    handover[0] = handover[len(values)] = 0
    room = _ROOM_FOR_WEIGHTS * target.tiles_per_ipu * target.bytes_per_tile

    # For each place, the best time of the stages so far if they end there, and where the last of them begins.
    best, starts = np.where(np.arange(len(time)) == 0, 0, np.inf), []
    for _ in range(count):
        choices = []
        for end in range(len(time)):
            own = time[end] - time[: end + 1] + handover[: end + 1] + handover[end]
            # Weights that do not fit outweigh any time.
            own += 10 * time[-1] * np.maximum(weights[end] - weights[: end + 1] - room, 0) / room
            slowest = np.maximum(best[: end + 1], own)
            choices.append((slowest.min(), int(slowest.argmin())))
        best = np.array([slowest for slowest, _ in choices])
        starts.append([start for _, start in choices])
    stages, end = [], len(values)
    for start_for in reversed(starts):
        stages.append(values[start_for[end] : end])
        end = start_for[end]
    return stages[::-1]
