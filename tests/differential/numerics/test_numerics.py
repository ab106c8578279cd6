"""A seeded slice of the fused graphs, and proof that their oracle can find a fault."""

import json
import subprocess
from contextlib import closing

import numpy as np
import onnx
import pytest

from tests.differential.builder import Builder
from tests.differential.numerics import feeds
from tests.differential.numerics.campaign import NumericCampaign
from tests.differential.numerics.patterns import generate
from tests.support.built import PROGRAM

GRAPHS = 50
FUSED_STEPS = """ChannelsLastAveragePool ChannelsLastConv ChannelsLastMaxPool FusedAttention
    FusedElementwise FusedNorm PackedMatMul StridedCopy"""


@pytest.fixture(scope="module")
def campaign():
    with closing(NumericCampaign(PROGRAM.with_name("differential_driver"))) as campaign:
        yield campaign


def test_fused_graphs(campaign):
    for seed in range(GRAPHS):
        case, fault = campaign.attempt(seed)
        assert fault is None, campaign.shrunk(case, fault)[1]
    counts = campaign.counts
    assert counts["elements held to 1%"] > 0.75 * counts["elements"]
    assert counts["elements with no one answer in f32"] < 0.1 * counts["elements"]
    for name in ("elements held to NaN", "elements outside a poison's window"):
        assert counts[name] > 1000, name
    assert counts["feeds with an empty dim"] > GRAPHS / 2


def test_the_slice_has_every_fused_step(tmp_path):
    model, inputs, missing = tmp_path / "model.onnx", tmp_path / "x.npz", set(FUSED_STEPS.split())
    for case in map(generate, range(GRAPHS)):
        onnx.save(case.model(), model)
        noise = np.random.default_rng(0)
        np.savez(inputs, **feeds.filled(case, case.point(0), noise, feeds.ordinary))
        flags = [word for flag in case.flags() for word in f"--{flag}".split()]
        flags += ["--inputs", inputs, "--runs", "1", "--by", "node", "--format", "json"]
        timed = json.loads(subprocess.check_output([PROGRAM, "bench", model, *flags]))
        if not (missing := missing - {step["op"] for step in timed["by_node"]}):
            break
    assert not missing


def layer(g, x):
    return g.Conv(x, g.weights(4, 3, 3, 3), g.weights(4), strides=[1, 1], pads=[1] * 4)


def norm(g, x):
    centered = g.Sub(x, g.ReduceMean(x, [-1]))
    return g.Div(centered, g.Sqrt(g.ReduceMean(g.Mul(centered, centered), [-1])))


def norm_by_difference_of_squares(g, x):
    mean = g.ReduceMean(x, [-1])
    variance = g.Sub(g.ReduceMean(g.Mul(x, x), [-1]), g.Mul(mean, mean))
    return g.Div(g.Sub(x, mean), g.Sqrt(variance))


def without_nan(g, y):
    return g.Where(g.IsNaN(y), 0.0, y)


# What the graph says, what a faulty pass makes of it, and the fault.
PLANTED = {
    "nothing": (layer, layer, None),
    "lost term": (lambda g, x: g.Add(layer(g, x), 1e-4), layer, "is out of bounds"),
    "NaN": (layer, lambda g, x: g.Pow(g.Sqrt(layer(g, x)), 2.0), "makes a NaN"),
    "swallowed NaN": (layer, lambda g, x: without_nan(g, layer(g, x)), "loses a NaN"),
    "faint leak": (
        layer,
        lambda g, x: g.Add(layer(g, x), g.Mul(without_nan(g, g.ReduceMean(x)), 1e-9)),
        "reads outside its window",
    ),
    "cancellation": (norm, norm_by_difference_of_squares, "is out of bounds"),
}


def case_of(make):
    g = Builder(1, [23])
    make(g, g.input(2, 3, 9, 16))
    g.nodes[-1].output[0] = "y"
    return g.case(["y"])


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_caught(campaign, monkeypatch, name):
    sound, faulty = map(case_of, PLANTED[name][:2])
    trial, run = campaign.trial(sound), campaign.engine.run

    def run_with_faulty_passes(feed, way):
        campaign.engine.check((sound if way == "all" else faulty).model())
        return run(feed, way)

    monkeypatch.setattr(campaign.engine, "run", run_with_faulty_passes)
    kinds, wanted = {fault.kind for fault in trial.faults()}, PLANTED[name][2]
    assert f"fused run {wanted}" in kinds if wanted else not kinds
