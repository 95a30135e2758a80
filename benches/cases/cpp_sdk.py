"""The C++ SDK: building a graph with it, and compiling a program against its headers."""

import functools
import re
import subprocess
import tempfile
import time
from pathlib import Path

import ipupy as ipu

from . import CASES, WorstCase, seconds

BENCHES = Path(__file__).parent.parent
PROGRAM = BENCHES / "add_vertices.cpp"
CODELETS = BENCHES.parent / "examples" / "cpp" / "heat_codelets.cpp"
SDK = Path(ipu.__file__).with_name("_sdk")
VERTICES, WIDTH = 100_000, 8


@functools.cache
def scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def compile_to(name: str, *arguments: str | Path) -> Path:
    output = Path(scratch().name, name)
    subprocess.run(["g++", "-std=c++11", f"-I{SDK / 'include'}", *arguments, "-o", output], check=True)
    return output


@functools.cache
def built_program() -> Path:
    return compile_to("add_vertices", "-O2", PROGRAM, f"-L{SDK / 'lib'}", "-lpoplar")


def adding_vertices() -> tuple[float, float]:
    """The seconds of the same loop in C++ and in Python."""
    in_cpp = float(subprocess.check_output([built_program(), CODELETS, str(VERTICES), str(WIDTH)]))
    graph = ipu.Graph(ipu.IPUModel("ipu2").create_device())
    graph.add_codelets(CODELETS)
    old, new = (graph.add_variable(ipu.FLOAT, (rows * WIDTH,)) for rows in (VERTICES + 2, VERTICES))
    step, tiles = graph.add_compute_set(), graph.target.num_tiles
    began = time.perf_counter()
    for i in range(VERTICES):
        at = i * WIDTH
        fields = {
            "above": old[at : at + WIDTH],
            "row": old[at + WIDTH : at + 2 * WIDTH],
            "below": old[at + 2 * WIDTH : at + 3 * WIDTH],
            "out": new[at : at + WIDTH],
            "rate": 0.2,
        }
        graph.add_vertex(step, "Diffuse", fields, tile=i % tiles)
    return in_cpp, time.perf_counter() - began


def standard_headers(source: Path) -> set[str]:
    """Those that a program includes, itself or through our headers."""
    rule = subprocess.check_output(["g++", "-MM", f"-I{SDK / 'include'}", source], text=True)
    paths = [path.replace("\\ ", " ") for path in re.findall(r"(?:\\ |[^\s\\])+", rule)[1:]]
    return {name for path in paths for name in re.findall(r"#include <([^/>]+)>", Path(path).read_text())}


def compiling(source: Path) -> tuple[float, float]:
    """The seconds to compile a program, and one that only includes the same standard headers."""
    bare = Path(scratch().name, "bare.cpp")
    includes = "".join(f"#include <{name}>\n" for name in sorted(standard_headers(source)))
    bare.write_text(includes + "int main() {}\n")
    return seconds(lambda: compile_to("ours.o", "-c", source)), seconds(
        lambda: compile_to("bare.o", "-c", bare)
    )


SMALL_PROGRAMS = {
    "the core API": functools.partial(compiling, PROGRAM),
    "the libraries too": functools.partial(compiling, CODELETS.with_name("layer.cpp")),
}
CASES.append(WorstCase("cpp_add_vertices", {"five fields": adding_vertices}, "Python", target=1, rounds=5))
CASES.append(WorstCase("cpp_compile", SMALL_PROGRAMS, "the standard headers alone", target=2, rounds=5))
