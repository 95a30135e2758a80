"""A 10000 x 1000 matrix times a vector, laid out as in Graphcore's matrix-vector tutorial.

The columns are cut into segments. One compute set takes the dot product of each row's segment, and a second
adds up each row's partial sums. The compute cycles are compared with what Poplar's own IPUModel reports.
"""

import ipupy as ipu
import numpy as np

ROWS, COLUMNS = 10_000, 1_000

# For each chip: the tutorial's number of segments, and the mean compute cycles of a tile that it prints.
# From graphcore/examples: tut7_matrix_vector_opt at 617ed3fa, and tut6_matrix_vector_opt at 3cc8f81.
PUBLISHED = {"ipu1": (5, 5_513_152 / 1216), "ipu2": (7, 3801.8)}


@ipu.vertex(jit=True)
def dot(a: ipu.Input[np.float32], b: ipu.Input[np.float32], out: ipu.Output[np.float32]) -> None:
    total = np.float32(0)
    for i in range(a.size):
        total += a[i] * b[i]
    out[()] = total


@ipu.vertex(jit=True)
def add_up(partials: ipu.Input[np.float32], out: ipu.Output[np.float32]) -> None:
    total = np.float32(0)
    for partial in partials:
        total += partial
    out[()] = total


def turns(length: int) -> int:
    """The tutorial's estimate: five to set up, then two floats a turn."""
    return 5 + (length + 1) // 2


def build(target: ipu.Target, segments: int) -> tuple[ipu.Graph, ipu.Program]:
    graph = ipu.Graph(target)

    def spread(count: int) -> np.ndarray:
        return np.arange(count) * target.num_tiles // count

    matrix = graph.add_variable(ipu.FLOAT, (ROWS, COLUMNS), "matrix")
    vector = graph.add_variable(ipu.FLOAT, COLUMNS, "vector", tiles=spread(COLUMNS))
    dot_tiles = spread(segments * ROWS).reshape(segments, ROWS)
    partials = graph.add_variable(ipu.FLOAT, (segments, ROWS), "partials", tiles=dot_tiles)
    result = graph.add_variable(ipu.FLOAT, ROWS, "result", tiles=spread(ROWS))

    multiply = graph.add_compute_set("multiply")
    width = -(-COLUMNS // segments)
    for segment, tiles in enumerate(dot_tiles):
        columns = slice(segment * width, (segment + 1) * width)
        part = matrix[:, columns]
        graph.set_tile_mapping(part, tiles)
        fields = {"a": part, "b": vector[columns].broadcast_to(part.shape), "out": partials[segment]}
        graph.add_vertices(multiply, dot, fields, tiles=tiles, perf_estimate=turns(part.shape[1]))

    reduce = graph.add_compute_set("reduce")
    fields = {"partials": partials.T, "out": result}
    graph.add_vertices(reduce, add_up, fields, tiles=spread(ROWS), perf_estimate=turns(segments))

    graph.create_host_write("matrix", matrix)
    graph.create_host_write("vector", vector)
    graph.create_host_read("result", result)
    return graph, ipu.Sequence(ipu.Execute(multiply), ipu.Execute(reduce))


def main() -> None:
    random = np.random.default_rng(0)
    matrix = random.random((ROWS, COLUMNS), dtype=np.float32)
    vector = random.random(COLUMNS, dtype=np.float32)
    for chip, (segments, published) in PUBLISHED.items():
        device = ipu.IPUModel(chip, min_ipu_sync_delay=0, relative_sync_delay="no_delay").create_device()
        engine = ipu.Engine(*build(device.target, segments))
        engine.load(device)
        engine.write_tensor("matrix", matrix)
        engine.write_tensor("vector", vector)
        engine.run()
        np.testing.assert_allclose(engine.read_tensor("result"), matrix.astype(float) @ vector, rtol=1e-5)

        profile = engine.profile()
        compute = profile.tile_cycles["compute"].mean()
        print(profile)
        print(f"\n{chip}: {compute:,.1f} compute cycles a tile; Poplar's model has {published:,.1f}", end="")
        print(f" ({compute / published - 1:+.1%})\n")
        assert abs(compute / published - 1) < 0.02


if __name__ == "__main__":
    main()
