"""Turning values into tensors and steps, on one IPU."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ipupy as ipu
from ipupy import ops

from . import fusion, operations, repeats, weights
from .values import LEAVES, VIEWS, Value, last_uses

_LARGEST_HALF = float(np.finfo(np.float16).max)

MakeTensor = Callable[[], ipu.Tensor]


@dataclass(frozen=True)
class Options:
    """A `precision` of "half" has floats in HALF, and "fp8" has products in QUARTER too."""

    precision: str | None = None
    partials_type: ipu.Type = ipu.Type.FLOAT
    available_memory_proportion: float = 0.6

    def __post_init__(self) -> None:
        if self.precision not in (None, "half", "fp8"):
            raise ValueError(f"the precision is None, 'half' or 'fp8', not {self.precision!r}")
        if self.partials_type not in (ipu.FLOAT, ipu.HALF):
            raise ValueError(f"the partials' type is FLOAT or HALF, not {self.partials_type!r}")
        if not 0 < self.available_memory_proportion <= 1:
            raise ValueError(
                "the available memory proportion is above 0 and at most 1, not "
                f"{self.available_memory_proportion}"
            )

    def type_of(self, value: Value) -> ipu.Type:
        return (
            ipu.HALF
            if self.precision and value.dtype.kind == "f"
            else ipu.equivalent_device_type(value.dtype)
        )

    def for_device(self, data: NDArray[Any]) -> NDArray[Any]:
        """A finite number stays finite.

        Otherwise a mask of -FLT_MAX would become an infinity, and then a NaN.
        """
        if (
            not self.precision
            or data.dtype.kind != "f"
            or data.size == 0
            or max(data.max(), -data.min()) <= _LARGEST_HALF
        ):
            return data
        return np.where(np.isfinite(data), np.clip(data, -_LARGEST_HALF, _LARGEST_HALF), data)


class Lowering:
    """Holds the tensor of each value so far."""

    def __init__(self, graph: ipu.Graph, options: Options) -> None:
        self.graph, self.options = graph, options
        self.tensors: dict[Value, Any] = {}
        # The weights that products take as quarters.
        self.quarters: dict[Value, ipu.Tensor] = {}
        self.absorbed: set[Value] = set()
        self._next_tile = 0

    def spread(self, type: ipu.Type, shape: Any, name: str = "") -> ipu.Tensor:
        """Small tensors begin on different tiles, so that they do not pile up on the first."""
        t = self.graph.add_variable(type, shape, name)
        self.graph.map_linearly(t, offset=self._next_tile)
        tiles = -(-t.size * type.size // 128)
        self._next_tile += tiles if tiles < self.graph.target.num_tiles else 0
        return t

    def is_unplaced(self, value: Value) -> bool:
        """Whether its layout can still be chosen."""
        while value.op in ("reshape", "transpose") and value not in self.tensors:
            value = value.operands[0]
        return value.op in LEAVES and value not in self.tensors

    def tensor(self, value: Value, make: MakeTensor | None = None) -> ipu.Tensor:
        """`make` adds a variable in the layout that suits this use, in case the value has none yet."""
        if value in self.tensors:
            return self.tensors[value]  # type: ignore[no-any-return]
        if value.op in LEAVES:
            t = make() if make else self.spread(self.options.type_of(value), value.shape, self.name_of(value))
            if value.data is not None:
                self.graph.set_initial_value(t, self.options.for_device(value.data))
        elif make and self.is_unplaced(value):
            [source], t = value.operands, make()
            undone = (
                t.reshape(source.shape)
                if value.op == "reshape"
                else t.dim_shuffle(np.argsort(value.settings[0]).tolist())
            )
            self.tensor(source, lambda: undone)
        else:
            t = operations.view(self, value)
        self.tensors[value] = t
        return t

    @staticmethod
    def name_of(value: Value) -> str:
        if value.op == "input":
            return str(value.settings[0])
        return value.origin.node or value.origin.line or value.op

    def _has_step(self, value: Value) -> bool:
        """A view is made when it is first used, so that its data can be laid out for that use."""
        return value.op not in VIEWS and value not in self.absorbed

    def _step(self, value: Value) -> ipu.Sequence:
        program = ipu.Sequence()
        with ipu.source_line(value.origin.line) if value.origin.line else nullcontext():
            self.tensors[value] = operations.STEPS[value.op](self, value, program)
        return program

    @staticmethod
    def _named(program: ipu.Program, value: Value) -> ipu.Program:
        return ipu.Block(program, value.origin.node) if value.origin.node else program

    def lower(self, values: list[Value], results: list[Value], program: ipu.Sequence) -> None:
        """Appends the steps of `values`, which are in order and are no leaves.

        Only `results` are used afterwards.
        """
        uses, end = last_uses(values, results), 0
        for layers in repeats.in_layers(values):
            begin, end = end, end + sum(map(len, layers))
            if len(layers) > 1:
                self._lower_equal_layers(
                    layers,
                    {value: uses.get(value, 0) - begin for layer in layers for value in layer},
                    program,
                )
                continue
            [layer] = layers
            self.absorbed |= fusion.absorbed(layer, [value for value in layer if uses.get(value, 0) >= end])
            for value in filter(self._has_step, layer):
                program.add(self._named(self._step(value), value))

    def _lower_equal_layers(
        self, layers: list[list[Value]], uses: dict[Value, int], program: ipu.Sequence
    ) -> None:
        """Lowers one layer, as a function for each step. Every layer copies its arguments in, and calls
        those.

        `uses` has the place of each value's last use, counted from the first layer's first value.
        """
        all_arguments = [repeats.wiring(layer)[0] for layer in layers]
        period, first_arguments = len(layers[0]), all_arguments[0]
        twins = {each: replace(each, op="parameter", operands=(), data=None) for each in first_arguments}
        parameters = list(twins.values())
        for value in layers[0]:
            twins[value] = replace(value, operands=tuple(twins.get(each, each) for each in value.operands))
        body = [twins[value] for value in layers[0]]
        kept = {
            place
            for number, layer in enumerate(layers)
            for place, value in enumerate(layer)
            if uses[value] >= (number + 1) * period
        }
        self.absorbed |= fusion.absorbed(body, [body[place] for place in kept])
        for place, (argument, parameter) in enumerate(zip(first_arguments, parameters, strict=True)):
            parameter.settings = weights.weight_settings(
                self.options, [each[place] for each in all_arguments]
            )
            if argument.op not in LEAVES and not operations.is_small_part(argument):
                self.tensors[parameter] = operations.like(
                    self, self.tensor(argument), self.options.type_of(argument), "layer input"
                )
        functions = [
            (place, self.graph.add_function(self._step(value)))
            for place, value in enumerate(body)
            if self._has_step(value)
        ]
        outputs = {place: self.tensor(body[place]) for place in sorted(kept)}

        previous: list[Value | None] = [None] * len(parameters)
        # Equal Copies from one layer to the next share their code too.
        handovers: dict[tuple[int, int], ipu.Function] = {}
        for number, layer in enumerate(layers):
            arguments, copies, calls = all_arguments[number], ipu.Sequence(), ipu.Sequence()
            for place, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True)):
                if argument is previous[place]:
                    continue
                for source, destination in weights.argument_copies(self, argument, parameter):
                    if any(source is output for output in outputs.values()):
                        if (key := (id(source), place)) not in handovers:
                            handovers[key] = self.graph.add_function(ipu.Copy(source, destination))
                        calls.add(ipu.Call(handovers[key]))
                    else:
                        copies.add(ipu.Copy(source, destination))
            program.add(self._named(ipu.Sequence(calls, copies), layer[functions[0][0]]))
            previous = list(arguments)
            for place, function in functions:
                program.add(self._named(ipu.Call(function), layer[place]))
            for place, output in outputs.items():
                # The next layer's arguments are copied before it runs. A view may be of one of those, though.
                is_overwritten = uses[layer[place]] >= (
                    number + 2
                ) * period or operations.may_view_a_parameter(body[place])
                if number + 1 < len(layers) and is_overwritten:
                    saving = ipu.Sequence()
                    output = ops.map(self.graph, lambda x: x, [output], saving, name="layer output")
                    program.add(self._named(saving, layer[place]))
                self.tensors[layer[place]] = output
