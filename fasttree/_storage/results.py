"""The public attributes that a fit leaves, besides its trees and what it knows of the table.

A new one is named below, and restored only if the description has it: older files do not.
"""

import math
import sys
from typing import Any

import numpy as np

from fasttree._storage.records import Record
from fasttree._storage.tables import Outline

_OF_TREES = ("max_features_", "max_bins_", "ccp_alpha_", "ccp_table_")
_OF_FORESTS = (
    "max_features_",
    "max_bins_",
    "oob_score_",
    "oob_decision_function_",
    "oob_prediction_",
    "oob_importances_",
)


def describe_results(attributes: dict[str, Any], is_forest: bool) -> dict[str, Any]:
    return {
        name: attributes[name] for name in (_OF_FORESTS if is_forest else _OF_TREES) if name in attributes
    }


def restore_results(results: Record, outline: Outline, is_forest: bool) -> dict[str, Any]:
    found: dict[str, Any] = {
        "max_features_": results.integer("max_features_", 1, outline.n_features),
        "max_bins_": results.integer("max_bins_", 1, sys.maxsize) if results.has("max_bins_") else None,
    }
    return found | (_restore_out_of_bag(results, outline) if is_forest else _restore_pruning(results))


def _restore_pruning(results: Record) -> dict[str, Any]:
    alpha, table = results.get("ccp_alpha_", float), None
    results.require(0 <= alpha <= math.inf, "ccp_alpha_", "is not a number of at least 0")
    if results.has("ccp_table_"):
        record = results.record("ccp_table_")
        results.require(all(type(name) is str for name in record.fields), "ccp_table_", "is not a table")
        table = {name: record.numbers(name).copy() for name in record.fields}
        results.require(len(set(map(len, table.values()))) == 1, "ccp_table_", "is not a table")
    return {"ccp_alpha_": alpha, "ccp_table_": table}


def _restore_out_of_bag(results: Record, outline: Outline) -> dict[str, Any]:
    found = {}
    if "oob_score_" in results.fields:  # Whatever the user's function returned.
        found["oob_score_"] = results.fields["oob_score_"]
    if "oob_importances_" in results.fields:
        found["oob_importances_"] = results.numbers("oob_importances_", length=outline.n_features).copy()
    name = "oob_decision_function_" if outline.has_classes else "oob_prediction_"
    if name in results.fields:
        values, n_outputs = results.get(name, np.ndarray), len(outline.n_classes)
        row = (int(outline.n_classes.max()),) * outline.has_classes + (n_outputs,) * (n_outputs > 1)
        is_right = values.ndim and values.shape[1:] == row and values.dtype.kind == "f"
        results.require(is_right, name, "does not match the outputs")
        found[name] = np.array(values)
    return found
