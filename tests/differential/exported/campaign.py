"""Graphs as exporters write them: python -m tests.differential.exported.campaign DRIVER."""

import random
import sys
from dataclasses import dataclass

from tests.differential.campaign import Campaign, main
from tests.differential.case import Case
from tests.differential.exported.architectures import ARCHITECTURES
from tests.differential.exported.exporters import EXPORTERS
from tests.differential.exported.mutations import MUTATIONS

EDGE_TURNS, LARGEST_EDGE = (2, 5), 20


@dataclass(frozen=True)
class ExportedCase(Case):
    architecture: str = ""
    mutation: str = ""

    def point(self, turn):
        """A table that is one row short shows only at the top of a range."""
        sizes = super().point(turn)
        if turn in EDGE_TURNS:
            sizes |= {name: dim.high for name, dim in self.dims.items() if dim.high <= LARGEST_EDGE}
        return sizes


def generate(seed, engine):
    choose = random.Random(f"{seed} exported").choice
    g, architecture = choose(EXPORTERS)(seed), choose(ARCHITECTURES)
    outputs, mutation = architecture(g), choose(MUTATIONS)
    is_mutated = g.chance(0.6) and mutation(g, g.case(outputs), engine)
    name = mutation.__name__ if is_mutated else "no mutation"
    return g.case(outputs, ExportedCase, architecture=architecture.__name__, mutation=name)


class ExportedCampaign(Campaign):
    def generate(self, seed):
        return generate(seed, self.engine)

    def trial(self, case):
        trial = super().trial(case)
        trial.counts.update([f"of {case.architecture}", f"{case.mutation}: {trial.report.verdict}"])
        return trial


if __name__ == "__main__":
    sys.exit(main(ExportedCampaign))
