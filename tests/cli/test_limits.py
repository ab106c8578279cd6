"""Each limit of docs/limits.md, from the side that it guards."""

import json
import resource
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper

from bench import large_graphs
from bench.large_graphs import chain, constant
from tests.support.caps import capped
from tests.support.errors import assert_error
from tests.support.graphs import ints, write_model


def field(number, payload):
    """A protobuf field that holds bytes. The `onnx` package will not nest as deep as we test."""
    size, prefix = len(payload), bytearray([number << 3 | 2])
    while size >= 128:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes(prefix) + bytes([size]) + payload


def with_graph(graph):
    return b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x12")


def typed(name, dtype, shape):
    return helper.make_tensor_value_info(name, dtype, shape).SerializeToString()


def nested_branches(depth):
    def negation(name):
        node = helper.make_node("Neg", ["x"], [name]).SerializeToString()
        return field(1, node) + field(12, field(1, name.encode()))

    graph = negation("y")
    for _ in range(depth):
        node = helper.make_node("If", ["c"], ["y"]).SerializeToString()
        for name, body in ((b"then_branch", graph), (b"else_branch", negation("z"))):
            node += field(5, field(1, name) + field(6, body))
        graph = field(1, node) + field(12, field(1, b"y"))
    inputs = typed("x", TensorProto.FLOAT, ["n"]), typed("c", TensorProto.BOOL, [])
    return with_graph(graph + b"".join(field(11, one) for one in inputs))


def with_weight(**parts):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, **parts).SerializeToString()
    return with_graph(field(5, weight) + field(12, field(1, b"w")))


def of_text(*lines):
    return large_graphs.model(large_graphs.X, lines, ["y"]).SerializeToString()


def functions_with(bodies):
    return "".join(
        f"func.func private @f{i}() {{\n{body} return }}\n" for i, body in enumerate(bodies)
    ).encode()


def calls_that_double(leaf):
    """MLIR whose first function makes 2^30 calls of the last."""
    body = "call @f{0}() : () -> ()\n" * 2
    return functions_with([body.format(i + 1) for i in range(30)] + [leaf])


def calls_in_a_row(count):
    return functions_with([f"call @f{i + 1}() : () -> ()\n" for i in range(count)] + [""])


MANY_OPERANDS = (
    '%a = "a.b"() : () -> i1 "a.b"(' + "%a, " * 999 + "%a) : (" + "i1, " * 999 + "i1) -> ()"
)
MANY_ATTRIBUTES = ", ".join(f"a{i}" for i in range(1025))

REFUSED = {
    "nodes": (lambda: with_graph(field(1, field(4, b"A")) * 1_000_001), "over 1000000 nodes"),
    "operands": (
        lambda: with_graph(field(1, field(4, b"A") + field(1, b"") * 4_000_001)),
        "4000000 operands",
    ),
    "nesting": (lambda: nested_branches(65), "nested over 64"),
    "rank": (lambda: with_weight(dims=[1] * 33, float_data=[0]), "over the limit of 32"),
    "overflow": (lambda: with_weight(dims=[2**32, 2**32]), "is too large"),
    "short": (lambda: with_weight(dims=[2**40], raw_data=b"1234"), "but the file holds 4"),
    "cycle": (lambda: of_text("y = Neg(a) a = Neg(y)"), "a cycle through node"),
    "duplicate": (lambda: of_text("y = Neg(x) y = Abs(x)"), "'y' is defined twice"),
    "mlir operations": (lambda: b"func.return " * 1_000_001, "over 1000000 operations"),
    "mlir calls": (lambda: calls_that_double(""), "over 1000000 operations"),
    "mlir operands": (lambda: calls_that_double(MANY_OPERANDS), "4000000 operands"),
    "mlir call depth": (lambda: calls_in_a_row(402), "nest over 400 deep"),
    "mlir rank": (lambda: b"!t = tensor<" + b"1x" * 257 + b"f32>", "rank over 256"),
    "mlir attributes": (
        lambda: f'"func.op"() {{{MANY_ATTRIBUTES}}} : () -> ()'.encode(),
        "over 1024 attributes",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_past_a_limit_is_refused_by_name(shapeproof, tmp_path, name):
    make, cause = REFUSED[name]
    (tmp_path / "model").write_bytes(make())
    result = capped(shapeproof, "check", tmp_path / "model")
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert cause in result.stderr.splitlines()[0]


def run_capped(shapeproof, model, inputs, limits=None):
    output = model.parent / "out.npz"
    words = ["run", model, "--inputs", inputs, "--output", output, "--threads", 1, "--timeout", 0]
    result = capped(shapeproof, *words, limits=limits)
    return result, dict(np.load(output)) if output.exists() else None


def test_the_deepest_nesting_is_proved_and_runs(shapeproof, tmp_path):
    model, inputs = tmp_path / "model.onnx", tmp_path / "in.npz"
    model.write_bytes(nested_branches(64))
    np.savez(inputs, x=np.ones(2, np.float32), c=True)
    assert capped(shapeproof, "check", model).stdout.startswith("proved")
    assert run_capped(shapeproof, model, inputs)[1]["y"].tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("assumption", "cause"),
    [
        ("(" * 201 + "seq > 0" + ")" * 201, "nests too deeply"),
        (" * ".join(["(seq + batch + 1)"] * 100) + " > 5", "too large"),
        ("seq < " + "9" * 60, "not a usable integer"),
    ],
    ids=["deep", "wide", "long"],
)
def test_an_assumption_past_a_limit_is_refused(shapeproof, bert, assumption, cause):
    assert_error(capped(shapeproof, "check", bert, "--assume", assumption), cause)


GROWTH = {
    "rank": ("OUT = Unsqueeze(IN, zero)", "rank is over 32"),
    "size": ("OUT = Concat<axis = 0>(IN, IN)", "too large"),
    "degree": ("s# = Shape(IN) OUT = Tile(IN, s#)", "too large"),
}


@pytest.mark.parametrize("name", GROWTH)
def test_a_shape_that_outgrows_the_limits_is_not_proved(shapeproof, tmp_path, name):
    link, cause = GROWTH[name]
    model, inputs = large_graphs.write(chain(link)(300), tmp_path)
    result = capped(shapeproof, "check", model, "--timeout", 0, "--format", "json")
    report = json.loads(result.stdout)
    assert report["verdict"] == "unknown"
    assert cause in report["findings"][-1]["message"]
    result, outputs = run_capped(shapeproof, model, inputs)
    assert result.returncode in (1, 2), result.stderr
    assert outputs is None


@pytest.mark.parametrize(("size", "cause"), [(2**20, "cannot allocate"), (2**30, "is too large")])
def test_a_tensor_that_cannot_be_held_is_refused(shapeproof, tmp_path, size, cause):
    model = write_model(tmp_path, "float[1] x", ints("s", size, size) + "y = Expand(x, s)")
    np.savez(tmp_path / "in.npz", x=np.ones(1, np.float32))
    assert_error(run_capped(shapeproof, model, tmp_path / "in.npz")[0], cause)


@pytest.mark.parametrize("op", ["Neg", "Identity"])
def test_a_long_chain_of_constants_needs_no_deep_stack(shapeproof, tmp_path, op):
    graph = chain(f"OUT = {op}(IN)", constant(20_000))(5000)
    files = large_graphs.write(graph, tmp_path)
    result, outputs = run_capped(shapeproof, *files, {resource.RLIMIT_STACK: 512 << 10})
    assert result.returncode == 0, result.stderr
    assert outputs["v5000"].shape == (20_000,)


def test_folding_stops_before_it_fills_the_memory(shapeproof, tmp_path):
    # Folded, these would take 2 GB.
    link = "c# = ConstantOfShape<value = float[1] {1}>(size) OUT = Add(IN, c#)"
    start = constant(2**18).replace("v0 =", "c =") + " v0 = Add(c, x)"
    files = large_graphs.write(chain(link, start, "float[1] x")(2000), tmp_path)
    result, outputs = run_capped(shapeproof, *files, {resource.RLIMIT_AS: 1 << 30})
    assert result.returncode == 0, result.stderr
    assert set(outputs["v2000"]) == {2000}


def test_a_long_row_of_inserts_is_proved_in_little_memory(shapeproof, tmp_path):
    graph = chain("OUT = SequenceInsert(IN, x)", "v0 = SequenceEmpty()")(5000)
    graph.graph.node.append(helper.make_node("ConcatFromSequence", ["v5000"], ["y"], axis=0))
    graph.graph.output[0].name = "y"
    model, inputs = large_graphs.write(graph, tmp_path)
    limits = {resource.RLIMIT_AS: 1 << 30}
    assert capped(shapeproof, "check", model, limits=limits).stdout.startswith("proved")
    assert run_capped(shapeproof, model, inputs, limits)[1]["y"].shape == (10_000, 4)


def test_loops_nested_past_the_limit_are_unknown_and_run(shapeproof, tmp_path):
    body = "t9 = Neg(s8)"
    for k in reversed(range(9)):
        body = (
            f't{k} = Loop(once, "", {f"s{k - 1}" if k else "x"}) <body = l (int64 i{k}, bool c{k},'
            f" float[] s{k}) => (bool m{k}, float[] t{k + 1}) {{ m{k} = Identity(c{k}) {body} }}>"
        )
    graph = large_graphs.model(
        large_graphs.X, ["once = Constant<value = int64 {1}>()", body], ["t0"]
    )
    model, inputs = large_graphs.write(graph, tmp_path)
    assert "nests too deeply" in capped(shapeproof, "check", model).stdout
    assert run_capped(shapeproof, model, inputs)[1]["t0"].shape == (2, 4)


def test_many_checked_sizes_need_no_solver(shapeproof, tmp_path):
    link = "m# = IsNaN(IN) c# = Compress<axis = 0>(IN, m#) f# = Gather(c#, zero) OUT = Add(IN, f#)"
    model, _ = large_graphs.write(chain(link, inputs="float[n] x")(50), tmp_path)
    assert capped(shapeproof, "check", model, "--timeout", 0).stdout.startswith("guarded")


# A child starts with its parent's peak, so a small parent stands in between.
PEAK_KIB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def test_large_external_data_stays_out_of_memory(shapeproof, tmp_path):
    model = large_graphs.with_external_weights(tmp_path)
    assert (tmp_path / "weights.bin").stat().st_size > 2 << 30
    command = [sys.executable, "-c", PEAK_KIB, shapeproof.path, "check", model]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[0].startswith("proved")
    assert int(lines[-1]) * 1024 < 200e6


def test_too_many_combinations_of_dtypes_are_refused(shapeproof, tmp_path):
    names = [f"x{i}" for i in range(11)]
    inputs = ", ".join(f"float[n] {name}" for name in names)
    flags = [word for name in names for word in ("--dtype", f"{name}=f16,f32")]
    model = write_model(tmp_path, inputs, "y = Neg(x0)")
    assert_error(capped(shapeproof, "check", model, *flags), "over 1024 combinations")
