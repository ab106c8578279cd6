"""Random TOSA graphs with dynamic dims. Ranks and dtypes fit; sizes are left to chance."""

import itertools
import random
import re
from dataclasses import dataclass

from tests.support.tosa import attribute, literal


@dataclass(frozen=True)
class Value:
    name: str
    type: str
    rank: int = 0


def tensor(dims, dtype="f32"):
    return f"tensor<{''.join(f'{dim}x' for dim in dims)}{dtype}>"


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(value.type for value in values)


class TosaGraph:
    """In `template`, each dynamic dim of an input is written as its name between bars."""

    def __init__(self, seed, steps):
        self.rng, self.counter = random.Random(seed), itertools.count()
        self.lines, self.inputs, self.earlier, self.depth = [], [], [], 0
        y = self.grow(self.input([None] * self.rng.choice([2, 3, 4, 4])), steps)
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.inputs)
        lines = [f"func.func @main({arguments}) -> {y.type} {{", *self.lines]
        self.template = "\n".join([*lines, f"return {y.name} : {y.type}", "}\n"])
        self.dims = sorted(set(re.findall(r"\|(\w+)\|", self.template)))

    def text(self, sizes=None):
        return re.sub(r"\|(\w+)\|", lambda dim: str(sizes[dim[1]]) if sizes else "?", self.template)

    def small(self, low, high, count):
        return [self.rng.randint(low, high) for _ in range(count)]

    def input(self, sizes, dtype="f32"):
        """A size of None is mostly dynamic, and any other mostly not."""
        name = f"x{next(self.counter)}"
        dims = [
            f"|{name}_{axis}|" if self.rng.random() < (0.1 if size else 0.8) else size or 4
            for axis, size in enumerate(sizes)
        ]
        self.inputs.append(Value(f"%{name}", tensor(dims, dtype), len(dims)))
        return self.inputs[-1]

    def emit(self, text, type, rank=0, results=1):
        name = f"%v{next(self.counter)}"
        self.lines.append(f"{name}{f':{results}' * (results > 1)} = {text}")
        return Value(name + "#0" * (results > 1), type, rank)

    def constant(self, value=0, dims=(1,), dtype="f32"):
        type = tensor(dims, dtype)
        values = f"values = dense<{literal(str(value), dtype)}> : {type}"
        return self.emit(f'"tosa.const"() <{{{values}}}> : () -> {type}', type, len(dims))

    def shape(self, sizes):
        type, values = (
            f"!tosa.shape<{len(sizes)}>",
            f"dense<{sizes}> : {tensor([len(sizes)], 'index')}",
        )
        return self.emit(f"tosa.const_shape {{values = {values}}} : () -> {type}", type)

    def op(self, op, *operands, rank=None, dtype="f32", results=1, **attributes):
        rank = operands[0].rank if rank is None else rank
        # A size that is declared binds.
        dims = ["?" if self.rng.random() < 0.97 else self.rng.choice([1, 4]) for _ in range(rank)]
        written = ", ".join(attribute(f"{key}={value}") for key, value in attributes.items())
        type = tensor(dims, dtype)
        signature = f"({types(operands)}) -> {type if results == 1 else f'({type}, {type})'}"
        text = f"tosa.{op} {names(operands)} {{{written}}} : {signature}"
        return self.emit(text, type, rank, results)

    def grow(self, x, count):
        moves = [getattr(self, name) for name in dir(self) if name.startswith("move_")]
        while count:
            self.earlier.append(x)
            if y := self.rng.choice(moves)(x):
                x, count = y, count - 1
        return x

    def like(self, x):
        alike = [each for each in self.earlier if each.rank == x.rank]
        if self.rng.random() < 0.7:
            return self.rng.choice(alike)
        return self.input([self.rng.choice([None, 1]) for _ in range(x.rank)])

    def axis(self, x):
        return self.rng.randrange(x.rank)

    def move_binary(self, x):
        return self.op(self.rng.choice(["add", "sub", "maximum", "pow"]), x, self.like(x))

    def move_select(self, x):
        return self.op("select", self.op("greater", x, self.like(x), dtype="i1"), self.like(x), x)

    def move_along_axis(self, x):
        return self.op(self.rng.choice(["reduce_sum", "reverse"]), x, axis=self.axis(x))

    def move_concat(self, x):
        return self.op("concat", x, self.like(x), axis=self.axis(x))

    def move_pad(self, x):
        return self.op("pad", x, self.shape(self.small(0, 2, 2 * x.rank)), self.constant())

    def move_slice(self, x):
        sizes = self.rng.choices([-1, -1, 1, 2, 4], k=x.rank)
        return self.op("slice", x, self.shape(self.small(0, 1, x.rank)), self.shape(sizes))

    def move_tile(self, x):
        return self.op("tile", x, self.shape(self.rng.choices([1, 1, 2, 3, 4096], k=x.rank)))

    def move_transpose(self, x):
        return self.op("transpose", x, perms=self.rng.sample(range(x.rank), x.rank))

    def move_reshape(self, x):
        sizes = self.rng.choices([1, 2, 2, 3, 4], k=self.rng.choice([3, 3, 4, 4, 5]))
        sizes[self.rng.randrange(len(sizes))] = -1
        return self.op("reshape", x, self.shape(sizes), rank=len(sizes))

    def move_matmul(self, x):
        zero = self.constant()
        return x.rank == 3 and self.op("matmul", x, self.like(x), zero, zero)

    def move_fourier(self, x):
        if x.rank == 3 and self.rng.random() < 0.5:
            return self.op("fft2d", x, self.like(x), results=2, inverse="false")
        return x.rank == 3 and self.op("rfft2d", x, results=2)

    def move_index(self, x):
        if x.rank != 3:
            return None
        indices = self.op("argmax", self.like(x), rank=2, dtype="i32", axis=self.rng.randint(1, 2))
        if self.rng.random() < 0.5:
            indices = self.constant(self.rng.randint(0, 3), self.small(1, 2, 2), "i32")
        if self.rng.random() < 0.7:
            return self.op("gather", x, indices)
        return self.op("scatter", x, indices, self.op("gather", x, indices))

    def move_pool(self, x):
        if x.rank != 4:
            return None
        kernel = self.small(1, 3, 2)
        pad = [self.rng.randrange(side) for side in kernel for _ in range(2)]
        window = {"kernel": kernel, "pad": pad, "stride": self.small(1, 3, 2)}
        if self.rng.random() < 0.5:
            return self.op("max_pool2d", x, **window)
        return self.op("avg_pool2d", x, self.constant(), self.constant(), acc_type="f32", **window)

    def move_convolve(self, x):
        if x.rank < 4:
            return None
        axes, zero = x.rank - 2, self.constant()
        ops = ["conv2d", "depthwise_conv2d", "transpose_conv2d"] if axes == 2 else ["conv3d"]
        op, kernel = self.rng.choice(ops), self.small(1, 3, axes)
        weight = self.input([*kernel, None, 2] if "depthwise" in op else [4, *kernel, None])
        steps = {"pad": self.small(0, 1, 2 * axes), "dilation": self.small(1, 2, axes)}
        steps = {"out_pad": self.small(-1, 1, 4)} if "transpose" in op else steps
        operands = x, weight, self.input([self.rng.choice([1, None])]), zero, zero
        return self.op(op, *operands, acc_type="f32", stride=self.small(1, 3, axes), **steps)

    def move_resize(self, x):
        if x.rank != 4:
            return None
        lists = self.small(1, 4, 4), self.small(-1, 1, 2), self.small(-2, 0, 2)
        return self.op("resize", x, *map(self.shape, lists), mode='"BILINEAR"')

    def region(self, arguments, make):
        """`make` takes the block's arguments, and gives what it yields."""
        block = [Value(f"%a{next(self.counter)}", x.type, x.rank) for x in arguments]
        outer = self.lines, self.earlier
        self.lines, self.earlier, self.depth = [], [], self.depth + 1
        results = make(*block)
        header = f"^bb0({', '.join(f'{x.name}: {x.type}' for x in block)}):"
        lines = ["{", header, *self.lines, f"tosa.yield {names(results)} : {types(results)}", "}"]
        (self.lines, self.earlier), self.depth = outer, self.depth - 1
        return "\n".join(lines)

    def loosened(self, x, rank):
        """With that rank, and no size in its type."""
        if x.rank != rank:
            x = self.op("reshape", x, self.shape([-1] + [1] * (rank - 1)), rank=rank)
        type = tensor("?" * rank)
        return self.emit(f"tosa.identity {x.name} : ({x.type}) -> {type}", type, rank)

    def move_branch(self, x):
        if self.depth:
            return None
        x = self.loosened(x, x.rank)
        flag = self.input([], "i1")
        both = [self.region([x], lambda a: [self.loosened(self.grow(a, 1), a.rank)]) for _ in "ab"]
        text = f'"tosa.cond_if"({names([flag, x])}) ({", ".join(both)}) : ({types([flag, x])})'
        return self.emit(f"{text} -> {x.type}", x.type, x.rank)

    def move_loop(self, x):
        if self.depth:
            return None
        state, trips = (
            [self.loosened(x, x.rank), self.constant(0, [], "i32")],
            self.rng.randint(1, 3),
        )

        def test(_, i):
            return [self.op("greater", self.constant(trips, [], "i32"), i, dtype="i1")]

        def step(a, i):
            after = self.op("add", i, self.constant(1, [], "i32"), dtype="i32")
            return [self.loosened(self.grow(a, 1), a.rank), after]

        regions = f"{self.region(state, test)}, {self.region(state, step)}"
        text = (
            f'"tosa.while_loop"({names(state)}) ({regions}) : ({types(state)}) -> ({types(state)})'
        )
        return self.emit(text, state[0].type, x.rank, 2)
