"""Wrong versions of the code: by file, an expression and what takes its place."""

RANDOM_GRAPHS = "tests/differential/test_differential.py"
# A fault for each oracle, and the tests that must catch it. Every sample has them.
PLANTED = {
    # A kernel gives one NaN, with checks and without. Only ONNX Runtime can tell.
    "engine/backends/cpu/elementwise.cc": (
        "map(in + begin, out + begin, end - begin)",
        "map(in + begin, out + begin, end - begin), std::fill_n(out + begin, end > 1, NAN), void()",
        RANDOM_GRAPHS,
    ),
    # Matrix products lose their constraint on the inner dims.
    "ops/onnx/linear.cc": ("columns == rows", "columns == columns", RANDOM_GRAPHS),
    # A product that takes in the Add after it loses the bias.
    "engine/compile/fusion/epilogues.cc": (
        "ChangeBias(rewriter, product, *terms, std::plus())",
        "true",
        "tests/compile/test_fused_products.py",
    ),
}

MUTATIONS = {path: [(old, new)] for path, (old, new, _) in PLANTED.items()} | {
    "ops/onnx/common.cc": [("left[d] == 1", "left[d] <= 1")],
    "ops/onnx/indexing.cc": [
        ("Data().dim(axis) - 1", "Data().dim(axis)"),
        ("indices.dim(d) <= data.dim(d)", "indices.dim(d) <= data.dim(d) + 1"),
    ],
    "ops/onnx/movement.cc": [
        ("inputs[i].dim(d) == first.dim(d)", "inputs[i].dim(d) >= first.dim(d)"),
        ('Call("sum", Sum, sizes) == length', 'Call("sum", Sum, sizes) <= length'),
    ],
    "ops/onnx/reshaping.cc": [
        ("data.dim(axis) == 1", "data.dim(axis) <= 1"),
        ("given == count", "given <= count"),
    ],
    "ops/lang/instance.cc": [("!fits(element)", "false")],
    "ops/shapes/contents_arithmetic.cc": [
        (
            "Bounds{f(a.low, b.high), f(a.high, b.low)}",
            "Bounds{f(a.low, b.low), f(a.high, b.high)}",
        ),
        ("AllPairsOccur(a, b)", "true"),
        ("Min(dividend.high, divisor.high - 1)", "Min(dividend.high, divisor.high - 2)"),
    ],
    "ops/shapes/contents_movement.cc": [
        ("start + (count - 1) * step", "start + (count - 2) * step"),
        ("bounds.low.Is(bounds.high)", "bounds.attained"),
    ],
    "engine/prove/verify/control/cases.cc": [("Select(taken, (*a)[i], (*b)[i])", "(*a)[i]")],
    "engine/prove/verify/element_obligation.cc": [
        ("AtMost(low, least) && AtMost(most, high)", "AtMost(most, high)"),
    ],
    "engine/prove/verify/judge.cc": [("!scopes_[inner].guard || seen", "seen")],
    "engine/prove/verify/control/trips.cc": [("room / *stride + 2", "room / *stride + 1")],
    "engine/prove/verify/offsets_tracer.cc": [
        ("check.summed_as != summed_as", "false"),
        ("!judge_.prover().Implies(check.passed)", "false"),
    ],
    "solver/arithmetic.cc": [("difference.high <= 0", "difference.high <= 1")],
    "solver/condition.cc": [
        ("affine.offset % affine.scale != 0", "false"),
        ("factor->range.Contains(0)", "false"),
    ],
    "solver/division.cc": [
        ("divisor - 1 - numerator", "divisor - numerator"),
        ("(b - a).range().low > 0", "(b - a).range().low >= 0"),
        ("Select(b == 0, 0, *exact)", "*exact"),
    ],
    "solver/enclosure.cc": [("a.slopes[i] % divisor", "0")],
    "solver/product_split.cc": [("!holds((at_least ? *partner : factor) >= 1)", "false")],
    "solver/ranges.cc": [
        ("dividend.modulus % divisor == 0", "true"),
        ("divisor - step + least", "divisor - step + least - 1"),
    ],
}
