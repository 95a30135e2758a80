"""The machines that experiments run on."""

import ipupy as ipu

NO_SYNC_DELAY = {"min_ipu_sync_delay": 0, "relative_sync_delay": "no_delay"}
# Poplar's model has a flat pipe to the host.
POPLAR_HOST = {"host_bytes_per_second": 8e9, "host_latency_seconds": 0}


def new_graph(chip: str, **attributes: object) -> ipu.Graph:
    return ipu.Graph(ipu.IPUModel(chip, **attributes).create_device())


def estimate(graph: ipu.Graph, program: ipu.Program) -> ipu.Profile:
    return ipu.Engine(graph, program).estimate()
