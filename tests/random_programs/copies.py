"""Statements that only move data: Copies between tensors, and to and from the host."""

import itertools

import ipupy as ipu

from .workspace import assign, join


def copy_between(source, destination):
    (t, read), (out, written) = source, destination
    return assign(ipu.Copy(t, out), written.ravel(), lambda state: state[read.ravel()])


def copy_into(space, destination, variables):
    return copy_between(space.source(variables, destination[1].shape), destination)


def copy(space, variables):
    return copy_into(space, space.view(variables, repeats=False), variables)


def many_copies(space, variables):
    """A run of small Copies. Many touch what an earlier one touched, and so have to stay in order."""
    random, statements = space.random, []
    writeable = [space.flat_view(variables, repeats=False) for _ in range(3)]
    # Each place is a view and a position in it, at which an earlier Copy read or wrote.
    places = []
    dependence = random.choice([0, 0.2, 0.7])

    def piece(count):
        if places and random.random() < dependence:
            (t, indices), start = random.choice(places[-6:])
            start += random.randint(-count, count)
        else:
            t, indices = random.choice(writeable)
            start = random.randrange(indices.size)
        step = random.choice([1, 1, 2]) if 2 * count <= indices.size else 1
        start = max(0, min(start, indices.size - step * count))
        places.append(((t, indices), start))
        part, direction = slice(start, start + step * count, step), random.choice([1, 1, 1, -1])
        return t[part][::direction], indices[part][::direction]

    longest = min(40 if space.is_large else 6, *(indices.size for _, indices in writeable))
    for _ in range(random.randint(2, 40)):
        count = random.randint(1, longest)
        source = piece(count) if random.random() < 0.8 else space.source(variables, [count])
        statements.append(copy_between(source, piece(count)))
    return join([nest(random, statements), *maybe_send(space, random.choice(writeable))])


def nest(random, statements):
    """Wraps stretches of the statements in Sequences and Blocks, which must not change what they do."""
    while len(statements) > 1 and random.random() < 0.8:
        begin, end = sorted(random.sample(range(len(statements) + 1), 2))
        program, model = join(statements[begin:end])
        if random.random() < 0.5:
            program = ipu.Block(program, f"copies {begin}")
        statements = [*statements[:begin], (program, model), *statements[end:]]
    return join(statements)


def send(space, view):
    t, indices = view
    handle = f"out {len(space.outputs)}"
    sent = space.outputs[handle] = []
    stream = space.graph.add_device_to_host_fifo(handle, space.type, indices.size)
    return ipu.Copy(t, stream), lambda state: sent.append(state[indices.ravel()].T.ravel().tolist())


def maybe_send(space, view):
    """Sending values shows a mistake that later statements would overwrite, but it also keeps steps apart."""
    return [send(space, view)] if space.random.random() < 0.6 else []


def stream(space, variables):
    t, indices = space.view(variables, repeats=False)
    if space.random.random() < 0.5:
        return send(space, (t, indices))
    handle = f"in {len(space.inputs)}"
    data = space.inputs[handle] = space.values(3, space.replicas, indices.size)
    transfers = itertools.cycle(data)
    program = ipu.Copy(space.graph.add_host_to_device_fifo(handle, space.type, indices.size), t)
    return assign(program, indices.ravel(), lambda state: next(transfers).T)


def use(space, result, variables):
    """Statements that make a new tensor matter: part goes into a variable, and all may go to the host."""
    return [*maybe_send(space, result), copy_into(space, space.view(variables, repeats=False), [result])]
