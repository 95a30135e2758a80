"""The index in docs/api.md keeps up with the public API."""

import inspect
import re
from pathlib import Path

import ipupy as ipu
import pytest

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text()


def missing(names, heading):
    """The public names that are not set as code under `heading`. Prose and longer names do not count."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", section))))
    return [name for name in names if not re.match(r"_[^_]", name) and name not in listed]


@pytest.mark.parametrize("module", [ipu, ipu.ops, ipu.gcl], ids=lambda module: module.__name__)
def test_every_exported_name_is_listed(module):
    # Errors and submodules have sections of their own.
    elsewhere = {*vars(ipu.errors), "ops", "gcl"} if module is ipu else set()
    assert missing(set(module.__all__) - elsewhere, f"`{module.__name__}`") == []


def test_every_error_is_listed():
    assert missing(dict(inspect.getmembers(ipu.errors, inspect.isclass)), "`ipupy.errors`") == []


@pytest.mark.parametrize("cls", [ipu.Device, ipu.Engine, ipu.Graph, ipu.Profile, ipu.Tensor])
def test_every_member_of_a_main_class_is_listed(cls):
    assert missing([name for name in dir(cls) if not name.startswith("_")], "`ipupy`") == []


def test_every_engine_option_is_listed():
    parameters = inspect.signature(ipu.Engine).parameters.values()
    options = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    assert options
    assert missing(options, "Engine options") == []
