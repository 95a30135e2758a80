"""Passes a data set that is larger than the chip's memory through it, while host threads read and write.

Each record has some features and a category. The chip looks up the category's row in a table that stays on
the host, as a remote buffer of 64 GiB with few rows in use, and scores the record against it.
"""

from collections.abc import Iterator

import ipupy as ipu
import numpy as np
from numpy.typing import NDArray

TILES, RECORDS_PER_TILE, FEATURES = 1472, 8, 256
RECORDS = TILES * RECORDS_PER_TILE
BATCHES = 90
TABLE_ROWS = 2**26

random = np.random.default_rng(0)
CATEGORIES = random.choice(TABLE_ROWS, 500, replace=False).astype(np.uint32)
WEIGHTS = random.random((len(CATEGORIES), FEATURES), dtype=np.float32)
SAMPLE = random.random((RECORDS, FEATURES), dtype=np.float32)


def features() -> Iterator[NDArray[np.float32]]:
    """Stands in for a reader of files: each batch exists only while it is on its way."""
    return (SAMPLE + np.float32(batch) for batch in range(BATCHES))


def choices(batch: int) -> NDArray[np.int64]:
    return (np.arange(RECORDS) + batch) % len(CATEGORIES)


@ipu.vertex(jit=True)
def score(record: ipu.Input[np.float32], weights: ipu.Input[np.float32], out: ipu.Output[np.float32]) -> None:
    total = np.float32(0)
    for i in range(record.size):
        total += record[i] * weights[i]
    out[()] = total


def build(device: ipu.Device) -> ipu.Engine:
    graph = ipu.Graph(device)
    tiles = np.arange(RECORDS) // RECORDS_PER_TILE
    records = graph.add_variable(ipu.FLOAT, (RECORDS, FEATURES), "records", tiles=tiles)
    weights = graph.clone(records, "weights")
    rows = graph.add_variable(ipu.UNSIGNED_INT, RECORDS, "rows", tiles=tiles)
    scores = graph.clone(rows, "scores", type=ipu.FLOAT)
    step = graph.add_compute_set("score")
    fields = {"record": records, "weights": weights, "out": scores}
    graph.add_vertices(step, score, fields, tiles=tiles, perf_estimate=5 + FEATURES // 2)

    batch = ipu.Sequence(
        ipu.Copy(
            graph.add_host_to_device_fifo("features", ipu.FLOAT, records.num_elements, buffering_depth=2),
            records,
        ),
        ipu.Copy(
            graph.add_host_to_device_fifo("categories", ipu.UNSIGNED_INT, RECORDS, buffering_depth=2), rows
        ),
        ipu.Copy(graph.add_remote_buffer("table", ipu.FLOAT, FEATURES, TABLE_ROWS), weights, rows),
        ipu.Execute(step),
        ipu.Copy(scores, graph.add_device_to_host_fifo("results", ipu.FLOAT, RECORDS, buffering_depth=4)),
    )
    return ipu.Engine(graph, ipu.Repeat(BATCHES, batch))


def main() -> None:
    device = ipu.IPUModel("ipu2").create_device()
    engine = build(device)
    engine.load(device)
    for category, weights in zip(CATEGORIES, WEIGHTS, strict=True):
        engine.copy_to_remote_buffer("table", weights, category)

    engine.feed("features", features())
    engine.feed("categories", (CATEGORIES[choices(batch)] for batch in range(BATCHES)))
    with engine.open_stream("results") as results:
        run = engine.run_async()
        for batch, (scores, records) in enumerate(zip(results, features(), strict=True)):
            np.testing.assert_allclose(
                scores, np.einsum("ij,ij->i", records, WEIGHTS[choices(batch)]), rtol=1e-5
            )
    run.result()

    streamed, memory = BATCHES * SAMPLE.nbytes, device.target.num_tiles * device.target.bytes_per_tile
    print(f"{streamed / 1e6:,.0f} MB passed through a chip of {memory / 1e6:,.0f} MB, and match NumPy.\n")
    print(engine.profile())


if __name__ == "__main__":
    main()
