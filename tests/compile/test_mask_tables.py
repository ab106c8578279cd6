"""Masks that a graph spells out from positions, which attention reads from small tables."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from shapeproof import InferenceSession, cost
from tests.support.fusion import Graph

LOWEST = float(np.finfo(np.float32).min)
F32, BOOL = TensorProto.FLOAT, TensorProto.BOOL
END = 2**63 - 1
LONG = 4096


class Step(Graph):
    """A decoder's step: `q` queries after `p` tokens, with a padding mask of `t` flags."""

    def __init__(self, by_operator=False):
        super().__init__(opset=23)
        self.by_operator = by_operator
        self.queries, self.past = self.input("b", 4, "q", 8), self.input("b", 2, "p", 8)
        self.flags = self.input("b", "t", dtype=np.int64)
        self.q, self.p, self.t = (
            self.Gather(self.Shape(x), axis)
            for x, axis in [(self.queries, 2), (self.past, 2), (self.flags, 1)]
        )
        self.k = self.Add(self.p, self.q)

    def count(self, end, *axes, start=0):
        line = self.Range(start, end, 1)
        return self.Unsqueeze(line, list(axes)) if axes else line

    def shape(self, *dims):
        return self.Concat(*(self.Unsqueeze(dim, [0]) for dim in dims), axis=0)

    def full(self, number, *dims):
        value = numpy_helper.from_array(np.array([number], type(number)))
        return self.ConstantOfShape(self.shape(*dims), value=value)

    def padding(self, to):
        # The operator does not broadcast a mask along the keys.
        flags = (
            self.Gather(self.flags, self.count(self.k), axis=1) if self.by_operator else self.flags
        )
        return self.Cast(self.Unsqueeze(flags, [1, 2]), to=to)

    def attend(self, mask):
        cache = self.Concat(self.past, self.Slice(self.queries, [0], [2], [1]), axis=2)
        if self.by_operator:
            return self.Attention(self.queries, cache, cache, mask)
        cache = self.Reshape(self.Expand(self.Unsqueeze(cache, [2]), [2, 1, 1]), [0, 4, -1, 8])
        scores = self.MatMul(self.queries, self.Transpose(cache, perm=[0, 1, 3, 2]))
        return self.MatMul(self.Softmax(self.Add(scores, mask)), cache)


def shown_by_positions(g):
    shown = g.LessOrEqual(g.count(g.k, 0, 1, 2), g.Add(g.count(g.q, 0, 1, 3), g.p))
    return g.And(g.And(True, shown), g.padding(BOOL))


def compared(g):
    return g.Where(shown_by_positions(g), 0.0, -np.inf)


def sliding_window(g):
    recent = g.Greater(g.count(g.k), g.Sub(g.count(g.k, 1, start=g.p), 16))
    return g.Where(g.And(recent, shown_by_positions(g)), 0.0, LOWEST)


def every_query(g):
    shown = g.And(g.GreaterOrEqual(g.count(g.q, 0, 1, 3), 0), g.padding(BOOL))
    return g.Where(shown, 0.0, LOWEST)


def expanded_padding(g):
    hidden = g.Sub(1.0, g.Expand(g.padding(F32), g.shape(g.q, g.t)))
    return g.Where(g.Cast(hidden, to=BOOL), LOWEST, hidden)


def joined_to_the_past(g):
    line = g.count(g.q)
    earlier = g.Less(line, g.Reshape(g.Add(line, 1), [-1, 1]))
    square = g.Where(earlier, 0.0, g.full(np.float32(LOWEST), g.q, g.q))
    causal = g.Concat(g.full(np.float32(0), g.q, g.p), square, axis=-1)
    return g.Add(g.Unsqueeze(causal, [0, 1]), expanded_padding(g))


def triangle(g):
    later = g.Cast(g.Greater(g.count(g.t), g.count(g.k, 1, start=g.p)), to=F32)
    causal = g.Mul(g.Trilu(g.full(np.float32(LOWEST), g.q, g.t), 1), later)
    return g.Where(g.Equal(g.Add(causal, g.padding(F32)), 0.0), LOWEST, causal)


def assigned(g):
    mask = triangle(g)
    b = g.Gather(g.Shape(mask), 0)
    lines = [g.count(b, 1, 2, 3), [[[0]]], g.count(g.q, 1), g.count(g.t)]
    indices = [g.Unsqueeze(g.Expand(line, g.Shape(mask)), [-1]) for line in lines]
    return g.ScatterND(g.Mul(mask, 0.0), g.Concat(*indices, axis=-1), mask)


def assigned_between_transposes(g):
    turned = g.Transpose(triangle(g), perm=[2, 1, 0, 3])
    whole = g.ScatterND(g.Neg(turned), g.count(g.q, 1), turned)
    return g.Transpose(whole, perm=[2, 1, 0, 3])


def cut_from_a_square(g):
    square = g.Trilu(g.full(np.True_, g.k, g.k), upper=0)
    return g.Where(g.Slice(square, g.shape(g.p), [END], [0]), 0.0, -1e4)


def causal_alone(g):
    return g.Where(g.Greater(g.count(g.k), g.count(g.k, 1, start=g.p)), -np.inf, 0.0)


FORMS = [
    compared,
    sliding_window,
    every_query,
    expanded_padding,
    joined_to_the_past,
    triangle,
    assigned,
    assigned_between_transposes,
    cut_from_a_square,
    causal_alone,
]


def compare(g, outputs, folder, one_flag=False, most_sequences=2):
    """Holds fused runs to those that do each node by its rule, and tells if a mask is stored."""
    g.save(model := folder / "model.onnx", outputs)
    fused, plain = InferenceSession(model, threads=2), InferenceSession(model, checks="all")
    sizes = [(2, 5, 0), (1, 1, 40), (2, 2, 17), (2, 70, 61), (1, 1, 0)]
    for b, q, p, t in [(b, q, p, q + p) for b, q, p in sizes] + [(2, 9, 30, 1)] * one_flag:
        feeds = g.feeds({"b": min(b, most_sequences), "q": q, "p": p, "t": t})
        # One sequence is padded on the left, so that some queries see no key.
        feeds[g.flags][:] = 1
        feeds[g.flags][0, -2:] = feeds[g.flags][1:, :3] = 0
        for one, other in zip(fused.run(None, feeds), plain.run(None, feeds), strict=True):
            np.testing.assert_allclose(one, other, atol=2e-3, strict=True)
    longest = {"b": 1, "q": (1, LONG), "p": (0, 9), "t": (1, LONG)}
    return cost(model, dims=longest).greatest["peak_bytes"] > LONG * LONG // 2


@pytest.mark.parametrize("form", FORMS)
def test_an_exporters_mask_is_never_stored(tmp_path, form):
    g = Step()
    mask = form(g)
    assert not compare(g, [g.attend(mask), g.attend(g.Identity(mask))], tmp_path, one_flag=True)


@pytest.mark.parametrize("form", [shown_by_positions, compared, sliding_window, cut_from_a_square])
def test_the_attention_operator_takes_a_table(tmp_path, form):
    g = Step(by_operator=True)
    assert not compare(g, [g.attend(form(g))], tmp_path)


@pytest.mark.parametrize("form", [compared, sliding_window, every_query, cut_from_a_square])
@pytest.mark.parametrize("op", ["Attention", "MultiHeadAttention", "GroupQueryAttention"])
def test_an_operator_with_a_past_takes_a_table(tmp_path, op, form):
    g = Step(by_operator=True)
    mask = g.Expand(form(g), [1, 1, 1, 1])
    fresh = g.Slice(g.queries, [0], [2], [1])
    rows = g.Reshape(g.Transpose(fresh, perm=[0, 2, 1, 3]), [0, 0, 16])
    options = {"outputs": 3, "domain": "com.microsoft", "num_heads": 2}
    if op == "Attention":
        outputs = g.Attention(g.queries, fresh, fresh, mask, g.past, g.past, outputs=3)
    elif op == "MultiHeadAttention":
        outputs = g.MultiHeadAttention(
            rows, rows, rows, None, None, mask, g.past, g.past, **options
        )
    else:
        total = g.Cast(g.shape(g.k), to=TensorProto.INT32)
        last = g.Expand(g.Sub(total, np.int32(1)), g.Shape(rows, end=1))
        inputs = [rows, rows, rows, g.past, g.past, last, total, None, None, None, mask]
        outputs = g.GroupQueryAttention(*inputs, kv_num_heads=2, **options)
    # GroupQueryAttention takes several tokens after a past only at a batch of 1.
    assert not compare(g, outputs, tmp_path, most_sequences=1 if op[0] == "G" else 2)


@pytest.mark.parametrize("length", [40, 1500])
@pytest.mark.parametrize("form", [compared, sliding_window, every_query, triangle])
def test_with_fixed_dims(judge, form, length):
    """Parts of the mask are then folded to constants."""
    g = Step()
    sizes = {"b": 3, "q": length, "p": 5, "t": length + 5}
    g.save(judge.model, [g.attend(form(g))])
    feeds = g.feeds(sizes)
    feeds[g.flags][:] = np.arange(length + 5) > 2
    judge.compare(feeds, [f"--dim={dim}={size}" for dim, size in sizes.items()], 2e-5)
    assert int(cost(judge.model, dims=sizes).peak_bytes) < 3 * length * (length + 1000) // 2 + 10**4


@pytest.mark.parametrize("spoils", [False, True])
def test_a_buffer_that_the_graph_slices(tmp_path, spoils):
    g = Step()
    buffer = np.tri(LONG + 9, dtype=bool)
    buffer[66, 3] = not spoils
    shown = g.Slice(buffer, g.shape(g.p, 0), g.shape(g.k, g.k))
    mask = g.Where(g.And(shown, g.padding(BOOL)), 0.0, LOWEST)
    assert compare(g, [g.attend(mask)], tmp_path) == spoils


def wraps(g):
    late = g.Add(g.count(g.q, 1), END - 3)
    return g.Less(g.count(g.k), late)


def from_the_feed(g):
    start = g.ReduceSum(g.flags, keepdims=0)
    return g.Less(g.count(g.k), g.Add(g.count(g.q, 1), start))


def steep(g):
    return g.Less(g.count(g.k), g.Unsqueeze(g.Range(0, g.Mul(g.q, 2), 2), [1]))


def reversed_rows(g):
    mask = g.Less(g.count(g.k), g.count(g.q, 1))
    return g.ScatterND(mask, g.Sub(g.Sub(g.q, 1), g.count(g.q, 1)), mask)


def many_tests(g):
    mask = g.full(np.False_, g.q, g.k)
    for shift in range(5):
        mask = g.Xor(mask, g.Less(g.count(g.k), g.Add(g.count(g.q, 1), shift)))
    return mask


@pytest.mark.parametrize("form", [wraps, from_the_feed, steep, reversed_rows, many_tests])
def test_other_masks_are_stored(tmp_path, form):
    g = Step()
    assert compare(g, [g.attend(g.Where(form(g), 0.0, -9.0))], tmp_path)


@pytest.mark.parametrize("seed", range(25))
def test_random_masks(tmp_path, seed):
    g, random = Step(), np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def positions(length, *axes):
        line = pick(g.count(length, *axes), g.Sub(pick(g.q, 3), g.count(length, *axes)))
        return g.Add(line, pick(g.p, g.k, -2, 0, 7))

    def flags(rows, columns, depth):
        def comparison():
            sides = [positions(rows, 1), positions(columns, 0)][:: pick(1, -1)]
            return pick(g.Less, g.LessOrEqual, g.Greater, g.GreaterOrEqual)(*sides)

        def logic():
            return pick(g.And, g.Or, g.Xor)(comparison(), g.Not(flags(rows, columns, depth - 1)))

        def trilu():
            return g.Trilu(flags(rows, columns, depth - 1), pick(g.p, -3, 2), upper=pick(0, 1))

        def sliced():
            large = flags(g.Add(rows, 2), g.Add(columns, g.p), depth - 1)
            return g.Slice(large, g.shape(2, g.p), [END, END])

        def joined():
            first = g.Min(columns, pick(g.p, 3))
            left = g.Expand(pick(True, False), g.shape(rows, first))
            return g.Concat(left, flags(rows, g.Sub(columns, first), depth - 1), axis=1)

        return pick(logic, trilu, sliced, joined)() if depth > 0 else comparison()

    shown = g.And(flags(g.q, g.k, 3), g.padding(BOOL))
    mask = g.Where(shown, 0.0, pick(-np.inf, LOWEST, -3.0))
    assert not compare(g, [g.attend(pick(mask, g.Max(mask, -1e9)))], tmp_path, one_flag=True)
