"""Stencil programs: a blur of an image on one or more IPUs, and halos that are written as Copies."""

import math
from itertools import pairwise, product
from pathlib import Path

import ipupy as ipu
import numpy as np

from .machines import MK1_TILES, estimate, new_graph
from .rows import Outcome, Outcomes

SUPERSTEPS = 200
BLURS = {"float": (ipu.FLOAT, "BlurFloat"), "half4": (ipu.HALF, "BlurHalf4")}
# For each row: the kernel, the image's height and width, and the IPUs.
PROGRAMS = {
    "blur-weak-half4-8": ("half4", 1000, 4000, 8),
    "blur-weak-float-1": ("float", 1000, 500, 1),
    "blur-weak-float-2": ("float", 1000, 1000, 2),
    "blur-strong-float-4": ("float", 1122, 2200, 4),
}

Block = tuple[slice, slice]


def cut(whole: slice, count: int) -> list[slice]:
    each, longer = divmod(whole.stop - whole.start, count)
    edges = [whole.start + each * part + min(part, longer) for part in range(count + 1)]
    return [slice(*pair) for pair in pairwise(edges)]


def tile_blocks(height: int, width: int, ipus: int) -> dict[int, Block]:
    """Each IPU has a strip of columns, which is cut into nearly square blocks."""
    blocks = {}
    for number, strip in enumerate(cut(slice(0, width), ipus)):
        across = math.ceil(math.sqrt(MK1_TILES * (strip.stop - strip.start) / height))
        grid = product(cut(slice(0, height), MK1_TILES // across), cut(strip, across))
        blocks |= dict(enumerate(grid, number * MK1_TILES))
    return blocks


def worker_blocks(rows: slice, columns: slice) -> list[Block]:
    height, width = rows.stop - rows.start, columns.stop - columns.start
    if height % 6 / height <= width % 6 / width:
        return [(part, columns) for part in cut(rows, 6)]
    return [(rows, part) for part in cut(columns, 6)]


def add_blur(
    graph: ipu.Graph, vertex: str, old: ipu.Tensor, new: ipu.Tensor, blocks: dict[int, Block]
) -> ipu.Program:
    step, (height, width, _) = graph.add_compute_set("blur"), old.shape

    def with_halos(part: slice, length: int) -> list[slice]:
        """At the image's edge, the halo repeats the edge."""
        before, after = max(part.start - 1, 0), min(part.stop, length - 1)
        return [slice(before, before + 1), part, slice(after, after + 1)]

    for tile, block in blocks.items():
        for rows, columns in worker_blocks(*block):
            around = [
                old[part].flatten() for part in product(with_halos(rows, height), with_halos(columns, width))
            ]
            fields: dict[str, object] = dict(
                zip(["nw", "n", "ne", "w", "in", "e", "sw", "s", "se"], around, strict=True)
            )
            fields |= {
                "out": new[rows, columns].flatten(),
                "width": columns.stop - columns.start,
                "height": rows.stop - rows.start,
            }
            graph.add_vertex(step, vertex, fields, tile=tile)
    return ipu.Execute(step)


def blur_step(kernel: str, height: int, width: int, ipus: int) -> ipu.Profile:
    device = ipu.IPUModel("ipu1", num_ipus=ipus).create_device()
    graph, (type, vertex), blocks = ipu.Graph(device), BLURS[kernel], tile_blocks(height, width, ipus)
    graph.add_codelets(Path(__file__).with_name("blur.cpp"))
    old, new = (graph.add_variable(type, (height, width, 4)) for _ in range(2))
    for image, (tile, block) in product((old, new), blocks.items()):
        graph.set_tile_mapping(image[block], tile)
    engine = ipu.Engine(graph, add_blur(graph, vertex, old, new, blocks), count_instructions=True)
    engine.load(device)
    engine.run()
    return engine.profile()


def blur() -> Outcomes:
    for kernel in BLURS:
        [compute] = [step for step in blur_step(kernel, 1122, 2200, 1).steps if step.kind == "compute"]
        yield Outcome(f"blur-phase-1-{kernel}-compute-compute", compute.cycles, counted=True)
    for id, sizes in PROGRAMS.items():
        yield Outcome(id, SUPERSTEPS * blur_step(*sizes).total_cycles, counted=True)


@ipu.vertex
def relax(old: ipu.Input[np.float32], new: ipu.Output[np.float32]) -> None:
    # The source fixes the vertex's cost, so only its fields matter.
    new[...] = old


def halos_as_copies() -> Outcomes:
    """Blocks of 100 x 100 with a ring of ghost cells, in 608 rows of two.

    The rows go first, and then the columns.
    """
    graph, tiles = new_graph("ipu1"), np.arange(MK1_TILES).reshape(-1, 2)
    grids = [graph.add_variable(ipu.FLOAT, (*tiles.shape, 102, 102), tiles=tiles) for _ in range(2)]
    program = ipu.Sequence()
    for old, new in grids, grids[::-1]:
        program.add(ipu.Copy(old[:-1, :, -2, 1:], old[1:, :, 0, 1:]))
        program.add(ipu.Copy(old[1:, :, 1, 1:], old[:-1, :, -1, 1:]))
        program.add(ipu.Copy(old[:, 1, :, 1], old[:, 0, :, -1]))
        program.add(ipu.Copy(old[:, 0, :, -2], old[:, 1, :, 0]))
        step = graph.add_compute_set("stencil")
        fields = {"old": old.reshape(MK1_TILES, -1), "new": new.reshape(MK1_TILES, -1)}
        graph.add_vertices(step, relax, fields, tiles=tiles.ravel(), perf_estimate=100)
        program.add(ipu.Execute(step))
    profile = estimate(graph, ipu.Repeat(10, program))
    yield Outcome("halo-explicitOneTensor2Wave-total", profile.total_cycles)
    yield Outcome("halo-explicitOneTensor2Wave-exchange", profile.tile_cycles["exchange"].mean())
