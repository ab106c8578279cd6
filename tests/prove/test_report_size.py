"""A report fits a screen, and its suggestions admit the model's normal use."""

import numpy as np
import pytest

from tests.support.graphs import ints, scalar, write_model

TABLE = ints("rows", 10, 2) + "table = ConstantOfShape(rows)\n"


def many_faults():
    inputs = ", ".join(f"float[n{i}] x{i}, int64[n{i}] ids{i}" for i in range(40))
    body = "".join(
        ints(f"to{i}", i + 2) + f"y{i} = Reshape(x{i}, to{i}) yy{i} = Gather(table, ids{i})\n"
        for i in range(40)
    )
    return inputs, TABLE + body


def long_formulas():
    body = (
        "s = Constant<value = float[2] {1, 0.7}>()  a = Resize(x, , s)  y = Add(a, z)  yy = Relu(a)"
    )
    return "float[1, w] x, float[1, v] z", body


def long_names():
    name = "n" * 5000
    return f"float[{name}] x{name}", ints("to", 3) + f"y{name} = Reshape(x{name}, to)"


@pytest.mark.parametrize("graph", [many_faults, long_formulas, long_names])
def test_a_report_fits_a_screen_unless_it_is_verbose(shapeproof, tmp_path, graph):
    model = write_model(tmp_path, *graph(), named=True)

    def fits(*words):
        lines = shapeproof("check", model, *words).stdout.splitlines()
        assert lines[0].startswith("refuted") and lines[2].startswith("[refuted]")
        return len(lines) <= 70 and max(map(len, lines)) <= 300

    assert fits() and not fits("--verbose")
    guards = shapeproof("instrument", model, "--output", tmp_path / "guarded.onnx").stdout
    assert max(len(line) for line in guards.splitlines() if line.startswith("guard")) <= 300


def test_what_is_left_out_is_counted(shapeproof, tmp_path):
    model = write_model(tmp_path, *many_faults())
    shown = shapeproof("check", model).stdout
    every = shapeproof("check", model, "--verbose").stdout.count("\n[")
    assert f"--verbose shows {every - shown.count(chr(10) + '[')} more" in shown
    assert "40 of Gather.index_in_bounds (runtime)" in shown


def test_a_message_quotes_no_rule(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", ints("to", -2) + "y = Reshape(x, to)")
    [finding] = shapeproof.check(model)[1]["findings"]
    assert finding["message"] == "shape[0] is -2, but must be at least -1"


def test_a_size_that_wraps_in_32_bits_is_one_fault(shapeproof, tmp_path):
    body = """n = Size(x)  narrow = Cast<to = 6>(n)  wide = Cast<to = 7>(narrow)
        to = Unsqueeze(wide, zero)  y = Reshape(x, to)"""
    model = write_model(tmp_path, "float[h, w] x", ints("zero", 0) + body)
    _, report = shapeproof.check(model)
    assert [finding["constraint"] for finding in report["findings"]] == ["Reshape.size_fits"]
    assert report["contract"]["requires"] == ["h * w <= 2147483647"]
    assert report["outputs"][0]["shape"] == ["h * w"]


def test_no_suggestion_picks_a_branch(shapeproof, run, tmp_path):
    def branch(width):
        return f"""g{width} () => (float[1, 1, ?] out{width}) {{
            out{width} = MaxPool<kernel_shape = [{width}]>(x) }}"""

    body = scalar("wide", 16000) + f"""is_wide = Equal(rate, wide)
        y = If<then_branch = {branch(8)}, else_branch = {branch(4)}>(is_wide)"""  # fmt: skip
    model = write_model(tmp_path, "float[1, 1, n] x, int64 rate", body)
    contract = shapeproof.check(model)[1]["contract"]
    assert shapeproof.check(model, *contract["suggest"])[1]["verdict"] == contract["suggest_gives"]
    for rate in 8000, 16000:
        feeds = {"x": np.ones((1, 1, 32), np.float32), "rate": np.array(rate)}
        assert run(model, feeds, *contract["suggest"])[0].returncode == 0


def test_a_suggestion_may_end_in_guarded(shapeproof, tmp_path):
    """The columns index tables of different sizes, and one range would cut the larger short."""
    body = TABLE + scalar("zero", 0) + scalar("one", 1) + ints("to", -1, 2) + """
        a = Gather<axis = 1>(ids, zero)  b = Gather<axis = 1>(ids, one)
        y1 = Gather(table, a)  y2 = Gather<axis = 1>(table, b)  y3 = Reshape(x, to)"""  # fmt: skip
    model = write_model(tmp_path, "int64[n, 2] ids, float[m] x", body)
    contract = shapeproof.check(model)[1]["contract"]
    assert (contract["suggest"], contract["suggest_gives"]) == (
        ["--assume", "m % 2 == 0"],
        "guarded",
    )
    assert "the model is guarded:" in shapeproof("check", model).stdout


def test_a_suggested_limit_leaves_a_cache_free_to_be_empty(shapeproof, tmp_path):
    body = TABLE + ints("zero", 0) + """all = Concat<axis = 0>(cache, x)  n = Shape<end = 1>(all)
        part = Slice(table, zero, n, zero)  y = Add(all, part)"""  # fmt: skip
    model = write_model(tmp_path, "float[past, 2] cache, float[1, 2] x", body)
    assert shapeproof.check(model)[1]["contract"]["suggest"] == ["--dim", "past=..9"]
