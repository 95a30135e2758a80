"""Runs the experiments, and judges each group of rows against its target."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from . import applications, layers, libraries, networks, stencils, transfers, transformer
from .rows import Outcomes, Row, read_rows

EXPERIMENTS = [
    transfers.fabric,
    transfers.patterns,
    transfers.links,
    transfers.host,
    libraries.elementwise,
    libraries.timer,
    libraries.reductions,
    libraries.sums,
    libraries.matrix_unit,
    libraries.dense,
    libraries.gemm,
    applications.matvec,
    applications.profiling_tutorial,
    applications.halo,
    applications.adder,
    applications.counted,
    stencils.blur,
    stencils.halos_as_copies,
    transformer.products,
    transformer.softmax,
    transformer.cast,
    layers.layers,
    networks.resnets,
    networks.berts,
]


@dataclass(frozen=True)
class Result:
    row: Row
    ours: float
    published: float
    counted: bool

    @property
    def error(self) -> float:
        return self.ours / self.published - 1

    @property
    def kind(self) -> str:
        if self.counted:
            return "counted C++"
        if self.row.id.startswith("layer-"):
            return "layers"
        if self.row.id.startswith("poprt-"):
            return "networks"
        if self.row.on_hardware:
            return "hardware"
        return "model memory" if self.row.unit == "bytes" else "model cycles"


STATISTICS: dict[str, Callable[[list[Result]], float]] = {
    "median": lambda results: np.median([abs(each.error) for each in results]),
    # An actual row's error, so that nine rows in ten really are within it.
    "90th percentile": lambda results: np.quantile(
        [abs(each.error) for each in results], 0.9, method="inverted_cdf"
    ),
    "worst": lambda results: max(abs(each.error) for each in results),
    "worst factor": lambda results: max(max(1 + each.error, 1 / (1 + each.error)) for each in results),
}

TARGETS = {
    "hardware": {"median": 0.10, "90th percentile": 0.35},
    "model cycles": {"median": 0.15, "90th percentile": 0.40},
    "model memory": {"median": 0.20, "90th percentile": 0.50},
    "dense": {"median": 0.10, "worst": 0.30},
    "gemm": {"median": 0.10, "worst": 0.30},
    "scalar C++ loops": {"worst factor": 1.5},
    "counted C++": {"worst factor": 2.0},
}
# Timed rows with these prefixes are judged as a family, as well as with the rest of their kind.
FAMILIES = {
    "dense": "dense-",
    "gemm": "poplibs-ipu2-gemm_",
    "scalar C++ loops": ("pi-cpp-", "tut6-hw2-compute"),
}


# For each kind of work: the median error to reach, and the error that nine rows in ten should stay within.
KIND_TARGETS: dict[str, tuple[float, float | None]] = {
    "Matmuls": (0.08, 0.30),
    "Exchange on a chip": (0.10, 0.35),
    "Links": (0.20, 0.60),
    "Reductions": (0.25, 0.60),
    "Copies within a tile": (0.20, None),
    "Counted vertices": (0.30, 1.0),
    "Stencil programs": (0.20, 0.60),
    "fp8": (0.25, None),
    "Networks": (0.20, 0.50),
    "Poplar's model: matmuls": (0.06, 0.20),
    "Poplar's model: memory": (0.06, 0.35),
    "Poplar's model: reductions": (0.20, 0.50),
    "Poplar's model: halos as Copies": (0.50, 1.0),
    "Poplar's model: cycles of layers": (0.15, 0.40),
    "Poplar's model: memory of layers": (0.25, 0.60),
}


@dataclass(frozen=True)
class Score:
    group: str
    rows: int
    statistic: str
    value: float
    target: float


def run(experiments: Iterable[Callable[[], Outcomes]] = EXPERIMENTS) -> list[Result]:
    """A result for each row that is not left out. Experiments also yield figures that nobody published."""
    outcomes = {outcome.id: outcome for experiment in experiments for outcome in experiment()}
    kept = [(row, outcomes[row.id]) for row in read_rows() if not row.left_out and row.id in outcomes]
    return [
        Result(row, float(outcome.ours), row.published(outcome), outcome.counted) for row, outcome in kept
    ]


def members(group: str, results: list[Result]) -> list[Result]:
    if prefix := FAMILIES.get(group):
        return [each for each in results if each.row.id.startswith(prefix) and each.row.unit != "bytes"]
    return [each for each in results if each.kind == group]


def is_miss(result: Result) -> bool:
    """Whether a row is beyond the widest bound of any group that it is in."""
    for group, targets in TARGETS.items():
        statistic, bound = max(targets.items(), key=lambda target: target[1])
        if members(group, [result]) and STATISTICS[statistic]([result]) > bound:
            return True
    return False


def score(results: list[Result]) -> list[Score]:
    scores = []
    for group, targets in TARGETS.items():
        rows = members(group, results)
        scores += [
            Score(group, len(rows), name, float(STATISTICS[name](rows)), targets[name]) for name in targets
        ]
    return scores
