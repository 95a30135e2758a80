"""The command line."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from . import _native
from .errors import IpuError


def _codelets(options: argparse.Namespace) -> str:
    listing = _native.describe_codelets(
        options.file, [f"-D{each}" for each in options.define], options.include
    )
    return listing or "The file has no vertices. A template needs an explicit instantiation."


def _info(options: argparse.Namespace) -> str:
    model = _native.IPUModel(options.chip)
    _, attributes = model.__getnewargs_ex__()
    memory = model.tiles_per_ipu * model.memory_bytes_per_tile / 1e6
    gigahertz = model.tile_clock_frequency / 1e9
    heading = f"{options.chip}: {model.tiles_per_ipu:,} tiles, {memory:,.0f} MB, {gigahertz} GHz"
    return "\n".join(
        [heading, *(f"  {name:<44}{getattr(value, 'name', value)}" for name, value in attributes.items())]
    )


def _file(path: Path) -> Path:
    """A saved profile or memory report, or the later of them in a folder of IPUPY_REPORT."""
    if not path.is_dir():
        return path
    found = [each for each in (path / "profile.json", path / "memory.json") if each.exists()]
    return max(found, key=lambda each: each.stat().st_mtime, default=path / "profile.json")


def _report(options: argparse.Namespace) -> str:
    file = _file(options.profile)
    report = _native.load_report(file)
    if options.html:
        if options.html.exists() and options.html.samefile(file):
            raise ValueError(f"{options.html} is the profile itself; choose another file for --html")
        report.to_html(options.html)
    return str(report)


def _figures(path: Path) -> dict[str, float]:
    report = _native.load_report(_file(path))
    if isinstance(report, _native.MemoryReport):
        return {"fullest tile, bytes": report.peak_bytes.max()}
    figures: dict[str, float] = defaultdict(
        float, {"total cycles": report.total_cycles, "nanoseconds": 1e9 * report.seconds}
    )
    figures |= {f"{name}, mean cycles": cycles.mean() for name, cycles in report.tile_cycles.items()}
    figures["fullest tile, bytes"] = report.memory.peak_bytes.max()
    for step in report.steps:
        figures[f"{step.kind} {step.name!r}"] += step.cycles
    return figures


def _compare(options: argparse.Namespace) -> str:
    before, after = _figures(options.a), _figures(options.b)
    lines = [f"{'':<50}{'A':>16}{'B':>16}{'change':>10}"]
    for name in before | after:
        a, b = before.get(name, 0), after.get(name, 0)
        if a or b:
            lines.append(f"{name:<50}{a:>16,.0f}{b:>16,.0f}{f'{b / a - 1:+.1%}' if a else 'new':>10}")
    return "\n".join(lines)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("ipupy", description="An open simulator of the Graphcore IPU.")
    parser.add_argument("--version", action="version", version=_native.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    info = commands.add_parser("info", help="list a chip's attributes")
    info.add_argument("chip", nargs="?", default="ipu2", metavar="CHIP", help="ipu1, ipu2, ipu21 or bow")
    info.set_defaults(command=_info)

    report = commands.add_parser("report", help="summarise a saved profile or memory report")
    report.add_argument("profile", type=Path, metavar="PROFILE")
    report.add_argument("--html", type=Path, metavar="FILE", help="also write the full report")
    report.set_defaults(command=_report)

    compare = commands.add_parser("compare", help="set two saved profiles side by side")
    compare.add_argument("a", type=Path, metavar="A")
    compare.add_argument("b", type=Path, metavar="B")
    compare.set_defaults(command=_compare)

    codelets = commands.add_parser("codelets", help="list the vertices of a C++ file, and their fields")
    codelets.add_argument("file", metavar="FILE")
    codelets.add_argument(
        "-I", dest="include", action="append", default=[], metavar="DIR", help="search for headers"
    )
    codelets.add_argument(
        "-D", dest="define", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro"
    )
    codelets.set_defaults(command=_codelets)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        print(options.command(options))
    except (IpuError, ImportError, OSError, ValueError) as error:
        print(f"ipupy: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
