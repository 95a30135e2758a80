"""BERT and ResNet-50 with random weights, in the nodes that PyTorch's exporter writes."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """Each node has one output, which is called what the node is."""

    def __init__(self, opset: int = 17) -> None:
        self.opset, self.random = opset, np.random.default_rng(0)
        self.model = helper.make_model(
            helper.make_graph([], "model", [], []),
            opset_imports=[helper.make_opsetid("", opset)],
            ir_version=9,
        )
        self.graph = self.model.graph

    def input(self, name: str, type: int, shape: list[int | str]) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, type, shape))
        return name

    def constant(self, array: Any) -> str:
        array, name = np.asarray(array), f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype == float else array, name)
        )
        return name

    def weights(self, *shape: int, spread: float = 0.1, mean: float = 0) -> str:
        """They are uniform, with `spread` as their standard deviation."""
        return self.constant((self.random.random(shape, np.float32) - 0.5) * (spread * 12**0.5) + mean)

    def node(self, op: str, *inputs: Any, **attributes: Any) -> str:
        name, names = (
            f"{op}_{len(self.graph.node)}",
            [each if isinstance(each, str) else self.constant(each) for each in inputs],
        )
        self.graph.node.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def finish(self, *outputs: str) -> onnx.ModelProto:
        self.graph.output.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs
        )
        return self.model


def bert(
    tokens: int, layers: int = 12, width: int = 768, vocabulary: int = 30522, opset: int = 17
) -> onnx.ModelProto:
    """With the head for SQuAD. BERT-large has 24 layers of 1,024. Before opset 17, LayerNorm is spelt out."""
    b, heads = Builder(opset), width // 64
    node = b.node

    def dense(x: str, inputs: int, outputs: int) -> str:
        return node(
            "Add", b.weights(outputs), node("MatMul", x, b.weights(inputs, outputs, spread=inputs**-0.5))
        )

    def normalised(x: str) -> str:
        gamma, beta = b.weights(width, mean=1), b.weights(width)
        if opset >= 17:
            return node("LayerNormalization", x, gamma, beta, epsilon=1e-12)
        centred = node("Sub", x, node("ReduceMean", x, axes=[-1]))
        deviation = node("Sqrt", node("Add", node("ReduceMean", node("Pow", centred, 2.0), axes=[-1]), 1e-12))
        return node("Add", node("Mul", node("Div", centred, deviation), gamma), beta)

    ids, mask, segments = (
        b.input(name, TensorProto.INT64, ["batch", tokens]) for name in ("ids", "mask", "segments")
    )
    x = node(
        "Add",
        node("Gather", b.weights(vocabulary, width), ids),
        node("Gather", b.weights(2, width), segments),
    )
    x = normalised(node("Add", x, b.weights(1, tokens, width)))
    hidden = node("Sub", 1.0, node("Cast", node("Reshape", mask, [0, 1, 1, tokens]), to=TensorProto.FLOAT))
    penalty = node("Mul", hidden, np.finfo(np.float32).min)
    for _ in range(layers):
        q, k, v = (
            node("Transpose", node("Reshape", dense(x, width, width), [0, 0, heads, 64]), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        attention = node("Softmax", node("Add", node("Div", node("MatMul", q, k), 8.0), penalty), axis=3)
        context = node(
            "Reshape", node("Transpose", node("MatMul", attention, v), perm=[0, 2, 1, 3]), [0, 0, width]
        )
        x = normalised(node("Add", dense(context, width, width), x))
        wide = dense(x, width, 4 * width)
        gelu = node("Mul", node("Mul", wide, node("Add", node("Erf", node("Div", wide, 2**0.5)), 1.0)), 0.5)
        x = normalised(node("Add", dense(gelu, 4 * width, width), x))
    return b.finish(dense(x, width, 2))


def resnet50(takes_bytes: bool = False, side: int = 224) -> onnx.ModelProto:
    """As torchvision has it, with the stride in each block's 3x3 convolution."""
    b = Builder()
    node = b.node

    def conv(x: str, inputs: int, outputs: int, window: int, stride: int = 1) -> str:
        weights = b.weights(outputs, inputs, window, window, spread=(inputs * window**2) ** -0.5)
        y = node("Conv", x, weights, pads=[window // 2] * 4, strides=[stride] * 2)
        return node("BatchNormalization", y, *(b.weights(outputs, mean=mean) for mean in (1, 0, 0, 1)))

    x = b.input("image", TensorProto.UINT8 if takes_bytes else TensorProto.FLOAT, ["batch", 3, side, side])
    x = node("Mul", node("Cast", x, to=TensorProto.FLOAT), 1 / 255) if takes_bytes else x
    x, channels = (
        node(
            "MaxPool", node("Relu", conv(x, 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
        ),
        64,
    )
    for narrow, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and narrow > 64 else 1
            y = node("Relu", conv(node("Relu", conv(x, channels, narrow, 1)), narrow, narrow, 3, stride))
            y = node(
                "Add",
                conv(y, narrow, 4 * narrow, 1),
                x if block else conv(x, channels, 4 * narrow, 1, stride),
            )
            x, channels = node("Relu", y), 4 * narrow
    features = node("Flatten", node("GlobalAveragePool", x))
    return b.finish(
        node("Gemm", features, b.weights(1000, channels, spread=channels**-0.5), b.weights(1000), transB=1)
    )
