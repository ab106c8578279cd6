"""Random graphs made of what engine/compile/fusion fuses, in each of its spellings."""

import math

import numpy as np

from tests.differential.builder import TO_THE_END, Builder

LOWEST = float(np.finfo(np.float32).min)


def factor(g):
    return g.pick(0.125, 0.125, 0.3, -1.5, 7.0, g.pick(1e-6, 1e6, 1e-12, 1e12, 1e-25, 1e25))


def filters(g, count, *depth):
    """Trained ones may be pruned, or differ in size by orders of magnitude."""
    weights = g.weights(count, *depth) * np.float32(3 / math.sqrt(math.prod(depth)))
    if g.chance(0.15):
        weights *= g.noise.random(weights.shape) < g.pick(0.1, 0.5)
    if g.chance(0.15):
        shape = g.pick((count, 1), (1, depth[0])) + (1,) * (len(depth) - 1)
        weights *= 10 ** (8 * g.weights(*shape))
    return np.abs(weights) if g.chance(0.1) else weights


def either_way(g, op, a, b):
    return g.add(op, *g.pick((a, b), (b, a)))


def spelled_gelu(g, x):
    if g.chance(0.5):
        gate = g.Erf(g.Div(x, 2**0.5) if g.chance(0.5) else g.Mul(x, 0.5**0.5))
    else:
        cube = g.Pow(x, 3.0) if g.chance(0.5) else g.Mul(x, g.Mul(x, x))
        gate = g.Tanh(g.Mul(g.Add(x, g.Mul(cube, 0.044715)), (2 / math.pi) ** 0.5))
    parts = [x, g.Add(gate, 1.0), 0.5]
    g.rng.shuffle(parts)
    return g.Mul(g.Mul(*parts[:2]), parts[2])


def activation(g, x):
    return g.pick(
        lambda: g.Relu(x),
        lambda: g.Clip(x, *g.pick((0.0, 6.0), (None, 1.0), (-1.0,))),
        lambda: g.add(g.pick("Tanh", "Sigmoid", "Erf", "Abs", "Neg", "HardSwish", "Exp"), x),
        lambda: g.Gelu(x, approximate=g.pick("none", "tanh")),
        lambda: spelled_gelu(g, x),
        lambda: either_way(g, "Mul", x, g.Sigmoid(x)),
        lambda: either_way(g, "Mul", x, g.HardSigmoid(x, alpha=1 / 6)),
    )()


def epilogue(g, x, shape, column):
    """`column` is the shape of a constant with a number for each column."""
    steps = [
        lambda x: either_way(g, "Add", x, g.weights(*column)),
        lambda x: either_way(g, "Mul", x, g.pick(factor(g), g.weights(*column))),
        lambda x: either_way(g, "Add", x, g.input(*shape)) if shape else x,
        lambda x: activation(g, x),
    ]
    if g.chance(0.3):
        g.rng.shuffle(steps)
    for step in steps:
        x = step(x) if g.chance(0.45) else x
    return x


# Each block takes a value and its shape, and gives the same. Rows are [batch, length, width].


def dense(g, x, shape):
    *rows, depth = shape
    width = g.pick(1, 3, 8, 17, 32, 70) if depth < 1000 else g.pick(1, 5)
    weights = filters(g, width, depth)
    if g.chance(0.75):
        x = g.MatMul(x, weights.T)
    else:
        turned = g.pick(0, 1)
        flat = g.Reshape(x, [-1, depth])
        x = g.Gemm(flat, weights if turned else weights.T, g.weights(width), transB=turned)
        rows = [1, None]
        x = g.Reshape(x, [1, -1, width])
    shape = (*rows, width)
    return epilogue(g, x, None if None in shape else shape, [width]), shape


def norm(g, x, shape):
    if None not in shape and g.chance(0.4):
        x = g.Add(x, g.input(*shape))
    gain, shift = g.weights(2, shape[-1])
    epsilon, centers = g.pick(1e-5, 1e-6, 1e-12), g.chance(0.6)
    if g.chance(0.4):
        if centers:
            return g.LayerNormalization(x, gain + 1, shift, epsilon=epsilon), shape
        return g.RMSNormalization(x, gain + 1, epsilon=epsilon), shape
    x = g.Sub(x, g.ReduceMean(x, [-1])) if centers else x
    square = g.Pow(x, 2.0) if g.chance(0.5) else g.Mul(x, x)
    spread = g.Sqrt(g.Add(g.ReduceMean(square, [-1]), epsilon))
    x = g.Div(x, spread) if g.chance(0.5) else g.Mul(x, g.Reciprocal(spread))
    x = either_way(g, "Mul", x, gain + 1) if g.chance(0.7) else x
    return (g.Add(x, shift) if g.chance(0.5) else x), shape


def masked(g, scores, batch, queries, keys):
    shape = g.pick((batch, 1, 1, keys), (queries, keys), (batch, 1, queries, keys))
    if g.chance(0.25):
        return either_way(g, "Add", scores, g.input(*shape))
    mask, fill = g.input(*shape, dtype=bool, low=0, high=1), g.pick(-math.inf, LOWEST, -1e4)
    if g.chance(0.4):
        return g.Add(scores, g.Where(mask, 0.0, fill))
    return g.Where(mask, *g.pick((scores, fill), (fill, scores)))


def attention(g, x, shape):
    batch, length, width = shape
    if length is None or width > 1000:
        return dense(g, x, shape)
    heads = g.pick(*(count for count in (1, 2, 4) if width % count == 0))
    keys = length
    if g.chance(0.6):
        keys = g.dim("keys", g.pick(1, 7, 33, 70, 5000 if width <= 8 else 130), low=0)

    def split(rows, perm):
        return g.Transpose(g.Reshape(rows, [0, 0, heads, width // heads]), perm=perm)

    def scaled(value, probability):
        return g.add(g.pick("Mul", "Div"), value, factor(g)) if g.chance(probability) else value

    queries = scaled(split(x, [0, 2, 1, 3]), 0.3)
    turned = scaled(split(g.input(batch, keys, width), [0, 2, 3, 1]), 0.3)
    scores = scaled(g.MatMul(queries, turned), 0.5)
    for _ in range(g.pick(0, 1, 1, 2, 3)):
        scores = masked(g, scores, batch, length, keys)
    weights = g.Softmax(scores, axis=-1)
    if g.chance(0.3):
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    mixed = g.MatMul(weights, split(g.input(batch, keys, width), [0, 2, 1, 3]))
    return g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width]), shape


def chain(g, x, shape):
    start = x
    for _ in range(g.rng.randint(1, 4)):
        broadcast = [size if size and g.chance(0.7) else 1 for size in shape]
        other = g.pick(start, factor(g), g.input(*broadcast))
        x = either_way(g, g.pick("Add", "Sub", "Mul", "Div", "Max", "Min"), x, other)
        x = activation(g, x) if g.chance(0.3) else x
    return x, shape


def gate(g, x, shape):
    *rows, width = shape
    if width % 2:
        return g.Expand(g.Slice(x, [-1], [TO_THE_END], [2], [1]), [4]), (*rows, 4)
    half = width // 2
    halves = g.pick([(0, half, 1), (half, width, 1)], [(0, width, 2), (1, width, 2)])
    a, b = (g.Slice(x, [start], [end], [2], [step]) for start, end, step in halves)
    if g.chance(0.5):
        return g.Mul(activation(g, a), b), (*rows, half)
    turned = g.Mul(g.Concat(g.Neg(b), a, axis=2), g.input(width))
    return g.Add(turned, g.Mul(x, g.input(width))), shape


# Images are [batch, channels, size...]. A size that a stride has changed is None.


def convolution(g, x, shape):
    batch, channels, *sizes = shape
    rank, count, group = len(sizes), g.pick(1, 5, 16, 16, 32), 1
    kernel, stride, dilation = g.pick(1, 2, 3, 3, 3, 5), g.pick(1, 1, 1, 2), g.pick(1, 1, 1, 2)
    if channels > 100:
        kernel = min(kernel, 3)
    elif g.chance(0.25):
        group = g.pick(channels, math.gcd(channels, 2))
        count = group * g.pick(1, 1, 2)
    reach = (kernel - 1) * dilation
    pads = [reach // 2] * rank + [reach - reach // 2] * rank
    if g.chance(0.2):
        x, pads = g.Pad(x, [0, 0, *pads[:rank], 0, 0, *pads[rank:]]), [0] * 2 * rank
    weights = filters(g, count, channels // group, *[kernel] * rank)
    window = {"strides": [stride] * rank, "dilations": [dilation] * rank, "pads": pads}
    x = g.Conv(x, weights, *[g.weights(count)] * g.pick(0, 1), group=group, **window)
    if g.chance(0.3):
        gain, shift, center, variance = g.weights(4, count)
        variance = (variance + 1) * np.float32(g.pick(1, 1, 1e-8, 1e8))
        x = g.BatchNormalization(x, gain, shift, center * g.pick(1, 1, 1000), variance)
    shape = (batch, count, *(sizes if stride == 1 else [None] * rank))
    return epilogue(g, x, None if None in shape else shape, [count] + [1] * rank), shape


def pool(g, x, shape):
    batch, channels, *sizes = shape
    rank = len(sizes)
    if g.chance(0.3):
        means = g.GlobalAveragePool(x) if g.chance(0.5) else g.ReduceMean(x, [2, 3][:rank])
        if g.chance(0.5):
            return g.Mul(x, g.Sigmoid(means)), shape
        return means, (batch, channels, *[1] * rank)
    window = {"kernel_shape": [3] * rank, "pads": [1] * 2 * rank, "strides": [g.pick(1, 2)] * rank}
    shape = (batch, channels, *[None] * rank)
    if g.chance(0.5):
        return g.MaxPool(x, **window), shape
    return g.AveragePool(x, count_include_pad=g.pick(0, 0, 1), **window), shape


def branches(g, x, shape):
    return g.Concat(activation(g, x), x, axis=1), (shape[0], 2 * shape[1], *shape[2:])


def some_rows(g, batch):
    if g.chance(0.1):
        return batch, g.dim("length", g.pick(1, 3), low=0), g.pick(4097, 9001, 20000)
    return batch, g.dim("length", g.pick(1, 2, 7, 50), low=0), g.pick(1, 4, 8, 24, 33, 64)


def some_image(g, batch):
    if g.chance(0.2):
        return batch, g.pick(1, 6, 16), g.dim("width", g.pick(9, 40, 5000))
    if g.chance(0.08):
        return batch, 528, g.dim("height", 3), g.dim("width", 4)
    height, width = g.dim("height", g.pick(5, 12, 21)), g.dim("width", g.pick(4, 13, 24))
    return batch, g.pick(3, 16, 16, 32), height, width


def generate(seed):
    g = Builder(seed, [23])
    batch = g.dim("batch", g.pick(1, 1, 2), low=0)
    if g.chance(0.55):
        shape = some_rows(g, batch)
        blocks = g.rng.choices([dense, norm, attention, chain, gate], [3, 2, 3, 1, 1], k=3)
    else:
        shape = some_image(g, batch)
        blocks = [
            convolution,
            *g.rng.choices([convolution, pool, chain, branches], [3, 3, 1, 1], k=2),
        ]
    x, outputs = g.input(*shape), []
    for block in blocks[: g.pick(1, 2, 2, 3)]:
        x, shape = block(g, x, shape)
        if g.chance(0.15):
            outputs.append(x)
    return g.case(dict.fromkeys([*outputs, x]))
