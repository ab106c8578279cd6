"""Reading MLIR text, and the commands on it."""

import json

import numpy as np
import pytest

from tests.support.tosa import described, graph, mlir_opt, needs_mlir_opt
from tests.support.tosa_texts import RICH


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.mlir"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("  ", "\t").rstrip(),
        lambda text: text.replace('"IGNORE"', "IGNORE"),
        lambda text: text.replace('"IGNORE"', "#tosa.nan_mode<IGNORE>"),
        lambda text: text.replace("%n", "%größe"),
    ],
)
def test_other_spellings_read_alike(shapeproof, saved, change):
    code, report = shapeproof.check(saved(RICH))
    assert (code, report["verdict"]) == (0, "proved")
    assert [output["shape"] for output in report["outputs"]] == [["x_0", "1"], ["1", "2", "2"]]
    assert report["needs"] == {"profiles": ["pro_int", "pro_fp"], "extensions": ["variable"]}
    assert shapeproof.check(saved(change(RICH), "no_suffix")) == (code, report)


@needs_mlir_opt
@pytest.mark.parametrize("form", ["--mlir-print-op-generic", "--mlir-print-debuginfo"])
def test_what_mlir_opt_prints_is_read(shapeproof, saved, form):
    text = RICH.replace("!image =", "!old =")
    text = "!image = tensor<?x4xi8>\n" + text
    printed = mlir_opt(text, form, "--mlir-print-elementsattrs-with-hex-if-larger=1")
    assert printed.returncode == 0, printed.stderr
    assert shapeproof.check(saved(printed.stdout))[1]["verdict"] == "proved"
    beyond = printed.stdout.replace("0x0000000002000000", "0x0000000003000000")
    assert shapeproof.check(saved(beyond))[1]["verdict"] == "invalid"


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ('dense<"0x0000000002000000">', "proved"),
        ('dense<"0x03000000">', "invalid"),
        ("dense<[[0x1, -1]]>", "invalid"),
        ("dense_resource<good>", "proved"),
        ("dense_resource<bad.blob>", "invalid"),
        ("dense_resource<__elided__>", "guarded"),
    ],
)
def test_constants_are_read_in_every_form(shapeproof, saved, values, verdict):
    blobs = 'good: "0x040000000100000002000000", bad.blob: "0x040000000100000000010000"'
    text = RICH.replace("dense<[[0, 2]]>", values)
    text += f"{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}"
    assert shapeproof.check(saved(text))[1]["verdict"] == verdict


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("%a, %a", "%a, %b", "7:23", "%b is not defined"),
        ("%a, %a :", "%a, %a", "7:26", "expected ':'"),
        ("return %0 : tensor<4x", "return %0 : tensor<5x", "8:17", "tensor<4xf32> on line 7"),
        ("(%x: !image", "(%x: !imago", "10:26", "!imago is not defined"),
        ("[[0, 2]]", "[[0, 2, 1]]", "3:16", "has 3 entries, but its type says 2"),
        ("[[0, 2]]", "[[0, 4294967296]]", "3:20", "no value of i32"),
        ("%n =", "%m =", "20:5", "%m is defined twice"),
        ("tosa.pow", "arith.mulf", "7:10", "--mlir-print-op-generic"),
        (
            "%0 = tosa.pow %a, %a : (tensor<4xf32>, ",
            "%0 = call @square(%a) : (",
            "7:5",
            "calls recur",
        ),
    ],
)
def test_errors_show_their_place(shapeproof, saved, old, new, place, words):
    text = RICH.replace(old, new)
    result = shapeproof("check", saved(text))
    first, source, caret = result.stderr.splitlines()
    line, column = map(int, place.split(":"))
    assert result.returncode == 2 and f"model.mlir:{place}: " in first and words in first
    assert (source, caret) == ("  " + text.splitlines()[line - 1], " " * (column + 1) + "^")


def test_a_file_that_is_cut_short_is_an_error(shapeproof, saved):
    for length in range(RICH.index("module") + 1, RICH.index("#here = ") - 2, 37):
        assert shapeproof("check", saved(RICH[:length])).returncode == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"ML\xefR\x0dMLIR21", "convert it with: mlir-opt"),
        (RICH.encode("utf-16"), "save it as UTF-8"),
        (b"", "no function"),
        (b"module {" * 1000, "nest too deeply"),
    ],
)
def test_what_is_no_graph_says_why(shapeproof, saved, content, words):
    result = shapeproof("check", saved(content))
    assert result.returncode == 2 and words in result.stderr


def test_all_functions_are_checked_unless_one_is_picked(shapeproof, saved):
    good = graph("abs", "?xf32 -> ?xf32").replace("@main", "@good")
    model = saved(good + graph("abs", "2xi8 -> 2xi8"))
    assert shapeproof.check(model)[1]["findings"][0]["node"] == "main_%y0"
    assert shapeproof.check(model, "--function", "good", "--dim", "x0_0=2")[0] == 0
    assert "there are good, main" in shapeproof("check", model, "--function", "f").stderr
    assert "--function" in shapeproof("contract", model).stderr


def test_an_input_without_a_rank_is_unknown_until_given_one(shapeproof, saved):
    model = saved(graph("reduce_sum", "*xf32 -> *xf32 | axis=1"))
    code, report = shapeproof.check(model)
    assert code == 3 and "--rank x0=N" in report["findings"][0]["message"]
    assert [shapeproof.check(model, "--rank", f"x0={n}")[0] for n in (1, 2)] == [1, 0]
    assert "--rank x0=N" in shapeproof("contract", model).stderr


@pytest.mark.parametrize("name", ["my.op", ".Identity"])
def test_an_operation_of_another_dialect_is_unknown(shapeproof, saved, name):
    text = RICH.replace("tosa.bitwise_not %c#1", f'"{name}"(%c#1)')
    assert shapeproof.check(saved(text))[1]["verdict"] == "unknown"


def test_every_report_names_the_line(shapeproof, saved, tmp_path):
    model = saved(RICH.replace("[[0, 2]]> : tensor<1x2xi32>", "[[0, 2]]> : tensor<1x2xi16>"))
    text = shapeproof("check", model).stdout
    assert "model.mlir:13\n" in text and "in net.py:12" in text
    sarif = json.loads(shapeproof("check", model, "--format", "sarif").stdout)
    place = sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert place["region"]["startLine"] == 13
    assert "tosa.const.types" in shapeproof("check", model, "--format", "html").stdout
    model = saved(graph("add", "?xf32 4xf32 -> 4xf32"))
    shapeproof("check", model, "--counterexample", tmp_path / "x.npz", "--emit-smt", tmp_path / "s")
    assert np.load(tmp_path / "x.npz")["x0"].shape == (2,) and list((tmp_path / "s").iterdir())


def test_a_contract_has_level_limits_and_index_ranges(shapeproof, saved):
    model = saved(graph("gather", "1x?x4xf32 1x2xi32 -> 1x2x4xf32"))
    contract = json.loads(shapeproof("contract", model, "--level", "8k").stdout)
    assert contract["requires"] == ["x0_1 >= 1", "x0_1 <= 134217727"] and not contract["unchecked"]
    assert "x0_1 - 1" in json.dumps(contract)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "--inputs", "in.npz", "--output", "out.npz"], "only ONNX graphs run"),
        (["instrument", "--output", "out.onnx"], "only ONNX graphs take guard nodes"),
        (["contract", "--embed", "out.onnx"], "only ONNX graphs can embed"),
        (["check", "--profile", "int"], "the profiles are pro_int, pro_fp"),
        (["check", "--level", "4k"], "the levels are 8k, none"),
    ],
)
def test_wrong_calls_say_why(shapeproof, saved, words, said):
    result = shapeproof(words[0], saved(graph("abs", described("abs"))), *words[1:])
    assert result.returncode == 2 and said in result.stderr


def test_a_target_is_refused_for_onnx(shapeproof, bert):
    result = shapeproof("check", bert, "--level", "8k")
    assert result.returncode == 2 and "for TOSA" in result.stderr
