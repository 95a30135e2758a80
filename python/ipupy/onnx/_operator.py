"""What the importers of ONNX's operators share.

An importer takes a node's inputs by position and its attributes by name. So an attribute that became an input
in a later opset has one parameter, and an attribute without a parameter is refused. An input is NumPy's own
array if it is constant, and an `Array` otherwise. Since importers are written with NumPy's functions,
constants fold by themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from ipupy._frontend.array import AnyArray, Array, UntraceableError
from ipupy._frontend.values import reachable
from ipupy.errors import IpuError

OPERATORS: dict[str, Callable[..., Any]] = {}


class UnsupportedModelError(IpuError):
    """A model has nodes or types that cannot run on the IPU. The message lists them all."""

    __module__ = "ipupy.onnx"


class NeedsValueError(UntraceableError):
    """A shape or an axis depends on the values of these inputs of the model."""

    def __init__(self, inputs: set[str]) -> None:
        super().__init__(
            "a shape, axis or mode depends on the values of "
            f"{', '.join(sorted(map(repr, inputs))) or 'a computed tensor'}, but the IPU's are fixed when "
            "it compiles"
        )
        self.inputs = inputs


@dataclass(frozen=True)
class Node:
    """An importer whose first parameter is `node` gets one."""

    opset: int
    num_outputs: int
    is_only_user_of_first_input: bool
    # This imports a subgraph, given its inputs, and returns its outputs.
    run: Callable[[onnx.GraphProto, Sequence[AnyArray]], list[Any]]


def operator(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(importer: Callable[..., Any]) -> Callable[..., Any]:
        OPERATORS.update(dict.fromkeys(names, importer))
        return importer

    return register


def known(array: AnyArray) -> NDArray[Any]:
    """The values of something that has to be constant."""
    if not isinstance(array, Array):
        return np.asarray(array)
    if array.value.data is None:
        raise NeedsValueError({each.settings[0] for each in reachable([array.value]) if each.op == "input"})
    return array.value.data


def integers(array: AnyArray) -> list[int]:
    return [int(each) for each in known(array).ravel()]


def integer(array: AnyArray) -> int:
    return int(known(array).item())


def is_traced(*arrays: AnyArray) -> bool:
    return any(isinstance(each, Array) for each in arrays)


def dtype_of(element_type: int) -> np.dtype[Any]:
    """The type of a tensor that the IPU can hold, if only as FLOAT."""
    dtype: np.dtype[Any] = onnx.helper.tensor_dtype_to_np_dtype(element_type)
    if dtype.kind not in "biuf" or dtype.isbuiltin == 2:
        raise UntraceableError(f"the IPU has no type for {onnx.TensorProto.DataType.Name(element_type)}")
    return dtype


def along(vector: AnyArray, axis: int, rank: int) -> Any:
    """A vector that broadcasts along one axis."""
    return np.reshape(vector, [-1] + [1] * (rank - 1 - axis % rank))


def choose(what: str, choices: dict[Any, Any], name: Any) -> Any:
    if name not in choices:
        raise UntraceableError(f"{what} {name!r} is not supported")
    return choices[name]
