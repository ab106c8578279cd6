"""Sizes and indices that pass through f16 and bf16."""

import numpy as np
import pytest

from tests.support.graphs import Oracle, floats, ints, scalar, write_model

F16, BF16 = 10, 16
X = "float[n] x"
POSITIONS = scalar("zero", 0) + scalar("one", 1) + "n = Size(x) p = Range(zero, n, one)\n"
ROUTES = {
    "direct": "h = Cast<to = {to}>({source}) k = Cast<to = 7>(h)",
    "by_f32": "f = Cast<to = 1>({source}) h = Cast<to = {to}>(f) g = Cast<to = 1>(h)"
    " k = Cast<to = 7>(g)",
    "moved": ints("a", 0).replace("{", "{{").replace("}", "}}")
    + "h = Cast<to = {to}>({source}) u = Unsqueeze(h, a) v = Squeeze(u, a) k = Cast<to = 7>(v)",
}


def with_status(report, status):
    return [finding for finding in report["findings"] if finding["status"] == status]


def first_failure(report):
    return [finding["counterexample"]["dims"] for finding in with_status(report, "refuted")]


def scaled(factor):
    """`k` is the length times a factor, in f16."""
    halves = "s = Shape(x) h = Cast<to = 10>(s) by = Cast<to = 10>(c) "
    return floats("c", factor) + halves + "m = Mul(h, by) k = Cast<to = 7>(m) "


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("source", "use", "to", "first"),
    [
        ("s", "Reshape", F16, 2049),
        ("s", "Reshape", BF16, 257),
        ("p", "Gather", F16, 2052),
        ("p", "Gather", BF16, 260),
    ],
)
def test_the_first_size_that_rounding_breaks(
    shapeproof, run, tmp_path, route, source, use, to, first
):
    steps = ROUTES[route].format(source=source, to=to)
    model = write_model(tmp_path, X, f"{POSITIONS} s = Shape(x) {steps} y = {use}(x, k)")
    _, report = shapeproof.check(model)
    assert first_failure(report) == [{"n": first}]
    assert not with_status(report, "warning")
    flag, sizes = report["contract"]["suggest"]
    assert flag == "--dim" and sizes.endswith(f"..{first - 1}")
    assert shapeproof.check(model, "--dim", f"n=1..{first - 1}")[1]["verdict"] == "proved"
    oracle = Oracle(model)
    for n in (first - 1, first):
        feeds = oracle.feeds({"n": n})
        assert (oracle.run(feeds) is None) == (n == first)
        assert run(model, feeds, "--checks", "all")[0].returncode == (n == first)


def test_a_length_overflows_to_infinity(shapeproof, run, tmp_path):
    body = "s = Shape(x) h = Cast<to = 10>(s) k = Cast<to = 7>(h) y = Reshape(x, k)"
    model = write_model(tmp_path, X, body)
    flags = ["--assume", "n % 32 == 0"]
    assert first_failure(shapeproof.check(model, *flags)[1]) == [{"n": 65536}]
    assert shapeproof.check(model, *flags, "--dim", "n=1..65519")[1]["verdict"] == "proved"
    refused, _ = run(model, {"x": np.zeros(65536, np.float32)}, "--checks", "all")
    assert "Reshape.element_count" in refused.stderr


def test_no_proof_relies_on_how_an_infinity_is_cast(shapeproof, tmp_path):
    body = ints("most", 8) + "s = Shape(x) h = Cast<to = 10>(s) k = Cast<to = 7>(h)"
    model = write_model(tmp_path, X, body + " few = Min(k, most) y = ConstantOfShape(few)")
    assert shapeproof.check(model, "--dim", "n=1..65519")[1]["verdict"] == "proved"
    assert shapeproof.check(model, "--dim", "n=1..65520")[1]["verdict"] == "unknown"


def test_arithmetic_is_rounded_at_each_step(shapeproof, run, tmp_path):
    body = scaled(3) + "three = Concat<axis = 0>(x, x, x) y = Reshape(three, k)"
    model = write_model(tmp_path, X, body)
    _, report = shapeproof.check(model)
    assert first_failure(report) == [{"n": 683}]
    assert [finding["constraint"] for finding in with_status(report, "warning")] == [
        "half_rounding"
    ]
    assert shapeproof.check(model, "--dim", "n=1..682")[1]["findings"] == []
    assert run(model, {"x": np.zeros(683, np.float32)})[0].returncode == 1


def test_what_fails_only_in_f32_is_not_proved(shapeproof, tmp_path):
    body = ints("ten", 10) + "tenth = Constant<value = float16[1] {11878}>() s = Shape(x)"
    body += " h = Cast<to = 10>(s) m = Mul(h, tenth) k = Cast<to = 7>(m)"
    body += " t = Concat<axis = 0>(k, ten) y = Reshape(x, t)"
    model = write_model(tmp_path, X, body)
    # Ten times the f16 nearest to 0.1 is 1 in f16, and less in f32.
    assert shapeproof.check(model, "--dim", "n=10")[1]["verdict"] == "unknown"
    assert Oracle(model).run({"x": np.zeros(10, np.float32)}) is None


def test_a_size_that_nothing_depends_on_may_differ(shapeproof, tmp_path):
    model = write_model(tmp_path, X, scaled(0.7) + "y = ConstantOfShape(k)")
    assert shapeproof.check(model, "--dim", "n=1..4096")[1]["findings"] == []


@pytest.mark.parametrize("to", [F16, BF16])
@pytest.mark.parametrize("step", ["Add", "Sub", "Mul", "Div", "Min"])
def test_the_formulas_are_what_the_kernels_compute(run, tmp_path, to, step):
    body = POSITIONS + floats("c", 0.7, 3, 1000.5) + floats("d", 2.3) + "s = Shape(x)"
    for source, operand in ("s", "c"), ("p", "d"):
        body += f""" h{source} = Cast<to = {to}>({source}) w{source} = Cast<to = {to}>({operand})
            r{source} = {step}(h{source}, w{source}) y{source} = Cast<to = 7>(r{source})"""
    model = write_model(tmp_path, X, body)
    for n in (1, 10, 259, 2051, 4099, 65519, 65520):
        result, _ = run(model, {"x": np.zeros(n, np.float32)}, "--checks", "all")
        assert result.returncode == 0, result.stderr
