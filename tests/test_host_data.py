"""Every route from the host refuses data whose axes put the replicas in the wrong place."""

import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, same

# Two replicas of six elements.
DATA = np.arange(12, dtype=np.int32).reshape(2, 6)
ROUTES = {
    "write_tensor": lambda engine, data: engine.write_tensor("t", data),
    "array": lambda engine, data: engine.connect_stream("in", data),
    "callback": lambda engine, data: engine.connect_stream_to_callback("in", lambda: data),
    "put": lambda engine, data: engine.open_stream("in").put(data),
    "feed": lambda engine, data: engine.feed("in", [data]),
}


def loaded(mode="replicate"):
    rig = Rig(replicas=2)
    graph, t = rig.graph, rig.data(np.full(6, -1, np.int32))
    graph.create_host_write("t", t)
    graph.create_host_read("t", t)
    programs = {
        "in": ipu.Copy(graph.add_host_to_device_fifo("in", ipu.INT, 6, mode), t),
        "out": ipu.Copy(t, graph.add_device_to_host_fifo("out", ipu.INT, 6)),
        "far": ipu.Copy(graph.add_remote_buffer("far", ipu.INT, 6), t),
    }
    engine = ipu.Engine(graph, programs)
    engine.load(rig.device)
    return engine


def send(engine, route, data):
    ROUTES[route](engine, data)
    if route != "write_tensor":
        engine.run("in")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shape", [(6, 2), (1, 6, 2), (6, 2, 1), (3, 2, 2), (3, 4)], ids=str)
def test_misplaced_replicas_are_refused(route, shape):
    engine = loaded()
    # The error of a callback or a feed ends the run.
    error = ipu.StreamError if route in ("callback", "feed") else ValueError
    for data in DATA.reshape(shape), DATA.reshape(shape).tolist():
        with pytest.raises(error, match="puts the replicas in the wrong place"):
            send(engine, route, data)
        same(engine.read_tensor("t"), np.full_like(DATA, -1))
        engine.connect_stream("in", DATA)


@pytest.mark.parametrize("route", ROUTES)
def test_data_in_the_right_order_is_accepted(route):
    shapes = [(12,), (2, 6)] + (
        [] if route == "write_tensor" else [(1, 12), (1, 2, 6), (2, 3, 2), (2, 2, 3), (4, 3)]
    )
    engine = loaded()
    for offset, shape in enumerate(shapes):
        send(engine, route, np.asfortranarray(DATA.reshape(shape) + offset))
        same(engine.read_tensor("t"), DATA + offset)


@pytest.mark.parametrize("handle", ["in", "out"])
@pytest.mark.parametrize("shape", [(2, 5, 6), (5, 6, 2), (6, 5, 2), (2, 30), (30, 2)], ids=str)
def test_an_array_of_several_transfers_has_its_replicas_second(handle, shape):
    with pytest.raises(ValueError, match="wrong place"):
        loaded().connect_stream(handle, np.zeros(shape, np.int32))


@pytest.mark.parametrize("shape", [(5, 2, 6), (10, 6), (5, 12), (60,), (5, 2, 3, 2)], ids=str)
def test_the_axes_of_an_array_may_be_split_or_merged(shape):
    engine, data, output = loaded(), np.arange(60, dtype=np.int32).reshape(shape), np.zeros(shape, np.int32)
    engine.connect_stream("in", data)
    engine.connect_stream("out", output)
    for transfer in range(5):
        engine.run("in")
        same(engine.read_tensor("t"), DATA + 12 * transfer)
        engine.run("out")
    same(output, data)


@pytest.mark.parametrize("route", ["array", "callback", "put", "feed"])
def test_a_broadcast_has_no_axis_of_replicas(route):
    engine = loaded("broadcast")
    send(engine, route, DATA[1].reshape(3, 2))
    same(engine.read_tensor("t"), DATA[[1, 1]])


def test_a_remote_row_is_for_one_replica():
    engine = loaded()
    for replica in 0, 1:
        engine.copy_to_remote_buffer("far", DATA[replica].reshape(3, 2), replica=replica)
    for data in DATA, DATA.T:
        with pytest.raises(ipu.StreamError, match="6 elements, not 12"):
            engine.copy_to_remote_buffer("far", data)
    engine.run("far")
    same(engine.read_tensor("t"), DATA)
