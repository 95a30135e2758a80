"""Statements between the IPUs of a replica, and between replicas."""

import ipupy as ipu
import numpy as np
from ipupy import gcl

from .copies import copy_into, maybe_send, use
from .workspace import assign, join

METHODS = ["auto", "clockwise_ring", "anticlockwise_ring", "bidirectional_ring_pair", "meet_in_middle_ring"]
OPERATORS = [("add", np.add), ("max", np.maximum)]


def within_replica(space, variables):
    random, graph, steps = space.random, space.rig.graph, ipu.Sequence()
    ranks = random.choice([n for n in range(2, space.ipus + 1) if space.ipus % n == 0])
    length, width = random.randint(1, 600 if space.is_large else 20), graph.target.num_tiles // ranks
    # Row r has to lie on rank r, in stretches or scattered.
    tiles = space.numbers.integers(0, width, (ranks, length))
    tiles = random.choice([tiles, np.sort(tiles)]) + width * np.arange(ranks)[:, None]
    if random.random() < 0.5:
        t = graph.add_variable(space.type, (ranks, length), tiles=tiles)
    else:
        t = graph.add_variable(space.type, (length, ranks), tiles=tiles.T).T
    _, read = rows = space.track(t)
    (name, function), method = random.choice(OPERATORS), random.choice(METHODS)
    if random.random() < 0.5:
        whole = gcl.all_reduce_within_replica(graph, t, name, steps, method=method)
    else:
        chunks = gcl.reduce_scatter_within_replica(graph, t, name, steps, method=method)
        whole = gcl.all_gather_within_replica(graph, chunks, steps, method=method)
    result = space.track(whole)
    reduce = assign(steps, result[1], lambda state: function.reduce(state[read], 0, space.type))
    return join([copy_into(space, rows, variables), reduce, *use(space, result, variables)])


def across_replicas(space, variables):
    random, graph, steps, replicas = space.random, space.rig.graph, ipu.Sequence(), space.replicas
    (name, function), method = random.choice(OPERATORS), random.choice(METHODS)
    t, read = space.view(variables)
    kind = random.choice(["all_reduce", "all_gather", "all_to_all", "broadcast", "reduce_scatter"])
    # With several IPUs in a replica, the pieces of a reduce-scatter depend on the mapping.
    if kind == "reduce_scatter" and space.ipus == 1:
        t, read = t.flatten(), read.ravel()
        result = gcl.reduce_scatter_cross_replica(graph, t, name, steps, method=method)

        def compute(state):
            combined = function.reduce(state[read], -1, space.type)
            return np.pad(combined, (0, -read.size % replicas)).reshape(replicas, -1).T
    elif kind == "all_gather":
        result = gcl.all_gather_cross_replica(graph, t, steps, method=method)

        def compute(state):
            return np.moveaxis(state[read], -1, 0)[..., None]
    elif kind == "all_to_all":
        t, read = space.source(variables, [replicas, *t.shape[1:]])
        result = gcl.all_to_all_cross_replica(graph, t, steps)

        def compute(state):
            return state[read].swapaxes(0, -1)
    elif kind == "broadcast":
        root = random.randrange(replicas)
        result = gcl.broadcast_cross_replica(graph, t, steps, root)

        def compute(state):
            return state[read][..., root, None]
    else:
        result = gcl.all_reduce_cross_replica(graph, t, name, steps, method=method)

        def compute(state):
            return function.reduce(state[read], -1, space.type, keepdims=True)

    result = space.track(result)
    return join([assign(steps, result[1], compute), *use(space, result, variables)])


def cross_replica_copy(space, variables):
    random, replicas = space.random, range(space.replicas)
    out, written = space.view(variables, repeats=False)
    t, read = space.source(variables, written.shape)
    count = random.randint(1, space.replicas)
    senders, receivers = random.sample(replicas, count), random.sample(replicas, count)

    def model(state):
        state[np.ix_(written.ravel(), receivers)] = state[np.ix_(read.ravel(), senders)]

    program = ipu.CrossReplicaCopy(t, out, dict(zip(senders, receivers, strict=True)))
    return join([(program, model), *maybe_send(space, (out, written))])
