"""Runs a graph node by node in f64, and bounds how far a sound f32 run may be from each element.

A bound comes only from the terms that make its element, so a huge number elsewhere excuses nothing.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

ROUNDING, TINY, HUGE = 2.0**-23, 2.0**-125, 2.0**128 - 2.0**103
CURVE_ROUNDINGS, WINOGRAD_ROUNDINGS = 4, 64
STRETCH = 4096  # The most terms that a kernel may sum in f32.


@dataclass(frozen=True)
class Bounded:
    """An infinite error means that f32 has no one answer, as after an overflow."""

    value: np.ndarray
    error: np.ndarray
    roundings: float = 1  # Of a term that is added to it, since a fused sum may start from that.

    @property
    def size(self):
        return np.where(np.isfinite(self.value), np.abs(self.value), 0)

    @property
    def may_change_sign(self):
        return (np.abs(self.value) <= self.error) & (self.error > 0)

    def moved(self, move):
        return replace(self, value=move(self.value), error=move(self.error))


def exact(value):
    return Bounded(np.asarray(value, np.float64), np.zeros(np.shape(value)))


def rounded(value, error, terms=None, roundings=1):
    """`terms` is the sum of the sizes of what was added up."""
    terms = exact(value).size if terms is None else terms
    is_open = ~(terms + error < HUGE)
    error = np.where(np.isfinite(value), error + roundings * (ROUNDING * terms + TINY), 0)
    return Bounded(np.asarray(value), np.where(is_open, np.inf, error))


def add(a, b):
    roundings = max(a.roundings, b.roundings)
    result = rounded(a.value + b.value, a.error + b.error, a.size + b.size, roundings)
    return replace(result, roundings=roundings)


def subtract(a, b):
    return add(a, Bounded(-b.value, b.error))


def product(a, b, times=np.multiply, count=1):
    """`times` is linear in each operand, and sums `count` products."""
    error = times(a.size + a.error, b.error) + times(a.error, b.size)
    if np.isinf(a.value).any() or np.isinf(b.value).any():
        unsigned = times(1.0 * np.isinf(a.value), 1.0 * b.may_change_sign)
        unsigned = unsigned + times(1.0 * a.may_change_sign, 1.0 * np.isinf(b.value))
        error = np.where(unsigned > 0, np.inf, error)
    # A factor may be folded into the sum before it, whose error tells how large its terms were.
    error = np.where(error / ROUNDING < HUGE, error, np.inf)
    result = rounded(times(a.value, b.value), error, times(a.size, b.size), sum_roundings(count))
    return replace(result, roundings=max(a.roundings, b.roundings, sum_roundings(count)))


def sum_roundings(count):
    """Each is two half steps, and a partial sum is on average half of the whole."""
    return 2 + min(count, STRETCH) / 4


def matmul(a, b):
    return product(a, b, np.matmul, a.value.shape[-1])


def curve(x, function, floor=0.0):
    """Of a monotonic function. One that is made from a difference is exact only to `floor`."""
    value = function(x.value)
    ends = [np.abs(function(x.value + side * x.error) - value) for side in (-1, 1)]
    error = np.where(x.error > 0, np.maximum(*ends), 0)
    is_undefined = np.isnan(value) & ~x.may_change_sign
    error = np.where(np.isinf(x.error), np.inf, np.where(is_undefined, 0, error))
    return rounded(value, error + floor * ROUNDING, roundings=CURVE_ROUNDINGS)


def reciprocal(x):
    inverse = curve(x, np.reciprocal)
    return Bounded(inverse.value, np.where(x.may_change_sign, np.inf, inverse.error))


def root(x):
    return curve(x, np.sqrt)


def clip(x, low=None, high=None):
    low, high = (None if end is None else end.value for end in (low, high))
    return curve(x, lambda value: np.clip(value, low, high))


def erf(x):
    return curve(x, np.vectorize(math.erf, otypes=[float]), floor=2)


def tanh(x):
    return curve(x, np.tanh, floor=2)


def hard_sigmoid(x, alpha=0.2, beta=0.5):
    return clip(add(product(x, exact(alpha)), exact(beta)), exact(0), exact(1))


def power(x, exponent):
    square = product(x, x)
    return {2: square, 3: product(square, x)}[exponent.value.item()]


def gelu(x, approximate=b"none"):
    if approximate == b"none":
        gate = erf(product(x, exact(0.5**0.5)))
    else:
        inner = add(x, product(power(x, exact(3)), exact(0.044715)))
        gate = tanh(product(inner, exact((2 / math.pi) ** 0.5)))
    return product(product(x, exact(0.5)), add(gate, exact(1)))


def extreme(pick, a, b):
    return rounded(pick(a.value, b.value), np.maximum(a.error, b.error))


def total(x, axes, keepdims=True):
    summed = partial(np.sum, axis=axes, keepdims=keepdims)
    count = math.prod(x.value.shape[axis] for axis in axes)
    return rounded(summed(x.value), summed(x.error), summed(x.size), sum_roundings(count))


def mean(x, axes, keepdims=1):
    axes = tuple(axes)
    count = np.float64(math.prod(x.value.shape[axis] for axis in axes))
    return product(total(x, axes, bool(keepdims)), exact(1 / count))


def softmax(x, axis=-1):
    # Any shift gives the same result, so the peak counts as exact.
    peak = exact(x.value.max(axis, keepdims=True, initial=-np.inf))
    gaps = x.value - peak.value
    powers = curve(rounded(gaps, x.error, np.minimum(exact(gaps).size, HUGE / 2)), np.exp)
    return product(powers, reciprocal(total(powers, (axis,))))


def rms_norm(x, gain, axis=-1, epsilon=1e-5):
    spread = mean(product(x, x), range(axis, 0))
    return product(product(x, reciprocal(root(add(spread, exact(epsilon))))), gain)


def layer_norm(x, gain, shift=None, axis=-1, epsilon=1e-5):
    normed = rms_norm(subtract(x, mean(x, range(axis, 0))), gain, axis, epsilon)
    return add(normed, shift) if shift else normed


def per_channel(x, like):
    return x.moved(lambda array: array.reshape(-1, *[1] * (like.value.ndim - 2)))


def batch_norm(x, *parts, epsilon=1e-5):
    gain, shift, center, variance = (per_channel(part, x) for part in parts)
    factor = product(gain, reciprocal(root(add(variance, exact(epsilon)))))
    return add(product(subtract(x, center), factor), shift)


def windows(image, kernel, fill=0.0, strides=None, pads=None, dilations=None):
    """[batch, channel, place..., tap], with the taps of a window in one axis."""
    rank = len(kernel)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads = np.reshape(pads or [0] * 2 * rank, (2, rank)).T
    image = np.pad(image, [(0, 0), (0, 0), *pads], constant_values=fill)
    reach = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    view = sliding_window_view(image, reach, tuple(range(2, 2 + rank)))
    view = view[..., *(slice(None, None, step) for step in [*strides, *dilations])]
    return view.reshape(*view.shape[:-rank], math.prod(kernel))


def convolution(x, filters, bias=None, group=1, **window):
    count, depth, *kernel = filters.value.shape
    taps = depth * math.prod(kernel)

    def times(image, weights):
        seen = np.moveaxis(windows(image, kernel, **window), 1, -2)
        rows = seen.reshape(-1, group, taps).swapaxes(0, 1)
        sums = rows @ weights.reshape(group, -1, taps).swapaxes(1, 2)
        return np.moveaxis(sums.swapaxes(0, 1).reshape(*seen.shape[:-2], count), -1, 1)

    result = product(x, filters, times, taps)
    is_square = kernel == [3, 3] and count % 16 == depth % 16 == 0 and window["dilations"] == [1, 1]
    is_line = len(kernel) == 1 and kernel[0] >= 3 and kernel[0] % 4 != 2 and depth >= 16
    if group == 1 and (is_square or is_line):
        result = replace(result, error=result.error + winograd_error(x, filters, window))
    return add(result, per_channel(bias, x)) if bias else result


def winograd_error(x, filters, window):
    """It follows the window's energy, with each channel weighed by its largest weight."""
    count, depth, *kernel = filters.value.shape
    largest = filters.size.reshape(count, depth, -1).max(-1)
    reads = largest > 0
    is_pruned = (reads.any(1) != reads.all(1)).any()
    if is_pruned or set(window["strides"]) != {1}:
        return 0
    weighed = (x.size + x.error) * per_channel(exact(largest.max(0)), x).value
    pixels = windows((weighed**2).sum(1, keepdims=True), kernel, **window)
    if kernel[0] > 3:
        # The strongest may lie in every window of a tile, so it excuses nothing.
        pixels = np.sort(pixels)[..., :-1]
    return WINOGRAD_ROUNDINGS * ROUNDING * np.sqrt(pixels.sum(-1))


def max_pool(x, kernel_shape, **window):
    return x.moved(lambda array: windows(array, kernel_shape, -np.inf, **window).max(-1))


def average_pool(x, kernel_shape, count_include_pad=0, **window):
    sums = total(x.moved(lambda array: windows(array, kernel_shape, **window)), (-1,), False)
    counts = windows(np.ones_like(x.value), kernel_shape, count_include_pad, **window).sum(-1)
    return product(sums, exact(1 / counts))


def gemm(a, b, c, transB=0):
    return add(matmul(a, b.moved(np.transpose) if transB else b), c)


def where(condition, a, b):
    error = np.where(condition.value, a.error, b.error) + condition.error
    return Bounded(np.where(condition.value, a.value, b.value), error)


def reshape(x, sizes):
    sizes = [size or x.value.shape[axis] for axis, size in enumerate(sizes)]
    return x.moved(lambda array: array.reshape(sizes))


def cut(x, *bounds):
    (start,), (end,), (axis,), (step,) = bounds
    return x.moved(lambda array: array.swapaxes(0, axis)[start:end:step].swapaxes(0, axis))


def concat(*parts, axis):
    values, errors = zip(*((part.value, part.error) for part in parts), strict=True)
    return Bounded(np.concatenate(values, axis), np.concatenate(errors, axis))


OPERATORS = {
    "Abs": lambda x: Bounded(np.abs(x.value), x.error),
    "Add": add,
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "Clip": clip,
    "Concat": concat,
    "Conv": convolution,
    "Div": lambda a, b: product(a, reciprocal(b)),
    "Erf": erf,
    "Exp": lambda x: curve(x, np.exp),
    "Expand": lambda x, sizes: x.moved(lambda array: array * np.ones(sizes)),
    "Gelu": gelu,
    "Gemm": gemm,
    "GlobalAveragePool": lambda x: mean(x, range(2, x.value.ndim)),
    "HardSigmoid": hard_sigmoid,
    "HardSwish": lambda x: product(x, hard_sigmoid(x, 1 / 6)),
    "IsNaN": lambda x: Bounded(np.isnan(x.value), np.where(np.isinf(x.error), np.inf, 0)),
    "LayerNormalization": layer_norm,
    "MatMul": matmul,
    "Max": partial(extreme, np.maximum),
    "MaxPool": max_pool,
    "Min": partial(extreme, np.minimum),
    "Mul": product,
    "Neg": lambda x: Bounded(-x.value, x.error),
    "Pad": lambda x, pads: x.moved(lambda array: np.pad(array, np.reshape(pads, (2, -1)).T)),
    "Pow": power,
    "RMSNormalization": rms_norm,
    "Reciprocal": reciprocal,
    "ReduceMean": mean,
    "Relu": lambda x: clip(x, exact(0)),
    "Reshape": reshape,
    "Sigmoid": lambda x: curve(x, lambda value: 1 / (1 + np.exp(-value))),
    "Slice": cut,
    "Softmax": softmax,
    "Sqrt": root,
    "Sub": subtract,
    "Tanh": tanh,
    "Transpose": lambda x, perm: x.moved(lambda array: array.transpose(perm)),
    "Where": where,
}


@np.errstate(all="ignore")
def evaluate(nodes, feed):
    """Every value of the graph, by name."""
    known = {"": None} | {name: exact(array) for name, array in feed.items()}
    for node in nodes:
        if node.op_type == "Constant":
            array = numpy_helper.to_array(node.attribute[0].t)
            known[node.output[0]] = array.tolist() if array.dtype.kind == "i" else exact(array)
        else:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            operands = (known[name] for name in node.input)
            known[node.output[0]] = OPERATORS[node.op_type](*operands, **attributes)
    return known
