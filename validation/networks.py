"""Whole networks, as PopRT runs them on a C600. Each has to fit, as it did there."""

import ipupy as ipu
import onnx
from ipupy.onnx import Session

from .onnx_models import bert, resnet50
from .rows import Outcome, Outcomes

CHIP = "ipu21"


def _session(
    model: onnx.ModelProto, batch: int, precision: str | None = "half", proportion: float = 0.6
) -> Session:
    return Session(
        model,
        CHIP,
        dims={"batch": batch},
        precision=precision,
        partials_type=ipu.HALF,
        available_memory_proportion=proportion,
    )


def _throughput(
    id: str, model: onnx.ModelProto, batch: int, precision: str | None = "half", proportion: float = 0.6
) -> Outcome:
    rate = _session(model, batch, precision, proportion).speed().micro_batches_per_second
    return Outcome(f"poprt-{id}", ipu.IPUModel(CHIP).tile_clock_frequency / rate, work=batch)


def resnets() -> Outcomes:
    model = resnet50(takes_bytes=True)
    for batch in 1, 80:
        yield _throughput(f"resnet50-b{batch}", model, batch)


def berts() -> Outcomes:
    yield _throughput("bert-base-128-b16", bert(128), 16, proportion=0.4)
    yield _throughput("bert-large-128-b18", bert(128, 24, 1024), 18, proportion=0.15)
    squad = bert(256)
    for name, batch, precision in (
        ("fp32", 1, None),
        ("fp16-gelu", 1, "half"),
        ("fp16-gelu", 8, "half"),
        ("fp8-gelu", 4, "fp8"),
    ):
        yield _throughput(f"bertsquad-256-{name}-b{batch}", squad, batch, precision)
    batch = 8
    try:
        while _session(squad, 2 * batch):
            batch *= 2
    except ipu.TileMemoryError:
        yield Outcome("poprt-bertsquad-256-fp16-gelu-maxbatch", batch)
