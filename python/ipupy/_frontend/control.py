"""Branches and loops that the chip decides.

Their bodies are recorded once, and hang from one value's settings.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .array import AnyArray, Array, UntraceableError, lift, record
from .values import LEAVES, Value, next_number, reachable


class Body(NamedTuple):
    """The values of a branch or of a loop's turn, in order, and those of them that it gives."""

    values: tuple[Value, ...]
    results: tuple[Value, ...]

    def captured(self) -> list[Array]:
        """What it uses from outside."""
        used = {*self.results, *(operand for value in self.values for operand in value.operands)} - {
            *self.values
        }
        return [
            Array(value) for value in sorted(used, key=lambda value: value.number) if value.op != "constant"
        ]


def _recorded(compute: Callable[[], Sequence[AnyArray]], like: Sequence[Value] | None = None) -> Body:
    first, arrays = next_number(), compute()
    if any(isinstance(each, list) for each in arrays):
        raise UntraceableError("only tensors can come out of a branch or a loop that depends on data")
    results = tuple(lift(each).value for each in arrays)
    for own, other in zip(results, like or results, strict=True):
        if (own.shape, own.dtype) != (other.shape, other.dtype):
            raise UntraceableError(
                f"a result is {list(own.shape)} or {list(other.shape)}, depending on data, but the IPU's "
                "shapes are fixed"
            )
    return Body(
        tuple(value for value in reachable(results) if value.number > first and value.op not in LEAVES),
        results,
    )


def _items(whole: Array, like: Sequence[Value]) -> list[Array]:
    return [record("item", value.shape, value.dtype, [whole], place) for place, value in enumerate(like)]


def branch(
    condition: AnyArray, if_true: Callable[[], Sequence[AnyArray]], if_false: Callable[[], Sequence[AnyArray]]
) -> list[Array]:
    """The results of one of the two."""
    then = _recorded(if_true)
    otherwise = _recorded(if_false, then.results)
    return _items(
        record(
            "branch",
            (),
            bool,
            [condition.reshape(()), *then.captured(), *otherwise.captured()],
            then,
            otherwise,
        ),
        then.results,
    )


def loop(goes_on: AnyArray, state: Sequence[AnyArray], turn: Callable[..., Sequence[Any]]) -> list[Array]:
    """The last state. From a state, `turn` gives whether to go on, and then the next one."""
    if any(isinstance(each, list) for each in state):
        raise UntraceableError("only tensors can pass through a loop that depends on data")
    first = [lift(each) for each in (goes_on, *state)]
    parameters = tuple(Value("parameter", each.shape, each.dtype) for each in first)
    body = _recorded(lambda: turn(*map(Array, parameters[1:])), parameters)
    captured = [each for each in body.captured() if each.value not in parameters]
    return _items(record("loop", (), bool, [*first, *captured], parameters, body), parameters)[1:]
