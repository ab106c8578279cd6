"""Each oracle of the campaign is shown a planted fault, and must catch it."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.differential import long_run
from tests.differential.campaign import Campaign, over_the_limits
from tests.differential.case import Case, Input
from tests.differential.differences import Site, difference
from tests.differential.engine import Finding, Outcome
from tests.differential.excuses import EXCUSES, FAILED, RAN, VALUES, excuse
from tests.differential.judge import ASIDE, UNEXPLAINED
from tests.differential.test_differential import DRIVER, sum_of_lists

NAN, INF = np.nan, np.inf


@pytest.fixture(scope="module")
def campaign():
    with closing(Campaign(DRIVER)) as campaign:
        yield campaign


@pytest.mark.parametrize(
    ("ours", "theirs", "differs"),
    [
        ([NAN, 1], [2, 1], True),
        ([INF, 1], [2, 1], True),
        ([INF, 1], [-INF, 1], True),
        ([INF, 1], [NAN, 1], True),
        ([INF, 1], [INF, 2], True),
        ([NAN, INF, 1.0001], [-NAN, INF, 1], False),
        ([INF], [3.4028e38], False),
    ],
)
def test_no_number_equals_nan_or_an_infinity(ours, theirs, differs):
    for a, b in (ours, theirs), (theirs, ours):
        assert bool(difference(np.float32(a), np.float32(b))) == differs


def site(op, kind, *warnings):
    node = onnx.helper.make_node(op, ["x"], ["y"])
    ours = Outcome("ran", outputs={"y": np.ones(1, np.float32)}, warnings=warnings)
    return Site(kind, [node], 18, {"x": np.ones(1, np.float32)}, ours, ours, Outcome("skipped"))


def test_a_warning_excuses_only_its_own_operator_and_kind(campaign):
    assert "LRN.coefficients" in excuse(site("LRN", FAILED, "LRN.coefficients"), campaign.catalogue)
    for other in (
        site("LRN", VALUES, "LRN.coefficients"),
        site("Relu", FAILED, "LRN.coefficients"),
        site("LRN", FAILED, "annotation"),
        site("NonZero", FAILED, "NonZero.rank"),
    ):
        assert excuse(other, campaign.catalogue) is None


def test_each_excuse_names_its_operators_and_its_condition():
    for each in EXCUSES:
        assert each.applies or (each.kinds == (RAN,) and r"\." in each.subjects), each.reason
        assert not replace(each, applies=None).fits(site("Relu", each.kinds[0]), "Relu"), (
            each.reason
        )


def test_too_much_set_aside_fails_the_run():
    def fails(name, count):
        return any(over_the_limits(Counter({"graphs": 10_000, name: count})))

    assert not fails(ASIDE + "a", 1500) and fails(ASIDE + "a", 1700)
    assert not fails(UNEXPLAINED + "a", 50) and fails(UNEXPLAINED + "a", 80)


def spoilt(run, ways, spoil):
    def spoiling(feed, way):
        outcome = run(feed, way)
        return spoil(outcome) if way in ways else outcome

    return spoiling


def with_nan(outcome):
    outputs = {name: np.full_like(array, NAN) for name, array in outcome.outputs.items()}
    return replace(outcome, outputs=outputs)


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (with_nan, "other values in the default run"),
        (lambda x: x if x.status == "ran" else Outcome("ran"), "default run missed a check"),
        (lambda _: Outcome("refused"), "only the default run refused"),
    ],
)
def test_a_wrong_default_run_is_caught(campaign, monkeypatch, spoil, kind):
    monkeypatch.setattr(campaign.engine, "run", spoilt(campaign.engine.run, ["default"], spoil))
    assert campaign.trial(sum_of_lists()).first_fault().kind == kind


def test_rounding_excuses_only_what_follows_from_it(campaign, monkeypatch):
    text = "g () => () { v0 = com.microsoft.BiasGelu(x, z) v2 = Log(v0) }"
    far_below = Input(np.dtype(np.float32), (3,), -6, -5, True)
    nodes, inputs = list(onnx.parser.parse_graph(text).node), {"x": far_below, "z": far_below}
    trial = campaign.trial(case := Case(0, 18, nodes, ["v2"], inputs, {}))
    assert trial.first_fault() is None
    assert any("magnifies the rounding" in name for name in trial.counts)

    def with_one(outcome):
        return replace(outcome, outputs=outcome.outputs | {"v2": np.ones(3, np.float32)})

    monkeypatch.setattr(campaign.engine, "run", spoilt(campaign.engine.run, ["default"], with_one))
    assert campaign.trial(case).first_fault().key == "other values in the default run: Log"


def test_a_kernel_that_gives_nan_in_every_run_is_caught(campaign, monkeypatch):
    engine = campaign.engine
    monkeypatch.setattr(engine, "run", spoilt(engine.run, ["default", "all"], with_nan))
    monkeypatch.setattr(
        engine, "evaluate", lambda m, evaluate=engine.evaluate: with_nan(evaluate(m))
    )
    assert campaign.trial(sum_of_lists()).first_fault().key == f"{VALUES}: Neg"


def test_an_unknown_excuses_no_check_before_it(campaign):
    def fault_with_unknown_at(node):
        trial = campaign.trial(sum_of_lists())
        trial.report = replace(
            trial.report, findings=[Finding("unknown", node, "", "")], requires=[]
        )
        return trial.first_fault()

    assert fault_with_unknown_at("n0") is None
    assert fault_with_unknown_at("n2").kind == "proved check fired"


@pytest.mark.parametrize(
    ("nodes", "kind"),
    [
        ("v2 = Identity(z)", "guard nodes pass a feed that fails"),
        ("s = Shape(x) t = Add(s, s) v2 = Reshape(x, t)", "guard nodes stop a feed that works"),
    ],
)
def test_wrong_guard_nodes_are_caught(campaign, nodes, kind):
    case = replace(sum_of_lists(), seed=3)
    assert campaign.trial(case).first_fault() is None
    wrong = replace(case, nodes=list(onnx.parser.parse_graph(f"g () => () {{ {nodes} }}").node))
    trial = campaign.trial(case)
    trial.guarded = wrong.model().SerializeToString(), True
    assert trial.first_fault().kind == kind


@pytest.mark.parametrize("answer", ["admits", "refuses"])
def test_a_wrong_contract_file_is_caught(campaign, monkeypatch, answer):
    monkeypatch.setattr(campaign.engine, "guard", lambda _: (answer, ""))
    assert campaign.trial(sum_of_lists()).first_fault().kind == f"guard library {answer}"


def test_a_long_run_resumes_and_tries_a_faulty_block_again(tmp_path):
    ledger = tmp_path / "ledger.jsonl"
    done = {"kind": "earlier", "counts": {"graphs": 3}, "faults": {}}
    lines = [
        done | {"first": 0},
        done | {"first": 3, "kind": long_run.REWIRED, "faults": {"wrong": [4]}},
    ]
    ledger.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert not long_run.summary(lines)[1]
    long_run.run(DRIVER, ledger, graphs=9, size=3, jobs=1, seconds=600)
    blocks = long_run.read(ledger)
    kinds = ["earlier", long_run.REWIRED, long_run.RANDOM]
    assert [block["kind"] for block in blocks.values()] == kinds
    printed, is_well = long_run.summary(list(blocks.values()))
    assert is_well and "        9 graphs" in printed
