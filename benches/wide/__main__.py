"""Runs the wide benchmark, and prints its averages and its worst cases beside their targets."""

import argparse
import random
import re
import statistics
from typing import NamedTuple

from .cases import Case, cases

# The targets, as shares of the peer's time and as seconds that are allowed on top of it.
LARGE_MEAN = 0.8
SMALL_MEDIAN_SECONDS = 0.2e-3
WORST_RATIO, WORST_SECONDS = 3, 1e-3


class Result(NamedTuple):
    case: Case
    ours: float
    peer: float

    @property
    def share_of_limit(self) -> float:
        return self.ours / (WORST_RATIO * self.peer + WORST_SECONDS)

    def __str__(self) -> str:
        times = f"{1e3 * self.ours:>9.3f} ms{1e3 * self.peer:>9.3f} ms{self.ours / self.peer:>8.2f}"
        return f"{self.case.name:<60}{times}{' MISS' if self.share_of_limit > 1 else ''}"


def summarise(results: list[Result]) -> None:
    if large := [each.ours / each.peer for each in results if each.case.size == "large"]:
        mean = statistics.geometric_mean(large)
        print(f"{len(large)} large cases: the geometric mean is {mean:.2f} of the peer (target {LARGE_MEAN})")
    if small := [each.ours - each.peer for each in results if each.case.size == "small"]:
        median, target = 1e3 * statistics.median(small), 1e3 * SMALL_MEDIAN_SECONDS
        print(f"{len(small)} small cases: the median is the peer's time {median:+.3f} ms (target +{target})")
    missed = sum(each.share_of_limit > 1 for each in results)
    print(
        f"{missed} take more than {WORST_RATIO} times the peer plus {1e3 * WORST_SECONDS} ms. The worst are:"
    )
    for result in sorted(results, key=lambda each: -each.share_of_limit)[:10]:
        print(result)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.wide", description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        help="regular expressions, which all have to be found in a name such as tanh,half,large,tall,plain",
    )
    parser.add_argument("--sample", type=int, help="run only so many of the cases, chosen at random")
    parser.add_argument("--each", action="store_true", help="print each case as it ends")
    options = parser.parse_args()
    chosen = [case for case in cases() if all(re.search(pattern, case.name) for pattern in options.patterns)]
    if options.sample:
        random.Random(0).shuffle(chosen)
    results = []
    for case in chosen:
        if len(results) == options.sample:
            break
        if times := case.measure():
            results.append(Result(case, *times))
            if options.each:
                print(results[-1], flush=True)
    summarise(results)


if __name__ == "__main__":
    main()
