import sys
from pathlib import Path

import pytest

# The suite is part of the checkout, not of the installed package.
sys.path.insert(0, str(Path(__file__).parent.parent))

from validation import page, scoring

# Stated again here, so that a change to the scoring cannot loosen them.
LIMITS = {
    ("hardware", "median"): 0.10,
    ("hardware", "90th percentile"): 0.35,
    ("model cycles", "median"): 0.15,
    ("model cycles", "90th percentile"): 0.40,
    ("model memory", "median"): 0.20,
    ("model memory", "90th percentile"): 0.50,
    ("dense", "median"): 0.10,
    ("dense", "worst"): 0.30,
    ("gemm", "median"): 0.10,
    ("gemm", "worst"): 0.30,
    ("scalar C++ loops", "worst factor"): 1.5,
    ("counted C++", "worst factor"): 2.0,
}


@pytest.fixture(scope="module")
def results():
    return scoring.run()


def test_most_published_rows_are_recreated(results):
    assert len(results) >= 90


def test_each_group_is_within_its_limits(results):
    scores = {(each.group, each.statistic): each.value for each in scoring.score(results)}
    assert scores.keys() == LIMITS.keys()
    assert {key: value for key, value in scores.items() if not value <= LIMITS[key]} == {}


def test_the_page_has_todays_figures(results):
    # What is counted depends on the host's compiler, and so does each summary that includes it.
    rows = [result for result in results if result.counted]
    counted = {name for result in rows for name in (result.row.id, result.row.kind)}
    counted |= {group for group in scoring.TARGETS if scoring.members(group, rows)}

    def figures(text):
        starts = tuple(f"| {name} " for name in counted)
        lines = [line for line in text.splitlines() if not line.startswith(starts)]
        return [line.replace("-", "").split() if line.startswith("| -") else line.split() for line in lines]

    assert figures(page.updated(results)) == figures(page.PAGE.read_text(encoding="utf-8"))
