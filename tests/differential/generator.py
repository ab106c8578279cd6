"""Grows a random graph from a seed, out of varied samples, control flow and sequences."""

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from tests.differential.case import Case, needed, reads, value_info
from tests.differential.draft import Draft
from tests.differential.operands import computed, holding, some_dim
from tests.differential.variation import add_variation


def some_tensor(draft):
    return draft.pick(np.ndim) or draft.input(np.float32, [3, 2])


def scalar(draft, low, high):
    return holding(draft, np.array(draft.rng.randint(low, high)))


def condition(draft):
    if draft.chance(0.25):
        return draft.input(bool, [])
    left, right = computed(draft, draft.rng.randint(1, 3)), draft.constant(2)
    op = draft.rng.choice(["Less", "Greater", "Equal"])
    compare = getattr(np, op.lower())
    return draft.emit(op, [left, right], compare(draft.known[left], 2))


def result_like(body, model, same_shape=False):
    """Grows the body, and gives a value of its own with the dtype of `model`."""
    grow(body, body.rng.randint(1, 2))
    rank = body.chance(0.9)

    def fits(array):
        alike = array.shape == model.shape if same_shape else array.ndim == model.ndim or not rank
        return array.dtype == model.dtype and alike

    name = body.pick(fits)
    return body.emit("Identity", [name], body.known[name])


def body_input(body, array):
    body.known[name := body.name("i")] = np.asarray(array)
    body.pool.append(name)
    return name


def body_graph(body, inputs, outputs, scalars=0):
    types = [helper.np_dtype_to_tensor_dtype(body.known[name].dtype) for name in inputs]
    shapes = [[]] * scalars + [None] * (len(inputs) - scalars)
    formal = list(map(helper.make_tensor_value_info, inputs, types, shapes))
    nodes = needed(body.nodes, outputs + body.results)
    return helper.make_graph(
        nodes, body.name("g"), formal, [ValueInfoProto(name=y) for y in outputs]
    )


def add_if(draft):
    model, branches = draft.known[some_tensor(draft)], {}
    for branch in ("then_branch", "else_branch"):
        body = draft.body()
        branches[branch] = body_graph(body, [], [result_like(body, model)])
    return draft.attempt(draft.node("If", [condition(draft)], **branches))


def add_loop(draft):
    start, trips = some_tensor(draft), scalar(draft, 0, 3)
    keeps_going = draft.constant(True, bool) if draft.chance(0.8) else draft.input(bool, [])
    body, model = draft.body(), draft.known[start]
    going, turn = body_input(body, True), body_input(body, 0)
    carried = body_input(body, model)
    if body.chance(0.3):
        extra = body.rng.choice([carried, start])
        body.attempt(body.node("Concat", [carried, extra], axis=0))
    elif body.chance(0.3) and model.dtype == np.int64:
        step = body.rng.choice([turn, body.constant(1), body.constant(-2)])
        body.attempt(body.node(body.rng.choice(["Add", "Mul"]), [carried, step]))
    outputs = [result_like(body, model)]
    if body.chance(0.4):
        each = body.pick()
        outputs.append(body.emit("Identity", [each], body.known[each]))
    if body.chance(0.3):
        bound = some_dim(body)
        bound = body.emit("Reshape", [bound, body.constant([])], body.known[bound][0])
        again = body.emit("Less", [turn, bound], True)
    else:
        again = body.emit("Identity", [going], True)
    graph = body_graph(body, [turn, going, carried], [again, *outputs], scalars=2)
    return draft.attempt(draft.node("Loop", [trips, keeps_going, start], len(outputs), body=graph))


def add_scan(draft):
    start, scanned = some_tensor(draft), some_tensor(draft)
    axis = draft.rng.randrange(draft.known[scanned].ndim)
    if draft.known[scanned].shape[axis] == 0:
        return False
    body = draft.body()
    item = body_input(body, draft.known[scanned].take(0, axis))
    state = body_input(body, draft.known[start])
    outputs = [result_like(body, draft.known[start], same_shape=True)]
    outputs.append(result_like(body, draft.known[item]))
    attributes = {"num_scan_inputs": 1, "scan_input_axes": [axis]}
    attributes["scan_input_directions"] = [draft.rng.randrange(2)]
    graph = body_graph(body, [state, item], outputs)
    return draft.attempt(draft.node("Scan", [start, scanned], 2, body=graph, **attributes))


def edit_in_body(draft, items, first):
    """A node whose body changes a sequence of tensors like `first`."""
    rng, dtype = draft.rng, helper.np_dtype_to_tensor_dtype(draft.known[first].dtype)
    turn, going, inner = (draft.name("i") for _ in range(3))

    def graph(nodes, inputs=(), first_outputs=()):
        outputs = [ValueInfoProto(name=y) for y in [*first_outputs, nodes[-1].output[0]]]
        return helper.make_graph(nodes, draft.name("g"), inputs, outputs)

    def edit(items, end):
        cut = draft.node("Slice", [first, draft.constant([0]), end])
        added = rng.choice([first, cut.output[0]])
        op, *more = ["SequenceErase"] if draft.chance(0.2) else ["SequenceInsert", added]
        return [cut, draft.node(op, [items, *more], prefix="s")]

    if draft.chance(0.25):
        nodes = [draft.node("Concat", [inner, rng.choice([inner, first])], axis=0)]
        body = graph(nodes, [helper.make_tensor_value_info(inner, dtype, None)])
        body.output[0].type.CopyFrom(body.input[0].type)
        return draft.node("SequenceMap", [items], prefix="s", body=body)
    if draft.chance(0.4):
        yes, no = (graph(edit(items, computed(draft, size))) for size in (1, 2))
        return draft.node("If", [condition(draft)], prefix="s", then_branch=yes, else_branch=no)
    again, end = draft.node("Identity", [going]), draft.node("Add", [turn, draft.constant([1])])
    formal = [value_info(turn, np.dtype(np.int64), []), value_info(going, np.dtype(bool), [])]
    formal.append(helper.make_tensor_sequence_value_info(inner, dtype, None))
    body = graph([again, end, *edit(inner, end.output[0])], formal, again.output)
    inputs = [scalar(draft, 0, 3), draft.constant(True, bool), items]
    return draft.node("Loop", inputs, prefix="s", body=body)


def add_sequence(draft):
    """Makes a sequence, edits it, and reads a tensor from it."""
    rng, first, nodes = draft.rng, some_tensor(draft), []
    axis = rng.randrange(draft.known[first].ndim)

    def step(op, *inputs, prefix="s", **attributes):
        nodes.append(draft.node(op, inputs, prefix=prefix, **attributes))
        return nodes[-1].output[0]

    def tensor():
        return draft.pick(lambda array: array.dtype == draft.known[first].dtype)

    def maybe(low, high):
        return [scalar(draft, low, high)] if draft.chance(0.6) else []

    if draft.chance(0.6):
        items = step("SplitToSequence", first, *maybe(1, 3), axis=axis)
    elif draft.chance(0.7):
        items = step("SequenceConstruct", first, tensor())
    else:
        items = step(
            "SequenceEmpty", dtype=helper.np_dtype_to_tensor_dtype(draft.known[first].dtype)
        )
    while draft.chance(0.5):
        edit = (
            ["SequenceInsert", items, tensor()] if draft.chance(0.6) else ["SequenceErase", items]
        )
        items = step(*edit, *maybe(-2, 2))
    while draft.opset >= 17 and draft.chance(0.45):
        nodes.append(edit_in_body(draft, items, first))
        items = nodes[-1].output[0]
    if draft.opset >= 18 and draft.chance(0.2):
        items = step("OptionalGetElement", step("Optional", items))
    if draft.opset >= 18 and draft.chance(0.05):
        step("OptionalHasElement", step("Optional", items), prefix="v")
    elif draft.chance(0.45):
        step("SequenceAt", items, scalar(draft, -2, 2), prefix="v")
    elif draft.chance(0.8):
        step("ConcatFromSequence", items, prefix="v", axis=axis, new_axis=rng.randrange(2))
    else:
        step("SequenceLength", items, prefix="v")
    return draft.attempt(*nodes)


STRUCTURES = [add_if, add_if, add_loop, add_loop, add_scan, add_sequence, add_sequence]


def add_size(draft):
    """Puts the sizes of the newest tensors within reach, as they may depend on contents."""
    draft.pool.append(name := computed(draft, draft.rng.randint(0, 4)))
    if draft.chance(0.3):
        value = draft.known[name].astype(np.float32)
        draft.pool.append(draft.emit("Cast", [name], value, to=TensorProto.FLOAT))
    return False


def grow(draft, count):
    rng, catalogue = draft.rng, draft.catalogue
    for _ in range(4 * count):
        kind = rng.random()
        if kind < 0.1 / (1 + 3 * draft.depth) and draft.opset >= 11:
            count -= rng.choice(STRUCTURES)(draft)
        elif kind < 0.15:
            add_size(draft)
        else:
            samples = catalogue.followed if kind < 0.7 else catalogue.samples
            count -= add_variation(draft, rng.choice(samples))
        if count == 0:
            return


def generate(seed, engine, catalogue):
    draft = Draft(seed, engine, catalogue)
    while not draft.results:
        grow(draft, draft.rng.randint(1, 6))
    return finished(seed, draft)


def finished(seed, draft):
    # Values that are not outputs can be fused, folded and dropped.
    read = set().union(*map(reads, needed(draft.nodes, draft.results)))
    outputs = [name for name in draft.results if name not in read or draft.chance(0.3)]
    return Case(seed, draft.opset, draft.nodes, outputs, draft.inputs, draft.dims).pruned()
