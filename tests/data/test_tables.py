"""Arrays and lists, and the choice of categorical columns."""

import datetime as dt
import pickle
import subprocess
import sys
import tracemalloc
from collections import deque
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fasttree import DecisionTreeClassifier
from fasttree._data.reading.arrays import as_array
from fasttree._data.reading.columns import CELL_DTYPES
from fasttree._data.reading.tables import conform_table, read_table
from fasttree._data.schema import ColumnType

NAN = np.nan
GRID = np.arange(12.0).reshape(4, 3)


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return GRID


def stacked(table):
    """The cells as one array, after a check that the kernels could read them."""
    columns = table.cells if isinstance(table.cells, list) else list(table.cells.T)
    for column in columns:
        assert type(column) is np.ndarray and column.dtype in CELL_DTYPES and column.flags.aligned
        assert column.shape == (table.n_rows,)
    return np.column_stack(columns)


@pytest.mark.parametrize("dtype", "?bBhHiIqQfd")
def test_arrays_that_fit_are_not_copied(dtype, tmp_path):
    np.save(tmp_path / "grid.npy", GRID.astype(dtype))
    mapped = np.load(tmp_path / "grid.npy", mmap_mode="r")
    for X in (mapped, np.asfortranarray(mapped), mapped[::-2, ::2]):
        table = read_table(X)
        assert np.shares_memory(table.cells, X)
        assert np.shares_memory(conform_table(X, table.schema, "Tree").cells, X)
        assert_array_equal(stacked(table), X)


@pytest.mark.parametrize(
    "X",
    [
        *(GRID.astype(dtype) for dtype in (">f8", ">i2", np.float16, np.longdouble, object)),
        np.frombuffer(b"\0" + GRID.tobytes(), offset=1).reshape(4, 3),
        GRID.view(np.matrix),
        np.ma.masked_array(GRID),
        GRID.tolist(),
        ArrayLike(),
    ],
)
def test_other_containers_give_the_same_table(X):
    table = read_table(X)
    assert table.schema == read_table(GRID).schema
    assert_array_equal(stacked(table), GRID)
    assert_array_equal(stacked(conform_table(X, table.schema, "Tree")), GRID)


@pytest.mark.parametrize("values", [[1, 2], [1.5, 2.5], ["a", "b"], np.array([1, 2], "M8[s]")])
def test_masked_cells_are_missing(values):
    X = np.ma.masked_array(values, [False, True]).reshape(2, 1)
    table = read_table(X)
    assert np.isnan(stacked(table)).tolist() == [[False], [True]]
    assert_array_equal(stacked(conform_table(X, table.schema, "Tree")), stacked(table))


def test_each_column_of_a_list_keeps_its_type():
    table = read_table([[1.5, "b", True, dt.date(1970, 1, 2)], [None, "a", False, None]])
    assert [column.kind for column in table.schema.types] == ["number", "category", "boolean", "date"]
    assert_array_equal(stacked(table), [[1.5, 1, 1, 86400], [NAN, 0, 0, NAN]])
    assert_array_equal(stacked(read_table([[1.5, "b"], [10, "a"]])), [[1.5, 1], [10, 0]])


@pytest.mark.parametrize("dtype", ["U", "S", "T", object])
def test_text_arrays_are_categories(dtype):
    table = read_table(np.array([["b"], ["a"], ["b"]], dtype))
    assert table.schema.types == (ColumnType("category", ("a", "b")),)
    assert table.cells[0].dtype == np.float32
    assert table.cells[0].tolist() == [1, 0, 1]


def test_text_among_numbers_makes_a_category():
    table = read_table([[10]] * 100 + [["many"], [2.0], [Decimal("NaN")]])
    assert table.schema.types[0].levels == (2, 10, "many")
    assert_array_equal(table.cells[0][-4:], [1, 2, 0, NAN])


@pytest.mark.parametrize("unit", ["Y", "M", "D", "h", "s", "10ms", "us", "ns"])
@pytest.mark.parametrize("byte_order", "<>")
def test_datetime_arrays_become_seconds(unit, byte_order):
    X = np.array([["1969"], ["NaT"], ["2000"]], f"M8[{unit}]").astype(f"{byte_order}M8[{unit}]")
    assert_array_equal(stacked(read_table(X)), [[-365 * 86400], [NAN], [946684800]])


@pytest.mark.parametrize(
    "X",
    [
        np.array([[0, 2**60], [0, 2**60 + 1]]),
        np.array([[0, -(2**60)], [0, -(2**60) - 1]]),
        np.array([[0, 2**63], [0, 2**63 + 1]], np.uint64),
        np.array([[0, 2**60], [0, 2**60 + 1]], "M8[ns]"),
        [[0.5, 2**60], [0.5, 2**60 + 1]],
        [[0, 2**70], [0, 2**70 + 1], [0, None]],
    ],
)
def test_values_that_float64_merges_are_reported(X):
    with pytest.warns(UserWarning, match="Column 1 has 1 distinct value"):
        read_table(X)


def test_large_values_that_stay_apart_raise_no_warning():
    assert stacked(read_table([[2**60], [2**61], [2**61]]))[:, 0].tolist() == [2**60, 2**61, 2**61]
    assert stacked(read_table([[np.inf], [-np.inf], [NAN]]))[:2, 0].tolist() == [np.inf, -np.inf]
    assert read_table([[2**60], [2**60 + 1]], [0]).schema.types[0].levels == (2**60, 2**60 + 1)


@pytest.mark.parametrize(
    "selection", [["b"], [1], [-2], np.array([1]), [False, True, False], pd.Index(["b"])]
)
def test_chosen_columns_become_categories_and_text_stays_one(selection):
    table = read_table(pd.DataFrame({"a": [5, 3, 4], "b": [7, NAN, 2.5], "c": list("xyx")}), selection)
    assert [column.levels for column in table.schema.types] == [(), (2.5, 7), ("x", "y")]
    assert_array_equal(stacked(table), [[5, 1, 0], [3, NAN, 1], [4, 0, 0]])


@pytest.mark.parametrize("selection", ["auto", "from_dtype", None, []])
def test_numbers_are_not_categories_by_default(selection):
    assert read_table(GRID, selection).schema.is_numeric


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("a", "must be 'auto'"),
        (1, "must be 'auto'"),
        ([0.5], "must be 'auto'"),
        (["z"], "lacks: 'z'"),
        ([3], "holds 3, but X has 3"),
        ([True], "mask of length 1"),
    ],
)
def test_bad_selections_are_refused(selection, message):
    with pytest.raises(ValueError, match=f"categorical_features.*{message}"):
        read_table(pd.DataFrame(GRID, columns=list("abc")), selection)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(3), ValueError, "Reshape your data"),
        (np.ones((1, 1, 1)), ValueError, "must be 2-D"),
        (None, ValueError, "not NoneType"),
        (np.ones((0, 3)), ValueError, r"0 sample\(s\)"),
        (
            np.ones((12, 0)),
            ValueError,
            r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required",
        ),
        ([[1, 2], [3]], ValueError, "equal length"),
        (GRID * 1j, ValueError, "Complex data not supported"),
        ([[1, {}], [2, 3]], TypeError, "Column 1 holds dict.*argument must be .* string.* number"),
        ([["a"], [{}]], TypeError, "Column 0 holds dict"),
        ([[1], [dt.date.min]], TypeError, "Column 0 mixes datetime and number"),
    ],
)
def test_bad_tables_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        read_table(X)


def test_prediction_needs_the_columns_but_no_rows():
    schema = read_table(GRID).schema
    assert conform_table(GRID[:0], schema, "Tree").n_rows == 0
    with pytest.raises(ValueError, match="X has 1 features, but Tree is expecting 3 features as input"):
        conform_table(GRID[:, :1], schema, "Tree")
    with pytest.raises(ValueError, match="Reshape your data"):
        conform_table(GRID[0], schema, "Tree")


def test_levels_match_by_value_after_pickling():
    schema = pickle.loads(pickle.dumps(read_table([[1], [5]], [0]).schema))
    table = conform_table(np.array([[5.0], [1.0], [1.5], [NAN]]), schema, "Tree")
    assert_array_equal(table.cells[0], [1, 0, -1, NAN])


@pytest.mark.parametrize(
    ("blocked", "table"),
    [
        ("narwhals pandas polars pyarrow", "[[value] for value in values]"),
        ("pandas pyarrow", "__import__('polars').DataFrame({'a': values})"),
        ("polars pyarrow", "__import__('pandas').DataFrame({'a': values})"),
    ],
)
def test_only_the_library_in_use_is_needed(blocked, table):
    script = f"""
import sys
sys.modules.update(dict.fromkeys("{blocked} scipy sklearn".split()))
from fasttree._data.reading.tables import read_table
values = ["b", "a", None] * 50
assert str(read_table({table}).cells[0][:3].tolist()) == "[1.0, 0.0, nan]"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("make_row", [list, tuple, np.array, deque])
def test_one_long_text_in_a_list_does_not_widen_every_cell(make_row):
    words = ["x" * 10_000, *["a", "b"] * 2500]
    rows = [make_row([word, "c"]) for word in words]
    tracemalloc.start()
    try:
        for y in (words, [[word, word] for word in words]):
            model = DecisionTreeClassifier(category_penalty=0).fit(rows, y)
            assert model.predict(rows).tolist() == y
            assert model.score(rows, y) == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # At a fixed width, one column takes 200 MB.


@pytest.mark.parametrize("rows", [[["a", 1], ["b"]], [["a", 1], "b"], [["a", [1]], ["b", 2]]])
def test_ragged_rows_of_text(rows):
    with pytest.raises(ValueError, match="rows of equal length"):
        DecisionTreeClassifier().fit(rows, [0, 1])


def test_text_after_rows_of_numbers_does_not_widen_every_cell():
    assert as_array([[1, 2.5], [3, "x" * 10_000]], "X").dtype == object
