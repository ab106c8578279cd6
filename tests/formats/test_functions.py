"""Functions that a model defines for itself."""

import onnx
import onnx.parser
import pytest

from tests.support.graphs import Oracle

OPSETS = 'opset_import: ["" : 18, "my" : 1]'


def function(text, header=OPSETS):
    return f'<domain: "my", {header}> {text}\n'


def write(folder, body, *functions):
    graph = f"g (float[n, 3] x, float[m, 3] z) => (float[] y) {{ {body} }}"
    path = folder / "model.onnx"
    text = f"<ir_version: 10, {OPSETS}> {graph} {''.join(functions)}"
    onnx.save(onnx.parser.parse_model(text), path)
    return path


JOIN = function(
    "Join <along: int = 0> (a, b) => (c) { [cat] c = Concat<axis: int = @along>(a, b) }"
)


def test_a_default_attribute_holds_unless_the_call_gives_one(shapeproof, tmp_path):
    _, report = shapeproof.check(write(tmp_path, "y = my.Join(x, z)", JOIN))
    assert report["verdict"] == "proved"
    assert report["outputs"][0]["shape"][1] == "3"

    outer = function("Outer <k> (b, a) => (x) { [inner] x = my.Join<along: int = @k>(b, a) }")
    model = write(tmp_path, "[call] y = my.Outer<k = 1>(x, z)", JOIN, outer)
    finding = shapeproof.check(model)[1]["findings"][0]
    assert (finding["node"], finding["constraint"]) == ("call/inner/cat", "Concat.extent")
    oracle = Oracle(model)
    assert oracle.run(oracle.feeds(finding["counterexample"]["dims"])) is None


def test_calls_do_not_share_names_or_attributes(shapeproof, tmp_path):
    turn = function("Turn <p> (x) => (y) { z = Transpose<perm: ints = @p>(x) y = Relu(z) }")
    body = "[same] a = my.Turn<p = [0, 1]>(z) [same] y = my.Turn(a)"
    _, report = shapeproof.check(write(tmp_path, body, turn))
    assert report["outputs"][0]["shape"] == ["3", "m"]


def test_overloads_opsets_and_inputs_left_out(shapeproof, tmp_path):
    old = 'overload: "old", opset_import: ["" : 11]'
    functions = [
        function("F (a, axes) => (b) { b = ReduceMax(a, axes) }"),
        function("F (a) => (b) { b = Unsqueeze<axes = [0]>(a) }", old),
        function("Same (a) => (a) { unused = Relu(a) }"),
    ]
    body = "r = my.F(x) s = my.Same(r) y = my.F:old(s)"
    _, report = shapeproof.check(write(tmp_path, body, *functions))
    assert (report["verdict"], report["outputs"][0]["shape"]) == ("proved", ["1", "1", "1"])


def chain(length, calls):
    body = "t = my.F{0}(a) b = my.F{0}(t)" if calls == 2 else "b = my.F{0}(a)"
    links = [function(f"F{i} (a) => (b) {{ {body.format(i + 1)} }}") for i in range(length)]
    # A heavy leaf reaches the limit on bytes long before the one on nodes.
    leaf = f'F{length} (a) => (b) {{ b = my.Leaf<note = "{"x" * 100_000}">(a) }}'
    return [*links, function(leaf)]


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([function("F0 (a) => (b) { b = my.F0(a) }")], "recursive"),
        ([function("F0 (a) => (b) { b = Add(a, z) }")], "'z', which is never defined"),
        ([function("F0 () => (b) { b = Constant<value_int = 1>() }")], "only 0 inputs"),
        (chain(0, 1) * 2, "defined twice"),
        (chain(70, 1), "nested over 64"),
        (chain(40, 2), "expand to over"),
    ],
)
def test_bad_functions_are_errors(shapeproof, tmp_path, functions, cause):
    result = shapeproof("check", write(tmp_path, "y = my.F0(x)", *functions))
    assert result.returncode == 2
    assert cause in result.stderr


ODD_CALLS = {
    "constant": ("c = my.F() y = Add(x, c)", "F () => (b) { b = Constant<value_float = 1.0>() }"),
    "constant_attribute": (
        "y, c = my.F<v = 2.0>(x)",
        "F <v> (a) => (b, k) { k = Constant<value_float: float = @v>() b = Add(a, k) }",
    ),
    "unread_operand": ("y = my.F(x, z)", "F (a, unread) => (b) { b = Neg(a) }"),
    "body": (
        "y = my.F(x)",
        """F (a) => (b) { on = Constant<value = bool {1}>()
            b = If<then_branch = t () => (p) { k = Constant<value_float = 1.0>() p = Add(a, k) },
                   else_branch = e () => (q) { q = Neg(a) }>(on) }""",
    ),
}


@pytest.mark.parametrize("name", ODD_CALLS)
@pytest.mark.parametrize("inner_check", [False, True])
def test_a_guarded_model_keeps_or_inlines_any_call(shapeproof, tmp_path, name, inner_check):
    body, text = ODD_CALLS[name]
    if inner_check:
        body += " found = NonZero(x) picked = Gather(z, found)"
    model, output = write(tmp_path, body, function(text)), tmp_path / "guarded.onnx"
    result = shapeproof("instrument", model, "--dim", "n=..4", "--output", output)
    assert result.returncode == 0, result.stderr
    assert ("my" in {node.domain for node in onnx.load(output).graph.node}) != inner_check
    oracle = Oracle(model)
    feeds = oracle.feeds({"n": 2, "m": 3})
    assert Oracle(output).run(feeds)["y"].tolist() == oracle.run(feeds)["y"].tolist()
    assert Oracle(output).run(oracle.feeds({"n": 5, "m": 9})) is None
