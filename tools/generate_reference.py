"""Writes the API reference, docs/api.md, from the installed package.

Names and docstrings come from the package as it is imported. Signatures come from its source, and those
of the native module from its stub. `make pages` runs this file, and tests/test_api_page.py fails while the
page is stale.
"""

import ast
import enum
import functools
import importlib
import inspect
import itertools
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import ipupy
from ipupy import _native

PAGE = Path(__file__).parent.parent / "docs/api.md"
HEAD = """\
<!-- `make pages` generates this page from the docstrings. Do not edit it. -->

# API reference

This page gives every public name of the Python package, with its signature and its docstring. The
[commands](commands.md) and the [Rust API](rust.md) have pages of their own, and
[Coming from Poplar](poplar.md) finds a name from its C++ one.

In the signatures, a `TypeLike` is a `Type`, a NumPy dtype or a type's name.
An `Operand` is a `Tensor`, an `Expr` or a number."""
WIDTH = 88
STUB = ast.parse(Path(ipupy.__file__).with_name("_native.pyi").read_text(encoding="utf-8"))
STUB_DEFINITIONS = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
# What to write in place of the stub's private names for types.
ALIASES = {"_Sequence": "abc.Sequence", "SupportsIndex": "int"} | {
    ast.unparse(node.target): ast.unparse(node.value)
    for node in STUB.body
    if isinstance(node, ast.AnnAssign) and node.value
}


def is_public(name: str) -> bool:
    return not name.startswith("_")


def public_modules() -> list[ModuleType]:
    names = [module.name for module in pkgutil.walk_packages(ipupy.__path__, "ipupy.")]
    ordered = sorted(names, key=lambda name: (not name.startswith("ipupy.ops"), name))
    return [ipupy, *(importlib.import_module(name) for name in ordered if "._" not in name)]


def public_names(module: ModuleType) -> list[str]:
    if hasattr(module, "__all__"):
        return list(module.__all__)
    own = [
        name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
    ]
    return list(filter(is_public, own))


@functools.cache
def definition(value: Any) -> Any:
    """The syntax tree of a class or a function."""
    if getattr(_native, value.__name__, None) is value:
        return STUB_DEFINITIONS[value.__name__]
    file = Path(inspect.getfile(value))
    if inspect.isclass(value) and file.name == "__init__.py":
        # A class may give its public package as its `__module__`, although a private file defines it.
        trees = [ast.parse(path.read_text(encoding="utf-8")) for path in sorted(file.parent.glob("*.py"))]
        return next(
            node for tree in trees for node in tree.body if getattr(node, "name", "") == value.__name__
        )
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def class_body(cls: type) -> dict[str, Any]:
    """The functions and annotated attributes of a class, with those that it inherits from private ones."""
    statements = []
    for base in definition(cls).bases:
        if not is_public(name := ast.unparse(base)) and name in STUB_DEFINITIONS:
            statements += STUB_DEFINITIONS[name].body
    body: dict[str, Any] = {}
    for node in statements + definition(cls).body:
        if isinstance(node, ast.FunctionDef):
            body[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            body[ast.unparse(node.target)] = node
    return body


def source(node: ast.AST) -> str:
    """Source text, without the stub's private aliases, and without the quotes of a forward reference."""
    text = ast.unparse(node)
    while (expanded := re.sub(r"\w+", lambda word: ALIASES.get(word[0], word[0]), text)) != text:
        text = expanded
    return re.sub(r"(^|: )'([^']*)'", r"\1\2", text)


def parameters(function: ast.FunctionDef) -> list[str]:
    def parameter(argument: ast.arg, default: ast.expr | None) -> str:
        return source(argument) + (f" = {ast.unparse(default)}" if default else "")

    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    listed = list(map(parameter, positional, defaults))
    if given.posonlyargs:
        listed.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        listed.append("*" + (source(given.vararg) if given.vararg else ""))
    listed += map(parameter, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        listed.append("**" + source(given.kwarg))
    return [each for each in listed if each not in ("self", "cls")]


def call(name: str, listed: list[str], returns: ast.expr | None = None) -> str:
    """A signature as a block of code, which is wrapped between its parameters if it is long."""
    result = f" -> {source(returns)}" if returns else ""
    text = f"{name}({', '.join(listed)}){result}"
    if len(text) > WIDTH:
        lines = ["   "]
        for each in listed:
            if len(lines[-1]) + len(each) + 2 > WIDTH and lines[-1].strip():
                lines.append("   ")
            lines[-1] += f" {each},"
        text = "\n".join([f"{name}(", *lines, f"){result}"])
    # The tests run every block that is marked "python", and a signature is no program.
    return f"```py\n{text}\n```"


def docstring(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    return re.sub(r"^>>> .*(?:\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE)


def function_entry(heading: str, name: str, value: Any, node: ast.FunctionDef) -> list[str]:
    is_property = any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
    if is_property and node.returns:
        return [heading, f"```py\n{name}: {source(node.returns)}\n```", docstring(value)]
    return [heading, call(name, parameters(node), node.returns), docstring(value)]


def class_entry(title: str, cls: type) -> Iterator[str]:
    body = class_body(cls)
    fields = {
        name: node for name, node in body.items() if isinstance(node, ast.AnnAssign) and is_public(name)
    }
    is_record = hasattr(cls, "__dataclass_fields__") or hasattr(cls, "_fields")

    yield f"### `{title}`"
    if constructor := body.get("__new__") or body.get("__init__"):
        yield call(cls.__name__, parameters(constructor))
    elif is_record:
        yield call(cls.__name__, list(map(source, fields.values())))
    yield docstring(cls)
    if bases := [base for base in cls.__bases__ if issubclass(base, BaseException | ipupy.Program)]:
        yield f"It derives from {' and '.join(f'`{base.__name__}`' for base in bases)}."
    if issubclass(cls, enum.Enum):
        yield "Its members are " + ", ".join(f"`{name}`" for name in cls.__members__) + "."
    if fields and not is_record:
        yield "It has these attributes:\n\n```py\n" + "\n".join(map(source, fields.values())) + "\n```"
    for field, following in itertools.pairwise(definition(cls).body):
        if field in fields.values() and isinstance(following, ast.Expr):
            yield f"`{ast.unparse(field.target)}`: {inspect.cleandoc(ast.literal_eval(following.value))}"
    for name, node in sorted(body.items()):
        if is_public(name) and isinstance(node, ast.FunctionDef):
            yield from function_entry(f"#### `{cls.__name__}.{name}`", name, getattr(cls, name), node)


def link(title: str, text: str) -> str:
    anchor = re.sub(r"[^\w ]", "", title).replace(" ", "-").lower()
    return f"[`{text}`](#{anchor})"


def module_section(module: ModuleType) -> Iterator[str]:
    values = {name: getattr(module, name) for name in sorted(public_names(module), key=str.lower)}
    prefix = "" if module is ipupy else module.__name__.rpartition(".")[2] + "."
    errors = [name for name in values if module is ipupy and name in public_names(ipupy.errors)]
    entries = {name: value for name, value in values.items() if callable(value) and name not in errors}
    constants = [
        name for name, value in values.items() if not callable(value) and not inspect.ismodule(value)
    ]

    categories = {record["name"]: record["category"] for record in _native.operators()}
    groups: dict[str, list[str]] = {}
    for name, value in entries.items():
        if module in (ipupy.ops, ipupy.ops.expr) and name in categories:
            group = f"Element-wise: {categories[name].lower()}"
        else:
            group = "Classes" if inspect.isclass(value) else "Functions"
        groups.setdefault(group, []).append(link(title_of(prefix, name, value), name))
    groups["Errors"] = [link(f"class errors.{name}", name) for name in errors]
    groups["Constants"] = [f"`{name}`" for name in constants]

    yield f"## `{module.__name__}`"
    yield docstring(module)
    rows = [f"| {group} | {', '.join(names)} |" for group, names in sorted(groups.items()) if names]
    yield "\n".join(["| Kind | Names |", "|---|---|", *rows])
    for name, value in entries.items():
        title = title_of(prefix, name, value)
        if inspect.isclass(value):
            yield from class_entry(title, value)
        else:
            yield from function_entry(f"### `{title}`", name, value, definition(value))


def title_of(prefix: str, name: str, value: Any) -> str:
    """A heading. Anchors ignore case, so the word "class" keeps those of `Vertex` and `vertex` apart."""
    return f"class {prefix}{name}" if inspect.isclass(value) else prefix + name


def reference() -> str:
    parts = [HEAD, *(part for module in public_modules() for part in module_section(module))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
