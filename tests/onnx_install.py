"""Run by installs.sh with the extra `onnx`. It saves a small model at the given path, and runs it."""

import sys

import numpy as np
import onnx
from ipupy.onnx import Session

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
layer (float[4, 8] x) => (float[4, 2] y) {
    product = MatMul(x, weights)
    y = Relu(product)
}
"""

x = np.arange(32, dtype=np.float32).reshape(4, 8) - 16
weights = np.arange(16, dtype=np.float32).reshape(8, 2)
model = onnx.parser.parse_model(MODEL)
model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
onnx.save(model, sys.argv[1])

[y] = Session(sys.argv[1]).run(None, {"x": x})
np.testing.assert_array_equal(y, np.maximum(x @ weights, 0))
print("An ONNX model runs.")
