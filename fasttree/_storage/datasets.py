"""A Dataset's file: a description, then its large arrays as they lie in memory, ready to be mapped.

Numbers are little-endian. In order, the file holds:
- the signature, the version in 4 bytes, and in 8 each the sizes of the file, description and small arrays;
- the description as JSON, and its small arrays, encoded as a model's values are;
- each from a multiple of 64 bytes on: any sparse columns' row offsets, pairs of column and code, and bins'
  limits; the one-byte codes; the four-byte codes; the values that an exact search needs; and the targets;
- the CRC-32 of all that, in 4 bytes.
"""

import json
import math
import mmap
import os
import struct
import weakref
import zlib
from collections.abc import Callable
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.codes import CACHE_LINE, Codes, count_row_bytes, find_highest_codes
from fasttree._data.binning.layout import (
    COARSE_BINS,
    MAX_BINS,
    NARROW_CODES,
    Bins,
    Group,
    Layout,
    place_groups,
)
from fasttree._data.binning.table import NO_VALUES, BinnedTable, join_sparse
from fasttree._data.limits import MAX_ROWS
from fasttree._data.out_of_core.batches import DatasetContents
from fasttree._data.reading.categories import as_categorical, to_categories, to_category
from fasttree._data.reading.columns import CELL_DTYPES, MISSING_CODE, Column, Vectors
from fasttree._data.schema import Schema
from fasttree._files import open_atomically
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._kernels.common.columns import read_column
from fasttree._storage.attributes import CATEGORY_TYPES, describe_columns, restore_columns
from fasttree._storage.records import Flaw, Record, require
from fasttree._storage.sparse_codes import Take, describe_sparse, restore_sparse
from fasttree._storage.values import Decoder, Encoder

SIGNATURE = b"\x89FTBIN\r\n"
FORMAT_VERSION = 2  # Format 1 lacks the columns' traits, which are then all false, and sparse features.
# The signature, the version, the file's size, and the sizes of the JSON and of its small arrays.
OPENING = struct.Struct("<8sIQQQ")
CHECKSUM = struct.Struct("<I")
# A file up to this size is copied into memory, where nothing that is done to it later can reach a fit.
MAX_COPIED_BYTES = 1 << 28
# Values are compared with their bins in runs, so that the copies stay in cache.
ROWS_PER_CHECK = 1 << 15
_TARGET_TYPES = {dtype.name: dtype for dtype in CELL_DTYPES}


def save_dataset(contents: DatasetContents, path: Path) -> None:
    write_file(*describe_dataset(contents), path)


def write_file(description: dict[str, Any], arrays: list[NDArray[Any]], path: Path) -> None:
    encoder = Encoder()
    header = json.dumps(encoder.encode(description), allow_nan=False).encode()
    small = b"".join(encoder.blocks)
    size = OPENING.size + len(header) + len(small)
    blocks: list[Any] = [header, small]
    for array in arrays:
        stored = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
        blocks += [bytes(-size % CACHE_LINE), stored]
        size += -size % CACHE_LINE + len(stored)
    checksum = 0
    with open_atomically(path) as file:
        opening = OPENING.pack(SIGNATURE, FORMAT_VERSION, size + CHECKSUM.size, len(header), len(small))
        for block in (opening, *blocks):
            file.write(block)
            checksum = zlib.crc32(block, checksum)
        file.write(CHECKSUM.pack(checksum))


def load_dataset(path: Path) -> tuple[DatasetContents, Callable[[], None] | None]:
    """If the codes stay in the file, last comes a check to make around each use of them."""
    subject = repr(str(path))
    with path.open("rb") as file:
        opening = file.read(OPENING.size)
        if len(opening) < OPENING.size or not opening.startswith(SIGNATURE):
            raise ValueError(f"{subject} is not a saved Dataset.")
        length = os.fstat(file.fileno()).st_size
        mapping = _Mapping(file, subject) if length > MAX_COPIED_BYTES else None
        content = _copy_file(file, length) if mapping is None else mapping.content
    _, version, size, header_size, small_size = OPENING.unpack(opening)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{subject} is from a later release of fasttree. Upgrade it, or bin the table again."
        )
    try:
        require(size == len(content), f"it has {len(content):,} bytes, and should have {size:,}")
        require(_is_whole(content), "its checksum does not match")
        body = content[: -CHECKSUM.size]
        start, stop = OPENING.size + header_size, OPENING.size + header_size + small_size
        description = Decoder(body[start:stop].data).decode_all(body[OPENING.size : start].tobytes())
        contents = _restore_dataset(Record(description, "dataset"), _Arrays(body, stop).take)
    except Flaw as flaw:
        raise ValueError(f"{subject} is damaged: {flaw}.") from None
    return contents, None if mapping is None else mapping.check


def _copy_file(file: BufferedReader, length: int) -> NDArray[np.uint8]:
    """Aligned and read-only, as a mapping is."""
    memory = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    file.seek(0)
    return np.frombuffer(memoryview(memory).toreadonly(), np.uint8, file.readinto(memory))


def _read_checksum(content: NDArray[np.uint8]) -> int:
    return int(CHECKSUM.unpack(content[-CHECKSUM.size :].tobytes())[0])


def _is_whole(content: NDArray[np.uint8]) -> bool:
    return zlib.crc32(content[: -CHECKSUM.size].data) == _read_checksum(content)


class _Mapping:
    """A file in memory. It outlasts being deleted or replaced, but not being written over, as `cp` does."""

    def __init__(self, file: BufferedReader, subject: str) -> None:
        self._subject, self._descriptor = subject, os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._read_stamp()
        self.content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        self._checksum = _read_checksum(self.content)

    def check(self) -> None:
        """The size comes first, since reading past the end would crash. Times alone are too coarse."""
        stamp = self._read_stamp()
        is_alike = stamp[0] == len(self.content) and _read_checksum(self.content) == self._checksum
        if not (is_alike and (stamp == self._stamp or _is_whole(self.content))):
            raise ValueError(f"{self._subject} was overwritten after this Dataset was loaded. Load it again.")
        self._stamp = stamp

    def _read_stamp(self) -> tuple[int, int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Arrays:
    def __init__(self, body: NDArray[np.uint8], position: int) -> None:
        self._body, self._position = body, position

    def take(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        start = self._position + -self._position % CACHE_LINE
        self._position = start + math.prod(shape) * dtype.itemsize
        require(self._position <= len(self._body), "its arrays are larger than the file")
        stored = self._body[start : self._position].view(dtype.newbyteorder("<"))
        return stored.astype(dtype, copy=False).reshape(shape)


def describe_dataset(contents: DatasetContents) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """The description, and the large arrays in their order."""
    whole, table, y = contents.table, contents.table.take_dense_part(), contents.y
    targets = [] if y is None else [_to_plain_column(column) for column in y.columns]
    sparse, first_arrays = (None, []) if whole.sparse is None else describe_sparse(whole.sparse)
    description = {
        "n_rows": table.n_rows,
        "max_bins": contents.max_bins,
        "columns": describe_columns(whole.schema),
        "sparse": sparse,
        # From here to the groups, dense features are numbered as if there were no others.
        "n_bins": np.diff(table.bin_offsets),
        "lowest": table.bin_lowest,
        "highest": table.bin_highest,
        "has_missing": table.has_missing,
        "groups": [
            {
                "features": np.array(group.features),
                "is_wide": group.is_wide,
                "is_coarse": group.is_coarse,
            }
            for group in table.groups
        ],
        "declared": {str(column): list(to_categories(own)) for column, own in contents.declarations.items()},
        "targets": [{"type": own.values.dtype.name, "labels": own.dictionary} for own in targets],
        "declared_classes": [] if y is None else list(to_categories(y.declared)),
        "is_shuffled": y is not None and y.is_shuffled,
    }
    cells = [] if table.values is None else table.values
    values = [read_column(cells, feature, table.n_rows) for feature in sorted(table.coarse_features)]
    return description, [*first_arrays, table.narrow, table.wide, *values, *(own.values for own in targets)]


def _restore_dataset(record: Record, take: Take) -> DatasetContents:
    """Kernels index by the codes, so all that they trust is checked."""
    n_rows = record.integer("n_rows", 1, MAX_ROWS)
    max_bins = record.integer("max_bins", 2, MAX_BINS) if record.has("max_bins") else None
    schema = restore_columns(record.record("columns"))
    if record.has("sparse"):
        sparse, has_missing = restore_sparse(record.record("sparse"), take, schema, n_rows, max_bins is None)
        dense = Schema(tuple(schema.types[feature] for feature in sparse.dense_features))
        table = join_sparse(schema, _restore_table(record, take, dense, n_rows), sparse, has_missing)
    else:
        table = _restore_table(record, take, schema, n_rows)
    targets = [_restore_target(own, n_rows, take) for own in record.records("targets")]
    is_shuffled = record.has("is_shuffled") and record.get("is_shuffled", bool)
    y = Vectors(targets, _read_categories(record, "declared_classes"), is_shuffled) if targets else None
    declared = record.record("declared")
    declarations = {
        column: _read_categories(declared, str(column))
        for column in schema.non_numeric_columns
        if declared.has(str(column)) and schema.types[column].kind == "category"
    }
    for column, categories in declarations.items():
        require(set(categories) >= set(schema.types[column].levels), f"column {column} has undeclared levels")
    return DatasetContents(table, y, declarations, max_bins)


def _restore_table(record: Record, take: Take, schema: Schema, n_rows: int) -> BinnedTable:
    bins = _restore_bins(record, schema)
    groups = _restore_groups(record, schema, bins)
    narrow_bytes, wide_bytes = count_row_bytes(groups)
    narrow = take(np.dtype(np.uint8), (n_rows, narrow_bytes))
    wide = take(np.dtype(np.uint32), (n_rows + GROUP_SIZE, wide_bytes // 4))
    codes = Codes(narrow, wide, None)
    for feature, highest in find_highest_codes(codes, groups):
        require(highest < bins[feature].n_codes, f"column {feature} has a code beyond its bins")

    coarse = {feature for group in groups if group.is_coarse for feature in group.features}
    values = [take(np.dtype(float), (n_rows,)) if j in coarse else NO_VALUES for j in range(len(bins))]
    table = BinnedTable.from_codes(Layout(schema, bins, groups), codes, values if coarse else None)
    for group in groups:
        for lane, feature in enumerate(group.features):
            own, column = table.view_codes(group, lane), schema.types[feature]
            if group.is_coarse:
                _check_values(feature, values[feature], own, bins[feature])
            elif column.kind == "category" and not column.levels:  # Its one bin stands for no category.
                require(own.all(), f"column {feature} has a code beyond its bins")
    return table


def _to_plain_column(column: Column) -> Column:
    """Numbers without gaps, or numbered labels."""
    if column.dictionary is None and column.mask is None and column.values.dtype in CELL_DTYPES:
        return column
    column = as_categorical(column)
    return column._replace(dictionary=list(map(to_category, column.dictionary or ())))


def _read_categories(record: Record, field: str) -> list[Any]:
    categories = record.get(field, list)
    record.require(
        all(category is None or type(category) in CATEGORY_TYPES for category in categories),
        field,
        "is impossible",
    )
    return categories


def _restore_target(record: Record, n_rows: int, take: Take) -> Column:
    # Copied, since a fitted forest may keep it.
    values = take(_TARGET_TYPES[record.choice("type", _TARGET_TYPES)], (n_rows,)).copy()
    if not record.has("labels"):
        return Column("y", "boolean" if values.dtype.kind == "b" else "number", values)
    labels = _read_categories(record, "labels")
    is_numbered = values.dtype.kind in "iu" and MISSING_CODE <= values.min() <= values.max() < len(labels)
    record.require(is_numbered, "labels", "is too short")
    return Column("y", "category", values, dictionary=labels)


def _restore_bins(record: Record, schema: Schema) -> list[Bins]:
    if not schema.types:
        return []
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
        else:  # The one bin of a column without values is empty.
            is_sound = len(low) == 1 or bool((high[:-1] < low[1:]).all() and (low <= high).all())
        require(is_sound, f"the bins of column {column} are out of order")
    return [Bins(*fields) for fields in zip(lowest, highest, has_missing.tolist(), strict=True)]


def _restore_groups(record: Record, schema: Schema, bins: list[Bins]) -> list[Group]:
    groups: list[Group] = []
    for own in record.records("groups"):
        features = tuple(own.integers("features", 0, len(bins) - 1).tolist())
        is_wide, is_coarse = own.get("is_wide", bool), own.get("is_coarse", bool)
        sorts = {(schema.types[feature].is_nominal, schema.types[feature].is_cut) for feature in features}
        n_codes = max((bins[feature].n_codes for feature in features), default=0)
        is_sound = len(sorts) == 1 and len(features) <= GROUP_SIZE and (is_wide or n_codes <= NARROW_CODES)
        if is_coarse:
            n_bins = {len(bins[feature].highest) for feature in features}
            is_sound = is_sound and not is_wide and sorts == {(False, False)} and n_bins == {COARSE_BINS}
        follows_wide = bool(groups) and groups[-1].is_wide
        own.require(is_sound and (is_wide or not follows_wide), "features", "cannot be a group")
        groups.append(Group(features, is_wide, sorts.pop()[0], is_coarse))
    listed = sorted(feature for group in groups for feature in group.features)
    record.require(listed == list(range(len(bins))), "groups", "does not hold each column once")
    return place_groups(groups)


def _check_values(column: int, values: NDArray[np.float64], codes: NDArray[Any], bins: Bins) -> None:
    """An exact search counts rows by their codes and divides them by their values, so the two must agree."""
    lowest, highest = np.append(bins.lowest, np.nan), np.append(bins.highest[:-1], [np.inf, np.nan])
    for start in range(0, len(values), ROWS_PER_CHECK):
        rows = slice(start, start + ROWS_PER_CHECK)
        run, own = values[rows], codes[rows].astype(np.intp)
        is_inside = (lowest.take(own) <= run) & (run <= highest.take(own))
        is_missing = np.isnan(run) & (own == len(bins.lowest))
        require((is_inside | is_missing).all(), f"column {column} has a value outside its bin")
