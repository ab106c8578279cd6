"""If, Loop and Scan, held to ONNX Runtime over a sweep of shapes."""

import pytest

from tests.formulas import holds, shape_at
from tests.support.control_flow_cases import CASES, PRELUDE, X, branch, loop, scan
from tests.support.graphs import Oracle, write_model


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, shapeproof, tmp_path):
    verdict, body = CASES[name]
    model = write_model(tmp_path, X, PRELUDE + body)
    oracle = Oracle(model)
    _, report = shapeproof.check(model)
    assert (report["verdict"], report["contract"]["exact"]) == (verdict, True), report["findings"]
    for dims in oracle.shapes(range(1, 8)):
        outputs = oracle.run(oracle.feeds(dims))
        assert holds(report["contract"]["requires"], dims) == (outputs is not None), dims
        for output in report["outputs"] if outputs else []:
            assert shape_at(output["shape"], dims) == outputs[output["name"]].shape, output


def test_a_join_keeps_the_dims_that_agree(shapeproof, tmp_path):
    body = branch("p = Neg(x)", "q = Relu(x)", "flag")
    _, report = shapeproof.check(write_model(tmp_path, "float[64, M] x, bool flag", body))
    assert (report["verdict"], report["outputs"][0]["shape"]) == ("proved", ["64", "M"])


def test_a_fault_that_contents_can_avoid_is_guarded(shapeproof, tmp_path):
    body = branch("p = Add(x, z)", "q = Neg(x)", "flag")
    assert (
        shapeproof.check(write_model(tmp_path, X + ", bool flag", body))[1]["verdict"] == "guarded"
    )
    body = PRELUDE + loop("r = Gather(z, i) next = Add(v, r)", "steps, go, z")
    model = write_model(tmp_path, X + ", int64 steps", body)
    assert shapeproof.check(model)[1]["verdict"] == "guarded"
    assert (
        shapeproof.check(model, "--values", "steps=..4", "--dim", "b=4..")[1]["verdict"] == "proved"
    )


def test_a_check_in_one_branch_proves_nothing_after_it(shapeproof, tmp_path):
    body = branch("p = Gather(x, ids)", "q = Neg(z)", "flag") + "y2 = Gather(x, ids)"
    _, report = shapeproof.check(write_model(tmp_path, X + ", bool flag, int64[b] ids", body))
    assert [(f["status"], f["count"]) for f in report["findings"]] == [("runtime", 2)]


def test_growth_with_no_formula_is_unknown(shapeproof, tmp_path):
    body = PRELUDE + loop("next = Concat<axis = 0>(v, v)", outputs="g") + "y = Add(g, x)"
    assert shapeproof.check(write_model(tmp_path, X, body))[1]["verdict"] == "unknown"


def test_a_scan_state_keeps_its_shape(shapeproof, tmp_path):
    _, report = shapeproof.check(write_model(tmp_path, X, scan("next = Concat<axis = 0>(v, v)")))
    assert (report["verdict"], report["findings"][0]["constraint"]) == (
        "invalid",
        "Scan.state_shape",
    )
