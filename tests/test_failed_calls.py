"""Every operation takes `out=` and checks it alike, and a call that raises leaves nothing behind."""

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import gcl, ops

VALUES = np.arange(8, dtype=F32).reshape(2, 4)
# Each takes the graph, a matrix with a row on each IPU, two indices, the program and `out`.
OPERATIONS = {
    "add": lambda g, x, i, p, out: ops.add(g, x, x, p, out=out),
    "cast": lambda g, x, i, p, out: ops.cast(g, x, ipu.INT, p, out=out),
    "reduce": lambda g, x, i, p, out: ops.reduce(g, x, -2, "add", p, out=out),
    "arg_max": lambda g, x, i, p, out: ops.arg_max(g, x, -1, p, out=out),
    "matmul": lambda g, x, i, p, out: ops.matmul(g, x, x.T, p, out=out),
    "dynamic_slice": lambda g, x, i, p, out: ops.dynamic_slice(g, x, i[:1], [-1], [2], p, out=out),
    "multi_slice": lambda g, x, i, p, out: ops.multi_slice(g, x, i, p, out=out),
    "one_hot": lambda g, x, i, p, out: ops.one_hot(g, i, 3, p, out=out),
    "softmax": lambda g, x, i, p, out: ops.softmax(g, x, p, out=out),
    "log_softmax": lambda g, x, i, p, out: ops.log_softmax(g, x, p, dim=-2, out=out),
    "loss": lambda g, x, i, p, out: ops.softmax_cross_entropy(g, x, i, p, out=(out, None))[0],
    "gradient": lambda g, x, i, p, out: ops.softmax_cross_entropy(g, x, i, p, out=(None, out))[1],
    "uniform": lambda g, x, i, p, out: ops.uniform(g, x, 0, 1, p, out=out),
    "normal": lambda g, x, i, p, out: ops.normal(g, x, 0, 1, p, out=out),
    "bernoulli": lambda g, x, i, p, out: ops.bernoulli(g, x, 0.5, p, out=out),
    "all_reduce": lambda g, x, i, p, out: gcl.all_reduce_cross_replica(g, x, "add", p, out=out),
    "reduce_scatter": lambda g, x, i, p, out: gcl.reduce_scatter_cross_replica(g, x, "add", p, out=out),
    "all_gather": lambda g, x, i, p, out: gcl.all_gather_cross_replica(g, x, p, out=out),
    "all_to_all": lambda g, x, i, p, out: gcl.all_to_all_cross_replica(g, x, p, out=out),
    "broadcast": lambda g, x, i, p, out: gcl.broadcast_cross_replica(g, x, p, out=out),
    "all_reduce_within": lambda g, x, i, p, out: gcl.all_reduce_within_replica(g, x, "add", p, out=out),
    "all_gather_within": lambda g, x, i, p, out: gcl.all_gather_within_replica(
        g, gcl.Chunks([gcl.Chunk(x[0, :2], 0), gcl.Chunk(x[1, 2:], 1)], x), p, out=out
    ),
}


def prepared():
    rig = Rig(2, replicas=2, num_ipus=4)
    return rig, rig.data(VALUES, [0, 2]), rig.data(np.array([1, 0], np.uint32), 1)


def assert_refused(rig, error, call, *arguments, **options):
    before = repr(rig.graph), repr(rig.program)
    with pytest.raises(error):
        call(*arguments, **options)
    assert (repr(rig.graph), repr(rig.program)) == before


@pytest.mark.parametrize("name", OPERATIONS)
def test_out_gets_the_result_and_a_wrong_one_changes_nothing(name):
    operation = OPERATIONS[name]
    rig, x, indices = prepared()
    result = operation(rig.graph, x, indices, rig.program, None)
    expected = rig.run(read=[result, ops.normal(rig.graph, x, 0, 1, rig.program)])
    shape, type = result.shape, result.element_type

    rig, x, indices = prepared()
    out = rig.variable(shape[::-1], 3, type=type).T
    for error, wrong in [
        (TypeError, [out]),
        (TypeError, np.zeros(shape)),
        (TypeError, rig.variable(shape, type=ipu.SHORT)),
        (ValueError, rig.variable((*shape[:-1], shape[-1] + 1), type=type)),
        (ValueError, Rig().variable(shape, type=type)),
        (ipu.DataRaceError, rig.variable((), type=type).broadcast_to(shape)),
        (ipu.DataRaceError, rig.graph.add_constant(type, np.zeros(shape, int), tiles=0)),
    ]:
        assert_refused(rig, error, operation, rig.graph, x, indices, rig.program, wrong)
    assert_refused(rig, ValueError, operation, rig.graph, *prepared()[1:], rig.program, out)
    assert operation(rig.graph, x, indices, rig.program, out) == out
    actual = rig.run(read=[out, ops.normal(rig.graph, x, 0, 1, rig.program)], checked=True)
    for ours, theirs in zip(actual, expected, strict=True):
        same(ours, theirs)


def test_several_results_go_to_several_outs():
    rig, x, labels = prepared()
    graph, program, row = rig.graph, rig.program, rig.variable(4)
    scatter, entropy = gcl.reduce_scatter_within_replica, ops.softmax_cross_entropy
    first, second = gcl.Chunk(row[:2], 0), gcl.Chunk(row[2:], 1)
    for error, chunks in [
        (ValueError, [first]),
        (ValueError, [first, gcl.Chunk(row[2:], 2)]),
        (ipu.DataRaceError, [first, gcl.Chunk(row[1:3], 1)]),
        (TypeError, [row[:2], row[2:]]),
    ]:
        assert_refused(rig, error, scatter, graph, x, "add", program, out=gcl.Chunks(chunks, x))
    assert_refused(rig, TypeError, scatter, graph, x, "add", program, out=row)
    assert_refused(rig, TypeError, entropy, graph, x, labels, program, out=x)
    assert_refused(rig, ipu.DataRaceError, entropy, graph, x, labels, program, out=(x[:, 0], x))
    assert scatter(graph, x, "add", program, out=gcl.Chunks([second, first], x)).chunks == [first, second]
    same(rig.run(read=row), [VALUES.sum(axis=0)] * 2)


def test_a_late_failure_takes_back_what_was_added():
    rig, x, indices = prepared()
    graph, program, foreign = rig.graph, rig.program, Rig().variable((2, 0))
    unmapped, too_deep = graph.add_variable(ipu.FLOAT, (2, 4)), ipu.Sequence()
    with pytest.raises(ipu.ProgramError):  # noqa: PT012
        while True:
            too_deep = ipu.Sequence(too_deep)
    for error, call, arguments in [
        (ipu.TileMappingError, ops.reduce, (unmapped, 0, "add", program)),
        (ipu.TileMappingError, ops.multi_slice, (unmapped, indices, program)),
        (ipu.TileMappingError, gcl.all_reduce_cross_replica, (unmapped, "add", program)),
        (ipu.TileMappingError, ops.fill, (unmapped, 1, program)),
        (ipu.ProgramError, ipu.cycle_count, (too_deep, 0)),
        (IndexError, ops.arg_max, (x, -3, program)),
        (ValueError, ops.dynamic_slice, (x, indices, [0, 1], [1, 5], program)),
        (ValueError, ops.reduce, (foreign, 1, "add", program)),
        (ValueError, ops.multi_slice, (foreign, indices, program)),
        (ValueError, ops.dynamic_update, (x[:, :0], foreign, indices[:0], [], program)),
        (TypeError, ops.fill, (None, 1, program)),
        (TypeError, gcl.all_gather_within_replica, (x, program)),
    ]:
        assert_refused(rig, error, call, graph, *arguments)


@pytest.mark.parametrize(
    ("error", "tiles"),
    [(ipu.TileMappingError, 4), (ipu.TileMappingError, [0, -1]), (ValueError, [0, 1, 2]), (TypeError, "all")],
)
def test_wrong_tiles_add_no_variable(error, tiles):
    rig = Rig(4)
    assert_refused(rig, error, rig.graph.add_variable, ipu.FLOAT, 2, tiles=tiles)
    assert_refused(rig, error, rig.graph.add_constant, ipu.FLOAT, [1, 2], tiles=tiles)
    assert rig.variable(1).name == Rig().variable(1).name


def test_codelets_are_added_together_or_not_at_all(rig, tmp_path):
    good = tmp_path / "good.cpp"
    good.write_text("#include <poplar/Vertex.hpp>\nstruct Idle : poplar::Vertex { void compute() {} };\n")
    cs = rig.graph.add_compute_set()
    with pytest.raises(ipu.CodeletError):
        rig.graph.add_codelets([good, tmp_path / "compiled.gp"])
    with pytest.raises(KeyError):
        rig.graph.add_vertex(cs, "Idle")
    rig.graph.add_codelets([good])
    rig.graph.add_vertex(cs, "Idle")
