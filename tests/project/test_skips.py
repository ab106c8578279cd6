"""CI's rule on skipped tests, held to the reports that pytest and ctest really write."""

import subprocess
import sys

import pytest

from scripts.lib import skips

REASONS = [("needs a GPU: none was found", 0), ("fish is not installed", 1)]


@pytest.mark.parametrize(("reason", "status"), REASONS)
@pytest.mark.parametrize("form", ["def test_it(): pytest.skip({!r})", "pytest.skip({!r}, **WHOLE)"])
def test_a_skip_in_pytest(tmp_path, form, reason, status):
    text = "import pytest\nWHOLE = {'allow_module_level': True}\n" + form.format(reason)
    (tmp_path / "test_it.py").write_text(text)
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=report.xml"], cwd=tmp_path)
    assert skips.main([tmp_path / "report.xml"]) == status


@pytest.mark.parametrize(
    ("properties", "reason", "status"),
    [
        *(("SKIP_REGULAR_EXPRESSION SKIPPED", *each) for each in REASONS),
        ("DISABLED TRUE", "", 1),
        ("TIMEOUT 60", "", 0),
    ],
)
def test_a_skip_in_ctest(tmp_path, properties, reason, status):
    (tmp_path / "CTestTestfile.cmake").write_text(
        f'add_test(it echo "SKIPPED {reason}")\nset_tests_properties(it PROPERTIES {properties})\n'
    )
    subprocess.run(["ctest", "--output-junit", "report.xml"], cwd=tmp_path)
    assert skips.main([tmp_path / "report.xml"]) == status
