"""What the benchmarks share. Each case sets both sides up, checks that they agree, and returns them."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import ipupy as ipu

Work = Callable[[], object]
SetUp = Callable[[], tuple[Work, Work]]
# Our seconds and the peer's, for each round.
Times = list[tuple[float, float]]


def seconds(work: Work) -> float:
    # Lets the other side's threads stop spinning.
    time.sleep(0.15)
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_ratio(times: Times) -> float:
    return statistics.median(ours / theirs for ours, theirs in times)


def table_row(name: str, times: Times, target: float, peer: str) -> str:
    ratio = median_ratio(times)
    columns = "".join(f"{1e3 * statistics.median(side):>9.2f} ms" for side in zip(*times, strict=True))
    verdict = "    " if ratio <= target else "MISS"
    return f"{name:<28}{columns}{ratio:>8.3f}{target:>8.3f} {verdict} of {peer}"


@dataclass
class Case:
    name: str
    set_up: SetUp
    peer: str
    target: float
    rounds: int

    def measure(self) -> str:
        ours, theirs = self.set_up()
        times = [(seconds(ours), seconds(theirs)) for _ in range(self.rounds)]
        return table_row(self.name, times, self.target, self.peer)


@dataclass
class WorstCase:
    """Variants that share a target. Each times both sides itself, and the table shows only the worst."""

    name: str
    variants: dict[str, Callable[[], tuple[float, float]]]
    peer: str
    target: float
    rounds: int

    def measure(self) -> str:
        times = {name: [variant() for _ in range(self.rounds)] for name, variant in self.variants.items()}
        worst = max(times, key=lambda name: median_ratio(times[name]))
        row = table_row(self.name, times[worst], self.target, self.peer)
        missed = sum(median_ratio(each) > self.target for each in times.values())
        return f"{row}; worst of {len(times)}: {worst}" + (f"; {missed} miss" if missed else "")


CASES: list[Case | WorstCase] = []


def case(peer: str, at_most: float, rounds: int = 15) -> Callable[[SetUp], SetUp]:
    def register(set_up: SetUp) -> SetUp:
        CASES.append(Case(set_up.__name__, set_up, peer, at_most, rounds))
        return set_up

    return register


def loaded(graph: ipu.Graph, program: ipu.Program, device: ipu.Device, **options: object) -> ipu.Engine:
    engine = ipu.Engine(graph, program, **options)
    engine.load(device)
    return engine


def repeated(times: int, ours: Work, theirs: Work) -> tuple[Work, Work]:
    return lambda: [ours() for _ in range(times)], lambda: [theirs() for _ in range(times)]


def wait(duration: float) -> None:
    """Adds a target's fixed allowance to the peer's time. Sleeping would overshoot."""
    end = time.perf_counter() + duration
    while time.perf_counter() < end:
        pass
