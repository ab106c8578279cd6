"""--audit, with cvc5 and with stand-ins that lie or die. tests/prove plants faults in the proof."""

import json
import shutil
import sys

import jsonschema
import onnx
import pytest

from tests.prove.test_smt_files import LOOP, NEGATIVE_DIVISOR
from tests.support.built import ROOT
from tests.support.graphs import ints, write_model

needs_cvc5 = pytest.mark.skipif(not shutil.which("cvc5"), reason="cvc5 is not installed")

STAND_IN = """#!{python}
import os, sys, time
for line in sys.stdin:
    if line.startswith("(check-sat)"):
        {answer}
    if line.startswith("(echo "):
        print(line.strip()[6:-1], flush=True)
"""


@pytest.fixture
def model(tmp_path):
    return write_model(
        tmp_path, "float[n] x", "a = Concat<axis = 0>(x, x) y = Add(a, a)", named=True
    )


@pytest.fixture
def stand_in(tmp_path):
    """stand_in(answer) is an environment whose cvc5 runs that statement for each question."""

    def environment(answer):
        program = tmp_path / "cvc5"
        program.write_text(STAND_IN.format(python=sys.executable, answer=answer))
        program.chmod(0o755)
        return {"PATH": str(tmp_path)}

    return environment


def counts(report):
    audit = report["audit"]
    assert sum(audit.values()) == report["obligations"]["total"] > 0
    return audit["confirmed"], audit["undecided"], audit["contradicted"]


@needs_cvc5
@pytest.mark.parametrize("name", ["tiny_bert.onnx", "tiny_convnet.onnx"])
def test_the_examples_are_confirmed_and_their_reports_stay(shapeproof, examples, name):
    code, report = shapeproof.check(examples / name, "--audit")
    assert counts(report)[1:] == (0, 0)
    jsonschema.validate(report, json.loads((ROOT / "docs/report.schema.json").read_text()))
    del report["audit"]
    assert (code, report) == shapeproof.check(examples / name)


@needs_cvc5
@pytest.mark.parametrize(
    ("body", "flags"), [(LOOP, []), (NEGATIVE_DIVISOR, []), ("y = Sqrt(x)", ["--dtype=x=f16,i32"])]
)
def test_refutations_are_not_contradicted(shapeproof, tmp_path, body, flags):
    report = shapeproof.check(write_model(tmp_path, "float[n] x", body), "--audit", *flags)[1]
    confirmed, _, contradicted = counts(report)
    assert (report["verdict"], contradicted) == ("refuted", 0) and confirmed > 0


@needs_cvc5
def test_what_has_no_formula_is_undecided(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = my.Op(x)", domain="my")
    code, report = shapeproof.check(model, "--audit")
    assert (code, counts(report)) == (3, (0, 1, 0))
    assert "it has no formula" in report["notes"][-1]


@needs_cvc5
def test_names_stay_text(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", ints("s", -1, 2) + "y = Reshape(x, s)")
    proto, forged = onnx.load(model), '|\r\n(assert false)\n(echo "end of answer")\n'
    proto.graph.node[1].name = proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = forged
    onnx.save(proto, model)
    report = shapeproof.check(model, "--audit")[1]
    assert (report["verdict"], counts(report)[1:]) == ("refuted", (0, 0))


@needs_cvc5
@pytest.mark.parametrize("form", ["text", "sarif", "html"])
def test_every_format_has_the_counts(shapeproof, model, form):
    total = shapeproof.check(model)[1]["obligations"]["total"]
    models = [model] * (1 if form == "html" else 2)
    result = shapeproof("check", *models, "--audit", "--format", form)
    assert result.returncode == 0
    said = f"{total} confirmed by cvc5, 0 undecided, 0 contradicted"
    assert result.stdout.count(said) == len(models)


def test_a_missing_cvc5_is_named(shapeproof, model, tmp_path):
    env = {"PATH": str(tmp_path)}
    result = shapeproof("check", model, "--audit", env=env)
    assert (result.returncode, result.stdout) == (2, "")
    assert "needs the program cvc5 on the PATH" in result.stderr
    assert shapeproof("check", model, env=env).returncode == 0


def test_a_solver_that_agrees_with_anything_is_refused(shapeproof, model, stand_in):
    result = shapeproof("check", model, "--audit", env=stand_in("print('unsat')"))
    assert result.returncode == 2 and "cannot audit a proof" in result.stderr


@pytest.mark.parametrize(
    "answer",
    [
        "print('unknown')",
        "sys.exit(1)",
        "os.kill(os.getpid(), 9)",
        "print('unsat', flush=True); sys.exit(1)",
        "print('(error \"bad\")'); print('unsat')",
        "print('unsat\\n' * 100000)",
        "time.sleep(60)",
    ],
)
def test_a_solver_in_trouble_confirms_nothing(shapeproof, model, stand_in, answer):
    words = "--audit", "--timeout", 1, "--format", "json"
    result = shapeproof("check", model, *words, env=stand_in(answer))
    report = json.loads(result.stdout)
    assert (result.returncode, counts(report)) == (0, (0, report["obligations"]["total"], 0))
    assert "cvc5 gave" in report["notes"][-1]


def test_a_contradiction_takes_the_proof_back(shapeproof, model, stand_in):
    def printed(*words):
        result = shapeproof("check", model, *words, "--audit", env=stand_in("print('sat')"))
        assert result.returncode == 1
        return result.stdout

    report = json.loads(printed("--format", "json", "--dtype", "x=f16,f32"))
    assert counts(report) == (0, 0, report["obligations"]["total"])
    assert {report["verdict"], *(choice["verdict"] for choice in report["dtypes"])} == {"unknown"}
    assert {"a", "y"} <= {finding["node"] for finding in report["findings"]}
    assert {finding["constraint"] for finding in report["findings"]} == {"audit.contradiction"}
    text = printed()
    assert text.startswith("unknown: cvc5 contradicts") and len(text.splitlines()) <= 70
    assert "Obligations, before the audit: " in text
    assert printed(model).endswith(f"unknown  {model}\n")
    [run] = json.loads(printed("--format", "sarif"))["runs"]
    assert {result["level"] for result in run["results"]} == {"error"}
    assert "<title>unknown: " in printed("--format", "html")
