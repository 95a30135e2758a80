"""Random programs, each with a NumPy model of itself.

Start with `workspace`, which holds the graph and the model's state. `copies`, `vertices`, `operations` and
`collectives` make single statements, and `control` nests them into a program.
"""

import ipupy as ipu

from .control import sequence
from .workspace import Workspace


class RandomProgram:
    def __init__(self, random):
        self.space = space = Workspace(random)
        self.program, self.model = sequence(space, space.kept, depth=3)
        for number, (t, _) in enumerate(space.kept):
            space.graph.create_host_read(str(number), t)
            if space.replicas > 1:
                space.graph.create_host_write(str(number), t)
        self.initial_state = space.state.copy()

    def run(self, **options):
        """Runs it twice. Returns the Engine, the variables, what it sent, and the bytes charged."""
        space = self.space
        engine = ipu.Engine(space.graph, self.program, **options)
        engine.load(space.rig.device)
        if space.replicas > 1:
            for number, (_, indices) in enumerate(space.kept):
                data = self.initial_state[indices.ravel()].T
                engine.write_tensor(str(number), data.reshape(-1, *indices.shape))
        for handle, data in space.inputs.items():
            engine.connect_stream(handle, data)
        sent = {handle: [] for handle in space.outputs}
        for handle, transfers in sent.items():
            engine.connect_stream_to_callback(
                handle, lambda array, transfers=transfers: transfers.append(array.ravel().tolist())
            )
        charged = 0
        for _ in range(2):
            engine.run()
            charged += sum(step.bytes for step in engine.profile().steps)
        values = [engine.read_tensor(str(number)).ravel().tolist() for number in range(len(space.kept))]
        return engine, values, sent, charged

    def expected(self):
        """The variables and what was sent after two runs. It uses up the streams, so call it once."""
        state = self.initial_state.copy()
        self.model(state)
        self.model(state)
        values = [state[indices.ravel()].T.ravel().tolist() for _, indices in self.space.kept]
        return values, self.space.outputs
