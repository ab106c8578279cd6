"""shapeproof as an `onnx.backend`, for ONNX's test runner. It needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from shapeproof._errors import Error
from shapeproof._providers import CPU, CUDA, get_available_providers
from shapeproof._session import InferenceSession

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_PROVIDERS = {"CPU": CPU, "CUDA": CUDA, "CUDA:0": CUDA}
# The runner hands a test's tolerances to the back end too.
_NOT_OURS = {"rtol", "atol"}


class _Prepared(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._names = [value.name for value in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [v.name for v in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or a lone array."""
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) != len(self._names):
                raise Error(f"the model takes {self._names}, but {len(listed)} inputs were given")
            inputs = dict(zip(self._names, listed, strict=True))
        return self._outputs(*self._session.run(None, inputs))


class Backend(base.Backend):
    """Further keyword arguments are those of InferenceSession."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU" or _PROVIDERS.get(device) in get_available_providers()

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> _Prepared:
        options = {key: value for key, value in kwargs.items() if key not in _NOT_OURS}
        return _Prepared(InferenceSession(model, None, [_PROVIDERS.get(device, device)], **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has an array for each input of the node that is not left out."""
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, opset)])
        return cls.run_model(model, feed, device, **kwargs)


# The runner and other users take a module for a back end.
is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
