"""Pieces of HTML that pages and notebooks share. Every user's name passes through `text`."""

import html
from collections.abc import Iterable, Sequence

from .._native import Finding, MemoryReport, Profile

LONGEST_NAME = 200


def shortened(name: str) -> str:
    """Cuts the middle out of a long name, since both its outermost Block and its own end say most."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def text(value: object) -> str:
    return html.escape(str(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, int) and not isinstance(value, bool):
            return f'<td style="text-align: right">{value:,}</td>'
        return f'<td style="text-align: left">{text(shortened(str(value)))}</td>'

    head = "".join(f'<th style="text-align: left">{text(heading)}</th>' for heading in headings)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def headline(report: Profile | MemoryReport) -> str:
    return text(str(report).partition("\n")[0])


def finding_list(report: Profile | MemoryReport) -> str:
    def item(finding: Finding) -> str:
        line = f" <code>{text(finding.source_line)}</code>" if finding.source_line else ""
        return f"<li><b>{text(finding.problem)}</b>{line}<br>{text(finding.cure)}</li>"

    items = "".join(map(item, report.findings))
    listed = f'<ol class="findings">{items}</ol>' if items else ""
    if isinstance(report, Profile) and any(step.tile_cycles is None for step in report.steps[:1]):
        return f'{listed}<p class="note">This older format lacks what most findings need.</p>'
    return listed or '<p class="all-clear">No findings: no cause of lost time or room stands out.</p>'
