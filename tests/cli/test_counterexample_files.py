import numpy as np
import pytest

from tests.support.graphs import Oracle, ints, scalar, write_model

TABLE = ints("rows", 10, 4) + "t = ConstantOfShape(rows)\n"
PAIRS = ints("s", -1, 2)


@pytest.mark.parametrize(
    ("inputs", "body", "flags"),
    [
        ("float[n] x", PAIRS + "y = Reshape(x, s)", []),
        ("float16[n] x", PAIRS + "y = Reshape(x, s)", ["--dim", "n=6.."]),
        # The contents must get through the checks that come first.
        ("int64[n] a, int64[n] b", PAIRS + "q = Div(a, b) y = Reshape(q, s)", []),
        (
            "int64[n] j",
            TABLE + scalar("c", 50) + ints("s", -1, 8) + "i = Sub(j, c) g = Gather(t, i)"
            "y = Reshape(g, s)",
            [],
        ),
        ("int64[n] i", TABLE + "y = Gather(t, i)", []),
        ("int64[n] i", TABLE + "y = Gather(t, i)", ["--values", "i=-20..5"]),
        ("float[n,4] t, int32[m] i", "y = Gather(t, i)", []),
        ("float[6] x, int64[2] s", "y = Reshape(x, s)", []),
        ("float[n] f", TABLE + "i = Cast<to = 7>(f) y = Gather(t, i)", []),
        # Whichever branch an engine takes first, only this one fails.
        ("float[n] x, float[m] z", PAIRS + "y = Reshape(x, s) y2 = Reshape(z, s)", []),
        # A pool that ONNX Runtime lets pass is not the one to show.
        (
            "float[1,1,n] x",
            PAIRS + "p = MaxPool<kernel_shape = [2]>(x) y = Reshape(p, s)",
            [],
        ),
    ],
)
def test_onnx_runtime_fails_at_the_node(shapeproof, tmp_path, inputs, body, flags):
    model, saved = write_model(tmp_path, inputs, body, named=True), tmp_path / "fails.npz"
    result = shapeproof("check", model, *flags, "--counterexample", saved)
    assert "holds inputs that break" in result.stderr and "at node 'y'" in result.stderr
    with pytest.raises(Exception, match="Name:'y'"):
        Oracle(model).session.run(None, dict(np.load(saved)))
    # They lie in the domain, so what refuses them is that node's check.
    ran = shapeproof("run", model, *flags, "--inputs", saved, "--output", tmp_path / "out.npz")
    assert ran.returncode == 1 and "node 'y' breaks" in ran.stderr


@pytest.mark.parametrize(
    ("inputs", "body", "flags", "code", "why"),
    [
        ("float[n] x", "y = Relu(x)", [], 0, "no input is known to fail"),
        ("int64[n] a", TABLE + "i = Sub(a, a) y = Gather(t, i)", [], 0, "found and confirmed"),
        ("float[n] x", PAIRS + "y = Reshape(x, s)", ["--dim", "n=999999999.."], 1, "over 1 GiB"),
    ],
)
def test_no_file_without_a_confirmed_failure(shapeproof, tmp_path, inputs, body, flags, code, why):
    model, saved = write_model(tmp_path, inputs, body), tmp_path / "fails.npz"
    result = shapeproof("check", model, *flags, "--counterexample", saved)
    assert result.returncode == code and why in result.stderr
    assert not saved.exists()


def test_a_place_that_cannot_be_written_is_an_error(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", PAIRS + "y = Reshape(x, s)")
    result = shapeproof("check", model, "--counterexample", tmp_path / "no" / "fails.npz")
    assert result.returncode == 2 and "fails.npz" in result.stderr
