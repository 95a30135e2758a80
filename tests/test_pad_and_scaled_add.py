import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same
from ipupy import ops

VALUES = np.arange(20).reshape(4, 5)


@pytest.mark.parametrize("dtype", [np.float16, F32, np.int16, np.int64])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_padding_is_numpys(dtype, mode):
    rig, values, widths = Rig(), VALUES.astype(dtype), [(2, 1), (0, 3)]
    value = -7 if mode == "constant" else None
    padded = ops.pad(rig.graph, rig.data(values), widths, mode=mode, value=value)
    expected = np.pad(values, widths, mode, **({"constant_values": value} if value else {}))
    same(rig.run(read=padded, checked=True), expected)


def test_negative_widths_remove_elements_and_a_tensor_can_be_the_value():
    rig, values = Rig(), VALUES.astype(F32)
    padded = ops.pad(rig.graph, rig.data(values), [(-1, 2), (1, -2)], value=rig.data(F32([9])))
    same(rig.run(read=padded), np.pad(values[1:, :-2], [(0, 2), (1, 0)], constant_values=9))


def test_constant_padding_lies_with_its_nearest_element():
    rig = Rig()
    padded = ops.pad(rig.graph, rig.variable((2, 3), tiles=[1, 3]), [(1, 2), (1, 1)])
    tiles = np.empty(25, int)
    for tile, ranges in enumerate(rig.graph.get_tile_mapping(padded)):
        for begin, end in ranges:
            tiles[begin:end] = tile
    same(tiles, np.repeat([1, 1, 3, 3, 3], 5))


@pytest.mark.parametrize(
    ("widths", "options", "message"),
    [
        ([(1, 1)], {}, "two widths for each dimension"),
        ([(-3, -2), (0, 0)], {}, "removes more than all"),
        ([(4, 0), (0, 0)], {"mode": "reflect"}, "too short to reflect"),
        ([(1, 0), (0, 0)], {"mode": "wrap"}, "the mode of padding"),
        ([(1, 0), (0, 0)], {"mode": "edge", "value": 1}, "only constant padding"),
        ([(2**62, 2**62), (0, 0)], {}, "elements"),
    ],
)
def test_bad_padding_is_refused(widths, options, message):
    rig = Rig()
    with pytest.raises(ValueError, match=message):
        ops.pad(rig.graph, rig.variable((4, 5)), widths, **options)


def test_a_scaled_add_of_halves_rounds_once():
    rig = Rig()
    a, b = np.float16([60000, 1, -3]), F32([-1e9, 2e4, 5e4])
    scale = rig.data(F32([1e-4]))
    result = ops.scaled_add(rig.graph, rig.data(a), rig.data(b), scale, rig.program, scale_a=2)
    same(rig.run(read=result, checked=True), (2 * a.astype(F32) + F32(1e-4) * b).astype(np.float16))


def test_a_scaled_add_of_integers_is_exact_and_broadcasts():
    rig, a, b = Rig(), VALUES.astype(np.int32) + 2**25, np.int32([1, 2, 3, 4, 5])
    result = ops.scaled_add(rig.graph, rig.data(a), rig.data(b), -3.0, rig.program)
    same(rig.run(read=result), a - 3 * b)
    with pytest.raises(ValueError, match="a scale has one element"):
        ops.scaled_add(rig.graph, result, result, rig.data(b), ipu.Sequence())
