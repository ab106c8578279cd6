"""A seeded slice of the campaign on independent rows, and proof that it can find a false proof."""

from contextlib import closing

import pytest

from tests.differential.rows.campaign import RowsCampaign
from tests.differential.rows.written import WRITTEN, cases_of
from tests.support.built import PROGRAM

DRIVER = PROGRAM.with_name("differential_driver")
GRAPHS, SEEDS_FOR_A_SAMPLE = 200, 6


@pytest.fixture
def campaign():
    with closing(RowsCampaign(DRIVER)) as campaign:
        yield campaign


def test_graphs_that_move_the_rows(campaign):
    for seed in range(GRAPHS):
        assert campaign.attempt_moves(seed) is None
    assert min(campaign.counts[name] for name in ("proofs", "faults", "batches")) > GRAPHS / 2
    assert {"GatherND", "ScatterND", "NonZero", "TopK", "Tile", "Loop"} <= campaign.operators


def test_every_operator(campaign):
    for place, sample in enumerate(campaign.catalogue.samples):
        for seed in range(place * SEEDS_FOR_A_SAMPLE, (place + 1) * SEEDS_FOR_A_SAMPLE):
            assert campaign.attempt_operator(seed, sample) is None
    assert len(campaign.operators) > 150


def test_the_operators_that_samples_do_not_reach(campaign):
    for *graph, proved in WRITTEN:
        for label, case in cases_of(*graph):
            campaign.operators.clear()
            assert campaign.fault_of(case) is None
            assert bool(campaign.operators) == (label in proved), (label, case.text())


def test_a_wrong_statement_is_found_in_a_written_node(campaign):
    op = "SimplifiedLayerNormalization"
    assert campaign.engine.ask(f"misstate {op}\n".encode()) == []
    cases = (case for *graph, _ in WRITTEN if op in graph[-1] for _, case in cases_of(*graph))
    assert any(map(campaign.fault_of, cases))


@pytest.mark.parametrize(
    "op", ["Softmax", "CumSum", "LayerNormalization", "Trilu", "DynamicQuantizeLinear", "LSTM"]
)
def test_a_wrong_statement_is_found(campaign, op):
    sample = next(each for each in campaign.catalogue.samples if each.op == op)
    assert campaign.engine.ask(f"misstate {op}\n".encode()) == []
    faults = filter(None, (campaign.attempt_operator(seed, sample) for seed in range(200)))
    assert f"= {op}" in next(faults, "")
