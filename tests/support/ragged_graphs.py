"""Random graphs on ragged tensors, with results from NumPy, one component at a time."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

DOMAIN = "shapeproof.ragged"
OWN_OPERATORS = {"AsNested", "Unnest", "ToPadded", "FromPadded"}


def log_sum_exp(x, **how):
    return np.log(np.sum(np.exp(x), **how))


REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": lambda x, **how: np.sum(x, **how) / np.sum(np.ones_like(x), **how),
    "ReduceMax": lambda x, **how: np.max(x, initial=-np.inf, **how),
    "ReduceMin": lambda x, **how: np.min(x, initial=np.inf, **how),
    "ReduceProd": np.prod,
    "ReduceL1": lambda x, **how: np.sum(np.abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceLogSumExp": log_sum_exp,
}
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum}
UNARY = {"Tanh": np.tanh, "Neg": np.negative, "Abs": np.abs, "Identity": np.copy, "Sin": np.sin}


@dataclass
class Nested:
    """Each part is one component, with 1 on the component axis."""

    name: str
    parts: list
    component: int
    axis: int

    @property
    def shape(self):
        return list(self.parts[0].shape)

    @property
    def dense_axes(self):
        return [d for d in range(len(self.shape)) if d not in (self.component, self.axis)]

    @property
    def lengths(self):
        return [part.shape[self.axis] for part in self.parts]

    def packed(self):
        return np.concatenate(self.parts, self.axis).squeeze(self.component)


def offsets_of(lengths):
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


class RandomGraph:
    """`model` gives `expected` for `feeds`. `offsets` and `indices` name some of the inputs."""

    def __init__(self, seed, steps=12, longest=6):
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.count = [], [], [], 0
        self.feeds, self.expected, self.offsets, self.indices = {}, {}, [], []
        self.lengths = self.random.integers(seed % 2, longest, self.random.integers(1, 6))
        self.lengths[self.random.integers(len(self.lengths))] += 1
        rank = self.random.integers(1, 4)
        x = self.nest([int(d) for d in self.random.integers(1, 5, rank)], self.pick(range(rank)))
        moves = [getattr(self, name) for name in dir(self) if name.startswith("move_")]
        with np.errstate(all="ignore"):
            for _ in range(steps):
                x = self.pick(moves)(x) or x
        data, offsets = self.node("Unnest", [x.name], outputs=2)
        self.expected |= {data: x.packed(), offsets: offsets_of(x.lengths)}
        outputs = [onnx.ValueInfoProto(name=name) for name in self.expected]
        graph = helper.make_graph(self.nodes, "g", self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
        self.model = helper.make_model(graph, opset_imports=opsets)

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def reals(self, shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.fresh("c")))
        return self.constants[-1].name

    def feed(self, value, dims=None):
        name, dtype = self.fresh("in"), helper.np_dtype_to_tensor_dtype(value.dtype)
        shape = [(dims or {}).get(d, size) for d, size in enumerate(value.shape)]
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        self.feeds[name] = value
        return name

    def node(self, op, inputs, outputs=1, **attributes):
        names = [self.fresh("v") for _ in range(outputs)]
        domain = DOMAIN if op in OWN_OPERATORS else ""
        name = self.fresh(op)
        self.nodes.append(helper.make_node(op, inputs, names, name, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def some_offsets(self):
        """The graph's one list of lengths, as offsets from a source that is old or new."""
        if self.offsets and self.random.random() < 0.4:
            return self.pick(self.offsets)
        if self.random.random() < 0.7:
            self.offsets.append(self.feed(offsets_of(self.lengths), {0: "batch + 1"}))
            return self.offsets[-1]
        zero = self.constant(np.int64(0))
        sums = self.node("CumSum", [self.feed(self.lengths, {0: "batch"}), zero])
        return self.node("Concat", [self.constant([0]), sums], axis=0)

    def nest(self, shape, axis):
        shape[axis] = int(self.lengths.sum())
        data = self.reals(shape)
        inputs = [self.feed(data, {axis: "total"}), self.some_offsets()]
        parts = np.split(np.expand_dims(data, axis), np.cumsum(self.lengths)[:-1], axis + 1)
        return Nested(self.node("AsNested", inputs, axis=axis), parts, axis, axis + 1)

    def same_axes(self, x, name, parts):
        return Nested(name, list(parts), x.component, x.axis)

    def like(self, x):
        """Another ragged tensor that broadcasts against x."""
        if x.axis != x.component + 1:
            return self.same_axes(x, self.node("Cos", [x.name]), map(np.cos, x.parts))
        shape = [d if self.random.random() < 0.7 else 1 for d in x.shape]
        del shape[x.component]
        return self.nest(shape, x.component)

    def dense(self, x, shape=None):
        """A dense operand that broadcasts against x, and what each component sees of it."""
        shape = shape or [d if self.random.random() < 0.7 else 1 for d in x.shape]
        if x.axis < len(shape) - 1 or len(shape) == len(x.shape):
            shape[x.axis] = 1
        return self.per_component(x, shape)

    def per_component(self, x, shape):
        if self.random.random() < 0.5:
            shape[x.component] = len(x.parts)
            value = self.reals(shape)
            name = self.feed(value, {x.component: "batch"})
            return name, np.split(value, len(x.parts), x.component)
        value = self.reals(shape[self.random.integers(x.component + 2) :])
        return self.constant(value), [value] * len(x.parts)

    def operand(self, x):
        if self.random.random() < 0.5:
            return self.dense(x)
        other = self.like(x)
        return other.name, other.parts

    def move_unary(self, x):
        op = self.pick(list(UNARY))
        return self.same_axes(x, self.node(op, [x.name]), map(UNARY[op], x.parts))

    def move_cast(self, x):
        wide = self.node("Cast", [x.name], to=onnx.TensorProto.DOUBLE)
        return self.same_axes(x, self.node("CastLike", [wide, x.name]), x.parts)

    def move_binary(self, x):
        op, sides = self.pick(list(BINARY)), [(x.name, x.parts), self.operand(x)]
        (a, left), (b, right) = sides[:: self.pick([1, -1])]
        return self.same_axes(x, self.node(op, [a, b]), map(BINARY[op], left, right))

    def move_where(self, x):
        (key, keys), (other, others) = self.operand(x), self.operand(x)
        condition = self.node("Greater", [key, self.constant(np.float32(0))])
        parts = (np.where(k > 0, b, a) for k, a, b in zip(keys, x.parts, others, strict=True))
        return self.same_axes(x, self.node("Where", [condition, other, x.name]), parts)

    def move_unsqueeze(self, x):
        at = self.pick(range(len(x.shape) + 1))
        if len(x.shape) >= 5:
            return None
        name = self.node("Unsqueeze", [x.name, self.constant([at - len(x.shape) - 1])])
        parts = [np.expand_dims(part, at) for part in x.parts]
        return Nested(name, parts, x.component + (at <= x.component), x.axis + (at <= x.axis))

    def without(self, x, name, parts, at):
        return Nested(name, parts, x.component - (at < x.component), x.axis - (at < x.axis))

    def move_squeeze(self, x):
        for at in (d for d in x.dense_axes if x.shape[d] == 1):
            name = self.node("Squeeze", [x.name, self.constant([at])])
            return self.without(x, name, [part.squeeze(at) for part in x.parts], at)
        return None

    def move_transpose(self, x):
        perm = [int(d) for d in self.random.permutation(len(x.shape))]
        first, second = sorted([perm.index(x.component), perm.index(x.axis)])
        perm[first], perm[second] = x.component, x.axis
        parts = [part.transpose(perm) for part in x.parts]
        return Nested(self.node("Transpose", [x.name], perm=perm), parts, first, second)

    def move_matmul(self, x):
        if x.axis == len(x.shape) - 1:
            return None
        shape = [*x.shape[:-2], x.shape[-1], int(self.random.integers(1, 5))]
        if x.axis < len(shape) - 2:
            shape[x.axis] = 1
        name, weights = self.per_component(x, shape)
        return self.same_axes(
            x, self.node("MatMul", [x.name, name]), map(np.matmul, x.parts, weights)
        )

    def move_norm(self, x):
        if x.axis == len(x.shape) - 1:
            return None
        name, scales = self.dense(x)
        centred = (part - part.mean(-1, keepdims=True) for part in x.parts)
        normed = (c / np.sqrt((c * c).mean(-1, keepdims=True) + 0.1) for c in centred)
        y = self.node("LayerNormalization", [x.name, name], epsilon=0.1)
        return self.same_axes(x, y, map(np.multiply, normed, scales))

    def move_dense_reduction(self, x):
        if not x.dense_axes:
            return None
        op, at = self.pick(["ReduceMean", "ReduceMax"]), self.pick(x.dense_axes)
        name = self.node(op, [x.name, self.constant([at])], keepdims=0)
        return self.without(x, name, [REDUCTIONS[op](part, axis=at) for part in x.parts], at)

    def move_ragged_reduction(self, x):
        op, keep = self.pick(list(REDUCTIONS)), self.pick([0, 1])
        axes = [x.axis, *(d for d in x.dense_axes if self.random.random() < 0.3)]
        if self.random.random() < 0.2:
            axes.append(x.component)
            parts = [np.concatenate(x.parts, x.axis)]
        else:
            parts = x.parts
        results = [REDUCTIONS[op](part, axis=tuple(axes), keepdims=True) for part in parts]
        whole = np.concatenate(results, x.component)
        name = self.node(op, [x.name, self.constant(axes)], keepdims=keep)
        self.expected[name] = whole if keep else whole.squeeze(tuple(axes))

    def move_softmax(self, x):
        op, at = self.pick(["Softmax", "LogSoftmax"]), self.pick([x.axis, x.axis, *x.dense_axes])
        logs = (part - log_sum_exp(part, axis=at, keepdims=True) for part in x.parts)
        parts = map(np.exp, logs) if op == "Softmax" else logs
        return self.same_axes(x, self.node(op, [x.name], axis=at), parts)

    def move_gather(self, x):
        shortest = min(x.lengths)
        if shortest == 0:
            return
        indices = self.random.integers(-shortest, shortest, self.pick([(), (2,), (2, 3)]))
        self.indices.append(self.feed(np.asarray(indices)))
        name = self.node("Gather", [x.name, self.indices[-1]], axis=x.axis)
        parts = [np.take(part, indices, x.axis) for part in x.parts]
        self.expected[name] = np.concatenate(parts, x.component)

    def picks(self, x, counts):
        """Indices into each component of x, and what they pick."""
        shapes = ([*x.shape[: x.axis], count, *x.shape[x.axis + 1 :]] for count in counts)
        indices = [
            self.random.integers(-n, max(n, 1), shape)
            for n, shape in zip(x.lengths, shapes, strict=True)
        ]
        pairs = zip(x.parts, indices, strict=True)
        return indices, [np.take_along_axis(*pair, x.axis) for pair in pairs]

    def move_gather_elements(self, x):
        if min(x.lengths) == 0:
            return
        indices, parts = self.picks(x, [2] * len(x.parts))
        whole = np.concatenate(indices, x.component).astype(np.int32)
        self.indices.append(self.feed(whole, {x.component: "batch"}))
        name = self.node("GatherElements", [x.name, self.indices[-1]], axis=x.axis)
        self.expected[name] = np.concatenate(parts, x.component)

    def move_gather_by_ragged(self, x):
        if x.axis != x.component + 1:
            return
        counts = [self.random.integers(1, 4) if n else 0 for n in x.lengths]
        indices, parts = self.picks(x, counts)
        packed = self.same_axes(x, "", indices).packed()
        self.indices.append(self.feed(packed, {x.component: self.fresh("uses")}))
        inputs = [self.indices[-1], self.feed(offsets_of(counts), {0: "batch + 1"})]
        nested = self.node("AsNested", inputs, axis=x.component)
        name = self.node("GatherElements", [x.name, nested], axis=x.axis)
        self.expected[self.node("Unnest", [name])] = self.same_axes(x, "", parts).packed()

    def move_through_padded(self, x):
        length, inputs, value = max(x.lengths), [x.name], 0
        if self.random.random() < 0.5:
            length, value = length + self.pick([0, 2]), 7
            inputs += [self.constant(length), self.constant(np.float32(value))]
        parts = []
        for part, n in zip(x.parts, x.lengths, strict=True):
            pads = [(0, length - n if d == x.axis else 0) for d in range(part.ndim)]
            parts.append(np.pad(part, pads, constant_values=value))
        padded = self.node("ToPadded", inputs)
        self.expected[padded] = np.concatenate(parts, x.component)
        if x.axis != x.component + 1:
            return None
        offsets = x.name if self.random.random() < 0.5 else self.some_offsets()
        name = self.node("FromPadded", [padded, offsets], axis=x.component)
        return self.same_axes(x, name, x.parts)


def spoiled(graph):
    """The feeds with one offset or index made wrong, and the constraints that may notice."""
    feeds = {name: value.copy() for name, value in graph.feeds.items()}
    name = graph.pick(graph.offsets + graph.indices)
    flat = feeds[name].reshape(-1)
    at = graph.random.integers(flat.size)
    if name in graph.indices:
        flat[at] = graph.pick([graph.lengths.max(), -graph.lengths.max() - 1])
        return feeds, (".index_in_bounds",)
    flat[at] = graph.pick([-1, flat[-1] + 1, np.iinfo(np.int64).min, np.iinfo(np.int64).max])
    return feeds, (".offsets", ".fits", ".same_offsets")
