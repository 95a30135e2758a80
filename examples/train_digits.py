"""Trains a small network on scikit-learn's digits: four replicas, streamed batches and an all-reduce.

An argument sets the number of epochs.
"""

import sys

import ipupy as ipu
import numpy as np
from ipupy import gcl, ops
from sklearn.datasets import load_digits

REPLICAS, BATCH, HIDDEN, EPOCHS, RATE = 4, 16, 96, 25, 0.3
TRAINING, TESTING = 1408, 388  # Whole batches, and whole shares.


def main(epochs: int = EPOCHS) -> None:
    random, digits = np.random.default_rng(0), load_digits()
    order = random.permutation(len(digits.data))
    # A constant last pixel stands in for the first layer's bias.
    images, labels = np.c_[digits.data / 16, np.ones(len(order))][order], digits.target[order]

    device = ipu.IPUModel(num_ipus=REPLICAS).create_device()
    graph, step, test = ipu.Graph(device, REPLICAS), ipu.Sequence(), ipu.Sequence()
    x, first = ops.create_matmul_inputs(graph, ipu.FLOAT, (BATCH, 65), (65, HIDDEN), names=("x", "first"))
    _, second = ops.create_matmul_inputs(
        graph, ipu.FLOAT, (BATCH, HIDDEN), (HIDDEN, 10), names=("", "second")
    )
    for weights in first, second:
        graph.set_initial_value(weights, random.normal(0, np.sqrt(2 / len(weights)), weights.shape))
    y = graph.add_variable(ipu.INT, BATCH, "y", tiles=0)

    def forward(x: ipu.Tensor, prog: ipu.Sequence) -> tuple[ipu.Tensor, ipu.Tensor]:
        hidden = ops.relu(graph, ops.matmul(graph, x, first, prog, name="layer 1"), prog)
        return hidden, ops.matmul(graph, hidden, second, prog, name="layer 2")

    step.add(ipu.Copy(graph.add_host_to_device_fifo("images", ipu.FLOAT, x.num_elements), x))
    step.add(ipu.Copy(graph.add_host_to_device_fifo("labels", ipu.INT, BATCH), y))
    hidden, logits = forward(x, step)
    _, error = ops.softmax_cross_entropy(graph, logits, y, step, name="loss")
    hidden_error = ops.relu_grad(graph, hidden, ops.matmul(graph, error, second.T, step, name="back"), step)
    gradients = [
        ops.matmul(graph, a.T, b, step, name="gradient") for a, b in [(x, hidden_error), (hidden, error)]
    ]
    mean = gcl.all_reduce_cross_replica(graph, ipu.concat([g.flatten() for g in gradients]), "mean", step)
    everything = ipu.concat([first.flatten(), second.flatten()])
    ops.map(graph, lambda w, g: w - RATE / BATCH * g, [everything, mean], step, out=everything, name="update")

    unseen = graph.add_variable(ipu.FLOAT, (TESTING // REPLICAS, 65), "unseen")
    graph.map_linearly(unseen)
    graph.create_host_write("unseen", unseen)
    graph.create_host_read("guesses", ops.arg_max(graph, forward(unseen, test)[1], 1, test))

    engine = ipu.Engine(
        graph, {"train": ipu.Repeat(epochs * TRAINING // (REPLICAS * BATCH), step), "test": test}
    )
    engine.load(device)
    engine.connect_stream("images", images[:TRAINING])
    engine.connect_stream("labels", labels[:TRAINING])
    engine.run("train")
    print(engine.profile())
    engine.write_tensor("unseen", images[-TESTING:].reshape(REPLICAS, -1, 65))
    engine.run("test")
    accuracy = np.mean(engine.read_tensor("guesses").ravel() == labels[-TESTING:])
    print(f"\n{accuracy:.1%} right, of {TESTING} images that it did not train on.")
    assert accuracy >= (0.95 if epochs >= EPOCHS else 0.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
