"""The scripts of `shapeproof completion`, in their shells."""

import shutil
import subprocess

import pytest

COMPLETIONS = [
    ("ch", ["check"]),
    ("check m.onnx --form", ["--format"]),
    ("check m.onnx --format ", ["text", "json", "sarif", "html"]),
    ("run m.onnx --device cu", ["cuda"]),
    ("check ad", []),
]


@pytest.mark.parametrize(("typed", "offers"), COMPLETIONS)
def test_bash_completion(shapeproof, typed, offers):
    words = ["shapeproof", *typed.split(" ")]
    ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shapeproof; echo "${COMPREPLY[@]}"'
    script = shapeproof("completion", "bash").stdout + ask
    assert subprocess.check_output(["bash", "-c", script, "-", *words], text=True).split() == offers


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
@pytest.mark.parametrize(("typed", "offers"), COMPLETIONS)
def test_fish_completion(shapeproof, typed, offers, tmp_path):
    script = shapeproof("completion", "fish").stdout + f"complete -C 'shapeproof {typed}'"
    lines = subprocess.check_output(["fish", "-c", script], text=True, cwd=tmp_path).splitlines()
    assert {line.split("\t")[0] for line in lines} == set(offers)
