"""Experiments on the fabric, the links between IPUs and the pipe to the host."""

from collections.abc import Iterable

import ipupy as ipu
import numpy as np
from numpy.typing import ArrayLike

from .machines import MK1_TILES, NEIGHBOURS, NO_SYNC_DELAY, estimate, mk1_graph, mk1_tiles, new_graph
from .rows import Outcome, Outcomes, named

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

    # A word sent to all tiles ends at the farthest, which spares trying each pair.
    graph = new_graph("ipu1", **NO_SYNC_DELAY)
    senders = np.linspace(0, MK1_TILES - 1, SAMPLES, dtype=int)
    programs = (copy(graph, sender, np.delete(tiles, sender)) for sender in senders)
    yield Outcome("jia-worst-pair", max(time_each(graph, programs)))
    # One word takes a cycle to send, which these two leave out.
    nearest, farthest = time_each(graph, [copy(graph, 0, 1), copy(graph, 0, 36)])
    yield Outcome("jia-column-min", nearest - 1)
    yield Outcome("jia-column-max", farthest - 1)


def patterns() -> Outcomes:
    """The source does not say which tiles take part, so they are the first, and tile 0 is the root."""
    for id, group in named("jia-bcast-"):
        tiles = mk1_tiles(group.removeprefix("bandwidth-"))
        words = 100 * 1024 // 4 if "bandwidth" in id else 1
        yield Outcome(
            id, time_copy(mk1_graph(tiles), 0, tiles[tiles > 0], words), work=4 * words * tiles.size
        )
    for id, group in named("jia-gather-"):
        tiles = mk1_tiles(group)
        yield Outcome(id, time_copy(mk1_graph(tiles), tiles, np.zeros_like(tiles)))
    for id, group in named("jia-scatter-"):
        tiles = mk1_tiles(group)
        yield Outcome(id, time_copy(mk1_graph(tiles), np.zeros_like(tiles), tiles))
    for id, group in named("jia-alltoall-"):
        tiles = mk1_tiles(group)
        graph = new_graph("ipu1")
        old, new = (graph.add_variable(ipu.FLOAT, (tiles.size, tiles.size), tiles=tiles) for _ in range(2))
        yield Outcome(id, estimate(graph, ipu.Copy(old.T, new)).total_cycles)
    for route in "card", "indirect":
        receivers = np.random.default_rng(0).permutation(mk1_tiles(route))
        cycles = time_copy(mk1_graph(receivers), np.arange(MK1_TILES), receivers)
        yield Outcome(f"jia-link-latency-{route}-loaded", cycles)


def links() -> Outcomes:
    def from_first_ipu(to: int, words: int = 1) -> int:
        return time_copy(new_graph("ipu1", num_ipus=16), 0, to * MK1_TILES, words)

    for route, to in NEIGHBOURS.items():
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
