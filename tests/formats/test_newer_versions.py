"""A file that is newer than the rules is never proved in silence."""

import onnx
import onnx.parser
import pytest

RELU = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
CONSTANT = "g () => (float y) { y = Constant<value_float = 1.0>() }"
SCALER = "g (float[n] x) => (y) { y = ai.onnx.ml.Scaler<scale = [1.0], offset = [1.0]>(x) }"
CALL = """g () => (float y) { y = my.f() }
    <domain: "my", opset_import: ["" : 99]> f () => (y) { y = Constant<value_float = 1.0>() }"""


@pytest.mark.parametrize(
    ("ir_version", "imports", "graph", "verdict", "warned"),
    [
        (14, '"" : 29, "ai.onnx.ml" : 5, "com.microsoft" : 1, "my" : 99', RELU, "proved", []),
        (15, '"" : 18', RELU, "proved", ["ir_version"]),
        (10, '"" : 30', RELU, "unknown", ["opset"]),
        (10, '"" : 30', CONSTANT, "proved", ["opset"]),
        (10, '"" : 18, "my" : 1', CALL, "proved", ["opset"]),
        (10, '"" : 18, "ai.onnx.ml" : 6', SCALER, "unknown", ["opset"]),
        (99, '"" : 18, "com.microsoft" : 2', RELU, "proved", ["ir_version", "opset"]),
    ],
)
def test_newer_versions(ir_version, imports, graph, verdict, warned, shapeproof, tmp_path):
    path = tmp_path / "model.onnx"
    header = f"<ir_version: {ir_version}, opset_import: [{imports}]>"
    onnx.save(onnx.parser.parse_model(header + graph), path)
    _, report = shapeproof.check(path)
    assert report["verdict"] == verdict
    assert [f["constraint"] for f in report["findings"] if f["status"] == "warning"] == warned
    for form in "text", "sarif", "html":
        printed = shapeproof("check", path, "--format", form).stdout
        assert ("what is new in it" in printed) == bool(warned), form
