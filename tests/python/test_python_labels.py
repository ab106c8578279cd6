"""Sessions and contracts on feeds that lie outside the default domain."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from shapeproof import CheckFailure, InferenceSession, check
from tests.prove.test_labels import GRAPHS, decoder, every_feed, step
from tests.support.graphs import Oracle, ints, write_model


def refuses(call, *args):
    try:
        call(*args)
    except CheckFailure:
        return True
    return False


@pytest.mark.parametrize("name", GRAPHS)
def test_a_session_and_a_contract_refuse_just_the_feeds_that_fail(tmp_path, name):
    model = write_model(tmp_path, *GRAPHS[name])
    oracle, session, contract = Oracle(model), InferenceSession(model), check(model).contract
    assert contract.unchecked == []
    for feeds in every_feed(model, range(4)):
        shapes = [array.shape for array in feeds.values()]
        expected, refused = oracle.run(feeds), refuses(session.run, None, feeds)
        assert refuses(contract.check, feeds) == refused, shapes
        if not refused:
            assert session.run(None, feeds)[0].shape == expected["y"].shape, shapes
        # ONNX Runtime skips some of its checks on an empty tensor.
        assert not refused or expected is None or any(0 in shape for shape in shapes), shapes


def test_threads_may_meet_new_kinds_of_feed_at_once(tmp_path):
    model = decoder(tmp_path, "past + seq")
    session, oracle = InferenceSession(model), Oracle(model)
    feeds = [step(1, 2), step(1, 2, total=1), step(0, 0), step(2, 0), step(0, 1, total=3)] * 8
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed)[0], feeds))
    for feed, result in zip(feeds, results, strict=True):
        np.testing.assert_array_equal(result, oracle.run(feed)["y"])


def test_a_limit_beyond_the_default_range_is_a_warning_that_is_enforced(tmp_path):
    body = ints("zero", 0) + ints("far", 2**24 + 5) + "a = Slice(x, zero, far, zero) y = And(x, a)"
    model = write_model(tmp_path, "bool[n] x", body)
    report = check(model)
    [warning] = report.findings
    assert (report.verdict, warning.status) == ("proved", "warning")
    assert f"n = {2**24 + 6}" in warning.message and "1..16777216" in str(report)
    session = InferenceSession(model)
    for size, fails in (2**24 + 5, False), (2**24 + 6, True):
        feed = {"x": np.zeros(size, bool)}
        assert refuses(session.run, None, feed) == refuses(report.contract.check, feed) == fails


def test_suggested_options_relabel_and_follow_dims(tmp_path):
    model = decoder(tmp_path)
    options = check(model).suggest
    assert options["shapes"] == {"mask": "1,seq + past,1"}
    assert InferenceSession(model, **options).run(None, step(0, 4))[0].shape == (1, 4, 1)
    assert check(model, shapes={"mask": [1, None, 1]}).verdict == "refuted"

    model = write_model(tmp_path, "float[n] x, int64[m] i", "y = Gather(x, i)")
    options = check(model, values={"i": (None, 5)}).suggest
    assert check(model, **options).verdict == "proved"
    session, contract = InferenceSession(model, **options), check(model, **options).contract
    for size, index, fails in (3, 2, False), (3, 3, True), (9, 5, False), (9, 6, True):
        feed = {"x": np.ones(size, np.float32), "i": np.array([index])}
        assert refuses(session.run, None, feed) == refuses(contract.check, feed) == fails


def test_a_long_formula_is_no_size_of_an_output(tmp_path):
    body = "s = Constant<value = float[2] {1, 0.7}>()  y = Resize(x, , s)"
    model = write_model(tmp_path, "float[1, w] x", body)
    assert (
        InferenceSession(model).get_outputs()[0].shape == check(model).outputs[0].shape == [1, None]
    )
