"""Models whose sizes, ranks and trip counts follow from the contents of their inputs."""

import numpy as np
from onnx import ValueInfoProto, helper

from tests.differential.builder import TO_THE_END
from tests.differential.case import value_info
from tests.differential.exported.exporters import Size
from tests.differential.exported.sequences import WIDTH, length


def loop(g, limit, starts, carried, types, step):
    """`step(turn, *values)` gives the condition, the next values, and then any scan outputs."""
    scalars = [value_info(g.name("i"), np.dtype(dtype), []) for dtype in (np.int64, bool)]
    formal = scalars + [declare(g.name("i")) for declare in types]
    outer, g.nodes = g.nodes, []
    results = step(formal[0].name, *(each.name for each in formal[2:]))
    outputs = [ValueInfoProto(name=each) for each in results]
    body, g.nodes = helper.make_graph(g.nodes, "body", formal, outputs), outer
    return g.Loop(limit, starts, *carried, outputs=len(results) - 1, body=body)


def tensor(dtype, *shape):
    return lambda name: value_info(name, np.dtype(dtype), list(shape))


def durations(g, count):
    dtype, declared = g.pick(np.int64, np.int64, np.float32), g.chance(0.6)
    given = g.input(count, dtype=dtype, low=g.pick(0, 1, 1), high=3, declared=declared)
    # A float that is not finite would become any number of frames.
    if dtype == np.float32:
        finite = g.Where(g.Less(g.Abs(given), 9.0), given, 1.0)
        return g.Ceil(given if declared else finite)
    return given


def as_size(g, number):
    name = g.cast(number, g.size_type)
    return Size(g, g.along("Unsqueeze", name, [0]) if g.size_shape else name)


def vocoder(g, frames):
    """Of [1, WIDTH, time], with two ways to a longer time that must agree."""
    factor = g.pick(2, 3, 4)
    scales = np.array([1, 1, factor], np.float32)
    resized = g.Resize(frames, np.zeros(0, np.float32), scales)
    spread = g.ConvTranspose(frames, g.weights(WIDTH, WIDTH, factor), strides=[factor])
    waves = g.Add(resized, spread)
    return g.Resize(waves, np.zeros(0, np.float32), 1 / scales) if g.chance(0.4) else waves


def speech_by_alignment(g):
    x = g.input(1, WIDTH, length(g))
    steps = durations(g, "length")

    def total():
        return as_size(g, g.along("ReduceSum", steps, [0], keepdims=0))

    first = total()
    frames = first if g.chance(0.5) else total()
    ends = g.along("Unsqueeze", g.cast(g.CumSum(steps, 0), np.int64), [1])
    path = g.cast(g.Less(g.arange(0, first), ends), np.float32)
    y = g.Add(g.MatMul(x, path), g.expand(g.weights(1, 1, 1), 1, WIDTH, frames))
    return [vocoder(g, y)]


def speech_by_repeats(g):
    """As `repeat_interleave` is traced."""
    g.opset = max(g.opset, 13)  # Before it, a Loop carries no sequence.
    x = g.input(length(g), WIDTH)
    steps = g.cast(durations(g, "length"), np.int64)
    ones = g.full(g.Shape(steps), np.int64(1))
    counts, rows = (g.SplitToSequence(each, ones, axis=0) for each in (steps, x))

    def step(turn, done):
        shape = g.Concat(g.SequenceAt(counts, turn), [WIDTH], axis=0)
        piece = g.Expand(g.SequenceAt(rows, turn), shape)
        return [g.operand(True), g.SequenceInsert(done, piece)]

    def sequence(name):
        return helper.make_tensor_sequence_value_info(name, 1, None)

    pieces = loop(g, g.scalar(g.size(x, 0)), True, [g.SequenceEmpty()], [sequence], step)
    joined = g.ConcatFromSequence(pieces, axis=0)
    frames = g.along("Unsqueeze", g.Transpose(joined, perm=[1, 0]), [0])
    return [vocoder(g, frames)]


def detector(g):
    boxes, scores = g.input(length(g), 4), g.input("length")
    first = g.Greater(scores, 0.0)

    def chosen(x):
        mask = g.pick(first, first, g.Greater(scores, 0.0), g.Greater(scores, g.pick(0.0, 0.5)))
        if g.chance(0.3):
            return g.Compress(x, mask, axis=0)
        return g.GatherND(x, g.Transpose(g.NonZero(mask), perm=[1, 0]))

    boxes, kept = chosen(boxes), chosen(scores)
    batched = g.along("Unsqueeze", boxes, [0]), g.along("Unsqueeze", kept, [0, 1])
    column = g.Gather(g.NonMaxSuppression(*batched, [g.pick(1, 2, 9)], [0.5]), [2], axis=1)
    best = g.Squeeze(column) if g.chance(0.6) else g.along("Squeeze", column, [1])
    found = g.Gather(boxes, best)
    if g.chance(0.5):
        found = g.Reshape(found, [-1, 4])
    return [g.Concat(found, g.Reshape(g.Gather(kept, best), [-1, 1]), axis=1)]


def while_loop(g):
    """As tf2onnx writes one, with a counter of 32 bits."""
    x = g.input(length(g), WIDTH)
    table = g.input(g.pick(5, 10, 10), WIDTH) if g.chance(0.4) else x
    end = g.cast(g.scalar(g.size(x, 0)), np.int32)
    if g.chance(0.3):
        end = g.input(dtype=np.int32, low=1, high=4, declared=g.chance(0.6))
    compared, stride, stops_early = g.pick(np.float32, np.int32), g.pick(1, 1, 2), g.chance(0.3)
    negated = g.chance(0.3)

    def goes_on(counter, state):
        left, right = g.cast(counter, compared), g.cast(end, compared)
        last = g.Sub(right, compared(1))
        below = g.Not(g.Greater(left, last)) if negated else g.Less(left, right)
        total = g.along("ReduceSum", state, [0], keepdims=0)
        return g.And(below, g.Less(total, 4.0)) if stops_early else below

    def step(_, counter, state):
        state, counter = g.Add(state, g.Gather(table, counter)), g.Add(counter, np.int32(stride))
        return [goes_on(counter, state), counter, state, g.Identity(state)]

    start = [g.operand(np.int32(0)), g.operand(np.zeros(WIDTH, np.float32))]
    types = [tensor(np.int32), tensor(np.float32, WIDTH)]
    *finals, states = loop(g, g.pick(None, TO_THE_END), goes_on(*start), start, types, step)
    return [*finals, g.Add(states, x) if g.chance(0.6) else states]


MODELS = [speech_by_alignment, speech_by_repeats, detector, while_loop]
