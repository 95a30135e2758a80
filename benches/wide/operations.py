"""Each built-in operation, with its operands and the natural way to write it in NumPy or SciPy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import ipupy as ipu
import numpy as np
from ipupy import _native, ops
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

RANDOM = np.random.default_rng(0)
EPS = 1e-5
# These names of `ops` add no step of their own.
NOT_COMPUTING = {
    "ReduceOp",
    "create_conv_inputs",
    "create_embedding_table",
    "create_matmul_inputs",
    "expr",
    "pad",
    "set_seed",
}


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]
    # "signed", "positive", "signs", "truth", or the number that indices stay below.
    values: str | int = "signed"
    # Whether it can be a broadcast row. One that is written cannot, nor one whose columns need a variance.
    may_repeat: bool = True


@dataclass
class Operation:
    """`ours` takes the graph, the operands and `prog=`. `peer` takes the operands as arrays."""

    function: str
    operands: list[Operand]
    ours: Callable
    peer: Callable
    variant: str = ""
    # Random results are compared by their mean and their spread.
    is_random: bool = False


def call(function, operands, peer, variant="", is_random=False, **options):
    """An operation that passes its operands to a function of `ops` in order."""
    ours = partial(getattr(ops, function), **options)
    return Operation(function, operands, ours, peer, variant, is_random)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


# An operator that is not here has a function of its own name in NumPy or in `scipy.special`.
OPERATOR_PEERS = {
    "bitwise_xnor": lambda a, b: ~(a ^ b),
    "clamp": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "count_leading_zeros": lambda x: 32 - np.frexp(x.view(np.uint32))[1],
    "div": lambda a, b: a // b if a.dtype.kind == "i" else a / b,
    "eq": np.equal,
    "gelu": gelu,
    "gelu_erf": lambda x: x * special.ndtr(x),
    "gt": np.greater,
    "gteq": np.greater_equal,
    "inv": np.reciprocal,
    "inv_std_dev_to_variance": lambda a, b: 1 / (a * a) - b,
    "is_finite": np.isfinite,
    "is_inf": np.isinf,
    "is_nan": np.isnan,
    "lt": np.less,
    "lteq": np.less_equal,
    "max": np.fmax,
    "min": np.fmin,
    "mul": np.multiply,
    "nearby_int": np.rint,
    "neg": np.negative,
    "neq": np.not_equal,
    "popcount": lambda x: np.bitwise_count(x.view(np.uint32)),
    "relu": lambda x: np.maximum(x, 0),
    "relu_grad": lambda activations, gradient: gradient * (activations > 0),
    "rem": np.fmod,
    "round": lambda x: np.trunc(x + np.copysign(np.float32(0.49999997), x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "select": lambda a, b, condition: np.where(condition, a, b),
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "shift_right_sign_extend": np.right_shift,
    "sigmoid": special.expit,
    "signum": np.sign,
    "sqrt": lambda x: np.sqrt(x).astype(x.dtype, copy=False),
    "sub": np.subtract,
    "variance_to_inv_std_dev": lambda a, b: 1 / np.sqrt(a + b),
}
# Negative operands are outside the domain of these, or NumPy has another rule for them.
POSITIVE = {"asin", "div", "inv", "log", "log1p", "pow", "rem", "rsqrt", "sqrt"}
POSITIVE_PREFIXES = ("shift_", "inv_std_dev", "variance_")


def operators(shape) -> Iterator[Operation]:
    for record in _native.operators():
        name = record["name"]
        values = "positive" if name in POSITIVE or name.startswith(POSITIVE_PREFIXES) else "signed"
        operands = [
            Operand(shape, "truth" if operand == "condition" or name.startswith("logical_") else values)
            for operand in record["operands"]
        ]
        yield call(
            name, operands, OPERATOR_PEERS.get(name) or getattr(np, name, None) or getattr(special, name)
        )


def other_elementwise(shape) -> Iterator[Operation]:
    x, written = Operand(shape), Operand(shape, may_repeat=False)

    def triad(graph, a, b, prog):
        return ops.map(graph, lambda a, b: a + 3 * b, [a, b], prog)

    def filled(t, value):
        t.fill(value)
        return t

    yield Operation("map", [x, x], triad, lambda a, b: a + 3 * b)
    yield call("cast", [x], lambda t: t.astype(np.int16), type=ipu.SHORT)
    yield call("fill", [written], partial(filled, value=3), value=3)
    yield call("zero", [written], partial(filled, value=0))
    yield call("iota", [written], lambda t: np.arange(t.size, dtype=t.dtype).reshape(t.shape))
    yield call("scaled_add", [written, x], lambda a, b: np.add(a, 3 * b, out=a), scale_b=3)
    yield call("activation", [x], lambda t: t * special.expit(t), kind="swish")
    yield call("activation_grad", [x, x], lambda y, gradient: gradient * (1 - y * y), kind="tanh")


def reductions(shape) -> Iterator[Operation]:
    peers = {
        "add": ("signed", lambda t, axis: t.sum(axis, t.dtype)),
        "mul": ("signs", lambda t, axis: t.prod(axis, t.dtype)),
        "min": ("signed", np.min),
        "max": ("signed", np.max),
        "square_add": ("signed", lambda t, axis: (t * t).sum(axis, t.dtype)),
        "log_add": ("signed", special.logsumexp),
        "logical_and": ("truth", np.all),
        "logical_or": ("truth", np.any),
    }
    for op, (values, peer) in peers.items():
        for dims in [(0,), (1,), (0, 1)]:
            variant = f"{op},axis={''.join(map(str, dims))}"
            yield call(
                "reduce", [Operand(shape, values)], partial(peer, axis=dims), variant, dims=dims, op=op
            )


def along_an_axis(shape, axis) -> Iterator[Operation]:
    x, along = Operand(shape), partial(call, variant=f"axis={axis}", dim=axis)

    def sort_key_value(keys, values):
        order = np.argsort(keys, axis, kind="stable")
        return np.take_along_axis(keys, order, axis), np.take_along_axis(values, order, axis)

    def top_five(t):
        best = np.take(np.argpartition(t, -5, axis), range(-5, 0), axis)
        return np.flip(np.sort(np.take_along_axis(t, best, axis), axis), axis)

    yield along("arg_max", [x], partial(np.argmax, axis=axis))
    yield along("arg_min", [x], partial(np.argmin, axis=axis))
    yield along("cumsum", [x], lambda t: np.cumsum(t, axis, t.dtype))
    yield along("softmax", [x], partial(special.softmax, axis=axis))
    yield along("log_softmax", [x], partial(special.log_softmax, axis=axis))
    yield along("sort", [x], partial(np.sort, axis=axis))
    yield along("sort_key_value", [x, x], sort_key_value)
    yield along("top_k", [x], top_five, k=5)


def products(shape) -> Iterator[Operation]:
    rows, columns = shape
    x = Operand(shape)
    yield call("matmul", [x, Operand((columns, 1))], np.matmul, "by_vector")
    yield call("matmul", [Operand((1, rows)), x], np.matmul, "vector_by")
    yield call("matmul", [x, Operand((columns, 32))], np.matmul, "by_32_columns")
    operands = [Operand((rows, 32), may_repeat=False), x, Operand((columns, 32))]
    yield call("matmul_acc", operands, lambda c, a, b: np.add(c, a @ b, out=c))


def windows(shape) -> Iterator[Operation]:
    image, kernel = (1, 4, shape[0] // 4 * 2, shape[1] // 4 * 2), (4, 4, 3, 3)
    x, w, pooled = Operand(image), Operand(kernel), Operand((1, 4, image[2] // 2, image[3] // 2))
    halving = {"window": 2, "stride": 2}

    def patches(x):
        return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))

    def conv(x, w):
        return np.einsum("nchwij,ocij->nohw", patches(x), w, optimize=True)

    def input_grad(grad, w):
        return conv(grad, w.swapaxes(0, 1)[..., ::-1, ::-1])

    def weight_grad(grad, x):
        return np.einsum("nchwij,nohw->ocij", patches(x), grad, optimize=True)

    def max_pool(x):
        rows = np.maximum(x[:, :, ::2], x[:, :, 1::2])
        return np.maximum(rows[..., ::2], rows[..., 1::2])

    yield call("conv", [x, w], conv, padding=1)
    yield call("conv_input_grad", [x, w], input_grad, x_shape=image, padding=1)
    yield call("conv_weight_grad", [x, x], weight_grad, w_shape=kernel, padding=1)
    yield call("pool", [x], max_pool, op="max", **halving)
    yield call(
        "pool_grad", [pooled, x], lambda g, x: (g / 4).repeat(2, 2).repeat(2, 3), op="average", **halving
    )


def norms(shape) -> Iterator[Operation]:
    x, scale = Operand(shape), Operand(shape[1:])

    def standardised(x, axis, is_centred):
        centred = x - x.mean(axis, keepdims=True) if is_centred else x
        inverse = 1 / np.sqrt((centred * centred).mean(axis, keepdims=True) + EPS)
        return centred * inverse, inverse

    def norm(x, gamma, beta=None, *, axis):
        scaled = standardised(x, axis, beta is not None)[0] * gamma
        return scaled if beta is None else scaled + beta

    def norm_grad(grad, x, gamma, *, axis, is_centred=True):
        (unit, inverse), inner = standardised(x, axis, is_centred), grad * gamma
        at_x = inner - unit * (inner * unit).mean(axis, keepdims=True)
        if not is_centred:
            return at_x * inverse, (grad * unit).sum(0)
        return (at_x - inner.mean(axis, keepdims=True)) * inverse, (grad * unit).sum(0), grad.sum(0)

    def one_group(graph, x, gamma, beta, prog):
        return ops.group_norm(graph, x, 1, gamma, beta, prog)

    def one_group_grad(graph, grad, x, gamma, prog):
        return ops.group_norm_grad(graph, grad, x, 1, gamma, prog)

    for name, axis in [("layer_norm", 1), ("batch_norm", 0)]:
        normalised = Operand(shape, may_repeat=axis == 1)
        yield call(name, [normalised, scale, scale], partial(norm, axis=axis))
        yield call(f"{name}_grad", [x, normalised, scale], partial(norm_grad, axis=axis))
    yield call("rms_norm", [x, scale], partial(norm, axis=1))
    yield call("rms_norm_grad", [x, x, scale], partial(norm_grad, axis=1, is_centred=False))
    yield Operation("group_norm", [x, scale, scale], one_group, partial(norm, axis=1))
    yield Operation("group_norm_grad", [x, x, scale], one_group_grad, partial(norm_grad, axis=1))


def indexing(shape) -> Iterator[Operation]:
    rows, columns = shape
    half = rows // 2
    x, written, part = Operand(shape), Operand(shape, may_repeat=False), Operand((half, columns))
    offset, indices = Operand((1,), half), Operand((half,), rows)

    def assigned(t, where, values):
        t[where] = values
        return t

    def added(t, updates, rows):
        np.add.at(t, rows, updates)
        return t

    yield call("dynamic_slice", [x, offset], lambda t, at: t[at[0] :][:half].copy(), dims=[0], sizes=[half])
    yield call(
        "dynamic_update",
        [written, part, offset],
        lambda t, update, at: assigned(t, slice(at[0], at[0] + half), update),
        dims=[0],
    )
    yield call("multi_slice", [x, indices], lambda t, rows: t[rows])
    yield call("multi_update", [written, part, indices], lambda t, updates, rows: assigned(t, rows, updates))
    yield call("multi_update_add", [written, part, indices], added)


def losses(shape) -> Iterator[Operation]:
    rows, columns = shape
    x, labels, each_row = Operand(shape), Operand((rows,), columns), np.arange(rows)

    def one_hot(labels):
        encoded = np.zeros(shape, np.float32)
        encoded[each_row, labels] = 1
        return encoded

    def cross_entropy(logits, labels):
        logarithms = special.log_softmax(logits, 1)
        return -logarithms[each_row, labels], np.exp(logarithms) - one_hot(labels)

    def sum_squared(outputs, labels):
        deltas = outputs - one_hot(labels)
        return 0.5 * (deltas * deltas).sum(1), deltas

    def count_correct(graph, outputs, labels, prog):
        count = graph.add_variable(ipu.UNSIGNED_INT, ())
        graph.set_tile_mapping(count, 0)
        ops.count_correct(graph, outputs, labels, ops.zero(graph, count, prog), prog)
        return count

    yield call("one_hot", [labels], one_hot, num_classes=columns)
    yield call("softmax_cross_entropy", [x, labels], cross_entropy)
    yield call("loss", [x, labels], sum_squared, kind="sum_squared")
    yield Operation(
        "count_correct", [x, labels], count_correct, lambda t, labels: (t.argmax(1) == labels).sum()
    )


def random_numbers(shape) -> Iterator[Operation]:
    drawn = partial(call, operands=[Operand(shape)], is_random=True)

    def unit():
        return RANDOM.random(shape, np.float32)

    def uniform(like):
        return RANDOM.integers(0, 100, shape, np.int32) if like.dtype.kind == "i" else 99 * unit()

    def truncated_normal(like):
        values = RANDOM.standard_normal(like.size, np.float32)
        outside = np.flatnonzero(np.abs(values) > 2)
        while outside.size:
            values[outside] = RANDOM.standard_normal(outside.size, np.float32)
            outside = outside[np.abs(values[outside]) > 2]
        return values

    yield drawn("uniform", peer=uniform, low=0, high=99)
    yield drawn("log_uniform", peer=lambda like: (1000 ** unit()).astype(like.dtype), low=1, high=1000)
    yield drawn("normal", peer=lambda like: RANDOM.standard_normal(shape, np.float32), mean=0, std_dev=1)
    yield drawn("truncated_normal", peer=truncated_normal, mean=0, std_dev=1, alpha=2)
    yield drawn("bernoulli", peer=lambda like: (unit() < 0.3).astype(like.dtype), probability=0.3)
    yield drawn("dropout", peer=lambda t: t * (unit() < 0.5) * 2, keep_probability=0.5)


def operations(shape) -> list[Operation]:
    """All of them, for a matrix of this shape. It fails if `ops` has a function that is not among them."""
    kinds = [
        operators,
        other_elementwise,
        reductions,
        products,
        windows,
        norms,
        indexing,
        losses,
        random_numbers,
    ]
    found = [operation for kind in kinds for operation in kind(shape)]
    found += [operation for axis in (0, 1) for operation in along_an_axis(shape, axis)]
    if missing := set(ops.__all__) - NOT_COMPUTING - {operation.function for operation in found}:
        raise LookupError(f"the wide benchmark has no peer for {sorted(missing)}")
    return found
