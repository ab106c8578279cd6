import json
import os
import subprocess

import numpy as np
import onnxruntime
import pytest

from examples import make_models
from tests.support.built import PROGRAM
from tests.support.fusion import Judge


class Program:
    """Call it with command-line words; it gives a subprocess.CompletedProcess with text."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *words, env=None):
        result = subprocess.run(
            [self.path, *map(str, words)],
            capture_output=True,
            text=True,
            timeout=120,
            env=os.environ | (env or {}),
        )
        assert result.returncode >= 0, f"killed by signal {-result.returncode}: {result.stderr}"
        return result

    def check(self, model, *words):
        """The exit code and the JSON report of `check`."""
        result = self("check", model, *words, "--format", "json")
        assert result.returncode != 2, result.stderr
        return result.returncode, json.loads(result.stdout)


@pytest.fixture(scope="session")
def shapeproof():
    assert PROGRAM.is_file(), f"{PROGRAM} is not built; run scripts/test, or set SHAPEPROOF_BIN"
    return Program(PROGRAM)


@pytest.fixture
def run(shapeproof, tmp_path):
    """run(model, feeds, *words) gives the process and its outputs, or None if it wrote none."""

    def run_model(model, feeds, *words, env=None):
        inputs, output = tmp_path / "in.npz", tmp_path / "out.npz"
        np.savez(inputs, **feeds)
        output.unlink(missing_ok=True)
        result = shapeproof("run", model, "--inputs", inputs, "--output", output, *words, env=env)
        if not output.exists():
            return result, None
        with np.load(output) as outputs:
            return result, dict(outputs)

    return run_model


@pytest.fixture
def assert_matches_onnx_runtime(run):
    def compare(model, feeds, *words):
        result, actual = run(model, feeds, *words)
        assert result.returncode == 0, result.stderr
        session = onnxruntime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        assert sorted(actual) == sorted(names)
        for name, expected in zip(names, session.run(None, feeds), strict=True):
            np.testing.assert_allclose(actual[name], expected, rtol=0, atol=1e-4, strict=True)

    return compare


@pytest.fixture
def judge(shapeproof, run, tmp_path):
    """judge(graph, outputs, steps) holds the fused graph to the unfused one."""
    return Judge(shapeproof, run, tmp_path)


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """A folder with the example models and their inputs."""
    folder = tmp_path_factory.mktemp("examples")
    make_models.write_all(folder)
    return folder


@pytest.fixture
def bert(examples):
    return examples / "tiny_bert.onnx"
