"""The built-in operations, on a full chip."""

from collections.abc import Callable
from functools import partial

import ipupy as ipu
import numba
import numpy as np
from ipupy import gcl, ops
from numpy.typing import NDArray

from . import CASES, Case, Work, case, loaded, repeated, wait

COUNT = 30_000_000
MATMUL_TARGET = 1.15
RANDOM = np.random.default_rng(0)


def engine_for(operation: Callable[..., ipu.Tensor], *arrays: NDArray[np.floating]) -> ipu.Engine:
    """It has run once. Its result is "out"."""
    device = ipu.IPUModel().create_device()
    graph, program = ipu.Graph(device), ipu.Sequence()
    if operation is ops.matmul:
        tensors = ops.create_matmul_inputs(graph, arrays[0].dtype, *(array.shape for array in arrays))
    else:
        tensors = [graph.add_variable(array.dtype, array.shape) for array in arrays]
    for t, array in zip(tensors, arrays, strict=True):
        if operation is not ops.matmul:
            graph.map_linearly(t)
        graph.set_initial_value(t, array)
    graph.create_host_read("out", operation(graph, *tensors, program))
    # The largest product does not fit on the chip unless its operands are laid out for it.
    engine = loaded(graph, program, device, allow_out_of_memory=True)
    engine.run()
    return engine


@numba.njit(parallel=True)
def plain_triad(a: NDArray[np.float32], b: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for i in numba.prange(a.size):
        out[i] = a[i] + np.float32(3) * b[i]


@numba.njit(parallel=True, fastmath=True)
def plain_sum(a: NDArray[np.float32]) -> float:
    total = np.float32(0)
    for i in numba.prange(a.size):
        total += a[i]
    return total


@case("a two-thread loop", at_most=1.15)
def fused_triad() -> tuple[Work, Work]:
    a, b, out = (RANDOM.random(COUNT, np.float32) for _ in range(3))
    engine = engine_for(lambda graph, a, b, prog: ops.map(graph, lambda a, b: a + 3 * b, [a, b], prog), a, b)
    plain_triad(a, b, out)
    np.testing.assert_array_equal(engine.read_tensor("out"), out)
    return repeated(10, engine.run, lambda: plain_triad(a, b, out))


@case("a two-thread loop", at_most=1.15)
def sum_of_floats() -> tuple[Work, Work]:
    a = RANDOM.random(COUNT, np.float32)
    engine = engine_for(lambda graph, a, prog: ops.reduce(graph, a, 0, "add", prog), a)
    np.testing.assert_allclose(engine.read_tensor("out"), plain_sum(a), rtol=1e-3)
    return repeated(20, engine.run, lambda: plain_sum(a))


@case("NumPy", at_most=1 / 15)
def half_add() -> tuple[Work, Work]:
    a, b = RANDOM.normal(size=(2, COUNT)).astype(np.float16)
    engine, out = engine_for(ops.add, a, b), a + b
    np.testing.assert_array_equal(engine.read_tensor("out"), out)
    return repeated(2, engine.run, lambda: np.add(a, b, out=out))


def matmul_beside_openblas(dtype: type) -> tuple[Work, Work]:
    a, b = RANDOM.random((2, 2048, 2048)).astype(dtype)
    engine, a, b = engine_for(ops.matmul, a, b), a.astype(np.float32), b.astype(np.float32)
    np.testing.assert_allclose(engine.read_tensor("out"), out := a @ b, rtol=max(np.finfo(dtype).eps, 1e-5))
    return repeated(2, engine.run, lambda: np.matmul(a, b, out=out))


@case("NumPy in FLOAT", at_most=1.4)
def matmul_float() -> tuple[Work, Work]:
    return matmul_beside_openblas(np.float32)


@case("NumPy in FLOAT", at_most=1.4)
def matmul_half() -> tuple[Work, Work]:
    return matmul_beside_openblas(np.float16)


def cubed_matmul(side: int, transposed: str) -> tuple[Work, Work]:
    def multiply(graph: ipu.Graph, a: ipu.Tensor, b: ipu.Tensor, prog: ipu.Sequence) -> ipu.Tensor:
        return ops.matmul(graph, a.T if transposed == "a" else a, b.T if transposed == "b" else b, prog)

    def peer() -> None:
        np.matmul(a, b, out=out)
        wait(1e-3 / MATMUL_TARGET)

    a, b = RANDOM.random((2, side, side), np.float32)
    engine = engine_for(multiply, a, b)
    a, b = a.T if transposed == "a" else a, b.T if transposed == "b" else b
    np.testing.assert_allclose(engine.read_tensor("out"), out := a @ b, rtol=1e-5)
    return engine.run, peer


for side in 512, 1024, 2048, 4096:
    for transposed in "none", "a", "b":
        name, set_up = f"matmul_{side}_transposing_{transposed}", partial(cubed_matmul, side, transposed)
        CASES.append(Case(name, set_up, "OpenBLAS, with 1 ms to spare", MATMUL_TARGET, 7))


@case("running it", at_most=3)
def matmul_plan_and_compile() -> tuple[Work, Work]:
    def compile_matmul() -> ipu.Engine:
        graph, program = ipu.Graph(ipu.IPUModel().create_device()), ipu.Sequence()
        ops.matmul(graph, *ops.create_matmul_inputs(graph, ipu.FLOAT, (2048, 2048), (2048, 2048)), program)
        return ipu.Engine(graph, program)

    return compile_matmul, engine_for(ops.matmul, *RANDOM.random((2, 2048, 2048), np.float32)).run


def all_reduce_engine() -> tuple[ipu.Engine, NDArray[np.float32]]:
    """It has run once, on the data returned: 16 replicas of 16 MiB. Its result is "out"."""
    # Small integers sum exactly in any order.
    data = RANDOM.integers(0, 99, (16, 4 << 20)).astype(np.float32)
    device = ipu.IPUModel(num_ipus=16).create_device()
    graph, program = ipu.Graph(device, 16), ipu.Sequence()
    graph.map_linearly(t := graph.add_variable(ipu.FLOAT, data.shape[1]))
    graph.create_host_write("in", t)
    graph.create_host_read("out", gcl.all_reduce_cross_replica(graph, t, "add", program))
    engine = loaded(graph, program, device)
    engine.write_tensor("in", data)
    engine.run()
    return engine, data


@case("a memcpy of all", at_most=2.0)
def all_to_all_1472_tiles_64b() -> tuple[Work, Work]:
    device = ipu.IPUModel().create_device()
    graph, tiles = ipu.Graph(device), np.arange(device.target.num_tiles)
    data = RANDOM.random((tiles.size, tiles.size, 16), np.float32)
    sent, received = (graph.add_variable(ipu.FLOAT, data.shape, tiles=tiles) for _ in range(2))
    graph.create_host_write("in", sent)
    graph.create_host_read("out", received)
    engine, copy = loaded(graph, ipu.Copy(sent.dim_shuffle([1, 0, 2]), received), device), data.copy()
    engine.write_tensor("in", data)
    engine.run()
    np.testing.assert_array_equal(engine.read_tensor("out"), data.transpose(1, 0, 2))
    return repeated(5, engine.run, lambda: np.copyto(copy, data))
