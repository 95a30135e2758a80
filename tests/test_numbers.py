"""A number is converted once, moving data never changes it, and edge cases are as in PopLibs."""

from fractions import Fraction

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import gcl, ops
from ipupy.ops import expr

F16, LONG = np.float16, np.longdouble
HALVES = np.arange(65536, dtype=np.uint16).view(F16)
needs_long_double = pytest.mark.skipif(np.finfo(LONG).nmant < 63, reason="a long double is a double here")


def computed(operation, *arrays, **options):
    rig = Rig(**options)
    return rig.run(read=operation(rig.graph, *map(rig.data, arrays), rig.program))


# Each is just beside the midpoint of two values, onto which an earlier rounding would put it.
@pytest.mark.parametrize(
    ("dtype", "number", "nearest"),
    [
        (F16, 1 + 2**-11 + 2**-30, 1 + 2**-10),
        (F16, np.float64(-1 - 3 * 2**-11 + 2**-40), -1 - 2**-10),
        (F16, 2**-25 + 2**-60, 2**-24),
        (F16, 65520 - 2**-30, 65504),
        (F32, 2**60 + 2**36 + 1, 2**60 + 2**37),
        (F32, np.uint64(2**63 + 2**39 + 1), 2**63 + 2**40),
        (F32, -(2**100) - 2**76 - 1, -(2**100) - 2**77),
        (F32, 2**127 + 2**103 + 1, 2**127 + 2**104),
        (F32, 2**128 - 2**103 - 1, 2**128 - 2**104),
        pytest.param(F16, LONG(1 + 2**-11) + LONG(2**-60), 1 + 2**-10, marks=needs_long_double),
        pytest.param(F16, np.array(LONG(1 + 2**-11) + LONG(2**-30)), 1 + 2**-10, marks=needs_long_double),
        pytest.param(F32, LONG(-1 - 2**-24) - LONG(2**-60), -1 - 2**-23, marks=needs_long_double),
    ],
)
def test_every_route_rounds_once(dtype, number, nearest):
    @ipu.vertex
    def keep(value: dtype, y: ipu.Output[dtype]):
        y[...] = value

    rig = Rig()
    graph, program = rig.graph, rig.program
    zero, yes = rig.data(np.zeros((), dtype)), rig.data(True)
    state, initial = rig.variable((), type=dtype), rig.variable((), type=dtype)
    graph.set_initial_value(initial, number)
    results = [
        state,
        initial,
        graph.add_constant(dtype, number, tiles=0),
        graph.add_constant(dtype, [number, number], tiles=0)[0],
        graph.add_constant(dtype, [0.5, number], tiles=0)[1],
        graph.add_constant(dtype, np.array([number]), tiles=0)[0],
        ops.fill(graph, graph.clone(zero), number, program),
        ops.add(graph, zero, number, program),
        ops.cast(graph, number, dtype, program),
        ops.map(graph, lambda c: expr.cast(expr.select(number, 0, c), dtype), [yes], program),
        ops.uniform(graph, zero, number, number, program),
        ops.normal(graph, zero, number, 0, program),
    ]
    actual = rig.run(rig.step(keep, (0, {"value": number, "y": state})), read=results)
    assert [float(each) for each in actual] == [nearest] * len(results)


@pytest.mark.parametrize(
    ("number", "dtype", "expected"),
    [
        (16777217.0, np.int32, 16777217),
        (-2.9, np.int8, -2),
        (1e30, np.int64, 2**63 - 1),
        (np.nan, np.int32, 0),
        (2**64 - 1, np.uint64, 2**64 - 1),
        (2**63, np.int64, -(2**63)),
        (300, np.uint8, 44),
        (1e-60, np.bool_, True),
        (Fraction(-(2**62) * 3 - 4, 3), np.int64, -(2**62) - 1),
        (2**70, F32, 2**70),
    ],
)
def test_a_literal_is_cast_directly(number, dtype, expected):
    assert computed(lambda g, p: ops.cast(g, number, dtype, p)).item() == expected


def test_integers_keep_all_of_their_bits(rig):
    graph, program = rig.graph, rig.program
    wide = np.array([2**60 + 2**36 + 1, 2049], np.int64)
    counted = ops.iota(graph, rig.variable(2, type=np.uint64), 2**63 - 1, program)
    floats = ops.iota(graph, rig.variable(2), 2**63 - 1, program)
    mixed = graph.add_constant(np.int64, [np.uint64(2**62 + 1), -1], tiles=0)
    actual = rig.run(read=[counted, floats, mixed, ops.cast(graph, rig.data(wide), F32, program)])
    expected = [[2**63 - 1, 2**63], [2**63, 2**63], [2**62 + 1, -1], [2**60 + 2**37, 2049]]
    assert [each.tolist() for each in actual] == expected
    for number in 2**64, 2**200, 10**400:
        with pytest.raises(ValueError, match="does not fit|too large"):
            ops.fill(graph, counted, number, program)
    with pytest.raises(ValueError, match="64 bits"):
        ops.iota(graph, floats, 2**64 - 1, program)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [(F16, 0.1, 0.3), (F16, -1e6, -6e4), (F16, 1e-9, 1e-6), (F32, 1 + 2**-30, 1 + 2**-21 - 2**-30)],
)
def test_uniform_stays_within_its_bounds(dtype, low, high):
    drawn = computed(lambda g, t, p: ops.uniform(g, t, low, high, p), np.zeros(50_000, dtype)).astype(float)
    assert low <= drawn.min() < drawn.max() <= high


def updated_from_itself(graph, t, program):
    table = ipu.concat([graph.clone(t), t])
    ops.dynamic_update(graph, table, t, graph.add_constant(ipu.INT, [0], tiles=0), [0], program)
    return table[: t.shape[0]]


def shifted_onto_itself(graph, t, program):
    longer = ipu.concat([graph.clone(t[:1]), t])
    return ops.cast(graph, t, ipu.HALF, program, out=longer[:-1])


MOVES = {
    "map": lambda g, t, p: ops.map(g, lambda x: x, [t], p),
    "select": lambda g, t, p: ops.select(g, t, 0, True, p),
    "select beside arithmetic": lambda g, t, p: ops.map(
        g, lambda x: expr.select(x + 1, x, x > np.inf), [t], p
    ),
    "slice of no dimension": lambda g, t, p: ops.dynamic_slice(g, t, t[:0].reinterpret(ipu.SHORT), [], [], p),
    "multi_slice": lambda g, t, p: ops.multi_slice(
        g, t.reshape(1, -1), g.add_constant(ipu.INT, 0, tiles=0), p
    ),
    "overlapping update": updated_from_itself,
    "overlapping out": shifted_onto_itself,
    "all_gather": lambda g, t, p: gcl.all_gather_cross_replica(g, t, p)[1],
    "all_to_all": lambda g, t, p: gcl.all_to_all_cross_replica(g, ipu.stack([t, t]), p)[1],
    "broadcast": lambda g, t, p: gcl.broadcast_cross_replica(g, t, p),
    "local": lambda g, t, p: gcl.all_reduce_cross_replica(g, t, "local", p),
}


@pytest.mark.parametrize("name", MOVES)
def test_moving_keeps_the_bits_of_every_half(name):
    moved = computed(MOVES[name], HALVES, tiles=16, replicas=2, accurate_half=True)
    same(moved[0].view(np.uint16), HALVES.view(np.uint16))


def test_select_passes_on_what_was_computed():
    negated = computed(lambda g, t, p: ops.map(g, lambda x: expr.select(-x, x, True), [t], p), HALVES)
    same(negated, -HALVES)
    same(np.signbit(negated), ~np.signbit(HALVES))


def test_only_a_finite_number_saturates():
    def filled(value):
        return computed(lambda g, t, p: ops.fill(g, t, value, p), np.zeros((), F16), accurate_half=True)

    assert [filled(value) for value in (1e6, -np.inf, -(2**200))] == [65504, -np.inf, -65504]


@pytest.mark.parametrize("dtype", [F16, F32])
def test_nans_meet_activations_as_in_poplibs(dtype):
    x = np.array([np.nan, -0.0, -np.inf, 3], dtype)
    assert computed(ops.relu, x).tobytes() == np.array([0, 0, 0, 3], dtype).tobytes()
    same(computed(lambda g, t, p: ops.clamp(g, t, -1, 2, p), x), [np.nan, 0, -1, 2])
    same(computed(lambda g, t, p: ops.clamp(g, t, 2, -1, p), x), [np.nan, -1, -1, -1])
    same(computed(ops.relu_grad, x, np.array([5, np.inf, 5, 5], dtype)), [0, np.nan, 0, 5])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_an_integer_to_a_negative_power_is_zero(dtype):
    same(
        computed(ops.pow, np.array([2, 1, -1, 0, 3], dtype), np.array([-1, -1, -2, -3, 2], dtype)),
        [0, 0, 0, 0, 9],
    )


@pytest.mark.parametrize("labels", [np.array([1, 2**32 - 1], np.uint32), np.array([1, -1], np.int32)])
def test_a_masked_label_counts_for_nothing(rig, labels):
    graph, program, masked = rig.graph, rig.program, rig.data(labels)
    loss, gradient = ops.softmax_cross_entropy(graph, rig.data(np.ones((2, 4), F32)), masked, program)
    encoded, loss, gradient = rig.run(read=[ops.one_hot(graph, masked, 3, program), loss, gradient])
    same(encoded, [[0, 1, 0], [0, 0, 0]])
    np.testing.assert_allclose(loss, [np.log(4), 0], rtol=1e-6)
    same(gradient, [[0.25, -0.75, 0.25, 0.25], [0, 0, 0, 0]])
    with pytest.raises(ipu.VertexError, match="out of range"):
        computed(lambda g, t, p: ops.one_hot(g, t, 3, p), labels - labels.dtype.type(1))
