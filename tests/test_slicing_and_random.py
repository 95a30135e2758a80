import ipupy as ipu
import numpy as np
import pytest
import scipy.stats
from helpers import F32, Rig, same
from ipupy import ops

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shape", "tiles"), [((50, 3, 4), None), ((50, 12), np.arange(50) % 16), ((4000,), None), ((900, 8), 3)]
)
def test_rows_are_read_and_updated_by_index(shape, tiles):
    rig, values, rows = (
        Rig(16),
        -RANDOM.integers(0, 99, shape).astype(np.float16),
        np.array([[49, 0, 7], [7, 7, 20]]),
    )
    table, indices = rig.data(values, tiles), rig.data(rows)
    picked = ops.multi_slice(rig.graph, table, indices, rig.program)
    ops.multi_update_add(rig.graph, table, picked, indices, rig.program)
    actual, updated = rig.run(read=[picked, table], checked=True)
    same(actual, values[rows])
    np.add.at(values, rows, values[rows])
    same(updated, values)
    assert any(step.kind == "exchange" for step in rig.engine.profile().steps)


def test_a_dynamic_slice_wraps_round(rig):
    values = np.arange(120, dtype=np.int32).reshape(4, 5, 6)
    t, offset = rig.data(values), rig.data(np.array([5, 1], np.uint32))
    part = ops.dynamic_slice(rig.graph, t, offset, [2, 0], [3, 2], rig.program)
    ops.dynamic_update(rig.graph, t, ops.neg(rig.graph, part, rig.program), offset, [2, 0], rig.program)
    actual, updated = rig.run(read=[part, t])
    same(actual, values[1:3, :, [5, 0, 1]])
    values[1:3, :, [5, 0, 1]] *= -1
    same(updated, values)


@pytest.mark.parametrize("index", [-1, 4, 2**32])
def test_an_index_out_of_range_is_an_error(index):
    for operation, sizes in (ops.multi_slice, ()), (ops.dynamic_slice, ([0], [1])):
        rig = Rig()
        with pytest.raises(ipu.VertexError, match='"where" is out of range.*below 4'):
            rig.run(
                read=operation(
                    rig.graph, rig.variable(4), rig.data([index], name="where"), *sizes, rig.program
                )
            )


def draws(tiles=4, **options):
    rig = Rig(tiles, replicas=2)
    like, graph = rig.data(np.zeros((200, 100), F32)), rig.graph
    tensors = [
        ops.uniform(graph, like, -1, 3, rig.program),
        ops.normal(graph, like, 5, 2, rig.program),
        ops.bernoulli(graph, like, 0.25, rig.program),
        ops.uniform(graph, like.reinterpret(ipu.INT), -2, 3, rig.program),
    ]
    return rig, np.stack(rig.run(read=tensors, **options)).reshape(4, -1)


def test_random_numbers_have_their_distributions():
    uniform, normal, bernoulli, dice = draws()[1]
    assert scipy.stats.kstest(uniform, "uniform", (-1, 4)).pvalue > 0.001
    assert scipy.stats.kstest(normal, "norm", (5, 2)).pvalue > 0.001
    assert scipy.stats.binomtest(int(bernoulli.sum()), bernoulli.size, 0.25).pvalue > 0.001
    faces, counts = np.unique(dice, return_counts=True)
    assert (faces.tolist(), scipy.stats.chisquare(counts).pvalue > 0.001) == ([-2, -1, 0, 1, 2, 3], True)
    for other in uniform[::-1], np.roll(uniform, 1), np.roll(uniform, 20_000), bernoulli:
        assert abs(np.corrcoef(uniform, other)[0, 1]) < 0.03


def test_random_numbers_depend_on_the_seed_and_the_execution_alone():
    rig, first = draws(seed=1)
    same(draws(13, seed=1, threads=1)[1], first)
    same(draws(2, seed=1, checked=True)[1], first)
    rig.engine.run()
    for other in draws(seed=2)[1][0], rig.engine.read_tensor("read 0").ravel():
        assert np.mean(other == first[0]) < 0.001


def test_a_failed_call_changes_no_later_random_numbers():
    def draw(fails_first):
        rig = Rig()
        if fails_first:
            with pytest.raises(ValueError, match="another graph"):
                ops.normal(rig.graph, Rig().variable(8), 0, 1, rig.program)
            with pytest.raises(ValueError, match="fit in a float"):
                ops.uniform(rig.graph, rig.variable(8), -1e39, 1e39, rig.program)
        return rig.run(read=ops.normal(rig.graph, rig.variable(8), 0, 1, rig.program))

    same(draw(True), draw(False))
