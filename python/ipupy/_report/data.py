"""What the scripts of a report get to know. It is read from a profile's saved form.

Every list here has a bound, so that a page stays small however large the program is. What is cut is the
least costly, and the page says so.
"""

import json
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._native import MemoryReport, Profile
from . import die
from .markup import shortened

_MOST_ROWS = 20_000
_MOST_SPANS = 100_000
_MOST_MOMENTS = 1500
# The compressed bytes that the tiles of steps may take. Those of variables may take as many again.
_TILE_BUDGET = 1_500_000

Json = dict[str, Any]


class _TileVectors:
    """Stores arrays that have a value for each tile.

    A vector is a list with the number of one piece for each IPU. A piece is a list of runs, as
    `[tiles, value, tiles, value, ...]`. IPUs mostly do the same as each other, so they share their pieces.
    """

    def __init__(self, num_ipus: int) -> None:
        self.vectors: list[list[int]] = []
        self.pieces: list[list[int]] = []
        self._num_ipus = num_ipus
        self._numbers: dict[bytes, int] = {}
        self._compressed_bytes = 0

    def add(self, values: ArrayLike) -> int:
        vector = []
        for on_ipu in np.asarray(values, np.uint64).reshape(self._num_ipus, -1):
            number = self._numbers.setdefault(on_ipu.tobytes(), len(self.pieces))
            if number == len(self.pieces):
                starts = np.flatnonzero(np.r_[True, on_ipu[1:] != on_ipu[:-1]])
                lengths = np.diff(starts, append=len(on_ipu)).astype(np.uint64)
                self.pieces.append(np.column_stack([lengths, on_ipu[starts]]).ravel().tolist())
                self._count(self.pieces[-1])
            vector.append(number)
        self.vectors.append(vector)
        self._count(vector)
        return len(self.vectors) - 1

    def add_within_budget(self, keys: Iterable[int], values_of: Callable[[int], ArrayLike]) -> dict[int, int]:
        """Adds the array of each key in turn until the budget is spent, and returns their numbers by key."""
        numbers, limit = {}, self._compressed_bytes + _TILE_BUDGET
        for key in dict.fromkeys(keys):
            if self._compressed_bytes > limit:
                break
            numbers[key] = self.add(values_of(key))
        return numbers

    def _count(self, numbers: list[int]) -> None:
        self._compressed_bytes += len(zlib.compress(",".join(map(str, numbers)).encode(), 1))


def _spans(spans: list[Json], rows: dict[int, int]) -> Json:
    """The longest spans, as a list for each field, which compresses far better than a record for each."""
    kept = [span for span in spans if span["step"] in rows and span["cycles"]]
    is_thinned = len(kept) > _MOST_SPANS or any(span["step"] not in rows for span in spans)
    if len(kept) > _MOST_SPANS:
        kept = sorted(kept, key=lambda span: -span["cycles"])[:_MOST_SPANS]
    fields = ["count", "first_ipu", "num_ipus", "start", "cycles", "sync"]
    columns = {field: [span[field] for span in kept] for field in fields}
    return columns | {"step": [rows[span["step"]] for span in kept], "is_thinned": is_thinned}


def _groups(profile: Profile, by: str, rows: dict[int, int]) -> list[Json]:
    return [
        {
            "name": shortened(group.name),
            "count": group.count,
            "cycles": group.cycles,
            "bytes": group.bytes,
            "members": [(rows[step], count) for step, count in group.steps if step in rows],
        }
        for group in profile.grouped(by)[:_MOST_ROWS]
    ]


def _time(profile: Profile, saved: Json, tiles: _TileVectors) -> Json:
    steps, step_tiles = saved["steps"], saved["step_tiles"]
    costliest = sorted(range(len(steps)), key=lambda step: -steps[step]["cycles"])[:_MOST_ROWS]
    rows = {step: row for row, step in enumerate(sorted(costliest))}

    def expanded(pattern: int) -> ArrayLike:
        lengths, cycles = np.array(saved["tile_patterns"][pattern], np.uint64).T
        return np.repeat(cycles, lengths.astype(np.intp))

    vectors = tiles.add_within_budget((step_tiles[step][0] for step in costliest if step_tiles), expanded)

    def row(index: int) -> Json:
        step = steps[index]
        pattern, times = step_tiles[index] if step_tiles else (-1, 0)
        copied = {key: step[key] for key in ("kind", "count", "cycles", "bytes", "estimate_source")}
        return copied | {
            "index": index,
            "name": shortened(step["name"]),
            "balance": round(step["balance"], 3),
            "source": shortened(", ".join(step["source_lines"])),
            "vector": vectors.get(pattern),
            "times": times,
        }

    has_blocks = any(path for step in steps for path, _ in step["count_by_blocks"])
    groupings = ["name", "source_line", *(["block", "node"] if has_blocks else [])]
    executions = saved["executions"]
    return {
        "total": profile.total_cycles,
        "num_steps": len(steps),
        "steps": [row(index) for index in rows],
        "groups": {by: _groups(profile, by, rows) for by in groupings},
        "activities": {name: tiles.add(cycles) for name, cycles in profile.tile_cycles.items()},
        "timeline": _spans(saved["timeline"], rows),
        "executions": executions
        and _spans(executions["spans"], rows) | {"is_cut_short": executions["is_cut_short"]},
        "tile_traffic": saved["tile_traffic"],
        "traffic_bins": saved["traffic_bins"],
        "ipu_traffic": saved["ipu_traffic"],
    }


def _live_bytes(saved: Json) -> list[tuple[str, int]]:
    """The fullest moment of each of a bounded number of stretches of the program."""
    moments, always = saved["moments"], sum(saved["always_live"])
    length = max(1, -(-len(moments) // _MOST_MOMENTS))
    stretches = (moments[start : start + length] for start in range(0, len(moments), length))
    fullest = (max(stretch, key=lambda moment: moment["live_bytes"]) for stretch in stretches)
    return [(shortened(moment["name"]), always + moment["live_bytes"]) for moment in fullest]


def _memory(memory: MemoryReport, saved: Json, tiles: _TileVectors) -> Json:
    footprints, num_tiles = saved["footprints"], len(saved["peak"])
    totals = [sum(size for _, size in footprint) for footprint in footprints]
    highest = [max((size for _, size in footprint), default=0) for footprint in footprints]
    # What overflows a tile can be small in all, so the most on one tile decides what is kept.
    largest = sorted(saved["residents"], key=lambda resident: -highest[resident["footprint"]])[:_MOST_ROWS]

    def expanded(footprint: int) -> ArrayLike:
        entries = np.array(footprints[footprint], np.uint64).reshape(-1, 2)
        entries = entries[entries[:, 0] < num_tiles]
        values = np.zeros(num_tiles, np.uint64)
        values[entries[:, 0]] = entries[:, 1]
        return values

    vectors = tiles.add_within_budget((resident["footprint"] for resident in largest), expanded)

    def row(resident: Json) -> Json:
        footprint, live = resident["footprint"], resident["live"]
        return {
            "name": shortened(resident["name"]),
            "bytes": totals[footprint],
            "highest": highest[footprint],
            "tiles": len(footprints[footprint]),
            "source": shortened(resident["source_line"] or ""),
            "live": live and [(each["start"], each["end"]) for each in live],
            "vector": vectors.get(footprint),
        }

    peak_moments = saved["peak_moment"]
    return {
        "capacity": saved["capacity"],
        "counts_only_variables": saved["counts_only_variables"],
        "categories": {name: tiles.add(sizes) for name, sizes in memory.by_category.items()},
        # Zero stands for a tile that holds the same throughout, so each moment is stored one higher.
        "peak_moment": tiles.add([0 if moment is None else moment + 1 for moment in peak_moments]),
        "moment_names": {
            moment: shortened(saved["moments"][moment]["name"])
            for moment in dict.fromkeys(peak_moments)
            if moment is not None
        },
        "num_variables": len(saved["residents"]),
        "variables": [row(resident) for resident in largest],
        "live_bytes": _live_bytes(saved),
    }


def report_data(report: Profile | MemoryReport) -> Json:
    saved = json.loads(report._to_json())["contents"]
    chip, num_ipus = die.chip_of(saved)
    tiles = _TileVectors(num_ipus)
    if isinstance(report, Profile):
        memory, time = report.memory, _time(report, saved, tiles)
    else:
        memory, time = report, None
    return {
        "findings": [
            {"step": each.step, "tile": each.tile, "variable": each.variable and shortened(each.variable)}
            for each in report.findings
        ],
        "time": time,
        "memory": _memory(memory, saved.get("memory", saved), tiles),
        "num_ipus": num_ipus,
        "positions": die.positions(chip, len(memory.peak_bytes) // num_ipus),
        "vectors": tiles.vectors,
        "pieces": tiles.pieces,
    }
