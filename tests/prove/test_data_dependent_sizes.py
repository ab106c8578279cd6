"""A size that contents decide is a symbol, and keeps its relations to the sizes made from it."""

import numpy as np
import pytest

from tests.support.graphs import Oracle, floats, ints, scalar, write_model

CONSTANTS = scalar("zero", 0) + scalar("one", 1) + ints("first", 0) + ints("four", 4)


def checks(report):
    return [each["constraint"] for each in report["findings"] if each["status"] != "warning"]


@pytest.mark.parametrize(
    "again",
    [
        "again = Unsqueeze(total, first)",
        "narrow = Cast<to = 6>(total) wide = Cast<to = 7>(narrow) again = Unsqueeze(wide, first)",
        "real = Cast<to = 1>(total) whole = Cast<to = 7>(real) again = Unsqueeze(whole, first)",
        "sum = ReduceSum<keepdims = 0>(durations) again = Unsqueeze(sum, first)",
    ],
)
def test_one_length_has_one_symbol(again, shapeproof, assert_matches_onnx_runtime, tmp_path):
    body = f"""total = ReduceSum<keepdims = 0>(durations) {again}
        shape = Concat<axis = 0>(four, again) frames = ConstantOfShape(shape)
        places = Range(zero, total, one) ramp = Cast<to = 1>(places) y = Add(frames, ramp)"""
    model = write_model(tmp_path, "int64[n] durations", CONSTANTS + body)
    flags = ["--dim", "n=1..500", "--values", "durations=0..9"]
    assert shapeproof.check(model, *flags)[1]["verdict"] == "proved"
    for words in (flags, [*flags, "--checks", "all"], []):
        assert_matches_onnx_runtime(model, {"durations": np.array([2, 0, 3])}, *words)


def test_sums_of_other_durations_are_not_related(shapeproof, tmp_path):
    body = """s = ReduceSum(a) t = ReduceSum(b) p = ConstantOfShape(s) q = ConstantOfShape(t)
        y = Add(p, q)"""
    model = write_model(tmp_path, "int64[n] a, int64[n] b", body)
    _, report = shapeproof.check(model, "--values", "a=0..9", "--values", "b=0..9")
    assert checks(report) == ["Add.broadcast"]


def test_float_durations_bound_their_sum(shapeproof, tmp_path):
    body = """whole = Ceil(durations) sum = ReduceSum<keepdims = 0>(whole) total = Cast<to = 7>(sum)
        places = Range(zero, total, one) y = Gather(table, places)"""
    model = write_model(tmp_path, "float[n] durations, float[1001] table", CONSTANTS + body)
    for words, verdict in [
        (["--dim", "n=1..100", "--values", "durations=0..10"], "proved"),
        (["--dim", "n=1..101", "--values", "durations=0..10"], "guarded"),
        (["--dim", "n=1..100"], "guarded"),
    ]:
        assert shapeproof.check(model, *words)[1]["verdict"] == verdict


def vocoder(folder, stride=2):
    """Scales a predicted length up, down and up again, beside a transposed convolution."""
    body = f"""sum = ReduceSum<keepdims = 0>(durations) total = Cast<to = 7>(sum)
        places = Range(zero, total, one) ramp = Cast<to = 1>(places) x = Unsqueeze(ramp, front)
        doubled = Resize(x, "", twice) spread = ConvTranspose<strides = [{stride}]>(x, filter)
        frames = Concat<axis = 1>(doubled, spread)
        waves = Resize(frames, "", up) phases = Resize(waves, "", down)
        back = Resize(phases, "", up) y = Mul(waves, back)"""
    scales = floats("twice", 1, 1, 2) + floats("up", 1, 1, 300) + floats("down", 1, 1, 1 / 300)
    inputs = f"float[n] durations, float[1, 1, {stride}] filter"
    return write_model(folder, inputs, CONSTANTS + ints("front", 0, 1) + scales + body)


def test_a_chain_of_scalings_is_decided(shapeproof, assert_matches_onnx_runtime, tmp_path):
    model = vocoder(tmp_path)
    _, report = shapeproof.check(model)
    assert report["verdict"] == "guarded"
    assert checks(report)[-2:] == ["Concat.extent", "Mul.broadcast"]
    bounded = ["--dim", "n=1..500", "--values", "durations=1..50"]
    assert shapeproof.check(model, *bounded)[1]["verdict"] == "proved"
    feeds = {"durations": np.float32([1, 2]), "filter": np.ones((1, 1, 2), np.float32)}
    assert_matches_onnx_runtime(model, feeds)
    assert_matches_onnx_runtime(model, feeds, "--checks", "all")


def test_scalings_that_disagree_never_run(shapeproof, tmp_path):
    assert shapeproof.check(vocoder(tmp_path, stride=3))[1]["verdict"] == "invalid"


@pytest.mark.parametrize("scale", [3, 0.7])
def test_a_rounded_size_lies_within_its_bounds(scale, run, tmp_path):
    body = floats("scale", scale) + "x = ConstantOfShape<value = uint8[1] {1}>(size)"
    body += 'scaled = Resize(x, "", scale) y = Shape(scaled)'
    model = write_model(tmp_path, "int64[1] size", body)
    feeds = {"size": np.array([2**24 + 1])}
    _, outputs = run(model, feeds, "--checks", "all")
    assert outputs["y"] == int(np.float32(2**24 + 1) * np.float32(scale))


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        ("at = NonZero(mask) b = Gather(x, at)", "proved"),
        ("same = Greater(x, least) at = NonZero(same) b = Gather(x, at)", "proved"),
        ("flags = Cast<to = 1>(mask) at = NonZero(flags) b = Gather(x, at)", "proved"),
        ("kept = Compress(x, mask) b = Unsqueeze(kept, first)", "proved"),
        ("other = Less(x, least) at = NonZero(other) b = Gather(x, at)", "guarded"),
        ("other = Not(mask) at = NonZero(other) b = Gather(x, at)", "guarded"),
        (
            "part = Slice(x, first, four) k = Compress(part, mask) b = Unsqueeze(k, first)",
            "guarded",
        ),
    ],
)
def test_one_mask_has_one_count(second, verdict, shapeproof, assert_matches_onnx_runtime, tmp_path):
    body = f"""mask = Greater(x, least) places = NonZero(mask) a = Gather(x, places) {second}
        y = Concat<axis = 0>(a, b)"""
    model = write_model(tmp_path, "float[n] x", CONSTANTS + floats("least", 0) + body)
    assert shapeproof.check(model)[1]["verdict"] == verdict
    for words in ([], ["--checks", "all"]):
        assert_matches_onnx_runtime(model, {"x": np.float32([1, -1, 2, -2])}, *words)


def test_a_broadcast_mask_has_a_multiple_of_the_count(shapeproof, tmp_path):
    body = """rows = NonZero(mask) shape = Shape(x) wide = Expand(mask, shape) all = NonZero(wide)
        at = Transpose(all) flat = GatherND(x, at) count = Shape<start = 1>(rows)
        target = Concat<axis = 0>(count, four) y = Reshape<allowzero = 1>(flat, target)"""
    model = write_model(tmp_path, "float[n, 4] x, bool[n, 1] mask", CONSTANTS + body)
    assert shapeproof.check(model)[1]["verdict"] == "proved"


REPEATED = """shape = Shape(counts) ones = ConstantOfShape<value = int64[1] {1}>(shape)
    each = SplitToSequence(counts, ones) rows = SplitToSequence(x, ones) none = SequenceEmpty()
    yes = Constant<value = bool {1}>()
    pieces = Loop(shape, yes, none) <body = b (int64 i, bool go, seq(float[]) done) => (on, more) {
        on = Identity(go) count = SequenceAt(each, i) row = SequenceAt(rows, i)
        size = Concat<axis = 0>(count, four) piece = Expand(row, size)
        more = SequenceInsert(done, piece) }>
    frames = ConcatFromSequence<axis = %d>(pieces) y = ArgMax(frames)"""


def test_rows_that_a_loop_repeats_have_a_total(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[n, 4] x, int64[n] counts", CONSTANTS + REPEATED % 0)
    assert shapeproof.check(model, "--values", "counts=1..9")[1]["verdict"] == "proved"
    assert checks(shapeproof.check(model, "--values", "counts=0..9")[1]) == ["ArgMax.nonempty"]
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    feeds = {"x": np.eye(3, 4, dtype=np.float32), "counts": np.array([2, 0, 3])}
    for words in ([], ["--checks", "all"]):
        np.testing.assert_equal(run(model, feeds, *words)[1], Oracle(model).run(feeds))


def test_rows_of_other_lengths_are_not_proved_to_join_sideways(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n, 4] x, int64[n] counts", CONSTANTS + REPEATED % 1)
    assert shapeproof.check(model, "--values", "counts=1..9")[1]["verdict"] != "proved"


def test_equal_pieces_must_make_up_the_axis(shapeproof, tmp_path):
    body = """shape = Shape(z) twos = ConstantOfShape<value = int64[1] {2}>(shape)
        pieces = SplitToSequence(x, twos) y = SequenceLength(pieces)"""
    model = write_model(tmp_path, "float[n] x, float[m] z", body)
    assert checks(shapeproof.check(model)[1]) == ["SplitToSequence.sizes"]
    assert shapeproof.check(model, "--assume", "n == 2 * m")[1]["verdict"] == "proved"


def test_a_loop_that_gathers_detections_is_guarded(shapeproof, tmp_path):
    body = """yes = Constant<value = bool {1}>() none = Slice(x, first, first)
        all = Loop(four, yes, none) <body = b (int64 i, bool go, float[?] kept) => (on, more) {
            on = Identity(go) found = Compress(x, mask) more = Concat<axis = 0>(kept, found) }>
        y = ArgMax(all)"""
    model = write_model(tmp_path, "float[n] x, bool[n] mask", CONSTANTS + body)
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
