"""What is proved, refused and checked of ragged tensors."""

import functools
import json

import numpy as np
import onnx
import pytest

from tests.support.graphs import ints, scalar, write_model

NEST = "shapeproof.ragged.AsNested"
UNNEST = "shapeproof.ragged.Unnest"
TO_PADDED = "shapeproof.ragged.ToPadded"
FROM_PADDED = "shapeproof.ragged.FromPadded"
FED = "float[total,4] x, int64[n] offsets"
NESTED = f"r = {NEST}(x, offsets)\n"
ZERO = scalar("axis", 0) + ints("zero", 0)
SUMS = ZERO + "sums = CumSum(lengths, axis) offsets = Concat<axis=0>(zero, sums)\n"
SMALL = ("--values", "lengths=0..100")


@pytest.fixture
def model(tmp_path):
    return functools.partial(
        write_model, tmp_path, opset=21, domain="shapeproof.ragged", named=True
    )


def rows(count, width=4):
    return np.arange(count * width, dtype=np.float32).reshape(count, width)


def left(report):
    return [(f["status"], f["constraint"].removeprefix(NEST)) for f in report["findings"]]


def checks_executed(run, path, feeds, *words):
    result, _ = run(path, feeds, *words, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["checks"]["executed"]


def refusal(run, path, feeds, *words):
    """The message, which is the same with every check on."""
    messages = set()
    for checks in ("unproven", "all"):
        result, outputs = run(path, feeds, *words, "--checks", checks)
        assert (result.returncode, outputs) == (1, None), result.stderr
        messages.add(result.stderr)
    assert len(messages) == 1, messages
    return messages.pop()


def test_the_type_names_its_offsets(shapeproof, model):
    path = model(FED, NESTED + ints("at", 0) + "u = Unsqueeze(r, at) y = Cast<to=11>(u)")
    _, report = shapeproof.check(path)
    assert (report["verdict"], left(report)) == ("guarded", [("runtime", ".offsets")])
    assert report["outputs"][0]["shape"] == ["1", "n - 1", "`ragged(offsets)`", "4"]
    assert report["outputs"][0]["ragged"] == {"component_axis": 1, "axis": 2, "total": "total"}
    assert not report["contract"]["exact"]


@pytest.mark.parametrize(
    ("offsets", "verdict", "message"),
    [
        ([0, 2, 2, 200], "proved", None),
        (list(range(0, 201, 2)), "proved", None),
        ([1, 200], "invalid", "start at 1"),
        ([0, 7, 5, 200], "invalid", "component 1 runs from 7 to 5"),
        ([*range(99), 97, 200], "invalid", "component 98 runs from 98 to 97"),
        ([0, 199], "invalid", "end at 199"),
    ],
)
def test_constant_offsets_are_decided(shapeproof, model, offsets, verdict, message):
    path = model("float[200,4] x", ints("offsets", *offsets) + NESTED + f"y = {UNNEST}(r)")
    _, report = shapeproof.check(path)
    assert report["verdict"] == verdict
    assert message is None or message in report["findings"][0]["message"]


def test_constant_offsets_fix_the_total(shapeproof, model, run):
    path = model("float[total,4] x", ints("offsets", 0, 2, 5) + NESTED + f"y = {UNNEST}(r)")
    _, report = shapeproof.check(path)
    assert (report["verdict"], report["contract"]["requires"]) == ("refuted", ["total == 5"])
    assert "end at 5, and must end at the length of the axis, 6" in refusal(
        run, path, {"x": rows(6)}
    )
    assert checks_executed(run, path, {"x": rows(5)}, "--dim", "total=5") == 0


OFFSETS_OF_LENGTHS = [
    SUMS,
    ZERO + ints("pads", 1, 0) + "sums = CumSum(lengths, axis) offsets = Pad(sums, pads)\n",
    ZERO + "longer = Concat<axis=0>(zero, lengths) offsets = CumSum(longer, axis)\n",
    ZERO + "longer = Concat<axis=0>(lengths, zero) offsets = CumSum<exclusive=1>(longer, axis)\n",
    ZERO + "starts = CumSum<exclusive=1>(lengths, axis) end = ReduceSum(lengths)\n"
    "offsets = Concat<axis=0>(starts, end)\n",
]
TOTALS = [
    "size = ReduceSum(lengths)\n",
    ints("back", -1) + "size = Gather(offsets, back)\n",
    ints("back", -1) + ints("far", 2**62) + "size = Slice(offsets, back, far)\n",
]


@pytest.mark.parametrize(
    "body", [o + TOTALS[0] for o in OFFSETS_OF_LENGTHS] + [SUMS + t for t in TOTALS[1:]]
)
def test_running_sums_with_their_own_total_are_proved(shapeproof, model, run, body):
    path = model("int64[b] lengths", body + "x = ConstantOfShape(size)" + NESTED + "y = Relu(r)")
    assert shapeproof.check(path, *SMALL)[1]["verdict"] == "proved"
    result, outputs = run(path, {"lengths": np.array([2, 0, 3])}, *SMALL, "--checks", "all")
    assert result.returncode == 0, result.stderr
    assert (outputs["y"].shape, outputs["y.offsets"].tolist()) == ((5,), [0, 2, 2, 5])


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        (SUMS + TOTALS[0], ("--values", "lengths=-1..100")),
        (SUMS + TOTALS[0], ("--values", f"lengths=0..{2**62}")),
        (SUMS + "size = ReduceMax(lengths)\n", SMALL),
        (SUMS + ints("back", -2) + "size = Gather(offsets, back)\n", SMALL),
        (SUMS + "twice = Add(lengths, lengths) size = ReduceSum(twice)\n", SMALL),
        (SUMS.replace("CumSum", "CumSum<reverse=1>") + TOTALS[0], SMALL),
        (SUMS.replace("CumSum", "CumSum<exclusive=1>") + TOTALS[0], SMALL),
        (SUMS + "c = Cast<to=3>(lengths) w = Cast<to=7>(c) size = ReduceSum(w)\n",
         ("--values", "lengths=0..300")),
    ],
)  # fmt: skip
def test_near_misses_are_left_to_the_run(shapeproof, model, body, flags):
    path = model("int64[b] lengths", body + "x = ConstantOfShape(size)" + NESTED + "y = Relu(r)")
    assert ("runtime", ".offsets") in left(shapeproof.check(path, *flags)[1])


def test_the_rows_that_a_mask_keeps_are_proved(shapeproof, model, run):
    body = (
        ints("one", 1) + ints("flat", -1) + "counts = Cast<to=7>(mask)"
        "lengths = ReduceSum<keepdims=0>(counts, one) keep = Reshape(mask, flat)"
        "x = Compress(padded, keep)" + SUMS + NESTED + "y = ReduceSum<keepdims=0>(r, one)"
    )
    path = model("float[b,s] padded, bool[b,s] mask", body)
    assert shapeproof.check(path)[1]["verdict"] == "proved"
    mask = np.array([[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 1, 1]], bool)
    _, outputs = run(path, {"padded": rows(3), "mask": mask}, "--checks", "all")
    np.testing.assert_array_equal(outputs["y"], (rows(3) * mask).sum(1))


def test_even_steps_are_proved_and_not_checked(shapeproof, model, run):
    body = (
        scalar("start", 0) + scalar("one", 1) + ints("flat", -1) + "x = Reshape(grid, flat)"
        "shape = Shape(grid) b = Gather(shape, start) s = Gather(shape, one) n = Add(b, one)"
        "places = Range(start, n, one) offsets = Mul(places, s)" + NESTED + "y = Softmax(r)"
    )
    path = model("float[b,s] grid", body)
    assert shapeproof.check(path)[1]["verdict"] == "proved"
    assert checks_executed(run, path, {"grid": rows(3)}) == 0


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([1, 2, 5], "the offsets start at 1, and must start at 0"),
        ([0, 3, 2, 5], "component 1 runs from 3 to 2"),
        ([0, 2, 4], "end at 4, and must end at the length of the axis, 5"),
        ([0], "end at 0"),
    ],
)
def test_fed_offsets_are_checked_even_if_nothing_reads_them(model, run, offsets, message):
    path = model(FED, NESTED + "y = Relu(x)")
    error = refusal(run, path, {"x": rows(5), "offsets": np.array(offsets)})
    assert f"node 'r' breaks {NEST}.offsets: " in error and message in error


def test_an_empty_batch_runs(model, run):
    path = model(FED, NESTED + ints("at", 1) + "s = Softmax<axis=1>(r) y = ReduceSum(s, at)")
    for offsets in ([0], [0, 0, 0]):
        _, outputs = run(path, {"x": rows(0), "offsets": np.array(offsets)})
        np.testing.assert_array_equal(outputs["y"], np.zeros((len(offsets) - 1, 1, 4)))


@pytest.mark.parametrize(
    "second",
    [
        f"s = {NEST}(x, offsets)",
        f"same = Identity(offsets) s = {NEST}(x, same)",
        f"data, again = {UNNEST}(r) s = {NEST}(data, again)",
    ],
)
def test_one_source_is_proved_equal_and_checked_once(shapeproof, model, run, second):
    path = model(FED, NESTED + second + " y = Add(r, s)")
    assert left(shapeproof.check(path)[1]) == [("runtime", ".offsets")]
    assert checks_executed(run, path, {"x": rows(5), "offsets": np.array([0, 2, 5])}) == 1


def test_other_offsets_are_checked_once_and_name_the_component(shapeproof, model, run):
    body = NESTED + f"s = {NEST}(z, other) y = Add(r, s) y2 = Mul(s, y)"
    path = model(FED + ", float[rest,4] z, int64[n] other", body)
    _, report = shapeproof.check(path, "--assume", "rest == total")
    assert left(report) == [("runtime", ".offsets")] * 2 + [("runtime", "Add.same_offsets")]
    assert shapeproof.check(path)[1]["contract"]["requires"] in (
        ["rest == total"],
        ["total == rest"],
    )
    feeds = {"x": rows(6), "offsets": np.array([0, 1, 3, 6])}
    error = refusal(run, path, feeds | {"z": rows(8), "other": np.array([0, 1, 4, 8])})
    assert "'y' breaks Add.same_offsets: component 1 has the length 2 in A and 3 in B" in error
    assert checks_executed(run, path, feeds | {"z": rows(6), "other": feeds["offsets"]}) == 3


def test_constant_offsets_are_compared(shapeproof, model):
    for other, verdict in ([0, 1, 3, 6], "proved"), ([0, 1, 4, 6], "invalid"):
        body = ints("offsets", 0, 1, 3, 6) + ints("other", *other) + NESTED
        _, report = shapeproof.check(
            model("float[6,4] x", body + f"s = {NEST}(x, other) y = Add(r, s)")
        )
        assert report["verdict"] == verdict
    assert report["findings"][0]["message"] == "component 1 has the length 2 in A and 3 in B"


@pytest.mark.parametrize(
    ("shape", "verdict", "constraint"),
    [
        ("5,4", "invalid", "Add.dense_extent"),
        ("total,4", "refuted", "Add.dense_extent"),
        ("3,1,4", "refuted", "Add.broadcast"),
    ],
)
def test_a_dense_operand_must_broadcast(shapeproof, model, run, shape, verdict, constraint):
    path = model(FED + f", float[{shape}] d", NESTED + "y = Add(r, d)")
    _, report = shapeproof.check(path)
    assert (report["verdict"], left(report)[0]) == (verdict, ("refuted", constraint))
    dense = rows(5) if shape.count(",") == 1 else rows(3)[:, None]
    assert constraint in refusal(run, path, {"x": rows(5), "offsets": np.array([0, 5]), "d": dense})


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("Reshape(r, at)", "Reshape has no meaning"),
        ("Concat<axis=1>(r, r)", "input 0 is ragged on axis 1"),
        (f"{NEST}<axis=2>(r, offsets)", "cannot be nested twice"),
        (f"{UNNEST}(x)", "must be ragged"),
        ("Transpose<perm=[1,0,2]>(r)", "before its component axis"),
        ("Squeeze(r, at)", "can be squeezed"),
        ("Squeeze(r)", "must be listed"),
        ("Softmax<axis=0>(r)", "across the component axis"),
        ("LpNormalization<axis=1>(r)", "normalise across"),
        ("MatMul(x, r)", "rows of A"),
        ("Gather<axis=2>(r, at)", "only along the ragged axis"),
        ("Add(r, turned)", "ragged on different axes"),
        ("PRelu(one, r)", "needs one length"),
        ("Loop(, , r) <body = b (int64 i, bool c, v) => (c, v) {}>", "to or from a body"),
    ],
)
def test_other_uses_are_refused(shapeproof, model, node, reason):
    body = NESTED + ints("at", 1) + "turned = Transpose<perm=[0,2,1]>(r) y = " + node
    code, report = shapeproof.check(model(FED + ", float[1,1,4] one", body))
    assert (code, report["verdict"]) == (1, "invalid")
    (finding,) = (f for f in report["findings"] if f["constraint"].endswith(".ragged"))
    assert finding["node"] == "y" and reason in finding["message"]


@pytest.mark.parametrize(
    "node",
    [
        f"{UNNEST}(lost)",
        f"{TO_PADDED}(lost)",
        f"{FROM_PADDED}(x, lost)",
        "LayerNormalization(lost, r)",
        "GatherElements<axis=1>(lost, at)",
    ],
)
def test_a_value_whose_rank_is_lost_may_be_ragged(shapeproof, model, node):
    body = (
        NESTED
        + f"at = Cast<to=7>(r) any = Reshape(x, sizes) lost = {NEST}(any, offsets) y = {node}"
    )
    assert shapeproof.check(model(FED + ", int64[rank] sizes", body))[1]["verdict"] == "unknown"


def test_a_model_cannot_hold_an_internal_operator(shapeproof, model):
    path = model(FED, NESTED + "y = Relu(r)")
    parsed = onnx.load(path)
    parsed.graph.node[0].domain, parsed.graph.node[0].op_type = "shapeproof.packed", "OffsetFaults"
    parsed.graph.node[0].attribute.append(
        onnx.helper.make_attribute("__seal", onnx.numpy_helper.from_array(np.zeros(0)))
    )
    parsed.opset_import.append(onnx.helper.make_opsetid("shapeproof.packed", 1))
    onnx.save(parsed, path)
    _, report = shapeproof.check(path)
    assert report["verdict"] == "invalid" and "internal" in report["findings"][0]["message"]


def test_indices_are_held_to_their_own_component(shapeproof, model, run):
    path = model(FED + ", int64[k] at", NESTED + "y = Gather<axis=1>(r, at)")
    assert left(shapeproof.check(path)[1])[1:] == [("runtime", "Gather.index_in_bounds")]
    feeds = {"x": rows(7), "offsets": np.array([0, 3, 5, 7]), "at": np.array([0] * 70 + [2])}
    assert "the index 2 lies outside component 1, whose length is 2" in refusal(run, path, feeds)


@pytest.mark.parametrize(
    ("node", "verdict"),
    [
        (ints("at", -2, 1) + "y = Gather<axis=1>(r, at)", "proved"),
        (ints("at", 2) + "y = Gather<axis=1>(r, at)", "invalid"),
        ("at = Constant<value=int64[2,1]{2,1}>() y = GatherElements<axis=1>(r, at)", "proved"),
        ("at = Constant<value=int64[2,1]{1,2}>() y = GatherElements<axis=1>(r, at)", "invalid"),
        ("y = ArgMax<axis=1>(r)", "proved"),
        (scalar("size", 3) + f"y = {TO_PADDED}(r, size)", "proved"),
        (scalar("size", 2) + f"y = {TO_PADDED}(r, size)", "invalid"),
        (f"p = {TO_PADDED}(r) back = {FROM_PADDED}(p, offsets) y = Add(back, r)", "proved"),
    ],
)
def test_known_lengths_decide(shapeproof, model, run, node, verdict):
    path = model("float[5] x", ints("offsets", 0, 3, 5) + NESTED + node)
    assert shapeproof.check(path)[1]["verdict"] == verdict
    if verdict == "proved":
        assert checks_executed(run, path, {"x": rows(1, 5)[0]}) == 0


def test_bounds_on_lengths_prove_their_uses(shapeproof, model):
    body = SUMS + NESTED + scalar("size", 8) + ints("at", -2, 1)
    body += f"y = {TO_PADDED}(r, size) y2 = Gather<axis=1>(r, at) y3 = ArgMin<axis=1>(r)"
    path = model("float[total] x, int64[b] lengths", body)
    assert len(left(shapeproof.check(path, "--values", "lengths=2..8")[1])) == 1
    assert len(left(shapeproof.check(path, "--values", "lengths=0..9")[1])) == 4


def test_a_peak_needs_an_element(model, run):
    path = model(FED, NESTED + "y = ArgMax<axis=1, keepdims=0, select_last_index=1>(r)")
    x = rows(5) % 3
    _, outputs = run(path, {"x": x, "offsets": np.array([0, 1, 5])})
    np.testing.assert_array_equal(outputs["y"], [[0] * 4, 3 - x[:0:-1].argmax(0)])
    error = refusal(run, path, {"x": x, "offsets": np.array([0, 5, 5])})
    assert "ArgMax.nonempty: component 1 has no element" in error


def test_components_must_fit_the_padding(shapeproof, model, run):
    path = model("float[b,3] p, int64[n] offsets", f"y = {FROM_PADDED}(p, offsets)")
    flags = ("--dim", "b=1", "--dim", "n=2")
    assert ("runtime", f"{FROM_PADDED}.fits") in left(shapeproof.check(path, *flags)[1])
    error = refusal(run, path, {"p": rows(2, 3), "offsets": np.array([0, 1, 5])})
    assert "component 1 has the length 4, and the padded axis only 3" in error


def test_components_are_counted_before_what_leans_on_their_number(model, run):
    body = (
        scalar("start", 0) + scalar("step", 8) + "end = Size(x) offsets = Range(start, end, step)"
        f"y = {FROM_PADDED}(p, offsets)"
    )
    feeds = {"x": rows(9, 1), "p": rows(0, 5)}
    assert ".components: " in refusal(run, model("float[t,1] x, float[0,5] p", body), feeds)


def test_a_divisor_is_checked_in_empty_components_too(model, run):
    path = model("int64[total] x, int64[3] offsets, int64[2,1] d", NESTED + "y = Div(r, d)")
    feeds = {"x": np.array([4, 6]), "offsets": np.array([0, 2, 2]), "d": np.array([[2], [0]])}
    assert "Div.nonzero_divisor: no element of d may be 0" in refusal(run, path, feeds)


@pytest.mark.parametrize("dtype", ["float16", "double", "int32", "uint32", "uint8", "bool"])
def test_other_dtypes_reduce(model, run, dtype):
    body = NESTED + ints("at", 1) + f"y = ReduceMax<keepdims=0>(r, at) y2 = {TO_PADDED}(r)"
    x = np.array([0, 3, 1, 0]).astype(dtype)
    path = model(f"{dtype}[total] x, int64[n] offsets", body)
    _, outputs = run(path, {"x": x, "offsets": np.array([0, 3, 3, 4])})
    least = {"f": -np.inf, "i": -(2**31)}.get(x.dtype.kind, 0)
    np.testing.assert_array_equal(outputs["y"], np.array([3, least, 0]).astype(dtype), strict=True)
    np.testing.assert_array_equal(outputs["y2"], [x[:3], [0] * 3, [0] * 3])


def test_a_body_may_read_a_ragged_tensor(shapeproof, model, run):
    body = (
        ints("at", 1) + scalar("trips", 2) + NESTED + "first = ReduceSum(r, at)"
        "y = Loop(trips, , first) <body = b (int64 i, bool c, v) => (c, next) {"
        f"again = {NEST}(x, offsets) both = Add(r, again) more = Add(both, v)"
        "next = ReduceMax(more, at) }>"
    )
    path = model(FED, body)
    assert left(shapeproof.check(path)[1]) == [("runtime", ".offsets")]
    _, outputs = run(path, {"x": rows(5), "offsets": np.array([0, 2, 5])})
    expected = [part.sum(0) + 4 * part.max(0) for part in np.split(rows(5), [2])]
    np.testing.assert_array_equal(outputs["y"][:, 0], expected)


@pytest.mark.parametrize("again", ["", f"p = {NEST}(x, offsets)"])
def test_a_check_in_a_branch_proves_nothing_after_it(model, run, again):
    body = (
        f"y = If(c) <then_branch = a () => (u) {{ {again}"
        f" q = {NEST}(x, offsets) u = {UNNEST}(q) }},"
        "else_branch = b () => (v) { v = Neg(x) }>" + NESTED + "y2 = Relu(r)"
    )
    feeds = {"x": rows(5), "offsets": np.array([0, 6]), "c": np.array(False)}
    assert "node 'r' breaks" in refusal(run, model(FED + ", bool c", body), feeds)


def test_valid_sums_prove_nothing_of_the_same_sums_in_a_narrower_dtype(model, run):
    body = f"""
        axis = Constant<value = int64 {{0}}>() zero = Constant<value = int64[1] {{0}}>()
        wide = Cast<to = 7>(lengths) ends = CumSum(wide, axis) good = Concat<axis = 0>(zero, ends)
        wrapped = CumSum(lengths, axis) widened = Cast<to = 7>(wrapped)
        bad = Concat<axis = 0>(zero, widened)
        y = {NEST}(x, good) y2 = {NEST}(x, bad)"""
    graph = model("float[total, 0] x, int32[n] lengths", body)
    feeds = {"x": np.zeros((2**31 - 1, 0), np.float32), "lengths": np.full(1, 2**31 - 1, np.int32)}
    assert run(graph, feeds)[0].returncode == 0
    feeds = {"x": np.zeros((2**31, 0), np.float32), "lengths": np.full(2, 2**30, np.int32)}
    assert "node 'y2' breaks" in refusal(run, graph, feeds, "--dim", f"total=1..{2**32}")


@pytest.mark.parametrize(
    "second_use",
    [
        f"bad = Concat<axis = 0>(zero, widened) y2 = {NEST}(x, bad)",
        ints("back", -1) + "end = Gather(widened, back) size = Concat<axis = 0>(end, zero)"
        f"few = ConstantOfShape(size) y2 = {NEST}(few, good)",
    ],
    ids=["as offsets", "as a total"],
)
def test_a_total_in_a_wider_dtype_does_not_show_that_sums_fit(model, run, second_use):
    body = f"""{ZERO}
        narrow = CumSum<exclusive = 1>(lengths, axis) starts = Cast<to = 7>(narrow)
        wide = Cast<to = 7>(lengths) sum = ReduceSum(wide) good = Concat<axis = 0>(starts, sum)
        wrapped = CumSum(lengths, axis) widened = Cast<to = 7>(wrapped)
        y = {NEST}(x, good) {second_use}"""
    graph = model("float[total, 0] x, uint32[n] lengths", body)
    domain = ("--dim", "n=1..100", "--dim", f"total=1..{2**33}")
    feeds = {"x": np.zeros((2**31, 0), np.float32), "lengths": np.full(2, 2**30, np.uint32)}
    assert run(graph, feeds, *domain)[0].returncode == 0
    feeds = {"x": np.zeros((2**32, 0), np.float32), "lengths": np.full(2, 2**31, np.uint32)}
    assert "node 'y2' breaks" in refusal(run, graph, feeds, *domain)


def test_steps_that_wrap_are_not_even(shapeproof, model):
    body = (
        scalar("start", 0) + scalar("end", 4) + scalar("one", 1) + "places = Range(start, end, one)"
        "narrow = Cast<to = 12>(places) step = Constant<value = uint32 {2147483648}>()"
        "wrapped = Mul(narrow, step) size = Shape(like) list = Reshape(wrapped, size)"
        f"offsets = Cast<to = 7>(list) y = {NEST}(x, offsets)"
    )
    _, report = shapeproof.check(model(f"float[n] like, float[{2**31}, 0] x", body))
    assert report["verdict"] == "invalid"
    assert f"component 1 runs from {2**31} to 0" in report["findings"][-1]["message"]


@pytest.mark.parametrize(
    "rows_of_three",
    [
        "few = Reshape(lengths, three) size = ReduceSum(few) u = ConstantOfShape(size)",
        "few = Reshape(mask, three) kept = Compress(few, few) u = Cast<to = 1>(kept)",
    ],
)
def test_a_total_from_one_branch_says_nothing_of_the_other(shapeproof, model, rows_of_three):
    body = (
        ints("three", 3) + ints("ten", 10) + "lengths = Cast<to = 7>(mask)" + SUMS
        + "count = Shape(mask) c = Equal(count, three)"
        f"x = If(c) <then_branch = a () => (u) {{ {rows_of_three} }},"
        "else_branch = b () => (v) { v = ConstantOfShape(ten) }>" + NESTED + "y = Relu(r)"
    )  # fmt: skip
    _, report = shapeproof.check(model("bool[b] mask", body))
    assert (report["verdict"], report["contract"]["requires"]) == ("guarded", [])


def test_a_single_value_is_not_spread(model, run):
    path = model(FED + ", float[one] low", NESTED + "y = Clip(r, low)")
    feeds = {"x": rows(5), "offsets": np.array([0, 2, 5]), "low": np.float32([6])}
    np.testing.assert_array_equal(run(path, feeds)[1]["y"], rows(5).clip(6))


def test_branches_of_different_ranks_are_refused_by_name(model, run):
    body = (
        ints("at", 0) + "y = If(c) <then_branch = a () => (u) { u = Unsqueeze(x, at) },"
        "else_branch = b () => (v) { v = Neg(x) }>" + NESTED + "y2 = Relu(r)"
    )
    feeds = {"x": rows(5), "offsets": np.array([0, 5]), "c": np.array(False)}
    result, _ = run(model(FED + ", bool c", body), feeds)
    assert result.returncode == 2 and "'r' cannot run" in result.stderr and "rank" in result.stderr


def test_the_other_commands_work_or_say_why_not(shapeproof, model, run, tmp_path):
    path = model(FED, NESTED + f"s = Relu(r) y = {UNNEST}(s)")
    contract = shapeproof("contract", path, "--output", tmp_path / "contract.json")
    assert contract.returncode == 0 and "unchecked: " in contract.stdout
    guarded = shapeproof("instrument", path, "--output", tmp_path / "guarded.onnx")
    assert guarded.returncode == 2 and "ragged" in guarded.stderr
    assert shapeproof("annotate", path, "--output", tmp_path / "typed.onnx").returncode == 0
    assert left(shapeproof.check(tmp_path / "typed.onnx")[1]) == [("runtime", ".offsets")]
    shapeproof("check", path, "--counterexample", tmp_path / "bad.npz")
    with np.load(tmp_path / "bad.npz") as bad:
        assert f"{NEST}.offsets" in refusal(run, tmp_path / "typed.onnx", dict(bad))
    for words in (["--format", "html"], ["--format", "sarif"], ["--emit-smt", tmp_path / "smt"]):
        assert shapeproof("check", path, *words).returncode == 0
