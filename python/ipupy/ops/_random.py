"""Random numbers. They are fresh on each execution, unless `seed` is a tensor of two UNSIGNED_INT."""

from .._native import Graph, OperationCall, RandomCall, Sequence, Tensor


def uniform(
    graph: Graph,
    like: Tensor,
    low: float,
    high: float,
    prog: Sequence,
    *,
    seed: Tensor | None = None,
    seed_modifier: int = 0,
    out: Tensor | None = None,
    name: str = "uniform",
) -> Tensor:
    """Uniform random numbers from `low` to `high` inclusive, with the type, shape and tiles of `like`."""
    return RandomCall(OperationCall(graph, prog, name), seed, seed_modifier).uniform(like, low, high, out)


def log_uniform(
    graph: Graph,
    like: Tensor,
    low: float,
    high: float,
    prog: Sequence,
    *,
    seed: Tensor | None = None,
    seed_modifier: int = 0,
    out: Tensor | None = None,
    name: str = "log_uniform",
) -> Tensor:
    """Like `uniform`, but it is the logarithm that is uniform. An integer type rounds down."""
    return RandomCall(OperationCall(graph, prog, name), seed, seed_modifier).log_uniform(like, low, high, out)


def normal(
    graph: Graph,
    like: Tensor,
    mean: float,
    std_dev: float,
    prog: Sequence,
    *,
    seed: Tensor | None = None,
    seed_modifier: int = 0,
    out: Tensor | None = None,
    name: str = "normal",
) -> Tensor:
    """Normally distributed, with the type, shape and tiles of `like`."""
    return RandomCall(OperationCall(graph, prog, name), seed, seed_modifier).normal(like, mean, std_dev, out)


def truncated_normal(
    graph: Graph,
    like: Tensor,
    mean: float,
    std_dev: float,
    alpha: float,
    prog: Sequence,
    *,
    seed: Tensor | None = None,
    seed_modifier: int = 0,
    out: Tensor | None = None,
    name: str = "truncated_normal",
) -> Tensor:
    """Like `normal`, but no value is more than `alpha` standard deviations from the mean."""
    return RandomCall(OperationCall(graph, prog, name), seed, seed_modifier).truncated_normal(
        like, mean, std_dev, alpha, out
    )


def bernoulli(
    graph: Graph,
    like: Tensor,
    probability: float,
    prog: Sequence,
    *,
    seed: Tensor | None = None,
    seed_modifier: int = 0,
    out: Tensor | None = None,
    name: str = "bernoulli",
) -> Tensor:
    """1 with a given probability and otherwise 0, with the type, shape and tiles of `like`."""
    return RandomCall(OperationCall(graph, prog, name), seed, seed_modifier).bernoulli(like, probability, out)


def dropout(
    graph: Graph,
    t: Tensor,
    keep_probability: float,
    prog: Sequence,
    *,
    scale: float | None = None,
    mask_like: Tensor | None = None,
    seed: Tensor | None = None,
    seed_modifier: int = 0,
    out: Tensor | None = None,
    name: str = "dropout",
) -> Tensor:
    """Multiplies each element by `scale` with the chance `keep_probability`, and otherwise by 0.

    The default scale keeps the mean unchanged. The random mask has the shape of `mask_like`, which has to
    broadcast to `t`.
    """
    call = RandomCall(OperationCall(graph, prog, name), seed, seed_modifier)
    return call.dropout(t, keep_probability, scale, mask_like, out)


def set_seed(
    graph: Graph, seed: Tensor, prog: Sequence, *, seed_modifier: int = 0, name: str = "set_seed"
) -> None:
    """Appends a step that replaces the Engine's seed, so that the same seed gives the same numbers again."""
    RandomCall(OperationCall(graph, prog, name), seed, seed_modifier).set_seed()
