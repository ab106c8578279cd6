"""Grows a random graph on ragged tensors from a seed."""

import numpy as np
from onnx import TensorProto

from tests.differential.ragged.case import COUNT, PADDED, WIDTH, RaggedCase
from tests.differential.ragged.draft import RaggedDraft, skip_unless
from tests.differential.ragged.oracle import Nested, elements
from tests.differential.ragged.sources import either, nest, offsets, reduce, some_nested, tensor

# Each table gives the operators for a kind of dtype.
ON_NUMBERS = "Abs Identity Neg Sign "
UNARY = {
    "b": "Not",
    "f": """Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu
        HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Reciprocal Relu Round Selu Shrink
        Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu """
    + ON_NUMBERS,
    "i": "BitwiseNot " + ON_NUMBERS,
}
ARITHMETIC = "Add Sub Mul Div Mod Min Max " * 2 + "Equal Greater GreaterOrEqual Less LessOrEqual "
BINARY = {
    "b": "And Or Xor",
    "f": ARITHMETIC + "Mean Pow PRelu Sum",
    "i": ARITHMETIC + "BitwiseAnd BitwiseOr BitwiseXor Div Mod",
}
TOTALS = "Sum Sum Mean Max Min Prod L1 "
REDUCTIONS = {"f": TOTALS + "L2 SumSquare LogSum LogSumExp", "i": TOTALS}


def one_of(g, table, x):
    skip_unless(x.packed.dtype.kind in table)
    return g.rng.choice(table[x.packed.dtype.kind].split())


def dense_axes(x):
    return [d for d in range(x.packed.ndim) if d not in (x.component, x.axis)]


def written(g, axis, rank):
    return axis - rank * g.rng.randint(0, 1)


def some_axis(g, x, ragged):
    """The ragged axis with that chance, or else a dense one."""
    axis = x.axis if g.chance(ragged) or not dense_axes(x) else g.rng.choice(dense_axes(x))
    return written(g, g.mostly(axis, x.component), x.packed.ndim)


def ragged_like(g, name, dtype, shape, span=(-2, 3), ends=None):
    """A tensor that is ragged where `name` is, mostly with the same lengths."""
    x = g.known[name]
    skip_unless(x.axis == x.component + 1)
    if ends is None and g.chance(0.5):
        ends = g.op("Unnest", name, outputs=2)[1] if g.chance(0.3) else None
        ends = ends or next(iter(g.roles[name]), None)
    start = g.rng.randint(0, x.component) if shape is None else 0
    shape = shape or [size if g.chance(0.7) or not size else 1 for size in x.packed.shape]
    shape = shape[start : x.component] + shape[x.axis :]
    return nest(g, dtype, shape, x.component - start, span, ends)


def unproved_one(g):
    """A size that only the contract can hold to 1."""
    return g.op("Sub", g.size(WIDTH), g.usual[WIDTH] - 1)


def dense_like(g, x, dtype, shape=None, span=(-2, 3)):
    """It broadcasts against x, and may have a value for each component."""
    is_matrix = shape is not None and x.axis == len(shape) - 2
    start = g.rng.randint(0, x.packed.ndim - (2 if shape else 0)) if g.chance(0.4) else 0
    shape = shape or [size if g.chance(0.7) else 1 for size in x.packed.shape]
    shape[x.component] = g.mostly(g.rng.choice([1, x.count]), 2)
    if not is_matrix:
        shape[x.axis] = g.mostly(1, 2, 7)
    if g.chance(0.1):
        one = unproved_one(g)
        sizes = [one if size == 1 and g.chance(0.5) else [size] for size in shape[start:]]
        if sizes:
            data = tensor(g, dtype, shape[start:], *span)
            return g.op("Expand", data, g.op("Concat", *sizes, axis=0))
    return tensor(g, dtype, shape[start:], *span)


def operand(g, name, dtype, span=(-2, 3)):
    x, kind = g.known[name], g.rng.random()

    def fits(other):
        if isinstance(other, Nested):
            return other.from_end == x.from_end and other.packed.dtype == dtype
        return other.dtype == dtype and other.ndim == x.packed.ndim and other.shape[x.axis] == 1

    if kind < 0.3 and (other := g.pick(fits)):
        return other
    if kind < 0.65 or g.is_vast:
        return ragged_like(g, name, dtype, None, span)
    return dense_like(g, x, dtype, span=span)


def unary(g, name, x):
    if g.chance(0.3):
        dtype = g.rng.choice([np.float32, np.float64, np.int64, np.int32])
        return (
            g.cast(name, dtype) if g.chance(0.7) else g.op("CastLike", name, g.constant(0, dtype))
        )
    return g.op(one_of(g, UNARY, x), name)


def binary(g, name, x):
    dtype = x.packed.dtype
    op = one_of(g, BINARY, x)
    span = g.rng.choice([(1, 3), (0, 0), (0, 9), (1, 1)]) if op in ("Div", "Mod") else (-2, 3)
    inputs = [name, operand(g, name, dtype, span)]
    if op in ("Min", "Max", "Sum") and g.chance(0.3):
        inputs.append(operand(g, name, dtype))
    if op != "PRelu" and g.chance(0.4):
        g.rng.shuffle(inputs)
    return g.op(op, *inputs, **({"fmod": 1} if op == "Mod" and dtype.kind == "f" else {}))


def where(g, name, x):
    sides = [name, operand(g, name, x.packed.dtype)]
    test = operand(g, name, np.dtype(bool))
    if g.chance(0.5):
        test = g.op("Less", name, g.constant(g.rng.randint(0, 1), x.packed.dtype))
    return g.op("Where", test, *g.rng.sample(sides, 2))


def clip(g, name, x):
    spans = [(-1, 0), (0, 2)][: g.rng.randint(1, 2)]
    limits = [tensor(g, x.packed.dtype, [], *span) for span in spans]
    if g.chance(0.3):
        limits[0] = g.op("Expand", limits[0], unproved_one(g))
    return g.op("Clip", name, *limits)


def unsqueeze(g, name, x):
    rank = x.packed.ndim + (count := g.rng.randint(1, 2))
    skip_unless(rank <= 5)
    return g.op("Unsqueeze", name, [written(g, d, rank) for d in g.rng.sample(range(rank), count)])


def squeeze(g, name, x):
    return g.op("Squeeze", name, [some_axis(g, x, 0)])


def transpose(g, name, x):
    return g.op("Transpose", name, perm=g.rng.sample(range(x.packed.ndim), x.packed.ndim))


def matmul(g, name, x):
    dtype, (*batch, rows, inner) = x.packed.dtype, x.packed.shape
    in_batch, first = x.axis < len(batch), x.axis >= len(batch) or g.chance(0.6)
    skip_unless(x.axis <= len(batch) and dtype.kind != "b")
    width = g.rng.choice([1, 2, 6])
    shape = [*batch, *([inner, width] if first else [width, rows])]
    if g.chance(0.15):
        other = tensor(g, dtype, [inner if first else rows])
    elif in_batch and g.chance(0.4):
        other = ragged_like(g, name, dtype, shape)
    else:
        other = dense_like(g, x, dtype, shape)
    return g.op("MatMul", *[name, other][:: 1 if first else -1])


def norm(g, name, x):
    dtype, axis, kind = x.packed.dtype, some_axis(g, x, 0), g.rng.randrange(5)
    if kind == 4:
        return g.op("MeanVarianceNormalization", name, axes=[axis])
    if kind == 0:
        return g.op("LpNormalization", name, axis=axis, p=g.rng.randint(1, 2))
    if kind == 1:
        return g.op("RMSNormalization", name, operand(g, name, dtype), axis=axis, epsilon=0.1)
    inputs = [operand(g, name, dtype) for _ in range(kind - 1)]
    return g.op("LayerNormalization", name, *inputs, axis=axis, epsilon=0.1)


def reduction(g, name, x):
    rank, keep = x.packed.ndim, g.rng.randint(0, 1)
    skip_unless(x.packed.dtype != bool)
    if g.chance(0.25):
        op, last = g.rng.choice(["ArgMax", "ArgMin"]), g.rng.randint(0, 1)
        return g.op(op, name, axis=some_axis(g, x, 0.7), keepdims=keep, select_last_index=last)
    axes = {some_axis(g, x, 0.7) % rank} | {d for d in dense_axes(x) if g.chance(0.3)}
    if x.axis in axes and g.chance(0.2):
        axes.add(x.component)
    op = one_of(g, REDUCTIONS, x)
    axes = [written(g, d, rank) for d in sorted(axes)] if g.chance(0.95) else []
    return reduce(g, f"Reduce{op}", name, axes, keepdims=keep)


def softmax(g, name, x):
    return g.op(g.rng.choice(["Softmax", "LogSoftmax"]), name, axis=some_axis(g, x, 0.7))


def index_span(g, x):
    shortest = int(x.lengths.min(initial=3))
    return g.rng.choice([(0, 0), (-1, 0), (-1, -1), (1, 1), (-shortest, max(shortest - 1, 0))])


def gather(g, name, x):
    dtype, shape = g.rng.choice([np.int64, np.int32]), g.rng.choice([[], [1], [2], [2, 1], [0]])
    indices = tensor(g, dtype, shape, *index_span(g, x))
    if g.chance(0.2):
        indices = g.op("Range", 0, g.op("Squeeze", g.op("Sub", g.size(COUNT), 2), [0]), 1)
    return g.op("Gather", name, indices, axis=some_axis(g, x, 1))


def gather_elements(g, name, x):
    dtype, span, kind = g.rng.choice([np.int64, np.int32]), index_span(g, x), g.rng.random()
    shape = [size if g.chance(0.8) else min(size, 1) for size in x.packed.shape]
    if kind < 0.4:
        indices = ragged_like(g, name, dtype, shape, span)
    elif kind < 0.55:
        indices = g.op("ArgMax", name, axis=x.axis)
    else:
        shape[x.component] = g.mostly(g.rng.choice([x.count, x.count, 1]), 4)
        shape[x.axis] = g.rng.choice([0, 1, 1, 2])
        indices = tensor(g, dtype, shape, *span)
    return g.op("GatherElements", name, indices, axis=some_axis(g, x, 1))


def to_padded(g, name, x):
    longest = g.batch.longest * g.batch.unit
    lengths = [g.size(PADDED), longest, [longest], g.mostly(longest + 1, 2, -1)]
    inputs = [g.rng.choice(lengths), tensor(g, x.packed.dtype, [], 0)][: g.rng.randint(0, 2)]
    padded = g.op("ToPadded", name, *inputs)
    if x.axis != x.component + 1 or g.chance(0.4):
        return padded
    g.pool.append(padded)
    return g.op("FromPadded", padded, name if g.chance(0.5) else offsets(g), axis=x.component)


def nest_again(g, name, x):
    data, ends = g.op("Unnest", name, outputs=2)
    g.pool.append(data)
    return g.op("AsNested", data, ends if g.chance(0.5) else offsets(g), axis=x.axis - 1)


def lean_on_result(g, *_):
    """Dense nodes, whose proofs lean on what is known of a ragged one's result."""
    name = g.pick(lambda value: isinstance(value, np.ndarray)) or to_padded(g, *_)
    value = g.known[name]
    skip_unless(isinstance(value, np.ndarray))
    if value.dtype.kind == "i" and g.chance(0.7):
        if g.chance(0.3):
            return g.op("Div", g.constant(7, value.dtype), name)
        return g.op("Gather", tensor(g, np.float32, [g.rng.choice([1, 3, 5, 7, 8])]), name)
    return g.op("Add", name, tensor(g, value.dtype, list(value.shape)))


def summary(g):
    """Grows a body, and gives one number that depends on its last value."""
    grow(g, g.rng.randint(1, 3))
    return g.op("ReduceSum", g.op("Cast", g.pool[-1], to=TensorProto.FLOAT), keepdims=0)


def branch(g, *_):
    skip_unless(g.depth < 2)
    return either(g, summary)


def loop(g, *_):
    """It carries offsets, which may change, or else a sum."""
    skip_unless(g.depth < 2)
    body, first = g.body(), offsets(g) if g.chance(0.5) else g.constant(0, np.float32)
    inputs = [g.name("i") for _ in range(3)]
    g.known.update(zip(inputs, [np.array(0), np.array(True), g.known[first]], strict=True))
    turn, going, carried = inputs
    if g.known[first].ndim:
        body.roles["offsets"] += [carried] * 3
        nest(body)
        summary(body)
        carried = g.rng.choice([carried, body.op("Add", carried, turn), offsets(body)])
    else:
        carried = body.op("Add", carried, summary(body))
    trips = g.rng.choice([g.constant(2), g.constant(3), g.input(np.int64, [], 0, 2)])
    return g.op(
        "Loop", trips, g.constant(True, bool), first, body=body.graph(inputs, [going, carried])
    )


ON_OFFSETS = [binary, binary, nest_again, branch, loop]
MOVES = [
    *ON_OFFSETS,
    unary,
    unary,
    binary,
    where,
    clip,
    unsqueeze,
    squeeze,
    transpose,
    matmul,
    matmul,
    norm,
]
MOVES += [reduction] * 4 + [softmax, gather, gather_elements, to_padded, lean_on_result] * 2


def step(g):
    name = some_nested(g)
    if g.only_nests and not g.is_vast and not g.nodes and g.chance(0.7):
        offsets(g)
        return either(g, lambda body: body.constant(0), nests=(0, g.rng.randint(1, 2)))
    if name is None or g.chance(0.75 if g.only_nests else 0.12):
        return nest(g)
    result = g.rng.choice(ON_OFFSETS if g.only_nests else MOVES)(g, name, g.known[name])
    skip_unless(elements(g.known[result]).size < 3000)
    g.pool.append(result)
    g.roles[result] = g.roles[name]
    return result


def grow(g, count):
    for _ in range(3 * count):
        before = len(g.nodes)
        g.try_to(step)
        if (count := count - (len(g.nodes) > before)) == 0:
            return


def generate(seed):
    g = RaggedDraft(seed)
    while not g.pool:
        grow(g, g.rng.randint(2, 4 if g.only_nests else 7))
    # Values that are not outputs can be fused, folded and dropped.
    outputs = [name for name in dict.fromkeys(g.pool) if name == g.pool[-1] or g.chance(0.7)]
    outputs += [name for node in g.nodes for name in node.output if name not in g.known]
    return RaggedCase(seed, g.opset, g.nodes, outputs, g.inputs, g.dims, g.batch)
