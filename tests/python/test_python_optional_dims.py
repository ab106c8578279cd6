"""Flags that name a dim of an optional, in a session, a contract and guard nodes."""

import json

import numpy as np
import onnxruntime
import pytest

from shapeproof import CheckFailure, InferenceSession, check, guard
from tests.support.graphs import ints, write_model

INPUTS = "optional(float[n]) x, optional(float[n, k]) w, int64[m] z"
PAIRS = (
    ints("pairs", -1, 2)
    + """y = Reshape(z, pairs) has = OptionalHasElement(x) y2 = If<
    then_branch = a () => (s) { v = OptionalGetElement(x) s = Gather(v, z) },
    else_branch = b () => (t) { t = Cast<to = 1>(z) }>(has)"""
)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path, INPUTS, PAIRS)


@pytest.mark.parametrize("checks", ["unproven", "all"])
@pytest.mark.parametrize(
    "flags",
    [
        {"assume": ["n >= 3"]},
        {"assume": ["m == 2 * n"]},
        {"assume": ["n * k == m", "n % 2 == 0", "k < n"]},
        {"assume": ["n + m <= 6"]},
        {"values": {"z": (0, "n - 1")}},
        {"shapes": {"z": ["2 * n"]}},
        {"shapes": {"x": ["m + 1"]}},
    ],
    ids=str,
)
def test_an_empty_optional_has_any_size_that_the_flags_allow(model, flags, checks):
    session = InferenceSession(model, checks=checks, **flags)
    for z in np.arange(4), np.arange(4), np.arange(4) + 9, np.arange(6), np.arange(2):
        np.testing.assert_array_equal(session.run(None, {"z": z})[1], z)


def test_what_no_size_of_an_empty_optional_mends_is_refused(model):
    session = InferenceSession(model, assume=["n >= 3", "m == 2 * n"])
    session.run(None, {"z": np.arange(8)})
    for feed in {"z": np.arange(7)}, {"z": np.arange(8), "x": np.ones(5, "f4")}:
        with pytest.raises(CheckFailure, match=r"--assume 'm == 2 \* n' does not hold"):
            session.run(None, feed)
    # The label gives n a size.
    with pytest.raises(CheckFailure, match="--assume 'n >= 3' does not hold"):
        session.run(None, {"z": np.arange(8), "w": np.ones((2, 1), "f4")})


def test_a_contract_relies_on_no_flag_that_it_cannot_check(model):
    contract = check(model, assume=["m == 2 * n"], values={"z": (0, "n - 1")}).contract
    guarded = guard(onnxruntime.InferenceSession(model), contract)
    guarded.run(None, {"z": np.arange(4)})
    with pytest.raises(CheckFailure, match="m % 2 == 0"):
        guarded.run(None, {"z": np.arange(3)})


def test_guard_nodes_rely_on_no_flag_that_they_cannot_check(model, shapeproof, tmp_path):
    flags = "--assume", "m == 2 * n", "--values", "z=0..n - 1", "--format", "json"
    result = shapeproof("instrument", model, "--output", path := tmp_path / "guarded.onnx", *flags)
    unchecked = {each["message"] for each in json.loads(result.stdout)["unchecked"]}
    assert {"m == 2 * n", "z=0..n - 1"} <= unchecked
    guarded = onnxruntime.InferenceSession(path)
    guarded.run(None, {"z": np.arange(4)})
    with pytest.raises(Exception, match="shapeproof/requires m % 2 == 0"):
        guarded.run(None, {"z": np.arange(3)})
