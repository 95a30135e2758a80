"""Runs one 2-D stencil in two ways on all 1,472 tiles of an ipu2, and prints the prediction for each.

The first way is the one that MPI teaches. Each tile keeps a ring of ghost cells round its block, and a Copy
for each tile and neighbour fills them. Those 5,888 Copies do not depend on each other, so the compiler merges
them into one exchange. The second way has no Copies. Each vertex reads a window that overlaps its neighbours'
blocks, and the compiler plans the exchange that brings it. The plate wraps round at its edges.
"""

import ipupy as ipu
import numpy as np
from numpy.typing import NDArray

DOWN, ACROSS = 46, 32
SIDE = 16
TILES = np.arange(DOWN * ACROSS).reshape(DOWN, ACROSS)
STEPS = 4


@ipu.vertex(jit=True, all_workers=True)
def smooth(window: ipu.Input[np.float32], new: ipu.Output[np.float32]) -> None:
    for i in range(new.shape[0]):
        for j in range(new.shape[1]):
            around = window[i, j + 1] + window[i + 2, j + 1] + window[i + 1, j] + window[i + 1, j + 2]
            new[i, j] = np.float32(0.25) * around


def smooth_with_numpy(plate: NDArray[np.float32]) -> NDArray[np.float32]:
    p = np.pad(plate, 1, mode="wrap")
    return np.float32(0.25) * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])


def add_blocks(graph: ipu.Graph, side: int, name: str) -> ipu.Tensor:
    """A square block on each tile, with the axes (down, across, row, column)."""
    return graph.add_variable(ipu.FLOAT, (DOWN, ACROSS, side, side), name, tiles=TILES)


def as_plate(blocks: ipu.Tensor) -> ipu.Tensor:
    return blocks.dim_shuffle([0, 2, 1, 3]).reshape(DOWN * SIDE, ACROSS * SIDE)


def add_stencil(graph: ipu.Graph, windows: ipu.Tensor, new: ipu.Tensor) -> ipu.Program:
    step = graph.add_compute_set("smooth")
    fields = {"window": windows.reshape(-1, SIDE + 2, SIDE + 2), "new": new.reshape(-1, SIDE, SIDE)}
    # Four float operations a point, two points at a time.
    graph.add_vertices(step, smooth, fields, tiles=TILES.ravel(), perf_estimate=300 + 2 * SIDE * SIDE)
    return ipu.Execute(step)


def with_copies(graph: ipu.Graph) -> tuple[ipu.Tensor, ipu.Program]:
    """Returns the plate, and a program that takes two steps on it."""
    even, odd = add_blocks(graph, SIDE + 2, "even"), add_blocks(graph, SIDE + 2, "odd")
    program = ipu.Sequence()
    for old, new in (even, odd), (odd, even):
        # Nothing writes the corners, but they are part of each vertex's window, so they need a value.
        graph.set_initial_value(old, np.zeros(old.shape, np.float32))
        halos = ipu.Sequence()
        for y, x in np.ndindex(DOWN, ACROSS):
            halos.add(ipu.Copy(old[y - 1, x, -2, 1:-1], old[y, x, 0, 1:-1]))
            halos.add(ipu.Copy(old[(y + 1) % DOWN, x, 1, 1:-1], old[y, x, -1, 1:-1]))
            halos.add(ipu.Copy(old[y, x - 1, 1:-1, -2], old[y, x, 1:-1, 0]))
            halos.add(ipu.Copy(old[y, (x + 1) % ACROSS, 1:-1, 1], old[y, x, 1:-1, -1]))
        program.add(ipu.Block(halos, "halos"))
        program.add(add_stencil(graph, old, new[:, :, 1:-1, 1:-1]))
    return as_plate(even[:, :, 1:-1, 1:-1]), program


def with_overlapping_fields(graph: ipu.Graph) -> tuple[ipu.Tensor, ipu.Program]:
    """Returns the plate, and a program that takes two steps on it."""
    even, odd = add_blocks(graph, SIDE, "even"), add_blocks(graph, SIDE, "odd")
    program = ipu.Sequence()
    for old, new in (even, odd), (odd, even):
        plate = as_plate(old)
        plate = ipu.concat([plate[-1:], plate, plate[:1]], 0)
        plate = ipu.concat([plate[:, -1:], plate, plate[:, :1]], 1)
        # Each call puts its windows on a new first axis, so cutting the columns first gives (down, across).
        windows = plate.windows(SIDE + 2, SIDE, dim=1).windows(SIDE + 2, SIDE, dim=1)
        program.add(add_stencil(graph, windows, new))
    return as_plate(even), program


def main() -> None:
    expected = start = np.random.default_rng(0).random((DOWN * SIDE, ACROSS * SIDE), dtype=np.float32)
    for _ in range(STEPS):
        expected = smooth_with_numpy(expected)

    cycles = {}
    for way, build in {"Copies": with_copies, "overlapping fields": with_overlapping_fields}.items():
        device = ipu.IPUModel("ipu2").create_device()
        graph = ipu.Graph(device)
        plate, two_steps = build(graph)
        graph.create_host_write("plate", plate)
        graph.create_host_read("plate", plate)
        engine = ipu.Engine(graph, ipu.Repeat(STEPS // 2, two_steps))
        engine.load(device)
        engine.write_tensor("plate", start)
        engine.run()
        np.testing.assert_allclose(engine.read_tensor("plate"), expected, rtol=1e-6)
        cycles[way] = engine.profile().total_cycles // STEPS
        print(f"With {way}, {STEPS} steps match NumPy.\n\n{engine.profile()}\n")

    for way, each in cycles.items():
        print(f"A step with {way} is predicted to take {each:,} cycles.")
    # Both ways move nearly the same data. An exchange for each Copy would take hundreds of times as long.
    assert cycles["Copies"] < 2 * cycles["overlapping fields"]


if __name__ == "__main__":
    main()
