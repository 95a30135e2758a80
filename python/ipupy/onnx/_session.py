"""A model, compiled for a chip."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import ipupy as ipu
from ipupy._frontend.lowering import Options
from ipupy._frontend.model import Model, chip_model
from ipupy._frontend.values import Shape, recording

from ._importer import Importer
from ._loading import Argument, LoadedModel, ModelSource, describe, load
from ._operator import dtype_of


class Speed(NamedTuple):
    """How fast a model is, where the transfers to and from the host overlap with the work on other micro-
    batches.
    """

    latency_seconds: float
    """From one micro-batch leaving the host until its results are back."""
    work_seconds: float
    """The chips' time for each micro-batch of a run."""
    transfer_seconds: float
    """The host transfers' time for each micro-batch."""

    @property
    def micro_batches_per_second(self) -> float:
        """The longer of the work and the transfers sets it."""
        return 1 / longer if (longer := max(self.work_seconds, self.transfer_seconds)) else float("inf")


class CompiledModel:
    """A model for one set of shapes, and of values of the inputs that are `fixed`."""

    def __init__(
        self,
        model: LoadedModel,
        importer: Importer,
        shapes: Mapping[str, Shape],
        fixed: Mapping[str, Any],
        chip: ipu.IPUModel,
        options: Options,
        micro_batches: int,
        **engine_options: Any,
    ) -> None:
        self._count, self._shapes = micro_batches, shapes
        with recording(importer.origin) as state:
            inputs, results = importer.record(shapes, fixed)
            self.model = Model(inputs, results, chip, options, micro_batches, **engine_options)
        self._dtypes = {
            info.name: dtype_of(info.type.tensor_type.elem_type)
            for info in model.inputs
            if info.name not in fixed
        }
        self._output_types = [info.type.tensor_type.elem_type for info in model.outline.graph.output]
        if (
            np.dtype(float) in (*self._dtypes.values(), *(each.dtype for each in model.weights.values()))
            and state.has_doubles
        ):
            warnings.warn("the IPU has no float64, so it became float32", ipu.IpuWarning, stacklevel=3)

    def _checked(self, name: str, given: ArrayLike) -> NDArray[Any]:
        array, dtype, shape, count = np.asarray(given), self._dtypes[name], self._shapes[name], self._count
        # As in onnxruntime, an array has to have the model's type, and a list is converted.
        if not np.can_cast(array.dtype, dtype, "equiv" if isinstance(given, np.ndarray) else "same_kind"):
            raise TypeError(f"the input {name!r} takes {dtype}, not {array.dtype}")
        accepted = (
            [shape] if count == 1 else [(count * shape[0], *shape[1:])] * bool(shape) + [(count, *shape)]
        )
        if array.shape not in accepted:
            raise ValueError(
                f"the input {name!r} takes the shape {' or '.join(str(list(each)) for each in accepted)}, "
                f"not {list(array.shape)}"
            )
        return array.astype(dtype, copy=False)

    def run(self, feed: Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
        if feed.keys() != self._dtypes.keys():
            faults = [f"{name!r} is not an input" for name in feed if name not in self._dtypes] + [
                f"{name!r} is missing" for name in self._dtypes if name not in feed
            ]
            raise ValueError(f"{'; '.join(faults)}; the model's inputs are {list(self._dtypes)}")
        arrays = {name: self._checked(name, feed[name]) for name in self._dtypes}
        results = self.model.run(list(arrays.values()))
        # Micro-batches come back as they were given: joined along the first axis, or along a new one.
        are_joined = self._count == 1 or any(
            array.ndim == len(self._shapes[name]) for name, array in arrays.items()
        )
        if are_joined:
            results = [
                each[0, ...] if self._count == 1 else np.concatenate(each) if each.ndim > 1 else each
                for each in results
            ]
        return [
            each.astype(dtype_of(type), copy=False) if type else each
            for each, type in zip(results, self._output_types, strict=True)
        ]


class Session:
    """An ONNX model on simulated IPUs, with the interface of onnxruntime's InferenceSession.

    `dims` gives the model's symbolic dimensions their values. `precision` is None to keep the model's types,
    "half" for floats in HALF, or "fp8" for products in QUARTER too. With several `ipus` the model is cut into
    stages, and one run pipelines `micro_batches` inputs through them. A model that does not fit raises
    TileMemoryError, unless `allow_out_of_memory` is set. `threads` and `progress` are the Engine's.
    """

    def __init__(
        self,
        model: ModelSource,
        chip: str | ipu.IPUModel = "ipu2",
        *,
        dims: Mapping[str, int] | None = None,
        precision: str | None = None,
        partials_type: ipu.Type = ipu.FLOAT,
        available_memory_proportion: float = 0.6,
        ipus: int = 1,
        micro_batches: int = 1,
        allow_out_of_memory: bool = False,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        options = Options(precision, partials_type, available_memory_proportion)
        for name, count in ("ipus", ipus), ("micro_batches", micro_batches):
            if not isinstance(count, int | np.integer) or count < 1:
                raise ValueError(f"{name} has to be a whole number from 1 on, not {count!r}")
        chip, loaded = chip_model(chip, ipus), load(model)
        self._inputs, self._outputs = (
            list(map(describe, loaded.inputs)),
            list(map(describe, loaded.outline.graph.output)),
        )
        compiled = CompiledModel(
            loaded,
            Importer(loaded),
            loaded.shapes(dims or {}),
            {},
            chip,
            options,
            int(micro_batches),
            allow_out_of_memory=allow_out_of_memory,
            threads=threads,
            progress=progress,
        )
        self._run, self._model = compiled.run, compiled.model

    def get_inputs(self) -> list[Argument]:
        """The name, type and declared shape of each input."""
        return list(self._inputs)

    def get_outputs(self) -> list[Argument]:
        """The name, type and declared shape of each output."""
        return list(self._outputs)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them.

        Micro-batches are joined along the first axis, or stacked along a new one.
        """
        names = [each.name for each in self._outputs]
        for name in output_names or ():
            if name not in names:
                raise ValueError(f"{name!r} is not an output; the model's outputs are {names}")
        results = self._run(input_feed)
        return [results[names.index(name)] for name in output_names] if output_names else results

    @property
    def engine(self) -> ipu.Engine:
        """The Engine that runs the model."""
        return self._model.engine

    @property
    def memory(self) -> ipu.MemoryReport:
        """What each tile holds."""
        return self.engine.memory

    def estimate(self, *, iterations: int | None = None) -> ipu.Profile:
        """The profile of one run, without running it.

        `iterations` is for a Loop whose turns depend on data.
        """
        return self.engine.estimate(iterations=iterations)

    def profile(self) -> ipu.Profile:
        """The profile of the latest run."""
        return self.engine.profile()

    def speed(self, *, iterations: int | None = None) -> Speed:
        """Its latency, and what sets its throughput. `iterations` is as for `estimate`."""
        count = self._model.micro_batches or 1
        whole, work, once = (
            self.engine.estimate(name, iterations=iterations).seconds
            for name in ("run", "work", "one micro-batch")
        )
        return Speed(once, work / count, (whole - work) / count)
