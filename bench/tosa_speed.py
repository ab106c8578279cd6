"""Times `shapeproof check` beside `mlir-opt --tosa-validate`, on a small graph and a large one."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.compare import call, common_options, processor, summary

SIZES = (20, 10_000)


class Network:
    """Residual blocks, each with weights of its own, whose width changes from one to the next."""

    def __init__(self, batch: str) -> None:
        self.batch = batch
        self.lines: list[str] = []
        self.types = {"%x": self.image(8)}

    def image(self, channels: int, side: int = 16) -> str:
        return f"tensor<{self.batch}x{side}x{side}x{channels}xf32>"

    def add(self, op: str, operands: list[str], result: str, attributes: str = "") -> str:
        name = f"%{len(self.lines)}"
        types = ", ".join(self.types[operand] for operand in operands)
        head = '"tosa.const"()' if op == "const" else f"tosa.{op} {', '.join(operands)}"
        self.lines.append(f"  {name} = {head} {attributes} : ({types}) -> {result}")
        self.types[name] = result
        return name

    def constant(self, value: str, dims: str) -> str:
        tensor = f"tensor<{dims}>"
        return self.add("const", [], tensor, f"<{{values = dense<{value}> : {tensor}}}>")

    def text(self, operators: int) -> str:
        zero, shift = self.constant("0.0", "1xf32"), self.constant("0", "1xi8")
        x, width = "%x", 8
        window = "pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>"
        while len(self.lines) < operators:
            before, width = width, 8 + len(self.lines) % 89
            image = self.image(width)
            weight = self.constant("0.5", f"{width}x3x3x{before}xf32")
            operands = [x, weight, self.constant("0.25", f"{width}xf32"), zero, zero]
            how = f"{{acc_type = f32, dilation = array<i64: 1, 1>, {window}}}"
            x = self.add("conv2d", operands, image, how)
            y = self.add("clamp", [x], image, "{min_val = 0.0 : f32, max_val = 6.0 : f32}")
            y = self.add("max_pool2d", [y], image, f"{{kernel = array<i64: 3, 3>, {window}}}")
            y = self.add("transpose", [y], image, "{perms = array<i32: 0, 2, 1, 3>}")
            y = self.add("mul", [y, self.add("sigmoid", [y], image), shift], image)
            x = self.add("add", [x, y], image)
        head = f"func.func @main(%x: {self.types['%x']}) -> {self.types[x]} {{"
        return "\n".join([head, *self.lines, f"  return {x} : {self.types[x]}", "}", ""])


def milliseconds(words: list[object]) -> float:
    start = time.perf_counter()
    call(*words)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument(
        "--mlir-opt", default=os.environ.get("MLIR_OPT") or shutil.which("mlir-opt")
    )
    arguments = parser.parse_args()
    if not arguments.mlir_opt:
        sys.exit("mlir-opt 21 is needed: put it on PATH, or give --mlir-opt")
    version = call(arguments.mlir_opt, "--version").split("version")[1].split()[0]
    print(f"Median ms of {arguments.rounds} rounds, with their range, on {processor()}.\n")
    print(f"| Operators | Batch | Level | check | mlir-opt {version} | Speed-up |")
    print("| --- | --- | --- | --- | --- | --- |")
    # At level 8k, mlir-opt refuses a dynamic dim.
    for operators, batch, level in [*((n, "1", "8k") for n in SIZES), (SIZES[-1], "?", "none")]:
        with tempfile.TemporaryDirectory() as scratch:
            network, model = Network(batch), Path(scratch) / "network.mlir"
            model.write_text(network.text(operators))
            ours = [arguments.program, "check", model, "--profile", "pro_fp", "--level", level]
            target = f"--tosa-validate=profile=pro_fp level={level} strict-op-spec-alignment"
            # Bytecode is the cheapest output that it has.
            theirs = [arguments.mlir_opt, model, target, "--emit-bytecode", "-o", os.devnull]
            # The first turn fills the file cache, and is dropped.
            turns = [
                (milliseconds(ours), milliseconds(theirs)) for _ in range(arguments.rounds + 1)
            ]
        our_ms, their_ms = (list(times[1:]) for times in zip(*turns, strict=True))
        ratio = statistics.median(their_ms) / statistics.median(our_ms)
        cells = [
            len(network.lines),
            batch,
            level,
            summary(our_ms),
            summary(their_ms),
            f"{ratio:.1f}",
        ]
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
