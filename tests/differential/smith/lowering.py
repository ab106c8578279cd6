"""Writes NNSmith's operators as ONNX. They mean what PyTorch's do."""

import math
import re

import numpy as np

RENAMED = {"ReLU": "Relu", "LeakyReLU": "LeakyRelu", "GELU": "Gelu"}
PLAIN = """Abs Acos Add And Asin Atan Ceil Cos Div Equal Floor Gelu LeakyRelu MatMul Max Min Mul Neg
    Or Pow Relu Round Sigmoid Sin Sqrt Sub Tan Where Xor"""
WRITERS = {}


def writes(pattern):
    return lambda writer: WRITERS.setdefault(pattern, writer)


def lower(g, op, inputs):
    """Adds the nodes, and gives their result."""
    name = RENAMED.get(name := type(op).__name__, name)
    if name in PLAIN.split():
        return g.add(name, *inputs)
    writer = next(writer for pattern, writer in WRITERS.items() if re.fullmatch(pattern, name))
    return writer(g, name, op, *inputs)


def number(op, value):
    return np.array(value, op.input_like[0].dtype.numpy())


def sizes(g, op, x, wanted):
    """The list `wanted`, where a size that `x` has may be read from it, as a tracer would."""
    shape, unused, parts = g.Shape(x), dict(enumerate(op.input_like[0].shape)), []
    for size in wanted:
        axis = next((axis for axis, own in unused.items() if own == size), None)
        is_read = axis is not None and g.chance(0.8)
        parts.append(g.Gather(shape, [axis]) if is_read else [size])
        unused.pop(axis, None)
    return g.Concat(*parts, axis=0)


@writes("Greater|Less")
def comparison(g, name, op, *inputs):
    is_bool = number(op, 0).dtype == bool
    return g.add(name, *(g.cast(x, np.int32) if is_bool else x for x in inputs))


@writes("PReLU")
def prelu(g, name, op, x):
    return g.PRelu(x, 0.25)


@writes("Clip")
def clip(g, name, op, x):
    return g.Clip(x, number(op, -1), number(op, 1))


@writes("Log2")
def log2(g, name, op, x):
    return g.Div(g.Log(x), number(op, math.log(2)))


@writes("Softmax")
def softmax(g, name, op, x):
    return g.Softmax(x, axis=op.dim)


@writes("(Max|Avg)Pool2d")
def pool(g, name, op, x):
    window = {"kernel_shape": [op.kernel_h_size, op.kernel_w_size], "strides": [op.stride] * 2}
    if name == "MaxPool2d":
        return g.MaxPool(x, pads=[op.padding] * 4, **window)
    return g.AveragePool(x, pads=[op.padding] * 4, count_include_pad=1, **window)


@writes("Slice")
def cut(g, name, op, x):
    axis, region = op.extra_attrs["axis"], op.extra_attrs["region"]
    size, start, end = op.input_like[0].shape[axis], op.start, op.end
    start -= size if region == "left" else 0
    end -= size if region != "right" and end < size else 0
    return g.Slice(x, [start], [end], [axis], [op.step])


@writes(r"\w+Pad")
def pad(g, name, op, x):
    amounts = list(op.padding_list)  # In pairs, from the last axis back.
    amounts += [0] * (2 * op.input_like[0].ndims - len(amounts))
    mode = {"ConstPad": "constant", "ReplicatePad": "edge", "ReflectPad": "reflect"}[name]
    pads = amounts[-2::-2] + amounts[::-2]
    if mode == "constant":
        return g.Pad(x, pads, number(op, 0.5))
    # PyTorch pads and then crops. ONNX crops first, which may leave too little to repeat.
    padded = g.Pad(x, [max(each, 0) for each in pads], mode=mode)
    return g.Pad(padded, [min(each, 0) for each in pads]) if min(pads) < 0 else padded


@writes(r"ExpandLast\d")
def expand(g, name, op, x):
    return g.Expand(x, [op.expand_n] + [1] * (op.expand_last_dim - 1))


@writes("BatchNorm2d")
def batch_norm(g, name, op, x):
    gain, shift, mean, variance = g.weights(4, op.nfeat)
    return g.BatchNormalization(x, gain, shift, mean, variance + 1)


@writes("Conv1d|NCHWConv2d")
def convolution(g, name, op, x):
    if name == "Conv1d":
        kernel, dilations = [op.kernel_size], [op.dilation]
    else:
        kernel, dilations = [op.kernel_h_size, op.kernel_w_size], [op.dilation_h, op.dilation_w]
    filters, bias = g.weights(op.out_channels, op.in_channels, *kernel), g.weights(op.out_channels)
    strides, pads = [op.stride] * len(kernel), [op.padding] * 2 * len(kernel)
    return g.Conv(x, filters, bias, strides=strides, pads=pads, dilations=dilations)


@writes("Reshape")
def reshape(g, name, op, x):
    wanted = list(op.target_shape)
    if g.chance(0.6):
        wanted[g.rng.randrange(len(wanted))] = -1
    return g.Reshape(x, sizes(g, op, x, wanted))


@writes("Transpose")
def transpose(g, name, op, x):
    perm, a, b = list(range(op.input_like[0].ndims)), op.extra_attrs["dim0"], op.extra_attrs["dim1"]
    perm[a], perm[b] = b, a
    return g.Transpose(x, perm=perm)


@writes(r"\w+Interp")
def interpolation(g, name, op, x):
    wanted = g.Concat(g.Slice(g.Shape(x), [0], [2]), sizes(g, op, x, op.size), axis=0)
    mode = {"NearestInterp": "nearest", "BicubicInterp": "cubic"}.get(name, "linear")
    grid = "asymmetric" if mode == "nearest" else "half_pixel"
    how = {"mode": mode, "coordinate_transformation_mode": grid, "nearest_mode": "floor"}
    return g.Resize(x, None, None, wanted, **how)


@writes("Squeeze")
def squeeze(g, name, op, x):
    return g.along(name, x, [op.extra_attrs["reduce_dim"]])


@writes(r"Reduce\w+")
def reduction(g, name, op, x):
    return g.along(name, x, [op.extra_attrs["reduce_dim"]], keepdims=0)


@writes("ArgMin|ArgMax")
def position(g, name, op, x):
    return g.add(name, x, axis=op.extra_attrs["reduce_dim"], keepdims=0)


@writes("Tri[lu]")
def triangle(g, name, op, x):
    return g.Trilu(x, op.diagonal, upper=int(name == "Triu"))


@writes(r"Concat\d")
def concat(g, name, op, *inputs):
    return g.Concat(*inputs, axis=op.extra_attrs["axis"])


@writes(r"Cast\w+")
def cast(g, name, op, x):
    return g.cast(x, op.extra_attrs["to"].numpy())
