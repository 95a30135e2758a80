"""The activations and losses of PopLibs' popnn."""

from .._native import Graph, OperationCall, Sequence, Tensor


def activation(
    graph: Graph, t: Tensor, kind: str, prog: Sequence, *, out: Tensor | None = None, name: str = "activation"
) -> Tensor:
    """Applies sigmoid, hard_sigmoid, relu, tanh, gelu, gelu_erf, swish, softmax or scaled_softmax."""
    return OperationCall(graph, prog, name).activation(t, kind, out)


def activation_grad(
    graph: Graph,
    t: Tensor,
    gradient: Tensor,
    kind: str,
    prog: Sequence,
    *,
    out: Tensor | None = None,
    name: str = "activation_grad",
) -> Tensor:
    """The gradient at an activation's input, from `gradient` at its output.

    `t` is the activation's input for hard_sigmoid, gelu, gelu_erf and swish, and its output for the others.
    """
    return OperationCall(graph, prog, name).activation_grad(t, gradient, kind, out)


def loss(
    graph: Graph,
    outputs: Tensor,
    labels: Tensor,
    kind: str,
    prog: Sequence,
    *,
    deltas_scale: Tensor | None = None,
    outputs_scale: Tensor | None = None,
    out: tuple[Tensor | None, Tensor | None] | None = None,
    name: str = "loss",
) -> tuple[Tensor, Tensor]:
    """The loss of each row of `outputs`, and its gradient. `kind` is "sum_squared" or "cross_entropy".

    The gradient is `outputs` minus the one-hot rows of `labels`. The cross-entropy takes probabilities, which
    may have been multiplied by `outputs_scale`, and it multiplies the gradient by `deltas_scale`.
    """
    return OperationCall(graph, prog, name).loss(outputs, labels, kind, (deltas_scale, outputs_scale), out)


def count_correct(
    graph: Graph,
    outputs: Tensor,
    labels: Tensor,
    count: Tensor,
    prog: Sequence,
    *,
    name: str = "count_correct",
) -> None:
    """Adds to `count` the number of rows of `outputs` whose greatest element is at their label."""
    OperationCall(graph, prog, name).count_correct(outputs, labels, count)
