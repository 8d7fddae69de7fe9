"""The sparse features in a Dataset's file."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.sparse import SparseCodes
from fasttree._data.schema import Schema
from fasttree._storage.records import Record, require

Take: TypeAlias = Callable[[np.dtype[Any], tuple[int, ...]], NDArray[Any]]  # The file's next large array.


def describe_sparse(codes: SparseCodes) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """The description, and the large arrays in their order."""
    description = {
        "n_codes": np.diff(codes.bin_offsets),
        "zero_codes": codes.zero_codes,
        "type": codes.highest.dtype.name,
    }
    return description, [
        codes.row_offsets,
        codes.stored,
        codes.highest,
        *[codes.lowest] * (not codes.is_exact),
    ]


def restore_sparse(
    record: Record, take: Take, schema: Schema, n_rows: int, is_exact: bool
) -> tuple[SparseCodes, NDArray[np.bool_]]:
    """Also whether each feature has missing values. All that kernels trust is checked."""
    n_features = len(schema.types)
    n_codes = record.integers("n_codes", 0, n_rows + 2, n_features).astype(np.int64)
    zero_codes = record.integers("zero_codes", 0, n_rows, n_features).astype(np.uint32)
    record.require(((n_codes == 0) | (zero_codes < n_codes - 1)).all(), "zero_codes", "is beyond the bins")
    categories = [j for j in schema.non_numeric_columns if schema.types[j].kind == "category"]
    record.require(not n_codes[categories].any(), "n_codes", "includes a column of categories")

    offsets = take(np.dtype(np.int64), (n_rows + 1,))
    require(offsets[0] == 0 and (offsets[:-1] <= offsets[1:]).all(), "its sparse rows are out of order")
    stored = take(np.dtype(np.uint32), (int(offsets[-1]), 2))
    features, codes = stored.T
    is_sound = (features < n_features).all() and (codes < n_codes[features]).all()
    require(is_sound and (codes != zero_codes[features]).all(), "a sparse column has a code beyond its bins")
    falls = np.flatnonzero(features[1:] <= features[:-1]) + 1
    require(np.isin(falls, offsets).all(), "a sparse row is out of order")

    dtype, bin_offsets = (
        np.dtype(record.choice("type", ("float32", "float64"))),
        np.append(0, n_codes.cumsum()),
    )
    highest = take(dtype, (int(bin_offsets[-1]),))
    lowest = highest if is_exact else take(dtype, highest.shape)
    is_missing = np.zeros(len(highest), np.bool_)
    is_missing[bin_offsets[1:][n_codes > 0] - 1] = True
    is_sound = np.where(is_missing, np.isnan(highest), lowest <= highest).all()
    is_sound &= ((highest[:-1] < lowest[1:]) | is_missing[:-1] | is_missing[1:]).all()
    require(is_sound, "the bins of a sparse column are out of order")

    has_missing = np.zeros(n_features, np.bool_)
    has_missing[features[codes == n_codes[features] - 1]] = True
    return SparseCodes(offsets, stored, bin_offsets, zero_codes, lowest, highest, is_exact), has_missing
