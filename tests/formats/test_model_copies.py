"""Every model that is written loads where it is put."""

import json
import resource
import shutil
import signal

import onnx
import pytest

from tests.support.caps import capped
from tests.support.errors import assert_error
from tests.support.external_models import (
    IDS,
    ROWS,
    TABLE,
    files_in,
    in_hub_cache,
    link,
    lookup,
    scattered_lookup,
)
from tests.support.graphs import Oracle

WRITERS = [("instrument", "--output"), ("annotate", "--output"), ("contract", "--embed")]


@pytest.fixture(params=WRITERS, ids=lambda words: words[0])
def copy(shapeproof, request):
    def write(model, path):
        path.parent.mkdir(exist_ok=True)
        result = shapeproof(request.param[0], model, request.param[1], path)
        assert result.returncode == 0, result.stderr
        return path

    return write


def rows_of(model):
    return Oracle(model).run(IDS)["y"].tolist()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("make", [lookup, scattered_lookup])
def test_a_copy_outlives_its_original(copy, run, tmp_path, make):
    path = copy(make(tmp_path / "source"), tmp_path / "deploy/out.onnx")
    shutil.rmtree(tmp_path / "source")
    assert rows_of(path) == ROWS
    assert run(path, IDS)[1]["y"].tolist() == ROWS


def test_a_copy_beside_its_original_shares_the_data(copy, tmp_path):
    assert rows_of(copy(lookup(tmp_path), tmp_path / "out.onnx")) == ROWS
    assert names_in(tmp_path) == ["model.onnx", "out.onnx", "weights.bin"]


def test_no_data_file_is_overwritten_or_mistaken(copy, tmp_path):
    deploy = lookup(tmp_path / "deploy", table=TABLE + 1).parent
    (deploy / "out.onnx.data").write_bytes(bytes(TABLE.nbytes))
    (deploy / "out.onnx.2.data").symlink_to("nowhere")
    theirs = files_in(deploy)
    for _ in range(2):
        assert rows_of(copy(lookup(tmp_path / "source"), deploy / "out.onnx")) == ROWS
    now = files_in(deploy)
    assert theirs.items() <= now.items()
    assert sorted(path.name for path in now.keys() - theirs) == ["out.onnx", "out.onnx.3.data"]


def test_a_copy_may_have_the_name_of_the_data(copy, tmp_path):
    model = lookup(tmp_path / "source")
    lookup(tmp_path / "deploy")
    path = copy(model, tmp_path / "deploy/weights.bin")
    assert rows_of(path.rename(path.with_name("a.onnx"))) == ROWS


@pytest.mark.parametrize("shared", [(), ("weights.bin",), ("model.onnx", "weights.bin")])
def test_a_model_in_a_hub_cache_runs_and_is_copied(copy, run, tmp_path, shared):
    model = in_hub_cache(tmp_path / "hub", lookup(tmp_path / "plain"), shared)
    assert run(model, IDS)[1]["y"].tolist() == ROWS
    assert rows_of(copy(model, model.with_name("beside.onnx"))) == ROWS
    path = copy(model, tmp_path / "deploy/out.onnx")
    shutil.rmtree(tmp_path / "hub")
    assert rows_of(path) == ROWS


@pytest.mark.parametrize("through", ["models--a--b/blobs/x", "models--c--d/blobs/x"])
def test_a_hub_cache_is_no_way_out(shapeproof, tmp_path, through):
    model = in_hub_cache(tmp_path / "hub", lookup(tmp_path / "plain"), ("weights.bin",))
    data = model.with_name("weights.bin")
    # A file outside the cache, or a shared blob that this repository does not have.
    target = shutil.copy(data, tmp_path / "other") if "a--b" in through else data.resolve()
    data.unlink()
    link(tmp_path / "hub" / through, target)
    link(data, tmp_path / "hub" / through)
    assert_error(shapeproof("check", model), "leads out of the model's folder")


@pytest.mark.parametrize("obstacle", ["the data does not fit", "the model cannot be written"])
def test_a_failed_copy_leaves_nothing(shapeproof, tmp_path, obstacle):
    model, path = scattered_lookup(tmp_path / "source"), tmp_path / "deploy/out.onnx"
    path.parent.mkdir()
    limits = {resource.RLIMIT_FSIZE: TABLE.nbytes // 2} if "data" in obstacle else {}
    if not limits:
        path.mkdir()
    result = capped(
        shapeproof, "annotate", model, "--output", path, limits=limits, ignoring=[signal.SIGXFSZ]
    )
    assert_error(result, "cannot write the file")
    assert files_in(path.parent) == {}


def test_a_stream_has_no_room_for_external_data(shapeproof, tmp_path):
    assert_error(shapeproof("annotate", lookup(tmp_path), "--output", "/dev/stdout"), "a folder")


def test_fields_are_written_in_the_usual_order(copy, tmp_path):
    model = onnx.load(path := lookup(tmp_path))
    model.opset_import.add(domain="local", version=1)
    model.metadata_props.add(key="a", value="b")
    model.functions.add(name="f", domain="local")
    graph = onnx.ModelProto(graph=model.graph)
    model.ClearField("graph")
    path.write_bytes(model.SerializeToString() + graph.SerializeToString())
    written = copy(path, tmp_path / "out.onnx").read_bytes()
    usual = onnx.load_from_string(written)
    usual.ClearField("graph")
    head = onnx.ModelProto(ir_version=usual.ir_version).SerializeToString()
    assert written.startswith(head + b"\x3a")  # The key of the graph.
    assert written.endswith(usual.SerializeToString().removeprefix(head))


def test_a_contract_is_not_written_over_the_data_of_its_copy(shapeproof, tmp_path):
    path, file = tmp_path / "out.onnx", tmp_path / "out.onnx.data"
    shapeproof("contract", lookup(tmp_path / "source"), "--embed", path, "--output", file)
    assert rows_of(path) == ROWS
    assert json.loads(file.read_text())["inputs"][0]["name"] == "ids"
