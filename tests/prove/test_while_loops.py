"""Loops as tf2onnx writes them: a 32-bit counter, and a condition that decides the trip count."""

import numpy as np
import pytest

from tests.support.graphs import Oracle, ints, scalar, write_model

AS_FLOATS = "a = Cast<to = 1>(next) b = Cast<to = 1>(end)"
CONDITIONS = {
    "integers": "on = Less(next, end)",
    "floats": f"{AS_FLOATS} on = Less(a, b)",
    "turned": f"{AS_FLOATS} on = Greater(b, a)",
    "negated": f"{AS_FLOATS} done = GreaterOrEqual(a, b) on = Not(done)",
    "unequal": "done = Equal(next, end) on = Not(done)",
    "both_counters": f"""{AS_FLOATS} c = Cast<to = 1>(i) early = Less(c, b) below = Less(a, b)
        on = And(early, below)""",
}
EARLY = f"""{AS_FLOATS} below = Less(a, b) peak = ReduceMax<keepdims = 0>(more)
    small = Less(peak, b) on = And(below, small)"""
TO_THE_LAST_ROW = "shape = Shape(x) rows = Gather(shape, first) steps = Cast<to = 6>(rows)"


def recurrence(folder, condition, table="x", limit='""', steps=TO_THE_LAST_ROW, more=""):
    body = f"""{scalar("first", 0)} {scalar("forever", 2**63 - 1)} {steps}
        start = Constant<value = int32 {{0}}>() one = Constant<value = int32 {{1}}>()
        blank = Constant<value = float[2] {{0, 0}}>() any = Less(start, steps)
        y_count, last, same, states = Loop({limit}, any, start, blank, steps) <body = b (
            int64 i, bool go, int32 t, float[2] sum, int32 end) => (on, next, more, kept, out) {{
                next = Add(t, one) row = Gather({table}, t) more = Add(sum, row)
                out = Identity(more) kept = Identity(end) {condition} }}>
        {more or "y = Concat<axis = 1>(states, x)"}"""
    return write_model(folder, "float[time, 2] x, float[50, 2] short, int32 length", body)


def feeds(time, length=0):
    x, short = (np.ones((rows, 2), np.float32) for rows in (time, 50))
    return {"x": x, "short": short, "length": np.array(length, np.int32)}


@pytest.mark.parametrize("limit", ['""', "forever"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_trip_count_is_a_formula(condition, limit, shapeproof, run, tmp_path):
    model = recurrence(tmp_path, CONDITIONS[condition], limit=limit)
    _, report = shapeproof.check(model)
    assert (report["verdict"], report["outputs"][1]["shape"]) == ("proved", ["time", "4"])
    outputs = run(model, feeds(3), "--checks", "all")[1]
    np.testing.assert_equal(outputs, Oracle(model).run(feeds(3)))


@pytest.mark.parametrize("words", [[], ["--dim", "time=1..1000000000"]])
def test_a_table_that_is_too_short_is_refuted(words, shapeproof, tmp_path):
    model = recurrence(tmp_path, CONDITIONS["floats"], table="short")
    _, report = shapeproof.check(model, *words)
    assert report["findings"][0]["counterexample"]["dims"] == {"time": 51}
    assert Oracle(model).run(feeds(50)) is not None and Oracle(model).run(feeds(51)) is None


def test_one_iteration_too_many_never_runs(shapeproof, tmp_path):
    model = recurrence(tmp_path, f"{AS_FLOATS} on = LessOrEqual(a, b)")
    assert shapeproof.check(model)[1]["verdict"] == "invalid"


def test_an_inclusive_limit_fails_where_its_successor_is_rounded(shapeproof, tmp_path):
    condition = f"following = Add(next, one) {AS_FLOATS} on = LessOrEqual(a, b)"
    model = recurrence(tmp_path, condition.replace("(next) b", "(following) b"))
    assert shapeproof.check(model, "--dim", f"time=1..{2**24 - 1}")[1]["verdict"] == "proved"
    assert shapeproof.check(model)[1]["findings"][0]["counterexample"]["dims"] == {"time": 2**24}


def test_a_rounded_counter_may_end_the_loop_early(shapeproof, tmp_path):
    words = ["--dim", f"time=1..{2**24 + 1}"]
    exact = recurrence(tmp_path, CONDITIONS["integers"])
    assert shapeproof.check(exact, *words)[1]["verdict"] == "proved"
    rounded = recurrence(tmp_path, CONDITIONS["floats"])
    assert shapeproof.check(rounded, *words)[1]["verdict"] in ("refuted", "unknown")


def test_a_counter_bounds_a_loop_that_contents_may_end(shapeproof, tmp_path):
    model = recurrence(tmp_path, EARLY, more="y = Neg(states)")
    assert shapeproof.check(model)[1]["verdict"] == "proved"
    _, report = shapeproof.check(recurrence(tmp_path, EARLY))
    assert report["verdict"] == "guarded"
    assert report["findings"][0]["constraint"] == "Concat.extent"


def test_a_limit_that_is_an_input(shapeproof, run, tmp_path):
    steps, more = "steps = Identity(length)", "y = Neg(last)"
    model = recurrence(tmp_path, CONDITIONS["floats"], table="short", steps=steps, more=more)
    assert shapeproof.check(model, "--values", "length=0..50")[1]["verdict"] == "proved"
    assert shapeproof.check(model, "--values", "length=0..51")[1]["verdict"] == "guarded"
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    assert run(model, feeds(1, 50))[1]["y_count"] == 50
    assert "Gather.index_in_bounds" in run(model, feeds(1, 51))[0].stderr


def test_a_counter_that_wraps_is_not_taken_for_one_that_ends(shapeproof, tmp_path):
    body = """start = Constant<value = int32 {0}>() one = Constant<value = int32 {1}>()
        yes = Constant<value = bool {1}>()
        y = Loop("", yes, start) <body = b (int64 i, bool go, int32 t) => (on, next) {
            next = Add(t, one) on = LessOrEqual(next, end)
            sign = Sign(t) wide = Cast<to = 7>(sign) size = Unsqueeze(wide, first)
            filled = ConstantOfShape(size) }>"""
    model = write_model(tmp_path, "int32 end", ints("first", 0) + body)
    assert shapeproof.check(model, "--values", f"end=0..{2**31 - 2}")[1]["verdict"] == "proved"
    assert shapeproof.check(model, "--values", f"end=0..{2**31 - 1}")[1]["verdict"] != "proved"
