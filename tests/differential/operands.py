"""The ways in which a graph comes by its integers: written, fed, or computed from dims."""

import math

import numpy as np
from onnx import TensorProto, helper

ENDS = [2**63 - 1, -(2**63), 2**31 - 1, -(2**31)]
ARITHMETIC = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": lambda a, b: int(a / b),
    "Mod": lambda a, b: a % b,
    "Min": min,
    "Max": max,
}


def number(draft, name):
    return draft.known[name].item()


def some_dim(draft, wanted=None):
    """A list of one dim of some tensor; of the size `wanted` if there is such a dim."""
    tensor = draft.pick(lambda array: wanted in array.shape) or draft.pick(np.ndim)
    tensor = tensor or draft.input(np.float32, [draft.rng.randint(1, 4)])
    shape = draft.known[tensor].shape
    axis = shape.index(wanted) if wanted in shape else draft.rng.randrange(len(shape))
    sizes = draft.emit("Shape", [tensor], shape)
    return draft.emit("Gather", [sizes, draft.constant([axis])], [shape[axis]])


def through_floats(draft, name):
    scale = np.float32(draft.rng.choice([0.5, 0.7, 1.5, 1 / 3, -0.5]))
    value = draft.known[name].astype(np.float32)
    name = draft.emit("Cast", [name], value, to=TensorProto.FLOAT)
    name = draft.emit("Mul", [name, draft.constant(scale, np.float32)], value := value * scale)
    if rounding := draft.rng.choice([None, np.floor, np.ceil]):
        name = draft.emit(rounding.__name__.title(), [name], value := rounding(value))
    return draft.emit("Cast", [name], value.astype(np.int64), to=TensorProto.INT64)


def computed(draft, wanted):
    """A list of one formula of dims, which is `wanted` at the usual sizes."""
    name = some_dim(draft, wanted)
    while draft.chance(0.4):
        op = draft.rng.choice(list(ARITHMETIC)[: 7 if draft.opset >= 12 else 4])
        other = some_dim(draft) if draft.chance(0.3) else None
        if other is None or number(draft, other) == 0:
            other = draft.constant([draft.rng.choice([-3, -2, 1, 2, 2, 3, 4])])
        value = ARITHMETIC[op](number(draft, name), number(draft, other))
        name = draft.emit(op, [name, other], [value])
        name = through_floats(draft, name) if draft.chance(0.15) else name
    if gap := wanted - number(draft, name):
        name = draft.emit("Add", [name, draft.constant([gap])], [wanted])
    return name


def computed_list(draft, array):
    parts = [
        computed(draft, value)
        if abs(value) < 100 and draft.chance(0.6)
        else draft.constant([value])
        for value in array.ravel().tolist()
    ]
    name = parts[0] if len(parts) == 1 else draft.emit("Concat", parts, array.ravel(), axis=0)
    if array.ndim != 1:
        name = draft.emit("Reshape", [name, draft.constant(array.shape)], array)
    return name


def counting(draft, shape):
    """0, 1, 2 and so on, or some other steps, in the shape of a new input."""
    like, count = draft.input(np.float32, shape), math.prod(shape)
    start, step = draft.rng.choice([(0, 1), (0, 1), (1, 1), (-2, 1), (0, -1), (-1, 2)])
    limit = draft.emit("Size", [like], count)
    if step != 1:
        limit = draft.emit("Mul", [limit, draft.constant(step)], count * step)
    if start != 0:
        limit = draft.emit("Add", [limit, draft.constant(start)], start + count * step)
    value = start + step * np.arange(count)
    name = draft.emit("Range", [draft.constant(start), limit, draft.constant(step)], value)
    if len(shape) != 1:
        name = draft.emit(
            "Reshape", [name, draft.emit("Shape", [like], shape)], value.reshape(shape)
        )
    return name


def cast(draft, name, dtype):
    if draft.known[name].dtype != dtype:
        to = helper.np_dtype_to_tensor_dtype(dtype)
        name = draft.emit("Cast", [name], draft.known[name].astype(dtype), to=to)
    draft.pool.append(name)
    return name


def holding(draft, array):
    """A tensor that has these values at the usual sizes, or values in their range."""
    small = array.size > 0 and np.abs(array.astype(float)).max() < 100
    if small and draft.chance(0.15):
        return draft.input(
            array.dtype, array.shape, math.floor(array.min()), math.ceil(array.max())
        )
    if array.dtype.kind == "i" and 0 < array.size <= 6 and draft.chance(0.45):
        return cast(draft, computed_list(draft, array.astype(np.int64)), array.dtype)
    return draft.constant(array, array.dtype)


def any_tensor(draft, dtype, shape):
    """A tensor whose values do not matter to its reader."""
    kind, count = draft.rng.random(), math.prod(shape)
    if dtype.kind in "if" and kind < (0.45 if dtype.kind == "i" else 0.1):
        if 0 < count <= 6 and draft.chance(0.4):
            values = np.reshape(draft.rng.choices(range(-1, 5), k=count), shape)
            return cast(draft, computed_list(draft, values), dtype)
        if draft.opset >= 11 and count > 0:
            return cast(draft, counting(draft, shape), dtype)
    if kind > 0.75:
        values = draft.rng.choices(range(0 if dtype.kind in "ub" else -2, 4), k=count)
        return draft.constant(np.reshape(values, shape), dtype)
    low = draft.rng.choice([-2, 0, 0, 1])
    return draft.input(dtype, shape, low, low + draft.rng.choice([1, 2, 5]))
