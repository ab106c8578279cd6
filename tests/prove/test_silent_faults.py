"""Warnings of graphs that run, but seldom compute what their authors meant."""

import pytest

from tests.support.graphs import MS, ints, scalar, write_model

PAIR = "float[n, 1] column, float[n] row"
POINTS = "float[n, 3] x"
AXIS = ints("last", -1)
NORMS = AXIS + "a = ReduceSumSquare(x, last) b = ReduceSumSquare<keepdims = 0>(x, last)\n"
POSITIONS = (
    scalar("zero", 0)
    + scalar("one", 1)
    + "s = Shape(x) n = Gather(s, zero) p = Range(zero, n, one)\n"
)
BYTES = "s = Constant<value = float {0.5}>() z = Constant<value = uint8 {1}>()\n"
TOKENS = "float[batch, 6, 4] x"


def reshape(*target, source="x", result="y"):
    return ints(f"to_{result}", *target) + f"{result} = Reshape({source}, to_{result})\n"


@pytest.fixture
def warnings(shapeproof, tmp_path):
    def check(inputs, body, *flags):
        _, report = shapeproof.check(
            write_model(tmp_path, inputs, body, 18, "com.microsoft"), *flags
        )
        assert report["verdict"] == "proved", report["findings"]
        return report["findings"]

    return check


def kinds(findings):
    return [each["constraint"].split(".")[-1] for each in findings]


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        *((PAIR, f"y = {op}(column, row)") for op in ("Add", "Mul", "Div", "Pow", "Max")),
        (PAIR, "d = Sub(row, column) e = Mul(d, d) y = ReduceMean(e)"),
        (PAIR, "y = Sum(row, row, column)"),
        (
            "float[n, 4] x, float[4, 1] w, float[n] t",
            "p = MatMul(x, w) q = Sigmoid(p) y = Sub(q, t)",
        ),
        ("float[n, 1, 1] x, float[n] t", reshape(-1, 1, result="p") + "y = Sub(p, t)"),
        (POINTS, NORMS + "y = Div(a, b)"),
        ("float[b, n, 1] x, float[n] t", "y = Add(x, t)"),
        ("float[n, 1, 8] x, float[n, 8] t", "y = Add(x, t)"),
        ("float[n, 1, 1, 1] x, float[n] t", "y = Mul(x, t)"),
        ("uint8[n, 1] x, uint8[n] t", BYTES + f"y = {MS}QLinearAdd(x, s, z, t, s, z, s, z)"),
        (
            PAIR + ", bool flag",
            "y = If(flag) <then_branch = t () => (p) { p = Add(column, row) },"
            " else_branch = e () => (q) { q = Neg(column) }>",
        ),
    ],
)
def test_a_column_and_a_row_that_meet_by_accident(inputs, body, warnings):
    assert kinds(warnings(inputs, body)) == ["column_and_row"]


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[n, 1] x, float[m] t", "y = Add(x, t)"),
        ("float[n, 1] x, float[1, n] t", "y = Add(x, t)"),
        ("float[n, n] x, float[n] t", "y = Add(x, t)"),
        (PAIR, "y = Less(column, row)"),
        ("float[n] t", AXIS + "u = Unsqueeze(t, last) v = Neg(u) y = Add(v, t)"),
        ("float[n] x", reshape(-1, 1, result="u") + "y = Mul(u, x)"),
        (POINTS, ints("k", 1) + "u = Unsqueeze(x, k) y = Sub(u, x)"),
        (POINTS, POSITIONS + AXIS + "u = Unsqueeze(p, last) y = Sub(p, u)"),
        (
            POINTS,
            POSITIONS + "u = Flatten(p) v = ReduceMax<noop_with_empty_axes = 1>(u) y = Sub(v, p)",
        ),
        (
            POINTS,
            NORMS + "c = Add(a, b) t = Transpose(x) g = MatMul(x, t) h = Add(g, g) y = Sub(c, h)",
        ),
    ],
)
def test_masks_differences_and_distances_are_meant(inputs, body, warnings):
    assert warnings(inputs, body) == []


def test_a_square_names_its_shapes(warnings):
    (warning,) = warnings(PAIR, "y = Add(row, column)")
    assert (warning["status"], warning["constraint"]) == ("warning", "Add.column_and_row")
    assert "column [n, 1] and the row [n] broadcast to the square [n, n]" in warning["message"]


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (TOKENS, reshape(1, -1, 4)),
        (TOKENS, reshape(1, -1)),
        (TOKENS, reshape(1, 6, -1)),
        (TOKENS, reshape(2, -1, 4)),
        (TOKENS, reshape(-1, 4, result="rows") + reshape(1, -1, 4, source="rows")),
        ("float[n, 8, h, w] x", "r = Relu(x)" + reshape(1, 8, -1, source="r")),
        ("float[seq, batch_size, 4] x", reshape(-1, 1, 4)),
        (
            TOKENS,
            reshape(1, -1, 4, result="r") + ints("k", 1) + "m = ReduceMean(r, k) y = Add(m, x)",
        ),
    ],
)
def test_a_reshape_that_swallows_the_batch(inputs, body, warnings):
    (warning,) = warnings(inputs, body)
    assert warning["constraint"] == "Reshape.swallowed_batch"
    assert "the -1 swallows " in warning["message"]


@pytest.mark.parametrize(
    ("inputs", "body", "flags"),
    [
        (TOKENS, reshape(-1, 4), ()),
        (TOKENS, reshape(-1), ()),
        (TOKENS, reshape(0, -1), ()),
        (TOKENS, reshape(-1, 1, 4), ()),
        (TOKENS, reshape(1, -1, 6, 4), ()),
        (TOKENS, reshape(1, -1, 4), ("--dim", "batch=1")),
        ("float[n] x", reshape(1, -1), ()),
        ("float[1, seq, 8] x", reshape(1, -1, 4), ()),
        ("float[seq, 8] x, float[batch, 2] other", reshape(1, -1, 4), ()),
        (
            TOKENS,
            reshape(1, -1, 4, result="r") + "t = Softmax(r) s = Shape(x) y = Reshape(t, s)",
            (),
        ),
    ],
)
def test_flattening_is_meant(inputs, body, flags, warnings):
    assert warnings(inputs, body, *flags) == []
