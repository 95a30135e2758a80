"""Functions of the host's that a program calls."""

import ipupy as ipu
import numpy as np
import pytest


def program_that_calls(inputs, outputs, times=1):
    device = ipu.IPUModel(tiles_per_ipu=2).create_device()
    graph = ipu.Graph(device.target)
    x, total = graph.add_variable(ipu.FLOAT, [3], "x"), graph.add_variable(ipu.INT, [1], "total")
    graph.set_tile_mapping(x, 0)
    graph.set_tile_mapping(total, 1)
    graph.set_initial_value(x, [1, 2, 3])
    graph.create_host_read("x", x)
    graph.create_host_read("total", total)
    tensors, formats = [x, total], [(ipu.FLOAT, 3), (ipu.INT, 1)]
    function = graph.add_host_function("f", formats[:inputs], formats[:outputs])
    engine = ipu.Engine(graph, ipu.Repeat(times, ipu.Call(function, tensors[:inputs], tensors[:outputs])))
    engine.load(device)
    return engine


def test_each_call_sees_the_results_of_the_last():
    engine = program_that_calls(1, 2, times=3)
    engine.connect_host_function("f", lambda x: (2 * x, [int(x.sum())]))
    engine.run()
    np.testing.assert_array_equal(engine.read_tensor("x"), [8, 16, 24])
    assert engine.read_tensor("total")[0] == 24


def test_a_function_without_arguments_is_called_each_time():
    engine, calls = program_that_calls(0, 0, times=4), []
    engine.connect_host_function("f", lambda: calls.append(1))
    engine.run()
    assert len(calls) == 4


def test_mistakes_are_named():
    engine = program_that_calls(1, 2)
    with pytest.raises(KeyError, match='no host function "g"'):
        engine.connect_host_function("g", print)
    engine.connect_host_function("f", lambda x: (x,))
    with pytest.raises(ipu.IpuError, match="1 outputs instead of 2"):
        engine.run()
