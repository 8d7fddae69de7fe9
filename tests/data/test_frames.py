"""pandas, polars and Arrow tables."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fasttree import DecisionTreeClassifier, export_text
from fasttree._data.reading.frames import SHORT_COLUMN_ROWS
from fasttree._data.reading.tables import conform_table, read_table
from fasttree._data.schema import ColumnType

NAN = np.nan
FROM_ARROW = {
    "arrow": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas_arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas_object": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
}
NEW_YEAR = dt.datetime(2000, 1, 1)
NEW_YEAR_SECONDS = 946684800
TEXT = ColumnType("category", ("a", "b"))


@pytest.fixture(params=FROM_ARROW)
def frame(request):
    return lambda **columns: FROM_ARROW[request.param](pa.table(columns))


@pytest.mark.parametrize("repeats", [1, SHORT_COLUMN_ROWS])
@pytest.mark.parametrize(
    ("values", "dtype", "column_type", "numbers"),
    [
        ([3, -1], pa.int8(), ColumnType(), [3, -1]),
        ([2**24 + 1, 0], pa.uint32(), ColumnType(), [2**24 + 1, 0]),
        ([0.5, np.inf], pa.float32(), ColumnType(), [0.5, np.inf]),
        ([np.float16(0.5), np.float16(2)], pa.float16(), ColumnType(), [0.5, 2]),
        ([True, False], pa.bool_(), ColumnType("boolean"), [1, 0]),
        ([Decimal("0.3"), Decimal("-1.15")], pa.decimal128(30, 9), ColumnType(), [0.3, -1.15]),
        ([Decimal(3), Decimal(-1)], pa.decimal128(30, 0), ColumnType(), [3, -1]),
        (["b", "a"], pa.string(), TEXT, [1, 0]),
        (["b", "a"], pa.string_view(), TEXT, [1, 0]),
        ([b"b", b"a"], pa.binary(), TEXT, [1, 0]),
        (["b", "a"], pa.dictionary(pa.int8(), pa.string()), TEXT, [1, 0]),
        (
            [NEW_YEAR.date(), dt.date(1969, 12, 31)],
            pa.date32(),
            ColumnType("date"),
            [NEW_YEAR_SECONDS, -86400],
        ),
        (
            [NEW_YEAR_SECONDS * 1000, 1500],
            pa.timestamp("ms"),
            ColumnType("datetime"),
            [NEW_YEAR_SECONDS, 1.5],
        ),
        ([60, -1], pa.timestamp("s", "Asia/Tokyo"), ColumnType("datetime", (), "Asia/Tokyo"), [60, -1]),
        ([dt.time(1), dt.time(0, 0, 1, 500000)], pa.time32("ms"), ColumnType("time"), [3600, 1.5]),
        ([-1500, 60000], pa.duration("ms"), ColumnType("duration"), [-1.5, 60]),
    ],
)
def test_every_type_reads_alike_in_every_library(frame, values, dtype, column_type, numbers, repeats):
    for gap, nan in (([], []), ([None], [NAN])):
        X = frame(x=pa.array((values + gap) * repeats, dtype))
        table, expected = read_table(X), (numbers + nan) * repeats
        assert (table.schema.names, table.schema.types) == (("x",), (column_type,))
        assert_array_equal(table.cells[0], expected)
        assert_array_equal(np.ravel(conform_table(X, table.schema, "Tree").cells), expected)
        assert np.size(conform_table(X[:0], table.schema, "Tree").cells) == 0

        chosen = read_table(X, ["x"])
        assert_array_equal(chosen.cells[0], (np.argsort(numbers).tolist() + nan) * repeats)
        assert_array_equal(conform_table(X[1:2], chosen.schema, "Tree").cells[0], chosen.cells[0][1:2])


@pytest.mark.parametrize(
    ("series", "numbers"),
    [
        (pd.array([2**24 + 1, None], "Int32"), [2**24 + 1, NAN]),
        (pd.array([0.5, None], "Float32"), [0.5, NAN]),
        (pd.array([True, None], "boolean"), [1, NAN]),
        (pd.array(["a", None], "string[python]"), [0, NAN]),
        (pd.arrays.SparseArray([0, 4]), [0, 4]),
        (pd.cut([9, 1], [0, 5, 10]), [1, 0]),
        (pd.Series([pd.NA, 2, pd.NaT, NAN], dtype=object), [NAN, 2, NAN, NAN]),
        (pd.to_datetime([60, None], unit="s").tz_localize("UTC").tz_convert("+05:30"), [60, NAN]),
    ],
)
def test_types_that_only_pandas_has(series, numbers):
    assert_array_equal(read_table(pd.DataFrame({"x": series})).cells[0], numbers)


@pytest.mark.parametrize("repeats", [1, SHORT_COLUMN_ROWS])
def test_a_period_is_the_time_at_which_it_starts(repeats):
    months = pd.DataFrame({"x": pd.PeriodIndex(["2000-02", "2000-01", None] * repeats, freq="M")})
    starts = [NEW_YEAR_SECONDS + 31 * 86400, NEW_YEAR_SECONDS, NAN] * repeats
    table, levels = read_table(months), read_table(months.astype("category"))
    assert table.schema.types == (ColumnType("datetime"),)
    assert levels.schema.types[0].levels == (dt.date(2000, 1, 1), dt.date(2000, 2, 1))
    for X in (months, months.astype(object), months.astype("category")):
        assert_array_equal(conform_table(X, table.schema, "Tree").cells[0], starts)
        assert_array_equal(conform_table(X, levels.schema, "Tree").cells[0], [1, 0, NAN] * repeats)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_numbers_without_gaps_are_not_copied(library):
    X = library({"a": np.arange(100, dtype=np.int16), "b": np.ones(100, np.float32)})
    for name, cells in zip("ab", read_table(X).cells, strict=True):
        assert np.shares_memory(cells, X[name].to_numpy())


@settings(max_examples=40)
@given(
    st.lists(st.none() | st.text("ab 中", max_size=2), min_size=1, max_size=9), st.sampled_from([1, 70, 5000])
)
def test_levels_are_the_sorted_values_seen(head, n_last):
    values = head + head[-1:] * n_last
    levels = sorted(set(values) - {None})
    expected = [NAN if value is None else levels.index(value) for value in values]
    declared = ["unused", *reversed(levels)]
    chunks = [pa.array(part, pa.string()).dictionary_encode("encode") for part in (values[:2], values[2:])]
    for X in (
        pd.DataFrame({"x": pd.Categorical(values, declared)}),
        pd.DataFrame({"x": pd.Categorical(values)}),
        pd.DataFrame({"x": values}, dtype=object),
        *(pl.DataFrame({"x": values}, {"x": dtype}) for dtype in (pl.Categorical, pl.String)),
        pa.table({"x": pa.chunked_array(chunks)}),
    ):
        table = read_table(X)
        assert table.schema.types == (ColumnType("category", tuple(levels)),)
        assert_array_equal(table.cells[0], expected)


@settings(max_examples=40)
@given(st.integers(-(2**42), 2**42))
def test_an_instant_is_one_number_in_every_unit_and_zone(milliseconds):
    instant = pa.array([milliseconds], pa.timestamp("ms", "UTC"))
    table = read_table(pa.table({"x": instant}))
    assert table.cells[0][0] == pytest.approx(milliseconds / 1000, rel=1e-12)
    for dtype in (pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("ns", "UTC")):
        for convert in FROM_ARROW.values():
            X = convert(pa.table({"x": instant.cast(dtype)}))
            assert conform_table(X, table.schema, "Tree").cells[0][0] == table.cells[0][0]


@pytest.mark.parametrize("dtype", [pa.int64(), pa.decimal128(30, 0), pa.timestamp("ns")])
def test_merged_values_are_reported_by_name(frame, dtype):
    with pytest.warns(UserWarning, match="Column 'id' has 1 distinct"):
        read_table(frame(id=pa.array([2**60, 2**60 + 1, None], dtype)))


@pytest.mark.parametrize("values", [[[1], [2]], [{"a": 1}, {"a": 2}]])
def test_nested_columns_are_refused_by_name(frame, values):
    with pytest.raises(TypeError, match="Column 'tags' holds"):
        read_table(frame(tags=values))


def test_lazy_frames_are_refused():
    with pytest.raises(TypeError, match="collect"):
        read_table(pl.LazyFrame({"a": [1]}))


def test_any_name_works_but_not_twice(frame):
    names = ("^a.*$", "*", " ", "年龄 [\"x\"]: 'y'")
    assert read_table(frame(**dict.fromkeys(names, ("a",)))).schema.names == names
    for X in (pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], ["a", "a"])):
        with pytest.raises(ValueError, match="duplicate column names: 'a'"):
            read_table(X)
        with pytest.raises(ValueError, match="duplicate column names: 'a'"):
            conform_table(X, read_table(frame(a=[1])).schema, "Tree")


def test_columns_match_by_name_and_levels_by_value(frame):
    schema = read_table(pd.DataFrame({"size": [1, 2, 3], "colour": list("abc")})).schema
    table = conform_table(frame(extra=[[0], [0]], colour=["c", "new"], size=[7, 8]), schema, "Tree")
    assert_array_equal(table.cells, [[7, 8], [2, -1]])
    assert_array_equal(conform_table([[7, "b"]], schema, "Tree").cells, [[7], [1]])
    with pytest.raises(ValueError, match="Tree was trained on: 'colour'"):
        conform_table(frame(size=[1], color=["a"]), schema, "Tree")


def test_integer_labels_are_no_names_but_are_followed_when_reordered():
    X = pd.DataFrame([[10, 11, 12]])
    schema = read_table(X).schema
    assert schema.names is None
    assert conform_table(X[[2, 0, 1]], schema, "Tree").cells.tolist() == [[10, 11, 12]]
    assert conform_table(X.set_axis([5, 4, 3], axis=1), schema, "Tree").cells.tolist() == [[10, 11, 12]]


@pytest.mark.parametrize(
    ("trained", "given_values", "categorical", "message"),
    [
        ([1], ["1"], None, "text, but it held numbers"),
        ([1], ["one"], ["x"], "text, but it held numbers"),
        (["one"], [1], None, "numbers, but it held text"),
        ([NEW_YEAR], [1], None, "numbers, but it held datetimes"),
        ([1], [NEW_YEAR], None, "datetimes, but it held numbers"),
    ],
)
def test_a_type_that_can_never_match_is_refused(frame, trained, given_values, categorical, message):
    schema = read_table(frame(x=trained), categorical).schema
    with pytest.raises(ValueError, match=f"Column 'x' holds {message}"):
        conform_table(frame(x=given_values), schema, "Tree")


@pytest.mark.parametrize("values", [[1.5], ["a"], [NEW_YEAR]])
def test_a_column_without_values_matches_any_type(frame, values):
    schema = read_table(frame(x=values)).schema
    for dtype in (pa.null(), pa.string(), pa.float64(), pa.timestamp("ns")):
        assert np.isnan(conform_table(frame(x=pa.nulls(1, dtype)), schema, "Tree").cells).all()
    assert not conform_table(frame(x=values), read_table(frame(x=[None])).schema, "Tree").cells[0][0] >= 0


def test_a_category_of_numbers_stands_in_for_numbers():
    schema = read_table(pd.DataFrame({"x": [1.5], "y": ["a"]})).schema
    table = conform_table(pd.DataFrame({"x": pd.Categorical([30, None, 10]), "y": "a"}), schema, "Tree")
    assert_array_equal(table.cells[0], [30, NAN, 10])


def test_flights_read_alike_in_pandas_and_polars(shared_data):
    path = shared_data / "large" / "flights_delay.parquet"
    first, second = read_table(pd.read_parquet(path)), read_table(pl.read_parquet(path))
    assert first.schema == second.schema
    assert first.schema.types[first.schema.names.index("origin")].levels == ("EWR", "JFK", "LGA")
    for left, right in zip(first.cells, second.cells, strict=True):
        assert_array_equal(left, right)


@pytest.mark.parametrize(
    ("ticks", "dtype", "limit"),
    [
        ([10, 20], pl.Duration("ns"), "0:00:00.000000015"),
        ([-1, 0], pl.Duration("us"), "-(0:00:00.000000500)"),
        ([1000, 1003], pl.Time, "00:00:00.000001001"),
        ([100, 200], pl.Datetime("ns"), "1970-01-01 00:00:00.000000150"),
        ([100, 200], pl.Datetime("ns", "Asia/Tokyo"), "1970-01-01 09:00:00.000000150+09:00"),
    ],
)
def test_a_printed_rule_keeps_the_nanoseconds_that_it_needs(ticks, dtype, limit):
    model = DecisionTreeClassifier().fit(pl.DataFrame({"x": pl.Series(ticks).cast(dtype)}), [0, 1])
    assert export_text(model).startswith(f"if x <= {limit}:")


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_short_durations_are_the_nearest_float(unit):
    milliseconds = np.arange(-5000, 5000)
    frame = pd.DataFrame({"x": milliseconds.astype("m8[ms]").astype(f"m8[{unit}]")})
    assert_array_equal(read_table(frame).cells[0], milliseconds / 1000)
