"""Compares the Python API with its snapshot. Run as a script, it adds what is new and refuses all else."""

import ast
import sys
from pathlib import Path

from api_listing import list_api

SNAPSHOT = Path(__file__).with_name("released_api.txt")
HEADER = (
    "# The public API of ipupy. `make snapshot` adds to it. Users rely on each line, so do not edit one.\n"
)


def read(path=SNAPSHOT):
    lines = path.read_text(encoding="utf-8").splitlines()
    return dict(line.split(": ", 1) for line in lines if not line.startswith("#"))


def parse(signature):
    """The positional parameters and the keyword-only ones, each as (name, default), and the syntax tree."""
    tree = ast.parse(f"def f{signature}: ...").body[0].args
    positional = tree.posonlyargs + tree.args
    defaults = [None] * (len(positional) - len(tree.defaults)) + tree.defaults

    def pairs(parameters, defaults):
        return [(p.arg, d and ast.unparse(d)) for p, d in zip(parameters, defaults, strict=True)]

    return pairs(positional, defaults), pairs(tree.kwonlyargs, tree.kw_defaults), tree


def accepts_old_calls(old_signature, new_signature):
    """Whether every call that fitted the old signature fits the new one, and means the same."""
    old_positional, old_keywords, old = parse(old_signature)
    new_positional, new_keywords, new = parse(new_signature)
    if len(new_positional) < len(old_positional) or len(new.posonlyargs) > len(old.posonlyargs):
        return False
    if old.kwarg and not new.kwarg:
        return False
    # A new positional parameter would take the first of the arguments that *args took.
    if old.vararg and (not new.vararg or len(new_positional) > len(old_positional)):
        return False

    # The name of a positional-only parameter is no part of any call, so it may change.
    old_defaults = dict(old_keywords)
    for index, (name, default) in enumerate(old_positional):
        new_name, _ = new_positional[index]
        if new_name != name and index >= len(old.posonlyargs):
            return False
        old_defaults[new_name] = default

    new_defaults = dict(new_positional + new_keywords)
    if not old_defaults.keys() <= new_defaults.keys():
        return False
    return all(
        old_defaults[name] in (None, default) if name in old_defaults else default is not None
        for name, default in new_defaults.items()
    )


def is_compatible(old, new):
    """Whether code that was written for one description of an item works with another."""
    (old_kind, _, old_detail), (new_kind, _, new_detail) = old.partition(" "), new.partition(" ")
    if old_kind != new_kind:
        return False
    if not old_detail:
        return True
    if old_kind == "classes":
        return set(old_detail.split()) <= set(new_detail.split())
    if old_detail.startswith("(") and new_detail.startswith("("):
        return accepts_old_calls(old_detail, new_detail)
    return old_detail == new_detail


def breakages(snapshot, current):
    """A sentence for each item of the snapshot that has gone or has changed incompatibly."""
    return [
        f"{name} was `{old}`, and is " + (f"now `{current[name]}`" if name in current else "gone")
        for name, old in snapshot.items()
        if name not in current or not is_compatible(old, current[name])
    ]


def additions(snapshot, current):
    """The names of the items that are new, or that have grown compatibly."""
    return [
        name
        for name, new in current.items()
        if name not in snapshot or (new != snapshot[name] and is_compatible(snapshot[name], new))
    ]


def extend(path, current):
    """Writes the current API over the snapshot at `path`, unless it breaks something there."""
    snapshot = read(path)
    if broken := breakages(snapshot, current):
        sys.exit("\n".join(["The snapshot is unchanged, because users' code would break:", *broken]))
    lines = [f"{name}: {current[name]}\n" for name in sorted(current)]
    path.write_text(HEADER + "".join(lines), encoding="utf-8")
    print(f"Items added or extended in {path.name}: {len(additions(snapshot, current))}")


if __name__ == "__main__":
    extend(SNAPSHOT, list_api(read()))
