"""The published figures, and what an experiment says about one."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import ipupy as ipu

SECONDS = {"ns": 1e-9, "us": 1e-6, "s": 1.0}
# In bytes or floating-point operations a second.
RATES = {"GB/s": 1e9, "Gb/s": 1e9 / 8, "TFLOP/s": 1e12, "items/s": 1.0}


@dataclass(frozen=True)
class Outcome:
    """Our figure for a row, and what is needed to put the published one in the same terms."""

    id: str
    ours: float
    """Cycles or bytes."""
    work: float = 0
    """The bytes moved or the operations done, where the published figure is a rate."""
    timer: int = 0
    """Cycles of the published figure that its source puts down to the timer."""
    counted: bool = False
    """Whether the cycles come from counting the instructions of C++."""


Outcomes = Iterator[Outcome]


@dataclass(frozen=True)
class Row:
    id: str
    kind: str
    chip: str
    measured_on: str
    value: str
    unit: str
    experiment: str
    source: str
    held_out: str
    """Not empty if no constant was chosen with this row's error in view."""
    left_out: str

    @property
    def on_hardware(self) -> bool:
        return self.measured_on == "hardware"

    def published(self, outcome: Outcome) -> float:
        """In cycles or bytes, since an error in a rate would flatter a prediction that is too slow."""
        value, clock = float(self.value), ipu.IPUModel(self.chip).tile_clock_frequency
        if self.unit in SECONDS:
            value *= SECONDS[self.unit] * clock
        elif self.unit in RATES:
            value = outcome.work / (value * RATES[self.unit]) * clock
        return value - outcome.timer


def read_rows() -> list[Row]:
    rows = []
    for name in "measurements.csv", "layers.csv":
        with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
            rows += [Row(**fields) for fields in csv.DictReader(file)]
    return rows


def named(prefix: str) -> list[tuple[str, str]]:
    """Each timed row of a family, and the rest of its id, which holds its sizes."""
    ids = [row.id for row in read_rows() if row.id.startswith(prefix) and row.unit != "bytes"]
    return [(id, id.removeprefix(prefix)) for id in ids]
