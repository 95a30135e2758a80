import threading
import types

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, below, idle, increment, python, same


def counter(rig, name=""):
    count = rig.data(np.int32(0), 0, name)
    return count, rig.step(increment, (0, {"x": count}), estimate=10)


def test_loops_and_functions_run_as_often_as_they_say(rig):
    count, tick = counter(rig)
    twice = rig.graph.add_function(ipu.Sequence([tick, tick]))
    six = rig.graph.add_function(ipu.Repeat(3, ipu.Call(twice)))
    assert rig.run(ipu.Repeat(5, ipu.Call(six)), ipu.Repeat(0, tick), ipu.Call(twice), read=count) == 32
    assert rig.engine.profile() == rig.engine.estimate()
    assert [(step.count, step.cycles) for step in rig.engine.profile().steps] == [(32, 32 * 60)]


def test_a_while_loop_runs_its_condition_first(rig):
    (tests, test), (trips, trip) = counter(rig), counter(rig)
    flag = rig.variable((), 1, "going", ipu.BOOL)
    condition = ipu.Sequence(test, rig.step(below, (1, {"x": tests, "limit": 4, "flag": flag})))
    assert rig.run(ipu.RepeatWhileTrue(condition, flag, trip), read=[tests, trips]) == [4, 3]
    assert rig.engine.profile() == rig.engine.estimate(iterations=3)
    with pytest.raises(ipu.ProgramError, match="going.*iterations"):
        rig.engine.estimate()
    assert rig.run(ipu.RepeatWhileFalse(condition, flag, trip), read=[tests, trips]) == [1, 0]


@pytest.mark.parametrize(("value", "expected"), [(0, [0, 1, 0, 1]), (-2, [1, 0, 1, 0]), (7, [1, 0, 0, 1])])
def test_branches_follow_their_predicate(rig, value, expected):
    control = rig.data(np.array([value], np.int8), 3, "control")
    counts, ticks = zip(*(counter(rig) for _ in range(4)), strict=True)
    program = (
        ipu.If(control, ticks[0], ticks[1]),
        ipu.Switch(control, {-2: ticks[2], 5: ipu.Sync()}, ticks[3]),
    )
    assert rig.run(*program, read=counts) == expected
    with pytest.raises(ipu.ProgramError, match="control"):
        rig.engine.estimate(iterations=1)


def test_a_program_is_taken_as_it_stands(rig):
    count, tick = counter(rig)
    inner = ipu.Sequence(tick)
    outer = ipu.Repeat(2, inner)
    inner.add(inner)
    assert rig.run(outer, inner, read=count) == 4


def test_variables_last_from_run_to_run_until_a_load(rig):
    count, tick = counter(rig)
    rig.graph.create_host_read("count", count)
    engine = ipu.Engine(rig.graph, {"once": tick, "tenfold": ipu.Repeat(10, tick)})
    with pytest.raises(ipu.DeviceError, match="not loaded"):
        engine.run()
    engine.load(rig.device)
    for program in "once", 1, "tenfold":
        engine.run(program)
    assert engine.read_tensor("count") == 21
    engine.load(rig.device)
    assert engine.read_tensor("count") == 0
    with pytest.raises(KeyError, match='did you mean "once"'):
        engine.run("onec")
    with pytest.raises(KeyError, match='did you mean "count"'):
        engine.read_tensor("Count")
    with pytest.raises(IndexError, match="2 programs"):
        engine.run(2)
    with pytest.raises(ipu.DeviceError, match="tiles_per_ipu is 4.*5"):
        engine.load(Rig(5).device)


def test_print_and_abort(rig, capsys):
    t, flags = rig.data(np.array([[1.5, 2], [3, -4]], F32)), rig.data([False, True])
    aborts = (
        ipu.AbortOnCondition(flags[0], "never"),
        ipu.PrintTensor("t", t.T),
        ipu.AbortOnCondition(flags[1], "{now}"),
    )
    with pytest.raises(ipu.ProgramError, match="aborted: {now}"):
        rig.run(ipu.PrintTensor("flags", flags), *aborts, ipu.PrintTensor("late", t))
    assert capsys.readouterr().err == "flags: [false, true]\nt: [[1.5, 3.0], [2.0, -4.0]]\n"
    with pytest.raises(ipu.ProgramError, match="stop"):
        rig.run(ipu.Abort("stop"))


def test_cycle_count_times_a_sequence_in_two_words(rig):
    step = rig.step(idle, (2, {}), estimate=10**9)
    timed = ipu.Sequence(ipu.Repeat(3, step))
    cycles = ipu.cycle_count(rig.graph, timed, 1)
    timed.add(step)
    same(rig.run(step, timed, read=cycles), np.array(divmod(18 * 10**9, 2**32)[::-1], np.uint32))


def test_malformed_programs_are_refused(rig):
    x, n = rig.variable(4, name="x"), rig.variable(4, name="n", type=ipu.INT)
    for build, error, message in [
        (lambda: ipu.Copy(x, n), TypeError, '"x".*"n".*types differ'),
        (lambda: ipu.Copy(x, x[1:]), ValueError, "4 and 3 elements"),
        (lambda: ipu.If(x[0], ipu.Sync()), TypeError, "predicate"),
        (lambda: ipu.If(n, ipu.Sync()), ValueError, "one element"),
        (lambda: ipu.Switch(n[0], {2**31: ipu.Sync()}), ValueError, "cannot hold"),
        (lambda: ipu.Repeat(-1, ipu.Sync()), ValueError, "negative"),
        (lambda: ipu.Sequence(rig.graph.add_compute_set()), TypeError, "Execute"),
    ]:
        with pytest.raises(error, match=message):
            build()


def test_a_run_releases_the_gil(rig):
    @ipu.vertex(jit=True)
    def count_down(n: ipu.InOut[np.int64]):
        n[()] -= 1

    n = rig.data(np.int64(5 * 10**6), 0)
    engine = rig.load(ipu.RepeatWhileTrue(ipu.Sequence(), n, rig.step(count_down, (0, {"n": n}))))
    thread, saw_it_running = threading.Thread(target=engine.run), False
    thread.start()
    while thread.is_alive():
        saw_it_running |= engine.memory is not None and repr(engine) == "Engine(busy)"
    assert saw_it_running


@pytest.mark.parametrize(
    "body", ["ipu.Sequence()", "rig.step(idle, (0, {}))", "rig.step(slow, *[(0, {})] * 2000)"]
)
def test_ctrl_c_stops_an_endless_run(body):
    result = python(f"""
        import os, signal, threading

        @ipu.vertex(jit=True)
        def slow():
            for i in range(10**6):
                if np.sin(i) > 1:
                    raise ValueError
        rig = Rig()
        engine = rig.load(ipu.Repeat(2**62, {body}))
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            engine.run()
        except KeyboardInterrupt:
            print(engine)
    """)
    assert "loaded" in result.stdout, result.stderr


def test_any_mapping_will_do(rig):
    cases = types.MappingProxyType({1: ipu.Abort("chosen")})
    switch = ipu.Switch(rig.data(np.int32(1)), cases)
    engine = ipu.Engine(rig.graph, types.MappingProxyType({"main": switch}))
    engine.load(rig.device)
    with pytest.raises(ipu.ProgramError, match="chosen"):
        engine.run("main")
