"""A large graph whose variables alone overflow a tile is refused before its exchanges are planned."""

import itertools

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, python, same

TILE_BYTES = 638_976
ONLY_VARIABLES = "only the variables"


def oversized_copy(rig, count=200_000):
    return ipu.Copy(rig.variable(count, 1, "source"), rig.variable(count + count // 2, 2, "big")[:count])


def test_the_refusal_has_all_the_fields_of_a_full_one(rig):
    with pytest.raises(ipu.TileMemoryError, match=ONLY_VARIABLES) as caught:
        rig.compile(oversized_copy(rig))
    error = caught.value
    assert (error.tile, error.available, error.needed) == (2, TILE_BYTES, error.memory.peak_bytes[2])
    assert error.memory.by_category["variables"][2] == 1_200_000
    assert error.memory.largest(2) == [("big", 1_200_000)]
    assert not error.memory.by_category["exchange_code"].any()
    assert ONLY_VARIABLES in str(error.memory)


def test_its_report_still_says_so_when_it_is_loaded(rig, tmp_path):
    with pytest.raises(ipu.TileMemoryError) as caught:
        rig.compile(oversized_copy(rig))
    caught.value.memory.save(tmp_path / "memory.json")
    loaded = ipu.MemoryReport.load(tmp_path / "memory.json")
    assert loaded == caught.value.memory
    assert ONLY_VARIABLES in str(loaded)


def test_allowing_it_gives_the_full_report(rig):
    memory = rig.compile(oversized_copy(rig), allow_out_of_memory=True).memory
    assert memory.by_category["exchange_code"][2] > 0
    assert ONLY_VARIABLES not in str(memory)


def test_a_small_graph_gets_the_full_report():
    rig = Rig(memory_bytes_per_tile=10_000)
    copy = oversized_copy(rig, 2000)
    with pytest.raises(ipu.TileMemoryError) as caught:
        rig.compile(copy)
    assert ONLY_VARIABLES not in str(caught.value)
    assert caught.value.memory == rig.compile(copy, allow_out_of_memory=True).memory


def test_temporaries_that_fit_by_sharing_memory_are_not_refused(rig):
    values = np.arange(50_000, dtype=F32)
    # These take 4 MB of one tile in all, but only three are live at once.
    tensors = [rig.data(values, 0), *(rig.variable(values.size, 0) for _ in range(19))]
    copies = [ipu.Copy(a, b) for a, b in itertools.pairwise(tensors)]
    assert rig.compile(*copies).memory.by_category["variables"][0] == 3 * values.nbytes


def test_a_variable_that_no_program_uses_is_not_counted(rig):
    rig.variable(1_000_000, 0)
    t = rig.variable(4, 1)
    same(rig.run(ipu.Copy(rig.data(np.ones(4, F32), 0), t), read=t), np.ones(4, F32))


def test_a_transpose_of_a_gigabyte_is_refused_without_a_plan():
    # A plan of its 268 million messages would pass either limit, and the process would end without a word.
    result = python("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        rig = Rig(1472)
        x, y = (rig.variable((16384, 16384), None) for _ in range(2))
        rig.graph.map_linearly(x)
        rig.graph.map_linearly(y)
        try:
            rig.compile(ipu.Copy(x.T, y))
        except ipu.TileMemoryError as error:
            print(error)
    """)
    assert ONLY_VARIABLES in result.stdout, result.stderr
