"""`ipupy onnx`: whether a model fits, and how fast it is."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ipupy as ipu

from ._loading import LoadedModel, load
from ._operator import dtype_of
from ._session import Session

_MICRO_BATCHES_FOR_EACH_IPU = 4
_COSTLIEST_NODES = 10
# A model that needs so many times a tile's memory is not estimated, which would take long and say little.
_HOPELESS = 4
_ADVICE = "Try a smaller batch, --precision half, a lower --memory-proportion, or more --ipus."
# No chip holds a tensor with a longer axis, so a dimension that fits at this length takes no memory.
_LONGEST_DIMENSION = 1 << 28
# The error that --check allows, as a share of an output's largest value.
_TOLERANCES = {None: 1e-3, "half": 0.05, "fp8": 0.3}


def _say(activity: str) -> None:
    print(f"{activity}...", file=sys.stderr, flush=True)


def _largest(fits: Callable[[int], bool], name: str) -> int:
    """It doubles and then bisects, since a model that is too large does not fit again at a larger size."""
    if not fits(1):
        return 0
    low, high = 1, None
    while high is None or high - low > 1:
        if low >= _LONGEST_DIMENSION:
            raise ValueError(f"the model's memory does not grow with {name!r}")
        length = 2 * low if high is None else (low + high) // 2
        low, high = (length, high) if fits(length) else (low, length)
    return low


def _find_largest(name: str, compile: Callable[..., Session]) -> tuple[int, str]:
    """The length, and why one more is too many."""
    reasons = {}

    def fits(length: int) -> bool:
        _say(f"Trying {name}={length}")
        try:
            compile({name: length}, allow_out_of_memory=False)
        except (ipu.IpuError, ValueError) as error:
            # A model may have a limit of its own, such as the length of its table of positions.
            if length == 1 and not isinstance(error, ipu.TileMemoryError):
                raise
            reasons[length] = (
                "it does not fit" if isinstance(error, ipu.TileMemoryError) else str(error).splitlines()[0]
            )
            return False
        return True

    length = _largest(fits, name)
    return length, reasons[length + 1]


def _random_inputs(model: LoadedModel, dims: dict[str, int], count: int) -> dict[str, NDArray[Any]]:
    """Integers may be indices or masks, and 0 and 1 are valid as both."""
    random, shapes, feed = np.random.default_rng(0), model.shapes(dims), {}
    for info in model.inputs:
        dtype, shape = dtype_of(info.type.tensor_type.elem_type), (count, *shapes[info.name])
        feed[info.name] = (
            random.normal(size=shape) if dtype.kind == "f" else random.random(shape) < 0.75
        ).astype(dtype)
    return feed


def _check(
    options: argparse.Namespace, session: Session, feed: dict[str, NDArray[Any]], count: int
) -> tuple[list[str], bool]:
    """A line for each output, and whether they all agree."""
    import onnxruntime  # type: ignore[import-untyped,unused-ignore]

    _say("Running it here and in onnxruntime")
    try:
        peer = onnxruntime.InferenceSession(options.model, providers=["CPUExecutionProvider"])
        runs = [
            peer.run(None, {name: array[turn, ...] for name, array in feed.items()}) for turn in range(count)
        ]
    except Exception as failure:
        # The errors of onnxruntime have no common base of their own.
        raise ValueError(f"onnxruntime cannot run the model: {failure}") from None
    found = session.run(None, {name: array[0, ...] if count == 1 else array for name, array in feed.items()})
    lines, all_agree = [], True
    for output, ours, theirs in zip(session.get_outputs(), found, zip(*runs, strict=True), strict=True):
        expected = np.array(theirs, float)
        ours = ours.astype(float).reshape(expected.shape)
        differs = ~((ours == expected) | np.isnan(ours) & np.isnan(expected))
        error = np.abs(ours[differs] - expected[differs]).max(initial=0) / (
            np.abs(expected[np.isfinite(expected)]).max(initial=0) or 1
        )
        limit = _TOLERANCES[options.precision or ("half" if "float16" in output.type else None)]
        all_agree &= bool(error <= limit)
        lines.append(
            f"Check        {output.name} {'agrees with' if error <= limit else 'DIFFERS from'} onnxruntime: "
            f"the error is {error:.1e} of its largest value, and the limit {limit:g}"
        )
    return lines, all_agree


def _summary(
    session: Session, profile: ipu.Profile, chip: ipu.IPUModel, batch: int | None, iterations: int | None
) -> list[str]:
    peaks, speed = session.memory.peak_bytes, session.speed(iterations=iterations)
    tile, rate = int(peaks.argmax()), speed.micro_batches_per_second
    fits = peaks[tile] <= chip.memory_bytes_per_tile
    lines = [
        f"Fits         {'yes' if fits else 'no'}: the fullest tile needs {peaks[tile] / 1024:,.0f} of its "
        f"{chip.memory_bytes_per_tile / 1024:,.0f} KiB, and the average one {peaks.mean() / 1024:,.0f}"
    ]
    if not fits:
        lines += [f"{size / 1024:>16,.0f} KiB  {name}" for name, size in session.memory.largest(tile, 5)]
        lines += [f"{_ADVICE} If it did fit:"]
    limit = "the work" if speed.work_seconds >= speed.transfer_seconds else "the host transfers"
    lines += [
        f"Latency      {speed.latency_seconds * 1e3:,.3f} ms",
        "Throughput   "
        f"{f'{rate * batch:,.0f} items/s in batches of {batch}' if batch else f'{rate:,.0f} runs/s'}, set "
        f"by {limit}",
        f"Each batch   {speed.work_seconds * 1e3:,.3f} ms of work, {speed.transfer_seconds * 1e3:,.3f} ms "
        "of host transfers",
        "",
        f"{'Cycles':>12}  Share  Costliest nodes",
    ]
    nodes = profile.grouped("node")
    total = sum(each.cycles for each in nodes) or 1
    return lines + [
        f"{each.cycles:>12,}  {each.cycles / total:>5.1%}  {each.name}" for each in nodes[:_COSTLIEST_NODES]
    ]


def size_model(options: argparse.Namespace) -> tuple[str, bool]:
    """What the command prints, and whether the values agree, if they were checked."""
    model, dims, chip = load(options.model), dict(options.dim), ipu.IPUModel(options.chip)
    usual_count = 1 if options.ipus == 1 else _MICRO_BATCHES_FOR_EACH_IPU * options.ipus
    count = usual_count if options.micro_batches is None else options.micro_batches

    def compile(more: dict[str, int], allow_out_of_memory: bool) -> Session:
        return Session(
            model,  # type: ignore[arg-type]
            chip,
            dims=dims | more,
            precision=options.precision,
            partials_type=ipu.HALF if options.partials == "half" else ipu.FLOAT,
            available_memory_proportion=options.memory_proportion,
            ipus=options.ipus,
            micro_batches=count,
            allow_out_of_memory=allow_out_of_memory,
        )

    lines = []
    if options.largest:
        length, reason = _find_largest(options.largest, compile)
        lines.append(f"Largest      {options.largest}={length}; at {length + 1}, {reason}")
        dims[options.largest] = max(length, 1)
    shapes = model.shapes(dims)
    _say(f"Compiling {len(model.outline.graph.node):,} nodes")
    try:
        session = compile({}, allow_out_of_memory=False)
    except ipu.TileMemoryError as error:
        if error.needed > _HOPELESS * error.available:
            return "\n".join([*lines, f"Fits         no: {error}", _ADVICE]), True
        session = compile({}, allow_out_of_memory=True)
    profile = session.estimate(iterations=options.iterations)
    batches = {shape[0] for shape in shapes.values() if len(shape) > 1}
    machine = (
        options.chip if options.ipus == 1 else f"{options.ipus} x {options.chip}, with {count} micro-batches"
    )
    lines.append(
        f"Model        {options.model} on {machine}, with "
        f"{', '.join(f'{name} {list(shape)}' for name, shape in shapes.items()) or 'no inputs'}"
    )
    lines += _summary(
        session, profile, chip, batches.pop() if len(batches) == 1 else None, options.iterations
    )
    agrees = True
    if options.check:
        checks, agrees = _check(options, session, _random_inputs(model, dims, count), count)
        lines += ["", *checks]
    if options.html:
        profile.to_html(options.html)
    return "\n".join(lines), agrees
