"""The ways in which a graph comes by lengths, offsets and rows. Each step is mostly right."""

import numpy as np
from onnx import numpy_helper

from tests.differential.case import Input
from tests.differential.ragged.case import COUNT, PADDED, TOTAL, WIDTH
from tests.differential.ragged.draft import skip_unless
from tests.differential.ragged.oracle import Nested, offsets_of

DTYPES = [np.float32] * 4 + [np.int64] * 2 + [np.int32, np.float64]


def condition(g):
    # A branch that no input takes would keep the graph from running.
    if g.depth or g.chance(0.7) or g.dims[COUNT].low == g.usual[COUNT]:
        return g.input(bool, [])
    return g.op(g.rng.choice(["Less", "Equal"]), g.size(COUNT), g.usual[COUNT])


def either(g, make, nests=(0, 0, 0, 1, 2)):
    """An If whose branches each make a value in their own way, perhaps after nesting something."""
    branches, kinds = {}, set()
    for branch, count in zip(("then_branch", "else_branch"), g.rng.sample(nests, 2), strict=True):
        body = g.body()
        for _ in range(count):
            body.try_to(nest)
        name = make(body)
        kinds.add((g.dtype(name), g.known[name].ndim))
        branches[branch] = body.graph([], [name])
    skip_unless(len(kinds) == 1)
    return g.op("If", condition(g), **branches)


def branching(make):
    def perhaps(g, *arguments):
        if g.chance(0.1 / (1 + 3 * g.depth)):
            return either(g, lambda body: make(body, *arguments))
        return make(g, *arguments)

    return perhaps


def disguised(g, name, dtype=np.int64):
    """Mostly the same list, of that dtype."""
    while g.chance(0.25):
        name = g.mostly(
            g.rng.choice([
                lambda x: g.op("Identity", x),
                lambda x: g.op("Reshape", x, [-1]),
                lambda x: g.op("Reshape", x, g.op("Add", g.size(COUNT), g.known[x].size - 3)),
                lambda x: g.op("Squeeze", g.op("Unsqueeze", x, [0]), [0]),
                lambda x: g.cast(x, g.rng.choice([np.int32, np.int64, np.uint32])),
            ]),
            lambda x: g.cast(x, g.rng.choice([np.int8, np.uint8, bool, np.float32])),
            lambda x: g.op("Abs", x),
            lambda x: g.op("Reshape", x, g.known[x].shape),
            lambda x: g.op("Slice", x, [-1], [-(2**63)], [0], [-1]),
            lambda x: g.op("Add", x, g.constant(1, g.dtype(x))),
        )(name)  # fmt: skip
    return name if g.dtype(name) == dtype else g.cast(name, dtype)


def reduce(g, op, x, axes, **attributes):
    if g.opset >= 18 or op == "ReduceSum":
        return g.op(op, x, axes, **attributes)
    return g.op(op, x, **attributes, **({"axes": axes} if axes else {}))


def mask(g):
    return g.shared("mask", lambda g: g.fed_lengths("mask", bool))


@branching
def new_lengths(g):
    kind = g.rng.random()
    if kind < 0.6 or g.is_vast:
        return g.fed_lengths("lengths", g.rng.choice([np.int64, np.int64, np.int32]))
    if kind < 0.8:
        return g.op("ReduceSum", g.cast(mask(g), np.int64), [1], keepdims=0)
    if kind < 0.87:
        return g.constant(g.lengths)
    if kind < 0.93:
        return g.op("Expand", g.rng.choice([[0], [1], [2], g.size(WIDTH)]), g.size(COUNT))
    ends = offsets(g)
    return g.op("Sub", g.op("Slice", ends, [1], [2**62]), g.op("Slice", ends, [0], [-1]))


def running_sums(g, x, exclusive=0):
    flags = g.mostly((exclusive, 0), (1 - exclusive, 0), (exclusive, 1))
    return g.op("CumSum", x, g.rng.choice([0, -1]), exclusive=flags[0], reverse=flags[1])


def extended(g, x, in_front, extra=None):
    in_front = g.mostly(in_front, not in_front)
    extra = extra or g.constant([g.mostly(0, 1)], g.dtype(x))
    if g.chance(0.6):
        return g.op("Concat", *[extra, x][:: 1 if in_front else -1], axis=0)
    value = [g.op("Squeeze", extra, [0])] if g.known[extra].any() or g.chance(0.5) else []
    return g.op(
        "Pad", x, [int(in_front), int(not in_front)], *value, mode=g.mostly("constant", "edge")
    )


def total_of(g, lengths):
    """A list of one."""
    x = disguised(g, lengths, g.rng.choice([np.int64, np.int64, np.int32]))
    if g.chance(0.7):
        return disguised(g, reduce(g, g.mostly("ReduceSum", "ReduceMax"), x, [0]))
    return last_of(g, running_sums(g, x))


def last_of(g, x):
    at = g.mostly([-1], [0], [-2])
    return disguised(g, g.op("Gather", x, at) if g.chance(0.6) else g.op("Slice", x, at, [2**62]))


def summed(g):
    lengths = g.shared("lengths", new_lengths, 0.1 if g.only_nests else 0.4)
    x, form = disguised(g, lengths, g.rng.choice([np.int64, np.int32])), g.rng.randrange(5)
    if form < 2:
        sums = running_sums(g, x)
        ends = extended(g, disguised(g, sums) if form else sums, True)
    elif form == 2:
        ends = running_sums(g, extended(g, x, True))
    elif form == 3:
        ends = running_sums(g, extended(g, x, False), exclusive=1)
    else:
        ends = extended(g, disguised(g, running_sums(g, x, 1)), False, total_of(g, lengths))
    ends = disguised(g, ends)
    g.roles[ends].append(lengths)
    return ends


def stepped(g):
    def scalar(name):
        return g.op("Squeeze", g.size(name), [0])

    fixed = g.constant(g.mostly(g.rng.choice([2, 8]) * g.batch.unit, 0, -1))
    step = g.rng.choice([scalar(WIDTH), scalar(PADDED), fixed])
    start, end = g.mostly(0, 1, -1), g.op("Add", scalar(COUNT), g.mostly(1, 0, 2))
    end = 4 if g.chance(0.2) else end
    if g.chance(0.3) and not g.is_vast:
        return g.op("Range", start, g.op("Add", scalar(TOTAL), 1), g.rng.choice([1, 7, step]))
    places = g.op("Range", start, end, 1)
    dtype = g.rng.choice([np.int64, np.int32, np.uint32])
    return disguised(g, g.op("Mul", *(disguised(g, x, dtype) for x in (places, step))))


def listed(g):
    """Three components, whose offsets are formulas."""
    total = g.size(TOTAL)
    ways = [[1], [2], g.size(WIDTH), g.op("Div", total, 2), g.op("Sub", total, 1), total]
    inner = sorted(g.rng.choices(ways, k=2), key=lambda x: g.known[x][0] if x[0] == "v" else x[0])
    inner = [g.op("Min", x, total) if g.chance(0.5) else x for x in inner]
    return g.op("Concat", [g.mostly(0, 1)], *inner, total, axis=0)


def some_nested(g):
    return g.pick(lambda value: isinstance(value, Nested))


@branching
def new_offsets(g):
    kind = g.rng.random()
    if kind < 0.15 and some_nested(g):
        return g.op("Unnest", some_nested(g), outputs=2)[1]
    if g.is_vast:
        return stepped(g) if kind > 0.8 else summed(g)
    if kind < 0.6:
        return summed(g)
    if kind < 0.8:
        return g.fed_lengths("offsets", np.int64)
    if kind < 0.85:
        return g.constant(offsets_of(g.mostly(g.lengths, g.lengths[::-1], [8, -1, 0])))
    return stepped(g) if kind < 0.94 else listed(g)


def offsets(g):
    name = g.shared("offsets", new_offsets, 0.7 if g.is_vast else 0.15 if g.only_nests else 0.4)
    again = disguised(g, name)
    g.roles[again] = g.roles[name]
    return again


def tensor(g, dtype, shape, low=-2, high=3):
    """Fed, or now and then constant."""
    if g.chance(0.85) and all(size < 9 or size in g.usual.values() for size in shape):
        return g.input(dtype, shape, low, high)
    high = 1 if np.dtype(dtype).kind == "b" else high
    return g.constant(Input(np.dtype(dtype), tuple(shape), low, high, True).fill({}, g.rng), dtype)


@branching
def rows(g, ends, dtype, shape, axis, span):
    """With as many rows on that axis as the offsets need."""
    lengths, kind, total = g.roles[ends], g.rng.random(), int(g.known[ends][-1])
    skip_unless(0 <= total <= 24 * g.batch.unit)
    before, after = shape[:axis], shape[axis + 1 :]
    if kind < (0.7 if g.only_nests else 0.45) and (total == g.usual[TOTAL] or kind < 0.05):
        return tensor(g, dtype, [*before, total, *after], *span)
    if kind < 0.7 and g.roles["mask"]:
        flags = g.op("Reshape", mask(g), [-1])
        grid = tensor(g, dtype, [*before, 3, 5, *after], *span)
        flat = g.op("Reshape", grid, [0] * axis + [-1] + after)
        if g.chance(0.5):
            return g.op("Compress", flat, flags, axis=axis)
        return g.op("Gather", flat, g.op("Squeeze", g.op("NonZero", flags), [0]), axis=axis)
    size = total_of(g, lengths[0]) if lengths and g.chance(0.6) else last_of(g, ends)
    size = g.size(TOTAL) if g.chance(0.1) else size
    sizes = g.op("Concat", *filter(None, [before, size, after]), axis=0)
    if g.is_vast or g.chance(0.3):
        value = numpy_helper.from_array(np.full(1, span[1], dtype))
        return g.op("ConstantOfShape", sizes, value=value)
    return g.op("Expand", tensor(g, dtype, [*before, 1, *after], *span), sizes)


def nest(g, dtype=None, shape=None, axis=None, span=(-2, 3), ends=None):
    """`shape` is that of the rows. What it has on the axis does not count."""
    if shape is None and g.only_nests:
        dtype, shape, axis = np.float32, [1, 0] if g.is_vast else [1], 0
    elif shape is None:
        dtype, shape = g.rng.choice(DTYPES), g.rng.choices([1, 2, 2, 6], k=g.rng.randint(1, 3))
        axis = g.rng.randrange(len(shape))
    dtype, ends = np.dtype(dtype), ends or offsets(g)
    skip_unless(g.known[ends].size)
    written = axis - len(shape) * g.rng.randint(0, 1)
    if g.chance(0.8):
        key = (ends, dtype, *shape, axis, span)
        data = g.shared(key, lambda g: rows(g, ends, dtype, shape, axis, span))
        name = g.op("AsNested", data, ends, axis=written)
    else:
        padded = [*shape[:axis], g.known[ends].size - 1, g.usual[PADDED], *shape[axis + 1 :]]
        name = g.op("FromPadded", tensor(g, dtype, padded, *span), ends, axis=axis)
    g.pool.append(name)
    g.roles[name] = [ends]
    return name
