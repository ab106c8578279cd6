"""Sequences and optionals, with ONNX Runtime as the judge of each contract and shape."""

import pytest

from tests.formulas import holds, shape_at
from tests.support.container_cases import CASES, JOIN, PAIR, ROWS, XZ, X
from tests.support.graphs import Oracle, scalar, write_model


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(shapeproof, tmp_path, name):
    inputs, body, verdict = CASES[name]
    model = write_model(tmp_path, inputs, body)
    _, report = shapeproof.check(model)
    assert report["verdict"] == verdict
    oracle = Oracle(model)
    for dims in oracle.shapes(range(1, 6)):
        outputs = oracle.run(oracle.feeds(dims))
        assert holds(report["contract"]["requires"], dims) == (outputs is not None), dims
        if outputs is None:
            continue
        assert shape_at(report["outputs"][0]["shape"], dims) == outputs["y"].shape, dims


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
            "o = Optional<type: type_proto = float[2]>() y = OptionalGetElement(o)",
            18,
            "OptionalGetElement.has_element",
        ),
    ],
)
def test_misuse_is_invalid(shapeproof, tmp_path, body, opset, constraint):
    _, report = shapeproof.check(write_model(tmp_path, X, body, opset))
    assert report["verdict"] == "invalid"
    assert report["findings"][-1]["constraint"] == constraint


def test_a_position_from_the_inputs_is_checked_at_run_time(shapeproof, tmp_path):
    model = write_model(tmp_path, XZ + ", int64 p", PAIR + "y = SequenceAt(s, p)")
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    assert shapeproof.check(model, "--values", "p=-2..1")[1]["verdict"] == "proved"


@pytest.mark.parametrize("reader", ["a = SequenceAt(s, p)", "a = ConcatFromSequence<axis = 0>(s)"])
def test_a_shape_lost_in_a_sequence_is_never_proved(shapeproof, tmp_path, reader):
    pieces = scalar("k", 2) + scalar("p", -1) + "s = SplitToSequence(x, k)"
    model = write_model(tmp_path, X + ", float[3, 3] w", pieces + reader + "y = Add(a, w)")
    assert shapeproof.check(model)[1]["verdict"] in ("unknown", "refuted")
