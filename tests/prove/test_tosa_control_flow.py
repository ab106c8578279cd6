"""cond_if, while_loop and variables, and the types that `annotate` writes through them."""

import pytest

from tests.support.tosa import mlir_opt, needs_mlir_opt
from tests.support.tosa_texts import ANY, BRANCH, LOOP


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.mlir"


@pytest.fixture
def check(shapeproof, model):
    def outcome(text, *words):
        """The verdict, and the constraints of its findings."""
        model.write_text(text)
        report = shapeproof.check(model, *words)[1]
        return report["verdict"], *(
            f["constraint"].removeprefix("tosa.") for f in report["findings"]
        )

    return outcome


@pytest.fixture
def annotate(shapeproof, model):
    def annotated(text, *words):
        model.write_text(text)
        result = shapeproof("annotate", model, "--output", model.with_name("out.mlir"), *words)
        assert result.returncode == 0, result.stderr
        return model.with_name("out.mlir").read_text()

    return annotated


def test_a_branch_keeps_the_dims_that_agree(check, annotate):
    assert check(BRANCH) == ("proved", "cond_if.same_shape")
    lines = annotate(BRANCH).splitlines()
    assert lines[2].endswith("(%a: tensor<64x3xf32>):")
    assert all("tensor<64x?xf32>" in lines[n] for n in (0, 4, 8, 9, 10))


def test_a_loop_keeps_the_dims_that_never_change(check, annotate):
    assert check(LOOP) == ("proved", "while_loop.same_shape")
    annotated = annotate(LOOP)
    assert ANY not in annotated and "^bb0(%i: tensor<1x1xi32>, %v: tensor<64x?xf32>)" in annotated
    assert "return %r#1 : tensor<64x?xf32>" in annotated


@needs_mlir_opt
@pytest.mark.parametrize("text", [BRANCH, LOOP, BRANCH.replace("?x?x", "*x")])
def test_mlir_opt_accepts_what_is_annotated(annotate, text):
    for form in (text, mlir_opt(text, "--mlir-print-op-generic").stdout):
        annotated = annotate(form)
        result = mlir_opt(annotated)
        assert annotated != form and result.returncode == 0, result.stderr


def test_annotating_leaves_calls_and_all_else_alone(annotate):
    text = f"""!any = {ANY}  // Kept.
func.func private @f(%a: !any) -> !any {{ return %a : !any }}
func.func @main(%x: !any) -> !any {{
  %0 = tosa.abs %x : (!any) -> !any
  %1 = call @f(%0) : (!any) -> !any
  %2 = tosa.abs %1 : (!any) -> !any
  return %2 : !any
}}"""
    lines, before = annotate(text, "--dim", "x_0=2").splitlines(), text.splitlines()
    assert [lines[n] for n in (0, 1, 4)] == [before[n] for n in (0, 1, 4)]
    assert lines[3].endswith("(tensor<2x?xf32>) -> !any") and lines[6].endswith("tensor<2x?xf32>")


def test_a_loop_counter_is_followed(check):
    assert check(LOOP.replace("dense<10>", "dense<11>"))[:2] == (
        "invalid",
        "gather.index_in_bounds",
    )


def test_a_fault_in_a_body_counts_even_if_it_never_runs(check):
    never = '%c = "tosa.const"() <{values = dense<false> : tensor<i1>}> : () -> tensor<i1>\n  %r ='
    wrong = BRANCH.replace("tosa.abs", "tosa.clz")
    assert check(wrong) == ("invalid", "clz.types")
    assert check(wrong.replace("%c: tensor<i1>, ", "").replace("%r =", never))[0] == "invalid"
    assert (
        check(LOOP.replace("dense<10>", "dense<0>").replace("tosa.add", "tosa.pow"))[0] == "invalid"
    )


def test_declared_types_bind_what_bodies_take_and_give(check):
    fixed = BRANCH.replace(ANY, "tensor<64x3xf32>").replace("%a, %a {", "%a {")
    fixed = fixed.replace("(tensor<64x3xf32>, tensor<64x3xf32>)", "(tensor<64x3xf32>)")
    assert check(fixed) == ("proved",)
    assert check(
        fixed.replace("%x: tensor<64", "%x: tensor<?").replace(">, tensor<64", ">, tensor<?")
    ) == (
        "refuted",
        "cond_if.declared_type",
    )
    narrow = BRANCH.replace(f"3xf32>) -> {ANY}", "3xf32>) -> tensor<?x3xf32>")
    narrow = narrow.replace(f"%r : {ANY}", "%r : tensor<?x3xf32>")
    assert check(narrow) == ("invalid", "cond_if.declared_type")


def test_a_check_inside_a_branch_proves_nothing_after_it(shapeproof, model):
    gather = "tosa.gather %t, %i : (tensor<1x4x2xf32>, tensor<1x1xi32>) -> tensor<1x1x2xf32>"
    text = f"""func.func @main(%c: tensor<i1>, %t: tensor<1x4x2xf32>, %i: tensor<1x1xi32>) {{
      tosa.cond_if %c {{ %a = {gather} }} else {{}}
      %b = {gather}
      return
    }}"""
    model.write_text(text)
    report = shapeproof.check(model)[1]
    assert (report["verdict"], report["obligations"]["runtime"]) == ("guarded", 2)


@pytest.mark.parametrize(
    "head",
    [
        "tosa.cond_if %c -> (tensor<2xf32>)",
        "tosa.cond_if %c : tensor<i1> -> tensor<2xf32>",
        "tosa.cond_if %c (%a = %x) : tensor<i1> (tensor<2xf32>) -> tensor<2xf32>",
    ],
)
def test_each_custom_form_of_a_branch_is_read(check, head):
    region = f"{{ tosa.yield {'%a' if '%a' in head else '%x'} : tensor<2xf32> }}"
    text = f"""func.func @main(%c: tensor<i1>, %x: tensor<2xf32>) {{
      %r = {head} {region} else {region}
      return
    }}"""
    assert check(text) == ("proved",)
    assert check(text, "--profile", "pro_fp") == ("invalid", "cond_if.target")


def nested_loops(depth):
    body = "%n0 = tosa.add %i1, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>"
    for n in range(1, depth + 1):
        start = "%one" if n == depth else f"%i{n + 1}"
        body = f"""%n{n} = tosa.while_loop (%i{n} = {start}) : (tensor<i32>) -> tensor<i32> {{
          %c = tosa.greater %end, %i{n} : (tensor<i32>, tensor<i32>) -> tensor<i1>
          tosa.yield %c : tensor<i1>
        }} do {{ ^bb0(%i{n}: tensor<i32>): {body} tosa.yield %n{n - 1} : tensor<i32> }}"""
    one = '%one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>'
    return f"func.func @main(%end: tensor<i32>) {{ {one} {body} return }}"


def test_nesting_is_a_level_limit(check):
    assert check(nested_loops(6), "--level", "8k") == ("proved",)
    assert check(nested_loops(7), "--level", "8k") == ("invalid", "while_loop.level_nesting")
    assert check(nested_loops(12)) == ("proved",)


@pytest.mark.parametrize(
    ("statement", "broken"),
    [
        ("tosa.variable @v : tensor<4xf32>", "variable.unique"),
        ("tosa.variable @w : tensor<4xi32>", "variable.types"),
        ("%r = tosa.variable_read @w : tensor<4xf32>", "variable_read.declared"),
        ("%r = tosa.variable_read @v : tensor<5xf32>", "variable_read.declared_type"),
        ("tosa.variable_write @v, %x : tensor<5xf32>", "variable_write.input"),
    ],
)
def test_variables_keep_their_types(check, statement, broken):
    text = f"""tosa.variable @v : tensor<4xf32>
    func.func @main(%x: tensor<5xf32>) {{ {statement}\n return }}"""
    assert check(text) == ("invalid", broken)
