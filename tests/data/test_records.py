"""One row as a dict, a list of dicts, and a dict of lists."""

import datetime as dt
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from export_cases import load_case, read_cells
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fasttree as ft

FRAME = pd.DataFrame({"a": [1, 2, 3, 4], "b": list("xyxy")})
MODEL = ft.DecisionTreeRegressor().fit(FRAME, [10, 20, 30, 40])


@pytest.mark.parametrize("name", ["cart", "extremes", "typed_levels", "ordered", "id3_gaps", "c45", "forest"])
def test_dicts_are_read_as_their_frame_is(name):
    case = load_case(name)
    model, rows, cells = case.model, case.rows.to_dicts(), case.cells
    for X in (rows, case.rows.to_dict(as_series=False), case.rows.to_dict()):
        assert_array_equal(read_cells(model, X), cells)
    for row, expected in list(zip(rows, cells, strict=True))[::7]:
        assert_array_equal(read_cells(model, dict(reversed(row.items())))[0], expected)


def test_rows_out_of_pandas_keep_their_timestamps_and_gaps():
    case = load_case("cart")
    for row, expected in zip(case.rows.head(50).to_pandas().to_dict("records"), case.cells, strict=False):
        assert_array_equal(read_cells(case.model, row)[0], expected)


@given(st.datetimes(dt.datetime(1969, 1, 1), dt.datetime(1971, 1, 1)) | st.datetimes())
def test_a_time_in_one_row_is_the_same_number(moment):
    model = ft.DecisionTreeRegressor().fit({"t": [dt.datetime(2000, 1, 1)]}, [0])
    assert read_cells(model, {"t": moment}) == read_cells(model, np.array([[moment]], "M8[us]"))
    assert read_cells(model, {"t": pd.Timestamp(moment)}) == read_cells(model, {"t": moment})


@pytest.mark.parametrize(
    "row",
    [
        {"b": "x", "a": 3, "tags": ["extra"]},
        [{"a": np.int8(3), "b": "x"}],
        MappingProxyType({"a": 3, "b": "x"}),
    ],
)
def test_every_method_takes_one_row(row):
    assert MODEL.predict(row).tolist() == [30]
    assert MODEL.apply(row) == MODEL.apply(FRAME)[2]
    assert (MODEL.decision_path(row) != MODEL.decision_path(FRAME)[2]).nnz == 0
    assert str(MODEL.explain(row)) == str(MODEL.explain(FRAME)[2])


@pytest.mark.parametrize("form", ["records", "list", "series"])
def test_dicts_can_be_trained_on(form):
    X, y = FRAME.to_dict(form), [10, 20, 30, 40]
    for table in (X, ft.Dataset(X), ft.Dataset.from_batches([X])):
        model = ft.DecisionTreeRegressor().fit(table, y)
        assert ft.export_text(model) == ft.export_text(MODEL)
    assert MODEL.score(X, y) == 1


def test_a_model_without_names_takes_the_names_that_it_prints():
    model = ft.DecisionTreeRegressor().fit([[0, 0], [0, 1]], [0, 1])
    assert model.predict({"x1": 1, "x0": 0}) == 1
    with pytest.raises(ValueError, match="trained on: 'x0', 'x1'"):
        model.predict({"a": 0, "b": 1})
    assert model.fit(pd.DataFrame([[0, 0], [0, 1]]), [0, 1]).predict({1: 1, 0: 0}) == 1


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ({"a": 1}, ValueError, "lacks columns .* 'b'"),
        ({}, ValueError, "lacks columns .* 'a', 'b'"),
        ([{"a": 1, "b": "x"}, {"a": 2}], ValueError, "Row 1 of X lacks 'b'"),
        ([{"a": 1, "b": "x"}, [2, "y"]], TypeError, "row 1 is a list"),
        ({"a": [1, 2], "b": ["x"]}, ValueError, r"2 value\(s\) for 'a', but 1 for 'b'"),
        ({"a": 1, "b": ["x"]}, ValueError, "a lone value for 'a'"),
        ({"a": "1", "b": "x"}, ValueError, "Column 'a' holds text"),
        ({"a": 1, "b": 2}, ValueError, "Column 'b' holds numbers"),
        ({"a": 1j, "b": "x"}, ValueError, "Column 'a' holds complex"),
        (FRAME.to_dict(), TypeError, "holds a dict for 'a'"),
    ],
)
def test_faults_are_named(X, error, message):
    with pytest.raises(error, match=message):
        MODEL.predict(X)


@pytest.mark.parametrize("nothing", [[], ()])
def test_an_empty_list_has_no_rows(nothing):
    assert MODEL.predict(nothing).shape == (0,)
    assert ft.RandomForestClassifier(2).fit([[0], [1]], [0, 1]).predict_proba(nothing).shape == (0, 2)
    with pytest.raises(ValueError, match="0 sample"):
        ft.DecisionTreeRegressor().fit(nothing, nothing)


def test_a_series_is_a_row_if_its_index_names_the_columns():
    timed = FRAME.assign(a=pd.date_range("2024", periods=4, tz="Asia/Tokyo"))
    for frame in (FRAME, FRAME[["a"]], FRAME.set_axis([0, 1], axis=1), timed):
        model = ft.DecisionTreeRegressor().fit(frame, [10, 20, 30, 40])
        assert [model.predict(row.iloc[::-1]).item() for _, row in frame.iterrows()] == [10, 20, 30, 40]
    assert str(MODEL.explain(FRAME.iloc[2])[0]) == str(MODEL.explain(FRAME)[2])
    with pytest.raises(ValueError, match=r"lacks columns .* 'b'"):
        MODEL.predict(FRAME.iloc[0][["a"]])
    with pytest.raises(ValueError, match="Reshape"):
        MODEL.predict(FRAME["a"])


@pytest.mark.parametrize(
    "X", [{"a": 10**400, "b": "x"}, {"a": [None, -(10**400)], "b": ["x", "y"]}, [[10**400, "x"]]]
)
def test_a_number_beyond_float64_is_refused_by_column(X):
    with pytest.raises(ValueError, match="Column 'a' holds a number that is too large"):
        MODEL.predict(X)


def test_a_number_beyond_float64_can_be_a_category_among_text():
    model = ft.DecisionTreeRegressor(category_penalty=0).fit({"a": ["x", 1, 10**400]}, [1, 2, 3])
    assert model.predict({"a": ["x", "1", 10**400, 10**401]})[:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize("other", [[0.5, 1.5, np.nan], [True, False, True], list("pqp")])
@pytest.mark.parametrize(
    "categories",
    [["a", "b"], [2**53, 2**53 + 1], [False, True], np.float32([0.1, 0.2]), pd.interval_range(0, 2)],
)
def test_a_pandas_frame_of_one_row_is_read_as_a_long_one_is(categories, other):
    column = pd.Categorical.from_codes([0, 1, -1] * 30, categories)
    frame = pd.DataFrame({"x": column, "other": other * 30})
    model = ft.DecisionTreeRegressor().fit(frame, np.arange(90) % 3)
    cells = read_cells(model, frame)
    for start, stop in [(0, 1), (1, 2), (2, 3), (0, 3)]:
        assert_array_equal(read_cells(model, frame[start:stop]), cells[start:stop])
    with pytest.raises(ValueError, match="duplicate column names"):
        model.predict(frame[["x", "x", "other"]][:1])
