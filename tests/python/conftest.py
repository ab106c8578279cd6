import os
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

import shapeproof

onnxruntime.set_default_logger_severity(4)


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
