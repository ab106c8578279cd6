"""The command line and the Python module know the engine only through the public API."""

import re

import pytest

from tests.support.built import ROOT

PRIVATE = ("base/", "engine/", "ops/", "solver/", "../")
# For terminals and shells.
BASE = {"base/held_signals.h", "base/shell.h", "base/text.h"}


@pytest.mark.parametrize("folder", ["engine/cli/", "python/native/"])
def test_nothing_is_included_from_below_the_api(folder):
    includes = {
        (path.name, name)
        for pattern in ("*.h", "*.cc")
        for path in (ROOT / folder).rglob(pattern)
        for name in re.findall(r'#\s*include\s*["<](.*?)[">]', path.read_text())
    }
    assert any(name.startswith("shapeproof/") for _, name in includes)
    assert [
        (file, name)
        for file, name in includes
        if name.startswith(PRIVATE) and not name.startswith(folder) and name not in BASE
    ] == []
