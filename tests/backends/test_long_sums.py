"""Sums of many terms of one sign, which drift by up to 1% if they are kept in f32."""

import numpy as np
import onnxruntime
import pytest

from tests.support.fusion import Graph
from tests.support.graphs import write_model

LONG = 500_003
TENTH = float(np.float32(0.1))


def tenths(*shape):
    return np.full(shape, 0.1, np.float32)


def ones(*shape):
    return np.ones(shape, np.float32)


class Sums(Graph):
    def __init__(self):
        super().__init__(opset=23)
        self.fed = {}

    def given(self, array):
        name = self.input(*array.shape, dtype=array.dtype)
        self.fed[name] = array
        return name


def image(g, channels, height, width):
    """Tenths, with their channels last once fused."""
    return g.Conv(g.given(tenths(1, 1, height, width)), ones(channels, 1, 1, 1))


def attention(g, queries, width):
    scores = g.MatMul(g.given(ones(queries, 2)), g.Transpose(g.given(ones(LONG, 2))))
    return g.MatMul(g.Softmax(scores), g.given(tenths(LONG, width)))


def deep_attention(g):
    """The two scores are equal: one is a long sum, and the other a single term."""
    keys = np.zeros((2, 8 * LONG), np.float32)
    keys[0], keys[1, 0] = 0.1, TENTH * 8 * LONG
    scores = g.MatMul(g.given(ones(1, 8 * LONG)), g.Transpose(g.given(keys)))
    return g.MatMul(g.Softmax(g.Mul(scores, 1e-5)), g.given(np.float32([[0], [2]])))


def uneven_attention(g):
    """Each key but the first has the weight 0.1."""
    keys = np.full((1, 1, LONG, 1), np.log(0.1), np.float32)
    keys[0, 0, 0] = 0
    return g.Attention(g.given(ones(1, 1, 1, 1)), g.given(keys), g.given(ones(1, 1, LONG, 1)))


TOTAL = TENTH * LONG
# Each gives an output, and the value of all its elements.
CASES = {
    "global_pool": lambda g: (g.GlobalAveragePool(image(g, 4, 700, 715)), 0.1),
    "mean_of_wide_image": lambda g: (g.ReduceMean(image(g, 67, 3, 30001), [2, 3]), 0.1),
    "pool": lambda g: (g.AveragePool(image(g, 9, 501, 503), kernel_shape=[500, 499]), 0.1),
    "depthwise": lambda g: (
        g.Conv(image(g, 2, 1, LONG + 4), ones(2, 1, 1, LONG), group=2),
        TOTAL,
    ),
    "deep_convolution": lambda g: (
        g.Conv(g.given(tenths(1, 50000, 3, 4)), ones(2, 50000, 3, 3)),
        TENTH * 450000,
    ),
    "transposed_convolution": lambda g: (
        g.ConvTranspose(g.given(tenths(1, 1, LONG)), ones(1, 1, LONG), pads=[LONG - 1] * 2),
        TOTAL,
    ),
    "packed_product": lambda g: (g.MatMul(g.given(ones(3, LONG)), tenths(LONG, 2)), TOTAL),
    "one_row": lambda g: (g.MatMul(g.given(ones(1, 50001)), tenths(50001, 129)), TENTH * 50001),
    "product": lambda g: (
        g.MatMul(g.given(ones(1, 12 * LONG)), g.given(tenths(12 * LONG, 1))),
        12 * TOTAL,
    ),
    "attention_of_one_query": lambda g: (attention(g, 1, 9), 0.1),
    "attention_of_a_block": lambda g: (attention(g, 4, 2), 0.1),
    "attention_of_great_depth": lambda g: (deep_attention(g), 1),
    "attention_operator": lambda g: (uneven_attention(g), 1),
    "running_sum": lambda g: (g.Gather(g.CumSum(g.given(tenths(LONG)), 0), -1), TOTAL),
    "sum_of_columns": lambda g: (g.ReduceSum(g.given(tenths(LONG, 2)), [0]), TOTAL),
    "softmax": lambda g: (g.Softmax(g.given(tenths(LONG, 2)), axis=0), 1 / LONG),
    "scatter": lambda g: (
        g.ScatterElements(
            g.given(ones(1)), np.zeros(LONG, np.int64), g.given(tenths(LONG)), reduction="add"
        ),
        1 + TOTAL,
    ),
    "shrinking": lambda g: (
        g.Resize(g.given(tenths(4 * LONG, 2)), None, None, [1, 2], mode="linear", antialias=1),
        0.1,
    ),
}


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]], ids=["fused", "unfused"])
@pytest.mark.parametrize("name", CASES)
def test_sum_stays_accurate(name, flags, run, tmp_path):
    g = Sums()
    output, expected = CASES[name](g)
    g.save(model := tmp_path / "model.onnx", [output])
    result, outputs = run(model, g.fed, *flags)
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(outputs[output], expected, rtol=1e-4)


def test_product_of_packed_weights(run, tmp_path):
    blocks = 2**15
    body = f"y = com.microsoft.MatMulNBits<K = {blocks * 128}, N = 1, block_size = 128>(x, w, s)"
    inputs = f"float[1, {blocks * 128}] x, uint8[1, {blocks}, 64] w, float[{blocks}] s"
    model = write_model(tmp_path, inputs, body, domain="com.microsoft")
    codes = np.full((1, blocks, 64), 0x99, np.uint8)  # One above the zero point.
    result, outputs = run(model, {"x": tenths(1, blocks * 128), "w": codes, "s": ones(blocks)})
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(outputs["y"], TENTH * blocks * 128, rtol=1e-4)


def test_ragged_product(run, tmp_path):
    body = (
        "r = shapeproof.ragged.AsNested(x, at) p = MatMul(r, w) y, o = shapeproof.ragged.Unnest(p)"
    )
    inputs = f"float[3, {LONG}] x, int64[3] at, float[2, {LONG}, 1] w"
    model = write_model(tmp_path, inputs, body, 21, "shapeproof.ragged")
    feeds = {"x": ones(3, LONG), "at": np.array([0, 1, 3]), "w": tenths(2, LONG, 1)}
    result, outputs = run(model, feeds)
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(outputs["y"], TOTAL, rtol=1e-4)


def test_state_of_linear_attention(run, tmp_path):
    attributes = 'q_num_heads = 1, kv_num_heads = 1, update_rule = "linear"'
    body = f"y, y2 = LinearAttention<{attributes}>(q, q, v)"
    model = write_model(tmp_path, "float[1, n, 1] q, float[1, n, 1] v", body, 27)
    result, outputs = run(model, {"q": ones(1, LONG, 1), "v": tenths(1, LONG, 1)})
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(outputs["y"].ravel(), TENTH * np.arange(1, LONG + 1), rtol=1e-4)


# Equal terms would hide a stretch that is read from the wrong place.
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 9001, 131), (140, 4097, 35), (134, 65537, 17)]
)
def test_deep_product_with_its_epilogue(rows, depth, columns, run, tmp_path):
    g = Sums()
    a, b, c = g.weights(rows, depth), g.weights(depth, columns), g.weights(rows, columns)
    left, residual = g.given(a), g.given(c)
    packed = g.Tanh(g.Add(g.Add(g.MatMul(left, b), c[0]), g.Neg(residual)))
    turned = g.Gemm(g.Transpose(left), g.given(b), residual, transA=1, alpha=0.5, beta=2.0)
    g.save(model := tmp_path / "model.onnx", [packed, turned])
    result, outputs = run(model, g.fed, "--threads", 2)
    assert result.returncode == 0, result.stderr
    product = a.astype(float) @ b
    np.testing.assert_allclose(outputs[packed], np.tanh(product + c[0] - c), atol=1e-3)
    np.testing.assert_allclose(outputs[turned], 0.5 * product + 2 * c, atol=1e-3)


@pytest.mark.parametrize(
    ("channels", "filters", "attributes"),
    [
        (500, (5, 500, 3, 3), {"pads": [1, 1, 1, 1]}),
        (4100, (3, 4100, 2, 2), {"dilations": [1, 2]}),
        (35, (35, 1, 70, 61), {"group": 35, "pads": [1, 1, 0, 0]}),
        (3, (3, 1, 2, 4200), {"group": 3}),
    ],
)
def test_deep_convolution_reads_each_tap(channels, filters, attributes, run, tmp_path):
    g = Sums()
    x = g.given(g.weights(1, channels, filters[2] + 1, filters[3] + 4))
    y = g.Relu(g.Conv(x, g.weights(*filters), g.weights(filters[0]), **attributes))
    g.save(model := tmp_path / "model.onnx", [y])
    (expected,) = onnxruntime.InferenceSession(model).run(None, g.fed)
    np.testing.assert_allclose(run(model, g.fed)[1][y], expected, atol=1e-3)
