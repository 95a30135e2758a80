"""Where the fast machine takes a shortcut, it gives the bits of checked mode, which runs the real steps."""

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import gcl, ops

RANDOM = np.random.default_rng(0)
METHODS = ["clockwise_ring", "anticlockwise_ring", "bidirectional_ring_pair", "meet_in_middle_ring"]
VIEWS = {
    "whole": lambda t: t,
    "joined": lambda t: ipu.concat([t[1:, 3:], t[:1, 3:]]),
    "transposed": lambda t: t.T,
}


def all_reduced(values, op, *, view="whole", ipus=1, checked=False, accurate_half=False, **options):
    """Both the input and the result are temporaries, which the host must not lay over each other."""
    rig = Rig(4, replicas=len(values), num_ipus=ipus * len(values), accurate_half=accurate_half)
    given = rig.variable(values.shape[1:], None, type=values.dtype)
    rig.graph.map_linearly(given, min_elements_per_tile=0)
    rig.graph.create_host_write("in", given)
    t = rig.graph.clone(given)
    rig.program.add(ipu.Copy(given, t))
    reduced = gcl.all_reduce_cross_replica(rig.graph, VIEWS[view](t), op, rig.program, **options)
    out = rig.graph.clone(reduced)
    rig.graph.create_host_read("out", out)
    engine = rig.load(ipu.Copy(reduced, out), checked=checked, allow_out_of_memory=True)
    engine.write_tensor("in", values)
    engine.run()
    return engine.read_tensor("out"), engine.profile().total_cycles


def assert_both_modes_agree(*arguments, **options):
    (fast, cycles), (checked, checked_cycles) = (
        all_reduced(*arguments, checked=checked, **options) for checked in (False, True)
    )
    assert (fast.tobytes(), cycles) == (checked.tobytes(), checked_cycles)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("members", [2, 3, 6])
@pytest.mark.parametrize("dtype", [np.float16, F32])
@pytest.mark.parametrize("op", ["add", "mean", "mul", "square_add"])
def test_an_all_reduce_rounds_as_its_ring_does(op, dtype, members, method):
    assert_both_modes_agree(RANDOM.normal(size=(members, 3, 47)).astype(dtype), op, method=method)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("ipus", [1, 2])
@pytest.mark.parametrize("kind", [gcl.CommGroupType.CONSECUTIVE, gcl.CommGroupType.ORTHOGONAL])
def test_an_all_reduce_of_long_views_in_groups(kind, ipus, view):
    values = RANDOM.normal(size=(6, 3, 23_456)).astype(F32)
    group = gcl.CommGroup(kind, size=3)
    assert_both_modes_agree(values, "add", view=view, ipus=ipus, group=group, method=METHODS[2])


@pytest.mark.parametrize(
    ("op", "dtype"), [("add", np.int8), ("mul", np.int64), ("max", np.uint16), ("logical_or", np.bool_)]
)
def test_an_all_reduce_of_integers_wraps_as_its_ring_does(op, dtype):
    values = RANDOM.integers(0, 120, (5, 2, 30)) * (RANDOM.random((5, 2, 30)) < 0.7)
    assert_both_modes_agree(values.astype(dtype), op, method=METHODS[3])


def test_an_all_reduce_saturates_as_its_ring_does():
    values = RANDOM.choice([-60_000, 60_000, np.inf], (5, 2, 30)).astype(np.float16)
    assert_both_modes_agree(values, "add", accurate_half=True)


def test_an_all_reduce_too_large_for_the_caches():
    values = RANDOM.integers(0, 99, (3, 3, 1_000_003)).astype(F32)
    same(all_reduced(values, "add")[0], np.stack([values.sum(0)] * 3))


@pytest.mark.parametrize(
    ("dtype", "partials"), [(F32, ipu.FLOAT), (np.float16, ipu.FLOAT), (np.float16, ipu.HALF)]
)
@pytest.mark.parametrize(
    ("tiles", "sizes"),
    [(1472, (400, 300, 530)), (1472, (2, 9000, 3)), (64, (7, 3000, 50)), (5, (11, 100, 70, 110))],
)
def test_a_product_sums_as_its_tiles_do(tiles, sizes, dtype, partials):
    *groups, m, k, n = sizes
    rig = Rig(tiles)
    a, b = (rig.data(RANDOM.normal(size=(*groups, *shape)).astype(dtype)) for shape in [(m, k), (k, n)])
    result = ops.matmul(rig.graph, a, b, rig.program, partials_type=partials)
    assert rig.run(read=result).tobytes() == rig.run(read=result, checked=True).tobytes()


@pytest.mark.parametrize("dtype", [np.int8, np.float16, F32, np.int64])
def test_a_result_too_large_for_the_caches_is_whole(dtype):
    rig, count = Rig(1472), (33 << 20) // np.dtype(dtype).itemsize
    values = RANDOM.integers(0, 40, count, np.int8).astype(dtype)
    a, out = rig.data(values), rig.data(np.zeros(count + 4, dtype))
    ops.map(rig.graph, lambda a: a + 2 * a, [a], rig.program, out=out[1:-3])
    same(rig.run(read=out), np.pad(values * dtype(3), (1, 3)))
