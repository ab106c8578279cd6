import pytest

from tests.mutations.mutate import mutated
from tests.mutations.mutations import MUTATIONS


@pytest.mark.parametrize("path", MUTATIONS)
def test_the_mutations_still_fit_the_code(path):
    assert mutated(path).count("(IsMutant(") == len(MUTATIONS[path])
