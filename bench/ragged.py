"""Times a model on ragged sequences beside the same model on padded ones.

The model is a feed-forward block with a layer norm, then attention pooling: a softmax along each
sequence and a weighted sum. The padded one masks its softmax. Every batch has the same number of
sequences and the same longest one, so only the number of real rows changes.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[1]
BLOCK = """
    normed = LayerNormalization(x, gain)
    wide = MatMul(normed, up)
    active = Relu(wide)
    narrow = MatMul(active, down)
    hidden = Add(x, narrow)
    scores = MatMul(hidden, query)
"""
POOL = """
    weights = Softmax<axis = 1>(kept)
    weighted = Mul(hidden, weights)
    pooled = ReduceSum<keepdims = 0>(weighted, along)
"""
RAGGED = (
    "float[total, {0}] rows, int64[n] offsets",
    "x = shapeproof.ragged.AsNested(rows, offsets)" + BLOCK + "kept = Identity(scores)" + POOL,
)
PADDED = (
    "float[batch, seq, {0}] x, bool[batch, seq, 1] mask",
    BLOCK + "kept = Where(mask, scores, never)" + POOL,
)
Feeds = dict[str, np.ndarray]


def write_model(path: Path, form: tuple[str, str], width: int) -> Path:
    header = '<ir_version: 10, opset_import: ["" : 21, "shapeproof.ragged" : 1]>'
    model = onnx.parser.parse_model(
        f"{header} g ({form[0].format(width)}) => (pooled) {{ {form[1]} }}"
    )
    random = np.random.default_rng(0)
    shapes = {"gain": [width], "up": [width, 4 * width], "down": [4 * width, width]}
    constants = {
        name: (random.standard_normal(shape) / np.sqrt(width)).astype(np.float32)
        for name, shape in (shapes | {"query": [width, 1]}).items()
    } | {"along": np.array([1]), "never": np.array(-np.inf, np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, path)
    return path


def make_feeds(lengths: np.ndarray, width: int) -> tuple[Feeds, Feeds]:
    mask = np.arange(lengths.max()) < lengths[:, None]
    x = np.random.default_rng(0).standard_normal((*mask.shape, width), np.float32)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return {"rows": x[mask], "offsets": offsets}, {"x": x, "mask": mask[..., None]}


def time_run(options: argparse.Namespace, model: Path, feeds: Feeds) -> tuple[float, np.ndarray]:
    inputs, outputs = model.with_name("in.npz"), model.with_name("out.npz")
    np.savez(inputs, allow_pickle=False, **feeds)
    command = [options.program, "bench", model, "--inputs", inputs, "--output", outputs]
    command += ["--format", "json", "--runs", options.runs, "--device", options.device]
    command += ["--threads", options.threads]
    printed = subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE).stdout
    with np.load(outputs) as results:
        return json.loads(printed)["median_ms"], results["pooled"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    built = ROOT / "build" / "bin" / "shapeproof"
    parser.add_argument("--program", default=os.environ.get("SHAPEPROOF_BIN", built))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    for name, usual in ("batch", 32), ("longest", 512), ("width", 256), ("runs", 9), ("threads", 1):
        parser.add_argument(f"--{name}", type=int, default=usual)
    options = parser.parse_args()
    print("| Real rows | Of the padded | Ragged, ms | Padded, ms | Speed-up | Ragged, µs a row |")
    print("| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        ragged = write_model(Path(folder, "ragged.onnx"), RAGGED, options.width)
        padded = write_model(Path(folder, "padded.onnx"), PADDED, options.width)
        for skew in (0, 0.25, 0.5, 1, 2):
            # As in Zipf's law, the k-th longest has 1 / k^skew of the longest one's rows.
            ranks = np.random.default_rng(0).permutation(options.batch) + 1.0
            lengths = np.ceil(options.longest / ranks**skew).astype(np.int64)
            packed_feeds, padded_feeds = make_feeds(lengths, options.width)
            ragged_ms, ours = time_run(options, ragged, packed_feeds)
            padded_ms, theirs = time_run(options, padded, padded_feeds)
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
            real = int(lengths.sum())
            print(
                f"| {real} | {real / (options.batch * options.longest):.0%} | {ragged_ms:.2f} "
                f"| {padded_ms:.2f} | {padded_ms / ragged_ms:.1f} | {1e3 * ragged_ms / real:.2f} |"
            )


if __name__ == "__main__":
    main()
