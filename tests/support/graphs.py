"""Small graphs in ONNX's text syntax, and ONNX Runtime as their judge."""

import itertools

import numpy as np
import onnx
import onnx.parser
import onnxruntime

onnxruntime.set_default_logger_severity(4)

LEVELS = onnxruntime.GraphOptimizationLevel
MS = "com.microsoft."


def write_model(folder, inputs, body, opset=18, domain=None, named=False):
    """The graph's outputs are the values whose names start with `y`.

    It imports `domain` too. With `named`, each node has the name of its first output.
    """
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {body} }}")
    if domain:
        model.opset_import.add(domain=domain, version=1)
    for node in model.graph.node:
        if named:
            node.name = node.output[0]
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in node.output if name.startswith("y")
        )
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path


def ints(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


def floats(name, *values):
    return f"{name} = Constant<value = float[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


def scalar(name, value):
    return f"{name} = Constant<value = int64 {{{value}}}>()\n"


def open_session(path, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class Oracle:
    def __init__(self, path):
        self.inputs = onnx.load(path).graph.input
        self.session = open_session(path, LEVELS.ORT_DISABLE_ALL)

    def shapes(self, sizes):
        """Every way to give the named dims those sizes."""
        dims = (dim for value in self.inputs for dim in value.type.tensor_type.shape.dim)
        names = sorted({dim.dim_param for dim in dims if dim.dim_param})
        for point in itertools.product(sizes, repeat=len(names)):
            yield dict(zip(names, point, strict=True))

    def feeds(self, dims, integers=(-1, 0)):
        random, feeds = np.random.default_rng(0), {}
        for value in self.inputs:
            tensor = value.type.tensor_type
            shape = [dims[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            if dtype.kind == "f":
                feeds[value.name] = random.standard_normal(shape).astype(dtype)
            else:
                feeds[value.name] = random.integers(*integers, shape, endpoint=True).astype(dtype)
        return feeds

    def run(self, feeds):
        """The outputs by name, or None if ONNX Runtime fails."""
        try:
            outputs = self.session.run(None, feeds)
        except Exception:  # Its errors share no narrower base class.
            return None
        return {o.name: v for o, v in zip(self.session.get_outputs(), outputs, strict=True)}
