"""Compares the ring methods of an all-reduce over message sizes and numbers of IPUs, without running any."""

import ipupy as ipu
from ipupy import gcl

METHODS = ["clockwise_ring", "bidirectional_ring_pair", "meet_in_middle_ring", "auto"]


def microseconds(ipus: int, floats: int, method: str) -> float:
    graph, program = ipu.Graph(ipu.IPUModel(num_ipus=ipus).create_device(), ipus), ipu.Sequence()
    gradients = graph.add_variable(ipu.FLOAT, floats, "gradients")
    graph.map_linearly(gradients)
    gcl.all_reduce_cross_replica(graph, gradients, "add", program, method=method)
    return 1e6 * ipu.Engine(graph, program).estimate().seconds


def main() -> None:
    print(f"{'IPUs':>4}{'bytes':>12}" + "".join(f"{method:>25}" for method in METHODS))
    for ipus in 4, 16, 64:
        for floats in 2**8, 2**16, 2**22:
            times = [microseconds(ipus, floats, method) for method in METHODS]
            print(f"{ipus:>4}{4 * floats:>12,}" + "".join(f"{time:>22,.1f} us" for time in times))
            assert times[-1] <= 1.01 * min(times)


if __name__ == "__main__":
    main()
