"""Builds small graphs, and holds their fused runs to the unfused ones."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    """`graph.Add(x, 1.0)` adds a node. Numbers and arrays become constants; None is left out."""

    def __init__(self, opset=20):
        self.opset, self.nodes, self.constants, self.inputs = opset, [], [], {}
        self.random = np.random.default_rng(0)

    def input(self, *dims, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = dims, np.dtype(dtype)
        return name

    def weights(self, *shape):
        return self.random.uniform(-0.5, 0.5, shape).astype(np.float32)

    def operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, map(self.operand, inputs), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def save(self, path, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), dims)
            for name, (dims, dtype) in self.inputs.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(name, 1) for name in {n.domain for n in self.nodes} - {""}]
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)

    def feeds(self, sizes):
        feeds = {}
        for name, (dims, dtype) in self.inputs.items():
            noise = self.random.standard_normal([sizes.get(dim, dim) for dim in dims])
            feeds[name] = np.array(noise > -0.5 if dtype.kind == "b" else noise, dtype)
        return feeds


def spoiled(feeds):
    """The same, with a NaN and an infinity of each sign in the first input."""
    first = feeds["x0"].copy()
    if first.size > 0 and first.dtype.kind == "f":
        first.flat[[0, first.size // 2, -1]] = np.nan, np.inf, -np.inf
    return feeds | {"x0": first}


class Judge:
    def __init__(self, shapeproof, run, folder):
        self.shapeproof, self.run, self.folder = shapeproof, run, folder
        self.model = folder / "model.onnx"

    def __call__(self, graph, outputs, steps, sizes=({},), change=None, tolerance=2e-5):
        """`steps` names the kernels that the fused graph must run, in order."""
        graph.save(self.model, [outputs] if isinstance(outputs, str) else outputs)
        # Dims may be 0 only where the proof is told so.
        flags = [word for dim in sizes[0] for word in ("--dim", f"{dim}=0..4096")]
        all_feeds = [graph.feeds(size) for size in sizes]
        for feeds in all_feeds if change else []:
            change(feeds)
        found = " ".join(self.steps(all_feeds[0], flags))
        assert found == steps, found
        for feeds in [spoiled(all_feeds[0]), *all_feeds]:
            self.compare(feeds, flags, tolerance)

    def steps(self, feeds, flags):
        np.savez(inputs := self.folder / "timed.npz", **feeds)
        words = ["--inputs", inputs, "--runs", 1, "--by", "node", "--format", "json", *flags]
        result = self.shapeproof("bench", self.model, *words)
        assert result.returncode == 0, result.stderr
        return [step["op"] for step in json.loads(result.stdout)["by_node"]]

    def compare(self, feeds, flags, tolerance):
        result, fused = self.run(self.model, feeds, "--threads", 3, *flags)
        assert result.returncode == 0, result.stderr
        for name, plain in self.run(self.model, feeds, "--no-fusion", *flags)[1].items():
            scale = np.abs(plain[np.isfinite(plain)].astype(float)).max(initial=0)
            np.testing.assert_allclose(fused[name], plain, 0, tolerance * scale, strict=True)
