"""Solves the 2-D heat equation on all 1,472 tiles of an ipu2, and checks the result against NumPy.

Each tile holds one block of the plate. Its vertex also takes the four edges that border on that block; they
lie on other tiles, and that alone makes the compiler plan a halo exchange. The plate's rim is insulated.
"""

import time
from typing import NamedTuple

import ipupy as ipu
import numpy as np
from numpy.typing import NDArray

ALPHA = np.float32(0.2)
STEPS = 100


class Tiling(NamedTuple):
    down: int
    across: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.down * self.height, self.across * self.width

    def add_plate(self, graph: ipu.Graph, name: str) -> ipu.Tensor:
        """A variable that is stored block by block, which suits the host's caches, viewed as one plate."""
        tiles = np.arange(self.down * self.across).reshape(self.down, self.across)
        blocks = graph.add_variable(ipu.FLOAT, self, name, tiles=tiles)
        return blocks.dim_shuffle([0, 2, 1, 3]).reshape(self.shape)

    def blocks(self, plate: ipu.Tensor) -> ipu.Tensor:
        """One block for each tile, from a plate or from a strip of it for each block."""
        cut = plate.reshape(self.down, plate.shape[0] // self.down, self.across, -1).dim_shuffle([0, 2, 1, 3])
        return cut.reshape(-1, *cut.shape[2:])


TILING = Tiling(down=184, across=8, height=12, width=256)


@ipu.vertex(jit=True, all_workers=True)
def diffuse(
    old: ipu.Input[np.float32],
    north: ipu.Input[np.float32],
    south: ipu.Input[np.float32],
    west: ipu.Input[np.float32],
    east: ipu.Input[np.float32],
    new: ipu.Output[np.float32],
    alpha: float,
) -> None:
    height, width = old.shape
    keep = np.float32(1) - np.float32(4) * alpha
    for i in range(height):
        above = old[i - 1] if i > 0 else north[0]
        below = old[i + 1] if i < height - 1 else south[0]
        row, result = old[i], new[i]
        result[0] = keep * row[0] + alpha * (above[0] + below[0] + west[i, 0] + row[1])
        for j in range(width - 2):
            result[j + 1] = keep * row[j + 1] + alpha * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])
        result[-1] = keep * row[-1] + alpha * (above[-1] + below[-1] + row[-2] + east[i, 0])


def add_step(graph: ipu.Graph, tiling: Tiling, old: ipu.Tensor, new: ipu.Tensor) -> ipu.Program:
    rows, columns = tiling.shape
    tops, lefts = np.arange(0, rows, tiling.height), np.arange(0, columns, tiling.width)
    # At the rim a block is its own neighbour, so no heat flows out.
    views = {
        "old": old,
        "north": old[np.maximum(tops - 1, 0)],
        "south": old[np.minimum(tops + tiling.height, rows - 1)],
        "west": old[:, np.maximum(lefts - 1, 0)],
        "east": old[:, np.minimum(lefts + tiling.width, columns - 1)],
        "new": new,
    }
    step = graph.add_compute_set(f"{old.name} to {new.name}")
    graph.add_vertices(
        step,
        diffuse,
        {name: tiling.blocks(view) for name, view in views.items()} | {"alpha": ALPHA},
        tiles=np.arange(tiling.down * tiling.across),
        # Six float operations a point, two points at a time.
        perf_estimate=300 + 3 * tiling.height * tiling.width,
    )
    return ipu.Execute(step)


def build(target: ipu.Target, steps: int, tiling: Tiling = TILING) -> tuple[ipu.Graph, ipu.Program]:
    if steps % 2:
        raise ValueError("the steps go in pairs, from one plate to the other and back")
    graph = ipu.Graph(target)
    even, odd = tiling.add_plate(graph, "even"), tiling.add_plate(graph, "odd")
    graph.create_host_write("plate", even)
    graph.create_host_read("plate", even)
    pair = ipu.Sequence(add_step(graph, tiling, even, odd), add_step(graph, tiling, odd, even))
    return graph, ipu.Repeat(steps // 2, pair)


def solve_with_numpy(plate: NDArray[np.float32], steps: int) -> NDArray[np.float32]:
    for _ in range(steps):
        p = np.pad(plate, 1, mode="edge")
        plate = (1 - 4 * ALPHA) * plate + ALPHA * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])
    return plate


def main() -> None:
    plate = np.random.default_rng(0).random(TILING.shape, dtype=np.float32)
    device = ipu.IPUModel("ipu2").create_device()
    engine = ipu.Engine(*build(device.target, STEPS))
    engine.load(device)
    engine.write_tensor("plate", plate)

    began = time.perf_counter()
    engine.run()
    simulated = time.perf_counter()
    expected = solve_with_numpy(plate, STEPS)
    solved = time.perf_counter()
    np.testing.assert_allclose(engine.read_tensor("plate"), expected, rtol=1e-6)

    print(f"{STEPS} steps on a {plate.shape[0]} x {plate.shape[1]} plate match NumPy.")
    print(f"Simulating them took {simulated - began:.2f} s; NumPy took {solved - simulated:.2f} s.\n")
    print(engine.profile())


if __name__ == "__main__":
    main()
