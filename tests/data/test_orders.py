"""Categories with a declared order."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft

SIZES = ["s", "m", "l", "xl"]
SEEN = ["s"] * 60 + ["m"] * 20 + ["xl"] * 20
LABELS = np.array(SEEN) != "s"
NAMES = [f"n{n}" for n in np.random.default_rng(0).permutation(300)]


def ordered(values, order=SIZES):
    return pd.DataFrame({"size": pd.Categorical(values, order, ordered=True)})


LIBRARIES = {
    "pandas": ordered,
    "polars": lambda values: pl.DataFrame({"size": pl.Series(values, dtype=pl.Enum(SIZES))}),
    "arrow": lambda values: pa.table(ordered(values)),
    "pandas_arrow": lambda values: pa.table(ordered(values)).to_pandas(types_mapper=pd.ArrowDtype),
    "dict": lambda values: {"size": ordered(values)["size"]},
}


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
def test_an_unseen_value_falls_where_the_order_puts_it(library, step):
    model = ft.DecisionTreeClassifier().fit(library(SEEN[::step]), LABELS[::step])
    assert model.categories_ == [tuple(SIZES)]
    for rows in (library(SIZES), {"size": SIZES}, [[size] for size in SIZES]):
        assert model.predict(rows).tolist() == [False, True, True, True]
    assert model.predict({"size": ["other", None]}).tolist() == [False, False]


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(ccp_alpha="cv"),
        ft.DecisionTreeClassifier(categorical_split="multiway"),
        ft.DecisionTreeClassifier(categorical_split="one_vs_rest"),
        ft.DecisionTreeClassifier(monotonic_cst={"size": 1}),
        ft.DecisionTreeRegressor(),
        ft.ID3Classifier(),
        ft.C45Classifier(),
        ft.RandomForestClassifier(5, random_state=0),
        ft.ExtraTreesRegressor(5, random_state=0, categorical_split="multiway"),
    ],
    ids=repr,
)
def test_the_order_holds_in_every_model_and_file(model, tmp_path):
    ft.Dataset(ordered(SEEN), LABELS).save(tmp_path / "bins")
    for arguments in ((ordered(SEEN), LABELS), (ft.Dataset.load(tmp_path / "bins"),)):
        model.fit(*arguments).save(tmp_path / "model")
        for own in (model, ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            assert own.predict({"size": SIZES}).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "model",
    [ft.DecisionTreeRegressor(max_depth=6), ft.RandomForestRegressor(3, random_state=0, max_bins=None)],
)
def test_the_model_is_that_of_the_ranks(model):
    rng = np.random.default_rng(1)
    ranks, other = rng.integers(-1, 300, (2, 500))
    y = np.sin(ranks / 40) + rng.normal(size=500) / 3
    X = pd.DataFrame({"size": pd.Categorical.from_codes(ranks, NAMES, ordered=True), "other": other})
    found = model.fit(X, y).predict({"size": NAMES, "other": other[:300]})
    model.fit(np.column_stack([np.where(ranks < 0, np.nan, ranks), other]), y)
    assert_array_equal(found, model.predict(np.column_stack([range(300), other[:300]])))


def test_cuts_are_printed_by_name():
    X, y = ordered(SIZES * 5 + ["m"]), [0, 1, 2, 2] * 5 + [1]
    model = ft.DecisionTreeClassifier().fit(X, y)
    assert ft.export_text(model).startswith("if size <= 'm':\n")
    rules = [rule["text"] for rule in ft.export_rules(model, as_records=True)]
    assert rules == [
        "if size <= 's' then class = 0",
        "if size == 'm' or is missing then class = 1",
        "if size > 'm' then class = 2",
    ]
    assert "size > 'm' (it is 'l')" in str(model.explain({"size": "l"}))
    assert "size is 'huge' (not seen in training)" in str(model.explain({"size": "huge"}))
    assert "≤\u00a0m" in ft.export_graphviz(model)
    split = ft.rank_features(X, y, categorical_split="subset")[0].split
    assert [branch.levels for branch in split.branches] == [("s", "m"), ("l", "xl")]


def test_bands_keep_their_order_and_not_that_of_their_text():
    ages = np.array([1, 7, 30, 200] * 5)
    X = pd.DataFrame({"age": pd.cut(ages, [0, 5, 18, 50, 100, 300])})
    assert "age <= '(5, 18]'" in ft.export_text(ft.DecisionTreeClassifier().fit(X, ages > 18))


def test_textbook_splits_score_as_without_an_order():
    X, y = ordered(SIZES * 6), [0, 1, 0, 1] * 5 + [1, 1, 0, 0]
    assert ft.rank_features(X, y)[0].score == pytest.approx(ft.rank_features(X.astype(str), y)[0].score)
    assert ft.ID3Classifier().fit(X, y).get_n_leaves() == 4


def test_naming_a_column_as_categorical_drops_its_order():
    X, y = ordered(SIZES * 5), [0, 1, 0, 1] * 5
    assert ft.DecisionTreeClassifier().fit(X, y).get_n_leaves() == 4
    model = ft.DecisionTreeClassifier(categorical_features=["size"])
    assert model.fit(X, y).get_n_leaves() == 2
    with pytest.raises(ValueError, match="declared order"):
        model.fit(ft.Dataset(X, y))


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        ([SIZES, ["s", "xl"]], SIZES),
        ([["s", "m", "l"], ["l", "xl"]], SIZES),
        ([["s", "m"], ["s", "xl"]], ["m", "s", "xl"]),
        ([["s", "m"], ["m", "s"]], ["m", "s"]),
    ],
)
def test_batches_keep_the_one_order_that_they_agree_on(orders, expected):
    dataset = ft.Dataset.from_batches([(ordered(order[:2], order), [0, 1]) for order in orders])
    assert ft.DecisionTreeClassifier().fit(dataset).categories_ == [tuple(expected)]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_parquet_keeps_the_order(library, tmp_path):
    for number, rows in enumerate([SEEN[:60], SEEN[60:]]):
        frame = LIBRARIES[library](rows)
        (frame.to_parquet if library == "pandas" else frame.write_parquet)(tmp_path / f"{number}.parquet")
    model = ft.DecisionTreeClassifier().fit(ft.Dataset.from_parquet(tmp_path, max_bins=2), LABELS)
    assert model.predict({"size": SIZES}).tolist() == [False, True, True, True]
