"""The command line."""

import argparse
import sys
from collections.abc import Sequence

from . import _native
from .errors import IpuError


def _codelets(options: argparse.Namespace) -> str:
    listing = _native.describe_codelets(
        options.file, [f"-D{each}" for each in options.define], options.include
    )
    return listing or "The file has no vertices. A template needs an explicit instantiation."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("ipupy", description="An open simulator of the Graphcore IPU.")
    parser.add_argument("--version", action="version", version=_native.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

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
