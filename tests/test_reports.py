import json
import os
import pickle
from pathlib import Path

import ipupy as ipu
import pytest
from helpers import Rig, idle, python
from ipupy.__main__ import main

NAME = '</script><img src=x onerror="alert(1)">&\x1b[2J'
SAMPLES = sorted(Path(__file__).with_name("saved").glob("profile-v*.json"))


def sample(repeats=10):
    rig = Rig(2, num_ipus=2)
    step = rig.step(idle, (0, {}), name=NAME, estimate=100)
    return rig.estimate(
        ipu.Repeat(repeats, step), ipu.Copy(rig.variable(2, [0, 1], NAME), rig.variable(2, [1, 2], "b"))
    )


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_every_format_version_still_opens_whole(path, tmp_path):
    profile = ipu.Profile.load(path)
    assert (profile.steps[0].name, profile.steps[0].cycles, profile.memory.largest(0)) == (
        NAME,
        6000,
        [(NAME, 4)],
    )
    profile.save(tmp_path / "again.json")
    assert ipu.Profile.load(tmp_path / "again.json") == profile


def test_a_saved_profile_survives_an_editor_and_a_pickle(tmp_path):
    profile, path = sample(), tmp_path / "p.json"
    profile.save(path)
    assert json.loads(path.read_text())["version"] == len(SAMPLES)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    assert ipu.Profile.load(path) == pickle.loads(pickle.dumps(profile)) == profile
    assert profile.steps[0].source_line.startswith("helpers.py:")
    with pytest.raises(FileNotFoundError):
        profile.save(tmp_path / "missing" / "p.json")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":2', '"version":99', "newer"),
        ('"steps"', '"stops"', "damaged"),
        ("}}", "", "damaged"),
        ('"step":0', '"step":77', "damaged"),
        ('"peak":[', '"peak":[1,', "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(old, new, message, tmp_path):
    sample().save(path := tmp_path / "p.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"p.json.*{message}"):
        ipu.Profile.load(path)


def test_names_stay_text_and_a_long_loop_stays_small(tmp_path):
    profile = sample(10**6)
    profile.to_html(tmp_path / "p.html")
    profile.to_trace(tmp_path / "t.json")
    for page in (tmp_path / "p.html").read_text(), profile._repr_html_():
        assert ("<img src=x" in page, "&lt;img src=x" in page, len(page) < 10**7) == (False, True, True)
    trace = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    events = [event for event in trace if event["ph"] == "X"]
    assert events[0]["name"] == NAME
    work = sum(event["dur"] for event in events if event["cat"] != "sync")
    # A trace has whole nanoseconds.
    assert work == pytest.approx(round(1e9 * profile.seconds) / 1e3, rel=1e-12)
    processes = {event["pid"]: event["args"]["name"] for event in trace if event["name"] == "process_name"}
    for index, cycles in enumerate(profile.tile_cycles["sync"].reshape(2, -1).mean(axis=1)):
        own = [event for event in events if processes[event["pid"]] in (f"IPU {index}", "IPUs 0 to 1")]
        steps, waits = (sum(e["dur"] for e in own if (e["cat"] == "sync") == wait) for wait in (False, True))
        # An IPU has no slice during a step that it takes no part in, and all its tiles wait then.
        assert (waits + work - steps) / work == pytest.approx(cycles / profile.total_cycles, abs=1e-7)


def test_the_command_line(tmp_path, capsys):
    a, b = str(tmp_path / "a.json"), str(tmp_path / "b.json")
    sample(10).save(a)
    sample(20).save(b)
    for arguments, text in (
        (["info", "bow"], "1.85 GHz"),
        (["report", a], "Costliest"),
        (["compare", a, b], "+100.0%"),
    ):
        assert main(arguments) == 0
        output = capsys.readouterr().out
        assert (text in output, "\x1b" in output) == (True, False)
    assert [main(each) for each in (["info", "ipu9"], ["report", __file__], ["report", a, "--html", a])] == [
        1
    ] * 3


def test_the_environment_saves_the_last_run_or_what_did_not_fit(tmp_path):
    script = """
        rig = Rig()
        for estimate in 1, 7:
            rig.run(rig.step(idle, (0, {}), estimate=estimate))
        rig.run(read=rig.variable(10**6, name="big"))
    """
    assert (
        "TileMemoryError" in python(script, env=os.environ | {"IPUPY_REPORT": str(tmp_path / "out")}).stderr
    )
    assert ipu.Profile.load(tmp_path / "out/profile.json").total_cycles == 42
    assert ipu.MemoryReport.load(tmp_path / "out/memory.json").largest(0) == [("big", 4 * 10**6)]
    assert main(["report", str(tmp_path / "out/memory.json"), "--html", str(tmp_path / "memory.html")]) == 0


def test_an_estimate_is_saved_too_and_a_page_never_replaces_it(tmp_path):
    script = "rig = Rig(); rig.estimate(rig.step(idle, (0, {}), estimate=10))"
    assert python(script, env=os.environ | {"IPUPY_REPORT": str(tmp_path)}).stderr == ""
    assert main(["report", str(tmp_path), "--html", str(tmp_path / "profile.json")]) == 1
    assert ipu.Profile.load(tmp_path / "profile.json").total_cycles == 60
