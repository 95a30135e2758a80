"""Solves a sparse system by conjugate gradients, looping on the device, and checks it with SciPy.

The matrix comes from a random mesh, so its rows differ in length. Each tile gets about the same number of
non-zeros, and so an uneven number of rows. The sparse product is a custom vertex, and the rest are built in.
"""

import ipupy as ipu
import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from ipupy import ops

SIZE, TOLERANCE, MOST_ITERATIONS = 30_000, 1e-6, 200


@ipu.vertex(jit=True, all_workers=True)
def multiply_rows(
    values: ipu.Input[np.float32],
    x: ipu.Input[np.float32],
    lengths: ipu.Input[np.int32],
    y: ipu.Output[np.float32],
) -> None:
    position = 0
    for row in range(y.size):
        y[row] = 0
        for _ in range(lengths[row]):
            y[row] += values[position] * x[position]
            position += 1


def random_system() -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """A graph's Laplacian plus the identity, which is positive definite. Later nodes have more neighbours."""
    random = np.random.default_rng(0)
    nodes = (SIZE * np.sqrt(random.random(4 * SIZE))).astype(int)
    neighbours = (nodes + random.integers(1, 200, nodes.size)) % SIZE
    links = scipy.sparse.csr_array((random.random(nodes.size), (nodes, neighbours)), (SIZE, SIZE))
    links += links.T
    matrix = scipy.sparse.diags_array(1 + links.sum(axis=0)) - links
    return matrix.tocsr().astype(np.float32), random.normal(size=SIZE).astype(np.float32)


def build(graph: ipu.Graph, matrix: scipy.sparse.csr_array, b: np.ndarray) -> ipu.Program:
    tiles = np.arange(graph.target.num_tiles)
    rows = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, len(tiles) + 1))
    entries, row_tiles = matrix.indptr[rows], np.repeat(tiles, np.diff(rows))
    values = graph.add_constant(ipu.FLOAT, matrix.data, "values", tiles=np.repeat(tiles, np.diff(entries)))
    lengths = graph.add_constant(ipu.INT, np.diff(matrix.indptr), "lengths", tiles=row_tiles)
    x, residual, direction, image = (
        graph.add_variable(ipu.FLOAT, SIZE, name, tiles=row_tiles)
        for name in ("x", "residual", "direction", "image")
    )
    count = graph.add_variable(ipu.INT, (), "count", tiles=0)
    for t, initial in (x, np.zeros(SIZE)), (residual, b), (direction, b), (count, 0):
        graph.set_initial_value(t, initial)
    graph.create_host_read("x", x)
    graph.create_host_read("count", count)

    # Indexing by the columns is a view, so the compiler plans the irregular exchange.
    product = graph.add_compute_set("sparse product")
    fields = {
        "values": values.split(entries),
        "x": direction[matrix.indices].split(entries),
        "lengths": lengths.split(rows),
        "y": image.split(rows),
    }
    graph.add_vertices(product, multiply_rows, fields, tiles=tiles, perf_estimate=300 + 2 * np.diff(entries))

    start, test, body = ipu.Sequence(), ipu.Sequence(), ipu.Sequence(ipu.Execute(product))
    norm = ops.reduce(graph, residual, 0, "square_add", start, name="first norm")
    goal = TOLERANCE**2 * float(b @ b)
    going = ops.map(
        graph,
        lambda norm, count: (norm > goal) & (count < MOST_ITERATIONS),
        [norm, count],
        test,
        name="going",
    )
    curvature = ops.reduce(graph, ops.mul(graph, direction, image, body), 0, "add", body, name="curvature")
    alpha = ops.div(graph, norm, curvature, body, name="alpha")
    ops.map(graph, lambda x, a, d: x + a * d, [x, alpha, direction], body, out=x, name="step")
    ops.map(graph, lambda r, a, q: r - a * q, [residual, alpha, image], body, out=residual, name="residual")
    new_norm = ops.reduce(graph, residual, 0, "square_add", body, name="norm")
    ops.map(
        graph,
        lambda r, new, old, d: r + new / old * d,
        [residual, new_norm, norm, direction],
        body,
        out=direction,
        name="turn",
    )
    body.add(ipu.Copy(new_norm, norm))
    ops.add(graph, count, 1, body, out=count, name="count")
    return ipu.Sequence(start, ipu.RepeatWhileTrue(test, going, body))


def main() -> None:
    matrix, b = random_system()
    device = ipu.IPUModel("ipu2").create_device()
    graph = ipu.Graph(device)
    engine = ipu.Engine(graph, build(graph, matrix, b))
    engine.load(device)
    engine.run()

    expected, _ = scipy.sparse.linalg.cg(matrix.astype(float), b.astype(float), rtol=1e-10)
    np.testing.assert_allclose(engine.read_tensor("x"), expected, atol=1e-5)
    count = engine.read_tensor("count")
    print(f"{SIZE:,} unknowns and {matrix.nnz:,} non-zeros match SciPy after {count} iterations.\n")
    print(engine.profile())


if __name__ == "__main__":
    main()
