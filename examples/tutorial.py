# %% [markdown]
# # Tutorial: from a slow program to a fast one
#
# This tutorial is for someone who knows Python and NumPy, and has never seen an IPU. You will write a small
# program, find out from its profile why it is slow, and make it more than 200 times faster without changing
# its arithmetic. To follow along, run `pip install ".[report]"` in a clone of ipupy.
#
# ## Tiles and supersteps
#
# An IPU is a chip with over a thousand small processors, called *tiles*. Each tile has its own memory, and
# can read and write nothing else. There is no cache, and no shared memory behind it. Let us make a simulated
# chip, and look at its size.

# %%
import ipupy as ipu
import numpy as np

device = ipu.IPUModel("ipu2").create_device()
num_tiles = device.target.num_tiles
print(f"{num_tiles} tiles, with {device.target.bytes_per_tile // 1024} KiB each")

# %% [markdown]
# When a tile needs data that another tile holds, that data has to be sent to it. The tiles do this all
# together, so a program runs as a chain of *supersteps*, each of which has three phases:
#
# 1. **Sync.** The tiles wait until all of them are ready.
# 2. **Exchange.** They send each other the data that they need next. A tile can send 4 bytes a cycle.
# 3. **Compute.** Each tile works on the data in its own memory.
#
# ```text
#           time -->
# tile 0    | exchange | compute.............. | exchange | compute...
# tile 1    | exchange | compute...     (wait) | exchange | compute...
# tile 2    | exchange | compute......  (wait) | exchange | compute...
#          sync                               sync
# ```
#
# So a superstep lasts as long as its slowest tile. You decide which tile stores each number and which tile
# does each piece of work, and the compiler plans the exchanges that follow from that. Those two decisions
# set the speed of a program.
#
# ## A first vertex
#
# A piece of work on one tile is called a *vertex*. You write it as a function, whose annotations say what it
# reads and what it writes. These parameters are its *fields*. Our task is to find the sum of squares of each
# row of a matrix, and one vertex will do one row.


# %%
@ipu.vertex
def sum_of_squares(row: ipu.Input[np.float32], total: ipu.Output[np.float32]) -> None:
    total[()] = (row * row).sum()  # total is an array with no axes, and [()] is its one element


# %% [markdown]
# The body is ordinary NumPy, so you can test it without any IPU.

# %%
result = np.zeros((), np.float32)
sum_of_squares(np.array([3, 4], np.float32), result)
print(result)

# %% [markdown]
# ## A first program
#
# To run vertices on the chip, we describe them and their data in a *graph*. Our matrix has 1,472 rows. The
# function below takes the two decisions as arguments: `data_tiles[i]` is the tile that stores row i, and
# `work_tiles[i]` is the tile that runs its vertex.


# %%
def build(data_tiles: np.ndarray, work_tiles: np.ndarray, columns: int = 64) -> ipu.Engine:
    graph = ipu.Graph(device)

    # Every element of a variable is stored on one tile.
    x = graph.add_variable(ipu.FLOAT, (num_tiles, columns), "x", tiles=data_tiles)
    totals = graph.add_variable(ipu.FLOAT, num_tiles, "totals", tiles=work_tiles)

    # A compute set is a group of vertices that run in parallel. Vertex i gets x[i] and totals[i].
    squares = graph.add_compute_set("squares")
    fields = {"row": x, "total": totals}
    graph.add_vertices(squares, sum_of_squares, fields, tiles=work_tiles, perf_estimate=columns + 10)

    # These handles let our Python code write the input and read the result.
    graph.create_host_write("x", x)
    graph.create_host_read("totals", totals)

    # The Engine compiles the graph with a program. Our program has one step.
    return ipu.Engine(graph, ipu.Execute(squares))


# %% [markdown]
# The simulator runs your Python to get the values, but it cannot tell from Python how long a real tile would
# take. `perf_estimate` tells it how many instructions one vertex needs. We allow one for each element, and
# ten to get started.
#
# Nothing has been computed so far. The next function loads an Engine onto the device, runs it, checks the
# result against NumPy, and returns the *profile*, which says what the run would have cost on a real chip.

# %%
data = np.random.default_rng(0).random((num_tiles, 64), np.float32)


def run(engine: ipu.Engine) -> ipu.Profile:
    engine.load(device)
    engine.write_tensor("x", data)
    engine.run()
    assert np.allclose(engine.read_tensor("totals"), (data * data).sum(axis=1))
    return engine.profile()


# %% [markdown]
# For a first try we make the simplest choice, and put everything on tile 0.

# %%
all_on_tile_0 = np.zeros(num_tiles, int)
slow = run(build(data_tiles=all_on_tile_0, work_tiles=all_on_tile_0))
print(slow)

# %% [markdown]
# ## Reading the report
#
# The values are right, but the program is slow. The summary begins with its *findings*, which say what wastes
# the most time, which line of our code added it, and what usually cures it. The tables give the evidence.
#
# - The **phases** say how the average tile spends its time. Nearly all of it is sync, which means waiting.
# - The **steps** say which part of the program takes the time. The *balance* of a step is the work of the
#   average tile as a share of the busiest tile's. Here it is close to 0%.
# - The **tile balance** names the culprit. Only tile 0 computes, while 1,471 tiles wait for it.
#
# The same profile also makes an HTML report, which draws each tile's cycles and memory on a map of the chip.
# Write it, open the file in a browser, and look for tile 0.

# %%
slow.to_html("slow.html")

# %% [markdown]
# ## Spreading the work
#
# The obvious cure is to give each tile one vertex.

# %%
one_on_each_tile = np.arange(num_tiles)
still_slow = run(build(data_tiles=all_on_tile_0, work_tiles=one_on_each_tile))
print(still_slow)
assert still_slow.total_cycles > 0.8 * slow.total_cycles

# %% [markdown]
# The computing now takes almost no time, and yet the program is hardly faster. It has a new step, which we
# did not write. The rows are still stored on tile 0, so the compiler has added an exchange that brings each
# row to its vertex. Tile 0 has to send nearly all of the matrix's 376,832 bytes, at 4 bytes a cycle.
#
# ## Spreading the data
#
# The real cure is to store each row on the tile that works on it.

# %%
fast = run(build(data_tiles=one_on_each_tile, work_tiles=one_on_each_tile))
print(fast)
print(f"That is {slow.total_cycles / fast.total_cycles:.0f} times faster than the first try.")
assert slow.total_cycles > 200 * fast.total_cycles

# %% [markdown]
# The exchange has gone, every tile has the same work, and the summary has no findings left. This is the main
# rule of programming an IPU:
# **spread the data evenly over the tiles, and do the work where the data is.**
#
# Why is it not 1,472 times faster? A tile has six hardware threads, called *workers*, which take turns. Each
# issues one instruction every six cycles, so a vertex of 74 instructions takes 444 cycles. In the first
# program, tile 0 had enough vertices to keep all six workers busy. Now each tile has one vertex, and five of
# its workers are idle. With six rows on each tile, the step would take no longer.
#
# ## When it does not fit
#
# The mapping also decides whether a program fits in memory. A matrix with ten times as many columns takes
# under 4 MB, and the chip has over 900 MB. But each tile's share has to fit on that tile.

# %%
try:
    build(data_tiles=all_on_tile_0, work_tiles=one_on_each_tile, columns=640)
except ipu.TileMemoryError as error:
    print(f"Tile {error.tile} needs {error.needed:,} bytes, and has {error.available:,}.")
    print("Its largest variable:", error.memory.largest(error.tile)[0])

# %% [markdown]
# When it is spread out, it fits easily. We do not even have to run the program to find that out, because
# `estimate` gives the profile without any data.

# %%
wide = build(data_tiles=one_on_each_tile, work_tiles=one_on_each_tile, columns=640).estimate()
print(f"{wide.total_cycles:,} cycles, and {wide.memory.peak_bytes.max():,} bytes on the fullest tile")

# %% [markdown]
# ## Using the built-in operations
#
# You need to write a vertex only for work that the library lacks. The functions of `ipu.ops` add their own
# vertices on the tiles that hold the data, and know what those cost. Each of them appends its steps to a
# program, and returns the tensor that will hold its result.

# %%
graph, program = ipu.Graph(device), ipu.Sequence()
x = graph.add_variable(ipu.FLOAT, data.shape, "x", tiles=one_on_each_tile)
totals = ipu.ops.reduce(graph, x, [1], "square_add", program)
graph.create_host_write("x", x)
graph.create_host_read("totals", totals)
print(f"{run(ipu.Engine(graph, program)).total_cycles:,} cycles")

# %% [markdown]
# ## Where to go next
#
# - [Graphs and tensors](../docs/graphs.md), [Vertices](../docs/vertices.md) and
#   [Programs](../docs/programs.md) give the full rules for what you have just used.
# - If you would rather not choose tiles at all, `@ipu.simulate` runs a plain NumPy function, as the
#   [README](../README.md) shows.
# - [Profiling](../docs/profiling.md) explains the rest of the report.
# - [The machine model](../docs/machine.md) says how the cycles are predicted, and
#   [Validation](../docs/validation.md) says how far to trust them.
# - The [examples](../docs/examples.md) are larger programs. In the heat solver, neighbouring tiles exchange
#   data in every superstep.
