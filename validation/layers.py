"""Whole training steps of single layers, as PopLibs' benchmarks have them."""

import ipupy as ipu
from ipupy import ops

from .machines import new_graph
from .rows import Outcome, Outcomes, read_rows

# The sizes of a layer. Each has one length, or one for each axis.
Sizes = dict[str, list[int]]
RATE = -0.01


def convolution(graph: ipu.Graph, program: ipu.Sequence, type: ipu.Type, sizes: Sizes) -> None:
    [batch], [groups], [inputs], [outputs] = (
        sizes[name] for name in ("batch", "groups", "inputs", "outputs")
    )
    shapes = (batch, groups * inputs, *sizes["field"]), (groups * outputs, inputs, *sizes["kernel"])
    stride, padding = sizes["stride"], list(zip(sizes["before"], sizes["after"], strict=True))
    x, w = ops.create_conv_inputs(graph, type, *shapes, stride=stride, padding=padding, groups=groups)
    grad = graph.clone(ops.conv(graph, x, w, program, stride=stride, padding=padding, groups=groups))
    ops.conv_input_grad(graph, grad, w, x.shape, program, stride=stride, padding=padding, groups=groups)
    change = ops.conv_weight_grad(
        graph, grad, x, w.shape, program, stride=stride, padding=padding, groups=groups
    )
    ops.scaled_add(graph, w, change, RATE, program)


def fully_connected(graph: ipu.Graph, program: ipu.Sequence, type: ipu.Type, sizes: Sizes) -> None:
    [batch], [groups], [inputs], [outputs] = (
        sizes[name] for name in ("batch", "groups", "inputs", "outputs")
    )
    x, w = ops.create_matmul_inputs(graph, type, (groups, batch, inputs), (groups, inputs, outputs))
    grad = graph.clone(ops.matmul(graph, x, w, program))
    ops.matmul(graph, grad, w.dim_shuffle([0, 2, 1]), program)
    ops.matmul_acc(graph, w, x.dim_shuffle([0, 2, 1]), grad, program, scale=RATE)


def pooling(graph: ipu.Graph, program: ipu.Sequence, type: ipu.Type, sizes: Sizes) -> None:
    [batch], [channels], [group], field = (
        sizes[name] for name in ("batch", "channels", "channel_group", "field")
    )
    stored = graph.add_variable(type, (channels // group, batch, *field, group))
    graph.map_linearly(stored)
    x = stored.dim_shuffle([1, 0, 4, 2, 3]).reshape(batch, channels, *field)
    stride, padding = sizes["stride"], list(zip(sizes["before"], sizes["after"], strict=True))
    grad = graph.clone(ops.pool(graph, x, "max", sizes["kernel"], program, stride=stride, padding=padding))
    ops.pool_grad(graph, grad, x, "max", sizes["kernel"], program, stride=stride, padding=padding)


def embedding(graph: ipu.Graph, program: ipu.Sequence, type: ipu.Type, sizes: Sizes) -> None:
    [count] = sizes["indices"]
    table, rows = (
        ops.create_embedding_table(graph, type, sizes["table"], count),
        graph.add_variable(ipu.UNSIGNED_INT, count),
    )
    graph.map_linearly(rows)
    ops.multi_update_add(
        graph, table, graph.clone(ops.multi_slice(graph, table, rows, program)), rows, program
    )


STEPS = {"conv": convolution, "fc": fully_connected, "pooling": pooling, "embedding": embedding}


def step(chip: str, description: str) -> ipu.Profile:
    """`description` is the kind of layer, its type, and its sizes, as in `fc half batch=4 ...`."""
    kind, type, *pairs = description.split()
    sizes = {
        name: list(map(int, lengths.split("x"))) for name, lengths in (pair.split("=") for pair in pairs)
    }
    # Poplar's model reserves nothing for stacks and the runtime.
    graph, program = new_graph(chip, reserved_bytes_per_tile=0), ipu.Sequence()
    STEPS[kind](graph, program, ipu.equivalent_device_type(type), sizes)
    return ipu.Engine(graph, program, allow_out_of_memory=True).estimate()


def layers() -> Outcomes:
    for row in read_rows():
        if row.id.startswith("layer-") and row.unit == "cycles":
            profile = step(row.chip, row.experiment)
            yield Outcome(row.id, profile.total_cycles)
            yield Outcome(f"{row.id}-mem", profile.memory.peak_bytes.sum())
