"""The tables, which read as well in a terminal as in Markdown, and their places in the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .plot import plot
from .rows import read_rows
from .scoring import KIND_TARGETS, STATISTICS, Result, is_miss, members, score

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "validation.md"
KINDS = ["hardware", "counted C++", "model cycles", "model memory", "layers", "networks"]


def table(header: Sequence[str], rows: Iterable[Sequence[str]], aligns: str) -> str:
    """`aligns` has < or > for each column."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    columns = list(zip(aligns, widths, strict=True))
    lines.insert(1, ["-" * (width - 1) + (":" if align == ">" else "-") for align, width in columns])
    cells = ([f"{cell:{a}{w}}" for cell, (a, w) in zip(line, columns, strict=True)] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def results_table(results: list[Result]) -> str:
    rows = [
        (
            r.row.id,
            r.row.chip,
            f"{r.ours:,.0f}",
            f"{r.published:,.0f}",
            f"{r.error:+.1%}",
            ", ".join(["held out"] * bool(r.row.held_out) + ["miss"] * is_miss(r)),
        )
        for r in results
    ]
    return table(("Row", "Chip", "Ours", "Published", "Error", "Verdict"), rows, "<<>>><")


def scores_table(results: list[Result]) -> str:
    rows = []
    for each in score(results):
        form = ".2f" if each.statistic == "worst factor" else ".1%"
        figures = f"{each.value:{form}}", f"{each.target:{form}}"
        verdict = "met" if each.value <= each.target else "missed"
        rows.append((each.group, str(each.rows), each.statistic, *figures, verdict))
    return table(("Group", "Rows", "Error", "Ours", "Target", "Verdict"), rows, "<><>><")


def errors(results: list[Result]) -> list[str]:
    """The number of rows, their median error, and the error that nine in ten are within."""
    if not results:
        return ["0", "", ""]
    return [
        str(len(results)),
        *(f"{STATISTICS[name](results):.0%}" for name in ("median", "90th percentile")),
    ]


def kinds_table(results: list[Result]) -> str:
    groups = {
        kind: [r for r in results if r.row.kind == kind] for kind in sorted({r.row.kind for r in results})
    }
    groups["All hardware"] = [r for r in results if r.row.on_hardware and not r.counted]
    rows = []
    for kind, group in groups.items():
        held_out, fitted = ([r for r in group if bool(r.row.held_out) == wanted] for wanted in (True, False))
        target = ", ".join(f"{bound:.0%}" for bound in KIND_TARGETS.get(kind, ()) if bound)
        rows.append((kind, *errors(held_out), *errors(fitted), target))
    header = "Kind of work", "Held out", "Median", "Nine in ten", "Fitted", "Median", "Nine in ten", "Target"
    return table(header, rows, "<>>>>>><")


def left_out_table() -> str:
    by_reason: dict[str, list[str]] = {}
    for row in read_rows():
        if row.left_out:
            by_reason.setdefault(row.left_out, []).append(f"`{row.id}`")
    lines = [f"| {', '.join(ids)} | {reason} |" for reason, ids in by_reason.items()]
    return "\n".join(["| Rows | Why |", "|---|---|", *lines])


def tables(results: list[Result]) -> dict[str, str]:
    parts = {kind: results_table(members(kind, results)) for kind in KINDS}
    summary = f"{len(results)} of {len(read_rows())} published rows are re-created."
    return parts | {"kinds": kinds_table(results), "scores": f"{summary}\n\n{scores_table(results)}"}


def updated(results: list[Result]) -> str:
    """The page, with what lies between its markers replaced, and its prose kept."""
    parts = tables(results) | {"left out": left_out_table()}
    return re.sub(
        r"<!-- generated: (.+?) -->.*?<!-- end -->",
        lambda found: f"<!-- generated: {found[1]} -->\n\n{parts[found[1]]}\n\n<!-- end -->",
        PAGE.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


def write(results: list[Result]) -> None:
    PAGE.write_text(updated(results), encoding="utf-8")
    (DOCS / "validation.svg").write_text(plot(results), encoding="utf-8")
