import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, double, look, same


def test_an_unwritten_element_is_traced_through_copies(rig):
    a, b, c = (rig.variable((2, 3), tile, name) for tile, name in enumerate("abc"))
    rig.graph.set_initial_value(a.flatten()[:4], [1, 2, 3, 4])
    programs = ipu.Copy(a, b), ipu.Copy(b[::-1], c), rig.step(look, (3, {"x": c}))
    same(rig.run(*programs, read=c), [[4, 0, 0], [1, 2, 3]])
    message = r'field "x" of vertex "look" on tile 3.*element \[0, 1\] of variable "c" on tile 2'
    with pytest.raises(
        ipu.VertexError, match=message + r'.*\[1, 1\] of variable "a" on tile 0.*not been written'
    ):
        rig.run(*programs, checked=True)


@pytest.mark.parametrize("part", [slice(None), slice(2, 3)])
def test_a_write_undef_discards(rig, part):
    t = rig.data(np.ones(4, F32), 1, "t")
    rig.run(ipu.WriteUndef(t[2:3]), rig.step(look, (0, {"x": t[:2]})), checked=True)
    with pytest.raises(ipu.VertexError, match=r'\[2\] of variable "t".*WriteUndef'):
        rig.run(ipu.WriteUndef(t[part]), rig.step(look, (0, {"x": t[2:]})), checked=True)


def test_a_load_discards_and_the_variable_turns_it_on(rig, monkeypatch):
    monkeypatch.setenv("IPUPY_CHECK", "1")
    flag = rig.variable((), 0, "flag", ipu.BOOL)
    rig.graph.create_host_write("flag", flag)
    engine = rig.load(ipu.If(flag, ipu.Sync()))
    engine.write_tensor("flag", True)
    engine.run()
    engine.load(rig.device)
    with pytest.raises(ipu.VertexError, match='branch on flag.*variable "flag".*loaded'):
        engine.run()


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("dtype", [F32, np.float16, np.uint8, np.bool_, np.int64])
def test_an_output_left_unwritten_is_reported_only_when_it_is_read(rig, dtype, jit):
    @ipu.vertex(jit=jit)
    def lazy(y: ipu.Output[dtype]):
        y[:3] = 1

    y = rig.data(np.zeros(4, dtype), 0, "y")
    step = rig.step(lazy, (1, {"y": y}))
    same(rig.run(step, read=y[:3], checked=True), np.ones(3, dtype))
    with pytest.raises(
        ipu.VertexError, match=r'host read.*\[3\] of variable "y".*unwritten.*"y" of vertex "lazy"'
    ):
        rig.run(step, read=y, checked=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_no_value_is_mistaken_for_an_unwritten_one(rig, dtype):
    @ipu.vertex
    def copy(x: ipu.Input[dtype], y: ipu.Output[dtype]):
        y[...] = x

    every = np.arange(256 ** np.dtype(dtype).itemsize, dtype=f"u{np.dtype(dtype).itemsize}").view(dtype)
    x, y = rig.data(every, 0), rig.variable(every.shape, type=dtype)
    assert rig.run(rig.step(copy, (0, {"x": x, "y": y})), read=y, checked=True).tobytes() == every.tobytes()


def test_accumulating_into_an_output_is_found(rig):
    @ipu.vertex
    def accumulate(y: ipu.Output[F32]):
        y += 1

    y = rig.variable(4)
    with pytest.raises(ipu.VertexError, match="own undefined values"):
        rig.run(rig.step(accumulate, (0, {"y": y})), read=y, checked=True)


def test_a_write_to_an_input_is_found(rig):
    @ipu.vertex
    def sneak(x: ipu.Input[F32]):
        x.flags.writeable = True
        x[2] = 5

    with pytest.raises(ipu.VertexError, match=r'"x" of vertex "sneak".*Input.*\[2\] of variable "t"'):
        rig.run(rig.step(sneak, (0, {"x": rig.data(np.ones(4, F32), 0, "t")})), checked=True)


def test_a_jit_index_out_of_bounds_is_found(rig):
    @ipu.vertex(jit=True)
    def overrun(x: ipu.InOut[F32]):
        x[x.size] = 1

    with pytest.raises(
        ipu.VertexError, match=r'"overrun" on tile 2.*out of bounds.*"x" is \[2\].*"t"'
    ) as error:
        rig.run(rig.step(overrun, (2, {"x": rig.data(np.ones(4, F32), 0, "t")[:2]})), checked=True)
    assert isinstance(error.value.__cause__, IndexError)


def test_two_writers_of_one_word_get_a_warning():
    def compile_halves(granularity, cut):
        rig = Rig(atomic_store_granularity=granularity)
        x, y = rig.variable(4), rig.variable(4, 1, "y")
        rig.compile(
            rig.step(double, *[(1, {"x": x[part], "y": y[part]}) for part in (slice(cut), slice(cut, 4))]),
            checked=True,
        )

    compile_halves(4, 1)
    compile_halves(8, 2)
    with pytest.warns(
        ipu.IpuWarning, match=r'"double".*8-byte word, at element \[0\] of variable "y" on tile 1'
    ):
        compile_halves(8, 1)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_a_wide_value_is_not_mistaken_for_an_unwritten_one(rig, dtype):
    value = np.frombuffer(b"\xa5" * 8, dtype)[0]
    t = ipu.ops.fill(rig.graph, rig.variable(2, type=dtype), value, rig.program)
    same(rig.run(read=t, checked=True), np.full(2, value))
