"""An argument that is past a limit is refused before it is read through."""

from helpers import python

# Reading any of these would exhaust the memory that the process is given, or outlast the test.
SCRIPT = """
import collections.abc, itertools, resource, pytest
from ipupy import ops
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

@ipu.vertex
def fill(y: ipu.Output[F32], value: int):
    pass

rig = Rig()
graph, program, t = rig.graph, rig.program, rig.variable((4, 2), type=ipu.INT)
rows, cs, offset = rig.variable((4, 2)), graph.add_compute_set(), rig.data(np.zeros(1, np.uint32))
graph.create_host_write("t", t)
stream, remote = graph.add_host_to_device_fifo("in", ipu.INT, 8), graph.add_remote_buffer("far", ipu.INT, 8)
engine = rig.load(ipu.Copy(stream, t), ipu.Copy(remote, t))

def add_vertices(value=0, tiles=range(4), **options):
    graph.add_vertices(cs, fill, {"y": rows, "value": value}, tiles=tiles, **options)

def constrained(flows):
    ipu.IPUModel(global_exchange_constraints=[(1e9, flows)])

def from_callback(data):
    engine.connect_stream_to_callback("in", lambda: data)
    engine.run()

def from_feed(data):
    engine.connect_stream("in", range(8))
    engine.feed("in", [data])
    engine.run()

def refused(error, message, calls, arguments):
    for (number, call), (which, argument) in itertools.product(enumerate(calls), enumerate(arguments)):
        print(message, number, which)
        with pytest.raises(error, match=message):
            call(argument)

LONG = 2**40 + 1
ones = np.broadcast_to(np.int64(1), LONG)
flat = [range(LONG), range(2**70), ones]
nested = [[range(LONG)] * 4, [ones] * 4, np.broadcast_to(np.int8(1), (4, LONG))]
refused(ValueError, "more than 32", [
    t.reshape, t.dim_shuffle, t.expand, t.squeeze, t.broadcast_to, rig.variable,
    lambda grid: graph.map_blocks(t, grid),
    lambda dims: ops.reduce(graph, t, dims, "add", program),
    lambda sizes: ops.dynamic_slice(graph, t, offset, [0], sizes, program),
    lambda shape: ops.create_matmul_inputs(graph, F32, shape, (2, 2)),
], [*flat, itertools.count(), itertools.repeat(1)])
refused(ValueError, "takes (at most )?[0-9]+ elements, not", [
    lambda tiles: graph.set_tile_mapping(t, tiles),
    lambda tiles: rig.variable(4, tiles),
    lambda tiles: graph.map_blocks(t, (2, 2), tiles),
    lambda tiles: add_vertices(tiles=tiles),
    lambda cycles: add_vertices(perf_estimate=cycles),
    lambda value: graph.add_vertex(cs, fill, {"value": value}),
    lambda data: graph.set_initial_value(t, data),
    lambda data: engine.write_tensor("t", data),
], flat + nested)
refused(ipu.VertexConnectionError, "for 4 vertices", [add_vertices], flat + nested)
refused(ipu.TileMappingError, "tiles 0 to 3", [
    lambda tiles: add_vertices(tiles=tiles), lambda tiles: rig.variable(2**28, tiles),
], [range(2**28), np.broadcast_to(4, 2**28)])
refused(IndexError, None, [t.take, t.split, t.__getitem__], [range(LONG), np.broadcast_to(5, LONG)])
refused(ValueError, "at most", [lambda values: graph.add_constant(ipu.INT, values)], [
    range(2**49), np.broadcast_to(1, 2**49),
])
refused(ValueError, "does not fit", [lambda values: graph.add_constant(ipu.INT, values)], [
    np.broadcast_to(2**31, LONG),
])
refused(ipu.StreamError, "transfer", [
    lambda data: engine.copy_to_remote_buffer("far", data),
    lambda data: engine.connect_stream("in", data),
    engine.open_stream("in").put,
    from_callback,
    from_feed,
], flat + nested)
refused(ValueError, "a pair", [lambda flow: constrained([flow])], [*flat, itertools.count()])
refused(ValueError, "more than", [constrained], [itertools.repeat((0, 0))])
refused(ValueError, "more than", [ipu.concat, ipu.stack], [t.broadcast(2**30, 0)])
refused(TypeError, None, [lambda flags: graph.add_codelets([], flags=flags)], [range(LONG)])

class Programs(collections.abc.Sequence):
    __len__, __getitem__ = lambda self: LONG, lambda self, key: program

class Cases(collections.abc.Mapping):
    __len__, __getitem__, __iter__ = Programs.__len__, Programs.__getitem__, lambda self: iter(range(LONG))

refused(ValueError, "more than", [lambda programs: ipu.Engine(graph, programs)], [Programs()])
refused(ValueError, "more than", [lambda cases: ipu.Switch(offset, cases)], [Cases()])
"""


def test_no_long_argument_is_read_through():
    result = python(SCRIPT)
    assert result.returncode == 0, result.stdout[-200:] + result.stderr
