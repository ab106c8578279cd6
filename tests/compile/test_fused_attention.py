import numpy as np
import pytest

from tests.support.fusion import Graph

ATTENTION = "FusedAttention"
SIZES = [
    {"b": 2, "q": 5, "k": 19},
    {"b": 1, "q": 1, "k": 1},
    {"b": 3, "q": 1, "k": 40},
    {"b": 1, "q": 70, "k": 130},
    {"b": 2, "q": 3, "k": 0},
    {"b": 2, "q": 0, "k": 4},
]


def heads(g, length, depth=12):
    """Three heads, split as exporters split them."""
    return g.Reshape(g.input("b", length, 3 * depth), [0, 0, 3, depth])


def scores_of(g):
    queries = g.Transpose(heads(g, "q"), perm=[0, 2, 1, 3])
    keys = g.Transpose(heads(g, "k"), perm=[0, 2, 3, 1])
    return g.MatMul(g.Mul(queries, 0.6), g.Mul(keys, 0.6))


def mixed(g, weights, width=70):
    values = g.Transpose(heads(g, "k", width), perm=[0, 2, 1, 3])
    return g.Transpose(g.MatMul(weights, values), perm=[0, 2, 1, 3])


def hide_first_row(feeds):
    mask = feeds["x2"]
    mask[..., :1, :] = False if mask.dtype == bool else -np.inf


@pytest.mark.parametrize("zeroes_nan", [False, True])
def test_added_mask_of_bool(judge, zeroes_nan):
    g = Graph()
    scores = scores_of(g)
    mask = g.Where(g.input("b", 1, "q", "k", dtype=bool), 0.0, -np.inf)
    weights = g.Softmax(g.Add(scores, mask))
    if zeroes_nan:
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    judge(g, mixed(g, weights), ATTENTION, SIZES, hide_first_row)


def test_masks_apply_in_order(judge):
    g = Graph()
    scores = g.Add(g.Div(scores_of(g), 3.0), g.input("q", "k"))
    scores = g.Where(g.input("b", 1, 1, "k", dtype=bool), scores, -1e9)
    scores = g.Where(g.input("q", 1, dtype=bool), 2.0, scores)
    judge(g, mixed(g, g.Softmax(scores), width=5), ATTENTION, SIZES, hide_first_row)


def test_mask_whose_dims_may_be_one(judge):
    g = Graph()
    weights = g.Softmax(g.Add(g.input("c", 1, 1, "m"), scores_of(g)))
    sizes = [{"b": 2, "q": 4, "k": 9, "c": c, "m": m} for c, m in [(2, 9), (1, 9), (2, 1)]]
    judge(g, mixed(g, weights), ATTENTION, sizes)


def test_reads_a_cache_of_shared_heads_in_place(judge):
    g = Graph()
    queries, new = g.input(2, 6, "q", 8), g.input(2, 2, "q", 8)
    cache = g.Concat(g.input(2, 2, "k", 8), new, axis=2)
    shared = g.Reshape(g.Expand(g.Unsqueeze(cache, [2]), [1, 1, 3, 1, 1]), [2, 6, -1, 8])
    keys = g.Transpose(g.Reshape(shared, [12, -1, 8]), perm=[0, 2, 1])
    weights = g.Softmax(g.MatMul(queries, g.Reshape(keys, [2, 6, 8, -1])))
    sizes = [{"q": 1, "k": 9}, {"q": 4, "k": 0}, {"q": 2, "k": 700}, {"q": 1, "k": 4096}]
    judge(g, [g.MatMul(weights, shared), cache], f"Concat {ATTENTION}", sizes)


@pytest.mark.parametrize("mask", [None, bool, np.float32])
@pytest.mark.parametrize("shared", [1, 3])
def test_the_attention_operator_reads_through_transposes(judge, mask, shared):
    g = Graph(opset=23)
    queries = g.Transpose(heads(g, "q"), perm=[0, 2, 1, 3])
    keys = g.Transpose(g.input("b", "k", shared, 12), perm=[0, 2, 1, 3])
    mask = mask and g.input("b", 1, "q", "k", dtype=mask)
    y = g.Attention(queries, keys, g.input("b", shared, "k", 7), mask)
    change = hide_first_row if mask else None
    judge(g, g.Transpose(y, perm=[0, 2, 1, 3]), ATTENTION, SIZES[:4], change)


@pytest.mark.parametrize(
    ("keys", "attributes"), [(3, {}), (5, {"is_causal": 1}), (5, {"softcap": 0.5})]
)
def test_leaves_the_attention_operator_its_options_and_short_masks(judge, keys, attributes):
    g = Graph(opset=24)
    x = g.input(1, 2, 5, 8)
    judge(g, g.Attention(x, x, x, g.input(5, keys), **attributes), "Attention")


def test_leaves_weights_that_are_needed_and_other_axes(judge):
    g = Graph()
    scores, values = g.MatMul(g.input(4, 8), g.input(8, 4)), g.input(4, 8)
    weights = g.Softmax(scores)
    judge(g, [g.MatMul(weights, values), weights], "MatMul Softmax MatMul")
    judge(g, [g.MatMul(weights, values), scores], "MatMul Softmax MatMul")
    judge(g, g.MatMul(g.Softmax(scores, axis=0), values), "MatMul Softmax MatMul")
    judge(g, g.MatMul(weights, values), ATTENTION)


@pytest.mark.parametrize("hidden", [None, -np.inf, np.finfo(np.float32).min, -1e4, -20.0])
@pytest.mark.parametrize("odd", [1, 3e3, np.inf])
def test_keys_that_a_mask_hides_at_the_end(judge, hidden, odd):
    """They count all the same if a row shows none, or if an operand outweighs the mask."""
    g = Graph()
    scores = scores_of(g)
    mask = g.input("b", 1, "q", "k", dtype=np.float32 if hidden else bool)
    weights = g.Softmax(g.Add(scores, mask) if hidden else g.Where(mask, scores, -1e9))

    def change(feeds):
        queries, keys = feeds["x2"].shape[2:]
        shown = np.arange(keys) <= np.arange(queries)[:, None] % 60
        shown[50:51] = False
        feeds["x2"][:] = np.where(shown, 0, hidden) if hidden else shown
        feeds["x1"][0, -1] *= odd
        feeds["x3"][-1, -1, :20] *= odd if odd == np.inf else 1

    sizes = [{"b": 3, "q": 110, "k": 130}, {"b": 1, "q": 5, "k": 40}]
    judge(g, mixed(g, weights, width=20), ATTENTION, sizes, change, tolerance=1e-3)


def rotary(g, x, cos, sin, halves):
    first, second = halves
    return g.Add(g.Mul(sin, g.Concat(g.Neg(second), first, axis=-1)), g.Mul(x, cos))


@pytest.mark.parametrize("half", [2, 8, 21])
def test_rotary_embedding(judge, half):
    g = Graph()
    x = g.Transpose(heads(g, "q", 2 * half + 3), perm=[0, 2, 1, 3])
    x = g.Slice(x, [1], [2 * half + 1], [3])
    cos, sin = g.Unsqueeze(g.input("b", "q", 2 * half), [1]), g.input("q", 2 * half)
    sliced = g.Slice(x, [0], [half], [-1]), g.Slice(x, [half], [2**63 - 1], [-1])
    split = g.Split(x, axis=-1, num_outputs=2, outputs=2)
    outputs = [rotary(g, x, cos, sin, halves) for halves in (sliced, split)]
    sizes = [{"b": 2, "q": 300}, {"b": 1, "q": 1}, {"b": 2, "q": 0}]
    judge(g, outputs, "FusedRotary FusedRotary", sizes)


def test_leaves_what_only_looks_like_a_rotation(judge):
    g = Graph()
    x, other, cos = g.input(3, 8), g.input(3, 8), g.input(8)
    first, second = g.Split(x, axis=-1, num_outputs=2, outputs=2)
    for data, halves in (other, (first, second)), (x, (second, first)), (x, (first, first)):
        steps = "StridedCopy FusedElementwise Concat FusedElementwise"
        judge(g, rotary(g, data, cos, cos, halves), steps)


def attention_on_caches(g, part=None):
    """Six heads on two, whose caches the graph returns."""

    def shared(cache, size):
        cache = g.Slice(cache, *part) if part else cache
        return g.Reshape(g.Expand(g.Unsqueeze(cache, [2]), [1, 1, 3, 1, 1]), [0, 6, -1, size])

    queries = g.input("b", 6, "q", 16)
    keys, values = (
        g.Concat(g.input("b", 2, "k", size), g.input("b", 2, "n", size), axis=-2)
        for size in (16, 21)
    )
    scores = g.MatMul(queries, g.Transpose(shared(keys, 16), perm=[0, 1, 3, 2]))
    weights = g.Softmax(g.Add(scores, g.input("q", 1)))
    return [g.MatMul(weights, shared(values, 21)), keys, values]


CACHE_SIZES = [
    dict(zip("qknb", sizes, strict=True))
    for sizes in [
        (1, 300, 2, 2),
        (1, 0, 2, 1),
        (2, 4200, 9, 3),
        (1, 900, 2, 1),
        (9, 5, 9, 2),
        (0, 3, 2, 2),
    ]
]


def compare_on_caches(judge, g, outputs, steps):
    g.save(judge.model, outputs)
    flags = ["--dim", "q=0..9", "--dim", "n=2..9"]
    for size in CACHE_SIZES:
        feeds = g.feeds(size)
        judge.compare(feeds, flags, 2e-5)
    assert " ".join(judge.steps(feeds, flags)) == steps


@pytest.mark.parametrize(
    "part", [None, ([1], [2**63 - 1], [2]), ([1, -1], [-3, 2**40], [1, 2], [-1, 1])]
)
def test_appends_to_its_caches(judge, part):
    g = Graph()
    compare_on_caches(judge, g, attention_on_caches(g, part), ATTENTION)


def test_leaves_a_cache_that_another_step_reads(judge):
    g = Graph()
    outputs = attention_on_caches(g)
    outputs.append(g.Atan(outputs[1]))
    compare_on_caches(judge, g, outputs, f"Concat Concat {ATTENTION} Atan")
