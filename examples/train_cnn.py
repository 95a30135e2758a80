"""Trains a small convolutional network on handwritten digits, in HALF with stochastic rounding.

Most updates are smaller than the gap between two halves, so rounding to nearest would lose them. Stochastic
rounding keeps them on average. It needs scikit-learn, for the data. An argument sets the epochs.
"""

import sys

import ipupy as ipu
import numpy as np
from ipupy import ops
from sklearn.datasets import load_digits

BATCH, CHANNELS, CLASSES = 32, 16, 10
RATE = 0.15
TEST_IMAGES = 10 * BATCH


def main(epochs: int = 8) -> None:
    random, digits = np.random.default_rng(0), load_digits()
    order = random.permutation(len(digits.images))
    images, labels = (
        (digits.images[order, None] / 16).astype(np.float16),
        digits.target[order].astype(np.uint32),
    )
    batches = (len(images) - TEST_IMAGES) // BATCH

    device = ipu.IPUModel("ipu2", tiles_per_ipu=64).create_device()
    graph = ipu.Graph(device)
    x, kernels = ops.create_conv_inputs(graph, ipu.HALF, (BATCH, 1, 8, 8), (CHANNELS, 1, 3, 3), padding=1)
    _, dense = ops.create_matmul_inputs(graph, ipu.HALF, (BATCH, CHANNELS * 16), (CHANNELS * 16, CLASSES))
    y = graph.add_variable(ipu.UNSIGNED_INT, BATCH, "labels", tiles=0)
    graph.set_initial_value(kernels, random.normal(0, 0.4, kernels.shape))
    graph.set_initial_value(dense, random.normal(0, 0.05, dense.shape))

    forward = ipu.Sequence(ipu.Copy(graph.add_host_to_device_fifo("images", ipu.HALF, x.size), x))
    features = ops.relu(graph, ops.conv(graph, x, kernels, forward, padding=1), forward)
    pooled = ops.pool(graph, features, "max", 2, forward, stride=2)
    flat = pooled.reshape(BATCH, -1)
    logits = ops.matmul(graph, flat, dense, forward)

    step = ipu.Sequence(
        forward, ipu.Copy(graph.add_host_to_device_fifo("labels", ipu.UNSIGNED_INT, BATCH), y)
    )
    _, at_logits = ops.softmax_cross_entropy(graph, logits, y, step)
    at_pooled = ops.matmul(graph, at_logits, dense.T, step).reshape(pooled.shape)
    at_features = ops.pool_grad(graph, at_pooled, features, "max", 2, step, stride=2)
    at_conv = ops.activation_grad(graph, features, at_features, "relu", step)
    at_kernels = ops.conv_weight_grad(graph, at_conv, x, kernels.shape, step, padding=1)
    ops.matmul_acc(graph, dense, flat.T, at_logits, step, scale=-RATE / BATCH)
    ops.scaled_add(graph, kernels, at_kernels, -RATE / BATCH, step)

    train, test = ipu.Sequence(), ipu.Sequence(forward)
    ipu.set_stochastic_rounding(graph, train, True)
    train.add(ipu.Repeat(epochs * batches, step))
    guesses = ops.arg_max(graph, logits, 1, test)
    test.add(ipu.Copy(guesses, graph.add_device_to_host_fifo("guesses", ipu.UNSIGNED_INT, BATCH)))

    engine = ipu.Engine(graph, [train, ipu.Repeat(TEST_IMAGES // BATCH, test)])
    engine.load(device)
    # A stream goes round its array, so each pass over these is an epoch.
    engine.connect_stream("images", images[: batches * BATCH])
    engine.connect_stream("labels", labels[: batches * BATCH])
    engine.run(0)
    profile, guessed = engine.profile(), np.empty(TEST_IMAGES, np.uint32)
    engine.connect_stream("images", images[-TEST_IMAGES:])
    engine.connect_stream("guesses", guessed)
    engine.run(1)

    accuracy, peak = (guessed == labels[-TEST_IMAGES:]).mean(), profile.memory.peak_bytes
    print(f"{accuracy:.1%} of {TEST_IMAGES} unseen images are right after {epochs} epochs.")
    print(f"Training is predicted to take {epochs * batches * BATCH / profile.seconds:,.0f} images a second.")
    print(f"The fullest tile is tile {peak.argmax()}, with {peak.max():,} bytes.")
    assert accuracy >= (0.95 if epochs >= 8 else 0.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
