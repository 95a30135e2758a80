"""The C++ SDK: its examples, the tests of its headers, and the ways in which programs find it."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ipupy as ipu
import pytest
from helpers import SDK
from ipupy import ops

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples" / "cpp"
PROGRAMS = [EXAMPLES / "heat.cpp", EXAMPLES / "layer.cpp", *sorted(ROOT.glob("crates/ipu-c/tests/cpp/*.cpp"))]
BUILDS = {"c++11": ["-std=c++11"], "c++20": ["-std=c++20", "-fsanitize=address"]}
# With -I, unlike in the SDK's own set-up, the compiler also warns of what it finds in our headers.
STRICT = ["-Wall", "-Wextra", "-Werror", f"-I{SDK / 'include'}"]
# The caller's shell may have some SDK enabled already.
SET_UP = {"CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "POPLAR_SDK_ENABLED"}


def run(command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in SET_UP} | variables
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def for_each_build(work):
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, BUILDS))


@pytest.fixture(scope="module")
def precompiled(tmp_path_factory):
    """A folder with a header for each build, which saves compiling the SDK's headers for every program."""
    folder = tmp_path_factory.mktemp("precompiled")

    def precompile(build):
        (folder / f"{build}.hpp").write_text("#include <popops/ElementWise.hpp>\n")
        run(["g++", *BUILDS[build], *STRICT, f"{build}.hpp"], folder)

    for_each_build(precompile)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_builds_cleanly_and_passes_its_checks(source, precompiled, tmp_path):
    def build_and_run(build):
        (folder := tmp_path / build).mkdir()
        if source.parent == EXAMPLES:
            run([SDK / "bin" / "popc", EXAMPLES / "heat_codelets.cpp", "-o", "heat_codelets.gp"], folder)
        flags = [*BUILDS[build], *STRICT, "-include", precompiled / f"{build}.hpp", "-pthread"]
        run(["g++", *flags, source, f"-L{SDK / 'lib'}", "-lpoplar", "-o", "main"], folder)
        run(["./main"], folder, IPUPY_MACHINE="ipu2:16")

    for_each_build(build_and_run)


def test_every_include_path_compiles_with_clang_and_the_old_strings(tmp_path):
    if not shutil.which("clang++") and "CI" not in os.environ:
        pytest.skip("clang++ is not installed")
    paths = [path.relative_to(SDK / "include") for path in sorted(SDK.glob("include/*/*.hpp"))]
    (tmp_path / "all.cpp").write_text("".join(f"#include <{path}>\n" for path in paths))
    run(
        ["clang++", "-std=c++11", "-D_GLIBCXX_USE_CXX11_ABI=0", *STRICT, "-fsyntax-only", "all.cpp"], tmp_path
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A copy of the examples, built with the commands of the manual."""
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("make") / "examples")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run(["sh", "-ec", 'eval "$(ipupy sdk)"; make clean; make -j2 CXXFLAGS=-O0'], folder, PATH=path)
    return folder


def heat_in_python(folder):
    graph = ipu.Graph(ipu.IPUModel("ipu2").create_device())
    graph.add_codelets(folder / "heat_codelets.gp")
    plate = graph.add_variable(ipu.FLOAT, (64, 200), "plate", tiles=range(64))
    spare = graph.clone(plate, "spare")
    graph.create_host_write("plate", plate)
    graph.create_host_read("plate", plate)
    body = ipu.Sequence()
    for old, new in (plate, spare), (spare, plate):
        step = graph.add_compute_set("diffuse")
        fields = {"above": old[:-2], "row": old[1:-1], "below": old[2:], "out": new[1:-1], "rate": 0.2}
        graph.add_vertices(step, "Diffuse", fields, tiles=range(1, 63), perf_estimate=1600)
        body.add(ipu.Execute(step))
    return ipu.Engine(graph, ipu.Sequence(ipu.Copy(plate, spare), ipu.Repeat(10, body)))


def layer_in_python(_):
    graph = ipu.Graph(ipu.IPUModel("ipu2", tiles_per_ipu=16).create_device())
    x, w = graph.add_variable(ipu.FLOAT, (16, 48), "x"), graph.add_variable(ipu.FLOAT, (48, 32), "w")
    graph.map_linearly(x)
    graph.map_linearly(w)
    graph.create_host_write("w", w)
    batch = ipu.Sequence(ipu.Copy(graph.add_host_to_device_fifo("samples", ipu.FLOAT, x.size), x))
    y = ops.matmul(graph, x, w, batch)
    ops.relu(graph, y, batch, out=y)
    score = ops.reduce(graph, y, [1], "add", batch)
    batch.add(ipu.Copy(score, graph.add_device_to_host_fifo("scores", ipu.FLOAT, 16)))
    return ipu.Engine(graph, ipu.Repeat(4, batch))


@pytest.mark.parametrize(("name", "twin"), [("heat", heat_in_python), ("layer", layer_in_python)])
def test_an_example_passes_in_checked_mode_with_the_same_cycles_as_from_python(name, twin, made, tmp_path):
    run([f"./{name}"], made, IPUPY_CHECK="1", IPUPY_REPORT=str(tmp_path), IPUPY_MACHINE="ipu2:16")
    profile, expected = ipu.Profile.load(tmp_path / "profile.json"), twin(made).estimate()
    assert profile.total_cycles == expected.total_cycles > 0
    assert [step.cycles for step in profile.steps] == [step.cycles for step in expected.steps]
    assert profile.memory.peak_bytes.tolist() == expected.memory.peak_bytes.tolist()


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A copy of the SDK, at a path with a space in it."""
    folder = tmp_path_factory.mktemp("moved")
    yield shutil.copytree(SDK, folder / "my sdk")
    shutil.rmtree(folder)


def test_cmake_finds_a_moved_sdk_by_its_programs_alone(moved, tmp_path):
    if not shutil.which("cmake") and "CI" not in os.environ:
        pytest.skip("cmake is not installed")
    run(["cmake", EXAMPLES], tmp_path, PATH=f"{moved / 'bin'}:{os.environ['PATH']}")
    assert str(moved) in (tmp_path / "CMakeCache.txt").read_text()
    run(["cmake", "--build", ".", "--target", "heat"], tmp_path)
    assert "agrees" in run(["./heat"], tmp_path)


def test_a_program_that_cmake_built_in_an_enabled_shell_runs_in_any_other(moved, tmp_path):
    if not shutil.which("cmake") and "CI" not in os.environ:
        pytest.skip("cmake is not installed")
    script = '. "$1"; cmake "$2"; cmake --build . --target heat'
    run(["bash", "-ec", script, "bash", moved / "enable.sh", EXAMPLES], tmp_path)
    assert "agrees" in run(["./heat"], tmp_path)


def test_a_moved_sdk_can_be_enabled_twice_and_links_under_every_name(moved, tmp_path):
    (tmp_path / "main.cpp").write_text(
        "#include <poplar/IPUModel.hpp>\n"
        'int main() { std::cout << poplar::IPUModel("ipu1").createDevice().getTarget().getNumTiles(); }\n'
    )
    names = ["poplar", "poputil", "popops", "poplin", "popnn", "poprand", "gcl", "gcl_ct", "pvti", "pva"]
    compile = "g++ main.cpp " + " ".join(f"-l{name}" for name in names)
    script = f'. "$1"; . "$1"; {compile}; echo "$POPLAR_SDK_ENABLED"; echo "$LIBRARY_PATH"'
    printed = run(["bash", "-euc", script, "bash", moved / "enable.sh"], tmp_path)
    assert printed.splitlines() == [str(moved), str(moved / "lib")]
    assert run(["./a.out"], tmp_path) == "1216"


def test_the_sdk_and_the_python_module_share_one_build_of_the_core():
    def crates_and_features(package):
        command = [
            "cargo",
            "tree",
            "--locked",
            "--no-dedupe",
            "--prefix=none",
            "--edges=no-dev",
            "--format={p} {f}",
        ]
        return set(run([*command, "-p", package], ROOT).splitlines()[1:])

    assert crates_and_features("ipu-c") <= crates_and_features("ipu-py")
