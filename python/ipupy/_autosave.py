"""IPUPY_REPORT: saving the latest profile of a script that does not do so itself."""

import atexit
import os
import sys
from pathlib import Path

from ._native import MemoryReport, Profile

_latest: list[Profile] = []


def save(report: Profile | MemoryReport, name: str) -> None:
    """A report that cannot be saved must not hide how the script itself ended."""
    if folder := os.environ.get("IPUPY_REPORT"):
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            report.save(Path(folder, name))
        except OSError as error:
            print(f"ipupy: IPUPY_REPORT: {error}", file=sys.stderr)


def remember(profile: Profile) -> None:
    _latest[:] = [profile]


@atexit.register
def _save_latest() -> None:
    for profile in _latest:
        save(profile, "profile.json")
