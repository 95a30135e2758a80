"""Nests statements into sequences, scopes, loops, branches and functions."""

import ipupy as ipu
import numpy as np
from helpers import below, increment
from ipupy import gcl, ops

from . import collectives, operations
from .copies import copy, copy_into, many_copies, stream, use
from .vertices import compute
from .workspace import join


def sequence(space, variables, depth):
    leaves = [copy, copy, many_copies, many_copies, compute, compute, stream, sync]
    leaves += [operations.elementwise, operations.reduction] * 2
    leaves += [operations.chain, operations.iota, operations.matmul, operations.lookup, operations.clone]
    if space.ipus > 1:
        leaves += [collectives.within_replica]
    if space.replicas > 1:
        leaves += [collectives.across_replicas] * 3 + [collectives.cross_replica_copy] * 2
    statements = []
    for _ in range(space.random.randint(1, 4)):
        if depth and space.random.random() < 0.45:
            nested = space.random.choice([scope, scope, stage, stage, repeat, branch, loop, call])
            statements.append(nested(space, variables, depth - 1))
        else:
            statements.append(space.random.choice(leaves)(space, variables))
    return join(statements)


def sync(space, variables):
    return ipu.Sync(), lambda state: None


def scope(space, variables, depth):
    """A temporary, filled in one step or in two, and then used."""
    temporary = t, indices = space.variable()
    parts = space.random.choice([[slice(None)], [slice(1), slice(1, None)]])
    statements = [(ipu.WriteUndef(t), lambda state: None)] * space.random.randint(0, 1)
    statements += [copy_into(space, (t[part], indices[part]), variables) for part in parts]
    statements += [sequence(space, [*variables, temporary], depth)]
    return join([*statements, *use(space, temporary, variables)])


def stage(space, variables, depth):
    """Work in a virtual graph on variables of its own, in which the other IPUs need not take part."""
    with space.in_virtual_graph():
        own = [space.variable() for _ in range(2)]
        body = sequence(space, own, depth)
    return join([*(copy_into(space, each, variables) for each in own), body, *use(space, own[0], variables)])


def repeated(count, model):
    def run(state):
        for _ in range(count):
            model(state)

    return run


def repeat(space, variables, depth):
    count, (body, model) = space.random.randint(0, 3), sequence(space, variables, depth)
    return ipu.Repeat(count, body), repeated(count, model)


def branch(space, variables, depth):
    space.has_branches = True
    (x, [index]), test = space.source(variables, [1]), ipu.Sequence()
    if space.replicas > 1:
        # All replicas follow the first, since they have to reach each collective together.
        x = gcl.broadcast_cross_replica(space.rig.graph, x, test)
    flag = space.graph.add_variable(ipu.BOOL, 1, tiles=space.tile())
    ops.map(space.graph, lambda x: ops.expr.eq(x & 1, 1), [x], test, out=flag)
    (then, odd), (otherwise, even) = (sequence(space, variables, depth) for _ in range(2))
    test.add(ipu.If(flag, then, otherwise))
    return test, lambda state: (odd if state[index, 0] & 1 else even)(state)


def loop(space, variables, depth):
    space.has_while_loops = True
    graph, trips, (body, model) = space.graph, space.random.randint(1, 2), sequence(space, variables, depth)
    count, flag = (graph.add_variable(type, 1, tiles=space.tile()) for type in (np.int32, ipu.BOOL))
    zero = graph.add_constant(np.int32, [0], tiles=space.tile())
    test, step = graph.add_compute_set(), graph.add_compute_set()
    graph.add_vertex(test, below, {"x": count, "limit": trips, "flag": flag}, tile=space.tile())
    graph.add_vertex(step, increment, {"x": count}, tile=space.tile())
    body.add(ipu.Execute(step))
    program = ipu.Sequence(ipu.Copy(zero, count), ipu.RepeatWhileTrue(ipu.Execute(test), flag, body))
    return program, repeated(trips, model)


def call(space, variables, depth):
    if not space.functions or space.random.random() < 0.4:
        body, model = sequence(space, space.kept, depth)
        space.functions.append((ipu.Call(space.graph.add_function(body)), model))
    return space.random.choice(space.functions)
