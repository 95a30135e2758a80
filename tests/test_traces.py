"""Perfetto keeps every slice of a trace."""

import json
import pickle
import random
from pathlib import Path

import ipupy as ipu
import numpy as np
import planted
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


def slices_of(profile, folder):
    """The start and the length of each slice of work, in nanoseconds, by its process and its name."""
    check_trace(profile, folder)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    slices = {}
    for event in events:
        if event["ph"] == "X" and event["cat"] != "sync":
            times = round(event["ts"] * 1e3), round(event["dur"] * 1e3)
            slices.setdefault((processes[event["pid"]], event["name"]), []).append(times)
    return slices


def test_a_trace_shows_a_pipeline_filling_and_draining(tmp_path):
    engine = planted.stages([10_000] * 3, turns=5, trace=True).engine
    engine.run()
    profile = engine.profile()
    assert profile == engine.estimate() == pickle.loads(pickle.dumps(profile))
    slices = slices_of(profile, tmp_path)
    nanoseconds = 1e9 * profile.seconds / profile.total_cycles
    hop = max(step.cycles // 5 for step in profile.steps if step.kind == "global_exchange")
    for stage in range(3):
        executions = slices[f"IPU {stage}", f"stage {stage}"]
        assert [length for _, length in executions] == pytest.approx([60_000 * nanoseconds] * 5, abs=1)
        assert executions[0][0] == pytest.approx(stage * (60_000 + hop) * nanoseconds, rel=0.01)
    assert sum(slices["IPU 2", "stage 2"][-1]) == round(1e9 * profile.seconds)


@pytest.mark.filterwarnings("ignore:.*write parts of one 4-byte word")
def test_the_executions_of_random_programs_end_with_the_run(tmp_path):
    for seed in range(40):
        profile = RandomProgram(random.Random(seed)).run(trace=True)[0].profile()
        assert check_trace(profile, tmp_path) == pytest.approx(1e9 * profile.seconds, abs=1), seed


def test_each_counted_execution_has_its_own_length(tmp_path):
    rig = Rig(1)
    rig.graph.add_codelets(TESTS.parent / "validation" / "codelets.cpp")
    slices = rig.data(np.uint32(1000), 0)
    body = ipu.Sequence(rig.step("Pi", (0, {"slices": slices, "out": rig.variable(())}), name="pi"))
    ipu.ops.add(rig.graph, slices, slices, body, out=slices)
    rig.run(ipu.Repeat(3, body), count_instructions=True, trace=True)
    lengths = [length for _, length in slices_of(rig.engine.profile(), tmp_path)["IPU 0", "pi"]]
    assert lengths == pytest.approx([lengths[0] * factor for factor in (1, 2, 4)], rel=0.02)


def test_a_trace_has_a_bound():
    rig = Rig()
    for body, kept in (rig.step(idle, (0, {}), estimate=1), 100_000), (ipu.Sequence(), 0):
        profile = rig.compile(ipu.Repeat(10**12, body), trace=True).estimate()
        executions = json.loads(profile._to_json())["contents"]["executions"]
        assert (len(executions["spans"]), executions["is_cut_short"]) == (kept, True)
