"""Random views, made in step on a tensor and on a NumPy array. `random` is a `random.Random`."""

import ipupy as ipu
import numpy as np


def _slice(random, length):
    bound = [None, *range(-length - 1, length + 2)]
    if random.random() < 0.7:
        return slice(random.randint(0, length // 3), None, random.choice([1, 1, 2]))
    return slice(random.choice(bound), random.choice(bound), random.choice([None, 2, 3, -1, -2]))


def _factors(random, count):
    shape = []
    for _ in range(random.randint(0, 2)):
        shape.append(random.choice([n for n in range(1, count + 1) if count % n == 0]))
        count //= shape[-1]
    return [*shape, count]


def random_view(random, t, a, repeats=True):
    """One more view of both. Without `repeats`, no element appears twice in it."""
    if a.ndim == 0 or a.size == 0:
        return (t[None], a[None]) if a.ndim < 4 else (t.flatten(), a.ravel())
    dim = random.randrange(a.ndim)
    length, lead = a.shape[dim], (slice(None),) * dim
    cut = random.randint(0, length)
    choices = [
        "index",
        "slice",
        "slice",
        "reshape",
        "reshape",
        "shuffle",
        "shuffle",
        "reverse",
        "rotate",
        "permute",
    ]
    if repeats and a.size < 500 and a.ndim < 5:
        choices += ["take", "broadcast", "broadcast_to", "windows", "concat", "stack", "expand"]
    match random.choice(choices):
        case "index":
            key = (*lead, random.randrange(-length, length), ...)
            return t[key], a[key]
        case "slice":
            key = (*lead, _slice(random, length))
            return t[key], a[key]
        case "reshape":
            shape = _factors(random, a.size)
            return t.reshape(shape), a.reshape(shape)
        case "shuffle":
            order = random.sample(range(a.ndim), a.ndim)
            return t.dim_shuffle(order), a.transpose(order)
        case "reverse":
            return t.reverse(dim), np.flip(a, dim)
        case "rotate":
            return ipu.concat(t.split([0, cut, length], dim)[::-1], dim), np.roll(a, -cut, dim)
        case "permute":
            key = (*lead, np.array(random.sample(range(length), length)))
            return t[key], a[key]
        case "take":
            indices = [random.randrange(-length, length) for _ in range(random.randint(1, 5))]
            return t.take(indices, dim), a.take(indices, dim)
        case "broadcast":
            return t.broadcast(2, dim), np.concatenate([a, a], dim)
        case "broadcast_to":
            return t.broadcast_to((2, *a.shape)), np.broadcast_to(a, (2, *a.shape))
        case "windows":
            size, step = random.randint(1, length), random.randint(1, 3)
            starts = range(0, length - size + 1, step)
            return t.windows(size, step, dim), np.stack([a.take(range(s, s + size), dim) for s in starts])
        case "concat":
            part = (*lead, slice(cut, None))
            return ipu.concat([t[part], t.reverse(0)], dim), np.concatenate([a[part], a[::-1]], dim)
        case "stack":
            return ipu.stack([t.reverse(dim), t]), np.stack([np.flip(a, dim), a])
        case _:
            return t.expand([dim, a.ndim]).squeeze(-1), np.expand_dims(a, dim)
