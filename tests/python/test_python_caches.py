"""KV caches that are large enough to grow in place."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ml_dtypes import bfloat16

from shapeproof import CheckFailure, InferenceSession
from tests.support.graphs import MS, ints, write_model

SIZE, PAST = 64, 2100
TYPES = {"float": (np.float32, 2e-5), "float16": (np.float16, 2e-3), "bfloat16": (bfloat16, 2e-2)}
OUTPUTS = ["y", "yk", "yv"]
SPELLINGS = {
    "Attention": 'y, yk, yv = Attention(q, q, q, "", k, v)',
    "Concat": """yk = Concat<axis = 2>(k, q) yv = Concat<axis = 2>(v, q)
        keys = Transpose<perm = [0, 1, 3, 2]>(yk) scores = MatMul(q, keys)
        weights = Softmax(scores) y = MatMul(weights, yv)""",
    "MultiHeadAttention": f"""y, yk, yv = {MS}MultiHeadAttention<num_heads = HEADS>
        (rows, rows, rows, "", "", "", k, v)""",
    "GroupQueryAttention": f"""shape = Shape<start = 1>(mask) total = Cast<to = 6>(shape)
        y, yk, yv = {MS}GroupQueryAttention<num_heads = HEADS, kv_num_heads = HEADS>
        (rows, rows, rows, k, v, last, total)""",
}


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / 4


class Decoder:
    def __init__(
        self,
        folder,
        spelling="GroupQueryAttention",
        heads=2,
        more="",
        of="float",
        wrap=str,
        **options,
    ):
        self.heads, cache = heads, f"{of}[1, {heads}, past, {SIZE}]"
        self.dtype, self.tolerance = TYPES[of]
        inputs = (
            f"{of}[1, {heads}, s, {SIZE}] q, {cache} k, {cache} v, int64[1, t] mask, int32[1] last"
        )
        body = ints("flat", 0, 0, -1) + "turned = Transpose<perm = [0, 2, 1, 3]>(q) "
        body += "rows = Reshape(turned, flat) " + wrap(
            SPELLINGS[spelling].replace("HEADS", str(heads))
        )
        model = write_model(folder, inputs, f"{body} {more}", opset=23, domain=MS[:-1])
        self.session = InferenceSession(model, threads=2, **options)
        self.plain = InferenceSession(model, checks="all", threads=1)

    def noise(self, seed, tokens):
        return noise(seed, 1, self.heads, tokens, SIZE).astype(self.dtype)

    def start(self):
        return self.step(
            [self.noise(seed, PAST * 4 // np.dtype(self.dtype).itemsize) for seed in (1, 2)]
        )

    def step(self, cache, count=1, seed=0, padding=0):
        """Holds a step to an unfused one on copies, and returns the new cache."""
        total = cache[0].shape[2] + count
        feed = {"q": self.noise(seed, count), "mask": np.ones((1, total), np.int64)}
        feed["last"] = np.int32([total - 1 - padding])
        before = [part.copy() for part in cache]
        outputs = self.session.run(OUTPUTS, feed | {"k": cache[0], "v": cache[1]})
        expected = self.plain.run(OUTPUTS, feed | {"k": before[0], "v": before[1]})
        for one, other in zip(outputs, expected, strict=True):
            assert one.dtype == other.dtype
            np.testing.assert_allclose(
                np.float32(one), np.float32(other), atol=self.tolerance, rtol=1e-5, strict=True
            )
        np.testing.assert_array_equal(cache, before)
        return outputs[1:]


def file_of(array):
    """The inode of the file in memory that the array lies in, or None."""
    with open("/proc/self/maps") as lines:  # noqa: PTH123
        for span, _, _, _, inode, *name in map(str.split, lines):
            begin, end = (int(address, 16) for address in span.split("-"))
            if begin <= array.ctypes.data < end:
                return inode if "shapeproof-cache" in " ".join(name) else None
    return None


def in_branches(body, other=None):
    """The body if there is one new token, and otherwise `other`, as in a merged decoder."""

    def branch(name, text):
        text = re.sub(r"\b(y|yk|yv|keys|scores|weights|shape|total)\b", rf"{name}_\1", text)
        return f"{name} () => ({name}_y, {name}_yk, {name}_yv) {{ unused_{name} = Neg(q) {text} }}"

    return f"""{ints("one", 1)} count = Shape<start = 2, end = 3>(q) is_step = Equal(count, one)
        y, yk, yv = If<then_branch = {branch("step", body)},
                       else_branch = {branch("prompt", other or body)}>(is_step)"""


@pytest.mark.parametrize(
    ("heads", "of", "wrap"),
    [
        (1, "float", str),
        (3, "float", str),
        (3, "float16", str),
        (2, "bfloat16", str),
        (3, "float", in_branches),
        (2, "float16", in_branches),
    ],
)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_cache_that_is_fed_back_is_not_copied(tmp_path, spelling, heads, of, wrap):
    decoder = Decoder(tmp_path, spelling, heads, of=of, wrap=wrap)
    cache = decoder.start()
    files = list(map(file_of, cache))
    assert None not in files
    for count in 1, 1, 2, 9, 1, 60, 1:
        cache = decoder.step(cache, count, seed=count)
        assert list(map(file_of, cache)) == files


@pytest.mark.parametrize(
    "other",
    [
        SPELLINGS["Attention"].replace("y,", "z,")
        + " t1 = ReduceMax(k) t2 = ReduceMax(yv) y = Sum(z, t1, t2)",
        "y = Neg(q) yk = Identity(k) yv = Identity(v)",
    ],
)
def test_a_branch_that_does_not_append_gets_a_dense_cache(tmp_path, other):
    decoder = Decoder(tmp_path, "Attention", wrap=lambda body: in_branches(body, other))
    cache = decoder.start()
    for count in 1, 3, 1, 2:
        cache = decoder.step(cache, count)
        assert (file_of(cache[1]) is not None) == (count == 1)


def test_a_cache_that_is_read_after_its_branch_is_dense(tmp_path):
    decoder = Decoder(tmp_path, more="yz = Neg(yk)", wrap=in_branches)
    keys, values = decoder.step(decoder.start())
    assert file_of(keys) is None
    assert file_of(values) is not None


def test_a_write_to_one_state_changes_no_other(tmp_path):
    decoder = Decoder(tmp_path)
    first = decoder.start()
    second = decoder.step(first)
    kept = np.array(first)
    second[0][0, 1, 7, 3] = 5
    np.testing.assert_array_equal(first, kept)
    kept = np.array(second)
    first[1][:] = 1
    np.testing.assert_array_equal(second, kept)
    third = decoder.step(second)
    assert third[0][0, 1, 7, 3] == 5
    assert file_of(third[0]) != file_of(second[0])
    # The memory that `first` wrote to serves again.
    del first, second
    for _ in range(3):
        third = decoder.step(third)


def test_a_state_may_be_extended_many_times_and_kept(tmp_path):
    decoder = Decoder(tmp_path)
    first = decoder.start()
    with ThreadPoolExecutor(2) as pool:
        states = list(pool.map(lambda seed: decoder.step(first, seed=seed), range(4)))
    for seed in range(6):
        states.append(decoder.step(states[-1], seed=seed))
    copies = [np.array(state) for state in states]
    for state in states:
        decoder.step([part[:, :, :-1] for part in state], seed=9)
    decoder.step([part[:, ::-1] for part in first])
    for state, copy in zip(states, copies, strict=True):
        np.testing.assert_array_equal(state, copy)


def test_padding_is_not_written_into_the_past(tmp_path):
    decoder = Decoder(tmp_path)
    assert file_of(decoder.step(decoder.start(), padding=5)[0]) is None


def test_a_cache_that_another_node_reads_is_dense(tmp_path):
    cache = Decoder(tmp_path).start()
    keys, values = Decoder(tmp_path, more="yz = Neg(k)").step(cache)
    assert (file_of(keys), keys.flags.c_contiguous) == (None, True)
    assert file_of(values) is not None


def test_a_range_is_checked_on_every_head(tmp_path):
    decoder = Decoder(tmp_path, values={"k": (-4.0, 4.0)})
    cache = decoder.step(decoder.start())
    cache[0][0, 1, -1, -1] = 5
    with pytest.raises(CheckFailure, match="--values"):
        decoder.step(cache)


def test_reordering_each_present_ends_the_attempts(tmp_path):
    decoder = Decoder(tmp_path)
    cache = decoder.start()
    for _ in range(5):
        cache = decoder.step([part.copy() for part in cache])
    assert file_of(cache[0]) is None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_does_not_append_to_its_parents_cache(tmp_path):
    decoder = Decoder(tmp_path)
    first = decoder.start()
    if (child := os.fork()) == 0:
        is_apart = False
        try:
            is_apart = file_of(decoder.step(first)[0]) != file_of(first[0])
        finally:
            os._exit(0 if is_apart else 1)
    assert os.waitpid(child, 0)[1] == 0
