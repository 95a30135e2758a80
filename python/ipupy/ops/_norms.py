"""Normalisations and their gradients. Statistics are in FLOAT, and each gradient finds them again."""

from .._native import Graph, LayerCall, Sequence, Tensor


def _statistics(mean: Tensor | None, variance: Tensor | None) -> tuple[Tensor, Tensor] | None:
    if mean is None and variance is None:
        return None
    if mean is None or variance is None:
        raise ValueError("a batch normalisation takes both a mean and a variance, or neither")
    return mean, variance


def layer_norm(
    graph: Graph,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    prog: Sequence,
    *,
    eps: float = 1e-5,
    out: Tensor | None = None,
    name: str = "layer_norm",
) -> Tensor:
    """Gives each line of the last axis a mean of 0 and a variance of 1, and then scales and shifts it."""
    return LayerCall(graph, prog, name).normalise(x, gamma, beta, ("layer", 1, eps, None), out)


def layer_norm_grad(
    graph: Graph,
    grad: Tensor,
    x: Tensor,
    gamma: Tensor,
    prog: Sequence,
    *,
    eps: float = 1e-5,
    name: str = "layer_norm_grad",
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `layer_norm` at `x`, `gamma` and `beta`, from `grad` at its result."""
    return LayerCall(graph, prog, name).normalise_grad(grad, x, gamma, ("layer", 1, eps, None))


def rms_norm(
    graph: Graph,
    x: Tensor,
    gamma: Tensor,
    prog: Sequence,
    *,
    eps: float = 1e-5,
    out: Tensor | None = None,
    name: str = "rms_norm",
) -> Tensor:
    """Divides each line of the last axis by the root of its mean square, and then scales it."""
    return LayerCall(graph, prog, name).normalise(x, gamma, None, ("rms", 1, eps, None), out)


def rms_norm_grad(
    graph: Graph,
    grad: Tensor,
    x: Tensor,
    gamma: Tensor,
    prog: Sequence,
    *,
    eps: float = 1e-5,
    name: str = "rms_norm_grad",
) -> tuple[Tensor, Tensor]:
    """The gradients of `rms_norm` at `x` and `gamma`, from `grad` at its result."""
    return LayerCall(graph, prog, name).normalise_grad(grad, x, gamma, ("rms", 1, eps, None))[:2]


def group_norm(
    graph: Graph,
    x: Tensor,
    groups: int,
    gamma: Tensor,
    beta: Tensor,
    prog: Sequence,
    *,
    eps: float = 1e-5,
    out: Tensor | None = None,
    name: str = "group_norm",
) -> Tensor:
    """Normalises each group of consecutive channels of each example. `gamma` and `beta` are by channel."""
    return LayerCall(graph, prog, name).normalise(x, gamma, beta, ("group", groups, eps, None), out)


def group_norm_grad(
    graph: Graph,
    grad: Tensor,
    x: Tensor,
    groups: int,
    gamma: Tensor,
    prog: Sequence,
    *,
    eps: float = 1e-5,
    name: str = "group_norm_grad",
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `group_norm` at `x`, `gamma` and `beta`, from `grad` at its result."""
    return LayerCall(graph, prog, name).normalise_grad(grad, x, gamma, ("group", groups, eps, None))


def batch_norm(
    graph: Graph,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    prog: Sequence,
    *,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
    eps: float = 1e-5,
    out: Tensor | None = None,
    name: str = "batch_norm",
) -> Tensor:
    """Normalises each channel of `[batch, channels, *field]`, by the given statistics or else its own."""
    return LayerCall(graph, prog, name).normalise(
        x, gamma, beta, ("batch", 1, eps, _statistics(mean, variance)), out
    )


def batch_norm_grad(
    graph: Graph,
    grad: Tensor,
    x: Tensor,
    gamma: Tensor,
    prog: Sequence,
    *,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
    eps: float = 1e-5,
    name: str = "batch_norm_grad",
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `batch_norm` at `x`, `gamma` and `beta`, from `grad` at its result."""
    return LayerCall(graph, prog, name).normalise_grad(
        grad, x, gamma, ("batch", 1, eps, _statistics(mean, variance))
    )
