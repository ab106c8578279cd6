"""Graphs of any size that each strain one part: a long chain, many inputs, many checks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

X = "float[n, 4] x"
CONSTANTS = "zero = Constant<value = int64[1] {0}>() go = Constant<value = bool {1}>()"


def model(inputs: str, lines: Sequence[str], outputs: Sequence[str]) -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["" : 18, "my" : 1]>'
    body = "\n".join(lines)
    parsed = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {CONSTANTS} {body} }}")
    parsed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return parsed


def chain(
    link: str, start: str = "v0 = Neg(x)", inputs: str = X
) -> Callable[[int], onnx.ModelProto]:
    """Repeats `link`, in which IN is the value before, OUT the next, and # its number."""

    def make(count: int) -> onnx.ModelProto:
        links = (
            link.replace("IN", f"v{i}").replace("OUT", f"v{i + 1}").replace("#", str(i))
            for i in range(count)
        )
        return model(inputs, [start, *links], [f"v{count}"])

    return make


def fan(count: int) -> onnx.ModelProto:
    names = [f"v{i}" for i in range(count)]
    lines = [f"{name} = Softmax(x)" for name in names]
    return model(X, [*lines, f"y = Concat<axis = 0>({', '.join(names)})"], ["y"])


def many_inputs(count: int) -> onnx.ModelProto:
    inputs = ", ".join(f"float[n{i}, 4] x{i}" for i in range(count))
    lines = [f"y{i} = Neg(x{i})" for i in range(count)]
    return model(inputs, lines, [f"y{i}" for i in range(count)])


def constant(size: int) -> str:
    return f"size = Constant<value = int64[1] {{{size}}}>() v0 = ConstantOfShape(size)"


BRANCH = (
    "OUT = If(c) <then_branch = t () => (float[] p#) { p# = Neg(IN) },"
    " else_branch = e () => (float[] q#) { q# = Abs(IN) }>"
)
LOOP = (
    'OUT = Loop(trips, "", IN) <body = l (int64 i#, bool c#, float[] s#) => (bool m#, float[] t#)'
    " { m# = Identity(c#) t# = Neg(s#) }>"
)

GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    "A chain of element-wise steps": chain("a# = Relu(IN) OUT = Add(a#, IN)"),
    "A chain of computed reshapes": chain(
        "s# = Shape(IN) f# = Flatten<axis = 0>(IN) OUT = Reshape(f#, s#)"
    ),
    "A chain on a constant": chain("OUT = Neg(IN)", constant(20_000)),
    "All results alive at once": fan,
    "An input and a dim for each node": many_inputs,
    "Indices checked at run time": chain(
        "k# = Abs(ids) OUT = Gather(IN, k#)", inputs=f"{X}, int64[n] ids"
    ),
    "`If` after `If`": chain(BRANCH, inputs=f"{X}, bool c"),
    "`Loop` after `Loop`": chain(LOOP, inputs=f"{X}, int64 trips"),
}


def write(graph: onnx.ModelProto, folder: Path) -> tuple[Path, Path]:
    """Saves the model, and inputs of zeros in which each named dim is 2."""
    feeds = {}
    for value in graph.graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or 2 for dim in tensor.shape.dim]
        feeds[value.name] = np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    onnx.save(graph, folder / "model.onnx")
    np.savez(folder / "in.npz", allow_pickle=False, **feeds)
    return folder / "model.onnx", folder / "in.npz"


def with_external_weights(folder: Path, layers: int = 48, width: int = 4096) -> Path:
    """A model whose 3 GiB of zero weights take no room on a disk that allows holes."""
    graph = chain("OUT = MatMul(IN, w#)", inputs=f"float[n, {width}] x")(layers)
    size = width * width * 4
    for layer in range(layers):
        weight = graph.graph.initializer.add(name=f"w{layer}", dims=[width, width])
        weight.data_type, weight.data_location = weight.FLOAT, weight.EXTERNAL
        for key, value in (("location", "weights.bin"), ("offset", layer * size), ("length", size)):
            weight.external_data.add(key=key, value=str(value))
    with (folder / "weights.bin").open("wb") as weights:
        weights.truncate(layers * size)
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    return folder / "model.onnx"
