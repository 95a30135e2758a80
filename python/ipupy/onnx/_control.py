"""ONNX's If, Loop and Scan. What constants decide is decided on import, and the rest by the chip."""

from typing import Any

import numpy as np
import onnx

from ipupy._frontend import control
from ipupy._frontend.array import AnyArray, UntraceableError

from ._operator import Node, integer, is_traced, known, operator

# Unrolling lets what depends on the turn's number fold, but its code grows with the turns.
_MOST_UNROLLED_TURNS = 512


@operator("If")
def _if(
    node: Node, condition: AnyArray, *, then_branch: onnx.GraphProto, else_branch: onnx.GraphProto
) -> Any:
    if not is_traced(condition):
        return tuple(node.run(then_branch if condition.item() else else_branch, []))
    return tuple(
        control.branch(condition, lambda: node.run(then_branch, []), lambda: node.run(else_branch, []))
    )


def _stacked(turns: list[list[Any]], infos: list[onnx.ValueInfoProto]) -> list[Any]:
    if turns:
        return [np.stack(each) for each in zip(*turns, strict=True)]
    tensors = [info.type.tensor_type for info in infos]
    return [
        np.empty(
            [0, *(dim.dim_value for dim in each.shape.dim)],
            onnx.helper.tensor_dtype_to_np_dtype(each.elem_type),
        )
        for each in tensors
    ]


@operator("Loop")
def _loop(
    node: Node, count: AnyArray = None, condition: AnyArray = None, *state: AnyArray, body: onnx.GraphProto
) -> Any:
    if count is None and condition is None:
        raise UntraceableError("it never ends, having neither a count nor a condition")
    gathered = list(body.output[1 + len(state) :])
    turns: list[list[Any]] = []
    goes_on: Any = np.True_ if condition is None else condition.reshape(())
    limit = np.int64(np.iinfo(np.int64).max) if count is None else count.reshape(())

    def turn(number: AnyArray, state: Any) -> tuple[Any, list[Any], list[Any]]:
        again, *results = node.run(body, [number, np.array(True), *state])
        return (
            np.True_ if condition is None else again.reshape(()),
            results[: len(state)],
            results[len(state) :],
        )

    def turn_on_chip(number: AnyArray, *state: AnyArray) -> list[Any]:
        again, new, _ = turn(number, state)
        return [again & (number + 1 < limit), number + 1, *new]

    # What a loop gathers has a row for each turn, so then the turns have to be known.
    while gathered or (not is_traced(limit, goes_on) and len(turns) < _MOST_UNROLLED_TURNS):
        if len(turns) >= integer(limit) or not known(goes_on):
            return *state, *_stacked(turns, gathered)
        if len(turns) == 16 * _MOST_UNROLLED_TURNS:
            raise UntraceableError(f"a loop that gathers results is limited to {len(turns):,} turns")
        if not gathered and count is not None and integer(limit) > _MOST_UNROLLED_TURNS and is_traced(*state):
            break
        goes_on, state, results = turn(np.array(len(turns), np.int64), state)  # type: ignore[assignment]
        turns.append(results)
    return tuple(
        control.loop(goes_on & (len(turns) < limit), [np.int64(len(turns)), *state], turn_on_chip)[1:]
    )


@operator("Scan")
def _scan(
    node: Node,
    *inputs: AnyArray,
    body: onnx.GraphProto,
    num_scan_inputs: int,
    scan_input_axes: Any = None,
    scan_input_directions: Any = None,
    scan_output_axes: Any = None,
    scan_output_directions: Any = None,
) -> Any:
    if node.opset < 9:
        raise UntraceableError("Scan is supported from opset 9 on")

    def nth(options: Any, index: int) -> int:
        return options[index] if options else 0

    state, turns = list(inputs[:-num_scan_inputs]), []
    scanned = [
        np.moveaxis(each, nth(scan_input_axes, index), 0)[:: 1 - 2 * nth(scan_input_directions, index)]
        for index, each in enumerate(inputs[-num_scan_inputs:])
    ]
    for rows in list(zip(*scanned, strict=True)):
        results = node.run(body, [*state, *rows])
        state = results[: len(state)]
        turns.append(results[len(state) :])
    gathered = _stacked(turns, list(body.output[len(state) :]))
    return *state, *(
        np.moveaxis(each[:: 1 - 2 * nth(scan_output_directions, index)], 0, nth(scan_output_axes, index))
        for index, each in enumerate(gathered)
    )
