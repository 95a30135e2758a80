"""Finds out whether `sys.exit` is ending the process with a failure, which exit handlers are not told."""

import builtins
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

_failure = 0


def failure() -> int:
    """In an exit handler, the status with which the process is exiting, as far as `watch` could see it."""
    return _failure


def watch() -> None:
    for module, name in (sys, "exit"), (builtins, "exit"), (builtins, "quit"):
        if hasattr(module, name):
            setattr(module, name, _watched(getattr(module, name)))


def _watched(leave: Callable[..., object]) -> Callable[..., None]:
    @functools.wraps(leave)
    def watched(*arguments: Any, **keywords: Any) -> None:
        try:
            leave(*arguments, **keywords)
        except SystemExit as request:
            vars(request)["_ipupy_witness"] = _Witness(request.code)
            raise

    return watched


class _Witness:
    """Is freed with a SystemExit. If no Python code is running then, nothing has caught that exception."""

    def __init__(self, code: object) -> None:
        self.status = code if isinstance(code, int) else int(code is not None)

    def __del__(self) -> None:
        global _failure
        if sys.is_finalizing() or sys._getframe().f_back is not None:
            return
        if threading.get_ident() == threading.main_thread().ident:
            _failure = self.status
