"""Built-in operations, after PopLibs: `f(graph, *inputs, prog)` appends to a Sequence and returns a tensor.

Numerics are PopLibs', not NumPy's: shapes broadcast, but types never promote; integers wrap, and their
division truncates. `out=` writes into a given tensor, and `name=` labels the steps.
"""

from .._native import Graph, Sequence, Tensor
from .._types import ReduceOp
from . import expr
from ._library import (arg_max, bernoulli, cast, create_matmul_inputs, dynamic_slice, dynamic_update, fill, iota, log_softmax, map, matmul, multi_slice, multi_update_add, normal, one_hot, reduce, softmax, softmax_cross_entropy, uniform, zero)
from .expr import Operand

# The rest is generated from the operators' records by `make operators`. Do not edit it.
