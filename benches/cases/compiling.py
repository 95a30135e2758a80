"""How long it takes to build and compile, on a full chip."""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import ipupy as ipu
import numpy as np
from ipupy import ops

from . import CASES, Work, WorstCase, case

ROWS, COLUMNS = 1400, 1440
RUNS = 10
LEAST_SECONDS = 0.1
BIAS_ADDS, BIAS_SHAPE = 2000, (128, 768)

# Adds a linearly mapped variable of a shape.
Variable = Callable[[int, int], ipu.Tensor]

# Each gives a matrix of ROWS x COLUMNS, which is 2 million elements.
VIEWS: dict[str, Callable[[Variable], ipu.Tensor]] = {
    "plain": lambda new: new(ROWS, COLUMNS),
    "transposed": lambda new: new(COLUMNS, ROWS).T,
    "reversed": lambda new: new(ROWS, COLUMNS)[::-1, ::-1],
    "strided": lambda new: new(ROWS, 2 * COLUMNS)[:, ::2],
    "broadcast row": lambda new: new(1, COLUMNS).broadcast(ROWS, 0),
    "broadcast column": lambda new: new(ROWS, 1).broadcast(COLUMNS, 1),
    "concatenated": lambda new: ipu.concat([new(ROWS, COLUMNS // 4) for _ in range(4)], 1),
}


class Builder(NamedTuple):
    graph: ipu.Graph
    program: ipu.Sequence
    type: ipu.Type

    def variable(self, *shape: int) -> ipu.Tensor:
        t = self.graph.add_variable(self.type, shape)
        self.graph.map_linearly(t)
        return t


# Each appends one operation on a view to the builder's program.
Operation = Callable[[Builder, ipu.Tensor], object]

OPERATIONS: dict[str, Operation] = {
    "neg": lambda b, t: ops.neg(b.graph, t, b.program),
    "add": lambda b, t: ops.add(b.graph, b.variable(ROWS, COLUMNS), t, b.program),
    "sum_axis_0": lambda b, t: ops.reduce(b.graph, t, [0], "add", b.program),
    "sum_axis_1": lambda b, t: ops.reduce(b.graph, t, [1], "add", b.program),
    "sum_all": lambda b, t: ops.reduce(b.graph, t, [0, 1], "add", b.program),
    "matmul_left": lambda b, t: ops.matmul(b.graph, t, b.variable(COLUMNS, 128), b.program),
    "matmul_right": lambda b, t: ops.matmul(b.graph, b.variable(128, ROWS), t, b.program),
    "copy": lambda b, t: b.program.add(ipu.Copy(t, b.variable(ROWS, COLUMNS))),
}


def compiling_beside_running(operation: Operation, view: str, type: ipu.Type) -> tuple[float, float]:
    """The seconds to build and compile, and the seconds that this is allowed."""
    device = ipu.IPUModel().create_device()
    began = time.perf_counter()
    builder = Builder(ipu.Graph(device), ipu.Sequence(), type)
    operation(builder, VIEWS[view](builder.variable))
    engine = ipu.Engine(builder.graph, builder.program)
    compiling = time.perf_counter() - began
    engine.load(device)
    # The first run touches new pages, which would make the allowance too generous.
    engine.run()
    began = time.perf_counter()
    for _ in range(RUNS):
        engine.run()
    return compiling, max(time.perf_counter() - began, LEAST_SECONDS)


def register_operations() -> None:
    for name, operation in OPERATIONS.items():
        variants = {
            f"{view}, {type.name}": functools.partial(compiling_beside_running, operation, view, type)
            for view in VIEWS
            for type in (ipu.FLOAT, ipu.HALF)
        }
        CASES.append(WorstCase(f"compile_{name}", variants, f"{RUNS} runs or 100 ms", target=1, rounds=3))


register_operations()


def bias_adds(graph: ipu.Graph, count: int) -> ipu.Program:
    """Adds the row "bias" to the matrix "in" `count` times, each into a new tensor. The last one is "out"."""
    builder = Builder(graph, ipu.Sequence(), ipu.HALF)
    t, bias = builder.variable(*BIAS_SHAPE), builder.variable(BIAS_SHAPE[1])
    graph.create_host_write("in", t)
    graph.create_host_write("bias", bias)
    for _ in range(count):
        t = ops.add(graph, t, bias, builder.program)
    graph.create_host_read("out", t)
    return builder.program


@case("NumPy's adds in half", at_most=2, rounds=3)
def compile_bias_adds() -> tuple[Work, Work]:
    device, random = ipu.IPUModel().create_device(), np.random.default_rng(0)
    start, bias = (random.normal(size=shape).astype(np.float16) for shape in (BIAS_SHAPE, BIAS_SHAPE[1]))

    def build_and_compile() -> ipu.Engine:
        graph = ipu.Graph(device)
        return ipu.Engine(graph, bias_adds(graph, BIAS_ADDS), allow_out_of_memory=True)

    def add_with_numpy() -> np.ndarray:
        total = start
        for _ in range(BIAS_ADDS):
            total = total + bias
        return total

    engine = build_and_compile()
    engine.load(device)
    engine.write_tensor("in", start)
    engine.write_tensor("bias", bias)
    engine.run()
    np.testing.assert_array_equal(engine.read_tensor("out"), add_with_numpy())
    return build_and_compile, add_with_numpy
