"""Graphs with sequences and optionals, and their verdicts."""

from tests.support.graphs import ints, scalar

X, XZ = "float[n, 3] x", "float[n, 3] x, float[m, 3] z"
PAIR = "s = SequenceConstruct(x, z)\n"
ROWS = "s = SplitToSequence<keepdims = 0>(x)\n"
JOIN = "y = ConcatFromSequence<axis = 0>(t)"

CASES = {
    "at": (XZ, PAIR + scalar("p", -1) + "y = SequenceAt(s, p)", "proved"),
    "at_row": (X, ROWS + scalar("p", 2) + "y = SequenceAt(s, p)", "refuted"),
    "at_a_dim": (XZ, PAIR + "p = Shape<end = 1>(x) q = Squeeze(p) y = SequenceAt(s, q)", "refuted"),
    "join": (XZ, PAIR + "y = ConcatFromSequence<axis = 0>(s)", "proved"),
    "join_across": (XZ, PAIR + "y = ConcatFromSequence<axis = -1>(s)", "refuted"),
    "stack": (XZ, PAIR + "y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", "refuted"),
    "stack_rows": (X, ROWS + "y = ConcatFromSequence<axis = -1, new_axis = 1>(s)", "proved"),
    "erase_all": (X, ROWS + "t = SequenceErase(s)" + JOIN, "refuted"),
    "erase_first": (XZ, PAIR + scalar("p", 0) + "t = SequenceErase(s, p)" + JOIN, "proved"),
    "insert": (X, "e = SequenceEmpty() s = SequenceInsert(e, x) t = Identity(s)" + JOIN, "proved"),
    "insert_row": (
        X + ", float[3] r",
        ROWS + scalar("p", -3) + "t = SequenceInsert(s, r, p)" + JOIN,
        "refuted",
    ),
    "length": (
        X,
        scalar("k", 2)
        + ints("a", 0)
        + "s = SplitToSequence(x, k) l = SequenceLength(s) u = Unsqueeze(l, a)"
        + "y = ConstantOfShape(u)",
        "proved",
    ),
    "split_sizes": (X, ints("k", 1, 2) + "t = SplitToSequence(x, k)" + JOIN, "refuted"),
    "split_last": (
        X,
        scalar("k", 2)
        + scalar("p", 1)
        + "s = SplitToSequence<axis = 1>(x, k) y = SequenceAt(s, p)",
        "proved",
    ),
    "unbind": (X, scalar("k", 1) + "t = SplitToSequence<keepdims = 0>(x, k)" + JOIN, "proved"),
    "unbind_pairs": (
        X,
        scalar("k", 2) + "t = SplitToSequence<keepdims = 0>(x, k)" + JOIN,
        "refuted",
    ),
    "dims_in_a_sequence": (
        X,
        scalar("p", 0)
        + "d = Shape(x) s = SplitToSequence(d) u = SequenceAt(s, p) y = ConstantOfShape(u)",
        "proved",
    ),
    "optional": (X, "o = Optional(x) i = Identity(o) y = OptionalGetElement(i)", "proved"),
    "optional_sequence": (XZ, PAIR + "o = Optional(s) t = OptionalGetElement(o)" + JOIN, "proved"),
    "has_element": (
        X,
        ints("a", 0)
        + "o = Optional<type: type_proto = float[2]>() h = OptionalHasElement(o)"
        + "c = Cast<to = 7>(h) u = Unsqueeze(c, a) y = ConstantOfShape(u)",
        "proved",
    ),
}
