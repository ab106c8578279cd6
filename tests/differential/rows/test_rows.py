"""A seeded slice of the campaign on independent rows, and proof that it can find a false proof."""

from contextlib import closing

import numpy as np
import pytest

from shapeproof import InferenceSession, check
from tests.differential.rows.campaign import RowsCampaign
from tests.differential.rows.written import read_written
from tests.support.built import PROGRAM
from tests.support.graphs import write_model

DRIVER = PROGRAM.with_name("differential_driver")
GRAPHS, SEEDS_FOR_A_SAMPLE, MOST_SEEDS_FOR_A_SAMPLE = 200, 6, 200
NOT_RUN = {
    # No axis of theirs is a lane, as written.txt shows.
    *("DynamicQuantizeLinear", "NonMaxSuppression", "Unique", "com.microsoft.DynamicQuantizeLSTM"),
    # Views that no ONNX model has.
    *("tensor.cast", "tosa.identity", "tosa.reshape"),
    # The driver gives only tensors, so it has a test of its own.
    "ai.onnx.ml.ZipMap",
}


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
    """Each one whose rule says how axes flow is run, in a written form or else as its sample."""
    held = set()
    for written in read_written():
        campaign.operators.clear()
        for case, is_proved in written.cases():
            batches = campaign.counts["batches"]
            assert campaign.fault_of(case) is None
            assert (campaign.counts["batches"] > batches) == is_proved, case.pruned().text()
        assert campaign.operators or written.proved == ["-"], f"all rows are alike: {written}"
        held |= campaign.operators
    wanted = campaign.catalogue.flowing - NOT_RUN
    for place, sample in enumerate(campaign.catalogue.samples):
        name = f"{sample.domain}.{sample.op}".lstrip(".")
        for turn in range(MOST_SEEDS_FOR_A_SAMPLE):
            if turn >= SEEDS_FOR_A_SAMPLE and (name in held or name not in wanted):
                break
            campaign.operators.clear()
            assert campaign.attempt_operator(place * SEEDS_FOR_A_SAMPLE + turn, sample) is None
            held |= campaign.operators & {name}
    assert not wanted - held, "add a line for each to written.txt"
    assert campaign.catalogue.flowing - held >= NOT_RUN


def test_the_maps_of_zip_map(tmp_path):
    node = "y = ai.onnx.ml.ZipMap<classlabels_int64s = [5, 7]>(x)"
    model = write_model(tmp_path, "float[batch, 2] x", node, domain="ai.onnx.ml")
    assert check(model, independent="batch").independent["batch"]
    session, x = InferenceSession(model), np.arange(6, dtype="f4").reshape(3, 2)
    alone = [session.run(None, {"x": row[None]})[0][0] for row in x]
    assert session.run(None, {"x": x})[0] == alone


@pytest.mark.parametrize(
    "op", ["SimplifiedLayerNormalization", "Conv", "ReverseSequence", "GroupNormalization"]
)
def test_a_wrong_statement_is_found_in_a_written_node(campaign, op):
    assert campaign.engine.ask(f"misstate {op}\n".encode()) == []
    cases = (case for each in read_written() if f"= {op}" in each.nodes for case, _ in each.cases())
    assert any(map(campaign.fault_of, cases))


@pytest.mark.parametrize(
    "op", ["Softmax", "CumSum", "LayerNormalization", "Trilu", "DynamicQuantizeLinear", "LSTM"]
)
def test_a_wrong_statement_is_found(campaign, op):
    sample = next(each for each in campaign.catalogue.samples if each.op == op)
    assert campaign.engine.ask(f"misstate {op}\n".encode()) == []
    faults = filter(None, (campaign.attempt_operator(seed, sample) for seed in range(200)))
    assert f"= {op}" in next(faults, "")
