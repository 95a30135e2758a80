"""The types and builtins that codelets get from our headers, with each compiler."""

import shutil
from pathlib import Path

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig
from numpy.testing import assert_array_equal

SOURCES = Path(__file__).with_name("codelet_headers")


@pytest.fixture(params=[name for name in ("g++", "clang++") if shutil.which(name)])
def rig(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)
    return Rig()


@pytest.fixture
def run(rig):
    """Runs a vertex of vertices.cpp on some values, and returns its `count` results."""
    rig.graph.add_codelets(SOURCES / "vertices.cpp")

    def run(vertex, values, count):
        out = rig.variable(count, type=values.dtype)
        return rig.run(rig.step(vertex, (0, {"in": rig.data(values.ravel(), 0), "out": out})), read=out)

    return run


def check(run, vertex, values, *expected):
    flat = np.hstack(expected).astype(values.dtype)
    assert_array_equal(run(vertex, values, flat.size), flat)


def test_half_arithmetic_rounds_every_step_as_numpy_does(run):
    random = np.random.default_rng(0)
    anything = random.integers(0, 1 << 16, (1500, 4), np.uint16).view(np.float16)
    values = np.vstack([anything, random.normal(size=(1500, 4)).astype(np.float16)])
    a, b, c, _ = values.T
    with np.errstate(all="ignore"):
        scalars = [a + b, a - b, a * b, a / b, a * b + c, (a + b) - a, (a + b) * c, -a]
        # An integer becomes a half first, and a float widens the half.
        scalars += [a * np.float16(2049), a.astype(F32) * F32(0.1), np.sqrt(a), a < b]
        expected = np.column_stack([*scalars, values * values + values]).astype(np.float16).ravel()
    actual = run("HalfArithmetic", values, expected.size)
    numbers = ~np.isnan(expected)
    assert_array_equal(np.isnan(actual), ~numbers)
    assert_array_equal(actual[numbers].view(np.uint16), expected[numbers].view(np.uint16))


def test_vectors_behave_as_the_compilers_own(run):
    values = np.arange(1, 7, dtype=F32)
    a, b = values[:4], values[2:]
    operators = [2 * a - b / 2, -1 * ((a > 2) & (b != 6)), -1 * (a >= 2), a, a + np.array([7, 8, 0, 0])]
    bindings = [1, 2, np.float16(3.14) * 2, 4]
    check(run, "Vectors", values, *operators, bindings, [-1, 2], 2 * a, -1 * (a >= 3), [6, 1], 2)


def test_builtins_on_words(run):
    # Each byte holds its own index, so a permutation shows where it took its bytes from.
    values = np.array([0x03020100, 0x07060504], np.uint32)
    rolls = [0x04030201, 0x05040302, 0x06050403]
    shuffles = [0x05010400, 0x07030602, 0x06040200, 0x07050301, 0x03010200, 0x02030001]
    check(run, "Words", values, rolls, shuffles, [0xC0408000, 0x04040404, 8, 6, 5])


def test_builtins_on_floats(run):
    values = np.array([1, -3, 2, -4], F32)
    a, b = values[:2], values[2:]
    lanewise = [abs(a) + abs(b), np.maximum(abs(a), abs(b)), values.clip(-2, 2.5)]
    lateral = [values.reshape(2, 2).sum(1), values.reshape(2, 2).max(1)]
    bits = [np.where(a < b, b, 0), -1 * (values > 0), abs(a), [a[1], b[0]]]
    tests = [-1 * (abs(values) * 20000 > 65504), [4, 7, 8, 2]]
    check(run, "Floats", values, *lanewise, *lateral, *bits, *tests, np.maximum(a, 0), 2**a, [1, 2, 0.5, 1])


def test_accumulators(run):
    values = np.array([1, 2, 3, 5], F32)
    a, b = values[:2], values[2:]
    squares = (values**2).reshape(2, 2).sum(1)
    check(run, "Accumulators", values, 2 * np.outer(b, a).ravel(), a + 10 * b, squares)


def test_random_builtins_have_their_distributions(run):
    results = run("Random", np.array([0.25], F32), 20000).reshape(-1, 4)
    normal, kept = results[:, :2], results[:, 2:]
    assert [normal.mean(), normal.std(), kept.mean()] == pytest.approx([0, 1, 0.25], abs=0.05)


def test_ieee_half_shows_its_bits(run):
    bits = np.array([0, 0x8000, 1, 0x3FF, 0x400, 0x3555, 0x7BFF, 0xFC00, 0x7D00, 0x7E00], np.uint16)
    x = bits.view(np.float16)
    with np.errstate(all="ignore"):
        tripled = np.where(np.isnan(x), 0, (x * np.float16(3)).view(np.uint16))
        columns = [tripled, np.isnan(x), np.isinf(x), x == 0, np.isfinite(x) & (abs(x) >= 2**-14)]
    check(run, "HalfBits", bits, np.column_stack(columns).ravel())


def test_quarters_round_to_even_and_saturate(run):
    values = np.array([1.0625, 1.1875, -3.3, 2**-10, 2**-16, 1e6], F32)
    f143 = [1, 1.25, -3.25, 2**-10, 0, 240]
    f152_times_four = [1, 1.25, -3.5, 2**-10, 0, 4 * 57344]
    check(run, "Quarters", values, f143, f152_times_four)


def test_a_register_that_is_not_offered_is_named(run):
    with pytest.raises(ipu.VertexError, match="__builtin_ipu_get is not supported with register 0x70"):
        run("ReadsRegister", np.zeros(1, np.uint32), 1)


def test_an_unsupported_builtin_refuses_only_its_vertex_and_c_has_builtins(rig):
    rig.graph.add_codelets([SOURCES / "unsupported.cpp", SOURCES / "helper.c"])
    out = rig.variable((), 3, type=ipu.UNSIGNED_INT)
    assert rig.run(rig.step("CallsC", (3, {"out": out})), read=out) == 3 << 8 | 6
    with pytest.raises(ipu.CodeletError, match="__builtin_ipu_tapack"):
        rig.compile(rig.step("Packs", (3, {"out": out})))
