"""What the benchmarks share. Each case sets both sides up, checks that they agree, and returns them."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import ipupy as ipu

Work = Callable[[], object]
SetUp = Callable[[], tuple[Work, Work]]


def seconds(work: Work) -> float:
    # Lets the other side's threads stop spinning.
    time.sleep(0.15)
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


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
        ratio = statistics.median(a / b for a, b in times)
        columns = "".join(f"{1e3 * statistics.median(side):>9.2f} ms" for side in zip(*times, strict=True))
        verdict = "    " if ratio <= self.target else "MISS"
        return f"{self.name:<28}{columns}{ratio:>8.3f}{self.target:>8.3f} {verdict} of {self.peer}"


CASES: list[Case] = []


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
