"""SciPy's sparse matrices as `SparseCells`. The caller's matrix is only read, and its flags are ignored."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import as_cells, unsupported_type
from fasttree._data.schema import SparseCells
from fasttree._kernels.bins.encoder import check_compressed

INDEX_LIMIT = 2**31  # Indices are kept as int32.


def is_sparse(X: Any) -> bool:
    module = sys.modules.get("scipy.sparse")  # Whoever has such a matrix has imported it.
    return module is not None and bool(module.issparse(X))


def read_sparse(X: Any, *, by_rows: bool) -> SparseCells:
    """A 2-D matrix of any format, with its duplicates summed. The cells may share memory with it."""
    if X.dtype.kind not in "biuf":
        raise unsupported_type("X", str(X.dtype))
    if X.shape[by_rows] > INDEX_LIMIT:
        raise ValueError(f"X has shape {X.shape}, which is too large.")
    try:
        matrix = _compress(X, "csr" if by_rows else "csc")
    except ValueError as error:
        raise ValueError(f"X is a malformed {X.format.upper()} matrix: {error}.") from error
    return as_sparse_cells(matrix, {})


def condense_columns(cells: SparseCells, columns: list[int]) -> dict[int, NDArray[Any]]:
    """Each column's stored values, and then one zero if it has rows that store none."""
    zero = np.zeros(1, cells.values.dtype)
    return {
        column: np.concatenate([cells.values[places], zero[: len(places) < cells.shape[0]]])
        for column, places in _find_places(cells, columns)
    }


def replace_columns(cells: SparseCells, condensed: Mapping[int, NDArray[Any]]) -> SparseCells:
    """Cells with new numbers in some columns, given in the order of `condense_columns`."""
    if not condensed:
        return cells
    values, fills = cells.values.astype(np.float64), {}
    for column, places in _find_places(cells, list(condensed)):
        values[places] = condensed[column][: len(places)]
        if len(places) < cells.shape[0]:
            fills[column] = float(condensed[column][-1])
    return replace(cells, values=values, fills=fills)


def _find_places(cells: SparseCells, columns: list[int]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Where each column's stored values are."""
    if not cells.by_rows:
        for column in columns:
            yield column, np.arange(cells.offsets[column], cells.offsets[column + 1])
    elif columns:
        places = np.flatnonzero(np.isin(cells.indices, columns))
        places = places[cells.indices[places].argsort(kind="stable")]
        bounds = cells.indices[places].searchsorted(np.add.outer(columns, [0, 1]))
        for column, (first, stop) in zip(columns, bounds, strict=True):
            yield column, places[first:stop]


def as_sparse_cells(matrix: Any, fills: dict[int, float]) -> SparseCells:
    n_stored = matrix.indptr[-1]
    return SparseCells(
        as_cells(np.ascontiguousarray(matrix.data[:n_stored])),
        _as_integers(matrix.indices[:n_stored], np.int32),
        _as_integers(matrix.indptr, np.int64),
        matrix.shape,
        matrix.format == "csr",
        fills,
    )


def to_scipy(cells: SparseCells) -> Any:
    """Without their fills."""
    from scipy.sparse import csc_array, csr_array

    return (csr_array if cells.by_rows else csc_array)(
        (cells.values, cells.indices, cells.offsets), cells.shape
    )


def _as_integers(array: NDArray[Any], dtype: type[np.integer[Any]]) -> NDArray[Any]:
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _compress(X: Any, wanted_format: str) -> Any:
    """CSR or CSC without duplicates. SciPy's conversions trust their input, so each comes after a check."""
    if X.format not in ("csr", "csc"):
        return _compress_triples(_to_triples(X), wanted_format)
    is_ascending, has_duplicates = _check_indices(X)
    if has_duplicates:
        return _compress_triples(_to_triples(X), wanted_format)
    if X.format != wanted_format:
        return X.asformat(wanted_format)  # Which sorts the indices as it goes.
    return X if is_ascending or X.format == "csr" else X.tocsr().tocsc()


def _check_indices(X: Any) -> tuple[bool, bool]:
    """Check CSR, CSC or BSR, and say whether its indices ascend and whether it has duplicates."""
    n_lines, line_length = X.shape[::-1] if X.format == "csc" else X.shape
    if X.data.ndim != (3 if X.format == "bsr" else 1) or X.indices.shape != X.data.shape[:1]:
        raise ValueError(f"data has shape {X.data.shape}, but indices has shape {X.indices.shape}")
    if X.format == "bsr":
        n_lines, line_length = n_lines // X.blocksize[0], line_length // X.blocksize[1]
    if X.indptr.shape != (n_lines + 1,):
        raise ValueError(f"indptr must have {n_lines + 1} entries, but its shape is {X.indptr.shape}")
    if X.indptr.dtype.kind not in "iu" or X.indices.dtype.kind not in "iu":
        raise ValueError("indptr and indices must hold integers")
    indices = _as_integers(X.indices, np.int32 if X.indices.dtype == np.int32 else np.int64)
    return check_compressed(_as_integers(X.indptr, np.int64), indices, line_length)


def _to_triples(X: Any) -> Any:
    """A new COO matrix, which its constructor has checked, with the duplicates in their order."""
    from scipy.sparse import coo_array, dia_array

    if X.format == "dia":
        X = dia_array((X.data, X.offsets), X.shape)
    elif X.format == "bsr":
        _check_indices(X)
    elif X.format == "lil":
        if len(X.rows) != X.shape[0] or list(map(len, X.rows)) != list(map(len, X.data)):
            raise ValueError("rows and data must have a list of the same length for each row")
        X = X.tocsr()
        _check_indices(X)
    if X.format in ("csr", "csc"):  # Their arrays may have room to spare at the end.
        n_stored, lines = X.indptr[-1], np.arange(len(X.indptr) - 1).repeat(np.diff(X.indptr))
        values, indices = X.data[:n_stored], X.indices[:n_stored]
        places = (lines, indices) if X.format == "csr" else (indices, lines)
    else:
        X = X.tocoo(copy=False)
        values, places = X.data, (X.row, X.col)
    # Duplicates must be added before a long double is rounded.
    return coo_array((values if values.dtype == np.longdouble else as_cells(values), places), X.shape)


def _compress_triples(triples: Any, wanted_format: str) -> Any:
    matrix = triples.asformat(wanted_format)
    if matrix.nnz < triples.nnz and matrix.dtype.kind == "f":
        # SciPy has added the duplicates in no fixed order. To round as toarray does, add them as they come.
        lines, indices = (triples.row, triples.col) if wanted_format == "csr" else (triples.col, triples.row)
        order = np.lexsort((indices, lines))
        is_first = (np.diff(lines[order], prepend=-1) != 0) | (np.diff(indices[order], prepend=-1) != 0)
        matrix.data[:] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(matrix.data, np.cumsum(is_first) - 1, triples.data[order])
    return matrix
