"""Fast decision trees on a CPU, with scikit-learn's interface."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "C45Classifier",
    "Dataset",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ID3Classifier",
    "ModelFileError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "compare_criteria",
    "export_c",
    "export_graphviz",
    "export_html",
    "export_onnx",
    "export_rules",
    "export_sql",
    "export_svg",
    "export_text",
    "get_include",
    "impurity",
    "load",
    "plot_importances",
    "plot_pruning_curve",
    "plot_thresholds",
    "plot_tree",
    "rank_features",
    "split_score",
]

# Loaded on first use: the estimators import scikit-learn, which takes longer than most fits.
_HOMES = {
    "C45Classifier": "_estimators.c45",
    "Dataset": "_data.dataset",
    "DecisionTreeClassifier": "_estimators.classifier",
    "DecisionTreeRegressor": "_estimators.regressor",
    "ExtraTreesClassifier": "_estimators.forest_classifiers",
    "ExtraTreesRegressor": "_estimators.forest_regressors",
    "ID3Classifier": "_estimators.id3",
    "ModelFileError": "_storage.records",
    "compare_criteria": "_benchmark.comparison",
    "RandomForestClassifier": "_estimators.forest_classifiers",
    "RandomForestRegressor": "_estimators.forest_regressors",
    "export_c": "_export.c.source",
    "export_onnx": "_export.onnx.export",
    "export_rules": "_export.rules",
    "export_sql": "_export.sql.query",
    "export_text": "_export.text",
    "get_include": "engine._include",
    "impurity": "_inspection.formulas",
    "load": "_storage.files",
    "export_graphviz": "_pictures.dot",
    "export_html": "_pictures.svg",
    "export_svg": "_pictures.svg",
    "plot_tree": "_pictures.plots",
    "plot_importances": "_pictures.plots",
    "plot_pruning_curve": "_pictures.plots",
    "plot_thresholds": "_pictures.plots",
    "rank_features": "_inspection.ranking",
    "split_score": "_inspection.formulas",
}

if _TYPE_CHECKING:
    from fasttree._benchmark.comparison import compare_criteria
    from fasttree._data.dataset import Dataset
    from fasttree._estimators.c45 import C45Classifier
    from fasttree._estimators.classifier import DecisionTreeClassifier
    from fasttree._estimators.forest_classifiers import ExtraTreesClassifier, RandomForestClassifier
    from fasttree._estimators.forest_regressors import ExtraTreesRegressor, RandomForestRegressor
    from fasttree._estimators.id3 import ID3Classifier
    from fasttree._estimators.regressor import DecisionTreeRegressor
    from fasttree._export.c.source import export_c
    from fasttree._export.onnx.export import export_onnx
    from fasttree._export.rules import export_rules
    from fasttree._export.sql.query import export_sql
    from fasttree._export.text import export_text
    from fasttree._inspection.formulas import impurity, split_score
    from fasttree._inspection.ranking import rank_features
    from fasttree._pictures.dot import export_graphviz
    from fasttree._pictures.plots import plot_importances, plot_pruning_curve, plot_thresholds, plot_tree
    from fasttree._pictures.svg import export_html, export_svg
    from fasttree._storage.files import load
    from fasttree._storage.records import ModelFileError
    from fasttree.engine._include import get_include
else:

    def __getattr__(name: str) -> object:
        if name == "engine":
            return _import_module("fasttree.engine")
        if name not in _HOMES:
            raise AttributeError(f"module 'fasttree' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"fasttree.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
