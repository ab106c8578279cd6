"""Flags as people type them are read as they are meant, or refused with the right spelling."""

import pytest

from tests.support.graphs import ints, write_model

LIMITED = ints("zero", 0) + """n = Shape(x)  table = Constant<value = float[4] {1, 2, 3, 4}>()
    part = Slice(table, zero, n, zero)  y = Add(x, part)"""  # fmt: skip


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path, "float[n] x, int64[m] ids", LIMITED)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("1 <= n <= 4", "proved"),
        ("1 <= n <= 5", "refuted"),
        ("5 > n > 1", "proved"),
        ("n >= 1 and n < 5", "proved"),
        ("n == 2 or n == 5", "refuted"),
        ("not n > 4", "proved"),
    ],
)
def test_an_assumption_means_what_it_says(shapeproof, model, text, verdict):
    assert shapeproof.check(model, "--assume", text)[1]["verdict"] == verdict


@pytest.mark.parametrize(
    ("flag", "text", "advice"),
    [
        ("--dim", "n=1-512", "n=1..512"),
        ("--dim", "n=1:512", "n=1..512"),
        ("--dim", "n=[1, 512]", "n=1..512"),
        ("--dim", "n=1 to 512", "n=1..512"),
        ("--values", "x=0...255", "x=0..255"),
        ("--values", "x=-1.5...2", "x=-1.5..2"),
        ("--values", "x=...5", "two dots"),
        ("--values", "x=-5--1", "x=-5..-1"),
        ("--values", "ids=0,255", "ids=0..255"),
        ("--values", "ids=0-n", "LOW..HIGH"),
        ("--values", "ids=0..k", "no input has a dim named 'k'"),
        ("--assume", "n = 4", "write =="),
        ("--assume", "n == 1 or 2", "n == 1 || n == 2"),
        ("--assume", "n < 5 & m < 5", "write &&"),
        ("--assume", "n <= 1,000", "without commas"),
        ("--shape", "x=1,2", "rank 1"),
        ("--shape", "x=2.5", "a size in"),
        ("--shape", "x=m + k", "no input has a dim named 'k'"),
        ("--dtype", "ids=int", "no dtype"),
    ],
)
def test_a_misspelling_is_refused_with_advice(shapeproof, model, flag, text, advice):
    result = shapeproof("check", model, flag, text)
    assert result.returncode == 2 and advice in result.stderr


def test_dtypes_go_by_their_usual_names(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = Identity(x)")
    _, report = shapeproof.check(model, "--dtype", "x=int64, Float32,fp16,bfloat16,uint8,double")
    names = [choice["inputs"]["x"] for choice in report["dtypes"]]
    assert names == ["i64", "f32", "f16", "bf16", "u8", "f64"]


def test_a_domain_file_takes_shapes(shapeproof, model):
    model.with_suffix(".domain").write_text("--shape 'x=min(m, 4)'\n")
    assert shapeproof.check(model)[1]["verdict"] == "proved"
