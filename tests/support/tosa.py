"""Writes TOSA in MLIR text from short descriptions, and asks mlir-opt about it."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.built import ROOT

MLIR_OPT = (
    os.environ.get("MLIR_OPT")
    or shutil.which(ROOT / ".deps/mlir/bin/mlir-opt")
    or shutil.which("mlir-opt")
)
needs_mlir_opt = pytest.mark.skipif(not MLIR_OPT, reason="needs mlir-opt 21 on PATH, or MLIR_OPT")

PROFILES = ["pro_int", "pro_fp"]
EXTENSIONS = [
    "int16",
    "int4",
    "bf16",
    "fp8e4m3",
    "fp8e5m2",
    "fft",
    "variable",
    "controlflow",
    "doubleround",
    "inexactround",
    "dynamic",
]

WINDOW = "pad=[0,1,1,0] stride=[2,1] acc_type=C"
CONV = "1x8x6x4xA {} 6xR 0:1xA 0:1xB -> {} | " + WINDOW + " dilation=[1,2]"
RESCALE = (
    "scale32=true per_channel=true input_unsigned=false output_unsigned=false "
    'rounding_mode="SINGLE_ROUND"'
)

# `operands -> results | attributes`. An operand is an argument's type, `value:type` for a constant,
# or a list for a shape. A, B and C are dtypes of operands or an accumulator, and R of results.
FORMS = {
    "erf sigmoid tanh abs ceil cos exp floor log reciprocal rsqrt sin identity": "2x3xA -> 2x3xR",
    "bitwise_not clz logical_not cast": "2x3xA -> 2x3xR",
    "add sub pow maximum minimum intdiv equal greater greater_equal": "2x1xA 1x3xB -> 2x3xR",
    "bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor": "2x1xA 2x3xB -> 2x3xR",
    "logical_left_shift logical_right_shift": "2x3xA 1:1x3xB -> 2x3xR",
    "arithmetic_right_shift": "2x3xA 1:1x3xB -> 2x3xR | round=true",
    "reduce_sum reduce_product reduce_max reduce_min": "2x3xA -> 2x1xR | axis=1",
    "reduce_all reduce_any": "2x3xA -> 1x3xR | axis=0",
    "argmax": "2x3xA -> 2xR | axis=1",
    "clamp": "2x3xA -> 2x3xR | min_val=0:A max_val=1:A",
    "negate": "2x3xA 0:1xA 0:1xR -> 2x3xR",
    "mul": "2x1xA 1x3xB 0:1xi8 -> 2x3xR",
    "select": "2x1xi1 1x3xA 1x1xB -> 2x3xR",
    "table": "2x3xA 1:256xB -> 2x3xR",
    "avg_pool2d": "1x8x6x4xA 0:1xA 0:1xR -> 1x4x6x4xR | kernel=[3,2] " + WINDOW,
    "max_pool2d": "1x8x6x4xA -> 1x4x6x4xR | kernel=[3,2] pad=[0,1,1,0] stride=[2,1]",
    "conv2d": CONV.format("6x3x2x4xB", "1x4x5x6xR"),
    "depthwise_conv2d": CONV.format("3x2x4x2xB", "1x4x5x8xR").replace(" 6xR", " 8xR"),
    "conv3d": "1x5x4x3x2xA 6x3x2x1x2xB 1xR 0:1xA 0:1xB -> 1x2x4x3x6xR | acc_type=C "
    "pad=[0,0,1,0,0,0] stride=[2,1,1] dilation=[1,1,1]",
    "transpose_conv2d": "1x4x5x4xA 6x3x2x4xB 6xR 0:1xA 0:1xB -> 1x8x7x6xR | acc_type=C "
    "out_pad=[-1,0,0,1] stride=[2,1]",
    "matmul": "2x3x4xA 2x4x5xB 0:1xA 0:1xB -> 2x3x5xR",
    "fft2d": "3x4x8xA 3x4x8xB -> 3x4x8xR 3x4x8xR | inverse=false",
    "rfft2d": "3x4x8xA -> 3x4x5xR 3x4x5xR",
    "resize": '1x4x5x3xA [4,2,3,1] [-1,0] [1,0] -> 1x8x13x3xR | mode="NEAREST_NEIGHBOR"',
    "concat": "2x3xA 2x4xB -> 2x7xR | axis=1",
    "pad": "2x3xA [0,1,2,3] 0:1xB -> 3x8xR",
    "reshape": "2x6xA [3,4] -> 3x4xR",
    "reverse": "2x3xA -> 2x3xR | axis=1",
    "slice": "4x5xA [1,2] [3,2] -> 3x2xR",
    "tile": "2x3xA [2,1] -> 4x3xR",
    "transpose": "2x3x4xA -> 4x2x3xR | perms=[2,0,1]",
    "gather": "2x5x3xA 4:2x4xi32 -> 2x4x3xR",
    "scatter": "2x5x3xA 4:2x1xi32 2x1x3xB -> 2x5x3xR",
    "rescale": "2x3xA 5:3xi32 9:3xi8 0:1xA 0:1xR -> 2x3xR | " + RESCALE,
}
FORM = {op: form for ops, form in FORMS.items() for op in ops.split()}


def usual_dtypes(op):
    """Legal dtypes for A, B, C and R."""
    if op in (
        "logical_and",
        "logical_or",
        "logical_xor",
        "logical_not",
        "reduce_all",
        "reduce_any",
    ):
        return dict.fromkeys("ABCR", "i1")
    if re.search("bitwise|shift|clz|intdiv|rescale", op):
        return dict.fromkeys("ABCR", "i32")
    if op == "table":
        return dict.fromkeys("ABCR", "i8")
    result = "i1" if re.match("equal|greater", op) else "i32" if op in ("argmax", "cast") else "f32"
    return dict.fromkeys("ABC", "f32") | {"R": result}


def described(op, **dtypes):
    dtypes = usual_dtypes(op) | dtypes
    return re.sub(r"(?<=[x=:])[ABCR]\b", lambda slot: dtypes[slot[0]], FORM[op])


def literal(value, dtype):
    if dtype == "i1" and value in "01":
        return "true" if value == "1" else "false"
    return value + ".0" if "f" in dtype and re.fullmatch(r"-?\d+", value) else value


def attribute(text):
    name, value = text.split("=")
    if value.startswith("["):
        value = f"array<{'i32' if name == 'perms' else 'i64'}: {value[1:-1]}>"
    elif ":" in value:
        number, dtype = value.split(":")
        value = literal(number, dtype) + ("" if dtype == "i1" else f" : {dtype}")
    return f"{name} = {value}{' : i32' if name == 'axis' else ''}"


def graph(op, description):
    """One operator in a function. Its arguments are %x0, %x1, ... by position."""
    operands, _, rest = description.partition("->")
    results, _, attributes = rest.partition("|")
    arguments, lines, types = [], [], []
    for i, operand in enumerate(operands.split()):
        value, _, dims = operand.rpartition(":")
        types.append(f"tensor<{dims}>")
        if operand.startswith("["):
            count = operand.count(",") + 1
            types[-1] = f"!tosa.shape<{count}>"
            values = f"dense<{operand}> : tensor<{count}xindex>"
            lines.append(f"%x{i} = tosa.const_shape {{values = {values}}} : () -> {types[-1]}")
        elif value:
            values = f"dense<{literal(value, dims.split('x')[-1])}> : {types[-1]}"
            lines.append(f'%x{i} = "tosa.const"() <{{values = {values}}}> : () -> {types[-1]}')
        else:
            types[-1] = operand if operand.startswith("!") else types[-1]
            arguments.append(f"%x{i}: {types[-1]}")
    outputs = ", ".join(f"tensor<{result}>" for result in results.split())
    names = ", ".join(f"%y{i}" for i in range(len(results.split())))
    lines.append(
        f"{names} = tosa.{op} {', '.join(f'%x{i}' for i in range(len(types)))} "
        f"{{{', '.join(map(attribute, attributes.split()))}}} "
        f": ({', '.join(types)}) -> {f'({outputs})' if ',' in outputs else outputs}"
    )
    body = "".join(f"  {line}\n" for line in [*lines, f"return {names} : {outputs}"])
    return f"func.func @main({', '.join(arguments)}) -> ({outputs}) {{\n{body}}}\n"


def mlir_opt(text, *words):
    return subprocess.run([MLIR_OPT, *words], input=text, capture_output=True, text=True)


def complaints(texts, profiles, extensions, level):
    """What mlir-opt says against each graph, or None."""
    target = f"profile={','.join(profiles)} level={level} strict-op-spec-alignment"
    target += f" extension={','.join(extensions)}" if extensions else ""
    said = mlir_opt("// -----\n".join(texts), "--split-input-file", f"--tosa-validate={target}")
    assert said.returncode in (0, 1), said.stderr
    errors = re.findall(r"split at <stdin>:(\d+) .*error: (.*)", said.stderr)
    by_line = {int(line): message for line, message in reversed(errors)}
    found, line = [], 0
    for text in texts:
        found.append(by_line.get(max(line, 1)))
        line += text.count("\n") + 1
    return found
