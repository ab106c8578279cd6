"""Checks the rules of operators that move, select and resize elements against ONNX Runtime."""

import pytest

from tests.formulas import holds, shape_at
from tests.support.graphs import Oracle, floats, ints, scalar, write_model

X, IMAGE = "float[a, b] x", "float[1, 2, a, b] x"
ZERO_ONE = scalar("zero", 0) + scalar("one", 1)
RANGE = "s = Shape(x)\n" + ZERO_ONE + "n = Gather(s, zero) r = Range(zero, n, one)\n"


def pad(mode, *pads):
    return ints("p", *pads) + f'y = Pad<mode = "{mode}">(x, p)'


def through_floats(steps):
    """`steps` turns `f`, the shape of x as floats, into `g`, the shape of the output."""
    return f"s = Shape(x) f = Cast<to = 1>(s) {steps} d = Cast<to = 7>(g) y = ConstantOfShape(d)"


# name: verdict, inputs, nodes, and the opset if it is not 18
SHAPES = {
    "pad": ("proved", X, pad("constant", 1, 0, 2, 3)),
    "pad_crop": ("refuted", X, pad("constant", -2, -3, -1, 1)),
    "pad_reflect": ("proved", "float[3, b] x", pad("reflect", 2, 0, 1, 0)),
    "pad_edge_crop": ("refuted", X, pad("edge", 2, 0, -3, -1)),
    "pad_wrap": ("proved", X, pad("wrap", 3, 0, 1, 2), 19),
    "pad_axes": ("proved", X, ints("p", 1, 2) + ints("k", -1) + 'y = Pad(x, p, "", k)'),
    "pad_10": ("proved", X, "y = Pad<pads = [1, 0, 0, 2], value = 1.0>(x)", 10),
    "center_crop": ("proved", X, ints("k", 3) + "y = CenterCropPad<axes = [-1]>(x, k)"),
    "tile": ("refuted", X, ints("k", 3, 0) + "s = Shape(x) r = Sub(s, k) y = Tile(x, r)"),
    "resize": ("proved", IMAGE, floats("k", 1, 1, 0.7, 2) + 'y = Resize(x, "", k)'),
    "resize_10": ("proved", IMAGE, floats("k", 1, 1, 1.1, 0.5) + "y = Resize(x, k)", 10),
    "resize_sizes": (
        "refuted",
        IMAGE,
        ints("k", 2, 1) + "s = Shape<start = 2>(x) d = Div(s, k)"
        ' y = Resize<axes = [3, 2], mode = "cubic">(x, "", "", d)',
    ),
    "resize_channels": (
        "refuted",
        "float[1, a, b, 3] x",
        ints("d", 1, 4, 5, 6) + 'y = Resize<mode = "linear">(x, "", "", d)',
    ),
    "resize_aspect": (
        "proved",
        "float[1, 1, 3, 7] x",
        ints("d", 5, 5)
        + 'y = Resize<axes = [2, 3], keep_aspect_ratio_policy = "not_larger">(x, "", "", d)'
        ' y2 = Resize<axes = [2, 3], keep_aspect_ratio_policy = "not_smaller">(x, "", "", d)',
    ),
    "upsample": ("proved", IMAGE, floats("k", 1, 1, 2, 1.5) + "y = Upsample(x, k)", 9),
    "upsample_7": ("proved", IMAGE, "y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)", 7),
    "space_to_depth": ("refuted", IMAGE, "y = SpaceToDepth<blocksize = 2>(x)"),
    "depth_to_space": ("refuted", "float[1, a, b, 3] x", "y = DepthToSpace<blocksize = 2>(x)"),
    "top_k": ("refuted", X, ints("k", 3) + "y, y2 = TopK<axis = 0>(x, k)"),
    "top_k_9": ("refuted", X, "y, y2 = TopK<k = 2>(x)", 9),
    "arg_max": ("proved", X, "y = ArgMax<keepdims = 0>(x) y2 = ArgMin<axis = -1>(x)"),
    "arg_max_empty": ("refuted", X, pad("constant", -1, 0, 0, 0) + " y2 = ArgMax(y)"),
    "one_hot": (
        "refuted",
        "int64[a, b] x",
        ZERO_ONE + floats("v", 0, 1) + "s = Shape(x) n = Gather(s, zero) d = Sub(n, one)"
        " y = OneHot<axis = -2>(x, d, v)",
    ),
    "same_shape": (
        "proved",
        X,
        ZERO_ONE + "y = CumSum(x, one) y2 = Trilu(x, one) y3 = EyeLike(x) y4 = Clip(x)"
        " y5 = Round(x) y6 = Sign(x) y7 = IsInf(x) y8 = CastLike(x, one) y9 = Mean(x, x)",
    ),
    "reductions": (
        "proved",
        X,
        ints("k", -1) + "y = ReduceProd(x, k) y2 = ReduceL1(x) y3 = ReduceL2<keepdims = 0>(x, k)"
        " y4 = ReduceLogSum(x) y5 = ReduceLogSumExp(x, k) y6 = ReduceSumSquare(x)",
    ),
    "bitwise": ("refuted", "int32[a] x, int32[b] z", "y = BitwiseAnd(x, z) y2 = BitwiseNot(x)"),
    "scatter": ("refuted", X + ", int64[2, 2] i, float[2, 2] u", "y = Scatter(x, i, u)", 9),
    "shape_reductions": (
        "proved",
        X,
        ZERO_ONE + ints("k", 2) + "s = Shape(x) t = Tile(s, k) c = CumSum<reverse = 1>(t, zero)"
        " p = ReduceProd(s) m = ReduceMin(c) u = ReduceSum(s) l = Clip(s, m, u)"
        " y = ConstantOfShape(c) d = Concat<axis = 0>(p, m, u, l) y2 = ConstantOfShape(d)",
    ),
    "edited_shape": (
        "proved",
        X,
        ints("i", -1) + ints("p", 1, 0) + ints("k", 2) + ints("j", 2, 0) + scalar("three", 3)
        + "s = Shape(x) t = Pad(s, p, three) u = ScatterElements(t, i, k) y = ConstantOfShape(u)"
        " e = GatherElements(t, j) y2 = ConstantOfShape(e) c = Unsqueeze(j, i)"
        " n = ScatterND(t, c, s) y3 = ConstantOfShape(n)"
        " g = GatherND(n, c) y4 = ConstantOfShape(g)",
    ),
    "float_product": ("proved", X, through_floats(floats("k", 0.7, 1.1) + "g = Mul(f, k)")),
    "float_quotient": (
        "proved", X, through_floats(floats("k", 3, 0.1) + "q = Div(f, k) g = Ceil(q)")
    ),
    "float_round_trip": (
        "proved",
        "float[1, 2] x",
        through_floats(floats("k", 41, 47) + "q = Div(f, k) p = Mul(q, k) g = Floor(p)"),
    ),
    "float_difference": (
        "refuted",
        X,
        through_floats(floats("k", 3.5, 2.5) + "q = Sub(f, k) g = Round(q)"),
    ),
    "float_range": (
        "proved",
        X,
        floats("k", 0.5) + floats("o", 0) + "s = Shape<end = 1>(x) f = Cast<to = 1>(s)"
        " y = Range(o, f, k)",
    ),
}  # fmt: skip

NONZERO = "p = NonZero(x) q = Transpose(p)\n" + ZERO_ONE
BUCKET = RANGE + scalar("e", 3) + floats("k", 3) + (
    "near = Less(r, e) f = Cast<to = 1>(r) q = Div(f, k) l = Log(q) w = Cast<to = 7>(l)"
    " far = Add(w, e) top = Min(far, e) "
)  # fmt: skip

# name: verdict, inputs, nodes
CONTENTS = {
    "nonzero_tuples": ("proved", X, NONZERO + "y = GatherND(x, q)"),
    "nonzero_row": ("proved", X, NONZERO + "i = Gather(p, one) y = Gather<axis = 1>(x, i)"),
    "nonzero_other_row": ("guarded", X, NONZERO + "i = Gather(p, one) y = Gather(x, i)"),
    "nonzero_column": (
        "proved", X, NONZERO + "i, j = Split<axis = 1, num_outputs = 2>(q) y = Gather(x, i)"
    ),
    "top_k": ("proved", X, ints("k", 1) + "v, i = TopK(x, k) y = GatherElements<axis = 1>(x, i)"),
    "arg_max": ("proved", X, "i = ArgMax(x) y = Gather(x, i)"),
    "arg_max_other_axis": ("guarded", X, "i = ArgMax(x) y = Gather<axis = 1>(x, i)"),
    "suppression": (
        "proved",
        "float[1, a, 4] x, float[1, 2, a] z",
        ints("k", 5) + scalar("c", 2) + "p = NonMaxSuppression(x, z, k) i = Gather<axis = 1>(p, c)"
        " y = Gather<axis = 1>(x, i)",
    ),
    "unique": ("proved", "float[a] x", "u, i, j = Unique(x) y = Gather(x, i) y2 = Gather(u, j)"),
    "clip": (
        "proved",
        X + ", int64[c] i",
        ZERO_ONE + "s = Shape<end = 1>(x) m = Sub(s, one) j = Clip(i, zero, m) y = Gather(x, j)",
    ),
    "clipped_nan": (
        "guarded",
        X,
        floats("k", 0) + "c = Clip(x, k, k) i = Cast<to = 7>(c) y = Gather(x, i)",
    ),
    "running_count": (
        "proved",
        "bool[a] m, float[a] x",
        ZERO_ONE + "c = Cast<to = 7>(m) i = CumSum<exclusive = 1>(c, zero) y = Gather(x, i)",
    ),
    "running_count_inclusive": (
        "guarded",
        "bool[a] m, float[a] x",
        ZERO_ONE + "c = Cast<to = 7>(m) i = CumSum(c, zero) y = Gather(x, i)",
    ),
    "wrapped_negatives": (
        "proved",
        X,
        RANGE + "d = Sub(r, one) m = Less(d, zero) w = Add(d, n) i = Where(m, w, d)"
        " y = Gather(x, i)",
    ),
    "bucket": ("proved", X + ", float[4] t", BUCKET + "i = Where(near, r, top) y = Gather(t, i)"),
    "bucket_of_log_zero": ("unknown", X + ", float[4] t", BUCKET + "y = Gather(t, top)"),
}  # fmt: skip


def check_small(shapeproof, model, oracle):
    """Sizes under 2^24 keep the printed formulas free of the rounding of large floats."""
    names = next(oracle.shapes([1]))
    return shapeproof.check(model, *(f"--dim={name}=1..4096" for name in names))[1]


@pytest.mark.parametrize("name", SHAPES)
def test_shapes_agree_with_onnx_runtime(name, shapeproof, tmp_path):
    verdict, *source = SHAPES[name]
    model = write_model(tmp_path, *source)
    oracle = Oracle(model)
    report = check_small(shapeproof, model, oracle)
    assert (report["verdict"], report["contract"]["exact"]) == (verdict, True), report["findings"]
    for dims in oracle.shapes([*range(1, 9), 10]):
        outputs = oracle.run(oracle.feeds(dims))
        assert holds(report["contract"]["requires"], dims) == (outputs is not None), dims
        if outputs is not None:
            shapes = {out["name"]: shape_at(out["shape"], dims) for out in report["outputs"]}
            assert shapes == {k: v.shape for k, v in outputs.items()}, dims


@pytest.mark.parametrize("name", CONTENTS)
def test_indices_are_proved_only_where_they_are_in_bounds(name, shapeproof, tmp_path):
    verdict, *source = CONTENTS[name]
    model = write_model(tmp_path, *source)
    _, report = shapeproof.check(model)
    assert report["verdict"] == verdict, report["findings"]
    oracle = Oracle(model)
    for dims in oracle.shapes([1, 2, 9]) if verdict == "proved" else []:
        assert oracle.run(oracle.feeds(dims, (-20, 20))) is not None, dims


@pytest.mark.parametrize(("step", "proved"), [("Floor", True), ("Ceil", False)])
def test_bounds_in_terms_of_dims_pass_through_floats(step, proved, shapeproof, tmp_path):
    body = RANGE + floats("k", 0.5) + "m = Add(n, n) p = Range(zero, m, one) f = Cast<to = 1>(p)"
    body += f" h = Mul(f, k) g = {step}(h) i = Cast<to = 7>(g) y = Gather(x, i)"
    model = write_model(tmp_path, X, body)
    oracle = Oracle(model)
    assert (check_small(shapeproof, model, oracle)["verdict"] == "proved") == proved
    assert (oracle.run(oracle.feeds({"a": 3, "b": 1})) is not None) == proved


def test_a_reflected_pad_must_be_shorter_than_its_axis(shapeproof, tmp_path):
    """ONNX Runtime 1.24 does not check this, and returns memory that it never wrote."""
    _, report = shapeproof.check(write_model(tmp_path, X, pad("reflect", 2, 0, 1, 0)))
    assert report["contract"]["requires"] == ["a >= 3"]


def test_sizes_above_2_to_the_24_lose_bits_in_floats(shapeproof, tmp_path):
    body = "s = Shape(x) f = Cast<to = 1>(s) d = Cast<to = 7>(f) y = Reshape(x, d)"
    model = write_model(tmp_path, "uint8[a] x", body)
    _, report = shapeproof.check(model, "--dim", f"a=..{2**31}")
    dims = report["findings"][0]["counterexample"]["dims"]
    assert dims == {"a": 2**24 + 1}
    oracle = Oracle(model)
    assert oracle.run(oracle.feeds(dims, (0, 0))) is None
