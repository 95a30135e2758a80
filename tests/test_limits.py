import multiprocessing
import os
import pty
import subprocess
import sys

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, double, idle, increment, look, python, same

ABUSES = """
    def nest(wrap, thing):
        for _ in range(200_000):
            thing = wrap(thing)

    t = rig.variable((2, 3))
    large, huge, anyway = rig.variable(2**30), rig.variable((2**20, 2**20)), {"allow_out_of_memory": True}
    for abuse, error in [
        (lambda: rig.variable((2**40, 2**40)), ValueError),
        (lambda: rig.variable((0, 2**63, 2**63)), ValueError),
        (lambda: rig.variable([1] * 33), ValueError),
        (lambda: t.broadcast(2**62, 0), ValueError),
        (lambda: ipu.IPUModel(num_ipus=256, tiles_per_ipu=2**20).create_device(), ValueError),
        (lambda: rig.graph.set_tile_mapping(huge[:, ::2], 1), ValueError),
        (lambda: rig.compile(ipu.Copy(huge.T, rig.graph.clone(huge))), ValueError),
        (lambda: rig.graph.map_blocks(t, (2**40, 2**40)), ipu.TileMappingError),
        (lambda: nest(ipu.Sequence, ipu.Sync()), ipu.ProgramError),
        (lambda: nest(lambda p: ipu.Call(rig.graph.add_function(p)), ipu.Sync()), ipu.ProgramError),
        (lambda: nest(lambda p: ipu.Sequence(p, p), ipu.Sync()), ipu.ProgramError),
        (lambda: nest(lambda v: v.T.reshape(2, 3), t), ValueError),
        (lambda: nest(lambda v: ipu.concat([v, t]), t), ValueError),
        (lambda: rig.compile(threads=10**6), ValueError),
        (lambda: rig.compile(rig.step(look, (0, {"x": huge}))), ipu.TileMemoryError),
        (lambda: rig.load(rig.step(look, (0, {"x": huge})), **anyway), ipu.HostMemoryError),
        (lambda: rig.load(rig.step(look, (0, {"x": large})), **anyway), ipu.HostMemoryError),
        (lambda: rig.run(read=large, **anyway, checked=True), ipu.HostMemoryError),
    ]:
"""


def test_each_limit_is_a_clear_error_under_a_memory_cap():
    result = python(f"""
    import resource, pytest
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    rig = Rig()
    {ABUSES}
        with pytest.raises(error):
            abuse()
    print(Rig().run(read=[]), t.T.shape)
    """)
    assert result.stdout == "[] (3, 2)\n", result.stderr


@pytest.mark.parametrize("checked", [False, True])
def test_the_deepest_nesting_that_is_allowed_runs(rig, checked):
    values = np.arange(6, dtype=np.int32).reshape(2, 3)
    t = view = rig.data(values)
    program = rig.step(increment, (0, {"x": t}))
    for _ in range(1000):
        program, view, values = ipu.Repeat(1, program), view.T.reshape(2, 3), values.T.reshape(2, 3)
    same(rig.run(program, read=view, checked=checked), values + 1)


def test_nothing_of_another_graph_is_accepted(rig):
    other = Rig()
    t, cs = other.variable(4, name="theirs"), other.graph.add_compute_set("theirs")
    stream = other.graph.add_host_to_device_fifo("theirs", F32, 4)
    for use in [
        lambda: rig.graph.set_tile_mapping(t, 0),
        lambda: rig.graph.clone(t),
        lambda: rig.graph.add_vertex(cs, idle),
        lambda: rig.step(look, (0, {"x": t})),
        lambda: ipu.concat([rig.variable(4), t]),
    ]:
        with pytest.raises(ValueError, match="theirs.*(another|different) graph"):
            use()
    for program in (
        ipu.Execute(cs),
        ipu.WriteUndef(t),
        ipu.Copy(stream, rig.variable(4)),
        ipu.Call(other.graph.add_function(ipu.Sync())),
    ):
        with pytest.raises(ipu.ProgramError, match="another graph"):
            rig.compile(program)


@pytest.mark.parametrize("checked", [False, True])
def test_empty_things_simply_work(rig, checked):
    a, b = rig.variable((0, 3), None), rig.variable((3, 0), None)
    programs = (
        ipu.Copy(a, b),
        rig.step(double, (0, {"x": a, "y": b})),
        rig.step(idle),
        ipu.Repeat(0, ipu.Abort("no")),
        ipu.WriteUndef(a),
    )
    assert rig.run(*programs, read=b, checked=checked).shape == (3, 0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_engine_that_has_used_threads_works_after_a_fork():
    rig = Rig(64)
    values = np.arange(2**21, dtype=F32)
    a, b = rig.data(values), rig.variable((64, 2**15), range(64))
    rig.run(ipu.Copy(a, b), read=b, threads=2)

    def again():
        rig.engine.run()
        same(rig.engine.read_tensor("read 0").ravel(), values)
        rig.engine = None

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_ctrl_c_stops_a_long_compile():
    result = python("""
        import os, signal, threading
        rig = Rig(1472)
        a = rig.variable((2**14, 2**14), np.arange(2**14) % 1472)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            rig.compile(*[ipu.Copy(a.T, rig.graph.clone(a)) for _ in range(100)], allow_out_of_memory=True)
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert result.stdout == "stopped\n", result.stderr


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_a_long_run_shows_a_bar_on_a_terminal(terminal, progress, shown):
    script = f"""
import time
from helpers import Rig, ipu
rig = Rig()
rig.run(ipu.Repeat(8, rig.step(ipu.vertex(lambda: time.sleep(0.1)), (0, {{}}))), progress={progress})
"""
    ours, theirs = pty.openpty() if terminal else os.pipe()
    subprocess.run([sys.executable, "-c", script], stderr=theirs, cwd=os.path.dirname(__file__), check=True)
    os.write(theirs, b".")
    output = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert (b"running [###" in output) == shown
