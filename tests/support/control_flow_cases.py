"""Graphs with If, Loop and Scan, and their verdicts. Each follows PRELUDE, on the inputs X."""

from tests.support.graphs import ints, scalar

PRELUDE = (
    scalar("zero", 0) + scalar("one", 1) + scalar("three", 3) + ints("front", 0)
    + "go = Constant<value = bool {1}>() s = Shape(x) n = Gather(s, zero) big = Greater(n, three)\n"
)  # fmt: skip
X = "float[a, 2] x, float[b, 2] z"


def branch(then, otherwise, condition="big", output="y"):
    """Each branch defines a value of its own: `p` and `q`."""
    return (
        f"{output} = If({condition}) <then_branch = t () => (float[] p) {{ {then} }},"
        f" else_branch = e () => (float[] q) {{ {otherwise} }}>\n"
    )


def loop(body, operands="n, go, z", outputs="y", more_in="", more_out="", again="Identity(c)"):
    """The body makes `next` out of `i` and `v`."""
    return (
        f"{outputs} = Loop({operands}) <body = l (int64 i, bool c, float[] v {more_in})"
        f" => (bool more, float[] next {more_out}) {{ {body} more = {again} }}>\n"
    )


def scan(body):
    return (
        "y, y2 = Scan(z, x) <num_scan_inputs = 1, scan_output_axes = [1], body = l"
        f" (float[] v, float[] row) => (float[] next, float[] each) {{ {body} each = Neg(row) }}>"
    )


GROW = "next = Concat<axis = 0>(v, z)"
CASES = {
    "facts_hold_in_a_branch": ("proved", branch("p = Gather(x, three)", "q = Gather(x, zero)")),
    "facts_end_with_it": (
        "refuted",
        branch("p = Gather(z, three)", "q = Gather(z, zero)") + "y2 = Gather(z, one)",
    ),
    "join_keeps_a_select": (
        "refuted",
        branch("p = Neg(x)", "q = Concat<axis = 0>(z, z)", output="j") + "y = Add(j, x)",
    ),
    "branch_that_always_fails": (
        "refuted",
        branch("p = Gather<axis = 1>(x, n)", "q = Gather<axis = 1>(x, zero)"),
    ),
    "ranks_differ": (
        "refuted",
        branch("p = Gather(x, zero)", "q = Neg(x)", output="j") + "y = Concat<axis = 0>(j, z)",
    ),
    "last_iteration": ("refuted", loop("r = Gather(z, i) next = Add(v, r)")),
    "growth": ("refuted", loop(GROW, outputs="g") + "k = Mul(n, three) y = Gather(g, k)"),
    "growth_is_not_refuted_by_a_first_guess": ("proved", loop("r = Gather(v, i) " + GROW)),
    "fixed_trips": ("proved", loop("r = Gather(v, i) " + GROW, "three, go, z")),
    "shrinking": (
        "refuted",
        loop(ints("b", 1) + ints("e", 2**62) + "r = Gather(v, zero) next = Slice(v, b, e)"),
    ),
    "settles_by_broadcast": ("refuted", loop("next = Add(v, x)")),
    "while_counter": (
        "refuted",
        loop(
            "r = Gather(z, k) next = Add(v, r) k2 = Add(k, one)",
            '"", go, z, zero', "y, count", ", int64 k", ", int64 k2", "Less(k2, n)",
        ),
    ),
    "scan_output": (
        "proved",
        loop("next = Neg(v) each = Gather(x, i)", outputs="y, y2", more_out=", float[] each"),
    ),
    "scan_output_must_keep_its_shape": (
        "refuted",
        loop(GROW + " each = Neg(v)", outputs="y, y2", more_out=", float[] each"),
    ),
    "branch_in_a_loop": (
        "refuted",
        loop("late = Equal(i, three)" + branch("p = Add(v, x)", "q = Neg(v)", "late", "w")
             + "next = Neg(v)"),
    ),
    "scan": ("proved", scan("next = Add(v, row)")),
}  # fmt: skip
