"""The tutorial runs, and its page and its notebook show its present code and output."""

import runpy
from pathlib import Path

import pytest

GENERATOR = runpy.run_path(str(Path(__file__).parent.parent / "tools" / "generate_tutorial.py"))
SOURCE = GENERATOR["SOURCE"].read_text(encoding="utf-8")


def stale(source: str) -> list[str]:
    files = GENERATOR["generated_files"](source)
    return sorted(path.name for path, text in files.items() if path.read_text(encoding="utf-8") != text)


def test_the_page_and_the_notebook_are_up_to_date() -> None:
    assert stale(SOURCE) == [], "run `make pages`"


@pytest.mark.parametrize("addition", ["# One more sentence.\n", "# %%\nprint(1)\n"], ids=["text", "code"])
def test_a_change_to_the_source_makes_both_stale(addition: str) -> None:
    assert stale(SOURCE + addition) == ["tutorial.ipynb", "tutorial.md"]


def test_a_cell_that_fails_is_an_error() -> None:
    with pytest.raises(ZeroDivisionError):
        stale("# %%\n1 / 0\n")
