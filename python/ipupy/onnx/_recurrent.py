"""ONNX's RNN, GRU and LSTM. Their turns are unrolled, and being equal layers, they share their code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipupy._frontend.array import AnyArray, UntraceableError, lift

from ._elementwise import relu, sigmoid
from ._operator import choose, operator

_ACTIVATIONS = {"relu": relu, "sigmoid": sigmoid, "tanh": np.tanh}


@dataclass(frozen=True)
class _Direction:
    """The weights of one direction, ready for `state @ recurrence`."""

    number: int
    recurrence: AnyArray
    recurrence_bias: AnyArray
    activations: list[Callable[[Any], Any]]


# From a direction, the input's share of the gates and the state, this gives the next state. The output is its
# first.
Cell = Callable[[_Direction, Any, list[Any]], list[Any]]


def _unrolled(
    cell: Cell,
    usual: list[str],
    inputs: list[AnyArray],
    initial: list[AnyArray],
    *,
    activations: list[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
) -> tuple[Any, ...]:
    x, w, r, bias, lengths = inputs
    x, size = lift(x.swapaxes(0, 1) if layout else x), r.shape[-1]
    names = [name.lower() for name in activations or usual * len(w)]
    outputs, finals = [], []
    for number, is_reverse in enumerate(
        choose(
            "the direction",
            {"forward": [False], "reverse": [True], "bidirectional": [False, True]},
            direction,
        )
    ):
        input_bias, recurrence_bias = np.split(
            np.zeros(2 * w.shape[1], x.dtype) if bias is None else bias[number], 2
        )
        chosen = [
            choose("the activation", _ACTIVATIONS, name)
            for name in names[number * len(usual) :][: len(usual)]
        ]
        clipped = [
            lambda gate, own=own: own(gate if clip is None else np.clip(gate, -clip, clip)) for own in chosen
        ]
        weights = _Direction(number, lift(r[number].T), lift(recurrence_bias), clipped)  # type: ignore[arg-type]
        state: list[Any] = [
            lift(
                np.zeros((x.shape[1], size), x.dtype)
                if each is None
                else each[:, number]
                if layout
                else each[number]
            )
            for each in initial
        ]
        # Each turn's rows are picked beforehand, or else no two turns would be equal.
        gates, steps = list(x @ w[number].T + input_bias), {}
        live = [] if lengths is None else list(lift(np.arange(len(x))[:, None, None] < lengths[:, None]))
        for time in range(len(x))[:: -1 if is_reverse else 1]:
            new = cell(weights, gates[time], state)
            if lengths is None:
                state, steps[time] = new, new[0]
            else:
                is_live = live[time]
                state, steps[time] = (
                    [np.where(is_live, *pair) for pair in zip(new, state, strict=True)],
                    np.where(is_live, new[0], 0),
                )
        outputs.append(np.stack([steps[time] for time in range(len(x))]))
        finals.append(state)
    y = np.stack(outputs, 1)
    return y.transpose(2, 0, 1, 3) if layout else y, *(
        np.stack(each, layout) for each in zip(*finals, strict=True)
    )


@operator("RNN")
def _rnn(
    x: AnyArray,
    w: AnyArray,
    r: AnyArray,
    bias: AnyArray = None,
    lengths: AnyArray = None,
    initial_h: AnyArray = None,
    **options: Any,
) -> Any:
    def cell(own: _Direction, gates: Any, state: list[Any]) -> list[Any]:
        return [own.activations[0](gates + state[0] @ own.recurrence + own.recurrence_bias)]

    return _unrolled(cell, ["Tanh"], [x, w, r, bias, lengths], [initial_h], **_checked(options))


@operator("GRU")
def _gru(
    x: AnyArray,
    w: AnyArray,
    r: AnyArray,
    bias: AnyArray = None,
    lengths: AnyArray = None,
    initial_h: AnyArray = None,
    *,
    linear_before_reset: int = 0,
    **options: Any,
) -> Any:
    def cell(own: _Direction, gates: Any, state: list[Any]) -> list[Any]:
        [h], (gate, squash), size = state, own.activations, r.shape[-1]
        width = 3 * size if linear_before_reset else 2 * size
        recurrent = h @ own.recurrence[:, :width] + own.recurrence_bias[:width]
        update, reset = np.split(gate(gates[:, : 2 * size] + recurrent[:, : 2 * size]), 2, 1)
        if linear_before_reset:
            remembered = reset * recurrent[:, 2 * size :]
        else:
            remembered = (reset * h) @ own.recurrence[:, width:] + own.recurrence_bias[width:]
        return [(1 - update) * squash(gates[:, 2 * size :] + remembered) + update * h]

    return _unrolled(cell, ["Sigmoid", "Tanh"], [x, w, r, bias, lengths], [initial_h], **_checked(options))


@operator("LSTM")
def _lstm(
    x: AnyArray,
    w: AnyArray,
    r: AnyArray,
    bias: AnyArray = None,
    lengths: AnyArray = None,
    initial_h: AnyArray = None,
    initial_c: AnyArray = None,
    peepholes: AnyArray = None,
    *,
    input_forget: int = 0,
    **options: Any,
) -> Any:
    def cell(own: _Direction, gates: Any, state: list[Any]) -> list[Any]:
        (h, c), (gate, squash, squash_output) = state, own.activations
        *sums, candidate = np.split(gates + h @ own.recurrence + own.recurrence_bias, 4, 1)

        def opened(which: int, seen: Any) -> Any:
            return gate(
                sums[which]
                if peepholes is None
                else sums[which] + np.split(peepholes[own.number], 3)[which] * seen
            )

        admitted = opened(0, c)
        c = (1 - admitted if input_forget else opened(2, c)) * c + admitted * squash(candidate)
        return [opened(1, c) * squash_output(c), c]

    return _unrolled(
        cell,
        ["Sigmoid", "Tanh", "Tanh"],
        [x, w, r, bias, lengths],
        [initial_h, initial_c],
        **_checked(options),
    )


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if unknown := options.keys() & {"activation_alpha", "activation_beta", "output_sequence"}:
        raise UntraceableError(f"the attribute {unknown.pop()!r} is not supported")
    return options
