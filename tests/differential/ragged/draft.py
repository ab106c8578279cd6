"""A ragged graph that is being grown. The oracle says what each value is at the usual sizes."""

from collections import defaultdict

import numpy as np
from onnx import ValueInfoProto, helper

from tests.differential.case import LARGEST_DIM, Dim, Input, value_info
from tests.differential.draft import Draft
from tests.differential.ragged.case import COUNT, ENDS, PADDED, TOTAL, WIDTH, Batch, Lengths
from tests.differential.ragged.oracle import DOMAIN, OWN, Oracle, Refused, Unfit, elements


def skip_unless(condition):
    if not condition:
        raise Unfit


class RaggedDraft(Draft):
    def __init__(self, seed):
        super().__init__(seed, None, None)
        self.opset = self.rng.choice([17, 18, 21, 23])
        self.oracle, self.roles = Oracle(self.opset), defaultdict(list)
        unit = 2**28 if self.chance(0.12) else 1
        self.batch = Batch(seed, self.rng.choice([0, 0, 1]), self.rng.choice([3, 5, 5]), unit)
        self.usual = {COUNT: 3, ENDS: 4, TOTAL: 7 * unit, PADDED: 5 * unit, WIDTH: 2}
        self.lengths = self.batch.lengths(3, 7 * unit, 0)
        self.slips = self.rng.choice([0, 0.02, 0.08])  # How often a step is wrong on purpose.
        # Whether it does little but nest, so that what is known of offsets has many uses.
        self.only_nests = self.is_vast or self.chance(0.3)
        self.holder(COUNT)

    @property
    def is_vast(self):
        """Its rows are too many to hold, so they have no elements."""
        return self.batch.unit > 1

    def body(self):
        inner = super().body()
        inner.roles = defaultdict(list, {role: list(some) for role, some in self.roles.items()})
        return inner

    def mostly(self, right, *wrong):
        return self.rng.choice(wrong) if self.chance(self.slips) else right

    def declare(self, name):
        usual = self.usual[name[0]]
        low = self.rng.choice([0, 1, 1, 1, usual if name[0] != PADDED else 0])
        high = self.rng.choice([LARGEST_DIM, 100, 1000]) if low < usual else usual
        high = 2**36 if usual > 100 else high
        self.dims.setdefault(name, Dim(usual, 1 if name[0] == WIDTH else low, high))
        return name

    def dim(self, size):
        """Sizes are told apart by their usual values. A few get a second dim."""
        name = next((name for name, usual in self.usual.items() if usual == size), size)
        return name if name in (size, ENDS) else self.declare(name + self.mostly("", "2"))

    def feed(self, spec, value):
        self.inputs[name := self.name("x")], self.known[name] = spec, value
        return name

    def input(self, dtype, shape, low=-2, high=3):
        dtype = np.dtype(dtype)
        low, high = (0, 1) if dtype.kind == "b" else (low, high)
        declared = dtype.kind != "b" and self.chance(0.7)
        value = Input(dtype, tuple(shape), low, high, declared).fill({}, self.rng)
        sizes = [size if self.chance(self.slips) else self.dim(size) for size in shape]
        return self.feed(Input(dtype, tuple(sizes), low, high, declared), value)

    def fed_lengths(self, form, dtype):
        shape = {"lengths": (COUNT,), "offsets": (ENDS,), "mask": (COUNT, PADDED)}[form]
        if form == "mask":
            self.declare(PADDED)
        low, high = self.batch.shortest, self.batch.longest * self.batch.unit
        low = self.mostly(low, 0, -1 if dtype != np.uint32 else 0)
        high = self.mostly(high, high + 200, np.iinfo(np.int32).max)
        span = (low, high) if form == "lengths" else (0, self.rng.choice([2**40, 400]))
        declared = form != "mask" and self.chance(0.8 if form == "lengths" else 0.2)
        spec = Lengths(np.dtype(dtype), shape, *span, declared, form)
        return self.feed(spec, spec.given(self.lengths, self.usual, self.rng))

    def add(self, node):
        """Raises Refused if the node fails at the usual sizes. It then stays, with no value."""
        self.nodes.append(node)
        self.oracle.run([node], self.known)
        self.results += node.output
        return node.output[0] if len(node.output) == 1 else list(node.output)

    def op(self, op, *inputs, outputs=1, **attributes):
        """Inputs that are not names become constants of int64."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        domain = DOMAIN if op in OWN else ""
        return self.add(self.node(op, names, outputs, domain=domain, **attributes))

    def cast(self, name, dtype):
        return self.op("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def dtype(self, name):
        return elements(self.known[name]).dtype

    def holder(self, dim):
        """An input that is there only to have the dim."""
        spec = Input(np.dtype(np.float32), (self.declare(dim), 0), 0, 1, False)
        return self.feed(spec, np.zeros((self.usual[dim], 0), np.float32))

    def size(self, dim):
        """A list of one dim of the inputs."""
        having = [name for name, x in self.inputs.items() if dim in x.shape]
        name = self.rng.choice(having or [self.holder(dim)])
        axis = self.inputs[name].shape.index(dim)
        return self.op("Shape", name, start=axis, end=axis + 1)

    def shared(self, role, make, fresh=0.4):
        """An earlier value with this role, or a new one."""
        if not self.roles[role] or self.chance(fresh):
            name = make(self)
            self.roles[role].append(name)
            return name
        return self.rng.choice(self.roles[role])

    def try_to(self, step):
        """A step that fails at the usual sizes is mostly taken back."""
        nodes, results = len(self.nodes), len(self.results)
        pool, roles = list(self.pool), self.body().roles
        try:
            step(self)
        except Refused as refusal:
            if isinstance(refusal, Unfit) or not self.chance(0.1):
                del self.nodes[nodes:], self.results[results:]
                self.pool, self.roles = pool, roles

    def graph(self, inputs, outputs):
        formal = [value_info(name, self.dtype(name), None) for name in inputs]
        outputs = [ValueInfoProto(name=self.op("Identity", name)) for name in outputs]
        return helper.make_graph(self.nodes, self.name("g"), formal, outputs)
