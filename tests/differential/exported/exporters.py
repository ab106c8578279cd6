"""How each exporter reads a size from a tensor, computes with it, and makes a shape of it."""

from dataclasses import dataclass

import numpy as np

from tests.differential.builder import TO_THE_END, Builder


@dataclass(frozen=True)
class Size:
    """A number that the graph computes."""

    g: "Exporter"
    name: str

    def apply(self, op, other, swap=False):
        operands = [self.name, self.g.as_size(other)]
        return Size(self.g, self.g.add(op, *(operands[::-1] if swap else operands)))

    def __add__(self, other):
        return self.apply("Add", other)

    def __sub__(self, other):
        return self.apply("Sub", other)

    def __rsub__(self, other):
        return self.apply("Sub", other, swap=True)

    def __mul__(self, other):
        return self.apply("Mul", other)

    def __floordiv__(self, other):
        return self.apply("Div", other)

    def __mod__(self, other):
        if self.g.chance(0.5):
            return self.apply("Mod", other)
        return self - self // other * other

    def scaled(self, factor, rounding="Floor"):
        """Through a float, as `int(size * factor)` is traced."""
        real = self.g.Mul(self.g.cast(self.name, np.float32), factor)
        return Size(self.g, self.g.cast(self.g.add(rounding, real), self.g.size_type))


class Exporter(Builder):
    opsets, size_type, size_shape = (11, 13, 14, 17), np.int64, ()

    def __init__(self, seed):
        super().__init__(seed, self.opsets)
        self.sizes, self.tables = [], []  # For mutations to choose from.

    def size(self, x, axis):
        self.sizes.append(name := self.read_size(x, axis))
        return Size(self, name)

    def table(self, array, axis=0):
        """A constant whose length on that axis limits an input."""
        self.tables.append((name := self.operand(array), axis))
        return name

    def as_size(self, size):
        if isinstance(size, Size):
            return size.name
        return np.full(self.size_shape, size, self.size_type)

    def as_list(self, size):
        if not isinstance(size, Size):
            return np.array([size], self.size_type)
        return size.name if self.size_shape else self.along("Unsqueeze", size.name, [0])

    def widened(self, name):
        return name if self.size_type == np.int64 else self.cast(name, np.int64)

    def scalar(self, size):
        if not isinstance(size, Size):
            return size
        return self.widened(self.along("Squeeze", size.name, [0]) if self.size_shape else size.name)

    def shape(self, *sizes):
        if not any(isinstance(size, Size) for size in sizes):
            return list(sizes)
        parts = list(map(self.as_list, sizes))
        return self.widened(self.Concat(*parts, axis=0) if len(parts) > 1 else parts[0])

    def reshape(self, x, *sizes):
        return self.Reshape(x, self.shape(*sizes))

    def expand(self, x, *sizes):
        return self.Expand(x, self.shape(*(1 if size == -1 else size for size in sizes)))

    def cut(self, x, axis, start=0, end=TO_THE_END, step=1):
        return self.Slice(x, self.shape(start), self.shape(end), [axis], [step])

    def arange(self, start, end):
        return self.Range(self.scalar(start), self.scalar(end), 1)

    def pad(self, x, before, after, mode="constant"):
        return self.Pad(x, self.shape(*before, *after), mode=mode)

    def conv(self, x, filters, **window):
        return self.Conv(x, filters, self.weights(len(filters)), **window)


class TorchScript(Exporter):
    def read_size(self, x, axis):
        return self.Gather(self.Shape(x), axis, axis=0)

    def expand(self, x, *sizes):
        wanted = self.Reshape(self.shape(*sizes), [-1])
        ones = self.full(self.Shape(wanted), np.int64(1))
        return self.Expand(x, self.Where(self.Equal(wanted, self.Mul(ones, -1)), ones, wanted))

    def pad(self, x, before, after, mode="constant"):
        """PyTorch lists pairs from the last axis back, and the graph puts them in ONNX's order."""
        pairs = [size for pair in zip(before[:0:-1], after[:0:-1], strict=True) for size in pair]
        given = self.shape(*pairs)
        missing = self.Sub(2 * len(before), self.Gather(self.Shape(given), [0], axis=0))
        rows = self.Reshape(self.Concat(given, self.full(missing, np.int64(0)), axis=0), [-1, 2])
        turned = self.Transpose(self.cut(rows, 0, -1, -TO_THE_END, -1), perm=[1, 0])
        return self.Pad(x, self.cast(self.Reshape(turned, [-1]), np.int64), mode=mode)


class TorchDynamo(Exporter):
    opsets = (18, 20, 23)

    def read_size(self, x, axis):
        return self.Squeeze(self.Shape(x, start=axis, end=axis + 1))

    def as_list(self, size):
        return self.Reshape(size.name, [-1]) if isinstance(size, Size) else [size]

    def reshape(self, x, *sizes):
        return self.Reshape(x, self.shape(*sizes), allowzero=int(-1 not in sizes))

    def expand(self, x, *sizes):
        return self.Expand(x, self.Abs(self.shape(*sizes)))


class Tf2onnx(Exporter):
    opsets, size_type = (13, 15, 18), np.int32

    def read_size(self, x, axis):
        sizes = self.cast(self.Shape(x), np.int32)
        if self.chance(0.3):
            sizes = self.cast(self.cut(self.cast(sizes, np.float32), 0, axis, axis + 1), np.int32)
            return self.along("Squeeze", sizes, [0])
        return self.along("Squeeze", self.cut(sizes, 0, axis, axis + 1), [0])

    def conv(self, x, filters, pads, **window):
        """TensorFlow keeps the channels last, and pads by name."""
        if not any(pads):
            return super().conv(x, filters, **window)
        y = super().conv(x, filters, auto_pad="SAME_UPPER", **window)
        rank = filters.ndim
        last = self.Relu(self.Transpose(y, perm=[0, *range(2, rank), 1]))
        return self.Transpose(last, perm=[0, rank - 1, *range(1, rank - 1)])


class Paddle(Exporter):
    opsets, size_type, size_shape = (11, 12, 14, 16), np.int32, (1,)

    def read_size(self, x, axis):
        return self.cut(self.cast(self.Shape(x), np.int32), 0, axis, axis + 1)

    def conv(self, x, filters, **window):
        bias = self.Reshape(self.weights(len(filters)), [1, -1] + [1] * (filters.ndim - 2))
        return self.Identity(self.Add(self.Conv(x, filters, **window), bias))


EXPORTERS = [TorchScript, TorchScript, TorchDynamo, Tf2onnx, Paddle]
