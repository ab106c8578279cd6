"""Control flow and containers with one wrong edge: python -m tests.differential.rewired DRIVER.

The generator never gives a sequence where a tensor belongs, or a list where a condition does. Here
an operand, or a body's result, becomes any other value in reach, or changes its kind.
"""

import sys

from onnx import TensorProto

from tests.differential.campaign import Campaign, main
from tests.differential.case import bodies
from tests.differential.draft import Draft
from tests.differential.generator import STRUCTURES, finished
from tests.differential.judge import Trial


def edges(nodes, visible):
    """Each operand that carries a value into or out of a structure, with the names in reach."""
    visible = list(visible)
    for place, node in enumerate(nodes):
        is_container = "Sequence" in node.op_type or "Optional" in node.op_type
        if bodies(node) or is_container or node.op_type == "Identity":
            yield from ((nodes, place, k, list(visible)) for k, x in enumerate(node.input) if x)
        for body in bodies(node):
            yield from edges(body.node, visible + [x.name for x in body.input])
        if node.op_type != "Constant":
            visible += node.output


def changed(draft, name):
    """Nodes that make a value of another kind, dtype or shape from it."""
    rng, node = draft.rng, draft.node
    wrap = rng.choice(["Optional", "SequenceConstruct", "OptionalGetElement", "Identity"])
    flat = node("Flatten", [name], axis=0)
    return rng.choice(
        [
            [node(wrap, [name], prefix="s")],
            [node(wrap, [name], prefix="s")],
            [node("Cast", [name], to=rng.choice([TensorProto.BOOL, TensorProto.INT64]))],
            [flat],
            [flat, node("Concat", [*flat.output] * 2, axis=1)],
            [node("NonZero", [name])],
        ]
    )


def rewire(draft):
    nodes, place, position, visible = draft.rng.choice(list(edges(draft.nodes, draft.inputs)))
    reader = nodes[place]
    if visible and draft.chance(0.5):
        containers = [name for name in visible if name[0] in "si"]
        reader.input[position] = draft.rng.choice(visible + 3 * containers)
        return
    added = changed(draft, reader.input[position])
    reader.input[position] = added[-1].output[0]
    for node in reversed(added):
        nodes.insert(place, node)


class RewiredTrial(Trial):
    def faults(self):
        # An invalid model is tried with constant inputs, which hide the branch that is not taken.
        mistyped = any(finding.constraint == "If.same_type" for finding in self.report.findings)
        return iter(()) if mistyped and self.report.verdict == "invalid" else super().faults()

    def against_guard_nodes(self, checked, feed):
        return ()

    def against_peer(self, checked, feed):
        """ONNX Runtime refuses most of these for the types that their bodies declare."""
        return ()


class RewiredCampaign(Campaign):
    def generate(self, seed):
        draft = Draft(seed, self.engine, self.catalogue)
        draft.opset = draft.rng.choice([18, 21, 23])
        count = draft.rng.randint(1, 3)
        while count > 0:
            count -= draft.rng.choice(STRUCTURES)(draft)
        for _ in range(draft.rng.choice([1, 1, 2])):
            rewire(draft)
        return finished(seed, draft)

    def trial(self, case):
        return RewiredTrial(case, self.engine, self.peer, self.catalogue)


if __name__ == "__main__":
    sys.exit(main(RewiredCampaign))
