"""Products of bytes in each of their spellings, and what stays in bytes between them."""

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.support.fusion import Graph

DYNAMIC, COPY, CHAIN = "DynamicQuantizeLinear", "StridedCopy", "FusedElementwise"
PRODUCT, CONV = "QuantizedMatMul", "QuantizedConv"
QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
ROWS = [{"n": 7}, {"n": 1}, {"n": 0}, {"n": 140}]
IMAGES = [{"n": 2, "h": 13, "w": 18}, {"n": 1, "h": 5, "w": 5}, {"n": 0, "h": 7, "w": 7}]
BYTES = pytest.mark.parametrize("byte", [np.uint8, np.int8])


class Quantized(Graph):
    """Its scales are powers of two, so that floats are exact and no tie is rounded differently."""

    def __init__(self, byte=np.uint8):
        super().__init__()
        self.byte, self.least = byte, np.iinfo(byte).min

    def bytes(self, *shape):
        return (self.random.integers(0, 256, shape) + self.least).astype(self.byte)

    def scales(self, *shape):
        return 2.0 ** self.random.integers(-10, -8, shape)

    def code(self, scale=1 / 16, zero=120):
        return scale, self.byte(self.least + zero)

    def rounded(self, x, *code):
        return self.DequantizeLinear(self.QuantizeLinear(x, *self.code(*code)), *self.code(*code))

    def dequantized(self, *shape, axis):
        size = shape[axis]
        zeros = (self.random.integers(120, 136, size) + self.least).astype(self.byte)
        return self.DequantizeLinear(self.bytes(*shape), self.scales(size), zeros, axis=axis)

    def save(self, path, outputs):
        super().save(path, outputs)
        model = onnx.load(path)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        onnx.save(model, path)


@BYTES
@pytest.mark.parametrize("columns", [3, 40])
def test_dynamic_products_share_a_quantisation_and_take_their_epilogues(judge, byte, columns):
    g = Quantized(byte)
    x, residual = g.input(2, "n", 70), g.input(2, "n", columns)
    a, scale, zero = g.DynamicQuantizeLinear(x, outputs=3)
    weights = g.operand(g.bytes(70, columns))

    def product(*shape):
        sums = g.MatMulInteger(a, weights, zero, g.bytes(*shape))
        return g.Mul(g.Cast(sums, to=onnx.TensorProto.FLOAT), g.Mul(scale, g.scales(*shape)))

    first = g.Tanh(g.Add(g.Add(g.weights(columns), product(columns)), residual))
    judge(g, g.Relu(g.Add(first, product())), f"{DYNAMIC} {PRODUCT} {PRODUCT}", ROWS)


def test_a_scale_along_the_rows_is_not_taken(judge):
    g = Quantized()
    sums = g.MatMulInteger(g.QuantizeLinear(g.input(8, 8), *g.code()), g.bytes(8, 8))
    y = g.Mul(g.Cast(sums, to=onnx.TensorProto.FLOAT), g.scales(8, 1))
    judge(g, y, f"{QUANTIZE} MatMulInteger Cast {CHAIN}")


@BYTES
@pytest.mark.parametrize(("filters", "group"), [((20, 6, 3, 2), 1), ((6, 1, 3, 3), 6)])
def test_dynamic_convolution_takes_offsets_bias_and_residual(judge, byte, filters, group):
    g = Quantized(byte)
    a, scale, zero = g.DynamicQuantizeLinear(g.input("n", 6, "h", "w"), outputs=3)
    pads = [1, 1, 1, filters[3] - 2]
    sums = g.ConvInteger(a, g.bytes(*filters), zero, g.bytes(), group=group, pads=pads)
    sums = g.Add(sums, g.random.integers(-9999, 9999, (1, filters[0], 1, 1), np.int32))
    y = g.Mul(g.Cast(sums, to=onnx.TensorProto.FLOAT), g.Mul(scale, g.scales()))
    y = g.Add(g.Add(y, g.weights(filters[0], 1, 1)), g.input("n", filters[0], "h", "w"))
    judge(g, g.Sigmoid(y), f"{DYNAMIC} {CONV}", IMAGES)


@BYTES
def test_the_products_that_onnx_runtime_fuses_take_an_activation(judge, byte):
    g, ms = Quantized(byte), {"domain": "com.microsoft"}
    x, weights, scales = g.input("n", 9), g.bytes(9, 21), g.scales(21)
    first = g.Relu(g.DynamicQuantizeMatMul(x, weights, scales, g.bytes(21), g.weights(21), **ms))
    a = g.QuantizeLinear(x, *g.code())
    second = g.MatMulIntegerToFloat(a, weights, scales, 0.5, g.bytes(), g.bytes(), **ms)
    judge(g, g.Add(second, first), f"{PRODUCT} {QUANTIZE} {PRODUCT}", ROWS)


@BYTES
def test_pairs_around_products_leave_bytes_between_them(judge, byte):
    g = Quantized(byte)
    x = g.rounded(g.input("n", 37))
    x = g.rounded(g.Relu(g.Gemm(x, g.dequantized(24, 37, axis=0), g.scales(24), transB=1)))
    x = g.rounded(g.Reshape(x, [-1, 2, 12]))
    x = g.rounded(g.MatMul(x, g.dequantized(12, 19, axis=1)))
    y = g.MatMul(x, g.Transpose(g.dequantized(5, 19, axis=0), perm=[1, 0]))
    judge(g, y, f"{QUANTIZE} {PRODUCT} {PRODUCT} {PRODUCT}", ROWS)


@BYTES
@pytest.mark.parametrize("scale", [1 / 16, -1 / 16])
@pytest.mark.parametrize("bounds", [(-0.7, 1.3), (0.0, 99.0), (50.0, 60.0), (-60.0, -50.0)])
def test_a_residual_and_a_clamp_come_before_the_bytes(judge, byte, scale, bounds):
    g = Quantized(byte)
    y = g.MatMul(g.rounded(g.input("n", 9)), g.dequantized(9, 43, axis=1))
    y = g.QuantizeLinear(g.Clip(g.Add(y, g.input("n", 43)), *bounds), *g.code(scale))
    judge(g, y, f"{QUANTIZE} {PRODUCT}", ROWS)


def test_scales_along_the_depth_leave_a_product_in_floats(judge):
    g = Quantized()
    y = g.MatMul(g.rounded(g.input("n", 8)), g.dequantized(8, 8, axis=0))
    judge(g, y, f"{QUANTIZE} {DEQUANTIZE} PackedMatMul", ROWS)


def test_another_scale_is_not_passed_over(judge):
    g = Quantized()
    y = g.rounded(g.rounded(g.input("n", 8)), 1 / 4)
    judge(g, y, f"{QUANTIZE} {DEQUANTIZE} {QUANTIZE} {DEQUANTIZE}", ROWS)


@BYTES
def test_pairs_around_convolutions_leave_bytes_with_the_channels_last(judge, byte):
    g = Quantized(byte)
    x = g.rounded(g.input("n", 3, "h", "w"))
    x = g.rounded(g.Conv(x, g.dequantized(19, 3, 3, 3, axis=0), g.scales(19), pads=[1] * 4))
    x = g.rounded(g.MaxPool(x, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1]))
    y = g.Conv(x, g.dequantized(19, 1, 3, 3, axis=0), group=19, pads=[1] * 4)
    y = g.rounded(g.Add(x, g.rounded(g.Clip(y, 0.0, 0.75), 1 / 64, 0)), 1 / 8)
    y = g.rounded(g.Mul(y, x), 1 / 32)
    middle = f"{CONV} QuantizedMaxPool {CONV} QuantizedAdd QuantizedMul"
    judge(g, y, f"{QUANTIZE} {COPY} {middle} {DEQUANTIZE} {COPY}", IMAGES)


@BYTES
def test_wide_filters_of_three_by_three_give_bytes_and_reals(judge, byte):
    g = Quantized(byte)
    x = g.rounded(g.input("n", 16, "h", "w"))
    x = g.rounded(g.Relu(g.Conv(x, g.dequantized(32, 16, 3, 3, axis=0), pads=[1] * 4)), 1 / 8, 0)
    y = g.Conv(x, g.dequantized(5, 32, 3, 3, axis=0), g.scales(5), pads=[1] * 4)
    judge(g, g.Tanh(y), f"{QUANTIZE} {COPY} {CONV} {COPY} {CONV}", IMAGES)


@BYTES
def test_operators_of_bytes_keep_the_channels_last(judge, byte):
    g, ms = Quantized(byte), {"domain": "com.microsoft"}
    x, code = g.QuantizeLinear(g.input("n", 18, "w"), *g.code()), g.code()
    filters = g.bytes(18, 9, 3), g.scales(18), g.code(zero=128)[1]
    bias = np.arange(18, dtype=np.int32) * 99
    a = g.QLinearConv(x, *code, *filters, *code, bias, group=2, pads=[1, 1])
    b = g.QLinearSigmoid(a, *code, *g.code(1 / 256, 0), **ms)
    y = g.QLinearMul(a, *code, b, *g.code(1 / 256, 0), *code, **ms)
    steps = f"{QUANTIZE} {COPY} QuantizedLinearConv QLinearSigmoid QLinearMul {COPY}"
    judge(g, y, steps, [{"n": 2, "w": 33}, {"n": 1, "w": 1}])


def test_only_the_rows_that_are_gathered_are_dequantised(judge):
    g = Quantized()
    table = g.DequantizeLinear(g.bytes(9, 20), *g.code())
    y = g.Gather(table, g.ArgMax(g.input("n", 9), axis=1))
    judge(g, y, f"ArgMax Gather {DEQUANTIZE}", ROWS)
