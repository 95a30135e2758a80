"""Streams when a run fails or is refused, the process forks, or the Engine is busy or dropped."""

import gc
import itertools
import threading
import time
import weakref

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, python, same
from test_stream_model import PATIENCE, in_thread
from test_streams import DATA, collected, echo


@pytest.mark.parametrize("wait", ["get", "put"])
@pytest.mark.parametrize(("program", "reason"), [(0, "boom"), ("typo", "typo")])
def test_a_wait_ends_with_the_error_of_a_background_run(wait, program, reason):
    def boom(*_):
        raise OSError("boom")

    engine = echo(5)
    engine.connect_stream_to_callback("in" if wait == "get" else "out", boom)
    end = engine.open_stream("out" if wait == "get" else "in")
    waiting = in_thread(end.get if wait == "get" else lambda: [end.put(row) for row in DATA])
    engine.run_async(program)
    with pytest.raises(ipu.StreamError, match=f"latest run failed.*{reason}"):
        waiting.result(PATIENCE)


def test_what_a_failed_run_sent_is_read_before_its_error():
    engine = echo(3, depth=2)
    engine.feed("in", DATA[:2])
    reader = engine.open_stream("out")
    assert "closed and empty" in str(engine.run_async().exception(PATIENCE))
    same(np.stack([reader.get(), reader.get()]), DATA[:2])
    with pytest.raises(ipu.StreamError, match="closed and empty"):
        reader.get(PATIENCE)


def test_a_waiting_reader_survives_a_failed_run_that_is_tried_again():
    engine = echo()
    waiting = in_thread((reader := engine.open_stream("out")).get)
    engine.feed("in", [])
    with pytest.raises(ipu.StreamError, match="closed and empty"):
        engine.run()
    engine.connect_stream("in", DATA)
    engine.run()
    same(waiting.result(PATIENCE), DATA[0])
    assert list(reader) == []


def test_a_refused_run_does_not_end_an_iteration():
    engine = echo(2)
    drained = in_thread(list, engine.open_stream("out"))
    for program, error in ("typo", KeyError), (1, IndexError), (0, ipu.StreamError):
        with pytest.raises(error):
            engine.run(program)
    with pytest.raises(TimeoutError):
        drained.result(0.1)
    engine.connect_stream("in", DATA)
    engine.run()
    same(np.stack(drained.result(PATIENCE)), DATA[:2])


@pytest.mark.parametrize("failing", range(3))
def test_replicas_stay_in_step_after_one_callback_fails(failing):
    def callback(replica):
        rows, failures = iter(DATA + 100 * replica), [OSError()] if replica == failing else []

        def give():
            if failures:
                raise failures.pop()
            return next(rows)

        return give

    engine = echo(2, replicas=3)
    received = collected(engine)
    for replica in range(3):
        engine.connect_stream_to_callback("in", callback(replica), replica)
    with pytest.raises(ipu.StreamError, match="OSError"):
        engine.run()
    engine.run()
    same(np.stack(received), DATA[:2, None] + F32([[0], [100], [200]]))


def test_a_run_does_not_wait_for_an_end_that_waits_for_it():
    engine = echo(replicas=2)
    received = collected(engine)
    engine.open_stream("in", replica=0).put(DATA[0])
    with engine.feed("in", [DATA[1:3]]), pytest.raises(ipu.StreamError, match="open it for each replica"):
        engine.run_async().result(PATIENCE)
    engine.open_stream("in", replica=1).put(DATA[1])
    engine.run()
    same(np.stack(received), DATA[None, :2])


def test_a_writer_does_not_wait_for_ever_behind_a_failure():
    engine = echo()
    received = collected(engine)
    engine.open_stream("in").fail(OSError("boom"))
    writer = engine.open_stream("in")
    with pytest.raises(ipu.StreamError, match=r"earlier source failed.*boom"):
        in_thread(writer.put, DATA[0]).result(PATIENCE)
    with pytest.raises(ipu.StreamError, match="boom"):
        engine.run()
    writer.put(DATA[1])
    engine.run()
    same(np.stack(received), DATA[1:2])


def test_ends_for_all_replicas_keep_up_with_a_run_through_the_shallowest_rings():
    engine, data = echo(2000, replicas=3), np.arange(2000 * 12, dtype=F32).reshape(2000, 3, 4)
    engine.feed("in", data)
    drained = in_thread(list, engine.open_stream("out"))
    engine.run_async().result(PATIENCE)
    same(np.stack(drained.result(PATIENCE)), data)


FORK = """
    import os, signal, time, traceback, pytest
    from test_streams import DATA, collected, echo
    engine = echo(5, depth=2)
    {parent}
    time.sleep(0.1)
    if (child := os.fork()) == 0:
        signal.alarm(30)
        try:
            with pytest.raises(ipu.IpuError, match="forked"):
                {child}
            {recovery}
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    {finish}
    same(np.stack(received), DATA)
"""
RECONNECT = "got = collected(engine); engine.feed('in', DATA); engine.run(); same(np.stack(got), DATA)"
FORKS = {
    "a feed": (
        "received = collected(engine); engine.feed('in', DATA)",
        "engine.run()",
        RECONNECT,
        "engine.run()",
    ),
    "an idle writer": (
        "received = collected(engine); writer = engine.open_stream('in')",
        "engine.run()",
        RECONNECT,
        "writer.close(); engine.feed('in', DATA); engine.run()",
    ),
    "an idle reader": (
        "engine.connect_stream('in', DATA); reader = engine.open_stream('out')",
        "reader.get()",
        RECONNECT,
        "engine.run_async(); received = list(reader)",
    ),
    "a run": (
        "engine.connect_stream('in', DATA); reader = engine.open_stream('out'); run = engine.run_async()",
        "reader.get()",
        "assert 'parent' in str(run.exception()); pytest.raises(ipu.DeviceError, engine.run)",
        "received = list(reader)",
    ),
}


@pytest.mark.parametrize("case", FORKS)
def test_a_forked_child_does_not_wait_for_its_parents_threads(case):
    parent, child, recovery, finish = FORKS[case]
    result = python(FORK.format(parent=parent, child=child, recovery=recovery, finish=finish))
    assert result.returncode == 0, result.stderr


def is_freed(reference):
    deadline = time.monotonic() + PATIENCE
    while reference() is not None and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.01)
    return reference() is None


def test_dropping_an_engine_frees_its_unfinished_and_queued_feeds():
    engine, arrays, others = echo(), [DATA.copy(), DATA.copy()], set(threading.enumerate())
    collected(engine)
    references = list(map(weakref.ref, arrays))
    writers = [engine.feed("in", array) for array in arrays]
    threads = set(threading.enumerate()) - others
    engine.run()
    del engine, arrays
    assert list(map(is_freed, references)) == [True, True]
    for thread in threads:
        thread.join(PATIENCE)
    assert [thread.is_alive() for thread in threads] == [False, False]
    with pytest.raises(ipu.StreamError, match="closed"):
        writers[0].put(DATA[0])


class Owner:
    """It holds an Engine, which is given something that refers back to it."""

    def __init__(self):
        self.engine = echo()
        self.engine.connect_stream("in", DATA)
        self.engine.connect_stream("out", DATA.copy())

    def callback(self):
        self.engine.connect_stream_to_callback("out", lambda _: self)
        self.engine.run()

    def array(self):
        array = DATA.view(type("Tagged", (np.ndarray,), {}))
        array.owner = self
        self.engine.connect_stream("in", array)
        self.engine.run()

    def feed(self):
        self.engine.feed("in", (DATA[0] for _ in itertools.repeat(self)))
        self.engine.run_async().result(PATIENCE)

    def failure(self):
        self.engine.open_stream("in").fail(ValueError(self))

    def failed_run(self):
        self.engine.connect_stream_to_callback("in", lambda: self.missing)
        self.run = self.engine.run_async()
        self.run.exception(PATIENCE)

    def vertex(self):
        @ipu.vertex(jit=False)
        def refer(x: ipu.Output[F32]):
            x[...] = id(self)

        rig = Rig()
        self.engine = rig.load(rig.step(refer, (0, {"x": rig.variable(1)})))
        self.engine.run()


@pytest.mark.parametrize("link", ["callback", "array", "feed", "failure", "failed_run", "vertex"])
def test_an_engine_in_a_reference_cycle_is_collected(link):
    owner = Owner()
    getattr(owner, link)()
    reference = weakref.ref(owner.engine)
    del owner
    assert is_freed(reference)


def test_a_callback_that_only_the_engine_holds_survives_a_collection():
    engine, received = echo(2), []
    engine.connect_stream("in", DATA.copy())
    engine.connect_stream_to_callback("out", lambda array: received.append(array) or gc.collect())
    gc.collect()
    engine.run_async().result(PATIENCE)
    same(np.stack(received), DATA[:2])


@pytest.mark.parametrize("caller", ["callback", "thread"])
def test_a_busy_engine_refuses_every_call_and_its_run_goes_on(caller):
    engine = echo()

    def try_everything(*_):
        for call in [
            engine.run,
            engine.run_async,
            engine.profile,
            engine.estimate,
            lambda: engine.load(Rig().device),
            lambda: engine.read_tensor("t"),
            lambda: engine.write_tensor("t", DATA[1]),
            lambda: engine.connect_stream("in", DATA[1]),
            lambda: engine.connect_stream_to_callback("out", print),
            lambda: engine.open_stream("out"),
            lambda: engine.feed("in", DATA),
            lambda: engine.copy_to_remote_buffer("far", DATA[1]),
            lambda: engine.copy_from_remote_buffer("far"),
        ]:
            with pytest.raises(ipu.DeviceError, match="busy"):
                call()
        assert (repr(engine), engine.local_replicas, len(engine.memory.peak_bytes)) == (
            "Engine(busy)",
            range(1),
            4,
        )
        return DATA[0]

    received = collected(engine)
    if caller == "callback":
        engine.connect_stream_to_callback("in", try_everything)
        engine.run()
    else:
        writer, run = engine.open_stream("in"), engine.run_async()
        writer.put(try_everything())
        run.result(PATIENCE)
    same(np.stack(received), DATA[:1])
