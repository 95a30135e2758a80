"""Whole programs: Graphcore's tutorials, a halo exchange, a near-empty program, and loops in C++."""

from pathlib import Path

import ipupy as ipu
import numpy as np
from ipupy import ops

from .machines import NO_SYNC_DELAY, POPLAR_HOST, TIMER, estimate, new_graph
from .rows import Outcome, Outcomes

CODELETS = Path(__file__).with_name("codelets.cpp")
ROWS, COLUMNS = 10_000, 1_000
# The end of a row's id, for each phase of a profile.
PHASES = {"compute": "compute-incl-idle", "exchange": "exchange", "host_exchange": "host", "sync": "sync"}

Floats = ipu.Input[np.float32]


@ipu.vertex
def dot(a: Floats, b: Floats, out: ipu.Output[np.float32]) -> None:
    out[()] = a @ b


@ipu.vertex
def add_up(partials: Floats, out: ipu.Output[np.float32]) -> None:
    out[()] = partials.sum()


@ipu.vertex
def stencil(
    block: Floats,
    north: Floats,
    south: Floats,
    side: Floats,
    north_corner: Floats,
    south_corner: Floats,
    out: ipu.Output[np.float32],
) -> None:
    # The source fixes the vertex's cost, so only its fields matter.
    out[...] = block


def phases(prefix: str, profile: ipu.Profile, *, summed: bool = False) -> Outcomes:
    yield Outcome(f"{prefix}-total", profile.total_cycles)
    for phase, suffix in PHASES.items():
        cycles = profile.tile_cycles[phase]
        yield Outcome(f"{prefix}-{suffix}", cycles.sum() if summed else cycles.mean())


def matrix_times_vector(graph: ipu.Graph, segments: int, *, in_cpp: bool = False) -> ipu.Program:
    """The tutorial's program, with its own estimates or else with C++ vertices to be counted."""

    def spread(count: int) -> np.ndarray:
        return np.arange(count) * graph.target.num_tiles // count

    def turns(length: int) -> int | None:
        return None if in_cpp else 5 + (length + 1) // 2

    matrix = graph.add_variable(ipu.FLOAT, (ROWS, COLUMNS), "matrix")
    vector = graph.add_variable(ipu.FLOAT, COLUMNS, "vector", tiles=spread(COLUMNS))
    dot_tiles = spread(segments * ROWS).reshape(segments, ROWS)
    partials = graph.add_variable(ipu.FLOAT, (segments, ROWS), "partials", tiles=dot_tiles)
    result = graph.add_variable(ipu.FLOAT, ROWS, "result", tiles=spread(ROWS))

    multiply, reduce = graph.add_compute_set("multiply"), graph.add_compute_set("reduce")
    first, second = ("Dot", "AddUp") if in_cpp else (dot, add_up)
    width = -(-COLUMNS // segments)
    for segment, tiles in enumerate(dot_tiles):
        columns = slice(segment * width, (segment + 1) * width)
        part = matrix[:, columns]
        graph.set_tile_mapping(part, tiles)
        fields = {"a": part, "b": vector[columns].broadcast_to(part.shape), "out": partials[segment]}
        graph.add_vertices(multiply, first, fields, tiles=tiles, perf_estimate=turns(part.shape[1]))
    fields = {"partials": partials.T, "out": result}
    graph.add_vertices(reduce, second, fields, tiles=spread(ROWS), perf_estimate=turns(segments))

    return ipu.Sequence(
        ipu.Copy(graph.add_host_to_device_fifo("vector", ipu.FLOAT, COLUMNS), vector),
        ipu.Copy(graph.add_host_to_device_fifo("matrix", ipu.FLOAT, ROWS * COLUMNS), matrix),
        ipu.Execute(multiply),
        ipu.Execute(reduce),
        ipu.Copy(result, graph.add_device_to_host_fifo("result", ipu.FLOAT, ROWS)),
    )


def matvec() -> Outcomes:
    # The older tutorial prints sums over the tiles, and the newer one means.
    for version, segments, summed in (1, 5, True), (2, 7, False):
        graph = new_graph(f"ipu{version}", **NO_SYNC_DELAY, **POPLAR_HOST)
        profile = estimate(graph, matrix_times_vector(graph, segments))
        yield from phases(f"tut6-model{version}", profile, summed=summed)
    graph = new_graph("ipu2")
    profile = estimate(graph, matrix_times_vector(graph, 7))
    yield Outcome("tut6-hw2-exchange", profile.tile_cycles["exchange"].mean())


def chained_products() -> ipu.Profile:
    graph, program = new_graph("ipu2"), ipu.Sequence()
    a, b, c = (graph.add_variable(ipu.FLOAT, shape) for shape in [(900, 600), (600, 300), (300, 200)])
    for matrix in a, b, c:
        graph.map_linearly(matrix)
    ops.matmul(graph, ops.matmul(graph, a, b, program, name="first"), c, program, name="second")
    return estimate(graph, program)


def profiling_tutorial() -> Outcomes:
    profile = chained_products()
    yield Outcome("tut4-cycles", profile.total_cycles)
    yield Outcome("tut4-mem-excl-gaps", profile.memory.peak_bytes.sum())


def halo_exchange() -> ipu.Profile:
    graph, tiles = new_graph("ipu1"), np.arange(608 * 2)
    grids = [graph.add_variable(ipu.FLOAT, (tiles.size, 100, 100), tiles=tiles) for _ in range(2)]
    # A block at the top or bottom of the grid reads its own row of blocks instead.
    north, south = np.where(tiles < 2, tiles, tiles - 2), np.where(tiles >= 1214, tiles, tiles + 2)
    steps = []
    for old, new in grids, grids[::-1]:
        fields = {
            "block": old,
            "north": old[:, -1, :99].take(north),
            "south": old[:, 0, 0].take(south),
            "side": old[:, :99, 0].take(tiles ^ 1),
            "north_corner": old[:, -1, 0].take(north ^ 1),
            "south_corner": old[:, 0, 0].take(south ^ 1),
            "out": new,
        }
        step = graph.add_compute_set("stencil")
        graph.add_vertices(step, stencil, fields, tiles=tiles, perf_estimate=100)
        steps.append(ipu.Execute(step))
    return estimate(graph, ipu.Repeat(10, ipu.Sequence(steps)))


def halo() -> Outcomes:
    yield from phases("halo-implicit", halo_exchange())


def adder() -> Outcomes:
    graph, program = new_graph("ipu1"), ipu.Sequence()
    a, b, c = inputs = [graph.add_variable(ipu.FLOAT, 2, name) for name in "abc"]
    for t in inputs:
        graph.map_linearly(t)
        program.add(ipu.Copy(graph.add_host_to_device_fifo(t.name, ipu.FLOAT, 2), t))
    total = ops.add(graph, ops.add(graph, a, b, program), ops.add(graph, a, c, program), program)
    program.add(ipu.Copy(total, graph.add_device_to_host_fifo("total", ipu.FLOAT, 2)))
    peak = ipu.Engine(graph, program).memory.peak_bytes
    yield Outcome("adder-mem-total", peak.sum())
    yield Outcome("adder-mem-max-tile", peak.max())


def count_one_vertex(chip: str, vertex: str, arrays: dict[str, int], numbers: dict[str, float]) -> int:
    """It has to run, since an estimate cannot count instructions."""
    device = ipu.IPUModel(chip, tiles_per_ipu=1).create_device()
    graph = ipu.Graph(device)
    graph.add_codelets(CODELETS)
    step = graph.add_compute_set(vertex)
    fields = {name: graph.add_variable(ipu.FLOAT, length, tiles=0) for name, length in arrays.items()}
    graph.add_vertex(step, vertex, {**fields, **numbers}, tile=0)
    engine = ipu.Engine(graph, ipu.Execute(step), count_instructions=True)
    engine.load(device)
    engine.run()
    return engine.profile().total_cycles


def counted() -> Outcomes:
    for id, slices in ("pi-cpp-1000", 1000), ("pi-cpp-max", 2_917_776):
        yield Outcome(id, count_one_vertex("bow", "Pi", {"out": 1}, {"slices": slices}), counted=True)
    cycles = count_one_vertex("ipu2", "RowUpdate", {"row": 256, "other": 256}, {"scale": 0.5})
    yield Outcome("householder-256", cycles, timer=TIMER, counted=True)

    device = ipu.IPUModel("ipu2").create_device()
    graph = ipu.Graph(device)
    graph.add_codelets(CODELETS)
    engine = ipu.Engine(graph, matrix_times_vector(graph, 7, in_cpp=True), count_instructions=True)
    engine.load(device)
    for handle, size in ("vector", COLUMNS), ("matrix", ROWS * COLUMNS), ("result", ROWS):
        engine.connect_stream(handle, np.ones(size, np.float32))
    engine.run()
    yield Outcome("tut6-hw2-compute", engine.profile().tile_cycles["compute"].mean(), counted=True)
