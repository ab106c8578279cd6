"""A Llama-style decoder of 125 million random weights, in the `com.microsoft` operators."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from bench.decoder import Writer

LAYERS, WIDTH, FEED_FORWARD, VOCABULARY, POSITIONS = 16, 768, 2048, 32000, 2048
QUERY_HEADS, CACHE_HEADS, HEAD_WIDTH = 12, 4, 64
PROJECTED = (QUERY_HEADS + 2 * CACHE_HEADS) * HEAD_WIDTH
BLOCK_SIZE = 32
# In its matrix products, which leaves out the embedding.
WEIGHTS = WIDTH * (LAYERS * (PROJECTED + WIDTH + 3 * FEED_FORWARD) + VOCABULARY)
CACHE_INPUTS = [f"past_{kind}_{layer}" for layer in range(LAYERS) for kind in ("key", "value")]


def weight_bytes(int4: bool) -> int:
    return WEIGHTS // 2 + 4 * WEIGHTS // BLOCK_SIZE if int4 else 4 * WEIGHTS


class ChatWriter(Writer):
    def __init__(self, int4: bool) -> None:
        super().__init__()
        self.int4 = int4
        self.rng = np.random.default_rng(0)

    def contrib(self, kind: str, *inputs: str, outputs: int = 1, **attributes: int) -> list[str]:
        self.op(kind, *inputs, **attributes)
        node = self.nodes[-1]
        node.domain = "com.microsoft"
        node.output.extend(f"{node.name}_{position}" for position in range(1, outputs))
        return list(node.output)

    def noise(self, rows: int, columns: int) -> NDArray[np.float32]:
        spread = np.float32(2 / np.sqrt(columns))
        return (self.rng.random((rows, columns), np.float32) - np.float32(0.5)) * spread

    def project(self, x: str, depth: int, columns: int) -> str:
        matrix = self.noise(columns, depth)
        if not self.int4:
            return self.op("MatMul", x, self.constant(matrix.T, np.float32))
        blocks = matrix.reshape(columns, -1, BLOCK_SIZE)
        scales = np.abs(blocks).max(axis=2) / 7
        codes = (np.rint(blocks / scales[..., None]) + 8).astype(np.uint8)
        packed = self.constant(codes[..., ::2] + 16 * codes[..., 1::2], np.uint8)
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK_SIZE}
        operands = x, packed, self.constant(scales, np.float32)
        return self.contrib("MatMulNBits", *operands, outputs=1, accuracy_level=4, **sizes)[0]

    def gain(self) -> str:
        return self.constant(np.ones(WIDTH), np.float32)

    def skip_norm(self, residual: str, x: str) -> tuple[str, str]:
        """The sum of the two, and that sum normalised."""
        kind = "SkipSimplifiedLayerNormalization"
        normed, _, _, total = self.contrib(kind, residual, x, self.gain(), outputs=4)
        self.nodes[-1].output[1] = self.nodes[-1].output[2] = ""
        self.nodes[-1].attribute.append(helper.make_attribute("epsilon", 1e-6))
        return total, normed

    def feed_forward(self, x: str) -> str:
        gate, up = (self.project(x, WIDTH, FEED_FORWARD) for _ in range(2))
        silu = self.op("Mul", gate, self.op("Sigmoid", gate))
        return self.project(self.op("Mul", silu, up), FEED_FORWARD, WIDTH)


def make_chat_model(int4: bool) -> onnx.ModelProto:
    writer = ChatWriter(int4)
    op, constant = writer.op, writer.constant
    seen = op("ReduceSum", "attention_mask", constant([1]), keepdims=0)
    counts = [
        op("Cast", count, to=TensorProto.INT32)
        for count in (op("Sub", seen, constant(1)), writer.dim("attention_mask", 1))
    ]
    turns = np.arange(POSITIONS)[:, None] * np.geomspace(1, 1e-4, HEAD_WIDTH // 2, endpoint=False)
    rotation = constant(np.cos(turns), np.float32), constant(np.sin(turns), np.float32)

    residual = op("Gather", constant(30 * writer.noise(VOCABULARY, WIDTH), np.float32), "input_ids")
    x = op("SimplifiedLayerNormalization", residual, writer.gain(), axis=-1)
    caches = []
    for layer in range(LAYERS):
        mixed, *present = writer.contrib(
            "GroupQueryAttention",
            *(writer.project(x, WIDTH, PROJECTED), "", ""),
            *CACHE_INPUTS[2 * layer : 2 * layer + 2],
            *counts,
            *rotation,
            outputs=3,
            num_heads=QUERY_HEADS,
            kv_num_heads=CACHE_HEADS,
            do_rotary=1,
        )
        caches += present
        residual, x = writer.skip_norm(residual, writer.project(mixed, WIDTH, WIDTH))
        residual, x = writer.skip_norm(residual, writer.feed_forward(x))
    logits = writer.project(x, WIDTH, VOCABULARY)

    def declare(name: str, dtype: int, *dims: str | int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, dtype, ["batch", *dims])

    real = TensorProto.FLOAT
    inputs = [
        declare("input_ids", TensorProto.INT64, "seq"),
        declare("attention_mask", TensorProto.INT64, "total"),
        *(declare(name, real, CACHE_HEADS, "past", HEAD_WIDTH) for name in CACHE_INPUTS),
    ]
    outputs = [
        declare(logits, real, "seq", VOCABULARY),
        *(declare(name, real, CACHE_HEADS, "total", HEAD_WIDTH) for name in caches),
    ]
    graph = helper.make_graph(writer.nodes, "chat", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)
