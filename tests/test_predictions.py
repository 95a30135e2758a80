"""Counted vertices, guesses, links and the stages of reductions.

Expected figures are arithmetic from the manual.
"""

import ipupy as ipu
import numpy as np
import pytest
from helpers import COMPILERS, F32, Rig
from ipupy import ops

LOOPS = """#include <poplar/Vertex.hpp>
#include <ipudef.h>
using namespace poplar;
template <class T, class Unit> struct Loop : Vertex {
  InOut<Vector<T, VectorLayout::SPAN, 8>> x;
  void compute() {
    Unit *units = reinterpret_cast<Unit *>(&x[0]);
    for (unsigned i = 0, n = x.size() * sizeof(T) / sizeof(Unit); i < n; ++i)
      units[i] = (units[i] * units[i] + units[i]) * units[i];
  }
};
struct Floats : Loop<float, float> {};
struct Pairs : Loop<float, float2> {};
struct Halves : Loop<half, half> {};
struct Quads : Loop<half, half4> {};
"""


def counted_turns(rig, kind, x):
    rig.run(rig.step(kind, (0, {"x": rig.data(x, tiles=0)})), count_instructions=True)
    return rig.engine.profile().total_cycles / 6


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_vector_of_64_bits_takes_the_turns_of_one_float(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    (tmp_path / "loops.cpp").write_text(LOOPS)
    for kind, dtype, lanes in (
        ("Floats", F32, 1),
        ("Pairs", F32, 2),
        ("Halves", np.float16, 1),
        ("Quads", np.float16, 4),
    ):
        rig = Rig(1)
        rig.graph.add_codelets(tmp_path / "loops.cpp")
        # Three operations on one pipeline, and a load, a store and a branch on the other.
        assert 3 <= counted_turns(rig, kind, np.ones(1000 * lanes, dtype)) / 1000 <= 6.1, kind


@ipu.vertex(jit=True)
def cubic(x: ipu.InOut[F32]) -> None:
    for i in range(x.size):
        x[i] = (x[i] * x[i] + x[i]) * x[i]


def test_a_jit_vertex_is_counted_and_then_no_longer_guessed():
    rig = Rig(1)
    x = rig.data(np.full(1000, 2, F32), tiles=0)
    rig.graph.create_host_read("x", x)
    engine = rig.load(ipu.Repeat(3, rig.step(cubic, (0, {"x": x}))), count_instructions=True)
    assert engine.estimate().guessed_share == 1
    assert "100% of these cycles are guessed" in str(engine.estimate()).splitlines()[1]
    engine.run()
    assert 3 <= engine.profile().total_cycles / (3 * 6 * 1000) <= 6.1
    assert engine.estimate() == engine.profile()
    assert engine.estimate().guessed_share == 0
    np.testing.assert_allclose(engine.read_tensor("x")[0], 1872**3 + 1872**2, rtol=1e-6)


@ipu.vertex
def double(x: ipu.InOut[F32]) -> None:
    x *= 2


def test_a_function_gives_the_estimate_of_each_call():
    rig = Rig(1)
    x = rig.data(np.ones(4, F32), tiles=0)
    rig.run(ipu.Repeat(3, rig.step(double, (0, {"x": x}), estimate=lambda x: x.sum())))
    [step] = rig.engine.profile().steps
    assert (step.cycles, step.estimate_source) == (6 * (4 + 8 + 16), "given")
    with pytest.raises(TypeError, match="jit=True"):
        rig.step(cubic, (0, {"x": x}), estimate=len)
    rig = Rig(1)
    with pytest.raises(ipu.VertexError, match="perf_estimate returned -1"):
        rig.run(rig.step(double, (0, {"x": rig.data(np.ones(4, F32), tiles=0)}), estimate=lambda x: -1))


def copy_cycles(senders, receivers, words, **attributes):
    rig = Rig(64, num_ipus=8, **attributes)
    source, destination = (rig.variable((len(tiles), words), tiles) for tiles in (senders, receivers))
    return rig.compile(ipu.Copy(source.broadcast_to(destination.shape), destination)).estimate().total_cycles


@pytest.mark.parametrize("rate", [5e9, 27e9])
def test_a_large_transfer_goes_at_the_rate_of_the_link(rate):
    cycles = copy_cycles(range(64), range(128, 192), 100_000, link_bytes_per_second=rate)
    assert cycles == pytest.approx(64 * 400_000 / rate * 1.33e9, rel=0.01)


def test_a_broadcast_is_not_sent_again_for_each_ipu():
    assert copy_cycles([0], range(64, 512), 50_000) < 1.05 * copy_cycles([0], range(64, 128), 50_000)


def test_replicas_form_a_ring_of_neighbours():
    def shift_cycles(pairs):
        rig = Rig(64, replicas=16)
        a, b = (rig.variable((64, 10_000), range(64)) for _ in range(2))
        return rig.compile(ipu.CrossReplicaCopy(a, b, pairs)).estimate().total_cycles

    assert shift_cycles({r: (r + 1) % 16 for r in range(16)}) < 1.01 * shift_cycles({0: 1})


def test_a_replica_copies_to_itself_on_its_own_chip():
    rig = Rig(replicas=2)
    a, b = rig.variable(10_000, 0), rig.variable(10_000, 2)
    [step] = rig.compile(ipu.CrossReplicaCopy(a, b, {0: 0, 1: 1})).estimate().steps
    assert step.kind == "exchange"
    assert 10_000 < step.cycles < 10_200


def test_tiles_that_hold_one_term_of_each_result_skip_their_own_stage():
    rig, values = Rig(8), np.arange(8 * 600, dtype=F32).reshape(8, 600)
    total = ops.reduce(rig.graph, rig.data(values, tiles=range(8)), 0, "square_add", rig.program)
    np.testing.assert_allclose(rig.run(read=total, checked=True), (values**2).sum(0), rtol=1e-6)
    assert [step.kind for step in rig.engine.profile().steps].count("compute") == 1
