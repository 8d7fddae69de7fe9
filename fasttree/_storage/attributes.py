"""An estimator's attributes besides its trees: its parameters, columns and classes, and a fit's results."""

import datetime as dt
import inspect
import math
import sys
from dataclasses import replace
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_COLUMNS, MAX_ROWS
from fasttree._data.schema import ColumnType, Kind, Schema
from fasttree._growth.custom import Criterion
from fasttree._storage.records import Record, condense, require

# Files hold a kind's place in this list, so only its end may change.
KINDS: tuple[Kind, ...] = ("number", "boolean", "date", "datetime", "time", "duration", "category")
CATEGORY_TYPES = frozenset({str, int, float, bool, dt.date, dt.datetime, dt.time, dt.timedelta})
# And a bit for each of these, from the lowest.
TRAITS = ("is_ordered", "is_cut", "is_text", "is_blank", "is_float32")
_CODES = {kind: code for code, kind in enumerate(KINDS)}
# The public attributes that a fit leaves, besides its trees and what it knows of the table. A new one is
# restored only if the description has it: older files do not.
_TREE_RESULTS = ("max_features_", "max_bins_", "ccp_alpha_", "ccp_table_")
_OOB_RESULTS = ("oob_score_", "oob_decision_function_", "oob_prediction_", "oob_importances_")
_FOREST_RESULTS = ("max_features_", "max_bins_", *_OOB_RESULTS)


class Outline(NamedTuple):
    """What the trees of a model must agree with."""

    is_nominal: NDArray[np.bool_]  # By column, as are the next two.
    is_time: NDArray[np.bool_]
    n_categories: NDArray[np.int64]
    n_classes: NDArray[np.intp]  # By output; 1 for a numeric target.
    has_classes: bool

    @property
    def n_features(self) -> int:
        return len(self.is_nominal)


class _Custom(str):
    """The word for a Criterion in a file or a pickle. Only a deep copy gets the functions back."""

    _criterion: Criterion

    def __new__(cls, criterion: Criterion) -> "_Custom":
        word = super().__new__(cls, "custom")
        word._criterion = criterion
        return word

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, ("custom",)

    def __deepcopy__(self, memo: Any) -> Criterion:
        return self._criterion


@cache
def _find_defaults(estimator: type) -> dict[str, Any]:
    return {name: entry.default for name, entry in sorted(inspect.signature(estimator).parameters.items())}


def describe_parameters(estimator: type, attributes: dict[str, Any]) -> dict[str, Any]:
    described = {name: attributes[name] for name in _find_defaults(estimator) if name in attributes}
    if isinstance(criterion := described.get("criterion"), Criterion):
        described["criterion"] = _Custom(criterion)
    return described


def restore_parameters(estimator: type, holder: Record, field: str = "parameters") -> dict[str, Any]:
    """One that is absent, as when it is newer than the description, has its default."""
    defaults, given = _find_defaults(estimator), holder.get(field, dict)
    for name in given:
        holder.require(name in defaults, field, f"has {name!r:.40}, which {estimator.__name__} does not take")
    return defaults | given


def describe_columns(schema: Schema) -> dict[str, Any]:
    special = [schema.types[column] for column in schema.non_numeric_columns]
    return {
        "kinds": schema.tabulate(lambda column: _CODES[column.kind], np.uint8),
        "names": None if schema.names is None else list(schema.names),
        "labels": None if schema.labels is None else list(schema.labels),
        "levels": [list(column.levels) for column in special if column.kind == "category"],
        "time_zones": [column.time_zone for column in special if column.kind == "datetime"],
        "category_zones": [column.time_zone for column in special if column.kind == "category"],
        "traits": condense(schema.tabulate(_read_traits, np.uint8)),
    } | ({} if schema.has_missing is None else {"has_missing": condense(schema.has_missing.view(np.uint8))})


def _read_traits(column: ColumnType) -> int:
    return sum(getattr(column, name) << bit for bit, name in enumerate(TRAITS))


def describe_target(attributes: dict[str, Any], n_classes: NDArray[np.intp]) -> dict[str, Any]:
    classes = attributes.get("classes_")
    facts = {name: attributes.get(f"_{name}") for name in ("is_weighted", "rarer_class", "costs_digest")}
    return {
        "n_classes": n_classes.astype(np.int64),
        "classes": [classes] if len(n_classes) == 1 and classes is not None else classes,
        **{name: fact for name, fact in facts.items() if fact is not None},
    }


def restore_table(fit: Record, has_classes: bool) -> tuple[dict[str, Any], Outline]:
    """The attributes that tell of the columns and the target."""
    columns, target = fit.record("columns"), fit.record("target")
    schema = restore_columns(columns)
    codes = columns.get("kinds", np.ndarray)
    n_classes = target.integers("n_classes", 1, MAX_ROWS if has_classes else 1).astype(np.intp)
    target.require(len(n_classes), "n_classes", "is empty")

    attributes: dict[str, Any] = {
        "n_features_in_": len(codes),
        "n_outputs_": len(n_classes),
        "_schema": schema,
        "_is_weighted": target.get("is_weighted", bool) if target.has("is_weighted") else None,
        "_rarer_class": target.integer("rarer_class", 0, 1) if target.has("rarer_class") else None,
        "_costs_digest": target.get("costs_digest", str) if target.has("costs_digest") else None,
    }
    if schema.names is not None:
        attributes["feature_names_in_"] = np.array(schema.names, dtype=object)
    if has_classes:
        classes = _restore_classes(target, n_classes)
        attributes["classes_"] = classes[0] if len(classes) == 1 else classes
        attributes["n_classes_"] = len(classes[0]) if len(classes) == 1 else n_classes.copy()
    else:
        target.require(not target.has("classes"), "classes", "is not for a regressor")

    is_category, n_categories = codes == _CODES["category"], np.zeros(len(codes), np.int64)
    n_categories[is_category] = [len(categories) for categories in columns.get("levels", list)]
    is_time = ~is_category & (codes != _CODES["number"]) & (codes != _CODES["boolean"])
    is_nominal = np.frombuffer(schema.nominal_flags, np.bool_)
    return attributes, Outline(is_nominal, is_time, n_categories, n_classes, has_classes)


@cache
def _list_plain_types() -> NDArray[np.object_]:
    """[kind, traits]. The columns of a wide table share a few of these."""
    sets: list[dict[str, Any]] = [
        {name: bool(traits >> bit & 1) for bit, name in enumerate(TRAITS)}
        for traits in range(2 ** len(TRAITS))
    ]
    return np.array([[ColumnType(kind, **flags) for flags in sets] for kind in KINDS], object)


def restore_columns(columns: Record) -> Schema:
    codes = columns.integers("kinds", 0, len(KINDS) - 1)
    columns.require(1 <= len(codes) <= MAX_COLUMNS, "kinds", "has an impossible length")
    traits = np.zeros(len(codes), np.uint8)
    if columns.has("traits"):
        traits = columns.integers("traits", 0, 2 ** len(TRAITS) - 1, len(codes)).astype(np.uint8)
    types = _list_plain_types()[codes.astype(np.uint8), traits].tolist()
    for column, categories in _pair_up(columns, "levels", codes == _CODES["category"]):
        is_plain = type(categories) is list and CATEGORY_TYPES.issuperset(map(type, categories))
        require(
            is_plain and all(category == category for category in categories),
            f"column {column} has an impossible level",
        )
        require(len(set(categories)) == len(categories), f"column {column} repeats a level")
        types[column] = replace(types[column], levels=tuple(categories))
    zones = _pair_up(columns, "time_zones", codes == _CODES["datetime"])
    if columns.has("category_zones"):
        zones += _pair_up(columns, "category_zones", codes == _CODES["category"])
    for column, zone in zones:
        require(zone is None or type(zone) is str, f"column {column} has an impossible time zone")
        types[column] = replace(types[column], time_zone=zone)
    names, labels = (_restore_names(columns, field, len(codes)) for field in ("names", "labels"))
    has_missing = (
        columns.integers("has_missing", 0, 1, len(codes)) > 0 if columns.has("has_missing") else None
    )
    schema = Schema(tuple(types), names, labels, has_missing)
    is_sound = schema.tabulate(_is_sound, np.bool_)
    require(is_sound.all(), f"column {is_sound.argmin()} has traits that do not suit its kind")
    return schema


def _is_sound(own: ColumnType) -> bool:
    return own.is_cut <= own.is_ordered <= bool(own.levels) and own.is_text <= (own.kind == "number")


def _pair_up(columns: Record, field: str, has_entry: NDArray[np.bool_]) -> list[tuple[int, Any]]:
    entries, owners = columns.get(field, list), np.flatnonzero(has_entry).tolist()
    columns.require(len(entries) == len(owners), field, "does not match the columns' kinds")
    return list(zip(owners, entries, strict=True))


def _restore_names(columns: Record, field: str, n_columns: int) -> tuple[str, ...] | None:
    if not columns.has(field):
        return None
    names = columns.get(field, list)
    is_whole = len(names) == n_columns and all(map(isinstance, names, repeat(str)))
    columns.require(is_whole, field, "is not a text for each column")
    return tuple(names)


def _restore_classes(target: Record, n_classes: NDArray[np.intp]) -> list[NDArray[Any]]:
    classes = target.get("classes", list)
    shapes = [labels.shape if isinstance(labels, np.ndarray) else None for labels in classes]
    target.require(shapes == [(n,) for n in n_classes.tolist()], "classes", "does not match n_classes")
    for labels in classes:
        is_plain = labels.dtype.kind != "O" or all(
            type(label) in CATEGORY_TYPES or isinstance(label, np.generic) for label in labels
        )
        target.require(is_plain, "classes", "holds an impossible label")
    return [np.array(labels) for labels in classes]


def describe_results(attributes: dict[str, Any], is_forest: bool) -> dict[str, Any]:
    names = _FOREST_RESULTS if is_forest else _TREE_RESULTS
    results = {name: attributes[name] for name in names if name in attributes}
    return {name: condense(own) if name == "oob_importances_" else own for name, own in results.items()}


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
