"""Workloads that grow in the work that they give the whole chip."""

import ipupy as ipu
import numpy as np
from cases import loaded
from cases.vertices import WIDTH, Additions, jit_add
from ipupy import ops

from . import Workload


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
