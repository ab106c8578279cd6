"""Fusion of the steps whose shapes are formulas of a data-dependent size."""

import numpy as np
import onnxruntime
import pytest

import shapeproof
from tests.support.errors import assert_error
from tests.support.fusion import Graph

CHAIN = "FusedElementwise"


def kept_rows(g, width):
    return g.Compress(g.input("n", width), g.input("n", dtype=bool), axis=0)


def vocoder(g):
    x = g.Unsqueeze(g.Transpose(kept_rows(g, 6)), [0])
    x = g.Conv(g.LeakyRelu(x, alpha=0.2), g.weights(5, 6, 3), pads=[2, 2])
    centered = g.Sub(x, g.ReduceMean(x, [2]))
    variance = g.ReduceMean(g.Mul(centered, centered), [2])
    x = g.Div(centered, g.Sqrt(g.Add(variance, 1e-5)))
    return g.Add(x, g.Pow(g.Sin(g.Mul(x, g.weights(5, 1))), 2.0))


def test_steps_after_a_found_size_are_fused(judge):
    g = Graph()
    y = g.Relu(g.Add(g.MatMul(kept_rows(g, 6), g.weights(6, 9)), g.weights(9)))
    y = g.Mul(g.Cos(g.Slice(y, [1], [2**62], [0])), 3.0)
    judge(g, y, f"Compress PackedMatMul {CHAIN}", [{"n": 40}, {"n": 0}, {"n": 1}])


def test_one_plan_serves_each_size_that_is_found(tmp_path):

    g = Graph()
    g.save(model := str(tmp_path / "model.onnx"), [vocoder(g)])
    ours, peer = shapeproof.InferenceSession(model), onnxruntime.InferenceSession(model)
    for kept in (30, 7, 7, 40, 2):
        feeds = g.feeds({"n": 40}) | {"x1": np.arange(40) < kept}
        np.testing.assert_allclose(ours.run(None, feeds)[0], peer.run(None, feeds)[0], atol=1e-4)


def test_tensor_that_is_never_made_must_not_be_too_large(run, tmp_path):
    g = Graph()
    x = g.Expand(kept_rows(g, 1), [2**44, 1, 1])
    y = g.Neg(g.Slice(x, [0], [1], [0]))
    g.save(model := tmp_path / "model.onnx", [y])
    feeds = g.feeds({"n": 40})
    assert run(model, feeds | {"x1": np.arange(40) < 16})[1][y].shape == (1, 16, 1)
    assert_error(run(model, feeds | {"x1": np.arange(40) < 17})[0], "too large")


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_size_is_found_in_an_element(judge, dtype):
    g = Graph()
    count = g.ReduceSum(g.Cast(g.input("n", dtype=bool), to=6 + (dtype == np.int64)), keepdims=0)
    positions = g.Range(dtype(3), count, dtype(1))
    y = g.Mul(g.Sin(g.Cast(positions, to=1)), 2.0)
    judge(g, y, f"Cast ReduceSum Range Cast {CHAIN}", [{"n": 40}, {"n": 2}])
