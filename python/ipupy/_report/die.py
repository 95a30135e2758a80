"""Pictures of the die for a notebook, as SVG."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import die_positions
from .markup import text

_CELL = 6
_MOST_DIES = 4
_EMPTY = "#e4e7eb"
_SHADES = ["#fde9b8", "#fbd08a", "#f8b064", "#f28b48", "#e4633a", "#cb3f34", "#a62434", "#751233"]


def positions(chip: str | None, tiles_per_ipu: int) -> list[tuple[int, int]]:
    """Where each tile of an IPU is drawn. If the chip is unknown, the tiles fill a square in order."""
    try:
        placed = die_positions(chip or "", tiles_per_ipu)
    except ValueError:
        width = math.isqrt(tiles_per_ipu - 1) + 1
        return [(tile % width, tile // width) for tile in range(tiles_per_ipu)]
    # A model with few tiles takes up only one corner of the die.
    top = min(y for _, y in placed)
    return [(x, y - top) for x, y in placed]


def _die(values: NDArray[Any], darkest: float, places: list[tuple[int, int]]) -> str:
    """One path for each shade keeps a notebook much smaller than one rectangle for each tile."""
    paths: dict[str, list[str]] = {}
    for value, (x, y) in zip(values.tolist(), places, strict=True):
        shade = _SHADES[math.ceil(value / darkest * len(_SHADES)) - 1] if value > 0 else _EMPTY
        paths.setdefault(shade, []).append(f"M{x} {y}h.85v.85h-.85z")
    shapes = [f'<path fill="{shade}" d="{"".join(cells)}"/>' for shade, cells in paths.items()]
    if values.max() > 1.1 * values.mean():
        x, y = places[int(values.argmax())]
        ring = 'r="1.4" fill="none" stroke="#1266d4" stroke-width=".35"'
        shapes.append(f'<circle cx="{x + 0.42}" cy="{y + 0.42}" {ring}/>')
    width, height = (max(axis) + 5 for axis in zip(*places, strict=True))
    size = f'width="{width * _CELL}" height="{height * _CELL}" viewBox="-2 -2 {width} {height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(shapes)}</svg>'


def figure(values: NDArray[Any], chip: str | None, num_ipus: int, caption: str) -> str:
    """A value for each tile. Of a large system, it draws the IPUs that have the highest values."""
    by_ipu = values.reshape(num_ipus, -1)
    places = positions(chip, by_ipu.shape[1])
    # The darkest shade is kept for tiles that stand out, so an even load does not look alarming.
    darkest = max(values.max(), 2.5 * values.mean())
    shown = sorted(np.argsort(-by_ipu.max(axis=1), kind="stable")[:_MOST_DIES].tolist())
    dies = "".join(
        f'<div style="display: inline-block">{_die(by_ipu[ipu], darkest, places)}'
        f"<div>{f'IPU {ipu} of {num_ipus}' if num_ipus > 1 else ''}</div></div>"
        for ipu in shown
    )
    style = "display: inline-block; vertical-align: top; margin: 0 2em 0 0"
    return f'<figure style="{style}">{dies}<figcaption>{text(caption)}</figcaption></figure>'


def chip_of(saved: dict[str, Any]) -> tuple[str | None, int]:
    """The chip and the number of IPUs in a saved report. A memory report of version 1 has neither."""
    memory = saved.get("memory", saved)
    machine = saved.get("machine") or memory["chip"]
    if not machine or not machine["num_ipus"] or len(memory["peak"]) % machine["num_ipus"]:
        return None, 1
    return machine["version"], machine["num_ipus"]
