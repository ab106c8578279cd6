import pytest

from tests.mutations.mutate import NUMBERED, mutated, sample
from tests.mutations.mutations import MUTATIONS, PLANTED


@pytest.mark.parametrize("path", MUTATIONS)
def test_the_mutations_still_fit_the_code(path):
    assert mutated(path, NUMBERED).count("(IsMutant(") == len(MUTATIONS[path])


def test_a_sample_has_each_planted_fault():
    paths = [NUMBERED[number][0] for number in sample(2, seed=1)]
    assert len(paths) == len(PLANTED) + 2 and set(PLANTED) < set(paths)
