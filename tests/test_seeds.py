import ipupy as ipu
import numpy as np
import pytest
import scipy.stats
from helpers import F32, Rig, same
from ipupy import ops


def seed_of(rig, *words):
    return rig.data(np.array(words, np.uint32), 0)


def test_a_seed_and_its_modifier_decide_the_numbers(rig):
    like = rig.data(np.zeros(100, F32))
    seeds = [(1, 2, 0), (1, 2, 0), (1, 2, 1), (1, 3, 0), (0, 2, 0), (2, 1, 0)]
    drawn = [
        ops.uniform(rig.graph, like, 0, 1, rig.program, seed=seed_of(rig, a, b), seed_modifier=m)
        for a, b, m in seeds
    ]
    first = rig.run(read=drawn)
    same(first[0], first[1])
    assert len({each.tobytes() for each in first}) == 5
    rig.engine.run()
    same(rig.engine.read_tensor("read 0"), first[0])


def test_set_seed_starts_the_numbers_again():
    def numbers(**options):
        rig, reseed = Rig(), ipu.Sequence()
        rig.graph.create_host_read("x", ops.normal(rig.graph, rig.variable((9,)), 0, 1, rig.program))
        ops.set_seed(rig.graph, seed_of(rig, 5, 6), reseed)
        engine = ipu.Engine(rig.graph, [rig.program, reseed], **options)
        engine.load(rig.device)
        results = []
        for program in [0, 1, 0, 0, 1, 0, 0]:
            engine.run(program)
            results += [engine.read_tensor("x").tobytes()] if program == 0 else []
        return results

    fast, checked = numbers(seed=1), numbers(seed=2, checked=True)
    assert len(set(fast)) == 3
    assert fast[1:3] == fast[3:]
    assert fast[0] != checked[0]
    assert fast[1:] == checked[1:]


@pytest.mark.parametrize("alpha", [0.01, 0.9, 2])
def test_truncated_normal_has_its_distribution(rig, alpha):
    values = rig.run(read=ops.truncated_normal(rig.graph, rig.variable((20000,)), 1, 3, alpha, rig.program))
    assert np.abs(values - 1).max() <= 3 * alpha + 1e-6
    assert scipy.stats.kstest(values, scipy.stats.truncnorm(-alpha, alpha, 1, 3).cdf).pvalue > 1e-3


def test_log_uniform_has_its_distribution(rig):
    values = rig.run(read=ops.log_uniform(rig.graph, rig.variable((5000,)), 2, 900, rig.program))
    assert scipy.stats.kstest(values, scipy.stats.loguniform(2, 900).cdf).pvalue > 1e-3


def test_dropout_keeps_a_share_and_scales_it(rig):
    values = np.arange(1, 4001, dtype=F32).reshape(40, 100)
    t = rig.data(values)
    by_row = ops.dropout(rig.graph, t, 0.5, rig.program, scale=3, mask_like=t[:, :1])
    each, rows = rig.run(read=[ops.dropout(rig.graph, t, 0.25, rig.program), by_row], checked=True)
    same(each, np.where(each != 0, 4 * values, 0))
    assert np.mean(each != 0) == pytest.approx(0.25, abs=0.03)
    same(rows, np.where(rows[:, :1] != 0, 3 * values, 0))
    assert 5 < np.count_nonzero(rows[:, 0]) < 35


def test_bad_seeds_and_parameters_are_refused(rig):
    t = rig.variable((2,))
    with pytest.raises(TypeError, match="a seed is two unsigned int"):
        ops.set_seed(rig.graph, t, rig.program)
    with pytest.raises(ValueError, match="a seed is two unsigned int"):
        ops.normal(rig.graph, t, 0, 1, rig.program, seed=seed_of(rig, 1))
    with pytest.raises(ValueError, match="needs a seed"):
        ops.normal(rig.graph, t, 0, 1, rig.program, seed_modifier=1)
    with pytest.raises(ValueError, match="alpha is 0"):
        ops.truncated_normal(rig.graph, t, 0, 1, 0, rig.program)
    with pytest.raises(ValueError, match="positive bounds"):
        ops.log_uniform(rig.graph, t, 0, 1, rig.program)
