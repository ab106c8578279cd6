"""Checks the kernels of ONNX Runtime's quantised operators, and the files that its tools write."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization

from tests.support.graphs import LEVELS, MS, Oracle, ints, write_model

FUNCTIONS = "Elu HardSigmoid LeakyRelu Relu ScaledTanh Selu Sigmoid Softplus Softsign Tanh"
COEFFICIENTS = "activation_alpha = 0.3, activation_beta = 0.6, activation_gamma = 1.5"
SCALES = {"s": 0.0213, "t": 0.0371, "o": 0.0577, "wide": 1.713, "unit": 1 / 256}
CONSTANTS = "".join(f"{k} = Constant<value = float {{{v}}}>()\n" for k, v in SCALES.items())
LSTM = 'DynamicQuantizeLSTM<hidden_size = 13, direction = "bidirectional">'

# name: inputs, and nodes. A `byte`, and each zero point, is tried as uint8 and as int8.
CASES = {
    "elementwise": (
        "byte[3, 5, 37] a, byte[3, 5, 37] b, byte[5, 1] c, bool[3, 1, 37] m",
        [
            "QLinearAdd(a, s, z, b, t, q, o, z)",
            "QLinearAdd(c, s, z, b, t, q, o)",
            "QLinearMul(a, s, z, c, t, q, o, q)",
            'QLinearSigmoid(a, s, "", unit, z)',
            "QLinearLeakyRelu<alpha = 0.2>(a, s, z, t, q)",
            "QLinearWhere(m, a, s, z, c, t, q, o, z)",
            "QLinearConcat<axis = 1>(o, z, a, s, q, b, o, z)",
            "QLinearSoftmax<opset = 13, axis = 1>(a, s, z, unit, least)",
            "QLinearSoftmax<opset = 11, axis = 1>(a, t, z, unit, least)",
        ],
    ),
    "pools": (
        "byte[2, 5, 7, 9] x",
        [
            f"{op}<channels_last = {last}{more}>(x, s, z, t, q)"
            for last in "01"
            for op, more in [
                ("QLinearGlobalAveragePool", ""),
                ("QLinearAveragePool", ", kernel_shape = [3, 2], pads = [1, 0, 2, 1]"),
                (
                    "QLinearAveragePool",
                    ", kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1,"
                    " count_include_pad = 1",
                ),
            ]
        ]
        + ["NhwcMaxPool<kernel_shape = [3, 2], dilations = [1, 2], pads = [1, 1, 0, 1]>(x)"],
    ),
    "convolution": (
        "byte[2, 9, 8, 6] x, byte[10, 3, 3, 2] w, float[10] scales, int32[10] b",
        ["QLinearConv<channels_last = 1, group = 2, pads = [1, 0, 2, 1]>"
         "(x, wide, z, w, scales, none, wide, z, b)"],
    ),
    "gemm": (
        "byte[29, 45] a, byte[45, 29] at, byte[45, 53] w, byte[53, 45] wt, float[53] scales,"
        " byte[53] zeros, int32[53] b, int32[29, 1] c",
        [
            "QGemm<transB = 1>(a, t, z, wt, scales, zeros, b, o, q)",
            "QGemm<transA = 1, alpha = 0.5>(at, s, z, w, t, q, c)",
        ],
    ),
    "products": (
        "float[2, 29, 45] x, byte[2, 29, 45] a, byte[45, 53] w, byte[2, 45, 53] ws, float[53] b,"
        " float[53] scales, float[2, 1, 53] batch_scales, float[29, 1] row_scales, byte[53] zeros",
        [
            "DynamicQuantizeMatMul(x, w, scales, zeros, b)",
            "DynamicQuantizeMatMul(x, ws, batch_scales)",
            "MatMulIntegerToFloat(a, w, s, scales, z, zeros, b)",
            "MatMulIntegerToFloat(a, w, scales, s, z, q, b)",
            "MatMulIntegerToFloat(a, w, row_scales, scales, z)",
        ],
    ),
    "attention": (
        "uint8[2, 3, 7] x, byte[7, 60] w, float[60] b, float[60] scales, byte[60] zeros,"
        " int32[2, 3] m, uint8 middle",
        ["QAttention<num_heads = 2, unidirectional = 1>(x, w, b, s, s)",
         "QAttention<num_heads = 4>(x, w, b, s, scales, m, middle, zeros)"],
    ),
    "lstm": (
        "float[4, 3, 11] x, byte[2, 11, 52] w, byte[2, 13, 52] r, float[2, 104] b,"
        " float[2, 3, 13] h, float[2] scales, byte[2] zeros, float[2, 52] unit_scales,"
        " byte[2, 52] nothing",
        [f'{LSTM}(x, w, r, b, "", h, h, "", scales, zeros, scales, zeros)',
         f'{LSTM}(x, w, r, "", "", "", "", "", unit_scales, nothing, unit_scales, nothing)'],
    ),
    "embedding": (
        "int32[2, 3] i, int32[2, 3] j, byte[4, 9] w, byte[5, 9] p, byte[9] g, byte[9] b",
        ["QEmbedLayerNormalization(i, j, w, p, p, g, b, j, s, t, o, s, t, z, q, z, q, z)",
         'QEmbedLayerNormalization(i, "", w, p, "", g, b, "", s, t, "", s, t, z, q, "", q, z)'],
    ),
    "four_bits": (
        "float[7, 21] x, uint8[305] w, float[39] scales",
        [f"MatMulBnb4<K = 21, N = 29, block_size = 16, quant_type = {k}>(x, w, scales)"
         for k in "01"],
    ),
    "gather": (
        "uint8[4, 3, 28] w, int64[2, 5] i, float[4, 3, 4] scales, uint8[4, 3, 2] zeros,"
        " float[4, 3, 2] byte_scales",
        [f"GatherBlockQuantized<block_size = 16, quantize_axis = 2, bits = {bits}>(w, i, {more})"
         for bits, more in [(4, "scales"), (4, "scales, zeros"), (8, "byte_scales, zeros")]],
    ),
    "activated": (
        "float[2, 3, 7] x, float[4, 3, 2] w, float[4] b, float[2, 4, 6] u, float[5, 4] a",
        [f'FusedGemm<transB = 1, activation = "{name}", {COEFFICIENTS}>(a, a)'
         for name in [*FUNCTIONS.split(), "ThresholdedRelu"]]
        + [f'FusedConv<activation = "{name}", activation_params = [{numbers}]>(x, w, b{more})'
           for name, numbers in [("Clip", "-0.5, 1.0"), ("HardSigmoid", "0.2, 0.4"),
                                 ("LeakyRelu", "0.1")] for more in ("", ", u")],
    ),
}  # fmt: skip


def feed_for(name, like, random):
    if "scales" in name:
        return random.uniform(0.001, 0.004, like.shape).astype(like.dtype)
    if name == "nothing":
        return np.zeros_like(like)
    if like.dtype.kind not in "iu" or like.itemsize > 1:
        return like
    # With weights of 7 bits, ONNX Runtime's 16-bit sums do not saturate.
    low, high = (-64, 64) if like.dtype == np.int8 else (0, 256)
    return random.integers(low, high, like.shape).astype(like.dtype)


def assert_agree(actual, expected):
    """Bytes may be one step off, where a tie is rounded the other way."""
    for name, wanted in expected.items():
        if wanted.itemsize == 1:
            assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), name
            steps = np.abs(actual[name].astype(int) - wanted)
            assert steps.max() <= 1, name
            assert steps.mean() < 0.02, name
            assert len(np.unique(wanted)) > 2, name
        else:
            np.testing.assert_allclose(actual[name], wanted, 1e-3, 1e-3, err_msg=name, strict=True)


@pytest.mark.parametrize("byte", ["uint8", "int8"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, byte, run, tmp_path):
    inputs, nodes = CASES[name]
    least = np.iinfo(byte).min
    zeros = {"z": least + 121, "q": least + 134, "none": least + 128, "least": least}
    body = CONSTANTS + "".join(
        f"{k} = Constant<value = {byte} {{{v}}}>() " for k, v in zeros.items()
    )
    for i, node in enumerate(nodes):
        outputs = f"y{i}, y{i}_mask" if node.startswith("QEmbed") else f"y{i}"
        body += f"{outputs} = {MS}{node}\n"
    model = write_model(tmp_path, inputs.replace("byte[", f"{byte}["), body, domain="com.microsoft")
    oracle, random = Oracle(model), np.random.default_rng(0)
    feeds = {k: feed_for(k, x, random) for k, x in oracle.feeds({}, integers=(0, 3)).items()}
    result, actual = run(model, feeds)
    assert result.returncode == 0, result.stderr
    assert_agree(actual, oracle.run(feeds))


@pytest.mark.parametrize("nibble", ["INT4", "UINT4"])
@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (1, 1), (2, 0)])
def test_a_gather_of_nibbles_along_any_axis(nibble, gathered, blocked, run, tmp_path):
    random, shape = np.random.default_rng(0), [19, 35, 5]
    blocks = [-(-size // 16) if axis == blocked else size for axis, size in enumerate(shape)]
    axes = f"gather_axis = {gathered}, quantize_axis = {blocked}"
    node = f"GatherBlockQuantized<block_size = 16, {axes}>"
    body = ints("i", 4, -5, 2) + f"y = {MS}{node}(w, i, s, z) y2 = {MS}{node}(w, i, s)"
    path = write_model(tmp_path, f"float{blocks} s", body, 21, "com.microsoft")
    model, dtype = (
        onnx.load(path),
        helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, nibble)),
    )
    for name, dims in ("w", shape), ("z", blocks):
        codes = random.integers(0, 16, dims) - 8 * (nibble == "INT4")
        model.graph.initializer.append(numpy_helper.from_array(codes.astype(dtype), name))
    onnx.save(model, path)
    oracle = Oracle(path)
    assert_agree(run(path, oracle.feeds({}))[1], oracle.run(oracle.feeds({})))


def test_sums_of_the_largest_bytes_do_not_saturate(run, tmp_path):
    body = f"s = Constant<value = float {{1.0}}>() y = {MS}MatMulIntegerToFloat(a, b, s, s)"
    model = write_model(tmp_path, "uint8[1, 64] a, int8[64, 1] b", body, domain="com.microsoft")
    feeds = {"a": np.full((1, 64), 255, np.uint8), "b": np.full((64, 1), -128, np.int8)}
    assert run(model, feeds)[1]["y"].item() == -255 * 128 * 64


NETWORK = """
    c = Conv<pads = [1, 1, 1, 1]>(x, first) r = Relu(c) d = Conv(r, second) l = LeakyRelu(d)
    g = Sigmoid(l) m = Mul(g, r) a = Add(m, r) p = MaxPool<kernel_shape = [2, 2]>(a)
    v = AveragePool<kernel_shape = [2, 2]>(a) j = Concat<axis = 1>(p, v) e = GlobalAveragePool(j)
    f = Flatten(e) h = Gemm<transB = 1>(f, hidden, bias) t = Relu(h) o = MatMul(t, last)
    y = Softmax(o)
"""
WEIGHTS = {"first": (8, 3, 3, 3), "second": (8, 8, 1, 1), "hidden": (6, 16), "bias": (6,)}


class Images(quantization.CalibrationDataReader):
    def __init__(self, images):
        self.left = [{"x": images}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize(
    ("tool", "written"),
    [
        ("float", {"FusedConv", "FusedGemm"}),
        ("dynamic", {"DynamicQuantizeMatMul"}),
        ("QOperator", {"QGemm", "QLinearAdd", "QLinearConcat", "QLinearSoftmax"}),
        ("QDQ", {"QLinearAveragePool", "QLinearConv", "QLinearMul", "QLinearSigmoid"}),
    ],
)
def test_what_onnx_runtime_quantises_and_saves(tool, written, shapeproof, run, tmp_path):
    random, path = np.random.default_rng(0), write_model(tmp_path, "float[n, 3, h, 8] x", NETWORK)
    model, images = onnx.load(path), random.standard_normal((2, 3, 6, 8), np.float32)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None))
    for name, shape in (WEIGHTS | {"last": (6, 4)}).items():
        weights = random.standard_normal(shape, np.float32) / 3
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path)
    unsigned = {"weight_type": quantization.QuantType.QUInt8}
    if tool == "dynamic":
        quantization.quantize_dynamic(path, path, **unsigned)
    elif tool != "float":
        form, unsigned["activation_type"] = quantization.QuantFormat[tool], unsigned["weight_type"]
        quantization.quantize_static(path, path, Images(images), form, **unsigned)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = LEVELS.ORT_ENABLE_ALL
    options.optimized_model_filepath = str(saved := tmp_path / "saved.onnx")
    # That one lays out floats for the CPU at hand, with operators that have no rule.
    onnxruntime.InferenceSession(path, options, disabled_optimizers={"NchwcTransformer"})
    assert written <= {node.op_type for node in onnx.load(saved).graph.node if node.domain}

    assert shapeproof.check(saved)[1]["contract"]["requires"] == ["h >= 2"]
    assert shapeproof.check(saved, "--dim", "h=2..")[1]["verdict"] == "proved"
    expected = Oracle(saved).run({"x": images})["y"]
    np.testing.assert_allclose(run(saved, {"x": images})[1]["y"], expected, atol=0.02)
