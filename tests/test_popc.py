"""popc, and the .gp files that it writes."""

import json
import shutil
import subprocess
from pathlib import Path

import ipupy as ipu
import pytest
from helpers import SDK, Rig
from ipupy.__main__ import main

SAMPLE = Path(__file__).with_name("saved") / "codelets-v1.gp"


def popc(*arguments, cwd=None):
    return subprocess.run([SDK / "bin" / "popc", *arguments], cwd=cwd, capture_output=True, text=True)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode("latin-1"))


def vertex(name, value):
    fields = f"poplar::Output<int> out; void compute() {{ *out = {value}; }}"
    return f"#include <poplar/Vertex.hpp>\nstruct {name} : poplar::Vertex {{ {fields} }};\n"


def result_of(package, name, chip="ipu2", checked=False):
    device = ipu.IPUModel(chip, tiles_per_ipu=4).create_device()
    graph = ipu.Graph(device)
    graph.add_codelets(package)
    out, step = graph.add_variable(ipu.INT, (), tiles=0), graph.add_compute_set()
    graph.add_vertex(step, name, {"out": out}, tile=0)
    graph.create_host_read("out", out)
    engine = ipu.Engine(graph, ipu.Execute(step), checked=checked)
    engine.load(device)
    engine.run()
    return engine.read_tensor("out")


def test_a_package_needs_none_of_the_files_that_it_was_made_from(tmp_path):
    project = tmp_path / "my project"
    includes = '#include "../near.h"\n#include <far.h>\nextern "C" int hundreds(void);\n'
    write(
        project,
        {
            "src/sum.cpp": includes + vertex("Sum", "NEAR + FAR + hundreds() + FLAG + FORCED"),
            "near.h": "// Not UTF-8: \xe9\n#define NEAR 1\n",
            "my headers/far.h": "#define FAR 20\n",
            "build/forced.h": "#define FORCED 50000\n",
            "build/hundreds.c": "int hundreds(void) { return FLAG; }\n",
        },
    )
    for command in [
        ["-DFLAG=300", "hundreds.c", "-ohundreds.gp", "--target=cpu,ipu1,ipu2"],
        [
            "-O3",
            "-g",
            "-Wall",
            "-I",
            "../my headers",
            "-D",
            "FLAG=4000",
            "-include",
            "forced.h",
            "../src/sum.cpp",
        ],
        ["a.gp", "hundreds.gp", "-target=ipu2", "-o", tmp_path / "linked.gp"],
    ]:
        assert popc(*command, cwd=project / "build").stderr == ""
    shutil.rmtree(project)
    assert str(tmp_path) not in (tmp_path / "linked.gp").read_text()
    assert result_of(tmp_path / "linked.gp", "Sum") == 54321
    assert result_of(tmp_path / "linked.gp", "Sum", checked=True) == 54321


def test_a_package_has_the_headers_of_every_chip(tmp_path):
    choice = "#ifndef __IPU__\n#error This is only for the chip.\n#endif\n"
    choice += '#if __IPU_ARCH_VERSION__ == 1\n#include "old.h"\n#else\n#include "new.h"\n#endif\n'
    write(tmp_path, {"v.cpp": choice + vertex("V", "N"), "old.h": "#define N 1\n", "new.h": "#define N 2\n"})
    assert popc("v.cpp", cwd=tmp_path).stderr == ""
    (tmp_path / "old.h").unlink()
    assert result_of(tmp_path / "a.gp", "V", "ipu1") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["broken.cpp"], "{folder}/broken.cpp:2"),
        (["missing.cpp"], "missing.cpp"),
        (["fast.S"], "IPU assembly"),
        (["broken.cpp", "-o", "broken.cpp"], "would be overwritten"),
        (["broken.cpp", "--target=ipu3"], 'no target "ipu3"'),
        (["broken.cpp", "-S"], "-S is unsupported"),
        (["broken.cpp", "-o"], "-o needs a value"),
        (["-O3"], "no input files"),
    ],
)
def test_popc_reports_a_mistake_and_writes_nothing(arguments, message, tmp_path):
    write(tmp_path, {"broken.cpp": (text := vertex("Broken", "undeclared"))})
    result = popc(*arguments, cwd=tmp_path)
    assert result.returncode == 1
    assert message.format(folder=tmp_path) in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_the_third_word_of_the_version_is_poplars():
    assert popc("--version").stdout.split()[2] == "3.4.0"


def test_a_package_of_version_1_still_runs(capsys):
    assert result_of(SAMPLE, "Product") == 6 * 7
    assert main(["codelets", str(SAMPLE)]) == 0
    assert capsys.readouterr().out == "Product (Vertex)\n    out: Output<int>\n"


def test_a_new_package_has_the_form_of_the_latest_sample(tmp_path):
    sample = json.loads(SAMPLE.read_text())
    write(tmp_path, sample["contents"][0]["files"])
    assert popc("-Iinclude", "-DB=7", "product.cpp", cwd=tmp_path).stderr == ""
    assert json.loads((tmp_path / "a.gp").read_text()) == sample


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2.*upgrade ipupy"),
        ('"files"', "", "damaged"),
        ('"include/a.h"', '"../a.h"', "leads out of it"),
    ],
)
def test_a_newer_or_damaged_package_is_refused(old, new, message, tmp_path):
    (path := tmp_path / "changed.gp").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(ipu.CodeletError, match=message):
        Rig().graph.add_codelets(path)
