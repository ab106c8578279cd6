import os
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

import shapeproof
from examples import make_models

onnxruntime.set_default_logger_severity(4)


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    make_models.write_all(folder)
    return folder


@pytest.fixture
def bert(examples):
    return examples / "tiny_bert.onnx"


@pytest.fixture
def python(tmp_path):
    """python(*words) runs a new interpreter that imports the same package as these tests."""
    env = os.environ | {"PYTHONPATH": str(Path(shapeproof.__file__).parents[1])}

    def run(*words):
        command = [sys.executable, *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, env=env, cwd=tmp_path, timeout=120
        )

    return run
