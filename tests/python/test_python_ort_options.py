"""No option of ONNX Runtime's that changes a result there is passed over in silence."""

import numpy as np
import onnxruntime
import pytest

from shapeproof import Error, InferenceSession
from tests.support.external_models import IDS, ROWS, TABLE, lookup

OTHER = TABLE + 1
VALUE = onnxruntime.OrtValue.ortvalue_from_numpy(OTHER)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("add_initializer", ("table", VALUE)),
        ("add_external_initializers", (["table"], [VALUE])),
        (
            "add_external_initializers_from_files_in_memory",
            (["weights.bin"], [OTHER.tobytes()], [OTHER.nbytes]),
        ),
    ],
)
def test_other_weights_are_refused_by_name(tmp_path, method, arguments):
    model, options = lookup(tmp_path), onnxruntime.SessionOptions()
    getattr(options, method)(*arguments)
    with pytest.raises(Error, match=rf"{method}\b"):
        InferenceSession(model, options)
    assert (onnxruntime.InferenceSession(model, options).run(None, IDS)[0] - 1).tolist() == ROWS


def test_an_entry_that_changes_results_is_refused_if_it_is_on(tmp_path):
    model, options = lookup(tmp_path), onnxruntime.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    assert InferenceSession(model, options).run(None, IDS)[0].tolist() == ROWS
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(Error, match="set_denormal_as_zero"):
        InferenceSession(model, options)


def test_a_provider_in_the_options_is_refused(tmp_path):
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(onnxruntime.get_ep_devices()[:1], {})
    with pytest.raises(Error, match="add_provider"):
        InferenceSession(lookup(tmp_path), options)


def test_harmless_options_are_taken_and_left_as_they_were(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model, options = lookup(tmp_path / "model"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 2
    options.enable_profiling, options.optimized_model_filepath = True, "optimised.onnx"
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_initializer("of_another_model", VALUE)
    for _ in range(2):
        session = InferenceSession(model, options)
        assert session.run(None, IDS, onnxruntime.RunOptions())[0].tolist() == ROWS
    assert (options.enable_profiling, options.optimized_model_filepath) == (True, "optimised.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert capfd.readouterr() == ("", "")


def test_run_options_that_change_a_run_are_refused(tmp_path):
    session, options = InferenceSession(lookup(tmp_path)), onnxruntime.RunOptions()
    options.terminate = True
    with pytest.raises(Error, match="terminate"):
        session.run(None, IDS, options)
    stored, adapter = onnxruntime.AdapterFormat(), onnxruntime.LoraAdapter()
    stored.set_parameters({"table": onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([1]))})
    stored.export_adapter(path := str(tmp_path / "a.onnx_adapter"))
    adapter.Load(path)
    options.terminate = False
    options.add_active_adapter(adapter)
    with pytest.raises(Error, match="add_active_adapter"):
        session.run(None, IDS, options)
