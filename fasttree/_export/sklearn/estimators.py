"""scikit-learn's estimators, with the parameters and fitted attributes of ours."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn import tree as single

from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseClassifier, BaseModel
from fasttree._export.sklearn.nodes import HAS_CATEGORIES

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
# All are None after a fit without categories.
CATEGORY_ATTRIBUTES = ("is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor")
SEED_LIMIT = 2**32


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
    criterion = model._CRITERIA[model.criterion]
    parameters["criterion"] = "entropy" if criterion == "gain_ratio" else criterion
    parameters["ccp_alpha"] = getattr(model, "ccp_alpha_", parameters.get("ccp_alpha", 0.0))
    if isinstance(model.random_state, int) and 0 <= model.random_state < SEED_LIMIT:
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
