"""A few helpers over onnx.helper for writing a model as straight-line code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSET = 17
IR_VERSION = 8


class Builder:
    """Collects a graph. Values are passed around by name, and weights are seeded noise."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def ints(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def scalar(self, value: float) -> str:
        return self.constant(np.array(value, np.float32))

    def weight(self, *shape: int, mean: float = 0) -> str:
        return self.constant(self._random.normal(mean, 0.15, shape).astype(np.float32))

    def op(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node. It and its output are both called `name`."""
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def model(self, name: str, output: str, shape: Sequence[int | str]) -> onnx.ModelProto:
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, shape)
        graph = helper.make_graph(self._nodes, name, self._inputs, [result], self._constants)
        model = helper.make_model(
            graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
        )
        onnx.checker.check_model(model)
        return model
