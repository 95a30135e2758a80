"""The HTML pages. Each is one file that works offline."""

import base64
import json
import zlib
from importlib import resources
from pathlib import Path
from string import Template

from .._native import MemoryReport, Profile, comparison_rows, load_report
from .data import Json, report_data
from .markup import finding_list, headline, shortened, text

_MOST_COMPARED_STEPS = 50_000


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _page(name: str, scripts: list[str], data: object, **parts: str) -> str:
    """The data is compressed and in base 64, so no name in it can be taken for markup."""
    packed = zlib.compress(json.dumps(data, separators=(",", ":")).encode())
    return Template(_asset("page.html")).substitute(
        title=f"ipupy {name}",
        style=_asset("style.css"),
        body=Template(_asset(f"{name}.html")).substitute(parts),
        data=base64.b64encode(packed).decode(),
        script="\n".join(_asset(f"{script}.js") for script in ["common", "table", *scripts, name]),
    )


def report_page(report: Profile | MemoryReport) -> str:
    return _page(
        "report",
        ["tiles", "die", "timeline", "charts"],
        report_data(report),
        headline=headline(report),
        findings=finding_list(report),
        summary=text(report),
    )


def _size_of_change(row: Json) -> float:
    return float(abs(row["after"] - row["before"]))


def comparison_page(a: Path, b: Path) -> str:
    rows = [
        {"name": shortened(name), "before": before, "after": after, "is_step": is_step, "source": line or ""}
        for name, before, after, is_step, line in comparison_rows(a, b)
    ]
    steps = sorted((row for row in rows if row["is_step"]), key=_size_of_change, reverse=True)
    data = {
        "totals": [row for row in rows if not row["is_step"]],
        "steps": steps[:_MOST_COMPARED_STEPS],
        "num_steps": len(steps),
    }
    parts = {}
    for side, path in (("a", a), ("b", b)):
        report, file = load_report(path)
        parts[f"file_{side}"] = text(file)
        parts[f"headline_{side}"] = headline(report)
        parts[f"findings_{side}"] = finding_list(report)
    return _page("comparison", [], data, **parts)
