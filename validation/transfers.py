"""Experiments on the fabric, the links between IPUs and the pipe to the host."""

from collections.abc import Iterable

import ipupy as ipu
import numpy as np
from numpy.typing import ArrayLike

from .machines import NO_SYNC_DELAY, estimate, new_graph
from .rows import Outcome, Outcomes

MK1_TILES = 1216
# For peak rates: most of a Mk1 tile, or half of that where a tile both sends and receives.
LARGE_WORDS = 48 * 1024
# Tiles or pairs to sample, where the source goes through all of them.
SAMPLES = 64


def copy(graph: ipu.Graph, senders: ArrayLike, receivers: ArrayLike, words: int = 1) -> ipu.Program:
    """Sender i to receiver i, or the same words to every receiver if there is one sender."""
    source, destination = (
        graph.add_variable(ipu.FLOAT, (np.size(tiles), words), tiles=np.atleast_1d(tiles))
        for tiles in (senders, receivers)
    )
    return ipu.Copy(source.broadcast_to(destination.shape), destination)


def time_each(graph: ipu.Graph, programs: Iterable[ipu.Program]) -> list[int]:
    programs = list(programs)
    engine = ipu.Engine(graph, programs)
    return [engine.estimate(i).total_cycles for i in range(len(programs))]


def time_copy(graph: ipu.Graph, senders: ArrayLike, receivers: ArrayLike, words: int = 1) -> int:
    return estimate(graph, copy(graph, senders, receivers, words)).total_cycles


def fabric() -> Outcomes:
    random, tiles = np.random.default_rng(0), np.arange(MK1_TILES)
    pairs = [random.choice(tiles, 2, replace=False) for _ in range(SAMPLES)]

    graph = new_graph("ipu1")
    yield Outcome("jia-p2p-latency", np.mean(time_each(graph, (copy(graph, *pair) for pair in pairs))))
    ring = random.permutation(tiles)
    yield Outcome("jia-p2p-latency-loaded", time_copy(new_graph("ipu1"), ring, np.roll(ring, 1)))
    cycles = time_copy(new_graph("ipu1"), *pairs[0], LARGE_WORDS)
    yield Outcome("jia-p2p-bandwidth", cycles, work=4 * LARGE_WORDS)
    yield Outcome("jia-gather-1216", time_copy(new_graph("ipu1"), tiles, np.zeros_like(tiles)))
    # The source does not say which two tiles, so these are the first.
    yield Outcome("jia-alltoall-2", time_copy(new_graph("ipu1"), [0, 1], [1, 0]))

    # A word sent to all tiles ends at the farthest, which spares trying each pair.
    graph = new_graph("ipu1", **NO_SYNC_DELAY)
    senders = np.linspace(0, MK1_TILES - 1, SAMPLES, dtype=int)
    programs = (copy(graph, sender, np.delete(tiles, sender)) for sender in senders)
    yield Outcome("jia-worst-pair", max(time_each(graph, programs)))
    # The published broadcast to 16 tiles is faster than a sync and one message, so it excludes the sync.
    for count in 16, MK1_TILES:
        yield Outcome(f"jia-bcast-{count}", time_copy(new_graph("ipu1", **NO_SYNC_DELAY), 0, tiles[1:count]))


def links() -> Outcomes:
    def from_first_ipu(to: int, words: int = 1) -> int:
        return time_copy(new_graph("ipu1", num_ipus=16), 0, to * MK1_TILES, words)

    # IPUs 0 and 1 share a card, 2 is along the rail from 0, and 3 is diagonally opposite.
    for route, to in ("card", 1), ("direct", 2), ("indirect", 3):
        yield Outcome(f"jia-link-latency-{route}", from_first_ipu(to))
        yield Outcome(f"jia-link-p2p-{route}", from_first_ipu(to, LARGE_WORDS), work=4 * LARGE_WORDS)
    yield Outcome("jia-link-hop", (from_first_ipu(14) - from_first_ipu(2)) / 6)

    words = LARGE_WORDS // 2
    for id, chip, senders, receivers in (
        ("jia-link-card-bandwidth", "ipu1", [0, 1], [1, 0]),
        ("jia-link-direct-bandwidth", "ipu1", [0], [2]),
        ("m2000-ipulink", "ipu2", [2, 3], [3, 2]),
    ):
        graph = new_graph(chip, num_ipus=4)
        tiles = np.arange(graph.target.num_tiles).reshape(4, -1)
        cycles = time_copy(graph, tiles[senders].ravel(), tiles[receivers].ravel(), words)
        yield Outcome(id, cycles, work=4 * words * tiles[senders].size)


def time_stream(chip: str, tiles: int, words: int, *, to_host: bool = False) -> int:
    graph = new_graph(chip)
    data = graph.add_variable(ipu.FLOAT, (tiles, words), tiles=range(tiles))
    if to_host:
        program = ipu.Copy(data, graph.add_device_to_host_fifo("data", ipu.FLOAT, data.num_elements))
    else:
        program = ipu.Copy(graph.add_host_to_device_fifo("data", ipu.FLOAT, data.num_elements), data)
    return estimate(graph, program).total_cycles


def host() -> Outcomes:
    yield Outcome("jia-host-latency", time_stream("ipu1", 1, 1))
    words = 10_000
    yield Outcome("jia-host-bandwidth", time_stream("ipu1", MK1_TILES, words), work=4 * words * MK1_TILES)
    # The tool's transfers of 256 bytes are packets with no sync between them, as within one large Copy.
    for id, to_host in ("m2000-host-to-tile", False), ("m2000-tile-to-host", True):
        yield Outcome(id, time_stream("ipu2", 32, LARGE_WORDS, to_host=to_host), work=4 * LARGE_WORDS * 32)
