"""Models whose reports between them have every verdict and every optional part."""

import onnx

from tests.support.graphs import ints, write_model

HOSTILE = (
    "</script></template></title><script>window.ran = 1</script>"
    "<img src=x onerror='window.ran = 1'>\"'&amp;\x1b[31m\t\n[a](b){0}"
)
# As it is shown, with its control characters spelled out.
HOSTILE_SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\t", "\\x09").replace("\n", "\\x0a")

# inputs, body, flags, verdict
CASES = {
    "proved": ("float[n] x", "s = SequenceConstruct(x) y = Optional(s)", ["--shapes"], "proved"),
    "warning": ("int64[1] a", ints("b", 9) + ints("c", 1) + "y = Range(c, b, c)", [], "proved"),
    "guarded": ("float[9] x, int64[n] i", "y = Gather(x, i)", [], "guarded"),
    "refuted": ("float[n] a, float[m] b", "y = Add(a, b)", [], "refuted"),
    "repeated": ("float[n, 9] x", "a = Det(x) y = Det(x)", [], "refuted"),
    "dtypes": ("float[n] x", "y = Sqrt(x)", ["--dtype", "x=f32,i32"], "refuted"),
    "invalid": ("float[n, 3] a, float[4, 5] b", "y = MatMul(a, b)", [], "invalid"),
    "clash": ("float[2, n] a, float[4, 5] b", "y = MatMul(a, b)", ["--dim", "n=5..9"], "invalid"),
    "unknown": ("float[n] x", "y = Mystery(x)", [], "unknown"),
}


def write_case(folder, name):
    """The model, its flags and its verdict."""
    inputs, body, flags, verdict = CASES[name]
    return write_model(folder, inputs, body), flags, verdict


def write_sliced_table(folder, name="add", dim="seq", file="net.py", code="x + table[:n]"):
    """It fails at the node `name`, which has an origin, once `dim` is over 8."""
    table = "table = Constant<value = float[8] {0, 0, 0, 0, 0, 0, 0, 0}>()\n"
    body = "n = Shape(x) part = Slice(table, start, n) a = Relu(x) b = Neg(a) y = Add(b, part)"
    path = write_model(folder, "float[seq] x", table + ints("start", 0) + body)
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = dim
    node = model.graph.node[-1]
    node.name = name
    node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'embed', 'add']")
    trace = f'File "{file}", line 12, in forward\n    {code}'
    node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    onnx.save(model, path)
    return path


def with_status(report, status):
    return [finding for finding in report["findings"] if finding["status"] == status]
