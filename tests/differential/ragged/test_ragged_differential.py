"""A seeded slice of the ragged campaign, and proof that its oracle can find a fault."""

from contextlib import closing

import pytest

from tests.differential.ragged import oracle
from tests.differential.ragged.campaign import RaggedCampaign
from tests.support.built import PROGRAM

# The last two lean on offsets that were checked in a branch, and on sums in a wider dtype.
SEEDS = [*range(40), 132, 257]

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty slice")


@pytest.fixture(scope="module")
def campaign():
    with closing(RaggedCampaign(PROGRAM.with_name("differential_driver"))) as campaign:
        yield campaign


def test_random_ragged_graphs(campaign):
    for seed in SEEDS:
        case, fault = campaign.attempt(seed)
        assert fault is None, campaign.shrunk(case, fault)[1]
    for name in ("runs that passed", "runs that failed", "runs compared with the oracle"):
        assert campaign.counts[name] > len(SEEDS), name


def reversed_rows(node, data, offsets):
    return oracle.as_nested(node, data[::-1], offsets)


def no_rows(node, data, offsets):
    return oracle.as_nested(node, data, 0 * offsets)


@pytest.mark.parametrize(
    ("wrong", "kind"),
    [
        (reversed_rows, "other values in the oracle"),
        (no_rows, "only the oracle failed"),
    ],
)
def test_a_difference_from_the_oracle_is_caught(campaign, monkeypatch, wrong, kind):
    cases = [campaign.generate(seed) for seed in range(8)]
    monkeypatch.setitem(oracle.OWN, "AsNested", wrong)
    faults = (campaign.trial(case).first_fault() for case in cases)
    assert any(fault and fault.kind == kind for fault in faults)
