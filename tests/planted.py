"""Programs that each have one planted cause of slowness, and the cured forms of them.

A vertex with an estimate of n takes 6 n cycles, and a tile sends or receives one float in a cycle.
"""

import ipupy as ipu
import numpy as np
from helpers import Rig, idle, look
from ipupy import ops

TILES = 1472


def overloaded_tile(name="work", heavy=50_000):
    """Every tile works for 6,000 cycles, but for tile 777."""
    rig = Rig(TILES)
    x = rig.variable((TILES, 100), np.arange(TILES), "x")
    rig.graph.create_host_write("x", x)
    step = rig.graph.add_compute_set(name)
    for tile in range(TILES):
        rig.graph.add_vertex(
            step, look, {"x": x[tile]}, tile=tile, perf_estimate=heavy if tile == 777 else 1000
        )
    tidy = rig.step(idle, *[(tile, {}) for tile in range(TILES)], name="tidy", estimate=100)
    return rig.estimate(ipu.Block(ipu.Execute(step), "/layer/0"), ipu.Sync(), ipu.Block(tidy, "/layer/1"))


def rearranged_operand(cured=False):
    """Each turn adds `b` to `a`, although every row of `b` lies one tile further on."""
    rig, body = Rig(64), ipu.Sequence()
    a = rig.variable((64, 20_000), np.arange(64), "a")
    b = rig.variable((64, 20_000), np.roll(np.arange(64), 0 if cured else 1), "b")
    ops.add(rig.graph, a, b, body, out=a)
    return rig.estimate(ipu.Repeat(10, body))


def product(cured):
    """A product whose weights lie column by column, or where the planner wants them."""
    rig, body = Rig(TILES), ipu.Sequence()
    x, w = ops.create_matmul_inputs(rig.graph, ipu.HALF, (256, 4096), (4096, 4096))
    if not cured:
        columns = rig.graph.add_variable(ipu.HALF, (4096, 4096), "weights")
        rig.graph.map_linearly(columns)
        w = columns.transpose()
    ops.matmul(rig.graph, x, w, body)
    return rig.estimate(ipu.Repeat(10, body))


def scatter(source_tiles, destination_tiles):
    """A Copy of 64 rows of 1,000 floats."""
    rig = Rig(65)
    source = rig.variable((64, 1000), source_tiles, "table")
    return rig.estimate(ipu.Copy(source, rig.variable((64, 1000), destination_tiles, "rows")))


def stages(estimates, turns=1, **options):
    """Each IPU works for its estimate, and then hands a float to the next. Returns the Rig, compiled."""
    rig, body = Rig(4, num_ipus=len(estimates)), ipu.Sequence()
    values = [rig.data(np.float32([1]), 4 * stage, f"v{stage}") for stage in range(len(estimates))]
    for stage, estimate in enumerate(estimates):
        vertices = [(4 * stage + tile, {}) for tile in range(4)]
        body.add(rig.step(idle, *vertices, name=f"stage {stage}", estimate=estimate))
        if stage + 1 < len(estimates):
            body.add(ipu.Copy(values[stage], values[stage + 1]))
    rig.load(ipu.Repeat(turns, body), **options)
    return rig


def overflow(tiles, rows=4):
    """The error for `rows` times 400,000 bytes on four tiles of 638,976."""
    rig = Rig(4)
    big = rig.variable((rows, 100_000), tiles, "big")
    try:
        rig.compile(rig.step(look, *[(tile, {"x": row}) for tile, row in zip(tiles, big, strict=True)]))
    except ipu.TileMemoryError as error:
        return error
    return None
