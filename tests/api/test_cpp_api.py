"""The C++ examples, and what other tools make of the graphs that the builder saves."""

import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support.built import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def built(shapeproof):
    """Runs one of the programs that are built beside shapeproof, and gives what it prints."""

    def run(name, *words):
        command = [shapeproof.path.with_name(name), *map(str, words)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_the_report_of_a_built_graph_points_at_its_line(built, shapeproof, tmp_path):
    text = built("build_graph", tmp_path / "model.onnx")
    line = int(re.search(r"build_graph\.cc:(\d+)", text)[1])
    assert "places, b.Op" in (EXAMPLES / "build_graph.cc").read_text().splitlines()[line - 1]
    assert "seq = 513" in text
    assert text.endswith("with the assumptions: proved\nhidden: 8 10 0 2\n")


def test_the_command_line_takes_on_a_models_assumptions_and_says_so(built, shapeproof, tmp_path):
    path = tmp_path / "model.onnx"
    built("build_graph", path)
    result = shapeproof("check", path)
    assert result.stdout.startswith("proved")
    assert "itself assumes --assume 'seq <= 512' --values ids=0..2" in result.stderr
    np.savez(tmp_path / "in.npz", ids=np.zeros((1, 513), np.int64))
    ran = shapeproof("run", path, "--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz")
    assert ran.returncode == 1 and "seq <= 512" in ran.stderr

    model = onnx.load(path)
    model.metadata_props[0].value = "--timeout 0"
    onnx.save(model, path)
    result = shapeproof("check", path)
    assert result.returncode == 2 and "'--timeout 0'" in result.stderr
    del model.metadata_props[:]
    onnx.save(model, path)
    assert shapeproof("check", path).stdout.startswith("refuted")


def test_ragged_sequences_are_pooled_and_bad_offsets_refused(built):
    text = built("ragged_pooling")
    assert text.startswith("guarded")
    assert "means: 3 30 7 70\nrefused: node 'AsNested_0' breaks" in text


@pytest.mark.parametrize(
    ("op", "refuted", "output"),
    [("Gather", "extent", "3 1"), ("Scatter", "enough_updates", "0 20 2 10 4 5 6 7")],
)
def test_a_users_operator_is_proved_refuted_and_deferred(built, op, refuted, output):
    name = f"com.example.{op}"
    text = next(part for part in built("gather_scatter").split("\n\n") if part.startswith(name))
    assert f"{name}.index_in_bounds: every element of indices within" in text
    assert "indices in bounds: proved\n" in text
    assert f"any rows: refuted\n  refuted {name}.{refuted}: " in text
    assert "rows = 1\n    used_rows = 2\n" in text
    assert f"any indices: guarded\n  runtime {name}.index_in_bounds: " in text
    assert f"  ran: {output}\n  refused by {name}.index_in_bounds: " in text
    assert "the one at [0, 1] is 4" in text


@pytest.mark.parametrize("opset", [13, 21, 23])
def test_a_saved_graph_is_standard_onnx(built, shapeproof, tmp_path, opset):
    path = tmp_path / "model.onnx"
    built("save_graphs", opset, path)
    onnx.checker.check_model(path, full_check=True)
    x = np.array([[-2, 1], [3, -4], [5, 6]], np.float32)
    expected = {
        "leaky": np.where(x < 0, x / 2, x),
        "turned": x.T,
        "padded": x[[0, 0, 1, 2]],
        "clipped": np.minimum(x, 1),
        "half": x.astype(np.float16) / 4,
        "filled": np.full(2, 7, np.int32),
        "top": x.argmax(1)[:, None],
        "chosen": x,
        "doubled": x * 8,
        "trips": np.arange(3),
        "sums": x.cumsum(0),
    }
    theirs = onnxruntime.InferenceSession(path).run(list(expected), {"x": x})
    np.savez(tmp_path / "in.npz", x=x)
    ran = shapeproof("run", path, "--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz")
    assert ran.returncode == 0, ran.stderr
    ours = np.load(tmp_path / "out.npz")
    for (name, wanted), their in zip(expected.items(), theirs, strict=True):
        np.testing.assert_array_equal(their, wanted, name, strict=True)
        np.testing.assert_array_equal(ours[name], wanted, name, strict=True)
