"""Writes a Case node by node, for generators that know their graph is valid."""

import itertools
import random

import numpy as np
from onnx import helper, numpy_helper

from tests.differential.case import LARGEST_DIM, Case, Dim, Input, constant

TO_THE_END = 2**63 - 1


class Builder:
    """`g.Add(x, 1.0)` adds a node. Numbers and arrays become constants; None is left out."""

    def __init__(self, seed, opsets):
        self.seed, self.rng, self.noise = seed, random.Random(seed), np.random.default_rng(seed)
        self.opset = self.rng.choice(opsets)
        self.nodes, self.inputs, self.dims = [], {}, {}
        self.counter = itertools.count()

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def name(self, prefix):
        return f"{prefix}{next(self.counter)}"

    def dim(self, name, usual, low=1, high=LARGEST_DIM):
        self.dims.setdefault(name, Dim(usual, low, high))
        return name

    def input(self, *shape, dtype=np.float32, low=-2, high=2, declared=False):
        self.inputs[name := self.name("x")] = Input(np.dtype(dtype), shape, low, high, declared)
        return name

    def weights(self, *shape):
        return self.noise.uniform(-0.5, 0.5, shape).astype(np.float32)

    def operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        self.nodes.append(constant(name := self.name("c"), array))
        return name

    def add(self, op, *inputs, outputs=1, **attributes):
        operands, names = list(map(self.operand, inputs)), [self.name("v") for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, operands, names, self.name("n"), **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attributes: self.add(op, *inputs, **attributes)

    def along(self, op, x, axes, **attributes):
        """For an operator whose axes are an attribute in older opsets, and an input in newer."""
        if self.opset >= (13 if op in ("Squeeze", "Unsqueeze", "ReduceSum") else 18):
            return self.add(op, x, axes, **attributes)
        return self.add(op, x, axes=axes, **attributes)

    def cast(self, x, dtype):
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def full(self, shape, number):
        return self.ConstantOfShape(shape, value=numpy_helper.from_array(np.array([number])))

    def case(self, outputs, kind=Case, **more):
        return kind(
            self.seed, self.opset, self.nodes, list(outputs), self.inputs, self.dims, **more
        ).pruned()
