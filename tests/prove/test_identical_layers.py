"""A rule is applied once to operands that look alike, which must not make unlike ones equal."""

from tests.support.graphs import floats, ints, scalar, write_model


def test_constants_of_one_shape_keep_their_own_values(shapeproof, tmp_path):
    body = floats("twice", 2) + floats("thrice", 3)
    body += 'a = Resize(x, "", twice) b = Resize(x, "", thrice) y = Add(a, b)'
    _, report = shapeproof.check(write_model(tmp_path, "float[n] x", body), "--dim", "n=1..99")
    assert report["verdict"] == "invalid"


def test_nodes_on_the_same_operands_keep_their_own_attributes(shapeproof, tmp_path):
    body = "a = Flatten<axis = 0>(x) b = Flatten<axis = 1>(x) y = Concat<axis = 0>(a, b)"
    assert shapeproof.check(write_model(tmp_path, "float[n, 2] x", body))[1]["verdict"] == "refuted"


def test_a_test_of_one_tensor_says_nothing_of_its_twin(shapeproof, tmp_path):
    def verdict(tested):
        body = scalar("four", 4) + ints("zero", 0) + floats("table", 1, 2, 3, 4)
        body += f"""a = ArgMax<axis = 1, keepdims = 0>(x) b = ArgMax<axis = 1, keepdims = 0>(z)
            small = Less({tested}, four) at = Where(small, a, zero) y = Gather(table, at)"""
        model = write_model(tmp_path, "float[n, 9] x, float[n, 9] z", body)
        return shapeproof.check(model)[1]["verdict"]

    assert (verdict("a"), verdict("b")) == ("proved", "guarded")


def test_twin_nodes_have_counts_of_their_own(shapeproof, tmp_path):
    body = "a = NonZero(x) b = NonZero(z) y = Concat<axis = 0>(a, b)"
    _, report = shapeproof.check(write_model(tmp_path, "float[n] x, float[n] z", body))
    assert report["verdict"] == "guarded"
