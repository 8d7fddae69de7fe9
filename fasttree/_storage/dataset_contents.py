"""What a saved Dataset holds. Kernels index by its codes, so all that they trust is checked as it is read."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.batches import Digest
from fasttree._data.binning import BinnedTable
from fasttree._data.bins import MAX_BINS, NARROW_CODES, Bins
from fasttree._data.categories import as_category, to_levels
from fasttree._data.codes import Codes, count_row_bytes
from fasttree._data.columns import CELL_DTYPES, MISSING_CODE, Column, Vectors
from fasttree._data.layout import COARSE_BINS, Group, Layout
from fasttree._data.limits import MAX_ROWS
from fasttree._data.schema import Schema
from fasttree._kernels.common.columns import read_column
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._storage.errors import require
from fasttree._storage.records import Record
from fasttree._storage.tables import LEVEL_TYPES, describe_columns, restore_columns

# The file's next large array.
Take: TypeAlias = Callable[[np.dtype[Any], tuple[int, ...]], NDArray[Any]]

# NumPy is slow to find the maxima of a few long columns, so it is given this many rows as one.
ROWS_ABREAST = 256
# Values are compared with their bins in runs, so that the copies stay in cache.
ROWS_PER_CHECK = 1 << 15
_TARGET_TYPES = {dtype.name: dtype for dtype in CELL_DTYPES}


def describe_dataset(digest: Digest, max_bins: int | None) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """The description, and the large arrays in their order."""
    table, y = digest.table, digest.y
    targets = [] if y is None else [_to_plain_column(column) for column in y.columns]
    description = {
        "n_rows": table.n_rows,
        "max_bins": max_bins,
        "columns": describe_columns(table.schema),
        "n_bins": np.diff(table.bin_offsets),
        "lowest": table.bin_lowest,
        "highest": table.bin_highest,
        "has_missing": table.has_missing,
        "groups": [
            {"features": np.array(group.features), "is_wide": group.is_wide, "is_coarse": group.is_coarse}
            for group in table.groups
        ],
        "declared": {str(column): list(to_levels(own)) for column, own in digest.declarations.items()},
        "targets": [{"type": own.values.dtype.name, "labels": own.dictionary} for own in targets],
        "declared_classes": [] if y is None else list(to_levels(y.declared)),
        "is_shuffled": y is not None and y.is_shuffled,
    }
    cells = [] if table.values is None else table.values
    values = [read_column(cells, feature, table.n_rows) for feature in sorted(table.coarse_features)]
    return description, [table.narrow, table.wide, *values, *(own.values for own in targets)]


def restore_dataset(record: Record, take: Take) -> tuple[Digest, int | None]:
    n_rows = record.integer("n_rows", 1, MAX_ROWS)
    max_bins = record.integer("max_bins", 2, MAX_BINS) if record.has("max_bins") else None
    schema = restore_columns(record.record("columns"))
    bins = _restore_bins(record, schema)
    groups = _restore_groups(record, schema, bins)
    narrow_bytes, wide_bytes = count_row_bytes(groups)
    narrow = take(np.dtype(np.uint8), (n_rows, narrow_bytes))
    wide = take(np.dtype(np.uint32), (n_rows + GROUP_SIZE, wide_bytes // 4))
    _check_codes(_find_highest(narrow), _find_highest(wide[:n_rows]), groups, bins)

    coarse = {feature for group in groups if group.is_coarse for feature in group.features}
    values = [take(np.dtype(float), (n_rows,)) if j in coarse else np.empty(0) for j in range(len(bins))]
    table = BinnedTable.from_codes(
        Layout(schema, bins, groups), Codes(narrow, wide, None), values if coarse else None
    )
    for group in groups:
        for lane, feature in enumerate(group.features if group.is_coarse else ()):
            _check_values(feature, values[feature], table.view_codes(group, lane), bins[feature])
    targets = [_restore_target(own, n_rows, take) for own in record.records("targets")]
    is_shuffled = record.has("is_shuffled") and record.get("is_shuffled", bool)
    y = Vectors(targets, _read_levels(record, "declared_classes"), is_shuffled) if targets else None
    declared = record.record("declared")
    declarations = {
        column: _read_levels(declared, str(column))
        for column in range(len(bins))
        if declared.has(str(column)) and schema.types[column].kind == "category"
    }
    for column, levels in declarations.items():
        require(set(levels) >= set(schema.types[column].levels), f"column {column} has undeclared levels")
    return Digest(table, y, declarations), max_bins


def _to_plain_column(column: Column) -> Column:
    """Numbers without gaps, or numbered labels."""
    if column.dictionary is None and column.mask is None and column.values.dtype in CELL_DTYPES:
        return column
    column = as_category(column)
    labels = [next(iter(to_levels([entry])), None) for entry in column.dictionary or ()]
    return column._replace(dictionary=labels)


def _read_levels(record: Record, field: str) -> list[Any]:
    levels = record.get(field, list)
    record.require(
        all(level is None or type(level) in LEVEL_TYPES for level in levels), field, "is impossible"
    )
    return levels


def _restore_target(record: Record, n_rows: int, take: Take) -> Column:
    values = take(_TARGET_TYPES[record.choice("type", _TARGET_TYPES)], (n_rows,))
    if not record.has("labels"):
        return Column("y", "boolean" if values.dtype.kind == "b" else "number", values)
    labels = _read_levels(record, "labels")
    is_numbered = values.dtype.kind in "iu" and MISSING_CODE <= values.min() <= values.max() < len(labels)
    record.require(is_numbered, "labels", "is too short")
    return Column("y", "category", values, dictionary=labels)


def _restore_bins(record: Record, schema: Schema) -> list[Bins]:
    n_bins = record.integers("n_bins", 1, MAX_ROWS, len(schema.types)).astype(np.int64)
    has_missing = record.flags("has_missing")
    record.require(len(has_missing) == len(n_bins), "has_missing", "does not match the columns")
    lowest, highest = (
        np.split(
            record.numbers(field, -np.inf, np.inf, int(n_bins.sum())).astype(float), n_bins.cumsum()[:-1]
        )
        for field in ("lowest", "highest")
    )
    for column, (low, high, own) in enumerate(zip(lowest, highest, schema.types, strict=True)):
        if own.kind == "category":
            is_sound = all(np.array_equal(ends, np.arange(max(len(own.levels), 1))) for ends in (low, high))
        else:
            is_sound = bool((high[:-1] < low[1:]).all() and (low[:-1] <= high[:-1]).all())
        require(is_sound, f"the bins of column {column} are out of order")
    return [Bins(*fields) for fields in zip(lowest, highest, has_missing.tolist(), strict=True)]


def _restore_groups(record: Record, schema: Schema, bins: list[Bins]) -> list[Group]:
    groups, positions = [], {False: 0, True: 0}
    for own in record.records("groups"):
        features = tuple(own.integers("features", 0, len(bins) - 1).tolist())
        is_wide, is_coarse = own.get("is_wide", bool), own.get("is_coarse", bool)
        sorts = {(schema.types[feature].is_nominal, schema.types[feature].is_cut) for feature in features}
        n_codes = max((bins[feature].n_codes for feature in features), default=0)
        is_sound = len(sorts) == 1 and len(features) <= GROUP_SIZE and (is_wide or n_codes <= NARROW_CODES)
        if is_coarse:
            n_bins = {len(bins[feature].highest) for feature in features}
            is_sound = is_sound and not is_wide and sorts == {(False, False)} and n_bins == {COARSE_BINS}
        own.require(is_sound and (is_wide or not positions[True]), "features", "cannot be a group")
        groups.append(Group(features, is_wide, sorts.pop()[0], is_coarse, positions[is_wide]))
        positions[is_wide] += len(features) if is_wide else GROUP_SIZE
    listed = sorted(feature for group in groups for feature in group.features)
    record.require(listed == list(range(len(bins))), "groups", "does not hold each column once")
    return groups


def _find_highest(codes: NDArray[Any]) -> list[int]:
    n_even, width = len(codes) // ROWS_ABREAST * ROWS_ABREAST, codes.shape[1]
    folded = codes[:n_even].reshape(n_even // ROWS_ABREAST, ROWS_ABREAST * width).max(axis=0, initial=0)
    return list(np.concatenate([folded.reshape(ROWS_ABREAST, width), codes[n_even:]]).max(axis=0))


def _check_codes(narrow: list[int], wide: list[int], groups: list[Group], bins: list[Bins]) -> None:
    for group in groups:
        for lane in range(len(group.features) if group.is_wide else GROUP_SIZE):
            feature = group.features[lane % len(group.features)]
            highest = (wide if group.is_wide else narrow)[group.position + lane]
            require(highest < bins[feature].n_codes, f"column {feature} has a code beyond its bins")


def _check_values(column: int, values: NDArray[np.float64], codes: NDArray[Any], bins: Bins) -> None:
    """An exact search counts rows by their codes and divides them by their values, so the two must agree."""
    lowest, highest = np.append(bins.lowest, np.nan), np.append(bins.highest[:-1], [np.inf, np.nan])
    for start in range(0, len(values), ROWS_PER_CHECK):
        run, own = (
            values[start : start + ROWS_PER_CHECK],
            codes[start : start + ROWS_PER_CHECK].astype(np.intp),
        )
        is_inside = (lowest.take(own) <= run) & (run <= highest.take(own))
        is_missing = np.isnan(run) & (own == len(bins.lowest))
        require((is_inside | is_missing).all(), f"column {column} has a value outside its bin")
