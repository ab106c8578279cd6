"""Full disks, interrupts, a solver that gives up, and answers that repeat."""

import json
import os
import resource
import signal
import subprocess

import numpy as np
import pytest

from tests.support.caps import capped
from tests.support.control_flow_cases import CASES, PRELUDE, X
from tests.support.errors import assert_error
from tests.support.graphs import write_model
from tests.support.tosa_texts import LOOP

# OUT is the file or folder to write.
WRITERS = {
    "report": "check --format json --output OUT",
    "counterexample": "check --counterexample OUT",
    "smt": "check --emit-smt OUT",
    "run": "run --inputs INPUTS --output OUT",
    "contract": "contract --output OUT",
    "embed": "contract --embed OUT",
    "instrument": "instrument --output OUT",
    "annotate": "annotate --output OUT",
}


def words_for(call, model, output):
    command, *words = call.split()
    places = {"OUT": output, "INPUTS": model.with_suffix(".npz")}
    return [command, model, *(places.get(word, word) for word in words)]


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.mark.parametrize("ending", ["error", "signal"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_is_cut_short_leaves_what_was_there(shapeproof, bert, tmp_path, name, ending):
    """A limit on file sizes cuts it: as a full disk does, or with a signal that kills."""
    old = tmp_path / "out" / "000001-proved-Old.smt2" if name == "smt" else tmp_path / "out"
    old.parent.mkdir(exist_ok=True)
    old.write_text("from before")
    before = contents(tmp_path)
    result = capped(
        shapeproof,
        *words_for(WRITERS[name], bert, tmp_path / "out"),
        limits={resource.RLIMIT_FSIZE: 100},
        ignoring=[signal.SIGXFSZ] if ending == "error" else [],
    )
    if ending == "error":
        assert_error(result, "cannot write", "File too large")
    else:
        assert result.returncode == -signal.SIGXFSZ, result.stderr
    assert contents(tmp_path) == before


def test_a_report_that_cannot_be_printed_is_an_error(shapeproof, bert):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        result = subprocess.run([shapeproof.path, "check", bert], stdout=full, stderr=-1, text=True)
    assert result.returncode == 2
    assert "cannot write to standard output" in result.stderr


def test_too_little_memory_is_an_error_or_unknown(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[a] x, float[b] z", "y = Add(x, z)")
    needs_z3 = ["--assume", "a <= b", "--assume", "b * b != 2 * a * a + 7 * b"]
    codes = []
    for megabytes in range(40, 400, 4):
        limits = {resource.RLIMIT_AS: megabytes << 20}
        # With the least, the program does not even start.
        if codes or capped(shapeproof, "ops", limits=limits).returncode == 0:
            codes.append(capped(shapeproof, "check", model, *needs_z3, limits=limits).returncode)
        if 1 in codes:
            break
    assert codes[-1] == 1
    assert 2 in codes
    assert set(codes) <= {1, 2, 3}


# No two cubes add up to a third, so the divisor is never 0. No solver can show that.
CUBES = "".join(
    f"{x}1 = Shape({x}) {x}2 = Mul({x}1, {x}1) {x}3 = Mul({x}2, {x}1)\n" for x in ("p", "q", "r")
)
CUBES += "sum = Add(p3, q3) gap = Sub(sum, r3) y = Div(p1, gap) y2 = Add(p, r)"
SMALL = [word for dim in "abc" for word in ("--dim", f"{dim}=1..1000000")]


def test_a_deadline_in_the_middle_of_a_query_keeps_every_check(shapeproof, run, tmp_path):
    model = write_model(tmp_path, "float[a] p, float[b] q, float[c] r", CUBES)
    result = capped(shapeproof, "check", model, *SMALL, "--timeout", 0.05, "--format", "json")
    report = json.loads(result.stdout)
    assert report["verdict"] == "unknown"
    assert [finding["op"] for finding in report["findings"]] == ["Div", "Add"]
    for sizes, code in (((2, 3, 2), 0), ((2, 3, 4), 1)):
        feeds = {x: np.ones(size, np.float32) for x, size in zip("pqr", sizes, strict=True)}
        result, outputs = run(model, feeds, *SMALL, "--timeout", 0.05)
        assert (result.returncode, outputs is None) == (code, code == 1), result.stderr


# Each moves the heap's addresses about, and fills fresh memory with another byte.
HEAPS = [
    {},
    {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165", "TZ": "XYZ-9"},
    {"GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=512:glibc.malloc.mxfast=0", "LC_ALL": "C"},
]


def outputs_under_each_heap(shapeproof, tmp_path, calls):
    for number, heap in enumerate(HEAPS):
        folder = tmp_path / str(number)
        folder.mkdir()
        printed = []
        for words in calls:
            command = [shapeproof.path, *words]
            result = subprocess.run(command, capture_output=True, cwd=folder, env=os.environ | heap)
            assert result.returncode in (0, 1, 3), result.stderr
            printed.append((result.returncode, result.stdout, result.stderr))
        yield printed, contents(folder)


@pytest.mark.parametrize("name", ["tiny_bert", "tiny_convnet"])
def test_every_output_repeats(shapeproof, examples, tmp_path, name):
    model = examples / f"{name}.onnx"
    calls = [words_for(call, model, writer) for writer, call in WRITERS.items() if writer != "smt"]
    calls += [words_for(f"check --format {form}", model, "") for form in ("text", "sarif", "html")]
    first, *others = outputs_under_each_heap(shapeproof, tmp_path, calls)
    assert others == [first, first]


def test_reports_on_control_flow_repeat(shapeproof, tmp_path):
    models = [tmp_path / "loop.mlir"]
    models[0].write_text(LOOP)
    for name, (_, body) in list(CASES.items())[::4]:
        models.append(write_model(tmp_path, X, PRELUDE + body).rename(tmp_path / f"{name}.onnx"))
    calls = [["check", m, "--shapes", "--emit-smt", m.stem, "--format", "json"] for m in models]
    first, *others = outputs_under_each_heap(shapeproof, tmp_path, calls)
    assert others == [first, first]
