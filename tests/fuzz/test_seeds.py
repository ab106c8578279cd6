"""Keeps the fuzz targets and their seeds in working order."""

import subprocess

import pytest

from tests.fuzz.seeds import SEEDS, write_seeds
from tests.support.built import PROGRAM

PROGRAMS = PROGRAM.parent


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
