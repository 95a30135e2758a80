"""Models for the tests of ipupy.onnx, and onnxruntime's values for them."""

from math import prod
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

LIGHT_MODELS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def peer(model, feed):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def assert_near(found, expected, share=1e-4):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max(initial=0))


def light_model(name):
    """One of the onnx package's networks without its last Softmax, and with random weights for its constant
    ones.
    """
    model, random = onnx.load(LIGHT_MODELS / f"light_{name}.onnx"), np.random.default_rng(0)
    graph = model.graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "ConstantOfShape":
            shape = constants[node.input[0]].tolist()
            noise = random.random(shape, np.float32) - 0.5
            # A vector may be a variance, so it is positive.
            weights = noise * (12 / prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.5 + 0.2 * noise
            graph.initializer.append(numpy_helper.from_array(weights, node.output[0]))
            graph.node.remove(node)
    if graph.node[-1].op_type == "Softmax":
        graph.output[0].name = graph.node.pop().input[0]
    model.ir_version = max(model.ir_version, 4)
    return model
