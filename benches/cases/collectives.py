"""Collectives between 16 replicas, on plain and transposed views, beside a memcpy of their larger side."""

from functools import partial

import ipupy as ipu
import numpy as np
from ipupy import gcl

from . import CASES, Case, Work, loaded

REPLICAS = 16
# For each: the function, the shape of its operand, and what the first replica gets from all the operands.
# The larger of the operand and the result has 16 MiB.
COLLECTIVES = {
    "all_reduce": (partial(gcl.all_reduce_cross_replica, op="add"), (2048, 2048), lambda x: x.sum(0)),
    "reduce_scatter": (
        partial(gcl.reduce_scatter_cross_replica, op="add"),
        (2048, 2048),
        lambda x: x[:, : 2048 // REPLICAS].sum(0).ravel(),
    ),
    "all_gather": (gcl.all_gather_cross_replica, (512, 512), lambda x: x),
    "all_to_all": (gcl.all_to_all_cross_replica, (REPLICAS, 1 << 18), lambda x: x[:, 0]),
    "broadcast": (gcl.broadcast_cross_replica, (2048, 2048), lambda x: x[0]),
}


def beside_memcpy(name: str, is_transposed: bool) -> tuple[Work, Work]:
    collective, shape, expected = COLLECTIVES[name]
    stored = shape[::-1] if is_transposed else shape
    # Small integers sum exactly in any order.
    data = np.random.default_rng(0).integers(0, 99, (REPLICAS, *stored), np.int8).astype(np.float32)
    device = ipu.IPUModel(num_ipus=REPLICAS).create_device()
    graph, program = ipu.Graph(device, REPLICAS), ipu.Sequence()
    graph.map_linearly(t := graph.add_variable(ipu.FLOAT, stored))
    graph.create_host_write("in", t)
    graph.create_host_read("out", collective(graph, t.T if is_transposed else t, prog=program))
    engine = loaded(graph, program, device, allow_out_of_memory=True)
    engine.write_tensor("in", data)
    engine.run()
    results = engine.read_tensor("out")
    np.testing.assert_array_equal(results[0], expected(data.swapaxes(1, 2) if is_transposed else data))
    larger = max(data, results, key=np.size)
    copy = larger.copy()
    return engine.run, lambda: np.copyto(copy, larger)


for name in COLLECTIVES:
    for suffix, is_transposed in [("", False), ("_transposed", True)]:
        CASES.append(
            Case(name + suffix, partial(beside_memcpy, name, is_transposed), "a memcpy of all", 2.5, 7)
        )
