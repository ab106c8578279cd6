"""Checks what is proved of a TOSA graph with `?` dims against checks of it at concrete sizes.

SHAPEPROOF_TOSA_GRAPHS says how many graphs to try.
"""

import os
import random
import re

import pytest

from tests.formulas import value_at
from tests.support.tosa import EXTENSIONS, PROFILES, mlir_opt, needs_mlir_opt
from tests.support.tosa import graph as one_operator
from tests.support.tosa_graphs import TosaGraph

SIZES = [1, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9, 16, 8193]
SEEDS = range(int(os.environ.get("SHAPEPROOF_TOSA_GRAPHS", "16")))


def conditions_met(report, sizes):
    requires = report["contract"]["requires"]
    return next((i for i, each in enumerate(requires) if not value_at(each, sizes)), len(requires))


def points(graph, report, rng):
    """Sizes that meet the contract if a search finds any, and neighbours of those."""
    best = dict.fromkeys(graph.dims, 4)

    def neighbour():
        return best | {dim: rng.choice(SIZES) for dim in rng.choices(graph.dims, k=2)}

    for _ in range(300 if graph.dims else 0):
        if conditions_met(report, other := neighbour()) >= conditions_met(report, best):
            best = other
    return [best, *(neighbour() for _ in range(3 if graph.dims else 0))]


def against_pinned(report, pinned, sizes):
    """What is wrong with the report, if anything."""
    admitted = conditions_met(report, sizes) == len(report["contract"]["requires"])
    if pinned["verdict"] == "invalid":
        return admitted and report["contract"]["exact"] and "an exact contract admits what fails"
    if pinned["verdict"] == "unknown":
        return None
    if not admitted:
        return "the contract refuses what passes"
    if report["verdict"] == "proved" and pinned["verdict"] != "proved":
        return "a check was dropped"
    for formula, size in zip(
        *(each["outputs"][0]["shape"] for each in (report, pinned)), strict=True
    ):
        if "`" not in formula + size and value_at(formula, sizes) != int(size):
            return f"{formula} is not {size}"
    return None


def against_mlir_opt(text, pinned):
    """For a graph that passes with no warning."""
    target = f"profile={','.join(PROFILES)} extension={','.join(EXTENSIONS)} level=none"
    said = mlir_opt(text, "--tosa-infer-shapes", f"--tosa-validate={target}")
    if said.returncode:
        # It holds the bias of a transpose_conv2d to the result's channels even if those are `?`.
        return "bias channels expected" not in said.stderr and said.stderr
    theirs = re.findall(r"return \S+ : tensor<(\S+)xf32>", said.stdout)[0]
    result = re.search(r"return (\S+)", said.stdout)[1]
    if cast := re.search(rf"{result} = tensor.cast \S+ : tensor<(\S+)xf32>", said.stdout):
        theirs = cast[1]
    pairs = zip(theirs.split("x"), pinned["outputs"][0]["shape"], strict=True)
    return any(a not in ("?", b) for a, b in pairs) and f"mlir-opt infers {theirs}"


@pytest.fixture
def check(shapeproof, tmp_path):
    def report(text, level):
        (tmp_path / "model.mlir").write_text(text)
        return shapeproof.check(tmp_path / "model.mlir", "--level", level, "--timeout", "1")[1]

    return report


def checked_graph(check, seed):
    """A graph, its level and its report. Few are invalid."""
    for steps in (5, 3, 2):
        graph = TosaGraph(seed, steps)
        # A limit on the product of many dims would take all the solver's time.
        level = "8k" if len(graph.dims) <= 2 else "none"
        report = check(graph.text(), level)
        if report["verdict"] != "invalid" or seed % 5 == 0:
            break
    return graph, level, report


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_at_concrete_sizes(check, seed):
    graph, level, report = checked_graph(check, seed)
    for shown in [f["counterexample"] for f in report["findings"] if "counterexample" in f][:2]:
        assert check(graph.text(shown["dims"]), level)["verdict"] == "invalid", graph.text()
    for sizes in points(graph, report, random.Random(seed)):
        pinned = check(graph.text(sizes), level)
        assert not against_pinned(report, pinned, sizes), f"{sizes}\n{graph.text()}"


@needs_mlir_opt
def test_mlir_opt_agrees_with_random_graphs_that_pass(check):
    compared = 0
    for seed in SEEDS:
        graph, level, report = checked_graph(check, seed)
        pinned = check(text := graph.text(points(graph, report, random.Random(seed))[0]), level)
        if pinned["verdict"] == "proved" and not pinned["findings"]:
            compared += 1
            assert not against_mlir_opt(text, pinned), text
    print(f"{compared} graphs compared")
    assert compared >= len(SEEDS) / 8


def test_a_false_report_is_caught(check):
    text = one_operator("reshape", "?x6xf32 [-1,4] -> ?x4xf32")
    report = check(text, "none")

    def fault(size, **lie):
        pinned = check(text.replace("?x6", f"{size}x6"), "none")
        return against_pinned(report | lie, pinned, {"x0_0": size})

    assert not fault(2) and not fault(3)
    assert "admits" in fault(3, contract={"requires": [], "exact": True})
    assert "refuses" in fault(2, contract={"requires": ["x0_0 == 4"], "exact": True})
    assert fault(2, outputs=[{"shape": ["x0_0", "4"]}]) == "x0_0 is not 3"
