"""Workloads that grow in the number of things that the user writes, each of which is small.

They are on a full chip, so that anything that the compiler keeps for every tile and every step shows.
"""

import ipupy as ipu
import numpy as np
from ipupy import gcl, ops

from . import Workload

WIDTH = 8
ROW_BYTES = 4 * WIDTH


class Build:
    """A graph whose small variables take the tiles in turn."""

    def __init__(self, replicas: int | None = None) -> None:
        self.device = ipu.IPUModel(num_ipus=replicas or 1).create_device()
        self.graph, self.program = ipu.Graph(self.device, replicas), ipu.Sequence()
        self.num_tiles, self.rows = self.graph.target.num_tiles, 0

    def row(self, type: ipu.Type = ipu.FLOAT, width: int = WIDTH) -> ipu.Tensor:
        self.rows += 1
        return self.graph.add_variable(type, width, tiles=self.rows % self.num_tiles)

    def increment(self, t: ipu.Tensor) -> ipu.Sequence:
        step = ipu.Sequence()
        ops.add(self.graph, t, 1, step, out=t)
        return step

    def load(self, programs: list[ipu.Program] | None = None) -> ipu.Engine:
        # The code of so many steps need not fit on a tile, and it is the host's costs that are measured.
        engine = ipu.Engine(self.graph, programs or self.program, allow_out_of_memory=True)
        engine.load(self.device)
        return engine


def among_live_variables(build: Build, x: ipu.Tensor, steps: list[ipu.Program]) -> int:
    """Keeps a result from after each step until the end, as a forward and a backward pass do."""
    kept = []
    for step in steps:
        build.program.add(step)
        kept.append(ops.neg(build.graph, x, build.program))
    for each in reversed(kept):
        ops.max(build.graph, x, each, build.program, out=x)
    build.load().run()
    return ROW_BYTES * len(steps)


def live_variables(count: int) -> int:
    build = Build()
    x = build.row()
    return among_live_variables(build, x, [build.increment(x)] * count)


def calls(count: int) -> int:
    build = Build()
    x = build.row()
    function = build.graph.add_function(build.increment(x))
    return among_live_variables(build, x, [ipu.Call(function) for _ in range(count)])


def functions(count: int) -> int:
    build = Build()
    x = build.row()
    steps: list[ipu.Program] = [ipu.Call(build.graph.add_function(build.increment(x))) for _ in range(count)]
    return among_live_variables(build, x, steps)


def ifs(count: int) -> int:
    build = Build()
    x, flag = build.row(), build.row(ipu.BOOL, 1)
    steps: list[ipu.Program] = [ipu.If(flag, build.increment(x), build.increment(x)) for _ in range(count)]
    return among_live_variables(build, x, steps)


def switch_cases(count: int) -> int:
    """Each case changes a variable of its own, so that the cases differ in what they keep alive."""
    build = Build()
    cases = {number: build.increment(build.row()) for number in range(count)}
    build.program.add(ipu.Switch(build.row(ipu.INT, 1), cases))
    build.load().run()
    return ROW_BYTES * count


def nested_loops(count: int) -> int:
    """Many loops that each hold two more."""
    build = Build()
    x = build.row()
    steps: list[ipu.Program] = [
        ipu.Repeat(2, ipu.Repeat(2, ipu.Repeat(2, build.increment(x)))) for _ in range(count)
    ]
    return among_live_variables(build, x, steps)


def loop_depth(depth: int) -> int:
    """Each loop holds the last one. Their tests all fail at once, or a run would take exponential time."""
    build = Build()
    x, flag, body = build.row(), build.row(ipu.BOOL, 1), ipu.Sequence()
    for _ in range(depth):
        level = ipu.Sequence()
        kept = [ops.neg(build.graph, x, level) for _ in range(50)]
        level.add(ipu.RepeatWhileTrue(ipu.Sequence(), flag, body))
        for each in kept:
            ops.max(build.graph, x, each, level, out=x)
        body = level
    build.load([body]).run()
    return ROW_BYTES * 50 * depth


def streams(count: int) -> int:
    build = Build()
    for number in range(count):
        t = build.row()
        build.program.add(ipu.Copy(build.graph.add_host_to_device_fifo(f"in {number}", ipu.FLOAT, WIDTH), t))
        build.program.add(ipu.Copy(t, build.graph.add_device_to_host_fifo(f"out {number}", ipu.FLOAT, WIDTH)))
    engine, sent = build.load(), np.arange(count * WIDTH, dtype=np.float32).reshape(count, WIDTH)
    received = np.zeros_like(sent)
    for number in range(count):
        engine.connect_stream(f"in {number}", sent[number])
        engine.connect_stream(f"out {number}", received[number])
    engine.run()
    assert (received == sent).all()
    return ROW_BYTES


def host_handles(count: int) -> int:
    build = Build()
    for number in range(count):
        t = build.row()
        build.graph.create_host_write(str(number), t)
        build.graph.create_host_read(str(number), t)
    engine = build.load()
    for number in range(count):
        engine.write_tensor(str(number), np.full(WIDTH, number, np.float32))
    engine.run()
    assert all(engine.read_tensor(str(number))[0] == number for number in range(count))
    return ROW_BYTES * count


def matrix(build: Build, rows: int) -> ipu.Tensor:
    return build.graph.add_variable(ipu.FLOAT, (rows, WIDTH), tiles=np.arange(rows) % build.num_tiles)


def copies(count: int) -> int:
    """They are all independent, so they become one exchange."""
    build = Build()
    a, b = matrix(build, count), matrix(build, count)
    for row in range(count):
        build.program.add(ipu.Copy(a[row - 1], b[row]))
    build.load().run()
    return 2 * ROW_BYTES * count


def column_copies(count: int) -> int:
    """They are independent too, but each one's elements lie between those of all the others."""
    build = Build()
    a, b = matrix(build, count), build.graph.add_variable(ipu.FLOAT, (WIDTH, count), tiles=range(WIDTH))
    for row in range(count):
        build.program.add(ipu.Copy(a[row], b[:, row]))
    build.load().run()
    return 2 * ROW_BYTES * count


def dependent_copies(count: int) -> int:
    """Each reads what the last one wrote, so none can merge."""
    build = Build()
    a = matrix(build, count + 1)
    for row in range(count):
        build.program.add(ipu.Copy(a[row], a[row + 1]))
    build.load().run()
    return ROW_BYTES * count


def map_then_use(build: Build, t: ipu.Tensor) -> int:
    for number, part in enumerate(t):
        build.graph.set_tile_mapping(part, (np.arange(WIDTH) + number) % build.num_tiles)
        ops.neg(build.graph, part, build.program)
    build.load().run()
    return 4 * t.num_elements


def mapped_rows(count: int) -> int:
    build = Build()
    return map_then_use(build, build.graph.add_variable(ipu.FLOAT, (count, WIDTH)))


def mapped_columns(count: int) -> int:
    build = Build()
    return map_then_use(build, build.graph.add_variable(ipu.FLOAT, (WIDTH, count)).T)


def views_of_views(count: int) -> int:
    """Each view is made from the last one, and each is used. All of them simplify to plain strides."""
    build = Build()
    t = matrix(build, WIDTH)
    for _ in range(count):
        t = t.T.reverse(0)
        ops.neg(build.graph, t[0], build.program)
    build.load().run()
    return ROW_BYTES * WIDTH


def views_of_concatenations(depth: int) -> int:
    """These do not simplify, and can be nested only 1,024 deep, so there are several chains."""
    build, chains = Build(), 20
    for _ in range(chains):
        t = matrix(build, WIDTH)
        for _ in range(depth):
            t = ipu.concat([t[1:], t[:1]]).T.reverse(0)
        ops.neg(build.graph, t, build.program)
    build.load().run()
    return ROW_BYTES * WIDTH * chains


def programs(count: int) -> int:
    build = Build()
    engine = build.load([build.increment(build.row()) for _ in range(count)])
    for number in range(count):
        engine.run(number)
    return ROW_BYTES * count


def collectives(count: int) -> int:
    build = Build(replicas=4)
    for _ in range(count):
        gcl.all_reduce_cross_replica(build.graph, build.row(), "add", build.program)
    build.load().run()
    return 4 * ROW_BYTES * count


# The smaller size has to take long enough that what any program costs does not flatter the ratio.
SMALL_SIZES: dict[Workload, int] = {
    live_variables: 1000,
    calls: 1000,
    functions: 1000,
    ifs: 500,
    switch_cases: 2000,
    nested_loops: 1000,
    loop_depth: 30,
    streams: 1500,
    host_handles: 3000,
    copies: 5000,
    column_copies: 5000,
    dependent_copies: 5000,
    mapped_rows: 1000,
    mapped_columns: 1000,
    views_of_views: 3000,
    views_of_concatenations: 100,
    programs: 2000,
    collectives: 200,
}
