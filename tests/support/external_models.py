"""Small models whose constants lie in other files."""

import os
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tests.support.graphs import write_model

TABLE = np.arange(4096 * 4, dtype=np.float32).reshape(4096, 4)
IDS = {"ids": np.array([4000, 7])}
ROWS = TABLE[IDS["ids"]].tolist()


def stored_apart(
    folder: Path, name: str, array: NDArray[np.generic], location: str
) -> onnx.TensorProto:
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    array.tofile(folder / location)
    tensor = numpy_helper.from_array(array, name)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return tensor


def with_constants(folder: Path, inputs: str, body: str, *tensors: onnx.TensorProto) -> Path:
    path: Path = write_model(folder, inputs, body)
    model = onnx.load(path)
    model.graph.initializer.extend(tensors)
    path.write_bytes(model.SerializeToString())
    return path


def lookup(folder: Path, location: str = "weights.bin", table: NDArray[np.float32] = TABLE) -> Path:
    """Gives ROWS for IDS."""
    tensor = stored_apart(folder, "table", table, location)
    return with_constants(folder, "int64[n] ids", "y = Gather(table, ids)", tensor)


def scattered_lookup(folder: Path) -> Path:
    """As `lookup`, with data in three files: for the graph, a Constant node and a body."""
    table = stored_apart(folder, "table", TABLE - 3, "a/w.bin")
    one = stored_apart(folder, "one", np.float32([1] * 4), "b/w.bin")
    two = stored_apart(folder, "two", np.float32([2] * 4), "a/../two.bin")
    path = with_constants(
        folder,
        "int64[n] ids",
        """one = Constant<value = float[1] {0}>()
        yes = Constant<value = bool {1}>()
        more = If(yes) <then_branch = t () => (float[4] a) { a = Add(one, two) },
                        else_branch = e () => (float[4] b) { b = Neg(one) }>
        rows = Gather(table, ids)
        y = Add(rows, more)""",
        table,
    )
    model = onnx.load(path, load_external_data=False)
    model.graph.node[0].attribute[0].t.CopyFrom(one)
    helper.get_node_attr_value(model.graph.node[2], "then_branch").initializer.append(two)
    del model.graph.output[0]
    path.write_bytes(model.SerializeToString())
    return path


def link(source: Path, target: Path) -> None:
    source.parent.mkdir(parents=True, exist_ok=True)
    source.symlink_to(os.path.relpath(target, source.parent))


def in_hub_cache(cache: Path, model: Path, shared: tuple[str, ...]) -> Path:
    """Moves the model's folder into a cache. The files that are `shared` go to its common blobs."""
    repository = cache / "models--a--b"
    (repository / "blobs").mkdir(parents=True)
    (cache / "blobs").mkdir()
    (cache / "blobs/.huggingface-shared-blobs").write_text("1\n")
    for number, file in enumerate(sorted(model.parent.iterdir())):
        digest = f"{number:02}" * 32
        blob = own = repository / "blobs" / digest
        if file.name in shared:
            blob = cache / "blobs" / digest[:2] / digest
            blob.parent.mkdir()
            link(own, blob)
        file.rename(blob)
        link(repository / "snapshots/0123/onnx" / file.name, own)
    return repository / "snapshots/0123/onnx" / model.name


def files_in(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
