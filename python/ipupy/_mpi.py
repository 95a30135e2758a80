"""Messages between the processes of an MPI job, and the job's end when one of them leaves too soon.

It never imports mpi4py first, since that would start MPI.
"""

import atexit
import contextlib
import functools
import importlib
import os
import sys
import time
import weakref
from typing import Any, NoReturn

from . import _exit_status

# The tags on our own communicator. A goodbye is the last thing that a process sends there.
_DATA, _GOODBYE = 0, 1
# Each of the usual launchers sets one of these.
_LAUNCHER_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")
_SECONDS_BETWEEN_POLLS = 0.001
_SECONDS_BETWEEN_LOOKUPS = 0.5
_SECONDS_TO_PASS_OUTPUT_ON = 1.0

_channels: "weakref.WeakSet[_Channel]" = weakref.WeakSet()
# A forked child inherits all of this, but is no process of the job.
_process = os.getpid()


def _running_mpi() -> Any:
    """mpi4py's module, if this is one of several processes that have started MPI and not finished with it."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or os.getpid() != _process or not mpi.Is_initialized() or mpi.Is_finalized():
        return None
    return mpi if mpi.COMM_WORLD.Get_size() > 1 else None


def join(comm: Any) -> tuple[Any, int, int]:
    """Returns an object whose `alltoall` carries our messages, then the rank and the size of `comm`."""
    global _process
    if not all(hasattr(comm, name) for name in ("Get_rank", "Get_size", "alltoall")):
        raise TypeError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {comm!r}")
    rank, size = comm.Get_rank(), comm.Get_size()
    if not _channels:  # MPI may have been started in a child that was forked after the import.
        _process = os.getpid()
    mpi = _running_mpi()
    if mpi is None or size == 1 or not isinstance(comm, mpi.Comm):
        return comm, rank, size
    if comm.Is_inter():
        raise TypeError("comm must be an intracommunicator; merge the two groups with comm.Merge()")
    _watch_exit()
    _watch_finalize(mpi)
    # MPI has room for only a few thousand communicators, so all Engines on one share its duplicate.
    if (channel := comm.Get_attr(_channel_key(mpi))) is None:
        comm.Set_attr(_channel_key(mpi), channel := _Channel(mpi, _duplicate(mpi, comm)))
    return channel, rank, size


@functools.cache
def _channel_key(mpi: Any) -> int:
    return int(mpi.Comm.Create_keyval())


class _Channel:
    """Our duplicate of a user's communicator, on which no message of theirs can meet one of ours."""

    def __init__(self, mpi: Any, comm: Any) -> None:
        self.mpi, self.comm, self.rank = mpi, comm, comm.Get_rank()
        self.others = [other for other in range(comm.Get_size()) if other != self.rank]
        self._goodbye = weakref.finalize(self, _say_goodbye, comm, self.others)
        self._goodbye.atexit = False
        _channels.add(self)

    def close(self) -> None:
        # Calling a finalizer does nothing after the exit handler of `weakref`, which may run before ours.
        if self._goodbye.detach():
            _say_goodbye(self.comm, self.others)

    def alltoall(self, messages: list[bytes]) -> list[bytes]:
        """An all-to-all that notices a process which has left. MPI's own would wait for it for ever."""
        if not self._goodbye.alive:
            raise RuntimeError("this process has left the MPI job, since it is exiting or has finalised MPI")
        sends = [self.comm.Isend(messages[other], other, _DATA) for other in self.others]
        received = {other: self._receive(other) for other in self.others} | {self.rank: messages[self.rank]}
        self.mpi.Request.Waitall(sends)
        return [received[process] for process in range(len(messages))]

    def _receive(self, sender: int) -> bytes:
        status = self.mpi.Status()
        message = self.comm.Mprobe(sender, self.mpi.ANY_TAG, status)
        if status.Get_tag() == _GOODBYE:
            _abandoned(self.mpi, sender, self.rank)
        message.Recv(data := bytearray(status.Get_count()))
        return bytes(data)


def _say_goodbye(comm: Any, others: list[int]) -> None:
    """Tells the others that nothing more will come, without waiting for them."""
    if _running_mpi():
        for other in others:
            comm.Isend(b"", other, _GOODBYE).Free()
            # MPI wants every message to be received.
            comm.Irecv(bytearray(), other, _GOODBYE).Free()
        comm.Free()


def _duplicate(mpi: Any, comm: Any) -> Any:
    """Duplicates `comm`, without waiting for ever for a process that has already left.

    Such a process had no duplicate on which to say goodbye, so we look for the name that it has published.
    """
    duplicate, request = comm.Idup()
    group, world = comm.Get_group(), mpi.COMM_WORLD.Get_group()
    world_ranks = group.Translate_ranks(None, world)
    group.Free()
    world.Free()
    next_lookup = time.monotonic() + _SECONDS_BETWEEN_LOOKUPS
    while not request.Test():
        time.sleep(_SECONDS_BETWEEN_POLLS)
        if time.monotonic() > next_lookup:
            for rank, world_rank in enumerate(world_ranks):
                with contextlib.suppress(mpi.Exception, NotImplementedError):
                    mpi.Lookup_name(_name_of_leaver(world_rank))
                    _abandoned(mpi, rank, comm.Get_rank())
            next_lookup = time.monotonic() + _SECONDS_BETWEEN_LOOKUPS
    return duplicate


def _name_of_leaver(world_rank: int) -> str:
    # A PMIx name server can serve several jobs.
    return f"ipupy-left-{os.environ.get('PMIX_NAMESPACE', 'job')}-{world_rank}"


def _abandoned(mpi: Any, leaver: int, waiter: int) -> NoReturn:
    reason = f"process {leaver} has left while process {waiter} waits for it"
    print(f"ipupy: ending the MPI job: {reason}; all must make the same Engines and runs", file=sys.stderr)
    _abort(mpi)


def _hand_over_output() -> None:
    """When a job aborts, its launcher drops any output that it has not yet passed on, such as the cause."""
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It may be missing or closed.
            stream.flush()
    time.sleep(_SECONDS_TO_PASS_OUTPUT_ON)


def _abort(mpi: Any) -> NoReturn:
    _hand_over_output()
    mpi.COMM_WORLD.Abort(1)
    # Some libraries return from an abort, and leave it to the launcher to end the process.
    os._exit(1)


def _leave() -> None:
    if not (mpi := _running_mpi()):
        return
    if failure := _exit_status.failure():
        _hand_over_output()
        # This aborts the job in place of finalising MPI, after the other exit handlers have run.
        importlib.import_module("mpi4py.run").set_abort_status(failure)
        return
    for channel in list(_channels):
        channel.close()
    with contextlib.suppress(mpi.Exception, NotImplementedError):  # Not every launcher has a name server.
        mpi.Publish_name(_name_of_leaver(mpi.COMM_WORLD.Get_rank()), "left")


@functools.cache
def _watch_exit() -> None:
    report = sys.excepthook

    def hook(*error: Any) -> None:
        report(*error)
        if mpi := _running_mpi():
            _abort(mpi)

    sys.excepthook = hook
    _exit_status.watch()


@functools.cache
def _watch_finalize(mpi: Any) -> None:
    """`MPI.Finalize()` begins by deleting the attributes of COMM_SELF."""
    mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=lambda *_: _leave()), "ipupy")


# Exit handlers run in reverse order, so those that are added after the import can still use Engines.
atexit.register(_leave)
# A process can fail before it makes its first Engine, while the others wait for it in theirs.
if any(name in os.environ for name in _LAUNCHER_VARIABLES):
    _watch_exit()
    if _mpi := _running_mpi():
        _watch_finalize(_mpi)
