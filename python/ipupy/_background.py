"""The threads behind `run_async` and `feed`, and their end at a fork or when the interpreter exits."""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future

from ._native import PendingRun, begin_exit
from .errors import DeviceError

# Long enough for a run to notice the exit. A feed that is stuck in the user's iterable is left behind.
_EXIT_SECONDS = 2.0

_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_runs: weakref.WeakSet[Future[None]] = weakref.WeakSet()


def start(name: str, work: Callable[[], None]) -> None:
    thread = threading.Thread(target=work, name=f"ipupy {name}", daemon=True)
    thread.start()
    _threads.add(thread)


def run(pending: PendingRun) -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            pending.run()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    _runs.add(future)
    start("run", work)
    return future


def _after_fork() -> None:
    """The child has none of the threads that would have completed its futures."""
    begin_exit(0)
    for future in list(_runs):
        if not future.done():
            future.set_exception(DeviceError("this run belongs to the parent of this forked process"))


def _stop_threads() -> None:
    begin_exit(2)
    deadline = time.monotonic() + _EXIT_SECONDS
    for thread in list(_threads):
        thread.join(max(deadline - time.monotonic(), 0))
    # Exit handlers that run after this one may use Engines of their own.
    begin_exit(1)


atexit.register(_stop_threads)
os.register_at_fork(after_in_child=_after_fork)
# The interpreter joins the user's threads before `atexit`, and this is the one hook that comes earlier.
if threading.main_thread().is_alive():
    threading._register_atexit(begin_exit, 1)  # type: ignore[attr-defined]
