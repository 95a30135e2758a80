"""Walking a model's nodes, and recording what they compute."""

import contextlib
import functools
import inspect
from collections import ChainMap, Counter
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ipupy._frontend.array import AnyArray, Array, UntraceableError, device_dtype, lift
from ipupy._frontend.values import Origin, Shape, Value

from . import (  # noqa: F401 (they register operators)
    _control,
    _elementwise,
    _normalisation,
    _products,
    _recurrent,
    _reductions,
    _resize,
    _tensors,
    _windows,
)
from ._loading import LoadedModel, every_node, opsets, to_array
from ._operator import OPERATORS, NeedsValueError, Node, UnsupportedModelError, dtype_of
from ._patterns import recognised

Scope = MutableMapping[str, Any]
_signature = functools.cache(inspect.signature)


class _UnknownInputError(Exception):
    """A node's input comes from a node that is at fault."""


def label(node: onnx.NodeProto) -> str:
    return node.name or f"{node.op_type} -> {next(filter(None, node.output), '')}"


def _decoded(attribute: Any) -> Any:
    if isinstance(attribute, list):
        return list(map(_decoded, attribute))
    if isinstance(attribute, onnx.TensorProto):
        return to_array(attribute)
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else attribute


def _type_proto(array: AnyArray) -> bytes:
    type = (
        onnx.TypeProto()
        if array is None
        else helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
    )
    return bytes(type.SerializeToString())


def _expansion(node: onnx.NodeProto, inputs: list[AnyArray], opset: int) -> onnx.FunctionProto:
    """The body that the standard gives an operator, with this node's attributes in it."""
    schema: Any = onnx.defs.get_schema(node.op_type, opset, node.domain)
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if schema.function_opset_versions:
        text = schema.get_function_with_opset_version(version)
    else:
        text = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), list(map(_type_proto, inputs))
        )
    body: onnx.FunctionProto = onnx.FunctionProto.FromString(text)
    if not body.node:
        raise UntraceableError("it is not supported with these attributes and types")
    given = {
        name: each.default_value for name, each in schema.attributes.items() if each.default_value.type
    } | {each.name: each for each in node.attribute}
    for inner in every_node(body):
        for attribute in list(inner.attribute):
            if (name := attribute.name) and attribute.ref_attr_name in given:
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                inner.attribute.remove(attribute)
    return body


def _is_supported(node: onnx.NodeProto, versions: dict[str, int]) -> bool:
    domain = "" if node.domain == "ai.onnx" else node.domain
    if not onnx.defs.has(node.op_type, versions.get(domain, 0), domain):
        return False
    schema: Any = onnx.defs.get_schema(node.op_type, versions[domain], domain)
    return bool(
        (not domain and node.op_type in OPERATORS)
        or schema.has_function
        or schema.has_context_dependent_function
    )


def _live_nodes(
    nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]
) -> tuple[list[onnx.NodeProto], Counter[str]]:
    """Those that the outputs depend on, and how many users each name has."""
    live, users = [], Counter(outputs)
    for node in reversed(nodes):
        if any(name in users for name in node.output if name):
            live.append(node)
            users.update(node.input)
            for graph in (each.g for each in node.attribute if each.HasField("g")):
                users.update(
                    [
                        *(each.name for each in graph.output),
                        *(name for inner in every_node(graph) for name in inner.input),
                    ]
                )
    return live[::-1], users


class Importer:
    """It goes on past a node that is at fault, so that one error can list them all."""

    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        self._faults: dict[str, str] = {}
        self._node: str | None = None
        self._shapes: Mapping[str, Shape] = {}
        # The inputs whose values would have let some node be imported.
        self.needed_inputs: set[str] = set()

    def origin(self) -> Origin:
        return Origin(node=self._node)

    def find_plain_faults(self) -> None:
        """Those that need no shapes: operators and types."""
        graph, versions = self._model.outline.graph, opsets(self._model.outline)
        for kind, infos in ("input", self._model.inputs), ("output", graph.output):
            for info in infos:
                try:
                    if not info.type.HasField("tensor_type"):
                        raise UntraceableError("only tensors can enter and leave the IPU")
                    dtype_of(info.type.tensor_type.elem_type or onnx.TensorProto.FLOAT)
                except UntraceableError as error:
                    self._faults[f"the {kind} {info.name!r}"] = str(error)
        for node in _live_nodes(graph.node, [each.name for each in graph.output])[0]:
            for each in (
                every_node(helper.make_graph([node], "", [], []))
                if any(attribute.HasField("g") for attribute in node.attribute)
                else [node]
            ):
                if not _is_supported(each, versions):
                    self._blame(
                        each,
                        f"the operator {each.domain}{'.' * bool(each.domain)}{each.op_type} is not supported",
                    )

    def _blame(self, node: onnx.NodeProto, reason: str) -> None:
        self._faults.setdefault(f"node {label(node)!r} ({node.op_type})", reason)

    def raise_faults(self) -> None:
        if self._faults:
            raise UnsupportedModelError(
                "\n  ".join(
                    [
                        "the model cannot run on the IPU:",
                        *(f"{where}: {why}" for where, why in self._faults.items()),
                    ]
                )
            )

    def record(
        self, shapes: Mapping[str, Shape], fixed: Mapping[str, Any]
    ) -> tuple[list[Value], list[Value]]:
        """The inputs that are not `fixed`, and the outputs."""
        self._shapes, outline = shapes, self._model.outline
        self.find_plain_faults()
        inputs = {}
        for info in self._model.inputs:
            if info.name not in fixed and f"the input {info.name!r}" not in self._faults:
                inputs[info.name] = Array(
                    Value(
                        "input",
                        shapes[info.name],
                        device_dtype(dtype_of(info.type.tensor_type.elem_type)),
                        settings=(info.name,),
                    )
                )
        scope, outputs = (
            {**self._model.weights, **fixed, **inputs},
            [each.name for each in outline.graph.output],
        )
        nodes, users = _live_nodes(outline.graph.node, outputs)
        for node in nodes:
            self._node = label(node)
            try:
                with np.errstate(all="ignore"):
                    self._import(node, scope, opsets(outline), users)
                continue
            except _UnknownInputError:
                pass
            except NeedsValueError as error:
                # Otherwise the value is only unknown because it comes from a node that is at fault.
                if error.inputs or not self._faults:
                    self._blame(node, str(error))
                self.needed_inputs |= error.inputs
            except UntraceableError as error:
                self._blame(node, str(error))
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                if not self._faults:
                    given = [
                        list(scope[name].shape) for name in node.input if hasattr(scope.get(name), "shape")
                    ]
                    raise ValueError(
                        f"node {label(node)!r} ({node.op_type}) cannot take inputs of shapes {given}: {error}"
                    ) from error
            scope.update({name: self._stand_ins[name] for name in node.output if name in self._stand_ins})
        self.raise_faults()
        return [each.value for each in inputs.values()], [lift(scope[name]).value for name in outputs]

    @functools.cached_property
    def _stand_ins(self) -> dict[str, Array]:
        """An array for each tensor whose shape the onnx package can infer."""
        outline, found = onnx.ModelProto.FromString(self._model.outline.SerializeToString()), {}
        for info in outline.graph.input:
            for dim, length in zip(
                info.type.tensor_type.shape.dim, self._shapes.get(info.name, ()), strict=False
            ):
                dim.dim_value = length
        with contextlib.suppress(onnx.shape_inference.InferenceError):
            outline = onnx.shape_inference.infer_shapes(outline, data_prop=True)
        for info in outline.graph.value_info:
            tensor = info.type.tensor_type
            if (
                tensor.elem_type
                and tensor.HasField("shape")
                and all(dim.HasField("dim_value") for dim in tensor.shape.dim)
            ):
                with contextlib.suppress(UntraceableError):
                    found[info.name] = Array(
                        Value(
                            "parameter",
                            tuple(dim.dim_value for dim in tensor.shape.dim),
                            device_dtype(dtype_of(tensor.elem_type)),
                        )
                    )
        return found

    def _run(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: Scope, versions: dict[str, int]
    ) -> list[Any]:
        live, users = _live_nodes(nodes, outputs)
        for node in live:
            # A name of an enclosing graph may have users that this one cannot see.
            self._import(node, scope, versions, users + users)
        return [scope.get(name) for name in outputs]

    def _import(
        self, node: onnx.NodeProto, scope: Scope, versions: dict[str, int], users: Counter[str]
    ) -> None:
        if any(name and name not in scope for name in node.input) or (
            not _is_supported(node, versions) and self._faults
        ):
            raise _UnknownInputError
        if not _is_supported(node, versions):
            raise UntraceableError(f"it needs the operator {node.op_type}, which is not supported")
        inputs, opset = (
            [scope[name] if name else None for name in node.input],
            versions["" if node.domain == "ai.onnx" else node.domain],
        )
        results: Any = NotImplemented
        if node.domain in ("", "ai.onnx") and (importer := OPERATORS.get(node.op_type)):

            def run(graph: onnx.GraphProto, arguments: Sequence[AnyArray]) -> list[Any]:
                own = {each.name: to_array(each) for each in graph.initializer} | {
                    info.name: given for info, given in zip(graph.input, arguments, strict=False)
                }
                return self._run(
                    graph.node, [each.name for each in graph.output], ChainMap(own, scope), versions
                )

            parameters = _signature(importer).parameters
            attributes = {each.name: _decoded(helper.get_attribute_value(each)) for each in node.attribute}
            takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
            if not takes_any and (unknown := sorted(attributes.keys() - parameters.keys())):
                raise UntraceableError(f"the attribute {unknown[0]!r} is not supported")
            num_outputs = max(place + 1 for place, name in enumerate(node.output) if name)
            context = (
                [Node(opset, num_outputs, users[next(iter(node.input), "")] == 1, run)]
                if "node" in parameters
                else []
            )
            results = importer(*context, *inputs, **attributes)
        # An importer may leave its rarer forms to the standard's own definition.
        if results is NotImplemented:
            body = _expansion(node, inputs, opset)
            arguments = dict.fromkeys(body.input) | dict(zip(body.input, inputs, strict=False))
            results = tuple(
                self._run(body.node, body.output[: len(node.output)], arguments, versions | opsets(body))
            )
        results = results if isinstance(results, tuple) else (results,)
        if any(node.output[len(results) :]):
            raise UntraceableError(f"only {len(results)} of its outputs are supported")
        for name, result in zip(node.output, results, strict=False):
            scope[name] = (
                recognised(result)
                if isinstance(result, Array)
                else np.asarray(result)
                if isinstance(result, np.generic)
                else result
            )
