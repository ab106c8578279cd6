"""Checks the rules of network layers against ONNX Runtime, over a sweep of shapes."""

import random

import numpy as np
import pytest

from tests.formulas import holds, shape_at
from tests.support.graphs import MS, Oracle, ints, scalar, write_model

MOST_POINTS = 700
IMAGE = "float[1, 2, a, b] x"
CELL = "float[a, 2, b] x, float[{0}, {1}, 3] w, float[{0}, {1}, c] r"
FUNCTIONS = (
    "Acos Acosh Asin Asinh Atan Atanh Celu Cosh Elu Gelu HardSigmoid HardSwish Hardmax LeakyRelu"
    " LpNormalization Mish Selu Shrink Sinh Softplus Softsign Tan ThresholdedRelu Dropout"
    " RandomNormalLike RandomUniformLike Bernoulli"
)
SCALES = "s = Constant<value = float {0.5}>() z = Constant<value = uint8 {1}>()\n"


def total(*tensors):
    """Names `t` the summed lengths of axis 1 or 2 of some tensors, and `last` one less."""
    nodes = [f"n{x} = Shape<start = {d}, end = {d + 1}>({x})" for x, d in tensors]
    (first, _), (second, _) = tensors
    nodes.append(f"n = Add(n{first}, n{second}) m = Sub(n, one)")
    return ints("one", 1) + "\n".join(nodes) + " t = Cast<to = 6>(n) last = Cast<to = 6>(m)\n"


# name: inputs, nodes, and the opset if it is not 18
CASES = {
    "functions": ("float[a, b] x", "\n".join(f"y{f} = {f}(x)" for f in FUNCTIONS.split()), 20),
    "prelu": ("float[2, a, b] x, float[c, 1] s", "y = PRelu(x, s)"),
    "rnn": (CELL.format(1, 2) + ", float[1, d] z", "y, y2 = RNN<hidden_size = 2>(x, w, r, z)"),
    "gru": (
        CELL.format(2, 6) + ", float[2, d, 2] h",
        'y, y2 = GRU<hidden_size = 2, direction = "bidirectional">(x, w, r, "", "", h)',
    ),
    "lstm": (
        CELL.format(1, 4) + ", int32[d] n, float[1, 2, 1] h, float[1, e] p",
        'y, y2, y3 = LSTM<hidden_size = 1, activations = ["Relu", "Tanh", "Tanh"]>'
        '(x, w, r, "", n, h, h, p)',
    ),
    "einsum": (
        "float[a, 2, b] x, float[c, d, 3] z", 'y = Einsum<equation = "bij, bjk -> bki">(x, z)',
    ),
    "einsum_implicit": (
        "float[a, b, c] x, float[d, 2, 3] z", 'y = Einsum<equation = "...ii,...kj">(x, z)',
    ),
    "det": ("float[2, a, b] x", "y = Det(x)"),
    "batch_norm": (
        "float[2, a, 3] x, float[b] s, float[c] m", "y = BatchNormalization(x, s, s, m, m)",
    ),
    "instance_norm": ("float[2, a, b] x, float[c] s", "y = InstanceNormalization(x, s, s)"),
    "group_norm": (
        "float[2, a, 3] x, float[b] s", "y = GroupNormalization<num_groups = 2>(x, s, s)", 21,
    ),
    "rms_norm": ("float[2, a, b] x, float[c, d] s", "y = RMSNormalization<axis = 1>(x, s)", 23),
    "early_norms": (
        "float[2, a, b] x, float[c] s",
        "y, y2, y3 = LayerNormalization(x, s, s) y4 = SimplifiedLayerNormalization(x, s)",
        13,
    ),
    "other_norms": (IMAGE, "y = LRN<size = 3>(x) y2 = MeanVarianceNormalization(x)"),
    "average_pool": (IMAGE, "y = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 0, 0]>(x)"),
    "average_pool_ceil": (
        IMAGE, "y = AveragePool<kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1>(x)", 19,
    ),
    "pools_same": (
        IMAGE,
        'y = AveragePool<kernel_shape = [3, 3], strides = [2, 3], auto_pad = "SAME_UPPER">(x)'
        " y2 = GlobalMaxPool(x) y3 = GlobalLpPool(x)",
    ),
    "lp_pool": (IMAGE, "y = LpPool<kernel_shape = [2, 2], dilations = [2, 1]>(x)"),
    "unpool": (
        IMAGE + ", int64[1, 2, c, 2] i",
        "y = MaxUnpool<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 0, 0, 1]>(x, i)",
    ),
    "roi_align": (
        "float[1, 2, 5, 5] x, float[a, b] r, int64[c] i", "y = RoiAlign<output_width = 3>(x, r, i)",
    ),
    "grid_sample": ("float[a, 2, 3, 3] x, float[b, c, 2, d] g", "y = GridSample(x, g)"),
    "affine_grid": (
        "float[a, 2, 3] t, float[a, 1, b, c] x", "s = Shape(x) y = AffineGrid(t, s)", 20,
    ),
    "col2im": (
        "float[1, a, b] x",
        ints("i", 3, 4) + ints("k", 2, 1) + "y = Col2Im<strides=[1,2]>(x, i, k)",
    ),
    "quantize": (
        "float[2, a] x, float[b] s, uint8[c] z",
        "y = QuantizeLinear(x, s, z) y2 = DequantizeLinear(y, s, z)"
        " y3, y4, y5 = DynamicQuantizeLinear(x)",
    ),
    "dequantize_blocks": (
        "int8[a, b] x, float[2, c] s", "y = DequantizeLinear<block_size = 2>(x, s)", 21,
    ),
    "matmul_integer": (
        "uint8[2, 3, a] x, uint8[2, b] w, uint8[c] p, uint8[d] q", "y = MatMulInteger(x, w, p, q)",
    ),
    "qlinear_matmul": (
        "uint8[3, a] x, uint8[2, b] w, float[c] t, uint8[d] q",
        SCALES + "y = QLinearMatMul(x, s, z, w, t, q, s, z)",
    ),
    "qlinear_conv": (
        "uint8[1, a, b, 4] x, uint8[3, 2, 3, 3] w, float[c] t, int32[d] u",
        SCALES + "y = QLinearConv(x, s, z, w, t, z, s, z, u) y2 = ConvInteger(x, w, z, z)",
    ),
    "attention": (
        "float[1, a, 2, 3] q, float[1, b, c, d] k, float[1, b, 3, 2] v",
        "y, y2, y3, y4 = Attention(q, k, v)",
        23,
    ),
    "attention_past": (
        "float[2, 2, a] q, float[2, 1, 2] k, float[2, 1, b, 2] p, float[c, d] m",
        "y, y2, y3 = Attention<q_num_heads = 2, kv_num_heads = 1>(q, k, k, m, p, p)",
        23,
    ),
    "rotary": (
        "float[1, 2, a, 4] x, float[b, c] t, int64[1, d] p", "y = RotaryEmbedding(x, t, t, p)", 23,
    ),
    "rotary_direct": (
        "float[2, a, b] x, float[c, d, 1] t",
        "y = RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 2>(x, t, t)",
        23,
    ),
    "dft": (
        "float[1, a, 2, b] x",
        scalar("n", 5) + "y = DFT(x) y2 = DFT<axis = 2, inverse = 1>(x, n) y3 = HannWindow(n)",
    ),
    "dft_onesided": ("float[2, a, 1] x", "y = DFT<onesided = 1>(x)", 20),
    "stft": ("float[2, a, 1] x, float[b] w", scalar("s", 2) + "y = STFT(x, s, w)"),
    "loss": (
        "float[2, a, 3] x, int64[2, 3] t, float[a] w",
        'y, y2 = SoftmaxCrossEntropyLoss<reduction = "none">(x, t, w)'
        " y3 = NegativeLogLikelihoodLoss<ignore_index = -100>(x, t)",
    ),
    "random": (
        "float[a, b] x", "y = Multinomial<sample_size = 3>(x) y2 = RandomNormal<shape = [2, 3]>()",
    ),
    "fused_gelus": (
        "float[2, a] x, float[b] z",
        f"y = {MS}BiasGelu(x, z) y2 = {MS}FastGelu(x, z) y3 = {MS}Gelu(x) y4 = {MS}QuickGelu(x)",
    ),
    "skip_norm": (
        "float[a, 2, 3] x, float[b, c, 3] s, float[d] g",
        f'y, "", "", y2 = {MS}SkipLayerNormalization(x, s, g, g, g)'
        f" y3 = {MS}SkipSimplifiedLayerNormalization(x, s, g)",
    ),
    "embed_norm": (
        "int32[2, a] i, float[5, 3] w, float[4, 3] p, float[3] g, int32[2, b] m",
        f'y, y2, y3 = {MS}EmbedLayerNormalization(i, "", w, p, "", g, g, m)',
    ),
    "fused_matmul": (
        "float[a, b, 2] x, float[c, 3, d] z",
        f"y = {MS}FusedMatMul<transA = 1, transBatchA = 1, transB = 1>(x, z)",
    ),
    "matmul_nbits": (
        "float[2, a, 16] x, uint8[b, 1, 8] w, float[c] s, uint8[d] z",
        f"y = {MS}MatMulNBits<K = 16, N = 3, bits = 4, block_size = 16>(x, w, s, z)",
    ),
    "fused_attention": (
        "float[2, a, b] x, float[3, 12] w, float[12] z, int32[2, c] m, float[2, 2, 2, d, 2] p",
        f"y, y2 = {MS}Attention<num_heads = 2>(x, w, z, m, p)",
    ),
    "multi_head": (
        "float[2, 3, a] q, float[2, b, 4] k, float[2, 2, 6] v, float[c, 1, 3, d] m",
        f'y = {MS}MultiHeadAttention<num_heads = 2>(q, k, v, "", "", m)',
    ),
    "multi_head_past": (
        "float[1, a, 4] q, float[1, 2, b, c] p, int32[1, d] m",
        f'y, y2, y3 = {MS}MultiHeadAttention<num_heads = 2>(q, q, q, "", m, "", p, p)',
    ),
    "group_query": (
        "float[1, a, 32] q, float[1, a, 16] k, float[1, b, c, 16] p, float[d, 8] r",
        total(("q", 1), ("p", 2))
        + f"y, y2, y3 = {MS}GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>"
        "(q, k, k, p, p, last, t, r, r)",
    ),
    "fused_rotary": (
        "float[2, a, 4] x, int64[b, c] p, float[d, 1] t", f"y = {MS}RotaryEmbedding(x, p, t, t)",
    ),
    "qlinear_arithmetic": (
        "uint8[a, b] x, uint8[c, 1, 3] w",
        SCALES + f"y = {MS}QLinearAdd(x, s, z, w, s, z, s, z)"
        f" y2 = {MS}QLinearMul(w, s, z, x, s, z, s, z)",
    ),
    "qlinear_where": (
        "bool[a, 1] m, uint8[b, 2] x, uint8[c] w",
        SCALES + f"y = {MS}QLinearWhere(m, x, s, z, w, s, z, s, z)",
    ),
    "qlinear_concat": (
        "uint8[a, b] x, uint8[c, 3] w",
        SCALES + f"y = {MS}QLinearConcat<axis = -2>(s, z, x, s, z, w, s, z, x, s, z)",
    ),
    "channels_last": (
        "uint8[2, a, b, c] x, uint8[4, 3, 3, 2] w",
        SCALES + f"y = {MS}QLinearConv<channels_last = 1, strides = [2, 1]>(x, s, z, w, s, z, s, z)"
        f" y2 = {MS}NhwcMaxPool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1>(x)"
        f" y3 = {MS}QLinearAveragePool<kernel_shape = [2, 1], channels_last = 1>(x, s, z, s, z)"
        f" y4 = {MS}QLinearGlobalAveragePool<channels_last = 1>(x, s, z, s, z)",
    ),
    "qgemm": (
        "uint8[2, a] x, uint8[b, 3] w, float[c] t, uint8[c] q, int32[d] u",
        SCALES + f"y = {MS}QGemm<transB = 1>(x, s, z, w, t, q, u, s, z)",
    ),
    "dynamic_matmul": (
        "float[a, 2, b] x, int8[c, 3, d] w, float[d] u",
        SCALES + f'y = {MS}DynamicQuantizeMatMul(x, w, s, "", u)',
    ),
    "quantized_attention": (
        "uint8[2, a, b] x, uint8[3, 12] w, float[12] u, int32[2, c] m, float[2, 2, 2, d, 2] p",
        SCALES + f"y, y2 = {MS}QAttention<num_heads = 2>(x, w, u, s, s, m, z, z, p)",
    ),
    "quantized_lstm": (
        "float[a, b, 3] x, int8[1, 3, 8] w, int8[1, 2, 8] r, float[1, c, 2] h, float[d] t,"
        " int8[d] q",
        f'y, y2 = {MS}DynamicQuantizeLSTM<hidden_size = 2>(x, w, r, "", "", h, "", "", t, q, t, q)',
    ),
    "quantized_gather": (
        "uint8[a, 16] w, int64[2, b] i, float[c, d] t",
        f"y = {MS}GatherBlockQuantized<block_size = 16>(w, i, t)",
    ),
    "fused_conv": (
        "float[1, a, b] x, float[2, 3, 2] w, float[1, 2, c] u",
        f'y = {MS}FusedConv<activation = "Relu">(x, w, "", u)',
    ),
}  # fmt: skip


# ONNX Runtime runs some shapes of these that the specification rules out.
STRICTER = {
    "prelu": "broadcasts the input to the slope",
    "lstm": "does not look at the weights' shapes",
    "group_norm": "broadcasts the scale",
    "average_pool": "lets the window exceed the input",
    "average_pool_ceil": "lets the window exceed the input",
    "lp_pool": "lets the window exceed the input",
    "channels_last": "lets the window exceed the input, and may then crash",
    "col2im": "counts neither channels nor blocks",
    "qlinear_conv": "does not look at the bias's shape",
    "attention_past": "does not count the mask's rows",
    "rotary_direct": "lets the heads leave features over",
    "skip_norm": "repeats a skip of any batch size",
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, shapeproof, tmp_path):
    model = write_model(tmp_path, *CASES[name], domain="com.microsoft")
    oracle = Oracle(model)
    _, report = shapeproof.check(model)
    assert report["verdict"] in ("proved", "guarded", "refuted"), report["findings"]

    points = list(oracle.shapes(range(1, 6)))
    random.Random(0).shuffle(points)
    allowed = [dims for dims in points if holds(report["contract"]["requires"], dims)]
    assert allowed
    for dims in allowed[:50] + points[:MOST_POINTS]:
        if name in STRICTER and dims not in allowed:
            continue
        expected = oracle.run(oracle.feeds(dims, integers=(0, 0)))
        assert (dims in allowed) == (expected is not None), (dims, report["contract"])
        for output in report["outputs"] if expected else ():
            assert shape_at(output["shape"], dims) == np.shape(expected[output["name"]]), dims


@pytest.mark.parametrize(
    "equation", ["ij", "ij,jk->il", "ij,jk->ii", "i..j,jk", "ijk,j", "...,...j"]
)
def test_a_malformed_equation_is_invalid(equation, shapeproof, tmp_path):
    model = write_model(tmp_path, "float[2, 2] x", f'y = Einsum<equation = "{equation}">(x, x)')
    _, report = shapeproof.check(model)
    assert (report["verdict"], report["findings"][0]["constraint"]) == (
        "invalid",
        "Einsum.equation",
    )
