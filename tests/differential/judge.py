"""Holds a verdict and its contract to our two runs and to ONNX Runtime's, at many inputs."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from tests.differential.case import all_nodes, needed, reads
from tests.differential.differences import Locator, difference, disagreement, is_random, show
from tests.differential.engine import Outcome
from tests.differential.excuses import FAILED, RAN, VALUES, crops_with_antialias, excuse
from tests.formulas import value_at

POINTS = 9
# Guards take proofs of their own, so one graph in this many has them tried.
GUARDED_EVERY = 4
LOST = "is not known until the graph runs"
ASIDE, UNEXPLAINED = "set aside: ", "set aside: no one node explains why "


@dataclass(frozen=True)
class Fault:
    kind: str
    subject: str  # An operator or a constraint.
    detail: str

    @property
    def key(self):
        return f"{self.kind}: {self.subject}"


class Trial:
    """Judges one case. Each method yields the faults that it finds."""

    def __init__(self, case, engine, peer, catalogue):
        self.case, self.engine, self.peer, self.catalogue = case, engine, peer, catalogue
        model = case.model()
        self.bytes, self.report = model.SerializeToString(), engine.check(model, case.flags())
        self.counts = Counter()
        self.broken = set()  # The constraints that refused a run.
        self.ran = False
        self.guarded = None  # The model with guard nodes, and whether they check everything.

    def first_fault(self):
        return next(self.faults(), None)

    def faults(self):
        if self.report.error:
            yield Fault("check broke", "", self.report.error.text)
            return
        shown = [f.counterexample for f in self.report.findings if f.counterexample is not None]
        points = [self.case.point(turn) for turn in range(POINTS if self.case.inputs else 1)]
        feeds = [(dims, self.case.feed(dims, turn)) for turn, dims in enumerate(points + shown[:3])]
        if self.report.verdict != "invalid":
            feeds.append((None, self.untied_feed()))
        for turn, (dims, feed) in enumerate(feeds):
            if feed is None:
                continue
            for kind, subject, detail in self.at(
                dims, feed, must_fail=len(points) <= turn and dims is not None
            ):
                inputs = "".join(f"\n  {name} = {show(x)}" for name, x in feed.items())
                yield Fault(kind, subject, f"{detail}\nat {dims}{inputs}")

    def untied_feed(self):
        return self.case.untied_feed()

    def set_aside(self, reason):
        """Counts the graph, however many of its runs that concerns."""
        self.counts[ASIDE + reason] = 1

    def at(self, dims, feed, must_fail):
        """`dims` is None for a feed that breaks a label, of which the report says nothing."""
        if self.report.verdict == "invalid":
            checked = self.engine.evaluate(self.case.pinned(feed))
        else:
            checked = self.engine.run(feed, "all")
        if checked.status == "skipped":
            return
        self.counts[f"runs that {'passed' if checked.status == 'ran' else 'failed'}"] += 1
        if checked.status == "broke":
            yield "checked run broke", checked.constraint, checked.text
            return
        self.ran |= checked.status == "ran"
        self.broken.add(checked.constraint)
        is_pinned_stack = self.report.verdict == "invalid" and self.may_stack_nothing()
        if must_fail and checked.status == "ran" and not is_pinned_stack:
            yield "counterexample runs", "", ""
        if self.report.verdict != "invalid":
            yield from () if dims is None else self.against_report(checked, dims)
            yield from self.against_default_run(checked, feed)
            yield from self.against_guard(checked, feed)
            yield from self.against_guard_nodes(checked, feed)
        elif checked.status == "ran" and is_pinned_stack:
            self.set_aside("Loop: an empty scan output keeps the sizes that are pinned")
        elif checked.status == "ran":
            yield "invalid model runs", self.report.findings[0].constraint, ""
        yield from self.against_peer(checked, feed)

    def may_stack_nothing(self):
        return any(each.constraint == "Loop.no_iterations" for each in self.report.findings)

    def repeated_nodes(self):
        loops = [node for node in all_nodes(self.case.nodes) if node.op_type in ("Loop", "Scan")]
        return {node.name for node in all_nodes(loops)}

    def against_report(self, checked, dims):
        report = self.report
        unmet = next((each for each in report.requires if not value_at(each, dims)), None)
        if checked.status == "ran":
            if unmet:
                yield "contract refuses a shape that runs", "", unmet
            return
        found = [f for f in report.findings if f.status != "warning"]
        if self.follows_an_unknown(checked.node):
            return
        # In a loop, a proof leans on the contract, which may hold checks of later iterations.
        if unmet and checked.node in self.repeated_nodes():
            return
        here = {
            f.status for f in found if (f.node, f.constraint) == (checked.node, checked.constraint)
        }
        if not here and not any(f.node == checked.node and f.status == "runtime" for f in found):
            yield "proved check fired", checked.constraint, checked.text
        elif report.exact and not unmet and not any(f.status == "runtime" for f in found):
            yield "exact contract admits a shape that fails", checked.constraint, checked.text

    def run_as_usual(self, feed):
        return self.engine.run(feed, ("default", "fenced", "default", "narrow")[self.case.seed % 4])

    def against_default_run(self, checked, feed):
        usual = self.run_as_usual(feed)
        if usual.status == "broke":
            yield "default run broke", usual.constraint, usual.text
        elif usual.status != checked.status and self.is_by_chance(usual.node or checked.node):
            self.set_aside("a random operator drew other numbers in the two runs")
        elif usual.status == "ran" and checked.status == "refused":
            yield "default run missed a check", checked.constraint, checked.text
        elif usual.status == "refused" and checked.status == "ran":
            yield "only the default run refused", usual.constraint, usual.text
        elif usual.status == "ran":
            yield from self.compare(checked.outputs, usual.outputs, feed)

    def is_by_chance(self, name):
        """Whether random numbers reach that node. Refused runs leave two sessions out of step."""
        return any(is_random(node, self.catalogue) for node in self.nodes_behind(name))

    def nodes_behind(self, name):
        """That node, or the one whose body holds it, and all that it is computed from."""
        nodes = self.case.nodes
        made = [y for n in nodes if name in {x.name for x in all_nodes([n])} for y in n.output]
        return needed(nodes, made) if name else []

    def follows_an_unknown(self, name):
        """The first node that misses a lost shape stands for all later ones that do."""
        unknown = [f for f in self.report.findings if f.status == "unknown"]
        order = [node.name for node in all_nodes(self.case.nodes)]
        earlier = order[: order.index(name)] if name in order else []
        behind = {"", *(node.name for node in all_nodes(self.nodes_behind(name)))}
        return any(f.node in behind or (f.node in earlier and LOST in f.message) for f in unknown)

    def against_guard(self, checked, feed):
        has_checks = any(finding.status == "runtime" for finding in self.report.findings)
        if not has_checks and self.case.seed % GUARDED_EVERY != 0:
            return
        self.counts["runs compared with the guard library"] += 1
        answer, why = self.engine.guard(feed)
        if answer == "error" and "If.same_type" in why:
            # A branch that fails wherever the labels hold has a type only in the wider proof.
            self.counts[ASIDE + "an If whose branches differ in type has no contract"] = 1
            return
        if (answer, checked.status) in (
            ("admits", "refused"),
            ("refuses", "ran"),
        ) or answer == "error":
            yield f"guard library {answer}", checked.constraint, why or checked.text

    def against_guard_nodes(self, checked, feed):
        if self.case.seed % GUARDED_EVERY != GUARDED_EVERY - 1 or self.bytes is None:
            return
        if any(is_random(node, self.catalogue) for node in self.case.nodes):
            return
        self.guarded = self.guarded or self.engine.instrument()
        if isinstance(self.guarded, Outcome):
            if self.guarded.status == "broke":
                yield "instrument broke", "", self.guarded.text
            return
        model, is_whole = self.guarded
        if checked.status == "refused" and not (is_whole and self.peer.takes_bad_inputs):
            return
        theirs = self.peer.run(model, feed)
        self.counts["runs compared with guard nodes"] += 1
        if checked.status == "refused" and theirs.status == "ran":
            yield "guard nodes pass a feed that fails", checked.constraint, checked.text
        is_stopped = checked.status == "ran" and theirs.status in ("refused", "broke")
        if theirs.status == "broke" and any(map(crops_with_antialias, all_nodes(self.case.nodes))):
            # It writes out of bounds with guards or without, and whether it crashes is by chance.
            self.set_aside("Resize: ONNX Runtime mishandles a crop with antialias")
        # Where ONNX Runtime parts from us by itself, a guard may rightly see other values.
        elif is_stopped and not disagreement(checked, self.peer.run(self.bytes, feed)):
            yield "guard nodes stop a feed that works", "", theirs.text

    def against_peer(self, checked, feed):
        if self.bytes is None or checked.constraint in self.catalogue.tolerated:
            return
        if checked.status == "refused" and not self.peer.takes_bad_inputs:
            return
        theirs = self.peer.run(self.bytes, feed)
        if theirs.status == "skipped":
            self.bytes = None
            return
        self.counts["runs compared with ONNX Runtime"] += 1
        if not (kind := disagreement(checked, theirs)):
            return
        # Finding the node is slow, and the other inputs would mostly lead to the same one.
        self.bytes = None
        locator = Locator(self.case.opset, self.engine, self.peer, self.catalogue, kind == RAN)
        for _ in range(2):
            site = locator.find(self.case.nodes, feed)
            if reason := excuse(site, self.catalogue) if site else self.without_site(kind, theirs):
                self.set_aside(reason)
                return
            # An earlier bad input may have spoilt its heap, so a new process must confirm it.
            self.peer.close()
        yield site.kind, site.ours.constraint or site.op, site.text()

    def without_site(self, kind, theirs):
        """The reason for a difference that shows at no node when each is run alone."""
        if any(is_random(node, self.catalogue) for node in self.case.nodes):
            return "a random operator drew other numbers in ONNX Runtime"
        if kind == VALUES:
            return "each node agrees on equal operands, and their rounding adds up"
        if kind == FAILED and "ShapeInferenceError" in theirs.text:
            return "the shape inference of ONNX Runtime refuses a graph whose nodes all run"
        return UNEXPLAINED.removeprefix(ASIDE) + kind

    def magnifies_rounding(self, node, name, usual, feed):
        """Whether its fused operands differ by rounding alone, and give the usual output."""
        hidden = sorted(reads(node) & set(self.case.exposed().outputs) - set(self.case.outputs))
        if not hidden:
            return False
        shown = replace(self.case, outputs=self.case.outputs + hidden)
        self.engine.check(shown.model(), shown.flags())
        plain, fused = self.engine.run(feed, "all").outputs, self.run_as_usual(feed).outputs
        self.engine.check(self.case.model(), self.case.flags())
        if not plain or not fused or any(difference(plain[x], fused[x]) for x in hidden):
            return False
        rest = [each for each in self.case.nodes if not set(each.output) & set(hidden)]
        alone = replace(self.case, nodes=needed(rest, [name]), outputs=[name])
        result = self.engine.evaluate(alone.pinned(feed | {x: fused[x] for x in hidden}))
        return result.status == "ran" and not difference(result.outputs[name], usual[name])

    def compare(self, checked, usual, feed):
        """A node is blamed only if its inputs were equal in both runs."""
        if all(
            a.shape == usual[y].shape and a.tobytes() == usual[y].tobytes()
            for y, a in checked.items()
        ):
            return
        doubted = set()
        for node in self.case.nodes:
            # Fusion rounds otherwise, which changes how many floats are distinct.
            floats = any(checked[y].dtype.kind == "f" for y in node.output if y in checked)
            is_unsteady = is_random(node, self.catalogue) or (node.op_type == "Unique" and floats)
            if is_unsteady or reads(node) & doubted:
                doubted.update(node.output)
                continue
            for name in filter(checked.__contains__, node.output):
                a, b = checked[name], usual[name]
                what = difference(a, b)
                if what and self.magnifies_rounding(node, name, usual, feed):
                    self.set_aside(f"{node.op_type}: it magnifies the rounding of a fused operand")
                elif what:
                    detail = f"{name} is {show(a)} with every check, and {show(b)} without"
                    yield f"other {what} in the default run", node.op_type, detail
                    return
                if not np.array_equal(a, b, equal_nan=a.dtype.kind == "f"):
                    doubted.add(name)
