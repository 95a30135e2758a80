"""Experiments on PopLibs' vertices and operations."""

from collections.abc import Callable

import ipupy as ipu
import numpy as np
from ipupy import ops
from numpy.typing import NDArray

from .machines import MK1_TILES, TIMER, estimate, mk1_graph, mk1_tiles, new_graph
from .rows import Outcome, Outcomes, named

# For each benchmark: the operation, the shape, the dimensions reduced, and the tiles.
REDUCTIONS = {
    "bert_reduce_0": ("max", (16, 4, 16, 32, 8), (1, 3), 1024),
    "bert_reduce_2": ("add", (16, 256, 8, 4), (1, 3), 1024),
    "bert_reduce_4": ("add", (128, 16, 8, 16), (0, 2), 1472),
    "resnet50_tr_bs1_bm128L0A0_reduce": ("add", (4, 3136, 8), (1,), 1472),
    "resnet50_tr_bs1_bm64L0A0_reduce": ("add", (4, 6272, 8), (1,), 1200),
}


def cycles_and_memory(id: str, profile: ipu.Profile) -> Outcomes:
    yield Outcome(id, profile.total_cycles)
    yield Outcome(f"{id}-mem", profile.memory.peak_bytes.sum())


def time_map(chip: str, function: Callable[..., object], inputs: int, length: int) -> int:
    graph, program = new_graph(chip, tiles_per_ipu=1), ipu.Sequence()
    ops.map(graph, function, [graph.add_variable(ipu.FLOAT, length, tiles=0) for _ in range(inputs)], program)
    return estimate(graph, program).total_cycles


def elementwise() -> Outcomes:
    for id, length in named("add-f32-"):
        yield Outcome(id, time_map("bow", lambda a, b: a + b, 2, int(length)), timer=TIMER)
    for id, length in named("scaledadd-f32-"):
        yield Outcome(id, time_map("ipu2", lambda a, b: a + 0.5 * b, 2, int(length)), timer=TIMER)
    # A library vertex, since that is what starts and joins six workers. One element leaves the fixed cost.
    yield Outcome("c600-local-copy-call", time_map("ipu21", lambda a: a, 1, 1))


def timer() -> Outcomes:
    device = ipu.IPUModel("ipu2", tiles_per_ipu=1).create_device()
    graph, program = ipu.Graph(device), ipu.Sequence()
    graph.create_host_read("cycles", ipu.cycle_count(graph, program, tile=0))
    engine = ipu.Engine(graph, program)
    engine.load(device)
    engine.run()
    yield Outcome("timer-overhead", engine.read_tensor("cycles")[0])


def reduction(graph: ipu.Graph, op: str, shape: tuple[int, ...], dims: tuple[int, ...]) -> ipu.Profile:
    data, program = graph.add_variable(ipu.HALF, shape, "input"), ipu.Sequence()
    graph.map_linearly(data)
    ops.reduce(graph, data, dims, op, program)
    return estimate(graph, program)


def reductions() -> Outcomes:
    for name, (op, shape, dims, tiles) in REDUCTIONS.items():
        # With compileIPUCode off, Poplar's model counts no stacks and no runtime.
        graph = new_graph("ipu2", tiles_per_ipu=tiles, reserved_bytes_per_tile=0)
        yield from cycles_and_memory(f"poplibs-ipu2-{name}", reduction(graph, op, shape, dims))


def time_sum(tiles: NDArray[np.int64], each: int) -> int:
    graph, program = mk1_graph(tiles), ipu.Sequence()
    ops.reduce(graph, graph.add_variable(ipu.FLOAT, (tiles.size, each), tiles=tiles), (0, 1), "add", program)
    return estimate(graph, program).total_cycles


def sums() -> Outcomes:
    for id, case in named("jia-reduce-"):
        match case.split("-"):
            case ["onetile", floats]:
                yield Outcome(id, time_sum(np.arange(1), int(floats)))
            case ["diameter", ipus]:
                yield Outcome(id, time_sum(MK1_TILES * np.arange(int(ipus)), 1))
            case ["bandwidth", floats, group]:
                tiles = mk1_tiles(group)
                yield Outcome(id, time_sum(tiles, int(floats)), work=4 * int(floats) * tiles.size)
            case [group]:
                yield Outcome(id, time_sum(mk1_tiles(group), 1))


def product(
    graph: ipu.Graph, program: ipu.Sequence, type: ipu.Type, partials: ipu.Type, m: int, k: int, n: int
) -> ipu.Tensor:
    a, b = ops.create_matmul_inputs(graph, type, (m, k), (k, n), partials_type=partials)
    return ops.matmul(graph, a, b, program, partials_type=partials)


def matrix_unit() -> Outcomes:
    for id, rows in named("amp-"):
        # Every tile does the same with no exchange, so one stands for all; the rate is the whole chip's.
        graph, program = new_graph("bow", tiles_per_ipu=1), ipu.Sequence()
        product(graph, program, ipu.HALF, ipu.HALF, int(rows), 16, 16)
        yield Outcome(id, estimate(graph, program).total_cycles, work=1472 * 2 * int(rows) * 16 * 16)


def dense_product(type: ipu.Type, size: int, batch: int) -> ipu.Profile:
    graph, program = new_graph("bow"), ipu.Sequence()
    product(graph, program, type, type, size, size, batch)
    return estimate(graph, program)


def dense() -> Outcomes:
    for name, type in ("half", ipu.HALF), ("float", ipu.FLOAT):
        for id, sizes in named(f"dense-{name}-"):
            size, batch = map(int, sizes.split("-"))
            yield Outcome(id, dense_product(type, size, batch).total_cycles, work=2 * size * size * batch)


def general_product(m: int, k: int, n: int) -> ipu.Profile:
    graph, program = new_graph("ipu2"), ipu.Sequence()
    ab = product(graph, program, ipu.HALF, ipu.FLOAT, m, k, n)
    c = graph.clone(ab, "C")
    ops.map(graph, lambda c, ab: c + 0.5 * ab, [c, ab], program, out=c, name="scaledAddTo")
    return estimate(graph, program)


def gemm() -> Outcomes:
    for id, sizes in named("poplibs-ipu2-gemm_"):
        yield from cycles_and_memory(id, general_product(*map(int, sizes.split("x"))))
