"""The command line."""

import argparse
import shlex
import sys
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


def _report(options: argparse.Namespace) -> str:
    report, file = _native.load_report(options.profile)
    if options.html:
        if options.html.exists() and options.html.samefile(file):
            raise ValueError(f"{options.html} is the profile itself; choose another file for --html")
        report.to_html(options.html)
    return str(report)


def _compare(options: argparse.Namespace) -> str:
    return _native.compare_reports(options.a, options.b)


def _sdk(_: argparse.Namespace) -> str:
    folder = Path(__file__).resolve().with_name("_sdk")
    if not (folder / "enable.sh").exists():
        raise FileNotFoundError("this copy of ipupy was built without the C++ SDK; install it again with pip")
    return f'ipupy_sdk={shlex.quote(str(folder))}; . "$ipupy_sdk/enable.sh"'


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

    sdk = commands.add_parser("sdk", help='set a shell up to build Poplar programs: eval "$(ipupy sdk)"')
    sdk.set_defaults(command=_sdk)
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
