"""Nodes of ai.onnx.ml as text, for `write_ml_model`."""

import onnx

from tests.support.graphs import write_model


def spelled(value):
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, tuple):  # A tensor: its dtype, then its elements.
        return f"{value[0]}[{len(value) - 1}] {{{', '.join(map(spelled, value[1:]))}}}"
    return f'"{value}"' if isinstance(value, str) else str(value)


def ml(op, inputs="x", outputs=None, **attributes):
    """An attribute that is None is left out."""
    given = [f"{key} = {spelled(value)}" for key, value in attributes.items() if value is not None]
    outputs = outputs or ("y, y2" if op.endswith("Classifier") else "y")
    return f"{outputs} = ai.onnx.ml.{op}{'<' + ', '.join(given) + '>' if given else ''}({inputs})\n"


def write_ml_model(folder, inputs, body, version=3, opset=18):
    path = write_model(folder, inputs, body, opset, domain="com.microsoft")
    model = onnx.load(path)
    model.opset_import.add(domain="ai.onnx.ml", version=version)
    onnx.save(model, path)
    return path


# Two trees. The second lists its nodes out of order, and two of its paths meet.
NODES = {
    "nodes_treeids": [0, 0, 0, 1, 1, 1, 1],
    "nodes_nodeids": [0, 1, 2, 0, 3, 1, 2],
    "nodes_featureids": [2, 0, 0, 0, 0, 1, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF", "BRANCH_GT", "LEAF", "BRANCH_LT", "LEAF"],
    "nodes_values": [0.0, 0.0, 0.0, 0.5, 0.0, -0.5, 0.0],
    "nodes_truenodeids": [1, 0, 0, 2, 0, 2, 0],
    "nodes_falsenodeids": [2, 0, 0, 1, 0, 3, 0],
}


def votes(prefix, ids, weights):
    """Each of the four leaves has as many of them."""
    each = len(ids) // 4
    lists = {"treeids": sorted([0, 0, 1, 1] * each), "ids": ids, "weights": weights}
    lists["nodeids"] = [leaf for leaf in (1, 2, 2, 3) for _ in range(each)]
    return {f"{prefix}_{name}": items for name, items in lists.items()}


def changed(op, usual):
    return lambda **changes: ml(op, **usual | changes)


tree_regressor = changed(
    "TreeEnsembleRegressor",
    NODES | votes("target", [0] * 4, [1.0, 2.0, -4.0, 8.0]) | {"n_targets": 1},
)
tree_classifier = changed(
    "TreeEnsembleClassifier",
    NODES | votes("class", [0] * 4, [0.1, 0.4, 0.05, 0.3]) | {"classlabels_int64s": [5, 7]},
)
tree_ensemble = changed(
    "TreeEnsemble",
    {
        "tree_roots": [0, 1],
        "nodes_featureids": [2, 0],
        "nodes_modes": ("uint8", 0, 2),
        "nodes_splits": ("float", 0.0, 0.5),
        "nodes_truenodeids": [1, 1],
        "nodes_trueleafs": [0, 1],
        "nodes_falsenodeids": [0, 2],
        "nodes_falseleafs": [1, 1],
        "leaf_targetids": [0, 1, 0],
        "leaf_weights": ("float", 1.0, 2.0, 4.0),
        "n_targets": 2,
    },
)
SIX = [1.0, -2.0, 0.5, 0.25, 1.5, -1.0]
linear_classifier = changed(
    "LinearClassifier", {"coefficients": SIX, "intercepts": [0.5, 0.25], "classlabels_ints": [5, 7]}
)
linear_regressor = changed("LinearRegressor", {"coefficients": SIX, "targets": 2})
MACHINE = {"support_vectors": SIX, "rho": [0.3], "kernel_params": [0.5, 1.0, 2.0]}
svm_regressor = changed("SVMRegressor", MACHINE | {"n_supports": 2, "coefficients": [1.0, -0.5]})
svm_classifier = changed(
    "SVMClassifier",
    MACHINE
    | {"vectors_per_class": [1, 1], "coefficients": [1.0, -0.5], "classlabels_ints": [5, 7]},
)
