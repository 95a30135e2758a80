import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, python, same

ROWS = np.arange(3000, dtype=F32).reshape(3, 1000)


def test_a_buffer_describes_itself(rig):
    buffer, other = (
        rig.graph.add_remote_buffer("table", ipu.HALF, 8, 5, True),
        rig.graph.add_remote_buffer("x", ipu.HALF, 8, 5, True),
    )
    assert (buffer.handle, buffer.num_elements, buffer.repeats, buffer.element_type) == (
        "table",
        8,
        5,
        ipu.HALF,
    )
    assert (buffer.is_rearrange_on_host, buffer.is_optimised_for_memory) == (True, False)
    assert buffer.ipu_to_host_stream.type is ipu.DataStreamType.DEVICE_TO_HOST_BUFFER
    assert buffer.host_to_ipu_stream.type is ipu.DataStreamType.HOST_TO_DEVICE_BUFFER
    assert buffer != other
    assert len({buffer, buffer, other}) == 2


def shuffled(**flags):
    rig = Rig()
    buffer = rig.graph.add_remote_buffer("table", ipu.FLOAT, 1000, 10, **flags)
    t, first = rig.variable((1000, 2), np.arange(1000) % 4).T, rig.variable(1000)
    rig.graph.create_host_read("first", first)
    engine = rig.load(
        ipu.Copy(buffer, t, rig.data([2, 1])), ipu.Copy(t, buffer, rig.data([9, 0])), ipu.Copy(buffer, first)
    )
    for row, data in enumerate(ROWS):
        engine.copy_to_remote_buffer(buffer, data, row)
    engine.run()
    same([engine.copy_from_remote_buffer("table", row) for row in (9, 0, 5)], [*ROWS[[2, 1]], np.zeros(1000)])
    same(engine.read_tensor("first"), ROWS[1])
    return engine.profile()


@pytest.mark.parametrize("flag", ["rearrange_on_host", "optimise_memory"])
def test_each_flag_trades_cycles_for_memory_and_keeps_the_values(flag):
    plain, flagged = shuffled(), shuffled(**{flag: True})
    assert flagged.total_cycles > plain.total_cycles
    assert flagged.memory.peak_bytes.max() < plain.memory.peak_bytes.max()


@pytest.mark.parametrize("bad", [-1, 4])
def test_a_row_out_of_range_writes_nothing(rig, bad):
    buffer = rig.graph.add_remote_buffer("table", ipu.FLOAT, 1000, 4)
    with pytest.raises(ipu.ProgramError, match=f'"table" has no row {bad}'):
        rig.run(ipu.Copy(rig.data(ROWS[1:]), buffer, rig.data([0, bad])))
    assert not rig.engine.copy_from_remote_buffer("table", 0).any()
    with pytest.raises(IndexError, match=f"no row {bad}"):
        rig.engine.copy_from_remote_buffer("table", bad)


def test_the_rows_go_to_one_ipu():
    rig = Rig(num_ipus=2)
    with pytest.raises(ipu.TileMappingError, match="one IPU"):
        rig.compile(ipu.Copy(rig.graph.add_remote_buffer("table", ipu.FLOAT, 2), rig.variable(2, [0, 4])))


def test_only_touched_rows_take_host_memory():
    result = python("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        rig = Rig()
        rig.graph.add_remote_buffer("terabyte", ipu.FLOAT, 2**18, 2**20)
        engine = rig.load()
        engine.copy_to_remote_buffer("terabyte", np.ones(2**18), 2**20 - 1)
        print(engine.copy_from_remote_buffer("terabyte", 2**20 - 1).sum())
    """)
    assert result.stdout == "262144.0\n", result.stderr
