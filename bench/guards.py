"""Times the guard library, and a guarded MiniLM beside the plain one in ONNX Runtime."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

MODEL = "Xenova/all-MiniLM-L6-v2"
BUILT = Path(__file__).resolve().parents[1] / "build" / "bin"
DTYPES = ("i64", "i32", "f32")


def call(*words: object) -> str:
    command = [str(word) for word in words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_library(program: Path, contract: Path) -> None:
    flags = {
        "format": "json",
        "min_time": 0.02,
        "repetitions": 15,
        "enable_random_interleaving": "true",
    }
    report = call(program, contract, *(f"--benchmark_{k}={v}" for k, v in flags.items()))
    runs = json.loads(report)["benchmarks"]
    assert not any(run.get("error_occurred") for run in runs), "a check refused its input"
    # The best of each, since whatever else the machine does can only slow a run.
    timed = sorted(
        (run for run in runs if "aggregate_name" not in run), key=lambda r: r["cpu_time"]
    )
    ns = {run["run_name"]: run["cpu_time"] for run in reversed(timed)}
    print(f"Shapes of 1 x 128 tokens: {ns['BertShapes']:.0f} ns.", end=" ")
    print(f"With their contents: {ns['BertShapesAndContents']:.0f} ns.\n")
    print("| Tensor | Plain read |", " | ".join(DTYPES), "|")
    print("| --- " * (2 + len(DTYPES)) + "|")
    for size in sorted(int(name.split("/")[1]) for name in ns if name.startswith("Read/")):
        read = ns[f"Read/{size}"]
        shares = (f"{read / ns[f'CheckContents/{dtype}/{size}']:.0%}" for dtype in DTYPES)
        label = f"{size >> 20} MiB" if size >= 1 << 20 else f"{size >> 10} KiB"
        print(f"| {label} | {size / read:.0f} GB/s |", " | ".join(shares), "|")


def open_session(model: Path, optimized: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.optimized_model_filepath = str(optimized or "")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def optimized_ops(model: Path, scratch: Path) -> Counter[tuple[bool, str]]:
    """The operators that ONNX Runtime ends up with, and whether each is ours."""
    open_session(model, scratch / "optimized.onnx")
    nodes = onnx.load(scratch / "optimized.onnx").graph.node
    return Counter((node.name.startswith("shapeproof/"), node.op_type) for node in nodes)


def time_pair(plain: Path, guarded: Path, tokens: int, runs: int) -> tuple[float, float]:
    """Median CPU seconds of the plain model, and the median ratio of runs that are side by side."""
    feeds = {
        "input_ids": np.random.default_rng(0).integers(0, 30000, (1, tokens), dtype=np.int64),
        "attention_mask": np.ones((1, tokens), np.int64),
        "token_type_ids": np.zeros((1, tokens), np.int64),
    }
    sessions = [open_session(plain), open_session(guarded)]
    np.testing.assert_array_equal(*(session.run(None, feeds)[0] for session in sessions))
    seconds: tuple[list[float], list[float]] = ([], [])
    for _ in range(runs):
        for session, times in zip(sessions, seconds, strict=True):
            start = time.thread_time()
            session.run(None, feeds)
            times.append(time.thread_time() - start)
    ratios = (after / before for before, after in zip(*seconds, strict=True))
    return statistics.median(seconds[0]), statistics.median(ratios)


def time_guards(plain: Path, guarded: Path, arguments: argparse.Namespace) -> None:
    before, after = (optimized_ops(model, guarded.parent) for model in (plain, guarded))
    added = sum(count for (ours, _), count in after.items() if ours)
    same = before == Counter({key: count for key, count in after.items() if not key[0]})
    print(f"\nOptimised, it has {before.total()} nodes, and guards add {added}.", end=" ")
    print(f"Its own operators are {'the same' if same else 'NOT the same'} with them.\n")
    print(f"| Tokens | ONNX Runtime {onnxruntime.__version__} | Guards add | Range of sessions |")
    print("| --- | --- | --- | --- |")
    for tokens in arguments.tokens:
        # Where a session's weights lie in memory changes its speed, so several are made.
        pairs = [time_pair(plain, guarded, tokens, arguments.runs) for _ in range(arguments.pairs)]
        milliseconds = statistics.median(seconds for seconds, _ in pairs) * 1e3
        costs = sorted(ratio - 1 for _, ratio in pairs)
        print(
            f"| {tokens} | {milliseconds:.1f} ms | {statistics.median(costs):.2%} |",
            f"{costs[0]:.2%} to {costs[-1]:.2%} |",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["library", "onnx"])
    parser.add_argument("--tokens", type=int, nargs="+", default=[16, 128])
    parser.add_argument("--pairs", type=int, default=7, help="pairs of sessions")
    parser.add_argument("--runs", type=int, default=40, help="inferences in each session")
    parser.add_argument(
        "--program", type=Path, default=os.environ.get("SHAPEPROOF_BIN", BUILT / "shapeproof")
    )
    arguments = parser.parse_args()
    model = Path(hf_hub_download(MODEL, "onnx/model.onnx"))
    with tempfile.TemporaryDirectory() as folder:
        contract, guarded = Path(folder) / "contract.json", Path(folder) / "guarded.onnx"
        if arguments.only != "onnx":
            call(arguments.program, "contract", model, "--output", contract)
            time_library(BUILT / "guard_bench", contract)
        if arguments.only != "library":
            call(arguments.program, "instrument", model, "--output", guarded)
            time_guards(model, guarded, arguments)


if __name__ == "__main__":
    main()
