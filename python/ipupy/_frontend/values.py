"""The graph of values that a front end records."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]

# These hold data of their own. The lowering lays each out for its first use.
LEAVES = frozenset({"input", "constant", "parameter"})
# These add no step.
VIEWS = frozenset({"reshape", "transpose", "index", "broadcast", "concat", "take", "pad", "item"})
# These have several results, each of which is an "item".
BUNDLES = frozenset({"top_k", "loop", "branch"})
PRODUCTS = frozenset({"matmul", "conv", "conv_transpose"})


class Origin(NamedTuple):
    """What a profile leads back to: the name of an ONNX node, or a line of source."""

    node: str | None = None
    line: str | None = None


@dataclass
class Recording:
    """The state of one trace or import."""

    find_origin: Callable[[], Origin] = Origin
    has_doubles: bool = False
    # The large constants so far, by where their data lies, so that weights that are shared stay so.
    constants: dict[Hashable, "Value"] = field(default_factory=dict)


RECORDING: ContextVar[Recording] = ContextVar("recording")
next_number = itertools.count().__next__


@contextmanager
def recording(find_origin: Callable[[], Origin]) -> Iterator[Recording]:
    token = RECORDING.set(Recording(find_origin))
    try:
        yield RECORDING.get()
    finally:
        RECORDING.reset(token)


def _current_origin() -> Origin:
    if (state := RECORDING.get(None)) is None:
        raise TypeError("a traced array was kept, and used after its function had returned")
    return state.find_origin()


@dataclass(eq=False, repr=False)
class Value:
    """The result of one operation.

    `settings` can be hashed, and with the operands' shapes it says all of it.
    """

    op: str
    shape: Shape
    dtype: np.dtype[Any]
    operands: tuple["Value", ...] = ()
    settings: tuple[Any, ...] = ()
    data: NDArray[Any] | None = None
    origin: Origin = field(default_factory=_current_origin)
    number: int = field(default_factory=next_number)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def scalar(self) -> Any:
        """Its one number, if it is a constant whose elements are all that."""
        if self.data is None or self.size == 0 or (self.size > 1 and any(self.data.strides)):
            return None
        return self.data.flat[0].item()


def reachable(results: Iterable[Value]) -> list[Value]:
    """All that the results depend on, in the order in which it was recorded."""
    found, pending = set(), list(results)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += value.operands
    return sorted(found, key=lambda value: value.number)


def last_uses(values: list[Value], results: Iterable[Value]) -> dict[Value, int]:
    """For each value that is used, the index of its last user. That of a result is beyond them all."""
    uses = {operand: index for index, value in enumerate(values) for operand in value.operands}
    return uses | dict.fromkeys(results, len(values))
