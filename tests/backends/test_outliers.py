"""An extreme number reaches only the outputs that the graph sends it to."""

import numpy as np
import onnxruntime
import pytest

from tests.support.fusion import Graph

NO_DATA = [-9999999.0, 3e4, np.finfo(np.float32).min, np.nan, np.inf]


@pytest.fixture
def beside_onnx_runtime(run, tmp_path):
    """Gives our result and ONNX Runtime's, for a graph, its output and the feeds."""

    def results(graph, output, feeds):
        graph.save(model := tmp_path / "model.onnx", [output])
        result, outputs = run(model, feeds, "--threads", 2)
        assert result.returncode == 0, result.stderr
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return outputs[output], onnxruntime.InferenceSession(model, options).run(None, feeds)[0]

    return results


@pytest.mark.parametrize("no_data", NO_DATA)
@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 2, 1, 0]])
def test_winograd_keeps_a_pixel_in_its_window(no_data, pads, beside_onnx_runtime):
    g = Graph()
    y = g.Conv(g.input(2, 16, 38, 41), g.weights(48, 16, 3, 3), g.weights(48), pads=pads)
    # The residual is a value of the graph's own, so the convolution adds to it in place.
    residual = g.Conv(
        g.input(2, 1, 36 + pads[0] + pads[2], 39 + pads[1] + pads[3]), g.weights(48, 1, 1, 1)
    )
    y = g.Neg(g.Add(y, residual))
    feeds = g.feeds({})
    for place in [(0, 3, 20, 20), (1, 0, 0, 0), (1, 15, 37, 40), (1, 7, 11, 30)]:
        feeds["x0"][place] = no_data
    actual, expected = beside_onnx_runtime(g, y, feeds)
    ordinary = np.abs(expected) < 30
    assert 0.97 < ordinary.mean() < 1
    np.testing.assert_allclose(actual[ordinary], expected[ordinary], atol=2e-3)
    np.testing.assert_allclose(actual[~ordinary], expected[~ordinary], rtol=1e-3)


@pytest.mark.parametrize("no_data", NO_DATA)
@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (4, 2), (5, 3), (7, 1), (9, 2)])
def test_winograd_along_a_line_keeps_a_pixel_in_its_window(
    no_data, taps, dilation, beside_onnx_runtime
):
    g = Graph()
    pads = [(taps - 1) * dilation, 0]
    y = g.Conv(
        g.input(2, 48, 901), g.weights(40, 48, taps), g.weights(40), pads=pads, dilations=[dilation]
    )
    y = g.Neg(g.Add(y, g.Conv(g.input(2, 1, 901), g.weights(40, 1, 1))))
    feeds = g.feeds({})
    # At each place of a tile, and at both ends.
    reached = np.zeros((2, 40, 901), bool)
    for place in [*range(0, 901, 101), 900]:
        feeds["x0"][1, place % 48, place] = no_data
        reached[1, :, place : place + taps * dilation : dilation] = True
    actual, expected = beside_onnx_runtime(g, y, feeds)
    np.testing.assert_allclose(actual[~reached], expected[~reached], atol=2e-4)
    rounding = abs(float(no_data)) * 2e-6 if np.isfinite(no_data) else 0
    np.testing.assert_allclose(actual[reached], expected[reached], atol=rounding)


@pytest.mark.parametrize("taps", [4, 5, 7, 11])
def test_winograd_along_a_line_keeps_a_pixel_from_a_tap_of_zero(taps, beside_onnx_runtime):
    """Such a pixel may lie in all four windows of a tile."""
    g = Graph()
    filters = g.weights(40, 48, taps)
    filters[..., 3] = 0
    y = g.Conv(g.input(1, 48, 901), filters)
    feeds, places = g.feeds({}), np.arange(20, 880, 101)
    feeds["x0"][0, 7, places] = NO_DATA[0]
    actual, expected = (each[..., places - 3] for each in beside_onnx_runtime(g, y, feeds))
    np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_winograd_weighs_channels_by_their_filters(beside_onnx_runtime):
    g = Graph()
    filters = g.weights(16, 16, 3, 3)
    filters[:, 0] *= 1e-6
    y = g.Conv(g.input(1, 16, 34, 34), filters)
    feeds = g.feeds({})
    feeds["x0"][0, 0] *= 1e6
    feeds["x0"][0, 1, 14, 14] = 1e6
    np.testing.assert_allclose(*beside_onnx_runtime(g, y, feeds), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("ignoring", [0, 37, slice(None)])
def test_an_ignored_channel_hides_no_outlier(ignoring, beside_onnx_runtime):
    g = Graph()
    filters = g.weights(48, 16, 3, 3)
    filters[ignoring, 5] = 0
    y = g.Conv(g.input(1, 16, 34, 34), filters)
    feeds = g.feeds({})
    feeds["x0"][0, 5] *= 1e13
    feeds["x0"][0, 1, 14, 14] = 1e7
    actual, expected = (each[0, ignoring] for each in beside_onnx_runtime(g, y, feeds))
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3)


def test_winograd_leaves_an_empty_region_at_zero(beside_onnx_runtime):
    g = Graph()
    y = g.Conv(g.input(1, 16, 50, 50), g.weights(16, 16, 3, 3))
    feeds = g.feeds({})
    feeds["x0"][..., 23:] = 0
    assert not beside_onnx_runtime(g, y, feeds)[0][..., 23:].any()


def test_winograd_does_not_overflow_where_the_sum_does_not(beside_onnx_runtime):
    g = Graph()
    y = g.Conv(g.input(1, 16, 18, 18), g.weights(16, 16, 3, 3) * 1e-3)
    feeds = {"x0": g.weights(1, 16, 18, 18) * np.float32(2e38)}
    feeds["x0"][:, 8:] = -feeds["x0"][:, :8]
    np.testing.assert_allclose(*beside_onnx_runtime(g, y, feeds), atol=1e31)


@pytest.mark.parametrize("size", [1e25, 1e-25])
def test_a_factor_is_not_folded_out_of_range(size, beside_onnx_runtime):
    g = Graph()
    y = g.Mul(g.MatMul(g.input(3, 5), np.abs(g.weights(5, 4)) * size), size)
    feeds = {"x0": np.full((3, 5), 1 / size, np.float32)}
    np.testing.assert_allclose(*beside_onnx_runtime(g, y, feeds), rtol=1e-5)


def test_attention_keeps_a_scale_that_prevents_overflow(beside_onnx_runtime):
    g = Graph()
    queries, keys = g.Mul(g.input(4, 8), 1e-18), g.Mul(g.input(8, 5), 1e-19)
    y = g.MatMul(g.Softmax(g.MatMul(queries, keys)), g.input(5, 3))
    feeds = g.feeds({})
    feeds["x0"] *= 1e19
    feeds["x1"] *= 1e20
    np.testing.assert_allclose(*beside_onnx_runtime(g, y, feeds), atol=1e-3)


@pytest.mark.parametrize("queries", [1, 5])
def test_a_huge_key_that_is_masked_reaches_no_output(queries, beside_onnx_runtime):
    g = Graph()
    keys = g.Transpose(g.input(3, 8))
    scores = g.MatMul(g.Mul(g.input(queries, 8), 0.125), keys)
    masked = g.Add(scores, np.float32([0, -np.inf, 0]))
    y = g.MatMul(g.Softmax(masked), g.input(3, 4))
    feeds = g.feeds({})
    feeds["x0"][1, 0], feeds["x1"][:, 0] = 3e38, 2
    ours, theirs = beside_onnx_runtime(g, y, feeds)
    assert np.isfinite(ours).all()
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing_reads_nothing_beyond_its_filter(mode, run, tmp_path):
    g = Graph()
    y = g.Resize(g.input(40, 40), None, None, [40, 18], mode=mode, antialias=1)
    g.save(model := tmp_path / "model.onnx", [y])
    # Row i has its odd element in column i.
    reached = run(model, {"x0": np.eye(40, dtype=np.float32)})[1][y] != 0
    spoilt = run(model, {"x0": np.float32(np.where(np.eye(40), np.nan, 0))})[1][y]
    np.testing.assert_array_equal(np.isnan(spoilt), reached)
