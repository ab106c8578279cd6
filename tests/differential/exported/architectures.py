"""Small whole models, and chains of idioms. Each function adds its nodes and gives the outputs."""

import numpy as np

from tests.differential.exported import data_dependent, images, sequences
from tests.differential.exported.images import CHANNELS
from tests.differential.exported.sequences import HEAD, HEADS, POSITIONS, WIDTH


def chained(g, x, idioms):
    for idiom in g.rng.sample(idioms, g.pick(1, 1, 2, 3)):
        x = idiom(g, x)
    return [x]


def sequence_idioms(g):
    return chained(g, g.input(sequences.batch(g), sequences.length(g), WIDTH), sequences.IDIOMS)


def image_idioms(g):
    return chained(g, images.image(g), images.IDIOMS)


def mask_of(g, length):
    return g.input(sequences.batch(g), length, dtype=np.int64, low=0, high=1, declared=True)


def encoder(g):
    x = sequences.embedded(g, sequences.tokens(g))
    x = g.pick(sequences.add_positions, sequences.counted_positions)(g, x)
    x = sequences.self_attention(g, sequences.layer_norm(g, x), mask_of(g, "length"))
    x = sequences.feed_forward(g, x)
    return [x, g.Tanh(sequences.linear(g, g.Gather(x, 0, axis=1)))]


def decoder(g):
    """With a cache of keys and values, which the heads may share."""
    x, heads = sequences.embedded(g, sequences.tokens(g)), g.pick(1, HEADS)
    past = g.dim("past", g.pick(0, 2, 3), 0, g.pick(5, 5, POSITIONS, 512))
    caches = [g.input("batch", heads, past, HEAD) for _ in range(2)]
    start, is_rotary = g.size(caches[0], 2), g.chance(0.5)
    x = x if is_rotary else g.Add(x, sequences.positions(g, x, start))
    queries, keys, values = (
        sequences.split_heads(g, sequences.linear(g, x, width=count * HEAD), count)
        for count in (HEADS, heads, heads)
    )
    if is_rotary:
        queries, keys = (sequences.rotated(g, each, start) for each in (queries, keys))
    kept = [g.Concat(old, new, axis=-2) for old, new in zip(caches, (keys, values), strict=True)]
    seen = kept if heads == HEADS else [sequences.repeated_heads(g, each) for each in kept]
    masks = [sequences.causal_mask(g, g.size(x, 1), g.size(kept[0], 2))]
    if g.chance(0.4):
        total = g.dim("total", g.dims["past"].usual + g.dims["length"].usual, 1, 2 * POSITIONS)
        masks.append(sequences.padding_mask(g, mask_of(g, total), g.size(x, 1)))
    x = sequences.attend(g, x, queries, *seen, masks)
    return [sequences.linear(g, g.cut(x, 1, -1)), *kept]


def pyramid(g):
    levels = [images.conv(g, images.image(g))]
    for _ in range(g.pick(1, 2, 2, 3)):
        levels.append(images.halved(g, levels[-1]))
    return levels


def unet(g):
    *skips, x = pyramid(g)
    for skip in reversed(skips):
        x = images.conv(g, g.Concat(skip, images.enlarged_to(g, x, skip), axis=1), 2 * CHANNELS)
    return [x]


def feature_pyramid(g):
    *skips, x = pyramid(g)
    merged = [x]
    for skip in reversed(skips):
        merged.append(g.Add(skip, images.enlarged_to(g, merged[-1], skip)))
    boxes = [g.reshape(g.Transpose(y, perm=[0, 2, 3, 1]), g.size(y, 0), -1, 2) for y in merged]
    return [g.Concat(*boxes, axis=1)]


def vision_transformer(g):
    pixels, patch = images.image(g), 4
    filters = g.weights(WIDTH, CHANNELS, patch, patch)
    grid = g.conv(pixels, filters, strides=[patch] * 2, pads=[0] * 4)
    interpolates = g.chance(0.6)
    if interpolates:
        sides = (g.size(pixels, axis) // patch for axis in (2, 3))
        grid = g.Add(grid, images.resized(g, g.table(g.weights(1, WIDTH, 2, 2), 1), *sides))
    flat = g.Reshape(grid, g.Concat(g.cut(g.Shape(grid), 0, 0, 2), [-1], axis=0))
    x = sequences.with_class_token(g, g.Transpose(flat, perm=[0, 2, 1]))
    if not interpolates:
        rows, columns = (g.dims[name].usual // patch for name in g.inputs[pixels].shape[2:])
        x = g.Add(x, g.table(g.weights(1, rows * columns + 1, WIDTH), 1))
    x = sequences.self_attention(g, sequences.layer_norm(g, x))
    return [sequences.linear(g, g.Gather(x, 0, axis=1))]


def tagger(g):
    x = g.Transpose(sequences.embedded(g, sequences.tokens(g)), perm=[1, 0, 2])
    (op, gates), ways, hidden = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1)), g.pick(1, 2), 3
    weights = [g.weights(ways, gates * hidden, depth) for depth in (WIDTH, hidden)]
    lengths = None
    if g.chance(0.3):
        lengths = g.input("batch", dtype=np.int32, low=1, high=3, declared=True)
    state = g.expand(np.zeros((ways, 1, hidden), np.float32), ways, g.size(x, 1), hidden)
    how = {"hidden_size": hidden, "direction": "bidirectional" if ways == 2 else "forward"}
    y, last = g.add(op, x, *weights, None, lengths, state, outputs=2, **how)
    y = g.Reshape(g.Transpose(y, perm=[2, 0, 1, 3]), [0, 0, -1])
    return [g.LogSoftmax(sequences.linear(g, y, ways * hidden), axis=2), last]


MODELS = [encoder, decoder, decoder, unet, feature_pyramid, vision_transformer, tagger]
ARCHITECTURES = MODELS + data_dependent.MODELS + 4 * [sequence_idioms] + 3 * [image_idioms]
