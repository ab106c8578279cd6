"""The shapes that the specification of Loop leaves open are ONNX Runtime's."""

import numpy as np
import pytest

from tests.formulas import holds, shape_at
from tests.support.graphs import Oracle, write_model

INPUTS = "float[n, 3] x, int64 count"


def stacking(each, declared, counter="int64", condition="bool", given="bool", after="y = Neg(all)"):
    return (
        f"start = Constant<value = {given} {{1}}>()"
        f"all = Loop(count, start) <body = b ({counter} i, {condition} go) => (on, {declared} out)"
        f" {{ on = Identity(go) out = {each} }}> {after}"
    )


def feeds(count):
    return {"x": np.ones((2, 3), np.float32), "count": np.array(count)}


def warnings(report):
    return [each["constraint"] for each in report["findings"] if each["status"] == "warning"]


@pytest.mark.parametrize(
    ("read", "types"),
    [
        ("i", {"counter": "int64[1]"}),
        ("i", {"counter": "int64[k]"}),
        ("i", {"given": "bool[1]", "condition": "bool[1]"}),
        ("go", {"given": "bool[1]", "condition": "bool[1]"}),
        ("go", {"given": "bool[1]", "condition": "bool[]"}),
        ("go", {"counter": "int64[1]", "condition": "bool[]"}),
    ],
)
def test_controls_have_their_rank(read, types, shapeproof, assert_matches_onnx_runtime, tmp_path):
    model = write_model(tmp_path, INPUTS, stacking(f"Cast<to = 1>({read})", "", **types))
    assert_matches_onnx_runtime(model, feeds(3))
    _, report = shapeproof.check(model, "--values", "count=3..3")
    assert (report["verdict"], report["findings"]) == ("proved", [])
    assert shape_at(report["outputs"][0]["shape"], {}) == Oracle(model).run(feeds(3))["y"].shape


def test_a_counter_of_rank_one_can_break_a_rule(shapeproof, tmp_path):
    body = stacking("Transpose<perm = [0]>(row)", "", counter="int64[1]")
    body = body.replace("out =", "row = Gather(x, i) out =")
    _, report = shapeproof.check(write_model(tmp_path, INPUTS, body), "--values", "count=1..1")
    assert report["verdict"] == "invalid"


@pytest.mark.parametrize("declared", ["float[?, 3]", "float[n, 3]", "float[2, 3]"])
@pytest.mark.parametrize("count", [0, 2])
def test_scan_output(declared, count, shapeproof, assert_matches_onnx_runtime, tmp_path):
    model = write_model(tmp_path, INPUTS, stacking("Neg(x)", declared))
    assert_matches_onnx_runtime(model, feeds(count))
    assert_matches_onnx_runtime(model, feeds(count), "--no-fusion")
    assert "Loop.no_iterations" not in warnings(shapeproof.check(model)[1])


def test_what_fails_after_no_iterations_is_checked(shapeproof, run, tmp_path):
    body = stacking("Neg(x)", "float[?, 3]", after="y = Add(all, x)")
    model = write_model(tmp_path, INPUTS, body)
    assert Oracle(model).run(feeds(0)) is None
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    assert "Add.broadcast" in run(model, feeds(0))[0].stderr
    assert shapeproof.check(model, "--values", "count=1..9")[1]["verdict"] == "proved"


def test_a_shape_that_gives_no_iterations_is_a_counterexample(shapeproof, tmp_path):
    count = "one = Constant<value = int64[1] {1}>() n = Shape<end = 1>(steps) count = Sub(n, one) "
    body = count + stacking("Neg(x)", "float[?, 3]", after="y = Add(all, x)")
    model = write_model(tmp_path, "float[n, 3] x, float[m] steps", body)
    _, report = shapeproof.check(model)
    dims = report["findings"][0]["counterexample"]["dims"]
    assert (report["verdict"], dims) == ("refuted", {"n": 2, "m": 1})
    oracle = Oracle(model)
    for dims in oracle.shapes(range(1, 4)):
        runs = oracle.run(oracle.feeds(dims)) is not None
        assert holds(report["contract"]["requires"], dims) == runs, dims


def test_guards_pass_what_works_only_after_no_iterations(shapeproof, tmp_path):
    body = stacking("Neg(x)", "float[?, 3]", counter="int64[1]", after="y = Add(all, z)")
    model = write_model(tmp_path, INPUTS + ", float[m, 3] z", body)
    guarded = tmp_path / "guarded.onnx"
    result = shapeproof("instrument", model, "--output", guarded, "--dim", "m=0..9")
    assert result.returncode == 0, result.stderr
    empty = {"z": np.ones((0, 3), np.float32)}
    for file in (model, guarded):
        assert Oracle(file).run(feeds(0) | empty)["y"].shape == (0, 0, 3)
        assert Oracle(file).run(feeds(1) | empty) is None


@pytest.mark.parametrize("declared", ["", "float[?, ?]"])
def test_a_shape_left_to_inference_is_a_warning(declared, shapeproof, tmp_path):
    model = write_model(tmp_path, INPUTS, stacking("Neg(x)", declared))
    assert warnings(shapeproof.check(model)[1]) == ["Loop.no_iterations"]
    assert warnings(shapeproof.check(model, "--values", "count=1..9")[1]) == []
