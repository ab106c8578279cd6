#!/usr/bin/env python3
"""Compares the CUDA back end with the CPU one, on the files that scripts/gpu-check packed.

Exits 0 if all agrees, 1 if not, and 2 with no usable GPU. It needs only Python's own library.
"""

import array
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

TOLERANCE = 1e-4
MODELS = ("tiny_bert", "tiny_convnet")


class CheckError(Exception):
    pass


def call(command: list[str], expected: int = 0) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != expected:
        raise CheckError(f"{' '.join(command)} exited {result.returncode}:\n{result.stdout}")
    return result.stdout


def run_command(model: str, device: str, inputs: str = "") -> list[str]:
    files = ["--inputs", f"examples/{inputs or model}.npz", "--output", f"{device}.npz"]
    return ["bin/shapeproof", "run", f"examples/{model}.onnx", "--device", device, *files]


def read_floats(path: str) -> dict[bytes, list[float]]:
    """The arrays of an .npz file, each under its name and header, which holds its shape."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            contents = archive.read(name)
            start = 10 + int.from_bytes(contents[8:10], "little")
            if b"'<f4'" not in contents[:start]:
                raise CheckError(f"{name} in {path} is not float32")
            arrays[name.encode() + contents[:start]] = list(array.array("f", contents[start:]))
    return arrays


def check_kernels() -> str:
    call(["bin/cuda_test", "--gtest_brief=1", "--gtest_output=json:tests.json"])
    suites = json.loads(Path("tests.json").read_text())["testsuites"]
    tests = [test for suite in suites for test in suite["testsuite"]]
    skipped = [test["name"] for test in tests if test["result"] != "COMPLETED"]
    if skipped or not tests:
        raise CheckError(f"tests that did not run: {skipped or 'all'}")
    return f"{len(tests)} tests"


def check_model(model: str) -> str:
    call(run_command(model, "cpu"))
    call(run_command(model, "cuda"))
    expected, actual = read_floats("cpu.npz"), read_floats("cuda.npz")
    if not expected or expected.keys() != actual.keys():
        raise CheckError("the outputs differ in their names or shapes")
    errors = [
        abs(a - b) for key in expected for a, b in zip(expected[key], actual[key], strict=True)
    ]
    if wrong := [error for error in errors if not error <= TOLERANCE]:
        raise CheckError(f"{len(wrong)} of {len(errors)} values differ, by up to {max(wrong):.2g}")
    return f"largest difference {max(errors):.1e}"


def check_refusal() -> str:
    Path("cuda.npz").unlink(missing_ok=True)
    message = call(run_command("tiny_bert", "cuda", "tiny_bert_bad_token"), expected=1)
    if "Gather.index_in_bounds" not in message or "4242" not in message:
        raise CheckError(f"the message lacks the constraint or the value: {message}")
    if Path("cuda.npz").exists():
        raise CheckError("an output was written")
    return "refused"


def check_memory(sanitizer: str) -> str:
    prefix = [sanitizer, "--error-exitcode", "99"]
    call([*prefix, "bin/cuda_test", "--gtest_brief=1"])
    for model in MODELS:
        call([*prefix, *run_command(model, "cuda")])
    call([*prefix, *run_command("tiny_bert", "cuda", "tiny_bert_bad_token")], expected=1)
    return "no errors"


def attempt(title: str, check: Callable[..., str], *arguments: str) -> bool:
    try:
        print(f"ok      {title}: {check(*arguments)}", flush=True)
    except (CheckError, OSError) as error:
        print(f"FAILED  {title}: {error}", flush=True)
        return False
    return True


def check_all() -> int:
    probe = subprocess.run(run_command(MODELS[0], "cuda"), capture_output=True, text=True)
    if probe.returncode in (2, 127):
        print(f"gpu-check: no usable GPU, so nothing was checked: {probe.stderr.strip()}")
        return 2

    results = [attempt("cuda_test", check_kernels)]
    results += [attempt(f"{model} on CUDA and CPU", check_model, model) for model in MODELS]
    results.append(attempt("a bad index", check_refusal))
    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if sanitizer:
        results.append(attempt("compute-sanitizer", check_memory, sanitizer))
    else:
        print("skipped compute-sanitizer: it is not installed")
    print(f"gpu-check: {sum(results)} passed, {len(results) - sum(results)} failed")
    return 0 if all(results) else 1


def main() -> int:
    files = Path(__file__).resolve().with_name("files.tar.gz")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        subprocess.run(["tar", "-xzf", files], check=True)
        folders = [f"{scratch}/lib", os.environ.get("LD_LIBRARY_PATH"), "/usr/local/cuda/lib64"]
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        return check_all()


if __name__ == "__main__":
    sys.exit(main())
