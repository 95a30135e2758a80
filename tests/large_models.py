"""Models at full size, which take minutes and a download. `make check-models` runs them."""

import sys
from pathlib import Path

import ipupy as ipu
import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from ipupy.onnx import Session
from onnx_helpers import LIGHT_MODELS, assert_near, light_model, peer

sys.path.insert(0, str(Path(__file__).parent.parent))

from validation.onnx_models import bert

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "name", sorted(path.stem.removeprefix("light_") for path in LIGHT_MODELS.glob("*.onnx"))
)
def test_a_light_model(name):
    session = Session(model := light_model(name))
    feed = {each.name: RANDOM.standard_normal(each.shape, np.float32) for each in session.get_inputs()}
    assert_near(session.run(None, feed), peer(model, feed))


def test_minilm():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids, mask = RANDOM.integers(30522, size=(8, 128)), np.arange(128) < RANDOM.integers(1, 129, (8, 1))
    feed = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids % 2}
    assert_near(
        Session(path, dims={"batch_size": 8, "sequence_length": 128}).run(None, feed),
        peer(onnx.load(path), feed),
    )


@pytest.mark.parametrize(("batch", "precision"), [(1, None), (1, "half"), (8, "half")])
def test_bert_base_on_four_ipus(batch, precision):
    model, options = (
        bert(128),
        {"dims": {"batch": batch}, "precision": precision, "partials_type": ipu.HALF, "micro_batches": 16},
    )
    one, four = (Session(model, ipus=ipus, **options).speed().micro_batches_per_second for ipus in (1, 4))
    print(f"{four / one:.2f} times the throughput")
    assert four >= 2.8 * one
