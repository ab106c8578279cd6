"""A seeded slice of NNSmith's graphs."""

import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from hashlib import sha256

import pytest

from tests.differential.campaign import over_the_limits
from tests.differential.smith.campaign import SmithCampaign, generate
from tests.support.built import PROGRAM, ROOT

GRAPHS = 25


@pytest.fixture(scope="module")
def campaign():
    driver = PROGRAM.with_name("differential_driver")
    with closing(SmithCampaign(driver, repeatable=True)) as campaign:
        yield campaign


def test_graphs_from_nnsmith(campaign):
    for seed in range(GRAPHS):
        case, fault = campaign.attempt(seed)
        assert fault is None, campaign.shrunk(case, fault)[1]
    assert list(over_the_limits(campaign.counts)) == []
    assert min(campaign.counts[f"graphs {verdict}"] for verdict in ("proved", "refuted")) > 3
    assert campaign.counts["shapes compared with NNSmith's"] >= GRAPHS


def test_a_shape_that_is_not_nnsmiths_is_caught(campaign):
    case = generate(0)
    wrong = replace(case, shapes={name: (*shape, 1) for name, shape in case.shapes.items()})
    assert campaign.trial(wrong).first_fault().kind == "other shape in NNSmith"


def digests(seeds):
    return {seed: sha256(generate(seed).text().encode()).hexdigest() for seed in seeds}


def test_a_seed_gives_the_same_graph_in_another_process_and_order():
    code = "from tests.differential.smith.test_smith import digests; print(digests([3, 2, 1]))"
    theirs = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert theirs.strip() == str(dict(reversed(digests([1, 2, 3]).items())))
