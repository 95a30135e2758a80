"""Compares chips, precisions and batch sizes for an ONNX model, and plots the result in size_a_model.html.

    python size_a_model.py [MODEL.onnx [NAME=N ...]]

The first dimension of the model's first input is the batch, and the arguments set any others. Without a
model, it builds a small convolutional network. It needs the extras `onnx` and `report`.
"""

import sys
from itertools import product

import ipupy as ipu
import numpy as np
import onnx
import plotly.graph_objects as go
from ipupy.onnx import Session
from onnx import helper, numpy_helper

# Only the C600 has fp8 units.
SETTINGS = [*product(["ipu1", "ipu2"], [None, "half"]), ("bow", "half"), ("ipu21", "fp8")]
BATCHES = [1, 8, 64, 512]


def small_network() -> onnx.ModelProto:
    random, nodes, weights, x = np.random.default_rng(0), [], [], "image"
    for layer, (inputs, outputs) in enumerate([(3, 32), (32, 64), (64, 128)]):
        weights.append(
            numpy_helper.from_array(
                random.normal(0, 0.1, (outputs, inputs, 3, 3)).astype(np.float32), f"w{layer}"
            )
        )
        nodes.append(
            helper.make_node("Conv", [x, f"w{layer}"], [f"conv{layer}"], pads=[1] * 4, strides=[2, 2])
        )
        nodes.append(helper.make_node("Relu", [f"conv{layer}"], [x := f"relu{layer}"]))
    nodes.append(helper.make_node("GlobalAveragePool", [x], ["features"]))
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 32, 32])
    features = helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, ["batch", 128, 1, 1])
    return helper.make_model(helper.make_graph(nodes, "small", [image], [features], weights))


def main(path: str | None = None, *assignments: str) -> None:
    model = onnx.load(path) if path else small_network()
    others = {name: int(length) for name, length in (each.split("=") for each in assignments)}
    batch_dim = model.graph.input[0].type.tensor_type.shape.dim[0]
    figure = go.Figure(
        layout={
            "xaxis": {"title": "Latency (ms)", "type": "log"},
            "yaxis": {"title": "Items a second", "type": "log"},
        }
    )
    print(f"{'Chip':<7}{'Precision':<10}{'Batch':>6}{'Latency (ms)':>14}{'Items/s':>12}{'Peak (KiB)':>12}")
    for chip, precision in SETTINGS:
        latencies, rates, labels = [], [], []
        for batch in BATCHES if batch_dim.dim_param else [batch_dim.dim_value]:
            dims = others | {batch_dim.dim_param: batch} if batch_dim.dim_param else others
            row = f"{chip:<7}{precision or 'as given':<10}{batch:>6}"
            try:
                session = Session(model, chip, dims=dims, precision=precision)
            except ipu.TileMemoryError:
                print(f"{row}  does not fit")
                break
            speed, peak = session.speed(), session.memory.peak_bytes.max() / 1024
            latencies.append(speed.latency_seconds * 1e3)
            rates.append(speed.micro_batches_per_second * batch)
            labels.append(f"batch {batch}")
            print(f"{row}{latencies[-1]:>14.3f}{rates[-1]:>12,.0f}{peak:>12.0f}")
        figure.add_scatter(x=latencies, y=rates, text=labels, name=f"{chip}, {precision or 'as given'}")
    figure.write_html("size_a_model.html")


if __name__ == "__main__":
    main(*sys.argv[1:])
