"""Normalisations against NumPy, and their gradients against finite differences."""

import numpy as np
import pytest
from helpers import F32, Rig
from ipupy import ops

SHAPE = (3, 6, 5, 4)
MEAN, VARIANCE = np.linspace(-1, 1, 6, dtype=F32), np.linspace(1, 2, 6, dtype=F32)


def reference(kind, x, gamma, beta):
    def whitened(x, axes):
        return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)

    if kind == "layer":
        return whitened(x, -1) * gamma + beta
    if kind == "rms":
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gamma
    white = {
        "group": whitened(x.reshape(3, 2, -1), -1).reshape(x.shape),
        "batch": whitened(x, (0, 2, 3)),
        "given": (x - MEAN[:, None, None]) / np.sqrt(VARIANCE[:, None, None] + 1e-5),
    }[kind]
    return white * gamma[:, None, None] + beta[:, None, None]


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("kind", ["layer", "rms", "group", "batch", "given"])
def test_a_normalisation_and_its_gradients(kind, checked):
    random, rig = np.random.default_rng(0), Rig(7)
    channels = 4 if kind in ("layer", "rms") else 6
    x, gamma, beta, grad = (
        random.normal(size=shape).astype(F32) for shape in (SHAPE, channels, channels, SHAPE)
    )
    x += 5
    name = "batch" if kind == "given" else kind
    options = {"mean": rig.data(MEAN), "variance": rig.data(VARIANCE)} if kind == "given" else {}
    inputs = [rig.data(x), *[2] * (kind == "group"), rig.data(gamma)]
    y = getattr(ops, f"{name}_norm")(
        rig.graph, *inputs, *[rig.data(beta)] * (kind != "rms"), rig.program, **options
    )
    grads = getattr(ops, f"{name}_norm_grad")(rig.graph, rig.data(grad), *inputs, rig.program, **options)
    y, *grads = rig.run(read=[y, *grads], checked=checked)
    exact = [each.astype(np.float64) for each in (x, gamma, beta)]
    np.testing.assert_allclose(y, reference(kind, *exact), atol=1e-5)
    for index, ours in enumerate(grads):
        step = 1e-6 * random.normal(size=ours.shape)
        losses = [
            (reference(kind, *exact[:index], exact[index] + sign * step, *exact[index + 1 :]) * grad).sum()
            for sign in (1, -1)
        ]
        assert (ours * step).sum() == pytest.approx((losses[0] - losses[1]) / 2, rel=1e-3)


def test_groups_have_to_divide_the_channels():
    rig = Rig()
    x, gamma = rig.variable(SHAPE), rig.variable(6)
    with pytest.raises(ValueError, match="6 channels into 4 groups"):
        ops.group_norm(rig.graph, x, 4, gamma, gamma, rig.program)


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(
    ("shape", "dim"), [((7,), 0), ((5000,), 0), ((3, 1100, 2), 1), ((40, 9), -1), ((40, 700), 0), ((0, 3), 1)]
)
@pytest.mark.parametrize("dtype", [F32, np.float16, np.int32, np.int8])
def test_running_sums(shape, dim, dtype, checked):
    rig, x = Rig(16), np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)
    ours = rig.run(read=ops.cumsum(rig.graph, rig.data(x.T).T, dim, rig.program), checked=checked)
    np.testing.assert_array_equal(ours, np.cumsum(x, dim, np.int64).astype(dtype), strict=True)
