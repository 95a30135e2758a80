"""NumPy's products, each as a grouped matmul."""

import string
from math import prod
from typing import Any

import numpy as np

from .array import IMPLEMENTATIONS, AnyArray, Array, UntraceableError, implements, lift, record

# The matrix unit has no integers, so their products are formed one by one, up to this many.
_MOST_INTEGER_PRODUCTS = 1 << 26


def _grouped(a: Any, b: Any) -> Any:
    """The products of `[groups, m, k]` and `[groups, k, n]`."""
    dtype = np.result_type(a.dtype, b.dtype)
    a, b = a.astype(dtype), b.astype(dtype)
    if a.dtype.kind == "f":
        return record("matmul", (*a.shape[:2], b.shape[2]), a.dtype, [a, b])
    if a.size * b.shape[2] > _MOST_INTEGER_PRODUCTS:
        raise UntraceableError(
            f"a product of {dtype} is limited to {_MOST_INTEGER_PRODUCTS:,} terms; use floats"
        )
    terms = a[..., None] * b[:, None]
    return terms.any(2) if dtype.kind == "b" else terms.sum(2, dtype)


@implements(np.matmul)
def _matmul(x1: AnyArray, x2: AnyArray) -> Any:
    a: AnyArray = lift(x1)
    b: AnyArray = lift(x2)
    if 0 in (a.ndim, b.ndim) or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise ValueError(f"matmul cannot multiply shapes {a.shape} and {b.shape}")
    rows, columns, inner = a.shape[-2:-1], b.shape[-1:] * (b.ndim > 1), a.shape[-1]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if prod(b.shape[:-2]) == 1:
        # One matrix serves all, so the batch is only more rows.
        product = _grouped(a.reshape(1, prod(a.shape[:-1]), inner), b.reshape(1, inner, prod(columns)))
    else:
        a, b = (
            np.broadcast_to(each, batch + each.shape[-2:])
            for each in (a.reshape(*a.shape[:-2], prod(rows), inner), b)
        )
        product = _grouped(a.reshape(prod(batch), *a.shape[-2:]), b.reshape(prod(batch), *b.shape[-2:]))
    return product.reshape(batch + rows + columns).copy()


def _contract(first: tuple[Any, str], second: tuple[Any, str], kept: set[str]) -> tuple[Any, str]:
    """Each operand comes with a letter for each of its axes, and so does the result."""
    (a, left), (b, right) = first, second
    lengths = dict(zip(left, a.shape, strict=True)) | dict(zip(right, b.shape, strict=True))
    shared = [letter for letter in left if letter in right]
    groups, inner = [each for each in shared if each in kept], [each for each in shared if each not in kept]
    rows, columns = [each for each in left if each not in right], [each for each in right if each not in left]

    def as_matrices(array: Any, letters: str, *axes: list[str]) -> Any:
        ordered = array.transpose([letters.index(letter) for axis in axes for letter in axis])
        return ordered.reshape([prod(lengths[letter] for letter in axis) for axis in axes])

    a, b = as_matrices(a, left, groups, rows, inner), as_matrices(b, right, groups, inner, columns)
    letters = "".join(groups + rows + columns)
    return (_grouped(a, b) if inner else a * b).reshape([lengths[letter] for letter in letters]), letters


def _spelt_out(subscripts: str, arrays: list[Array]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with none left to an ellipsis or to be implied."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(arrays):
        raise ValueError(f"einsum {subscripts!r} names {len(terms)} operands, but has {len(arrays)}")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    extra = [
        array.ndim - len(term) + 3 if "..." in term else 0 for term, array in zip(terms, arrays, strict=True)
    ]
    dots = spare[: max(extra)]
    terms = [term.replace("...", dots[len(dots) - count :]) for term, count in zip(terms, extra, strict=True)]
    result = (
        result.replace("...", dots)
        if arrow
        else dots + "".join(sorted(each for each in given if each.isalpha() and given.count(each) == 1))
    )
    if (
        [len(term) for term in terms] != [array.ndim for array in arrays]
        or not set(result) <= set("".join(terms))
        or len(set(result)) < len(result)
    ):
        raise ValueError(f"einsum {subscripts!r} does not suit shapes {[array.shape for array in arrays]}")
    return terms, result


@implements(np.einsum)
def _einsum(subscripts: str, *operands: AnyArray, optimize: object = False) -> Any:
    """It always takes the pair with the smallest result first, whatever `optimize` says."""
    if not isinstance(subscripts, str):
        raise UntraceableError("einsum takes its subscripts as a string")
    arrays = [lift(each) for each in operands]
    (terms, result), dtype = _spelt_out(subscripts, arrays), np.result_type(*(each.dtype for each in arrays))
    lengths: dict[str, int] = {}
    for term, array in zip(terms, arrays, strict=True):
        for letter, length in zip(term, array.shape, strict=True):
            [lengths[letter]] = np.broadcast_shapes((lengths.get(letter, 1),), (length,))
    pending: list[tuple[Any, str]] = []
    for number, (term, given) in enumerate(zip(terms, arrays, strict=True)):
        array = np.broadcast_to(given.astype(dtype), [lengths[letter] for letter in term])  # type: ignore[assignment]
        for letter in dict.fromkeys(term):
            while term.count(letter) > 1:
                array = array.diagonal(0, term.index(letter), term.rindex(letter))
                term = term.replace(letter, "", 1)[::-1].replace(letter, "", 1)[::-1] + letter
        others = "".join([result, *terms[:number], *terms[number + 1 :]])
        if lone := tuple(axis for axis, letter in enumerate(term) if letter not in others):
            array = array.sum(lone).astype(dtype)
        pending.append((array, "".join(letter for letter in term if letter in others)))

    def needed_beyond(pair: tuple[int, int]) -> set[str]:
        return set(result).union(*(term for place, (_, term) in enumerate(pending) if place not in pair))

    def result_size(pair: tuple[int, int]) -> int:
        return prod(
            lengths[letter] for letter in needed_beyond(pair) & set(pending[pair[0]][1] + pending[pair[1]][1])
        )

    while len(pending) > 1:
        first, second = min(((i, j) for j in range(len(pending)) for i in range(j)), key=result_size)
        pending[first] = _contract(pending[first], pending[second], needed_beyond((first, second)))
        del pending[second]
    [(array, letters)] = pending
    return array.transpose([letters.index(letter) for letter in result]).copy()


@implements(np.tensordot)
def _tensordot(a: AnyArray, b: AnyArray, axes: Any = 2) -> Any:
    a, b = lift(a), lift(b)
    pairs = (range(a.ndim - axes, a.ndim), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    left, right = string.ascii_uppercase[: a.ndim], list(string.ascii_lowercase[: b.ndim])
    for own, other in zip(*pairs, strict=True):
        if a.shape[own] != b.shape[other]:
            raise ValueError(f"cannot sum axis {own} of shape {a.shape} with axis {other} of shape {b.shape}")
        right[other] = left[own]
    return _einsum(f"{left},{''.join(right)}", a, b)


@implements(np.convolve)
def _convolve(a: AnyArray, v: AnyArray, mode: str = "full") -> Any:
    short, long = sorted((lift(a), lift(v)), key=len)
    reach = len(short) - 1
    widths = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if mode not in widths:
        raise ValueError(f"the mode is full, same or valid, not {mode!r}")
    padded: AnyArray = np.pad(long, widths[mode])
    return padded[np.add.outer(np.arange(len(padded) - reach), np.arange(reach, -1, -1))] @ short


def _dot(a: AnyArray, b: AnyArray, axis: int) -> Any:
    return a * b if 0 in (np.ndim(a), np.ndim(b)) else _tensordot(a, b, (-1, max(axis, -np.ndim(b))))


IMPLEMENTATIONS.update(
    {
        np.dot: lambda a, b: _dot(a, b, -2),
        np.inner: lambda a, b: _dot(a, b, -1),
        np.linalg.matmul: _matmul,
        np.vecdot: lambda a, b: _einsum("...i,...i", a, b),
        np.vdot: lambda a, b: _matmul(np.ravel(a), np.ravel(b)),
        np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    }
)
