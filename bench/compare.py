"""Times shapeproof beside ONNX Runtime on full-size models, and prints Markdown tables."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from bench.models import DEFAULT_CACHE, ROOT, Workload, find_model, workloads

DEFAULT_PROGRAM = ROOT / "build" / "bin" / "shapeproof"
# As a share of an output's largest element.
TOLERANCE = 1e-4
TURN_MS = 500
MIN_RUNS = 5

Samples = dict[str, list[float]]


def call(*words: object, exit_codes: tuple[int, ...] = (0,)) -> str:
    command = [str(word) for word in words]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in exit_codes:
        sys.exit(f"{' '.join(command)} exited {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def measure(
    report: Path, *words: object, exit_codes: tuple[int, ...] = (0,)
) -> tuple[float, float]:
    """A process's ms and peak MB. GNU time starts it, as our own child would inherit our peak."""
    start = time.perf_counter()
    call("time", "-f", "%M", "-o", report, *words, exit_codes=exit_codes)
    return (time.perf_counter() - start) * 1e3, int(report.read_text().split()[-1]) * 1024 / 1e6


def largest_error(our_outputs: Path, their_outputs: Path) -> float:
    errors = []
    with np.load(our_outputs) as ours, np.load(their_outputs) as theirs:
        for name, expected in theirs.items():
            if ours[name].shape != expected.shape:
                sys.exit(f"{name} has shape {ours[name].shape}, not {expected.shape}")
            errors.append(float(np.max(np.abs(ours[name] - expected)) / np.max(np.abs(expected))))
            if not errors[-1] <= TOLERANCE:
                sys.exit(f"{name} differs from ONNX Runtime's by {errors[-1]:.2g} of its range")
    return max(errors)


def sample(arguments: argparse.Namespace, work: Workload, threads: int, scratch: Path) -> Samples:
    model, inputs = find_model(work.model, arguments.cache), scratch / "inputs.npz"
    np.savez(inputs, allow_pickle=False, **work.feeds)
    options = [model, "--inputs", inputs, "--threads", threads, "--format", "json"]
    run_once = [arguments.program, "run", *options, "--output", scratch / "ours.npz"]
    peer = [sys.executable, ROOT / "bench" / "peer.py", model, inputs, threads]

    # This first turn fills the file cache, and is not counted.
    call(*run_once)
    rough_ms = json.loads(call(*peer, 1, scratch / "theirs.npz"))["median_ms"]
    runs = max(MIN_RUNS, round(TURN_MS / rough_ms))
    samples: Samples = defaultdict(list)
    samples["error"].append(largest_error(scratch / "ours.npz", scratch / "theirs.npz"))

    def time_ours(*words: str) -> float:
        report = call(arguments.program, "bench", *options, "--runs", runs, *words)
        return float(json.loads(report)["median_ms"])

    for _ in range(arguments.rounds):
        samples["checked_ms"].append(time_ours("--checks", "all"))
        samples["median_ms"].append(time_ours())
        for name, figure in json.loads(call(*peer, runs)).items():
            samples[f"their_{name}"].append(figure)
        first_ms, peak_mb = measure(scratch / "time.txt", *run_once)
        samples["first_ms"].append(first_ms)
        samples["peak_mb"].append(peak_mb)
    return samples


def processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def summary(times: list[float]) -> str:
    digits = 2 if statistics.median(times) < 10 else 1
    middle, low, high = (f"{pick(times):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({low} to {high})"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    peak = float(call(arguments.program.with_name("multiply_add_peak")))
    print(
        f"On {processor()}, at a peak of {2 * peak / 1e9:.0f} GFLOP/s a core, beside ONNX Runtime"
    )
    print(f"{onnxruntime.__version__}. Median ms of {arguments.rounds} alternating rounds.")
    print_head(
        "Model", "Threads", "shapeproof", "ONNX Runtime", "Ratio", "Of peak", "`--checks all`"
    )
    results = []
    for work in workloads():
        for threads in arguments.threads if arguments.only.lower() in work.name.lower() else []:
            samples = sample(arguments, work, threads, scratch)
            medians = {name: statistics.median(figures) for name, figures in samples.items()}
            results.append((work.name, threads, medians))
            ours = medians["median_ms"]
            print_row(
                work.name,
                threads,
                summary(samples["median_ms"]),
                summary(samples["their_median_ms"]),
                f"{ours / medians['their_median_ms']:.2f}",
                f"{work.multiply_adds / (ours / 1e3) / (peak * threads):.0%}",
                f"{medians['checked_ms'] / ours:.2f}",
            )
    if not results:
        sys.exit(f"no model's name holds '{arguments.only}'")
    ratios = [medians["median_ms"] / medians["their_median_ms"] for _, _, medians in results]
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}.")
    print_head(
        "Model", "Threads", "First result", "ONNX Runtime", "Peak MB", "ONNX Runtime", "Error"
    )
    for name, threads, medians in results:
        keys = ("first_ms", "their_first_ms", "peak_mb", "their_peak_mb")
        print_row(name, threads, *(round(medians[key]) for key in keys), f"{medians['error']:.0e}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def common_options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="where exports are kept")
    parser.add_argument("--rounds", type=positive, default=5, help="turns that each side takes")
    parser.add_argument(
        "--program", type=Path, default=os.environ.get("SHAPEPROOF_BIN", DEFAULT_PROGRAM)
    )
    return parser


def run_comparison(description: str, compare: Callable[[argparse.Namespace, Path], None]) -> None:
    parser = common_options(description)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the models with this in their name"
    )
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2])
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    run_comparison(__doc__, compare)
