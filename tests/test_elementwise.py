import ipupy as ipu
import numpy as np
import pytest
import scipy.special
from helpers import F32, Rig, same
from ipupy import ops
from ipupy.ops import expr

HALVES = np.arange(65536, dtype=np.uint16).view(np.float16)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
RANDOM = np.random.default_rng(0)

UNARY = {
    name: getattr(np, name)
    for name in [
        "abs",
        "asin",
        "cbrt",
        "ceil",
        "cos",
        "exp",
        "exp2",
        "expm1",
        "floor",
        "log",
        "log1p",
        "sin",
        "sqrt",
        "square",
        "tan",
        "tanh",
        "trunc",
    ]
} | {
    "erf": scipy.special.erf,
    "gelu": lambda x: x * scipy.special.expit(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)),
    "gelu_erf": lambda x: x * scipy.special.ndtr(x),
    "inv": np.reciprocal,
    "is_finite": np.isfinite,
    "is_inf": np.isinf,
    "is_nan": np.isnan,
    "nearby_int": np.rint,
    "neg": np.negative,
    "relu": lambda x: np.where(x > 0, x, x.dtype.type(0)),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": scipy.special.expit,
    "signum": lambda x: np.nan_to_num(np.sign(x)),
}
COMPARISONS = {
    "eq": np.equal,
    "neq": np.not_equal,
    "gt": np.greater,
    "gteq": np.greater_equal,
    "lt": np.less,
    "lteq": np.less_equal,
}
COMMON = COMPARISONS | {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.fmax, "min": np.fmin}


def compute(operation, *operands, rig=None, **options):
    rig = rig or Rig()
    tensors = [rig.data(each) if isinstance(each, np.ndarray) else each for each in operands]
    return rig.run(read=operation(rig.graph, *tensors, rig.program, **options))


@pytest.mark.parametrize("dtype", [np.float16, F32])
@pytest.mark.parametrize("name", UNARY)
@np.errstate(all="ignore")
def test_unary_operations_on_every_half(name, dtype):
    """Within one unit in the last place of a half, and three of a float."""
    actual, expected = compute(getattr(ops, name), HALVES.astype(dtype)), UNARY[name](HALVES.astype(float))
    limits = np.finfo(dtype)
    assert actual.dtype == (bool if name.startswith("is_") else dtype)
    tolerance = {
        "rtol": float(limits.eps) * (1 if dtype is np.float16 else 3),
        "atol": 2 * float(limits.smallest_subnormal),
    }
    np.testing.assert_allclose(actual.astype(float), expected.astype(dtype).astype(float), **tolerance)


@pytest.mark.parametrize("dtype", [np.float16, F32])
@np.errstate(all="ignore")
def test_binary_operations_on_floats(dtype):
    a, b = RANDOM.choice(HALVES, (2, 5000)).astype(dtype) * dtype(1)
    b[:9] = a[:9]
    for name, function in (
        COMMON | {"div": np.divide, "rem": np.fmod, "pow": np.power, "atan2": np.atan2}
    ).items():
        expected = function(a.astype(float), b.astype(float)).astype(dtype)
        tolerance = float(np.finfo(dtype).eps) * (name in ("pow", "atan2"))
        np.testing.assert_allclose(
            compute(getattr(ops, name), a, b).astype(dtype), expected, tolerance, err_msg=name
        )
    same(compute(ops.variance_to_inv_std_dev, np.array([3], dtype), 1), [0.5])
    same(compute(ops.inv_std_dev_to_variance, np.array([0.5], dtype), 1), [3])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_truncate(dtype):
    limits, unsigned = np.iinfo(dtype), f"u{np.dtype(dtype).itemsize}"
    a, b = RANDOM.integers(limits.min, limits.max, (2, 600), dtype, endpoint=True)
    a[0], b[0], b[b == 0] = limits.min, ~dtype(0), 1
    shifts = RANDOM.integers(0, limits.bits + 2, 600).astype(dtype)
    quotients = np.array(
        [
            int(abs(x) // abs(y) * (-1) ** (x * y < 0)) % 2**limits.bits
            for x, y in zip(a.tolist(), b.tolist(), strict=True)
        ],
        unsigned,
    ).view(dtype)
    bitwise = {name: getattr(np, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")}
    for name, operands, expected in [
        *((name, (a, b), function(a, b)) for name, function in (COMMON | bitwise).items()),
        ("bitwise_xnor", (a, b), ~(a ^ b)),
        ("div", (a, b), quotients),
        ("rem", (a, b), a - quotients * b),
        ("pow", (a, shifts), a**shifts),
        ("shift_left", (a, shifts), a << shifts),
        ("shift_right", (a, shifts), (a.view(unsigned) >> shifts.view(unsigned)).view(dtype)),
        ("shift_right_sign_extend", (a, shifts), a >> shifts),
        *((name, (a,), UNARY[name](a)) for name in ("abs", "neg", "relu", "signum", "square")),
        ("bitwise_not", (a,), ~a),
        ("sqrt", (shifts,), np.sqrt(shifts).astype(dtype)),
        ("popcount", (a,), np.bitwise_count(a.view(unsigned)).astype(dtype)),
        (
            "count_leading_zeros",
            (a,),
            np.array([limits.bits - x.bit_length() for x in a.view(unsigned).tolist()], dtype),
        ),
    ]:
        np.testing.assert_array_equal(compute(getattr(ops, name), *operands), expected, name, strict=True)


def test_logic_select_and_casts():
    p, q, x = (
        np.array([0, 0, 1, 1], bool),
        np.array([0, 1, 0, 1], bool),
        np.array([-300.7, -1.9, np.nan, 1e10], F32),
    )
    for operation, expected in (ops.logical_and, p & q), (ops.logical_or, p | q), (ops.bitwise_xnor, p == q):
        same(compute(operation, p, q), expected)
    same(compute(ops.logical_not, p), ~p)
    same(compute(ops.select, x, 7, q), np.where(q, x, 7))
    same(compute(ops.clamp, x[[0, 1, 3]], -2, 5), np.array([-2, -1.9, 5], F32))
    same(compute(ops.relu_grad, x[[1, 3]], x[:2]), [0, x[1]])
    same(compute(ops.cast, x, ipu.CHAR), [-128, -1, 0, 127])
    same(compute(ops.cast, x, ipu.UNSIGNED_INT), [0, 0, 0, 2**32 - 1])
    same(compute(ops.cast, np.array([256, -1, 0]), ipu.UNSIGNED_CHAR), [0, 255, 0])
    same(compute(ops.cast, np.array([256, 0]), ipu.BOOL), [True, False])


def test_a_map_is_one_step_that_broadcasts_and_rounds_each_half(rig):
    a, b, c = (RANDOM.normal(size=shape).astype(np.float16) for shape in [(5, 7, 9), (7, 1), (9,)])
    tensors = [rig.data(a.T).T, rig.data(b), rig.data(c)]
    result = ops.map(
        rig.graph,
        lambda a, b, c: expr.select(3 * a + b, -c, (a > b) & ~(c > 1)) / 7,
        tensors,
        rig.program,
        name="mine",
    )
    same(rig.run(read=result), np.where((a > b) & ~(c > 1), 3 * a + b, -c) / 7)
    assert [step.name for step in rig.engine.profile().steps if step.kind == "compute"] == ["mine"]
    assert rig.graph.get_tile_mapping(result) == rig.graph.get_tile_mapping(tensors[0])


def test_out_may_be_an_input_or_overlap_one(rig):
    values = np.arange(3000, dtype=F32)
    t, numbers = rig.data(values), rig.variable((2, 3), [1, 0], type=ipu.SHORT)
    ops.mul(rig.graph, t, 2, rig.program, out=t)
    ops.add(rig.graph, t[:-1], t[7], rig.program, out=t[1:])
    ops.iota(rig.graph, numbers.T, 5, rig.program)
    ops.fill(rig.graph, numbers[0, 1:], -1, rig.program)
    ops.zero(rig.graph, numbers[1, 1], rig.program)
    actual, numbered = rig.run(read=[t, numbers], checked=True)
    same(actual, [0, *(2 * values[:-1] + 14)])
    same(numbered, [[5, -1, -1], [6, 0, 10]])


@pytest.mark.parametrize(("accurate", "limit"), [(True, 65504), (False, np.inf)])
def test_accurate_half_saturates(accurate, limit):
    large = np.array([60000, -60000, np.nan] * 5, np.float16)
    same(compute(ops.add, large, large, rig=Rig(accurate_half=accurate)), [limit, -limit, np.nan] * 5)
    assert compute(ops.reduce, large[::3], [0], "add", rig=Rig(accurate_half=accurate)) == limit


def test_an_add_costs_what_the_chip_takes():
    rig = Rig(chip="bow")
    ops.add(rig.graph, rig.variable(1024), rig.variable(1024), rig.program)
    # From tessellate-ipu's first notebook: 1,860 cycles, of which its timer takes 45.
    assert rig.estimate().total_cycles == pytest.approx(1815, rel=0.01)


def test_mistakes_are_named_and_add_nothing(rig):
    x, n = rig.variable(4, name="x"), rig.data(np.arange(3, dtype=np.int8), name="n")
    for operation, operands, error, message in [
        (ops.add, (x, n), TypeError, 'float and signed char.*"x".*"n"'),
        (ops.add, (n, 0.5), TypeError, "0.5"),
        (ops.add, (n, 200), ValueError, "200 does not fit"),
        (ops.add, (x, x[1:]), ValueError, "broadcast"),
        (ops.exp, (n,), TypeError, 'exp.*"n"'),
        (ops.select, (x, x, x), TypeError, "condition"),
        (ops.add, (x, np.ones(4)), TypeError, "add a constant"),
    ]:
        with pytest.raises(error, match=message):
            operation(rig.graph, *operands, rig.program)
    assert rig.estimate().total_cycles == 0
    with pytest.raises(ipu.VertexError, match="division by zero"):
        compute(ops.div, n, n, rig=rig)


def test_an_integer_too_large_for_any_type_is_still_a_float(rig):
    divisor, big = 2**127 + 2**126, rig.data(np.array([3e38], F32))
    assert rig.run(read=ops.div(rig.graph, big, divisor, rig.program)) == F32(3e38) / F32(divisor)


def test_operands_can_be_named(rig):
    t = ops.iota(rig.graph, rig.variable(4), prog=rig.program)
    clamped = ops.clamp(rig.graph, t, low=1, high=2, prog=rig.program)
    chosen = ops.select(rig.graph, t, -1, condition=ops.expr.Expr(t) > 1, prog=rig.program)
    same(rig.run(read=[clamped, chosen]), [[1, 1, 2, 2], [-1, -1, 2, 3]])


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, c: a + b * c,
        lambda a, b, c: a * b + c,
        lambda a, b, c: a - 0.3 * c + b,
        lambda a, b, c: a * b - c,
        lambda a, b, c: a * b + b * c,
        lambda a, b, c: ((product := a * b) + c) / product,
    ],
)
def test_a_product_is_rounded_before_it_is_added(rig, formula):
    values = np.random.default_rng(0).normal(size=(3, 5000)).astype(F32)
    result = ops.map(rig.graph, formula, [rig.data(each) for each in values], rig.program)
    same(rig.run(read=result), formula(*values))
