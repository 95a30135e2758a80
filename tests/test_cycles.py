"""Each expected figure is worked out from the rules in docs/machine.md."""

import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, double, idle, look, same

SYNC, LATENCY = 64, 59  # Of tiles 0 and 1, which lie next to the fabric.
ROW = 2  # Tiles 2 and 3 lie one row further out, and each signal to or from them takes so much longer.


def by_kind(profile, field="cycles"):
    return {step.kind: getattr(step, field) for step in profile.steps}


@pytest.mark.parametrize(
    ("turns", "cycles"), [([100], 600), ([100] * 6, 600), ([100] * 7, 1200), ([9, 5, 5, 5, 5, 5, 3], 54)]
)
def test_a_tile_takes_six_times_its_busiest_worker(rig, turns, cycles):
    cs = rig.graph.add_compute_set()
    rig.graph.add_vertices(cs, idle, {}, tiles=[1] * len(turns), perf_estimate=turns)
    profile = rig.estimate(ipu.Execute(cs))
    same(profile.tile_cycles["compute"], [0, cycles, 0, 0])
    assert (profile.total_cycles, profile.seconds) == (cycles, cycles / 1.33e9)
    assert (profile.steps[0].balance, profile.steps[0].estimate_source) == (0.25, "given")


def test_a_whole_tile_vertex_is_estimated_in_tile_cycles(rig):
    wide = ipu.vertex(all_workers=True)(idle.__wrapped__)
    assert rig.estimate(rig.step(wide, (0, {}), (0, {}), estimate=100)).total_cycles == 200


def test_a_missing_estimate_is_guessed_from_the_fields(rig):
    [step] = rig.estimate(rig.step(look, (0, {"x": rig.variable(100)}))).steps
    assert (step.estimate_source, step.cycles) == ("guessed", 6 * (12 + 2 * 100))


def test_compute_sets_need_no_barrier_between_them(rig):
    first, second = (rig.step(idle, (tile, {}), estimate=100) for tile in (0, 1))
    assert rig.estimate(first, ipu.Block(second, "inner")).total_cycles == 600
    assert [step.name for step in rig.engine.estimate().steps] == ["step", "inner/step"]
    assert rig.estimate(first, ipu.Sync(), second).total_cycles == 600 + SYNC + 600
    assert rig.estimate(first, ipu.Repeat(1, second)).total_cycles == 1200


def test_a_message_takes_sync_latency_and_a_cycle_a_word(rig):
    profile = rig.estimate(ipu.Copy(rig.variable(1000, 0), rig.variable(1000, 1)))
    assert profile.total_cycles == SYNC + LATENCY + 1000
    same(profile.tile_cycles["exchange"], [1000, LATENCY + 1000, 0, 0])
    same(sum(profile.tile_cycles.values()), [profile.total_cycles] * 4)


def test_a_multicast_is_charged_once_and_a_gather_in_full(rig):
    # The partner of tile 2 does not listen, so the data has to go a word at a time.
    one, two = rig.variable(1000, 0), rig.variable((2, 1000), [1, 2])
    multicast = rig.estimate(ipu.Copy(one.broadcast(2, 0), two))
    assert (multicast.total_cycles, multicast.steps[0].bytes) == (SYNC + LATENCY + ROW + 1000, 8000)
    many = rig.variable((3, 1000), [1, 2, 3])
    assert rig.estimate(ipu.Copy(many, rig.variable(3000, 0))).total_cycles == SYNC + LATENCY + 3000
    assert rig.estimate(ipu.Copy(rig.variable(3000, 0), many)).total_cycles == SYNC + LATENCY + ROW + 3000


@pytest.mark.parametrize(
    ("receivers", "cycles"), [([2, 3], 500), ([1, 2, 3], 500), ([1, 3], 1000), ([1, 2], 1000)]
)
def test_a_multicast_to_whole_pairs_and_the_senders_partner_goes_twice_as_fast(rig, receivers, cycles):
    source = rig.variable(1000, 0).broadcast(len(receivers), 0)
    profile = rig.estimate(ipu.Copy(source, rig.variable((len(receivers), 1000), receivers)))
    assert profile.total_cycles == SYNC + LATENCY + ROW + cycles


def test_a_tile_sends_and_receives_at_once(rig):
    a, b = rig.variable((2, 1000), [0, 1]), rig.variable((2, 1000), [1, 0])
    assert rig.estimate(ipu.Copy(a, b)).total_cycles == SYNC + LATENCY + 1000


def test_vertices_on_one_tile_share_a_message(rig):
    x = rig.variable(100, 0)
    assert by_kind(rig.estimate(rig.step(look, *[(1, {"x": x})] * 5)), "bytes")["exchange"] == 400


def test_only_a_field_that_is_contiguous_on_its_tile_is_free(rig):
    grid = rig.variable((40, 40), None)
    rig.graph.map_blocks(grid, (2, 2))
    for view, moved in [
        (grid[:20, :20], {}),
        (grid[:20, 0], {"copy": 80}),
        (grid[0], {"exchange": 80, "copy": 80}),
        (grid[0, 18:], {"exchange": 88}),
    ]:
        assert by_kind(rig.estimate(rig.step(look, (0, {"x": view}))), "bytes") == {"compute": 0} | moved


def test_a_remote_output_is_sent_after_the_compute(rig):
    step = rig.step(double, (0, {"x": rig.variable(50, 0), "y": rig.variable(50, 1)}), estimate=10)
    profile = rig.estimate(step)
    assert [step.name for step in profile.steps] == ["step", "step (outputs)"]
    assert profile.total_cycles == 60 + SYNC + LATENCY + 50


def test_a_gather_over_the_whole_chip_is_near_the_measured_one():
    rig = Rig(1216, "ipu1")
    gather = ipu.Copy(rig.variable(1216, np.arange(1216)), rig.variable(1216, 0))
    # Jia et al., arXiv:1912.03413, table 4.10.
    assert rig.estimate(gather).seconds == pytest.approx(835e-9, rel=0.05)


def test_a_profile_does_not_grow_with_a_loops_count(rig):
    profile = rig.estimate(ipu.Repeat(10**12, rig.step(idle, (0, {}), name="a\x1b[2Jb", estimate=1)))
    assert (profile.total_cycles, len(profile.steps)) == (6 * 10**12, 1)
    assert "6,000,000,000,000 cycles" in str(profile)
    assert "\x1b" not in str(profile)
    with pytest.raises(ipu.ProgramError, match="too many to count"):
        rig.estimate(ipu.Repeat(2**40, ipu.Repeat(2**40, ipu.Sync())))
