"""No output takes the place of a file that the call reads."""

import numpy as np
import onnx
import pytest

from tests.support.errors import assert_error
from tests.support.external_models import IDS, files_in, lookup

WRITERS = [
    "check model.onnx --output",
    "check model.onnx --counterexample",
    "check model.onnx --emit-smt",
    "check other/model.onnx model.onnx --output",
    "run model.onnx --inputs in.npz --output",
    "bench model.onnx --output",
    "contract model.onnx --output",
    "annotate model.onnx --output",
    "instrument model.onnx --output",
]


@pytest.fixture
def refused(shapeproof, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lookup(tmp_path).with_suffix(".domain").write_text("--dim n=1..9")
    lookup(tmp_path / "other")
    np.savez("in.npz", ids=IDS["ids"])

    def call(line, *facts):
        before = files_in(tmp_path)
        assert_error(shapeproof(*line.split()), *facts)
        assert files_in(tmp_path) == before

    return call


@pytest.mark.parametrize("writer", WRITERS)
def test_the_model_and_what_belongs_to_it_are_kept(refused, writer):
    refused(f"{writer} ./model.onnx", "would overwrite the model model.onnx")
    refused(f"{writer} other/../weights.bin", "would overwrite the external data weights.bin")
    refused(f"{writer} model.domain", "would overwrite the domain file")


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin", "in.npz"])
def test_a_link_is_the_same_file(refused, tmp_path, name):
    (tmp_path / "soft").symlink_to(name)
    (tmp_path / "hard").hardlink_to(name)
    (tmp_path / "here").symlink_to(".")
    for output in "soft", "hard", f"here/{name}", tmp_path / name:
        refused(f"run model.onnx --inputs in.npz --output {output}", "would overwrite", name)


def test_inputs_in_any_form_are_kept(refused, tmp_path):
    (tmp_path / "case/test_data_set_0").mkdir(parents=True)
    np.save(file := "case/test_data_set_0/ids.npy", IDS["ids"])
    for source in file, f"ids={file}", "case", "case/test_data_set_0":
        refused(f"run model.onnx --inputs {source} --output {file}", "overwrite the input")


def test_a_domain_file_is_kept_whether_it_is_named_or_not_read(refused, tmp_path):
    (tmp_path / "flags").write_text("--dim n=2")
    refused("check model.onnx --domain-file flags --output flags", "the domain file flags")
    refused("check model.onnx --no-domain-file --output model.domain", "the domain file")


def test_two_outputs_are_two_files(shapeproof, refused, tmp_path):
    (tmp_path / "dangling").symlink_to("new")
    refused("check model.onnx --output new --counterexample ./new", "would both write")
    refused("contract model.onnx --output dangling --embed new", "would both write")
    refused("check model.onnx --emit-smt new --output new", "would both write")
    refused("check model.onnx --emit-smt new --output new/000001-proved-a.smt2", "both write")
    words = "check model.onnx --output /dev/null --counterexample /dev/null"
    assert shapeproof(*words.split()).returncode == 0


def test_a_file_that_is_named_like_a_script_is_not_cleared_away(refused, tmp_path):
    (tmp_path / (name := "000001-proved-a.smt2")).write_text("--dim n=2")
    refused(f"check model.onnx --domain-file {name} --emit-smt .", "the domain file")


def test_a_contract_is_embedded_in_place_but_not_through_a_link(shapeproof, refused, tmp_path):
    (tmp_path / "link.onnx").symlink_to("model.onnx")
    refused("contract link.onnx --embed link.onnx", "the model")
    refused("contract model.onnx --embed weights.bin", "the external data")
    before = (tmp_path / "model.onnx").read_bytes()
    assert shapeproof("contract", "model.onnx", "--embed", "model.onnx").returncode == 0
    assert (tmp_path / "model.onnx").read_bytes().startswith(before)
    assert onnx.load("model.onnx").metadata_props[0].key == "shapeproof.contract"


def test_a_path_that_cannot_be_a_file_is_a_wrong_call(refused):
    refused("check model.onnx --output other", "Is a directory")
    refused("check model.onnx/inner.onnx", "Not a directory")
