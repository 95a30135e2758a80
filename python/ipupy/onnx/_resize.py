"""ONNX's Resize and Upsample.

They work on one axis after another, with indices and weights that the host finds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipupy._frontend.array import AnyArray

from ._operator import Node, along, choose, integers, known, operator

Floats = NDArray[np.float64]

_ROUNDINGS: dict[str, Callable[[Floats], Floats]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _sources(mode: str, length: int, count: int, scale: float, region: tuple[float, float]) -> Floats:
    """Where each element of the result lies in the input."""
    places, wanted, (start, end) = np.arange(count, dtype=float), scale * length, region
    centres = (places + 0.5) / scale - 0.5
    across = places / (count - 1) if count > 1 else None
    modes = {
        "half_pixel": centres,
        "half_pixel_symmetric": centres + length / 2 * (1 - count / wanted),
        "pytorch_half_pixel": centres if count > 1 else places,
        "tf_half_pixel_for_nn": centres + 0.5,
        "asymmetric": places / scale,
        "align_corners": places if across is None else across * (length - 1),
        "tf_crop_and_resize": (start + (places + 0.5 if across is None else across) * (end - start))
        * (length - 1),
    }
    return choose("the coordinate transformation", modes, mode)  # type: ignore[no-any-return]


def _cubic(distance: Floats, a: float) -> Floats:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(
        distance <= 1, near, np.where(distance < 2, a * (((distance - 5) * distance + 8) * distance - 4), 0)
    )


def _interpolated(
    x: AnyArray,
    axis: int,
    sources: Floats,
    kernel: tuple[int, Callable[[Floats], Floats]],
    stretch: float,
    exclude_outside: int,
) -> Any:
    (radius, weigh), length = kernel, x.shape[axis]
    reach = math.ceil(radius * stretch)
    taps = np.floor(sources).astype(int) + np.arange(1 - reach, reach + 1)[:, None]
    weights = weigh(np.abs(taps - sources) / stretch)
    if exclude_outside:
        weights *= (taps >= 0) & (taps < length)
    weights = (weights / weights.sum(0)).astype(x.dtype)
    terms = [
        x.take(tap.clip(0, length - 1), axis) * along(weight, axis, x.ndim)
        for tap, weight in zip(taps, weights, strict=True)
        if weight.any()
    ]
    return sum(terms[1:], terms[0])


@operator("Resize", "Upsample")
def _resize(
    node: Node,
    x: AnyArray,
    roi: AnyArray = None,
    scales: AnyArray = None,
    sizes: AnyArray = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Any:
    if node.opset < 11:
        scales, coordinate_transformation_mode = roi if scales is None else scales, "asymmetric"
    axes, dtype = axes or list(range(x.ndim)), x.dtype
    lengths, crops = np.take(x.shape, axes), coordinate_transformation_mode == "tf_crop_and_resize"
    if sizes is None or sizes.size == 0:
        factors = known(scales).astype(float)
        # Runtimes multiply in float, where 10 times 0.7 is 7.
        counts = (factors * lengths).astype(np.float32).astype(int)
    else:
        counts = np.array(integers(sizes))
        factors = counts / lengths
        if common := choose(
            "the policy",
            {"stretch": None, "not_larger": np.min, "not_smaller": np.max},
            keep_aspect_ratio_policy,
        ):
            factors = np.full(len(axes), common(factors))
            counts = (factors * lengths + 0.5).astype(int)
    regions = known(roi).reshape(2, -1).T.tolist() if crops else [(0, 1)] * len(axes)
    kernel = choose(
        "the mode",
        {
            "nearest": None,
            "linear": (1, lambda distance: np.maximum(1 - distance, 0)),
            "cubic": (2, lambda distance: _cubic(distance, cubic_coeff_a)),
        },
        mode,
    )
    x, outside = x.astype(np.float32) if kernel and dtype.kind != "f" else x, np.False_
    for axis, length, count, factor, region in zip(axes, lengths, counts, factors, regions, strict=True):
        sources = _sources(coordinate_transformation_mode, length, count, factor, region)
        if np.array_equal(sources, np.arange(length)):
            continue
        if kernel:
            x = _interpolated(
                x, axis, sources, kernel, max(1 / factor, 1) if antialias else 1, exclude_outside
            )
        else:
            rounding = nearest_mode if node.opset >= 11 else "floor" if factor >= 1 else "ceil"
            x = x.take(
                choose("the rounding", _ROUNDINGS, rounding)(sources.round(9))
                .astype(int)
                .clip(0, length - 1),
                axis,
            )
        outside = outside | along((sources < 0) | (sources > length - 1), axis, x.ndim)
    return (np.where(outside, extrapolation_value, x) if crops else x).astype(dtype)
