"""Whole models, compared with the CPU: on an emulated GPU, and on a real one if there is one."""

import subprocess

import pytest

from tests.backends.gpu import cases
from tests.support.built import PROGRAM


def compare(gpu, *folders):
    return subprocess.run(
        [PROGRAM.with_name(f"compare_on_{gpu}_gpu"), *folders], capture_output=True, text=True
    )


@pytest.mark.parametrize("name", cases.CASES)
def test_with_grids_emulated_on_the_host(name, tmp_path):
    result = compare("emulated", cases.write(name, tmp_path))
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_comparison_can_fail(tmp_path):
    folder = cases.write("long_sums_f32", tmp_path)
    (folder / "case.txt").write_text("tolerance 0\n")
    result = compare("emulated", folder)
    assert result.returncode == 1
    assert "fused: inputs 0: element" in result.stdout


def test_on_a_gpu(tmp_path):
    if (probe := compare("real")).returncode == 2:
        pytest.skip(f"needs a GPU: {probe.stdout.strip()}")
    result = compare("real", *(cases.write(name, tmp_path) for name in cases.CASES))
    assert result.returncode == 0, result.stdout + result.stderr
