"""The rules and kernels of ai.onnx.ml, with ONNX Runtime as their judge."""

import numpy as np
import onnx
import pytest

from tests.formulas import holds, shape_at
from tests.support.graphs import Oracle, ints
from tests.support.ml_graphs import (
    NODES,
    SIX,
    linear_classifier,
    linear_regressor,
    ml,
    svm_classifier,
    svm_regressor,
    tree_classifier,
    tree_ensemble,
    tree_regressor,
    votes,
    write_ml_model,
)

X, ANY = "float[n, 3] x", "float[n, c] x"
THREE = [1.0, 2.0, 4.0]
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
THREE_LABELS = {"classlabels_int64s": [5, 7, 6]}
THREE_CLASSES = THREE_LABELS | votes("class", [0, 1, 1, 2] * 2, [*SIX, 0.75, 0.125])
TWO_TARGETS = {"n_targets": 2} | votes("target", [0, 1] * 4, [*SIX, 3.0, 4.0])
THREE_MACHINES = {
    "classlabels_ints": [5, 7, 6],
    "vectors_per_class": [1, 2, 1],
    "support_vectors": SIX + SIX[::-1],
    "coefficients": [*SIX, 0.75, -0.3],
    "rho": [0.3, -0.2, 0.1],
}
LINEAR_MACHINE = {"vectors_per_class": None, "support_vectors": None, "coefficients": SIX}
AS_DOUBLES = {"nodes_values": None, "nodes_values_as_tensor": ("double", *NODES["nodes_values"])}

# inputs, body, and perhaps the opset of ai.onnx.ml
SHAPES = {
    "scaler": (ANY, ml("Scaler", offset=THREE, scale=THREE)),
    "scaler_of_one_row": ("float[c] x", ml("Scaler", offset=THREE, scale=THREE)),
    "scaler_at_rank_3": ("float[n, c, 2] x", ml("Scaler", offset=THREE, scale=THREE)),
    "scaler_for_all": (ANY, ml("Scaler", offset=[1.0], scale=[2.0])),
    "normalizer": (ANY, ml("Normalizer")),
    "extractor": (ANY, ints("k", 2, 0) + ml("ArrayFeatureExtractor", "x, k")),
    "extractor_of_one_row": ("float[c] x", ints("k", 1) + ml("ArrayFeatureExtractor", "x, k")),
    "vectorizer": (ANY, ml("FeatureVectorizer", "x, x", inputdimensions=[2, 3])),
    "one_hot": ("int64[n, c] x", ml("OneHotEncoder", cats_int64s=[0, 4])),
    "svm_regressor": (ANY, svm_regressor()),
    "svm_regressor_of_one_row": ("float[c] x", svm_regressor()),
    "tree_classifier": (ANY, tree_classifier()),
    "tree_regressor": (ANY, tree_regressor(**TWO_TARGETS), 1),
    "tree_of_one_row": ("float[c] x", tree_regressor(nodes_featureids=[0] * 7), 1),
    "tree_ensemble": (ANY, tree_ensemble(), 5),
    "label_as_index": (
        "float[n, 3] x, float[c] z",
        tree_classifier(outputs="k, s", classlabels_int64s=[2, 2]) + "y = Gather(z, k)",
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_contract_holds_where_onnx_runtime_runs(name, shapeproof, tmp_path):
    model = write_ml_model(tmp_path, *SHAPES[name])
    oracle, (_, report) = Oracle(model), shapeproof.check(model)
    assert report["verdict"] in ("proved", "refuted") and report["contract"]["exact"]
    for dims in oracle.shapes(range(1, 5)):
        outputs = oracle.run(oracle.feeds(dims))
        assert holds(report["contract"]["requires"], dims) == (outputs is not None), dims
        for output in report["outputs"] if outputs else ():
            assert shape_at(output["shape"], dims) == outputs[output["name"]].shape, dims


@pytest.mark.parametrize(
    "body",
    [
        linear_classifier(),
        linear_regressor(),
        svm_classifier(),
        svm_classifier(**LINEAR_MACHINE),
        ml("Imputer", imputed_value_floats=THREE),
    ],
)
def test_columns_that_onnx_runtime_does_not_count(body, shapeproof, tmp_path):
    model = write_ml_model(tmp_path, ANY, body)
    assert shapeproof.check(model)[1]["contract"]["requires"] == ["c == 3"]
    assert "does not always enforce" in shapeproof("check", model).stdout


VALUES = [
    (X, ml("Binarizer", threshold=0.5)),
    ("int32[n, 3] x", ml("Scaler", offset=THREE, scale=THREE)),
    *((X, ml("Normalizer", norm=norm)) for norm in ("MAX", "L1", "L2")),
    ("int64[n, 3] x", ml("Imputer", imputed_value_int64s=[7, 8, 9], replaced_value_int64=1)),
    (X, ml("FeatureVectorizer", "x, x", inputdimensions=[2, 4])),
    (X, ml("OneHotEncoder", cats_int64s=[1, 0, -1, 1])),
    ("int64[n] x", ml("LabelEncoder", keys_int64s=[1, 0, 1], values_floats=THREE), 2),
    ("int64[n] x", ml("LabelEncoder", keys_int64s=[1], values_tensor=("double", 2.5)), 4),
    *((X, linear_classifier(post_transform=each)) for each in TRANSFORMS),
    (X, linear_classifier(coefficients=SIX[:3], intercepts=[0.1], post_transform="LOGISTIC")),
    (X, linear_classifier(coefficients=SIX[:3], intercepts=[0.1], classlabels_ints=None)),
    ("double[3] x", linear_classifier()),
    (X, linear_regressor(intercepts=[1.0, 2.0], post_transform="SOFTMAX")),
    (X, linear_regressor(intercepts=[1.0])),
    *((X, svm_regressor(kernel_type=each)) for each in ("LINEAR", "POLY", "RBF", "SIGMOID")),
    (X, svm_regressor(one_class=1)),
    (X, svm_regressor(n_supports=0, coefficients=THREE)),
    (X, svm_classifier()),
    (X, svm_classifier(post_transform="LOGISTIC")),
    (X, svm_classifier(prob_a=[-1.5], prob_b=[0.25])),
    (X, svm_classifier(**THREE_MACHINES, kernel_type="RBF")),
    (X, svm_classifier(**THREE_MACHINES, prob_a=SIX[:3], prob_b=SIX[3:])),
    (X, svm_classifier(**LINEAR_MACHINE)),
    *((X, tree_regressor(aggregate_function=each)) for each in ("SUM", "AVERAGE", "MIN", "MAX")),
    (X, tree_regressor(**TWO_TARGETS, base_values=[1.0, 2.0], post_transform="LOGISTIC")),
    (X, tree_regressor(target_weights=[0.1, 0.4, 0.05, 0.3], post_transform="PROBIT")),
    ("double[n, 3] x", tree_regressor(**AS_DOUBLES)),
    ("int64[n, 3] x", tree_classifier()),
    (X, tree_classifier(class_weights=SIX[:4], post_transform="LOGISTIC", base_values=[0.25])),
    (X, tree_classifier(class_ids=[1] * 4)),
    (X, tree_classifier(class_ids=[0, 1, 1, 0])),
    (X, tree_classifier(base_values=[0.25, 0.5])),
    (X, tree_classifier(**votes("class", [0, 1] * 4, [*SIX, 0.75, 2.0]), base_values=[0.5, 1.0])),
    (X, tree_classifier(classlabels_int64s=[5])),
    *((X, tree_classifier(**THREE_CLASSES, post_transform=each)) for each in TRANSFORMS),
    (X, tree_classifier(**THREE_CLASSES, base_values=THREE)),
    *((X, tree_ensemble(aggregate_function=each), 5) for each in range(4)),
]


@pytest.mark.parametrize("case", range(len(VALUES)))
def test_values(case, assert_matches_onnx_runtime, shapeproof, tmp_path):
    model = write_ml_model(tmp_path, *VALUES[case])
    assert shapeproof.check(model, "--strict")[0] == 0
    assert_matches_onnx_runtime(model, Oracle(model).feeds({"n": 40}, (-2, 2)), "--checks", "all")


@pytest.mark.parametrize(
    ("body", "version"),
    [
        (tree_regressor(nodes_missing_value_tracks_true=[1, 0, 0, 0, 0, 1, 0]), 3),
        (
            tree_regressor(
                nodes_modes=[m if m == "LEAF" else "BRANCH_NEQ" for m in NODES["nodes_modes"]]
            ),
            3,
        ),
        (ml("Imputer", imputed_value_floats=THREE, replaced_value_float=float("nan")), 3),
        (ml("OneHotEncoder", cats_int64s=[0, 1]), 3),
        *(
            (ml("LabelEncoder", keys_floats=[0.0, float("nan")], values_int64s=[3, 4]), v)
            for v in (2, 4)
        ),
    ],
)
def test_missing_values(body, version, assert_matches_onnx_runtime, tmp_path):
    x = np.array([[np.nan, 1, 0], [0, np.nan, 1], [-0.0, 2, np.nan]], np.float32)
    assert_matches_onnx_runtime(write_ml_model(tmp_path, X, body, version), {"x": x})


@pytest.mark.parametrize(
    ("constraint", "inputs", "body", "version"),
    [
        ("lists", X, ml("Scaler", offset=[1.0], scale=THREE), 3),
        ("values", X, ml("Imputer", imputed_value_int64s=[1]), 3),
        ("rank", "float[n, 3, 1] x", ml("Normalizer"), 3),
        ("index_in_bounds", X, ints("k", -1) + ml("ArrayFeatureExtractor", "x, k"), 3),
        ("inputdimensions", X, ml("FeatureVectorizer", inputdimensions=[1, 2]), 3),
        ("same_size", X, ml("LabelEncoder", keys_floats=THREE, values_int64s=[1]), 2),
        ("key_type", X, ml("LabelEncoder", keys_int64s=[1], values_int64s=[1]), 4),
        ("lists", X, ml("LabelEncoder", keys_floats=THREE), 4),
        ("lists", "int64[n] x", ml("CategoryMapper", cats_int64s=[1, 2], cats_strings=["a"]), 1),
        ("categories", X, ml("OneHotEncoder"), 1),
        ("columns", X, ml("ZipMap", classlabels_strings=["a", "b"]), 1),
        ("outputs", X, linear_classifier(outputs="y"), 1),
        ("kernel_params", X, svm_regressor(kernel_params=None), 1),
        ("probabilities", X, svm_classifier(prob_a=[1.0]), 1),
        ("opset", X, tree_regressor(), 5),
        ("opset", X, tree_ensemble(), 4),
        ("rank", "float[3] x", tree_regressor(), 3),
        ("tensors", X, tree_regressor(**AS_DOUBLES), 3),
        ("lists", X, tree_regressor(nodes_values=[1.0]), 3),
        ("lists", X, tree_ensemble(leaf_targetids=[0]), 5),
        ("trees", X, tree_regressor(nodes_truenodeids=[6, 0, 0, 2, 0, 2, 0]), 3),
        ("trees", X, tree_regressor(nodes_falsenodeids=[0, 0, 0, 1, 0, 3, 0]), 3),
        ("trees", X, tree_regressor(nodes_nodeids=[0, 1, 1, 0, 3, 1, 2]), 3),
        ("trees", X, tree_regressor(target_nodeids=[1, 2, 2, 4]), 3),
        ("trees", X, tree_classifier(**THREE_LABELS, class_ids=[3] * 4), 3),
        ("feature_in_bounds", X, tree_regressor(nodes_featureids=[3, 0, 0, 0, 0, 1, 0]), 3),
    ],
)
def test_nodes_that_never_run(constraint, inputs, body, version, shapeproof, tmp_path):
    model = write_ml_model(tmp_path, inputs, body, version)
    _, report = shapeproof.check(model)
    assert report["verdict"] == "invalid"
    assert report["findings"][0]["constraint"].endswith(f".{constraint}")
    try:
        oracle = Oracle(model)
    except Exception:  # Its errors share no narrower base class.
        return
    assert oracle.run(oracle.feeds({"n": 2})) is None


@pytest.mark.parametrize(
    ("body", "version", "words"),
    [
        (tree_regressor(nodes_truenodeids=[1, 0, 0, 2, 0, 0, 0]), 3, "leads back to itself"),
        (tree_regressor(nodes_featureids=[-1] * 7), 3, "reads the feature -1"),
        (tree_ensemble(nodes_trueleafs=[0, 0]), 5, "leads back to itself"),
        (tree_ensemble(nodes_falsenodeids=[0, 3]), 5, "no leaf 3"),
        (tree_ensemble(nodes_modes=("uint8", 0, 6)), 5, "no set for node 1"),
        (linear_classifier(classlabels_ints=[1]), 1, "labels"),
        (svm_classifier(coefficients=[1.0]), 1, "coefficients"),
    ],
)
def test_nodes_on_which_onnx_runtime_may_hang_or_crash(body, version, words, shapeproof, tmp_path):
    result = shapeproof("check", write_ml_model(tmp_path, X, body, version))
    assert result.stdout.startswith("invalid") and words in result.stdout


def test_a_broken_tree_in_a_branch_fails_only_when_it_is_reached(run, tmp_path):
    broken = tree_regressor(outputs="a", nodes_treeids=[0.0] * 7)
    branches = (
        f"then_branch = t () => (a) {{ {broken} }}, else_branch = e () => (b) {{ b = Neg(x) }}"
    )
    model = write_ml_model(tmp_path, f"{X}, bool c", f"y = If<{branches}>(c)")
    x = np.ones((2, 3), np.float32)
    assert [run(model, {"x": x, "c": c})[0].returncode for c in (False, True)] == [0, 1]


STRINGS = "string[n, 1] x"
TOKENIZER = 'Tokenizer<mark = 0, mincharnum = 1, pad_value = "#", tokenexp = "[a-z]+">'


@pytest.mark.parametrize(
    ("inputs", "body", "version"),
    [
        (STRINGS, ml("CategoryMapper", cats_int64s=[1], cats_strings=["a"]), 1),
        ("int64[n] x", ml("CategoryMapper", cats_int64s=[1], cats_strings=["a"]), 1),
        (STRINGS, ml("LabelEncoder", classes_strings=["a"]), 1),
        (STRINGS, ml("LabelEncoder", keys_strings=["a"], values_floats=[1.0]), 2),
        (STRINGS, ml("OneHotEncoder", cats_strings=["a", "b,c"]), 1),
        (STRINGS, f"t = com.microsoft.{TOKENIZER}(x) y = Shape(t)", 1),
        (X, linear_classifier(classlabels_ints=None, classlabels_strings=["a", "b"]), 1),
        (X, tree_classifier(classlabels_int64s=None, classlabels_strings=["a", "b"]), 3),
    ],
)
def test_strings(inputs, body, version, shapeproof, tmp_path):
    model = write_ml_model(tmp_path, inputs, body, version)
    oracle, (_, report) = Oracle(model), shapeproof.check(model)
    assert report["verdict"] == "proved"
    feeds = {"x": np.array([["a"], ["z"]], object)} if inputs == STRINGS else oracle.feeds({"n": 2})
    outputs = oracle.run(feeds)
    for output in report["outputs"]:
        array = outputs[output["name"]]
        assert shape_at(output["shape"], {"n": 2}) == array.shape
        assert output["dtype"] == {"O": "string", "f": "f32", "i": "i64"}[array.dtype.kind]


def test_the_size_of_a_forest_does_not_reach_the_solver(shapeproof, tmp_path):
    def obligations(trees):
        path = write_ml_model(tmp_path, ANY, tree_regressor())
        model = onnx.load(path)
        for each in model.graph.node[0].attribute:
            for items in each.ints, each.floats, each.strings:
                items.extend(list(items) * (trees // 2 - 1))
            if each.name.endswith("treeids"):
                size = 2 * len(each.ints) // trees
                each.ints[:] = [tree + 2 * (i // size) for i, tree in enumerate(each.ints)]
        onnx.save(model, path)
        _, report = shapeproof.check(path)
        assert report["contract"]["requires"] == ["c >= 3"]
        return report["obligations"]

    assert obligations(20_000) == obligations(2)


def test_nan_in_a_binarizer_gets_a_warning(shapeproof, tmp_path):
    model = write_ml_model(tmp_path, X, ml("Binarizer"))
    assert Oracle(model).run({"x": np.full((1, 3), np.nan, np.float32)}) is None
    assert [f["status"] for f in shapeproof.check(model)[1]["findings"]] == ["warning"]
    assert shapeproof.check(model, "--values", "x=-9..9")[1]["findings"] == []
