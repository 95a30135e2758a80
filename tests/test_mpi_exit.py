"""An MPI job ends when a process fails or is waited for in vain, and not otherwise."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROLOGUE = """
import sys
import ipupy as ipu
from mpi4py import MPI
comm, rank = MPI.COMM_WORLD, MPI.COMM_WORLD.rank

def loaded(comm=comm):
    device = ipu.IPUModel(num_ipus=comm.size, tiles_per_ipu=1).create_device()
    engine = ipu.Engine(ipu.Graph(device, comm.size), ipu.Sync(), comm=comm)
    engine.load(device)
    return engine
"""


def job(script):
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent)
    command = [mpiexec, "-n", "2", "-hosts", "127.0.0.1", sys.executable, "-c", PROLOGUE + script]
    # The launcher's own limit ends the processes too, which `subprocess` would leave behind.
    environment = os.environ | {"MPIEXEC_TIMEOUT": "60"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "TIMED OUT" not in result.stdout + result.stderr
    return result


@pytest.mark.parametrize(
    "script",
    [
        "engine = loaded()\nif rank: sys.exit(0)\nengine.run()",
        "engine = loaded()\nif not rank: engine.run()",
        "engine = loaded()\nif rank: raise SystemExit(2)\nengine.run()",
        "engine = loaded()\nMPI.Finalize() if rank else engine.run()",
        "loaded().run()\nif not rank: loaded()",
        "if not rank: loaded()",
    ],
)
def test_a_process_that_leaves_while_it_is_waited_for_ends_the_job(script):
    result = job(script)
    assert result.returncode != 0
    assert "process 1 has left while process 0 waits for it" in result.stderr


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("loaded().run()\nif rank: sys.exit('no data')\ncomm.Barrier()", "no data"),
        ("if rank: sys.exit('no data')\nloaded()", "no data"),
        ("if rank: raise OSError('no data')\nloaded()", "no data"),
        (
            "loaded()\ntry: rank and exit(3)\nfinally: print('tidied', file=sys.stderr)\ncomm.Barrier()",
            "tidied",
        ),
    ],
)
def test_a_failure_ends_the_job_whatever_the_others_do(script, said):
    result = job(script)
    assert result.returncode != 0
    assert said in result.stderr


@pytest.mark.parametrize("leave", ["sys.exit()", "MPI.Finalize(); sys.exit(0)"])
def test_a_process_that_has_finished_may_leave(leave):
    result = job(f"""
import contextlib, time
loaded().run()
with contextlib.suppress(SystemExit):
    sys.exit("caught")
if rank:
    {leave}
time.sleep(0.5)
loaded(MPI.COMM_SELF).run()
print("finished")
""")
    assert (result.returncode, result.stdout, result.stderr) == (0, "finished\n", "")


def test_our_messages_never_meet_the_users():
    result = job("""
engine, pending = loaded(), comm.irecv()
barrier = None if rank else comm.Ibarrier()
engine.run()
comm.send(f"from {rank}", 1 - rank)
assert pending.wait() == f"from {1 - rank}"
(barrier or comm.Ibarrier()).Wait()
engine = loaded(own := comm.Dup())
own.Free()
engine.run()
""")
    assert (result.returncode, result.stderr) == (0, "")
