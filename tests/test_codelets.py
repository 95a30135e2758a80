import os
import subprocess
import sys
from pathlib import Path

import ipupy as ipu
import numpy as np
import pytest
from helpers import COMPILERS, F32, Rig, same
from ipupy.__main__ import main

SOURCE = Path(__file__).with_name("codelets.cpp")
SET = "#include <poplar/Vertex.hpp>\n"
SET += "struct Set : poplar::Vertex { poplar::Output<int> out; void compute() { *out = N; } };\n"


@pytest.fixture(params=COMPILERS)
def rig(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)
    rig = Rig()
    rig.graph.add_codelets(SOURCE)
    return rig


@pytest.mark.parametrize("checked", [False, True])
def test_templates_halves_and_private_state(rig, checked):
    half, short = rig.variable((), type=ipu.HALF), rig.variable(1, type=np.uint16)
    steps = [
        rig.step(
            "ns::Fold<half,ns::Op::SUM>",
            (1, {"terms": rig.data(np.ones(2, np.float16)), "first": 2048, "result": half}),
        ),
        rig.step(
            "ns::Fold<unsigned short, ns::Op::PRODUCT, true>",
            (1, {"terms": rig.data(np.arange(9, dtype=np.uint16))[2::3], "first": 3, "result": short}),
        ),
    ]
    assert rig.run(*steps, read=[half, short[0]], checked=checked) == [2048, 65536 - 3 * 2 * 5 * 8]
    with pytest.raises(KeyError, match="did you mean.*ns::Fold<half"):
        rig.step("ns::Fold<float,ns::Op::SUM>", (0, {}))


@pytest.mark.parametrize("checked", [False, True])
def test_lists_take_a_matrix_or_tensors(rig, checked):
    values, rows, sums = (
        rig.data(np.arange(10, dtype=np.int32)),
        rig.data(np.zeros((3, 2), np.int32)),
        rig.variable(3, 3, type=ipu.INT),
    )
    fields = {"ragged": values.split([0, 4, 4, 10]), "rows": rows, "sums": sums, "weights": [1, 2, 200]}
    actual, touched = rig.run(rig.step("Lists", (0, fields)), read=[sums, rows], checked=checked)
    assert (actual.tolist(), touched.tolist()) == ([6, 0, 39 * 200], [[1, 0]] * 3)
    with pytest.raises(ipu.VertexConnectionError, match='"rows".*rank 2'):
        rig.step("Lists", (0, {"rows": values}))


@pytest.mark.parametrize("options", [{}, {"checked": True}, {"count_instructions": True}])
def test_workers_can_wait_on_each_other(rig, options):
    batons = rig.data(np.array([0] * 6 + [1], np.int32), 0)
    same(rig.run(rig.step("Relay", (0, {"batons": batons})), read=batons, **options), [7, 6, 5, 4, 3, 2, 1])


def test_each_tile_and_each_load_has_its_own_statics(rig):
    seen = rig.variable(3, range(3), type=ipu.INT)
    steps = (
        rig.step("Count", (0, {"by": 1}), (1, {"by": 5})),
        rig.step("Recall", *[(i, {"seen": seen[i]}) for i in range(3)]),
    )
    for _ in range(2):
        same(rig.run(ipu.Repeat(2, steps[0]), steps[1], read=seen), [12, 20, 10])


def test_alignment_is_honoured_and_its_copy_is_costed(rig):
    x = rig.data(np.arange(100, dtype=F32), 0)
    for start, kinds in (4, ["compute"]), (1, ["copy", "compute"]):
        rig.run(rig.step("Aligned", (0, {"x": x[start:]})))
        assert [step.kind for step in rig.engine.profile().steps] == kinds


def test_failures_name_the_vertex(rig, capfd):
    def run(how):
        rig.run(
            rig.step("Misbehave", (2, {"x": rig.data(np.array([8], np.int32)), "how": how})), checked=how > 3
        )

    for how, message in enumerate(
        ["returned false", r"how != 2.*codelets.cpp:\d+", "no luck", "index 1", "crashed: Segm"], 1
    ):
        with pytest.raises(ipu.VertexError, match=f'"Misbehave" on tile 2.*{message}'):
            run(how)
    run(0)
    assert capfd.readouterr().out == "x is 8%\n"
    with pytest.raises(ipu.CodeletError, match="assembly is unsupported"):
        rig.step("InAssembly", (0, {}))


def test_counted_cycles_follow_the_data_and_are_near_the_chips(rig):
    rig.graph.add_codelets(SOURCE.parents[1] / "validation" / "codelets.cpp")
    slices, pi = rig.data(np.array([1000, 10], np.uint32), [0, 1]), rig.variable(2, [0, 1])
    step = rig.step("Pi", *[(i, {"slices": slices[i], "out": pi[i]}) for i in range(2)])
    assert rig.run(step, read=pi, count_instructions=True) == pytest.approx([np.pi] * 2, rel=1e-3)
    profile = rig.engine.profile()
    long, short = profile.tile_cycles["compute"][:2]
    # UCL-ARC/pi_examples measures 90,084 cycles.
    assert 90_084 / 1.5 < long == profile.total_cycles < 90_084 * 1.5
    assert short < long / 50
    # An estimate uses what the latest run has counted. Before any run, it can only guess.
    assert [each.steps[0].estimate_source for each in (profile, rig.engine.estimate())] == ["counted"] * 2
    assert rig.engine.estimate().total_cycles == profile.total_cycles
    assert rig.compile(step, count_instructions=True).estimate().steps[0].estimate_source == "guessed"

    # The tutorial's 28,300 cycles are eight such vertices on each worker, and two tiny ones.
    fields = {"a": rig.variable(143), "b": rig.variable(143), "out": pi[0]}
    rig.run(rig.step("Dot", (0, fields)), count_instructions=True)
    assert 1 / 1.5 < 8 * rig.engine.profile().total_cycles / 28_300 < 1.5


def test_the_cache_follows_headers_and_flags_and_compiles_once(tmp_path, monkeypatch):
    folder, log = tmp_path / "with space", tmp_path / "log"
    folder.mkdir()
    (compiler := tmp_path / "compiler").write_text(f'#!/bin/sh\necho >> "{log}"\nexec g++ "$@"\n')
    compiler.chmod(0o700)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (source := folder / "set it.cpp").write_text('#include "n.h"\n' + SET, "utf-8-sig", newline="\r\n")

    def value(header, *flags):
        (folder / "n.h").write_text(header)
        log.write_text("")
        rig = Rig()
        rig.graph.add_codelets([source], flags=flags)
        out = rig.variable((), type=ipu.INT)
        return rig.run(rig.step("Set", (0, {"out": out})), read=out), bool(log.read_text())

    assert [value("#define N 1"), value("#define N 2"), value("#define N 1"), value("", "-DN=3")] == [
        (1, True),
        (2, True),
        (1, False),
        (3, True),
    ]
    assert (tmp_path / "ipupy").stat().st_mode & 0o077 == 0
    command = [sys.executable, "-m", "ipupy", "codelets", "-DN=4", source]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [racer.communicate()[0] for racer in racers] == ["Set (Vertex)\n    out: Output<int>\n"] * 2


def test_what_cannot_be_compiled_says_why(tmp_path, monkeypatch, capsys):
    (source := tmp_path / "broken.cpp").write_text(SET)
    assert main(["codelets", str(source)]) == 1
    assert "broken.cpp:2" in capsys.readouterr().err
    (foreign := tmp_path / "kernels.gp").write_bytes(b"!<arch>\n")
    for name, message in (foreign, "unsupported.*build it again"), ("missing.cpp", "missing.cpp"):
        with pytest.raises(ipu.CodeletError, match=message):
            Rig().graph.add_codelets(name)
    monkeypatch.setenv("CXX", os.devnull + "/g++")
    with pytest.raises(ipu.CodeletError, match=r"install g\+\+"):
        Rig().graph.add_codelets(source)


def with_source(tmp_path, body, before=""):
    """A rig, and a step of a vertex that writes its one byte."""
    path, rig = tmp_path / "vertex.cpp", Rig()
    path.write_text(
        f"#include <poplar/Vertex.hpp>\n{before}\nstruct V : poplar::Vertex {{\n"
        f"poplar::Output<poplar::Vector<unsigned char>> out; void compute() {{ {body} }} }};\n"
    )
    rig.graph.add_codelets(path)
    out = rig.variable(1, type=np.uint8)
    return rig, rig.step("V", (0, {"out": out})), out


def test_an_edit_after_add_codelets_never_reaches_the_cache(tmp_path):
    rig, step, out = with_source(tmp_path, "out[0] = 1;")
    original = (tmp_path / "vertex.cpp").read_text()
    (tmp_path / "vertex.cpp").write_text(original.replace("= 1", "= 2"))
    with pytest.raises(ipu.IpuError, match="has changed since add_codelets"):
        rig.run(step, checked=True)
    (tmp_path / "vertex.cpp").write_text(original)
    assert rig.run(step, read=out, checked=True) == [1]


def test_a_missing_function_is_refused_whatever_its_name(tmp_path):
    with pytest.raises(ipu.CodeletError, match="calls __helper"):
        with_source(tmp_path, "out[0] = __helper();", 'extern "C" int __helper();')


def test_checked_mode_keeps_statics_as_they_would_be_and_names_a_field(tmp_path):
    # 165 is what checked mode fills an Output with, so it calls the vertex again.
    rig, step, out = with_source(tmp_path, "static unsigned n = 164; ++n; out[n > 166] = n;")
    assert rig.run(step, step, read=out, checked=True) == [166]
    with pytest.raises(ipu.VertexError, match='in field "out", index 1 is out of bounds'):
        rig.run(step, step, step, checked=True)
