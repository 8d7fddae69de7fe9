"""What is given after training, held against what was given in it."""

import datetime as dt
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft

LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table, dict]
TOKYO = pd.date_range("2024-01-01", periods=4, freq="h", tz="Asia/Tokyo")


def memorise(X, n_rows, **options):
    return ft.DecisionTreeClassifier(category_penalty=0, **options).fit(X, range(n_rows))


def reload(model, folder):
    model.save(folder / "model")
    return ft.load(folder / "model")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("types", ["df", "fd"])
def test_categories_match_across_float_widths(library, types):
    before, after = (library({"x": np.array([0.1, 1 / 3, 0.5, 2.7], dtype)}) for dtype in types)
    model = memorise(before, 4, categorical_features=["x"])
    assert model.predict(after).tolist() == [0, 1, 2, 3]
    rows = [{"x": value} for value in np.asarray(after["x"]).tolist()]
    assert [model.predict(row)[0] for row in rows] == [0, 1, 2, 3]


def test_large_codes_match_as_float32_unless_they_merge():
    codes = np.array([[2**24 + 1], [2**24 + 7], [2**24 + 8]])
    assert memorise(codes[:2], 2, categorical_features=[0]).predict(codes[:2].astype("f")).tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"Column 0 .* float32, which could be the category 16777223 or"):
        memorise(codes, 3, categorical_features=[0]).predict(codes.astype("f"))


@pytest.mark.parametrize("step", [1, -1])
def test_a_number_matches_its_text(step):
    before, after = ([1, 2, 2.5, "a"], ["1", "2", "2.5", "a"])[::step]
    model = memorise({"x": before}, 4)
    assert model.predict({"x": after}).tolist() == [0, 1, 2, 3]
    assert [model.predict({"x": value})[0] for value in after] == [0, 1, 2, 3]


def test_a_number_with_two_texts_is_refused():
    with pytest.raises(ValueError, match="Column 'x' holds 7, which could be the category '007' or '7'"):
        memorise({"x": ["7", "007", "a"]}, 3).predict({"x": [7, "a"]})


@pytest.mark.parametrize("is_ordered", [True, False])
def test_intervals_match_by_their_edges(is_ordered):
    def cut(edges):
        bands = pd.cut([5, 20, 70], edges)
        return pd.DataFrame({"age": bands if is_ordered else bands.as_unordered()})

    whole, real = cut([0, 18, 65, 99]), cut([0.0, 18.0, 65.0, 99.0])
    assert memorise(whole, 3).predict(real).tolist() == [0, 1, 2]
    assert memorise(real, 3).predict(whole).tolist() == [0, 1, 2]
    assert memorise(real, 3).predict({"age": "(65, 99]"}).tolist() == [2]
    assert ft.DecisionTreeClassifier().fit(whole, whole["age"]).score(whole, real["age"]) == 1
    with pytest.raises(ValueError, match=r"Column 'age' holds the interval \(0, 21\]"):
        memorise(whole, 3).predict(cut([0, 21, 65, 99]))


@pytest.mark.parametrize("categorical", [None, ["t"]])
@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.table,
        partial(pd.DataFrame.astype, dtype="category"),
        partial(pd.DataFrame.to_dict, orient="records"),
    ],
)
def test_times_with_a_zone_and_without_do_not_mix(convert, categorical, tmp_path):
    zoned, naive = pd.DataFrame({"t": TOKYO}), pd.DataFrame({"t": TOKYO.tz_localize(None)})
    model = reload(memorise(zoned, 4, categorical_features=categorical), tmp_path)
    assert model.predict(convert(pd.DataFrame({"t": TOKYO.tz_convert("UTC")}))).tolist() == [0, 1, 2, 3]
    for rows in (convert(naive), convert(naive[:1]), {"t": dt.date(2024, 1, 1)}):
        with pytest.raises(ValueError, match="Column 't' has no time zone, but it had Asia/Tokyo"):
            model.predict(rows)
    model = reload(memorise(naive, 4, categorical_features=categorical), tmp_path)
    for rows in (convert(zoned), convert(zoned[:1])):
        with pytest.raises(ValueError, match="Column 't' has the time zone Asia/Tokyo, but it had none"):
            model.predict(rows)


def test_zones_must_agree_within_a_table():
    with pytest.raises(ValueError, match="Column 't' mixes times"):
        memorise({"t": [TOKYO[0], dt.datetime(2024, 1, 1)]}, 2)
    with pytest.raises(ValueError, match="Column 't' has a time zone in one part"):
        ft.Dataset.from_batches([pd.DataFrame({"t": times}) for times in (TOKYO, TOKYO.tz_localize(None))])


@pytest.mark.parametrize("dtype", [pa.float64(), pa.int8(), pa.null(), pa.string(), pa.timestamp("s")])
@pytest.mark.parametrize("later", [["a", "b"], [1.5, 2], list(TOKYO[:2])])
def test_a_column_that_was_all_missing_is_ignored(dtype, later, tmp_path):
    X = pa.table({"x": [0, 1], "note": pa.nulls(2, dtype)})
    for table in (X, X.to_pandas(), ft.Dataset.from_batches([X[:1], X[1:]])):
        assert reload(memorise(table, 2), tmp_path).predict({"x": [1, 0], "note": later}).tolist() == [1, 0]
    assert memorise(np.array([[0, np.nan], [1, np.nan]]), 2).predict([[1, later[0]]]).tolist() == [1]


def test_score_names_the_types_that_differ():
    model = memorise([[0], [1]], 2)
    with pytest.raises(
        ValueError, match=r"type str, such as '0', but the classes are of type int, such as 0\."
    ):
        model.score([[0], [1]], ["0", "1"])
    days = np.array(["2024-01-01", "2024-01-02"], "M8[D]")
    with pytest.raises(ValueError, match="type date"):
        model.score([[0], [1]], days)
    assert model.fit([[0], [1]], days).score([[0], [1]], days.astype("M8[ns]")) == 1


@pytest.mark.parametrize(
    "model", [ft.DecisionTreeClassifier(), ft.C45Classifier(), ft.RandomForestRegressor(2, random_state=0)]
)
def test_an_index_in_another_order_is_paired_by_position_with_a_warning(model):
    X = pd.DataFrame({"x": range(8)}, list("abcdefgh"))
    y = pd.Series([0] * 4 + [1] * 4, X.index)
    expected = model.fit(X, y[::-1].to_numpy()).predict(X)
    for call, name in [
        (lambda: model.fit(X, y, (y + 1)[::-1]), "sample_weight"),
        (lambda: model.score(X, y[::-1]), "y"),
        (lambda: ft.Dataset(X, y[::-1]), "y"),
        (lambda: ft.Dataset.from_batches([(X, y[::-1])]), "y"),
        (lambda: model.fit(ft.Dataset(X), y[::-1]), "y"),
        (lambda: model.fit(X, y[::-1]), "y"),
    ]:
        with pytest.warns(
            UserWarning, match=f"index of {name} has the same labels as the index of X"
        ) as seen:
            call()
        assert [warning.filename for warning in seen] == [__file__]
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.fit(X, y[::-1].reset_index(drop=True)).predict(X), expected)


@pytest.mark.parametrize(
    "model", [ft.DecisionTreeRegressor(), ft.ExtraTreesClassifier(2), ft.C45Classifier()]
)
def test_is_categorical_is_a_mask_or_none(model, tmp_path):
    assert not hasattr(model, "is_categorical_")
    assert model.fit([[0], [1]], [0, 1]).is_categorical_ is None
    mask = reload(model.fit([[0, "a"], [1, "b"]], [0, 1]), tmp_path).is_categorical_
    assert_array_equal(mask, np.array([False, True]), strict=True)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "texts", [(["0", "1", "2.5"], ["0.0", "1.0", "2.50"]), (["-1", "10", "other"], ["-1.0", "10.0", "other"])]
)
def test_a_number_matches_however_it_is_written(texts, step):
    before, after = texts[::step]
    model = memorise({"x": before}, 3)
    assert model.predict({"x": after}).tolist() == [0, 1, 2]
    assert [model.predict({"x": value})[0] for value in after] == [0, 1, 2]


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["7", "8"], "007"),
        (["007", "008"], "7"),
        (["1000", "2000"], "1E3"),
        (["250.1", "V57"], "250.10"),
        (["1.1", "1.10", "1.2"], "1.20"),
        ([str(10**17), "1"], str(10**17 + 1)),
    ],
)
def test_codes_that_are_equal_as_numbers_stay_apart(known, new):
    model = memorise({"x": known}, len(known))
    assert model.predict({"x": known}).tolist() == list(range(len(known)))
    assert model._conform({"x": [new]}).cells[0].tolist() == [-1]


def test_text_that_could_be_either_of_two_is_refused():
    with pytest.raises(
        ValueError, match=r"Column 'x' holds '1.00', which could be the category '1' or '1.0'"
    ):
        memorise({"x": ["1", "1.0"]}, 2).predict({"x": "1.00"})
