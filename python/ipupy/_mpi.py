"""Joining the processes of an MPI job. It never imports mpi4py itself, since that would start MPI."""

import functools
import sys
from typing import Any


def join(comm: Any) -> tuple[int, int]:
    """Returns this process's rank, and the number of processes."""
    if not all(hasattr(comm, name) for name in ("Get_rank", "Get_size", "alltoall")):
        raise TypeError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {comm!r}")
    if comm.Get_size() > 1 and "mpi4py.MPI" in sys.modules:
        _abort_on_uncaught_errors()
    return comm.Get_rank(), comm.Get_size()


@functools.cache
def _abort_on_uncaught_errors() -> None:
    """A process that dies between runs would otherwise leave the others waiting for it."""
    report = sys.excepthook

    def hook(*error: Any) -> None:
        report(*error)
        sys.stdout.flush()
        sys.stderr.flush()
        sys.modules["mpi4py.MPI"].COMM_WORLD.Abort(1)

    sys.excepthook = hook
