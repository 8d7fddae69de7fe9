"""scikit-learn's estimators and trees, with the parameters, fitted attributes and nodes of ours."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn import tree as single
from sklearn.tree import _tree

from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseClassifier, BaseModel, get_parameters
from fasttree._export.sklearn.binary import BinaryTree
from fasttree._fitting.parameters import SEED_RANGE
from fasttree._forest.member import LOG_UNITS
from fasttree._kernels.predict.walks import find_max_depth, link_binary_tree, sum_up_splits
from fasttree._tree.tree import NO_NODE, Tree

# Those that name columns or our own random stream, and so would mean something else in a new fit.
UNSHARED_PARAMETERS = {"categorical_features", "monotonic_cst", "random_state", "warm_start"}
COPIED_ATTRIBUTES = (
    "n_outputs_",
    "classes_",
    "n_classes_",
    "oob_score_",
    "oob_decision_function_",
    "oob_prediction_",
)
# For the criteria that scikit-learn lacks.
NEAREST_CRITERIA = {"gain_ratio": "entropy", "custom": "squared_error"}
# All are None after a fit without categories.
CATEGORY_ATTRIBUTES = ("is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor")
# shap divides by weights, so a leaf without rows gets this share of the lightest one that has some.
EMPTY_LEAF_SHARE = 1e-9
# From scikit-learn 1.10, a tree may split categories. These are its marks for nodes and columns that do not.
HAS_CATEGORIES = "split_kind" in _tree.NODE_DTYPE.names
LEAF_KIND, NUMERIC_KIND, NO_CATEGORIES = -1, 0, -1


def make_estimator(model: BaseModel, trees: Sequence[Any], names: Sequence[str] | None) -> Any:
    task = "Classifier" if isinstance(model, BaseClassifier) else "Regressor"
    if isinstance(model, BaseForest):
        family = "ExtraTrees" if model.splitter == "random" else "RandomForest"
        made = _copy_estimator(model, getattr(ensemble, family + task))
        made.n_estimators, made.estimator_ = len(trees), copy.copy(made.estimator)
        made.estimators_ = [_make_member(made, tree, model.max_features_) for tree in trees]
    else:
        made = _copy_estimator(model, getattr(single, "DecisionTree" + task))
        made.tree_, made.max_features_ = trees[0], model.max_features_
    made.n_features_in_ = trees[0].n_features
    if HAS_CATEGORIES:
        for each in (made, *getattr(made, "estimators_", ())):
            vars(each).update(dict.fromkeys(CATEGORY_ATTRIBUTES))
    if names is not None:
        made.feature_names_in_ = np.array(names, object)
    return made


def _copy_estimator(model: BaseModel, kind: type[Any]) -> Any:
    known = kind().get_params().keys() - UNSHARED_PARAMETERS
    parameters = {name: value for name, value in model.get_params().items() if name in known}
    criterion = get_parameters(model).criterion_name
    parameters["criterion"] = NEAREST_CRITERIA.get(criterion, criterion)
    parameters["ccp_alpha"] = getattr(model, "ccp_alpha_", parameters.get("ccp_alpha", 0.0))
    if isinstance(model.random_state, int) and 0 <= model.random_state < SEED_RANGE:
        parameters["random_state"] = model.random_state
    made = kind(**copy.deepcopy(parameters))
    for name in COPIED_ATTRIBUTES:
        if hasattr(model, name):
            setattr(made, name, copy.deepcopy(getattr(model, name)))
    return made


def _make_member(forest: Any, tree: Any, max_features: int) -> Any:
    """In scikit-learn, a forest's trees know the classes by their numbers."""
    member = copy.copy(forest.estimator)
    vars(member).update({name: getattr(forest, name) for name in forest.estimator_params})
    member.tree_, member.max_features_ = tree, max_features
    member.n_features_in_, member.n_outputs_ = tree.n_features, tree.n_outputs
    if hasattr(forest, "classes_"):
        classes = [np.arange(float(n_classes)) for n_classes in tree.n_classes]
        member.classes_, member.n_classes_ = classes if tree.n_outputs > 1 else classes[0], forest.n_classes_
    return member


def make_sklearn_tree(tree: Tree, binary: BinaryTree, n_features: int, criterion: str) -> Any:
    """scikit-learn's own `Tree`, filled in as unpickling does."""
    source, is_own = binary.source, binary.source != NO_NODE
    weights = tree.weighted_n_node_samples[source] * binary.share
    weights[weights <= 0] = EMPTY_LEAF_SHARE * weights[weights > 0].min()
    n_rows = np.rint(tree.n_node_samples[source] * binary.share).astype(np.int64)
    values = _settle_ties(tree)[source]
    impurity = tree.impurity[source]

    # The further tests within a split have no figures yet, and every weight must be its children's sum.
    own_figures = [(figures, figures[is_own]) for figures in (n_rows, impurity, values)]
    sum_up_splits(binary.right, n_rows, weights, impurity, values, LOG_UNITS.get(criterion, 0))
    for figures, own in own_figures:
        figures[is_own] = own

    nodes = np.zeros(len(source), _tree.NODE_DTYPE)
    is_split = binary.right != NO_NODE
    depth = find_max_depth(link_binary_tree(is_split)[0])
    nodes["left_child"] = np.where(is_split, np.arange(1, len(source) + 1), NO_NODE)
    nodes["right_child"] = binary.right
    nodes["feature"], nodes["threshold"] = binary.feature, binary.threshold
    nodes["missing_go_to_left"], nodes["impurity"] = binary.missing_left, impurity
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = n_rows, weights
    layout = [n_features, tree.n_classes.astype(np.intp), tree.n_outputs]
    if HAS_CATEGORIES:
        nodes["split_kind"] = np.where(is_split, NUMERIC_KIND, LEAF_KIND)
        layout.append(np.full(n_features, NO_CATEGORIES, np.intp))
    made = _tree.Tree(*layout)
    made.__setstate__({"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values})
    return made


def _settle_ties(tree: Tree) -> NDArray[np.float64]:
    """scikit-learn takes the first of the largest shares. Where C4.5 takes another, that one is raised."""
    if tree.class_order is None:
        return tree.value
    values, chosen = tree.value.copy(), tree._majority[:, 0]
    nodes = np.flatnonzero(values[:, 0].argmax(axis=1) != chosen)
    values[nodes, 0, chosen[nodes]] = np.nextafter(values[nodes, 0].max(axis=1), np.inf)
    return values
