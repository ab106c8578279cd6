"""TOSA's operators: one by one, at their limits, for dynamic shapes, and beside mlir-opt."""

import os
import random
import re

import pytest

from tests.support.tosa import (
    EXTENSIONS,
    FORM,
    PROFILES,
    RESCALE,
    complaints,
    described,
    graph,
    needs_mlir_opt,
    usual_dtypes,
)


@pytest.fixture
def check(shapeproof, tmp_path):
    def report(op, description, *words):
        model = tmp_path / "model.mlir"
        model.write_text(graph(op, description))
        return shapeproof.check(model, *words)[1]

    return report


def faults(report):
    return [f["constraint"].split(".")[-1] for f in report["findings"] if f["status"] != "warning"]


def test_every_operator_has_a_legal_form(shapeproof, tmp_path):
    listed = {name[5:] for name in shapeproof("ops").stdout.split() if name.startswith("tosa.")}
    others = "const const_shape custom cond_if while_loop variable variable_read variable_write"
    assert listed == set(FORM) | set(others.split())
    model = tmp_path / "all.mlir"
    model.write_text("".join(graph(op, described(op)).replace("@main", f"@{op}") for op in FORM))
    report = shapeproof.check(model, "--level", "8k")[1]
    assert (report["verdict"], faults(report)) == ("guarded", ["nonzero_divisor"])
    assert report["needs"] == {"profiles": PROFILES, "extensions": ["fft"]}


# Each changes the legal form in one place.
@pytest.mark.parametrize(
    ("op", "old", "new", "broken"),
    [
        ("abs", "2x3", "0x3", "not_empty"),
        ("abs", "2x3", "1x1x1x1x1x1x1", "level_rank"),
        ("abs", "2x3", "2x268435456", "level_size"),
        ("add", "2x1x", "1x", "same_rank"),
        ("add", "-> 2x3", "-> 2x4", "declared_type"),
        ("argmax", "axis=1", "axis=-1", "axis"),
        ("avg_pool2d", "[0,1,1,0]", "[0,1,2,0]", "pad"),
        ("clamp", "min_val=0", "min_val=0x7FC00000", "order"),
        ("clamp", "0:f32", "0:f16", "bounds"),
        ("concat", "2x4", "3x4", "extent"),
        ("conv2d", "6x3x2x4", "6x3x2x5", "channels"),
        ("conv2d", "1x8x6x4", "1x9x6x4", "whole_steps"),
        ("conv2d", "0:1xf32 ->", "1:1xf32 ->", "zero_point"),
        ("conv2d", "dilation=[1,2]", "dilation=[1,4097]", "level_kernel"),
        ("fft2d", "x4x", "x6x", "power_of_two"),
        ("gather", "4:", "5:", "index_in_bounds"),
        ("intdiv", " 1x3", " 0:1x3", "nonzero_divisor"),
        ("logical_left_shift", "1:", "32:", "shift"),
        ("matmul", "2x4x5", "2x3x5", "inner"),
        ("max_pool2d", "stride=[2,1]", "stride=[2,8193]", "level_stride"),
        ("mul", "0:", "1:", "shift"),
        ("rescale", "9:", "1:", "shift"),
        ("rescale", "0:1xi32 ->", "3:1xi32 ->", "zero_point"),
        ("rescale", "input_unsigned=false", "input_unsigned=true", "unsigned"),
        ("reshape", "[3,4]", "[-1,5]", "count"),
        ("resize", "[4,2,3,1]", "[4,2,257,1]", "level_scale"),
        ("resize", "[-1,0]", "[-5,0]", "offset"),
        ("scatter", "2x1x", "2x2x", "distinct"),
        ("slice", "[1,2]", "[2,2]", "in_bounds"),
        ("table", "256", "255", "table"),
        ("transpose_conv2d", "[-1,", "[-3,", "pad"),
    ],
)
def test_a_broken_constraint_is_named(check, op, old, new, broken):
    report = check(op, described(op).replace(old, new), "--level", "8k")
    assert (report["verdict"], faults(report)) == ("invalid", [broken])


def test_a_combination_in_no_row_lists_the_nearest(check):
    message = check("mul", described("mul", A="i8", B="i8", R="i16"))["findings"][0]["message"]
    assert "(i8, i8, i16); the nearest: (i8, i8, i32) with pro_int" in message
    assert faults(check("add", described("add", A="i1", B="i1", R="i1"))) == ["types"]


def test_a_row_names_what_the_target_lacks(check):
    cast = described("cast", A="bf16", R="f8E5M2")
    report = check("cast", cast, "--profile", "pro_int", "--extension", "bf16")
    assert "needs the profile pro_fp and the extension fp8e5m2," in report["findings"][0]["message"]
    assert check("cast", cast)["needs"] == {
        "profiles": ["pro_fp"],
        "extensions": ["bf16", "fp8e5m2"],
    }
    assert "needs" not in check("cast", cast, "--profile", "pro_fp", "--extension", "bf16,fp8e5m2")


def test_only_the_dynamic_extension_lets_a_constant_vary(check):
    fed = described("matmul").replace("0:1xf32 ->", "1xf32 ->")
    assert faults(check("matmul", fed, "--profile", "pro_fp")) == ["constant"]
    report = check("matmul", fed)
    assert (report["verdict"], report["needs"]["extensions"]) == ("guarded", ["dynamic"])
    assert check("matmul", fed, "--values", "x3=0")["verdict"] == "proved"
    assert check("reshape", "2x6xf32 !tosa.shape<2> -> 3x?xf32")["verdict"] == "guarded"


def test_float_attributes_are_rounded_to_their_dtype(check):
    bounds = "2x{0} -> 2x{0} | min_val=1.001:{0} max_val=1.0:{0}"
    verdicts = [check("clamp", bounds.format(dtype))["verdict"] for dtype in ("bf16", "f16", "f32")]
    assert verdicts == ["proved", "invalid", "invalid"]


def test_long_lists_of_shifts_are_read(check):
    wide = "2x99xi8 5:99xi32 {}:99xi8 7:1xi8 0:1xi16 -> 2x99xi16 | " + RESCALE
    assert [check("rescale", wide.format(n))["verdict"] for n in (62, 63)] == ["proved", "invalid"]


@pytest.mark.parametrize(
    ("op", "description", "level", "requires"),
    [
        ("abs", "?x4xf32 -> ?x4xf32", "none", []),
        ("abs", "?x64xf32 -> ?x64xf32", "8k", ["x0_0 <= 8388607"]),
        ("abs", "?x4xf32 -> 7x4xf32", "none", ["x0_0 == 7"]),
        ("reshape", "?x6xf32 [-1,4] -> ?x4xf32", "none", ["x0_0 % 2 == 0"]),
        ("slice", "?xi8 [2] [3] -> 3xi8", "8k", ["x0_0 >= 5"]),
        ("matmul", "1x2x?xi8 1x?x2xi8 0:1xi8 0:1xi8 -> 1x2x2xi32", "none", ["x0_2 == x1_1"]),
    ],
)
def test_dynamic_dims_get_a_contract(check, op, description, level, requires):
    report = check(op, description, "--level", level)
    assert (report["contract"]["requires"], report["contract"]["exact"]) == (requires, True)
    assert report["verdict"] == ("refuted" if requires else "proved")


def test_indices_are_checked_at_run_time_unless_proved(check):
    gather = described("gather").replace("4:", "")
    report = check("gather", gather)
    assert (report["verdict"], faults(report)) == ("guarded", ["index_in_bounds"])
    assert check("gather", gather, *report["contract"]["suggest"])["verdict"] == "proved"
    scatter = check("scatter", "1x5x3xf32 1x2xi32 1x2x3xf32 -> 1x5x3xf32", "--values", "x1=0..4")
    assert (scatter["verdict"], faults(scatter)) == ("guarded", ["distinct"])


DTYPES = ["i1", "i4", "i8", "i16", "i32", "i48", "f16", "bf16", "f32", "f8E4M3FN", "f8E5M2"]
# What the specification demands and mlir-opt 21 does not check, by operator.
UNCHECKED = {
    "declared_type": "pool2d|conv|matmul|mul|reverse|slice|tile|resize|cast|rescale|identity",
    "types": "shift|bitwise|clz|reduce_a|matmul|fft|variable",
    "channels": "conv",
    "bias": "depthwise",
    "batch": "matmul",
    "inner": "matmul",
    "start": "slice",
    "size": "slice",
    "in_bounds": "slice",
    "index_in_bounds": "gather|scatter",
    "shift": "shift|rescale",
    "multiplier": "rescale",
    "mode_type": "resize",
}


def variation(generator):
    op = generator.choice(list(FORM))
    if generator.random() < 0.5:
        base = generator.choice(DTYPES)
        dtypes = {
            slot: generator.choice([base, base, base, base, usual, "i32", generator.choice(DTYPES)])
            for slot, usual in usual_dtypes(op).items()
        }
        return op, described(op, **dtypes)
    text = described(op)
    number = generator.choice(list(re.finditer(r"(?<![a-z\d-])-?\d+|(?<=\dx)\d+", text)))
    is_size = text[number.end() :].startswith("x")
    step = generator.choice([1, 2, -1, 8192] if is_size else [1, -1, -2, -5, 70])
    return op, text[: number.start()] + str(int(number[0]) + step) + text[number.end() :]


@needs_mlir_opt
@pytest.mark.parametrize("seed", range(int(os.environ.get("SHAPEPROOF_TOSA_SEEDS", "4"))))
def test_variations_agree_with_mlir_opt(check, seed):
    generator = random.Random(seed)
    profiles = [PROFILES, PROFILES[:1], PROFILES, PROFILES[1:]][seed % 4]
    extensions = generator.sample(EXTENSIONS, 8)
    target = ["--profile", ",".join(profiles), "--extension", ",".join(extensions), "--level", "8k"]
    cases = [variation(generator) for _ in range(40)]
    said = complaints([graph(*case) for case in cases], profiles, extensions, "8k")
    assert None in said and any(said)
    wrong = []
    for (op, description), complaint in zip(cases, said, strict=True):
        report = check(op, description, *target)
        if report["verdict"] != "invalid":
            agrees = complaint is None and report["verdict"] in ("proved", "guarded")
        else:
            agrees = complaint or re.search(UNCHECKED.get(faults(report)[0], "$^"), op)
        if not agrees:
            wrong.append(f"{op} {description}: {report['verdict']} {faults(report)}; {complaint}")
    assert not wrong, "\n".join(wrong)
