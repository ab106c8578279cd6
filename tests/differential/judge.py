"""Holds a verdict and its contract to our two runs and to ONNX Runtime's, at many inputs."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tests.differential.case import all_nodes, needed, reads
from tests.differential.differences import Locator, difference, disagreement, is_random, show
from tests.differential.excuses import excuse
from tests.formulas import value_at

POINTS = 9
NO_SITE = "no node differs on the same finite operands"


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

    def first_fault(self):
        return next(self.faults(), None)

    def faults(self):
        if self.report.error:
            yield Fault("check broke", "", self.report.error.text)
            return
        shown = [f.counterexample for f in self.report.findings if f.counterexample is not None]
        points = [self.case.point(turn) for turn in range(POINTS if self.case.inputs else 1)]
        for turn, dims in enumerate(points + shown[:3]):
            if (feed := self.case.feed(dims, turn)) is None:
                continue
            for kind, subject, detail in self.at(dims, feed, must_fail=turn >= len(points)):
                inputs = "".join(f"\n  {name} = {show(x)}" for name, x in feed.items())
                yield Fault(kind, subject, f"{detail}\nat {dims}{inputs}")

    def at(self, dims, feed, must_fail):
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
        if must_fail and checked.status == "ran":
            yield "counterexample runs", "", ""
        if self.report.verdict != "invalid":
            yield from self.against_report(checked, dims)
            yield from self.against_default_run(checked, feed)
            yield from self.against_guard(checked, feed)
        elif checked.status == "ran" and self.may_stack_nothing():
            self.counts["set aside: an empty scan output keeps the sizes that are pinned"] += 1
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
        if any(f.status == "unknown" for f in found):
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

    def against_default_run(self, checked, feed):
        usual = self.engine.run(feed, "fenced" if self.case.seed % 2 else "default")
        if usual.status == "broke":
            yield "default run broke", usual.constraint, usual.text
        elif usual.status != checked.status and self.is_by_chance(usual.node or checked.node):
            self.counts["set aside: the two runs drew other random numbers"] += 1
        elif usual.status == "ran" and checked.status == "refused":
            yield "default run missed a check", checked.constraint, checked.text
        elif usual.status == "refused" and checked.status == "ran":
            yield "only the default run refused", usual.constraint, usual.text
        elif usual.status == "ran":
            yield from self.compare(checked.outputs, usual.outputs, feed)

    def is_by_chance(self, name):
        """Whether random numbers reach that node. Refused runs leave two sessions out of step."""
        nodes = self.case.nodes
        made = [y for n in nodes if name in {x.name for x in all_nodes([n])} for y in n.output]
        return bool(name) and any(is_random(n, self.catalogue) for n in needed(nodes, made))

    def against_guard(self, checked, feed):
        # The file takes a second proof, so it is made only where it can say more than the report.
        if not any(finding.status == "runtime" for finding in self.report.findings):
            return
        answer, why = self.engine.guard(feed)
        if (answer, checked.status) in (
            ("admits", "refused"),
            ("refuses", "ran"),
        ) or answer == "error":
            yield f"guard library {answer}", checked.constraint, why or checked.text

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
        if not disagreement(checked, theirs):
            return
        # Finding the node is slow, and the other inputs would mostly lead to the same one.
        self.bytes = None
        locator = Locator(self.case.opset, self.engine, self.peer, self.catalogue)
        for _ in range(2):
            site = locator.find(self.case.nodes, feed)
            reason = excuse(site, self.catalogue) if site else NO_SITE
            if reason:
                self.counts[f"set aside: {reason}"] += 1
                return
            # An earlier bad input may have spoilt its heap, so a new process must confirm it.
            self.peer.close()
        yield site.kind, site.ours.constraint or site.op, site.text()

    def compare(self, checked, usual, feed):
        """A node is blamed only if its inputs were finite, and equal in both runs."""
        if all(
            a.shape == usual[y].shape and a.tobytes() == usual[y].tobytes()
            for y, a in checked.items()
        ):
            return
        doubted = {name for name, array in feed.items() if not np.isfinite(array).all()}
        for node in self.case.nodes:
            # Fusion rounds otherwise, which changes how many floats are distinct.
            floats = any(checked[y].dtype.kind == "f" for y in node.output if y in checked)
            is_unsteady = is_random(node, self.catalogue) or (node.op_type == "Unique" and floats)
            if is_unsteady or reads(node) & doubted:
                doubted.update(node.output)
                continue
            for name in filter(checked.__contains__, node.output):
                a, b = checked[name], usual[name]
                if what := difference(a, b):
                    detail = f"{name} is {show(a)} with every check, and {show(b)} without"
                    yield f"other {what} in the default run", node.op_type, detail
                    return
                if not (np.array_equal(a, b) and np.isfinite(a).all()):
                    doubted.add(name)
