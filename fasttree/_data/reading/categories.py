"""A column's sorted categories, and each row's index among them."""

import datetime as dt
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import (
    WIDER_KIND,
    find_zone,
    is_interval,
    is_missing,
    kind_of_type,
    read_objects,
    to_numpy_time,
)
from fasttree._data.reading.columns import FLOAT32_INTEGER_LIMIT, MISSING_CODE, Column, find_missing
from fasttree._data.schema import NO_ZONE, ColumnType, Kind

LOOKUP_SPAN_LIMIT = 2**16  # Integers this close together are numbered through a table, without a sort.
USE_PROBE_ROWS = 4096  # A sample this large usually shows every category, which saves a pass over the column.
SEARCH_BYTES_LIMIT = 128  # Comparing this many bytes for each row costs about as much as one scattered write.


def factorize(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted distinct values, and each row's index among them."""
    if values.dtype.kind in "biu" and len(values):
        lowest = values.min()
        span = int(values.max()) - int(lowest) + 1
        if span <= LOOKUP_SPAN_LIMIT:
            # The casts may wrap around, but the differences are small and so come out right.
            offsets = values.astype(np.int32)
            if lowest:
                offsets -= lowest.astype(np.int32)
            used = _find_used(offsets, span)
            distinct = np.add(np.flatnonzero(used), lowest, dtype=np.int64, casting="unsafe")
            if len(distinct) == span:
                codes = offsets
            elif len(distinct) == 2:  # Such as labels of -1 and 1; a comparison beats a look-up.
                codes = (offsets > 0).astype(np.int32)
            else:
                codes = (np.cumsum(used, dtype=np.int32) - 1).take(offsets)
            return distinct.astype(values.dtype), codes
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, inverse.astype(np.int32)


def as_categorical(column: Column) -> Column:
    if column.kind == "category":
        return column
    present = ~find_missing(column)
    codes = np.full(len(present), MISSING_CODE, np.int32)
    distinct, codes[present] = factorize(column.values[present])
    if column.kind == "time":
        dictionary = [(dt.datetime.min + to_category(since_midnight)).time() for since_midnight in distinct]
    else:
        dictionary = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    return Column(column.title, "category", codes, dictionary=dictionary, time_zone=column.time_zone)


def as_values(column: Column) -> Column:
    """A categorical column of numbers or times as an ordinary one. Text, or no value, stays categorical."""
    if column.dictionary is None:
        return column
    entries = _used_entries(column)
    decoded = read_objects(column.title, entries)
    if decoded.kind == "category":
        return column
    mask = find_missing(decoded).take(column.values)
    return decoded._replace(values=decoded.values.take(column.values), mask=mask)


def learn_categories(
    column: Column, order: Sequence[Any] = (), *, missing: float = np.nan
) -> tuple[ColumnType, NDArray[Any]]:
    """A column's categories, or all those of its declared order, and each row's index among them.

    The indices are int32 if `missing` is an int. Otherwise they are cells, and may be the column's own codes.
    """
    used = _used_entries(column)
    entries = list(map(to_category, used))
    declared = to_categories(order)
    categories = declared or tuple(sorted(set(entries) - {None}, key=category_order))
    zone = _find_zone(column, used, entries) if categories and isinstance(categories[0], dt.date) else None
    column_type = ColumnType("category", categories, zone, is_ordered=bool(declared), is_cut=bool(declared))
    indices = column_type.category_indices
    cells = [indices.get(entry, missing) for entry in entries]
    return column_type, _look_up(column.values, cells, len(categories), missing)


def match_categories(column: Column, trained: ColumnType) -> NDArray[Any]:
    """Each row's index among the categories seen in training: its `unseen_cell` for another, NaN if missing.

    They may be the column's own codes.
    """
    is_float32 = column.values.dtype == np.float32
    column = as_categorical(column)
    dictionary, indices = column.dictionary or (), trained.category_indices

    def find(entry: Any) -> float:
        if entry is None:
            return np.nan
        # float32 can round one category onto another, so there even an equal value needs a second look.
        index = None if is_float32 else indices.get(entry)
        if index is None:
            index = trained.spellings.find(column.title, entry, is_float32)
        return indices.get(entry, trained.unseen_cell) if index is None else index

    if str in trained.category_types and set(map(type, dictionary)) == {str}:
        # Text that is known as it stands needs no search for the entries in use.
        known: list[Any] = [*map(indices.get, dictionary), np.nan]
        if None in known:
            pairs = zip(known, _used_entries(column), strict=True)
            known = [find(entry) if cell is None else cell for cell, entry in pairs]
        return _look_up(column.values, known, len(indices), np.nan)
    used = _used_entries(column)
    entries = list(map(to_category, used))
    if trained.time_zone is not None and (zone := _find_zone(column, used, entries)) is not None:
        check_zone(column.title, zone, trained.time_zone)
    cells = list(map(find, entries))
    if trained.levels and not any(cell >= 0 for cell in cells):
        found = category_kinds(type(entry) for entry in entries if entry is not None)
        expected = category_kinds(trained.category_types)
        if found and found.isdisjoint(expected):
            raise kind_mismatch(column.title, min(found), min(expected))
    return _look_up(column.values, cells, len(indices), np.nan)


def check_zone(title: str, found: str | None, expected: str | None) -> None:
    if expected and not found:
        raise ValueError(
            f"{title} has no time zone, but it had {expected} in training. "
            "Give it the zone that its times are in."
        )
    if found and not expected:
        raise ValueError(
            f"{title} has the time zone {found}, but it had none in training. "
            "Convert it to the zone that the training times were in, and drop the zone."
        )


def to_categories(entries: Iterable[Any]) -> tuple[Any, ...]:
    """The distinct categories that these values stand for, in their order."""
    return tuple(category for category in dict.fromkeys(map(to_category, entries)) if category is not None)


def name_kind(kind: Kind) -> str:
    return "text" if kind == "category" else f"{kind}s"


def kind_mismatch(title: str, found: Kind, expected: Kind) -> ValueError:
    return ValueError(f"{title} holds {name_kind(found)}, but it held {name_kind(expected)} in training.")


def _find_zone(column: Column, used: list[Any], categories: list[Any]) -> str | None:
    """The zone of a categorical column's times, or `NO_ZONE`. None if it holds no time."""
    moments = [
        entry for entry, category in zip(used, categories, strict=True) if isinstance(category, dt.date)
    ]
    return (column.time_zone or find_zone(column.title, moments) or NO_ZONE) if moments else None


def _look_up(codes: NDArray[Any], indices: list[float], n_categories: int, missing: float) -> NDArray[Any]:
    float_type = np.float32 if n_categories <= FLOAT32_INTEGER_LIMIT else np.float64
    dtype = np.int32 if isinstance(missing, int) else float_type
    table = np.array(indices, dtype)
    # A dictionary in sorted order, as pandas makes it, needs at most a cast, which is ten times quicker.
    if len(codes) > USE_PROBE_ROWS and np.array_equal(table[:-1], np.arange(len(table) - 1)):
        if not isinstance(missing, int) and codes.min() > MISSING_CODE:
            return codes
        numbers = codes.astype(dtype)
        numbers[codes == MISSING_CODE] = missing
        return numbers
    return np.asarray(table.take(codes))


def _find_used(codes: NDArray[Any], n_codes: int) -> NDArray[np.bool_]:
    used = np.zeros(n_codes + 1, bool)  # The spare entry takes MISSING_CODE.
    step = len(codes) // USE_PROBE_ROWS + 1
    used[codes[::step]] = True
    if step > 1:
        unseen = np.flatnonzero(~used[:-1]).tolist()
        if len(unseen) * codes.itemsize <= SEARCH_BYTES_LIMIT:
            used[unseen] = [(codes == code).any() for code in unseen]
        else:
            used[codes] = True
    return used[:-1]


def _used_entries(column: Column) -> list[Any]:
    """The dictionary with None for each entry that no row uses, and one more None for `MISSING_CODE`."""
    assert column.dictionary is not None
    if len(column.dictionary) == 1 == len(column.values) and column.values[0] != MISSING_CODE:
        return [*column.dictionary, None]  # Predicting one row should not pay for the search.
    used = _find_used(column.values, len(column.dictionary)).tolist()
    return [*(entry if in_use else None for entry, in_use in zip(column.dictionary, used, strict=True)), None]


def to_category(value: Any) -> Any:
    """The plain Python value that stands for `value` in every container; None if it is missing."""
    if value is None or type(value) in (str, int, bool):
        return value
    if is_missing(value):
        return None
    match kind_of_type(type(value)):  # type: ignore[arg-type]
        case "category" if not is_interval(type(value)):
            return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str.__str__(value)
        case "boolean":
            return bool(value)
        case "number":
            # An integer column with a gap arrives as floats, and its values should still print as integers.
            return int(value) if abs(value) != np.inf and value == int(value) else float(value)
        case "date" | "datetime":
            moment = to_numpy_time(value).astype("M8[us]").item()
            return moment.date() if moment.time() == dt.time.min else moment
        case "duration":
            return to_numpy_time(value).astype("m8[us]").item()
        case "time":
            return value.replace(tzinfo=None)
    return str(value)  # Such as the intervals of pandas.cut: the model must load without their library.


def category_kinds(category_types: Iterable[type]) -> set[Kind]:
    kinds = (kind_of_type(category_type) for category_type in category_types)
    return {WIDER_KIND.get(kind, kind) for kind in kinds if kind}


def category_order(category: Any) -> tuple[str, Any]:
    """Sorts categories of one kind by value, and keeps apart the kinds that Python cannot compare."""
    if isinstance(category, dt.date):
        return "datetime", category.isoformat()
    return "number" if isinstance(category, int | float) else type(category).__name__, category
