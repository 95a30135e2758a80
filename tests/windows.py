"""Plain NumPy references for convolution and pooling."""

import numpy as np


def each_tap(x_shape, kernel, stride, padding, dilation):
    """For each tap of the kernel, the part of the padded input that the windows see through it."""
    padded = [n + sum(pair) for n, pair in zip(x_shape[2:], padding, strict=True)]
    counts = [
        (n - (k - 1) * d - 1) // s + 1 for n, k, s, d in zip(padded, kernel, stride, dilation, strict=True)
    ]
    for tap in np.ndindex(*kernel):
        parts = zip(tap, dilation, stride, counts, strict=True)
        yield tap, (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in parts))


def padded(x, padding, value=0):
    return np.pad(x.astype(np.float64), [(0, 0), (0, 0), *padding], constant_values=value)


def unpadded(x, padding):
    return x[
        (..., *(slice(before, n - after) for n, (before, after) in zip(x.shape[2:], padding, strict=True)))
    ]


def in_groups(x, groups):
    return x.reshape(x.shape[0], groups, -1, *x.shape[2:])


def conv(x, w, groups, **slide):
    wide, weights = in_groups(padded(x, slide["padding"]), groups), w.reshape(groups, -1, *w.shape[1:])
    taps = each_tap(x.shape, w.shape[2:], **slide)
    y = sum(np.einsum("ngi...,goi->ngo...", wide[seen], weights[(..., *tap)]) for tap, seen in taps)
    return y.reshape(x.shape[0], -1, *y.shape[3:])


def conv_grads(grad, x, w, groups, **slide):
    wide, weights = in_groups(padded(x, slide["padding"]), groups), w.reshape(groups, -1, *w.shape[1:])
    grad, at_x, at_w = (
        in_groups(grad.astype(np.float64), groups),
        np.zeros(wide.shape),
        np.zeros(weights.shape),
    )
    for tap, seen in each_tap(x.shape, w.shape[2:], **slide):
        at_x[seen] += np.einsum("ngo...,goi->ngi...", grad, weights[(..., *tap)])
        flat = [each.reshape(*each.shape[:3], -1) for each in (grad, wide[seen])]
        at_w[(..., *tap)] = np.einsum("ngop,ngip->goi", *flat)
    return unpadded(at_x.reshape(x.shape[0], -1, *at_x.shape[3:]), slide["padding"]), at_w.reshape(w.shape)


def pool_and_grad(grad_of, x, op, window, **slide):
    """The result, and the gradient at the input for `grad_of(result)` at the result."""
    wide = padded(x, slide["padding"], -np.inf if op == "max" else 0)
    parts = [seen for _, seen in each_tap(x.shape, window, **slide)]
    is_element = padded(np.ones(x.shape), slide["padding"])
    counts = np.maximum(sum(is_element[seen] for seen in parts), 1) if op == "average" else 1
    y = (
        np.max([wide[seen] for seen in parts], 0)
        if op == "max"
        else sum(wide[seen] for seen in parts) / counts
    )
    grad, at_x = grad_of(y), np.zeros(wide.shape)
    for seen in parts:
        at_x[seen] += grad * (wide[seen] == y) if op == "max" else grad / counts
    return y, grad, unpadded(at_x, slide["padding"])
