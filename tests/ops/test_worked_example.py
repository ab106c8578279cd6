"""The worked example of a built-in operator is code that the build compiles and the tests run."""

from tests.support.built import ROOT
from tests.support.manual import blocks


def test_the_page_quotes_two_source_files_and_a_test():
    paths = set()
    for block in blocks(ROOT / "docs/adding-an-operator.md", r"c\+\+"):
        heading, code = block.split("\n", 1)
        path = heading.removeprefix("// ")
        assert code in (ROOT / path).read_text(), path
        paths.add(path)
    assert sorted(path.split("/")[0] for path in paths) == ["engine", "ops", "tests"]
