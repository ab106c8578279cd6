"""What the specification allows and ONNX Runtime fails on is proved with a warning."""

import pytest

from tests.support.graphs import MS, ints, write_model

X, IMAGE = "float[n, 3] x", "float[1, n, 4, 4] x"
HEADS = "float[1, 2, 4] x, float[1, 2, 3, 2] p"
CELL = "float[1, 1, 1] x, float[1, 3, 1] w"
YES = "yes = Constant<value = bool {1}>() "
ONE = "s = Constant<value = float {1}>() z = Constant<value = uint8 {0}>() "

# Each has the inputs and the nodes, and warns only if n may be 0.
IF_EMPTY = [
    ("TopK.empty_operand", X, ints("k", 1) + "y, i = TopK(x, k)"),
    ("OneHot.empty_operand", "int64[n] i, float[2] v", ints("k", 3) + "y = OneHot(i, k, v)"),
    ("LRN.empty_operand", IMAGE, "y = LRN<size = 3>(x)"),
    ("Unique.empty_operand", X, "y = Unique<axis = 1>(x)"),
    ("Conv.empty_operand", IMAGE + ", float[2, n, 1, 1] w", "y = Conv(x, w)"),
    ("ReduceSum.negative_axes", X, ints("k", -1) + "y = ReduceSum(x, k)"),
    ("ArgMax.negative_axes", X, "y = ArgMax<axis = -1>(x)"),
    ("ReduceSum.empty_operand", X, "y = ReduceSum<noop_with_empty_axes = 1>(x)"),
    ("ReduceMax.empty_operand", "bool[n] x", "y = ReduceMax(x)"),
    ("MatMul.empty_batch", "float[2, 3] x, float[n, 3, 2] w", "y = MatMul(x, w)"),
    ("MatMul.empty_batch", X + ", float[3] w", "y = MatMul(x, w)"),
    ("MatMul.empty_batch", "float[1, 2, n] x, float[4, n, 3] w", "y = MatMul(x, w)"),
    (
        "SoftmaxCrossEntropyLoss.empty_operand",
        X + ", int64[n] labels",
        "y = SoftmaxCrossEntropyLoss(x, labels)",
    ),
    ("Scan.nonempty", X, "y = Scan(x) <num_scan_inputs = 1, body = b (r) => (o) { o = Neg(r) }>"),
    (
        "Scan.nonempty",
        "float[3, n] x",
        "y = Scan(x) <num_scan_inputs = 1, body = b (r) => (o) { o = Neg(r) }>",
    ),
    (
        MS + "FusedMatMul.empty_operand",
        "float[n, 3, 2] x, float[3, 4] w",
        f"y = {MS}FusedMatMul<transA = 1>(x, w)",
    ),
    (
        "MatMulInteger.empty_operand",
        "uint8[3, n] x, uint8[2, n, 2] w, uint8[2, 1, 2] z",
        "y = MatMulInteger(x, w, , z)",
    ),
    (
        MS + "Attention.empty_operand",
        "float[1, n, 4] x, float[4, 12] w, float[12] b, float[2, 1, 2, 3, 2] p",
        f"y, next = {MS}Attention<num_heads = 2>(x, w, b, , p)",
    ),
    (
        MS + "QAttention.empty_operand",
        "uint8[n, 3, 4] x, uint8[4, 12] w, float[12] b",
        ONE + f"y = {MS}QAttention<num_heads = 2>(x, w, b, s, s)",
    ),
]


def loop(controls, again="Identity(go)", each="Neg(i)"):
    return YES + (
        f"count = Constant<value = int64 {{2}}>() y = Loop(count, yes) <body = b ({controls})"
        f" => (on, out) {{ on = {again} out = {each} }}>"
    )


def branch(otherwise):
    return YES + (
        "y = If(yes) <then_branch = t () => (p) { p = Neg(x) },"
        f" else_branch = e () => (q) {{ q = {otherwise} }}>"
    )


def quantized_convolution(zeros):
    constant = f"zeros = Constant<value = uint8[70] {{{', '.join(map(str, zeros))}}}>() "
    return ONE + constant + "y = QLinearConv(x, s, z, w, s, zeros, s, z)"


SIZES = ints("k", 1, 1, 3, 3)
CROP = 'y = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(x, {}, , k)'
EMBED = MS + "EmbedLayerNormalization(i, , w, w, , g, g)"

# Each has the inputs, nodes that warn, and nodes like them that do not.
ALWAYS = [
    ("Loop.control_rank", X, loop("int64[] i, bool go"), loop("int64 i, bool go")),
    ("Loop.control_rank", X, loop("int64 i, bool[1] go"), loop("int64 i, bool[] go")),
    (
        "Loop.control_rank",
        "bool[1] more",
        loop("int64 i, bool go", "And(go, more)", "Not(go)"),
        loop("int64 i, bool go", "And(go, more)"),
    ),
    ("If.skipped_body", X + ", float[4] z", branch("Add(x, z)"), branch("Add(x, x)")),
    (
        "Loop.skipped_body",
        X + ", float[4] z",
        *(
            YES + "count = Constant<value = int64 {0}>() y = Loop(count, yes, x) <body = b"
            f" (int64 i, bool go, v) => (on, out) {{ on = Identity(go) out = Add(v, {term}) }}>"
            for term in "zx"
        ),
    ),
    (
        "QLinearConv.equal_zero_points",
        "uint8[1, 1, 2, 2] x, uint8[70, 1, 1, 1] w",
        quantized_convolution(range(70)),
        quantized_convolution([5] * 70),
    ),
    (
        "ScatterND.empty_operand",
        X + ", int64[1, 0] none, int64[1, 1] one, float[1, n, 3] all, float[1, 3] row",
        "y = ScatterND(x, none, all)",
        "y = ScatterND(x, one, row)",
    ),
    (
        "Resize.cubic_integers",
        "uint8[1, 1, 4, 4] x",
        SIZES + 'y = Resize<mode = "cubic">(x, , , k)',
        SIZES + 'y = Resize<mode = "cubic", antialias = 1>(x, , , k)',
    ),
    (
        "Resize.roi_type",
        "float[1, 1, 4, 4] x, double[8] wide, float[8] roi",
        SIZES + CROP.format("wide"),
        SIZES + CROP.format("roi"),
    ),
    ("LRN.coefficients", IMAGE, *(f"y = LRN<size = 3, beta = {beta}>(x)" for beta in (0.0, 0.5))),
    ("GRU.clip", CELL, *(f"y = GRU<hidden_size = 1, clip = {c}>(x, w, w)" for c in (-1.0, 1e30))),
    (
        "RNN.activation_names",
        CELL,
        *(f'y = RNN<hidden_size = 1, activations = ["{a}"]>(x, x, x)' for a in ("tanh", "Tanh")),
    ),
    (
        "DequantizeLinear.float8_zero_point",
        "float8e4m3fn[2] x, float s",
        *(
            f"z = Constant<value = float8e4m3fn {{{bits}}}>() y = DequantizeLinear(x, s, z)"
            for bits in (56, 0)
        ),
    ),
    (
        MS + "SkipLayerNormalization.epsilon",
        "float[2, 4] x, float[4] g",
        *(f"y = {MS}SkipLayerNormalization<epsilon = {e}>(x, x, g)" for e in (-1e-12, 0.0)),
    ),
    ("Cast.saturate", X, *(f"y = Cast<to = {to}, saturate = 0>(x)" for to in (6, 17))),
    (
        "DequantizeLinear.type_of_scale",
        "uint8[2] x",
        *(ONE + f"y = DequantizeLinear<output_dtype = {to}>(x, s)" for to in (10, 1)),
    ),
    (
        MS + "MultiHeadAttention.both_presents",
        HEADS,
        *(
            f"{outputs} = {MS}MultiHeadAttention<num_heads = 2>(x, x, x, , , , p, p)"
            for outputs in ("y, k", "y, k, v")
        ),
    ),
    (
        MS + "SkipLayerNormalization.statistics",
        "float[2, 4] x, float[4] g",
        *(f"{outputs} = {MS}SkipLayerNormalization(x, x, g)" for outputs in ("y, mean", "y")),
    ),
    (
        MS + "EmbedLayerNormalization.mask_index",
        "int32[1, 2] i, float[5, 4] w, float[4] g",
        "y = " + EMBED,
        "y, index = " + EMBED,
    ),
    (
        MS + "QLinearSigmoid.last_zero_point",
        "uint8[2] x, float s, uint8 z",
        *(f"y = {MS}QLinearSigmoid(x, s, z, s{last})" for last in ("", ", z")),
    ),
    (
        MS + "QLinearGlobalAveragePool.image_size",
        "uint8[1, 1, 4096, 4096] x, uint8[1, 1, 4096, 4095] less, float s, uint8 z",
        *(f"y = {MS}QLinearGlobalAveragePool({x}, s, z, s, z)" for x in ("x", "less")),
    ),
    (
        MS + "DynamicQuantizeMatMul.scaled_bias",
        "float[3, 4] x, uint8[4, 2] w, float[3, 1] rows, float[2] b",
        *(f"y = {MS}DynamicQuantizeMatMul(x, w, {scale}, , b)" for scale in ("rows", "b")),
    ),
    (
        MS + "GatherBlockQuantized.whole_bytes",
        "uint8[3, 8] w, float[3, 1] s, uint8[3, 1] z",
        *(
            ints("i", 2) + f"y = {MS}GatherBlockQuantized<block_size = 16, bits = {n}>(w, i, s, z)"
            for n in (4, 8)
        ),
    ),
]


@pytest.fixture
def warnings(shapeproof, tmp_path):
    def check(inputs, body, *words):
        model = write_model(tmp_path, inputs, body, 23, "com.microsoft")
        _, report = shapeproof.check(model, *words)
        assert report["verdict"] in ("proved", "guarded"), report["findings"]
        return [each["constraint"] for each in report["findings"] if each["status"] == "warning"]

    return check


@pytest.mark.parametrize(("constraint", "inputs", "body"), IF_EMPTY, ids=[c[0] for c in IF_EMPTY])
def test_an_operand_that_may_be_empty(constraint, inputs, body, warnings):
    assert warnings(inputs, body, "--dim", "n=0..9") == [constraint]
    assert warnings(inputs, body) == []


@pytest.mark.parametrize(
    ("constraint", "inputs", "odd", "usual"), ALWAYS, ids=[c[0] for c in ALWAYS]
)
def test_a_form_that_onnx_runtime_lacks(constraint, inputs, odd, usual, warnings):
    assert warnings(inputs, odd) == [constraint]
    assert warnings(inputs, usual) == []


def test_bounds_of_an_old_clip(shapeproof, tmp_path):
    for low, found in [(2.0, ["Clip.ordered"]), (-3e38, [])]:
        model = write_model(tmp_path, X, f"y = Clip<min = {low}, max = 1.0>(x)", 10)
        assert [each["constraint"] for each in shapeproof.check(model)[1]["findings"]] == found
