"""Times shapeproof beside ONNX Runtime on a BERT-style encoder, and prints a Markdown table."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_PROGRAM = Path(__file__).resolve().parents[1] / "build" / "bin" / "shapeproof"
TOLERANCE = 1e-4
WARM_UP_RUNS = 3

Feeds = dict[str, NDArray[np.int64]]


def call(*words: object, exit_codes: tuple[int, ...] = (0,)) -> str:
    command = [str(word) for word in words]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in exit_codes:
        sys.exit(f"{' '.join(command)} exited {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def open_session(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def make_feeds(model: Path, tokens: int) -> Feeds:
    # Ids this low lie in any vocabulary, and the time does not depend on them.
    known: Feeds = {
        "input_ids": np.random.default_rng(0).integers(0, 100, (1, tokens), dtype=np.int64),
        "attention_mask": np.ones((1, tokens), np.int64),
        "token_type_ids": np.zeros((1, tokens), np.int64),
    }
    names = [value.name for value in open_session(model, 1).get_inputs()]
    if unknown := sorted(set(names) - set(known)):
        sys.exit(f"{model}: cannot make up the inputs {unknown}; only {list(known)}")
    return {name: known[name] for name in names}


def largest_difference(model: Path, feeds: Feeds, our_outputs: Path) -> float:
    session = open_session(model, 1)
    differences = []
    with np.load(our_outputs) as ours:
        for output, expected in zip(session.get_outputs(), session.run(None, feeds), strict=True):
            actual = ours[output.name]
            if actual.shape != expected.shape:
                sys.exit(f"{output.name} has shape {actual.shape}, not {expected.shape}")
            difference = float(np.max(np.abs(actual - expected)))
            if not difference <= TOLERANCE:
                sys.exit(f"{output.name} differs from ONNX Runtime's by {difference:.2g}")
            differences.append(difference)
    return max(differences)


def time_onnx_runtime(model: Path, feeds: Feeds, threads: int, runs: int) -> float:
    """The median in ms. The session ends here, so that its threads cannot spin while ours run."""
    session = open_session(model, threads)
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[WARM_UP_RUNS:])


def measure_check(program: Path, model: Path, report: Path) -> tuple[float, float]:
    """Seconds and peak MB. GNU time starts it, since our own child would inherit our peak."""
    start = time.perf_counter()
    call("time", "-f", "%M", "-o", report, program, "check", model, exit_codes=(0, 1, 3))
    return time.perf_counter() - start, int(report.read_text().split()[-1]) * 1024 / 1e6


def processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help=f"default: download {DEFAULT_MODEL}")
    parser.add_argument("--tokens", type=positive, default=128)
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5, help="turns that each side takes")
    parser.add_argument("--runs", type=positive, default=30, help="inferences in a turn")
    parser.add_argument(
        "--program", type=Path, default=os.environ.get("SHAPEPROOF_BIN", DEFAULT_PROGRAM)
    )
    arguments = parser.parse_args()
    if arguments.model and not arguments.model.is_file():
        parser.error(f"{arguments.model} is not a file")
    return arguments


def compare(arguments: argparse.Namespace, model: Path, scratch: Path) -> None:
    inputs, outputs = scratch / "inputs.npz", scratch / "outputs.npz"
    feeds = make_feeds(model, arguments.tokens)
    np.savez(inputs, allow_pickle=False, **feeds)

    print(f"{arguments.model or DEFAULT_MODEL}, 1 x {arguments.tokens} tokens, on {processor()}.")
    print(f"Median ms of {arguments.rounds} alternating rounds, with their range.\n")
    print(f"| Threads | shapeproof | ONNX Runtime {onnxruntime.__version__} | Ratio | Max error |")
    print("| --- | --- | --- | --- | --- |")
    for threads in arguments.threads:
        options = [model, "--inputs", inputs, "--threads", threads, "--format", "json"]
        call(arguments.program, "run", *options, "--output", outputs)
        error = largest_difference(model, feeds, outputs)
        ours, theirs = [], []
        for _ in range(arguments.rounds):
            report = call(arguments.program, "bench", *options, "--runs", arguments.runs)
            ours.append(json.loads(report)["median_ms"])
            theirs.append(time_onnx_runtime(model, feeds, threads, arguments.runs))
        ratio = statistics.median(ours) / statistics.median(theirs)
        print(f"| {threads} | {summary(ours)} | {summary(theirs)} | {ratio:.2f} | {error:.1e} |")

    seconds, megabytes = measure_check(arguments.program, model, scratch / "time.txt")
    print(f"\n`shapeproof check` takes {seconds:.2f} s and peaks at {megabytes:.0f} MB.")


def main() -> None:
    arguments = parse_arguments()
    model = arguments.model or Path(hf_hub_download(DEFAULT_MODEL, "onnx/model.onnx"))
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments, model, Path(scratch))


if __name__ == "__main__":
    main()
