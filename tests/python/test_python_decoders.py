"""The attention operators, held to their definition in f64, and caches that are fed back."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from shapeproof import InferenceSession
from tests.support.graphs import MS, write_model

POSITIONS = 700


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def split(rows, heads):
    return rows.reshape(*rows.shape[:2], heads, -1).transpose(0, 2, 1, 3)


def join(heads):
    return heads.transpose(0, 2, 1, 3).reshape(len(heads), heads.shape[2], -1)


def attend(q, k, v, shown, added=0.0, cap=0.0, sinks=-np.inf):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1).astype(float) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    scores = (cap * np.tanh(scores / cap) if cap else scores) + added
    weights = np.where(shown, np.exp(scores), 0)
    total = weights.sum(3, keepdims=True) + np.exp(sinks)
    return weights / np.where(total == 0, 1, total) @ v


def causal(queries, keys, window=None):
    ahead = np.arange(keys) - np.arange(keys - queries, keys)[:, None]
    return (ahead <= 0) & (ahead > -(window or keys))


def rotate(x, cos, sin, interleaved):
    half, turned = cos.shape[-1], x.astype(float)
    pairs = np.s_[: 2 * half : 2], np.s_[1 : 2 * half : 2]
    left, right = pairs if interleaved else (np.s_[:half], np.s_[half : 2 * half])
    a, b = x[..., left], x[..., right]
    turned[..., left], turned[..., right] = a * cos - b * sin, a * sin + b * cos
    return turned


def assert_close(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        assert one.shape == other.shape
        np.testing.assert_allclose(one, other, atol=2e-5, rtol=0)


class GroupQuery:
    """One layer whose queries, keys and values come packed."""

    def __init__(self, folder, heads=6, shared=2, size=32, half=16, sinks=False, **attributes):
        self.heads, self.shared, self.size, self.attributes = heads, shared, size, attributes
        self.constant = {"cos": noise(1, POSITIONS, half) / 2, "sin": noise(2, POSITIONS, half) / 2}
        inputs = (
            f"float[b, s, {(heads + 2 * shared) * size}] x, int64[b, t] mask, int32[b] last,"
            f" float[b, {shared}, past, {size}] k, float[b, {shared}, past, {size}] v,"
            f" float[{POSITIONS}, {half}] cos, float[{POSITIONS}, {half}] sin"
        )
        if sinks:
            self.constant["sinks"] = noise(3, heads)
            inputs += f", float[{heads}] sinks"
        given = "".join(f", {name} = {value}" for name, value in attributes.items())
        body = f"""shape = Shape<start = 1>(mask) total = Cast<to = 6>(shape)
            y, yk, yv = {MS}GroupQueryAttention
                <num_heads = {heads}, kv_num_heads = {shared}, do_rotary = 1{given}>
                (x, "", "", k, v, last, total, cos, sin{', "", "", sinks' if sinks else ""})"""
        model = write_model(folder, inputs, body, domain=MS[:-1])
        self.session = InferenceSession(model, threads=2)

    def cache(self, length, batch=1):
        return [noise(seed, batch, self.shared, length, self.size) for seed in (4, 5)]

    def step(self, cache, count, seed=0, lengths=None):
        """Checks a step, and returns the new cache. `lengths` are those of the past."""
        batch, _, past, _ = cache[0].shape
        lengths = lengths or [past] * batch
        total = max(lengths) + count
        x = noise(seed, batch, count, (self.heads + 2 * self.shared) * self.size)
        before = [part.copy() for part in cache]
        feed = {"x": x, "k": cache[0], "v": cache[1], "mask": np.ones((batch, total), np.int64)}
        feed["last"] = np.int32(lengths) + count - 1
        outputs = self.session.run(None, feed | self.constant)
        for i, length in enumerate(lengths):
            own = [part[i : i + 1, :, :length] for part in before]
            y, *present = self.expected(x[i : i + 1], own)
            padding = [(0, 0), (0, 0), (0, max(past, total) - length - count), (0, 0)]
            expected = [y, *(np.pad(part, padding) for part in present)]
            assert_close([output[i : i + 1] for output in outputs], expected)
        np.testing.assert_array_equal(cache, before)
        return outputs[1:]

    def expected(self, x, cache):
        past, count, option = cache[0].shape[2], x.shape[1], self.attributes.get
        heads = split(x, self.heads + 2 * self.shared)
        q, k, v = np.split(heads, [self.heads, self.heads + self.shared], 1)
        angles = [self.constant[name][past : past + count] for name in ("cos", "sin")]
        q, k = (rotate(one, *angles, option("rotary_interleaved")) for one in (q, k))
        k, v = (np.concatenate(pair, 2) for pair in zip(cache, (k, v), strict=True))
        shown = causal(count, past + count, option("local_window_size"))
        sinks = np.reshape(self.constant.get("sinks", -np.inf), (-1, 1, 1))
        return join(attend(q, k, v, shown, cap=option("softcap", 0), sinks=sinks)), k, v


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"heads": 4, "shared": 1, "size": 80, "half": 24, "rotary_interleaved": 1},
        {"heads": 7, "shared": 1, "size": 16, "half": 8, "local_window_size": 37},
        {"heads": 3, "shared": 3, "softcap": 1.5, "sinks": True, "local_window_size": 300},
    ],
)
def test_group_query_attention(tmp_path, options):
    layer = GroupQuery(tmp_path, **options)
    cache = layer.cache(0)
    for count in 7, 1, 1, 2, 53, 1, 4, 186, 1, 1, 300, 3, 1:
        cache = layer.step(cache, count, seed=count)
    layer.step(layer.cache(0, batch=3), 29)
    layer.step(layer.cache(600, batch=3), 1, lengths=[600, 2, 290])
    layer.step(layer.cache(600), 9, lengths=[50])


def test_a_cache_is_the_callers_own(tmp_path):
    layer = GroupQuery(tmp_path)
    first = layer.step(layer.cache(100), 1)
    second = layer.step(first, 1, seed=1)
    kept = [part.copy() for part in second]
    with ThreadPoolExecutor(2) as pool:
        forks = list(pool.map(lambda seed: layer.step(first, 1, seed), range(2, 8)))
    layer.step([part[:, :, :40] for part in first], 1)
    for part in *first, *forks[0]:
        assert part.flags.c_contiguous
        part[:, :, :50] = 3
    layer.step(first, 1)
    np.testing.assert_array_equal(second, kept)


SIZES = [(1, 0), (1, 530), (3, 270), (5, 0), (61, 0), (50, 33)]


@pytest.mark.parametrize("dtype", ["float", "double"])
@pytest.mark.parametrize("mask", ["bool", "real"])
def test_attention(tmp_path, dtype, mask):
    inputs = (
        "T[2, 4, s, 13] q, T[2, 2, s, 13] k, T[2, 2, s, 37] v, T[2, 2, past, 13] pk,"
        f" T[2, 2, past, 37] pv, {'bool' if mask == 'bool' else 'T'}[2, 1, s, t] m"
    )
    body = "y, yk, yv = Attention<is_causal = 1>(q, k, v, m, pk, pv)"
    model = write_model(tmp_path, inputs.replace("T", dtype), body, opset=23)
    session, real = InferenceSession(model, threads=2), {"float": "f4", "double": "f8"}[dtype]
    for count, past in SIZES:
        shapes = [(4, count, 13), (2, count, 13), (2, count, 37), (2, past, 13), (2, past, 37)]
        q, k, v, pk, pv = (noise(i, 2, *shape).astype(real) for i, shape in enumerate(shapes))
        m = noise(9, 2, 1, count, past + count).astype(real)
        m[0, 0, -1] = -np.inf
        feed = {"q": q, "k": k, "v": v, "pk": pk, "pv": pv, "m": m > -1 if mask == "bool" else m}
        keys, values = np.concatenate([pk, k], 2), np.concatenate([pv, v], 2)
        shown = causal(count, past + count)
        masks = (shown & (m > -1), 0) if mask == "bool" else (shown, m)
        assert_close(session.run(None, feed), [attend(q, keys, values, *masks), keys, values])


@pytest.mark.parametrize("dtype", ["float", "double"])
def test_attention_on_sequences_of_their_own_lengths(tmp_path, dtype):
    inputs = f"{dtype}[3, 2, s, 8] q, {dtype}[3, 1, 300, 8] k, int64[3] n"
    body = 'y = Attention<is_causal = 1>(q, k, k, "", "", "", n)'
    session = InferenceSession(write_model(tmp_path, inputs, body, opset=24), threads=2)
    real, lengths = {"float": "f4", "double": "f8"}[dtype], np.array([300, 0, 9])
    for count in 1, 4, 60:
        q, k = noise(0, 3, 2, count, 8).astype(real), noise(1, 3, 1, 300, 8).astype(real)
        positions = np.arange(count)[:, None] + lengths.reshape(3, 1, 1, 1) - count
        expected = attend(q, k, k, np.arange(300) <= positions)
        assert_close(session.run(None, {"q": q, "k": k, "n": lengths}), [expected])


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention(tmp_path, unidirectional):
    inputs = "float[2, s, 60] x, float[180] bias, int32[2, t] m, float[2, 3, past, 20] p"
    body = f"""y, yk, yv = {MS}MultiHeadAttention<num_heads = 3, unidirectional = {unidirectional}>
        (x, x, x, bias, m, "", p, p)"""
    session = InferenceSession(write_model(tmp_path, inputs, body, domain=MS[:-1]), threads=2)
    for count, past in SIZES:
        x, bias, p = noise(0, 2, count, 60), noise(1, 180) / 4, noise(2, 2, 3, past, 20)
        m = np.int32(noise(3, 2, past + count) > -1)
        m[:, 0] = 1
        q, k, v = (split(x + part, 3) for part in np.split(bias, 3))
        k, v = np.concatenate([p, k], 2), np.concatenate([p, v], 2)
        shown = (m[:, None, None] > 0) & (causal(count, past + count) | (not unidirectional))
        outputs = session.run(None, {"x": x, "bias": bias, "m": m, "p": p})
        assert_close(outputs, [join(attend(q, k, v, shown)), k, v])


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("half", [1, 8, 21])
def test_rotary_embedding(tmp_path, interleaved, half):
    inputs = f"float[2, 3, 5, 44] x, float[2, 5, {half}] cos, float[2, 5, {half}] sin"
    attributes = f"interleaved = {interleaved}, rotary_embedding_dim = {2 * half}"
    model = write_model(tmp_path, inputs, f"y = RotaryEmbedding<{attributes}>(x, cos, sin)", 23)
    x, cos, sin = noise(0, 2, 3, 5, 44), noise(1, 2, 5, half), noise(2, 2, 5, half)
    outputs = InferenceSession(model).run(None, {"x": x, "cos": cos, "sin": sin})
    assert_close(outputs, [rotate(x, cos[:, None], sin[:, None], interleaved)])


def test_steps_follow_the_dims_that_change(tmp_path):
    """With a view whose offset, and a check whose range, follow a dim that its shape lacks."""
    body = """one = Constant<value = int64[1] {1}>() n = Shape(a) last = Sub(n, one)
        negated = Neg(a) tail = Slice(negated, last, n) again = Identity(tail)
        sum = Add(b, again) y1 = Neg(sum) size = Cast<to = 1>(n) y2 = Mul(b, size)
        picked = Gather(negated, i) y3 = Neg(picked)"""
    session = InferenceSession(write_model(tmp_path, "float[n] a, float[m] b, int64 i", body))
    random, n, m = np.random.default_rng(0), 5, 5
    for step in range(400):
        n = int(random.integers(1, 3000)) if step % 90 == 0 else n + int(random.integers(0, 9))
        m = int(random.integers(1, 300)) if step % 37 == 0 else m
        a, b = noise(step, n), noise(step + 1, m)
        outputs = session.run(None, {"a": a, "b": b, "i": n - 1})
        assert_close(outputs, [a[-1] - b, b * n, a[-1]])
