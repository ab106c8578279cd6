"""Files that a release wrote must open in every later one. Add folders here, and change none.

In 0.1/, built.onnx is from examples/build_graph.cc. The others are from model.onnx, which is
MODEL below, and its model.domain:

    shapeproof contract   model.onnx --output contract.json --embed with_contract.onnx
    shapeproof annotate   model.onnx --output annotated.onnx
    shapeproof instrument model.onnx --output guarded.onnx --on-failure both
    pickle.dumps(shapeproof.Contract.load("contract.json"), 4), as contract.pickle

names.txt lists the functions of the guard library, and the names of the Python package.

The files in 0.2/ come from the same model.onnx in the same way, with their own model.domain. Its
names.txt has the names that were new.
"""

import ctypes
import json
import pickle
import pkgutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import shapeproof
from tests.support.built import PROGRAM

FOLDER = Path(__file__).with_name("0.1")
SECOND = FOLDER.with_name("0.2")
GUARD_LIBRARY = PROGRAM.parents[1] / "lib" / "libshapeproof_guard.so.1"
MODEL = """<ir_version: 10, opset_import: ["" : 18]>
g (int64[batch, seq] ids, int64[n] steps) => (float[?, ?] y, float[?] picked)
<float[4] words = {10, 20, 30, 40}, float[3] places = {1, 2, 3}, int64[1] zero = {0}> {
    [embed] embedded = Gather(words, ids)
    length = Shape<start = 1>(ids)
    first = Slice(places, zero, length)
    [add] y = Add(embedded, first)
    picked = Scan<num_scan_inputs = 1, body = b (int64 step) => (float one) {
        [pick] one = Gather(places, step)
    }>(steps)
}"""
GOOD = {"ids": np.array([[3, 0]]), "steps": np.array([2])}
OUTPUTS = [[[41, 12]], [3]]
BAD_ID = GOOD | {"ids": np.array([[3, 4]])}
TOO_LONG = GOOD | {"ids": np.zeros((1, 4), np.int64)}
TOO_MANY = GOOD | {"ids": np.zeros((9, 1), np.int64)}
BAD_STEP = GOOD | {"steps": np.array([3])}
# These run, but are outside the domain of 0.2.
OUTSIDE = [TOO_MANY, GOOD | {"steps": np.array([-1])}, GOOD | {"steps": np.zeros(65, np.int64)}]


def command(*words):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=120)


def stored_contract(path):
    content = path.read_bytes()
    return pickle.loads(content) if path.suffix == ".pickle" else shapeproof.Contract(content)


def test_the_model_is_the_one_above():
    assert onnx.load(FOLDER / "model.onnx").graph.node == onnx.parser.parse_model(MODEL).graph.node


@pytest.mark.parametrize("name", ["contract.json", "contract.pickle"])
def test_a_contract_keeps_its_meaning(name):
    contract = stored_contract(FOLDER / name)
    contract.match_model(FOLDER / "model.onnx")
    contract.check(GOOD)
    for feed, node, constraint, values in [
        (BAD_ID, "embed", "Gather.index_in_bounds", {"batch": 1, "seq": 2, "ids[0, 1]": 4}),
        (TOO_LONG, "", "contract", {"batch": 1, "seq": 4}),
        (TOO_MANY, "", "contract", {"batch": 9, "seq": 1}),
    ]:
        with pytest.raises(shapeproof.CheckFailure) as caught:
            contract.check(feed)
        assert (caught.value.node, caught.value.constraint) == (node, constraint)
        assert caught.value.values == values | {"n": 1}
    [unchecked] = contract.unchecked
    assert "'pick'" in unchecked


@pytest.mark.parametrize("name", ["contract.json", "contract.pickle"])
def test_a_contract_keeps_its_chains_and_its_ranges_over_dims(name):
    contract = stored_contract(SECOND / name)
    contract.match_model(FOLDER / "model.onnx")
    contract.check(GOOD)
    for feed in BAD_ID, TOO_LONG, *OUTSIDE:
        with pytest.raises(shapeproof.CheckFailure):
            contract.check(feed)


@pytest.mark.parametrize("name", ["annotated.onnx", "with_contract.onnx"])
def test_a_domain_file_keeps_its_shapes(name):
    options = {"domain_file": SECOND / "model.domain"}
    assert shapeproof.check(SECOND / name, **options).contract.requires == ["tokens <= 3"]
    session = shapeproof.InferenceSession(SECOND / name, **options)
    assert [y.tolist() for y in session.run(None, GOOD)] == OUTPUTS
    for feed in OUTSIDE:
        with pytest.raises(shapeproof.CheckFailure):
            session.run(None, feed)


@pytest.mark.parametrize("folder", [FOLDER, SECOND])
def test_an_embedded_contract_is_found_and_matches(folder):
    library = ctypes.CDLL(GUARD_LIBRARY)
    library.shapeproof_contract_load_from_model.restype = ctypes.c_void_p
    library.shapeproof_input_name.restype = ctypes.c_char_p
    path = bytes(folder / "with_contract.onnx")
    contract = ctypes.c_void_p(library.shapeproof_contract_load_from_model(path, None))
    assert library.shapeproof_input_name(contract, ctypes.c_size_t(1)) == b"steps"
    library.shapeproof_contract_free(contract)


@pytest.mark.parametrize("name", ["model.onnx", "annotated.onnx", "with_contract.onnx"])
def test_a_model_checks_and_runs_with_its_domain_file(name):
    options = {"domain_file": FOLDER / "model.domain"}
    report = shapeproof.check(FOLDER / name, **options)
    assert report.contract.requires == ["seq <= 3"]
    assert [finding for finding in report.findings if finding.status == "warning"] == []
    session = shapeproof.InferenceSession(FOLDER / name, **options)
    assert [y.tolist() for y in session.run(None, GOOD)] == OUTPUTS
    with pytest.raises(shapeproof.CheckFailure) as caught:
        session.run(None, TOO_MANY)
    assert caught.value.constraint == "domain"


@pytest.mark.parametrize("folder", [FOLDER, SECOND])
def test_a_guarded_model_guards_and_its_guards_can_be_replaced(tmp_path, folder):
    session = onnxruntime.InferenceSession(folder / "guarded.onnx")
    assert [y.tolist() for y in session.run(None, GOOD)] == [*OUTPUTS, True]
    for feed in BAD_ID, TOO_LONG, TOO_MANY, BAD_STEP:
        with pytest.raises(Exception, match=r"Name:'shapeproof/[^_]"):
            session.run(None, feed)
    ours = shapeproof.InferenceSession(folder / "guarded.onnx")
    assert [y.tolist() for y in ours.run(None, GOOD)] == [*OUTPUTS, True]
    for path in folder / "guarded.onnx", FOLDER / "model.onnx":
        result = command("instrument", path, "--no-domain-file", "--output", tmp_path / path.name)
        assert result.returncode == 0, result.stderr
    assert onnx.load(tmp_path / "guarded.onnx") == onnx.load(tmp_path / "model.onnx")


def test_a_built_model_keeps_its_assumptions():
    report = shapeproof.check(FOLDER / "built.onnx")
    assert report.verdict == "proved" and "--values ids=0..2" in str(report)
    session = shapeproof.InferenceSession(FOLDER / "built.onnx")
    assert session.run(None, {"ids": [[2]]})[0].tolist() == [[[8, 10]]]
    for ids in [[-1]], [[0] * 513]:
        with pytest.raises(shapeproof.CheckFailure) as caught:
            session.run(None, {"ids": ids})
        assert caught.value.constraint == "domain"


def test_what_is_newer_is_refused_by_name(tmp_path):
    newer = json.loads((FOLDER / "contract.json").read_text()) | {"format": 99, "more": []}
    with pytest.raises(shapeproof.Error, match="format 99, which is newer"):
        shapeproof.Contract(json.dumps(newer))
    model = onnx.load(FOLDER / "built.onnx")
    model.metadata_props[0].value += "--newer x=1\n"
    onnx.save(model, tmp_path / "built.onnx")
    (tmp_path / "newer.domain").write_text("--newer x=1")
    for words in (
        [tmp_path / "built.onnx"],
        [FOLDER / "model.onnx", "--domain-file", tmp_path / "newer.domain"],
    ):
        result = command("check", *words)
        assert result.returncode == 2 and "--newer" in result.stderr


def test_no_public_name_is_gone():
    library = ctypes.CDLL(GUARD_LIBRARY)
    names = [
        name for folder in (FOLDER, SECOND) for name in (folder / "names.txt").read_text().split()
    ]
    assert len(names) > 50
    for name in names:
        if name.startswith("shapeproof_"):
            assert hasattr(library, name), name
        else:
            assert pkgutil.resolve_name(name) is not None
