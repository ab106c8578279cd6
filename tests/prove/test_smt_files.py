"""--emit-smt: other solvers, given only the files, must agree with each verdict."""

import shutil
import subprocess
from collections import Counter

import onnx
import pytest
import z3

from tests.support.graphs import ints, scalar, write_model

EXPECTED = {"proved": "unsat", "refuted": "sat", "runtime": "sat"}

LOOP = (
    scalar("zero", 0)
    + ints("rows", 10, 4)
    + """t = ConstantOfShape(rows) s = Shape(x) n = Gather(s, zero)
    y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[4] r) {
        d = Identity(c) r = Gather(t, i) }>"""
)
NEGATIVE_DIVISOR = ints("five", 5) + (
    "n = Shape(x) d = Sub(five, n) q = Div(n, d) m = Mod(n, d) s = Add(q, m) y = ConstantOfShape(s)"
)


def status_of(file):
    return file.name.split("-")[1]


def ask_z3(script):
    solver = z3.Solver()
    solver.from_string(script)
    return str(solver.check())


def without_names(file):
    """Without the comments, nor the expected answer."""
    lines = file.read_text().splitlines()
    return "\n".join(line for line in lines if not line.startswith((";", "(set-info")))


@pytest.fixture(scope="module")
def emitted(shapeproof, examples, tmp_path_factory):
    """For each model, its report and its files."""
    calls = [[model] for model in sorted(examples.glob("*.onnx"))]
    calls.append(
        [
            examples / "tiny_bert.onnx",
            *shapeproof.check(examples / "tiny_bert.onnx")[1]["contract"]["suggest"],
        ]
    )
    for body in (LOOP, NEGATIVE_DIVISOR):
        calls.append([write_model(tmp_path_factory.mktemp("model"), "float[n] x", body)])
    calls.append(
        [
            write_model(tmp_path_factory.mktemp("model"), "float[n] x", "y = Sqrt(x)"),
            "--dtype",
            "x=f16,i32",
        ]
    )
    results = []
    for call in calls:
        folder = tmp_path_factory.mktemp("smt") / "new" / "folder"
        results.append((shapeproof.check(*call, "--emit-smt", folder)[1], sorted(folder.iterdir())))
    return results


@pytest.fixture(scope="module")
def questions(emitted):
    return {(without_names(file), status_of(file)) for _, files in emitted for file in files}


def test_every_obligation_has_a_file(emitted):
    for report, files in emitted:
        counts = Counter(map(status_of, files))
        assert counts["proved"] >= report["obligations"]["proved"] > 0
        assert all(counts[s] == report["obligations"][s] for s in ("refuted", "runtime", "unknown"))


def test_z3_agrees(questions):
    assert {status for _, status in questions} == set(EXPECTED)
    for script, status in questions:
        assert ask_z3(script) == EXPECTED[status], script


@pytest.mark.skipif(not shutil.which("cvc5"), reason="cvc5 is not installed")
def test_cvc5_agrees(questions):
    scripts = sorted(questions)
    text = "\n(reset)\n".join(script for script, _ in scripts)
    words = ["cvc5", "--lang=smt2", "--incremental"]
    answers = subprocess.run(words, input=text, capture_output=True, text=True, timeout=100)
    assert answers.stdout.split() == [EXPECTED[status] for _, status in scripts], answers.stderr


def test_what_the_normal_form_decides_is_still_asked(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = Add(x, x)")
    shapeproof.check(model, "--emit-smt", tmp_path / "smt")
    [file] = (tmp_path / "smt").glob("*-proved-Add.broadcast.smt2")
    assert "(assert (not (= n!0 n!0)))" in file.read_text()


def test_names_stay_text(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", ints("s", -1, 2) + "y = Reshape(x, s)")
    proto, forged = onnx.load(model), "../|\r\n(assert false)\n"
    proto.graph.node[1].name = proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = forged
    onnx.save(proto, model)
    shapeproof.check(model, "--emit-smt", tmp_path / "smt")
    [file] = (tmp_path / "smt").glob("*-refuted-*")
    assert ask_z3(file.read_text()) == "sat"


def test_earlier_files_go_and_others_stay(shapeproof, tmp_path):
    model, folder = write_model(tmp_path, "float[n] x", "y = Relu(x)"), tmp_path / "smt"
    folder.mkdir()
    for name in ("000900-refuted-Add.broadcast.smt2", "mine.smt2"):
        (folder / name).write_text("")
    shapeproof.check(model, "--emit-smt", folder)
    assert [file.name for file in folder.iterdir() if "-proved-" not in file.name] == ["mine.smt2"]


def test_a_folder_that_cannot_be_made_is_an_error(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = Relu(x)")
    result = shapeproof("check", model, "--emit-smt", model / "smt")
    assert result.returncode == 2 and "cannot write to the folder" in result.stderr
