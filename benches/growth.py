"""Measures how time and memory grow with a program's size, and whether runs leak.

Each measurement has a process of its own, so that none inherits another's heap. Arguments choose workloads
by a part of their name. It needs Linux, a release build, and an otherwise idle machine.
"""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import ipupy as ipu
import numpy as np
from cases import loaded
from cases.vertices import WIDTH, Additions, add, jit_add
from ipupy import ops

MB = 1e6
ROUNDS = 3
GROWTH_AT_MOST = 12
WARMED_BYTES = 2 << 30
RUNS = 10_000
# Under the smallest allocation, 16 bytes, on every run; but it lets the heap move by a few pages.
LEAK_AT_MOST = 100_000

Result = TypeVar("Result")
# Builds, compiles, loads and runs a program of a size, and returns the most bytes of data live at once.
Workload = Callable[[int], int]


def vertices(count: int) -> int:
    additions = Additions(count).in_bulk(jit_add)
    loaded(additions.graph, ipu.Execute(additions.step), ipu.IPUModel().create_device()).run()
    return 3 * 4 * WIDTH * count


def elements(count: int, num_ipus: int = 1) -> int:
    device = ipu.IPUModel(num_ipus=num_ipus).create_device()
    graph, program = ipu.Graph(device), ipu.Sequence()
    graph.map_linearly(t := graph.add_variable(ipu.FLOAT, count))
    ops.fill(graph, t, 1, program)
    # Only two links of this chain are live at once, so the host has to reuse the others' storage.
    for _ in range(4):
        t = ops.add(graph, t, t, program)
    graph.create_host_read("least", ops.reduce(graph, t, 0, "min", program))
    engine = loaded(graph, program, device)
    engine.run()
    assert engine.read_tensor("least") == 16
    return 2 * 4 * count


def steps(count: int) -> int:
    """Each step is a compute set of its own, since a Repeat would leave the compiler nothing more to do."""
    device = ipu.IPUModel().create_device()
    graph, program, tiles = ipu.Graph(device), ipu.Sequence(), np.arange(device.target.num_tiles)
    old, new = (graph.add_variable(ipu.FLOAT, (tiles.size, WIDTH), tiles=tiles) for _ in range(2))
    for _ in range(count):
        step, fields = graph.add_compute_set(), {"a": old, "b": old.reverse(0), "out": new}
        graph.add_vertices(step, jit_add, fields, tiles=tiles, perf_estimate=WIDTH)
        program.add(ipu.Execute(step))
        old, new = new, old
    loaded(graph, program, device).run()
    return 2 * 4 * old.num_elements


def ipus(count: int) -> int:
    return elements(count * 4_000_000, count)


SMALL_SIZES: dict[Workload, int] = {vertices: 100_000, elements: 8_000_000, steps: 100, ipus: 2}


def resident_bytes(key: str) -> int:
    """VmRSS is the present figure and VmHWM the peak. getrusage's peak would include the parent's."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(fields[key].split()[0])


class Cost(NamedTuple):
    seconds: float
    added_bytes: float
    peak_bytes: float
    live_bytes: float


def cost_of(workload: Workload, size: int) -> Cost:
    # Starting numba costs the same at any size, and would flatter the ratios.
    vertices(1)
    before, began = resident_bytes("VmRSS"), time.perf_counter()
    live = workload(size)
    seconds, peak = time.perf_counter() - began, resident_bytes("VmHWM")
    return Cost(seconds, peak - before, peak, live)


def leaked_bytes() -> int:
    """Each run has both kinds of Python vertex, an exchange, both directions of stream, and host access."""
    additions = Additions(6).in_bulk(jit_add)
    graph, (a, _, out) = additions.graph, additions.fields.values()
    plain = graph.add_compute_set("plain")
    fields = {"a": out, "b": out.reverse(0), "out": a}
    graph.add_vertices(plain, ipu.vertex(add), fields, tiles=additions.tiles, perf_estimate=WIDTH)
    graph.create_host_write("b", additions.fields["b"])
    graph.create_host_read("a", a)
    program = ipu.Sequence(
        ipu.Copy(graph.add_host_to_device_fifo("in", ipu.FLOAT, a.num_elements), a),
        ipu.Execute(additions.step),
        ipu.Execute(plain),
        ipu.Copy(a, graph.add_device_to_host_fifo("out", ipu.FLOAT, a.num_elements)),
    )
    engine, ones = loaded(graph, program, ipu.IPUModel().create_device()), np.ones(a.shape, np.float32)
    engine.connect_stream("in", ones)
    engine.connect_stream_to_callback("out", lambda _: None)

    def resident_after(runs: int) -> int:
        for _ in range(runs):
            engine.write_tensor("b", ones)
            engine.run()
            assert (engine.read_tensor("a") == 4).all()
        return resident_bytes("VmRSS")

    # The first runs fill the allocators' pools.
    settled = resident_after(RUNS // 10)
    return resident_after(RUNS) - settled


def in_new_process(function: Callable[..., Result], *arguments: object) -> Result:
    # A hypervisor takes idle pages back, and lending them again is slow. Small sizes would escape that cost.
    np.ones(WARMED_BYTES, np.uint8)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(name: str, figure: float, at_most: float, detail: str) -> None:
    verdict = "    " if figure <= at_most else "MISS"
    print(f"{name:<28}{figure:>10.2f}{at_most:>10.2f} {verdict} {detail}", flush=True)


def report_growth(workload: Workload, size: int) -> None:
    rounds = [[in_new_process(cost_of, workload, n) for n in (size, 10 * size)] for _ in range(ROUNDS)]
    small, large = (
        Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)
    )
    name = workload.__name__
    times = f"{small.seconds:.3f} s at {size:,}; {large.seconds:.3f} s at {10 * size:,}"
    report(f"10x {name}: time", large.seconds / small.seconds, GROWTH_AT_MOST, times)
    memory = f"{small.added_bytes / MB:.0f} MB; {large.added_bytes / MB:.0f} MB"
    report(f"10x {name}: memory", large.added_bytes / small.added_bytes, GROWTH_AT_MOST, memory)
    live = large.live_bytes / MB
    report(f"10x {name}: process, MB", large.peak_bytes / MB, 1.3 * live + 300, f"{live:.0f} MB of live data")


def chosen(name: str) -> bool:
    return len(sys.argv) == 1 or any(part in name for part in sys.argv[1:])


if __name__ == "__main__":
    print(f"{'measure':<28}{'ours':>10}{'target':>10}")
    for workload, size in SMALL_SIZES.items():
        if chosen(workload.__name__):
            report_growth(workload, size)
    if chosen("leak"):
        report("leak, MB", in_new_process(leaked_bytes) / MB, LEAK_AT_MOST / MB, f"over {RUNS:,} runs")
