import ipupy as ipu
import numpy as np
import pytest
import scipy.special
from helpers import F32, Rig, double, same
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


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(("first_tile", "holders"), [(0, 3), (5, 10), (35, 10), (0, 70)])
def test_idle_tiles_help_those_that_have_no_room_for_more_terms(first_tile, holders, checked):
    """A row takes 360,000 of its tile's 638,976 bytes, so that tile cannot receive as much again."""
    rig, values = Rig(300), RANDOM.integers(0, 99, (holders, 90_000)).astype(F32)
    graph = rig.graph.create_virtual_graph(first_tile, first_tile + 4 * holders)
    rows = rig.data(values, tiles=range(first_tile, first_tile + holders))
    same(rig.run(read=ops.reduce(graph, rows, 0, "add", rig.program), checked=checked), values.sum(0))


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


@pytest.mark.parametrize("dims", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("checked", [False, True])
def test_log_add_neither_overflows_nor_loses_an_infinity(dims, checked):
    rig, values = Rig(7), (RANDOM.normal(size=(70, 45)) * 3 + 500).astype(F32)
    values[3], values[:, 5] = -np.inf, -np.inf
    result = ops.reduce(rig.graph, rig.data(values), dims, "log_add", rig.program)
    expected = np.logaddexp.reduce(values.astype(float), dims)
    np.testing.assert_allclose(rig.run(read=result, checked=checked), expected, rtol=1e-6)


@pytest.mark.parametrize("op", ["add", "square_add", "log_add"])
@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("scale_kind", ["number", "tensor"])
def test_a_sum_is_scaled_and_added_to_its_output(op, update, scale_kind):
    rig, values, earlier = Rig(5), RANDOM.normal(size=(30, 7)).astype(F32), RANDOM.normal(size=7).astype(F32)
    scale = -1.5 if scale_kind == "number" else rig.data(F32([-1.5]))
    out = rig.data(earlier)
    ops.reduce(rig.graph, rig.data(values), 0, op, rig.program, scale=scale, update=update, out=out)
    if op == "log_add":
        expected = np.logaddexp(np.logaddexp.reduce(values, 0) - 1.5, earlier if update else -np.inf)
    else:
        expected = -1.5 * NUMPY[op](values, 0) + update * earlier
    np.testing.assert_allclose(rig.run(read=out, checked=True), expected, rtol=1e-5, atol=1e-5)


def test_a_sum_is_scaled_before_it_is_rounded():
    rig = Rig()
    halves, integers = rig.data(np.full(1024, 1000, np.float16)), rig.data(np.int32([2**24, 1]))
    results = [
        ops.reduce(rig.graph, halves, 0, "add", rig.program, scale=1 / 1024),
        ops.reduce(rig.graph, integers, 0, "add", rig.program, scale=3),
        ops.reduce(rig.graph, integers[:1], 0, "add", rig.program, scale=0.25),
    ]
    assert rig.run(read=results) == [1000, 3 * 2**24 + 3, 2**22]


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("max", {"scale": 2}, "can scale or update a sum, but not Max"),
        ("add", {"update": True}, "needs an output to update"),
        ("log_add", {"out_type": ipu.INT}, "LogAdd makes no sense"),
    ],
)
def test_what_cannot_be_scaled_or_updated_is_refused(op, options, message):
    rig = Rig()
    with pytest.raises((ValueError, TypeError), match=message):
        ops.reduce(rig.graph, rig.data(F32([1, 2])), 0, op, rig.program, **options)


def test_a_compute_set_runs_the_operations_that_were_added_to_it_later():
    rig, values = Rig(), np.arange(40, dtype=F32).reshape(10, 4)
    x, doubled, total = rig.data(values), rig.variable((10, 4)), rig.data(np.zeros(4, F32))
    cs, steps = rig.graph.add_compute_set("both"), ipu.Sequence()
    loop = ipu.Repeat(3, ipu.Execute(cs))
    rig.graph.add_vertex(cs, double, {"x": x, "y": doubled}, tile=0)
    ops.reduce(rig.graph, doubled, 0, "add", steps, update=True, out=total)
    rig.graph.add_to_compute_set(cs, steps)
    same(rig.run(loop, read=total, checked=True), 6 * values.sum(0))
    with pytest.raises(ipu.IpuError, match="only the steps of built-in operations"):
        rig.graph.add_to_compute_set(cs, ipu.Execute(cs))
