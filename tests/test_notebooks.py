"""A profile as arrays and as a table, and what Jupyter shows."""

import base64
import re
import zlib
from pathlib import Path

import ipupy as ipu
import numpy as np
import pandas as pd
import planted
from helpers import Rig, idle, same

NAME = "<img src=x>"


def test_a_step_has_the_cycles_of_each_tile():
    rig = Rig(4)
    step = rig.step(idle, (1, {}), (3, {}), estimate=10)
    same(rig.estimate(ipu.Repeat(7, step)).steps[0].tile_cycles, [0, 420, 0, 420])
    profile = planted.product(cured=False)
    same(sum(step.tile_cycles for step in profile.steps), profile.total_cycles - profile.tile_cycles["sync"])


def test_a_version_1_profile_has_no_tiles_or_blocks_for_its_steps():
    profile = ipu.Profile.load(Path(__file__).with_name("saved") / "profile-v1.json")
    assert (profile.steps[0].tile_cycles, profile.steps[0].blocks) == (None, [])
    assert [group.name for group in profile.grouped("node")] == ["(none)"]


def test_pandas_takes_the_records():
    table = pd.DataFrame(planted.overloaded_tile().to_records())
    assert table["kind"].tolist() == ["compute", "sync", "compute"]
    assert table.groupby("node")["cycles"].sum().to_dict() == {"/layer/0": 300_000, "/layer/1": 600}


def test_displays_say_something_and_keep_names_as_text():
    rig = Rig(num_ipus=2)
    t = rig.variable((3, 5), 6, NAME)
    rig.graph.create_host_read("t", t)
    profile = rig.estimate(rig.step(idle, (6, {}), name=NAME, estimate=1000))
    assert "638,976" in rig.graph.target._repr_html_()
    for shown, words in (
        (rig.graph, "(3, 5)"),
        (profile, "waits for tile 6"),
        (profile.memory, "on tile 6"),
        (ipu.MappingPicture(rig.graph, t), "is on 1 of 8 tiles"),
    ):
        html = shown._repr_html_()
        assert (words in html, NAME in html, "&lt;img src=x&gt;" in html) == (True, False, True)


def test_the_picture_of_a_mapping_has_a_colour_for_each_tile(tmp_path):
    rig = Rig()
    t = rig.variable((2, 3), None)
    rig.graph.set_tile_mapping(t[0], 1)
    rig.graph.set_tile_mapping(t[1, :2], 3)
    picture = ipu.MappingPicture(rig.graph, t)
    assert str(picture).endswith("is on 2 of 4 tiles. 1 of its elements are unmapped.")
    picture.to_html(tmp_path / "t.html")
    png = base64.b64decode(re.search('base64,([^"]*)', (tmp_path / "t.html").read_text())[1])
    pixels = np.frombuffer(zlib.decompressobj().decompress(png.partition(b"IDAT")[2]), np.uint8)
    same(pixels.reshape(2, 4)[:, 1:], [[1, 1, 1], [3, 3, 11]])
    for unusual in t[0, 0], t[:0], t.reshape(1, 2, 3), t.flatten():
        assert "<svg" in ipu.MappingPicture(rig.graph, unusual)._repr_html_()
