"""Idioms on images. Those in IDIOMS take [batch, CHANNELS, height, width], and give the same."""

import numpy as np

from tests.differential.exported.sequences import batch

CHANNELS = 4
NO_FLOATS = np.zeros(0, np.float32)


def image(g):
    low, high = g.pick(1, 2, 4, 8), g.pick(12, 17, 4096)
    height = g.dim("height", 8, low, high)
    width = height if g.chance(0.2) else g.dim("width", g.pick(8, 12), low, high)
    return g.input(batch(g), CHANNELS, height, width)


def conv(g, x, depth=CHANNELS, count=CHANNELS, stride=1):
    return g.conv(x, g.weights(count, depth, 3, 3), strides=[stride] * 2, pads=[1] * 4)


def halved(g, x):
    if g.chance(0.5):
        return conv(g, x, stride=2)
    return g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=g.pick(0, 1))


def resized(g, x, height, width):
    sizes = g.Concat(g.cut(g.Shape(x), 0, 0, 2), g.shape(height, width), axis=0)
    unused = NO_FLOATS if g.opset < 13 else None
    return g.Resize(x, unused, unused, sizes, mode=g.pick("nearest", "linear"))


def scaled(g, x, factor):
    return g.Resize(x, NO_FLOATS, [1.0, 1.0, factor, factor], mode=g.pick("nearest", "linear"))


def interpolated(g, x):
    """By a factor, and by the size that the factor should give."""
    factor = g.pick(0.5, 1.5, 2.0, 0.7)
    by_size = resized(g, x, g.size(x, 2).scaled(factor), g.size(x, 3).scaled(factor))
    return g.Add(by_size, scaled(g, x, factor)) if g.chance(0.6) else by_size


def enlarged_to(g, x, skip):
    """The ways in which a decoder meets its skip connection. Some fit only even sizes."""
    way = g.pick("resize", "resize", "double", "pad", "crop")
    if way == "resize":
        return resized(g, x, g.size(skip, 2), g.size(skip, 3))
    if g.chance(0.5):
        x = scaled(g, x, 2.0)
    else:
        x = g.ConvTranspose(x, g.weights(CHANNELS, CHANNELS, 2, 2), strides=[2, 2])
    if way == "crop":
        return g.cut(g.cut(x, 2, 0, g.size(skip, 2)), 3, 0, g.size(skip, 3))
    if way == "pad":
        gaps = [g.size(skip, axis) - g.size(x, axis) for axis in (2, 3)]
        return g.pad(x, [0, 0, *(n // 2 for n in gaps)], [0, 0, *(n - n // 2 for n in gaps)])
    return x


def down_and_up(g, x):
    return g.Add(x, enlarged_to(g, halved(g, x), x))


def pixel_shuffled(g, x):
    wide = conv(g, x, count=4 * CHANNELS)
    if g.chance(0.3):
        return g.DepthToSpace(wide, blocksize=2, mode="CRD")
    height, width = g.size(wide, 2), g.size(wide, 3)
    blocks = g.Transpose(
        g.reshape(wide, -1, CHANNELS, 2, 2, height, width), perm=[0, 1, 4, 2, 5, 3]
    )
    return g.reshape(blocks, -1, CHANNELS, height * 2, width * 2)


def focused(g, x):
    """YOLO's first layer takes every second pixel, four times over."""
    parts = [
        g.cut(g.cut(x, 2, row, step=2), 3, column, step=2) for row in (0, 1) for column in (0, 1)
    ]
    return conv(g, g.Concat(*parts, axis=1), 4 * CHANNELS)


def in_windows(g, x):
    side, height, width = g.pick(2, 3, 4), g.size(x, 2), g.size(x, 3)
    extra = [(side - size % side) % side for size in (height, width)]
    padded = g.pad(x, [0] * 4, [0, 0, *extra], g.pick("constant", "constant", "reflect"))
    tall, wide = g.size(padded, 2), g.size(padded, 3)
    grid = g.reshape(padded, g.size(x, 0), CHANNELS, tall // side, side, wide // side, side)
    windows = g.reshape(g.Transpose(grid, perm=[0, 2, 4, 3, 5, 1]), -1, side * side, CHANNELS)
    mixed = g.MatMul(g.table(g.weights(side * side, side * side), 1), windows)
    grid = g.reshape(mixed, -1, tall // side, wide // side, side, side, CHANNELS)
    whole = g.reshape(g.Transpose(grid, perm=[0, 5, 1, 3, 2, 4]), -1, CHANNELS, tall, wide)
    return g.Add(x, g.cut(g.cut(whole, 2, 0, height), 3, 0, width))


def channels_shuffled(g, x):
    rows, channels, height, width = (g.size(x, axis) for axis in range(4))
    groups = g.Transpose(g.reshape(x, rows, 2, channels // 2, height, width), perm=[0, 2, 1, 3, 4])
    return g.reshape(groups, rows, -1, height, width)


def group_normed(g, x):
    normed = g.InstanceNormalization(g.Reshape(x, [0, 2, -1]), *g.weights(2, 2), epsilon=1e-2)
    return g.Reshape(normed, g.Shape(x))


def excited(g, x):
    gates = g.Gemm(g.Flatten(g.GlobalAveragePool(x), axis=1), *g.weights(2, CHANNELS, CHANNELS)[:1])
    gates = g.reshape(g.Sigmoid(gates), g.size(x, 0), g.size(x, 1), 1, 1)
    return g.Mul(x, g.Expand(gates, g.Shape(x)))


def with_grid(g, x):
    """A detector's meshgrid."""
    height, width = g.size(x, 2), g.size(x, 3)
    rows = g.expand(g.reshape(g.arange(0, height), -1, 1), height, width)
    columns = g.expand(g.reshape(g.arange(0, width), 1, -1), height, width)
    return g.Add(x, g.cast(g.Sub(rows, columns), np.float32))


def center_cropped(g, x):
    for axis in (2, 3):
        start = (g.size(x, axis) - 4) // 2
        x = g.cut(x, axis, start, start + 4)
    return g.Add(x, g.table(g.weights(4, 4), g.pick(0, 1)))


IDIOMS = [
    center_cropped,
    channels_shuffled,
    down_and_up,
    excited,
    focused,
    group_normed,
    in_windows,
    interpolated,
    pixel_shuffled,
    with_grid,
]
