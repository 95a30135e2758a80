"""The HTML report: one file that works offline. It reads a profile's saved form."""

import html
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import MemoryReport, Profile

try:
    import plotly.graph_objects as go
    from plotly.offline import get_plotlyjs
except ImportError as error:
    raise ImportError("an HTML report needs plotly: install ipupy[report]") from error

# More than a screen has pixels for would only make the page large and slow.
_MOST_POINTS = 1500
_MOST_ROWS = 40
_LONGEST_NAME = 200
_COLOURS = {
    "compute": "#d1495b",
    "copy": "#ed9b6b",
    "exchange": "#30638e",
    "global_exchange": "#6a4c93",
    "host_exchange": "#00798c",
    "sync": "#edc655",
}
_STYLE = """
body { font: 14px system-ui, sans-serif; margin: 1.5em auto; max-width: 1150px; color: #222 }
h2 { margin: 1.2em 0 .2em } p { color: #555; margin: .3em 0 }
table { border-collapse: collapse; width: 100% } th { text-align: left; border-bottom: 1px solid #999 }
td, th { padding: 2px 10px 2px 0 } tr:nth-child(even) { background: #f6f6f6 }
"""


def _text(name: str) -> str:
    """A user's name, safe in a page and in plotly's own markup."""
    return html.escape(name[:_LONGEST_NAME], quote=False)


def _figure(traces: list[Any], height: int, **layout: Any) -> str:
    margin = {"l": 60, "r": 10, "t": 30, "b": 40}
    figure = go.Figure(traces, {"template": "simple_white", "height": height, "margin": margin, **layout})
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"displaylogo": False}))


def _table(headings: list[str], rows: list[list[str]]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    more = f"<p>and {len(rows) - _MOST_ROWS:,} more</p>" if len(rows) > _MOST_ROWS else ""
    body = "".join(row("td", cells) for cells in rows[:_MOST_ROWS])
    return f"<table>{row('th', headings)}{body}</table>{more}"


def _highest(values: NDArray[Any]) -> NDArray[np.intp]:
    """The index of the highest value in each of a bounded number of stretches."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), _MOST_POINTS) or 1)
    return np.array([stretch[values[stretch].argmax()] for stretch in stretches if stretch.size], np.intp)


def _stacked(series: dict[str, NDArray[np.int64]], tiles: NDArray[np.intp]) -> list[Any]:
    style = {"stackgroup": "all", "mode": "lines" if len(tiles) > 1 else "markers", "line_width": 0}
    return [
        go.Scatter(x=tiles, y=values[tiles], name=name, line_color=_COLOURS.get(name), **style)
        for name, values in series.items()
        if values.any()
    ]


def _timeline(saved: dict[str, Any]) -> str:
    steps, spans = saved["steps"], saved["timeline"]
    cycles = np.array([span["cycles"] for span in spans], float)
    starts = np.array([span["start"] for span in spans], float)
    waits = np.array([span["sync"] for span in spans], float)
    shown = np.sort(np.argsort(-cycles)[: 2 * _MOST_POINTS])

    def ipus(span: dict[str, int]) -> str:
        first, last = span["first_ipu"], span["first_ipu"] + span["num_ipus"] - 1
        return f"IPU {first}" if first == last else f"IPUs {first} to {last}"

    def lane(kind: str, own: list[int], lengths: NDArray[np.float64]) -> Any:
        labels = [
            f"{_text(steps[spans[i]['step']]['name'])}, {spans[i]['count']:,} times on {ipus(spans[i])}"
            for i in own
        ]
        style = {"orientation": "h", "marker_color": _COLOURS[kind], "name": kind}
        return go.Bar(x=lengths[own], base=starts[own], y=[kind] * len(own), hovertext=labels, **style)

    traces = [lane("sync", [i for i in shown if waits[i]], waits)]
    for kind in _COLOURS:
        own = [i for i in shown if steps[spans[i]["step"]]["kind"] == kind]
        if own and kind != "sync":
            traces.append(lane(kind, own, cycles))
    return _figure(traces, 190, barmode="overlay", showlegend=False, xaxis_title="cycles")


def _traffic(entries: list[list[int]], unit: str, scale: float = 1) -> str:
    if not entries:
        return f"<p>No data passes between {unit}s.</p>"
    senders, receivers, amounts = np.array(entries, float).T
    matrix = np.zeros((int(max(senders.max(), receivers.max())) + 1,) * 2)
    matrix[senders.astype(int), receivers.astype(int)] = amounts
    axis = np.ceil(np.arange(len(matrix)) * scale)
    heatmap = go.Heatmap(z=matrix, x=axis, y=axis, colorscale="Blues", colorbar_title="bytes")
    return _figure([heatmap], 420, width=540, xaxis_title=f"to {unit}", yaxis_title=f"from {unit}")


def _time_sections(profile: Profile, saved: dict[str, Any]) -> list[str]:
    total, ranked = max(profile.total_cycles, 1), sorted(profile.steps, key=lambda step: -step.cycles)
    rows = [
        [
            s.name,
            s.kind,
            f"{s.count:,}",
            f"{s.cycles:,}",
            f"{s.cycles / total:.1%}",
            f"{s.balance:.0%}",
            s.estimate_source,
            ", ".join(s.source_lines),
        ]
        for s in ranked
    ]
    cycles = profile.tile_cycles
    tiles = len(cycles["sync"])
    return [
        f"<p>{_text(str(profile).splitlines()[0])}</p>",
        "<h2>Timeline</h2><p>In the order of the program's text, with all executions of a step together.</p>",
        _timeline(saved),
        "<h2>Steps</h2>",
        _table(["step", "kind", "count", "cycles", "share", "balance", "estimate", "source"], rows),
        "<h2>Cycles by tile</h2>",
        _figure(_stacked(cycles, _highest(cycles["compute"])), 230, xaxis_title="tile", yaxis_title="cycles"),
        '<h2>Traffic</h2><div style="display: flex">',
        _traffic(saved["tile_traffic"], "tile", max(tiles / saved["traffic_bins"], 1)),
        _traffic(saved["ipu_traffic"], "IPU"),
        "</div>",
    ]


def _memory_sections(memory: MemoryReport, saved: dict[str, Any]) -> list[str]:
    peak, fullest = memory.peak_bytes, int(memory.peak_bytes.argmax())
    by_tile = _stacked(memory.by_category, _highest(peak))
    if saved["capacity"]:
        by_tile.append(
            go.Scatter(
                x=[0, len(peak)],
                y=[saved["capacity"]] * 2,
                name="limit",
                mode="lines",
                line={"color": "black", "dash": "dash"},
            )
        )
    live = (
        np.array([moment["live_bytes"] for moment in saved["moments"]], float)
        + memory.always_live_bytes.sum()
    )
    moments = _highest(live)
    names = [_text(saved["moments"][moment]["name"]) for moment in moments]
    sizes = [sum(size for _, size in footprint) for footprint in saved["footprints"]]
    largest = sorted(saved["residents"], key=lambda resident: -sizes[resident["footprint"]])[:12]

    def when(ranges: list[dict[str, int]] | None) -> str:
        return "always" if not ranges else f"steps {ranges[0]['start']:,} to {ranges[-1]['end']:,}"

    return [
        f"<h2>Memory by tile</h2><p>{_text(str(memory).splitlines()[0])}</p>",
        _figure(by_tile, 260, xaxis_title="tile", yaxis_title="bytes"),
        _table(
            [f"largest on tile {fullest}", "bytes"],
            [[name, f"{size:,}"] for name, size in memory.largest(fullest)],
        ),
        "<h2>Live memory over the program</h2>",
        _figure(
            [go.Scatter(x=moments, y=live[moments], hovertext=names, line_shape="hv", fill="tozeroy")],
            230,
            xaxis_title="step",
            yaxis_title="bytes on all tiles",
        ),
        _table(
            ["largest in all", "bytes", "live"],
            [[each["name"], f"{sizes[each['footprint']]:,}", when(each["live"])] for each in largest],
        ),
    ]


def page(report: Profile | MemoryReport) -> str:
    saved = json.loads(report._to_json())["contents"]
    if isinstance(report, Profile):
        sections = _time_sections(report, saved) + _memory_sections(report.memory, saved["memory"])
    else:
        sections = _memory_sections(report, saved)
    head = '<meta charset="utf-8"><title>ipupy report</title>'
    head += f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script>"
    body = f"<h1>ipupy report</h1>{''.join(sections)}"
    return f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>"
