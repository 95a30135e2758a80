"""Every attribute of a model moves cycles, memory or a check, and in the right direction."""

import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, idle
from ipupy import ops


def cycles(source, destination, floats=1000):
    def measure(rig):
        destinations = rig.variable((len(destination), floats), destination)
        return rig.estimate(
            ipu.Copy(rig.variable(floats, source).broadcast(len(destination), 0), destinations)
        ).total_cycles

    return measure


def matmul(type, partials):
    def measure(rig):
        inputs = ops.create_matmul_inputs(rig.graph, type, (256, 256), (256, 256), partials_type=partials)
        ops.matmul(rig.graph, *inputs, rig.program, partials_type=partials)
        return rig.estimate().total_cycles

    return measure


def rig_with(tiles_per_ipu=16, num_ipus=2, **attributes):
    return Rig(tiles_per_ipu, num_ipus=num_ipus, **attributes)


def across_a_rung(rig):
    ends = (rig.variable((16, 999), np.arange(16) + first) for first in (0, 16))
    return rig.estimate(ipu.Copy(*ends)).total_cycles


def add(rig):
    rig.graph.map_linearly(t := rig.variable(20_000, None))
    ops.add(rig.graph, t, t, rig.program)
    return rig.estimate().total_cycles


def stream(rig):
    return rig.estimate(
        ipu.Copy(rig.graph.add_host_to_device_fifo("in", ipu.FLOAT, 1000), rig.variable(1000))
    ).total_cycles


def lone_vertex(rig):
    return rig.estimate(rig.step(idle, (0, {}), estimate=100))


def memory(rig):
    return rig.compile(
        ipu.Copy(rig.variable(1, 0, type=np.int8), rig.variable(1, 1, type=np.int8))
    ).memory.peak_bytes[0]


def overflows(rig):
    try:
        return not lone_vertex(rig)
    except ipu.TileMemoryError:
        return True


HALF, MIXED, FLOAT = matmul(ipu.HALF, ipu.HALF), matmul(ipu.HALF, ipu.FLOAT), matmul(ipu.FLOAT, ipu.FLOAT)
# For each attribute: a value, and a measure that the value raises.
RAISES = {
    "ipu_version": ("ipu1", lambda rig: -across_a_rung(rig)),
    "num_ipus": (1, add),
    "tiles_per_ipu": (2, add),
    "tiles_per_super_tile": (1, cycles(0, [2, 3])),
    "supports_super_tile_send_receive": (False, cycles(0, [2, 3])),
    "num_worker_contexts": (8, lambda rig: lone_vertex(rig).total_cycles),
    "tile_clock_frequency": (1e9, lambda rig: lone_vertex(rig).seconds),
    "memory_bytes_per_tile": (4096, overflows),
    "interleaved_memory_element_index": (0, overflows),
    "exchange_bytes_per_cycle": (2, cycles(0, [1])),
    "memcpy_bytes_per_cycle": (4, cycles(0, [0])),
    "relative_sync_delay": ("no_delay", lambda rig: -cycles(15, [14])(rig)),
    "min_ipu_sync_delay": (100, cycles(0, [1])),
    "global_sync_cycles": (900, cycles(0, [16])),
    "global_exchange_constraints": ([(1e9, [(0, 1)])], cycles(0, [16])),
    "global_exchange_packet_bytes": (32, cycles(0, [16])),
    "link_bytes_per_second": (1e9, across_a_rung),
    "tile_local_sync_sync_delay": (20, add),
    "tile_local_sync_exit_delay": (20, add),
    "data_path_width": (32, add),
    "fp16_conv_unit_max_pipeline_depth": (2, HALF),
    "fp32_conv_unit_max_pipeline_depth": (2, FLOAT),
    "fp16_conv_unit_input_load_elems_per_cycle": (2, HALF),
    "fp32_conv_unit_input_load_elems_per_cycle": (1, FLOAT),
    "fp16_in_fp16_out_conv_units_per_tile": (8, HALF),
    "fp16_in_fp32_out_conv_units_per_tile": (4, MIXED),
    "fp32_in_fp32_out_conv_units_per_tile": (8, FLOAT),
    "conv_unit_coeff_load_bytes_per_cycle": (8, FLOAT),
    "host_bytes_per_second": (1e9, stream),
    "host_latency_seconds": (1e-4, stream),
    "instruction_bytes": (8, memory),
    "atomic_store_granularity": (16, memory),
    "reserved_bytes_per_tile": (9000, memory),
}
# Only Mk2.1 has units for quarters, so these are measured on that chip.
SLOWS_QUARTERS = {
    "fp8_conv_unit_max_pipeline_depth": 2,
    "fp8_conv_unit_input_load_elems_per_cycle": 4,
    "fp8_in_fp16_out_conv_units_per_tile": 8,
}
DESCRIPTIVE = ("num_stride_bits", "max_immediate_offset", "supervisor_instr_fetch", "worker_instr_fetch")


@pytest.mark.parametrize("name", RAISES)
def test_it_counts(name):
    value, measure = RAISES[name]
    before, after = (measure(rig_with(**changes)) for changes in ({}, {name: value}))
    assert after > before


@pytest.mark.parametrize(("name", "value"), SLOWS_QUARTERS.items())
def test_it_counts_for_quarters(name, value):
    measure = matmul(ipu.QUARTER, ipu.HALF)
    assert measure(rig_with(chip="ipu21", **{name: value})) > measure(rig_with(chip="ipu21"))


def test_no_attribute_is_left_out():
    _, attributes = ipu.IPUModel().__getnewargs_ex__()
    counting = {*RAISES, *SLOWS_QUARTERS, "compile_ipu_code"}
    assert {name for name in attributes if not name.startswith(DESCRIPTIVE)} == counting
