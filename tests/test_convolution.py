"""Convolution and pooling against NumPy, on seeded random shapes, in both modes."""

import ipupy as ipu
import numpy as np
import pytest
import windows
from helpers import F32, Rig, same
from ipupy import ops


def random_slide(random, rank):
    kernel = random.integers(1, 5, rank)
    # The padding may well exceed the kernel.
    slide = {
        "stride": random.integers(1, 4, rank).tolist(),
        "padding": [tuple(pair) for pair in random.choice([0, 0, 1, 2, 6], (rank, 2)).tolist()],
        "dilation": random.integers(1, 3, rank).tolist(),
    }
    field = (kernel - 1) * slide["dilation"] + random.integers(1, [30, 12, 5][rank - 1], rank)
    return field.tolist(), kernel.tolist(), slide


def in_both_modes(rig, tensors):
    fast = rig.run(read=tensors)
    for ours, checked in zip(fast, rig.run(read=tensors, checked=True), strict=True):
        same(ours, checked)
    return fast


def close(actual, expected, dtype):
    tolerance = 1e-5 if dtype == F32 else 4e-3
    np.testing.assert_allclose(
        actual, expected, atol=tolerance * max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_convolution_and_its_gradients(seed):
    random = np.random.default_rng(seed)
    field, kernel, slide = random_slide(random, 1 + seed % 3)
    dtype, partials = [(F32, F32), (np.float16, F32), (np.float16, np.float16)][seed // 3 % 3]
    groups, inputs, outputs = [(1, 3, 8), (1, 40, 35), (2, 5, 3), (21, 1, 1), (9, 1, 2)][seed % 5]
    rig = Rig(int(random.choice([1, 4, 16, 50])))
    x = random.normal(size=(random.integers(1, 4), groups * inputs, *field)).astype(dtype)
    w = random.normal(size=(groups * outputs, inputs, *kernel)).astype(dtype)
    y = windows.conv(x, w, groups, **slide)
    grad = random.normal(size=y.shape).astype(dtype)
    options = {
        **slide,
        "groups": groups,
        "partials_type": partials,
        "available_memory_proportion": random.choice([0.6, 0.005]),
    }
    if seed % 2:
        tx, tw = rig.data(x), rig.data(w)
    else:
        tx, tw = ops.create_conv_inputs(rig.graph, dtype, x.shape, w.shape, **options)
        rig.graph.set_initial_value(tx, x)
        rig.graph.set_initial_value(tw, w)
    ty = ops.conv(rig.graph, tx, tw, rig.program, **options)
    tg = rig.graph.clone(ty)
    rig.graph.set_initial_value(tg, grad)
    at_x = ops.conv_input_grad(rig.graph, tg, tw, x.shape, rig.program, **options)
    at_w = ops.conv_weight_grad(rig.graph, tg, tx, w.shape, rig.program, **options)
    for ours, expected in zip(
        in_both_modes(rig, [ty, at_x, at_w]),
        [y, *windows.conv_grads(grad, x, w, groups, **slide)],
        strict=True,
    ):
        close(ours, expected, dtype)


@pytest.mark.parametrize("seed", range(36))
def test_a_pooling_and_its_gradient(seed):
    random = np.random.default_rng(seed)
    field, window, slide = random_slide(random, 1 + seed % 3)
    op, dtype = ["max", "average", "sum"][seed // 3 % 3], [F32, np.float16][seed % 2]
    rig, x = (
        Rig(int(random.choice([1, 7, 40]))),
        random.normal(size=(2, random.choice([1, 5, 37]), *field)).astype(dtype),
    )
    y, grad, at_x = windows.pool_and_grad(
        lambda y: random.normal(size=y.shape).astype(dtype), x, op, window, **slide
    )
    last = x.ndim - 1
    tx = (
        rig.data(x)
        if seed % 4 < 2
        else rig.data(np.moveaxis(x, 1, last)).dim_shuffle([0, last, *range(1, last)])
    )
    ty = ops.pool(rig.graph, tx, op, window, rig.program, **slide)
    ours = in_both_modes(
        rig, [ty, ops.pool_grad(rig.graph, rig.data(grad), tx, op, window, rig.program, **slide)]
    )
    close(ours[0], y, dtype)
    close(ours[1], at_x, dtype)


@pytest.mark.parametrize("op", ["max", "average"])
@pytest.mark.parametrize("stride", [1, 2, 3, 4])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_pooling_of_few_channels_runs_along_its_rows(is_transposed, stride, op):
    rig, random = Rig(40), np.random.default_rng(stride)
    x = random.integers(-5, 5, (2, 3, 47, 1100)).astype(F32)
    slide = {"stride": (stride, stride), "padding": ((1, 0), (1, 2)), "dilation": (1, 2)}
    y, grad, at_x = windows.pool_and_grad(
        lambda y: random.normal(size=y.shape).astype(F32), x, op, (2, 3), **slide
    )
    tx = rig.data(x.swapaxes(2, 3).copy()).dim_shuffle([0, 1, 3, 2]) if is_transposed else rig.data(x)
    ty = ops.pool(rig.graph, tx, op, (2, 3), rig.program, **slide)
    ours = in_both_modes(
        rig, [ty, ops.pool_grad(rig.graph, rig.data(grad), tx, op, (2, 3), rig.program, **slide)]
    )
    close(ours[0], y, F32)
    close(ours[1], at_x, F32)


@pytest.mark.parametrize(
    ("x", "w", "options", "message"),
    [
        ((1, 6, 8), (4, 2, 3), {"groups": 4}, "6 input channels into 4 groups"),
        ((1, 6, 8), (4, 5, 3), {}, "weights for 5 input channels"),
        ((1, 6, 8), (4, 6, 5), {"dilation": 2}, "spans 9 .* only 8"),
        ((1, 6, 8), (4, 6, 3), {"stride": 0}, "stride of 0"),
        ((1, 6, 8), (4, 6, 3), {"stride": (1, 2)}, "2 entries, but the field has 1"),
        ((6, 8), (4, 6), {}, "one to three axes"),
    ],
)
def test_a_shape_that_makes_no_sense_is_refused_with_its_numbers(x, w, options, message):
    with pytest.raises(ValueError, match=message):
        ops.create_conv_inputs(Rig().graph, ipu.FLOAT, x, w, **options)


def test_a_convolution_without_channels_gives_zeros():
    rig = Rig()
    x, w = ops.create_conv_inputs(rig.graph, ipu.FLOAT, (2, 0, 5), (3, 0, 2))
    same(rig.run(read=ops.conv(rig.graph, x, w, rig.program)), np.zeros((2, 3, 4), F32))
