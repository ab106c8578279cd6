"""What the generator knows of the operators. It all comes from the registry and its samples."""

import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import onnx

from tests.differential.engine import DTYPES


@dataclass
class Operand:
    variable: str  # Of its dtype. "-" if the operand is left out.
    shape: tuple
    values: list  # Repeated to fill it. Empty if any will do.


@dataclass
class Sample:
    """One node that its rule admits."""

    domain: str
    op: str
    outputs: int
    rule: str
    usual: dict = field(default_factory=dict)
    operands: list = field(default_factory=list)
    attributes: dict = field(default_factory=dict)
    dtype_attributes: dict = field(default_factory=dict)

    def words_for(self, attribute):
        """The strings that the rule compares an attribute with."""
        return re.findall(rf'\b{attribute} == "(\w+)"', self.rule)


@cache
def schema(op, opset, domain=""):
    return onnx.defs.get_schema(op, opset) if not domain and onnx.defs.has(op, opset) else None


def integers(text):
    return tuple(map(int, text.split()))


def floats(text):
    return tuple(map(float, text.split()))


READERS = {"int": int, "float": float, "string": str}
READERS |= {"ints": integers, "floats": floats, "strings": str.split}


class Catalogue:
    def __init__(self, engine):
        self.rules, self.samples = {}, []
        self.flowing = set()  # The operators whose rules say how their axes flow.
        for kind, name, *row in engine.ask(b"operators\n"):
            if kind == "rule":
                self.rules[name] = row[0]
            elif kind == "flows":
                self.flowing.add(name)
            elif kind == "sample":
                rule = self.rules[f"{name}.{row[0]}".lstrip(".")]
                self.samples.append(sample := Sample(name, row[0], int(row[1]), rule))
            elif kind == "usual":
                sample.usual[name] = DTYPES[int(row[0])]
            elif kind == "input":
                values = [float(value) for value in row[1].split()]
                sample.operands.append(Operand(name, integers(row[0]), values))
            elif kind == "dtype":
                sample.dtype_attributes[name] = row[0]
            elif kind == "stored":
                array = np.frombuffer(bytes.fromhex(row[1]), DTYPES[int(row[0])])
                sample.attributes[name] = onnx.numpy_helper.from_array(array)
            else:
                sample.attributes[name] = READERS[kind](row[0])
        # Proofs follow values through these, so chains of them are where a wrong bound shows.
        self.followed = [each for each in self.samples if ".contents" in each.rule]
        text = " ".join(self.rules.values())
        self.tolerated = set(re.findall(r"([\w.]+) \[not always enforced", text))
