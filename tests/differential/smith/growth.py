"""Has NNSmith grow a graph, so that a seed gives the same one whatever ran before, at any load."""

import random
import warnings

import z3

with warnings.catch_warnings(action="ignore"):  # It misses pygraphviz, which only draws.
    from nnsmith.abstract import op
    from nnsmith.abstract.dtype import DType
    from nnsmith.graph_gen import SymbolicGen

# NNSmith leaves it to each framework to ask for MatMul.
OPERATORS = [*op.FULL_OPERATOR_SETS["core"], op.MatMul]
RESHAPING = [
    each
    for each in OPERATORS
    if not issubclass(each, op.ElementWiseUnaryOp | op.BcastBinaryOp | op.Concat)
]
DTYPES = [DType.float32, DType.float64, DType.int32, DType.int64, DType.bool]
LARGEST_NUMBER, LARGEST_TENSOR, TRIES, SOLVER_STEPS = 12, 2000, 60, 30_000


class Grower(SymbolicGen):
    def __init__(self, seed):
        # Z3's answers depend on the terms that its context has seen, and a time limit on the load.
        self.context, self.symbols, self.facts = z3.Context(), {}, []
        random.seed(seed)
        super().__init__(OPERATORS + 2 * RESHAPING, dtype_choices=DTYPES, init_fp=seed % 3 > 0)

    def new_sym(self, name):
        self.symbols[name] = symbol = super().new_sym(name)
        return symbol

    def own(self, condition):
        if z3.is_expr(condition):
            return condition.translate(self.context)
        return z3.BoolVal(condition, self.context)

    def assume(self, condition):
        self.facts.append(self.own(condition))

    def check_sat(self, *conditions):
        solver = z3.SimpleSolver(ctx=self.context)
        solver.set(rlimit=SOLVER_STEPS)
        solver.add(*self.facts, *map(self.own, conditions))
        if (answer := solver.check()) == z3.sat:
            self.last_solution = solver.model()
        return answer

    def pin_numbers(self):
        """Left to itself, Z3 makes nearly every size 1."""
        symbols = list(self.symbols.values())
        random.shuffle(symbols)
        for symbol in symbols:
            low = random.choice([1, 2, 2, 3, 4, 6])
            if str(symbol).startswith("op"):
                low = random.choice([-2, 0, 1, 2, 3, 4])
            for wish in (symbol == low, z3.And(symbol >= -3, symbol <= LARGEST_NUMBER)):
                if self.check_sat(wish) == z3.sat:
                    self.assume(wish)
                    break

    def make_concrete(self):
        for step in self.ir.insts:
            if isinstance(step.iexpr.op, op.Placeholder):
                step.iexpr.op = step.iexpr.op.to_input()
        self.last_solution = self.last_solution.translate(z3.main_ctx())
        return super().make_concrete()


def grow(seed):
    """NNSmith's IR, with plain numbers for sizes."""
    for attempt in range(TRIES):
        grower = Grower(seed * TRIES + attempt)
        nodes = random.randint(2, 8)
        for _ in range(TRIES):
            if grower.num_op() < nodes:
                grower.try_insert()
        grower.pin_numbers()
        if not grower.num_op():
            continue
        graph = grower.make_concrete()
        # Some operators draw dtypes that were not asked for.
        if all(x.nelement() <= LARGEST_TENSOR and x.dtype in DTYPES for x in graph.vars.values()):
            return graph
    raise RuntimeError(f"NNSmith grew no small graph from seed {seed}")
