"""Tests are tiny programs, fed to these helpers."""

import itertools
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import ipupy as ipu
import numpy as np

F32 = np.float32
SDK = Path(ipu.__file__).with_name("_sdk")
# CI installs both compilers, so it leaves neither out.
COMPILERS = [name for name in ("g++", "clang++") if shutil.which(name) or os.environ.get("CI")]


class Rig:
    """A small device and a graph for it, with short ways to get data in and out."""

    def __init__(self, tiles=4, chip="ipu2", replicas=None, accurate_half=False, **attributes):
        attributes.setdefault("num_ipus", replicas or 1)
        self.model = ipu.IPUModel(chip, tiles_per_ipu=tiles, **attributes)
        self.device = self.model.create_device(accurate_half=accurate_half)
        self.graph = ipu.Graph(self.device, replicas)
        self.program = ipu.Sequence()
        self.engine = None
        self.reads = itertools.count()

    def variable(self, shape, tiles=0, name="", type=ipu.FLOAT):
        return self.graph.add_variable(type, shape, name, tiles=tiles)

    def data(self, values, tiles=None, name=""):
        """A variable with initial values. Without `tiles` it is spread over all of them."""
        values = np.asarray(values)
        t = self.variable(values.shape, tiles, name, values.dtype)
        if tiles is None:
            self.graph.map_linearly(t, min_elements_per_tile=0)
        self.graph.set_initial_value(t, values)
        return t

    def step(self, kind, *vertices, name="step", estimate=None):
        """An Execute of vertices, each given as (tile, fields)."""
        cs = self.graph.add_compute_set(name)
        for tile, fields in vertices:
            self.graph.add_vertex(cs, kind, fields, tile=tile, perf_estimate=estimate)
        return ipu.Execute(cs)

    def compile(self, *programs, **options):
        self.engine = ipu.Engine(self.graph, ipu.Sequence(self.program, *programs), **options)
        return self.engine

    def load(self, *programs, **options):
        self.compile(*programs, **options).load(self.device)
        return self.engine

    def run(self, *programs, read=(), **options):
        """Runs the programs, and returns the values of `read`: a tensor, or a list of them."""
        tensors = [read] if isinstance(read, ipu.Tensor) else read
        handles = [f"read {next(self.reads)}" for _ in tensors]
        for handle, t in zip(handles, tensors, strict=True):
            self.graph.create_host_read(handle, t)
        self.load(*programs, **options).run()
        values = [self.engine.read_tensor(handle) for handle in handles]
        return values[0] if isinstance(read, ipu.Tensor) else values

    def estimate(self, *programs):
        return self.compile(*programs).estimate()


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=isinstance(expected, np.ndarray))


def python(source, *arguments, timeout=120, **options):
    """Runs a script in a new process, which can import these helpers."""
    header = f"import sys; sys.path.insert(0, {__file__.rpartition('/')[0]!r}); from helpers import *\n"
    command = [sys.executable, "-c", header + textwrap.dedent(source), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **options)


@ipu.vertex
def double(x: ipu.Input[F32], y: ipu.Output[F32]):
    y[...] = 2 * x.reshape(y.shape)


@ipu.vertex
def increment(x: ipu.InOut[np.int32]):
    x += 1


@ipu.vertex
def below(x: ipu.Input[np.int32], limit: int, flag: ipu.Output[np.bool_]):
    flag[...] = x < limit


@ipu.vertex
def look(x: ipu.Input[F32]):
    pass


@ipu.vertex
def idle():
    pass
