"""Fast decision trees on a CPU, with scikit-learn's interface."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.1.0"

# Loaded on first use: the estimators import scikit-learn, which takes longer than most fits.
_HOMES = {
    "C45Classifier": "_estimators.c45",
    "Criterion": "_growth.custom",
    "Dataset": "_data.dataset",
    "DecisionTreeClassifier": "_estimators.trees",
    "DecisionTreeRegressor": "_estimators.trees",
    "ExtraTreesClassifier": "_estimators.random_forests",
    "ExtraTreesRegressor": "_estimators.random_forests",
    "ID3Classifier": "_estimators.trees",
    "ModelFileError": "_storage.records",
    "compare_criteria": "_benchmark.comparison",
    "RandomForestClassifier": "_estimators.random_forests",
    "RandomForestRegressor": "_estimators.random_forests",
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
    "trace_tree": "_inspection.tracing",
}

if _TYPE_CHECKING:
    from fasttree._benchmark.comparison import compare_criteria as compare_criteria
    from fasttree._data.dataset import Dataset as Dataset
    from fasttree._estimators.c45 import C45Classifier as C45Classifier
    from fasttree._estimators.random_forests import ExtraTreesClassifier as ExtraTreesClassifier
    from fasttree._estimators.random_forests import ExtraTreesRegressor as ExtraTreesRegressor
    from fasttree._estimators.random_forests import RandomForestClassifier as RandomForestClassifier
    from fasttree._estimators.random_forests import RandomForestRegressor as RandomForestRegressor
    from fasttree._estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from fasttree._estimators.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from fasttree._estimators.trees import ID3Classifier as ID3Classifier
    from fasttree._export.c.source import export_c as export_c
    from fasttree._export.onnx.export import export_onnx as export_onnx
    from fasttree._export.rules import export_rules as export_rules
    from fasttree._export.sql.query import export_sql as export_sql
    from fasttree._export.text import export_text as export_text
    from fasttree._growth.custom import Criterion as Criterion
    from fasttree._inspection.formulas import impurity as impurity
    from fasttree._inspection.formulas import split_score as split_score
    from fasttree._inspection.ranking import rank_features as rank_features
    from fasttree._inspection.tracing import trace_tree as trace_tree
    from fasttree._pictures.dot import export_graphviz as export_graphviz
    from fasttree._pictures.plots import plot_importances as plot_importances
    from fasttree._pictures.plots import plot_pruning_curve as plot_pruning_curve
    from fasttree._pictures.plots import plot_thresholds as plot_thresholds
    from fasttree._pictures.plots import plot_tree as plot_tree
    from fasttree._pictures.svg import export_html as export_html
    from fasttree._pictures.svg import export_svg as export_svg
    from fasttree._storage.files import load as load
    from fasttree._storage.records import ModelFileError as ModelFileError
    from fasttree.engine._include import get_include as get_include
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "engine":
            return _import_module("fasttree.engine")
        if name not in _HOMES:
            raise AttributeError(f"module 'fasttree' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"fasttree.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
