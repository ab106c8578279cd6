"""A seeded slice of the graphs that are written as exporters write them."""

from contextlib import closing

import pytest

from tests.differential.campaign import over_the_limits
from tests.differential.exported import images, sequences
from tests.differential.exported.architectures import encoder
from tests.differential.exported.campaign import ExportedCampaign, ExportedCase
from tests.differential.exported.exporters import EXPORTERS, TorchScript
from tests.differential.exported.mutations import MUTATIONS
from tests.support.built import PROGRAM

GRAPHS = 40


@pytest.fixture(scope="module")
def campaign():
    driver = PROGRAM.with_name("differential_driver")
    with closing(ExportedCampaign(driver, repeatable=True)) as campaign:
        yield campaign


def test_exported_graphs(campaign):
    for seed in range(GRAPHS):
        case, fault = campaign.attempt(seed)
        assert fault is None, campaign.shrunk(case, fault)[1]
    assert list(over_the_limits(campaign.counts)) == []
    assert min(campaign.counts[f"graphs {verdict}"] for verdict in ("proved", "refuted")) > 5
    assert min(campaign.counts[f"runs that {end}"] for end in ("passed", "failed")) > GRAPHS


@pytest.mark.parametrize("exporter", dict.fromkeys(EXPORTERS))
def test_each_idiom_runs_at_the_sizes_that_it_was_traced_at(campaign, exporter):
    for idioms, shape in [
        (sequences.IDIOMS, (2, 5, sequences.WIDTH)),
        (images.IDIOMS, (2, images.CHANNELS, 8, 12)),
    ]:
        for seed, idiom in enumerate(idioms):
            g = exporter(seed)
            case = g.case([idiom(g, g.input(*shape))])
            outcome = campaign.engine.evaluate(case.pinned(case.feed({}, 0)))
            assert outcome.status == "ran", (idiom, outcome.text)


@pytest.mark.parametrize("mutation", dict.fromkeys(MUTATIONS))
def test_each_mutation_can_spoil_a_proof(campaign, mutation):
    def verdict(case):
        return campaign.engine.check(case.model(), case.flags()).verdict

    def spoils(seed):
        g = TorchScript(seed)
        case = g.case(encoder(g), ExportedCase)
        is_mutated = verdict(case) == "proved" and mutation(g, case, campaign.engine)
        return is_mutated and verdict(case) in ("refuted", "invalid")

    assert any(map(spoils, range(30)))
