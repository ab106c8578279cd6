"""Domain files, and several models in one call."""

import json
import shutil

import numpy as np
import pytest

from tests.support.graphs import write_model

ADD = "float[batch, seq] x, float[4] bias", "y = Add(x, bias)"


def model_in(folder, name, inputs, body):
    return write_model(folder, inputs, body).rename(folder / f"{name}.onnx")


@pytest.fixture
def model(tmp_path):
    return model_in(tmp_path, "add", *ADD)


@pytest.mark.parametrize(
    "text",
    [
        b"--dim seq=4",
        b"\xef\xbb\xbf# caf\xc3\xa9\r\n\r\n  --dim seq=4..9  # it's cut\r\n--dim=seq=..4\r\n",
        b"--assume 'seq == 4' \\\n  --values x=0..1\n",
        b'--assume "`seq` < 5" --assume seq\\>3',
    ],
)
def test_a_domain_file_beside_the_model_is_read_and_named(shapeproof, model, text):
    model.with_suffix(".domain").write_bytes(text)
    result = shapeproof("check", model)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "add.domain" in result.stderr
    assert shapeproof.check(model, "--no-domain-file")[1]["verdict"] == "refuted"


def test_flags_and_the_file_both_hold_in_every_command(shapeproof, run, model, tmp_path):
    (named := tmp_path / "limits.txt").write_text("--dim batch=1..2")
    flags = "--domain-file", named, "--dim", "seq=4"
    assert shapeproof.check(model, *flags)[1]["verdict"] == "proved"
    feeds = {"x": np.ones((3, 4), np.float32), "bias": np.ones(4, np.float32)}
    result, outputs = run(model, feeds, *flags)
    assert (result.returncode, outputs) == (1, None)
    assert "limits batch to 1..2" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"\n--output elsewhere.txt", "add.domain:2: "),
        (b"seq=4", "flags such as --dim"),
        (b"--assume 'seq == 4", "add.domain:1: a quote is not closed"),
        ("--dim seq=4".encode("utf-16"), "not UTF-8"),
        (b"--dim sqe=4", "add.domain"),
    ],
)
def test_a_bad_domain_file_is_named(shapeproof, model, text, message):
    model.with_suffix(".domain").write_bytes(text)
    result = shapeproof("check", model)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("flag", "value", "meant"),
    [
        ("--dim", "sqe=4", "seq"),
        ("--dim", "batch_size=4", "batch"),
        ("--assume", "Batch < 3", "batch"),
        ("--values", "bais=0..1", "bias"),
        ("--dim", "height=4", None),
    ],
)
def test_a_mistyped_name_gets_the_nearest(shapeproof, model, flag, value, meant):
    result = shapeproof("check", model, flag, value)
    assert result.returncode == 2
    assert f"did you mean '{meant}'?" in result.stderr if meant else "mean" not in result.stderr


@pytest.fixture
def several(tmp_path, model):
    """One that is refuted, one that its domain file proves, and one with a run-time check."""
    shutil.copy(model, tmp_path / "narrow.onnx")
    (tmp_path / "narrow.domain").write_text("--dim seq=4")
    gather = model_in(tmp_path, "pick", "float[4] x, int64[n] i", "y = Gather(x, i)")
    return [model, tmp_path / "narrow.onnx", gather]


def test_several_models_exit_with_the_worst(shapeproof, several, tmp_path):
    unknown = model_in(tmp_path, "new", "float[4] x", "y = Unheard(x)")
    assert shapeproof("check", *several[1:]).returncode == 0
    assert shapeproof("check", *several[1:], "--strict").returncode == 1
    assert shapeproof("check", several[1], unknown).returncode == 3
    result = shapeproof("check", unknown, *several)
    assert result.returncode == 1
    verdicts = [line.split()[0] for line in result.stdout.splitlines()[-4:]]
    assert verdicts == ["unknown", "refuted", "proved", "guarded"]
    assert shapeproof("check", *several, "--format", "html").returncode == 2


def test_a_missing_model_does_not_stop_the_others(shapeproof, several, tmp_path):
    output = tmp_path / "report.json"
    result = shapeproof(
        "check", tmp_path / "no.onnx", *several, "--format=json", "--output", output
    )
    assert (result.returncode, result.stdout) == (2, "")
    missing, *others = json.loads(output.read_text())["models"]
    assert "no.onnx" in missing["error"]
    assert [one["report"] for one in others] == [shapeproof.check(path)[1] for path in several]


def test_several_models_make_one_sarif_run(shapeproof, several):
    (run,) = json.loads(shapeproof("check", *several, "--format", "sarif").stdout)["runs"]
    rules = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert rules == ["Add.broadcast", "Gather.index_in_bounds"]
    assert all(rules[result["ruleIndex"]] == result["ruleId"] for result in run["results"])
    assert run["results"][-1]["analysisTarget"]["uri"].endswith("pick.onnx")
    assert list(run["properties"]["verdicts"].values()) == ["refuted", "proved", "guarded"]
