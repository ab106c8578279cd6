"""Small graphs in ONNX's text syntax, and ONNX Runtime as their judge."""

import itertools

import numpy as np
import onnx
import onnx.parser
import onnxruntime

onnxruntime.set_default_logger_severity(4)


def write_model(folder, inputs, body, opset=18):
    """The graph's outputs are the values whose names start with `y`."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {body} }}")
    for node in model.graph.node:
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in node.output if name.startswith("y")
        )
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path


def ints(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


def scalar(name, value):
    return f"{name} = Constant<value = int64 {{{value}}}>()\n"


class Oracle:
    def __init__(self, path):
        self.inputs = onnx.load(path).graph.input
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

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


def holds(conditions, dims):
    """Evaluates conditions that shapeproof printed, as Python."""
    names = {"select": lambda c, a, b: a if c else b, "true": True, "false": False} | dims
    python = (c.replace("/", "//").replace("&&", "and").replace("||", "or") for c in conditions)
    return all(eval(condition, names) for condition in python)
