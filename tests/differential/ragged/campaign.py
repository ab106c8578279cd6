"""Tries many random ragged graphs: python -m tests.differential.ragged.campaign DRIVER."""

import sys

from tests.differential.campaign import Campaign, main
from tests.differential.case import reads
from tests.differential.differences import difference, show
from tests.differential.judge import Trial
from tests.differential.ragged.generator import generate
from tests.differential.ragged.oracle import Nested, Oracle, Refused, unnest


class RaggedTrial(Trial):
    def against_guard(self, checked, feed):
        # A contract file takes a second proof, and leaves out the checks on ragged tensors.
        return super().against_guard(checked, feed) if self.case.seed % 8 == 0 else ()

    def against_guard_nodes(self, checked, feed):
        """ONNX Runtime has no ragged tensors."""
        return ()

    def untied_feed(self):
        return None

    def against_peer(self, checked, feed):
        """Our results replace the oracle's as it goes, so that rounding does not add up."""
        if checked.constraint in self.catalogue.tolerated:
            return
        oracle, known, doubted = Oracle(self.case.opset), dict(feed), set()
        self.counts["runs compared with the oracle"] += 1
        for node in self.case.nodes:
            oracle.is_unsure = False
            try:
                oracle.run([node], known)
            except Refused as refusal:
                if checked.status == "ran" and not reads(node) & doubted:
                    yield "only the oracle failed", node.op_type, f"{node.name}: {refusal}"
                return
            if oracle.is_unsure or reads(node) & doubted:
                doubted.update(node.output)
            for name in filter(checked.outputs.__contains__, node.output):
                theirs, ours = known[name], checked.outputs[name]
                pairs = [(ours, theirs)]
                if isinstance(theirs, Nested):
                    offsets = checked.outputs[f"{name}.offsets"]
                    pairs = list(zip((ours, offsets), unnest(node, theirs), strict=True))
                for a, b in pairs:
                    if (what := difference(a, b)) and (what == "shape" or name not in doubted):
                        detail = f"{name} is {show(a)}, and {show(b)} in the oracle"
                        yield f"other {what} in the oracle", node.op_type, detail
                        return
                known[name] = theirs.with_rows(ours) if isinstance(theirs, Nested) else ours
                doubted.discard(name)
        if checked.status != "ran" and not doubted:
            yield "only the oracle ran", checked.constraint, checked.text


class RaggedCampaign(Campaign):
    def generate(self, seed):
        return generate(seed)

    def trial(self, case):
        return RaggedTrial(case, self.engine, self.peer, self.catalogue)

    def rules(self):
        rules = self.catalogue.rules.items()
        return {name for name, text in rules if "ragged" in text or "same_offsets" in text}


if __name__ == "__main__":
    sys.exit(main(RaggedCampaign))
