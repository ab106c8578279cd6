"""Fails if the JUnit files that it is given have a test that did not run, unless it needs a GPU."""

import sys
from collections.abc import Iterator
from xml.etree import ElementTree

ALLOWED = "needs a GPU"


def skipped(report: str) -> Iterator[tuple[str, str]]:
    """Each test's name and reason. ctest keeps the reason only in the test's output."""
    for case in ElementTree.parse(report).iter("testcase"):
        if case.find("skipped") is not None or case.get("status") == "disabled":
            yield case.attrib["name"], " ".join("".join(case.itertext()).split())


def main(reports: list[str]) -> int:
    wrong = [(name, why) for each in reports for name, why in skipped(each) if ALLOWED not in why]
    for name, why in wrong:
        print(f"{name} did not run, and only a test that {ALLOWED} may skip: {why}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
