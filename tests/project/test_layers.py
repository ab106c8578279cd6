"""Holds the sources to the table of layers in docs/architecture.md."""

import re
from collections import defaultdict

from tests.support.built import ROOT

TABLE = re.findall(r"(?m)^\| (`\S+/`.*?) \|", (ROOT / "docs/architecture.md").read_text())
FROM_THE_TOP = [folder for row in TABLE for folder in re.findall(r"`(\S+)`", row)]
SOURCES = {
    str(path.relative_to(ROOT)): re.findall(r'#include ["<](.*)[">]', path.read_text())
    for top in ("base", "solver", "ops", "engine", "python")
    for path in (ROOT / top).rglob("*")
    if path.suffix in (".h", ".cc", ".cu", ".cuh")
}


def depth(path):
    return FROM_THE_TOP.index(max(filter(path.startswith, FROM_THE_TOP), key=len))


def test_includes_point_down():
    edges = [(path, name) for path in SOURCES for name in SOURCES[path] if name in SOURCES]
    assert len(edges) > 1000
    assert [(path, name) for path, name in edges if depth(name) < depth(path)] == []


def test_only_the_solver_sees_z3():
    seers = {path for path in SOURCES if {"z3++.h", "z3.h", "solver/z3_terms.h"} & {*SOURCES[path]}}
    assert seers and all(path.startswith("solver/z3_") for path in seers)


def test_no_two_headers_define_one_type():
    """The linker would merge their inline members, with no word of it."""
    homes = defaultdict(list)
    for path in (path for path in SOURCES if path.endswith(".h")):
        space = None
        pattern = r"(?m)^(?:namespace (\S+) \{|(?:class|struct|enum class) (\w+) [^;\n]*\{)"
        for opened, name in re.findall(pattern, (ROOT / path).read_text()):
            space = opened or space
            homes[space, name] += [path] * bool(name)
    assert len(homes) > 200
    assert {key: paths for key, paths in homes.items() if len(set(paths)) > 1} == {}
