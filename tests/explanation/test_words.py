import pickle
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_cases import CASES, FORESTS, load_case
from numpy.testing import assert_allclose

import fasttree as ft


def words(model, row):
    return [str(step) for step in model.explain(pl.DataFrame([row]))[0].path]


def fit(kind, column, y, **parameters):
    return kind(**parameters).fit(pl.DataFrame({"v": column}), y)


@pytest.mark.parametrize("name", CASES)
def test_paths_end_where_the_rows_do_and_the_report_names_the_prediction(name):
    case = load_case(name)
    rows = np.random.default_rng(0).choice(len(case.X), 2 if name == "chain" else 25)
    model, X = case.model, case.X[rows]
    for row, ends, label in zip(model.explain(X), model.apply(X), model.predict(X), strict=True):
        report = str(row)
        assert all(line.isprintable() for line in report.split("\n")) and report.count("\n") < 125
        if name.startswith("c45"):
            leaves = [step for step in row.path if model.tree_.children_left[step.node] < 0]
            assert_allclose(sum(step.share * step.prediction for step in leaves), row.prediction)
        else:
            assert [path[-1].node if path else 0 for path in row.paths] == np.atleast_1d(ends).tolist()
        if isinstance(label, str) and label.isalpha():
            assert report.startswith(f"Prediction: {label},")
        assert hasattr(row, "path") == (name not in FORESTS)


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ([1.0, 2, 3, 4, 5], 4.25, "v > 2.5 (it is 4.25)"),
        ([1.0, 2, 3, 4, 5], None, "v is missing; it goes with v > 2.5"),
        ([None, None, 7.0, 7, 7], None, "v is missing"),
        ([None, None, 7.0, 7, 7], 1.0, "v is not missing (it is 1)"),
        ([True, True, False, False, False], True, "v is true"),
        (
            [date(2024, 1, n) for n in (1, 2, 4, 5, 6)],
            date(2020, 2, 29),
            "v <= 2024-01-03 (it is 2020-02-29)",
        ),
        (["a", "b", "c", "d", "d"], "b", "v in {'a', 'b'} (it is 'b')"),
        (["a", "a", "c", "d", "d"], "a", "v is 'a'"),
        (["a", "a", "c", "d", "d"], "北京", "v is '北京' (not seen in training); it goes with v != 'a'"),
    ],
)
def test_one_step(column, value, expected):
    assert words(fit(ft.DecisionTreeClassifier, column, [0, 0, 1, 1, 1]), {"v": value}) == [expected]


def test_a_datetime_in_a_column_of_dates_keeps_its_time():
    model = fit(ft.DecisionTreeClassifier, [date(2024, 1, 1), date(2024, 1, 3)], [0, 1])
    assert words(model, {"v": datetime(2024, 1, 2, 13)}) == ["v > 2024-01-02 (it is 2024-01-02 13:00:00)"]


@pytest.mark.parametrize("as_levels", [[], [0, 1]])
def test_pandas_dates_and_whole_days_have_no_clock(as_levels):
    X = pd.DataFrame(
        {"day": pd.to_datetime(["2020-01-02", "2020-01-04"]), "wait": pd.to_timedelta([2, 4], "D")}
    )
    model = ft.DecisionTreeClassifier(categorical_features=as_levels).fit(X, [0, 1])
    found = model.explain(X)
    assert found[0].values == {"day": "2020-01-02", "wait": "2 days"}
    assert "00:00" not in str(found) + ft.export_text(model) + ft.export_svg(model)


def test_a_branch_of_one_level_or_none_is_named_so():
    model = fit(ft.DecisionTreeClassifier, ["f", "m", "m"], [0, 1, 1])
    assert words(model, {"v": "m"}) == ["v is 'm'"]
    assert words(model, {"v": None}) == ["v is missing; it goes with v == 'm'"]
    for levels in ("ab", "abcdefgh"):
        model = fit(ft.DecisionTreeClassifier, [*levels, None], [0] * len(levels) + [1])
        assert words(model, {"v": None}) == ["v is missing"]
        assert words(model, {"v": "z"}) == [
            "v is 'z' (not seen in training); it goes with the missing values"
        ]


def test_a_class_that_is_a_number_is_called_a_class():
    report = str(ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).explain([[1]]))
    assert report.startswith("Prediction: class 1, with") and "the probability of class 1:" in report


def test_a_small_share_is_not_shown_as_none():
    model = fit(ft.C45Classifier, ["a"] * 998 + ["b"] * 2, [0] * 998 + [1] * 2)
    assert [text.split()[3] for text in words(model, {"v": None})] == [">99%", "<1%"]


def test_long_lists_of_levels_are_counted():
    model = fit(ft.DecisionTreeClassifier, [f"c{n}" for n in range(30)] * 3, np.arange(90) % 30 < 10)
    assert words(model, {"v": "c3"}) == ["v is 'c3', in a group of 10 levels"]
    assert words(model, {"v": None}) == ["v is missing; it goes with a group of 20 levels"]


def test_id3_stops_at_a_new_level():
    model = fit(ft.ID3Classifier, ["a", "b", "c", "c"], [0, 1, 1, 1])
    (row,) = model.explain(pl.DataFrame({"v": ["z"]}))
    assert str(row.path[0]) == "v is 'z' (not seen in training); no branch here takes it, so the path ends"
    assert (row.prediction.tolist(), row.contributions.tolist()) == ([0.25, 0.75], [[0, 0]])


def test_c45_shares_a_row():
    model = fit(ft.C45Classifier, ["a"] * 6 + ["b"] * 2, [0] * 6 + [1] * 2)
    assert words(model, {"v": None}) == [
        "v is missing; 75% goes with v == 'a'",
        "v is missing; 25% goes with v == 'b'",
    ]


def test_later_changes_to_the_table_and_the_model_do_not_show():
    X = pd.DataFrame({"x": np.float32([0.1, 0.2, 0.3]), "c": ["a", "b", "a"]})
    model = ft.DecisionTreeRegressor().fit(X, [1, 2, 3])
    rows = X[["c", "x"]].assign(c=["new", None, "b"])
    found, before = model.explain(rows), str(model.explain(rows))
    rows.iloc[0] = ["other", np.float32(9)]
    model.fit([[0], [1]], [5, 6])
    assert found[0].values == {"x": "0.1", "c": "'new'"}
    assert str(pickle.loads(pickle.dumps(found))) == before


@pytest.mark.parametrize(
    ("y", "change"),
    [
        ([1e9, 1e9 + 1], "+0.5000"),
        ([0, 3e-9], "+0.000000001500"),
        ([0, 4e20], "+2.000e+20"),
        ([0, 5e5], "+250,000"),
    ],
)
def test_changes_are_readable_at_any_scale(y, change):
    assert f"{change}  x0 is 1" in str(ft.DecisionTreeRegressor().fit([[0], [1]], y).explain([[1]]))


def test_small_contributions_are_summed_on_one_line():
    X = np.random.default_rng(0).normal(size=(200, 30))
    lines = str(ft.RandomForestRegressor(20, random_state=0).fit(X, X.sum(axis=1)).explain(X[:1])).split("\n")
    numbers = [float(line.split()[0]) for line in lines[3:]]
    assert lines[-2].endswith("18 other column(s)")
    assert sum(numbers[:-1]) == pytest.approx(numbers[-1], abs=0.01)


def test_it_is_a_sequence():
    case = load_case("cart")
    found = case.model.explain(case.X.head(7))
    assert [str(row) for row in found[-2:]] == [str(found[5]), str(found[np.int64(-1)])]
    assert str(found).endswith("... and 2 more row(s)")
    with pytest.raises(IndexError, match="no row 7"):
        found[7]
