"""The command line."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from . import _native
from ._report.pages import comparison_page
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


def _check_page(page: Path, source: str | os.PathLike[str], what: str = "profile") -> None:
    if page.exists() and page.samefile(source):
        raise ValueError(f"{page} is the {what} itself; choose another file for --html")


def _report(options: argparse.Namespace) -> str:
    report, file = _native.load_report(options.profile)
    if options.html:
        _check_page(options.html, file)
        report.to_html(options.html)
    return str(report)


def _compare(options: argparse.Namespace) -> str:
    if options.html:
        for path in (options.a, options.b):
            _check_page(options.html, _native.load_report(path)[1])
        _native.write_atomically(options.html, comparison_page(options.a, options.b))
    return _native.compare_reports(options.a, options.b)


def _onnx(options: argparse.Namespace) -> str:
    # The package needs an extra, which the other commands do without.
    from .onnx._command import size_model

    if options.html:
        _check_page(options.html, options.model, "model")
    summary, agrees = size_model(options)
    if not agrees:
        print(summary)
        raise ValueError("the values differ from onnxruntime's")
    return summary


def _dimension(text: str) -> tuple[str, int]:
    name, _, length = text.rpartition("=")
    if not name or not length.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a whole number, as in batch=4")
    return name, int(length)


def _add_onnx_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an ONNX file")
    add("--chip", default="ipu2", help="ipu1, ipu2 (the default), ipu21 or bow")
    add(
        "--dim",
        type=_dimension,
        action="append",
        default=[],
        metavar="NAME=N",
        help="set a symbolic dimension",
    )
    add("--precision", choices=["half", "fp8"], help="by default, the model keeps its types")
    add(
        "--partials",
        type=str.lower,
        choices=["float", "half"],
        default="float",
        help="the type of a half product's sums",
    )
    add(
        "--memory-proportion",
        type=float,
        default=0.6,
        metavar="X",
        help="the share of a tile that a product may use (0.6)",
    )
    add("--ipus", type=int, default=1, metavar="N", help="pipeline the model over N chips")
    add("--micro-batches", type=int, metavar="N", help="the batches in a pipeline's run (four for each chip)")
    add("--iterations", type=int, metavar="N", help="the turns of a Loop that depends on data")
    add("--largest", metavar="NAME", help="find the largest value of a dimension that fits")
    add("--check", action="store_true", help="compare the values with onnxruntime's, on random inputs")
    add("--html", type=Path, metavar="FILE", help="also write the full report")
    parser.set_defaults(command=_onnx)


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
    compare.add_argument("--html", type=Path, metavar="FILE", help="also write a page of what changed")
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

    _add_onnx_options(commands.add_parser("onnx", help="say whether an ONNX model fits, and how fast it is"))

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
