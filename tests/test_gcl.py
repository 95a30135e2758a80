import functools

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, python, same
from ipupy import gcl

RANDOM = np.random.default_rng(0)
METHODS = ["clockwise_ring", "anticlockwise_ring", "bidirectional_ring_pair", "meet_in_middle_ring"]
OPERATORS = {
    "add": np.sum,
    "mean": np.mean,
    "mul": np.prod,
    "min": np.min,
    "max": np.max,
    "square_add": lambda a, axis: np.sum(a * a, axis),
}


def on_ranks(values, width=1):
    """A tensor whose rows are scattered over the tiles of their ranks."""
    rig = Rig(3, num_ipus=len(values) * width)
    return rig, rig.data(
        values, 3 * width * np.arange(len(values))[:, None] + RANDOM.integers(0, 3 * width, values.shape)
    )


def across(values, *collectives, ipus=1, **options):
    """Runs collectives on a scattered tensor, of which replica r has `values[r]`."""
    rig = Rig(3, replicas=len(values), num_ipus=ipus * len(values))
    t = rig.variable(values.shape[1:], RANDOM.integers(0, 3 * ipus, values.shape[1:]), type=values.dtype)
    rig.graph.create_host_write("in", t)
    for number, collective in enumerate(collectives):
        rig.graph.create_host_read(str(number), collective(rig.graph, t, prog=rig.program))
    rig.load(**options).write_tensor("in", values)
    rig.engine.run()
    return [rig.engine.read_tensor(str(number)) for number in range(len(collectives))]


def test_chunks_are_ordered_by_ipu_and_can_be_edited():
    rig, t = on_ranks((10 * np.arange(4)[:, None] + np.arange(6)).astype(F32))
    chunks = gcl.reduce_scatter_within_replica(rig.graph, t, "add", rig.program)
    values = rig.run(read=[chunk.tensor for chunk in chunks.chunks])
    assert [(chunk.index, each.tolist()) for chunk, each in zip(chunks.chunks, values, strict=True)] == [
        (0, [60]),
        (3, [76, 80]),
        (1, [64, 68]),
        (2, [72]),
    ]
    chunks.chunks[0].index = 1
    with pytest.raises(ValueError, match="index 0"):
        gcl.all_gather_within_replica(rig.graph, chunks, rig.program)
    chunks.chunks[2] = gcl.Chunk(chunks.chunks[2].tensor, index=0)
    same(
        rig.run(read=gcl.all_gather_within_replica(rig.graph, chunks, rig.program)),
        [[64, 68, 60, 72, 76, 80]] * 4,
    )


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize(("members", "width"), [(1, 2), (2, 1), (3, 2), (4, 1), (6, 1)])
@pytest.mark.parametrize("length", [0, 1, 3, 23])
def test_every_ring_matches_numpy(length, members, width, method):
    values, checked = RANDOM.integers(-3, 4, (members, length)).astype(F32), length % 2 == 1
    op = RANDOM.choice(list(OPERATORS))
    expected = np.broadcast_to(OPERATORS[op](values, 0), values.shape)
    rig, t = on_ranks(values, width)
    whole = gcl.all_reduce_within_replica(rig.graph, t, op, rig.program, method=method)
    chunks = gcl.reduce_scatter_within_replica(rig.graph, t, op, rig.program, method=method)
    gathered = gcl.all_gather_within_replica(rig.graph, chunks, rig.program, method=method)
    assert [chunk.offset for chunk in chunks.chunks] == list(range(width)) * members
    assert (
        rig.graph.get_tile_mapping(whole)
        == rig.graph.get_tile_mapping(gathered)
        == rig.graph.get_tile_mapping(t)
    )
    same(rig.run(read=[whole, gathered], checked=checked), [expected] * 2)

    all_reduce, scatter = (
        functools.partial(f, op=op, method=method)
        for f in (gcl.all_reduce_cross_replica, gcl.reduce_scatter_cross_replica)
    )
    reduced, everyone = across(
        values,
        all_reduce,
        functools.partial(gcl.all_gather_cross_replica, method=method),
        ipus=width,
        checked=checked,
    )
    same(reduced, expected)
    same(everyone, np.stack([values] * members))
    same(across(values, scatter, checked=checked)[0].ravel(), np.pad(expected[0], (0, -length % members)))


@pytest.mark.parametrize(("method", "direction"), [("clockwise_ring", 1), ("anticlockwise_ring", -1)])
def test_each_hop_rounds_in_the_methods_order(method, direction):
    values = RANDOM.normal(size=(5, 5, 40)).astype(np.float16)
    expected = [
        functools.reduce(np.add, [values[(j + direction * hop) % 5, j] for hop in range(1, 6)])
        for j in range(5)
    ]
    same(
        across(values, functools.partial(gcl.all_reduce_cross_replica, op="add", method=method))[0][2],
        np.stack(expected),
    )


@pytest.mark.parametrize(
    ("group", "members"),
    [
        (("consecutive", 4), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (("orthogonal", 2), [[0, 4], [1, 5], [2, 6], [3, 7]]),
        (("consecutive", 2, 2), [[0, 2], [1, 3], [4, 6], [5, 7]]),
    ],
)
def test_groups(group, members):
    values, given = (
        RANDOM.random((8, len(members[0]), 3)) < 0.5,
        functools.partial(functools.partial, group=gcl.CommGroup(*group)),
    )
    collectives = [
        given(gcl.all_reduce_cross_replica, op=op) for op in ("logical_or", "logical_and", "local")
    ]
    some, every, own, swapped, copied = across(
        values,
        *collectives,
        given(gcl.all_to_all_cross_replica),
        given(gcl.broadcast_cross_replica, root=1),
        checked=True,
    )
    same(own, values)
    for each in members:
        same(swapped[each], values[each].swapaxes(0, 1))
        for replica in each:
            same(
                [some[replica], every[replica], copied[replica]],
                [values[each].any(0), values[each].all(0), values[each[1]]],
            )


@pytest.mark.parametrize("length", [8, 40_000])
def test_auto_is_the_cheapest(length):
    def cycles(method):
        rig = Rig(16, replicas=8)
        gcl.all_reduce_cross_replica(
            rig.graph, rig.data(np.zeros(length, F32)), "add", rig.program, method=method
        )
        return rig.estimate().total_cycles

    assert cycles("auto") == min(map(cycles, METHODS)) < cycles("clockwise_ring")


def test_mistakes_are_named():
    rig, t = on_ranks(np.ones((2, 4), F32))
    with pytest.raises(ipu.TileMappingError, match="row 0.*IPU 1"):
        gcl.all_reduce_within_replica(rig.graph, t[::-1], "add", rig.program)
    with pytest.raises(TypeError, match="LogicalOr"):
        gcl.all_reduce_within_replica(rig.graph, t, "logical_or", rig.program)
    with pytest.raises(ValueError, match="does not divide"):
        gcl.all_gather_cross_replica(rig.graph, t, rig.program, group=gcl.CommGroup("consecutive", 3))


def test_256_full_replicas_are_estimated_without_their_data():
    result = python("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        rig = Rig(1472, replicas=256)
        rig.graph.map_linearly(t := rig.variable(25_000_000, None))
        ipu.gcl.all_reduce_cross_replica(rig.graph, t, "add", rig.program)
        print(sum(step.bytes for step in rig.estimate().steps if step.kind == "global_exchange"))
    """)
    assert int(result.stdout or 0) == pytest.approx(2e8 * 255 / 256, rel=0.001), result.stderr
