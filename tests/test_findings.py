"""A planted cause gives its finding and no other, and a good program gets none."""

import pickle
from pathlib import Path

import ipupy as ipu
import numpy as np
import planted
import pytest
from helpers import Rig, idle, look
from ipupy import ops


def only_finding(report):
    [finding] = report.findings
    assert " ".join(str(finding).split()) in " ".join(str(report).split())
    assert pickle.loads(pickle.dumps(report)).findings == [finding]
    return finding


def test_an_overloaded_tile():
    profile = planted.overloaded_tile()
    finding = only_finding(profile)
    mean = (1471 * 6000 + 300_000) // 1472
    assert (finding.kind, finding.tile, finding.cost) == ("overloaded_tile", 777, 300_000 - mean)
    assert profile.steps[finding.step].name == "/layer/0/work"
    assert finding.source_line.startswith("planted.py:")
    assert planted.overloaded_tile(heavy=1000).findings == []


def test_steps_on_different_tiles_that_overlap_are_no_overload():
    rig = Rig(4)
    assert rig.estimate(*[rig.step(idle, (tile, {}), estimate=10_000) for tile in range(4)]).findings == []


def test_many_small_steps_from_one_line_add_up():
    rig = Rig(4)
    steps = [ipu.Sequence(rig.step(idle, (0, {}), estimate=1000), ipu.Sync()) for _ in range(20)]
    finding = only_finding(rig.estimate(*steps))
    assert (finding.cost, "19 more steps" in finding.problem) == (20 * (6000 - 6000 // 4), True)


def test_an_operand_that_is_rearranged_at_every_use():
    finding = only_finding(planted.rearranged_operand())
    assert (finding.kind, finding.variable) == ("rearranged_operand", "b")
    assert finding.cost == pytest.approx(10 * 20_000, rel=0.02)
    assert planted.rearranged_operand(cured=True).findings == []


def test_the_weights_of_a_product():
    finding = only_finding(planted.product(cured=False))
    assert (finding.kind, finding.variable) == ("rearranged_operand", "weights")
    assert planted.product(cured=True).findings == []


def test_steps_that_share_a_plan_name_their_own_operands():
    rig, program = Rig(4), ipu.Sequence()
    a = rig.variable((4, 10_000), np.arange(4), "a")
    for name, turns in ("rare", 1), ("frequent", 50):
        body = ipu.Sequence()
        ops.add(rig.graph, a, rig.variable((4, 10_000), [1, 2, 3, 0], name), body, out=a)
        program.add(ipu.Repeat(turns, body))
    assert only_finding(rig.estimate(program)).variable == "frequent"


def test_a_tile_that_holds_up_an_exchange():
    rows = np.arange(64)
    for profile, kind in (
        (planted.scatter(64, rows), "slow_sender"),
        (planted.scatter(rows, 64), "slow_receiver"),
    ):
        finding = only_finding(profile)
        assert (finding.kind, finding.tile, finding.variable, finding.cost) == (kind, 64, "table", 63 * 1000)
    assert planted.scatter(rows, rows + 1).findings == []


def test_an_idle_ipu():
    profile = planted.stages([100_000, 1000], turns=10).engine.estimate()
    finding = only_finding(profile)
    assert (finding.kind, profile.steps[finding.step].name) == ("idle_ipu", "stage 0")
    assert finding.problem.startswith("IPU 1 ")
    # One of the two IPUs waits for ten turns of the first stage, but works through nine turns of its own.
    assert finding.cost == (10 * 600_000 - 9 * 6000) // 2
    assert planted.stages([100_000] * 4, turns=50).engine.estimate().findings == []
    assert only_finding(planted.stages([100_000] * 4).engine.estimate()).kind == "idle_ipu"


def test_guessed_cycles():
    rig = Rig(4)
    x = rig.variable((4, 1000), np.arange(4))
    profile = rig.estimate(rig.step(look, *[(tile, {"x": x[tile]}) for tile in range(4)]))
    finding = only_finding(profile)
    assert (finding.kind, finding.step, finding.cost) == ("guessed_cycles", 0, profile.total_cycles)


def test_transfers_from_the_host():
    rig = Rig(4)
    stream = rig.graph.add_host_to_device_fifo("in", ipu.FLOAT, 400_000)
    profile = rig.estimate(ipu.Copy(stream, rig.variable((4, 100_000), np.arange(4))))
    assert only_finding(profile).kind == "host_transfers"


def test_the_largest_cause_comes_first():
    rig = Rig(65)
    copy = ipu.Copy(rig.variable((64, 1000), 64), rig.variable((64, 1000), np.arange(64)))
    for estimate, kinds in (
        (5000, ["slow_sender", "overloaded_tile"]),
        (20_000, ["overloaded_tile", "slow_sender"]),
    ):
        profile = rig.estimate(rig.step(idle, (0, {}), estimate=estimate), copy)
        assert [finding.kind for finding in profile.findings] == kinds


@pytest.mark.parametrize(
    ("tiles", "kind"), [([2, 2, 2, 2], "uneven_variable"), ([0, 0, 1, 1, 2, 2, 3, 3], "large_variable")]
)
def test_an_overflow_names_its_variable(tiles, kind):
    error = planted.overflow(tiles, len(tiles))
    finding = only_finding(error.memory)
    assert (finding.kind, finding.variable, finding.tile) == (kind, "big", tiles[0])
    assert finding.cost == 400_000 * tiles.count(tiles[0])
    assert finding.source_line.startswith("helpers.py:")
    assert str(finding) in " ".join(str(error).split())
    assert planted.overflow([0, 1, 2, 3]) is None


def test_steps_whose_code_fills_a_tile():
    rig = Rig(2, memory_bytes_per_tile=32_768)
    source, destination = rig.variable((1,), 0), rig.variable((1,), 1)
    with pytest.raises(ipu.TileMemoryError) as caught:
        rig.compile(
            *[ipu.Copy(*pair) for _ in range(3000) for pair in [(source, destination), (destination, source)]]
        )
    finding = only_finding(caught.value.memory)
    assert (finding.kind, finding.cost > 32_768 - 4) == ("large_code", True)


def test_buffers_that_overflow_come_before_what_is_slow():
    rig = Rig(64)
    x = rig.variable((64, 4000), np.arange(64))
    step = rig.step(look, (5, {"x": x}), name="gather", estimate=1)
    first, second = rig.compile(step, allow_out_of_memory=True).estimate().findings
    assert (first.kind, first.tile, first.cost) == ("large_buffers", 5, 64 * 4000 * 4)
    assert (second.kind, second.tile) == ("slow_receiver", 5)


def test_a_version_1_file_has_the_findings_that_its_data_allow():
    [finding] = ipu.MemoryReport.load(Path(__file__).with_name("saved") / "memory-v1.json").findings
    assert (finding.variable, finding.cost, finding.source_line) == ("big", 800_000, None)
