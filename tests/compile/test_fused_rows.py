"""Norms, activations, element-wise chains and copies."""

import numpy as np
import pytest

from tests.support.fusion import Graph

NORM, CHAIN, COPY = "FusedNorm", "FusedElementwise", "StridedCopy"
ROWS = [{"n": 5}, {"n": 0}, {"n": 700}]


def deviation(g, x, axes=(-1,)):
    return g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), list(axes)), 1e-5))


@pytest.mark.parametrize("width", [3, 8, 77])
def test_spelled_out_layer_norm_with_residual(judge, width):
    g = Graph()
    x = g.Add(g.input("n", width), g.input("n", width))
    centered = g.Sub(x, g.ReduceMean(x, [-1]))
    y = g.Mul(g.Div(centered, deviation(g, centered)), g.weights(width))
    judge(g, g.Add(y, g.weights(width)), NORM, ROWS)


def test_rms_norm_in_both_spellings(judge):
    g = Graph()
    x = g.Cast(g.input("n", 4, 6), to=1)
    judge(g, g.Mul(g.weights(6), g.Mul(x, g.Reciprocal(deviation(g, x)))), NORM, ROWS)
    judge(g, g.Mul(g.Div(1.0, deviation(g, x, (1, 2))), x), NORM, ROWS)


def test_norm_keeps_a_sum_that_is_needed(judge):
    g = Graph()
    x = g.Add(g.input("n", 4, 6), g.input("n", 4, 6))
    y = g.LayerNormalization(x, g.weights(4, 6), g.weights(4, 6), axis=1)
    judge(g, [x, y], f"{CHAIN} {NORM}", ROWS)


def test_near_misses_are_not_norms(judge):
    g = Graph()
    x = g.input(6, 6)
    judge(g, g.Div(x, deviation(g, x, (0,))), f"{CHAIN} ReduceMean {CHAIN} {CHAIN}")
    judge(g, g.Mul(g.Div(x, deviation(g, x)), g.weights(6, 1)), f"{NORM} {CHAIN}")
    centered = g.Sub(x, g.ReduceMean(x, [0]))
    judge(g, g.Div(centered, deviation(g, centered)), f"ReduceMean {CHAIN} {NORM}")


def erf_gate(g, x, divisor=2**0.5):
    return g.Add(g.Erf(g.Div(x, divisor)), 1.0)


def tanh_gate(g, inner):
    return g.Add(g.Tanh(g.Mul(inner, (2 / np.pi) ** 0.5)), 1.0)


@pytest.mark.parametrize(
    "activation",
    [
        lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x)), 0.5),
        lambda g, x: g.Mul(x, g.Mul(0.5, erf_gate(g, x))),
        lambda g, x: g.Mul(g.Mul(x, 0.5), tanh_gate(g, g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)))),
        lambda g, x: g.Gelu(x, approximate="tanh"),
        lambda g, x: g.Mul(g.Sigmoid(x), x),
        lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)),
        lambda g, x: g.Clip(x, None, 0.5),
        lambda g, x: g.Clip(x, 1.0, -1.0),
    ],
)
def test_activation_is_found(judge, activation):
    g = Graph()
    judge(g, activation(g, g.MatMul(g.input("n", 40), g.weights(40, 21))), "PackedMatMul", ROWS[:1])


def test_near_miss_is_not_gelu(judge):
    g = Graph()
    x = g.MatMul(g.input(5, 40), g.weights(40, 21))
    judge(g, g.Mul(g.Mul(x, erf_gate(g, x, 1.41)), 0.5), f"PackedMatMul {CHAIN}")


def test_chain_broadcasts_and_reads_views(judge):
    g = Graph()
    left, right = g.Split(g.input("n", 3, 10), axis=2, num_outputs=2, outputs=2)
    y = g.Mul(g.Max(g.Neg(left), g.Div(g.weights(3, 1), g.Exp(right))), g.input("m", 1, 1))
    sizes = [{"n": 60, "m": 60}, {"n": 60, "m": 1}, {"n": 0, "m": 1}]
    judge(g, g.Clip(g.Sub(1.0, y), -0.5, 2.0), f"{CHAIN} {CHAIN}", sizes)


def test_long_chain_is_cut(judge):
    g = Graph()
    y = g.input("n", 9)
    for _ in range(15):
        y = g.Add(y, g.weights(9))
    judge(g, y, f"{CHAIN} {CHAIN}", ROWS)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_moves_become_one_copy(judge, dtype):
    g = Graph()
    y = g.Transpose(g.Reshape(g.input("n", 6, 20, dtype=dtype), [0, 2, 3, 20]), perm=[3, 2, 0, 1])
    y = g.Slice(g.Reshape(y, [4, 5, 3, -1]), [-1], [0], [1], [-2])
    judge(g, g.Expand(y, [2, 1, 1, 1, 1]), COPY, [{"n": 7}, {"n": 1}])


def test_moves_that_keep_the_order_are_free(judge):
    g = Graph()
    x = g.Softmax(g.input(4, "n", 3))
    back = g.Transpose(g.Transpose(x, perm=[1, 2, 0]), perm=[2, 0, 1])
    parts = g.Split(back, axis=0, num_outputs=2, outputs=2)
    judge(g, [*parts, g.Slice("x0", [1], [3])], "Softmax", ROWS)


def test_reshape_that_cuts_across_pieces_takes_two_copies(judge):
    g = Graph()
    y = g.Reshape(g.Transpose(g.input(6, 4)), [6, 4])
    judge(g, g.Transpose(y), f"{COPY} {COPY}")


def test_check_between_fused_steps_still_refuses(judge, run):
    g = Graph()
    x, ids = g.input(3, 8), g.input(3, dtype=np.int64)
    product = g.MatMul(x, g.weights(8, 8))
    y = g.Add(product, g.Gather(g.weights(5, 8), ids))
    judge(g, y, "check Gather PackedMatMul", change=lambda feeds: feeds[ids].fill(4))
    result, outputs = run(judge.model, g.feeds({}) | {ids: np.array([0, 5, 0])})
    assert outputs is None
    assert "index_in_bounds" in result.stderr


@pytest.mark.parametrize("op", ["Sin", "Cos"])
def test_sines_are_accurate_at_any_size(run, tmp_path, op):
    g = Graph()
    y = getattr(g, op)(g.input("n"))
    g.save(model := tmp_path / "model.onnx", [y])
    sizes = np.geomspace(1e-30, 1e38, 5001)
    zeros = np.arange(17000) * np.pi / 2
    x = np.concatenate([sizes, -sizes, zeros, np.linspace(-3e4, 3e4, 50001)]).astype(np.float32)
    got = run(model, {"x0": x})[1][y]
    np.testing.assert_allclose(got, getattr(np, op.lower())(x.astype(float)), 5e-7, 1e-11)
    assert np.abs(got).max() <= 1
    assert np.isnan(run(model, {"x0": np.float32([np.inf, -np.inf, np.nan])})[1][y]).all()


def test_snake_and_leaky_relu_are_one_chain(judge):
    g = Graph()
    x = g.input(3, "n")
    snake = g.Add(x, g.Mul(g.weights(3, 1), g.Pow(g.Sin(g.Mul(g.weights(3, 1), x)), 2.0)))
    judge(g, g.LeakyRelu(snake, alpha=1.5), CHAIN, ROWS)


@pytest.mark.parametrize(
    "activation",
    [
        lambda g, x: g.FastGelu(x, domain="com.microsoft"),
        lambda g, x: g.FastGelu(x, g.weights(21), domain="com.microsoft"),
        lambda g, x: g.BiasGelu(x, g.weights(21), domain="com.microsoft"),
        lambda g, x: g.Gelu(x, domain="com.microsoft"),
        lambda g, x: g.QuickGelu(x, alpha=1.0, domain="com.microsoft"),
    ],
)
def test_activation_of_onnx_runtime_is_found(judge, activation):
    g = Graph()
    judge(g, activation(g, g.MatMul(g.input("n", 40), g.weights(40, 21))), "PackedMatMul", ROWS[:1])


@pytest.mark.parametrize("simplified", ["", "Simplified"])
def test_norm_with_a_skip(judge, simplified):
    g = Graph()
    x, skip = g.input("b", "s", 20), g.input("b", "s", 20)
    parameters = [g.weights(20) for _ in range(2 if simplified else 3)]

    def norm(data, skip, outputs):
        add = getattr(g, f"Skip{simplified}LayerNormalization")
        return add(data, skip, *parameters, outputs=outputs, domain="com.microsoft", epsilon=0.1)

    sizes = [{"b": 2, "s": 7}, {"b": 1, "s": 0}]
    normed, _, _, total = norm(g.MatMul(x, g.weights(20, 20)), skip, 4)
    g.nodes[-1].output[1:3] = "", ""
    judge(g, [normed, total], "PackedMatMul FusedNorm", sizes)
    judge(g, norm(x, g.input("s", 20), 1), "FusedElementwise FusedNorm", sizes)
    judge(g, norm(x, skip, 4), f"Skip{simplified}LayerNormalization", sizes)
