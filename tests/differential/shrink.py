"""Makes a failing case smaller for as long as it fails in the same way."""

from dataclasses import replace

import onnx

from tests.differential.case import Input, all_nodes, bodies, constant, needed


def without_dead_nodes_in_bodies(case):
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in case.nodes]
    for body in (body for node in all_nodes(nodes) for body in bodies(node)):
        live = {node.output[0] for node in needed(body.node, [y.name for y in body.output])}
        for node in [node for node in body.node if node.output[0] not in live]:
            body.node.remove(node)
    return replace(case, nodes=nodes)


def smaller(case, engine):
    """Cases that end sooner, start later, or have fewer dims."""
    exposed = case.exposed()
    for name in exposed.outputs:
        if [name] != case.outputs:
            yield replace(case, outputs=[name])
    if (plainer := without_dead_nodes_in_bodies(case)).nodes != case.nodes:
        yield plainer
    for node in reversed(case.nodes):
        if (
            len(node.output) > 1
            or node.output[0] not in exposed.outputs
            or node.output[0] in case.outputs
        ):
            continue
        (name,), feed = node.output, case.feed(case.point(0), 0) or {}
        array = engine.evaluate(replace(case, outputs=[name]).pruned().pinned(feed)).outputs.get(
            name
        )
        if array is None:
            continue
        yield replace(case, nodes=[constant(name, array) if n is node else n for n in case.nodes])
        names = {dim.usual: key for key, dim in case.dims.items()}
        fed = Input(array.dtype, tuple(names.get(n, n) for n in array.shape), 0, 1, False)
        others = [each for each in case.nodes if each is not node]
        yield replace(case, nodes=others, inputs=case.inputs | {name: fed})
    for name, dim in case.dims.items():
        inputs = case.inputs.items()
        fixed = {key: replace(x, shape=tuple(x.sizes({name: dim.usual}))) for key, x in inputs}
        yield replace(case, inputs=fixed)


def size(case):
    """Each step lowers it, so shrinking ends."""
    computed = [node for node in all_nodes(case.nodes) if node.op_type != "Constant"]
    return len(computed), len(case.outputs), len(case.dims)


def shrink(case, engine, fails):
    for candidate in (each.pruned() for each in smaller(case, engine)):
        if size(candidate) < size(case) and fails(candidate):
            return shrink(candidate, engine, fails)
    return case
