"""Idioms on sequences. Those in IDIOMS take [batch, length, WIDTH], and give the same form."""

import numpy as np

WIDTH, HEADS, HEAD, VOCABULARY, POSITIONS = 8, 2, 4, 11, 10


def batch(g):
    return g.dim("batch", g.pick(1, 2, 2, 3), g.pick(0, 1, 1, 1), g.pick(4, 64, 2**31 - 1))


def length(g, name="length"):
    """Its range mostly fits the tables of positions."""
    return g.dim(name, g.pick(3, 4, 5), g.pick(0, 1, 1, 2), g.pick(*[POSITIONS] * 4, 5, 512))


def tokens(g):
    dtype, declared = g.pick(np.int64, np.int64, np.int32), g.chance(0.8)
    return g.input(batch(g), length(g), dtype=dtype, low=0, high=VOCABULARY - 1, declared=declared)


def embedded(g, ids):
    return g.Gather(g.table(g.weights(VOCABULARY, WIDTH)), ids)


def linear(g, x, depth=WIDTH, width=WIDTH):
    return g.Add(g.MatMul(x, g.weights(depth, width)), g.weights(width))


def layer_norm(g, x):
    if g.opset >= 17:
        return g.LayerNormalization(x, *g.weights(2, WIDTH), axis=-1)
    centered = g.Sub(x, g.along("ReduceMean", x, [-1]))
    return g.Div(centered, g.Sqrt(g.Add(g.along("ReduceMean", g.Pow(centered, 2.0), [-1]), 1e-2)))


def feed_forward(g, x):
    """Through a matrix, as a layer that takes only those is exported."""
    hidden = g.Relu(g.Gemm(g.reshape(x, -1, WIDTH), g.weights(6, WIDTH), g.weights(6), transB=1))
    return g.Add(x, g.reshape(linear(g, hidden, 6), g.size(x, 0), g.size(x, 1), WIDTH))


def positions(g, x, start=0):
    """The table's rows for each place in x, from `start` on."""
    table, end = g.table(g.weights(POSITIONS, WIDTH)), g.size(x, 1) + start
    ids = np.arange(POSITIONS)[None]
    return g.pick(
        lambda: g.cut(table, 0, start, end),
        lambda: g.Gather(table, g.arange(start, end)),
        lambda: g.Gather(table, g.expand(g.cut(g.table(ids, 1), 1, start, end), g.size(x, 0), -1)),
    )()


def add_positions(g, x):
    return g.Add(x, positions(g, x))


def counted_positions(g, x):
    """RoBERTa counts the tokens that are not padding."""
    is_token = g.cast(g.Greater(g.along("ReduceMax", x, [2], keepdims=0), 0.0), np.int32)
    ids = g.Add(g.cast(g.Mul(g.CumSum(is_token, np.int32(1)), is_token), np.int64), 1)
    return g.Add(x, g.Gather(g.table(g.weights(POSITIONS + 2, WIDTH)), ids))


def split_heads(g, x, heads=HEADS):
    sizes = g.pick(
        lambda: (g.size(x, 0), g.size(x, 1), heads, HEAD),
        lambda: (g.size(x, 0), -1, heads, HEAD),
        lambda: (g.size(x, 0), g.size(x, 1), heads, g.size(x, 2) // heads),
    )()
    return g.Transpose(g.reshape(x, *sizes), perm=[0, 2, 1, 3])


def rotated(g, heads, start=0):
    end = g.size(heads, 2) + start
    cos, sin = (g.cut(g.table(g.weights(POSITIONS, HEAD)), 0, start, end) for _ in range(2))
    half = g.size(heads, 3) // 2
    turned = g.Concat(g.Neg(g.cut(heads, 3, half)), g.cut(heads, 3, 0, half), axis=-1)
    return g.Add(g.Mul(heads, cos), g.Mul(turned, sin))


def padding_mask(g, mask, queries):
    wide = g.along("Unsqueeze", g.along("Unsqueeze", mask, [1]), [2])
    if g.chance(0.6):
        wide = g.expand(wide, g.size(mask, 0), 1, queries, g.size(mask, 1))
    return g.Mul(g.Sub(1.0, g.cast(wide, np.float32)), -100.0)


def causal_mask(g, queries, keys):
    past = keys - queries
    if g.opset >= 14 and g.chance(0.3):
        return g.Trilu(g.full(g.shape(queries, keys), np.float32(-100)), g.scalar(past + 1))
    if g.chance(0.5):
        table = g.table(np.tri(POSITIONS, dtype=bool), g.pick(0, 1))
        return g.Where(g.cut(g.cut(table, 0, past, keys), 1, 0, keys), 0.0, -100.0)
    rows = g.reshape(g.arange(past, keys), -1, 1)
    return g.Where(g.Greater(g.arange(0, keys), rows), -100.0, 0.0)


def relative_bias(g, queries, keys):
    gaps = g.Sub(g.reshape(g.arange(0, queries), -1, 1), g.reshape(g.arange(0, keys), 1, -1))
    if g.opset >= 12 and g.chance(0.5):
        rows, ids = 7, g.Add(g.Clip(gaps, -3, 3), 3)
    else:
        rows, ids = 2 * POSITIONS - 1, g.Add(gaps, POSITIONS - 1)
    return g.Transpose(g.Gather(g.table(g.weights(rows, HEADS)), ids), perm=[2, 0, 1])


def attend(g, x, queries, keys, values, masks=()):
    scores = g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2]))
    scores = g.Div(scores, g.Sqrt(g.cast(g.size(queries, 3).name, np.float32)))
    for mask in masks:
        scores = g.Add(scores, mask)
    mixed = g.Transpose(g.MatMul(g.Softmax(scores, axis=3), values), perm=[0, 2, 1, 3])
    return g.Add(x, g.reshape(mixed, g.size(x, 0), g.pick(g.size(x, 1), -1), WIDTH))


def self_attention(g, x, mask=None):
    if g.chance(0.5):
        parts = [split_heads(g, linear(g, x)) for _ in range(3)]
    else:
        packed = g.reshape(linear(g, x, width=3 * WIDTH), g.size(x, 0), g.size(x, 1), 3, HEADS, -1)
        packed = g.Transpose(packed, perm=[2, 0, 3, 1, 4])
        parts = [g.Gather(packed, part, axis=0) for part in range(3)]
    count = g.size(x, 1)
    masks = [make(g, count, count) for make in (causal_mask, relative_bias) if g.chance(0.25)]
    return attend(g, x, *parts, masks + ([padding_mask(g, mask, count)] if mask else []))


def repeated_heads(g, heads):
    rows, count = g.size(heads, 0), g.size(heads, 2)
    wide = g.expand(g.along("Unsqueeze", heads, [2]), rows, 1, HEADS, count, HEAD)
    return g.reshape(wide, rows, HEADS, count, HEAD)


def shifted(g, x):
    """torch.roll, or the shift of labels by one."""
    if g.chance(0.5):
        return g.Concat(g.cut(x, 1, -2), g.cut(x, 1, 0, -2), axis=1)
    return g.Add(g.cut(x, 1, 1), g.cut(x, 1, 0, -1))


def in_chunks(g, x):
    count, chunk = g.size(x, 1), g.pick(2, 3, 4)
    padded = g.pad(x, [0, 0, 0], [0, (chunk - count % chunk) % chunk, 0])
    chunks = g.reshape(padded, g.size(x, 0), g.size(padded, 1) // chunk, chunk, WIDTH)
    return g.cut(g.reshape(g.Softmax(chunks, axis=2), g.size(x, 0), -1, WIDTH), 1, 0, count)


def subsampled(g, x):
    """A speech model's front end, with the mask that it works out for the shorter sequence."""
    turned = g.Transpose(x, perm=[0, 2, 1])
    y = g.conv(turned, g.weights(WIDTH, WIDTH, 3), strides=[2], pads=[1, 1])
    count = g.pick((g.size(x, 1) - 1) // 2 + 1, g.size(x, 1).scaled(0.5, "Ceil"))
    return g.Transpose(g.Mul(y, g.cast(g.arange(0, count), np.float32)), perm=[0, 2, 1])


def with_class_token(g, x):
    return g.Concat(g.expand(g.weights(1, 1, WIDTH), g.size(x, 0), -1, -1), x, axis=1)


def last_token(g, x):
    """Picked out of the flattened batch."""
    count = g.size(x, 1)
    rows = g.Add(g.Mul(g.arange(0, g.size(x, 0)), g.scalar(count)), g.scalar(count - 1))
    return g.Add(x, g.along("Unsqueeze", g.Gather(g.reshape(x, -1, WIDTH), rows), [1]))


def best_tokens(g, x):
    count = g.shape((g.size(x, 1) + 1) // 2)
    _, places = g.TopK(g.cut(x, 2, 0, 1), count, axis=1, outputs=2)
    return g.GatherElements(x, g.expand(places, -1, -1, g.size(x, 2)), axis=1)


def repeated(g, x):
    tiled = g.Tile(g.along("Unsqueeze", x, [2]), g.shape(1, 1, 2, 1))
    return g.reshape(tiled, g.size(x, 0), g.size(x, 1) * 2, WIDTH)


def assigned(g, x):
    """`x[:, 0] = 0`, which is traced as a scatter."""
    rows = g.reshape(g.arange(0, g.size(x, 0)), -1, 1)
    places = g.Concat(rows, g.full(g.Shape(rows), np.int64(g.pick(0, 1, -1))), axis=1)
    return g.ScatterND(x, places, g.full(g.shape(g.size(x, 0), WIDTH), np.float32(0)))


IDIOMS = [
    add_positions,
    assigned,
    best_tokens,
    counted_positions,
    feed_forward,
    in_chunks,
    last_token,
    repeated,
    self_attention,
    shifted,
    subsampled,
    with_class_token,
]
