"""Tries many random graphs: python -m tests.differential.campaign DRIVER --graphs N."""

import argparse
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx

from tests.differential.case import all_nodes
from tests.differential.catalogue import Catalogue
from tests.differential.engine import Engine
from tests.differential.generator import generate
from tests.differential.judge import ASIDE, UNEXPLAINED, Trial
from tests.differential.peer import Peer
from tests.differential.shrink import shrink

# The most of the graphs that may be set aside, and the most of them with no cause found.
MOST_ASIDE, MOST_UNEXPLAINED = 0.15, 0.005


def over_the_limits(counts):
    """A line for each kind of count that is too large a share of the graphs."""
    for start, share in (ASIDE, MOST_ASIDE), (UNEXPLAINED, MOST_UNEXPLAINED):
        count = sum(number for name, number in counts.items() if name.startswith(start))
        allowed = share * counts["graphs"]
        # A short run may be unlucky, by three standard deviations.
        if count > allowed + 3 * allowed**0.5:
            yield f"{count} of {counts['graphs']} graphs are '{start}...', over {share:.1%}"


class Campaign:
    def __init__(self, driver, sanitized=False, repeatable=False):
        self.engine, self.peer = Engine(driver, sanitized), Peer(takes_bad_inputs=not repeatable)
        self.catalogue = Catalogue(self.engine)
        self.counts = Counter()
        self.operators = set()  # Those in a graph that ran.
        self.broken = set()  # The constraints that refused a run.
        self.faults = defaultdict(list)  # The seeds at which each kind was seen.

    def close(self):
        self.engine.close()
        self.peer.close()

    def generate(self, seed):
        return generate(seed, self.engine, self.catalogue)

    def trial(self, case):
        return Trial(case, self.engine, self.peer, self.catalogue)

    @np.errstate(all="ignore")
    def attempt(self, seed):
        """The case of that seed, and its first fault or None."""
        case = self.generate(seed)
        trial = self.trial(case)
        if fault := trial.first_fault():
            self.faults[fault.key].append(seed)
        self.counts.update(trial.counts)
        self.counts.update(["graphs", f"graphs {trial.report.verdict}"])
        self.broken |= trial.broken - {""}
        nodes = all_nodes(case.nodes if trial.ran else [])
        self.operators |= {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}
        return case, fault

    @np.errstate(all="ignore")
    def shrunk(self, case, fault):
        """A small case with the same kind of fault, and its description."""

        def fault_of(candidate):
            found = self.trial(candidate).first_fault()
            return found if found and found.key == fault.key else None

        case = shrink(case, self.engine, fault_of)
        detail = (fault_of(case) or fault).detail
        return case, f"{fault.key} (seed {case.seed})\n{detail}\n{case.text()}\n"

    def rules(self):
        """The operators that it should reach."""
        others = ("com.microsoft", "ai.onnx.ml")
        return {op for op in self.catalogue.rules if op[0].isupper() or op.startswith(others)}

    def summary(self):
        rules = self.rules()
        lines = [f"{count:9} {name}" for name, count in sorted(self.counts.items())]
        lines.append(f"{len(self.broken):9} constraints seen to refuse a run")
        lines.append(f"{len(self.operators & rules):9} of {len(rules)} operators with a rule ran")
        if len(missing := sorted(rules - self.operators)) < len(rules) / 2:
            lines.append(f"{'':9} not run: {' '.join(missing)}")
        for key, seeds in sorted(self.faults.items()):
            lines.append(f"{len(seeds):9} FAULT {key}, at seeds {seeds[:5]}")
        return "\n".join(
            [*lines, *(f"{'':9} LIMIT {line}" for line in over_the_limits(self.counts))]
        )


def main(kind=Campaign):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, help="the program differential_driver")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first graph")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop early after this long")
    parser.add_argument("--sanitized", action="store_true", help="the driver has AddressSanitizer")
    parser.add_argument("--shrink", type=Path, help="a folder for each kind of fault, shrunk")
    options = parser.parse_args()
    end = time.monotonic() + options.seconds
    with closing(kind(options.driver, options.sanitized)) as campaign:
        for seed in range(options.first, options.first + options.graphs):
            if time.monotonic() > end:
                break
            case, fault = campaign.attempt(seed)
            if fault and options.shrink and len(campaign.faults[fault.key]) == 1:
                case, text = campaign.shrunk(case, fault)
                options.shrink.mkdir(parents=True, exist_ok=True)
                onnx.save(case.model(), options.shrink / f"{seed}.onnx")
                print(text, flush=True)
            elif fault:
                print(f"{fault.key} (seed {seed})\n{fault.detail}\n", flush=True)
        print(campaign.summary())
    return 1 if campaign.faults or any(over_the_limits(campaign.counts)) else 0


if __name__ == "__main__":
    sys.exit(main())
