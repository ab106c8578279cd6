"""f16 and bf16 on the CPU: chains are computed in f32, and weights stay narrow."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.fusion import Graph

F32, I64, F16, BF16 = TensorProto.FLOAT, TensorProto.INT64, TensorProto.FLOAT16, 16
CHAIN = "FusedElementwise"
HALF = np.float16


def narrow(g, to, *shape):
    weights = g.weights(*shape)
    weights.flat[1] = 3e-7  # Subnormal in f16.
    return weights.astype(helper.tensor_dtype_to_np_dtype(to))


@pytest.mark.parametrize("to", [F16, BF16])
@pytest.mark.parametrize(("depth", "columns"), [(3, 5), (401, 150), (4500, 131)])
def test_weights_that_are_cast_up_give_the_same_product(judge, to, depth, columns):
    g = Graph()
    x = g.input("n", depth)
    plain = g.MatMul(x, g.Cast(narrow(g, to, depth, columns), to=F32))
    turned = g.MatMul(x, g.Transpose(g.Cast(narrow(g, to, columns, depth), to=F32)))
    gemm = g.Gemm(x, g.Cast(narrow(g, to, columns, depth), to=F32), g.weights(columns), transB=1)
    y = g.Tanh(g.Add(gemm, g.Relu(g.Add(plain, turned))))
    sizes = [{"n": n} for n in (7, 0, 1, 140)]
    judge(g, y, "PackedMatMul PackedMatMul PackedMatMul", sizes, tolerance=2e-4)


@pytest.mark.parametrize("to", [F16, BF16])
def test_every_narrow_weight_is_widened_exactly(run, tmp_path, to):
    every = np.arange(2**16, dtype=np.uint16).view(helper.tensor_dtype_to_np_dtype(to))
    g = Graph()
    y = g.MatMul(g.input("n", 1), g.Cast(every[None], to=F32))
    g.save(model := tmp_path / "model.onnx", [y])
    for rows in (1, 2):
        got = run(model, {"x0": np.ones((rows, 1), np.float32)})[1][y]
        np.testing.assert_array_equal(got[-1], every.astype(np.float32))


@pytest.mark.parametrize(
    ("filters", "attributes"),
    [
        ((21, 50, 3, 3), {"pads": [1] * 4}),
        ((6, 25, 2, 3), {"group": 2, "dilations": [1, 2]}),
        ((50, 1, 3, 3), {"group": 50}),
        ((32, 32, 3, 3), {}),
        ((19, 450, 1, 1), {}),
    ],
)
def test_convolution_of_narrow_filters(judge, filters, attributes):
    g = Graph()
    x = g.input("n", filters[1] * attributes.get("group", 1), 18, 19)
    y = g.Relu(g.Conv(x, g.Cast(narrow(g, F16, *filters), to=F32), **attributes))
    judge(g, y, "StridedCopy ChannelsLastConv StridedCopy", [{"n": 2}])


def test_table_that_is_cast_up_is_read_narrow(judge):
    g = Graph()
    rows = g.Cast(g.input("n", dtype=bool), to=I64)
    y = g.Gather(g.Cast(narrow(g, BF16, 5, 11), to=F32), rows)
    judge(g, y, "Cast Gather Cast", [{"n": 9}, {"n": 0}], tolerance=0)


def test_block_is_fused_and_rounded_once(judge):
    g = Graph()
    x = g.input("n", 24, dtype=HALF)
    h = g.Add(g.MatMul(x, narrow(g, F16, 24, 40)), narrow(g, F16, 40))
    h = g.Mul(g.Mul(h, g.Add(g.Erf(g.Div(h, HALF(2**0.5))), HALF(1))), HALF(0.5))
    y = g.LayerNormalization(g.Add(g.MatMul(h, narrow(g, F16, 40, 24)), x), narrow(g, F16, 24))
    steps = "Cast PackedMatMul PackedMatMul FusedNorm Cast"
    judge(g, y, steps, [{"n": 5}, {"n": 1}, {"n": 0}], tolerance=4e-3)


def test_attention_with_its_softmax_in_f32_reads_a_narrow_cache(judge):
    g = Graph()
    queries, past = g.input(2, 3, 8, dtype=HALF), g.input(2, "n", 8, dtype=HALF)
    cache = g.Concat(past, g.Neg(queries), axis=1)
    scores = g.MatMul(queries, g.Transpose(cache, perm=[0, 2, 1]))
    y = g.MatMul(g.Cast(g.Softmax(g.Cast(scores, to=F32)), to=F16), cache)
    steps = f"Cast {CHAIN} Cast Concat Cast FusedAttention Cast"
    judge(g, [y, cache], steps, [{"n": 5}, {"n": 0}], tolerance=4e-3)


@pytest.mark.parametrize("appends", [False, True])
def test_attention_reads_keys_and_values_as_they_are_stored(judge, appends):
    g = Graph()
    queries = g.input(2, 3, "q", 13, dtype=HALF)
    keys, values = (g.input(2, 3, "k", size, dtype=HALF) for size in (13, 37))
    if appends:
        keys = g.Concat(keys, queries, axis=2)
        values = g.Concat(values, g.input(2, 3, "q", 37, dtype=HALF), axis=2)
    scores = g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2]))
    # TorchScript spells softmax(dtype=float32) so.
    y = g.MatMul(g.Cast(g.Cast(g.Softmax(scores), to=F32), to=F16), values)
    sizes = [{"q": q, "k": k} for q, k in [(5, 19), (1, 300), (2, 4090), (40, 0), (0, 3)]]
    outputs = [y, keys, values] if appends else y
    judge(g, outputs, "Cast FusedAttention Cast", sizes, tolerance=8e-3)


def test_group_query_attention_keeps_its_caches_narrow(judge):
    g = Graph()
    packed = g.input(2, "q", 8 * 16, dtype=HALF)
    pasts = [g.input(2, 2, "k", 16, dtype=HALF) for _ in range(2)]
    last = g.input(2, dtype=np.int32)
    total = g.Cast(g.Add(g.Shape(packed, start=1, end=2), g.Shape(pasts[0], start=2, end=3)), to=6)
    angles = [HALF(turn(g.weights(400, 8))) for turn in (np.cos, np.sin)]
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "domain": "com.microsoft"}
    outputs = g.GroupQueryAttention(
        packed, None, None, *pasts, last, total, *angles, outputs=3, **options
    )
    g.save(judge.model, outputs)
    for q, k, padding in (9, 0, 0), (1, 300, 0), (1, 300, 7):
        feeds = g.feeds({"q": q, "k": k}) | {last: np.int32([q + k - 1, q + k - 1 - padding])}
        judge.compare(feeds, [], 4e-3)
    steps = [step for step in judge.steps(feeds, []) if step != "check"]
    assert steps == ["Cast", "GroupQueryAttention", "Cast"]


@pytest.mark.parametrize("to", [F16, BF16])
@pytest.mark.parametrize("source", ["Neg", "Softmax"])
def test_cast_there_and_back_rounds(judge, to, source):
    g = Graph()
    rounded = g.Transpose(g.Cast(getattr(g, source)(g.input(30, 9)), to=to))
    first = CHAIN if source == "Neg" else source
    steps = f"{first} Cast StridedCopy Cast {CHAIN}"
    judge(g, g.Abs(g.Cast(rounded, to=F32)), steps, tolerance=0)


@pytest.mark.parametrize(
    ("jump", "steps"),
    [
        (lambda g, x: g.Cast(x, to=I64), "Cast"),
        (lambda g, x: g.Equal(x, HALF(2048)), "Equal"),
        (lambda g, x: g.Floor(x), "Floor"),
        (lambda g, x: g.Cast(g.Neg(g.Cast(x, to=F32)), to=I64), f"Cast {CHAIN} Cast"),
    ],
)
def test_each_step_is_rounded_on_the_way_to_a_jump(judge, jump, steps):
    g = Graph()
    x = g.Add(g.Add(g.input(500, dtype=HALF), HALF(1024)), HALF(1024))
    judge(g, jump(g, x), f"Add Add {steps}", tolerance=0)
