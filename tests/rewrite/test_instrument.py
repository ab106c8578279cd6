"""`shapeproof instrument`, judged by running the plain and the guarded model in ONNX Runtime."""

import itertools
import json
import re

import numpy as np
import onnx
import onnx.parser
import onnx.reference
import onnxruntime
import pytest

from examples import tiny_bert
from tests.formulas import value_at
from tests.support.graphs import LEVELS, Oracle, ints, open_session, scalar, write_model


class Guarded:
    def __init__(self, path, level):
        self.session = open_session(path, level)

    def run(self, feeds):
        """The outputs by name, or the name of the innermost node that failed."""
        try:
            outputs = self.session.run(None, feeds)
        except Exception as error:  # Its errors share no narrower base class.
            return str(error).rpartition("Name:'")[2].partition("' Status Message")[0]
        return {o.name: v for o, v in zip(self.session.get_outputs(), outputs, strict=True)}


@pytest.fixture
def instrument(shapeproof, tmp_path):
    """instrument(model, *words) gives the guarded model's path, having checked that it is whole."""

    def write(model, *words, name="guarded.onnx"):
        path = tmp_path / name
        result = shapeproof("instrument", model, "--output", path, "--format", "json", *words)
        assert result.returncode == 0, result.stderr
        assert json.loads(result.stdout)["unchecked"] == []
        checked = onnx.load(path)
        # These models leave their outputs' types out, which the checker does not allow.
        checked.graph.ClearField("output")
        onnx.checker.check_model(checked, full_check=True)
        return path

    return write


def assert_guards_stop_just_what_fails(model, guarded, sizes=(1, 2, 3, 4)):
    oracle, outcomes = Oracle(model), set()
    engines = [Guarded(guarded, level) for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL)]
    for dims in oracle.shapes(sizes):
        for integers in [(0, 0), (1, 1), (2, 2), (0, 1), (-1, 2), (-3, 3), (1, 4)]:
            feeds = oracle.feeds(dims, integers)
            expected = oracle.run(feeds)
            outcomes.add(expected is None)
            for actual in (engine.run(feeds) for engine in engines):
                if expected is None:
                    # Names that go on with "_" are those of the nodes round a guard.
                    assert isinstance(actual, str) and re.search("shapeproof/[^_]", actual), feeds
                else:
                    assert isinstance(actual, dict), feeds
                    np.testing.assert_equal({name: actual[name] for name in expected}, expected)
    assert outcomes == {True, False}


def branches(output, then_body, else_body, condition="on"):
    return f"""{output} = If<then_branch = t () => (a) {{ {then_body} }},
                             else_branch = e () => (b) {{ {else_body} }}>({condition})\n"""


def loop(body, result="r"):
    return f"""{scalar("trips", 2)} go = Constant<value = bool {{1}}>()
        y = Loop<body = b (int64 i, bool c) => (bool again, {result}) {{
            again = Identity(c)  row = Gather(rows, i)  {body} }}>(trips, go)"""


GRAPHS = {
    "broadcast": ("float[n] a, float[m] b", "y = Add(a, b)"),
    "baked_reshape": ("float[n, m] x", ints("to", 2, 2) + "y = Reshape(x, to)"),
    "fed_shape": ("float[n, m] x, int64[2] to", "y = Reshape(x, to)"),
    "fed_k": ("float[n] x, int64[1] k", "y, yi = TopK(x, k)"),
    "tuples": ("float[n, 2] x, int64[m, 2] at", "y = GatherND(x, at)"),
    "computed_ids": ("float[n] x, int32[m] ids", "b = Add(ids, ids)  y = Gather(x, b)"),
    "leans_on_a_guard": (
        "float[3] x, float[3] z, int64[m] ids",
        "b = Neg(ids)  y = Gather(x, b)  y2 = Gather(z, b)",
    ),
    "after_nonzero": (
        "int64[n] x",
        ints("k", 2) + """found = NonZero(x)  a = Neg(found)  b = Abs(found)
        y, yi = TopK(a, k)  y2, yi2 = TopK(b, k)""",
    ),
    "reshape_after_nonzero": (
        "int64[n] x",
        ints("to", -1, 2) + "found = NonZero(x)  y = Reshape(found, to)",
    ),
    "in_a_branch": (
        "float[n] x, int64[m] ids, bool on",
        branches("y", "a = Gather(x, ids)", "b = Identity(x)"),
    ),
    "two_nodes_of_one_name": (
        "float[3] x, int64[m] ids, bool on",
        branches("y", "[pick] a = Gather(x, ids)", "[pick] b = Gather(x, ids)"),
    ),
    "branch_that_always_fails": (
        "float[2] x, bool on",
        ints("far", 5) + branches("y", "a = Gather(x, far)", "b = Identity(x)"),
    ),
    "after_branches_of_two_ranks": (
        "float[n, 2] x, bool on",
        ints("axes", 0)
        + branches("v", "a = Unsqueeze(x, axes)", "b = Identity(x)")
        + "y = Concat<axis = 0>(v, x)",
    ),
    "in_a_loop": ("float[n] x, int64[2, m] rows", loop("r = Gather(x, row)")),
    "ragged_scan_output": ("int64[2, m] rows", loop("r = NonZero(row)")),
    "in_a_scan": (
        "float[n] x, int64[m] ids",
        "y = Scan<num_scan_inputs = 1, body = b (int64 i) => (float r) { r = Gather(x, i) }>(ids)",
    ),
    "in_a_sequence_map": (
        "float[n] x, int64[m] ids",
        """s = SequenceConstruct(ids, ids)
        r = SequenceMap<body = b (int64[?] i) => (float[?] g) { g = Gather(x, i) }>(s)
        y = ConcatFromSequence<axis = 0>(r)""",
    ),
    "sequence_position": (
        "float[n] x, int64 at",
        "s = SplitToSequence(x)  y = SequenceAt(s, at)",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", GRAPHS)
def test_guards_stop_just_what_fails(instrument, tmp_path, name):
    model = write_model(tmp_path, *GRAPHS[name])
    guarded = instrument(model, "--on-failure", "both")
    assert_guards_stop_just_what_fails(model, guarded)
    again = instrument(guarded, "--on-failure", "both", name="again.onnx")
    assert onnx.load(again) == onnx.load(guarded)


@pytest.mark.parametrize("name", ["broadcast", "baked_reshape", "after_nonzero", "in_a_loop"])
def test_checks_stay_when_the_solver_has_no_time(instrument, tmp_path, name):
    model = write_model(tmp_path, *GRAPHS[name])
    assert_guards_stop_just_what_fails(model, instrument(model, "--timeout", 0))


@pytest.mark.parametrize("opset", [7, 8, 9, 11, 13, 21])
def test_guards_use_the_opset_of_the_model(instrument, tmp_path, opset):
    body = "s = Add(a, b)  y = Gather(s, ids)  to = Neg(size)  y2 = Reshape(a, to)"
    model = write_model(
        tmp_path, "float[n] a, float[m] b, int64[m] ids, int64[1] size", body, opset
    )
    old = onnx.load(model)
    old.ir_version = onnx.helper.find_min_ir_version_for(old.opset_import)
    onnx.save(old, model)
    assert_guards_stop_just_what_fails(model, instrument(model, "--values", "a=-99..99"))


def test_formulas_round_down_and_do_not_wrap(instrument, tmp_path):
    model = write_model(tmp_path, "float[n, 0] a, float[m, 0] b", "y = Concat<axis = 0>(a, b)")
    for text, sizes in [
        ("(n - 3) / (m - 3) != -1 && (n - 4) % 3 != 1", [1, 2, 4, 5, 6]),
        ("n * m * 4294967296 > 5 * n * n * n", [1, 2**16, 2**20, 2**31 - 1]),
        ("min(n * n * m, 9) == 9", [1, 3, 2**22, 2**31]),
    ]:
        guarded = Guarded(instrument(model, "--assume", text), LEVELS.ORT_ENABLE_ALL)
        for n, m in itertools.product(sizes, repeat=2):
            feeds = {"a": np.empty((n, 0), np.float32), "b": np.empty((m, 0), np.float32)}
            ran = isinstance(guarded.run(feeds), dict)
            assert ran == value_at(text, {"n": n, "m": m}), (text, n, m)


@pytest.mark.parametrize("opset", [7, 18])
@pytest.mark.parametrize("rank", [0, 2])
def test_a_rank_that_only_the_flag_gives_is_checked(shapeproof, tmp_path, opset, rank):
    model = write_model(
        tmp_path, "float[] x, float[n] a, float[n] b", "y = Sum(a, b) y2 = Neg(x)", opset
    )
    path, one = tmp_path / "guarded.onnx", np.float32([1])
    for mode in "raise", "flag":
        shapeproof(
            "instrument", model, "--output", path, "--rank", f"x={rank}", "--on-failure", mode
        )
        guarded = Guarded(path, LEVELS.ORT_ENABLE_ALL)
        for fed in range(4):
            x = np.ones((3, 2, 1)[:fed], np.float32)
            result = guarded.run({"x": x, "a": one, "b": one})
            if mode == "raise" and fed != rank:
                assert result == f"shapeproof/requires rank {rank} of x"
            else:
                assert result["y2"].shape == x.shape
                assert result.get("shapeproof/ok", True) == (fed == rank)


def test_guards_say_what_was_required(instrument, bert):
    path = instrument(bert, "--dim", "batch=..4", "--values", "attention_mask=0..1")
    guarded = Guarded(path, LEVELS.ORT_ENABLE_ALL)
    good = tiny_bert.inputs()
    for feeds, name in [
        (tiny_bert.inputs(seq=65), "requires seq <= 64"),
        (tiny_bert.inputs(batch=5), "requires batch <= 4"),
        (tiny_bert.inputs_with_token(1000), "every element of input_ids must lie in -1000..999"),
        (good | {"attention_mask": good["input_ids"]}, "attention_mask must lie in 0..1"),
        (good | {"attention_mask": good["attention_mask"][:, :5]}, "attention_mask_1"),
    ]:
        assert name in guarded.run(feeds)
        with pytest.raises(ValueError, match="cannot reshape array of size 2 "):
            onnx.reference.ReferenceEvaluator(str(path)).run(None, feeds)
    plain = Guarded(bert, LEVELS.ORT_ENABLE_ALL)
    np.testing.assert_equal(guarded.run(good), plain.run(good))


def test_guards_keep_onnx_runtime_fusing(instrument, bert, tmp_path):
    def optimized_ops(model):
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        nodes = onnx.load(tmp_path / "optimized.onnx").graph.node
        return sorted(node.op_type for node in nodes if not node.name.startswith("shapeproof/"))

    assert optimized_ops(instrument(bert)) == optimized_ops(bert)


def test_an_empty_batch_is_refused_only_by_the_users_range(instrument, tmp_path):
    body = ints("to", 0, 4) + "y = Reshape(x, to)  yg = Gather(table, ids)"
    model = write_model(tmp_path, "float[batch, n] x, float[3] table, int64[m] ids", body)
    feeds = Oracle(model).feeds({"batch": 0, "n": 5, "m": 0})
    guarded = Guarded(instrument(model), LEVELS.ORT_ENABLE_ALL)
    assert guarded.run(feeds)["y"].shape == (0, 4)
    assert "ids must lie in" in guarded.run(feeds | {"ids": np.array([3])})
    ranged = Guarded(instrument(model, "--dim", "batch=1.."), LEVELS.ORT_ENABLE_ALL)
    assert (
        ranged.run(feeds | {"x": np.zeros((0, 4), np.float32)}) == "shapeproof/requires batch >= 1"
    )


@pytest.mark.parametrize(
    ("dtype", "allowed", "good", "bad"),
    [
        ("float", "0..0.1", [0, 0.1], [-1e-30, 0.11, np.nan]),
        ("double", "..1", [-np.inf, 1], [np.inf, np.nan]),
        ("uint64", "5..18446744073709551614", [5, 2**63, 2**64 - 2], [4, 2**64 - 1]),
        ("int64", "..4294967296", [-(2**63), 2**32], [2**32 + 1, 2**63 - 1]),
        ("bool", "1", [True], [False]),
    ],
)
def test_the_flag_tells_of_values_out_of_range(instrument, tmp_path, dtype, allowed, good, bad):
    model = write_model(tmp_path, f"{dtype}[n] x", "y = Identity(x)")
    path = instrument(model, "--values", f"x={allowed}", "--on-failure", "flag")
    guarded, like = Guarded(path, LEVELS.ORT_ENABLE_ALL), Oracle(model).feeds({"n": 1})["x"]
    for value in good + bad:
        outputs = guarded.run({"x": np.array([*good, value], like.dtype)})
        assert outputs["shapeproof/ok"] == (value in good), value


def ignore_bad_indices(graph):
    """Stands in for an engine whose Gather from `x` does not fail."""
    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] == "x":
            node.CopyFrom(onnx.helper.make_node("Cast", node.input[1:], node.output, to=1))
        for attribute in node.attribute:
            ignore_bad_indices(attribute.g)


NESTED = loop(branches("r", "a = Gather(x, row)", "b = Cast<to = 1>(row)"))


@pytest.mark.parametrize(
    "graph",
    [
        ("float[n] x, int64[2, m] rows, bool on", NESTED),
        GRAPHS["in_a_scan"],
        GRAPHS["in_a_sequence_map"],
    ],
    ids=["if_in_loop", "scan", "sequence_map"],
)
def test_the_flag_tells_of_checks_in_bodies(instrument, tmp_path, graph):
    model = write_model(tmp_path, *graph)
    path = instrument(model, "--on-failure", "flag")
    lenient = onnx.load(path)
    ignore_bad_indices(lenient.graph)
    onnx.save(lenient, path)
    oracle, flagged, flags = Oracle(model), Guarded(path, LEVELS.ORT_ENABLE_ALL), set()
    for dims, integers in itertools.product(oracle.shapes([1, 2, 3]), [(0, 0), (0, 2), (-3, 1)]):
        feeds = oracle.feeds(dims, integers)
        flags.add(ok := bool(flagged.run(feeds)["shapeproof/ok"]))
        assert ok == (oracle.run(feeds) is not None), feeds
    assert flags == {True, False}


def test_functions_are_inlined_only_for_guards_inside_them(instrument, tmp_path):
    def write(call):
        text = f"""<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
            g (float[n, 2] x, int64[m] ids) => (y, y2) {{ {call} }}
            <domain: "my", opset_import: ["" : 18]>
            Pick <along: int = 0> (data, at) => (out) {{
                same = Abs(at)  out = Gather<axis: int = @along>(data, same) }}
            <domain: "my", opset_import: ["" : 18, "my" : 1]>
            Twice (data, at) => (one, two) {{
                one = my.Pick(data, at)  two = my.Pick<along = 1>(data, at) }}
            <domain: "my", opset_import: ["" : 18]>
            Plain (data, at) => (out) {{ out = Gather(data, at) }}"""
        onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
        guarded = instrument(tmp_path / "model.onnx")
        assert_guards_stop_just_what_fails(tmp_path / "model.onnx", guarded)
        return {node.domain for node in onnx.load(guarded).graph.node}

    assert write("y, y2 = my.Twice(x, ids)") == {""}
    assert write("y = my.Plain(x, ids)  y2 = Neg(y)") == {"", "my"}


def test_names_of_the_model_are_left_alone(instrument, tmp_path):
    body = '"shapeproof/_0" = Neg(ids)  y = Gather(x, "shapeproof/_0")'
    model = write_model(tmp_path, "float[n] x, int64[m] ids", body)
    again = instrument(instrument(model, "--dim", "n=1"), name="again.onnx")
    assert_guards_stop_just_what_fails(model, again)


def test_external_data_stays_where_it_is(instrument, bert, tmp_path):
    model = tmp_path / "split.onnx"
    onnx.save(onnx.load(bert), model, save_as_external_data=True, location="weights.bin")
    guarded = instrument(instrument(model), name="again.onnx")
    assert guarded.stat().st_size < (tmp_path / "weights.bin").stat().st_size / 4
    assert "hidden" in Guarded(guarded, LEVELS.ORT_ENABLE_ALL).run(tiny_bert.inputs())


def test_a_proved_model_gains_nothing(instrument, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = Add(x, x)")
    assert onnx.load(instrument(model)) == onnx.load(model)


def test_what_cannot_be_guarded_is_said(shapeproof, tmp_path):
    output = tmp_path / "guarded.onnx"
    model = write_model(tmp_path, "float[2] a, float[3] b", "y = Add(a, b)")
    assert shapeproof("instrument", model, "--output", output).returncode == 1
    assert not output.exists()
    body = "e = OptionalGetElement(o) y = Add(e, x)"
    model = write_model(tmp_path, "float[n] x, optional(float[n]) o", body)
    result = shapeproof("instrument", model, "--output", output)
    assert "unchecked: input: the shapes in 'o'" in result.stdout
    model = write_model(tmp_path, "float[n] x", "y = Frobnicate(x)")
    result = shapeproof("instrument", model, "--output", output)
    assert result.returncode == 0 and result.stdout.startswith("unchecked: Frobnicate.rule")
    assert shapeproof("instrument", model, "--output", output, "--dtype", "x=f16").returncode == 2


def test_guarded_indices_of_an_unpooling_keep_their_rank(instrument, tmp_path):
    """Without it, ONNX Runtime crashes as it loads the model."""
    body = "at = Abs(i) y = MaxUnpool<kernel_shape = [2]>(x, at)"
    model = write_model(tmp_path, "float[n, 1, 3] x, int64[n, 1, 3] i", body, opset=11)
    graph = onnx.load(instrument(model)).graph
    (unpool,) = (node for node in graph.node if node.op_type == "MaxUnpool")
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.value_info}
    assert ranks[unpool.input[1]] == 3


def test_guards_do_not_assume_how_a_runtime_rounds_f16(instrument, tmp_path):
    body = """three = Constant<value = float16[1] {16896}>() s = Shape(x) h = Cast<to = 10>(s)
        m = Mul(h, three) k = Cast<to = 7>(m) y = Reshape(z, k)"""
    model = write_model(tmp_path, "float[n] x, float[m] z", body)
    guarded, x = Guarded(instrument(model), LEVELS.ORT_DISABLE_ALL), np.zeros(683, np.float32)
    # 3 * 683 rounds to 2,048 in f16, but ONNX Runtime multiplies in f32.
    assert guarded.run({"x": x, "z": np.zeros(2049, np.float32)})["y"].shape == (2049,)
    assert guarded.run({"x": x, "z": np.zeros(2048, np.float32)}).startswith("shapeproof")
