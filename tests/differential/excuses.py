"""When a difference from ONNX Runtime is not our fault."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.differential.case import all_nodes
from tests.differential.differences import difference, disagreement

RAN, FAILED = "only ONNX Runtime ran", "only ONNX Runtime failed"
SHAPE, VALUES = "other shape in ONNX Runtime", "other values in ONNX Runtime"
FLAGS = """align_corners antialias count_include_pad detect_negative detect_positive exclude_outside
    exclusive input_forget interleaved inverse largest linear_before_reset onesided periodic reverse
    select_last_index sorted storage_order training_mode upper"""


@dataclass(frozen=True)
class Excuse:
    reason: str
    kinds: tuple
    subjects: str  # A pattern for the operator, or for the constraint if we refused.
    applies: Callable | None = None  # A constraint is a condition in itself.

    def fits(self, site, subject):
        named = site.kind in self.kinds and re.fullmatch(self.subjects, subject)
        return bool(named and (self.applies is None or self.applies(site)))


def has_empty_operand(site):
    return any(array.size == 0 for array in site.operands.values())


def has_nan(site):
    return any(np.isnan(array).any() for array in site.operands.values())


def has_infinity(site):
    return any(np.isinf(array).any() for array in site.operands.values())


def spoils_the_same_transforms(site):
    """The outputs differ only in complex numbers that are not finite on one side or the other."""
    ((name, ours),) = site.ours.outputs.items()
    theirs = site.theirs.outputs[name]
    finite = (np.isfinite(ours) & np.isfinite(theirs)).all(axis=-1)
    return has_infinity(site) and not difference(ours[finite], theirs[finite])


def spoils_the_same_complex_numbers(site):
    """The outputs differ only in whether one part or both of a complex number are NaN."""
    ((name, ours),) = site.ours.outputs.items()
    spoilt = (
        np.where(np.isnan(y).any(axis=-1, keepdims=True), np.nan, y)
        for y in (ours, site.theirs.outputs[name])
    )
    return not difference(*spoilt)


def wraps_past_127(site):
    (ours,), (theirs,) = site.ours.outputs.values(), site.theirs.outputs.values()
    is_apart = np.abs(ours.astype(int) - theirs) > 1
    return ours.dtype == np.int8 and ((ours == 127) & (theirs < 0))[is_apart].all()


def crops_with_antialias(node):
    given = {each.name: each.i or each.s for each in node.attribute}
    return bool(given.get("antialias")) and b"tf_crop_and_resize" in given.values()


def divides_the_least_by_minus_one(site):
    a, b = site.input(0), site.input(1)
    return a.dtype.kind == "i" and ((a == np.iinfo(a.dtype).min) & (b == -1)).any()


def cancels(site):
    x = site.input(0).astype(np.float64)
    return abs(x.sum()) < 1e-6 * np.abs(x).sum()


def has_odd_flag(site):
    return any(site.attribute(name, 0) not in (0, 1) for name in FLAGS.split())


def gives_integers(site):
    return next(iter(site.ours.outputs.values())).dtype.kind != "f"


def has_negative_mask(site):
    return any(x.dtype == np.int32 and (x < 0).any() for x in site.operands.values())


def differing_outputs(site):
    pairs = ((array, site.theirs.outputs[name]) for name, array in site.ours.outputs.items())
    return [position for position, pair in enumerate(pairs) if difference(*pair)]


def overflows(site):
    x, (y,) = site.input(0), site.ours.outputs.values()
    if x.dtype.kind != "f" or y.dtype.kind not in "iu":
        return False
    ends = np.iinfo(y.dtype)
    return not ends.min - 1 < float(x.min()) <= float(x.max()) < ends.max + 1


def outgrows_its_input(site):
    """Of a ConvTranspose."""
    sizes, kernel = (np.array(site.input(k).shape[2:]) for k in (0, 1))
    strides, dilations = (site.attribute(name, 1) for name in ("strides", "dilations"))
    reach = (sizes - 1) * strides + (kernel - 1) * dilations + 1
    (y,) = site.ours.outputs.values()
    return site.attribute("output_shape") and (y.shape[2:] > reach).any()


def is_one_step_off(site):
    (ours,), (theirs,) = site.ours.outputs.values(), site.theirs.outputs.values()
    return np.abs(ours.astype(int) - theirs).max() <= 1


def has_odd_scale(site):
    """Of an operator whose floats are all scales."""
    scales = [x for x in site.operands.values() if x.dtype.kind == "f"]
    return not all(((x > 1e-6) & (x < 1e6)).all() for x in scales)


def in_bodies(site, name):
    """The values of an integer attribute, at any depth."""
    return [
        each.i for node in all_nodes(site.nodes) for each in node.attribute if each.name == name
    ]


def says(pattern):
    return lambda site: re.search(pattern, site.theirs.text)


# By the end of its id, the differences that a warning of the report stands for.
WARNED = {
    (FAILED,): """activation_names antialias clip coefficients cubic_integers empty_batch epsilon
        exclude_outside float8_zero_point full_mask has_frame last_zero_point low_rank mask_index
        nonempty ordered per_tensor qk_output real_output roi_type saturate statistics
        time_major two_bits type_of_scale nan""",
    (VALUES,): "scaled_bias whole_bytes",
    (FAILED, VALUES): "equal_zero_points",
    (FAILED, SHAPE): "no_iterations skipped_body",
    (FAILED, SHAPE, VALUES): "both_presents control_rank dilated_same empty_operand negative_axes",
}


def warning_for(site):
    """One of the node's own, or of a node in its bodies, that tells of this kind of difference."""
    endings = {end for kinds, ends in WARNED.items() if site.kind in kinds for end in ends.split()}
    operators = {node.op_type for node in all_nodes(site.nodes[-1:])}
    for warning in site.ours.warnings:
        *subject, end = warning.split(".")
        if end in endings and subject[-1] in operators:
            return warning
    return None


EXCUSES = [
    Excuse(
        "a flag is neither 0 nor 1",
        (VALUES, FAILED),
        r"AffineGrid|GridSample|Resize|AveragePool|IsInf|Cum(Sum|Prod)|LSTM|GRU|RotaryEmbedding|DFT"
        r"|STFT|TopK|Unique|\w+Window|Arg(Max|Min)|MaxPool|BatchNormalization|Trilu",
        has_odd_flag,
    ),
    Excuse(
        "a real number is rounded to an integer, in no specified way",
        (VALUES,),
        "Pow|Reduce(L2|LogSum|LogSumExp|Mean)|.*Window|MelWeightMatrix|Resize|Upsample",
        gives_integers,
    ),
    Excuse(
        "ONNX Runtime leaves the output unwritten for a length of 0",
        (VALUES,),
        "ReverseSequence",
        lambda site: not site.input(1).all(),
    ),
    Excuse(
        "ONNX Runtime gives no last state of zeros after no steps",
        (VALUES,),
        "RNN|GRU|(DynamicQuantize)?LSTM",
        lambda site: len(site.input(0)) == 0 or (site.input(4) is not None and 0 in site.input(4)),
    ),
    Excuse(
        "ONNX Runtime skips the check for an empty operand",
        (RAN,),
        r"Concat\.extent|(Div|Mod)\.nonzero_divisor|Softmax\.axis|GridSample\.nonempty|"
        r"Loop\.scan_output_shape|com\.microsoft\.(QLinearConcat\.extent|FusedConv\.addend)|"
        r"com\.microsoft\.(\w+Conv\.kernel|\w*MatMul\w*\.b_zero_point)|"
        r"Reduce\w+\.axes|CumSum\.axis|GatherND\.index_in_bounds|Arg\w+\.nonempty",
        has_empty_operand,
    ),
    Excuse(
        "ONNX Runtime cannot give an optional output",
        (FAILED,),
        "Skip.*LayerNormalization|MultiHeadAttention",
        says("an output is unset|type inference failed, inferred types: index=3"),
    ),
    Excuse(
        "ONNX Runtime reduces an empty tensor to another integer",
        (VALUES,),
        "Reduce.*|ArgMax|ArgMin",
        lambda site: site.input(0).size == 0,
    ),
    Excuse(
        "ONNX Runtime refuses to load a body, whether or not it runs",
        (FAILED,),
        "If|Loop|Scan",
        says("Graph attribute inferencing failed|Exception during initialization"),
    ),
    Excuse(
        "ONNX Runtime trains a BatchNormalization in its inputs' memory",
        (VALUES,),
        "Loop|Scan",
        lambda site: any(in_bodies(site, "training_mode")),
    ),
    Excuse(
        "ONNX Runtime does not truncate a fractional index",
        (VALUES,),
        "OneHot",
        lambda site: (site.input(0) % 1).any(),
    ),
    Excuse(
        "ONNX Runtime mishandles a crop with antialias",
        (VALUES, FAILED),
        "Resize",
        lambda site: crops_with_antialias(site.nodes[-1]),
    ),
    Excuse(
        "ONNX Runtime misreads a transposed matrix beside a vector",
        (VALUES,),
        "FusedMatMul",
        lambda site: site.attribute("transA") and site.input(1).ndim == 1,
    ),
    Excuse(
        "ONNX Runtime does not check the lengths in a mask",
        (FAILED, VALUES),
        "Q?Attention|MultiHeadAttention",
        has_negative_mask,
    ),
    Excuse(
        "ONNX Runtime traps where the least integer is divided by -1",
        (FAILED,),
        "Div|Mod",
        divides_the_least_by_minus_one,
    ),
    Excuse(
        "ONNX Runtime takes the remainder of integers by 0 as of floats",
        (RAN,),
        r"Mod\.nonzero_divisor",
        lambda site: site.attribute("fmod") == 1,
    ),
    Excuse(
        "ONNX Runtime runs on past what it cannot compute",
        (RAN,),
        r"com\.microsoft\.RotaryEmbedding\.(heads|position_in_bounds)|AffineGrid\.theta"
        r"|com\.microsoft\.Q?Attention\.(heads|widths)"
        r"|(NegativeLogLikelihood|SoftmaxCrossEntropy)Loss\.(labels|weights)"
        r"|com\.microsoft\.GroupQueryAttention\.(length_in_bounds|total|rotary_cache|seqlens_k)",
    ),
    Excuse(
        "ONNX Runtime takes an attribute's value that the opset does not have",
        (RAN,),
        r"CumSum\.flags|Pad\.mode|ReverseSequence\.axes|Scatter\w+\.reduction",
    ),
    Excuse("ONNX Runtime takes a list's first for a scalar", (RAN,), r"NonMaxSuppression\.scalars"),
    Excuse(
        "ONNX Runtime mishandles a region that ends before it starts",
        (FAILED, VALUES),
        "RoiAlign",
        lambda site: (site.input(1)[:, 2:] < site.input(1)[:, :2]).any(),
    ),
    Excuse(
        "ONNX Runtime leaves the scores past a sequence's end unwritten",
        (VALUES,),
        "GroupQueryAttention",
        lambda site: differing_outputs(site) == [3] and site.input(5).min() < site.input(6) - 1,
    ),
    Excuse(
        "ONNX Runtime misreads a complex signal",
        (VALUES,),
        "STFT",
        lambda site: site.input(0).shape[2:] == (2,) and site.reference.status != "ran",
    ),
    Excuse(
        "a float beyond an integer's range has no specified cast", (VALUES,), "Cast.*", overflows
    ),
    Excuse(
        "ONNX Runtime's kernel and shape inference read a flag that is neither 0 nor 1 differently",
        (FAILED, SHAPE),
        "If|Loop|Scan",
        lambda site: any(i not in (0, 1) for i in in_bodies(site, "noop_with_empty_axes")),
    ),
    Excuse(
        "ONNX Runtime takes a scale for each axis before the opset does",
        (RAN,),
        r"(Deq|Q)uantizeLinear\.scale",
        lambda site: site.opset < 13,
    ),
    Excuse(
        "ONNX Runtime ignores a bad size that the aspect ratio overrides",
        (RAN,),
        r"Resize\.size_range",
        lambda site: site.attribute("keep_aspect_ratio_policy", "stretch") != "stretch",
    ),
    Excuse(
        "ONNX Runtime runs the nodes of a function, which ask less than the operator",
        (RAN,),
        r"com\.microsoft\.FastGelu\.(bias|nonempty)|\w+Loss\.label_in_bounds",
    ),
    Excuse(
        "ONNX Runtime samples a volume before the opset does",
        (RAN,),
        r"GridSample\.rank",
        lambda site: site.opset < 20 and site.input(0).ndim == 5,
    ),
    Excuse(
        "ONNX Runtime takes a DFT of no length",
        (RAN,),
        r"MelWeightMatrix\.counts",
        lambda site: site.input(1) == 0,
    ),
    Excuse(
        "ONNX Runtime overflows on the least diagonal",
        (VALUES, FAILED),
        "Trilu",
        lambda site: site.input(1) == np.iinfo(np.int64).min,
    ),
    Excuse(
        "a norm of order 0 is not specified",
        (VALUES,),
        ".*LpPool",
        lambda site: site.attribute("p") == 0,
    ),
    Excuse(
        "a scale of 0 has no specified result",
        (VALUES,),
        "QuantizeLinear",
        lambda site: not site.input(1).all(),
    ),
    Excuse(
        "ONNX Runtime reads past its buffer for an output_shape that the input does not reach",
        (VALUES,),
        "ConvTranspose",
        outgrows_its_input,
    ),
    Excuse(
        "ONNX Runtime ignores scales that leave the shape as it is",
        (VALUES,),
        "Resize|Upsample",
        lambda site: np.array_equal(site.input(0), *site.theirs.outputs.values()),
    ),
    Excuse(
        "ONNX Runtime does not check the length of a crop's region",
        (RAN,),
        r"Resize\.roi",
        lambda site: site.input(1) is not None and site.input(1).size > 0,
    ),
    Excuse(
        "ONNX Runtime's shape inference adds pads that VALID overrides, and its kernel does not",
        (FAILED,),
        "If|Loop|Scan",
        lambda site: "shape verification failed" in site.theirs.text and '"VALID"' in site.text(),
    ),
    Excuse(
        "whether an infinity turns to NaN depends on the order of the arithmetic",
        (VALUES,),
        "DFT|STFT",
        spoils_the_same_transforms,
    ),
    Excuse(
        "ONNX Runtime leaves out the product of a zero state and an infinite weight",
        (VALUES,),
        "RNN|GRU|LSTM",
        lambda site: not np.isfinite(site.input(2)).all(),
    ),
    Excuse(
        "an empty batch has no statistics",
        (VALUES,),
        "BatchNormalization",
        lambda site: site.attribute("training_mode") and site.input(0).size == 0,
    ),
    Excuse(
        "NaN has no place in an order",
        (SHAPE, VALUES),
        "Unique|Max(Roi)?Pool|Hardmax|(Arg|Reduce)(Max|Min)",
        has_nan,
    ),
    Excuse(
        "ONNX Runtime's variance is a difference that may round below 0",
        (VALUES,),
        "MeanVarianceNormalization",
        lambda site: (
            not has_nan(site) and any(np.isnan(y).any() for y in site.theirs.outputs.values())
        ),
    ),
    Excuse(
        "whether a neighbour of weight 0 spreads its NaN or infinity is not specified",
        (VALUES,),
        "Resize|Upsample",
        lambda site: (
            site.attribute("mode", "nearest") != "nearest" and (has_nan(site) or has_infinity(site))
        ),
    ),
    Excuse(
        "ONNX Runtime starts a maximum from the least finite number",
        (VALUES,),
        "MaxPool",
        has_infinity,
    ),
    Excuse(
        "ONNX Runtime subtracts an infinite maximum from itself",
        (VALUES,),
        "ReduceLogSumExp",
        has_infinity,
    ),
    Excuse(
        "ONNX Runtime adds the zero point before it rounds, or rounds the ratio of the scales",
        (VALUES,),
        "QLinear(Add|Mul|Softmax|(Global)?AveragePool)",
        is_one_step_off,
    ),
    Excuse(
        "a scale that is not above 0, or is out of all proportion, has no specified result",
        (VALUES, FAILED),
        "QLinear(Add|Mul|Softmax|Sigmoid|LeakyRelu|Where|Concat|(Global)?AveragePool)|QGemm",
        has_odd_scale,
    ),
    Excuse(
        "an infinity or a NaN has no quantised form",
        (VALUES,),
        "DynamicQuantize(Linear|MatMul|LSTM)",
        lambda site: has_nan(site) or has_infinity(site),
    ),
    Excuse("rounding decides the sign of a sum that cancels", (VALUES,), "ReduceLogSum", cancels),
    Excuse(
        "ONNX Runtime's shape inference contradicts its own QAttention",
        (FAILED,),
        "If|Loop|Scan",
        lambda site: (
            says("shape verification failed")(site)
            and any(node.op_type == "QAttention" for node in all_nodes(site.nodes))
        ),
    ),
    Excuse(
        "ONNX Runtime multiplies the input and the mean by an infinite scale before it subtracts",
        (VALUES,),
        "BatchNormalization",
        lambda site: np.isinf(site.input(1)).any(),
    ),
    Excuse(
        "whether a NaN reaches both parts of a complex number depends on the algorithm",
        (VALUES,),
        "DFT|STFT",
        spoils_the_same_complex_numbers,
    ),
    Excuse("ONNX Runtime wraps an int8 past 127", (VALUES,), "QLinearSoftmax", wraps_past_127),
    Excuse(
        "ONNX Runtime 1.24 crashes on an empty tensor of a dtype that it has no kernel for",
        (FAILED,),
        "ReduceLogSumExp",
        lambda site: (
            site.theirs.status == "broke"
            and site.input(0).size == 0
            and site.input(0).dtype.kind == "u"
        ),
    ),
    Excuse(
        "ONNX Runtime ignores the axis of a scalar, which the onnx package checks from opset 11 on",
        (RAN,),
        r"Arg(Max|Min)\.axis",
        lambda site: site.input(0).ndim == 0,
    ),
    Excuse(
        "ONNX Runtime 1.24 folds no blocks into an image that has no room for one",
        (RAN,),
        r"Col2Im\.window_fits",
        has_empty_operand,
    ),
    Excuse(
        "ONNX Runtime aborts as it loads a QLinearSigmoid with no last zero point, even if unused",
        (FAILED,),
        "If|Loop|Scan",
        lambda site: (
            site.theirs.status == "broke"
            and any(
                x.op_type == "QLinearSigmoid" and len(x.input) < 5 for x in all_nodes(site.nodes)
            )
        ),
    ),
]


def excuse(site, catalogue):
    """The operator or constraint and the reason, or None."""
    subject = site.ours.constraint or site.op
    if site.kind == RAN and subject in catalogue.tolerated:
        return f"{subject}: the rule says that ONNX Runtime does not always enforce it"
    if warning := warning_for(site):
        return f"{warning}: the report warns of it"
    for each in EXCUSES:
        if each.fits(site, subject):
            return f"{subject}: {each.reason}"
    # What ONNX Runtime fails on is a constraint, whatever the specification says.
    has_answer = site.reference.status in ("ran", "refused") and not site.nodes[-1].domain
    if site.kind != FAILED and has_answer and not disagreement(site.ours, site.reference):
        return f"{subject}: the onnx package agrees with us"
    return None
