"""Varies a sample node at random. No operator is named here: its rule says which tries are good."""

import math

import numpy as np
import onnx
from onnx import helper

from tests.differential.catalogue import Operand, schema
from tests.differential.engine import DTYPES
from tests.differential.operands import ENDS, any_tensor, holding

I64 = np.dtype(np.int64)
COMMON = [np.dtype(name) for name in ["int64"] * 5 + ["int32", "float32", "float32", "bool"]]
KINDS = onnx.defs.OpSchema.AttrType


def some_dtype(draft):
    return draft.rng.choice(COMMON if draft.chance(0.7) else list(DTYPES.values()))


class Variation:
    def __init__(self, draft, sample, boldness):
        self.draft, self.sample, self.rng, self.boldness = draft, sample, draft.rng, boldness
        self.schema = schema(sample.op, draft.opset, sample.domain)
        self.dtypes = dict(sample.usual)
        self.sizes = {}  # What takes the place of each size in the sample.
        self.shapes = {}  # The same for whole shapes.
        self.rank = len(sample.operands[0].shape) if sample.operands else 1

    def dares(self, probability):
        return self.draft.chance(probability * self.boldness)

    def size(self, size):
        other = self.rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 6])
        return self.sizes.setdefault(size, other if self.dares(0.25) else size)

    def shape(self, shape):
        varied = [self.size(size) for size in shape]
        if self.dares(0.2):
            varied = varied[1:] if self.draft.chance(0.6) else [self.rng.randint(1, 3), *varied]
        varied = self.shapes.setdefault(shape, tuple(varied))
        return tuple(self.rng.randint(1, 3) if self.dares(0.04) else size for size in varied)

    def integer(self, value):
        if self.dares(0.02):
            return self.rng.choice(ENDS) if ".contents" in self.sample.rule else value
        return self.rng.randint(-3, 4) if self.dares(0.35) else self.sizes.get(value, value)

    def values(self, operand):
        dtype, shape = self.dtypes[operand.variable], operand.shape
        if len(shape) != 1 or shape[0] > len(operand.values):
            shape = self.shape(shape)
        elif self.dares(0.3):
            shape = (self.rng.choice([0, 1, 2, self.rank, self.rank, 2 * self.rank]),)
        values = np.resize(operand.values, math.prod(shape)).tolist()
        if dtype.kind == "f":
            scales = [-1, 0, 0.25, 0.5, 0.7, 1, 1, 1.5, 2, 3]
            values = [self.rng.choice(scales) if self.dares(0.25) else value for value in values]
            return np.array(values, dtype).reshape(shape)
        values = np.array([self.integer(int(value)) for value in values], I64)
        return values.astype(dtype).reshape(shape)

    def first_operand(self, operand):
        """Mostly an earlier result, whose dtype and sizes the other operands then follow."""
        draft, usual = self.draft, self.dtypes[operand.variable]
        any_rank, any_dtype = self.dares(0.7), self.dares(0.9)
        name = draft.pick(
            lambda array: (
                (any_rank or array.ndim == self.rank) and (any_dtype or array.dtype == usual)
            )
        )
        if name is None or draft.chance(0.15):
            self.dtypes[operand.variable] = some_dtype(draft) if self.dares(0.6) else usual
            name = any_tensor(draft, self.dtypes[operand.variable], self.shape(operand.shape))
        array = draft.known[name]
        self.dtypes[operand.variable], self.rank = array.dtype, array.ndim
        self.sizes |= zip(operand.shape[::-1], array.shape[::-1], strict=False)
        self.shapes[operand.shape] = array.shape
        return name

    def operand(self, position, operand):
        if operand.variable == "-":
            return ""
        if position == 0 and not operand.values:
            return self.first_operand(operand)
        dtype, shape = self.dtypes[operand.variable], self.shape(operand.shape)
        loose = self.dares(0.25)

        def fits(array):
            return array.dtype == dtype and (array.shape == shape or loose)

        if self.dares(0.3 if operand.values else 0.6) and (name := self.draft.pick(fits)):
            return name
        if operand.values and not (len(shape) > 1 and self.dares(0.4)):
            return holding(self.draft, self.values(operand))
        return any_tensor(self.draft, dtype, shape)

    def attribute(self, name, kind):
        """None for a kind that is left alone."""
        rng, spatial = self.rng, max(self.rank - 2, 1)
        if kind == KINDS.INT:
            return rng.choice([0, 0, 1, 1, 1, 2, 3, -1, -2])
        if kind == KINDS.STRING:
            return rng.choice(self.sample.words_for(name) or [None])
        if kind == KINDS.INTS and self.draft.chance(0.6):
            return rng.choices([0, 1, 1, 1, 2, 2, 3], k=rng.choice([spatial, 2 * spatial]))
        if kind == KINDS.INTS:
            axes = rng.sample(range(self.rank), rng.choice([self.rank, min(self.rank, 1)]))
            return [axis - self.rank if self.dares(0.2) else axis for axis in axes]
        return None

    def operands(self):
        """The sample's, with fewer or more of those that are optional."""
        operands = list(self.sample.operands)
        if self.schema is None:
            return operands[: -1 if self.dares(0.2) else None]
        while len(operands) > self.schema.min_input and self.dares(0.25):
            operands.pop()
        if len(operands) < min(self.schema.max_input, len(self.schema.inputs)) and self.dares(0.4):
            self.dtypes["+"] = I64
            shape = self.rng.choice([(), (1,)])
            operands += self.sample.operands[len(operands) :][:1] or [Operand("+", shape, [0])]
        return operands

    def node(self):
        sample, formal = self.sample, self.schema.attributes if self.schema else {}
        for variable, dtype in sample.usual.items():
            if variable in sample.dtype_attributes.values() or self.dares(0.05):
                self.dtypes[variable] = some_dtype(self.draft) if self.dares(0.9) else dtype
        attributes, inputs = dict(sample.attributes), []
        newest = schema(sample.op, onnx.defs.onnx_opset_version(), sample.domain)
        for position, operand in enumerate(self.operands()):
            if self.schema is None or position < self.schema.max_input:
                inputs.append(self.operand(position, operand))
            elif operand.values and newest.inputs[position].name in formal:
                # An older opset takes it as an attribute.
                attributes[newest.inputs[position].name] = (
                    self.values(operand).astype(I64).ravel().tolist()
                )
        for name in sorted(formal):
            value = self.attribute(name, formal[name].type)
            if value is not None and self.dares(0.6 / len(formal) ** 0.5):
                attributes[name] = value
        for name, variable in sample.dtype_attributes.items():
            attributes[name] = helper.np_dtype_to_tensor_dtype(self.dtypes[variable])
        given = {name: value for name, value in attributes.items() if value != []}
        outputs = self.rng.randint(1, 3) if self.dares(0.1) else sample.outputs
        return self.draft.node(sample.op, inputs, outputs, domain=sample.domain or None, **given)


def add_variation(draft, sample):
    """Each try that the rule refuses makes the next one keep closer to the sample."""
    if not sample.domain and schema(sample.op, draft.opset) is None:
        return False
    for boldness in (1, 1, 0.7, 0.4, 0.1):
        nodes, pool = len(draft.nodes), len(draft.pool)
        if draft.attempt(Variation(draft, sample, boldness).node()):
            return True
        del draft.nodes[nodes:], draft.pool[pool:]
    return False
