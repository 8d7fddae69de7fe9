"""From an estimator's attributes to its description, and back.

A description is dicts, lists and arrays. It says what a model is, and nothing of how this release keeps one.
"""

import sys
from typing import Any

from fasttree import __version__
from fasttree._estimators.c45 import C45Classifier
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseClassifier, BaseModel
from fasttree._estimators.random_forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fasttree._estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from fasttree._storage.attributes import (
    Outline,
    describe_columns,
    describe_parameters,
    describe_results,
    describe_target,
    restore_parameters,
    restore_results,
    restore_table,
)
from fasttree._storage.forests import FOREST_ATTRIBUTES, describe_forest, restore_forest
from fasttree._storage.records import Record, require
from fasttree._storage.tree_reading import read_trees
from fasttree._storage.tree_writing import describe_trees
from fasttree._tree.tree import Tree

ESTIMATORS: dict[str, type[BaseModel]] = {
    "C45Classifier": C45Classifier,
    "DecisionTreeClassifier": DecisionTreeClassifier,
    "DecisionTreeRegressor": DecisionTreeRegressor,
    "ExtraTreesClassifier": ExtraTreesClassifier,
    "ExtraTreesRegressor": ExtraTreesRegressor,
    "ID3Classifier": ID3Classifier,
    "RandomForestClassifier": RandomForestClassifier,
    "RandomForestRegressor": RandomForestRegressor,
}
_UNMATCHED = {C45Classifier: "blend", ID3Classifier: "stop"}


def name_estimator(kind: type) -> str | None:
    """The estimator that a class is or derives from."""
    return next((base.__name__ for base in kind.__mro__ if base in ESTIMATORS.values()), None)


def is_fitted(attributes: dict[str, Any]) -> bool:
    return "_schema" in attributes


def describe_model(name: str, attributes: dict[str, Any]) -> dict[str, Any]:
    estimator = ESTIMATORS[name]
    return {
        "release": __version__,
        "estimator": name,
        "parameters": describe_parameters(estimator, attributes),
        "file_reading": attributes.get("_file_reading"),
        "fit": _describe_fit(estimator, attributes) if is_fitted(attributes) else None,
    }


def list_described(description: dict[str, Any]) -> set[str]:
    """The attributes that a description stands for. It also implies some, such as `n_features_in_`."""
    names, fit = {*description["parameters"], "_file_reading"}, description["fit"]
    if fit is not None:
        names.update(("_schema", "classes_", "_is_weighted", "_rarer_class", "_costs_digest"))
        names.update(fit["results"], FOREST_ATTRIBUTES if "forest" in fit else ["tree_"])
    return names


def restore_model(description: Any) -> tuple[str, dict[str, Any]]:
    """The estimator's name, and its attributes."""
    model = Record(description, "model")
    name = model.choice("estimator", ESTIMATORS)
    estimator = ESTIMATORS[name]
    attributes = restore_parameters(estimator, model)
    if model.has("file_reading"):
        attributes["_file_reading"] = model.fields["file_reading"]
    if model.has("fit"):
        fit = model.record("fit")
        table, outline = restore_table(fit, issubclass(estimator, BaseClassifier))
        is_forest = issubclass(estimator, BaseForest)
        attributes |= table | restore_results(fit.record("results"), outline, is_forest)
        if issubclass(estimator, BaseForest):
            attributes |= restore_forest(fit.record("forest"), estimator, table, outline)
        else:
            attributes["tree_"] = _restore_tree(fit.record("tree"), estimator, outline)
    return name, attributes


def _describe_fit(estimator: type[BaseModel], attributes: dict[str, Any]) -> dict[str, Any]:
    is_forest = issubclass(estimator, BaseForest)
    if is_forest:
        require(attributes.keys() >= FOREST_ATTRIBUTES - {"_leaf_targets"}, "a part of the forest is missing")
        n_classes = attributes["_forest"].n_classes
    else:
        require(isinstance(attributes.get("tree_"), Tree), "tree_ is not a tree")
        n_classes = attributes["tree_"].n_classes
    fit = {
        "columns": describe_columns(attributes["_schema"]),
        "target": describe_target(attributes, n_classes),
        "results": describe_results(attributes, is_forest),
    }
    # Users edit public attributes. What could not be read back is found out now, while the model is there.
    record = Record(fit, "fit")
    outline = restore_table(record, issubclass(estimator, BaseClassifier))[1]
    restore_results(record.record("results"), outline, is_forest)
    if is_forest:
        return fit | {"forest": describe_forest(attributes)}
    require(attributes["tree_"].n_features == outline.n_features, "tree_ is of other columns")
    _check_kind(attributes["tree_"], estimator)
    return fit | {"tree": describe_trees([attributes["tree_"]])}


def _restore_tree(record: Record, estimator: type[BaseModel], outline: Outline) -> Tree:
    record.integers("n_nodes", 1, sys.maxsize, 1)
    ((tree, _),) = read_trees(record, outline)
    _check_kind(tree, estimator)
    return tree


def _check_kind(tree: Tree, estimator: type[BaseModel]) -> None:
    is_usual = tree.unmatched == _UNMATCHED.get(estimator, "missing")
    require(is_usual, f"its tree does not treat unmatched values as {estimator.__name__} does")
    require(estimator is not C45Classifier or tree.n_outputs == 1, "C45Classifier has one output")
