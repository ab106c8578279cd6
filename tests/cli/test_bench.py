"""`shapeproof bench`. No test depends on how long a run takes."""

import json
from collections import Counter


def test_bench_prints_a_time(shapeproof, bert, examples):
    inputs = examples / "tiny_bert.npz"
    result = shapeproof("bench", bert, "--inputs", inputs, "--runs", 3, "--format", "json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["median_ms"] > 0


def test_bench_prints_time_by_operator_and_by_node(shapeproof, bert):
    def bench(*words):
        return shapeproof("bench", bert, "--runs", 3, "--no-fusion", *words).stdout

    operators = json.loads(bench("--by", "operator", "--format", "json"))["by_operator"]
    nodes = json.loads(bench("--by", "node", "--format", "json"))["by_node"]
    assert {row["op"]: row["steps"] for row in operators} == Counter(row["op"] for row in nodes)
    times = [row["ms"] for row in operators]
    assert times == sorted(times, reverse=True)
    assert times[0] > 0
    assert "embeddings/words" in [row["node"] for row in nodes]
    assert "MatMul" in bench("--by", "operator")
