import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import ops

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [F32, np.float16])
@pytest.mark.parametrize("tiles", [1, 7, 1472])
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (33, 700, 17), (1, 3000, 1), (130, 5, 90), (3, 20, 31, 9), (4, 0, 5), (0, 4, 5)]
)
def test_products_of_any_views_match_float64(sizes, tiles, dtype):
    *groups, m, k, n = sizes
    rig, a, b = (
        Rig(tiles),
        *(RANDOM.normal(size=(*groups, *shape)).astype(dtype) for shape in [(m, k), (k, n)]),
    )
    result = ops.matmul(rig.graph, rig.data(a.T).T, rig.data(b[::-1])[::-1], rig.program, out_type=ipu.FLOAT)
    actual = rig.run(read=result)
    assert actual.shape == (*groups, m, n)
    assert np.all(np.abs(actual - a.astype(float) @ b) <= 4e-7 * (np.abs(a).astype(float) @ np.abs(b)))
    same(rig.run(read=result, checked=True), actual)


def test_half_partials_really_round():
    def total(partials):
        rig = Rig(1)
        a, b = (
            rig.data(np.array([[2048] + [1 / 32] * 1023], np.float16)),
            rig.data(np.ones((1024, 1), np.float16)),
        )
        return rig.run(read=ops.matmul(rig.graph, a, b, rig.program, partials_type=partials))

    assert (total(ipu.HALF), total(ipu.FLOAT)) == (2048, 2080)


def test_a_small_budget_means_serial_steps():
    a, b = RANDOM.integers(-3, 4, (2, 256, 256)).astype(F32)
    profiles = []
    for proportion in 0.9, 0.05:
        rig, options = Rig(16), {"available_memory_proportion": proportion}
        tensors = ops.create_matmul_inputs(rig.graph, F32, a.shape, b.shape, **options)
        for t, values in zip(tensors, (a, b), strict=True):
            rig.graph.set_initial_value(t, values)
        same(rig.run(read=ops.matmul(rig.graph, *tensors, rig.program, **options)), a @ b)
        profiles.append(rig.engine.profile())
    roomy, tight = profiles
    assert tight.total_cycles > roomy.total_cycles
    assert (tight.memory.peak_bytes - tight.memory.always_live_bytes).max() <= 0.05 * 638_976


def cycles(rig, type, a_shape, b_shape, **options):
    ops.matmul(
        rig.graph,
        *ops.create_matmul_inputs(rig.graph, type, a_shape, b_shape, **options),
        rig.program,
        **options,
    )
    return rig.estimate().total_cycles


def test_costs_follow_the_matrix_unit():
    # One panel, from tessellate-ipu's "IPU Peak Flops" notebook.
    assert cycles(Rig(1, "bow"), ipu.HALF, (512, 16), (16, 16), partials_type=ipu.HALF) == pytest.approx(
        2381, rel=0.01
    )
    usual, wide = (
        cycles(Rig(64, fp32_in_fp32_out_conv_units_per_tile=n), F32, (1024, 1024), (1024, 1024))
        for n in (16, 32)
    )
    assert 1024**3 / (64 * 32) < wide < 1024**3 / (64 * 16) < usual


def test_wrong_operands_are_refused(rig):
    a = rig.variable((2, 3))
    for b, options, error in [
        (a, {}, ValueError),
        (a.T.reinterpret(ipu.INT), {}, TypeError),
        (a.T, {"partials_type": ipu.HALF}, TypeError),
        (a.T, {"available_memory_proportion": 0}, ValueError),
    ]:
        with pytest.raises(error):
            ops.matmul(rig.graph, a, b, rig.program, **options)
