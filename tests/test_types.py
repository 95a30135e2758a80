import pickle

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, same

SIZES = {
    1: "BOOL CHAR SIGNED_CHAR UNSIGNED_CHAR",
    2: "SHORT SIGNED_SHORT UNSIGNED_SHORT HALF",
    4: "INT SIGNED_INT SIGNED UNSIGNED_INT UNSIGNED FLOAT",
    8: "LONG UNSIGNED_LONG LONGLONG UNSIGNED_LONGLONG",
}


def test_types_have_poplars_sizes_and_spellings():
    assert all(getattr(ipu, name).size == size for size, names in SIZES.items() for name in names.split())
    assert [str(ipu.UNSIGNED), str(ipu.LONGLONG), str(ipu.CHAR)] == ["unsigned int", "long long", "char"]
    assert ipu.CHAR != ipu.SIGNED_CHAR
    assert sorted([ipu.FLOAT, ipu.BOOL, ipu.INT]) == [ipu.BOOL, ipu.INT, ipu.FLOAT]
    assert pickle.loads(pickle.dumps(ipu.HALF)) is ipu.HALF


def test_host_types_have_device_types():
    assert ipu.equivalent_device_type(np.int8) is ipu.SIGNED_CHAR
    assert ipu.equivalent_device_type(">f4") is ipu.FLOAT
    with pytest.raises(TypeError, match="no double"):
        ipu.equivalent_device_type(np.float64)
    with pytest.raises(TypeError, match="complex"):
        ipu.equivalent_device_type(np.complex64)


@pytest.mark.parametrize("type", ipu.Type)
def test_every_type_makes_the_round_trip(rig, type):
    if type in (ipu.LONG, ipu.UNSIGNED_LONG):
        with pytest.raises(TypeError, match="long long"):
            rig.variable(3, type=type)
        return
    values = np.array([0, 1, 1], type.dtype)
    constant, t = rig.graph.add_constant(type, values, tiles=1), rig.variable(3, type=type)
    assert t.element_type is type
    same(rig.run(ipu.Copy(constant, t), read=t), values)


def round_trip(data, type=ipu.FLOAT, shape=(3, 4)):
    rig = Rig()
    t = rig.variable(shape, type=type)
    rig.graph.create_host_write("t", t)
    rig.graph.create_host_read("t", t)
    rig.load().write_tensor("t", data)
    return rig.engine.read_tensor("t")


CLEAN = np.arange(12, dtype=F32).reshape(3, 4)
UNALIGNED = np.frombuffer(b"\0" + CLEAN.tobytes(), F32, offset=1)
STRIDED = np.repeat(CLEAN, 2, axis=1)[:, ::2]


@pytest.mark.parametrize(
    "data",
    [
        np.asfortranarray(CLEAN),
        CLEAN.astype(">f4"),
        STRIDED,
        CLEAN.astype(float),
        CLEAN.tolist(),
        range(12),
        UNALIGNED,
    ],
)
def test_host_data_in_any_form_is_the_same(data):
    same(round_trip(data), CLEAN)


def test_host_numbers_convert_when_they_fit():
    same(round_trip([1, 2**64 - 1], ipu.UNSIGNED_LONGLONG, 2), np.array([1, 2**64 - 1], np.uint64))
    same(round_trip([1e6, 0.1], ipu.HALF, 2), np.array([np.inf, 0.1], np.float16))
    same(round_trip(7, ipu.SHORT, ()), np.array(7, np.int16))


@pytest.mark.parametrize(
    ("data", "type", "error", "message"),
    [
        ([0, 256], ipu.UNSIGNED_CHAR, ValueError, "256 does not fit"),
        ([0, -1], ipu.UNSIGNED_INT, ValueError, "-1 does not fit"),
        ([0, 10**30], ipu.INT, ValueError, "does not fit"),
        ([0, 2], ipu.BOOL, ValueError, "2 does not fit"),
        ([0, 1.0], ipu.INT, TypeError, "cannot take floats"),
        (["0", "1"], ipu.FLOAT, TypeError, "real numbers"),
        ([0, None], ipu.FLOAT, TypeError, "real numbers"),
        ([0, 1j], ipu.FLOAT, TypeError, "real numbers"),
        ([0, [1]], ipu.FLOAT, ValueError, "regular array"),
        ([0, 1, 2], ipu.FLOAT, ValueError, "2 elements.*3 elements"),
    ],
)
def test_wrong_host_data_names_its_destination(data, type, error, message):
    with pytest.raises(error, match=f'host write "t".*{message}'):
        round_trip(data, type, 2)


def test_a_transposed_shape_is_refused():
    with pytest.raises(ValueError, match=r"\(3, 4\).*\(4, 3\)"):
        round_trip(CLEAN.T)
