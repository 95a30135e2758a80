"""Compute sets of the user's own vertices, whose fields are random views."""

import ipupy as ipu

from .workspace import TYPES

# The interpreted vertex loops in Python, so it gets only the start of a large view.
MOST_ELEMENTS = 400


def kinds_for(type):
    def mix(x: ipu.Input[type], y: ipu.Output[type], z: ipu.InOut[type], k: int):
        for i in range(y.size):
            y[i] = x[x.size - 1 - i] ^ k
        for i in range(z.size):
            z[i] = (z[i] >> 1) + (x[0] >> 1)

    return [ipu.vertex(mix), ipu.vertex(jit=True)(mix)]


KINDS = {type: kinds_for(type) for type in TYPES}


def compute(space, variables):
    random = space.random
    target = random.choice(variables)
    others = [variable for variable in variables if variable is not target]
    t, indices = space.flat_view([target], repeats=False)
    positions = range(min(indices.size, MOST_ELEMENTS) + 1)
    cuts = [0, *sorted(random.choices(positions, k=2 * random.randint(1, 4)))]
    cs, vertices, kind = space.graph.add_compute_set(), [], random.choice(KINDS[space.type])
    for begin, middle, end in zip(cuts[::2], cuts[1::2], cuts[2::2], strict=False):
        own = end > begin and random.random() < 0.3
        x, read = (t[begin:end], indices[begin:end]) if own else space.source(others, [middle - begin + 1])
        k = random.randrange(100)
        fields = {"x": x, "y": t[begin:middle], "z": t[middle:end], "k": k}
        space.graph.add_vertex(cs, kind, fields, tile=space.tile())
        vertices.append((read, indices[begin:middle], indices[middle:end], k))

    def model(state):
        for x, y, z, k in vertices:
            state[y], state[z] = state[x][::-1][: y.size] ^ k, (state[z] >> 1) + (state[x[0]] >> 1)

    return ipu.Execute(cs), model
