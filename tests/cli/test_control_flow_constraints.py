"""Each constraint of control flow, broken alone; and the types of what a loop never makes."""

import numpy as np
import pytest

from tests.cli.graphs import write_model
from tests.cli.test_control_flow import PRELUDE, X, branch, loop

SAME = "next = Identity(v)"
LISTS = "xs = SplitToSequence(x) zs = SplitToSequence(z)\n"


def scan(body=SAME, operands="z, x", attributes="num_scan_inputs = 1", more_in=""):
    return (
        f"y = Scan({operands}) <{attributes}, body = l (float[] v, float[] row {more_in})"
        f" => (float[] next) {{ {body} }}>"
    )


def mapped(operands):
    body = "l (float[] u, float[] v) => (float[] p) { p = Neg(u) }"
    return LISTS + f"ps = SequenceMap({operands}) <body = {body}> y = SequenceLength(ps)"


def stacking(body, operands="n, go, z", each="float[] each"):
    return loop(f"{SAME} {body}", operands, "y, y2", more_out=f", {each}")


CASES = {
    "If.signature": branch("p = Neg(x)", "q = Neg(x)", "big, big"),
    "If.scalar": branch("p = Neg(x)", "q = Neg(x)", "n"),
    "If.same_type": branch("p = Neg(x)", "q = Shape(x)"),
    "Loop.signature": loop(SAME, "n, go, z, z"),
    "Loop.scalar": loop(SAME, "s, go, z"),
    "Loop.same_type": loop("next = Cast<to = 7>(v)"),
    "Loop.scan_output_shape": stacking("each = Range(zero, i, one)"),
    "Scan.signature": scan(attributes="num_scan_inputs = 3"),
    "Scan.axes": scan(attributes="num_scan_inputs = 1, scan_input_axes = [2]"),
    "Scan.extent": scan(SAME, "z, x, z", "num_scan_inputs = 2", ", float[] other"),
    "Scan.same_type": scan("next = Cast<to = 7>(v)"),
    "Scan.state_shape": scan("next = Concat<axis = 0>(v, v)"),
    "SequenceMap.signature": mapped("x, zs"),
    "SequenceMap.length": mapped("xs, zs"),
}


@pytest.mark.parametrize("constraint", CASES)
def test_breaks_just_that_constraint(constraint, shapeproof, tmp_path):
    _, report = shapeproof.check(write_model(tmp_path, X, PRELUDE + CASES[constraint]))
    found = {(f["status"], f["constraint"]) for f in report["findings"]}
    assert found - {("warning", "annotation")} == {("refuted", constraint)}


@pytest.mark.parametrize("checks", ["unproven", "all"])
@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        (stacking("each = Shape(v)", "zero, go, z", "each"), (0, 2)),
        # With no iteration, nothing stops a - 3 from being negative.
        (
            "trips = Sub(n, three) size = Unsqueeze(trips, front)\n"
            + stacking("each = Expand(one, size)", "trips, go, z", "each"),
            (0, 0),
        ),
        ("at = NonZero(z)\n" + stacking("each = Neg(at)", "zero, go, z", "each"), (0, 2, 0)),
    ],
)
def test_a_scan_output_of_no_iterations(nodes, shape, checks, shapeproof, run, tmp_path):
    model = write_model(tmp_path, X, PRELUDE + nodes)
    _, report = shapeproof.check(model)
    assert (report["verdict"], report["outputs"][1]["dtype"]) == ("proved", "i64")
    rows = np.ones((1, 2), np.float32)
    result, outputs = run(model, {"x": rows, "z": rows}, "--checks", checks)
    assert result.returncode == 0, result.stderr
    assert (outputs["y2"].dtype, outputs["y2"].shape) == (np.int64, shape)


def test_mapping_an_empty_sequence_keeps_a_dtype(run, tmp_path):
    nodes = """none = SequenceEmpty()
        mapped = SequenceMap(none) <body = l (float[] u) => (p) { p = Cast<to = 7>(u) }>
        y = SequenceLength(mapped)"""
    model = write_model(tmp_path, "float[a] x", nodes)
    result, outputs = run(model, {"x": np.zeros(1, np.float32)})
    assert result.returncode == 0, result.stderr
    assert outputs["y"] == 0
