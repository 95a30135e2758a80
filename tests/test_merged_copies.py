"""Neighbouring Copies are sorted into rounds by their dependences, and each round is one exchange."""

import inspect
import itertools

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, double, look, same

SYNC, LATENCY = 64, 59  # Of tiles 0 and 1, which lie next to the fabric.
ROW = 2  # Tiles 2 and 3 lie one row further out, and each signal to or from them takes so much longer.
both_modes = pytest.mark.parametrize("checked", [False, True], ids=["fast", "checked"])


def exchanges(profile):
    return [step for step in profile.steps if step.kind == "exchange"]


def run_row_copies(pairs, checked):
    """Runs a Copy for each pair of rows, with a row on each tile. Checks the values, and counts exchanges."""
    rig, values = Rig(8), np.arange(8 * 20, dtype=F32).reshape(8, 20)
    t = rig.data(values, range(8))
    result = rig.run(*(ipu.Copy(t[source], t[to]) for source, to in pairs), read=t, checked=checked)
    for source, to in pairs:
        values[to] = values[source]
    same(result, values)
    return len(exchanges(rig.engine.profile()))


def test_a_copy_for_each_tile_costs_what_one_copy_of_it_all_does():
    rig = Rig(1472)
    a, b = rig.variable((1472, 100), range(1472)), rig.variable((1472, 100), np.roll(range(1472), 1))
    one, many = rig.estimate(ipu.Copy(a, b)), rig.estimate(*map(ipu.Copy, a, b))
    assert [step.bytes for step in many.steps] == [1472 * 400]
    assert many.total_cycles == one.total_cycles


def test_copies_merge_across_sequences_and_blocks(rig):
    a, b, c, d = (ipu.Copy(rig.variable(1000, tile), rig.variable(1000, (tile + 1) % 4)) for tile in range(4))
    nested = ipu.Sequence(a, ipu.Sequence(), ipu.Block(ipu.Sequence(ipu.Block(b, "inner"), c), "outer"))
    profile = rig.estimate(nested, ipu.Sequence(ipu.Sequence(d)))
    # The slowest message is from tile 2 to tile 3. The sync passes the row once, and the data twice.
    assert (len(profile.steps), profile.total_cycles) == (1, SYNC + LATENCY + 3 * ROW + 1000)


def test_copies_merge_inside_loops_and_functions(rig):
    shift = ipu.Sequence([ipu.Copy(rig.variable(1000, n), rig.variable(1000, n + 1)) for n in range(3)])
    for program in ipu.Repeat(2, shift), ipu.Sequence([ipu.Call(rig.graph.add_function(shift))] * 2):
        profile = rig.estimate(program)
        assert [(step.count, step.bytes) for step in exchanges(profile)] == [(2, 2 * 3 * 4000)]


def test_copies_of_the_same_data_send_it_once(rig):
    source = rig.variable(1000, 0)
    copies = [ipu.Copy(source, rig.variable(1000, tile)) for tile in (1, 2, 3)]
    assert rig.estimate(*copies[:2]).total_cycles == SYNC + LATENCY + ROW + 1000
    # With tile 3 listening too, both pairs of tiles pool their buses.
    assert rig.estimate(*copies).total_cycles == SYNC + LATENCY + ROW + 500


def test_tens_of_thousands_of_copies_are_one_exchange():
    rig, count = Rig(64), 30_000
    values, order = np.arange(2 * count, dtype=F32).reshape(count, 2), np.arange(count) * 7 % count
    a, b = rig.data(values, np.arange(count) % 32), rig.variable((count, 2), 32 + np.arange(count) % 32)
    same(rig.run(*(ipu.Copy(a[row], b[to]) for to, row in enumerate(order)), read=b), values[order])
    assert [step.bytes for step in exchanges(rig.engine.profile())] == [values.nbytes]


@both_modes
@pytest.mark.parametrize(
    ("pairs", "rounds"),
    [
        pytest.param([(0, 1), (2, 3), (4, 5)], 1, id="independent"),
        pytest.param([(0, 1), (0, 2)], 1, id="read after read"),
        pytest.param([(0, 1), (1, 2)], 2, id="read after write"),
        pytest.param([(0, 2), (1, 2)], 2, id="write after write"),
        pytest.param([(1, 2), (0, 1)], 2, id="write after read"),
        pytest.param([(0, 2), (1, 0), (2, 1)], 3, id="swap"),
        pytest.param([(0, 1), (1, 2), (2, 3), (4, 5), (5, 6), (6, 7)], 3, id="one chain after another"),
        pytest.param([(0, 1), (2, 3), (4, 5), (1, 6)], 2, id="a dependence on a distant Copy"),
        pytest.param([(0, 1), (1, 2), (3, 4), (5, 1)], 3, id="a write waits for the latest read"),
        pytest.param([(0, 1), (1, 2), (2, 3), (2, 4), (5, 6), (7, 2)], 4, id="two readers of one write"),
    ],
)
def test_dependences_decide_the_rounds(pairs, rounds, checked):
    assert run_row_copies(pairs, checked) == rounds


@both_modes
@pytest.mark.parametrize(
    ("first", "second", "rounds"),
    [
        pytest.param(np.s_[:, :3], np.s_[:, 3:], 1, id="blocks of columns"),
        pytest.param(np.s_[::2], np.s_[1::2], 1, id="alternate rows"),
        pytest.param(np.s_[:, 0], np.s_[0, 1:], 1, id="a column and the rest of a row"),
        pytest.param(np.s_[:, 0], np.s_[3], 2, id="a column and a row that cross"),
        pytest.param(np.s_[:3, :3], np.s_[:1:-1, :1:-1], 2, id="blocks that share a corner"),
    ],
)
def test_parts_of_a_variable_depend_only_where_they_share_an_element(rig, first, second, rounds, checked):
    expected = np.zeros((6, 6), F32)
    t, copies = rig.data(expected, 0), []
    for tile, part in (1, first), (2, second):
        expected[part] = tile
        copies.append(ipu.Copy(rig.data(expected[part], tile), t[part]))
    same(rig.run(*copies, read=t, checked=checked), expected)
    assert len(exchanges(rig.engine.profile())) == rounds


@both_modes
def test_a_dependence_is_seen_through_another_type(rig, checked):
    values = np.arange(1, 9, dtype=F32)
    middle, bits = rig.data(np.zeros(8, F32), 1), rig.variable(8, 2, type=ipu.INT)
    copies = ipu.Copy(rig.data(values, 0), middle), ipu.Copy(middle.reinterpret(ipu.INT), bits)
    same(rig.run(*copies, read=bits, checked=checked), values.view(np.int32))


@both_modes
def test_a_merged_copy_that_overlaps_itself_still_reads_first(rig, checked):
    values = np.arange(40, dtype=F32)
    a, b = rig.data(values, np.arange(40) // 10), rig.data(values, np.arange(40) % 4)
    shifted, turned = rig.run(ipu.Copy(a[:-3], a[3:]), ipu.Copy(b[::-1], b), read=[a, b], checked=checked)
    same(shifted, np.concatenate([values[:3], values[:-3]]))
    same(turned, values[::-1])


@both_modes
@pytest.mark.parametrize("type", [np.int8, np.int16])
def test_copies_into_parts_of_one_word_all_arrive(rig, type, checked):
    values, t = np.arange(1, 12, dtype=type), rig.data(np.zeros(12, type), 0)
    copies = [ipu.Copy(rig.data(values[n], 1 + n % 3), t[n]) for n in range(11)]
    same(rig.run(*copies, read=t, checked=checked), np.append(values, type(0)))
    assert len(exchanges(rig.engine.profile())) == 1


@both_modes
def test_a_copy_does_not_move_past_a_compute_set(rig, checked):
    values = np.arange(8, dtype=F32)
    x, y, result = rig.variable(8, 1), rig.data(np.zeros(8, F32), 1), rig.variable(8, 2)
    steps = ipu.Copy(rig.data(values, 0), x), rig.step(double, (1, {"x": x, "y": y})), ipu.Copy(y, result)
    same(rig.run(*steps, read=result, checked=checked), 2 * values)


@both_modes
def test_one_copy_can_be_in_several_runs(rig, checked):
    a, b, c = (rig.data(np.full(8, tile, F32), tile) for tile in range(3))
    shared, early = ipu.Copy(b, c), rig.variable(8, 3)
    first, second = ipu.Sequence(shared, ipu.Copy(c, early)), ipu.Sequence(ipu.Copy(a, b), shared)
    same(rig.run(first, ipu.Sync(), second, read=[early, c], checked=checked), [[1] * 8, [0] * 8])


def test_a_merged_step_names_every_line_once(rig):
    a, b = rig.variable((4, 10), range(4)), rig.variable((4, 10), [1, 2, 3, 0])
    line = inspect.currentframe().f_lineno
    first = [ipu.Copy(a[row], b[row]) for row in range(3)]
    last = ipu.Copy(a[3], b[3])
    [step] = rig.estimate(*first, last).steps
    assert step.source_lines == [f"test_merged_copies.py:{line + offset}" for offset in (1, 2)]
    assert step.source_line == step.source_lines[0]
    assert rig.estimate(last).steps[0].source_lines == [f"test_merged_copies.py:{line + 2}"]


def test_the_lines_of_a_merged_step_are_saved(rig, tmp_path):
    first = ipu.Copy(rig.variable(10, 0), rig.variable(10, 1))
    second = ipu.Copy(rig.variable(10, 2), rig.variable(10, 3))
    rig.estimate(first, second).save(tmp_path / "profile.json")
    [step] = ipu.Profile.load(tmp_path / "profile.json").steps
    assert len(step.source_lines) == 2


@pytest.mark.parametrize(("cuts", "live"), [([0, 30, 60, 100], 1), ([0, 30, 60, 99], 2)])
def test_merged_copies_end_a_lifetime_only_if_they_overwrite_everything(rig, cuts, live):
    source = rig.variable(100, 1)
    for t in rig.variable(100, 0), rig.variable(100, 0):
        for begin, end in itertools.pairwise(cuts):
            rig.program.add(ipu.Copy(source[begin:end], t[begin:end]))
        rig.program.add(rig.step(look, (0, {"x": t})))
    assert rig.compile().memory.by_category["variables"][0] == live * 400
