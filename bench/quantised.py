"""Times quantised models and decoders beside ONNX Runtime and OpenVINO, and prints Markdown."""

import argparse
import json
import re
from pathlib import Path

import numpy as np

from bench.compare import call, print_head, print_row, run_comparison
from bench.quantised_works import Limit, Work, works
from bench.race import Result, choose, print_start_up, print_times, take_turns

# The names of the steps. A MatMul that stays as it is has no weights.
PRODUCTS = re.compile(r".+MatMul.*|MatMul.+|.*Gemm|.*Conv|.*Product")
ATTENTION = re.compile(r".*Attention")
PROFILED_RUNS = 5

Peaks = dict[Limit, float]


def measure_peaks(program: Path, threads: int) -> Peaks:
    multiply_adds = program.with_name("multiply_add_peak")
    return {
        Limit.FLOATS: threads * float(call(multiply_adds)),
        Limit.BYTES: threads * float(call(multiply_adds, "bytes")),
        Limit.MEMORY: float(call(program.with_name("memory_bandwidth"), threads)),
    }


def print_kernels(
    arguments: argparse.Namespace, result: Result[Work], peaks: Peaks, scratch: Path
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
    chosen = choose(arguments, works())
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
