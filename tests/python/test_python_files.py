"""Contracts, reports and sessions when the files behind them change."""

import ctypes
import json
import resource
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from shapeproof import Contract, Error, InferenceSession, check, guard
from tests.support.built import PROGRAM
from tests.support.external_models import IDS, ROWS, TABLE, lookup, stored_apart, with_constants
from tests.support.graphs import write_model

LONG = 2**18 + 4
# The inputs, the nodes, and the constant `c`.
READ_BY_THE_PROOF = {
    "indices": ("float[4] x", "y = Gather(x, c)", np.int64([0, 3])),
    "many indices": ("float[4] x", "y = Gather(x, c)", np.zeros((1024, 1024), np.int32)),
    "shape": ("float[1] x", "y = Expand(x, c)", np.int64([2, 3])),
    "scales": ("float[2, 2] x", 'y = Resize(x, "", c)', np.float32([1, 2])),
    "regions": (
        "float[1, 1, 4, 4] x",
        "y = MaxRoiPool<pooled_shape = [1, 1]>(x, c)",
        np.zeros((LONG // 4, 5), np.float32),
    ),
}


@pytest.mark.parametrize("name", READ_BY_THE_PROOF)
def test_a_contract_is_for_the_external_data_that_a_proof_can_read(tmp_path, name):
    inputs, body, array = READ_BY_THE_PROOF[name]
    model = with_constants(tmp_path, inputs, body, stored_apart(tmp_path, "c", array, "c.bin"))
    contract = check(model).contract
    contract.match_model(model)
    changed = array.copy()
    changed.flat[-1] = 9
    changed.tofile(tmp_path / "c.bin")
    with pytest.raises(Error, match="other external data"):
        contract.match_model(model)
    (tmp_path / "c.bin").unlink()
    with pytest.raises(Error, match=r"'c\.bin': cannot open"):
        contract.match_model(model)


def test_large_weights_and_the_place_of_the_data_do_not_count(tmp_path):
    table = np.zeros((1024, 1024), np.float32)
    one, other = lookup(tmp_path / "a", "a.bin", table), lookup(tmp_path / "b", "bb.bin", table + 1)
    assert check(one).contract.to_json() == check(other).contract.to_json()


def test_an_embedded_contract_follows_its_data(python, tmp_path):
    library = ctypes.CDLL(PROGRAM.parents[1] / "lib/libshapeproof_guard.so.1")
    load = library.shapeproof_contract_load_from_model
    load.restype = ctypes.c_void_p
    model, copy = lookup(tmp_path / "source"), tmp_path / "copy.onnx"
    # Out of order, so that the copy's other bytes differ too.
    model.write_bytes(model.read_bytes() + onnx.ModelProto(doc_string="a").SerializeToString())
    python("-m", "shapeproof", "contract", model, "--embed", copy)
    shutil.rmtree(model.parent)
    contract = load(bytes(copy), None)
    assert contract is not None
    library.shapeproof_contract_free(ctypes.c_void_p(contract))
    (TABLE + 1).tofile(tmp_path / "copy.onnx.data")
    assert load(bytes(copy), None) is None


def test_a_contract_with_the_fingerprint_of_the_file_alone_still_matches(tmp_path):
    model = lookup(tmp_path)
    content = json.loads(check(model).contract.to_json())
    with pytest.raises(Error, match="this file has xxh128:") as caught:
        Contract(json.dumps(content | {"fingerprint": "xxh128:0"})).match_model(model)
    of_file = str(caught.value).split()[-1]
    Contract(json.dumps(content | {"fingerprint": of_file})).match_model(model)


def test_a_guard_takes_only_the_contract_of_its_model(tmp_path):
    stale = check(write_model(tmp_path, "float[n] x", "y = Neg(x)")).contract
    model = write_model(tmp_path, "float[n] x", "y = Abs(x)")
    for source in model, model.read_bytes():
        session = onnxruntime.InferenceSession(source)
        assert guard(session, check(model).contract).run(None, {"x": np.float32([-1])}) == [1]
        with pytest.raises(Error, match="for another model"):
            guard(session, stale)


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin"])
@pytest.mark.parametrize("content", [b"", bytes(TABLE.nbytes)], ids=["truncated", "rewritten"])
def test_a_session_keeps_its_results_when_a_file_is_exported_again(tmp_path, name, content):
    session = InferenceSession(lookup(tmp_path))
    (tmp_path / name).write_bytes(content)
    assert session.run(None, IDS)[0].tolist() == ROWS


def test_a_report_does_not_mix_two_exports(tmp_path):
    report = check(lookup(tmp_path))
    (tmp_path / "weights.bin").write_bytes(b"")
    assert json.loads(report.to_json())["verdict"] == "guarded"
    with pytest.raises(Error, match=r"'weights\.bin': the file has changed"):
        _ = report.contract


def test_a_report_outlives_its_folder(tmp_path):
    report = check(lookup(tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    assert report.contract.to_json() == check(lookup(tmp_path)).contract.to_json()


def test_a_tosa_report_outlives_its_file(tmp_path):
    (path := tmp_path / "model.mlir").write_text(
        """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = tosa.abs %x : (tensor<?xf32>) -> tensor<?xf32>
          return %y : tensor<?xf32>
        }"""
    )
    report, expected = check(path), check(path).contract.to_json()
    path.write_bytes(b"")
    assert report.contract.to_json() == expected


def test_a_model_may_have_more_files_than_a_process_may_open(python, tmp_path):
    names = [f"w{i}" for i in range(200)]
    tensors = [stored_apart(tmp_path, name, np.ones(300, np.float32), name) for name in names]
    with_constants(tmp_path, "float[300] x", f"y = Sum(x, {', '.join(names)})", *tensors)
    result = python(
        "-c",
        f"import resource, shapeproof; resource.setrlimit({resource.RLIMIT_NOFILE}, (64, 64));"
        "print(shapeproof.InferenceSession('model.onnx').run(None, {'x': [1.0] * 300})[0][-1])",
    )
    assert result.stdout == "201.0\n", result.stderr
