"""The interface through which ONNX's own tests, and tools built on them, run a model."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import ipupy as ipu
from ipupy._frontend.lowering import Options
from ipupy._frontend.model import chip_model

from ._importer import Importer
from ._loading import LoadedModel, load
from ._operator import UnsupportedModelError
from ._session import CompiledModel

# An input that gives a shape or axes is a short vector. Anything larger is data, and is never folded on the
# host.
_LONGEST_SHAPE = 32


def _loaded_and_checked(model: onnx.ModelProto) -> LoadedModel:
    importer = Importer(loaded := load(model))
    importer.find_plain_faults()
    importer.raise_faults()
    # A Session warns, and goes on in float. A Backend's callers take its results for the standard's.
    if doubles := [
        each.name for each in loaded.inputs if each.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE
    ]:
        raise UnsupportedModelError(f"the IPU has no type for DOUBLE, which the inputs {doubles} have")
    return loaded


class _Prepared(base.BackendRep):
    """It compiles the model when it meets new shapes, or new values of inputs that give shapes or axes."""

    def __init__(self, model: onnx.ModelProto, chip: str | ipu.IPUModel) -> None:
        self._model, self._chip = _loaded_and_checked(model), chip_model(chip)
        self._fixed: set[str] = set()
        self._compiled: dict[Hashable, CompiledModel] = {}

    def _compiled_for(self, feed: dict[str, Any]) -> CompiledModel:
        shapes = {name: array.shape for name, array in feed.items()}
        while True:
            fixed = {name: feed[name].copy() for name in sorted(self._fixed)}
            key = *shapes.items(), *((name, array.tobytes()) for name, array in fixed.items())
            importer = Importer(self._model)
            try:
                if key not in self._compiled:
                    self._compiled[key] = CompiledModel(
                        self._model, importer, shapes, fixed, self._chip, Options(), 1
                    )
                return self._compiled[key]
            except UnsupportedModelError:
                needed = importer.needed_inputs
                if not needed or any(
                    feed[name].ndim > 1 or feed[name].size > _LONGEST_SHAPE for name in needed
                ):
                    raise
                self._fixed |= needed

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if kwargs:
            raise TypeError(f"run takes no option {next(iter(kwargs))!r}")
        names = [each.name for each in self._model.inputs]
        given: Any = [inputs] if isinstance(inputs, np.ndarray) else inputs
        if len(given) != len(names) or (isinstance(given, Mapping) and given.keys() != set(names)):
            raise ValueError(
                f"the model's inputs are {names}, but it was given "
                f"{list(given) if isinstance(given, Mapping) else len(given)}"
            )
        feed = {
            name: np.asarray(given[name if isinstance(given, Mapping) else place])
            for place, name in enumerate(names)
        }
        results = self._compiled_for(feed).run(
            {name: array for name, array in feed.items() if name not in self._fixed}
        )
        return base.namedtupledict("Outputs", [each.name for each in self._model.outline.graph.output])(
            *results
        )


class Backend(base.Backend):
    """An `onnx.backend.base.Backend`. It takes its shapes from the inputs, and the keyword `chip`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """The simulator runs on the CPU, and stands for an IPU."""
        return device in ("CPU", "IPU")

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the model's operators and types are supported. Its shapes may still be refused."""
        try:
            _loaded_and_checked(model)
        except UnsupportedModelError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", *, chip: str | ipu.IPUModel = "ipu2", **kwargs: Any
    ) -> base.BackendRep:
        """Checks the model.

        It is compiled when it is first run. ONNX's test runner passes keywords of its own.
        """
        if not cls.supports_device(device):
            raise ValueError(f"the device is 'CPU' or 'IPU', not {device!r}")
        return _Prepared(model, chip)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, of the opset `opset_version` or else the newest."""
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        infos = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = helper.make_opsetid(node.domain, kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", infos, outputs), opset_imports=[opset])
        return cls.run_model(onnx.shape_inference.infer_shapes(model), feed, device, **kwargs)
