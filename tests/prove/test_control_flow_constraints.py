"""Each constraint of control flow, broken alone; and the types of what a loop never makes."""

import numpy as np
import pytest

from tests.support.control_flow_cases import PRELUDE, X, branch, loop
from tests.support.graphs import write_model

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


MAYBE = "maybe = Optional(z) pair = SequenceConstruct(z, z) maybe_pair = Optional(pair)\n"
ODD = [
    ("If.signature", branch("p = Neg(x)", "q = Neg(x)").replace("<", "<axis = 0, ", 1)),
    ("If.same_type", branch("p = Optional(x)", "q = Neg(x)", output="j") + "y = Neg(x)"),
    ("Loop.scalar", loop(SAME, again="Greater(s, zero)")),
    ("Loop.same_type", loop("next = Identity(maybe)")),
    ("Loop.scan_output_shape", stacking("each = Identity(pair)")),
    ("Loop.scan_output_shape", stacking("each = Identity(maybe)")),
    ("Scan.signature", scan(operands="pair, x")),
    ("Scan.signature", scan(operands="z, pair")),
    ("Scan.signature", scan(attributes="num_scan_inputs = 1, scan_input_directions = [2]")),
    ("Scan.signature", scan(attributes="num_scan_inputs = 1, scan_input_axes = 1")),
    ("Scan.axes", scan(attributes="num_scan_inputs = 1, scan_input_directions = [0, 1]")),
    ("Scan.same_type", scan("next = Optional(v)")),
    ("SequenceMap.signature", mapped("maybe_pair, pair")),
    ("SequenceMap.signature", mapped("pair, pair").replace("Neg", "SequenceConstruct")),
    # The loop loses the rank, but the sequence is still known to be one.
    (
        "Neg.signature",
        loop("next = ReduceSum<keepdims = 0>(z)", outputs="j")
        + "js = SequenceConstruct(j) y = Neg(js)",
    ),
]


@pytest.mark.parametrize(("constraint", "nodes"), ODD)
def test_a_fault_of_kind_fails_where_it_is_reached(constraint, nodes, shapeproof, run, tmp_path):
    """Later proofs take it that the branch was not taken, so the run must stop in it."""
    inner = f"t () => (r) {{ {MAYBE} {nodes} r = Neg(w) }}"
    outer = f"y9 = If(flag) <then_branch = {inner}, else_branch = e () => (o) {{ o = Neg(w) }}>"
    model = write_model(tmp_path, X + ", bool flag, float[1] w", PRELUDE + outer)
    _, report = shapeproof.check(model)
    assert constraint in {f["constraint"] for f in report["findings"] if f["status"] != "warning"}
    rows = np.ones((2, 2), np.float32)
    result, _ = run(model, {"x": rows, "z": rows, "flag": True, "w": rows[0, :1]})
    assert result.returncode == 1, result.stderr


@pytest.mark.parametrize(
    "body",
    [
        "next = ReduceSum<keepdims = 0>(z) each = Neg(v)",
        f"{SAME} first = Equal(i, zero)"
        + branch("p = Neg(x)", "q = Gather(x, zero)", "first", "each"),
    ],
)
def test_a_scan_output_whose_rank_changes_is_not_proved(body, shapeproof, tmp_path):
    nodes = loop(body, outputs="y, y2", more_out=", each")
    _, report = shapeproof.check(write_model(tmp_path, X, PRELUDE + nodes))
    first = report["findings"][0]
    assert (first["status"], first["constraint"]) == ("unknown", "Loop.scan_output_shape")


@pytest.mark.parametrize(("rank", "verdict", "code"), [(31, "proved", 0), (32, "invalid", 1)])
def test_a_scan_output_needs_room_for_its_new_axis(rank, verdict, code, shapeproof, run, tmp_path):
    nodes = (
        "count = Constant<value = int64 {2}>()"
        'all = Loop(count, "") <body = b (int64 i, bool go) => (on, each)'
        " { on = Identity(go) each = Neg(x) }> y = Size(all)"
    )
    model = write_model(tmp_path, f"float{[1] * rank} x", nodes)
    assert shapeproof.check(model)[1]["verdict"] == verdict
    result, _ = run(model, {"x": np.ones([1] * rank, np.float32)})
    assert result.returncode == code, result.stderr


def test_a_carried_optional_stays_one(shapeproof, run, tmp_path):
    nodes = loop("next = OptionalGetElement(v)", "n, go, maybe", "j") + "y = OptionalGetElement(j)"
    model = write_model(tmp_path, X, PRELUDE + MAYBE + nodes, opset=16)
    assert shapeproof.check(model)[1]["verdict"] == "proved"
    rows = np.ones((2, 2), np.float32)
    result, outputs = run(model, {"x": rows, "z": rows})
    assert result.returncode == 0, result.stderr
    assert outputs["y"].tolist() == rows.tolist()


def test_an_old_scan_of_no_batch_runs_no_body(shapeproof, tmp_path):
    nodes = scan("next = Add(v, row)", '"", z, x')
    model = write_model(tmp_path, "float[b, 3] z, float[b, 4, 2] x", nodes, opset=8)
    _, report = shapeproof.check(model, "--dim", "b=0..")
    assert (report["verdict"], report["contract"]["requires"]) == ("refuted", ["b == 0"])


def test_a_counterexample_names_the_first_iteration_that_fails(shapeproof, tmp_path):
    nodes = loop("wide = Concat<axis = 0>(v, z) next = Identity(x)", "three, go, z")
    model = write_model(tmp_path, "float[2, a] x, float[2, 1] z", PRELUDE + nodes)
    example = shapeproof.check(model)[1]["findings"][0]["counterexample"]
    assert example["dims"] == {"a": 2}
    assert example["message"].startswith("axis 1 is 2 in input 0")
    assert example["message"].endswith("iteration` is 1")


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
