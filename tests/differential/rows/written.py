"""Nodes that variations of a sample seldom or never prove independent, written out."""

import numpy as np
import onnx.parser
from onnx import helper

from tests.differential.case import Case, Dim, Input
from tests.differential.rows.growth import BATCH
from tests.support.graphs import ints

SIZES = {"a": 3, "b": 4, "c": 2, "d": 5}
LARGEST_EXACT_SIZE = 2**24  # Beyond it, a scale of 1 changes a size.
TOKENS = "float[a, b, 8] q, float[a, b, 4] k, float[a, b, 6] v"
ATTEND = "LinearAttention<q_num_heads = 4, kv_num_heads = 2"
GATHER = (
    "y = com.microsoft.GatherBlockQuantized<block_size = 16, bits = {}, quantize_axis = -1>"
    "(x, i, s{})"
)
LOSS = 'y = NegativeLogLikelihoodLoss<reduction = "{}"{}>(x, i{})'
SCORES = "float[a, b, c] x, int64[a, c] i"
NORM = "y, y2 = SimplifiedLayerNormalization<axis = {}>(x, s)"


def upsample(mode, *scales):
    listed = ", ".join(map(str, scales))
    return f's = Constant<value_floats = [{listed}]>() y = Upsample<mode = "{mode}">(x, s)'


# The opset, the inputs, the nodes, and the dims along which their outputs are proved independent.
WRITTEN = [
    (27, TOKENS, f'y, y2 = {ATTEND}, update_rule = "linear">(q, k, v)', "a"),
    (
        29,
        TOKENS + ", float[a, 2, 2, 3] past, float[a, b, 2] decay, float[a, b, 1] beta",
        f"y, y2, y3 = {ATTEND}>(q, k, v, past, decay, beta)",
        "a",
    ),
    (
        29,
        "float[a, b] x, float[c, b, d] w, int64[a, 3] i, float[c, d] bias",
        "y = GroupedMatMul(x, w, i, bias)",
        "a",
    ),
    (
        29,
        "float[a, b] x, float[2, d, b] w, int64[a, c] i",
        "y = GroupedMatMul<transB = 1>(x, w, i)",
        "a",
    ),
    (18, "float[a, b, c] x", ints("k", 5, 1) + "y = CenterCropPad<axes = [1, -1]>(x, k)", "a"),
    (18, "float[a, b, c] x", ints("k", 3) + "y = CenterCropPad<axes = [0]>(x, k)", "bc"),
    (18, "float[a, b] x, float[a, 3] z", "k = Shape(z) y = CenterCropPad(x, k)", "a"),
    (18, "float[a, b] x, float[b, a] z", "k = Shape(z) y = CenterCropPad(x, k)", ""),
    (9, "float[a, b, c] x", upsample("nearest", 1.0, 1.0, 1.5), "ab"),
    (9, "float[a, b] x", upsample("nearest", 1.1, 1.0), "b"),
    (9, "float[a, b, c, d] x", upsample("linear", 1.0, 1.0, 2.0, 1.5), "a"),
    (9, "float[a, b] x", upsample("linear", 1.0, 2.0), ""),
    (7, "float[a, b] x", "y = Upsample<scales = [2.0, 1.0]>(x)", "b"),
    (
        18,
        "float[a, b, c, d] x",
        's = Constant<value_floats = [1.0, 1.0, 0.5, 2.0]>() y = Resize<mode = "cubic">(x, , s)',
        "a",
    ),
    (9, "float[a, b] x, int64[a, c] i, float[a, c] u", "y = Scatter<axis = 1>(x, i, u)", "a"),
    (10, "float[a, b] x, int64[c, b] i, float[c, b] u", "y = Scatter(x, i, u)", "b"),
    (9, "float[a, b] x, int64[1, c] i, float[1, c] u", "y = Scatter<axis = -1>(x, i, u)", ""),
    (13, SCORES, LOSS.format("none", "", ""), "a"),
    (13, SCORES + ", float[b] w", LOSS.format("none", ", ignore_index = 1", ", w"), "a"),
    (13, SCORES, LOSS.format("mean", "", ""), ""),
    (13, SCORES, LOSS.format("sum", "", ""), ""),
    (18, "float[a, b, c] x, float[c] s", NORM.format(-1), "ab"),
    (18, "float[a, b, c] x, float[b, c] s", NORM.format(1), "a"),
    (18, "float[a, b, c] x, float[a, 1, c] s", NORM.format(2), "ab"),
    (18, "float[a, b] x, float[b] s", NORM.format(0), ""),
    (18, "uint8[a, 16] x, int64[b, c] i, float[a, 2] s", GATHER.format(4, ""), "bc"),
    (
        18,
        "uint8[a, d, 32] x, int64[b] i, float[a, d, 2] s, uint8[a, d, 2] z",
        GATHER.format(8, ", z"),
        "b",
    ),
]


def cases_of(opset, inputs, nodes):
    """For each dim and each output, that dim and a case in which it is the batch."""
    graph = onnx.parser.parse_graph(f"g ({inputs}) => () {{ {nodes} }}")
    for label, usual in SIZES.items():
        sizes, fed = SIZES | {label: BATCH}, {}
        for x in graph.input:
            dtype = helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type)
            dims = x.type.tensor_type.shape.dim
            shape = tuple(sizes.get(dim.dim_param, dim.dim_value) for dim in dims)
            low, high = {np.int64: (0, 1), np.uint8: (0, 255)}.get(dtype.type, (-2, 1))
            fed[x.name] = Input(dtype, shape, low, high, True)
        batch = {BATCH: Dim(usual, 1, LARGEST_EXACT_SIZE)}
        for output in graph.node[-1].output:
            yield label, Case(0, opset, list(graph.node), [output], fed, batch)
