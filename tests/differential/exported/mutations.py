"""The mistakes of real exports. Each changes one node in place, and says whether it found one."""

from dataclasses import replace

import numpy as np
from onnx import numpy_helper

from tests.differential.case import constant


def some(g, nodes):
    return g.rng.choice(nodes) if nodes else None


def baked_dim(g, case, engine):
    """A tracer wrote down the size that it saw."""
    if not (node := some(g, [node for node in case.nodes if node.output[0] in g.sizes])):
        return False
    (name,), feed = node.output, case.feed(case.point(0), 0)
    seen = engine.evaluate(replace(case, outputs=[name]).pruned().pinned(feed)).outputs
    if name in seen:
        node.CopyFrom(constant(name, seen[name]))
    return name in seen


def off_by_one_table(g, case, engine):
    axes = dict(g.tables)
    if not (node := some(g, [node for node in case.nodes if node.output[0] in axes])):
        return False
    (name,), table = node.output, numpy_helper.to_array(node.attribute[0].t)
    rows = np.arange(table.shape[axes[name]] + g.pick(-1, -1, -1, 1))
    node.CopyFrom(constant(name, table.take(rows, axes[name], mode="wrap")))
    return True


def off_by_one_number(g, case, engine):
    """In a bound, an index or a size."""
    tensors = [node.attribute[0].t for node in case.nodes if node.op_type == "Constant"]
    small = [t for t in tensors if t.data_type in (t.INT32, t.INT64) and len(t.dims) < 2]
    if not (tensor := some(g, small)):
        return False
    numbers = numpy_helper.to_array(tensor).copy()
    place = g.rng.randrange(numbers.size)
    numbers.flat[place] += g.pick(-1, 1) if numbers.flat[place] < 2**31 - 1 else -1
    tensor.CopyFrom(numpy_helper.from_array(numbers))
    return True


def swapped_axis(g, case, engine):
    """In a Transpose, or in the sizes that make up a shape."""
    orders = [node.attribute[0].ints for node in case.nodes if node.op_type == "Transpose"]
    orders += [n.input for n in case.nodes if n.op_type == "Concat" and n.attribute[0].i == 0]
    if not (order := some(g, orders)):
        return False
    a, b = g.rng.sample(range(len(order)), 2)
    order[a], order[b] = order[b], order[a]
    return True


MUTATIONS = [baked_dim, baked_dim, off_by_one_table, off_by_one_number, swapped_axis]
