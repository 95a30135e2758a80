"""A recorded model as an Engine, on one IPU or as a pipeline over several."""

import copy
import threading
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ipupy as ipu

from . import elementwise, indexing, products, reductions, shapes, stages  # noqa: F401 (they register NumPy's functions)
from .lowering import Lowering, Options
from .values import LEAVES, VIEWS, Value, reachable


def chip_model(chip: str | ipu.IPUModel, ipus: int = 1) -> ipu.IPUModel:
    model = copy.copy(chip) if isinstance(chip, ipu.IPUModel) else ipu.IPUModel(chip)
    model.num_ipus = ipus
    return model


def _pipeline(stages: Sequence[ipu.Program], handovers: Sequence[ipu.Program], count: int) -> ipu.Program:
    """In each turn, every stage that has a micro-batch works on it, and then hands it on."""
    turns, program = (
        (
            range(max(turn - count + 1, 0), min(turn + 1, len(stages)))
            for turn in range(count + len(stages) - 1)
        ),
        ipu.Sequence(),
    )
    for busy, equal in groupby(turns):
        # Later stages hand on first, so that nothing is overwritten that still has to pass through.
        turn = ipu.Sequence(
            [stages[stage] for stage in busy] + [handovers[stage] for stage in reversed(busy)]
        )
        program.add(turn if (repeats := len(list(equal))) == 1 else ipu.Repeat(repeats, turn))
    return program


def _refuse_if_hopeless(values: list[Value], chip: ipu.IPUModel, options: Options) -> None:
    """Lowering takes time and memory that grow with the tensors, so one that fills a chip alone is tried
    first.
    """
    # An element-wise value may never be stored, and weights may be stored as quarters.
    stored = [value for value in values if value.op not in (*VIEWS, "map", "constant")]
    largest = max(stored, key=lambda value: value.size * options.type_of(value).size, default=None)
    if (
        largest
        and largest.size * options.type_of(largest).size > chip.tiles_per_ipu * chip.memory_bytes_per_tile
    ):
        graph = ipu.Graph(chip_model(chip).create_device())
        t = Lowering(graph, options).spread(
            options.type_of(largest), largest.shape, Lowering.name_of(largest)
        )
        graph.create_host_read("alone", t)
        ipu.Engine(graph, ipu.Sequence())


class Model:
    """With `micro_batches`, its data goes by streams, which are timed.

    Otherwise it is put in place between runs.
    """

    def __init__(
        self,
        inputs: Sequence[Value],
        results: Sequence[Value],
        chip: ipu.IPUModel,
        options: Options,
        micro_batches: int | None = None,
        **engine_options: Any,
    ) -> None:
        self.inputs, self.results, self.options, self.micro_batches = inputs, results, options, micro_batches
        everything = reachable(results)
        if not engine_options.get("allow_out_of_memory"):
            _refuse_if_hopeless(everything, chip, options)
        # A model that was made for floats may overflow a half, and the chip then saturates.
        self.device = chip.create_device(accurate_half=options.precision is not None)
        self._graph = ipu.Graph(self.device)
        self._is_loaded, self._lock = False, threading.Lock()
        # The handles of each input and of each result. A large tensor takes several, and an empty one none.
        self._writes: dict[Value, list[tuple[str, slice]]] = {}
        self._reads: list[list[tuple[str, slice]]] = []
        self.engine = ipu.Engine(self._graph, self._programs(everything, chip.num_ipus), **engine_options)

    def _handles(
        self, t: ipu.Tensor, name: str, is_input: bool, program: ipu.Sequence
    ) -> list[tuple[str, slice]]:
        graph, most = self._graph, ipu.MAX_STREAM_BYTES // t.element_type.size
        handles = [
            (f"{name} {start}" if start else name, slice(start, start + most))
            for start in range(0, t.size, most)
        ]
        for handle, elements in handles:
            part = t.flatten()[elements]
            if self.micro_batches is None:
                (graph.create_host_write if is_input else graph.create_host_read)(handle, part)
            elif is_input:
                program.add(ipu.Copy(graph.add_host_to_device_fifo(handle, t.element_type, part.size), part))
            else:
                program.add(ipu.Copy(part, graph.add_device_to_host_fifo(handle, t.element_type, part.size)))
        return handles

    def _programs(self, everything: list[Value], ipus: int) -> dict[str, ipu.Program]:
        """Only the first is ever run. The others are there to be estimated, and share its code."""
        graph = self._graph
        tiles = graph.target.tiles_per_ipu
        parts = stages.cut(
            [value for value in everything if value.op not in LEAVES],
            list(self.results),
            ipus,
            graph.target,
            self.options,
        )
        lowerings = [
            Lowering(graph.create_virtual_graph(number * tiles, (number + 1) * tiles), self.options)
            for number in range(ipus)
        ]
        work, handovers = ([ipu.Sequence() for _ in parts] for _ in range(2))
        held = [value for value in everything if value.op == "input"]
        for number, (part, lowering) in enumerate(zip(parts, lowerings, strict=True)):
            needed = {
                *self.results,
                *(operand for later in parts[number + 1 :] for value in later for operand in value.operands),
            }
            held = [value for value in held + part if value in needed]
            lowering.lower(part, held, work[number])
            if number + 1 < ipus:
                for value in held:
                    there = lowerings[number + 1].spread(
                        self.options.type_of(value), value.shape, Lowering.name_of(value)
                    )
                    handovers[number].add(ipu.Copy(lowering.tensor(value), there))
                    lowerings[number + 1].tensors[value] = there

        sending, receiving = ipu.Sequence(), ipu.Sequence()
        for number, value in enumerate(self.results):
            self._reads.append(self._handles(lowerings[-1].tensor(value), f"output {number}", False, sending))
        for number, value in enumerate(self.inputs):
            if value in lowerings[0].tensors:
                self._writes[value] = self._handles(
                    lowerings[0].tensors[value], f"input {number}", True, receiving
                )
        if self.micro_batches is None:
            return {"run": work[0]}
        calls, handing_on, [receive, send] = (
            [ipu.Call(graph.add_function(each)) for each in programs]
            for programs in (
                work,
                [ipu.Block(each, "between IPUs") for each in handovers],
                (ipu.Block(receiving, "from the host"), ipu.Block(sending, "to the host")),
            )
        )
        streaming: list[ipu.Program] = [
            ipu.Sequence([receive] * (stage == 0) + [call] + [send] * (stage == ipus - 1))
            for stage, call in enumerate(calls)
        ]
        return {
            "run": _pipeline(streaming, handing_on, self.micro_batches),
            "work": _pipeline(calls, handing_on, self.micro_batches),
            "one micro-batch": _pipeline(streaming, handing_on, 1),
        }

    def run(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """The arrays and the results have a first axis of micro-batches, if there are any."""
        engine, count, type_of = self.engine, self.micro_batches or 1, self.options.type_of
        with self._lock:
            if not self._is_loaded:
                engine.load(self.device)
                self._is_loaded = True
            for value, array in zip(self.inputs, arrays, strict=True):
                for handle, elements in self._writes.get(value, ()):
                    part = self.options.for_device(array.reshape(count, -1)[:, elements])
                    (engine.connect_stream if self.micro_batches else engine.write_tensor)(
                        handle, part.ravel()
                    )
            parts = [
                [
                    np.empty((count, len(range(value.size)[elements])), type_of(value).dtype)
                    for _, elements in handles
                ]
                for value, handles in zip(self.results, self._reads, strict=True)
            ]
            pairs = [
                (handle, part)
                for handles, own in zip(self._reads, parts, strict=True)
                for (handle, _), part in zip(handles, own, strict=True)
            ]
            for handle, part in pairs if self.micro_batches else ():
                engine.connect_stream(handle, part)
            engine.run()
            for handle, part in () if self.micro_batches else pairs:
                part[0] = engine.read_tensor(handle)
        batches = (count,) * bool(self.micro_batches)
        joined = [
            own[0] if len(own) == 1 else np.concatenate(own or [np.empty((count, 0))], 1) for own in parts
        ]
        return [
            array.reshape(batches + value.shape).astype(value.dtype, copy=False)
            for array, value in zip(joined, self.results, strict=True)
        ]
