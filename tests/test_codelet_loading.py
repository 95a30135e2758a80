"""Files of codelets that link with each other, or that compile only in some way."""

import shutil

import ipupy as ipu
import numpy as np
import pytest
from helpers import COMPILERS, F32, Rig, same


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def vertex(name, body, members=""):
    return (
        "#include <poplar/Vertex.hpp>\n"
        f"struct {name} : poplar::Vertex {{ poplar::Output<int> out; {members} "
        f"void compute() {{ {body} }} }};\n"
    )


def steps(rig, *names):
    out = rig.variable((), type=ipu.INT)
    return [rig.step(name, (0, {"out": out})) for name in names], out


def result(rig, *names, **options):
    program, out = steps(rig, *names)
    return rig.run(*program, read=out, **options)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_files_share_functions_and_variables_in_any_order(write, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    declarations = 'extern "C" { extern int total; int triple(int); }\nint doubled(int);\n'
    rig = Rig()
    rig.graph.add_codelets(write("in_c.c", "int total = 5;\nint triple(int new) { return 3 * new; }"))
    rig.graph.add_codelets(write("a.cpp", declarations + vertex("Grow", "*out = total = triple(total);")))
    rig.graph.add_codelets(write("b.cpp", declarations + vertex("Read", "*out = doubled(total);")))
    program, out = steps(rig, "Grow", "Read")
    with pytest.raises(ipu.CodeletError, match=r'vertex "Read" calls doubled\(int\)'):
        rig.run(*program)
    assert rig.run(program[0], read=out) == 15
    rig.graph.add_codelets(write("later.cpp", "int doubled(int n) { return 2 * n; }"))
    for options in {}, {"checked": True}:
        assert rig.run(*program, read=out, **options) == 30


def test_a_missing_variable_spares_the_other_vertices(write):
    rig = Rig()
    text = "namespace ns { extern int limit; }\n" + vertex("Lacks", "*out = ns::limit;")
    rig.graph.add_codelets(write("a.cpp", text + vertex("Fine", "*out = 4;")))
    assert result(rig, "Fine") == 4
    with pytest.raises(ipu.CodeletError, match='vertex "Lacks" uses ns::limit'):
        result(rig, "Lacks")


def test_files_that_need_nothing_of_each_other_stay_apart(write):
    rig = Rig()
    for number, name in enumerate("AB"):
        rig.graph.add_codelets(
            write(f"{name}.cpp", f"int own() {{ return {number}; }}\n" + vertex(name, "*out = own();"))
        )
    assert (result(rig, "A"), result(rig, "B")) == (0, 1)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_inline_assembly_costs_only_the_vertices_that_reach_it(write, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    rig = Rig()
    text = vertex("Low", 'int n; asm volatile("get %0, $WSR" : "=r"(n)); *out = n;')
    text += vertex("High", 'asm volatile("" ::: "memory"); *out = 6;') + vertex("Stub", "/* asm */")
    rig.graph.add_codelets(write("mixed.cpp", text))
    assert result(rig, "Stub", "High") == result(rig, "High", checked=True) == 6
    with pytest.raises(ipu.CodeletError, match='"Low" reaches inline assembly'):
        steps(rig, "Low")


def test_what_exists_only_for_the_chip_is_compiled_as_for_the_chip(write):
    rig = Rig()
    text = vertex("Hollow", "\n#ifdef __IPU__\n*out = 1;\n#endif\n")
    text += vertex("Assembled", '\n#ifdef __IPU__\nasm("st32 $m0, $m1, 0");\n#endif\n')
    rig.graph.add_codelets(write("chip.cpp", f"{text}#ifdef __IPU__\n{vertex('Only', '*out = 2;')}#endif\n"))
    assert (result(rig, "Hollow"), result(rig, "Only")) == (1, 2)
    with pytest.raises(ipu.CodeletError, match="assembly is unsupported"):
        steps(rig, "Assembled")


def test_a_warning_says_once_that_the_cpp_stands_in_for_assembly(write):
    rig = Rig()
    macro = "#ifdef __IPU__\n#define ON_CHIP true\n#else\n#define ON_CHIP false\n#endif\n"
    marks = {"Always": "true", "Never": "false", "OnChip": "ON_CHIP"}
    text = [
        vertex(name, "*out = 1;", f"static const bool isExternalCodelet = {marks[name]};") for name in marks
    ]
    rig.graph.add_codelets(write("external.cpp", macro + "".join(text)))
    with pytest.warns(ipu.IpuWarning, match='"Always", "OnChip", the C.. runs') as seen:
        assert result(rig, "Always", "Never", "OnChip", "Always") == 1
    assert len(seen) == 1


def test_a_file_that_only_clang_accepts_uses_it_or_asks_for_it(write, tmp_path, monkeypatch):
    text = "struct Size { int rows, columns; };\n"
    path = write(
        "clang.cpp", text + vertex("Area", "Size s = {.columns = 2, .rows = 3}; *out = s.rows * s.columns;")
    )
    monkeypatch.setenv("CXX", f"{shutil.which('g++')} -DUNUSED")
    if "clang++" in COMPILERS:
        rig = Rig()
        rig.graph.add_codelets(path)
        assert result(rig, "Area") == 6
    for tool in "as", "ld":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ipu.CodeletError, match=r"install clang\+\+"):
        Rig().graph.add_codelets(path)


def test_plain_numbers_connect_to_inputs_as_constants_on_the_vertexs_tile():
    @ipu.vertex
    def scale(by: ipu.Input[F32], out: ipu.Output[F32]) -> None:
        out[:] = by

    rig = Rig()
    out, step = rig.variable((4, 1), range(4)), rig.graph.add_compute_set()
    late = rig.graph.add_vertex(step, scale, {"out": out[0]})
    rig.graph.connect(late["by"], np.float32(1.5))
    rig.graph.set_tile_mapping(late, 0)
    rig.graph.add_vertex(step, scale, {"by": rig.data(np.array([2], F32), 1), "out": out[1]}, tile=1)
    rig.graph.add_vertices(step, scale, {"by": 3, "out": out[2:]}, tiles=[2, 3])
    for checked in False, True:
        same(rig.run(ipu.Execute(step), read=out, checked=checked).ravel(), [1.5, 2, 3, 3])
    assert [each.kind for each in rig.engine.profile().steps] == ["compute"]
    with pytest.raises(ipu.VertexConnectionError, match="takes a tensor"):
        rig.graph.connect(late["out"], 1.0)
