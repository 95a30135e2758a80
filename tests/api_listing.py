"""Lists the public API of the installed package, as a description for each name.

A description is a kind and perhaps a detail, such as `method (tile, n=10)`. It holds only what a user can
observe, so it is the same whether the item is written in Python, written in Rust or generated.
"""

import dataclasses
import enum
import importlib
import inspect
import os
import pkgutil
import re
import subprocess
import sys

import ipupy as ipu

OPERATORS = ["add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow"]
OPERATORS += ["lshift", "rshift", "and", "or", "xor"]
PROTOCOLS = ["abs", "neg", "invert", "eq", "call", "enter", "exit"]
PROTOCOLS += ["len", "iter", "next", "contains", "getitem", "setitem", "class_getitem"]
SPECIAL_METHODS = {f"__{name}__" for name in [*PROTOCOLS, *OPERATORS, *(f"r{name}" for name in OPERATORS)]}
COMPARISONS = {"__lt__", "__le__", "__gt__", "__ge__", "__ne__"}


def list_api(known=()):
    """Where it is unclear whether a name is public, such as a module's imports, those in `known` are."""
    names = ["ipupy", *(module.name for module in pkgutil.walk_packages(ipu.__path__, "ipupy."))]
    modules = [importlib.import_module(name) for name in names if "._" not in name]
    public = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in modules
        for name in public_names(module, known)
    }
    classes = {value for value in public.values() if inspect.isclass(value)}

    items = {module.__name__: "module" for module in modules} | dict(command_items(["ipupy"]))
    for path, value in public.items():
        if inspect.isclass(value):
            items.update(class_items(path, value, classes, known))
        elif not inspect.ismodule(value):
            items[path] = describe(value)
    return items


def public_names(module, known):
    if hasattr(module, "__all__"):
        return module.__all__
    annotated = inspect.get_annotations(module)

    def is_own(name, value):
        is_constant = name in annotated or (name.isupper() and name != "TYPE_CHECKING")
        is_defined_here = getattr(value, "__module__", None) == module.__name__
        return is_constant or is_defined_here or f"{module.__name__}.{name}" in known

    return [name for name, value in vars(module).items() if name[0] != "_" and is_own(name, value)]


def class_items(path, cls, public_classes, known):
    # Calling an enum looks up a member, with a signature that depends on the version of Python.
    yield path, "class" if issubclass(cls, enum.Enum) else f"class {signature(cls)}".rstrip()
    own = [base for base in cls.__mro__ if base is cls or base.__module__.startswith("ipupy")]
    # A base class of ours that no user can import is a private detail.
    bases = [base for base in cls.__mro__[1:-1] if base not in own or base in public_classes]
    if bases:
        yield f"{path}.__bases__", "classes " + " ".join(sorted(base.__name__ for base in bases))
    if cls.__hash__ is not None:
        yield f"{path}.__hash__", "special"

    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]}
    for name in names.union(dynamic_attributes(cls)):
        if name in SPECIAL_METHODS:
            yield f"{path}.{name}", "special"
        elif name in COMPARISONS:
            # A Rust class that has == seems to have all of these, even if they raise.
            if inspect.isfunction(getattr(cls, name)) or f"{path}.{name}" in known:
                yield f"{path}.{name}", "special"
        elif name[0] != "_":
            yield f"{path}.{name}", describe_member(cls, name)


def dynamic_attributes(cls):
    """A model and a target look up their attributes by name, so only an instance lists them."""
    model = ipu.IPUModel()
    return (
        dir(model) if cls is ipu.IPUModel else dir(model.create_device().target) if cls is ipu.Target else []
    )


def describe_member(cls, name):
    member = inspect.getattr_static(cls, name, None)
    if issubclass(cls, enum.Enum) and name in cls.__members__:
        return describe(cls[name])
    if isinstance(member, staticmethod | classmethod) or type(member).__name__ == "classmethod_descriptor":
        return describe(getattr(cls, name))
    if callable(member):
        return f"method {signature(member, skip=1)}"
    return "attribute"


def describe(value):
    if callable(value):
        return f"function {signature(value)}"
    # The strings among the constants are the version and type aliases, whose text may change.
    return f"constant {expression(value)}" if isinstance(value, int | float | enum.Enum) else "attribute"


def expression(value):
    """Python source for a constant or a default."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}({value.value!r})"
    if dataclasses.is_dataclass(value):
        # A field that is left at its default is omitted, so that the class can gain fields.
        fields = [(field, getattr(value, field.name)) for field in dataclasses.fields(value)]
        given = [f"{field.name}={expression(held)}" for field, held in fields if held != field.default]
        return f"{type(value).__name__}({', '.join(given)})"
    return repr(value)


class Source(str):
    """Text that a signature prints without quotes."""

    __repr__ = str.__str__


def signature(function, skip=0):
    """The parameters without their annotations. It is empty for a class that a user cannot construct."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[skip:]
    except ValueError:
        if inspect.isclass(function):
            return ""
        raise
    plain = [
        p.replace(
            annotation=p.empty, default=p.empty if p.default is p.empty else Source(expression(p.default))
        )
        for p in parameters
    ]
    return str(inspect.Signature(plain))


def command_items(words):
    """A command, its flags and its subcommands, as its --help gives them."""
    # So wide a terminal keeps the usage on one line.
    environment = os.environ | {"COLUMNS": "10000", "NO_COLOR": "1"}
    text = subprocess.check_output([sys.executable, "-m", *words, "--help"], env=environment, text=True)
    path = " ".join(words)
    usage = text.splitlines()[0].removeprefix(f"usage: {path}")

    for entry in re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE):
        # An entry is `-o FILE, --out FILE` or, from Python 3.13, `-o, --out FILE`.
        spellings = entry.split(", ")
        values = spellings[-1].partition(" ")[2]
        for spelling in spellings:
            yield f"{path} {spelling.split()[0]}", f"flag {command_signature(values)}"

    yield path, f"command {command_signature(usage)}"
    if usage.endswith(" ..."):
        for subcommand in re.findall(r"^    ([a-z][\w-]*)", text, re.MULTILINE):
            yield from command_items([*words, subcommand])


def command_signature(usage):
    """A usage as a signature, so that the same rules apply: `[-h] --to X A [B]` is `(A, B=..., /, *, to)`."""
    # Optional flags have items of their own. Their values can have one level of brackets.
    usage = re.sub(r"\[-(?:[^][]|\[[^]]*\])*\]", "", usage)
    required_flag = r"(?<!\S)--?([\w-]+)(?: [^-\s]\S*)?"
    flags = [flag.replace("-", "_") for flag in re.findall(required_flag, usage)]
    positional, rest = [], ["*"] if flags else []
    for word in re.findall(r"\[[^]]*\]|\S+", re.sub(required_flag, "", usage)):
        if "..." in word:
            rest = ["*rest"]
        else:
            positional.append(re.search(r"\w+", word)[0] + ("=..." if word[0] == "[" else ""))
    return f"({', '.join(positional + ['/'] * bool(positional) + rest + flags)})"
