"""A narrow decoder of any depth, with a key-value cache, shaped as exporters write one."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEADS, VOCABULARY, POSITIONS = 32, 4, 100, 2048
HEAD_WIDTH = WIDTH // HEADS


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, **attributes: int | list[int]) -> str:
        output = f"{kind}_{len(self.nodes)}"
        node = helper.make_node(kind, inputs, [output], output)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return output

    def constant(self, value: object, dtype: type = np.int64) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def weight(self, *shape: int) -> str:
        return self.constant(np.full(shape, 0.01), np.float32)

    def dim(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x), self.constant(axis))

    def reshape_tail(self, x: str, tail: list[int]) -> str:
        """Keeps the batch and sequence axes."""
        front = [self.op("Unsqueeze", self.dim(x, axis), self.constant([0])) for axis in (0, 1)]
        return self.op("Reshape", x, self.op("Concat", *front, self.constant(tail), axis=0))

    def linear(self, x: str, rows: int, columns: int) -> str:
        product = self.op("MatMul", x, self.weight(rows, columns))
        return self.op("Add", product, self.weight(columns))

    def norm(self, x: str) -> str:
        return self.op("LayerNormalization", x, self.weight(WIDTH))

    def heads(self, x: str) -> str:
        split = self.reshape_tail(self.linear(x, WIDTH, WIDTH), [HEADS, HEAD_WIDTH])
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def layer(self, x: str, mask: str, cache: list[str]) -> tuple[str, list[str]]:
        normed = self.norm(x)
        keys, values = (self.op("Concat", past, self.heads(normed), axis=2) for past in cache)
        turned = self.op("Transpose", keys, perm=[0, 1, 3, 2])
        scores = self.op("MatMul", self.heads(normed), turned)
        masked = self.op("Where", mask, scores, self.constant(-1e9, np.float32))
        mixed = self.op("MatMul", self.op("Softmax", masked), values)
        merged = self.reshape_tail(self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [WIDTH])
        x = self.op("Add", x, self.linear(merged, WIDTH, WIDTH))
        wide = self.op("Relu", self.linear(self.norm(x), WIDTH, 2 * WIDTH))
        return self.op("Add", x, self.linear(wide, 2 * WIDTH, WIDTH)), [keys, values]


def make_decoder(layers: int) -> onnx.ModelProto:
    writer = Writer()
    op, constant = writer.op, writer.constant
    past = writer.dim("key_0", 2)
    total = op("Add", past, writer.dim("ids", 1))
    positions = op("Range", past, total, constant(1))
    seen = op("Range", constant(0), total, constant(1))
    mask = op("GreaterOrEqual", op("Unsqueeze", positions, constant([1])), seen)
    words = op("Gather", writer.weight(VOCABULARY, WIDTH), "ids")
    x = op("Add", words, op("Gather", writer.weight(POSITIONS, WIDTH), positions))

    inputs = [helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "seq"])]
    cache_shape: list[str | int] = ["batch", HEADS, "past", HEAD_WIDTH]
    outputs = []
    for layer in range(layers):
        cache = [f"key_{layer}", f"value_{layer}"]
        inputs += [helper.make_tensor_value_info(n, TensorProto.FLOAT, cache_shape) for n in cache]
        x, present = writer.layer(x, mask, cache)
        outputs += present
    outputs.append(writer.linear(x, WIDTH, VOCABULARY))
    typed = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(writer.nodes, "decoder", inputs, typed, writer.constants)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])
