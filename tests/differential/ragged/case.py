"""A ragged graph, whose inputs mostly agree on one list of lengths."""

import math
import random
from dataclasses import dataclass, replace

import numpy as np

from tests.differential.case import LARGEST_INPUT, Case, Input
from tests.differential.ragged.oracle import offsets_of

# The components, the offsets, the rows of all components, the padded length, and a width.
COUNT, ENDS, TOTAL, PADDED, WIDTH = "b", "b + 1", "t", "s", "k"


@dataclass(frozen=True)
class Batch:
    """How lengths are drawn. A unit of many rows lets sums wrap."""

    seed: int
    shortest: int
    longest: int
    unit: int

    def lengths(self, count, total, turn):
        """They add up to the total if they can. Constants in the graph have those of turn 0."""
        rng = random.Random(f"{self.seed} {turn if turn % 4 else 0}")
        lengths = [self.shortest] * count
        for _ in range(min(total // self.unit, self.longest * count) - sum(lengths)):
            short = [i for i, length in enumerate(lengths) if length < self.longest]
            lengths[rng.choice(short[: rng.randint(1, len(short))])] += 1
        rng.shuffle(lengths)
        return [length * self.unit for length in lengths]


@dataclass(frozen=True)
class Lengths(Input):
    form: str  # They are given as "lengths", as "offsets", or as the rows of a "mask".

    def given(self, lengths, dims, rng, wild=False):
        """If wild, they may be others than in the other inputs, or wrong."""
        if wild and lengths and rng.random() < 0.5:
            lengths = rng.sample(lengths, len(lengths))
        if self.form == "mask":
            rows = [rng.sample(range(dims[PADDED]), dims[PADDED]) for _ in lengths]
            return np.reshape(rows, self.sizes(dims)) < np.reshape(lengths, (-1, 1))
        values = offsets_of(lengths).tolist() if self.form == "offsets" else list(lengths)
        limits = np.iinfo(self.dtype)
        low, high = (self.low, self.high) if self.declared else (limits.min, limits.max)
        if wild and values and rng.random() < 0.5:
            at = rng.randrange(len(values))
            values[at] += rng.choice([-3, -1, 1, 1, 3, low, high])
        return np.array([min(max(value, low), high) for value in values], self.dtype)


@dataclass(frozen=True)
class RaggedCase(Case):
    batch: Batch

    def pruned(self):
        """The first input has the dim COUNT, without which ENDS would be a dim of its own."""
        first = next(iter(self.inputs))
        case = super().pruned()
        inputs = {first: self.inputs[first]} | case.inputs
        return replace(case, inputs=inputs, dims={COUNT: self.dims[COUNT]} | case.dims)

    def point(self, turn):
        """Most have a total that lengths can add up to. Dims of one usual size mostly agree."""
        rng, batch = random.Random(f"{self.seed} {turn}"), self.batch
        if turn % 4 == 0 and turn < 8:
            return {name: dim.usual for name, dim in self.dims.items()}
        dim = self.dims[COUNT]
        count = min(max(rng.choice([0, 1, 1, 2, 3, 3, 4, 70]), dim.low), dim.high)
        total = rng.randint(count * batch.shortest, count * batch.longest) * batch.unit
        wanted = {COUNT: count, TOTAL: total, WIDTH: rng.randint(1, 3)}
        wanted[PADDED] = batch.longest * batch.unit + rng.randint(-2, 1)
        sizes = {name: wanted[name[0]] + (rng.random() < 0.04) for name in self.dims}
        return {name: min(max(sizes[name], dim.low), dim.high) for name, dim in self.dims.items()}

    def feed(self, dims, turn):
        dims = dims | {ENDS: dims[COUNT] + 1}
        units = {TOTAL: self.batch.unit, PADDED: self.batch.unit}
        if any(size > 1000 * units.get(name[0], 1) for name, size in dims.items()) or any(
            math.prod(x.sizes(dims)) > LARGEST_INPUT for x in self.inputs.values()
        ):
            return None
        total = dims.get(TOTAL, 2 * dims[COUNT] * self.batch.unit + 1)
        lengths, feed = self.batch.lengths(dims[COUNT], total, turn), {}
        for name, x in self.inputs.items():
            how = dims, random.Random(f"{self.seed} {turn} {name}"), turn % 3 == 2 or turn == 4
            feed[name] = x.given(lengths, *how) if isinstance(x, Lengths) else x.fill(*how)
        return feed
