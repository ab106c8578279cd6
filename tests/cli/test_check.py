import json

import onnx
import pytest

from examples.builder import Builder
from tests.support.reported import with_status

LENGTH = ["--dim", "seq=1..64"]
TOKENS = ["--values", "input_ids=0..999"]


@pytest.mark.parametrize(
    ("words", "verdict", "exit_code"),
    [
        ([], "refuted", 1),
        (["--dim", "seq=1..65"], "refuted", 1),
        (LENGTH, "guarded", 0),
        (["--assume", "seq <= 64"], "guarded", 0),
        ([*LENGTH, "--strict"], "guarded", 1),
        ([*LENGTH, "--values", "input_ids=0..1000"], "guarded", 0),
        ([*LENGTH, *TOKENS, "--strict"], "proved", 0),
        ([*LENGTH, "--values", "input_ids=-1000..999"], "proved", 0),
        (["--dim", "seq=65..100"], "invalid", 1),
    ],
)
def test_verdict_and_exit_code(shapeproof, bert, words, verdict, exit_code):
    code, report = shapeproof.check(bert, *words)
    assert (report["verdict"], code) == (verdict, exit_code)
    text = shapeproof("check", bert, *words)
    assert text.returncode == exit_code
    assert verdict in text.stdout


def test_a_refutation_names_the_node_the_constraint_and_the_shape(shapeproof, bert):
    _, report = shapeproof.check(bert)
    [finding] = with_status(report, "refuted")
    assert finding["node"] == "embeddings/add"
    assert (finding["op"], finding["constraint"]) == ("Add", "Add.broadcast")
    assert finding["counterexample"]["dims"] == {"batch": 1, "seq": 65}
    assert report["contract"]["requires"] == ["seq <= 64"]
    assert report["contract"]["exact"] is True

    text = shapeproof("check", bert).stdout
    for fact in ("embeddings/add", "Add.broadcast", "65"):
        assert fact in text


def test_the_report_of_a_guarded_model(shapeproof, bert):
    _, report = shapeproof.check(bert, *LENGTH)
    assert report["format"] == 1
    counts = report["obligations"]
    assert (counts["runtime"], counts["refuted"], counts["unknown"]) == (1, 0, 0)
    assert counts["total"] == counts["proved"] + 1
    [finding] = with_status(report, "runtime")
    assert (finding["node"], finding["constraint"]) == (
        "embeddings/words",
        "Gather.index_in_bounds",
    )
    assert "-1000..999" in finding["message"]
    assert report["outputs"] == [
        {"name": "hidden", "dtype": "f32", "shape": ["batch", "seq", "32"]}
    ]
    assert "tensors" not in report


def test_shapes_lists_inner_values(shapeproof, bert):
    _, report = shapeproof.check(bert, *LENGTH, "--shapes")
    shapes = {tensor["name"]: tensor["shape"] for tensor in report["tensors"]}
    assert shapes["layer1/attention/scores"] == ["batch", "4", "seq", "seq"]


def test_the_report_can_go_to_a_file(shapeproof, bert, tmp_path):
    result = shapeproof("check", bert, "--format", "json", "--output", tmp_path / "report.json")
    assert result.returncode == 1
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "refuted"


def test_the_convnet_is_proved_at_every_size(shapeproof, examples):
    code, report = shapeproof.check(examples / "tiny_convnet.onnx")
    assert (report["verdict"], code) == ("proved", 0)


def test_an_operator_with_no_rule_is_unknown(shapeproof, tmp_path):
    b = Builder()
    x = b.input("x", onnx.TensorProto.FLOAT, ["n"])
    model = b.model("custom", b.op("Relu", "y", x), ["n"])
    model.graph.node[0].domain = "vendor"
    model.opset_import.append(onnx.helper.make_opsetid("vendor", 1))
    onnx.save(model, tmp_path / "custom.onnx")
    code, report = shapeproof.check(tmp_path / "custom.onnx")
    assert (report["verdict"], code) == ("unknown", 3)
    assert with_status(report, "unknown")[0]["node"] == "y"


def test_a_wrong_annotation_is_only_a_warning(shapeproof, bert, tmp_path):
    model = onnx.load(bert)
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_value = 33
    onnx.save(model, tmp_path / "annotated.onnx")
    code, report = shapeproof.check(tmp_path / "annotated.onnx", *LENGTH, *TOKENS)
    assert (report["verdict"], code) == ("proved", 0)
    assert with_status(report, "warning")
    assert report["outputs"][0]["shape"][2] == "32"
