"""A dim's label is the exporter's claim: `check` leans on it, and nothing is refused for it."""

import itertools
import json

import numpy as np
import onnx
import pytest

from tests.support.graphs import LEVELS, Oracle, ints, open_session, scalar, write_model

STEP = (
    ints("zero", 0)
    + """all = Concat<axis = 1>(cache, x)  length = Shape<start = 1, end = 2>(all)
    table = Constant<value = float[4, 1] {1, 2, 3, 4}>()
    positions = Slice(table, zero, length, zero)
    placed = Add(all, positions)  y = Mul(placed, mask)"""
)
STATE = """small = AveragePool<kernel_shape = [2], strides = [2]>(image)
    y = Concat<axis = 1>(small, state)"""


def relabel(model, **labels):
    """Sets dim names that the text syntax cannot spell."""
    proto = onnx.load(model)
    for value in proto.graph.input:
        for dim, label in zip(
            value.type.tensor_type.shape.dim, labels.get(value.name, ()), strict=False
        ):
            if label:
                dim.dim_param = label
    onnx.save(proto, model)
    return model


def decoder(folder, mask="past + 1"):
    inputs = "float[1, seq, 1] x, float[1, past, 1] cache, float[1, total, 1] mask"
    return relabel(write_model(folder, inputs, STEP), mask=["", mask])


def ones(**shapes):
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


def step(past, seq, total=None):
    total = past + seq if total is None else total
    return ones(x=(1, seq, 1), cache=(1, past, 1), mask=(1, total, 1))


@pytest.mark.parametrize("label", ["None", "none", "dynamic", "unk", "*"])
def test_a_placeholder_ties_no_dims(shapeproof, tmp_path, label):
    model = write_model(tmp_path, "float[a, b] x", "t = Transpose(x) y = Add(x, t)")
    _, report = shapeproof.check(relabel(model, x=[label, label]))
    assert report["findings"][0]["counterexample"]["dims"] == {"x_0": 2, "x_1": 3}
    assert shapeproof.check(model, "--dim", f"{label}=1..2")[1]["verdict"] == "proved"


def test_a_wrong_label_is_named_and_mended(shapeproof, tmp_path):
    model = decoder(tmp_path)
    _, report = shapeproof.check(model)
    [note] = report["notes"]
    assert "'past + 1' on mask" in note and note.endswith("--shape 'mask=1,seq + past,1'")
    flags = report["contract"]["suggest"]
    assert flags[:2] == ["--shape", "mask=1,seq + past,1"]
    assert shapeproof.check(model, *flags)[1]["verdict"] == "proved"


def test_labels_that_let_nothing_run_stop_no_feed(
    shapeproof, tmp_path, assert_matches_onnx_runtime
):
    model = write_model(tmp_path, "float[1, 1, w] image, float[1, 1, w] state", STATE)
    _, report = shapeproof.check(model)
    assert report["verdict"] == "invalid" and "--shape 'state=1,1,?'" in report["notes"][0]
    assert_matches_onnx_runtime(model, ones(image=(1, 1, 6), state=(1, 1, 3)))
    output = tmp_path / "guarded.onnx"
    assert "--shape" in shapeproof("instrument", model, "--output", output).stderr
    assert (
        shapeproof("instrument", model, "--output", output, "--shape", "state=1,1,?").returncode
        == 0
    )


def test_a_baked_size_is_not_blamed_on_a_label(shapeproof, tmp_path):
    body = ints("to", 2) + "s = Add(a, b) y = Reshape(s, to)"
    _, report = shapeproof.check(write_model(tmp_path, "float[n] a, float[n] b", body))
    assert "baked in" in report["notes"][0]


@pytest.mark.parametrize("words", [[], ["--checks", "all"], ["--no-fusion"]])
def test_run_refuses_only_what_fails(run, tmp_path, assert_matches_onnx_runtime, words):
    model = decoder(tmp_path, "past + seq")
    for feeds in step(0, 4), step(2, 2), step(2, 2, total=1), step(0, 0):
        assert_matches_onnx_runtime(model, feeds, *words)
    for feeds in step(0, 5), step(2, 2, total=3):
        result, outputs = run(model, feeds, *words)
        assert (result.returncode, outputs) == (1, None) and ".broadcast" in result.stderr


def test_a_stated_shape_is_enforced(shapeproof, run, tmp_path):
    model, flags = decoder(tmp_path), ["--shape", "mask=1,past + seq,1", "--shape", "x=1,2,1"]
    assert "no input has a dim named 'seq'" in shapeproof("check", model, *flags).stderr
    flags[1] = "mask=[1, past + 2, 1]"
    guarded = tmp_path / "guarded.onnx"
    shapeproof("instrument", model, "--output", guarded, *flags)
    session = open_session(guarded, LEVELS.ORT_ENABLE_ALL)
    assert run(model, step(1, 2), *flags)[0].returncode == 0 and session.run(None, step(1, 2))
    for feeds in step(1, 2, total=1), step(1, 1, total=3), step(0, 1, total=2):
        assert run(model, feeds, *flags)[0].returncode == 1
        with pytest.raises(Exception, match="Name:'shapeproof/requires"):
            session.run(None, feeds)


def test_a_stated_shape_frees_a_fixed_dim(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[1, 4] x", "y = Relu(x)")
    assert shapeproof.check(model, "--shape", "x=n,4")[1]["outputs"][0]["shape"] == ["n", "4"]
    assert run(model, ones(x=(3, 4)), "--shape", "x=n,4")[1]["y"].shape == (3, 4)


@pytest.mark.parametrize("feeds", [step(0, 3), step(1, 2, total=1), step(0, 0)])
def test_unusual_feeds_take_a_planned_path(run, tmp_path, feeds):
    result, _ = run(decoder(tmp_path, "past + seq"), feeds, "--format", "json")
    checks = json.loads(result.stdout)["checks"]
    assert checks["skipped"] > 10 * checks["executed"]


def test_attention_is_fused_on_an_empty_cache(shapeproof, tmp_path):
    body = """k = Concat<axis = 1>(keys, x)  t = Transpose<perm = [0, 2, 1]>(k)
        scores = MatMul(x, t)  weights = Softmax(scores)  y = MatMul(weights, k)"""
    model = write_model(tmp_path, "float[b, seq, 8] x, float[b, n, 8] keys", body)

    def steps(past):
        np.savez(tmp_path / "in.npz", **ones(x=(1, 5, 8), keys=(1, past, 8)))
        words = "--inputs", tmp_path / "in.npz", "--runs", 1, "--by", "node", "--format", "json"
        return [
            row["op"] for row in json.loads(shapeproof("bench", model, *words).stdout)["by_node"]
        ]

    assert steps(0) == steps(3) and "Softmax" not in steps(0)


def test_annotations_give_no_number_that_an_empty_input_breaks(shapeproof, tmp_path):
    body = ints("zero", 0) + ints("one", 1) + "first = Slice(x, zero, one, zero) y = Relu(first)"
    annotated = tmp_path / "annotated.onnx"
    shapeproof("annotate", write_model(tmp_path, "float[n, 3] x", body), "--output", annotated)
    dims = onnx.load(annotated).graph.output[0].type.tensor_type.shape.dim
    assert [dim.WhichOneof("value") for dim in dims] == [None, "dim_value"]


HEADS = ints("zero", 0) + ints("one", 1) + ints("two", 2)
GRAPHS = {
    "decoder": ("float[1, seq, 1] x, float[1, past, 1] cache, float[1, seq, 1] mask", STEP),
    "layers": (
        "float[b, s] x, float[b, s] m",
        "a = Add(x, m) c = Mul(a, m) d = Add(c, x) t = Transpose(x) y = MatMul(d, t)",
    ),
    "caches": (
        "float[b, n] k, float[b, n] v, float[b, 1] x",
        """a = Concat<axis = 1>(k, x)  c = Concat<axis = 1>(v, x)  t = Transpose(c)
        y = MatMul(a, t)""",
    ),
    "flat": (
        "float[b, s] x, float[b] z",
        HEADS + ints("rest", -1) + """n = Shape(z)  to = Concat<axis = 0>(n, rest)
        y = Reshape(x, to)""",
    ),
    "gather_by_position": (
        "float[b, s] x, float[b, s] m",
        scalar("first", 0) + scalar("by", 1) + """shape = Shape(x)
        s = Gather(shape, by)  at = Range(first, s, by)  y = Gather<axis = 1>(m, at)""",
    ),
}  # fmt: skip


def every_feed(model, sizes):
    """Each axis takes each size, whatever its label."""
    inputs = onnx.load(model).graph.input
    choices = [
        itertools.product(
            *(sizes if d.dim_param else [d.dim_value] for d in value.type.tensor_type.shape.dim)
        )
        for value in inputs
    ]
    for shapes in itertools.product(*map(list, choices)):
        yield ones(**{value.name: shape for value, shape in zip(inputs, shapes, strict=True)})


@pytest.mark.parametrize("name", GRAPHS)
def test_guard_nodes_stop_just_the_feeds_that_fail(shapeproof, tmp_path, name):
    model, guarded = write_model(tmp_path, *GRAPHS[name], named=True), tmp_path / "guarded.onnx"
    assert "unchecked" not in shapeproof("instrument", model, "--output", guarded).stdout
    oracle, session = Oracle(model), open_session(guarded, LEVELS.ORT_ENABLE_ALL)
    outcomes = set()
    for feeds in every_feed(model, range(4)):
        expected = oracle.run(feeds)
        outcomes.add(expected is None)
        shapes = [array.shape for array in feeds.values()]
        try:
            assert session.run(None, feeds)[0].shape == expected["y"].shape, shapes
        except AssertionError:
            raise
        except Exception as error:
            assert "Name:'shapeproof/" in str(error), shapes
            # ONNX Runtime skips some of its checks on an empty tensor.
            assert expected is None or any(0 in shape for shape in shapes), shapes
    assert outcomes == {False, True}


def test_formulas_that_grow_leave_ordinary_inputs_guarded(shapeproof, tmp_path):
    """Each scaling adds to the rounding of huge sizes, until that cannot be followed."""
    body = "s = Constant<value = float[3] {1, 1, 2}>()  r0 = Identity(x)\n"
    for i in range(8):
        body += f"""p{i} = MaxPool<kernel_shape = [2], strides = [2]>(r{i})
            u{i} = Resize(p{i}, , s)  r{i + 1} = Add(u{i}, skip)\n"""
    inputs = "float[1, 1, w] x, float[1, 1, w] skip, int64[k] ids"
    model = write_model(tmp_path, inputs, "y1 = Gather<axis = 2>(x, ids)\n" + body + "y = Relu(r8)")
    guarded = tmp_path / "guarded.onnx"
    assert "unchecked: domain" in shapeproof("instrument", model, "--output", guarded).stdout
    assert json.loads(shapeproof("contract", model).stdout)["covers"]
    session, oracle = open_session(guarded, LEVELS.ORT_DISABLE_ALL), Oracle(model)
    for width, skip, index in itertools.product([2, 4, 5], [1, 4, 5], [0, 9]):
        feeds = ones(x=(1, 1, width), skip=(1, 1, skip)) | {"ids": np.array([index])}
        if oracle.run(feeds) is not None:
            session.run(None, feeds)
            continue
        with pytest.raises(Exception, match="Name:'shapeproof/"):
            session.run(None, feeds)
