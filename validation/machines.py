"""The machines that experiments run on."""

import ipupy as ipu
import numpy as np
from numpy.typing import NDArray

MK1_TILES = 1216
# IPUs 0 and 1 share a card, 2 is along the rail from 0, and 3 is diagonally opposite.
NEIGHBOURS = {"card": 1, "direct": 2, "indirect": 3}
NO_SYNC_DELAY = {"min_ipu_sync_delay": 0, "relative_sync_delay": "no_delay"}
# What tessellate-ipu's timer adds to a measurement: the row timer-overhead.
TIMER = 45
# Poplar's model has a flat pipe to the host.
POPLAR_HOST = {"host_bytes_per_second": 8e9, "host_latency_seconds": 0}


def new_graph(chip: str, **attributes: object) -> ipu.Graph:
    return ipu.Graph(ipu.IPUModel(chip, **attributes).create_device())


def estimate(graph: ipu.Graph, program: ipu.Program) -> ipu.Profile:
    return ipu.Engine(graph, program).estimate()


def mk1_tiles(group: str) -> NDArray[np.int64]:
    """The tiles that the end of a row's id names: a number of them, a number of IPUs, or certain IPUs."""
    if group.isdigit():
        return np.arange(int(group))
    if group.endswith("ipu"):
        return np.arange(MK1_TILES * int(group.removesuffix("ipu")))
    ipus = [0] * group.startswith("2") + [NEIGHBOURS[group.removeprefix("2")]]
    return np.concatenate([MK1_TILES * ipu + np.arange(MK1_TILES) for ipu in ipus])


def mk1_graph(tiles: NDArray[np.int64]) -> ipu.Graph:
    """Of the fewest whole cards that have these tiles."""
    last_ipu = int(tiles.max()) // MK1_TILES
    return new_graph("ipu1", num_ipus=1 << last_ipu.bit_length())
