"""Writes what follows from the operators' records in the core: Python's functions and C++'s names.

`make operators` runs it, and tests/test_operator_records.py fails while its output is out of date.
"""

import ast
import textwrap
from pathlib import Path

from ipupy import _native

ROOT = Path(__file__).parent.parent
PYTHON_MARK = "# The rest is generated from the operators' records by `make operators`. Do not edit it.\n"
# Callers pass these operands by names that differ from the record's.
STEP_PARAMETERS = {"relu_grad": ["a", "b"]}
# The enumerators of `popops::expr` that are not the record's name in capitals.
CPP_ENUMERATORS = {
    "abs": "ABSOLUTE",
    "div": "DIVIDE",
    "eq": "EQUAL",
    "exp": "EXPONENT",
    "exp2": "EXPONENT2",
    "expm1": "EXPONENT_MINUS_ONE",
    "gt": "GREATER_THAN",
    "gteq": "GREATER_THAN_EQUAL",
    "inv": "INVERSE",
    "log": "LOGARITHM",
    "log1p": "LOGARITHM_ONE_PLUS",
    "lt": "LESS_THAN",
    "lteq": "LESS_THAN_EQUAL",
    "max": "MAXIMUM",
    "min": "MINIMUM",
    "mul": "MULTIPLY",
    "neg": "NEGATE",
    "neq": "NOT_EQUAL",
    "pow": "POWER",
    "rem": "REMAINDER",
    "sub": "SUBTRACT",
}
CPP_HEAD = """\
// The names of the element-wise operators in popops, as lists that apply a macro to each.
// `make operators` generates this file from the operators' records. Do not edit it.
#pragma once

// clang-format off
"""


def parameters(operands):
    return ", ".join(f"{operand}: Operand" for operand in operands)


def expression_function(record):
    name, operands = record["name"], record["operands"]
    return (
        f"def {name}({parameters(operands)}) -> Expr:\n"
        f'    """{record["doc"]}"""\n'
        f'    return _apply("{name}", {", ".join(operands)})\n'
    )


def step_function(record):
    name = record["name"]
    operands = STEP_PARAMETERS.get(name, record["operands"])
    options = f'out: Tensor | None = None, name: str = "{name}"'
    return (
        f"def {name}(graph: Graph, {parameters(operands)}, prog: Sequence, *, {options}) -> Tensor:\n"
        f'    """{record["doc"]}"""\n'
        f"    return map(graph, expr.{name}, [{', '.join(operands)}], prog, out=out, name=name)\n"
    )


def exports(head, records):
    """`__all__`, which has the operators and all that the module takes from its private files."""
    imports = [node for node in ast.parse(head).body if isinstance(node, ast.ImportFrom)]
    others = [
        alias.name
        for node in imports
        if node.level == 1 and (node.module or "").startswith("_")
        for alias in node.names
    ]
    names = sorted(["ReduceOp", "expr", *others, *(record["name"] for record in records)])
    listed = textwrap.fill(", ".join(f'"{name}"' for name in names) + ",", 106)
    return f"__all__ = [\n{textwrap.indent(listed, '    ')}\n]\n"


def module(head, parts):
    # RUF100 would object to the exemption in a file that happens to have no long line.
    return head + PYTHON_MARK + "# fmt: off\n# ruff: noqa: E501, RUF100\n\n" + "\n".join(parts)


def cpp_names(records):
    """For each number of operands: the enumerators, the classes of `popops::expr` and the functions of
    `popops`.
    """
    macros = []
    for arity, kind in enumerate(["UNARY", "BINARY", "TERNARY"], 1):
        lists = {"OPERATORS": [], "CLASSES": [], "FUNCTIONS": []}
        for record in records:
            name, function, cpp_class = record["name"], record["cpp_function"], record["cpp_class"]
            if len(record["operands"]) != arity or not (function or cpp_class):
                continue
            enumerator = CPP_ENUMERATORS.get(name, name.upper())
            lists["OPERATORS"].append(f'{enumerator}, "{name}"')
            if cpp_class:
                lists["CLASSES"].append(f"{cpp_class}, {enumerator}")
            if function and function.startswith("popops::"):
                lists["FUNCTIONS"].append(f"{function.removeprefix('popops::')}, {enumerator}")
        for suffix, entries in lists.items():
            lines = [f"#define IPUPY_{kind}_{suffix}(X)", *(f"  X({entry})" for entry in entries)]
            macros.append(" \\\n".join(lines) + "\n")
    return CPP_HEAD + "\n".join(macros)


def generated_files(records):
    """The text that each file should have, by its path."""
    records = sorted(records, key=lambda record: record["name"])
    steps, expressions = ROOT / "python/ipupy/ops/__init__.py", ROOT / "python/ipupy/ops/expr.py"
    heads = {
        path: path.read_text(encoding="utf-8").partition(PYTHON_MARK)[0] for path in (steps, expressions)
    }
    return {
        steps: module(heads[steps], [exports(heads[steps], records), *map(step_function, records)]),
        expressions: module(heads[expressions], map(expression_function, records)),
        ROOT / "crates/ipu-c/sdk/include/ipupy/poplibs/operator_names.hpp": cpp_names(records),
    }


if __name__ == "__main__":
    for path, text in generated_files(_native.operators()).items():
        path.write_text(text, encoding="utf-8")
