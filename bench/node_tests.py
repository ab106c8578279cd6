"""Checks the `onnx` package's node tests that have only numeric tensors, and prints the verdicts.

They all run, so none may be refuted or invalid, and no inferred output may differ from the test's.
With --run they are run instead, and must give the test's outputs within the test's tolerance.
Any failure that is not among the known ones makes it exit 1.
"""

import argparse
import collections
import json
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

DEFAULT_PROGRAM = Path(__file__).resolve().parents[1] / "build" / "bin" / "shapeproof"
DECIDED = ("proved", "guarded")
# By outcome, the tests that may have it. docs/kernels.md and docs/performance.md say why.
NO_RULE = "adagrad.*|adam.*|.*momentum.*|flexattention.*|gemm_high_rank_transpose"
OPSET_1 = "not_[234]d"
KNOWN_IN_CHECK = {
    "unknown": f"{NO_RULE}|(affine_grid|reduce_log_sum_exp)_.*expanded.*",
    "error": OPSET_1,
}
KNOWN_IN_RUN = {
    "refused": f"{NO_RULE}|{OPSET_1}|image_decoder_.*",
    "mismatch": "logsoftmax_small_.*_expanded.*|bernoulli.*|dft_inverse(_opset19)?"
    "|attention_4d_causal_fp16_expanded|geglu(_approximate_none|_float16)?_expanded"
    "|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
# The onnx package's own runner allows two units in the last place of bf16.
BF16_RTOL = 2**-6


def dtype_name(number: int) -> str:
    name = str(onnx.TensorProto.DataType.Name(number)).lower()
    name = {"float": "f32", "double": "f64"}.get(name, name)
    for long, short in (("float", "f"), ("uint", "u"), ("int", "i"), ("complex", "c")):
        name = name.replace(long, short)
    return name


def as_tensor(value: object, name: str) -> onnx.TensorProto:
    if isinstance(value, onnx.TensorProto):
        tensor = onnx.TensorProto()
        tensor.CopyFrom(value)
        tensor.name = name
        return tensor
    return onnx.numpy_helper.from_array(np.asarray(value), name)


def is_numeric(value: onnx.ValueInfoProto) -> bool:
    return value.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING)


def fits_npz(tensor: onnx.TensorProto) -> bool:
    return bool(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).isbuiltin == 1)


def write_run(folder: Path, case: TestCase) -> None:
    """An input of a dtype that NumPy lacks becomes a constant, and such an output is cast."""
    assert case.model is not None and case.data_sets
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    inputs, outputs = case.data_sets[0]
    feeds, expected = {}, {}
    for value, data in zip(list(graph.input), inputs, strict=True):
        tensor = as_tensor(data, value.name)
        if fits_npz(tensor):
            feeds[value.name] = onnx.numpy_helper.to_array(tensor)
        else:
            graph.initializer.append(tensor)
            graph.input.remove(value)
    rtol = case.rtol
    for value, data in zip(graph.output, outputs, strict=True):
        tensor = as_tensor(data, value.name)
        array = onnx.numpy_helper.to_array(tensor)
        if not fits_npz(tensor):
            wide = onnx.TensorProto.FLOAT
            graph.node.append(
                onnx.helper.make_node("Cast", [value.name], [f"{value.name}_f32"], to=wide)
            )
            value.name, value.type.tensor_type.elem_type = graph.node[-1].output[0], wide
            array = array.astype(np.float32)
        if tensor.data_type == onnx.TensorProto.BFLOAT16:
            rtol = max(rtol, BF16_RTOL)
        expected[value.name] = array
    onnx.save(model, folder / f"{case.name}.run.onnx")
    np.savez(folder / f"{case.name}.in.npz", allow_pickle=False, **feeds)
    np.savez(
        folder / f"{case.name}.out.npz",
        allow_pickle=False,
        tolerances=[rtol, case.atol],
        **expected,
    )


def write_cases(folder: Path) -> None:
    """Each test as it is, with its operands as constants, and the outputs that it expects."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:
        assert case.model is not None and case.data_sets
        graph = case.model.graph
        if not all(is_numeric(value) for value in [*graph.input, *graph.output]):
            continue
        write_run(folder, case)
        inputs, outputs = case.data_sets[0]
        expected = {}
        for value, output in zip(graph.output, outputs, strict=True):
            tensor = as_tensor(output, value.name)
            expected[value.name] = [dtype_name(tensor.data_type), list(tensor.dims)]
        (folder / f"{case.name}.json").write_text(json.dumps(expected))
        onnx.save(case.model, folder / f"{case.name}.onnx")
        graph.initializer.extend(
            as_tensor(data, value.name) for value, data in zip(graph.input, inputs, strict=True)
        )
        del graph.input[:]
        onnx.save(case.model, folder / f"{case.name}.constants.onnx")


def judge(
    program: Path, model: Path, expected: dict[str, tuple[str, list[int]]]
) -> tuple[str, str]:
    """The verdict, or `mismatch` or `error`, and the reason for it."""
    command = [str(program), "check", str(model), "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1, 3):
        return "error", f"exit {result.returncode}: {result.stderr.strip()}"
    report = json.loads(result.stdout)
    if report["verdict"] not in DECIDED:
        finding = next(f for f in report["findings"] if f["status"] in ("refuted", "unknown"))
        return report["verdict"], f"{finding['constraint']}: {finding['message']}"
    for output in report["outputs"]:
        dtype, dims = expected[output["name"]]
        shape = output["shape"]
        # A dim that is not a number depends on the inputs' elements.
        agrees = shape is None or (
            len(shape) == len(dims)
            and all(not a.isdigit() or int(a) == b for a, b in zip(shape, dims, strict=True))
        )
        if output["dtype"] != dtype or not agrees:
            return "mismatch", f"{output['name']} is {output['dtype']}{shape}, not {dtype}{dims}"
    return report["verdict"], ""


def judge_run(program: Path, case: Path, output: Path) -> tuple[str, str]:
    """`pass`, `mismatch`, `refused` or `crash`, and the reason for it."""
    files = ["--inputs", str(case.with_suffix(".in.npz")), "--output", str(output)]
    command = [str(program), "run", str(case.with_suffix(".run.onnx")), *files]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        return "refused" if result.returncode > 0 else "crash", result.stderr.strip()
    with np.load(output) as actual, np.load(case.with_suffix(".out.npz")) as stored:
        expected = dict(stored)
        rtol, atol = expected.pop("tolerances")
        for name, wanted in expected.items():
            try:
                if wanted.dtype.kind == "f":
                    np.testing.assert_allclose(actual[name], wanted, rtol, atol, strict=True)
                else:
                    np.testing.assert_array_equal(actual[name], wanted, strict=True)
            except AssertionError as error:
                facts = [
                    line for line in str(error).splitlines() if re.match("Mism|Max|.*mism", line)
                ]
                return "mismatch", f"{name}: {'; '.join(facts)}"
    return "pass", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=DEFAULT_PROGRAM)
    parser.add_argument("--cases", type=Path, help="a folder that keeps the models between runs")
    parser.add_argument("--constants", action="store_true", help="make the inputs constants")
    parser.add_argument("--run", action="store_true", help="run the tests, and compare outputs")
    parser.add_argument("--only", default="", help="a pattern for the names of the tests")
    parser.add_argument("--sample", type=int, help="try only this many, chosen at random")
    parser.add_argument("--seed", type=int, default=0, help="for --sample")
    arguments = parser.parse_args()

    good = ("pass",) if arguments.run else DECIDED
    known = KNOWN_IN_RUN if arguments.run else KNOWN_IN_CHECK
    new_failures = []
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder: Path = arguments.cases or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not any(folder.glob("*.run.onnx")):
            write_cases(folder)
        cases = [x for x in sorted(folder.glob("*.json")) if re.search(arguments.only, x.stem)]
        random.Random(arguments.seed).shuffle(cases)
        for case in sorted(cases[: arguments.sample]):
            if arguments.run:
                verdict, reason = judge_run(arguments.program, case, Path(scratch) / "result.npz")
            else:
                model = case.with_suffix(".constants.onnx" if arguments.constants else ".onnx")
                verdict, reason = judge(arguments.program, model, json.loads(case.read_text()))
            counts[verdict] += 1
            if verdict not in good:
                print(f"{verdict:9}{case.stem}: {reason}", flush=True)
                if verdict not in known or not re.fullmatch(f"test_({known[verdict]})", case.stem):
                    new_failures.append(case.stem)

    share = sum(counts[verdict] for verdict in good) / max(counts.total(), 1)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    what = "pass" if arguments.run else "are proved or guarded"
    print(f"{share:.1%} of {counts.total()} tests {what}: {tally}")
    if new_failures:
        print(f"Not known to fail: {', '.join(new_failures)}")
    return 0 if counts and not new_failures else 1


if __name__ == "__main__":
    sys.exit(main())
