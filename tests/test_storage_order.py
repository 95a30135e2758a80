"""What a built-in operation costs depends on how its operands are stored, and not on how they are viewed."""

import itertools

import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, same
from ipupy import ops

SHAPE = (14, 22, 36)
VIEWS = {
    "flat": lambda t: t.flatten(),
    "reshaped": lambda t: t.reshape(77, 2, 72),
    "transposed": lambda t: t.dim_shuffle((2, 0, 1)),
    "reshaped and transposed": lambda t: t.reshape(308, 36).T,
    "reversed": lambda t: t[::-1, :, ::-1],
    "reversed and transposed": lambda t: t.reverse(1).dim_shuffle((1, 2, 0)),
}
each_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
both_floats = pytest.mark.parametrize("type", [ipu.FLOAT, ipu.HALF], ids=["float", "half"])


def linear(rig, shape, type=ipu.FLOAT, **options):
    rig.graph.map_linearly(t := rig.variable(shape, None, type=type), **options)
    return t


def cost(rig):
    profile = rig.estimate()
    return profile.total_cycles, {phase: cycles.tolist() for phase, cycles in profile.tile_cycles.items()}


@each_view
@both_floats
@pytest.mark.parametrize("operands", ["one", "two alike", "two on other tiles", "out"])
def test_an_elementwise_operation_costs_the_same_through_any_view(view, type, operands):
    def cost_through(view):
        rig = Rig(13)
        a = view(linear(rig, SHAPE, type))
        b = view(linear(rig, SHAPE, type, offset=0 if operands == "two alike" else 5))
        if operands.startswith("two"):
            ops.add(rig.graph, a, b, rig.program)
        else:
            ops.relu(rig.graph, a, rig.program, out=b if operands == "out" else None)
        return cost(rig)

    assert cost_through(view) == cost_through(lambda t: t)


def test_the_rank_of_a_view_does_not_matter_on_a_full_chip():
    def cost_through(view):
        rig = Rig(1472)
        ops.relu(rig.graph, view(linear(rig, (56, 56, 256), ipu.HALF)), rig.program)
        return cost(rig)

    assert cost_through(VIEWS["flat"]) == cost_through(lambda t: t) == cost_through(VIEWS["transposed"])


@both_floats
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)], ids=str)
def test_a_reduction_costs_the_same_when_its_axes_are_renamed(axes, type):
    def cost_in(order):
        rig = Rig(13)
        t = linear(rig, SHAPE, type).dim_shuffle(order)
        ops.reduce(rig.graph, t, [order.index(axis) for axis in axes], "add", rig.program)
        return cost(rig)

    for order in itertools.permutations(range(3)):
        assert cost_in(order) == cost_in((0, 1, 2)), order


def test_a_tile_starts_one_vertex_however_many_pieces_it_holds():
    rig, launch = Rig(2), 272
    rows = np.cumsum(np.arange(60) % 3 + 1)
    t = rig.variable((rows[-1] + 1, 8), 0)
    # The gaps are irregular, so that no one box or stride describes what the first tile holds.
    rig.graph.set_tile_mapping(t[rows], 1)
    ops.neg(rig.graph, t.T, rig.program)
    assert launch < rig.estimate().total_cycles < 10 * launch


@pytest.mark.parametrize("make", ["clone", "operation"])
@pytest.mark.parametrize(
    "view", [lambda t: t.T, lambda t: t[::-1], lambda t: t.T[::-1, ::-1]], ids=["T", "reversed", "both"]
)
def test_a_new_tensor_is_stored_in_the_order_of_its_model(rig, make, view):
    model = view(linear(rig, (30, 50)))
    t = rig.graph.clone(model) if make == "clone" else ops.neg(rig.graph, model, rig.program)
    assert rig.graph.get_tile_mapping(t) == rig.graph.get_tile_mapping(model)
    # Each of these views is its own inverse.
    assert view(t).is_contiguous
    ops.add(rig.graph, model, t, rig.program)
    assert {step.kind for step in rig.estimate().steps} == {"compute"}


@pytest.mark.parametrize("checked", [False, True], ids=["fast", "checked"])
@pytest.mark.parametrize("type", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(64, 48), (37, 53), (3, 701)], ids=str)
def test_operands_that_are_turned_on_the_tile_keep_their_values(shape, type, checked):
    rig, (rows, columns), random = Rig(7), shape, np.random.default_rng(0)
    a, b, c = (
        random.integers(0, 40, each).astype(type) for each in (shape, shape[::-1], (rows, 3 * columns))
    )
    operands = [rig.data(a), rig.data(b).T, rig.data(c)[::-1, 1::3]]
    total = ops.map(rig.graph, lambda a, b, c: a + b - c, operands, rig.program)
    same(rig.run(read=total, checked=checked), a + b.T - c[::-1, 1::3])


def most_exchange_code(rig):
    return rig.compile().memory.by_category["exchange_code"].max()


@both_floats
@pytest.mark.parametrize("view", ["transposed", "strided"])
def test_a_moved_operand_needs_little_exchange_code(view, type):
    rig = Rig(1472)
    b = linear(rig, (1440, 1400), type).T if view == "transposed" else linear(rig, (1400, 2880), type)[:, ::2]
    # The offset puts the two operands on different tiles, so that the second has to move.
    ops.add(rig.graph, linear(rig, (1400, 1440), type, offset=700), b, rig.program)
    assert 0 < most_exchange_code(rig) <= 4096


def test_transposed_weights_need_little_exchange_code():
    rig = Rig(1472)
    x, _ = ops.create_matmul_inputs(rig.graph, ipu.HALF, (128, 3072), (3072, 768))
    _, weights = ops.create_matmul_inputs(rig.graph, ipu.HALF, (128, 768), (768, 3072))
    ops.matmul(rig.graph, x, weights.T, rig.program)
    assert 0 < most_exchange_code(rig) <= 4096
