"""Holds random ragged graphs to NumPy, and proofs of offsets to runs with every check on."""

import numpy as np
import onnx
import pytest

from tests.cli.graphs import ints, scalar
from tests.cli.ragged_graphs import RandomGraph, spoiled
from tests.cli.ragged_text import NEST, write_ragged


@pytest.mark.parametrize("seed", range(10))
def test_a_random_graph_matches_numpy(run, tmp_path, seed):
    graph, path = RandomGraph(seed), tmp_path / "model.onnx"
    onnx.save(graph.model, path)
    for checks in ("unproven", "all"):
        result, outputs = run(path, graph.feeds, "--checks", checks)
        assert result.returncode == 0, result.stderr
        assert sorted(outputs) == sorted(graph.expected)
        for name, expected in graph.expected.items():
            assert outputs[name].shape == expected.shape, name
            np.testing.assert_allclose(outputs[name], expected, 1e-3, 1e-4, err_msg=name)
    if graph.offsets or graph.indices:
        feeds, constraints = spoiled(graph)
        result, outputs = run(path, feeds)
        assert (result.returncode, outputs) == (1, None), result.stderr
        assert any(f"{constraint}: " in result.stderr for constraint in constraints), result.stderr


def random_offsets(random):
    """Nodes that make `offsets` and `size` of `lengths`, each step mostly in a right way."""

    def pick(right, *wrong):
        options = wrong if wrong and random.random() < 0.12 else right
        return options[random.integers(len(options))]

    def lengths(name):
        right = ["Identity(lengths)", "Cast<to=7>(narrow)", "Reshape(lengths, back)"]
        return f"{name} = {pick(right, 'Abs(lengths)', 'Add(lengths, one)', 'Cast<to=7>(byte)')} "

    head = pick(["zero"], "one")
    pads = pick(["front"], "behind")
    cumsum = pick(["CumSum"], "CumSum<reverse=1>", "CumSum<exclusive=1>")
    exclusive = pick(["CumSum<exclusive=1>"], "CumSum", "CumSum<exclusive=1, reverse=1>")
    offsets = [
        f"s = {cumsum}(a, axis) offsets = Concat<axis=0>({head}, s)",
        f"s = {cumsum}(a, axis) offsets = Pad(s, {pads}, {head})",
        f"s = Pad<mode={pick(['constant'], 'edge')!r}>(a, {pads}) offsets = {cumsum}(s, axis)",
        f"s = Concat<axis=0>(a, one) offsets = {exclusive}(s, axis)",
        f"s = {exclusive}(a, axis) e = ReduceSum(b) offsets = Concat<axis=0>(s, e)",
        f"s = {cumsum}(narrow, axis) w = Cast<to=7>(s) offsets = Concat<axis=0>({head}, w)",
    ]
    place = pick(["back"], "zero")
    sizes = [
        f"size = {pick(['ReduceSum'], 'ReduceMax')}(b)",
        f"size = Gather(offsets, {place})",
        f"t = {cumsum}(b, axis) size = Gather(t, {place})",
        f"t = ReduceSum(b) size = Concat<axis=0>({pick(['t, one'], 'one, t')})",
    ]
    return (
        scalar("axis", 0) + ints("zero", 0) + ints("one", 1) + ints("back", -1)
        + ints("front", 1, 0) + ints("behind", 0, 1)
        + "narrow = Cast<to=6>(lengths) byte = Cast<to=3>(lengths) " + lengths("a") + lengths("b")
        + f"{pick(offsets)} {pick(sizes)} ".replace("'", '"')
    )  # fmt: skip


def try_offsets(shapeproof, run, folder, seed):
    """Returns whether the model was proved."""
    random = np.random.default_rng(seed)
    body = random_offsets(random) + f"x = ConstantOfShape(size) y = {NEST}(x, offsets)"
    path = write_ragged(folder, "int64[n] lengths", body)
    low, high = int(random.choice([0, 0, 0, 1, -1])), int(random.choice([3, 200]))
    flags = ("--values", f"lengths={low}..{high}", "--dim", "n=1..1000")
    proved = shapeproof.check(path, *flags)[1]["verdict"] == "proved"
    feeds = {"lengths": random.permutation([low, high, *random.integers(low, high, 3)])}
    checked, _ = run(path, feeds, *flags, "--checks", "all")
    assert checked.returncode in ((0,) if proved else (0, 1)), body + checked.stderr
    assert run(path, feeds, *flags)[0].returncode == checked.returncode, body
    return proved


def test_offsets_that_are_proved_pass_every_check(shapeproof, run, tmp_path):
    assert {try_offsets(shapeproof, run, tmp_path, seed) for seed in range(16)} == {True, False}
