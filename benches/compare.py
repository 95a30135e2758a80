"""Times ipupy beside its peers, in turn within one run, and prints the medians of the ratios.

Arguments choose cases by a part of their name. It needs a release build, and an otherwise idle machine.
"""

import importlib
import sys
from pathlib import Path

from cases import CASES

if __name__ == "__main__":
    sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("", "examples")]
    for module in sorted(Path(__file__).with_name("cases").glob("[a-z]*.py")):
        importlib.import_module(f"cases.{module.stem}")
    print(f"{'case':<28}{'ours':>12}{'peer':>12}{'ratio':>8}{'target':>8}")
    for case in CASES:
        if len(sys.argv) == 1 or any(part in case.name for part in sys.argv[1:]):
            print(case.measure(), flush=True)
