"""Times quantised models and decoders beside ONNX Runtime and OpenVINO, and prints Markdown."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.compare import call, print_head, print_row, processor, run_comparison
from bench.models import ROOT
from bench.quantised_works import Limit, Work, works

TITLES = {"shapeproof": "shapeproof", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
# The names of the steps. A MatMul that stays as it is has no weights.
PRODUCTS = re.compile(r".+MatMul.*|MatMul.+|.*Gemm|.*Product")
ATTENTION = re.compile(r".*Attention")
PROFILED_RUNS = 5

Figures = dict[str, float]
Peaks = dict[Limit, float]


@dataclass
class Result:
    work: Work
    threads: int
    engines: dict[str, Figures]  # Without a peer that fails, or gives another result.

    def cells(self, key: str, digits: int) -> list[str]:
        return [
            f"{self.engines[engine][key]:.{digits}f}" if engine in self.engines else "-"
            for engine in TITLES
        ]

    def ratio(self, key: str) -> float:
        peers = (figures[key] for name, figures in self.engines.items() if name != "shapeproof")
        return self.engines["shapeproof"][key] / min(peers)


def take_turn(
    arguments: argparse.Namespace, engine: str, work: Work, threads: int, scratch: Path
) -> Figures | str:
    """An engine's figures, or why it has none. ONNX Runtime has had the first turn."""
    model, output = work.find_model(arguments.cache), scratch / f"{engine}.npy"
    words = [ROOT / "bench" / "turn.py", engine, model, scratch / "inputs.npz", threads]
    done = subprocess.run(
        [sys.executable, *map(str, [*words, work.tokens, output])],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(arguments.program.parents[1] / "python")},
    )
    if done.returncode != 0:
        return f"it exited {done.returncode}: {done.stderr.strip()[-200:]}"
    result, expected = np.load(output), np.load(scratch / "onnxruntime.npy")
    if result.shape != expected.shape:
        return f"its result has shape {result.shape}, not {expected.shape}"
    error = float(np.max(np.abs(result - expected)) / np.max(np.abs(expected)))
    if not error <= work.tolerance:
        return f"its result differs from ONNX Runtime's by {error:.2g} of its range"
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures | {"error": error}


def take_turns(arguments: argparse.Namespace, work: Work, threads: int, scratch: Path) -> Result:
    np.savez(scratch / "inputs.npz", allow_pickle=False, **work.phases[0].feeds)
    turns: dict[str, list[Figures]] = {"onnxruntime": [], "openvino": [], "shapeproof": []}
    for _ in range(arguments.rounds):
        for engine in list(turns):
            figures = take_turn(arguments, engine, work, threads, scratch)
            if not isinstance(figures, str):
                turns[engine].append(figures)
            elif engine == "openvino":
                print(f"{work.name} leaves out OpenVINO, as {figures}", file=sys.stderr)
                del turns[engine]
            else:
                sys.exit(f"{TITLES[engine]} failed on {work.name}: {figures}")
    medians = {
        engine: {key: statistics.median(turn[key] for turn in taken) for key in taken[0]}
        for engine, taken in turns.items()
    }
    return Result(work, threads, medians)


def measure_peaks(program: Path, threads: int) -> Peaks:
    multiply_adds = program.with_name("multiply_add_peak")
    return {
        Limit.FLOATS: threads * float(call(multiply_adds)),
        Limit.BYTES: threads * float(call(multiply_adds, "bytes")),
        Limit.MEMORY: float(call(program.with_name("memory_bandwidth"), threads)),
    }


def print_times(results: list[Result]) -> None:
    print_head("Work, ms", "Threads", *TITLES.values(), "Of the faster peer")
    for result in results:
        for part in ("pass", "prompt", "token") if result.work.tokens else ("pass",):
            name, key = result.work.name + ("" if part == "pass" else f", {part}"), f"{part}_ms"
            print_row(name, result.threads, *result.cells(key, 1), f"{result.ratio(key):.2f}")
    mean = statistics.geometric_mean(result.ratio("pass_ms") for result in results)
    print(f"\nThe geometric mean of the ratios of whole passes is {mean:.2f}.")


def print_start_up(results: list[Result]) -> None:
    peers = list(TITLES.values())[1:]
    print_head("Work", "Threads", "First result", *peers, "Peak MB", *peers, "Error")
    for result in results:
        cells = result.cells("first_ms", 0) + result.cells("peak_mb", 0)
        error = result.engines["shapeproof"]["error"]
        print_row(result.work.name, result.threads, *cells, f"{error:.0e}")


def print_kernels(
    arguments: argparse.Namespace, result: Result, peaks: Peaks, scratch: Path
) -> None:
    work, inputs = result.work, scratch / "phase.npz"

    def print_rate(phase: str, kernel: str, ms: float, amount: float, limit: Limit) -> None:
        rate = amount / ms * 1e3
        cells = f"{ms:.2f}", f"{rate / 1e9:.1f} {limit.value}", f"{rate / peaks[limit]:.0%}"
        print_row(f"{work.name}, {phase}", result.threads, kernel, *cells)

    for phase in work.phases:
        np.savez(inputs, allow_pickle=False, **phase.feeds)
        report = call(
            *(arguments.program, "bench", work.find_model(arguments.cache), "--inputs", inputs),
            *("--threads", result.threads, "--runs", PROFILED_RUNS),
            *("--by", "operator", "--format", "json"),
        )
        times = {row["op"]: row["ms"] for row in json.loads(report)["by_operator"]}
        for pattern, load in ((PRODUCTS, phase.products), (ATTENTION, phase.attention)):
            if names := [name for name in times if pattern.fullmatch(name)]:
                kernel = ", ".join(f"`{name}`" for name in names)
                print_rate(phase.name, kernel, sum(times[name] for name in names), *load)
        if phase.products[1] is Limit.MEMORY:
            ms = result.engines["shapeproof"]["token_ms"]
            read = phase.products[0] + phase.attention[0]
            print_rate(phase.name, "The whole call from Python", ms, read, Limit.MEMORY)


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    chosen = [work for work in works() if arguments.only.lower() in work.name.lower()]
    if not chosen:
        sys.exit(f"no work's name holds '{arguments.only}'")
    peers = (f"{TITLES[peer]} {version(peer)}" for peer in ("onnxruntime", "openvino"))
    print(f"On {processor()}, beside {' and '.join(peers)}.")
    print(f"Medians of the rounds, of which there were {arguments.rounds}.")
    peaks = {threads: measure_peaks(arguments.program, threads) for threads in arguments.threads}
    print_head("Threads", *(f"Peak, {limit.value}" for limit in Limit))
    for threads, rates in peaks.items():
        print_row(threads, *(f"{rates[limit] / 1e9:.1f}" for limit in Limit))
    results = [
        take_turns(arguments, work, threads, scratch) for work in chosen for threads in peaks
    ]
    print_times(results)
    print_start_up(results)
    print_head("Run", "Threads", "Kernel", "ms", "Rate", "Of peak")
    for result in results:
        print_kernels(arguments, result, peaks[result.threads], scratch)


if __name__ == "__main__":
    run_comparison(__doc__, compare)
