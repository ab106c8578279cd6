"""Holds `run` to NumPy on the random ragged graphs that the tests of the GPU use too."""

import numpy as np
import onnx
import pytest

from tests.support.ragged_graphs import RandomGraph, spoiled


@pytest.mark.parametrize("seed", range(10))
def test_a_random_graph_matches_numpy(run, tmp_path, seed):
    graph, path = RandomGraph(seed), tmp_path / "model.onnx"
    onnx.save(graph.model, path)
    for checks in ("unproven", "all"):
        result, outputs = run(path, graph.feeds, "--checks", checks)
        assert result.returncode == 0, result.stderr
        assert sorted(outputs) == sorted(graph.expected)
        for name, expected in graph.expected.items():
            assert outputs[name].shape == expected.shape, name
            np.testing.assert_allclose(outputs[name], expected, 1e-3, 1e-4, err_msg=name)
    if graph.offsets or graph.indices:
        feeds, constraints = spoiled(graph)
        result, outputs = run(path, feeds)
        assert (result.returncode, outputs) == (1, None), result.stderr
        assert any(f"{constraint}: " in result.stderr for constraint in constraints), result.stderr
