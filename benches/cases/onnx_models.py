"""Whole ONNX models beside onnxruntime."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from ipupy.onnx import Session

from validation.onnx_models import bert, resnet50

from . import Work, case

RANDOM = np.random.default_rng(0)


def inputs(session: onnxruntime.InferenceSession, dims: dict[str, int]) -> dict[str, Any]:
    shapes = {each: [dims.get(dim, dim) for dim in each.shape] for each in session.get_inputs()}
    return {
        each.name: RANDOM.random(shape, np.float32)
        if "float" in each.type
        else RANDOM.integers(2, size=shape)
        for each, shape in shapes.items()
    }


def runs(model: onnx.ModelProto, **dims: int) -> tuple[Work, Work]:
    ours, theirs = Session(model, dims=dims), onnxruntime.InferenceSession(model.SerializeToString())
    feed = inputs(theirs, dims)
    [found], [expected] = ours.run(None, feed), theirs.run(None, feed)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    return lambda: ours.run(None, feed), lambda: theirs.run(None, feed)


def from_file_to_estimate(model: onnx.ModelProto) -> tuple[Work, Work]:
    folder = tempfile.TemporaryDirectory()
    onnx.save(model, Path(folder.name, "model.onnx"))
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    feed = inputs(theirs, {"batch": 1})
    theirs.run(None, feed)
    return lambda: Session(Path(folder.name, "model.onnx"), dims={"batch": 1}).estimate(), lambda: theirs.run(
        None, feed
    )


@case("onnxruntime", at_most=1.5, rounds=7)
def onnx_resnet_50() -> tuple[Work, Work]:
    return runs(resnet50(), batch=4)


@case("onnxruntime", at_most=1.5, rounds=7)
def onnx_minilm() -> tuple[Work, Work]:
    from huggingface_hub import hf_hub_download

    return runs(
        onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
        batch_size=8,
        sequence_length=128,
    )


@case("onnxruntime", at_most=1.5, rounds=5)
def onnx_bert_base() -> tuple[Work, Work]:
    return runs(bert(128), batch=8)


@case("one run in onnxruntime", at_most=300, rounds=3)
def onnx_estimate_resnet_50() -> tuple[Work, Work]:
    return from_file_to_estimate(resnet50())


@case("one run in onnxruntime", at_most=300, rounds=3)
def onnx_estimate_bert_base() -> tuple[Work, Work]:
    return from_file_to_estimate(bert(128))
