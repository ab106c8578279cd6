"""Rare forms of nodes, which a sweep of ordinary shapes does not meet."""

import numpy as np
import pytest

from tests.formulas import holds
from tests.support.graphs import ints, scalar, write_model

X = "float[a, b] x"
EDGES = "low = Constant<value = float {0}>() high = Constant<value = float {4}>()\n"


@pytest.mark.parametrize(
    ("inputs", "nodes", "verdict", "constraints"),
    [
        (X, ints("k", 1) + "y = TopK(x, k)", "invalid", ["TopK.outputs"]),
        ("float x", ints("k") + "y = CenterCropPad(x, k)", "invalid", ["CenterCropPad.rank"]),
        (
            "float[1, 9, 2] x, float[4] w",
            scalar("step", 2) + "y = STFT(x, step, w)",
            "invalid",
            ["STFT.onesided"],
        ),
        (
            X,
            EDGES
            + scalar("none", 0)
            + scalar("n", 8)
            + "y = MelWeightMatrix(none, n, n, low, high)",
            "proved",
            [],
        ),
        (
            "float[2, 2] x",
            ints("sizes", 3, 3) + 'y = Resize<exclude_outside = 1>(x, "", "", sizes)',
            "proved",
            ["Resize.exclude_outside"],
        ),
        (
            "float[2, 2] x",
            ints("sizes", 3) + 'y = Resize<axes = [-1]>(x, "", "", sizes)',
            "proved",
            ["Resize.negative_axes"],
        ),
        (
            "float[2] x",
            's = Constant<value = float[1] {nan}>() y = Resize(x, "", s)',
            "invalid",
            ["Resize.scale_range"],
        ),
        (
            "float[1, 1, n] x, float[1, 1, 2] w",
            'y = Conv<auto_pad = "SAME_UPPER", dilations = [2]>(x, w)',
            "proved",
            ["Conv.dilated_same"],
        ),
        (
            "float[2] x",
            ints("none") + 's = Constant<value = float[1] {2}>() y = Resize(x, "", s, none)',
            "invalid",
            ["Resize.scales_or_sizes"],
        ),
    ],
)
def test_verdict(inputs, nodes, verdict, constraints, shapeproof, tmp_path):
    _, report = shapeproof.check(write_model(tmp_path, inputs, nodes))
    assert (report["verdict"], [f["constraint"] for f in report["findings"]]) == (
        verdict,
        constraints,
    )


def test_an_empty_axis_cannot_be_squeezed(shapeproof, tmp_path):
    model = write_model(tmp_path, X, ints("k", 0) + "y = Squeeze(x, k)")
    requires = shapeproof.check(model, "--dim", "a=0..2")[1]["contract"]["requires"]
    assert [holds(requires, {"a": a, "b": 1}) for a in range(3)] == [False, True, False]


def test_scattering_by_empty_tuples_updates_everything(run, tmp_path):
    inputs = "float[3] x, int64[2, 0] at, float[2, 3] new"
    model = write_model(tmp_path, inputs, 'y = ScatterND<reduction = "add">(x, at, new)')
    x, new = np.ones(3, np.float32), np.arange(6, dtype=np.float32).reshape(2, 3)
    result, outputs = run(model, {"x": x, "at": np.zeros((2, 0), np.int64), "new": new})
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(outputs["y"], x + new.sum(0))


def test_many_regions_are_all_checked(run, tmp_path):
    inputs = "float[1, 4, 8, 8] x, float[n, 5] rois"
    model = write_model(tmp_path, inputs, "y = MaxRoiPool<pooled_shape = [1, 1]>(x, rois)")
    feeds = {"x": np.ones((1, 4, 8, 8), np.float32), "rois": np.zeros((20, 5), np.float32)}
    result, outputs = run(model, feeds)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(outputs["y"], np.ones((20, 4, 1, 1)))
    feeds["rois"][-1, 0] = 1
    result, outputs = run(model, feeds)
    assert outputs is None and "MaxRoiPool.batch_in_bounds" in result.stderr


def test_a_sequence_that_one_branch_loses_is_not_taken_for_a_tensor(shapeproof, run, tmp_path):
    nodes = """xs = SequenceConstruct(x) lost = Squeeze(x, axes)
        joined = If(c) <then_branch = t () => (p) { p = SequenceInsert(xs, x) },
                        else_branch = e () => (q) { q = SequenceInsert(xs, lost) }>
        y = SequenceLength(joined)"""
    model = write_model(tmp_path, X + ", bool c, int64[1] axes", nodes)
    assert shapeproof.check(model)[1]["verdict"] == "unknown"
    feeds = {"x": np.ones((2, 1), np.float32), "c": np.array(False), "axes": np.array([1])}
    _, outputs = run(model, feeds)
    assert outputs["y"] == 2


def test_the_bounds_of_a_found_size_prove_no_requirement(shapeproof, tmp_path):
    model = write_model(tmp_path, "string[n] x", 'y = StringNormalizer<stopwords = ["a"]>(x)')
    _, report = shapeproof.check(model, "--dim", "n=0..")
    assert report["contract"]["requires"] == ["n >= 1"]
