"""Holds proofs of independence to runs: python -m tests.differential.rows.campaign DRIVER."""

import argparse
import random
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np

from tests.differential.case import all_nodes
from tests.differential.catalogue import Catalogue
from tests.differential.engine import Engine
from tests.differential.rows.growth import BATCH, moved_about, one_operator

LAST_VALUES = 4


def are_close(a, b):
    tolerance = {2: 3e-2, 4: 1e-3, 8: 1e-6}[a.itemsize] if a.dtype.kind == "f" else 0
    if a.shape != b.shape or not tolerance:
        return np.array_equal(a, b)
    return np.allclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=True)


def joined(parts, axis, outer):
    """The parts side by side, within each of `outer` stretches of the axis."""
    pieces = [np.split(part, outer, axis) for part in parts]
    return np.concatenate([each[i] for i in range(outer) for each in pieces], axis)


def is_made_of(whole, parts, axis, is_concatenation):
    if axis < 0 or not is_concatenation:
        is_shared = all(are_close(whole, part) for part in parts)
        if axis < 0 or is_shared:
            return is_shared
    if len({part.shape for part in parts}) > 1:
        return False
    layouts = [(axis, 1)]
    if not is_concatenation:
        sizes = enumerate(parts[0].shape)
        layouts = [(d, k) for d, n in sizes for k in range(1, n + 2) if n % k == 0]
    return any(are_close(whole, joined(parts, *layout)) for layout in layouts)


class RowsCampaign:
    def __init__(self, driver):
        self.engine = Engine(driver)
        self.catalogue = Catalogue(self.engine)
        self.counts = Counter()
        self.operators = set()  # Those proved independent, and then run on rows that differ.

    def close(self):
        self.engine.close()

    def run(self, feed):
        outcome = self.engine.run(feed, "all")
        return next(iter(outcome.outputs.values())) if outcome.status == "ran" else None

    def difference(self, case, turn, axis, is_concatenation):
        """How the runs of some batches belie the proof, or None."""
        rng = random.Random(f"{case.seed} {turn}")
        count = case.dims[BATCH].usual if turn == 0 else rng.randint(2, 5)
        feed = case.feed(case.point(turn) | {BATCH: count + 1}, turn)
        if feed is None:
            return None

        axes = {name: x.shape.index(BATCH) for name, x in case.inputs.items() if BATCH in x.shape}
        if turn == 1:  # A NaN gets through a weight of 0.
            for name, d in axes.items():
                if feed[name].dtype.kind == "f" and not case.inputs[name].declared:
                    feed[name].swapaxes(0, d)[count] = np.nan

        def of_rows(rows):
            return self.run(feed | {name: feed[name].take(rows, d) for name, d in axes.items()})

        rows = list(range(count))
        if (whole := of_rows(rows)) is None:
            return None
        self.counts["batches"] += 1
        changed = of_rows([*rows[:-1], count])
        if changed is not None and axis >= 0 and is_concatenation:
            kept = range(whole.shape[axis] // count * (count - 1))
            if whole.shape != changed.shape or not are_close(
                whole.take(kept, axis), changed.take(kept, axis)
            ):
                return f"of {count} rows, the last changes another"
        alone = [of_rows([row]) for row in rows]
        if any(part is None for part in alone):
            self.counts["batches with a row that fails alone"] += 1
            return None
        if axis >= 0 and not all(are_close(alone[0], part) for part in alone):
            nodes = all_nodes(case.nodes)
            self.operators |= {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}
        for order in rows, rng.sample(rows, count):
            result = whole if order is rows else of_rows(order)
            parts = [alone[row] for row in order]
            if result is not None and not is_made_of(result, parts, axis, is_concatenation):
                return f"the rows {order} give other results alone"
        return None

    @np.errstate(all="ignore")
    def fault_of(self, case):
        """Tries each of the last values as the only output. Describes the first false proof."""
        for output in case.outputs[-LAST_VALUES:]:
            part = replace(case, outputs=[output]).pruned()
            if BATCH not in part.dims or self.engine.check(part.model(), part.flags()).error:
                continue
            ((kind, *words),) = self.engine.ask(f"rows {BATCH}\n".encode())
            if kind == "error":
                return f"{words}\n{part.text()}"
            self.counts["proofs" if kind == "axis" else "faults"] += 1
            if kind == "fault":
                continue
            # The flags must let a row run alone.
            wider = replace(part, dims=part.dims | {BATCH: replace(part.dims[BATCH], low=1)})
            self.engine.check(wider.model(), wider.flags())
            for turn in range(3):
                if difference := self.difference(part, turn, int(words[0]), words[1] == "1"):
                    return f"{difference}\n{part.text()}"
        return None

    def attempt_moves(self, seed):
        return self.fault_of(moved_about(seed, self.engine, self.catalogue))

    def attempt_operator(self, seed, sample):
        case = one_operator(seed, self.engine, self.catalogue, sample)
        return case and self.fault_of(case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--graphs", type=int, default=1000)
    options, faults = parser.parse_args(), 0
    with closing(RowsCampaign(options.driver)) as campaign:
        samples = campaign.catalogue.samples
        for seed in range(options.first, options.first + options.graphs):
            sample = random.Random(seed).choice(samples)
            for fault in campaign.attempt_moves(seed), campaign.attempt_operator(seed, sample):
                if fault:
                    faults += 1
                    print(f"seed {seed}: {fault}", flush=True)
        print(dict(campaign.counts), f"{len(campaign.operators)} operators, {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
