"""What checked mode catches in a C++ vertex, and what every mode says of one."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import ipupy as ipu
import numpy as np
import pytest
from helpers import COMPILERS, F32, Rig, same

SOURCE = Path(__file__).with_name("faulty_codelets.cpp")


@pytest.fixture(params=COMPILERS)
def rig(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)
    rig = Rig()
    rig.graph.add_codelets(SOURCE)
    return rig


def stray(rig, how, at):
    # The fields are slices of one variable, so each stray access would land in a neighbour.
    data = rig.data(np.arange(20, dtype=F32), 1)
    fields = {"in": data[1:5], "out": data[5:9], "rows": [data[9:12], data[12:15]], "how": how, "at": at}
    return rig.run(rig.step("Stray", (1, fields)), read=data[5:9], checked=True)


@pytest.mark.parametrize(
    ("how", "at", "message"),
    [
        (0, 4, 'field "in", index 4 is out of bounds.*a read of 4 bytes'),
        (0, -1, 'field "in", index -1 is out'),
        (1, 4, 'field "out", index 4 is out'),
        (1, 100_000, 'field "out", index 100000 is out'),
        (2, 3, 'row 1 of field "rows", index 3 is out.*a write'),
        (3, 5, 'field "out", index 4 is out.*a write of 20 bytes'),
        (4, 0, 'field "out", it wrote over the field object'),
        (5, -1, 'element -1 of field "in".*unsigned index'),
    ],
)
def test_a_stray_access_names_the_vertex_the_tile_and_the_field(rig, how, at, message):
    with pytest.raises(ipu.VertexError, match=f'"Stray" on tile 1.*{message}'):
        stray(rig, how, at)


def test_the_last_element_and_the_address_after_it_are_legal(rig):
    same(stray(rig, 0, 3), [4, 6, 7, 8])
    same(stray(rig, 3, 4), [0, 0, 0, 0])
    same(stray(rig, 6, 9), [9, 9, 9, 9])


def test_a_vector_has_to_be_aligned_on_the_tile(rig):
    x, total = rig.data(np.arange(12, dtype=F32), 0), rig.variable(())

    def run(alignment, start):
        step = rig.step(f"Pairs<{alignment}>", (0, {"in": x[start : start + 8], "sum": total}))
        return rig.run(step, read=total, checked=True)

    assert (run(4, 2), run(8, 1)) == (sum(range(2, 10)), sum(range(1, 9)))
    with pytest.raises(ipu.VertexError, match='"Pairs<4>" on tile 0.*field "in".*aligned to 8 bytes'):
        run(4, 1)


def test_recursion_may_go_only_as_deep_as_a_tile_could_hold(rig):
    out = rig.variable((), type=ipu.INT)
    assert rig.run(rig.step("Recurse", (0, {"depth": 1000, "out": out})), read=out, checked=True) == 1000
    with pytest.raises(ipu.VertexError, match='"Recurse" on tile 0.*stack'):
        rig.run(rig.step("Recurse", (0, {"depth": -1, "out": out})), checked=True)


def peaks(rig, *steps, **options):
    return ipu.Engine(rig.graph, ipu.Sequence(*steps), **options).memory.peak_bytes.astype(int)


def test_a_stack_counts_beyond_the_reserved_ones_in_every_mode(rig):
    out = rig.variable(3, [0, 1, 1], type=ipu.INT)
    step = rig.step("Frame<50000>", *[(tile, {"out": out[i]}) for i, tile in enumerate([0, 1, 1])])
    found = peaks(rig, step)
    assert found[:2] - found[2] == pytest.approx([50_000 - 3168, 100_000 - 3168], abs=1000)
    same(peaks(rig, step, checked=True), found)
    same(peaks(rig, step, count_instructions=True), found)

    step = rig.step("Frame<700000>", (0, {"out": out[0]}))
    with pytest.raises(ipu.TileMemoryError, match="stack of Frame<700000>"):
        peaks(rig, step)
    for allow in False, True:
        with pytest.raises(ipu.VertexError, match='"Frame<700000>" on tile 0.*stack'):
            rig.run(step, checked=True, allow_out_of_memory=allow)


def test_statics_count_once_on_each_tile_that_uses_them(rig):
    out = rig.variable(2, [0, 1], type=ipu.INT)
    first = rig.step("Tally<1>", (0, {"index": 9, "out": out[0]}), (1, {"index": 9, "out": out[1]}))
    second = rig.step("Tally<2>", (0, {"index": 9, "out": out[0]}))
    found = peaks(rig, first, second)
    assert found[:2] - found[2] == pytest.approx([100_000] * 2, abs=1000)
    same(rig.run(first, second, read=out), [3, 1])


def test_workers_that_wait_for_ever_are_told_from_those_that_wait_long(rig):
    def run(absent, work):
        flags = rig.data(np.zeros(6, np.uint32), 0)
        step = rig.step("Meet", (0, {"flags": flags, "absent": absent, "work": work}))
        return rig.run(step, read=flags[1:], checked=True)

    same(run(9, 5_000_000), [1] * 5)
    with pytest.raises(ipu.VertexError, match='"Meet" on tile 0.*deadlock.*element 4 of field "flags"'):
        run(4, 0)


def test_workers_that_share_a_word_get_one_warning(rig):
    out = rig.variable(24, type=ipu.SHORT)
    whole_words = rig.step("Share", (0, {"out": out, "grain": 2}))
    same(rig.run(whole_words, read=out, checked=True), np.arange(24, dtype=np.int16))
    with pytest.warns(ipu.IpuWarning, match='workers 0 and 1 of vertex "Share" write parts of one') as seen:
        rig.run(ipu.Repeat(3, rig.step("Share", (0, {"out": out, "grain": 1}))), checked=True)
    assert len(seen) == 1


def test_the_cycle_counter_advances_by_the_counted_cycles(rig):
    stamps = rig.variable((2, 2), type=ipu.UNSIGNED_INT)
    steps = [rig.step("Time", (0, {"turns": 1000, "stamps": row})) for row in (stamps[0], stamps[1])]
    first, second = rig.run(*steps, read=stamps, count_instructions=True).astype(int)
    assert first[1] - first[0] == pytest.approx(rig.engine.profile().total_cycles / 2, rel=0.03)
    assert first[1] < second[0] < first[1] + 500
    with pytest.warns(ipu.IpuWarning, match='"Time".*count_instructions'):
        rig.run(steps[0])


@pytest.mark.parametrize("checked", [False, True])
def test_a_vertex_keeps_its_members_until_the_next_load(rig, checked):
    out = rig.variable(2, type=ipu.INT)
    step = rig.step("Remember", *[(0, {"calls": 10 * i, "out": out[i]}) for i in range(2)])
    for _ in range(2):
        same(rig.run(ipu.Repeat(3, step), read=out, checked=checked), [3, 13])


def start(script):
    prefix = f"import sys; sys.path.insert(0, {str(SOURCE.parent)!r}); from helpers import *\n"
    prefix += f"rig = Rig(); rig.graph.add_codelets({str(SOURCE)!r})\n"
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", prefix + script], stdout=pipe, stderr=pipe, text=True)


def test_a_crash_names_its_vertex_without_checked_mode():
    child = start("rig.run(rig.step('Recurse', (3, {'depth': -1, 'out': rig.variable((), type=ipu.INT)})))")
    assert 'vertex "Recurse" on tile 3 crashed' in child.communicate(timeout=60)[1]
    assert child.returncode == -signal.SIGSEGV


@pytest.mark.parametrize(("checked", "tile"), [(False, 0), (False, 3), (True, 3)])
def test_ctrl_c_stops_a_vertex_that_never_ends_on_any_thread(checked, tile):
    child = start(f"""
out = rig.variable(4, range(4), type=ipu.UNSIGNED_INT)
step = rig.step("Spin", *[(i, {{"factor": 3 * (i == {tile}), "out": out[i]}}) for i in range(4)])
engine = ipu.Engine(rig.graph, [step, ipu.Sequence()], checked={checked}, threads=2)
engine.load(rig.device)
try:
    print("ready", flush=True)
    engine.run(0)
except KeyboardInterrupt:
    engine.run(1)
    print("stopped")
""")
    assert child.stdout.readline() == "ready\n"
    time.sleep(0.3)
    child.send_signal(signal.SIGINT)
    out, errors = child.communicate(timeout=30)
    assert out == "stopped\n"
    assert f'vertex "Spin" on tile {tile}' in errors
