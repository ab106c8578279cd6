"""NNSmith's graphs with symbolic dims: python -m tests.differential.smith.campaign DRIVER."""

import sys
from dataclasses import dataclass, field

import numpy as np

from tests.differential.builder import Builder
from tests.differential.campaign import Campaign, main
from tests.differential.case import LARGEST_DIM, Case
from tests.differential.judge import Fault, Trial
from tests.differential.smith.growth import grow
from tests.differential.smith.lowering import lower

# One rounding can change these wholly. Their operands are outputs, so that the judge sees it.
JUMPY = "Acos ArgMax ArgMin Asin Cast Ceil Floor Greater Less Log Pow Round Tan"


@dataclass(frozen=True)
class SmithCase(Case):
    shapes: dict = field(default_factory=dict)  # What NNSmith expects at the usual sizes.


def symbolic(g, size, share):
    """Equal sizes mostly get one label, as NNSmith may have needed them equal."""
    if not g.chance(share / 2 if size == 1 else share):
        return size
    low, high = min(size, g.pick(0, 1, 1, 2, size)), g.pick(LARGEST_DIM, size + 1, 2 * size + 8)
    return g.dim(f"{'b' if g.chance(0.1) else 'a'}{size}", size, low, high)


def leaf(g, tensor, share):
    dtype = np.dtype(tensor.dtype.numpy())
    low, high = (0, 1) if dtype.kind == "b" else (-2, 3)
    if g.inputs and g.chance(0.2):
        return g.operand(g.noise.integers(low, high + 1, tensor.shape).astype(dtype))
    shape = [symbolic(g, size, share) for size in tensor.shape]
    declared = dtype.kind != "b" and g.chance(0.5)
    return g.input(*shape, dtype=dtype, low=low, high=high, declared=declared)


def generate(seed):
    graph, g, names = grow(seed), Builder(seed, [20, 21]), {}
    share = g.pick(0.3, 0.7, 1)
    for step in graph.insts:
        op, operands = step.iexpr.op, [names[x] for x in step.iexpr.args]
        result = lower(g, op, operands) if operands else leaf(g, graph.vars[step.retval()], share)
        names[step.retval()] = result
    shapes = {names[name]: tuple(tensor.shape) for name, tensor in graph.vars.items()}
    outputs = [names[y] for y in graph.leaf_var()]
    outputs += [x for n in g.nodes if n.op_type in JUMPY.split() for x in n.input if x[0] == "v"]
    return g.case(dict.fromkeys(outputs), SmithCase, shapes=shapes)


class SmithTrial(Trial):
    def faults(self):
        yield from super().faults()
        feed = self.case.feed(self.case.point(0), 0)
        usual = self.engine.evaluate(self.case.pinned(feed))
        if usual.status == "refused":
            yield Fault("NNSmith's own sizes are refused", usual.constraint, usual.text)
        for name, array in usual.outputs.items():
            self.counts["shapes compared with NNSmith's"] += 1
            if array.shape != (wanted := self.case.shapes.get(name, array.shape)):
                yield Fault("other shape in NNSmith", "", f"{name}: {array.shape}, not {wanted}")


class SmithCampaign(Campaign):
    def generate(self, seed):
        return generate(seed)

    def trial(self, case):
        return SmithTrial(case, self.engine, self.peer, self.catalogue)


if __name__ == "__main__":
    sys.exit(main(SmithCampaign))
