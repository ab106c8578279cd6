"""Confirms that the tests notice each mutation. scripts/mutate calls it.

The chosen mutations are compiled at once into a copy of the tree, and a variable turns one on.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.mutations.mutations import MUTATIONS, PLANTED, RANDOM_GRAPHS
from tests.support.built import ROOT

SWITCH = """#ifndef HAS_MUTANTS
#define HAS_MUTANTS
#include <algorithm>
#include <cmath>
#include <cstdlib>
static bool IsMutant(int number) {
  static const char* const chosen = std::getenv("SHAPEPROOF_MUTANT");
  return chosen != nullptr && std::atoi(chosen) == number;
}
#endif
"""
NUMBERED = dict(enumerate(((path, *m) for path, some in MUTATIONS.items() for m in some), 1))
# The part of the suite that is about proofs, with the likeliest to fail first.
PROOF_TESTS = [
    RANDOM_GRAPHS,
    "tests/differential/ragged",
    *(f"tests/ops/test_{name}.py" for name in ("corner_cases", "operators", "tensor_rules")),
    *(f"tests/prove/test_{name}.py" for name in ("verdicts", "control_flow")),
    "tests/rewrite/test_ragged.py",
]


def sample(count, seed):
    planted = [number for number, (path, *_) in NUMBERED.items() if path in PLANTED]
    others = [number for number in NUMBERED if number not in planted]
    return planted + sorted(random.Random(seed).sample(others, count))


def mutated(path, numbers):
    text = (ROOT / path).read_text()
    for number in numbers:
        where, old, new = NUMBERED[number]
        if where == path:
            assert text.count(old) == 1, f"{path} must hold this once: {old}"
            text = text.replace(old, f"(IsMutant({number}) ? ({new}) : ({old}))")
    return SWITCH + text


def write_copy(copy, numbers):
    """Leaves alone what has not changed, so that it is not built again."""
    paths = {NUMBERED[number][0] for number in numbers}
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for path in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if not (ROOT / path).is_file():
            continue
        data = mutated(path, numbers).encode() if path in paths else (ROOT / path).read_bytes()
        target = copy / path
        if not target.exists() or target.read_bytes() != data:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)


def commands(path):
    """Each runs some tests. With the word that comes with it, it runs only the one that failed."""
    if path.startswith("solver/"):
        yield ["build/bin/solver_test", "--gtest_fail_fast"], "--gtest_filter={}"
    tests = [PLANTED[path][2]] if path in PLANTED else PROOF_TESTS
    yield [sys.executable, "-m", "pytest", "-qx", "--tb=no", *tests], "--last-failed"


def try_one(copy, number):
    """Whether a test fails with the mutation and passes without it, and that in words."""

    def run(command, mutant):
        env = {"SHAPEPROOF_MUTANT": str(mutant), "SHAPEPROOF_BIN": f"{copy}/build/bin/shapeproof"}
        return subprocess.run(
            command, cwd=copy, env=os.environ | env, capture_output=True, text=True
        )

    shutil.rmtree(copy / ".pytest_cache", ignore_errors=True)
    for command, again in commands(NUMBERED[number][0]):
        result = run(command, number)
        if result.returncode == 0:
            continue
        named = re.search(r"FAILED[ \]]+([^\s,]+)", result.stdout)
        test = named[1] if named else f"{command[0]}, which ended with {result.returncode}"
        if run([*command, again.format(named[1] if named else "*")], 0).returncode != 0:
            return False, f"shows nothing: {test} fails without it too"
        return True, f"fails {test}"
    return False, "passes"


def try_all(copy, numbers):
    missed = 0
    for number in numbers:
        is_caught, outcome = try_one(copy, number)
        print("{:2} {}: {} -> {}".format(number, *NUMBERED[number]), f"\n   {outcome}", flush=True)
        missed += not is_caught
    return 1 if missed else 0


def main():
    parser = argparse.ArgumentParser(prog="scripts/mutate", description=__doc__)
    parser.add_argument("step", choices=["write", "try"])
    parser.add_argument("copy", type=Path)
    parser.add_argument("numbers", type=int, nargs="*", help="all of them if there are none")
    parser.add_argument("--sample", type=int, help="the planted faults, and this many others")
    parser.add_argument("--seed", type=int, default=0, help="for --sample")
    options = parser.parse_args()
    numbers = options.numbers or list(NUMBERED)
    if options.sample is not None:
        numbers = sample(options.sample, options.seed)
    return (write_copy if options.step == "write" else try_all)(options.copy, numbers)


if __name__ == "__main__":
    sys.exit(main())
