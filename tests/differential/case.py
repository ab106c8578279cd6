"""A graph with its domain, and the inputs that it is tried on."""

import math
import random
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

LARGEST_DIM, LARGEST_INPUT = 2**31 - 1, 20_000


def constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))


def value_info(name, dtype, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def bodies(node):
    return [each.g for each in node.attribute if each.type == each.GRAPH]


def all_nodes(nodes):
    for node in nodes:
        yield node
        for body in bodies(node):
            yield from all_nodes(body.node)


def reads(node):
    """With what its bodies read."""
    return {name for inner in all_nodes([node]) for name in inner.input if name}


def needed(nodes, outputs):
    """Those of the nodes that the outputs depend on."""
    live, kept = set(outputs), []
    for node in reversed(nodes):
        if live.intersection(node.output):
            kept.append(node)
            live |= reads(node)
    return kept[::-1]


def make_model(nodes, inputs, outputs, opset):
    graph = helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name=y) for y in outputs])
    domains = sorted({"com.microsoft", *(node.domain for node in all_nodes(nodes))} - {""})
    # The opset that brought TreeEnsemble dropped the other tree operators.
    ml = 5 if any(node.op_type == "TreeEnsemble" for node in all_nodes(nodes)) else 4
    versions = {"": opset} | {each: ml if each == "ai.onnx.ml" else 1 for each in domains}
    opsets = [helper.make_opsetid(*each) for each in versions.items()]
    return onnx.ModelProto(ir_version=10, graph=graph, opset_import=opsets)


@dataclass(frozen=True)
class Dim:
    usual: int  # The size at which the graph was grown.
    low: int
    high: int


@dataclass(frozen=True)
class Input:
    dtype: np.dtype
    shape: tuple  # Of sizes and names of dims.
    low: int
    high: int
    declared: bool  # Whether the domain holds it to low..high.

    def sizes(self, dims):
        return [dims.get(size, size) for size in self.shape]

    def fill(self, dims, rng, wild=False):
        """Floats are quarters, so that most arithmetic on them is exact."""
        shape, low, high = self.sizes(dims), self.low, self.high
        if wild and not self.declared and self.dtype.kind != "b":
            low, high = (0 if self.dtype.kind == "u" else low - 6), high + 6
        steps = 4 if self.dtype.kind == "f" else 1
        choices = range(low * steps, high * steps + 1)
        if wild:
            choices = [choices[0], choices[-1], rng.choice(choices)]
        choices = [choice / steps for choice in choices] if steps > 1 else choices
        if wild and steps > 1 and not self.declared and rng.random() < 0.2:
            choices.append(rng.choice([math.nan, math.inf, -math.inf]))
        return np.array(rng.choices(choices, k=math.prod(shape))).astype(self.dtype).reshape(shape)


@dataclass(frozen=True)
class Case:
    seed: int
    opset: int
    nodes: list
    outputs: list
    inputs: dict
    dims: dict

    def pruned(self):
        nodes = needed(self.nodes, self.outputs)
        read = set().union(*map(reads, nodes))
        inputs = {name: each for name, each in self.inputs.items() if name in read}
        used = {size for each in inputs.values() for size in each.shape}
        dims = {name: dim for name, dim in self.dims.items() if name in used}
        return replace(self, nodes=nodes, inputs=inputs, dims=dims)

    def exposed(self):
        """With every computed tensor as an output. Those are named v0, v1 and so on."""
        made = (y for node in self.nodes if node.op_type != "Constant" for y in node.output)
        return replace(self, outputs=[name for name in made if name.startswith("v")])

    def model(self):
        inputs = [value_info(name, x.dtype, x.shape) for name, x in self.inputs.items()]
        return make_model(self.nodes, inputs, self.outputs, self.opset)

    def pinned(self, feed):
        """The model with constants in place of its inputs."""
        constants = [constant(name, array) for name, array in feed.items()]
        return make_model(constants + self.nodes, [], self.outputs, self.opset)

    def flags(self):
        dims = self.dims.items()
        ranges = [(name, x) for name, x in self.inputs.items() if x.declared]
        return [f"dim {name}={dim.low}..{dim.high}" for name, dim in dims] + [
            f"values {name}={x.low}..{x.high}" for name, x in ranges
        ]

    def feed(self, dims, turn):
        """None if it would be large. No input's contents depend on the others, as they shrink."""
        if any(
            math.prod(max(n, 1) for n in x.sizes(dims)) > LARGEST_INPUT
            for x in self.inputs.values()
        ):
            return None
        return {
            name: x.fill(dims, random.Random(f"{self.seed} {turn} {name}"), wild=turn % 3 == 2)
            for name, x in self.inputs.items()
        }

    def untied_feed(self):
        """The usual sizes, but one axis breaks its label. None if no label is shared."""
        axes = [(name, axis) for name, x in self.inputs.items() for axis in range(len(x.shape))]
        labels = [self.inputs[name].shape[axis] for name, axis in axes]
        shared = [
            i for i, label in enumerate(labels) if label in self.dims and labels.count(label) > 1
        ]
        if not shared:
            return None
        rng = random.Random(f"{self.seed} untied")
        (name, axis), dim = axes[i := rng.choice(shared)], self.dims[labels[i]]
        size = min(max(rng.choice([0, 1, 1, dim.usual - 1, dim.usual + 1]), dim.low), dim.high)
        shape = self.inputs[name].shape
        odd = replace(self.inputs[name], shape=(*shape[:axis], size, *shape[axis + 1 :]))
        return replace(self, inputs=self.inputs | {name: odd}).feed(self.point(0), 0)

    def point(self, turn):
        """Sizes in the domain: the usual ones, then ones that stray more and more."""
        sizes = {}
        for name, dim in self.dims.items():
            rng = random.Random(f"{self.seed} {turn} {name}")
            # Dims of one usual size move together on odd turns, which keeps most graphs running.
            together = random.Random(f"{self.seed} {turn} {dim.usual}")
            rng = together if turn % 2 else rng
            size = dim.usual
            if rng.random() < turn / 8:
                size = rng.choice([0, 1, size - 1, size + 1, 2 * size, rng.randrange(12)])
            sizes[name] = min(max(size, dim.low), dim.high)
        return sizes

    def text(self):
        flags = " ".join(f"--{flag}" for flag in self.flags())
        return f"# {flags}\n{onnx.printer.to_text(self.model())}"
