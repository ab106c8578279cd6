"""Compares two runs, and finds the node at which ours and ONNX Runtime's part ways."""

import sys
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.differential.case import all_nodes, constant, make_model, needed, reads, value_info
from tests.differential.engine import Outcome
from tests.differential.peer import reference


def show(array):
    return f"{array.dtype}{list(array.shape)} {array.ravel()[:16].tolist()}"


def difference(ours, theirs):
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return "shape"
    if ours.tobytes() == theirs.tobytes():
        return None
    if ours.dtype.kind != "f":
        return "values"
    slack, most = 2e-2 if ours.itemsize == 2 else 1e-3, float(np.finfo(ours.dtype).max)
    if not np.array_equal(np.isnan(ours), np.isnan(theirs)):
        return "values"
    scale = 1 + float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    finite = np.isfinite(ours) & np.isfinite(theirs)
    # Only a number that is about to overflow may round to an infinity.
    ours, theirs = (
        np.clip(np.nan_to_num(x.astype(np.float64)), -most, most) for x in (ours, theirs)
    )
    gap = np.abs(ours / 2 - theirs / 2)
    return "values" if (gap > slack * np.where(finite, scale, most) / 2).any() else None


def disagreement(ours, theirs):
    if (ours.status == "ran") != (theirs.status == "ran"):
        return f"only ONNX Runtime {'ran' if theirs.status == 'ran' else 'failed'}"
    found = {difference(array, theirs.outputs[name]) for name, array in ours.outputs.items()}
    return next(
        (f"other {what} in ONNX Runtime" for what in ("shape", "values") if what in found), None
    )


def is_random(node, catalogue):
    return any("seed" in catalogue.rules.get(each.op_type, "") for each in all_nodes([node]))


@dataclass
class Site:
    """A node that the two treat differently on the same operands."""

    kind: str
    nodes: list  # It is the last. Those before it make its sequences.
    opset: int
    operands: dict
    ours: Outcome
    theirs: Outcome
    reference: Outcome

    @property
    def op(self):
        return self.nodes[-1].op_type

    def input(self, position):
        """None if it is left out."""
        names = self.nodes[-1].input
        return self.operands.get(names[position]) if position < len(names) else None

    def attribute(self, name, default=None):
        values = (helper.get_attribute_value(a) for a in self.nodes[-1].attribute if a.name == name)
        value = next(values, default)
        return value.decode() if isinstance(value, bytes) else value

    def text(self):
        lines = [f"opset {self.opset}", *map(onnx.printer.to_text, self.nodes)]
        lines += [f"{name} = {show(array)}" for name, array in self.operands.items()]
        for who, outcome in (
            ("ours", self.ours),
            ("theirs", self.theirs),
            ("onnx", self.reference),
        ):
            lines.append(f"{who}: {outcome.text or ', '.join(map(show, outcome.outputs.values()))}")
        return "\n".join(line.strip() for line in lines)


class Locator:
    """Runs a graph node by node, with our results as both sides' operands."""

    class Stop(Exception):
        """With the Site, or None if there are no operands for the next node."""

    def __init__(self, opset, engine, peer, catalogue, peer_ran):
        self.peer_ran = peer_ran
        self.opset, self.engine, self.peer, self.catalogue = opset, engine, peer, catalogue

    def find(self, nodes, feed):
        """None if only rounding, chance or ONNX Runtime's shape inference parts them."""
        try:
            self.walk(nodes, dict(feed))
        except Locator.Stop as stop:
            return stop.args[0]
        return None

    def walk(self, nodes, known):
        containers = []
        for node in nodes:
            if node.op_type == "Constant":
                known[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.output[0].startswith("s"):
                containers.append(node)
            else:
                known |= self.compare(needed([*containers, node], node.output), known)
        return known

    def walk_body(self, body, inputs, known):
        bound = dict(zip((x.name for x in body.input), map(np.asarray, inputs), strict=True))
        known = self.walk(body.node, known | bound)
        return [known[y.name] for y in body.output]

    def walk_bodies(self, node, known):
        """For the forms that generator.py writes."""
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        inputs = [known.get(name) for name in node.input]
        if node.op_type == "If":
            self.walk_body(given["then_branch" if inputs[0].all() else "else_branch"], [], known)
        elif node.op_type == "Loop":
            trips, going, *carried = inputs
            for turn in range(sys.maxsize if trips is None else trips.item()):
                if not going.all():
                    break
                results = self.walk_body(given["body"], [turn, going, *carried], known)
                going, *carried = results[: 1 + len(carried)]
        elif node.op_type == "Scan":
            state, items = inputs[0], np.moveaxis(inputs[1], given["scan_input_axes"][0], 0)
            for item in items[::-1] if given["scan_input_directions"][0] else items:
                state, _ = self.walk_body(given["body"], [state, item], known)

    def compare(self, nodes, known):
        """Gives the last node's outputs."""
        operands = {x: known[x] for x in sorted(set().union(*map(reads, nodes))) if x in known}
        outputs = list(nodes[-1].output)
        constants = [constant(name, array) for name, array in operands.items()]
        pinned = make_model(constants + nodes, [], outputs, self.opset)
        inputs = [value_info(name, array.dtype, array.shape) for name, array in operands.items()]
        ours = self.engine.evaluate(pinned)
        fed = make_model(nodes, inputs, outputs, self.opset)
        theirs = self.peer.run(fed.SerializeToString(), operands)
        if self.peer_ran and ours.status == theirs.status == "refused":
            # Only its shape inference may have refused, which the whole graph gave less to go on.
            vague = [value_info(name, x.dtype, [None] * x.ndim) for name, x in operands.items()]
            fed = make_model(nodes, vague, outputs, self.opset)
            theirs = self.peer.run(fed.SerializeToString(), operands)
        if "skipped" in (ours.status, theirs.status):
            raise Locator.Stop(None)
        if kind := disagreement(ours, theirs):
            self.walk_bodies(nodes[-1], known)
            if "values" not in kind or not is_random(nodes[-1], self.catalogue):
                third = self.peer.run(pinned.SerializeToString(), {}, reference)
                raise Locator.Stop(Site(kind, nodes, self.opset, operands, ours, theirs, third))
        if ours.status != "ran":
            raise Locator.Stop(None)
        return ours.outputs
