"""Functions of NumPy arrays, against NumPy itself."""

import inspect

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32

CHIP = ipu.IPUModel(tiles_per_ipu=8)
RANDOM = np.random.default_rng(0)
ARRAYS = {
    "x": RANDOM.normal(size=(6, 10)).astype(F32),
    "w": RANDOM.normal(size=(10, 4)).astype(F32),
    "t": RANDOM.normal(size=(3, 4, 5)).astype(F32),
    "h": RANDOM.normal(size=(6, 10)).astype(np.float16),
    "n": RANDOM.integers(-9, 9, (6, 10), np.int32),
    "u": RANDOM.integers(0, 255, 10, np.uint8),
    "i": np.array([3, -1, 0, 3]),
    "odd": F32([[1, np.nan, -0.0, np.inf], [-2.5, 0, 7, -np.inf], [2, 2, -3, 0.5]]),
}


def written(x, n):
    y = x.copy()
    y[1:3, ::2] = 5
    y[y < 0] = 0
    y += n.astype(F32)
    y[[0, 4], 1] = x[0, :2]
    return y


def written_through_views(x):
    y = x * 1
    row, turned, corner = y[1], y.T, y[0, 0]
    y[:, 1:] += x[:, :-1]
    y[2][3:] *= 2
    turned[4] = 7
    total = before = x.sum()
    total += 1
    return y, row, turned, corner, total, before


def layers(x, t):
    weights = [np.eye(10, dtype=F32) * scale + 0.1 for scale in (1, 2, 3, 4)]
    skips = []
    for each in weights:
        x = np.tanh(x @ each + t[0, 0, 0]) + x
        skips.append(x.T)
    return skips


CASES = [
    lambda x, w: np.tanh(x @ w).sum(axis=1),
    lambda x, h, u: (h * 2 + u, x - h, u + u, u > 300, h.astype(np.int8), -u),
    lambda n: (
        n // 4,
        n % 4,
        n // -3,
        n % n[::-1],
        n // n[::-1],
        n**2,
        n**5,
        abs(n),
        n >> 1,
        ~n & 7,
        np.fmod(n, 4),
    ),
    lambda odd: (
        odd // 2,
        odd % 2,
        np.sign(odd),
        np.maximum(odd, 1),
        np.minimum(odd, odd[::-1]),
        np.clip(odd, -1, 1),
    ),
    lambda odd: (
        odd.max(1),
        odd.min(),
        odd.argmax(1),
        odd.argmin(0),
        np.nanmax(odd),
        np.sort(odd),
        np.argsort(odd, stable=True),
    ),
    lambda odd: (
        np.isnan(odd),
        np.signbit(odd[1:]),
        np.nan_to_num(odd),
        np.rint(odd),
        np.median(odd, 1),
        np.hypot(odd[1:], 2),
    ),
    lambda x: [
        f(x / 4) for f in (np.arctan, np.arccos, np.sinh, np.cosh, np.arcsinh, np.arctanh, np.log2, np.cbrt)
    ],
    lambda t: (
        t.mean((0, 2), keepdims=True),
        t.var(1, ddof=1),
        t.std(),
        t.prod(-1),
        np.linalg.norm(t, axis=1),
        t.cumsum(1),
    ),
    lambda n, u: (
        n.sum(0),
        u.sum(),
        (n > 0).sum(),
        (n > 7).any(1),
        n.all(),
        u.cumsum(),
        np.add.reduce(n),
        n @ n.T,
    ),
    lambda x: np.where(x > 0, x, 0.1 * x) ** 2,
    lambda t: (
        t[1],
        t[:, ::-2, None],
        t[..., -1],
        t[[2, 0], :, [1, 1]],
        t[:, [3, 1], 2],
        t[t.shape[0] :],
        t[np.array([True, False, True])],
    ),
    lambda x, t, i: (
        x[i],
        x[:, i],
        t[1, i],
        t[:, i, i],
        np.take(x, i),
        np.take_along_axis(x, np.argsort(x), 1),
    ),
    lambda t: (
        t.T,
        t.reshape(-1, 6),
        np.moveaxis(t, 0, -1).ravel(),
        np.flip(t, 1),
        np.roll(t, 2, 2),
        np.tile(t, (2, 1)),
        t.repeat(2, 1),
    ),
    lambda x, h: (
        np.concatenate([x, h]),
        np.stack([x, x], -1),
        np.hstack([x, x]),
        np.split(x, 2, 1),
        np.pad(x, 2),
        np.pad(x, (1, 3), "reflect"),
    ),
    lambda x: (
        np.triu(x, 1),
        np.diag(x),
        np.diag(x[0], -1),
        np.trace(x),
        np.diff(x),
        np.outer(x[0], x[1]),
        np.zeros_like(x),
    ),
    lambda x, w, t: (
        x[0] @ w,
        x @ w[:, 0],
        t @ t.mT,
        w.T[:, :4] @ t,
        np.dot(t, x[:5]),
        np.tensordot(t, t, ([0, 1], [0, 1])),
    ),
    lambda x, w, t: [
        np.einsum("ij,jk,lk", x, w, w),
        np.einsum("...j,...j->...", t, t),
        np.einsum("ii->i", x[:, :6]),
        np.einsum("abc->cb", t),
    ],
    lambda x: {"same": x, "constant": np.ones(3, F32), "plain": 3},
    written,
    written_through_views,
    lambda x: (
        x.cumprod(1),
        np.maximum.accumulate(x),
        np.average(x, 1, abs(x[0])),
        np.nanmean(x, 0),
        np.rot90(x, 3),
    ),
    lambda x: (
        np.select([x > 1, x > 0], [x, -x]),
        np.subtract.outer(x[0], x[1]),
        np.vecdot(x, x),
        *np.hsplit(x, 2),
    ),
    lambda x: tuple(np.convolve(x[0, :4], x[1], mode) for mode in ("full", "same", "valid")),
    layers,
]


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray | np.generic):
        np.testing.assert_allclose(
            ours, theirs, 2e-3 if theirs.dtype == np.float16 else 2e-5, 1e-5, strict=True
        )
    else:
        assert ours == theirs


@pytest.mark.parametrize("checked", "01")
@pytest.mark.parametrize("function", CASES)
def test_it_gives_what_numpy_gives(function, checked, monkeypatch):
    monkeypatch.setenv("IPUPY_CHECK", checked)
    arguments = [ARRAYS[name] for name in inspect.signature(function).parameters]
    with np.errstate(all="ignore"):
        expected = function(*arguments)
    assert_same(ipu.simulate(function, chip=CHIP)(*arguments), expected)


def test_doubles_become_floats_with_one_warning():
    halve = ipu.simulate(lambda a: a / 2, chip=CHIP)
    with pytest.warns(ipu.IpuWarning, match="float64") as caught:
        results = halve(np.arange(3.0)), halve(np.arange(4))
    assert [each.filename for each in caught] == [__file__]
    assert_same(results, (F32([0, 0.5, 1]), F32([0, 0.5, 1, 1.5])))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "use np.where"),
        (lambda x: np.fft.fft(x), "fft is not supported"),
        (lambda x: np.asarray(x), "needs the values"),
        (lambda x: x[x > 0], "depends on data"),
        (lambda x: np.sum(x, out=x), "with these arguments"),
        (lambda x: np.add(x, 1, out=x), "in place"),
    ],
)
def test_what_cannot_be_traced_is_an_error_with_its_line(function, message):
    with pytest.raises(
        TypeError, match=f"(?s)test_simulate.py:{function.__code__.co_firstlineno}: .*{message}"
    ):
        ipu.simulate(function, chip=CHIP)(ARRAYS["x"])


def test_the_profile_leads_to_the_lines_and_fuses_what_it_can():
    traces = []

    @ipu.simulate(chip=CHIP)
    def score(x, w):
        traces.append(x.shape)
        product = x @ w
        return np.exp(product * 2 + 1)

    first = score.__wrapped__.__code__.co_firstlineno
    estimate = score.estimate(ARRAYS["x"], ARRAYS["w"])
    score(ARRAYS["x"] + 1, w=ARRAYS["w"])
    assert (score.profile(), traces) == (estimate, [(6, 10)])
    lines = [step.source_line for step in estimate.steps if step.kind == "compute"]
    # The product may take several steps, but the formula takes one.
    assert (set(lines[:-1]), lines[-1]) == (
        {f"test_simulate.py:{first + 3}"},
        f"test_simulate.py:{first + 4}",
    )
