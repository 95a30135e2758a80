"""Planned look-ups and long dynamic slices, against NumPy."""

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import ops


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("is_planned", [False, True])
@pytest.mark.parametrize(
    ("shape", "count", "dtype"),
    [
        ((500, 8), 70, F32),
        ((20, 6), 3000, np.float16),
        ((300, 7), 2500, np.int32),
        ((90, 3, 4), 9, np.int8),
        ((900,), 40, F32),
    ],
)
def test_a_look_up_and_an_update(shape, count, dtype, is_planned, checked):
    rig, random = Rig(24), np.random.default_rng(0)
    values, rows = random.integers(-9, 9, shape).astype(dtype), random.integers(0, shape[0], count, np.uint32)
    table = ops.create_embedding_table(rig.graph, dtype, shape, count) if is_planned else rig.data(values)
    rig.graph.set_initial_value(table, values)
    found = ops.multi_slice(rig.graph, table, rig.data(rows), rig.program)
    ops.multi_update_add(rig.graph, table, found, rig.data(rows), rig.program)
    found, table = rig.run(read=[found, table], checked=checked)
    same(found, values[rows])
    np.add.at(values, rows, found)
    same(table, values)


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(
    ("length", "size", "offset"), [(9000, 2500, 1234), (9000, 2500, 8999), (5000, 5000, 77), (7001, 4000, 0)]
)
def test_a_long_dynamic_slice_and_update(length, size, offset, checked):
    rig, values, new = Rig(16), np.arange(length, dtype=F32), -np.arange(size, dtype=F32)
    t, start, places = rig.data(values), rig.data(np.uint32([offset])), (offset + np.arange(size)) % length
    part = ops.dynamic_slice(rig.graph, t, start, [0], [size], rig.program)
    ops.dynamic_update(rig.graph, t, rig.data(new), start, [0], rig.program)
    part, t = rig.run(read=[part, t], checked=checked)
    same(part, values[places])
    values[places] = new
    same(t, values)


def test_the_temporaries_of_a_long_slice_are_of_the_order_of_its_tensor():
    rig = Rig(1472, reserved_bytes_per_tile=0)
    t = rig.variable(1_000_000, None)
    rig.graph.map_linearly(t)
    ops.dynamic_slice(rig.graph, t, rig.variable(1, type=ipu.UNSIGNED_INT), [0], [100_000], rig.program)
    assert rig.compile().memory.peak_bytes.sum() < 6 * 4 * t.size
