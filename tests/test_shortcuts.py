"""Where the fast machine takes a shortcut, it gives the bits of checked mode, which runs the real steps."""

import random

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import gcl, ops
from views import random_view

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


def in_both_modes(rig, results):
    fast = rig.run(read=results, allow_out_of_memory=True)
    checked = rig.run(read=results, checked=True, allow_out_of_memory=True)
    assert [each.tobytes() for each in fast] == [each.tobytes() for each in checked]
    return fast


@pytest.mark.parametrize("dtype", [F32, np.float16])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [(700, 601, 1), (1, 601, 700), (3, 9000, 1), (1, 9000, 1), (21, 3, 1), (43, 300, 270), (200, 700, 48)],
)
def test_a_product_with_a_vector_or_a_transpose_sums_as_its_tiles_do(sizes, is_transposed, dtype):
    rig, (m, k, n) = Rig(64), sizes
    values = [RANDOM.integers(-40, 40, shape).astype(dtype) / dtype(7) for shape in [(m, k), (k, n)]]
    a, b = (rig.data(each.T.copy()).T if is_transposed else rig.data(each) for each in values)
    (product,) = in_both_modes(rig, [ops.matmul(rig.graph, a, b, rig.program, out_type=ipu.FLOAT)])
    np.testing.assert_allclose(product, values[0].astype(float) @ values[1].astype(float), atol=0.05)


REDUCTIONS = {"add": np.sum, "max": np.max, "min": np.min, "square_add": lambda a, dims: (a * a).sum(dims)}


def mapped_at_random(rig, values, choices):
    """Linearly, or with its rows or columns dealt out to random tiles."""
    tiles = np.random.default_rng(choices.randrange(1000)).integers(
        rig.graph.target.num_tiles, size=values.shape[0]
    )
    return rig.data(values, tiles if choices.random() < 0.4 else None)


@pytest.mark.parametrize("seed", range(60))
def test_a_reduction_in_the_hosts_strips(seed):
    choices = random.Random(seed)
    rig, dtype = Rig(choices.choice([7, 200, 1472])), choices.choice([F32, F32, np.float16])
    shape = choices.choice([(300, 230), (2000, 19), (13, 3000), (150, 6, 70), (4, 90, 150), (400, 1)])
    values = np.random.default_rng(seed).normal(size=shape).astype(dtype)
    t = mapped_at_random(rig, values, choices)
    for _ in range(choices.randrange(3)):
        t, values = random_view(choices, t, values)
    if values.size == 0 or seed % 5 == 0:
        t, values = t.broadcast_to((90, *values.shape)), np.broadcast_to(values, (90, *values.shape))
    dims = tuple(dim for dim in range(values.ndim) if choices.random() < 0.5 and values.size)
    op = choices.choice(list(REDUCTIONS))
    (result,) = in_both_modes(rig, [ops.reduce(rig.graph, t, dims, op, rig.program, out_type=ipu.FLOAT)])
    np.testing.assert_allclose(result, REDUCTIONS[op](values.astype(float), dims), rtol=1e-5, atol=2e-2)


@pytest.mark.parametrize("dims", [(0,), (1,), (2,), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize("op", ["add", "min"])
def test_integers_are_reduced_in_one_stage(op, dims):
    rig, values = Rig(64), RANDOM.integers(-(2**31), 2**31, (5, 7, 4500), np.int32)
    t = rig.data(values)
    results = [ops.reduce(rig.graph, view, dims, op, rig.program) for view in (t, t[::-1, 1:, ::2])]
    for result, view in zip(in_both_modes(rig, results), [values, values[::-1, 1:, ::2]], strict=True):
        same(result, REDUCTIONS[op](view, dims).astype(np.int32))


@pytest.mark.parametrize("dims", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("share", [0, 0.002, 0.998, 1])
def test_a_logical_reduction_stops_at_a_deciding_term(share, dims):
    rig, values = Rig(9), RANDOM.random((70, 1300)) < share
    t = rig.data(values)
    views = [(t, values), (t.T, values.T), (t[:1].broadcast(70, 0), values[:1].repeat(70, 0))]
    cases = [
        (view, op, peer(array, dims))
        for view, array in views
        for op, peer in [("logical_and", np.all), ("logical_or", np.any)]
    ]
    results = in_both_modes(
        rig, [ops.reduce(rig.graph, view, dims, op, rig.program) for view, op, _ in cases]
    )
    for result, (_, _, expected) in zip(results, cases, strict=True):
        same(result, expected)


@pytest.mark.parametrize("op", ["min", "max"])
def test_an_extreme_of_zeros_has_the_same_sign_in_both_modes(op):
    rig = Rig(200)
    t = rig.data(RANDOM.choice(F32([0.0, -0.0]), (150, 170)))
    for result in in_both_modes(rig, [ops.reduce(rig.graph, t, dim, op, rig.program) for dim in (0, 1)]):
        assert not result.any()


def test_a_sum_of_many_equal_rows_stays_accurate():
    rig, row = Rig(), RANDOM.random((1, 50), F32)
    total = ops.reduce(rig.graph, rig.data(row).broadcast(200_000, 0), (0, 1), "add", rig.program)
    assert rig.run(read=total) == pytest.approx(200_000 * row.sum(dtype=float), rel=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, F32, np.int64])
@pytest.mark.parametrize("width", [1, 3, 50, 100, 500])
def test_short_and_transposed_rows_of_a_block_are_updated_in_bands(width, dtype):
    rig = Rig(3)
    whole, other = (RANDOM.integers(0, 9, shape).astype(dtype) for shape in [(700, 503), (width, 700)])
    t, expected = rig.data(whole), whole.copy()
    inputs = [t[:, 2 : 2 + width], rig.data(other).T, rig.data(whole[0, :width]), rig.data(whole[:, :1])]
    ops.map(rig.graph, lambda a, b, row, column: (a + b) * row - column, inputs, rig.program, out=inputs[0])
    expected[:, 2 : 2 + width] = (whole[:, 2 : 2 + width] + other.T) * whole[0, :width] - whole[:, :1]
    same(in_both_modes(rig, [t])[0], expected)


def test_random_numbers_are_drawn_afresh_and_alike_in_both_modes():
    rig, body = Rig(64), ipu.Sequence()
    like = rig.data(np.zeros((90, 110), F32)).T
    earlier, latest = rig.graph.clone(like), ops.zero(rig.graph, rig.graph.clone(like), rig.program)
    body.add(ipu.Copy(latest, earlier))
    body.add(ipu.Copy(ops.normal(rig.graph, like, 0, 1, body), latest))
    rig.program.add(ipu.Repeat(3, body))
    earlier, latest = in_both_modes(rig, [earlier, latest])
    assert abs(np.corrcoef(earlier.ravel(), latest.ravel())[0, 1]) < 0.05


def test_a_shortcut_counts_as_a_run_of_its_steps_once_rounding_is_stochastic():
    rig, body = Rig(64), ipu.Sequence()
    sums = ops.add(rig.graph, rig.data(np.full(6400, 2048, np.float16)), 1, body)
    ipu.set_stochastic_rounding(rig.graph, body, True)
    rig.program.add(ipu.Repeat(2, body))
    assert (in_both_modes(rig, [sums])[0] == 2050).mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("shape", [(300, 401), (20_000, 3), (3, 20_000)])
def test_an_elementwise_step_in_the_hosts_blocks(shape):
    rig = Rig(64)
    a, b = RANDOM.normal(size=shape).astype(F32), RANDOM.normal(size=shape[::-1]).astype(F32)
    inputs = [rig.data(a), rig.data(b).T, rig.data(a[0]), rig.data(a[:, :1])]
    result = ops.map(rig.graph, lambda a, b, row, column: (a + b) * row - column, inputs, rig.program)
    same(in_both_modes(rig, [result])[0], (a + b.T) * a[0] - a[:, :1])


def with_ties(shape, dtype):
    values = RANDOM.integers(-300, 300, shape).astype(dtype)
    if values.dtype.kind == "f":
        special = RANDOM.choice([0.0, -0.0, np.nan, np.inf, -np.inf], shape).astype(dtype)
        values = np.where(RANDOM.random(shape) < 0.01, special, values)
    return values


@pytest.mark.parametrize("dtype", [F32, np.float16, np.int8, np.int32, np.uint32])
@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("shape", [(3, 1100, 5), (2, 9, 1100)])
def test_an_extreme_is_found_in_one_pass(shape, dim, dtype):
    rig, values = Rig(64), with_ties(shape, dtype)
    t = rig.data(values.transpose(1, 0, 2).copy()).dim_shuffle([1, 0, 2])
    found = in_both_modes(rig, [find(rig.graph, t, dim, rig.program) for find in (ops.arg_max, ops.arg_min)])
    for indices, extreme in zip(found, [np.fmax, np.fmin], strict=True):
        same(indices, (values == extreme.reduce(values, dim, keepdims=True)).argmax(dim).astype(np.uint32))


@pytest.mark.parametrize("dtype", [F32, np.float16, np.int8, np.int32, np.uint32])
@pytest.mark.parametrize("dim", [0, 1])
def test_whole_rows_sort_as_their_merged_blocks_do(dim, dtype):
    rig, values = Rig(256), with_ties((21, 700), dtype)
    keys, carried = rig.data(values), rig.data(np.arange(values.size).reshape(values.shape))
    results = [
        *ops.sort_key_value(rig.graph, keys, carried, dim, rig.program),
        *ops.top_k(rig.graph, keys, 4, dim, rig.program),
        ops.sort(rig.graph, keys, dim, rig.program, descending=True),
    ]
    order = np.argsort(values, dim, kind="stable")
    same(
        in_both_modes(rig, results)[1],
        np.take_along_axis(np.arange(values.size).reshape(values.shape), order, dim),
    )


@pytest.mark.parametrize("dtype", [F32, np.float16, np.int8, np.uint16, np.int32])
@pytest.mark.parametrize("shape", [(37, 50), (5, 1), (20, 513), (2, 9000), (3, 100)])
@pytest.mark.parametrize("descending", [False, True])
def test_keys_alone_are_sorted_in_lanes_with_minus_zero_first(descending, shape, dtype):
    rig, values = Rig(256), with_ties(shape, dtype)
    if values.dtype.kind == "f":
        values[:, -1] = -np.nan
    expected = np.take_along_axis(values, np.lexsort((~np.signbit(values), values)), 1)[
        :, :: -1 if descending else 1
    ]
    (result,) = in_both_modes(
        rig, [ops.sort(rig.graph, rig.data(values), 1, rig.program, descending=descending)]
    )
    same(result, expected)
    same(np.signbit(result[result == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("dtype", [F32, np.float16])
def test_an_all_to_all_of_interleaved_rows(dtype):
    rig, values = Rig(4, replicas=8), RANDOM.normal(size=(8, 700, 8)).astype(dtype)
    t = rig.variable(values.shape[1:], None, type=dtype)
    rig.graph.map_linearly(t)
    rig.graph.create_host_write("in", t)
    rig.graph.create_host_read("out", gcl.all_to_all_cross_replica(rig.graph, t.T, rig.program))
    engine = rig.load()
    engine.write_tensor("in", values)
    engine.run()
    same(engine.read_tensor("out"), values.transpose(2, 0, 1))


OTHER_COLLECTIVES = {
    "reduce_scatter": lambda graph, t, prog, **options: gcl.reduce_scatter_cross_replica(
        graph, t, "mean", prog, method=METHODS[2], **options
    ),
    "all_gather": gcl.all_gather_cross_replica,
    "all_to_all": lambda graph, t, prog, **options: gcl.all_to_all_cross_replica(
        graph, t[:3], prog, **options
    ),
}


@pytest.mark.parametrize("collective", OTHER_COLLECTIVES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("ipus", [1, 2])
@pytest.mark.parametrize("kind", [gcl.CommGroupType.CONSECUTIVE, gcl.CommGroupType.ORTHOGONAL])
def test_the_other_collectives_give_what_their_steps_do(kind, ipus, view, collective):
    rig = Rig(4, replicas=6, num_ipus=6 * ipus)
    values = RANDOM.normal(size=(6, 5, 10_001)).astype(F32)
    t = rig.variable(values.shape[1:], None)
    rig.graph.map_linearly(t, min_elements_per_tile=0)
    rig.graph.create_host_write("in", t)
    out = OTHER_COLLECTIVES[collective](
        rig.graph, VIEWS[view](t), rig.program, group=gcl.CommGroup(kind, size=3)
    )
    rig.graph.create_host_read("out", out)
    results = []
    for checked in False, True:
        engine = rig.load(checked=checked, allow_out_of_memory=True)
        engine.write_tensor("in", values)
        engine.run()
        results.append(engine.read_tensor("out"))
    same(*results)


@pytest.mark.parametrize("dtype", [F32, np.float16, np.int32])
@pytest.mark.parametrize("is_laid_out", [False, True])
@pytest.mark.parametrize(("shape", "count"), [((900, 6), 5000), ((3000, 20), 100), ((40, 2), 30_000)])
def test_rows_are_added_to_a_table_in_the_order_of_their_shares(shape, count, is_laid_out, dtype):
    rig, rows = Rig(128, accurate_half=True), RANDOM.integers(2, shape[0], count, np.uint32)
    values, updates = (RANDOM.normal(0, 3, size).astype(dtype) for size in [shape, (count, shape[1])])
    if values.dtype.kind == "f":
        values[:2] = [[-0.0], [np.inf]]
    table = ops.create_embedding_table(rig.graph, dtype, shape, count) if is_laid_out else rig.data(values)
    rig.graph.set_initial_value(table, values)
    ops.multi_update_add(rig.graph, table, rig.data(updates), rig.data(rows), rig.program)
    expected = values.astype(float)
    np.add.at(expected, rows, updates)
    (result,) = in_both_modes(rig, [table])
    assert result[:2].tobytes() == values[:2].tobytes()
    np.testing.assert_allclose(result, expected, atol=0.5 if dtype == np.float16 else 1e-3)


@pytest.mark.parametrize("offset", [0, 7001, 19_999])
@pytest.mark.parametrize("dim", [0, 1])
def test_a_long_dynamic_slice_is_copied_directly(dim, offset):
    rig, table = Rig(16), np.moveaxis(RANDOM.normal(size=(20_000, 2)).astype(F32), 0, dim).copy()
    rows = (offset + np.arange(15_000)) % 20_000
    start, t, target = rig.data(np.uint32([offset])), rig.data(table), rig.data(np.zeros_like(table))
    part = ops.dynamic_slice(rig.graph, t, start, [dim], [rows.size], rig.program)
    ops.dynamic_update(rig.graph, target, part, start, [dim], rig.program)
    sliced, updated = in_both_modes(rig, [part, target])
    same(sliced, table.take(rows, dim))
    same(updated, np.where(np.expand_dims(np.isin(np.arange(20_000), rows), 1 - dim), table, F32(0)))


@pytest.mark.parametrize("offset", [0, 3, 8])
@pytest.mark.parametrize("dtype", [F32, np.float16, np.int32])
def test_a_few_rows_of_a_transposed_table_are_updated_together(dtype, offset):
    rig, table, new = Rig(16), *(RANDOM.normal(0, 9, shape).astype(dtype) for shape in [(70, 10), (4, 70)])
    target = rig.data(table)
    ops.dynamic_update(rig.graph, target.T, rig.data(new), rig.data(np.uint32([offset])), [0], rig.program)
    (updated,) = in_both_modes(rig, [target])
    table.T[(offset + np.arange(4)) % 10] = new
    same(updated, table)


def test_a_failure_names_its_tile_although_the_host_took_larger_blocks():
    rig = Rig(64)
    divisors = rig.data(np.arange(6400, dtype=np.int32).reshape(64, 100) - 3750, tiles=range(64))
    with pytest.raises(ipu.VertexError, match="on tile 37 .*division by zero"):
        rig.run(read=ops.div(rig.graph, 7, divisors, rig.program))
