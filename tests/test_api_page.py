"""The API reference, and the manual's tables of options and commands, keep up with the public API."""

import enum
import inspect
import re
import runpy
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import ipupy as ipu
import pytest
from api_listing import command_items

ROOT = Path(__file__).parent.parent
GENERATOR = runpy.run_path(str(ROOT / "tools" / "generate_reference.py"))
PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
MODULES = GENERATOR["public_modules"]()
CLASSES = [value for value in map(vars(ipu).get, ipu.__all__) if inspect.isclass(value)]


def under(heading: str, page: str = PAGE) -> str:
    """The text from `heading` to the next one of the same or a higher level."""
    level = heading.index(" ")
    return re.split(rf"\n#{{1,{level}}} ", page.split(f"\n{heading}\n")[1])[0]


def missing(names: Iterable[str], text: str) -> list[str]:
    """The public names that are not set as code in `text`. Prose and longer names do not count."""
    code = re.findall(r"```py\n(.*?)```|`([^`\n]+)`", text, re.DOTALL)
    listed = set(re.findall(r"\w+", " ".join(block or span for block, span in code)))
    return [name for name in names if not re.match(r"_[^_]", name) and name not in listed]


def test_the_reference_is_up_to_date() -> None:
    # Comparing lines keeps the report of a difference short.
    assert GENERATOR["reference"]().splitlines() == PAGE.splitlines(), "run `make pages`"


def test_a_new_function_reaches_the_reference(monkeypatch: pytest.MonkeyPatch) -> None:
    def hypot(a: ipu.Tensor, /, b: "ipu.Tensor", *, name: str = "hypot") -> ipu.Tensor:
        """The length."""
        raise NotImplementedError

    monkeypatch.setattr(ipu.ops, "hypot", hypot, raising=False)
    monkeypatch.setattr(ipu.ops, "__all__", [*ipu.ops.__all__, "hypot"])
    entry = under("### `ops.hypot`", GENERATOR["reference"]())
    assert "hypot(a: ipu.Tensor, /, b: ipu.Tensor, *, name: str = 'hypot') -> ipu.Tensor\n" in entry
    assert "The length." in entry


def test_every_module_is_covered() -> None:
    assert {ipu, ipu.ops, ipu.ops.expr, ipu.gcl, ipu.errors} <= set(MODULES)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_exported_name_is_listed(module: ModuleType) -> None:
    functions_and_classes = inspect.getmembers(module, lambda value: hasattr(value, "__qualname__"))
    own = [name for name, value in functions_and_classes if value.__module__ == module.__name__]
    # Submodules have sections of their own.
    names = [name for name in getattr(module, "__all__", own) if getattr(module, name) not in MODULES]
    assert names
    assert missing(names, under(f"## `{module.__name__}`")) == []


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_every_member_of_a_class_is_listed(cls: type) -> None:
    foreign = {name for base in cls.__mro__[1:] if base not in CLASSES for name in dir(base)}
    members = cls.__members__ if issubclass(cls, enum.Enum) else set(dir(cls)) - foreign
    prefix = "errors." if cls.__module__ == "ipupy.errors" else ""
    entry = under(f"### `class {prefix}{cls.__name__}`")
    assert missing([name for name in members if not name.startswith("_")], entry) == []


def test_every_entry_has_a_description() -> None:
    entries = re.split(r"\n#{3,4} ", re.sub(r"```.*?```", "", PAGE, flags=re.DOTALL))[1:]
    assert [entry.strip() for entry in entries if "\n" not in entry.strip()] == []


def test_every_engine_option_is_explained() -> None:
    parameters = inspect.signature(ipu.Engine).parameters.values()
    options = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    assert options
    assert missing(options, under("### Engine options", (ROOT / "docs" / "programs.md").read_text())) == []


def test_every_command_is_listed() -> None:
    page = (ROOT / "docs" / "commands.md").read_text()
    commands = [path for path, kind in command_items(["ipupy"]) if kind.startswith("command")]
    assert [command for command in commands if f"`{command}" not in page] == []
