import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import ops

RANDOM = np.random.default_rng(0)
# One tile, several rows on a tile, and rows in 3, 7 and 11 blocks, of which the last is short.
SHAPES = [((1,), 0), ((9, 40), 1), ((300, 2), 0), ((2, 3, 5), -2), ((777,), 0), ((1501,), -1)]


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(("shape", "dim"), SHAPES)
def test_sorting_is_stable(shape, dim, checked):
    rig, keys, values = Rig(11), RANDOM.integers(-9, 9, shape).astype(np.int16), RANDOM.random(shape, F32)
    inputs = rig.data(keys), rig.data(values)
    rising = ops.sort(rig.graph, inputs[0], dim, rig.program)
    ops.sort_key_value(rig.graph, *inputs, dim, rig.program, descending=True, out=inputs)
    actual = rig.run(read=[rising, *inputs], checked=checked)
    same(actual[0], np.sort(keys, dim))
    order = np.argsort(-keys, dim, kind="stable")
    same(actual[1], np.take_along_axis(keys, order, dim))
    same(actual[2], np.take_along_axis(values, order, dim))


@pytest.mark.parametrize(
    "dtype", [np.bool_, np.int8, np.uint8, np.float16, F32, np.uint32, np.int64, np.uint64]
)
def test_every_type_sorts_as_in_numpy(dtype):
    rig, keys = Rig(), np.frombuffer(RANDOM.bytes(401 * np.dtype(dtype).itemsize), dtype).copy()
    if dtype is np.bool_:
        keys = RANDOM.random(401) < 0.5
    if keys.dtype.kind == "f":
        keys[:7] = [0.0, np.nan, -0.0, np.inf, -np.nan, -np.inf, 0.0]
    results = ops.top_k(rig.graph, rig.data(keys), 401, 0, rig.program, largest=False)
    actual, indices = rig.run(read=results, checked=True)
    same(indices, np.argsort(keys, kind="stable").astype(np.uint32))
    assert actual.tobytes() == keys[indices].tobytes()


@pytest.mark.parametrize("k", [0, 1, 5, 128, 129, 600])
def test_top_k_prefers_the_earliest(k):
    rig, keys = Rig(16), RANDOM.integers(0, 50, (600, 2)).astype(F32)
    values, indices = rig.run(read=ops.top_k(rig.graph, rig.data(keys), k, 0, rig.program), checked=True)
    same(indices, np.argsort(-keys, 0, kind="stable")[:k].astype(np.uint32))
    same(values, -np.sort(-keys, 0)[:k])


def test_a_small_k_takes_fewer_stages():
    def stages(k):
        rig = Rig(16)
        ops.top_k(rig.graph, rig.data(np.zeros(16 * 128, F32)), k, 0, rig.program)
        return sum(
            step.count for step in rig.estimate().steps if (step.kind, step.name) == ("compute", "top_k")
        )

    assert (stages(8), stages(2000)) == (1 + 4, 1 + 4 * 5 // 2)


def test_bad_sorts_are_refused(rig):
    t = rig.variable((2, 3))
    with pytest.raises(ValueError, match="cannot take 4 elements from dimension 1"):
        ops.top_k(rig.graph, t, 4, 1, rig.program)
    with pytest.raises(ValueError, match="a value for each key"):
        ops.sort_key_value(rig.graph, t, t.T, 0, rig.program)
    with pytest.raises(IndexError, match="no dimension 2"):
        ops.sort(rig.graph, t, 2, rig.program)
    assert ops.sort(rig.graph, rig.variable((0, 3), type=ipu.INT), 1, rig.program).shape == (0, 3)
