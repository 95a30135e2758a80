import ipupy as ipu
import numpy as np
import pytest
import scipy.special
from helpers import F32, Rig, same
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from ipupy import ops

RANDOM = np.random.default_rng(0)
NUMPY = {
    "add": np.sum,
    "mul": np.prod,
    "min": np.min,
    "max": np.max,
    "square_add": lambda a, axis: np.sum(a * a, axis),
    "logical_and": np.all,
    "logical_or": np.any,
}


@given(
    array_shapes(min_dims=0, max_dims=4, max_side=6),
    st.sampled_from(sorted(NUMPY)),
    st.randoms(use_true_random=True),
)
def test_any_dimensions_on_any_mapping(shape, op, random):
    rig, generator = Rig(random.randint(1, 9)), np.random.default_rng(random.getrandbits(32))
    dims = tuple(dim for dim in range(len(shape)) if random.random() < 0.5)
    values = np.asarray(generator.integers(-3, 4, shape)).astype(
        bool if "logical" in op else random.choice([np.int16, np.int64])
    )
    scattered = generator.integers(0, rig.graph.target.num_tiles, shape[: random.randint(0, len(shape))])
    result = ops.reduce(rig.graph, rig.data(values, random.choice([None, scattered])), dims, op, rig.program)
    same(
        rig.run(read=result, checked=random.random() < 0.5),
        np.asarray(NUMPY[op](values, dims)).astype(values.dtype),
    )


@pytest.mark.parametrize("dims", [(0, 1), (0,), (1,)])
def test_halves_accumulate_in_floats_in_stages_across_a_chip(dims):
    rig, values = Rig(1472), RANDOM.random((5000, 50)).astype(np.float16)
    result = ops.reduce(rig.graph, rig.data(values), dims, "add", rig.program, out_type=ipu.FLOAT)
    actual = rig.run(read=result)
    np.testing.assert_allclose(actual, values.sum(dims, float), rtol=1e-6)
    same(rig.run(read=result, checked=True), actual)
    assert rig.engine.profile().total_cycles < 4000


def test_nothing_reduces_to_the_identity_and_nan_is_ignored(rig):
    empty, values = rig.variable((2, 0), None), rig.data(np.array([[np.nan, 2, 5, 5], [np.nan] * 4], F32))
    results = [
        ops.reduce(rig.graph, t, 1, op, rig.program)
        for t, op in [(empty, "mul"), (empty, "max"), (values, "min")]
    ]
    same(
        rig.run(read=[*results, ops.arg_max(rig.graph, values, -1, rig.program)]),
        [[1, 1], [-np.inf] * 2, [2, np.nan], [2, 0]],
    )
    with pytest.raises(TypeError, match="LogicalAnd"):
        ops.reduce(rig.graph, values, 0, "logical_and", rig.program)


@pytest.mark.parametrize(("dtype", "tolerance"), [(F32, 2e-6), (np.float16, 1e-3)])
def test_softmax_and_its_loss(dtype, tolerance):
    rig, values, labels = (
        Rig(16),
        (1000 + 3 * RANDOM.normal(size=(37, 10))).astype(dtype),
        RANDOM.integers(0, 10, 37),
    )
    graph, logits, wide, hot = rig.graph, rig.data(values), values.astype(float), np.eye(10)[labels]
    tensors = [
        ops.softmax(graph, logits, rig.program, dim=0),
        ops.log_softmax(graph, logits, rig.program),
        *ops.softmax_cross_entropy(graph, logits, rig.data(labels), rig.program),
        ops.one_hot(graph, rig.data(labels), 10, rig.program),
        ops.arg_max(graph, logits, 0, rig.program),
    ]
    logs = scipy.special.log_softmax(wide, 1)
    expected = [
        scipy.special.softmax(wide, 0),
        logs,
        -(logs * hot).sum(1),
        np.exp(logs) - hot,
        hot,
        wide.argmax(0),
    ]
    for actual, wanted in zip(rig.run(read=tensors, checked=True), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance / 4)
    with pytest.raises(ipu.VertexError, match="below 9"):
        rig.run(read=ops.one_hot(graph, rig.data(labels), 9, rig.program))
