import numpy as np
import onnx
import pytest

from tests.support.graphs import Oracle, write_model


@pytest.fixture
def annotate(shapeproof, tmp_path):
    def annotated(model, *words):
        path = tmp_path / "annotated.onnx"
        result = shapeproof("annotate", model, *words, "--output", path)
        assert result.returncode == 0, result.stderr
        onnx.checker.check_model(path)
        return path

    return annotated


def shapes(graph):
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in [*graph.value_info, *graph.output]
    }


def without_annotations(path):
    model = onnx.load(path)
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    return model.SerializeToString()


def test_an_annotated_model_runs_and_checks_the_same(shapeproof, annotate, bert):
    path = annotate(bert)
    graph = onnx.load(path).graph
    assert {name for node in graph.node for name in node.output} <= set(shapes(graph))
    assert without_annotations(path) == without_annotations(bert)
    before, after = shapeproof.check(bert)[1], shapeproof.check(path)[1]
    assert after == before

    original, annotated = Oracle(bert), Oracle(path)
    for dims in original.shapes([1, 3]):
        feeds = original.feeds(dims, (0, 1))
        for name, expected in original.run(feeds).items():
            np.testing.assert_array_equal(annotated.run(feeds)[name], expected)

    once = path.read_bytes()
    assert annotate(path.rename(path.with_name("once.onnx"))).read_bytes() == once


def test_types_are_replaced_and_all_else_is_kept(shapeproof, annotate, tmp_path):
    body = "t = Concat<axis = 0>(x, x) s = SplitToSequence(t) y = Relu(t)"
    source = write_model(tmp_path, "float[n, 3] x", body)
    model = onnx.load(source)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch size"
    wrong = onnx.helper.make_tensor_value_info("t", onnx.TensorProto.INT8, [7, 7], "a note")
    wrong.type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    model.graph.value_info.append(wrong)
    unknown_field = b"\xfa\x07\x03new"
    model.graph.value_info[0].MergeFromString(unknown_field)
    source.write_bytes(model.SerializeToString() + unknown_field)

    path = annotate(source)
    graph = onnx.load(path).graph
    assert shapes(graph)["t"] == shapes(graph)["y"] == ["2 * `batch size`", 3]
    t, s = graph.value_info
    assert t.doc_string == "a note"
    assert t.type.tensor_type.shape.dim[1].denotation == "DATA_CHANNEL"
    assert s.type.sequence_type.elem_type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    assert path.read_bytes().count(unknown_field) == 2
    assert shapeproof.check(path)[1]["findings"] == []


def test_the_domain_shapes_the_annotations(annotate, tmp_path):
    model = write_model(tmp_path, "float[n, m] x", "y = Relu(x)")
    assert shapes(onnx.load(annotate(model, "--dim", "m=4")).graph) == {"y": ["n", 4]}


def branch(output, then, otherwise):
    return (
        f"{output} = If(c) <then_branch = a () => ({output}1) {{ {output}1 = {then} }},"
        f" else_branch = b () => ({output}2) {{ {output}2 = {otherwise} }}>\n"
    )


def test_bodies_are_annotated(shapeproof, annotate, tmp_path):
    body = branch("y", "Concat<axis = 0>(x, x)", "Relu(x)")
    path = annotate(write_model(tmp_path, "float[n, 3] x, bool c", body))
    then, otherwise = (attribute.g for attribute in onnx.load(path).graph.node[0].attribute)
    assert shapes(then) | shapes(otherwise) == {"y1": ["2 * n", 3], "y2": ["n", 3]}
    assert shapeproof.check(path)[1]["findings"] == []
    for taken, rows in [(True, 4), (False, 2)]:
        outputs = Oracle(path).run({"x": np.zeros((2, 3), np.float32), "c": np.array(taken)})
        assert outputs["y"].shape == (rows, 3)


def test_a_body_that_sees_two_ranks_gets_no_shape(annotate, tmp_path):
    body = branch("t", "ReduceMax<keepdims = 0>(x)", "Relu(x)") + branch("u", "Abs(t)", "Neg(t)")
    path = annotate(write_model(tmp_path, "float[n, 3] x, bool c", body + "y = Relu(x)"))
    for attribute in onnx.load(path).graph.node[1].attribute:
        assert not attribute.g.output[0].type.tensor_type.HasField("shape")


def test_an_invalid_model_is_refused(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[2] x, float[3] z", "y = Add(x, z)")
    result = shapeproof("annotate", model, "--output", tmp_path / "out.onnx")
    assert result.returncode == 1
    assert "Add.broadcast" in result.stderr
    assert not (tmp_path / "out.onnx").exists()
