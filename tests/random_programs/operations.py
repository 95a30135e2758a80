"""Built-in operations on random views. Integers wrap in NumPy as they do on the device, so all is exact."""

import ipupy as ipu
import numpy as np
from ipupy import ops

from .copies import copy_into, maybe_send, use
from .workspace import assign, join


def apply(space, variables, operation, compute, out):
    """A statement for `operation(program, out)`, which makes its own result if `out` is None."""
    steps = ipu.Sequence()
    if out:
        operation(steps, out[0])
        return join([assign(steps, out[1], compute), *maybe_send(space, out)])
    result = space.track(operation(steps, None))
    return join([assign(steps, result[1], compute), *use(space, result, variables)])


def maybe_destination(space, variables, shape):
    return space.destination(variables, shape) if space.random.random() < 0.5 else None


def operand_beside(space, variables, view):
    """An operand that broadcasts to the shape of a view, and may be made of the same elements."""
    random, (t, indices) = space.random, view
    match random.choice(["same", "reversed", "rearranged", "other", "other", "broadcast", "broadcast"]):
        case "same":
            return view
        case "reversed" if t.rank:
            axis = random.randrange(t.rank)
            return t.reverse(axis), np.flip(indices, axis)
        case "rearranged":
            return space.arrange((t.flatten(), indices.ravel()), t.shape)
        case "broadcast":
            shape = [random.choice([1, length]) for length in t.shape]
            return space.source(variables, shape[random.randint(0, t.rank) :])
        case _:
            return space.source(variables, t.shape)


def elementwise(space, variables):
    random = space.random
    if random.random() < 0.5:
        out = space.view(variables, repeats=False)
        operands = [operand_beside(space, variables, out)]
        if operands[0][0].shape != out[0].shape:
            operands.append(random.choice([out, space.source(variables, out[0].shape)]))
    else:
        out, operands = None, [space.view(variables)]
    operands += [operand_beside(space, variables, operands[-1]) for _ in range(random.randint(0, 2))]
    random.shuffle(operands)

    def formula(first, *rest):
        total = first + 1
        for each in rest:
            total = 3 * total + each
        return total

    return apply(
        space,
        variables,
        lambda steps, out: ops.map(space.graph, formula, [t for t, _ in operands], steps, out=out),
        lambda state: formula(*(state[indices] for _, indices in operands)),
        out,
    )


def chain(space, variables):
    """The second operation's operands are stored alike, which operands drawn at random seldom are."""
    t, read = space.view(variables)

    def operation(steps, out):
        return ops.sub(space.graph, ops.mul(space.graph, t, 5, steps), t, steps, out=out)

    out = maybe_destination(space, variables, t.shape)
    return apply(space, variables, operation, lambda state: 4 * state[read], out)


def iota(space, variables):
    out, start = space.view(variables, repeats=False), space.random.randrange(100)
    numbers = (start + np.arange(out[1].size)).astype(space.type).reshape(*out[1].shape, 1)
    return apply(
        space, variables, lambda steps, out: ops.iota(space.graph, out, start, steps), lambda _: numbers, out
    )


def reduction(space, variables):
    random, (t, read) = space.random, space.view(variables)
    axes = random.sample(range(t.rank), random.randint(min(1, t.rank), t.rank))
    name, function = random.choice([("add", np.add), ("add", np.add), ("max", np.maximum)])
    shape = [length for axis, length in enumerate(t.shape) if axis not in axes]
    return apply(
        space,
        variables,
        lambda steps, out: ops.reduce(space.graph, t, axes, name, steps, out=out),
        lambda state: function.reduce(state[read], tuple(axes), space.type),
        maybe_destination(space, variables, shape),
    )


def matmul(space, variables):
    """The operands are views of floats from 0 to 3, whose sums are exact in any order."""
    random, graph, prepare = space.random, space.graph, ipu.Sequence()
    type = random.choice([ipu.HALF, ipu.FLOAT])
    floats = [
        (ops.map(graph, lambda x: ops.expr.cast(x & 3, type), [t], prepare), indices)
        for t, indices in random.choices(variables, k=2)
    ]
    a, left = space.view(floats)
    if a.rank not in (2, 3):
        shape = (a.shape[0] if a.rank else 1, -1)
        a, left = a.reshape(shape), left.reshape(shape)
    columns = random.randint(1, max(1, min(24, 4000 * a.shape[-1] // a.num_elements)))
    b, right = space.source(floats, [*a.shape[:-2], a.shape[-1], columns])
    # A HALF holds every whole number up to 2,048.
    out_type = random.choice([type, ipu.FLOAT]) if 9 * a.shape[-1] <= 2048 else ipu.FLOAT

    def operation(steps, out):
        steps.add(prepare)
        product = ops.matmul(graph, a, b, steps, out_type=out_type)
        return ops.cast(graph, ops.cast(graph, product, ipu.INT, steps), space.type, steps, out=out)

    def compute(state):
        first, second = ((state[indices] & 3).astype(np.int64) for indices in (left, right))
        return np.einsum("...ikr,...kjr->...ijr", first, second).astype(space.type)

    out = maybe_destination(space, variables, [*a.shape[:-1], columns])
    return apply(space, variables, operation, compute, out)


def lookup(space, variables):
    table, read = space.flat_view(variables)
    count = space.random.randint(1, 40)
    numbers, chosen = space.source(variables, [count])

    def operation(steps, out):
        rows = ops.map(
            space.graph, lambda x: (ops.expr.cast(x, ipu.INT) & 0xFFFF) % read.size, [numbers], steps
        )
        return ops.multi_slice(space.graph, table, rows, steps, out=out)

    def compute(state):
        return np.take_along_axis(state[read], (state[chosen].astype(np.int32) & 0xFFFF) % read.size, 0)

    return apply(space, variables, operation, compute, maybe_destination(space, variables, [count]))


def clone(space, variables):
    t, _ = space.view(variables)
    twin = space.track(space.graph.clone(t))
    assert space.rig.graph.get_tile_mapping(twin[0]) == space.rig.graph.get_tile_mapping(t)
    return join([copy_into(space, twin, variables), *use(space, twin, variables)])
