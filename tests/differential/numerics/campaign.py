"""Fused runs against the graph in f64: python -m tests.differential.numerics.campaign DRIVER."""

import sys

import numpy as np

from tests.differential.campaign import Campaign, main
from tests.differential.judge import Fault, Trial
from tests.differential.numerics import feeds
from tests.differential.numerics.patterns import generate
from tests.differential.numerics.reference import evaluate

WAYS = {"all": "plain", "default": "fused"}
TEXTURES_TRIED, POISONS_TRIED, TIGHT = 3, 3, 1e-2


@np.errstate(invalid="ignore")
def strays(actual, wanted):
    """Where it is out of bounds. NaN matches only NaN, and an infinity only itself."""
    same = (actual == wanted.value) | (np.isnan(actual) & np.isnan(wanted.value))
    return ~(same | (np.abs(actual - wanted.value) <= wanted.error) | np.isinf(wanted.error))


def kind_of_stray(actual, wanted, wanted_without_poison):
    if wanted == wanted_without_poison:
        return "reads outside its window"
    if np.isnan(actual) != np.isnan(wanted):
        return "makes a NaN" if np.isnan(actual) else "loses a NaN"
    return "is out of bounds"


class NumericTrial(Trial):
    def faults(self):
        if self.report.error or self.report.verdict == "invalid":
            yield Fault("check broke", "", str(self.report))
            return
        case, noise = self.case, np.random.default_rng(self.case.seed)
        usual = case.point(0)
        plain = feeds.filled(case, usual, noise, feeds.ordinary)
        clean = evaluate(case.nodes, plain)
        yield from self.hold(plain, "ordinary numbers")
        for poison in [np.nan, *noise.choice(feeds.POISONS[1:], POISONS_TRIED, replace=False)]:
            yield from self.hold(*feeds.poisoned(plain, noise, poison), clean)
        for turn, texture in enumerate(noise.choice(feeds.TEXTURES, TEXTURES_TRIED, replace=False)):
            dims = case.point(3 * turn)
            feed = feeds.filled(case, dims, noise, texture)
            yield from self.hold(feed, f"{texture.__name__} numbers at {dims}")
        if may_be_empty := [name for name, dim in case.dims.items() if dim.low == 0]:
            dims = usual | {str(noise.choice(may_be_empty)): 0}
            yield from self.hold(feeds.filled(case, dims, noise, feeds.ordinary), f"at {dims}")

    def hold(self, feed, words, clean=None):
        """`clean` has the values that the graph gives without the poison."""
        runs = {label: self.engine.run(feed, way) for way, label in WAYS.items()}
        statuses = {run.status for run in runs.values()}
        is_empty = any(array.size == 0 for array in feed.values())
        if "skipped" in statuses or (statuses == {"refused"} and is_empty):
            self.counts[f"feeds {'skipped' if 'skipped' in statuses else 'refused'}"] += 1
            return
        if statuses != {"ran"}:
            yield Fault("run failed", "", f"{words}: {[run.text for run in runs.values()]}")
            return
        self.ran = True
        self.counts.update(["feeds", *["feeds with an empty dim"] * is_empty])
        known = evaluate(self.case.nodes, feed)
        for name in self.case.outputs:
            self.count(known[name], clean and clean[name])
            for label, run in runs.items():
                if found := self.stray(run.outputs[name], known[name], clean and clean[name]):
                    maker = next(node.op_type for node in self.case.nodes if name in node.output)
                    yield Fault(f"{label} run {found[0]}", maker, f"{words}: {name}{found[1]}")

    def stray(self, actual, wanted, clean):
        if actual.shape != wanted.value.shape:
            return "has another shape", f" is {actual.shape}, not {wanted.value.shape}"
        if not (wrong := strays(actual, wanted)).any():
            return None
        at = tuple(np.argwhere(wrong)[0].tolist())
        kind = kind_of_stray(actual[at], wanted.value[at], clean and clean.value[at])
        numbers = f"{actual[at]}, not {wanted.value[at]} ± {wanted.error[at]:.3g}"
        return kind, f"{list(at)} is {numbers}; {wrong.sum()} of {wrong.size} stray"

    def count(self, wanted, clean):
        """How much the bounds say, since loose ones would pass anything."""
        is_judged = np.isfinite(wanted.error)
        self.counts["elements"] += wanted.value.size
        self.counts["elements with no one answer in f32"] += int((~is_judged).sum())
        self.counts["elements held to 1%"] += int((wanted.error <= TIGHT * wanted.size).sum())
        self.counts["elements held to NaN"] += int((is_judged & np.isnan(wanted.value)).sum())
        if clean:
            outside = is_judged & (wanted.value == clean.value)
            self.counts["elements outside a poison's window"] += int(outside.sum())


class NumericCampaign(Campaign):
    def generate(self, seed):
        return generate(seed)

    def trial(self, case):
        return NumericTrial(case, self.engine, self.peer, self.catalogue)


if __name__ == "__main__":
    sys.exit(main(NumericCampaign))
