"""What is generated from the operators' records keeps up with them.

The API reference is generated from these files in turn, and test_api_page.py checks that.
"""

import runpy
from pathlib import Path

from ipupy import _native

GENERATOR = runpy.run_path(str(Path(__file__).parent.parent / "tools" / "generate_operators.py"))


def stale(records):
    files = GENERATOR["generated_files"](records)
    return sorted(path.name for path, text in files.items() if path.read_text(encoding="utf-8") != text)


def test_the_generated_files_are_up_to_date():
    assert stale(_native.operators()) == [], "run `make operators`"


def test_a_new_record_reaches_every_generated_file():
    hypot = {"name": "hypot", "operands": ["a", "b"], "doc": "The length.", "category": "Arithmetic"}
    hypot |= {"cpp_function": "popops::hypot", "cpp_class": "Hypot"}
    assert stale([*_native.operators(), hypot]) == ["__init__.py", "expr.py", "operator_names.hpp"]
