"""The rows that are explained, kept so that their values can be put into words later."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.cells import read_block, take_rows
from fasttree._data.reading.tables import read_own_categories
from fasttree._data.schema import UNSEEN_CATEGORY, ColumnType, SparseCells, Table
from fasttree._export.values import SECONDS_PER_DAY, quote_level, show_threshold

MISSING = "missing"


class Row(NamedTuple):
    cells: NDArray[np.float64]  # As the trees read them.
    words: list[str]


class KeptRows:
    """A copy, since the caller may change X before any words are asked for."""

    def __init__(self, X: Any, table: Table) -> None:
        self.table = take_rows(table, np.arange(table.n_rows))
        # Levels that the model has not seen all have one number, so their names are read again.
        self.own_levels = {
            index: read_own_categories(X, table.schema, index)
            for index in table.schema.non_numeric_columns
            if table.schema.types[index].kind == "category" and self._has_unseen_levels(index)
        }

    def read(self, row: int) -> Row:
        types = self.table.schema.types
        cells = read_block(self.table.cells, np.array([row]), np.arange(len(types)))[0]
        return Row(cells, [self._show(row, index, types[index], x) for index, x in enumerate(cells.tolist())])

    def _has_unseen_levels(self, index: int) -> bool:
        cells = self.table.cells
        rows = np.arange(self.table.n_rows)
        column = cells[index] if isinstance(cells, list) else read_block(cells, rows, np.array([index]))
        return bool(
            (np.isnan(column) if self.table.schema.types[index].is_cut else column == UNSEEN_CATEGORY).any()
        )

    def _show(self, row: int, index: int, column: ColumnType, value: float) -> str:
        if index in self.own_levels and not value >= 0:
            levels, indices = self.own_levels[index]
            return MISSING if indices[row] < 0 else quote_level(levels[indices[row]])
        if math.isnan(value):
            return MISSING
        if column.kind == "category":
            return quote_level(column.levels[int(value)])
        if column.kind == "boolean" and value in (0, 1):
            return "true" if value else "false"
        if column.kind == "date" and value % SECONDS_PER_DAY:  # Predicting accepts datetimes for dates.
            return show_threshold(value, ColumnType("datetime"))
        if column.kind not in ("number", "boolean"):
            return show_threshold(value, column)
        # Only the digits that the value's own type has: a float32 0.1 is not 0.10000000149011612.
        cells = self.table.cells
        stored = cells[index] if isinstance(cells, list) else cells
        if isinstance(stored, SparseCells):
            stored = stored.values
        return (str(np.float32(value)) if stored.dtype == np.float32 else repr(value)).removesuffix(".0")
