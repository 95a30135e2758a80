"""Layers of networks beside onnxruntime, and a look-up beside NumPy."""

from collections.abc import Callable

import ipupy as ipu
import numpy as np
import onnxruntime
from ipupy import ops
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from . import Work, case, loaded, repeated, wait

RANDOM = np.random.default_rng(0)
BATCH = 4

# The side of the field, the input and output channels, the side of the kernel, and the stride.
Layer = tuple[int, int, int, int, int]


def resnet_50() -> list[Layer]:
    layers, side, channels = [(224, 3, 64, 7, 2)], 56, 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            layers += [(side, channels, 4 * width, 1, stride)] * (block == 0)
            layers += [(side, channels, width, 1, 1), (side, width, width, 3, stride)]
            side, channels = side // stride, 4 * width
            layers.append((side, width, channels, 1, 1))
    return layers


def floats(*shape: int) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32)


def peer(
    operator: str, x: NDArray[np.float32], *weights: NDArray[np.float32], **attributes: object
) -> Callable[[], NDArray[np.float32]]:
    constants = [numpy_helper.from_array(each, "w") for each in weights]
    node = helper.make_node(operator, ["x", *(each.name for each in constants)], ["y"], **attributes)
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in [("x", x.shape), ("y", None)]
    )
    graph = helper.make_graph([node], operator, *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    # Each session has threads of its own, which would otherwise spin while the next one works.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": x})[0]


def add_conv(
    graph: ipu.Graph, program: ipu.Sequence, layer: Layer, groups: int = 1
) -> tuple[ipu.Tensor, ...]:
    side, inputs, outputs, kernel, stride = layer
    shapes = (BATCH, inputs, side, side), (outputs, inputs // groups, kernel, kernel)
    x, w = ops.create_conv_inputs(
        graph, ipu.FLOAT, *shapes, stride=stride, padding=kernel // 2, groups=groups
    )
    return x, w, ops.conv(graph, x, w, program, stride=stride, padding=kernel // 2, groups=groups)


def convolutions(layers: list[Layer], groups: int = 1) -> tuple[Work, Work]:
    device = ipu.IPUModel().create_device()
    graph, program, peers = ipu.Graph(device), ipu.Sequence(), []
    for number, layer in enumerate(layers):
        x, w, y = add_conv(graph, program, layer, groups)
        arrays = floats(*x.shape), floats(*w.shape)
        graph.set_initial_value(x, arrays[0])
        graph.set_initial_value(w, arrays[1])
        graph.create_host_read(str(number), y)
        peers.append(peer("Conv", *arrays, strides=[layer[4]] * 2, pads=[layer[3] // 2] * 4, group=groups))
    engine = loaded(graph, program, device, allow_out_of_memory=True)
    engine.run()
    for number, run in enumerate(peers):
        np.testing.assert_allclose(engine.read_tensor(str(number)), run(), atol=2e-3)
    return engine.run, lambda: [run() for run in peers]


@case("onnxruntime", at_most=1.5, rounds=7)
def resnet_convolutions() -> tuple[Work, Work]:
    return convolutions(resnet_50())


@case("one run of them", at_most=10, rounds=3)
def planning_convolutions() -> tuple[Work, Work]:
    def plan() -> None:
        graph, program = ipu.Graph(ipu.IPUModel().create_device()), ipu.Sequence()
        for layer in resnet_50():
            add_conv(graph, program, layer)
        ipu.Engine(graph, program, allow_out_of_memory=True)

    return plan, convolutions(resnet_50())[0]


@case("onnxruntime", at_most=3)
def depthwise_convolution() -> tuple[Work, Work]:
    return repeated(10, *convolutions([(112, 32, 32, 3, 1)], groups=32))


@case("onnxruntime", at_most=3)
def max_pooling() -> tuple[Work, Work]:
    device, values = ipu.IPUModel().create_device(), floats(BATCH, 32, 112, 112)
    graph, program = ipu.Graph(device), ipu.Sequence()
    x, _ = ops.create_conv_inputs(graph, ipu.FLOAT, values.shape, (1, 32, 1, 1))
    graph.set_initial_value(x, values)
    graph.create_host_read("y", ops.pool(graph, x, "max", 3, program, stride=2, padding=1))
    engine, theirs = (
        loaded(graph, program, device),
        peer("MaxPool", values, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    )
    engine.run()
    np.testing.assert_array_equal(engine.read_tensor("y"), theirs())
    return repeated(10, engine.run, theirs)


@case("np.take, plus a third of a millisecond", at_most=3)
def embedding_look_up() -> tuple[Work, Work]:
    device, values, rows = (
        ipu.IPUModel().create_device(),
        floats(100_000, 128),
        RANDOM.integers(0, 100_000, 4096, np.uint32),
    )
    graph, program = ipu.Graph(device), ipu.Sequence()
    table, indices = (
        ops.create_embedding_table(graph, ipu.FLOAT, values.shape, rows.size),
        graph.add_variable(rows.dtype, rows.shape),
    )
    graph.map_linearly(indices)
    graph.set_initial_value(table, values)
    graph.set_initial_value(indices, rows)
    graph.create_host_read("found", ops.multi_slice(graph, table, indices, program))
    engine = loaded(graph, program, device)
    engine.run()
    np.testing.assert_array_equal(engine.read_tensor("found"), values[rows])
    return repeated(10, engine.run, lambda: (np.take(values, rows, 0), wait(1e-3 / 3)))
