"""Single steps of a vision transformer, as a C600's profile shows them."""

from itertools import product

import ipupy as ipu
import numpy as np
from ipupy import ops

from .machines import estimate, new_graph
from .rows import Outcome, Outcomes

# For each product: its groups, and then m, k and n.
PRODUCTS = {"qkv": (1, 729, 1152, 3456), "mlp-up": (1, 729, 1152, 4304), "pv": (16, 729, 729, 72)}

TYPES = {"f16": ipu.HALF, "f8": ipu.QUARTER}


def cycles_of(profile: ipu.Profile, kind: str) -> list[int]:
    return [step.cycles for step in profile.steps if step.kind == kind]


def products() -> Outcomes:
    for (name, (groups, m, k, n)), (suffix, type) in product(PRODUCTS.items(), TYPES.items()):
        graph, program = new_graph("ipu21"), ipu.Sequence()
        a, b = ops.create_matmul_inputs(graph, type, (groups, m, k), (groups, k, n), partials_type=ipu.HALF)
        ops.matmul(graph, a, b, program, partials_type=ipu.HALF)
        yield Outcome(f"c600-{name}-{suffix}", max(cycles_of(estimate(graph, program), "compute")))


def cast() -> Outcomes:
    graph, program = new_graph("ipu21"), ipu.Sequence()
    ops.cast(graph, graph.add_variable(ipu.HALF, 1712, tiles=0), ipu.QUARTER, program)
    yield Outcome("c600-cast-1712", estimate(graph, program).total_cycles)


def softmax() -> Outcomes:
    """The scores lie in blocks of 16 rows by 365 columns, column by column. The softmax wants whole rows."""
    graph, program = new_graph("ipu21"), ipu.Sequence()
    rows = 16 * 729
    blocks = graph.add_variable(ipu.HALF, (rows // 16, 2, 365, 16), tiles=np.arange(rows // 8).reshape(-1, 2))
    scores = blocks.dim_shuffle([0, 3, 1, 2]).reshape(rows, 730)[:, :729]
    by_rows = graph.add_variable(ipu.HALF, (rows, 736), tiles=np.arange(rows) // 8)
    profile = estimate(graph, ipu.Copy(scores, by_rows[:, :729]))
    yield Outcome("c600-softmax-exchange", sum(cycles_of(profile, "exchange")))
    yield Outcome("c600-softmax-copy", max(cycles_of(profile, "copy")))
    ops.softmax(graph, by_rows, program)
    yield Outcome("c600-softmax-compute", sum(cycles_of(estimate(graph, program), "compute")))
