#!/usr/bin/env python3
"""run [PART...] checks the CUDA back end, on the files that scripts/gpu-check packed.

The parts are kernels, models, refusal, library, guard, sanitizer and bench; the default is all. It
exits 0 if they pass, 1 if not, and 2 with no usable GPU. Only bench needs Python packages.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

JOBS = min(os.cpu_count() or 1, 8)


class CheckError(Exception):
    pass


class SkipError(Exception):
    pass


def call(command: list[str], expected: int = 0) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != expected:
        raise CheckError(f"{' '.join(command[:4])} exited {result.returncode}:\n{result.stdout}")
    return result.stdout


def call_all(commands: list[list[str]]) -> None:
    with ThreadPoolExecutor(JOBS) as pool:
        calls = [pool.submit(call, command) for command in commands]
    if errors := [str(done.exception()) for done in calls if done.exception()]:
        raise CheckError("\n".join(errors))


def run_tests(program: str, *options: str) -> str:
    call([f"bin/{program}", *options, "--gtest_brief=1", "--gtest_output=json:tests.json"])
    suites = json.loads(Path("tests.json").read_text())["testsuites"]
    tests = [test for suite in suites for test in suite["testsuite"]]
    skipped = [test["name"] for test in tests if test["result"] != "COMPLETED"]
    if skipped or not tests:
        raise CheckError(f"tests that did not run: {skipped or 'all'}")
    return f"{len(tests)} tests"


def comparisons() -> list[list[str]]:
    folders = sorted(map(str, Path("cases").iterdir()))
    return [["bin/compare_on_real_gpu", *folders[job::JOBS]] for job in range(JOBS)]


def check_models() -> str:
    call_all(comparisons())
    return f"{len(list(Path('cases').iterdir()))} agree with the CPU"


def check_refusal() -> str:
    command = ["bin/shapeproof", "run", "examples/tiny_bert.onnx", "--output", "out.npz"]
    command += ["--inputs", "examples/tiny_bert_bad_token.npz", "--device"]
    on_gpu, on_cpu = (call([*command, device], expected=1) for device in ("cuda", "cpu"))
    if on_gpu != on_cpu or "Gather.index_in_bounds" not in on_gpu:
        raise CheckError(f"the GPU says {on_gpu} and the CPU {on_cpu}")
    if Path("out.npz").exists():
        raise CheckError("an output was written")
    return "a bad index gets the CPU's message"


def check_memory() -> str:
    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not sanitizer:
        raise SkipError("compute-sanitizer is not installed")
    # One test runs out of memory on purpose, and the libraries probe for kernels by failing calls.
    memcheck = [sanitizer, "--error-exitcode=99", "--report-api-errors=no"]
    racecheck = [*memcheck, "--tool=racecheck", "--kernel-name=kns=shapeproof"]
    tests = [[f"bin/{name}", "--gtest_brief=1"] for name in ("real_gpu_test", "guard_cuda_test")]
    call_all(
        [[*memcheck, *command] for command in tests + comparisons()]
        + [[*racecheck, *command] for command in comparisons()]
    )
    return "memcheck and racecheck find nothing"


def run_benchmarks() -> str:
    for module in "torch", "torchvision", "transformers", "onnx":
        if not importlib.util.find_spec(module):
            raise SkipError(f"this Python has no {module}")
    if subprocess.run([sys.executable, "-m", "bench.gpu", "bin/gpu_bench", "models"]).returncode:
        raise CheckError("it stopped, or an output is too far from PyTorch's")
    return "the outputs agree with PyTorch's"


PARTS: dict[str, Callable[[], str]] = {
    "kernels": lambda: run_tests("real_gpu_test"),
    "models": check_models,
    "refusal": check_refusal,
    "library": lambda: run_tests("api_test", "--gtest_filter=CudaSession.*"),
    "guard": lambda: run_tests("guard_cuda_test"),
    "sanitizer": check_memory,
    "bench": run_benchmarks,
}


def attempt(part: str) -> bool:
    try:
        print(f"ok      {part}: {PARTS[part]()}", flush=True)
    except SkipError as error:
        print(f"skipped {part}: {error}", flush=True)
    except (CheckError, OSError) as error:
        print(f"FAILED  {part}: {error}", flush=True)
        return False
    return True


def library_folders() -> list[str]:
    """Ours, the user's, and then those where cuBLAS and cuDNN may be: in wheels, or the Toolkit."""
    wheels = [str(lib) for place in sys.path for lib in Path(place).glob("nvidia/*/lib")]
    given = os.environ.get("LD_LIBRARY_PATH", "")
    return [str(Path("lib").resolve()), given, *wheels, "/usr/local/cuda/lib64"]


def main(parts: list[str]) -> int:
    if not set(parts) <= set(PARTS):
        print(__doc__)
        return 2
    files = Path(__file__).resolve().with_name("files.tar.gz")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        subprocess.run(["tar", "-xzf", files], check=True)
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, library_folders()))
        try:
            call(["bin/compare_on_real_gpu"])
        except CheckError as error:
            print(f"gpu-check: no usable GPU, so nothing was checked: {error}")
            return 2
        results = [attempt(part) for part in parts]
    print(f"gpu-check: {results.count(False)} of {len(results)} parts failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(PARTS)))
