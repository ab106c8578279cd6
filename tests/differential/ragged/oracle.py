"""What docs/ragged.md says a graph does. ONNX Runtime runs each component as a dense tensor."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from onnx import NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.differential.case import make_model, value_info
from tests.differential.peer import session_of

DOMAIN = "shapeproof.ragged"
COMPONENT, RAGGED = "component", "ragged"
NORMS = {"LayerNormalization", "RMSNormalization", "LpNormalization", "MeanVarianceNormalization"}
SOFTMAXES = {"Softmax", "LogSoftmax"}


class Refused(Exception):
    """The graph breaks a constraint."""


class Unfit(Refused):
    """An error that is mostly about dtypes or a missing kernel, and so of no interest."""


def require(condition, what):
    if not condition:
        raise Refused(what)


def part(array, axis, start, end):
    return array[(slice(None),) * axis + (slice(start, end),)]


def offsets_of(lengths):
    return np.cumsum([0, *lengths], dtype=np.int64)


@dataclass(frozen=True)
class Nested:
    packed: np.ndarray  # It has 1 on the component axis, and all rows on the ragged one.
    offsets: np.ndarray
    component: int
    axis: int

    @property
    def lengths(self):
        return np.diff(self.offsets)

    @property
    def count(self):
        return len(self.offsets) - 1

    @property
    def from_end(self):
        return self.component - self.packed.ndim, self.axis - self.packed.ndim

    def part(self, i):
        return part(self.packed, self.axis, *self.offsets[i : i + 2])

    def with_rows(self, data):
        return replace(self, packed=np.expand_dims(data, self.component))


def elements(value):
    return value.packed if isinstance(value, Nested) else value


def attribute(node, name, default=None):
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def axis_of(written, rank):
    require(-rank <= written < rank, "axis")
    return written % rank


def check_offsets(offsets):
    require(offsets.dtype == np.int64 and offsets.ndim == 1 and offsets.size, "offsets_type")
    require(offsets[0] == 0 and (offsets[:-1] <= offsets[1:]).all(), "offsets")


def as_nested(node, data, offsets):
    axis = axis_of(attribute(node, "axis", 0), data.ndim)
    check_offsets(offsets)
    require(offsets[-1] == data.shape[axis], "offsets")
    return [Nested(np.expand_dims(data, axis), offsets, axis, axis + 1)]


def unnest(_, x):
    return [x.packed.squeeze(x.component), x.offsets]


def to_padded(_, x, length=None, value=0):
    longest = x.lengths.max(initial=0)
    shape = list(x.packed.shape)
    shape[x.component], shape[x.axis] = x.count, longest if length is None else length.item()
    require(shape[x.axis] >= longest, "fits")
    padded = np.full(shape, np.asarray(value).item(), x.packed.dtype)
    for i, rows in enumerate(x.lengths):
        part(part(padded, x.component, i, i + 1), x.axis, 0, rows)[...] = x.part(i)
    return [padded]


def from_padded(node, padded, offsets):
    axis = axis_of(attribute(node, "axis", 0), padded.ndim)
    offsets = offsets.offsets if isinstance(offsets, Nested) else offsets
    check_offsets(offsets)
    require(axis + 1 < padded.ndim and padded.shape[axis] == len(offsets) - 1, "components")
    require((np.diff(offsets) <= padded.shape[axis + 1]).all(), "fits")
    parts = [np.zeros((*padded.shape[:axis], 1, 0, *padded.shape[axis + 2 :]), padded.dtype)]
    for i, rows in enumerate(np.diff(offsets)):
        parts.append(part(part(padded, axis, i, i + 1), axis + 1, 0, rows))
    return [Nested(np.concatenate(parts, axis + 1), offsets, axis, axis + 1)]


OWN = {"AsNested": as_nested, "Unnest": unnest, "ToPadded": to_padded, "FromPadded": from_padded}


@lru_cache(2000)
def session_for(bare, dtypes, opset, is_reference):
    node = NodeProto.FromString(bare)
    inputs = [value_info(x, dtype, None) for x, dtype in zip(node.input, dtypes, strict=True)]
    model = make_model([node], inputs, node.output, opset)
    return ReferenceEvaluator(model) if is_reference else session_of(model.SerializeToString())[0]


def check_elements(node, inputs):
    """ONNX Runtime skips these checks on empty tensors, or dies of them."""
    op, x = node.op_type, inputs[0]
    if op in ("Div", "Mod") and x.dtype.kind != "f":
        require(inputs[1].all(), "nonzero_divisor")
    if op in ("Expand", "ConstantOfShape"):
        require(math.prod(inputs[-1].tolist()) < 10**7, "memory")
    if op.startswith(("Gather", "Arg")):
        length = x.shape[axis_of(attribute(node, "axis", 0), x.ndim)]
        indices = inputs[1] if op.startswith("Gather") else np.zeros(1)
        require(((-length <= indices) & (indices < length)).all(), "index_in_bounds")


def named_axes(node, inputs, rank):
    """Those that it works along."""
    op = node.op_type
    if op in ("Squeeze", "Unsqueeze") or op.startswith("Reduce"):
        axes = attribute(node, "axes", inputs[1].tolist() if len(inputs) > 1 else [])
        if op.startswith("Reduce") and not axes and not attribute(node, "noop_with_empty_axes"):
            axes = range(rank)
        rank += len(axes) if op == "Unsqueeze" else 0
        return sorted(axis_of(axis, rank) for axis in axes)
    if op == "MeanVarianceNormalization":
        return [axis_of(axis, rank) for axis in attribute(node, "axes")]
    if op in NORMS | SOFTMAXES or op.startswith(("Gather", "Arg")):
        axis = axis_of(attribute(node, "axis"), rank)
        return range(axis, rank if op in ("LayerNormalization", "RMSNormalization") else axis + 1)
    return []


def marks_after(node, inputs, x, axes):
    """For the last axes of the result, which of x's two each is."""
    op = node.op_type
    marks = [{x.component: COMPONENT, x.axis: RAGGED}.get(d) for d in range(x.packed.ndim)]
    if op == "Transpose":
        marks = [marks[d] for d in attribute(node, "perm")]
        require(marks.index(COMPONENT) < marks.index(RAGGED), "ragged")
        return marks
    if op == "Unsqueeze":
        for axis in axes:
            marks.insert(axis, None)
        return marks
    if op == "MatMul":
        require(RAGGED not in marks[-2:] or (marks[-2] == RAGGED and x is inputs[0]), "ragged")
        return marks[:-1] if any(elements(each).ndim == 1 for each in inputs) else marks
    named = {marks[d] for d in axes} - {None}
    require(not named or (RAGGED in named and op not in {"Squeeze", *NORMS}), "ragged")
    if op.startswith("Gather"):
        require(named, "ragged")
        return marks if isinstance(inputs[1], Nested) else []
    if op.startswith(("Reduce", "Arg")) and named:
        return []
    drops = op == "Squeeze" or attribute(node, "keepdims") == 0
    return [mark for d, mark in enumerate(marks) if not (drops and d in axes)]


def share(node, operand, x, i):
    """What component i of x sees of an operand. With i as None, it only checks the operand."""
    op, (component, ragged) = node.op_type, x.from_end
    if isinstance(operand, Nested):
        require(operand.from_end == x.from_end and operand.count == x.count, "same_offsets")
        require(op == "GatherElements" or (operand.offsets == x.offsets).all(), "same_offsets")
        return operand.packed if i is None else operand.part(i)
    if op in ("Gather", "Squeeze", "Unsqueeze", "CastLike") or op.startswith("Reduce"):
        return operand
    shape = (1,) * x.packed.ndim + operand.shape
    if op == "GatherElements":
        require(operand.ndim == x.packed.ndim and shape[component] <= x.count, "extent")
    else:
        require(shape[ragged] == 1 or (op, ragged) == ("MatMul", -2), "dense_extent")
        require(shape[component] in (1, x.count), "broadcast")
        if shape[component] == 1:
            return operand
    if i is None:
        shape = list(operand.shape)
        shape[component] = 1
        return np.ones(shape, operand.dtype)
    return part(operand, operand.ndim + component, i, i + 1)


class Oracle:
    def __init__(self, opset):
        self.opset = opset
        self.is_unsure = False  # Implementations differ on NaN, infinities and the mean of nothing.

    def run(self, nodes, known):
        """Adds their outputs to `known`."""
        for node in nodes:
            inputs = [known.get(name) for name in node.input]
            known.update(zip(node.output, self.outputs(node, inputs, known), strict=False))

    def outputs(self, node, inputs, known):
        if node.op_type == "Constant":
            return [numpy_helper.to_array(node.attribute[0].t)]
        if node.op_type == "If":
            return self.body(attribute(node, "then_branch" if inputs[0] else "else_branch"), known)
        if node.op_type == "Loop":
            body, (trips, _, carried) = attribute(node, "body"), inputs
            for turn in range(trips.item()):
                _, carried = self.body(body, known, np.array(turn), np.array(True), carried)
            return [carried]
        if node.domain == DOMAIN:
            takes_ragged = node.op_type in ("Unnest", "ToPadded")
            require(isinstance(inputs[0], Nested) == takes_ragged, "ragged")
            return OWN[node.op_type](node, *inputs)
        x = next((each for each in inputs if isinstance(each, Nested)), None)
        if x is None or (node.op_type == "CastLike" and x is not inputs[0]):
            return self.dense(node, list(map(elements, inputs)))
        return self.by_component(node, inputs, x)

    def body(self, graph, known, *inputs):
        known = known | {x.name: value for x, value in zip(graph.input, inputs, strict=True)}
        self.run(graph.node, known)
        return [known[y.name] for y in graph.output]

    def dense(self, node, inputs):
        check_elements(node, inputs)
        self.is_unsure |= not all(np.isfinite(array).all() for array in inputs)
        self.is_unsure |= node.op_type == "ReduceMean" and inputs[0].size == 0
        names, dtypes = [f"x{i}" for i in range(len(inputs))], tuple(x.dtype for x in inputs)
        outputs = [f"y{i}" for i in range(len(node.output))]
        bare = NodeProto(
            op_type=node.op_type, input=names, output=outputs, attribute=node.attribute
        )
        # ONNX Runtime gives these the wrong shape, or fails, if an operand is empty.
        is_reference = node.op_type.startswith(("Reduce", "Arg", "MatMul")) and not all(
            x.size for x in inputs
        )
        try:
            session = session_for(bare.SerializeToString(), dtypes, self.opset, is_reference)
            results = list(
                map(np.asarray, session.run(None, dict(zip(names, inputs, strict=True))))
            )
        except Exception as error:  # Their errors share no narrower base class.
            raise Unfit(str(error)) from error
        # ONNX Runtime divides by a deviation of 0, where the specification adds an epsilon.
        self.is_unsure |= node.op_type == "MeanVarianceNormalization" and np.isnan(results[0]).any()
        return results

    def by_component(self, node, inputs, x):
        op = node.op_type
        axes = named_axes(node, inputs, x.packed.ndim)
        marks = marks_after(node, inputs, x, axes)
        if op in ("Div", "Mod"):
            check_elements(node, list(map(elements, inputs)))
        whole = [share(node, each, x, None) for each in inputs]
        count = x.count
        if op == "GatherElements" and not isinstance(inputs[1], Nested):
            count = inputs[1].shape[x.component]
        if op != "Unsqueeze" and x.component in axes:
            results = [self.dense(node, whole)]
        elif count == 0:
            results = [self.dense(node, stand_ins(node, whole, x))]
        else:
            shares = ([share(node, each, x, i) for each in inputs] for i in range(count))
            results = [self.dense(node, each) for each in shares]
        offsets = inputs[1].offsets if op == "GatherElements" and marks else x.offsets
        outputs = []
        for parts in zip(*results, strict=True):
            if marks:
                at = [parts[0].ndim - len(marks) + marks.index(m) for m in (COMPONENT, RAGGED)]
                packed = part(np.concatenate(parts, at[1]), at[1], 0, None if count else 0)
                outputs.append(Nested(packed, offsets, *at))
            elif x.component in axes:
                outputs.append(parts[0])
            else:
                gone = [d for d in axes if d < x.component and attribute(node, "keepdims") == 0]
                at = x.component - len(gone)
                outputs.append(part(np.concatenate(parts, at), at, 0, count))
        return outputs


def stand_ins(node, whole, x):
    """A component of one row, which shows the shape of a result that has no components."""
    shape = list(x.packed.shape)
    shape[x.axis] = 1
    row = np.ones(shape, x.packed.dtype)
    if node.op_type.startswith("Gather"):
        return [row, np.zeros_like(whole[1])]
    return [row, *whole[1:]] if node.op_type.startswith(("Reduce", "Arg")) else whole
