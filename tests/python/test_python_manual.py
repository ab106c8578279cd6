"""Runs the snippets of docs/python.md."""

import doctest
import re
import shutil
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "python.md"


def test_the_dialogues(examples, monkeypatch):
    monkeypatch.chdir(examples)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert failed == 0 and attempted == PAGE.read_text().count(">>> ")


def test_the_pytest_files(bert, python, tmp_path):
    """One of them is ONNX's own test runner, on its Gather cases."""
    shutil.copy(bert, tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "test_page.py").write_text("\n".join(["import shapeproof", *blocks]))
    result = python("-m", "pytest", "-q", "-k", "serve or gather", "test_page.py")
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 10
