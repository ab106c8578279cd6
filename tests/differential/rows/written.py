"""Reads written.txt: the forms of each operator in which an axis could mix."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx.parser
from onnx import helper

from tests.differential.case import Case, Dim, Input
from tests.differential.rows.growth import BATCH

SIZES = {"a": 3, "b": 4, "c": 2, "d": 5}
LARGEST_EXACT_SIZE = 2**24  # Beyond it, a scale of 1 changes a size.
RANGES = {"float32": (-2, 1), "uint8": (0, 255), "int8": (-128, 127)}
RANGES_BY_NAME = {"lengths": (0, 3), "last": (0, 2), "digits": (0, 9)}


@dataclass
class Written:
    opset: int
    inputs: str
    nodes: str
    proved: list  # For each output of the last node, the dims along which it is independent.

    def cases(self):
        """For each dim and each output, a case with that dim as the batch, and if it is proved."""
        graph = onnx.parser.parse_graph(f"g ({self.inputs}) => () {{ {self.nodes} }}")
        stored = {each.name: each for each in graph.initializer}
        nodes = [helper.make_node("Constant", [], [name], value=x) for name, x in stored.items()]
        nodes += graph.node
        for label, usual in SIZES.items():
            sizes = SIZES | {label: BATCH}
            fed = {x.name: input_of(x, sizes) for x in graph.input if x.name not in stored}
            batch = {BATCH: Dim(usual, 1, LARGEST_EXACT_SIZE)}
            for place, output in enumerate(nodes[-1].output):
                proved = self.proved[min(place, len(self.proved) - 1)]
                yield Case(0, self.opset, nodes, [output], fed, batch), label in proved


def input_of(value, sizes):
    tensor = value.type.tensor_type
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    shape = tuple(sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim)
    low, high = RANGES_BY_NAME.get(value.name) or RANGES.get(dtype.name, (0, 1))
    return Input(dtype, shape, low, high, declared=dtype.kind == "i")


def read_written():
    text = Path(__file__).with_suffix(".txt").read_text().replace("\\\n", "")
    for line in text.splitlines():
        if line.startswith("opset"):
            opset, inputs = line.removeprefix("opset").split(":", 1)
        elif line.startswith(" "):
            proved, nodes = line.split(maxsplit=1)
            yield Written(int(opset), inputs, nodes, proved.split("|"))
