import json

import numpy as np
import onnx
import pytest

from examples import tiny_bert, tiny_convnet

PROVED = ["--dim", "seq=1..64", "--values", "input_ids=0..999"]


@pytest.mark.parametrize(
    "words", [["--threads", 1], ["--threads", 3, *PROVED], ["--checks", "all"]]
)
@pytest.mark.parametrize(("batch", "seq"), [(1, 1), (3, 17), (2, 64)])
def test_bert_matches_onnx_runtime(assert_matches_onnx_runtime, bert, batch, seq, words):
    assert_matches_onnx_runtime(bert, tiny_bert.inputs(batch, seq), *words)


@pytest.mark.parametrize("size", [(1, 1, 1), (2, 20, 27), (1, 65, 32)])
def test_convnet_matches_onnx_runtime(assert_matches_onnx_runtime, examples, size):
    assert_matches_onnx_runtime(examples / "tiny_convnet.onnx", tiny_convnet.inputs(*size))


@pytest.mark.parametrize("token", [-1000, 999])
def test_the_ends_of_the_vocabulary_run(assert_matches_onnx_runtime, bert, token):
    assert_matches_onnx_runtime(bert, tiny_bert.inputs_with_token(token))


@pytest.mark.parametrize("token", [-1001, 1000, 2**40])
def test_a_bad_token_is_refused(run, bert, token):
    result, outputs = run(bert, tiny_bert.inputs_with_token(token))
    assert (result.returncode, outputs) == (1, None)
    for fact in ("embeddings/words", "Gather.index_in_bounds", str(token)):
        assert fact in result.stderr


def test_a_long_input_is_refused(run, bert):
    result, outputs = run(bert, tiny_bert.inputs(seq=71))
    assert (result.returncode, outputs) == (1, None)
    for fact in ("embeddings/add", "Add.broadcast", "71"):
        assert fact in result.stderr


@pytest.mark.parametrize(
    ("feeds", "facts"),
    [
        (tiny_bert.inputs(seq=71), ["seq", "71"]),
        (tiny_bert.inputs_with_token(4242), ["input_ids", "4242"]),
    ],
)
def test_an_input_outside_the_proved_domain_is_refused(run, bert, feeds, facts):
    result, outputs = run(bert, feeds, *PROVED)
    assert (result.returncode, outputs) == (1, None)
    for fact in facts:
        assert fact in result.stderr


def test_dims_with_one_name_must_agree(run, bert):
    feeds = tiny_bert.inputs() | {"attention_mask": np.ones((2, 13), np.int64)}
    result, outputs = run(bert, feeds)
    assert result.returncode in (1, 2)
    assert outputs is None
    assert "13" in result.stderr


def test_proved_checks_are_skipped(run, bert):
    def counts(*words):
        result, _ = run(bert, tiny_bert.inputs(), "--format", "json", *words)
        return json.loads(result.stdout)["checks"]

    proved, open_domain, every = counts(*PROVED), counts(), counts(*PROVED, "--checks", "all")
    assert proved["executed"] < open_domain["executed"] < every["executed"]
    assert proved["skipped"] > 0
    assert every["skipped"] == 0


def test_external_data(assert_matches_onnx_runtime, tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(tiny_bert.model(), model, save_as_external_data=True, location="weights.bin")
    assert (tmp_path / "weights.bin").stat().st_size > model.stat().st_size
    assert_matches_onnx_runtime(model, tiny_bert.inputs())


def test_compressed_fortran_and_big_endian_inputs(shapeproof, run, bert, tmp_path):
    feeds = tiny_bert.inputs()
    inputs, output = tmp_path / "odd.npz", tmp_path / "odd_out.npz"
    np.savez_compressed(
        inputs, **{name: np.asfortranarray(array.astype(">i8")) for name, array in feeds.items()}
    )
    result = shapeproof("run", bert, "--inputs", inputs, "--output", output)
    assert result.returncode == 0, result.stderr
    with np.load(output) as outputs:
        np.testing.assert_array_equal(outputs["hidden"], run(bert, feeds)[1]["hidden"])
