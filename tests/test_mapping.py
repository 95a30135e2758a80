import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, idle, look, same
from hypothesis import given
from hypothesis import strategies as st
from views import random_view


def tiles_of(graph, t):
    tiles = np.full(t.num_elements, -1)
    for tile, ranges in enumerate(graph.get_tile_mapping(t)):
        for begin, end in ranges:
            tiles[begin:end] = tile
    return tiles.reshape(t.shape)


@given(st.randoms(use_true_random=True))
def test_the_last_mapping_wins_through_any_view(random):
    graph = Rig().graph
    t, expected = graph.add_variable(ipu.FLOAT, (6, 8)), np.full(48, -1)
    for _ in range(6):
        view, index = random_view(random, *random_view(random, t, np.arange(48).reshape(6, 8)))
        if random.random() < 0.3:
            same(tiles_of(graph, view), expected[index].reshape(view.shape))
            same(tiles_of(graph, graph.clone(view)), expected[index].reshape(view.shape))
        expected[index] = tile = random.randrange(4)
        graph.set_tile_mapping(view, tile)
    same(tiles_of(graph, t).ravel(), expected)


def test_an_array_of_tiles_maps_the_leading_axes(rig):
    tiles = np.array([[0, 0, 3], [1, 2, 2]])
    same(tiles_of(rig.graph, rig.variable((2, 3, 5), tiles)), np.repeat(tiles[..., None], 5, 2))
    with pytest.raises(ValueError, match="leading axes"):
        rig.variable((3, 2), tiles)


@pytest.mark.parametrize(
    ("count", "options", "sizes"),
    [
        (100, {}, [32, 34, 34, 0]),
        (100, {"offset": 3}, [34, 34, 0, 32]),
        (101, {"min_elements_per_tile": 0, "grain_size": 10}, [20, 30, 30, 21]),
        (5, {}, [5, 0, 0, 0]),
        (0, {}, [0, 0, 0, 0]),
    ],
)
def test_linear_mapping_follows_poplibs(rig, count, options, sizes):
    t = rig.variable(count, None)
    rig.graph.map_linearly(t, **options)
    assert [sum(end - begin for begin, end in tile) for tile in rig.graph.get_tile_mapping(t)] == sizes


def test_blocks_go_in_row_major_order(rig):
    t = rig.variable((3, 5), None)
    assert rig.graph.map_blocks(t, (2, 2), tiles=[3, 2, 1, 0]) == [[0, 1, 3], [0, 2, 5]]
    same(tiles_of(rig.graph, t), [[3, 3, 2, 2, 2], [1, 1, 0, 0, 0], [1, 1, 0, 0, 0]])
    with pytest.raises(ipu.TileMappingError, match="6 blocks"):
        rig.graph.map_blocks(t, (2, 3))


def test_a_virtual_graph_numbers_its_tiles_from_zero(rig):
    inner = rig.graph.create_virtual_graph(1, 4).create_virtual_graph(1, 3)
    t = inner.add_variable(ipu.FLOAT, 2, tiles=[1, 0])
    assert inner.target.num_tiles == 2
    same(tiles_of(inner, t), [1, 0])
    same(tiles_of(rig.graph, t), [3, 2])
    with pytest.raises(ipu.TileMappingError, match="tile 2"):
        inner.set_tile_mapping(t, 2)


@pytest.mark.parametrize("tiles", [4, -1, 2**70, [1, 4]])
def test_a_tile_out_of_range_changes_nothing(rig, tiles):
    t = rig.variable(2, 0)
    with pytest.raises(ipu.TileMappingError):
        rig.graph.set_tile_mapping(t, tiles)
    same(tiles_of(rig.graph, t), [0, 0])


def test_only_what_is_used_needs_a_tile(rig):
    rig.variable(10**9, None, "unused")
    t = rig.variable((2, 3), None, "weights")
    rig.graph.set_tile_mapping(t[0], 0)
    assert rig.compile(rig.step(look, (0, {"x": t[0]}))).memory.largest(0) == [("weights", 12)]
    with pytest.raises(ipu.TileMappingError, match=r'element \[1, 0\] of variable "weights".*field "x"'):
        rig.compile(rig.step(look, (0, {"x": t})))
    with pytest.raises(ipu.TileMappingError, match='vertex "idle".*has no tile'):
        rig.compile(rig.step(idle, (None, {})))
