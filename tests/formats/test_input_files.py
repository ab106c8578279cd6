"""The files that --inputs takes, beside .npz."""

import numpy as np
import onnx.numpy_helper
import pytest

from tests.support.graphs import write_model

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.array([1, 10, 100], np.float32)


@pytest.fixture
def subtract(shapeproof, tmp_path):
    """Runs left - right on these sources, and gives the result or else the error."""
    model = write_model(tmp_path, "float[n, 3] left, float[3] right", "y = Sub(left, right)")

    def run(*sources):
        words = [word for source in sources for word in ("--inputs", source)]
        result = shapeproof("run", model, *words, "--output", tmp_path / "out.npz")
        assert result.returncode in (0, 2)
        return result.stderr or np.load(tmp_path / "out.npz")["y"].tolist()

    return run


def save_proto(path, array, name=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(onnx.numpy_helper.from_array(array, name).SerializeToString())


def test_npy_files_in_any_order_and_endianness(subtract, tmp_path):
    np.save(tmp_path / "left.npy", np.asfortranarray(A.astype(">f4")))
    np.save(tmp_path / "a=b.npy", B)
    np.savez_compressed(tmp_path / "rest.npz", right=B)
    assert subtract(tmp_path / "left.npy", f"right={tmp_path}/a=b.npy") == (A - B).tolist()
    assert subtract(tmp_path / "rest.npz", tmp_path / "left.npy") == (A - B).tolist()


def test_an_npy_file_feeds_the_only_input(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = Neg(x)")
    np.save(tmp_path / "any.npy", B)
    shapeproof("run", model, "--inputs", tmp_path / "any.npy", "--output", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["y"].tolist() == (-B).tolist()


@pytest.mark.parametrize("named", [False, True])
def test_a_folder_of_onnx_test_data(subtract, tmp_path, named):
    folder = tmp_path / "case" / "test_data_set_0"
    # A tensor's own name outranks its file's number.
    save_proto(folder / f"input_{int(named)}.pb", A, "left" if named else None)
    save_proto(folder / f"input_{int(not named)}.pb", B, "right" if named else None)
    save_proto(folder / "output_0.pb", A - B, "y")
    assert subtract(folder) == subtract(folder.parent) == (A - B).tolist()


def test_errors_name_the_cause(subtract, tmp_path):
    np.save(tmp_path / "left.npy", A)
    np.save(tmp_path / "rigth.npy", B)
    assert "did you mean 'right'?" in subtract(tmp_path)
    assert "'left' is given twice" in subtract(tmp_path / "left.npy", tmp_path / "left.npy")
    (tmp_path / "short.npy").write_bytes((tmp_path / "left.npy").read_bytes()[:-1])
    assert "short.npy: f32[2, 3] needs 24 bytes" in subtract(tmp_path / "short.npy")
    (tmp_path / "text.pb").write_text("not a tensor")
    assert "text.pb: " in subtract(tmp_path / "text.pb")
    (tmp_path / "empty").mkdir()
    assert "no .pb or .npy file" in subtract(tmp_path / "empty")
