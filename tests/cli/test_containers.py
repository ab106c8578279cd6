"""Sequences and optionals, with ONNX Runtime as the judge of each contract and shape."""

import pytest

from tests.cli.graphs import Oracle, holds, ints, scalar, write_model

X, XZ = "float[n, 3] x", "float[n, 3] x, float[m, 3] z"
PAIR = "s = SequenceConstruct(x, z)\n"
ROWS = "s = SplitToSequence<keepdims = 0>(x)\n"
JOIN = "y = ConcatFromSequence<axis = 0>(t)"

CASES = {
    "at": (XZ, PAIR + scalar("p", -1) + "y = SequenceAt(s, p)", "proved"),
    "at_row": (X, ROWS + scalar("p", 2) + "y = SequenceAt(s, p)", "refuted"),
    "at_a_dim": (XZ, PAIR + "p = Shape<end = 1>(x) q = Squeeze(p) y = SequenceAt(s, q)", "refuted"),
    "join": (XZ, PAIR + "y = ConcatFromSequence<axis = 0>(s)", "proved"),
    "join_across": (XZ, PAIR + "y = ConcatFromSequence<axis = -1>(s)", "refuted"),
    "stack": (XZ, PAIR + "y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", "refuted"),
    "stack_rows": (X, ROWS + "y = ConcatFromSequence<axis = -1, new_axis = 1>(s)", "proved"),
    "erase_all": (X, ROWS + "t = SequenceErase(s)" + JOIN, "refuted"),
    "erase_first": (XZ, PAIR + scalar("p", 0) + "t = SequenceErase(s, p)" + JOIN, "proved"),
    "insert": (X, "e = SequenceEmpty() s = SequenceInsert(e, x) t = Identity(s)" + JOIN, "proved"),
    "insert_row": (
        X + ", float[3] r",
        ROWS + scalar("p", -3) + "t = SequenceInsert(s, r, p)" + JOIN,
        "refuted",
    ),
    "length": (
        X,
        scalar("k", 2)
        + ints("a", 0)
        + "s = SplitToSequence(x, k) l = SequenceLength(s) u = Unsqueeze(l, a)"
        + "y = ConstantOfShape(u)",
        "proved",
    ),
    "split_sizes": (X, ints("k", 1, 2) + "t = SplitToSequence(x, k)" + JOIN, "refuted"),
    "split_last": (
        X,
        scalar("k", 2)
        + scalar("p", 1)
        + "s = SplitToSequence<axis = 1>(x, k) y = SequenceAt(s, p)",
        "proved",
    ),
    "unbind": (X, scalar("k", 1) + "t = SplitToSequence<keepdims = 0>(x, k)" + JOIN, "proved"),
    "unbind_pairs": (
        X,
        scalar("k", 2) + "t = SplitToSequence<keepdims = 0>(x, k)" + JOIN,
        "refuted",
    ),
    "dims_in_a_sequence": (
        X,
        scalar("p", 0)
        + "d = Shape(x) s = SplitToSequence(d) u = SequenceAt(s, p) y = ConstantOfShape(u)",
        "proved",
    ),
    "optional": (X, "o = Optional(x) i = Identity(o) y = OptionalGetElement(i)", "proved"),
    "optional_sequence": (XZ, PAIR + "o = Optional(s) t = OptionalGetElement(o)" + JOIN, "proved"),
    "has_element": (
        X,
        ints("a", 0)
        + "o = Optional<type = type_proto>() h = OptionalHasElement(o) c = Cast<to = 7>(h)"
        + "u = Unsqueeze(c, a) y = ConstantOfShape(u)",
        "proved",
    ),
}


def write(folder, inputs, body, opset=18):
    body = body.replace("<type = type_proto>", "<type: type_proto = float[2]>")
    return write_model(folder, inputs, body, opset)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(shapeproof, tmp_path, name):
    inputs, body, verdict = CASES[name]
    model = write(tmp_path, inputs, body)
    _, report = shapeproof.check(model)
    assert report["verdict"] == verdict
    oracle = Oracle(model)
    for dims in oracle.shapes(range(1, 6)):
        outputs = oracle.run(oracle.feeds(dims))
        assert holds(report["contract"]["requires"], dims) == (outputs is not None), dims
        if outputs is None:
            continue
        shape = zip(report["outputs"][0]["shape"], outputs["y"].shape, strict=True)
        assert holds([f"({dim}) == {size}" for dim, size in shape], dims), dims


@pytest.mark.parametrize(
    ("body", "opset", "constraint"),
    [
        (ROWS + "y = Relu(s)", 18, "Relu.signature"),
        ("o = Optional(x) y = Shape(o)", 18, "Shape.signature"),
        (ROWS + "y = Identity(s)", 13, "Identity.kind"),
        ("y = SequenceLength(x)", 18, "SequenceLength.kind"),
        ("y = OptionalGetElement(x)", 15, "OptionalGetElement.kind"),
        ("e = SequenceEmpty<dtype = 7>() y = SequenceInsert(e, x)", 18, "SequenceInsert.same_type"),
        ("t = SequenceEmpty()" + JOIN, 18, "ConcatFromSequence.not_empty"),
        (
            "o = Optional<type = type_proto>() y = OptionalGetElement(o)",
            18,
            "OptionalGetElement.has_element",
        ),
    ],
)
def test_misuse_is_invalid(shapeproof, tmp_path, body, opset, constraint):
    _, report = shapeproof.check(write(tmp_path, X, body, opset))
    assert report["verdict"] == "invalid"
    assert report["findings"][-1]["constraint"] == constraint


def test_a_position_from_the_inputs_is_checked_at_run_time(shapeproof, tmp_path):
    model = write(tmp_path, XZ + ", int64 p", PAIR + "y = SequenceAt(s, p)")
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    assert shapeproof.check(model, "--values", "p=-2..1")[1]["verdict"] == "proved"


@pytest.mark.parametrize("reader", ["a = SequenceAt(s, p)", "a = ConcatFromSequence<axis = 0>(s)"])
def test_a_shape_lost_in_a_sequence_is_never_proved(shapeproof, tmp_path, reader):
    pieces = scalar("k", 2) + scalar("p", -1) + "s = SplitToSequence(x, k)"
    model = write(tmp_path, X + ", float[3, 3] w", pieces + reader + "y = Add(a, w)")
    assert shapeproof.check(model)[1]["verdict"] in ("unknown", "refuted")
