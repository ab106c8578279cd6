"""What a report says beyond the verdict: one finding for each cause, why, and what to do."""

import onnx
import pytest

from tests.support.graphs import Oracle, ints, scalar, write_model
from tests.support.reported import with_status


def table(name, rows):
    return ints(f"{name}_shape", rows, 4) + f"{name} = ConstantOfShape({name}_shape)\n"


def positions(name, rows, x):
    """Adds the first `seq` rows of a table to x."""
    return table(f"{name}_table", rows) + (
        f"{name}_rows = Slice({name}_table, zero, seq) {name} = Add({x}, {name}_rows)\n"
    )


SEQ = ints("zero", 0) + "seq = Shape<end = 1>(x)\n"
LOOKUP = table("t", 10) + "y = Gather(t, i)"


def test_one_fault_in_many_layers_is_one_finding_with_a_count(shapeproof, tmp_path):
    layers = "".join(positions(f"h{i + 1}", 8, f"h{i}") for i in range(32))
    model = write_model(tmp_path, "float[seq,4] x", SEQ + "h0 = Relu(x)" + layers + "y = Relu(h32)")
    [finding] = shapeproof.check(model)[1]["findings"]
    assert finding["count"] == 32
    assert finding["counterexample"]["dims"] == {"seq": 9}


def test_nodes_of_one_name_each_keep_their_check(shapeproof, tmp_path):
    model = write_model(tmp_path, "int64[n] i", "y1 = Div(i, i) y2 = Div(i, i)")
    proto = onnx.load(model)
    for node in proto.graph.node:
        node.name = "same"
    onnx.save(proto, model)
    assert shapeproof.check(model)[1]["obligations"]["runtime"] == 2


def test_two_limits_are_two_findings_and_the_smaller_comes_first(shapeproof, tmp_path):
    body = SEQ + positions("h", 8, "x") + positions("y", 5, "h").replace("y_", "b_")
    findings = shapeproof.check(write_model(tmp_path, "float[seq,4] x", body))[1]["findings"]
    assert [(f["counterexample"]["dims"]["seq"], f["count"]) for f in findings] == [(6, 1), (9, 1)]


def test_the_stages_of_a_pyramid_are_one_finding(shapeproof, tmp_path):
    stages = "".join(f"h{i + 1} = Conv<strides = [2]>(h{i}, w)\n" for i in range(3))
    body = ints("s", 1, 1, 2) + "w = ConstantOfShape(s) h0 = Relu(x)" + stages + "y = Relu(h3)"
    [finding] = shapeproof.check(write_model(tmp_path, "float[1,1,n] x", body))[1]["findings"]
    assert (finding["count"], finding["counterexample"]["dims"]) == (3, {"n": 1})
    assert finding["nearest"] == [{"dims": {"n": 8}}]


def test_the_nearest_shapes_lie_on_both_sides_and_run(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", ints("s", -1, 7) + "y = Reshape(x, s)")
    [finding] = shapeproof.check(model, "--dim", "n=7..")[1]["findings"]
    assert finding["counterexample"]["dims"] == {"n": 8}
    assert finding["nearest"] == [{"dims": {"n": 7}}, {"dims": {"n": 14}}]
    oracle = Oracle(model)
    assert all(oracle.run(oracle.feeds(at["dims"])) is not None for at in finding["nearest"])


@pytest.mark.parametrize(
    ("inputs", "body", "flags", "suggested"),
    [
        ("float[seq,4] x", SEQ + positions("h", 8, "x") + "y = Relu(h)", [], "--dim seq=1..8"),
        ("float[n] x", ints("s", -1, 7) + "y = Reshape(x, s)", [], "--assume n % 7 == 0"),
        ("int64[n] i, int64[n] unused", LOOKUP, [], "--values i=0..9"),
        ("int64[n] j", scalar("c", 3) + "i = Add(j, c)" + LOOKUP, [], "--values j=0..6"),
        ("int32[n] j", "i = Cast<to = 7>(j)" + LOOKUP, [], "--values j=0..9"),
        ("uint8[n] j", "k = Add(j, j) i = Cast<to = 7>(k)" + LOOKUP, [], "--values j=..4"),
        ("float[n] f", "i = Cast<to = 7>(f)" + LOOKUP, [], "--values f=0..9"),
        ("int64[n] a, int64[n] b", "y = Div(a, b)", [], "--values b=1.."),
        (
            "float[n] x, int64[1] k",
            "y, i = TopK(x, k)",
            ["--dim", "n=5.."],
            "--values k=0..n",
        ),
        (
            "float[n,4] t, int64[m] i",
            "y = Gather(t, i)",
            ["--dim", "n=3..", "--dim", "m=0.."],
            "--values i=0..n - 1",
        ),
        (
            "bool[n] mask",
            scalar("a", 0) + "m = Cast<to = 7>(mask) i = CumSum(m, a)" + LOOKUP,
            [],
            "--dim n=1..9",
        ),
        (
            "int64[n] mask",
            scalar("a", 0) + "c = CumSum(mask, a) i = Mul(c, mask)" + LOOKUP,
            [],
            "--dim n=1..9 --values mask=0..1",
        ),
        ("float[n] x", "y = Sqrt(x)", ["--dtype", "x=i32,f32,f16"], "--dtype x=f16,f32"),
    ],
)
def test_suggested_flags_are_wide_and_prove(shapeproof, tmp_path, inputs, body, flags, suggested):
    model = write_model(tmp_path, inputs, body)
    words = shapeproof.check(model, *flags)[1]["contract"]["suggest"]
    assert " ".join(words) == suggested
    assert shapeproof.check(model, *flags, *words)[1]["verdict"] == "proved"


def test_a_float_range_means_the_floats_nearest_to_its_ends(shapeproof, tmp_path):
    # In f32 this end is 10, and a run takes 10.
    model = write_model(tmp_path, "float[n] f", "i = Cast<to = 7>(f)" + LOOKUP)
    assert shapeproof.check(model, "--values", "f=0..9.99")[1]["verdict"] == "proved"
    assert shapeproof.check(model, "--values", "f=0..9.9999999")[1]["verdict"] == "guarded"


def test_nothing_is_suggested_where_no_ranges_can_prove(shapeproof, tmp_path):
    body = ints("k", 2) + "z = NonZero(x) y, i = TopK(z, k)"
    report = shapeproof.check(write_model(tmp_path, "float[9] x", body))[1]
    assert report["verdict"] == "guarded"
    assert "suggest" not in report["contract"]


def test_a_dynamic_dim_with_one_working_size_is_named(shapeproof, tmp_path):
    model = write_model(
        tmp_path, "float[b,6] x, float[n] other", ints("s", 2, 6) + "y = Reshape(x, s)"
    )
    [note] = shapeproof.check(model)[1]["notes"]
    assert note.startswith("b is declared dynamic, but only b = 2 works")


@pytest.mark.parametrize(
    ("flags", "warned"),
    [
        ([], True),
        (["--dim", "n=1"], True),
        (["--assume", "n == 1 || n == 5"], True),
        (["--dim", "n=2.."], False),
        (["--dim", "n=5"], False),
    ],
)
def test_a_size_that_passes_only_as_1_is_warned_of(shapeproof, tmp_path, flags, warned):
    model = write_model(tmp_path, "float[n,4] x", table("t", 5) + "y = Add(x, t)")
    warnings = with_status(shapeproof.check(model, *flags)[1], "warning")
    assert ["at n = 1 this passes only because" in w["message"] for w in warnings] == [
        True
    ] * warned


def test_a_fixed_1_that_broadcasts_is_no_warning(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n,4] x", table("t", 1) + "y = Add(x, t)")
    assert shapeproof.check(model, "--dim", "n=1..3")[1]["findings"] == []


def test_an_invalid_graph_names_just_what_clashes(shapeproof, tmp_path):
    body = ints("a", -1, 2) + ints("b", -1, 3) + ints("c", -1, 5)
    body += "y1 = Reshape(x, a) y2 = Reshape(other, b) y3 = Reshape(x, c)"
    model = write_model(tmp_path, "float[n] x, float[m] other", body)
    report = shapeproof.check(model, "--dim", "n=1..9", "--dim", "m=1..99", "--assume", "m > 2")[1]
    assert report["verdict"] == "invalid"
    [[flag, earlier]] = [f["clashes"] for f in report["findings"] if f.get("clashes")]
    assert flag == "--dim n=1..9"
    assert earlier.startswith("Reshape.element_count at ") and earlier.endswith("n % 2 == 0")


def test_an_empty_domain_names_just_the_flags_that_clash(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n,m,k] x", "y = Relu(x)")
    flags = ["--dim", "k=1..9", "--dim", "m=7..", "--assume", "k > 2", "--assume", "n + m < 5"]
    result = shapeproof("check", model, *flags)
    assert result.returncode == 2
    assert "--dim m=7.. and --assume 'n + m < 5' contradict each other" in result.stderr
    assert "k" not in result.stderr.removeprefix("shapeproof")


def test_a_fault_that_onnx_runtime_lets_pass_says_so(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[1,1,n] x", "y = MaxPool<kernel_shape = [2]>(x)")
    [finding] = shapeproof.check(model)[1]["findings"]
    assert "ONNX Runtime does not always enforce this" in finding["notes"][0]


def test_a_tiled_area_is_a_condition_on_each_side(shapeproof, tmp_path):
    body = (
        ints("seven", 7) + ints("one", 1) + "h = Shape<end = 1>(x) w = Shape<start = 1, end = 2>(x)"
    )
    body += "a = Div(h, seven) b = Div(w, seven)"
    body += "s = Concat<axis = 0>(a, b, seven, seven) y = Reshape(x, s)"
    report = shapeproof.check(write_model(tmp_path, "float[h,w] x", body))[1]
    assert report["contract"]["requires"] == ["h % 7 == 0", "w % 7 == 0"]
