"""Confirms that the tests notice each mutation. scripts/mutate calls it.

All mutations are compiled at once into a copy of the tree, and a variable turns one of them on.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.built import ROOT
from tests.mutations.mutations import MUTATIONS

SWITCH = """#include <cstdlib>
static bool IsMutant(int number) {
  static const char* const chosen = std::getenv("SHAPEPROOF_MUTANT");
  return chosen != nullptr && std::atoi(chosen) == number;
}
"""
NUMBERED = dict(enumerate(((path, *m) for path, some in MUTATIONS.items() for m in some), 1))
RULE_TESTS = ["corner_cases", "verdicts", "control_flow", "operators", "tensor_rules", "ragged"]
# The part of the suite that is about proofs, with the quickest first.
COMMANDS = [
    ["build/bin/solver_test", "--gtest_fail_fast"],
    [sys.executable, "-m", "pytest", "-qx", "--tb=no", "tests/differential"]
    + [f"tests/cli/test_{name}.py" for name in RULE_TESTS],
]


def mutated(path):
    text = (ROOT / path).read_text()
    for number, (where, old, new) in NUMBERED.items():
        if where == path:
            assert text.count(old) == 1, f"{path} must hold this once: {old}"
            text = text.replace(old, f"(IsMutant({number}) ? ({new}) : ({old}))")
    return SWITCH + text


def write_copy(copy):
    """Leaves alone what has not changed, so that it is not built again."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for path in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if not (ROOT / path).is_file():
            continue
        data = mutated(path).encode() if path in MUTATIONS else (ROOT / path).read_bytes()
        target = copy / path
        if not target.exists() or target.read_bytes() != data:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)


def failing_test(copy, number):
    """None if they all pass."""
    env = os.environ | {"SHAPEPROOF_MUTANT": str(number)}
    env["SHAPEPROOF_BIN"] = str(copy / "build/bin/shapeproof")
    is_in_solver = number == 0 or NUMBERED[number][0].startswith("solver/")
    for command in COMMANDS[0 if is_in_solver else 1 :]:
        result = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)
        if result.returncode != 0:
            named = re.search(r"FAILED[ \]]+(\S+)", result.stdout)
            return named[1] if named else f"{command[0]}, which ended with {result.returncode}"
    return None


def try_all(copy, numbers):
    """Number 0 is the code as it is."""
    wrong = 0
    for number in numbers or [0, *NUMBERED]:
        test = failing_test(copy, number)
        what = "{}: {} -> {}".format(*NUMBERED[number]) if number else "no mutation"
        print(f"{number:2} {what}\n   {f'fails {test}' if test else 'passes'}", flush=True)
        wrong += (test is None) == (number > 0)
    return 1 if wrong else 0


if __name__ == "__main__":
    step, folder, *chosen = sys.argv[1:]
    if step == "write":
        write_copy(Path(folder))
    else:
        sys.exit(try_all(Path(folder), list(map(int, chosen))))
