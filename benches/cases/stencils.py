"""The heat example, and other five-point stencils."""

import heat
import ipupy as ipu
import numba
import numpy as np
from numpy.typing import NDArray

from . import Work, case, loaded

Plate = NDArray[np.float32]

# One plate of 4096 columns, cut two ways. Its two copies take 256 KiB of each tile.
STRIPS = heat.Tiling(down=1472, across=1, height=8, width=4096)
BLOCKS = heat.Tiling(down=92, across=16, height=128, width=256)


@numba.njit(parallel=True)
def prange_step(old: Plate, new: Plate, alpha: np.float32) -> None:
    height, width = old.shape
    keep = np.float32(1) - np.float32(4) * alpha
    for unsigned in numba.prange(height):
        i = np.int64(unsigned)
        above, row, below, result = old[max(i - 1, 0)], old[i], old[min(i + 1, height - 1)], new[i]
        result[0] = keep * row[0] + alpha * (above[0] + below[0] + row[0] + row[1])
        for j in range(width - 2):
            result[j + 1] = keep * row[j + 1] + alpha * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])
        result[-1] = keep * row[-1] + alpha * (above[-1] + below[-1] + row[-2] + row[-1])


def beside_prange(tiling: heat.Tiling, steps: int) -> tuple[Work, Work]:
    even = np.random.default_rng(0).random(tiling.shape, dtype=np.float32)
    odd = np.empty_like(even)
    device = ipu.IPUModel().create_device()
    engine = loaded(*heat.build(device.target, steps, tiling), device)
    engine.write_tensor("plate", even)

    def peer() -> None:
        for _ in range(steps // 2):
            prange_step(even, odd, heat.ALPHA)
            prange_step(odd, even, heat.ALPHA)

    engine.run()
    peer()
    np.testing.assert_array_equal(engine.read_tensor("plate"), even)
    return engine.run, peer


def runs_that_agree(ours: ipu.Engine, theirs: ipu.Engine) -> tuple[Work, Work]:
    """Both are engines of the heat example."""
    for engine in ours, theirs:
        engine.write_tensor("plate", np.arange(np.prod(heat.TILING.shape)) % 1009)
        engine.run()
    np.testing.assert_array_equal(ours.read_tensor("plate"), theirs.read_tensor("plate"))
    return ours.run, theirs.run


@case("a numba.prange loop", at_most=1.15)
def heat_step() -> tuple[Work, Work]:
    return beside_prange(heat.TILING, heat.STEPS)


@case("a numba.prange loop", at_most=1.2)
def stencil_strips() -> tuple[Work, Work]:
    return beside_prange(STRIPS, 10)


@case("a numba.prange loop", at_most=1.5)
def stencil_blocks() -> tuple[Work, Work]:
    return beside_prange(BLOCKS, 10)


@case("one thread", at_most=0.6)
def two_threads() -> tuple[Work, Work]:
    device, other = (ipu.IPUModel().create_device() for _ in range(2))
    graph, program = heat.build(device.target, heat.STEPS)
    return runs_that_agree(
        loaded(graph, program, device, threads=2), loaded(graph, program, other, threads=1)
    )


@case("100 steps in NumPy", at_most=0.1, rounds=3)
def heat_build_and_compile() -> tuple[Work, Work]:
    target = ipu.IPUModel().create_device().target
    plate = np.ones(heat.TILING.shape, np.float32)

    def compile_heat() -> ipu.Engine:
        return ipu.Engine(*heat.build(target, heat.STEPS))

    compile_heat()
    return compile_heat, lambda: heat.solve_with_numpy(plate, 100)


@case("a normal run", at_most=10, rounds=7)
def heat_checked() -> tuple[Work, Work]:
    device, other = (ipu.IPUModel().create_device() for _ in range(2))
    graph, program = heat.build(device.target, heat.STEPS)
    return runs_that_agree(loaded(graph, program, device, checked=True), loaded(graph, program, other))
