"""Run by installs.sh where there is only the wheel and NumPy: no numba, and no compiler."""

import importlib.util
import shutil

import ipupy as ipu
import numpy as np
from ipupy import ops

assert importlib.util.find_spec("numba") is None
assert not any(map(shutil.which, ["cc", "c++", "rustc"]))


@ipu.vertex
def double(x: ipu.InOut[np.float32]):
    x *= 2


data = np.arange(64, dtype=np.float32).reshape(8, 8)
device = ipu.IPUModel().create_device()
graph = ipu.Graph(device)
x = graph.add_variable(ipu.FLOAT, data.shape, "x", tiles=np.arange(8))
graph.set_initial_value(x, data)
step = graph.add_compute_set("double")
graph.add_vertices(step, double, {"x": x}, tiles=np.arange(8))
program = ipu.Sequence(ipu.Execute(step))
graph.create_host_read("sums", ops.reduce(graph, ops.matmul(graph, x, x, program), 0, "add", program))
engine = ipu.Engine(graph, program)
engine.load(device)
engine.run()
np.testing.assert_array_equal(engine.read_tensor("sums"), (4 * data @ data).sum(0))
print("Plain vertices and operations run.")
