import gc
import itertools
import queue
import threading
import weakref

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, python, same

DATA = np.arange(20, dtype=F32).reshape(5, 4)


def echo(copies=1, depth=1, size=4, replicas=None, mode="replicate"):
    """An Engine whose program passes transfers from stream "in" to stream "out"."""
    rig = Rig(replicas=replicas)
    t = rig.variable(size, np.arange(size) % 4)
    source = rig.graph.add_host_to_device_fifo("in", ipu.FLOAT, size, mode, buffering_depth=depth)
    sink = rig.graph.add_device_to_host_fifo("out", ipu.FLOAT, size, buffering_depth=depth)
    return rig.load(ipu.Repeat(copies, ipu.Sequence(ipu.Copy(source, t), ipu.Copy(t, sink))))


def collected(engine):
    received = []
    engine.connect_stream_to_callback("out", received.append)
    return received


def test_a_stream_describes_itself():
    graph = Rig(replicas=2).graph
    stream = graph.add_host_to_device_fifo("weights", np.float16, 6, ipu.ReplicatedStreamMode.BROADCAST)
    assert (stream.handle, stream.num_elements, stream.replication_factor) == ("weights", 6, 2)
    assert (stream.replicated_mode.name, stream.type.name, stream.element_type) == (
        "BROADCAST",
        "HOST_TO_DEVICE_FIFO",
        ipu.HALF,
    )
    with pytest.raises(ValueError, match='already is a stream "weights"'):
        graph.add_device_to_host_fifo("weights", ipu.HALF, 6)
    with pytest.raises(ipu.StreamError, match="6 elements, and the tensor 5"):
        ipu.Copy(stream, graph.add_variable(ipu.HALF, 5))
    with pytest.raises(ipu.StreamError, match="cannot write"):
        ipu.Copy(graph.add_variable(ipu.HALF, 6), stream)


def test_the_cap_is_exact(rig):
    assert ipu.MAX_STREAM_BYTES == 2**27
    rig.graph.add_host_to_device_fifo("full", ipu.CHAR, 2**27)
    rig.graph.add_device_to_host_fifo("deep", ipu.FLOAT, 2**23, buffering_depth=4)
    rig.graph.add_remote_buffer("rows", ipu.CHAR, 2**27, 1000)
    for add in [
        lambda: rig.graph.add_host_to_device_fifo("x", ipu.CHAR, 2**27 + 1),
        lambda: rig.graph.add_device_to_host_fifo("x", ipu.FLOAT, 2**23, buffering_depth=5),
        lambda: rig.graph.add_device_to_host_fifo("x", ipu.FLOAT, 2**70, buffering_depth=2**63),
        lambda: rig.graph.add_remote_buffer("x", ipu.CHAR, 2**27 + 1),
    ]:
        with pytest.raises(ipu.StreamSizeError, match='"x".*134,217,728'):
            add()
    writer = rig.compile().open_stream("full")
    writer.put(np.ones(2**27, np.int8))
    with pytest.raises(TimeoutError):
        writer.put(np.ones(2**27, np.int8), timeout=0)


def test_arrays_wrap_keep_their_place_and_are_read_afresh():
    engine, source, out = echo(2), np.asfortranarray(DATA[:3], float), np.zeros((4, 4), F32)
    engine.connect_stream("in", source)
    engine.connect_stream("out", out)
    engine.run()
    source += 100
    engine.run()
    same(out, np.stack([DATA[0], DATA[1], DATA[2] + 100, DATA[0] + 100]))
    engine.connect_stream("in", DATA[3:].copy())
    gc.collect()
    engine.run()
    same(out[:2], DATA[3:])


def test_a_wrong_connection_is_refused_before_anything_runs():
    engine, calls = echo(), []
    engine.connect_stream_to_callback("in", lambda: calls.append(1))
    with pytest.raises(ipu.StreamError, match='"out" is not connected'):
        engine.run()
    assert not calls
    for array, error in [
        (np.zeros(4), TypeError),
        ([0.0] * 4, TypeError),
        (DATA[:, ::2], ValueError),
        (DATA.ravel()[:6], ipu.StreamError),
    ]:
        with pytest.raises(error, match='"out"'):
            engine.connect_stream("out", array)
    with pytest.raises(KeyError, match='did you mean "out"'):
        engine.open_stream("output")


def test_callbacks_are_called_in_order_and_never_ahead():
    engine, log, rows = echo(2, depth=4), [], iter(DATA)
    engine.connect_stream_to_callback("in", lambda: log.append("in") or next(rows))
    engine.connect_stream_to_callback("out", lambda array: log.append(array))
    engine.run()
    assert log[::2] == ["in", "in"]
    same(np.stack(log[1::2]), DATA[:2])


@pytest.mark.parametrize(
    ("callback", "cause"),
    [
        (lambda engine: 1 / 0, ZeroDivisionError),
        (lambda engine: [1, 2], ipu.StreamError),
        (lambda engine: engine.run(), ipu.DeviceError),
    ],
)
def test_a_failing_callback_ends_the_run_with_its_cause(callback, cause):
    engine = echo()
    received = collected(engine)
    engine.connect_stream_to_callback("in", lambda: callback(engine))
    with pytest.raises(ipu.StreamError, match='callback of stream "in"') as error:
        engine.run()
    assert isinstance(error.value.__cause__, cause)
    engine.connect_stream("in", DATA)
    engine.run()
    same(received, DATA[:1].tolist())


@pytest.mark.parametrize("size", [0, 1000])
def test_threads_feed_and_drain_a_running_program(size):
    engine, data = echo(300, depth=3, size=size), np.random.default_rng(0).random((300, size), F32)
    engine.feed("in", data[:100])
    engine.feed("in", data[100:])
    with engine.open_stream("out") as reader:
        run = engine.run_async()
        same(np.stack(list(reader)), data)
    assert run.result() is None


def test_no_accepted_transfer_is_lost_or_repeated():
    engine = echo(2, depth=3)
    received = collected(engine)
    with engine.open_stream("in") as writer:
        for row in DATA[:3]:
            writer.put(row)
        with pytest.raises(TimeoutError):
            writer.put(DATA[3], timeout=0.01)
        with pytest.raises(ipu.StreamError, match="open already"):
            engine.open_stream("in")
    engine.run()
    with pytest.raises(ipu.StreamError, match="closed and empty"):
        engine.run()
    engine.open_stream("in").put(DATA[3])
    engine.connect_stream("in", DATA[4])
    engine.run()
    same(np.stack(received), DATA)


def test_unread_output_waits_for_the_next_reader():
    engine = echo(2, depth=2)
    engine.connect_stream("in", DATA)
    with engine.open_stream("out") as reader:
        engine.run()
        same(reader.get(), DATA[0])
    with pytest.raises(ipu.StreamError, match="closed"):
        reader.get()
    same(engine.open_stream("out").get(timeout=0), DATA[1])


def test_a_later_feed_does_not_hide_a_failure():
    engine = echo(2, depth=4)
    received = collected(engine)
    engine.feed("in", (DATA[i] for i in [0, 99]))
    engine.feed("in", DATA[3:])
    with pytest.raises(ipu.StreamError, match="IndexError"):
        engine.run()
    engine.run()
    same(np.stack(received), DATA[[0, 3, 4]])


def test_a_failing_iterable_ends_the_run_after_what_it_gave():
    engine = echo(5)
    received = collected(engine)
    engine.feed("in", (DATA[i] for i in [0, 1, 99]))
    with pytest.raises(ipu.StreamError, match='"in"') as error:
        engine.run()
    assert (type(error.value.__cause__), len(received)) == (IndexError, 2)


@pytest.mark.parametrize("end", ["in", "out", "engine"])
def test_closing_or_dropping_wakes_a_waiting_run(end):
    engine = echo(5)
    ends = {name: engine.open_stream(name) for name in ("in", "out")}
    run = engine.run_async()
    for row in DATA[: 1 if end == "in" else 2]:
        ends["in"].put(row)
    with pytest.raises(ipu.DeviceError, match="busy"):
        engine.run()
    if end == "engine":
        del engine
    else:
        ends[end].close()
    assert isinstance(run.exception(timeout=30), ipu.StreamError)


def test_dropping_the_engine_ends_its_feeds_even_in_a_cycle():
    def start():
        engine = echo()
        engine.connect_stream_to_callback("out", lambda array: engine)
        engine.feed("in", itertools.repeat(DATA[0]))
        return weakref.ref(engine)

    reference = start()
    gc.collect()
    assert reference() is None
    for thread in threading.enumerate():
        if thread.name == "ipupy feed":
            thread.join(30)
            assert not thread.is_alive()


@pytest.mark.parametrize("wait", ["engine.run()", "reader.get()", "engine.run_async().result()"])
def test_ctrl_c_and_exit_end_every_wait(wait):
    result = python(f"""
        import os, signal, threading
        from test_streams import echo
        engine, other = echo(), echo()
        writer, reader = engine.open_stream("in"), engine.open_stream("out")
        threading.Thread(target=other.open_stream("out").get).start()
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert (result.returncode, result.stdout, result.stderr) == (0, "interrupted\n", "")


def test_a_transfer_costs_its_latency_and_its_bytes():
    engine = echo(3, size=8000)
    cycles = engine.estimate().tile_cycles["host_exchange"]
    assert cycles == pytest.approx([6 * 1.33e9 * (8.81e-6 + 32_000 / 3.3e9)] * 4, abs=6)
    assert [step.bytes for step in engine.estimate().steps if step.kind == "host_exchange"] == [96_000] * 2


def test_a_feed_waits_for_earlier_writers_but_not_for_a_closed_ones_iterable():
    engine, first, stuck = echo(copies=3), queue.Queue(), queue.Queue()
    received = collected(engine)
    engine.feed("in", (DATA[row] for row in iter(first.get, None)))
    engine.feed("in", iter(stuck.get, None)).close()
    engine.feed("in", DATA[1:3])
    run = engine.run_async()
    first.put(0)
    first.put(None)
    run.result(30)
    same(np.stack(received), DATA[:3])

    closed = engine.feed("in", iter(stuck.get, None))
    closed.close()
    engine.feed("in", DATA[:3])
    engine.run_async().result(30)
    stuck.put(None)


def test_one_callback_cannot_follow_rings_that_are_out_of_step():
    engine = echo(replicas=2)
    received = collected(engine)
    with engine.open_stream("in", replica=0) as writer:
        writer.put(DATA[0])
    engine.connect_stream_to_callback("in", lambda: DATA[1:3])
    with pytest.raises(ipu.StreamError, match="only some replicas"):
        engine.run()
    for replica in 0, 1:
        engine.connect_stream_to_callback("in", lambda: DATA[4], replica)
    engine.run()
    same(received[0], DATA[[0, 4]])


def test_reconnecting_forgets_a_failure_and_a_callback():
    engine = echo()
    received = collected(engine)
    engine.open_stream("in").fail(ValueError("stale"))

    def callback():
        return DATA[0]

    engine.connect_stream_to_callback("in", callback)
    watched = weakref.ref(callback)
    del callback
    assert watched() is not None
    engine.open_stream("in").put(DATA[1], timeout=5)
    assert watched() is None
    engine.run()
    same(received[0], DATA[1])


def test_a_reset_ends_a_run_that_waits_for_a_stream():
    rig = Rig()
    engine = rig.load(ipu.Copy(rig.graph.add_host_to_device_fifo("in", ipu.FLOAT, 4), rig.variable(4)))
    with engine.open_stream("in"):
        run = engine.run_async()
        with pytest.raises(TimeoutError):
            run.result(0.1)
        rig.device.reset()
        with pytest.raises(ipu.DeviceError):
            run.result(30)


def test_a_target_that_ends_within_an_ipu_can_stream():
    graph = ipu.Graph(Rig(4, num_ipus=2).graph.create_virtual_graph(0, 6).target)
    copy = ipu.Copy(graph.add_host_to_device_fifo("in", ipu.FLOAT, 4), graph.add_variable(F32, 4, tiles=5))
    assert ipu.Engine(graph, copy).estimate().tile_cycles["host_exchange"].nonzero()[0].tolist() == [4, 5]
