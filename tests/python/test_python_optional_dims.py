"""Flags that name a dim of an optional, in a session, a contract and guard nodes."""

import json

import numpy as np
import onnxruntime
import pytest

from shapeproof import CheckFailure, Contract, InferenceSession, check, guard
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


def if_fed(node):
    return f"""has = OptionalHasElement(x) y = If<
        then_branch = a () => (s) {{ v = OptionalGetElement(x) {node} }},
        else_branch = b () => (t) {{ t = Identity(z) }}>(has)"""


def guarded_sessions(model, shapeproof, flags):
    """By a contract and by guard nodes, each with the constraints that it leaves unchecked."""
    contract, copy = model.with_name("contract.json"), model.with_name("guarded.onnx")
    shapeproof("contract", model, "--output", contract, *flags)
    report = shapeproof("instrument", model, "--output", copy, "--format", "json", *flags).stdout
    by_contract = guard(onnxruntime.InferenceSession(model), Contract.load(contract))
    sessions = by_contract, onnxruntime.InferenceSession(copy)
    for session, text in zip(sessions, (contract.read_text(), report), strict=True):
        yield session, {each["constraint"] for each in json.loads(text)["unchecked"]}


@pytest.mark.parametrize(
    "flags",
    ["--shape z=2*n", "--shape z=n --shape x=n --assume n%2==0", "--shape z=2*n --dim 2*n=..8"],
)
def test_a_guard_relies_on_no_shape_that_it_cannot_check(model, shapeproof, flags):
    for session, unchecked in guarded_sessions(model, shapeproof, flags.split()):
        session.run(None, {"z": np.arange(4)})
        with pytest.raises(Exception, match=r"% ?2 ?== ?0"):
            session.run(None, {"z": np.arange(3)})
        assert "--shape" in unchecked


@pytest.mark.parametrize(
    ("flags", "node", "constraint", "works", "fails"),
    [
        ("--shape z=n", "s = Add(v, z)", "Add.broadcast", [0, 1, 2], [0, 1]),
        ("--shape x=m", "s = Add(v, z)", "Add.broadcast", [0, 1, 2], [0, 1]),
        ("--shape x=3 --dim m=3", "s = Add(v, z)", "Add.broadcast", [0, 1, 2], [0, 1]),
        ("--dim n=3.. --values z=0..2", "s = Gather(v, z)", "Gather.index_in_bounds", [0] * 3, [0]),
        ("--values x=0..2 --dim m=3", "s = Gather(z, v)", "Gather.index_in_bounds", [2], [3]),
    ],
)
def test_a_guard_relies_on_no_flag_about_an_optional(
    tmp_path, shapeproof, flags, node, constraint, works, fails
):
    model = write_model(tmp_path, "optional(int64[n]) x, int64[m] z", if_fed(node))
    (contract, unchecked), (nodes, _) = guarded_sessions(model, shapeproof, flags.split())
    assert constraint in unchecked
    for session in contract, nodes:
        session.run(None, {"z": np.arange(3)})
        session.run(None, {"z": np.arange(3), "x": np.array(works)})
    with pytest.raises(Exception, match=f"shapeproof/{constraint}"):
        nodes.run(None, {"z": np.arange(3), "x": np.array(fails)})


def test_a_guard_keeps_what_the_flags_say_of_other_inputs(tmp_path, shapeproof):
    inputs = "optional(int64[n]) x, int64[n] w, int64[m] z, int64[k] u"
    model = write_model(tmp_path, inputs, if_fed("s = Neg(v)") + " y2 = Neg(w) y3 = Neg(u)")
    flags = "--dim", "n=..4", "--shape", "z=2*n", "--shape", "u=2*n"
    # The label of w may be wrong, so it does not stand in for that of x.
    feed = {"x": np.arange(3), "w": np.arange(1), "z": np.arange(6), "u": np.arange(6)}
    for session, _ in guarded_sessions(model, shapeproof, flags):
        session.run(None, feed)
        with pytest.raises(Exception, match="<= 4"):
            session.run(None, feed | {"w": np.arange(5)})
        with pytest.raises(Exception, match="z_0"):
            session.run(None, feed | {"u": np.arange(4)})
