"""What Jupyter shows for a Target, a Graph, a Profile and a MemoryReport."""

import json
import math

from .._native import Graph, MemoryReport, Profile, Target, describe_graph
from . import die
from .markup import finding_list, headline, table, text

_MOST_ROWS = 10


def _table_of_first(headings: list[str], rows: list[list[object]]) -> str:
    more = f"<p>and {len(rows) - _MOST_ROWS:,} more</p>" if len(rows) > _MOST_ROWS else ""
    return table(headings, rows[:_MOST_ROWS]) + more if rows else ""


def report_html(report: Profile | MemoryReport) -> str:
    chip, num_ipus = die.chip_of(json.loads(report._to_json())["contents"])
    memory = report.memory if isinstance(report, Profile) else report
    fullest = int(memory.peak_bytes.argmax())
    caption = f"Memory: at most {memory.peak_bytes[fullest]:,} bytes, on tile {fullest}"
    maps = die.figure(memory.peak_bytes, chip, num_ipus, caption)
    rows: list[list[object]]
    if isinstance(report, Profile):
        work = report.total_cycles - report.tile_cycles["sync"]
        caption = f"Work: at most {work.max():,} cycles, on tile {work.argmax()}"
        maps = die.figure(work, chip, num_ipus, caption) + maps
        headings = ["step", "kind", "count", "cycles", "balance", "source line"]
        rows = [
            [step.name, step.kind, step.count, step.cycles, f"{step.balance:.0%}", step.source_line or ""]
            for step in sorted(report.steps, key=lambda step: -step.cycles)
        ]
    else:
        headings = [f"largest on tile {fullest}", "bytes"]
        rows = [list(entry) for entry in memory.largest(fullest, _MOST_ROWS)]
    parts = [f"<p>{headline(report)}</p>", finding_list(report), maps]
    return f"<div>{''.join(parts)}{_table_of_first(headings, rows)}</div>"


def target_html(target: Target) -> str:
    rows: list[list[object]] = [
        ["IPUs", target.num_ipus],
        ["tiles on each IPU", target.tiles_per_ipu],
        ["workers on each tile", target.num_worker_contexts],
        ["bytes on each tile", target.bytes_per_tile],
        ["bytes in all", target.bytes_per_tile * target.num_tiles],
        ["clock, MHz", round(target.tile_clock_frequency / 1e6)],
        ["bytes that a tile can send in a cycle", target.exchange_bytes_per_cycle],
    ]
    return table([f"Target: {target.ipu_version}", ""], rows)


def graph_html(graph: Graph) -> str:
    contents, target = json.loads(describe_graph(graph)), graph.target
    heading = f"Graph on {target.num_tiles:,} tiles of {target.ipu_version}"
    if graph.replication_factor > 1:
        heading += f", in each of {graph.replication_factor} replicas"
    variables = [
        [each["name"], each["type"], tuple(each["shape"]), math.prod(each["shape"])]
        for each in sorted(contents["variables"], key=lambda each: -math.prod(each["shape"]))
    ]
    compute_sets = [
        [each["name"], ", ".join(each["vertices"]), sum(each["vertices"].values())]
        for each in contents["compute_sets"]
    ]
    streams = [[each["handle"], each["type"], each["elements"]] for each in contents["streams"]]
    tables = [
        _table_of_first(["variable", "type", "shape", "elements"], variables),
        _table_of_first(["compute set", "kinds of vertex", "vertices"], compute_sets),
        _table_of_first(["stream", "type", "elements"], streams),
    ]
    return f"<div><p>{text(heading)}</p>{''.join(tables)}</div>"


def install() -> None:
    """Gives the native classes the method that Jupyter looks for."""
    for cls, method in ((Target, target_html), (Graph, graph_html)):
        setattr(cls, "_repr_html_", method)  # noqa: B010 (the stubs do not list it)
