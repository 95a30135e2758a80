"""The profile of a failed run, the one that `IPUPY_REPORT` saves, and comparing two."""

import os
import re

import ipupy as ipu
import pytest
from helpers import idle, python
from ipupy.__main__ import main

# A vertex takes a turn in every 6 cycles of its tile, so a step lasts 6 times its estimate.
TURN = 6


def steps(rig, **estimates):
    return [rig.step(idle, (0, {}), name=name, estimate=estimate) for name, estimate in estimates.items()]


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("transfers", [0, 2])
def test_a_failed_run_has_all_the_steps_before_the_one_that_failed(rig, transfers, checked):
    first, before, after, last = steps(rig, first=1, before=10, after=100, last=1000)
    copy = ipu.Copy(rig.graph.add_host_to_device_fifo("in", ipu.FLOAT, 1), rig.variable(1))
    engine = rig.load(first, ipu.Repeat(5, ipu.Sequence(before, copy, after)), last, checked=checked)
    engine.feed("in", [[0]] * transfers)
    with pytest.raises(ipu.StreamError, match="closed and empty"):
        engine.run()
    profile = engine.profile()
    counts = [("first", 1, 1), ("before", transfers + 1, 10), ("after", transfers, 100)]
    assert [(step.name, step.count, step.cycles) for step in profile.steps if step.kind == "compute"] == [
        (name, count, TURN * count * estimate) for name, count, estimate in counts if count
    ]
    assert sum(step.count for step in profile.steps if step.kind == "host_exchange") == transfers
    assert sum(profile.tile_cycles.values()).tolist() == [profile.total_cycles] * 4
    assert profile.tile_cycles["compute"][0] == TURN * (11 + 110 * transfers)


def test_an_aborted_run_has_the_steps_before_the_abort(rig):
    before, after = steps(rig, before=10, after=100)
    with pytest.raises(ipu.ProgramError):
        rig.run(before, ipu.Abort("stop"), after)
    assert (rig.engine.profile().total_cycles, rig.engine.profile().steps[-1].name) == (TURN * 10, "before")


def reporting(folder, ending):
    script = "import os\nrig = Rig()\nwork = rig.step(idle, (0, {}), estimate=7)\n" + ending
    return python(script, env=os.environ | {"IPUPY_REPORT": str(folder)})


@pytest.mark.parametrize(
    "ending",
    [
        "rig.run(work, ipu.Abort('stop'), work)",
        "rig.load(work).run_async().result(); sys.exit(3)",
        "rig.run(work); del rig; os._exit(0)",
        "earlier = rig.load(work, work); earlier.run(); rig.run(work); del earlier",
        "rig.run(work); rig.compile(work, work).run()",
    ],
    ids=["failed", "in the background", "dropped", "an earlier engine dropped later", "then a refused run"],
)
def test_the_latest_run_is_saved_however_the_script_ends(tmp_path, ending):
    result = reporting(tmp_path / "a/b", ending)
    assert ipu.Profile.load(tmp_path / "a/b/profile.json").total_cycles == TURN * 7, result.stderr


def test_a_forked_child_leaves_the_report_to_its_parent(tmp_path):
    ending = f"rig.run(work)\nif os.fork():\n    os.wait()\n    print(os.listdir({str(tmp_path)!r}))"
    assert reporting(tmp_path, ending).stdout == "[]\n"
    assert ipu.Profile.load(tmp_path / "profile.json").total_cycles == TURN * 7


def test_a_report_that_cannot_be_saved_does_not_fail_the_script(tmp_path):
    (tmp_path / "file").touch()
    result = reporting(tmp_path / "file", "rig.run(work)")
    assert (result.returncode, result.stderr.startswith("ipupy: IPUPY_REPORT: ")) == (0, True)


def compared(a, b, capsys):
    assert main(["compare", str(a), str(b)]) == 0
    rows = [re.split(" {2,}", line) for line in capsys.readouterr().out.splitlines()[1:]]
    return {name: figures for name, *figures in rows}


def test_a_comparison_adds_up_steps_by_name_and_has_those_of_either_side(rig, tmp_path, capsys):
    rig.estimate(*steps(rig, both=100, old=50), *steps(rig, both=100)).save(tmp_path / "a.json")
    rig.estimate(*steps(rig, new=200, both=300)).save(tmp_path / "b.json")
    rows = compared(tmp_path / "a.json", tmp_path / "b.json", capsys)
    assert rows["total cycles"] == ["1,500", "3,000", "+100.0%"]
    assert list(rows.items())[-3:] == [
        ("compute 'both'", ["1,200", "1,800", "+50.0%"]),
        ("compute 'old'", ["300", "0", "-100.0%"]),
        ("compute 'new'", ["0", "1,200", "new"]),
    ]
    assert "host_exchange, mean cycles" not in rows


def test_a_folder_stands_for_its_later_report(rig, tmp_path, capsys):
    profile = rig.estimate(*steps(rig, work=7))
    profile.save(tmp_path / "profile.json")
    profile.memory.save(tmp_path / "memory.json")
    peak = f"{profile.memory.peak_bytes.max():,}"
    for older, seconds, cycles in ("memory.json", 2, "42"), ("profile.json", 1, "0"):
        os.utime(tmp_path / older, (seconds, seconds))
        rows = compared(tmp_path / "profile.json", tmp_path, capsys)
        assert (rows["total cycles"][1], rows["fullest tile, bytes"]) == (cycles, [peak, peak, "+0.0%"])
