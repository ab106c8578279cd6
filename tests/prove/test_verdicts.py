"""What the verdicts mean at their edges."""

import json

import numpy as np
import onnx
import pytest

from tests.support.graphs import ints, scalar, write_model

GATHER = "float[rows, 2] x, int64[n] i", "y = Gather(x, i)"


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def findings(report):
    return [(finding["status"], finding["constraint"]) for finding in report["findings"]]


def test_an_empty_table_fails_whatever_the_indices(shapeproof, tmp_path):
    _, report = shapeproof.check(write_model(tmp_path, *GATHER), "--dim", "rows=0..")
    assert report["verdict"] == "refuted"
    assert report["findings"][0]["counterexample"]["dims"] == {"rows": 0, "n": 1}


def test_value_ranges_meet_dims(shapeproof, tmp_path):
    model = write_model(tmp_path, *GATHER)
    verdicts = [
        shapeproof.check(model, "--values", "i=3..5", "--dim", f"rows={rows}")[1]["verdict"]
        for rows in ("6..", "4..", "1..", "1..3")
    ]
    assert verdicts == ["proved", "guarded", "refuted", "invalid"]


def test_a_checked_index_is_not_checked_again(shapeproof, tmp_path):
    model = write_model(tmp_path, GATHER[0], "y = Gather(x, i) y2 = Gather(x, i)")
    assert findings(shapeproof.check(model)[1]) == [("runtime", "Gather.index_in_bounds")]


def test_extents_are_decided_axis_by_axis(shapeproof, tmp_path):
    inputs = "float[4, a, 9] x, int64[3, b, 20] i"
    model = write_model(tmp_path, inputs, "y = GatherElements<axis = 2>(x, i)")
    _, report = shapeproof.check(model, "--values", "i=-9..8")
    assert findings(report) == [("refuted", "GatherElements.extent")]
    assert report["findings"][0]["message"].startswith("axis 1 ")
    assert report["contract"]["requires"] == ["a >= b"]


def test_an_extent_that_contents_decide_is_deferred(shapeproof, run, tmp_path):
    body = "i = ConstantOfShape<value = int64[1] {0}>(s) y = GatherElements(x, i)"
    model = write_model(tmp_path, "float[2, a] x, int64[2] s", body)
    _, report = shapeproof.check(model, "--values", "s=1..9")
    assert findings(report) == [("runtime", "GatherElements.extent")]
    assert run(model, {"x": floats(2, 3), "s": np.array([5, 3])})[1]["y"].shape == (5, 3)
    refused, _ = run(model, {"x": floats(2, 3), "s": np.array([5, 4])})
    assert refused.returncode == 1
    assert "axis 1 is 4 in the indices" in refused.stderr


def test_a_shape_that_no_contents_can_save_is_refuted(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[a] x, int64[1] s", "y = Reshape(x, s)")
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    _, report = shapeproof.check(model, "--values", "s=1..8")
    assert report["verdict"] == "refuted"
    assert report["findings"][0]["counterexample"]["dims"]["a"] > 8


def test_integer_overflow_is_not_assumed_away(shapeproof, tmp_path):
    body = scalar("k", 2**62) + "j = Mul(i, k) m = Min(j, i) y = Gather(x, m)"
    model = write_model(tmp_path, "float[9] x, int64[n] i", body)
    assert shapeproof.check(model, "--values", "i=0..1")[1]["verdict"] == "proved"
    assert shapeproof.check(model, "--values", "i=0..2")[1]["verdict"] == "guarded"


def test_a_zero_divisor_is_refused(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "int32[n] p, int32[n] q", "y = Div(p, q)")
    assert shapeproof.check(model, "--values", "q=1..")[1]["verdict"] == "proved"
    result, _ = run(model, {"p": np.ones(2, np.int32), "q": np.array([1, 0], np.int32)})
    assert result.returncode == 1
    assert "Div.nonzero_divisor" in result.stderr


def test_indices_that_shapes_decide_unseen_are_unknown_and_checked(shapeproof, run, tmp_path):
    body = "s = Shape(x) f = Cast<to = 1>(s) r = Sqrt(f) i = Cast<to = 7>(r) y = Gather(t, i)"
    model = write_model(tmp_path, "float[a] x, float[3] t", body)
    assert shapeproof.check(model)[0] == 3
    assert run(model, {"x": floats(4), "t": floats(3)})[1]["y"].tolist() == [2]
    assert run(model, {"x": floats(9), "t": floats(3)})[0].returncode == 1


def test_a_varying_rank_is_checked_on_the_actual_tensors(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[a, 2] x", "s = Squeeze(x) y = Softmax<axis = 1>(s)")
    assert shapeproof.check(model)[1]["contract"]["requires"] == ["a >= 2"]
    assert run(model, {"x": floats(3, 2)})[1]["y"].shape == (3, 2)
    assert "Softmax.axis" in run(model, {"x": floats(1, 2)})[0].stderr


def test_an_operator_with_no_rule_does_not_hide_other_faults(shapeproof, tmp_path):
    code, report = shapeproof.check(write_model(tmp_path, "float[a] x", "y = Mystery(x)"))
    assert (code, findings(report)) == (3, [("unknown", "Mystery.rule")])
    model = write_model(tmp_path, "float[a] x, float[3] z", "y = Mystery(x) y2 = Add(x, z)")
    _, report = shapeproof.check(model)
    assert (report["verdict"], report["contract"]["exact"]) == ("refuted", False)


def test_a_solver_out_of_time_gives_unknown_and_keeps_the_check(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[a] x, float[b] z", "y = Add(x, z)")
    assert shapeproof.check(model, "--timeout", "0")[0] == 3
    result, _ = run(model, {"x": floats(2), "z": floats(3)}, "--timeout", "0")
    assert result.returncode == 1


def test_outside_a_default_range_every_check_is_on(run, tmp_path):
    model = write_model(tmp_path, "float[a, 2] x", ints("i", 0) + "y = Gather(x, i)")
    result, _ = run(model, {"x": floats(1, 2)}, "--format", "json")
    assert json.loads(result.stdout)["checks"]["executed"] == 0
    assert "Gather.index_in_bounds" in run(model, {"x": floats(0, 2)})[0].stderr


def test_a_dim_named_by_an_expression_means_it(shapeproof, run, tmp_path):
    inputs = "float[past] p, float[seq] s, float[total] m"
    model = write_model(tmp_path, inputs, "c = Concat<axis = 0>(p, s) y = Add(c, m)")
    assert shapeproof.check(model)[1]["verdict"] == "refuted"
    proto = onnx.load(model)
    proto.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "past + seq"
    onnx.save(proto, model)
    assert shapeproof.check(model)[1]["verdict"] == "proved"
    assert run(model, {"p": floats(1), "s": floats(2), "m": floats(4)})[0].returncode == 1


@pytest.mark.parametrize(
    ("body", "constraint"),
    [
        ("y = Add(x)", "Add.signature"),
        ("y = Relu<alpha = 1>(x)", "Relu.signature"),
        ('y = Softmax<axis = "last">(x)', "Softmax.signature"),
        ("y = Concat(x, x)", "Concat.axis"),
        ("y = Transpose<perm = [0, 0]>(x)", "Transpose.perm"),
        ("s = Shape(x) y = Add(x, s)", "Add.same_type"),
        (ints("t", -1, -1) + "y = Reshape(x, t)", "Reshape.one_inferred"),
    ],
)
def test_a_malformed_node_is_invalid(body, constraint, shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[a, 2] x", body)
    _, report = shapeproof.check(model)
    assert (report["verdict"], findings(report)) == ("invalid", [("refuted", constraint)])
    assert run(model, {"x": floats(1, 2)})[0].returncode == 1


def test_warnings_do_not_change_the_verdict(shapeproof, tmp_path):
    body = ints("k", 1) + "s = Shape(x) y = Range(k, s, k)"
    model = write_model(tmp_path, "float[a] x", body)
    proto = onnx.load(model)
    proto.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 7, [5]))
    onnx.save(proto, model)
    code, report = shapeproof.check(model, "--strict")
    assert (code, findings(report)) == (0, [("warning", "Range.scalar"), ("warning", "annotation")])


def test_each_dtype_choice_has_its_verdict(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[a] x", "y = Sqrt(x)")
    code, report = shapeproof.check(model, "--dtype", "x=f16,f64,i32")
    choices = {choice["inputs"]["x"]: choice["verdict"] for choice in report["dtypes"]}
    assert choices == {"f16": "proved", "f64": "proved", "i32": "invalid"}
    assert (code, report["verdict"]) == (1, "refuted")
    assert report["findings"][0]["dtypes"] == {"x": "i32"}
    assert run(model, {"x": np.array([4.0])}, "--dtype", "x=f32,f64")[1]["y"].tolist() == [2]


def test_an_input_with_no_rank_asks_for_one(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[] x", "y = Transpose(x)")
    result = shapeproof("check", model)
    assert result.returncode == 2
    assert "--rank x=N" in result.stderr
    assert shapeproof.check(model, "--rank", "x=2")[1]["outputs"][0]["shape"] == ["x_1", "x_0"]


def test_a_negative_index_that_is_wrapped_is_in_bounds(shapeproof, tmp_path):
    body = scalar("zero", 0) + scalar("nine", 9)
    body += "low = Less(i, zero) up = Add(i, nine) j = Where(low, up, i) y = Gather(x, j)"
    model = write_model(tmp_path, "float[9] x, int64[n] i", body)
    assert shapeproof.check(model, "--values", "i=-18..8")[1]["verdict"] == "proved"
    assert shapeproof.check(model, "--values", "i=-19..8")[1]["verdict"] == "guarded"


def test_a_lost_shape_matters_only_where_a_constraint_needs_it(shapeproof, tmp_path):
    inputs, body = "float[2, 3] x, int64[1] k", "r = ReduceSum<keepdims = 0>(x, k) "
    verdicts = [
        shapeproof.check(write_model(tmp_path, inputs, body + last))[1]["verdict"]
        for last in ("y = Sqrt(r)", "s = Sqrt(r) y = Add(s, x)")
    ]
    assert verdicts == ["guarded", "unknown"]


def test_axes_and_float_ranges_may_be_fed(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[a, 3] x, int64[1] k", "r = ReduceSum(x, k) y = Sub(x, r)")
    assert findings(shapeproof.check(model)[1]) == [("runtime", "ReduceSum.axes")]
    _, outputs = run(model, {"x": floats(2, 3), "k": np.array([-2])})
    assert outputs["y"].tolist() == [[-3, -4, -5], [0, -1, -2]]

    model = write_model(tmp_path, "float p, float q", "r = Range(p, q, p) y = Mul(r, q)")
    assert findings(shapeproof.check(model)[1]) == [("runtime", "Range.nonzero_delta")]
    assert run(model, {"p": np.float32(0.5), "q": np.float32(2)})[1]["y"].tolist() == [1, 2, 3]
    assert run(model, {"p": np.float32(0), "q": np.float32(2)})[0].returncode == 1
