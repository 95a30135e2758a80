import itertools

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, look, same


def data_bytes(rig, *programs):
    memory = rig.compile(*programs).memory
    same(sum(memory.by_category.values()), memory.peak_bytes)
    return memory.by_category["variables"][0] + memory.by_category["message_buffers"][0]


def chain(rig, length, size=100):
    return [rig.variable(size, 0, f"t{i}") for i in range(length)]


def test_temporaries_are_overlaid_and_keep_their_values(rig):
    values = np.arange(100, dtype=F32)
    tensors = [rig.data(values, 0), *chain(rig, 9)]
    copies = [ipu.Copy(a[::-1], b) for a, b in itertools.pairwise(tensors)]
    assert data_bytes(rig, *copies) == 3 * 400
    same(rig.run(*copies, read=tensors[-1]), values[::-1])


def test_a_lifetime_ends_only_at_a_full_overwrite_or_a_write_undef(rig):
    source, a, b = chain(rig, 3)

    def in_halves(t):
        # Without the Sync, the two Copies would merge into one full overwrite.
        halves = ipu.Copy(source[:50], t[:50]), ipu.Sync(), ipu.Copy(source[50:], t[50:])
        return ipu.Sequence(*halves, rig.step(look, (0, {"x": t})))

    assert data_bytes(rig, in_halves(a), in_halves(b)) == 3 * 400
    assert data_bytes(rig, ipu.WriteUndef(a), in_halves(a), ipu.WriteUndef(b), in_halves(b)) == 2 * 400
    assert data_bytes(rig, ipu.WriteUndef(a[1:]), in_halves(a), ipu.WriteUndef(b), in_halves(b)) == 3 * 400


def test_a_value_lives_round_a_loop_and_across_a_call(rig):
    source, carried, scratch = chain(rig, 3)
    write, read = ipu.Copy(source, carried), rig.step(look, (0, {"x": carried}))
    other = ipu.Copy(source, scratch)
    assert data_bytes(rig, write, ipu.Repeat(1, ipu.Sequence(read, other))) == 2 * 400
    assert data_bytes(rig, write, ipu.Repeat(2, ipu.Sequence(read, other))) == 3 * 400
    call = ipu.Call(rig.graph.add_function(other))
    assert data_bytes(rig, write, read, call) == 2 * 400
    assert data_bytes(rig, write, call, read) == 3 * 400


def test_a_write_on_one_branch_does_not_end_a_lifetime(rig):
    source, t, scratch = chain(rig, 3)
    flag, write, read = rig.variable((), 1, type=ipu.BOOL), ipu.Copy(source, t), rig.step(look, (0, {"x": t}))
    assert data_bytes(rig, ipu.Copy(source, scratch), ipu.If(flag, write, write), read) == 2 * 400
    assert data_bytes(rig, ipu.Copy(source, scratch), ipu.If(flag, write), read) == 3 * 400


def test_a_broadcast_operand_counts_once_on_each_tile_and_in_whole_words(rig):
    x, odd = rig.variable(100, 1, "x"), rig.variable(5, 0, "odd", ipu.CHAR)
    rig.graph.create_host_read("odd", odd)
    memory = rig.compile(rig.step(look, *[(tile, {"x": x}) for tile in (0, 0, 2)])).memory
    same(memory.by_category["message_buffers"], [400, 0, 400, 0])
    same(memory.peak_bytes - memory.always_live_bytes, [400, 0, 400, 0])
    assert memory.largest(0) == [("step (message buffers)", 400), ("odd", 8)]


@pytest.mark.parametrize(("tiles", "advice"), [(4, "total would fit.*uneven"), (1, "use more IPUs")])
def test_an_overflow_explains_itself(tiles, advice):
    rig = Rig(tiles, memory_bytes_per_tile=10_000, reserved_bytes_per_tile=0)
    big, small = rig.variable(2000, tiles - 1, "big"), rig.variable(1000, tiles - 1, "small")
    copy = ipu.Copy(big[:1000], small)
    message = f'tile {tiles - 1} needs 12,004 .*"copy big -> small".* 2,004 more.*'
    message += f'"big" 8,000 B, "small" 4,000 B.*{advice}'
    with pytest.raises(ipu.TileMemoryError, match=message) as error:
        rig.compile(copy)
    assert (error.value.tile, error.value.needed, error.value.available) == (tiles - 1, 12_004, 10_000)
    assert error.value.memory == rig.compile(copy, allow_out_of_memory=True).memory


@pytest.mark.parametrize(
    ("name", "total"),
    [
        (lambda i: "order", '512 x "order" 1,048,576 B in all, "table" 4,000 B'),
        (lambda i: "", '512 x unnamed (such as "variable 1") 1,048,576 B in all, "table" 4,000 B'),
        (lambda i: f"order {i}", "and 508 others with 1,040,384 B. By category: constants 1,048,576 B"),
    ],
)
def test_an_overflow_adds_up_many_small_constants(rig, name, total):
    tensors = [rig.data(np.zeros(1000, F32), 1, "table")]
    tensors += [rig.graph.add_constant(F32, np.zeros(512), name(i), tiles=1) for i in range(512)]
    with pytest.raises(ipu.TileMemoryError) as raised:
        rig.compile(rig.step(look, *[(1, {"x": t}) for t in tensors]))
    assert total in str(raised.value)
    assert [size for _, size in raised.value.memory.largest(1, 3)] == [4000, 2048, 2048]
