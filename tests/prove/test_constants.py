"""What depends on constants alone is evaluated, as far as all runtimes agree on it."""

import numpy as np
import onnx
import onnx.numpy_helper
import pytest

from tests.support.graphs import Oracle, floats, ints, scalar, write_model

X = "float[n, 196] x"
WHOLE = " k = Cast<to = 7>(f) "
SIZED = " y = ConstantOfShape(k)"
LOG2 = floats("two", 2) + "top = Log(c) bottom = Log(two) r = Div(top, bottom) "
STEPS = scalar("zero", 0) + scalar("one", 1) + ints("all", -1)
TABLE = STEPS + scalar("end", 196) + "at = Range(zero, end, one) table = Cast<to = 1>(at) "


def matrix(name, rows, *values):
    listed = ", ".join(map(str, values))
    return f"{name} = Constant<value = float[{rows}, {len(values) // rows}] {{{listed}}}>()\n"


# Each makes `k`, a list of sizes.
EVALUATED = {
    "root": floats("c", 196, 1369) + floats("e", 0.5) + "f = Pow(c, e)" + WHOLE,
    "root_of_a_dim": floats("e", 0.5)
    + "s = Shape<start = 1>(x) c = Cast<to = 1>(s) f = Pow(c, e)"
    + WHOLE,
    "root_beside_a_symbol": ints("i", 1)
    + "s = Shape(x) both = Cast<to = 11>(s) c = Gather(both, i) f = Sqrt(c)"
    + WHOLE,
    "root_of_an_integer": ints("c", 196) + floats("e", 0.5) + "k = Pow(c, e)",
    "root_in_f16": floats("c", 196) + "h = Cast<to = 10>(c) f = Sqrt(h)" + WHOLE,
    "irrational": floats("c", 200, 16, 10) + "r = Sqrt(c) f = Ceil(r)" + WHOLE,
    "integer_power": ints("c", 2, 3) + ints("e", 5) + "k = Pow(c, e)",
    "logarithm": floats("c", 256, 8192) + LOG2 + "f = Round(r)" + WHOLE,
    "two_functions": floats("c", 14.5, 3.25) + "r = Log(c) f = Exp(r)" + WHOLE,
    "reciprocal": floats("c", 0.125, 0.1) + "f = Reciprocal(c)" + WHOLE,
    "softmax": floats("c", 1, 2) + floats("m", 10) + "r = Softmax(c) f = Mul(r, m)" + WHOLE,
    "product": matrix("m", 2, 0.5, 0, 1, 2) + floats("c", 6, 4) + "f = MatMul(m, c)" + WHOLE,
    "einsum": matrix("m", 2, 1, 2, 3, 4) + 'f = Einsum<equation = "ij->j">(m)' + WHOLE,
    "total": floats("c", 2, 3, 7) + "f = ReduceProd(c)" + WHOLE,
    "product_of_no_dims": "s = Shape<end = 0>(x) k = ReduceProd(s)",
    "integer_mean": ints("c", 2, 4, 9) + ints("a", 0) + "k = ReduceMean(c, a)",
    "top_k": floats("c", 0.3, 2.5, 1.5) + ints("two", 2) + "v, k = TopK(c, two)",
    "arg_max": floats("c", 0.3, 2.5, 1.5) + "k = ArgMax(c)",
    "nonzero": floats("c", 0, 2.5, 0, 1) + ints("all", -1) + "z = NonZero(c) k = Reshape(z, all)",
    "unique": ints("c", 3, 1, 3, 2) + "k = Unique(c)",
    "bits": ints("c", 12, 7) + ints("m", 6) + "k = BitwiseAnd(c, m)",
    "large_table": TABLE + "r = Sqrt(table) same = Identity(r) f = ReduceMax(same)" + WHOLE,
    "scatter": TABLE
    + ints("i", 5, 6)
    + floats("u", 200, 1)
    + "s = ScatterElements(table, i, u) k = ArgMax(s)",
    "in_a_branch": floats("c", 196)
    + """root = Sqrt(c) big = Greater(c, root)
    f = If(big)<then_branch = a () => (float[1] r) { r = Sqrt(root) },
                else_branch = b () => (float[1] s) { s = Neg(c) }>"""
    + WHOLE,
    "long_chain": floats("f0", 14)
    + " ".join(f"f{i + 1} = Abs(f{i})" for i in range(500))
    + " k = Cast<to = 7>(f500)",
}

LEFT_OPEN = {
    # log(8192) / log(2) is an ulp from 13, on either side.
    "truncated_logarithm": floats("c", 8192) + LOG2 + "k = Cast<to = 7>(r)",
    "cancelling_sum": floats("c", 2**30, 3, -(2**30)) + "f = ReduceSum(c)" + WHOLE,
    "random": "f = RandomUniform<shape = [1], low = 1.0, high = 9.0>()" + WHOLE,
    "random_like": floats("c", 1) + "f = RandomUniformLike<low = 1.0, high = 9.0>(c)" + WHOLE,
    "beyond_the_dtype": floats("c", 1e6) + "f = Sqrt(c) b = Cast<to = 2>(f) k = Cast<to = 7>(b)",
    "not_a_number": floats("c", -4) + "f = Sqrt(c)" + WHOLE,
    "unsorted": floats("c", 1, 3, 2) + ints("two", 2) + "v, k = TopK<sorted = 0>(c, two)",
    "updated_twice": ints("c", 1)
    + ints("i", 0, 0)
    + ints("u", 2, 3)
    + "k = ScatterElements(c, i, u)",
}


def sizes(report):
    return report["outputs"][0]["shape"]


@pytest.mark.parametrize("name", EVALUATED)
def test_the_sizes_are_those_of_a_run(shapeproof, run, tmp_path, name):
    model = write_model(tmp_path, X, EVALUATED[name] + SIZED)
    _, report = shapeproof.check(model)
    assert report["verdict"] == "proved"
    oracle = Oracle(model)
    feeds = oracle.feeds({"n": 2})
    expected = oracle.run(feeds)["y"].shape
    assert sizes(report) == [str(size) for size in expected]
    for checks in ("unproven", "all"):
        result, outputs = run(model, feeds, "--checks", checks)
        assert outputs and outputs["y"].shape == expected, result.stderr


@pytest.mark.parametrize("name", LEFT_OPEN)
def test_what_runtimes_may_differ_on_is_not_a_number(shapeproof, tmp_path, name):
    _, report = shapeproof.check(write_model(tmp_path, X, LEFT_OPEN[name] + SIZED))
    assert not sizes(report)[0].isdigit()


def test_a_computed_table_of_indices_is_checked(shapeproof, tmp_path):
    body = TABLE + "f = Sqrt(table)" + WHOLE + "y = Gather(x, k)"
    _, report = shapeproof.check(write_model(tmp_path, X, body))
    assert report["contract"]["requires"] == ["n >= 14"]


def test_a_computed_scale_meets_a_dim(shapeproof, tmp_path):
    body = floats("c", 4, 1) + floats("e", 0.5) + "s = Pow(c, e) y = Resize(x, , s)"
    assert sizes(shapeproof.check(write_model(tmp_path, X, body))[1]) == ["2 * n", "196"]


def test_a_node_that_breaks_its_rule_is_not_launched(shapeproof, tmp_path):
    body = floats("c", 1e6) + floats("t", 1, 2) + "r = Sqrt(c) i = Cast<to = 7>(r) f = Gather(t, i)"
    _, report = shapeproof.check(write_model(tmp_path, X, body + WHOLE + SIZED))
    assert report["verdict"] == "invalid"


@pytest.mark.parametrize("overridable", [False, True])
def test_an_initializer_that_a_feed_may_replace_is_no_constant(shapeproof, tmp_path, overridable):
    inputs = X + (", float[100] c" if overridable else "")
    path = write_model(tmp_path, inputs, "f = ReduceSum(c)" + WHOLE + SIZED)
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(100, np.float32), "c"))
    onnx.save(model, path)
    assert (sizes(shapeproof.check(path)[1]) == ["100"]) != overridable


def test_guards_rely_on_the_same_values(shapeproof, tmp_path):
    body = EVALUATED["root_of_a_dim"] + ints("keep", 0) + "t = Concat<axis = 0>(keep, k, k)"
    model = write_model(tmp_path, X, body + " y = Reshape(x, t)")
    guarded = tmp_path / "guarded.onnx"
    assert shapeproof("instrument", model, "--output", guarded).returncode == 0
    assert not [node for node in onnx.load(guarded).graph.node if "Reshape." in node.name]
