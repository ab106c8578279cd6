"""What is known of one element of a small tensor outlasts its unknown neighbours."""

import numpy as np
import pytest

from tests.support.graphs import Oracle, floats, ints, scalar, write_model

INPUTS = "float[n] x, int64[1] fed"
LIST = ints("four", 4) + "length = Shape(x) s = Concat<axis = 0>(length, fed, four)\n"
ENDS = ints("ends", 0, -1)

# Each turns `s`, which is [n, fed, 4], into `k`. None stands for a size that is not known.
CASES = {
    "concat": ("k = Identity(s)", ["n", None, "4"]),
    "gather": (ENDS + "k = Gather(s, ends)", ["n", "4"]),
    "gather_elements": (ENDS + "k = GatherElements(s, ends)", ["n", "4"]),
    "reversed": (
        ints("back", -1) + ints("front", -9) + ints("a", 0) + "k = Slice(s, back, front, a, back)",
        ["4", None, "n"],
    ),
    "split": ("a, b, k = Split<num_outputs = 3>(s)", ["4"]),
    "casts": ("h = Cast<to = 6>(s) k = Cast<to = 7>(h)", ["n", None, "4"]),
    "floats": (
        floats("m", 2) + "f = Cast<to = 11>(s) w = Cast<to = 11>(m) g = Mul(f, w)"
        " k = Cast<to = 7>(g)",
        ["2 * n", None, "8"],
    ),
    "arithmetic": (
        ints("m", 2, 3, 5) + "p = Mul(s, m) q = Add(p, s) r = Abs(q) k = Max(r, m)",
        ["3 * n", None, "24"],
    ),
    "remainder": (ints("m", 1, 3, 3) + "k = Mod(s, m)", ["0", None, "1"]),
    "where": (
        ints("m", -1) + ints("one", 1) + "e = Equal(s, m) k = Where(e, one, s)",
        ["n", None, "4"],
    ),
    "transposed": (
        ints("two", 2)
        + ints("grid", 2, 3)
        + ints("all", -1)
        + "t = Tile(s, two) g = Reshape(t, grid) u = Transpose(g) k = Reshape(u, all)",
        ["n", "n", None, None, "4", "4"],
    ),
    "scatter": (
        ints("c", 2, 3) + ints("i", 1) + "k = ScatterElements(c, i, fed)",
        ["2", None],
    ),
    "pad": (ints("p", 1, 0) + "k = Pad(s, p)", ["0", "n", None, "4"]),
}


def known(shape):
    return [None if "`" in size else size for size in shape]


@pytest.mark.parametrize("name", CASES)
def test_known_elements_survive(shapeproof, run, tmp_path, name):
    steps, expected = CASES[name]
    model = write_model(tmp_path, INPUTS, f"{LIST} {steps} y = ConstantOfShape(k)")
    _, report = shapeproof.check(model)
    assert report["verdict"] in ("proved", "guarded")
    assert known(report["outputs"][0]["shape"]) == expected
    assert shapeproof.check(model, "--values", "fed=1..9")[1]["verdict"] == "proved"
    feeds = {"x": np.zeros(2, np.float32), "fed": np.array([3])}
    result, outputs = run(model, feeds, "--checks", "all")
    assert outputs and outputs["y"].shape == Oracle(model).run(feeds)["y"].shape, result.stderr


def test_a_known_index_fails_whatever_its_neighbours(shapeproof, tmp_path):
    body = ints("five", 5) + "i = Concat<axis = 0>(five, fed) y = Gather(x, i)"
    _, report = shapeproof.check(write_model(tmp_path, INPUTS, body))
    assert (report["verdict"], report["contract"]["requires"]) == ("refuted", ["n >= 6"])


def test_scales_that_are_partly_fed(shapeproof, run, tmp_path):
    body = floats("ones", 1, 1) + "s = Concat<axis = 0>(ones, ratio, ratio)"
    body += ' small = Resize<mode = "linear">(x, , s) y = Add(small, bias)'
    inputs = "float[b, 3, h, w] x, float[1] ratio, float[3, 1, 1] bias"
    model = write_model(tmp_path, inputs, body)
    _, report = shapeproof.check(model)
    assert report["verdict"] == "guarded"
    assert known(report["outputs"][0]["shape"]) == ["b", "3", None, None]
    assert shapeproof.check(model, "--values", "ratio=0.25..1")[1]["verdict"] == "proved"
    feeds = Oracle(model).feeds({"b": 1, "h": 10, "w": 7})
    for words in ([], ["--checks", "all"], ["--values", "ratio=0.25..1"]):
        result, outputs = run(model, feeds | {"ratio": np.float32([0.7])}, *words)
        assert outputs and outputs["y"].shape == (1, 3, 7, 4), result.stderr
    refused, _ = run(model, feeds | {"ratio": np.float32([-1])})
    assert "Resize.scale_range" in refused.stderr


def interpolated_positions(folder, side, patch, offset, to=1):
    """A table of side * side positions, scaled to the image's patches and added to them."""
    constants = ints("patch", patch) + ints("flat", 0, 0, -1) + ints("one", 1) + scalar("at", 2)
    constants += floats("offset", offset) + floats("half", 0.5) + floats("ones", 1, 1)
    body = f"""table = Shape(positions) count = Gather(table, at) area = Cast<to = 1>(count)
        root = Pow(area, half) side = Cast<to = 7>(root)
        square = Concat<axis = 0>(one, one, side, side) grid = Reshape(positions, square)
        image = Shape<start = 2>(x) patches = Div(image, patch) real = Cast<to = {to}>(patches)
        step = Cast<to = {to}>(offset) more = Add(real, step) by = Cast<to = {to}>(root)
        ratio = Div(more, by) single = Cast<to = 1>(ratio) scales = Concat<axis = 0>(ones, single)
        resized = Resize<mode = "cubic">(grid, , scales) placed = Reshape(resized, flat)
        cut = MaxPool<kernel_shape = [{patch}, {patch}], strides = [{patch}, {patch}]>(x)
        tokens = Reshape(cut, flat) y = Add(tokens, placed)"""
    inputs = f"float[1, 1, h, w] x, float[1, 1, {side * side}] positions"
    return write_model(folder, inputs, constants + body)


@pytest.mark.parametrize(("side", "patch", "to"), [(37, 14, 1), (14, 16, 1), (37, 14, 11)])
def test_a_tenth_keeps_interpolated_positions_in_step(shapeproof, run, tmp_path, side, patch, to):
    model = interpolated_positions(tmp_path, side, patch, 0.1, to)
    _, report = shapeproof.check(model, "--dim", f"h={patch}..", "--dim", f"w={patch}..")
    assert report["verdict"] == "proved"
    result, outputs = run(model, Oracle(model).feeds({"h": 100, "w": 50}), "--checks", "all")
    assert outputs, result.stderr


def test_without_the_tenth_a_rounding_loses_a_row(shapeproof, tmp_path):
    model = interpolated_positions(tmp_path, 37, 14, 0)
    _, report = shapeproof.check(model, "--dim", "h=14..4096", "--dim", "w=28")
    assert report["verdict"] == "refuted"
    oracle = Oracle(model)
    assert oracle.run(oracle.feeds(report["findings"][0]["counterexample"]["dims"])) is None
