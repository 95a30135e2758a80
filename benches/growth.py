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
from cases.compiling import BIAS_ADDS, bias_adds
from cases.vertices import WIDTH, Additions, add, jit_add
from workloads import Workload, data, structure

MB = 1e6
ROUNDS = 3
GROWTH_AT_MOST = 12
WARMED_BYTES = 2 << 30
RUNS = 10_000
# Under the smallest allocation, 16 bytes, on every run; but it lets the heap move by a few pages.
LEAK_AT_MOST = 100_000
BIAS_ADDS_AT_MOST = 700 * MB
# Below this, the memory that a process adds says more about its allocators than about the workload.
LEAST_ADDED_BYTES = 1 * MB

Result = TypeVar("Result")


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
    data.vertices(1)
    before, began = resident_bytes("VmRSS"), time.perf_counter()
    live = workload(size)
    seconds, peak = time.perf_counter() - began, resident_bytes("VmHWM")
    return Cost(seconds, max(peak - before, LEAST_ADDED_BYTES), peak, live)


def bias_adds_peak_bytes() -> int:
    graph = ipu.Graph(ipu.IPUModel().create_device())
    ipu.Engine(graph, bias_adds(graph, BIAS_ADDS), allow_out_of_memory=True)
    return resident_bytes("VmHWM")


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
    print(f"{name:<44}{figure:>10.2f}{at_most:>10.2f} {verdict} {detail}", flush=True)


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
    print(f"{'measure':<44}{'ours':>10}{'target':>10}")
    for workload, size in (data.SMALL_SIZES | structure.SMALL_SIZES).items():
        if chosen(workload.__name__):
            report_growth(workload, size)
    if chosen("bias_adds"):
        peak = in_new_process(bias_adds_peak_bytes) / MB
        report("bias_adds: process, MB", peak, BIAS_ADDS_AT_MOST / MB, f"to build and compile {BIAS_ADDS:,}")
    if chosen("leak"):
        report("leak, MB", in_new_process(leaked_bytes) / MB, LEAK_AT_MOST / MB, f"over {RUNS:,} runs")
