"""Whole models, beside onnxruntime."""

import sys
from pathlib import Path

import ipupy as ipu
import numpy as np
import onnx
import onnx.parser
import pytest
from ipupy.__main__ import main
from ipupy.onnx import Backend, Session, UnsupportedModelError
from onnx_helpers import assert_near, light_model, peer

sys.path.insert(0, str(Path(__file__).parent.parent))

from validation.onnx_models import Builder, bert, resnet50

CHIP = ipu.IPUModel("ipu2", tiles_per_ipu=64)
RANDOM = np.random.default_rng(0)


def parsed(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "own": 1]> {text}')


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def small_bert(opset=17, layers=4):
    return bert(16, layers, 128, 100, opset)


def tokens(batch):
    return {
        name: RANDOM.integers(limit, size=(batch, 16))
        for name, limit in [("ids", 100), ("mask", 2), ("segments", 2)]
    }


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet", "inception_v1"])
def test_a_light_model(name):
    session = Session(model := light_model(name))
    feed = {each.name: floats(*each.shape) for each in session.get_inputs()}
    assert_near(session.run(None, feed), peer(model, feed))


@pytest.mark.parametrize(("precision", "share"), [(None, 1e-4), ("half", 0.02), ("fp8", 0.3)])
def test_bert_in_each_precision(precision, share):
    model, feed = small_bert(), tokens(3)
    session = Session(model, ipu.IPUModel("ipu21", tiles_per_ipu=64), dims={"batch": 3}, precision=precision)
    assert_near(session.run(None, feed), peer(model, feed), share)
    assert session.profile() == session.estimate()


def test_layers_that_are_spelt_out_cost_the_same():
    whole, spelt = (Session(small_bert(opset), CHIP, dims={"batch": 2}) for opset in (17, 11))
    assert whole.estimate().total_cycles == spelt.estimate().total_cycles
    assert any("gelu_erf" in step.name for step in spelt.estimate().steps)
    assert_near(spelt.run(None, feed := tokens(2)), peer(small_bert(11), feed))


def test_equal_layers_share_their_code_and_keep_their_names():
    few, many = (Session(small_bert(layers=layers), CHIP, dims={"batch": 2}) for layers in (3, 9))
    code = [each.memory.by_category["exchange_code"].sum() for each in (few, many)]
    assert code[1] < 1.3 * code[0]
    products = {node.name for node in small_bert(layers=9).graph.node if node.op_type == "MatMul"}
    assert products <= {each.name for each in many.estimate().grouped("node")}


@pytest.mark.parametrize(("ipus", "micro_batches"), [(1, 3), (2, 1), (4, 2), (3, 5)])
def test_a_pipeline_gives_each_micro_batch_its_values(ipus, micro_batches):
    model, feed = small_bert(), tokens(2 * micro_batches)
    session = Session(model, CHIP, dims={"batch": 2}, ipus=ipus, micro_batches=micro_batches)
    assert_near(session.run(None, feed), peer(model, feed))


def test_a_pipeline_carries_skip_connections():
    model, feed = resnet50(side=32), {"image": floats(3, 3, 32, 32)}
    session = Session(
        model, ipu.IPUModel("ipu2", tiles_per_ipu=256), dims={"batch": 1}, ipus=2, micro_batches=3
    )
    assert_near(session.run(None, feed), peer(model, feed))


def test_four_ipus_give_most_of_four_times_the_throughput():
    one, four = (
        Session(small_bert(layers=8), CHIP, dims={"batch": 8}, ipus=ipus, micro_batches=16).speed()
        for ipus in (1, 4)
    )
    assert 2.5 < four.micro_batches_per_second / one.micro_batches_per_second < 4 * 16 / 19 * 1.1
    assert one.latency_seconds == pytest.approx(one.work_seconds + one.transfer_seconds, rel=0.01)


CONTROL = {
    "if": """g (float[4, 4] x, int64 n) => (float[4, 4] y) {
        two = Constant <value_int = 2> ()  big = Greater (n, two)  t = Tanh (x)
        y = If (big) <then_branch = a () => (float[4, 4] p) { p = MatMul (t, x) },
                      else_branch = b () => (float[4, 4] q) { q = Transpose (t) }> }""",
    "counted loop": """g (float[4, 4] x, int64 n) => (float[4, 4] y) {
        y = Loop (n, , x) <body = b (int64 i, bool c, float[4, 4] s) => (bool d, float[4, 4] r) {
            d = Identity (c)  row = Gather (x, i)  t = Transpose (s)  r = Add (t, row) }> }""",
    "while loop": """g (float[4, 4] x, int64 n) => (float[4, 4] y) {
        yes = Constant <value = bool {1}> ()
        y = Loop (, yes, x) <body = b (int64 i, bool c, float[4, 4] s) => (bool d, float[4, 4] r) {
            d = Less (i, n)  p = MatMul (s, x)  r = Tanh (p) }> }""",
    "gathering loop": """g (float[4, 4] x, int64 n) => (float[3, 4, 4] y) {
        three = Constant <value_int = 3> ()
        z, y = Loop (three, , x) <body = b (int64 i, bool c, float[4, 4] s)
                => (bool d, float[4, 4] r, float[4, 4] o) {
            d = Identity (c)  r = MatMul (s, x)  o = Neg (r) }> }""",
    "function": """g (float[4, 4] x, int64 n) => (float[4, 4] y) { y = own.Leak <slope = 0.5> (x) }
        <domain: "own", opset_import: ["": 17]>
        Leak <slope> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }""",
}


@pytest.mark.parametrize("name", CONTROL)
def test_control_flow_and_functions(name):
    session = Session(model := parsed(CONTROL[name]), CHIP)
    for n in 0, 1, 4:
        feed = {"x": floats(4, 4), "n": np.array(n)}
        assert_near(session.run(None, feed), peer(model, feed))


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_layer_calls_one_function_for_its_turns(op, gates):
    b = Builder()
    x, lengths = (
        b.input("x", onnx.TensorProto.FLOAT, [20, 3, 8]),
        b.input("lengths", onnx.TensorProto.INT32, [3]),
    )
    weights = b.weights(2, gates * 16, 8), b.weights(2, gates * 16, 16), b.weights(2, gates * 32)
    model = b.finish(b.node(op, x, *weights, lengths, hidden_size=16, direction="bidirectional"))
    session, feed = Session(model, CHIP), {"x": floats(20, 3, 8), "lengths": np.array([20, 1, 7], np.int32)}
    assert_near(session.run(None, feed), peer(model, feed))
    assert max(step.count for step in session.profile().steps) >= 18


def test_one_error_lists_every_node_at_fault():
    model = parsed(
        """g (float[4, 4] x, int64[2] shape) => (float[?] a, float[?] b, int64[?] c) {
        [first] d = Det (x)  [second] a = own.Magic (d)  [third] b = Reshape (x, shape)
        e = Add (x, d)  [fourth] c = NonZero (e) }"""
    )
    with pytest.raises(
        UnsupportedModelError, match=r"(?s)'first'.*Det.*'second'.*own\.Magic.*'third'.*'shape'.*'fourth'"
    ):
        Session(model, CHIP)


def test_the_backend_does_not_fold_data():
    model = parsed(
        "g (float[2, 40] x) => (float[?] y) "
        "{ s = ArgMax <axis = 1, keepdims = 0> (x)  y = ConstantOfShape (s) }"
    )
    with pytest.raises(UnsupportedModelError, match="values of 'x'"):
        Backend.run_model(model, [floats(2, 40)])


def test_bad_arguments_are_named():
    model = small_bert(layers=1)
    for options, message in [
        ({}, "'batch' need"),
        ({"dims": {"bach": 1}}, "no dimension 'bach'; it has 'batch'"),
        ({"dims": {"batch": -1}}, "whole number"),
        ({"precision": "int8"}, "'int8'"),
        ({"ipus": 0}, "ipus"),
    ]:
        with pytest.raises(ValueError, match=message):
            Session(model, CHIP, **options)
    session, feed = Session(model, CHIP, dims={"batch": 2}), tokens(2)
    for given, message in [
        (feed | {"ids": feed["ids"][:1]}, r"'ids' takes the shape \[2, 16\], not \[1, 16\]"),
        (feed | {"mask": floats(2, 16)}, "'mask' takes int64, not float32"),
        ({"idz": feed["ids"]}, "'idz' is not an input; 'ids' is missing"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            session.run(None, given)
    with pytest.raises(ipu.IpuError):
        session.run(None, feed | {"ids": feed["ids"] + 100})
    assert_near(session.run(None, feed), peer(model, feed))


def test_a_hopeless_batch_is_refused_by_its_largest_tensor():
    with pytest.raises(ipu.TileMemoryError, match="MatMul"):
        Session(small_bert(), dims={"batch": 1_000_000})


def test_files_and_their_faults(tmp_path):
    (folder := tmp_path / "a model").mkdir()
    onnx.save(small_bert(layers=1), path := folder / "m.onnx", save_as_external_data=True, location="weights")
    assert_near(
        Session(path, CHIP, dims={"batch": 1}).run(None, feed := tokens(1)), peer(small_bert(layers=1), feed)
    )

    outline = onnx.load(path, load_external_data=False)
    with pytest.raises(ValueError, match="external file"):
        Session(outline, CHIP, dims={"batch": 1})
    (folder / "weights").rename(tmp_path / "weights")
    with pytest.raises(ValueError, match="external weights.*weights"):
        Session(path)
    for entry in (
        entry
        for tensor in outline.graph.initializer
        for entry in tensor.external_data
        if entry.key == "location"
    ):
        entry.value = "../weights"
    path.write_bytes(outline.SerializeToString())
    with pytest.raises(ValueError, match="external weights.*outside"):
        Session(path)
    for content in outline.SerializeToString()[:999], b"", b"version https://git-lfs.github.com/spec/v1\n":
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"m\.onnx is (damaged|empty)"):
            Session(path)


def test_the_command(tmp_path, capsys):
    onnx.save(
        parsed('g (float[n, 4096] x) => (float[n, 4096] y) { ["the layer"] y = Softmax (x) }'),
        path := tmp_path / "m.onnx",
    )
    assert main(["onnx", str(path), "--dim", "n=8", "--check", "--html", str(tmp_path / "m.html")]) == 0
    text = capsys.readouterr().out
    assert all(
        part in text for part in ("Fits         yes", "set by the host transfers", "the layer", "y agrees")
    )
    assert "the layer" in (tmp_path / "m.html").read_text(encoding="utf-8")

    assert main(["onnx", str(path), "--chip", "ipu1", "--largest", "n"]) == 0
    largest = int(capsys.readouterr().out.split("n=")[1].split(";")[0])
    Session(path, "ipu1", dims={"n": largest})
    with pytest.raises(ipu.TileMemoryError):
        Session(path, "ipu1", dims={"n": largest + 1})
    assert main(["onnx", str(path), "--html", str(path)]) == 1
    assert "the model itself" in capsys.readouterr().err
