"""Which line of the user's code is adding to a graph, for the profile to name."""

import os
import sys
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep


def users_line() -> str | None:
    """The innermost line outside this package that is running."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else None
