"""Reads printed formulas as Python, and so apart from the engine's own evaluator."""

import ast
import re
from functools import lru_cache


class LazySelect(ast.NodeTransformer):
    def visit_Call(self, call):
        self.generic_visit(call)
        return ast.IfExp(*call.args) if call.func.id == "select" else call


@lru_cache(64)
def as_python(formula):
    for old, new in (("/", "//"), ("&&", " and "), (r"\|\|", " or "), ("!(?!=)", " not ")):
        formula = re.sub(old, new, formula)
    tree = ast.fix_missing_locations(LazySelect().visit(ast.parse(formula.strip(), mode="eval")))
    return compile(tree, "contract", "eval")


def value_at(formula, dims):
    return eval(as_python(formula), {"true": True, "false": False} | dims)


def shape_at(formulas, dims):
    return tuple(value_at(formula, dims) for formula in formulas)


def holds(conditions, dims):
    return all(value_at(condition, dims) for condition in conditions)
