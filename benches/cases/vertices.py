"""What a small vertex costs to call, and to add to a graph."""

from collections.abc import Callable

import ipupy as ipu
import numpy as np
from numpy.typing import NDArray

from . import Work, case, loaded, repeated

WIDTH = 16
MILLION = 1_000_000
TARGET = ipu.IPUModel().create_device().target


@ipu.vertex(jit=True)
def jit_add(a: ipu.Input[np.float32], b: ipu.Input[np.float32], out: ipu.Output[np.float32]) -> None:
    for i in range(out.size):
        out[i] = a[i] + b[i]


def add(a: ipu.Input[np.float32], b: ipu.Input[np.float32], out: ipu.Output[np.float32]) -> None:
    np.add(a, b, out)


class Additions:
    """A graph for `count` vertices, each of which adds one row of "a" and "b" into "out"."""

    def __init__(self, count: int) -> None:
        self.graph = ipu.Graph(TARGET)
        self.tiles = np.arange(count) * TARGET.num_tiles // count
        self.step = self.graph.add_compute_set("add")
        self.fields = {
            name: self.graph.add_variable(ipu.FLOAT, (count, WIDTH), name, tiles=self.tiles)
            for name in ("a", "b", "out")
        }

    def in_bulk(self, kind: ipu.Vertex) -> "Additions":
        self.graph.add_vertices(self.step, kind, self.fields, tiles=self.tiles, perf_estimate=WIDTH)
        return self

    def one_at_a_time(self, kind: ipu.Vertex) -> "Additions":
        graph, step, (a, b, out) = self.graph, self.step, self.fields.values()
        for i, tile in enumerate(self.tiles.tolist()):
            graph.add_vertex(
                step, kind, {"a": a[i], "b": b[i], "out": out[i]}, tile=tile, perf_estimate=WIDTH
            )
        return self

    def checked_engine(self, steps: int = 1) -> tuple[ipu.Engine, NDArray[np.float32]]:
        """It has run once, and agreed with NumPy. The array holds a, b and the sum, each of them flat."""
        arrays = np.random.default_rng(0).random((3, self.tiles.size * WIDTH), np.float32)
        a, b, out = arrays
        self.graph.create_host_write("a", self.fields["a"])
        self.graph.create_host_write("b", self.fields["b"])
        self.graph.create_host_read("out", self.fields["out"])
        program = ipu.Repeat(steps, ipu.Execute(self.step))
        engine = loaded(self.graph, program, ipu.IPUModel().create_device())
        engine.write_tensor("a", a)
        engine.write_tensor("b", b)
        engine.run()
        np.testing.assert_array_equal(engine.read_tensor("out").ravel(), np.add(a, b, out))
        return engine, arrays


@case("np.add on 16 floats", at_most=0.33)
def superstep_of_6_vertices() -> tuple[Work, Work]:
    steps = 200_000
    engine, arrays = Additions(6).in_bulk(jit_add).checked_engine(steps)

    def peer() -> None:
        # Locals, so that the loop times little but the call.
        call, (a, b, out) = np.add, arrays[:, :WIDTH]
        for _ in range(steps):
            call(a, b, out)

    return engine.run, peer


@case("a Python loop of calls", at_most=1.5)
def plain_python_vertex() -> tuple[Work, Work]:
    count = TARGET.num_tiles * TARGET.num_worker_contexts
    engine, arrays = Additions(count).in_bulk(ipu.vertex(add)).checked_engine()

    def peer() -> None:
        a, b, out = arrays
        for begin in range(0, out.size, WIDTH):
            end = begin + WIDTH
            add(a[begin:end], b[begin:end], out[begin:end])

    arrays[2] = 0
    peer()
    np.testing.assert_array_equal(engine.read_tensor("out").ravel(), arrays[2])
    return repeated(10, engine.run, peer)


def slicing_loop(build: Callable[[], Additions]) -> Work:
    """The peer of building a graph, once that graph has been seen to work."""
    _, arrays = build().checked_engine()

    def peer() -> None:
        a, b, out = arrays
        for begin in range(0, out.size, WIDTH):
            end = begin + WIDTH
            _ = a[begin:end], b[begin:end], out[begin:end]

    return peer


@case("a Python loop of slices", at_most=2.0, rounds=3)
def million_vertices_in_bulk() -> tuple[Work, Work]:
    def build() -> Additions:
        return Additions(MILLION).in_bulk(jit_add)

    def build_and_compile() -> ipu.Engine:
        additions = build()
        return ipu.Engine(additions.graph, ipu.Execute(additions.step))

    return build_and_compile, slicing_loop(build)


@case("a Python loop of slices", at_most=5.0, rounds=3)
def million_vertices_one_by_one() -> tuple[Work, Work]:
    def build() -> Additions:
        return Additions(MILLION).one_at_a_time(jit_add)

    return build, slicing_loop(build)
