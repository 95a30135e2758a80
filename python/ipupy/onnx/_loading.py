"""Reading and checking a model."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from numbers import Integral
from typing import Any, NamedTuple

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ipupy._frontend.values import Shape

from ._operator import UnsupportedModelError

ModelSource = str | os.PathLike[str] | bytes | onnx.ModelProto

_OLDEST_OPSET = 7
# Shape inference reads the values of constants, but only of small ones.
_LARGEST_KEPT_CONSTANT = 256


class Argument(NamedTuple):
    """An input or an output, as onnxruntime describes it. A dimension is a number, a name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def describe(info: onnx.ValueInfoProto) -> Argument:
    tensor = info.type.tensor_type
    shape = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    ]
    return Argument(info.name, f"tensor({onnx.TensorProto.DataType.Name(tensor.elem_type).lower()})", shape)


def to_array(tensor: onnx.TensorProto) -> NDArray[Any]:
    if onnx.external_data_helper.uses_external_data(tensor):
        raise ValueError(
            f"the values of {tensor.name!r} are in an external file; give the model's path, or load them "
            "first"
        )
    try:
        array = numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"the tensor {tensor.name!r} is damaged: {error}") from None
    array.flags.writeable = False
    return array


def every_node(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from every_node(attribute.g) if attribute.HasField("g") else ()


def opsets(model: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in model.opset_import}


@dataclass(frozen=True)
class LoadedModel:
    """`outline` has its functions inlined, and takes its large weights as inputs, so that it is cheap to
    copy.
    """

    outline: onnx.ModelProto
    weights: dict[str, NDArray[Any]]

    @property
    def inputs(self) -> list[onnx.ValueInfoProto]:
        return [each for each in self.outline.graph.input if each.name not in self.weights]

    def dimensions(self) -> dict[str, list[int | str]]:
        """Each input's shape. A free dimension without a name is called `input[axis]`."""
        return {
            name: [f"{name}[{axis}]" if dim is None else dim for axis, dim in enumerate(shape)]
            for name, _, shape in map(describe, self.inputs)
        }

    def shapes(self, dims: Mapping[str, int]) -> dict[str, Shape]:
        shapes = self.dimensions()
        free = list(dict.fromkeys(dim for shape in shapes.values() for dim in shape if isinstance(dim, str)))
        for name, length in dims.items():
            if name not in free:
                raise ValueError(
                    f"the model has no dimension {name!r}; it has "
                    f"{', '.join(map(repr, free)) or 'only fixed ones'}"
                )
            if not isinstance(length, Integral) or length < 0:
                raise ValueError(f"the dimension {name!r} has to be a whole number from 0 on, not {length!r}")
        if unset := [name for name in free if name not in dims]:
            raise ValueError(
                f"the model's dimensions {', '.join(map(repr, unset))} need values, as in "
                f"dims={{{unset[0]!r}: 1}} or --dim {unset[0]}=1"
            )
        return {
            name: tuple(int(dims[dim]) if isinstance(dim, str) else dim for dim in shape)
            for name, shape in shapes.items()
        }


def _outline(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    small = [each for each in graph.initializer if prod(each.dims) <= _LARGEST_KEPT_CONSTANT]
    constants = {
        each.name: helper.make_tensor_value_info(each.name, each.data_type, list(each.dims))
        for each in graph.initializer
    }
    inputs = [*(each for each in graph.input if each.name not in constants), *constants.values()]
    outline = helper.make_model(
        helper.make_graph(graph.node, graph.name or "model", inputs, graph.output, small),
        functions=model.functions,
        opset_imports=model.opset_import,
        ir_version=min(model.ir_version, onnx.IR_VERSION),
    )
    for output in outline.graph.output:
        # The checker wants a shape, but onnxruntime does not, so many models have none.
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.shape.SetInParent()
    return outline


def load(source: ModelSource | LoadedModel) -> LoadedModel:
    if isinstance(source, LoadedModel):
        return source
    if not isinstance(source, str | os.PathLike | bytes | onnx.ModelProto):
        raise TypeError(f"a model is a path, a ModelProto or its bytes, not a {type(source).__name__}")
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the model"
    try:
        # The onnx package refuses external data from outside the model's folder.
        model = (
            source
            if isinstance(source, onnx.ModelProto)
            else onnx.load_from_string(source)
            if isinstance(source, bytes)
            else onnx.load(name, "protobuf")
        )
    except DecodeError as error:
        raise ValueError(f"{name} is damaged, or is not an ONNX file: {error}") from None
    except (onnx.checker.ValidationError, ValueError) as error:
        raise ValueError(f"the external weights of {name} cannot be read: {error}") from None
    if not model.graph.output:
        raise ValueError(f"{name} is empty, or is not an ONNX model: it has no outputs")
    if not _OLDEST_OPSET <= (opset := opsets(model).get("", _OLDEST_OPSET)) <= onnx.defs.onnx_opset_version():
        raise UnsupportedModelError(
            f"{name} has opset {opset}, and only {_OLDEST_OPSET} to {onnx.defs.onnx_opset_version()} are "
            "supported"
        )
    if model.graph.sparse_initializer:
        raise UnsupportedModelError(
            f"{name} has sparse weights, such as {model.graph.sparse_initializer[0].values.name!r}"
        )
    weights, outline = {each.name: to_array(each) for each in model.graph.initializer}, _outline(model)
    try:
        # The checker would stop at the first operator that it does not know, and the importer lists them all.
        if all(node.domain or onnx.defs.has(node.op_type, opset) for node in every_node(outline.graph)):
            onnx.checker.check_model(outline)
        return LoadedModel(
            onnx.inliner.inline_local_functions(outline, convert_version=True)
            if outline.functions
            else outline,
            weights,
        )
    except (onnx.checker.ValidationError, RuntimeError) as error:
        raise ValueError(f"{name} is not a valid ONNX model: {error}") from None
