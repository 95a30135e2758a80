"""What reports need from the running script: its source lines, a notebook's display, and IPUPY_REPORT."""

import atexit
import html
import os
import sys
from pathlib import Path
from types import FrameType

from ._native import MemoryReport, Profile

_PACKAGE = os.path.dirname(__file__) + os.sep
_latest: list[Profile] = []


def users_line() -> str | None:
    """The innermost line outside this package that is running."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else None


def summary_html(report: Profile | MemoryReport) -> str:
    return f"<pre>{html.escape(str(report))}</pre>"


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
