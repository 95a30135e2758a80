"""Perfetto keeps every slice of a trace."""

import json
import random
from pathlib import Path

import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, idle
from random_programs import RandomProgram

TESTS = Path(__file__).parent


def check_trace(profile, folder):
    """Reads times as Perfetto does: it rounds a start and a length to nanoseconds separately."""
    profile.to_trace(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    ends = {(event["pid"], event["tid"]): 0 for event in events if event["name"] == "thread_name"}
    assert len({thread for _, thread in ends} - {0}) == len(ends)
    for event in slices:
        start, length, track = (
            round(event["ts"] * 1e3),
            round(event["dur"] * 1e3),
            (event["pid"], event["tid"]),
        )
        assert start >= ends[track], event
        ends[track] = start + length
    assert {event["name"] for event in slices} >= {step.name for step in profile.steps if step.cycles}
    assert max(ends.values(), default=0) <= 1e9 * profile.seconds * (1 + 1e-12) + 1
    return max(ends.values(), default=0)


@pytest.mark.filterwarnings("ignore:.*write parts of one 4-byte word")
def test_random_programs(tmp_path):
    for seed in range(100):
        check_trace(RandomProgram(random.Random(seed)).run()[0].profile(), tmp_path)


@pytest.mark.parametrize("turns", [1, 1000, 10**9, 10**14])
@pytest.mark.parametrize("chip", ["ipu1", "ipu2", "bow"])
def test_a_pipeline_in_a_loop_of_any_length(tmp_path, chip, turns):
    rig = Rig(2, chip, num_ipus=4)
    stages = [rig.variable(33, 2 * stage) for stage in range(4)]
    work = [rig.step(idle, (i % 8, {}), name=f"step {i}", estimate=7 + 13 * i) for i in range(40)]
    body = ipu.Sequence(*work, *map(ipu.Copy, stages[2::-1], stages[:0:-1]))
    profile = rig.estimate(ipu.Repeat(turns, body), ipu.Sync(), body)
    assert check_trace(profile, tmp_path) == pytest.approx(1e9 * profile.seconds, rel=1e-12, abs=1)


def test_a_counted_run(tmp_path):
    rig = Rig(2, num_ipus=2)
    rig.graph.add_codelets(TESTS.parent / "validation" / "codelets.cpp")
    slices, pi = rig.data(np.array([100, 10, 55], np.uint32), [0, 1, 2]), rig.variable(3, [0, 1, 2])
    step = rig.step("Pi", *[(i, {"slices": slices[i], "out": pi[i]}) for i in range(3)])
    rig.run(ipu.Repeat(3, ipu.Sequence(step, ipu.Copy(pi[0], pi[2]), step)), count_instructions=True)
    check_trace(rig.engine.profile(), tmp_path)


@pytest.mark.parametrize("name", ["every-kind-of-step-v1", "profile-v1", "profile-v2"])
def test_saved_profiles(tmp_path, name):
    check_trace(ipu.Profile.load(TESTS / "saved" / f"{name}.json"), tmp_path)
