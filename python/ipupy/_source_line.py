"""Which line of the user's code is adding to a graph, for the profile to name."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_CREDITED: ContextVar[str | None] = ContextVar("credited line", default=None)


@contextmanager
def source_line(line: str) -> Iterator[None]:
    """Credits the steps added within it to `line`, such as "model.py:12", and not to their caller."""
    token = _CREDITED.set(line)
    try:
        yield
    finally:
        _CREDITED.reset(token)


def users_line() -> str | None:
    """The innermost line outside this package that is running."""
    if credited := _CREDITED.get():
        return credited
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else None
