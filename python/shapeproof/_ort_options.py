"""Refuses those of ONNX Runtime's options that would change a result there, but cannot here.

Few of them can be read back. So ONNX Runtime, which whoever made the options has imported, is asked
to use them on models that do nothing.
"""

import sys
import threading
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from shapeproof import _native
from shapeproof._errors import Error
from shapeproof._providers import CPU

# The model `y = Identity(x)` of floats, at opset 13.
_IDLE_MODEL = (
    b"\x08\x07:+\n\x10\n\x01x\x12\x01y\x22\x08Identity\x12\x01g"
    b"Z\t\n\x01x\x12\x04\n\x02\x08\x01b\t\n\x01y\x12\x04\n\x02\x08\x01B\x02\x10\r"
)
# The model whose output is the float `w`, from the file "?".
_MODEL_WITH_DATA = (
    b"\x08\x07:&\x12\x01g*\x16\x10\x01B\x01wj\r\n\x08location\x12\x01?p\x01"
    b"b\t\n\x01w\x12\x04\n\x02\x08\x01B\x02\x10\r"
)
_ZERO = np.zeros(1, np.float32)

_ENTRIES_THAT_CHANGE_RESULTS = (
    "optimization.enable_cast_chain_elimination",
    "optimization.enable_gelu_approximation",
    "session.model_external_initializers_file_folder_path",
    "session.set_denormal_as_zero",
)
# With these, those models leave no file and no log.
_QUIET = {"enable_profiling": False, "optimized_model_filepath": "", "log_severity_level": 4}
_quiet_lock = threading.Lock()


def refuse_session_options(options: object, model: _native.Model) -> None:
    ort = _maker_of(options, "SessionOptions")
    if ort is not None:
        _refuse_settings(options)
        _refuse_initializers(ort, options, model)
        _refuse_files_in_memory(ort, options)


def refuse_run_options(options: Any) -> None:
    ort = _maker_of(options, "RunOptions")
    if ort is None:
        return
    if options.terminate:
        raise Error("run_options.terminate is set")
    try:
        _idle_session(ort).run(None, {"x": _ZERO}, options)
    except Exception as error:  # Its errors share no narrower base class.
        # An adapter's weights are fed as inputs. Other failures are of options for other devices.
        if "input name" in str(error).lower():
            raise Error(
                "run_options.add_active_adapter is not supported; merge the adapter into the model"
            ) from None


def _maker_of(options: object, kind: str) -> ModuleType | None:
    ort = sys.modules.get("onnxruntime")
    return ort if ort is not None and isinstance(options, getattr(ort, kind)) else None


def _refuse_settings(options: Any) -> None:
    if hasattr(options, "has_providers") and options.has_providers():
        raise Error("sess_options.add_provider is not supported; pass providers=[...] instead")
    for key in _ENTRIES_THAT_CHANGE_RESULTS:
        try:
            value = options.get_session_config_entry(key)
        except RuntimeError:  # It is not set.
            continue
        if value not in ("", "0"):
            raise Error(f"the entry {key!r} of sess_options is not supported; leave it out")


def _refuse_initializers(ort: ModuleType, options: Any, model: _native.Model) -> None:
    try:
        session = _open_quietly(ort, _IDLE_MODEL, options)
    except Exception as error:  # Its errors share no narrower base class.
        raise Error(
            "sess_options has a setting that is not supported, such as add_external_initializers."
            f" On a model with no weights, ONNX Runtime says: {error}"
        ) from None
    # No name can be added twice. This copy takes the trials, so the caller's options stay the same.
    copy, zero = session.get_session_options(), ort.OrtValue.ortvalue_from_numpy(_ZERO)
    for name in dict.fromkeys(model.constant_names()):
        try:
            copy.add_initializer(name, zero)
        except RuntimeError:
            raise Error(
                f"sess_options.add_initializer is not supported, and it replaces {name!r};"
                " put the new values into the model"
            ) from None


def _refuse_files_in_memory(ort: ModuleType, options: Any) -> None:
    try:
        _open_quietly(ort, _MODEL_WITH_DATA, options)
    except Exception as error:  # The file is never found, but the error says where it was sought.
        if "FromFilesInMemory" in str(error):
            raise Error(
                "sess_options.add_external_initializers_from_files_in_memory is not supported;"
                " put the files beside the model"
            ) from None


def _open_quietly(ort: ModuleType, model: bytes, options: Any) -> Any:
    with _quiet_lock:
        before = {name: getattr(options, name) for name in _QUIET}
        try:
            for name, value in _QUIET.items():
                setattr(options, name, value)
            return ort.InferenceSession(model, options, [CPU], enable_fallback=False)
        finally:
            for name, value in before.items():
                setattr(options, name, value)


@cache
def _idle_session(ort: ModuleType) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return ort.InferenceSession(_IDLE_MODEL, options, [CPU], enable_fallback=False)
