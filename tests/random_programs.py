"""Random programs, each with a NumPy model of itself.

The model keeps all variables in one flat array. A statement is a program, and a function that does the same
to that array. A view is a tensor, and the indices of its elements in that array.
"""

import ipupy as ipu
import numpy as np
from helpers import Rig, below, increment
from ipupy import ops
from views import random_view

I32 = np.int32


def mix(x: ipu.Input[I32], y: ipu.Output[I32], z: ipu.InOut[I32], k: int):
    for i in range(y.size):
        y[i] = (x[x.size - 1 - i] ^ k) & 0xFFFF
    for i in range(z.size):
        z[i] = (z[i] + x[0]) & 0xFFFF


KINDS = [ipu.vertex(mix), ipu.vertex(jit=True)(mix)]


class RandomProgram:
    def __init__(self, random):
        self.random = random
        self.rig = Rig(random.randint(1, 5), num_ipus=random.choice([1, 1, 2]))
        self.graph, self.state = self.rig.graph, np.zeros(0, I32)
        self.kept = [self.variable(initialised=True) for _ in range(3)]
        self.inputs, self.outputs, self.functions = {}, {}, []
        self.has_branches = False
        self.program, self.model = self.sequence(self.kept, depth=3)
        for number, (t, _) in enumerate(self.kept):
            self.graph.create_host_read(str(number), t)

    def tile(self):
        return self.random.randrange(self.graph.target.num_tiles)

    def variable(self, initialised, shape=None):
        shape = shape or [self.random.randint(2, 6) for _ in range(self.random.randint(2, 3))]
        t = self.rig.variable(shape, self.tile(), type=I32)
        indices = self.state.size + np.arange(t.num_elements).reshape(shape)
        values = np.array([self.random.randrange(1000) for _ in indices.flat], I32)
        self.state = np.concatenate([self.state, values])
        if initialised:
            self.graph.set_initial_value(t, values)
        for _ in range(self.random.randint(0, 5)):
            self.graph.set_tile_mapping(self.view([(t, indices)])[0], self.tile())
        return t, indices

    def view(self, variables, repeats=True):
        """A flat view, with at least one element, of one of the variables."""
        whole = t, indices = self.random.choice(variables)
        for _ in range(self.random.randint(0, 3)):
            t, indices = random_view(self.random, t, indices, repeats)
        t, indices = (t, indices) if indices.size else whole
        return t.flatten(), np.ravel(indices)

    def source(self, variables, count):
        t, indices = self.view(variables)
        times = -(-count // indices.size)
        return t.broadcast(times, 0)[:count], np.tile(indices, times)[:count]

    def sequence(self, variables, depth):
        makers = [
            self.copy,
            self.copy,
            self.compute,
            self.compute,
            self.stream,
            self.elementwise,
            self.reduction,
            self.lookup,
        ]
        makers += [self.scope, self.scope, self.repeat, self.branch, self.loop, self.call] if depth else []
        return self.join(
            [self.random.choice(makers)(variables, depth - 1) for _ in range(self.random.randint(1, 4))]
        )

    def join(self, statements):
        return ipu.Sequence([program for program, _ in statements]), lambda s: [
            model(s) for _, model in statements
        ]

    def copy_into(self, destination, variables):
        (t, written), (source, read) = destination, self.source(variables, destination[1].size)
        return ipu.Copy(source, t), lambda s: s.put(written, s[read])

    def copy(self, variables, depth):
        return self.copy_into(self.view(variables, repeats=False), variables)

    def compute(self, variables, depth):
        target = self.random.choice(variables)
        others = [variable for variable in variables if variable is not target]
        t, indices = self.view([target], repeats=False)
        cuts = [0, *sorted(self.random.choices(range(indices.size + 1), k=2 * self.random.randint(1, 4)))]
        cs, vertices, kind = self.graph.add_compute_set(), [], self.random.choice(KINDS)
        for begin, middle, end in zip(cuts[::2], cuts[1::2], cuts[2::2], strict=False):
            own = end > begin and self.random.random() < 0.3
            x, read = (t[begin:end], indices[begin:end]) if own else self.source(others, middle - begin + 1)
            k = self.random.randrange(100)
            self.graph.add_vertex(
                cs, kind, {"x": x, "y": t[begin:middle], "z": t[middle:end], "k": k}, tile=self.tile()
            )
            vertices.append((read, indices[begin:middle], indices[middle:end], k))

        def model(s):
            for x, y, z, k in vertices:
                s[y], s[z] = (s[x][::-1][: y.size] ^ k) & 0xFFFF, (s[z] + s[x[0]]) & 0xFFFF

        return ipu.Execute(cs), model

    def stream(self, variables, depth):
        t, indices = self.view(variables, repeats=False)
        handle = f"stream {len(self.inputs) + len(self.outputs)}"
        if self.random.random() < 0.5:
            sent = self.outputs[handle] = []
            return ipu.Copy(
                t, self.graph.add_device_to_host_fifo(handle, I32, indices.size)
            ), lambda s: sent.append(s[indices].tolist())
        data = self.inputs[handle] = np.arange(3 * indices.size, dtype=I32).reshape(3, -1)
        rows = (data[n % 3] for n in range(10**9))
        return ipu.Copy(self.graph.add_host_to_device_fifo(handle, I32, indices.size), t), lambda s: s.put(
            indices, next(rows)
        )

    def elementwise(self, variables, depth):
        (out, written), steps = self.view(variables, repeats=False), ipu.Sequence()
        (a, first), (b, second) = (
            self.source(variables, written.size),
            self.source(variables, self.random.choice([1, written.size])),
        )
        ops.map(self.graph, lambda a, b: (a + 3 * b) & 0xFFFF, [a, b], steps, out=out)
        return steps, lambda s: s.put(written, (s[first] + 3 * s[second]) & 0xFFFF)

    def reduction(self, variables, depth):
        (out, written), steps, dim = (
            self.view(variables, repeats=False),
            ipu.Sequence(),
            self.random.randint(0, 1),
        )
        shape = (3, written.size) if dim == 0 else (written.size, 3)
        t, read = self.source(variables, 3 * written.size)
        ops.reduce(self.graph, t.reshape(shape), [dim], "max", steps, out=out)
        return steps, lambda s: s.put(written, s[read].reshape(shape).max(dim))

    def lookup(self, variables, depth):
        (out, written), (table, read), steps = (
            self.view(variables, repeats=False),
            self.view(variables),
            ipu.Sequence(),
        )
        numbers, chosen = self.source(variables, written.size)
        ops.multi_slice(self.graph, table, ops.rem(self.graph, numbers, read.size, steps), steps, out=out)
        return steps, lambda s: s.put(written, s[read][s[chosen] % read.size])

    def scope(self, variables, depth):
        """A temporary, filled in one step or in two, and then used."""
        temporary = t, indices = self.variable(initialised=False)
        parts = self.random.choice([[slice(None)], [slice(1), slice(1, None)]])
        statements = [(ipu.WriteUndef(t), lambda s: None)] * self.random.randint(0, 1)
        statements += [self.copy_into((t[part], indices[part]), variables) for part in parts]
        statements += [self.sequence([*variables, temporary], depth)]
        return self.join([*statements, self.copy_into(self.view(variables, repeats=False), [temporary])])

    def repeat(self, variables, depth):
        count, (body, model) = self.random.randint(0, 3), self.sequence(variables, depth)
        return ipu.Repeat(count, body), lambda s: [model(s) for _ in range(count)]

    def test(self, x, limit):
        flag = self.rig.variable(1, self.tile(), type=ipu.BOOL)
        return flag, self.rig.step(below, (self.tile(), {"x": x, "limit": limit, "flag": flag}))

    def branch(self, variables, depth):
        self.has_branches = True
        (x, [index]), (yes, no) = (
            self.source(variables, 1),
            [self.sequence(variables, depth) for _ in range(2)],
        )
        flag, test = self.test(x, 500)
        return ipu.Sequence(test, ipu.If(flag, yes[0], no[0])), lambda s: (yes if s[index] < 500 else no)[1](
            s
        )

    def loop(self, variables, depth):
        trips, (body, model) = self.random.randint(1, 2), self.sequence(variables, depth)
        count, zero = (
            self.rig.variable(1, self.tile(), type=I32),
            self.graph.add_constant(I32, [0], tiles=self.tile()),
        )
        flag, test = self.test(count, trips)
        body.add(self.rig.step(increment, (self.tile(), {"x": count})))
        return ipu.Sequence(ipu.Copy(zero, count), ipu.RepeatWhileTrue(test, flag, body)), lambda s: [
            model(s) for _ in range(trips)
        ]

    def call(self, variables, depth):
        if not self.functions or self.random.random() < 0.4:
            body, model = self.sequence(self.kept, depth)
            self.functions.append((ipu.Call(self.graph.add_function(body)), model))
        return self.random.choice(self.functions)

    def run(self, **options):
        """Runs it twice. Returns the Engine, the variables, what it sent, and the bytes charged."""
        engine, sent, charged = (
            self.rig.load(self.program, **options),
            {handle: [] for handle in self.outputs},
            0,
        )
        for handle, data in self.inputs.items():
            engine.connect_stream(handle, data)
        for handle, transfers in sent.items():
            engine.connect_stream_to_callback(
                handle, lambda array, transfers=transfers: transfers.append(array.tolist())
            )
        for _ in range(2):
            engine.run()
            charged += sum(step.bytes for step in engine.profile().steps)
        return engine, [engine.read_tensor(str(n)).tolist() for n in range(len(self.kept))], sent, charged

    def expected(self):
        self.model(self.state)
        self.model(self.state)
        return [self.state[indices].tolist() for _, indices in self.kept], self.outputs
