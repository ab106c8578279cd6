"""peer.py MODEL INPUTS THREADS RUNS [OUTPUTS] runs ONNX Runtime, and prints its figures as JSON.

It is a process of its own, so that its threads cannot spin while ours run. Neither its time to the
first result nor its memory counts Python or the libraries that it imports.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

WARM_UP_RUNS = 3


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def main(model: str, inputs: str, threads: str, runs: str, outputs: str = "") -> None:
    idle_mb = memory_mb("VmRSS")
    start = time.perf_counter()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    with np.load(inputs) as stored:
        feeds = dict(stored)
    results = session.run(None, feeds)
    figures = {
        "first_ms": (time.perf_counter() - start) * 1e3,
        "peak_mb": memory_mb("VmHWM") - idle_mb,
    }
    times = []
    for _ in range(WARM_UP_RUNS + int(runs)):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append((time.perf_counter() - start) * 1e3)
    if outputs:
        names = [output.name for output in session.get_outputs()]
        np.savez(outputs, **dict(zip(names, results, strict=True)))
    print(json.dumps(figures | {"median_ms": statistics.median(times[WARM_UP_RUNS:])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
