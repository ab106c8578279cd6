"""A small residual image classifier. Its padding lets it run at every image size."""

import numpy as np
import onnx
from numpy.typing import NDArray

from examples.builder import Builder

CHANNELS = 16
CLASSES = 10


def _convolve(b: Builder, name: str, x: str, inputs: int = CHANNELS) -> str:
    return b.op("Conv", name, x, b.weight(CHANNELS, inputs, 3, 3), b.weight(CHANNELS), pads=[1] * 4)


def model() -> onnx.ModelProto:
    b = Builder()
    image = b.input("image", onnx.TensorProto.FLOAT, ["batch", 3, "height", "width"])
    stem = b.op("Relu", "stem/relu", _convolve(b, "stem/conv", image, inputs=3))
    x = b.op("MaxPool", "stem/pool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inner = b.op("Relu", "block/relu", _convolve(b, "block/conv1", x))
    x = b.op("Add", "block/residual", _convolve(b, "block/conv2", inner), x)
    features = b.op("Flatten", "head/flatten", b.op("GlobalAveragePool", "head/pool", x))
    logits = b.op("Gemm", "logits", features, b.weight(CHANNELS, CLASSES), b.weight(CLASSES))
    return b.model("tiny_convnet", logits, ["batch", CLASSES])


def inputs(batch: int = 2, height: int = 20, width: int = 27) -> dict[str, NDArray[np.float32]]:
    return {"image": np.random.default_rng(1).random((batch, 3, height, width), dtype=np.float32)}
