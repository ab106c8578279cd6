"""A graph that is being grown, with what each of its values is at the usual sizes."""

import copy
import itertools
import random

import numpy as np
from onnx import helper

from tests.differential.case import LARGEST_DIM, Dim, Input, constant, make_model, reads

LARGEST_VALUE = 3000


class Draft:
    def __init__(self, seed, engine, catalogue):
        self.rng, self.engine, self.catalogue = random.Random(seed), engine, catalogue
        self.opset = self.rng.choice([9, 10, 11, 12, 13, 17, 18, 18, 19, 21, 21, 23, 23, 24, 29])
        self.nodes, self.inputs, self.dims = [], {}, {}
        self.known = {}  # Every tensor's value, by name.
        self.pool = []  # The tensors that a new node may read.
        self.results = []  # What the nodes that were tried gave.
        self.counter = itertools.count()
        self.depth = 0

    def body(self):
        """A draft that may read this one's values."""
        inner = copy.copy(self)
        inner.nodes, inner.results, inner.pool = [], [], list(self.pool)
        inner.depth += 1
        return inner

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, prefix):
        return f"{prefix}{next(self.counter)}"

    def pick(self, fits=lambda array: True):
        """A tensor that fits, mostly a recent one, or None."""
        fitting = [name for name in self.pool if fits(self.known[name])]
        return fitting[-1 - int(self.rng.expovariate(0.8)) % len(fitting)] if fitting else None

    def constant(self, value, dtype=np.int64):
        name = self.name("c")
        self.known[name] = np.asarray(value).astype(dtype)
        self.nodes.append(constant(name, self.known[name]))
        return name

    def dim(self, size):
        name = f"{'b' if self.chance(0.15) else 'a'}{size}"
        low = min(size, self.rng.choice([0, 0, 1, 1, 2]))
        high = self.rng.choice([LARGEST_DIM, size + 1, size + 4, 2 * size + 8])
        self.dims.setdefault(name, Dim(size, low, high))
        return name

    def input(self, dtype, shape, low=-2, high=3):
        dtype, name = np.dtype(dtype), self.name("x")
        low, high = (max(low, 0), max(high, 0)) if dtype.kind in "ub" else (low, high)
        high = min(high, 1) if dtype.kind == "b" else high
        sizes = tuple(self.dim(size) if self.chance(0.65) else size for size in shape)
        declared = dtype not in (bool, np.float16) and self.chance(0.6)
        self.inputs[name] = spec = Input(dtype, sizes, min(low, high), high, declared)
        self.known[name] = spec.fill({key: dim.usual for key, dim in self.dims.items()}, self.rng)
        self.pool.append(name)
        return name

    def node(self, op, inputs, outputs=1, prefix="v", **attributes):
        names = [self.name(prefix) for _ in range(outputs)]
        return helper.make_node(op, inputs, names, self.name("n"), **attributes)

    def emit(self, op, inputs, value, **attributes):
        """Adds a node whose result the caller knows."""
        self.nodes.append(node := self.node(op, inputs, **attributes))
        self.known[node.output[0]] = np.asarray(value)
        return node.output[0]

    def attempt(self, *nodes):
        """Adds the nodes if their rules admit them, and sometimes if they nearly do."""
        free = sorted(name for name in set().union(*map(reads, nodes)) if name in self.known)
        inner = {x.name for node in nodes for each in node.attribute for x in each.g.input}
        constants = [constant(name, self.known[name]) for name in free if name not in inner]
        outputs = list(nodes[-1].output)
        trial = self.engine.evaluate(make_model([*constants, *nodes], [], outputs, self.opset))
        arrays = trial.outputs.values()
        if trial.status == "ran" and all(max([a.size, *a.shape]) <= LARGEST_VALUE for a in arrays):
            self.known |= trial.outputs
            self.pool += outputs
        elif trial.status != "broke" or "INVALID_ARGUMENT" in trial.text:
            about_sizes = trial.constraint and not trial.constraint.endswith(("type", "signature"))
            if not (about_sizes and self.chance(0.015)):
                return False
        self.nodes += nodes
        self.results += outputs
        return True
