import pytest

from tests.support.built import ROOT

REFERENCE = ROOT / "docs" / "operator-reference.md"


def test_the_reference_is_current(shapeproof):
    is_current = shapeproof("ops", "--format", "markdown").stdout == REFERENCE.read_text()
    assert is_current, f"run: scripts/run ops --format markdown > docs/{REFERENCE.name}"


def test_older_opsets_show_what_differs(shapeproof):
    assert "before opset 13:\n    Gather.type without bf16\n" in shapeproof("ops", "Gather").stdout
    assert "    Squeeze(data)\n    attributes: axes\n" in shapeproof("ops", "Squeeze").stdout
    assert shapeproof("ops", "Gelu").stdout.endswith("  new in opset 20\n")


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("gather", "Gather, tosa.gather"),
        ("MatMulNBits", "com.microsoft."),
        ("Zz", "shapeproof ops"),
    ],
)
def test_an_unknown_operator_is_an_error(shapeproof, name, hint):
    result = shapeproof("ops", name)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"'{name}'" in result.stderr and hint in result.stderr


def test_ops_shows_the_constraints(shapeproof):
    assert "GatherElements" in shapeproof("ops").stdout
    assert "index_in_bounds" in shapeproof("ops", "Gather").stdout


def test_operators_of_other_domains_have_qualified_names(shapeproof):
    assert "com.microsoft.MatMulNBits" in shapeproof("ops").stdout.split()
    assert "block_size" in shapeproof("ops", "com.microsoft.MatMulNBits").stdout
    assert shapeproof("ops", "MatMulNBits").returncode == 2
