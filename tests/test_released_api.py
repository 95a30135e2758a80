"""Everything in released_api.txt keeps working, and everything that is public is in it."""

import api_snapshot
import pytest
from api_listing import command_signature, list_api


@pytest.fixture(scope="module")
def apis():
    snapshot = api_snapshot.read()
    return snapshot, list_api(snapshot)


def test_nothing_has_gone_or_changed_incompatibly(apis):
    assert api_snapshot.breakages(*apis) == []


def test_everything_public_is_in_the_snapshot(apis):
    assert api_snapshot.additions(*apis) == [], "run `make snapshot` to add these"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("function (a)", "function (a, b=1, *, c=None)"),
        ("function (a)", "function (a=1)"),
        ("function (a, /)", "function (b)"),
        ("function (a, *, b=1, c=2)", "function (a, c=2, *, b=1)"),
        ("function (*a, **b)", "function (*c, d=1, **e)"),
        ("class", "class (a)"),
        ("classes Exception", "classes Exception ValueError"),
    ],
)
def test_a_compatible_change_is_an_addition(old, new):
    assert api_snapshot.breakages({"x": old}, {"x": new}) == []
    assert api_snapshot.additions({"x": old}, {"x": new}) == ["x"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("function (a, b)", "function (a)"),
        ("function (a, b)", "function (b, a)"),
        ("function (a)", "function (b)"),
        ("function (a)", "function (a, b)"),
        ("function (a)", "function (a, *, b)"),
        ("function (a)", "function (a, /)"),
        ("function (a)", "function (*, a)"),
        ("function (a=1)", "function (a=2)"),
        ("function (a=None)", "function (a)"),
        ("function (a=1)", "function (b=1, a=1)"),
        ("function (*, a=1)", "function ()"),
        ("function (*a)", "function ()"),
        ("function (*a)", "function (b=1, *a)"),
        ("function (**a)", "function ()"),
        ("attribute", "method ()"),
        ("class (a)", "class"),
        ("constant 1", "constant 2"),
        ("classes Exception ValueError", "classes Exception"),
    ],
)
def test_an_incompatible_change_is_a_breakage(old, new):
    assert api_snapshot.breakages({"x": old}, {"x": new}) == [f"x was `{old}`, and is now `{new}`"]


def test_the_snapshot_can_grow_but_not_shrink(tmp_path):
    path = tmp_path / "api.txt"
    path.write_text("a: function (x)\n")
    grown = {"a": "function (x, y=1)", "b": "attribute"}
    api_snapshot.extend(path, grown)
    with pytest.raises(SystemExit, match="b was `attribute`, and is gone"):
        api_snapshot.extend(path, {"a": grown["a"], "c": "attribute"})
    assert api_snapshot.read(path) == grown


def test_a_usage_line_becomes_a_signature():
    usage = " [-h] [-D NAME[=VALUE]] --to-file FILE A [B] [C ...]"
    assert command_signature(usage) == "(A, B=..., /, *rest, to_file)"
