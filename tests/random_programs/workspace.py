"""A random machine, the variables on it, and random views of them.

The model keeps all variables in one array, with a row for each element and a column for each replica. A view
is a tensor, and the rows of its elements in that array. A statement is a program, and a function that does
the same to that array.
"""

import contextlib
import math

import ipupy as ipu
import numpy as np
from helpers import Rig
from views import random_view

# The exchange moves whole words, so types of one and two bytes take other paths than a type of four.
TYPES = [np.int8, np.int16, np.int32]


def assign(program, written, compute):
    """A statement that stores `compute(state)` in some rows."""

    def model(state):
        state[written] = compute(state)

    return program, model


def join(statements):
    def model(state):
        for _, each in statements:
            each(state)

    return ipu.Sequence([program for program, _ in statements]), model


class Workspace:
    def __init__(self, random):
        self.random = random
        self.type = random.choice(TYPES)
        self.replicas = random.choice([1, 1, 1, 1, 1, 2, 3, 4])
        self.ipus = random.choice([1, 1, 2, 3, 4] if self.replicas == 1 else [1, 1, 2])
        # The planner chooses by the lengths of rows and the number of runs, so some have to be large.
        self.is_large = random.random() < 0.15
        self.tiles_per_ipu = random.randint(1, 5)
        self.rig = Rig(
            self.tiles_per_ipu,
            replicas=self.replicas if self.replicas > 1 else None,
            num_ipus=self.ipus * self.replicas,
            # A gather of a large variable may need much more than a real tile has.
            memory_bytes_per_tile=1 << 24,
        )
        self.graph = self.rig.graph
        self.numbers = np.random.default_rng(random.getrandbits(32))
        self.state = np.zeros((0, self.replicas), self.type)
        self.inputs, self.outputs, self.functions = {}, {}, []
        self.has_branches = self.has_while_loops = False
        self.kept = [self.variable() for _ in range(3)]
        for t, indices in self.kept:
            self.graph.set_initial_value(t, self.state[indices, 0])

    def values(self, *shape):
        limits = np.iinfo(self.type)
        return self.numbers.integers(limits.min, limits.max, shape, self.type, endpoint=True)

    def tile(self):
        return self.random.randrange(self.graph.target.num_tiles)

    @contextlib.contextmanager
    def in_virtual_graph(self):
        """Puts what is made meanwhile on one IPU, on several whole IPUs, or on some tiles of one."""
        outer, tiles = self.graph, self.tiles_per_ipu
        first = self.random.randrange(self.ipus)
        begin, end = first * tiles, (first + 1) * tiles
        match self.random.choice(["one IPU", "one IPU", "several IPUs", "some tiles"]):
            case "several IPUs":
                end = self.random.randint(first + 1, self.ipus) * tiles
            case "some tiles":
                begin, end = sorted(self.random.sample(range(begin, end + 1), 2))
        self.graph = self.rig.graph.create_virtual_graph(begin, end)
        yield
        self.graph = outer

    def track(self, t):
        """Gives a new tensor rows in the model."""
        indices = len(self.state) + np.arange(t.num_elements).reshape(t.shape)
        self.state = np.concatenate([self.state, self.values(t.num_elements, self.replicas)])
        return t, indices

    def variable(self):
        random = self.random
        shape = [random.randint(2, 6) for _ in range(random.randint(2, 3))]
        if self.is_large and random.random() < 0.7:
            bounds = random.choice([[(30, 70), (33, 80)], [(300, 700), (2, 7)], [(3, 9), (8, 20), (9, 40)]])
            shape = [random.randint(*bound) for bound in bounds]
        t, indices = self.track(self.graph.add_variable(self.type, shape, tiles=self.tile()))
        match random.choice(["one tile", "one tile", "linear", "slabs", "blocks"]):
            case "linear":
                self.graph.map_linearly(t, min_elements_per_tile=0, grain_size=random.choice([1, None]))
            case "slabs":
                slabs = t.dim_shuffle(random.sample(range(t.rank), t.rank))
                self.graph.set_tile_mapping(slabs, [self.tile() for _ in slabs])
            case "blocks":
                for rows in slice(shape[0] // 2), slice(shape[0] // 2, None):
                    for columns in slice(shape[-1] // 2), slice(shape[-1] // 2, None):
                        self.graph.set_tile_mapping(t[rows, ..., columns], self.tile())
        for _ in range(random.choice([0, 0, 1, 2, 5])):
            self.graph.set_tile_mapping(self.view([(t, indices)])[0], self.tile())
        return t, indices

    def view(self, variables, repeats=True):
        """A view of any rank, with at least one element, of one of the variables."""
        whole = t, indices = self.random.choice(variables)
        for _ in range(self.random.randint(0, 3)):
            t, indices = random_view(self.random, t, indices, repeats)
        return (t, np.asarray(indices)) if indices.size else whole

    def flat_view(self, variables, repeats=True):
        t, indices = self.view(variables, repeats)
        return t.flatten(), indices.ravel()

    def source(self, variables, shape):
        """A view of a given shape, which repeats elements if it has too few."""
        t, indices = self.flat_view(variables)
        count = math.prod(shape)
        times = -(-count // indices.size)
        start = self.random.choice([0, self.random.randint(0, times * indices.size - count)])
        part = slice(start, start + count)
        return self.arrange((t.broadcast(times, 0)[part], np.tile(indices, times)[part]), shape)

    def destination(self, variables, shape):
        """A writeable view of a given shape, or None if the view that was drawn is too small."""
        t, indices = self.flat_view(variables, repeats=False)
        count = math.prod(shape)
        return self.arrange((t[:count], indices[:count]), shape) if count <= indices.size else None

    def arrange(self, view, shape):
        """Gives a flat view a shape, whose axes need not run in the order of its elements."""
        t, indices = view
        order = list(range(len(shape)))
        if self.random.random() < 0.5:
            self.random.shuffle(order)
        stored, back = [shape[axis] for axis in order], np.argsort(order).tolist()
        return t.reshape(stored).dim_shuffle(back), indices.reshape(stored).transpose(back)
