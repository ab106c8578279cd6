"""An initializer that is also an input is only a default, and guards hold for its replacement."""

import numpy as np
import onnx
import pytest

from tests.support.graphs import LEVELS, open_session, write_model

X = np.float32([[5, 6, 7, 8]])


@pytest.fixture
def guarded(shapeproof, tmp_path):
    def make(inputs, body, **defaults):
        model, output = write_model(tmp_path, inputs, body), tmp_path / "guarded.onnx"
        proto = onnx.load(model)
        for name, value in defaults.items():
            proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value), name))
        onnx.save(proto, model)
        assert "unchecked" not in shapeproof("instrument", model, "--output", output).stdout
        return open_session(output, LEVELS.ORT_ENABLE_ALL)

    return make


def test_replaced_indices_are_checked(guarded):
    session = guarded("float[1, 4] x, int64[1] at", "y = Gather<axis = 1>(x, at)", at=[3])
    assert session.run(None, {"x": X})[0].item() == 8
    assert session.run(None, {"x": X, "at": np.array([1])})[0].item() == 6
    with pytest.raises(Exception, match="Name:'shapeproof/Gather"):
        session.run(None, {"x": X, "at": np.array([9])})


def test_a_replaced_table_sets_the_range_of_its_indices(guarded):
    table = np.zeros(100, np.float32)
    session = guarded("int64[1] at, float[rows] table", "y = Gather(table, at)", table=table)
    assert session.run(None, {"at": np.array([150]), "table": np.ones(200, np.float32)})[0] == 1
    with pytest.raises(Exception, match="Name:'shapeproof/Gather"):
        session.run(None, {"at": np.array([50]), "table": table[:10]})


def test_what_decides_a_rank_must_keep_its_value(guarded):
    body = "flat = Squeeze(x, axes)  y = Gather(flat, at)"
    session = guarded("float[1, 4] x, int64[1] at, int64[k] axes", body, axes=[0])
    feed = {"x": X, "at": np.array([2])}
    assert session.run(None, feed | {"axes": np.array([0])})[0] == 7
    with pytest.raises(Exception, match="axes to keep its stored value"):
        session.run(None, feed | {"axes": np.array([1])})
