"""MatMulNBits on constant weights: what is fused into it, and its results beside ONNX Runtime's."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from tests.support.fusion import Graph

CHAIN, PRODUCT = "FusedElementwise", "MatMulNBits"
DEPTH, COLUMNS = 200, 43
ROWS = [{"n": 7}, {"n": 1}, {"n": 0}, {"n": 37}]


class ContribGraph(Graph):
    def product(self, x, *more, bits=4, block_size=32, dtype=np.float32, **attributes):
        blocks = -(-DEPTH // block_size)
        codes = self.bytes(COLUMNS, blocks, block_size * bits // 8)
        scales = (self.weights(COLUMNS, blocks) / 2**bits).astype(dtype)
        sizes = {"K": DEPTH, "N": COLUMNS, "bits": bits, "block_size": block_size}
        return self.MatMulNBits(
            x, codes, scales, *more, domain="com.microsoft", **sizes, **attributes
        )

    def bytes(self, *shape):
        return self.random.integers(0, 256, shape, np.uint8)

    def save(self, path, outputs):
        super().save(path, outputs)
        model = onnx.load(path)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        onnx.save(model, path)


# Codes of 2 bits are not repacked, and have another kernel.
@pytest.mark.parametrize(("bits", "level"), [(4, 4), (8, 0), (2, 0)])
def test_takes_bias_residual_and_activation(judge, bits, level):
    g = ContribGraph()
    x, residual = g.input("n", DEPTH), g.input("n", COLUMNS)
    y = g.Add(g.weights(COLUMNS), g.product(x, bits=bits, accuracy_level=level))
    judge(g, g.Tanh(g.Add(y, residual)), PRODUCT, ROWS)


def test_leaves_what_its_epilogue_has_no_place_for(judge):
    g = ContribGraph()
    x, bias = g.input("n", DEPTH), g.weights(COLUMNS)
    judge(g, g.Add(g.product(x, None, None, bias), bias), f"{PRODUCT} {CHAIN}", ROWS)
    judge(g, g.Add(g.Relu(g.product(x)), bias), f"{PRODUCT} {CHAIN}", ROWS)
    y = g.product(x)
    judge(g, [y, g.Relu(y)], f"{PRODUCT} {CHAIN}", ROWS)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float16, 1e-2)])
def test_agrees_with_onnx_runtime(run, tmp_path, level, dtype, tolerance):
    g = ContribGraph()
    x = g.input("n", DEPTH, dtype=dtype)
    outputs = []
    for bits in (4, 8):
        for block_size in (16, 32, 128):
            zero_points = g.bytes(COLUMNS, (-(-DEPTH // block_size) * bits + 7) // 8)
            options = {"bits": bits, "block_size": block_size, "accuracy_level": level}
            for more in ([], [zero_points, None, g.weights(COLUMNS).astype(dtype)]):
                outputs.append(g.product(x, *more, dtype=dtype, **options))
    g.save(model := tmp_path / "model.onnx", outputs)
    peer = onnxruntime.InferenceSession(model)
    for rows in (1, 21):
        feeds = g.feeds({"n": rows})
        result, ours = run(model, feeds, "--threads", 2)
        assert result.returncode == 0, result.stderr
        for name, expected in zip(outputs, peer.run(outputs, feeds), strict=True):
            # An activation that is rounded the other way is off by 1/127 of its block's largest.
            bound = max(tolerance, 5e-3 if level == 4 else 0) * np.abs(expected).max()
            np.testing.assert_allclose(ours[name], expected, 0, bound, strict=True)
