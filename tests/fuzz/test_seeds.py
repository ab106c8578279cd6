"""Keeps the fuzz targets and their seeds in working order."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.fuzz.seeds import SEEDS, write_seeds

DEFAULT_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "shapeproof"
PROGRAMS = Path(os.environ.get("SHAPEPROOF_BIN", DEFAULT_PROGRAM)).parent


@pytest.mark.parametrize("target", SEEDS)
def test_the_seeds_are_accepted_and_noise_is_not(tmp_path, target):
    write_seeds(target, tmp_path)
    seeds = sorted(tmp_path.iterdir())
    assert seeds
    noise = tmp_path / "noise"
    noise.write_bytes(b"\x08(")
    command = [PROGRAMS / f"{target}_fuzzer", *seeds, noise]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert [line.split(": ")[0] for line in result.stdout.splitlines()] == [str(noise)]
