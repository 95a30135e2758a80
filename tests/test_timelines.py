"""Each IPU has its own clock, and waits for another only where the program makes them meet.

A unit of work takes far longer than any sync or small transfer. So a run's length, rounded to units, tells
how many of them ran one after another.
"""

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, double, idle, same
from ipupy import ops

TILES = 4
TURNS = 100_000
UNIT = 6 * TURNS


@pytest.fixture
def rig():
    return Rig(TILES, num_ipus=4)


def work(rig, ipu_number, tile=0):
    return rig.step(idle, (TILES * ipu_number + tile, {}), estimate=TURNS)


def copy(rig, sender, receiver):
    """A small Copy from the first tile of one IPU to the second tile of another, or of the same."""
    return ipu.Copy(rig.variable(8, TILES * sender), rig.variable(8, TILES * receiver + 1))


def flag(rig, ipu_number):
    return rig.data(np.True_, TILES * ipu_number)


def assert_adds_up(profile):
    assert set(sum(profile.tile_cycles.values())) == {profile.total_cycles}


def units(rig, *programs):
    rig.run(*programs)
    assert_adds_up(profile := rig.engine.profile())
    return round(profile.total_cycles / UNIT, 1)


def test_four_matmuls_on_four_ipus_take_the_time_of_one():
    def cycles(count):
        rig = Rig(64, num_ipus=4)
        for number in range(count):
            part = rig.graph.create_virtual_graph(64 * number, 64 * (number + 1))
            ops.matmul(part, *ops.create_matmul_inputs(part, ipu.HALF, (128, 256), (256, 256)), rig.program)
        assert_adds_up(profile := rig.estimate())
        return profile.total_cycles

    assert cycles(4) == cycles(1)


def test_an_exchange_on_a_chip_holds_only_that_chip(rig):
    assert units(rig, work(rig, 0), copy(rig, 0, 0), work(rig, 0, tile=3)) == 2
    assert units(rig, work(rig, 0), copy(rig, 0, 0), work(rig, 1)) == 1
    assert units(rig, work(rig, 0), copy(rig, 1, 1), work(rig, 1)) == 1


def test_merged_copies_on_separate_chips_do_not_join_them(rig):
    assert units(rig, work(rig, 0), copy(rig, 0, 0), copy(rig, 1, 1), work(rig, 1)) == 1


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [(0, 1, 2), (1, 0, 2), (2, 0, 1), (0, 2, 1), (2, 3, 1)],
)
def test_an_exchange_over_links_joins_its_senders_and_receivers(rig, before, after, expected):
    assert units(rig, work(rig, before), copy(rig, 0, 1), work(rig, after)) == expected


def test_a_sync_joins_all(rig):
    assert units(rig, work(rig, 0), ipu.Sync(), work(rig, 3)) == 2


@pytest.mark.parametrize("kind", ["Repeat", "Call"])
def test_a_loop_or_call_aligns_the_tiles_of_an_ipu_but_not_ipus(rig, kind):
    def twice(*body):
        if kind == "Repeat":
            return ipu.Repeat(2, ipu.Sequence(*body))
        return ipu.Sequence([ipu.Call(rig.graph.add_function(ipu.Sequence(*body)))] * 2)

    assert units(rig, twice(work(rig, 0)), work(rig, 0, tile=1)) == 3
    assert units(rig, *(twice(work(rig, number)) for number in range(4))) == 2
    # Both IPUs are in the loop, yet the second does not wait for the first to begin it.
    assert units(rig, work(rig, 0), twice(work(rig, 0), work(rig, 1)), work(rig, 1)) == 3


def test_a_branch_joins_the_ipus_of_its_predicate_and_of_both_sides(rig):
    def around(before, branch):
        return units(rig, work(rig, before), branch)

    assert around(0, ipu.If(flag(rig, 0), work(rig, 1))) == 2
    assert around(2, ipu.If(flag(rig, 0), work(rig, 1))) == 1
    assert around(2, ipu.If(flag(rig, 0), work(rig, 1), work(rig, 2))) == 2
    call = ipu.Call(rig.graph.add_function(work(rig, 2)))
    assert around(2, ipu.If(flag(rig, 0), work(rig, 1), call)) == 2
    control = rig.data(np.int32(1), 0)
    assert around(2, ipu.Switch(control, {1: work(rig, 1), 2: work(rig, 2)})) == 2
    assert around(3, ipu.Switch(control, {1: work(rig, 1), 2: work(rig, 2)})) == 1


def test_a_branch_within_one_ipu_costs_what_it_does_on_a_machine_of_one():
    def cycles(num_ipus, ipu_number):
        rig = Rig(TILES, num_ipus=num_ipus)
        rig.run(ipu.If(flag(rig, ipu_number), work(rig, ipu_number, tile=1)))
        return rig.engine.profile().total_cycles

    assert cycles(4, 2) == cycles(1, 0)


def test_while_loops_on_separate_ipus_overlap(rig):
    loops = [ipu.RepeatWhileTrue(ipu.Sequence(), flag(rig, n), work(rig, n)) for n in range(4)]
    assert_adds_up(profile := rig.compile(*loops).estimate(iterations=3))
    assert round(profile.total_cycles / UNIT, 1) == 3


def test_a_host_transfer_holds_only_its_own_ipus(rig):
    stream = rig.graph.add_host_to_device_fifo("in", ipu.FLOAT, 8)
    transfer = ipu.Copy(stream, rig.variable(8, TILES))
    alone = rig.estimate(transfer, work(rig, 1)).total_cycles
    assert rig.estimate(work(rig, 0), transfer, work(rig, 1)).total_cycles == alone
    assert rig.estimate(work(rig, 1, tile=2), transfer, work(rig, 1)).total_cycles == UNIT + alone


@pytest.mark.parametrize(("busy", "total"), [(0, 2), (1, 2), (2, 1)], ids=["timed", "counter's", "other"])
def test_a_cycle_count_joins_the_ipus_that_it_times_and_its_own(rig, busy, total):
    timed = ipu.Sequence(work(rig, 0))
    counter = ipu.cycle_count(rig.graph, timed, TILES)
    low, _ = rig.run(work(rig, busy), timed, read=counter)
    assert (round(low / UNIT, 1), round(rig.engine.profile().total_cycles / UNIT, 1)) == (1, total)


def pipeline(rig, order, turns=(TURNS,) * 4):
    """One turn of four stages, each of which doubles its input and hands it on. Returns it and its output."""
    tiles = TILES * np.arange(4)
    inputs, outputs = rig.data(np.ones((4, 8), F32), tiles), rig.variable((4, 8), tiles)
    stages = [
        rig.step(double, (tiles[n], {"x": inputs[n], "y": outputs[n]}), estimate=turns[n]) for n in range(4)
    ]
    copies = [ipu.Copy(outputs[n], inputs[n + 1]) for n in range(3)]
    if order == "copies last":
        return ipu.Sequence(*stages, *copies), outputs[3]
    return ipu.Sequence(stages[0], *map(ipu.Sequence, copies, stages[1:])), outputs[3]


both_orders = pytest.mark.parametrize("order", ["copies last", "copies between"])


@both_orders
def test_a_pipeline_takes_one_stage_a_turn(rig, order):
    turn, output = pipeline(rig, order)
    same(rig.run(ipu.Repeat(50, turn), read=output), np.full(8, 16, F32))
    assert_adds_up(profile := rig.engine.profile())
    # With the Copies between the stages, the last stage begins only when the first three have each run once.
    stages = 50 if order == "copies last" else 53
    assert stages * UNIT < profile.total_cycles < 1.01 * stages * UNIT
    same(profile.tile_cycles["compute"][::TILES], [50 * UNIT] * 4)


@both_orders
@pytest.mark.parametrize("turns", [(100,) * 4, (50, 900, 20, 400), (1000, 999, 998, 1001)], ids=str)
def test_the_estimate_of_a_pipeline_is_what_a_run_gives(rig, order, turns):
    turn, _ = pipeline(rig, order, turns)
    nested = ipu.Repeat(5, ipu.Sequence(ipu.Repeat(7, turn), work(rig, 2)))
    for program in *(ipu.Repeat(count, turn) for count in (0, 1, 2, 3, 10, 300)), nested:
        rig.run(program)
        assert rig.engine.estimate() == rig.engine.profile()


@both_orders
def test_a_trillion_turns_are_estimated_at_the_rate_of_the_slowest_stage(rig, order):
    turn, _ = pipeline(rig, order, (TURNS // 2, TURNS, TURNS // 3, TURNS // 4))
    assert_adds_up(profile := rig.estimate(ipu.Repeat(10**12, turn)))
    assert 10**12 * UNIT < profile.total_cycles < 1.01 * 10**12 * UNIT


def test_ipus_that_never_meet_keep_their_own_rates_for_a_trillion_turns(rig):
    body = ipu.Sequence(work(rig, 0), work(rig, 1), work(rig, 1))
    # The first IPU is half as busy in the first loop, and catches up in the second.
    profile = rig.estimate(ipu.Repeat(10**12, body), ipu.Repeat(10**12, work(rig, 0)))
    assert profile.total_cycles == 2 * 10**12 * UNIT


def test_pairs_of_ipus_do_not_wait_for_each_other_in_a_merged_exchange(rig):
    def hand_on(ipu_number):
        return ipu.Copy(*(rig.variable(8, each * TILES) for each in (ipu_number, ipu_number + 1)))

    apart = rig.estimate(work(rig, 0), hand_on(0), hand_on(2), work(rig, 3))
    joined = rig.estimate(work(rig, 0), hand_on(0), hand_on(1), hand_on(2), work(rig, 3))
    assert [round(profile.total_cycles / UNIT) for profile in (apart, joined)] == [1, 2]
