import numpy as np
import pytest
import scipy.special
from helpers import F32, same
from ipupy import ops
from numpy.testing import assert_allclose

RANDOM = np.random.default_rng(0)
ACTIVATIONS = {
    "sigmoid": scipy.special.expit,
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "gelu": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
    "gelu_erf": lambda x: x * scipy.special.ndtr(x),
    "swish": lambda x: x * scipy.special.expit(x),
    "softmax": lambda x: scipy.special.softmax(x, -1),
    "scaled_softmax": lambda x: 62000 * scipy.special.softmax(x, -1),
}


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activations_and_their_gradients(rig, kind):
    function, (x, outer) = ACTIVATIONS[kind], RANDOM.uniform(-4, 4, (2, 3, 7)).astype(F32)
    t = rig.data(x)
    y = ops.activation(rig.graph, t, kind, rig.program)
    known = t if kind in ("hard_sigmoid", "gelu", "gelu_erf", "swish") else y
    inner = ops.activation_grad(rig.graph, known, rig.data(outer), kind, rig.program)
    y, inner = rig.run(read=[y, inner], checked=True)
    assert_allclose(y, function(x.astype(float)), rtol=1e-5, atol=1e-6)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = ((function(x + steps) - function(x - steps)) * outer).sum((1, 2)) / 2e-6
    assert_allclose(inner.ravel(), slopes, atol=1e-5 * np.abs(slopes).max())


def test_losses_and_correct_answers(rig):
    p = RANDOM.dirichlet(np.ones(5), 4).astype(F32)
    labels = np.array([p[0].argmax(), p[1].argmin(), -1, p[3].argmax()], np.int32)
    hot, kept = np.arange(5) == labels[:, None], labels >= 0
    t, marks, count = rig.data(p), rig.data(labels), rig.data(np.uint32(10))
    scales = {"deltas_scale": rig.data(F32(3)), "outputs_scale": rig.data(F32(8))}
    squared = ops.loss(rig.graph, t, marks, "sum_squared", rig.program)
    entropy = ops.loss(rig.graph, rig.data(8 * p), marks, "cross_entropy", rig.program, **scales)
    ops.count_correct(rig.graph, t, marks, count, rig.program)
    actual = rig.run(
        read=[*squared, *entropy, count, ops.arg_min(rig.graph, t, 1, rig.program)], checked=True
    )
    expected = [
        ((p - hot) ** 2).sum(1) / 2,
        p - hot,
        -(hot * np.log(p)).sum(1),
        3 * (p - hot) * kept[:, None],
        12,
        p.argmin(1),
    ]
    for pair in zip(actual, expected, strict=True):
        assert_allclose(*pair, rtol=1e-5)
    with pytest.raises(ValueError, match="only the cross-entropy takes scales"):
        ops.loss(rig.graph, t, marks, "sum_squared", rig.program, **scales)


@pytest.mark.parametrize("groups", [(), (3,)])
def test_products_accumulate(rig, groups):
    a, b = (RANDOM.integers(-3, 4, (*groups, *shape)).astype(np.float16) for shape in [(5, 9), (9, 6)])
    c = RANDOM.integers(-3, 4, (*groups, 5, 6)).astype(F32)
    total, operands = rig.data(c), (rig.data(a), rig.data(b))
    ops.matmul_acc(rig.graph, total, *operands, rig.program, scale=0.5)
    ops.matmul_acc(rig.graph, total, *operands, rig.program, scale=rig.data(F32(-3)))
    same(rig.run(read=total, checked=True), c - 2.5 * (a @ b))
    with pytest.raises(ValueError, match="cannot go into"):
        ops.matmul_acc(rig.graph, total[..., :1], *operands, rig.program)


@pytest.mark.parametrize(
    ("op", "combine"), [("replace", lambda _, new: new), ("mul", np.multiply), ("max", np.maximum)]
)
def test_rows_are_updated_in_order(rig, op, combine):
    table, updates = (RANDOM.integers(-9, 9, (rows, 30)).astype(F32) for rows in (40, 4))
    t, rows = rig.data(table), np.array([7, 39, 7, 0])
    ops.multi_update(rig.graph, t, rig.data(updates), rig.data(rows), rig.program, op=op)
    actual = rig.run(read=t, checked=True)
    for row, update in zip(rows, updates, strict=True):
        table[row] = combine(table[row], update)
    same(actual, table)
