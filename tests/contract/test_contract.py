"""`shapeproof contract`, with its files read by the guard library."""

import ctypes
import json
import re
import subprocess

import numpy as np
import onnx
import pytest

from tests.support.graphs import Oracle, ints, scalar, write_model

OK, REFUSED = 0, -1


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class Guard:
    def __init__(self, library, path, load="shapeproof_contract_load"):
        self.library = ctypes.CDLL(library)
        self.library.shapeproof_report_text.restype = ctypes.c_char_p
        loader, report = self.library[load], ctypes.c_void_p()
        loader.restype = ctypes.c_void_p
        self.contract = ctypes.c_void_p(loader(bytes(path), ctypes.byref(report)))
        if not self.contract:
            raise ValueError(self.library.shapeproof_report_text(report).decode())

    def check(self, feeds):
        """The status, for feeds in the model's order."""
        shapes = [np.array(array.shape, np.int64) for array in feeds.values()]
        tensors = (DLTensor * len(feeds))()
        for i, (array, shape) in enumerate(zip(feeds.values(), shapes, strict=True)):
            dtype = {"i": 0, "u": 1, "f": 2, "b": 6}[array.dtype.kind], array.itemsize * 8, 1
            tensors[i] = DLTensor(array.ctypes.data, (1, 0), array.ndim, *dtype, shape.ctypes.data)
        count = ctypes.c_size_t(len(feeds))
        return self.library.shapeproof_check(self.contract, tensors, count, None)


@pytest.fixture
def library(shapeproof):
    return shapeproof.path.parents[1] / "lib" / "libshapeproof_guard.so"


@pytest.fixture
def contract(shapeproof, library, tmp_path):
    """contract(model, *words) gives the JSON, and the same contract in the guard library."""

    def write(model, *words):
        path = tmp_path / "contract.json"
        result = shapeproof("contract", model, "--output", path, *words)
        assert result.returncode == 0, result.stderr
        return json.loads(path.read_text()), Guard(library, path)

    return write


def test_a_contract_says_what_bert_needs(contract, bert):
    written, _ = contract(bert)
    assert written["format"] == 1
    assert written["inputs"][0] == {"name": "input_ids", "dtype": "i64", "shape": ["batch", "seq"]}
    assert written["requires"][0] == "seq <= 64"
    assert written["covers"] == []
    assert [(c["input"], c["low"], c["high"]) for c in written["contents"]] == [
        ("input_ids", "-1000", "999")
    ]
    assert written["outputs"][0]["shape"][1:] == ["seq", "32"]
    assert written["unchecked"] == []


CHECKABLE = {
    "odd_halves": (
        "float[h] x",
        ints("zero", 0) + ints("end", 99) + ints("one", 1) + ints("two", 2) + """
        a = Slice(x, zero, end, zero, two)  b = Slice(x, one, end, zero, two)
        c = Concat<axis = 0>(a, a)  d = Concat<axis = 0>(b, b, x)  y = Add(c, d)""",
    ),
    "view_of_ids": (
        "float[n] x, int32[m, 1] ids",
        ints("flat", -1) + "a = Reshape(ids, flat)  b = Cast<to = 7>(a)  y = Gather(x, b)",
    ),
    "row_of_edges": (
        "float[n] x, int64[2, m] edges",
        scalar("last", -1) + "to = Gather(edges, last)  y = Gather(x, to)",
    ),
    "tuples": ("float[n, 2] x, int64[m, 2] at", "y = GatherND(x, at)"),
    "fed_k": ("float[n] x, int64[1] k", "y, yi = TopK(x, k)"),
    "fed_shape": ("float[n, m] x, int64[2] to", "y = Reshape(x, to)"),
}  # fmt: skip


@pytest.mark.parametrize("name", CHECKABLE)
@pytest.mark.parametrize("timeout", [20, 0])
def test_the_guard_passes_just_what_runs(contract, tmp_path, name, timeout):
    model = write_model(tmp_path, *CHECKABLE[name])
    written, guard = contract(model, "--timeout", timeout)
    assert written["unchecked"] == []
    oracle, seen = Oracle(model), set()
    for dims in oracle.shapes([1, 2, 3, 4]):
        for integers in [(0, 0), (1, 1), (2, 2), (-1, 2), (-3, 3), (1, 4)]:
            feeds = oracle.feeds(dims, integers)
            seen.add(status := guard.check(feeds))
            assert status == (REFUSED if oracle.run(feeds) is None else OK), feeds
    assert seen == {OK, REFUSED}


def test_what_inputs_do_not_decide_is_listed(shapeproof, tmp_path):
    body = ints("k", 3) + """
        found = NonZero(x)  y, yi = TopK(found, k)
        narrow = Cast<to = 6>(ids)  yg = Gather(x, narrow)
        yn = Frobnicate(x)"""  # fmt: skip
    model = write_model(tmp_path, "float[n] x, int64[m] ids", body)
    result = shapeproof("contract", model, "--output", tmp_path / "contract.json")
    written = json.loads((tmp_path / "contract.json").read_text())
    constraints = ["TopK.enough_elements", "Gather.index_in_bounds", "Frobnicate.rule"]
    assert [item["constraint"] for item in written["unchecked"]] == constraints
    assert all(f"unchecked: {constraint}" in result.stdout for constraint in constraints)
    assert (written["requires"], written["contents"]) == (["n >= 3"], [])


def test_a_check_in_a_branch_is_not_demanded_of_all_inputs(contract, tmp_path):
    body = """y = If<then_branch = t () => (float[?] a) { a = Gather(x, ids) },
                     else_branch = e () => (float[?] b) { b = Identity(x) }>(on)"""
    written, _ = contract(write_model(tmp_path, "float[4] x, int64[m] ids, bool on", body))
    assert written["contents"] == []
    assert [item["constraint"] for item in written["unchecked"]] == ["Gather.index_in_bounds"]


def test_nothing_is_demanded_for_a_scan_that_may_not_run(contract, tmp_path):
    body = (
        ints("two", 2)
        + """found = NonZero(x)
        y = Scan<num_scan_inputs = 1, scan_input_axes = [1], body = b (float[] s, int64[] i) =>
            (float[] next) { next = ConstantOfShape(two) }>(x, found)"""
    )
    written, _ = contract(write_model(tmp_path, "float[n] x", body))
    assert written["requires"] == written["requires_of_elements"] == []
    assert [item["constraint"] for item in written["unchecked"]] == ["Scan.state_shape"]


def test_the_domain_is_checked_too(contract, tmp_path):
    model = write_model(tmp_path, "float[n] x, float[m] z", "y = Concat<axis = 0>(x, z)")
    _, guard = contract(model, "--dim", "n=2..4", "--assume", "m <= n", "--values", "z=0..0.1")

    def status(n, m, value=0.1):
        return guard.check({"x": np.zeros(n, np.float32), "z": np.full(m, value, np.float32)})

    assert [status(3, 3), status(3, 0)] == [OK, OK]
    assert {status(1, 1), status(5, 0), status(2, 3), status(3, 3, np.nan)} == {REFUSED}


def test_an_original_condition_stays_if_the_short_one_may_not_imply_it(contract, tmp_path):
    # A float holds every size up to 2^24, and only some above.
    body = "s = Shape(x)  f = Cast<to = 1>(s)  back = Cast<to = 7>(f)  y = Reshape(x, back)"
    _, guard = contract(write_model(tmp_path, "uint8[n] x", body))
    statuses = [guard.check({"x": np.empty(2**24 + extra, np.uint8)}) for extra in range(3)]
    assert statuses == [OK, REFUSED, OK]


def test_dtype_choices_share_a_contract_only_if_they_agree(shapeproof, contract, tmp_path):
    model = write_model(tmp_path, "float[n] x", "y = Sqrt(x)")
    written, guard = contract(model, "--dtype", "x=f16,f32")
    assert (written["inputs"][0]["dtype"], written["outputs"][0]["dtype"]) == (["f16", "f32"], None)
    statuses = [guard.check({"x": np.ones(2, dtype)}) for dtype in ("f2", "f4", "f8")]
    assert statuses == [OK, OK, REFUSED]
    result = shapeproof("contract", model, "--dtype", "x=f32,i64")
    assert result.returncode == 2 and "a contract for each" in result.stderr


def test_an_invalid_model_has_no_contract(shapeproof, tmp_path):
    model = write_model(tmp_path, "float[2] a, float[3] b", "y = Add(a, b)")
    result = shapeproof("contract", model, "--output", tmp_path / "contract.json")
    assert result.returncode == 1 and "Add.broadcast" in result.stderr
    assert not (tmp_path / "contract.json").exists()


def test_a_model_can_hold_its_contract(shapeproof, library, bert, tmp_path):
    copy, load = tmp_path / "copy.onnx", "shapeproof_contract_load_from_model"
    with pytest.raises(ValueError, match="holds no contract"):
        Guard(library, bert, load)
    assert shapeproof("contract", bert, "--embed", copy, "--dim", "seq=1..2").returncode == 0
    assert shapeproof("contract", copy, "--embed", copy).returncode == 0
    stored = onnx.load(copy)
    assert [entry.value for entry in stored.metadata_props] == [shapeproof("contract", bert).stdout]
    ids = np.ones((1, 3), np.int64)
    assert Guard(library, copy, load).check({"input_ids": ids, "attention_mask": ids}) == OK
    stored.graph.node[0].op_type = "GatherElements"
    onnx.save(stored, copy)
    with pytest.raises(ValueError, match="for another model"):
        Guard(library, copy, load)


def test_the_c_example(shapeproof, bert, examples, tmp_path):
    path = tmp_path / "bert.json"
    shapeproof("contract", bert, "--output", path)

    def example(*words):
        command = [shapeproof.path.with_name("check_tokens"), *map(str, words)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        return result.returncode, result.stdout + result.stderr

    assert example(path, bert, 101, 7, 999) == (0, "hidden will have the shape 1 3 32\n")
    code, text = example(path, bert, 101, 1000, *[7] * 63)
    assert code == 1 and "seq = 65" in text and "the one at [0, 1] is 1000" in text
    code, text = example(path, examples / "tiny_convnet.onnx", 7)
    assert code == 2 and "for another model" in text
    code, text = example(bert, bert, 7)
    assert code == 2 and "not JSON" in text


def test_the_library_exports_only_its_api_and_needs_no_solver(library):
    def tool(*words):
        return subprocess.run([*words, library], capture_output=True, text=True, check=True).stdout

    names = [line.split()[-1] for line in tool("nm", "-D", "--defined-only").splitlines()]
    assert "shapeproof_check" in names and all(name.startswith("shapeproof_") for name in names)
    assert not re.search(r"libz3|libcuda", tool("ldd"))
