import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig, same
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from views import random_view


def numbered(rig, shape):
    a = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    return rig.data(a, name="t"), a


@settings(max_examples=600)
@given(
    array_shapes(min_dims=1, max_dims=3, min_side=2, max_side=7),
    st.integers(1, 7),
    st.randoms(use_true_random=True),
)
def test_any_view_of_any_view_is_numpys(shape, depth, random):
    rig = Rig()
    t, a = numbered(rig, shape)
    for _ in range(depth):
        t, a = random_view(random, t, a)
    assert (t.shape, t.rank, t.num_elements) == (a.shape, a.ndim, a.size)
    assert t.is_contiguous == bool(np.all(np.diff(a.ravel()) == 1))
    assert t.is_parallel_writeable == (len(np.unique(a)) == a.size)
    same(rig.run(read=t), np.asarray(a))


@settings(max_examples=300)
@given(array_shapes(min_dims=1, max_dims=3, min_side=2, max_side=7), st.randoms(use_true_random=True))
def test_a_copy_between_any_views_reads_before_it_writes(shape, random):
    rig = Rig()
    t, a = numbered(rig, (2, *shape))
    (source, read), (destination, written) = (t[0], a[0]), (t[half := random.randint(0, 1)], a[half])
    for _ in range(3):
        source, read = random_view(random, source, read)
        destination, written = random_view(random, destination, written, repeats=False)
    count = min(read.size, written.size)
    expected = a.copy()
    expected.flat[written.ravel()[:count]] = read.ravel()[:count]
    same(rig.run(ipu.Copy(source.flatten()[:count], destination.flatten()[:count]), read=t), expected)


@given(basic_indices((4, 5, 3), allow_newaxis=True))
def test_basic_indexing_is_numpys(key):
    rig = Rig()
    t, a = numbered(rig, (4, 5, 3))
    same(rig.run(read=t[key]), np.asarray(a[key]))


def test_arrays_index_and_tensors_iterate(rig):
    t, a = numbered(rig, (4, 5))
    grid = np.array([[3, 0], [-1, 1]])
    views = [t[grid], t[:, grid], t[1, [4, 4]], t[[]], ipu.stack(list(t)), t.reinterpret(ipu.FLOAT)]
    expected = [a[grid], a[:, grid], a[1, [4, 4]], a[[]], a, a.view(np.float32)]
    for actual, wanted in zip(rig.run(read=views), expected, strict=True):
        same(actual, wanted)
    assert len({t[1], t[1], t[-3], t[2]}) == 2
    assert (len(t), t[1].name) == (4, "t")


def test_views_of_a_trillion_elements_stay_symbolic(rig):
    t = rig.graph.add_variable(ipu.FLOAT, (10**6, 10**6))
    view = ipu.concat([t.T, t[::-1]], 1).flatten()[5::7].broadcast(3, 0)
    assert view.shape == (3 * len(range(5, 2 * 10**12, 7)),)
    assert t.T.is_parallel_writeable
    assert not view.is_contiguous


@pytest.mark.parametrize(
    ("view", "error"),
    [
        (lambda t: t[4], IndexError),
        (lambda t: t[10**30], IndexError),
        (lambda t: t[0, 0, 0], IndexError),
        (lambda t: t[[0, 9]], IndexError),
        (lambda t: t[[0], [1]], IndexError),
        (lambda t: t[np.ones(4, bool)], TypeError),
        (lambda t: t.slice(2, 5), IndexError),
        (lambda t: t.reverse(2), IndexError),
        (lambda t: t.reshape(3, -1), ValueError),
        (lambda t: t.reshape(21), ValueError),
        (lambda t: t.dim_shuffle([0, 0]), ValueError),
        (lambda t: t.squeeze([0]), ValueError),
        (lambda t: t.broadcast_to((5, 5)), ValueError),
        (lambda t: t.reinterpret(ipu.HALF), TypeError),
        (lambda t: t.split([0, 3, 2]), ValueError),
        (lambda t: t.windows(5), ValueError),
        (lambda t: ipu.concat([t, t.T]), ValueError),
        (lambda t: ipu.stack([t, t.reinterpret(ipu.FLOAT)]), TypeError),
        (np.asarray, TypeError),
    ],
)
def test_a_wrong_view_names_the_tensor(rig, view, error):
    with pytest.raises(error, match='"t"'):
        view(numbered(rig, (4, 5))[0])
