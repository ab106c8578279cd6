"""Writes the inputs that each fuzzer starts from: python -m tests.fuzz.seeds FOLDER."""

import io
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

from tests.support import container_cases, control_flow_cases, tosa
from tests.support.graphs import write_model
from tests.support.tosa_texts import BRANCH, LOOP, RICH

FUNCTIONS = """
<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
g (float[n, 3] x, bool c) => (float[] y) { t = my.Outer<k = 1>(x, c) y = my.Join:again(t, t) }
<domain: "my", overload: "again", opset_import: ["" : 18]>
Join <along: int = 0> (a, b) => (c) { c = Concat<axis: int = @along>(a, b) }
<domain: "my", opset_import: ["" : 18, "my" : 1]>
Outer <k> (a, c) => (b, a) {
  b = If(c) <then_branch = t () => (float[] p) { p = my.Join:again<along: int = @k>(a, a) },
             else_branch = e () => (float[] q) { q = Constant<value_floats = [1.0, 2.0]>() }>
}
"""
TRACE = (
    'File "/src/net.py", line 10, in forward\n    y = self.out(x)\n        ^^^^^^^^^^^\n'
    '  File "/lib/site-packages/torch/nn/linear.py", line 13, in forward\n    return linear(x)'
)


def of_one_node(node, **parts):
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", None, 2])
    return helper.make_model(helper.make_graph([node], "g", [], [output], **parts))


def stored_tensors():
    identity = helper.make_node("Identity", ["w"], ["y"])
    for dtype in helper.get_all_tensor_dtypes():
        values = [b"a"] * 6 if dtype == TensorProto.STRING else [1] * 6
        yield of_one_node(identity, initializer=[helper.make_tensor("w", dtype, [2, 3], values)])
    for array in (np.arange(4), np.ones((3, 100), np.float32), np.ones(1100, bool)):
        yield of_one_node(identity, initializer=[numpy_helper.from_array(array, "w")])
    values = numpy_helper.from_array(np.ones(2, np.float32), "w")
    for indices in ([1, 4], [[0, 1], [1, 1]]):
        sparse = helper.make_sparse_tensor(
            values, numpy_helper.from_array(np.array(indices)), [2, 3]
        )
        yield of_one_node(identity, sparse_initializer=[sparse])
        yield of_one_node(helper.make_node("Constant", [], ["y"], sparse_value=sparse))


def origins():
    traced = "/lib/torch/nn/linear.py(13): forward\n/src/net.py(10): forward\n"
    scripted = '  File "/src/net.py", line 10\n    y = f(x)\n        ~~~~ <--- HERE\n'
    for text in (traced, scripted, ""):
        node = helper.make_node("Op", [], ["y"], "/block.1/block.1.0/Op", text, a=["s"], b=0.5)
        if not text:
            properties = {"stack_trace": TRACE, "name_scopes": "['', 'm', 'm.out', 'linear_3']"}
            for key, value in properties.items():
                node.metadata_props.add(key=f"pkg.torch.onnx.{key}", value=value)
        model = of_one_node(node)
        helper.set_model_props(model, {"shapeproof.contract": "{}"})
        yield model


def onnx_seeds():
    for model in (onnx.parser.parse_model(FUNCTIONS), *stored_tensors(), *origins()):
        yield model.SerializeToString()
    with tempfile.TemporaryDirectory() as folder:
        for _, body in list(control_flow_cases.CASES.values())[::3]:
            body = control_flow_cases.PRELUDE + body
            yield write_model(Path(folder), control_flow_cases.X, body).read_bytes()
        for inputs, body, _ in list(container_cases.CASES.values())[::3]:
            yield write_model(Path(folder), inputs, body).read_bytes()


def mlir_seeds():
    blob = '{-# dialect_resources: { builtin: { rows: "0x040000000100000002000000" } } #-}'
    texts = [
        RICH,
        RICH.replace("dense<[[0, 2]]>", "dense_resource<rows>") + blob,
        RICH.replace("dense<[[0, 2]]>", 'dense<"0x0000000002000000">'),
        BRANCH,
        LOOP,
        *(tosa.graph(ops.split()[0], tosa.described(ops.split()[0])) for ops in tosa.FORMS),
    ]
    return [text.encode() for text in texts]


def expression_seeds():
    texts = [
        "total == past + seq",
        "(h + (7 - h % 7) % 7) / 7 * ((w + 6) // 7)",
        "select(a < 3 && !(b >= c), min(a, 512), max(-b, c * c - 1))",
        "`past + seq` != 9223372036854775807 || `a``b` % n <= 0",
        "true && (a > b) + false",
        "(a * b + 4 * a) / (2 * a) - c % -3",
    ]
    return [text.encode() for text in texts]


def contract_seeds():
    text = (Path(__file__).parents[1] / "contract" / "contract_format_1.json").read_bytes()
    return [text, text.replace(b'"i64"', b'"u8"'), text.replace(b'"f32"', b'"f64"')]


def npy_seeds():
    arrays = [np.zeros((), "?"), np.zeros((0, 3), "<f2")]
    for dtype, order in itertools.product(("u1", ">i4", "<f8", ">c8"), "CF"):
        arrays.append(np.arange(12).reshape(2, 3, 2).astype(dtype, order))
    for array, version in zip(arrays, itertools.cycle((1, 2, 3))):
        stream = io.BytesIO()
        np.lib.format.write_array(stream, array, (version, 0))
        yield stream.getvalue()


SEEDS = {
    "contract": contract_seeds,
    "expression": expression_seeds,
    "mlir": mlir_seeds,
    "npy": npy_seeds,
    "onnx": onnx_seeds,
}


def write_seeds(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    for name in SEEDS:
        write_seeds(name, Path(sys.argv[1]) / name)
