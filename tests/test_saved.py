"""Every saved file keeps opening. The samples in saved/ come from releases, so never write one again."""

import json
import pickle
import random
from pathlib import Path

import ipupy as ipu
import pytest
from helpers import Rig, idle
from random_programs import RandomProgram

SAVED = Path(__file__).with_name("saved")
CLASSES = {"ipupy profile": ipu.Profile, "ipupy memory report": ipu.MemoryReport}
# The rows of version 1's tables, which its files do not name.
ACTIVITIES = ["compute", "exchange", "global_exchange", "host_exchange", "sync"]
CATEGORIES = ["variables", "constants", "message_buffers", "vertex_state"]
CATEGORIES += ["vertex_code", "control_code", "exchange_code", "reserved"]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def restricted(new, old):
    """`new` without the keys that `old` lacks, since a later version may add some."""
    if isinstance(old, dict):
        return {key: restricted(new[key], old[key]) for key in old}
    if isinstance(old, list):
        return [restricted(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_is_version_1_memory(memory, saved):
    assert memory.peak_bytes.tolist() == saved["peak"]
    assert memory.always_live_bytes.tolist() == saved["always_live"]
    assert [memory.by_category[name].tolist() for name in CATEGORIES] == saved["categories"]


@pytest.mark.parametrize("name", ["profile-v1.json", "every-kind-of-step-v1.json"])
def test_a_version_1_profile_means_what_it_did(name):
    profile, saved = ipu.Profile.load(SAVED / name), read(SAVED / name)["contents"]
    assert profile.total_cycles == saved["total_cycles"]
    assert profile.seconds == saved["total_cycles"] / saved["machine"]["clock_frequency"]
    assert [profile.tile_cycles[activity].tolist() for activity in ACTIVITIES] == saved["tile_cycles"]
    assert [{key: getattr(step, key) for key in saved["steps"][0]} for step in profile.steps] == saved[
        "steps"
    ]
    assert_is_version_1_memory(profile.memory, saved["memory"])


def test_a_version_1_memory_report_means_what_it_did():
    path = SAVED / "memory-v1.json"
    memory = ipu.MemoryReport.load(path)
    assert_is_version_1_memory(memory, read(path)["contents"])
    assert memory.largest(0) == [("big", 800_000), ("look (message buffers)", 12)]
    assert memory.largest(1) == [("weights", 12), ("temporary", 12)]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_a_sample_loses_nothing_when_it_is_saved_again(path, tmp_path):
    old, again = read(path), tmp_path / "again.json"
    cls = CLASSES[old["format"]]
    report = cls.load(path)
    report.save(again)
    assert cls.load(again) == report
    new = read(again)
    for step in new["contents"].get("steps", []) if old["version"] == 1 else []:
        # Version 1 has one source line where later ones have a list.
        [step["source_line"]] = step["source_lines"] or [None]
    assert restricted(new["contents"], old["contents"]) == old["contents"]
    if new["version"] == old["version"]:
        assert new == old, "a change to what is saved needs a new format version"


def test_the_latest_version_of_a_memory_report_has_a_sample(tmp_path):
    Rig().compile().memory.save(path := tmp_path / "memory.json")
    assert (SAVED / f"memory-v{read(path)['version']}.json").exists()


def test_random_profiles_load_equal_to_themselves(tmp_path):
    for seed in range(20):
        profile = RandomProgram(random.Random(seed)).run()[0].profile()
        profile.save(tmp_path / "profile.json")
        assert ipu.Profile.load(tmp_path / "profile.json") == profile, seed


@pytest.mark.parametrize("estimate", [0, 2**59 + 1])
@pytest.mark.parametrize("hertz", [1, 1.1e9 / 3, 1e15])
def test_extreme_numbers_load_exactly(hertz, estimate):
    rig = Rig(3, tile_clock_frequency=hertz)
    profile = rig.estimate(rig.step(idle, (0, {}), estimate=estimate))
    assert pickle.loads(pickle.dumps(profile)) == profile


def test_an_empty_profile_with_no_memory_limit_loads_equal_to_itself():
    profile = ipu.Engine(ipu.Graph(ipu.Device.create_cpu_device()), ipu.Sequence()).estimate()
    assert pickle.loads(pickle.dumps(profile)) == profile


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 0}, "damaged: there is no format version 0"),
        ({"version": 99}, "newer"),
        ({"format": "ipupy profile"}, 'holds "ipupy profile", not "ipupy memory report"'),
    ],
)
def test_a_memory_report_of_another_version_or_format_is_refused(change, message, tmp_path):
    (path := tmp_path / "memory.json").write_text(json.dumps(read(SAVED / "memory-v1.json") | change))
    with pytest.raises(ValueError, match=message):
        ipu.MemoryReport.load(path)
