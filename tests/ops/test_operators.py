"""Checks each rule and kernel against ONNX Runtime, over a sweep of shapes."""

import numpy as np
import pytest

from tests.formulas import holds
from tests.support.graphs import Oracle, ints, scalar, write_model

END = 2**63 - 1
X, XY = "float[a, b] x", "float[a, b] x, float[c, 3] z"
IMAGE = "float[1, 2, a, b] x, float[4, 2, 3, 2] w"
LENGTH = "s = Shape(x)\n" + scalar("zero", 0) + scalar("one", 1) + "n = Gather(s, zero)\n"
UNARY = "Neg Abs Relu Sigmoid Tanh Erf Sqrt Exp Log Reciprocal Floor Ceil Sin Cos IsNaN Identity"
REDUCTIONS = "ReduceMean ReduceSum ReduceMax ReduceMin"
BINARY = "Add Sub Mul Div Pow Max Min Sum Equal Greater GreaterOrEqual Less LessOrEqual"


def each(ops, operands):
    return "\n".join(f"y{op} = {op}({operands})" for op in ops.split())


# name: verdict, inputs, nodes, and the opset if it is not 18
CASES = {
    "unary": ("proved", X, each(UNARY, "x")),
    "binary": ("refuted", XY, each(BINARY, "x, z")),
    "variadic": ("refuted", "float[a] x, float[b, 1] z, float[c] w", "y = Max(x, z, w)"),
    "where": ("refuted", "bool[a, 1] m, float[b, 2] x, float[c] z", "y = Where(m, x, z)"),
    "logic": ("refuted", "bool[a] p, bool[b] q", each("And Or Xor", "p, q") + " y = Not(p)"),
    "cast": ("proved", X, "y = Cast<to = 7>(x) y2 = Cast<to = 9>(x) y3 = Cast<to = 11>(x)"),
    "reshape": ("refuted", X, ints("t", 2, -1, 3) + "y = Reshape(x, t)"),
    "reshape_zero": ("refuted", X, ints("t", 0, 2, 2) + "y = Reshape(x, t)"),
    "reshape_like": ("refuted", XY, "t = Shape(z) y = Reshape<allowzero = 1>(x, t)"),
    "reshape_computed": (
        "refuted",
        X,
        ints("k", 3, 0) + "s = Shape(x) t = Sub(s, k) y = Reshape(x, t)",
    ),
    "flatten": ("proved", X, "y = Flatten<axis = 0>(x) y2 = Flatten<axis = -1>(x) y3 = Size(x)"),
    "squeeze": ("refuted", X, ints("k", -1) + "y = Squeeze(x, k) y2 = Unsqueeze(x, k)"),
    "squeeze_11": ("refuted", X, "y = Squeeze<axes = [0]>(x) y2 = Unsqueeze<axes = [3, 0]>(x)", 11),
    "transpose": ("proved", "float[a, b, 2] x", "y = Transpose(x) y2 = Transpose<perm=[1,0,2]>(x)"),
    "expand": ("refuted", XY, "t = Shape(z) y = Expand(x, t)"),
    "concat": ("refuted", XY, "y = Concat<axis = -2>(x, z, x)"),
    "split_even": ("refuted", X, "y, y2, y3 = Split<axis = 1>(x)", 13),
    "split_count": ("refuted", X, "y, y2, y3 = Split<num_outputs = 3>(x)"),
    "split_empty_list": ("refuted", X, ints("k") + "y, y2 = Split(x, k)"),
    "split_sizes": ("refuted", X, ints("k", 1, 0, 2) + "y, y2, y3 = Split(x, k)"),
    "slice": (
        "proved",
        X,
        ints("s", -3, 1) + ints("e", END, -1) + ints("k", 1, 0) + ints("t", 2, 1)
        + "y = Slice(x, s, e, k, t)",
    ),
    "slice_back": (
        "proved",
        X,
        ints("s", -2, 4) + ints("e", -END, 0) + ints("k", 0, 1) + ints("t", -1, -2)
        + "y = Slice(x, s, e, k, t)",
    ),
    "slice_back_to_the_largest_end": (
        "proved",
        X,
        ints("s", -1) + ints("e", END) + ints("k", 0) + "y = Slice(x, s, e, k, s)",
    ),
    "slice_9": ("proved", X, "y = Slice<starts = [1], ends = [4], axes = [1]>(x)", 9),
    "fill": ("refuted", X, ints("k", 3) + "s = Shape(x) t = Sub(s, k) y = ConstantOfShape(t)"),
    "range": (
        "proved",
        X,
        LENGTH + scalar("down", -2) + "y = Range(one, n, one) y2 = Range(n, zero, down)",
    ),
    "shape_arithmetic": (
        "proved",
        X,
        ints("k", 4, 3) + ints("m", -2, 3) + "s = Shape(x) t = Sub(s, k)\n"
        + each("Div Mod Mul Max Min Less Equal", "t, m") + " y = Mod<fmod = 1>(t, m) y2 = Abs(t)",
    ),
    "narrowing_cast": (
        "refuted",
        X,
        ints("k", 50) + "s = Shape(x) t = Mul(s, k) u = Cast<to = 3>(t) v = Cast<to = 7>(u)"
        " y = ConstantOfShape(v)",
    ),
    "gather": ("guarded", X + ", int32[c, 2] i", "y = Gather<axis = 1>(x, i)"),
    "gather_constant": ("refuted", X, ints("i", -3, 1) + "y = Gather(x, i)"),
    "gather_range": ("refuted", XY, LENGTH + "i = Range(zero, n, one) y = Gather(z, i)"),
    "gather_scaled": (
        "refuted",
        XY,
        LENGTH + scalar("k", -2) + "r = Range(zero, n, one) i = Mul(r, k) y = Gather(z, i)",
    ),
    "gather_elements": ("refuted", X + ", int64[c, 3] i", "y = GatherElements<axis = 1>(x, i)"),
    "gather_nd": ("guarded", "float[a, b, 2] x, int64[c, 2] i", "y = GatherND(x, i)"),
    "gather_nd_diagonal": (
        "refuted",
        X,
        LENGTH + ints("k", 1) + "r = Range(zero, n, one) u = Unsqueeze(r, k)"
        " i = Concat<axis = 1>(u, u) y = GatherND(x, i)",
    ),
    "gather_nd_batch": ("guarded", X + ", int64[a, 3, 1] i", "y = GatherND<batch_dims = 1>(x, i)"),
    "scatter_elements": (
        "refuted",
        "float[a, 4] x, int64[b, 2] i, float[c, 2] u",
        'y = ScatterElements<axis = 1, reduction = "add">(x, i, u)',
    ),
    "scatter_nd": (
        "refuted",
        "float[3, a] x, int64[b, 1] i, float[c, 2] u",
        'y = ScatterND<reduction = "max">(x, i, u)',
    ),
    "matmul": ("refuted", "float[a, 2, b] x, float[c, 3, 2] z", "y = MatMul(x, z)"),
    "matmul_vector": (
        "refuted",
        "float[a] x, float[2, b, c] z",
        "y = MatMul(x, z) y2 = MatMul(z, x) y3 = MatMul(x, x)",
    ),
    "gemm": (
        "refuted",
        "float[a, 2] x, float[b, 3] z, float[c] w",
        "y = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0>(x, z, w)",
    ),
    "conv": ("refuted", IMAGE, "y = Conv<strides=[2,3], dilations=[2,1], pads=[1,0,0,0]>(x, w)"),
    "conv_same": ("proved", IMAGE, 'y = Conv<strides = [2, 3], auto_pad = "SAME_LOWER">(x, w)'),
    "conv_groups": (
        "refuted",
        "float[2, a, 5] x, float[b, 2, 2] w, float[b] z",
        "y = Conv<group = 2>(x, w, z)",
    ),
    "conv_transpose": (
        "refuted",
        "float[1, 4, a, b] x, float[4, 2, 3, 2] w",
        "y = ConvTranspose<strides=[2,2], pads=[2,0,2,1], output_padding=[1,0], group=2>(x, w)",
    ),
    "conv_transpose_same": (
        "proved",
        "float[1, 4, a, b] x, float[4, 2, 3, 2] w",
        'y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_UPPER">(x, w)',
    ),
    "max_pool": (
        "proved",
        "float[2, 2, a, b] x",
        "y, y2 = MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 1, 1, 1]>(x)"
        " y3 = GlobalAveragePool(x)",
    ),
    "max_pool_ceil": (
        "proved",
        "float[1, 1, a, b] x",
        "y = MaxPool<kernel_shape=[3,2], strides=[2,3], pads=[0,1,1,1], ceil_mode=1>(x)",
    ),
    "reduce": ("proved", X, ints("k", -1) + each(REDUCTIONS, "x, k")),
    "reduce_all": (
        "proved",
        X,
        "y = ReduceSum<keepdims = 0>(x) y2 = ReduceMax<noop_with_empty_axes = 1>(x)",
    ),
    "flags_other_than_one": (
        "proved",
        X,
        "y = ReduceSum<keepdims = 2, noop_with_empty_axes = 2>(x) y2 = ArgMax<keepdims = -1>(x)",
    ),
    "odd_ceil_mode": (
        "proved",
        "float[1, 1, a] x",
        "longer = Concat<axis = 2>(x, x, x)"
        " y = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 3>(longer)",
    ),
    "softmax": ("proved", "float[a, b, 2] x", "y = Softmax<axis = 1>(x) y2 = LogSoftmax(x)"),
    "softmax_11": ("proved", "float[a, b, 2] x", "y = Softmax(x)", 11),
    "layer_norm": ("refuted", "float[a, 3] x, float[b] w", "y, y2, y3 = LayerNormalization(x,w,w)"),
}  # fmt: skip


def spread(items, count):
    return items[:: max(1, len(items) // count)][:count] + items[-1:]


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, shapeproof, run, tmp_path):
    verdict, *source = CASES[name]
    model = write_model(tmp_path, *source)
    oracle = Oracle(model)
    _, report = shapeproof.check(model)
    assert (report["verdict"], report["contract"]["exact"]) == (verdict, True), report["findings"]

    working, failing = [], []
    for dims in oracle.shapes(range(1, 8)):
        expected = oracle.run(oracle.feeds(dims))
        assert holds(report["contract"]["requires"], dims) == (expected is not None), dims
        (failing if expected is None else working).append((dims, expected))
    for finding in report["findings"]:
        if finding["status"] == "refuted":
            assert oracle.run(oracle.feeds(finding["counterexample"]["dims"])) is None

    for checks in ("unproven", "all"):
        for dims, expected in spread(working, 3):
            result, outputs = run(model, oracle.feeds(dims), "--checks", checks)
            assert result.returncode == 0, (dims, result.stderr)
            for output, wanted in expected.items():
                np.testing.assert_allclose(
                    outputs[output], wanted, 1e-4, 1e-5, err_msg=f"{output} {dims}", strict=True
                )
        for dims, _ in spread(failing, 2):
            result, outputs = run(model, oracle.feeds(dims), "--checks", checks)
            assert (result.returncode, outputs) == (1, None), (dims, result.stderr)
