"""Runs C++ codelets on a full chip, and times a data-dependent loop by counting its instructions."""

from pathlib import Path

import ipupy as ipu
import numpy as np

device = ipu.IPUModel().create_device()
graph = ipu.Graph(device)
graph.add_codelets(Path(__file__).with_name("kernels.cpp"))

tiles = np.arange(graph.target.num_tiles)
values = 1 + np.arange(len(tiles) * 48).reshape(len(tiles), -1)
numbers = graph.add_constant(ipu.UNSIGNED_INT, values, "numbers", tiles=tiles)
steps, largest = graph.clone(numbers, "steps"), graph.add_variable(ipu.UNSIGNED_INT, (), "largest", tiles=0)
count, search = graph.add_compute_set("collatz"), graph.add_compute_set("largest")
graph.add_vertices(count, "Collatz", {"numbers": numbers, "steps": steps}, tiles=tiles)
graph.add_vertex(search, "stats::Largest<unsigned int>", {"rows": steps[:16], "largest": largest}, tile=0)
graph.create_host_read("steps", steps)
graph.create_host_read("largest", largest)

engine = ipu.Engine(graph, ipu.Sequence(ipu.Execute(count), ipu.Execute(search)), count_instructions=True)
engine.load(device)
engine.run()

expected = np.zeros_like(values)
while (values > 1).any():
    expected += values > 1
    values = np.where(values == 1, 1, np.where(values % 2, 3 * values + 1, values // 2))
np.testing.assert_array_equal(engine.read_tensor("steps"), expected)
assert engine.read_tensor("largest") == expected[:16].max()
print(engine.profile())
