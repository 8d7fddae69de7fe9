"""Text that holds numbers, and text that only looks as if it did."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fasttree
from fasttree import Dataset, DecisionTreeClassifier, export_text

RNG = np.random.default_rng(0)
NUMBERS, NEW = RNG.uniform(0, 100, (2, 600))
LABELS = NUMBERS > 50
TEXT = NUMBERS.astype(str).tolist()
DIAGNOSES = ["diag_1", "diag_2", "diag_3"]
CONTAINERS = {
    "array": lambda values: np.array(values)[:, None],
    "list": lambda values: [[value] for value in values],
    "pandas": lambda values: pd.DataFrame({"x": values}),
    "polars": lambda values: pl.DataFrame({"x": values}),
    "arrow": lambda values: pa.table({"x": values}),
    "dict": lambda values: {"x": values},
}


def fit(X, y=LABELS, **options):
    return DecisionTreeClassifier(**options).fit(X, y)


def test_numbers_stacked_with_text_are_numbers():
    words = RNG.choice(["a", "b"], 600)
    model = fit(np.column_stack([NUMBERS, words]))
    assert model.categories_ == [None, ("a", "b")]
    assert_array_equal(
        model.predict(np.column_stack([NEW, words])), fit(NUMBERS[:, None]).predict(NEW[:, None])
    )


@pytest.mark.parametrize("mark", ["?", " N/A", "", "nan"])
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_a_mark_is_a_missing_number_at_fit_and_later(container, mark, tmp_path):
    fit(container([mark, *TEXT[1:]])).save(tmp_path / "model")
    model, plain = fasttree.load(tmp_path / "model"), fit(np.append(np.nan, NUMBERS[1:])[:, None])
    assert_array_equal(model.tree_.threshold, plain.tree_.threshold)
    numbers = np.append(NEW, np.nan)
    expected = plain.predict(numbers[:, None])
    assert np.mean(expected[:-1] == (NEW > 50)) > 0.99
    assert_array_equal(model.predict(container([*NEW.astype(str).tolist(), mark])), expected)
    assert_array_equal(model.predict(container(numbers.tolist())), expected)
    assert model.predict(container(["1e2"])).tolist() == [True]
    with pytest.raises(ValueError, match=r"Column (0|'x') held numbers .* 'high'"):
        model.predict(container(["3", "high"]))


@pytest.mark.parametrize(
    "values",
    [
        ["?", *NUMBERS[1:].tolist()],
        [text if number > 80 else "0" for number, text in zip(NUMBERS, TEXT, strict=True)],
        [text if number > 80 else "?" for number, text in zip(NUMBERS, TEXT, strict=True)],
        [str(int(number * 10)) for number in NUMBERS],
    ],
    ids=["objects", "mostly zero", "mostly missing", "whole"],
)
def test_other_columns_of_numbers(values):
    assert fit([[value] for value in values]).categories_ == [None]


@pytest.mark.parametrize("stray", ["high", "<5", "1,200", "12kg", "$3"])
def test_a_stray_word_is_refused_by_column_and_cell(stray):
    X = pd.DataFrame({"x": [*TEXT[1:], stray]})
    with pytest.raises(ValueError, match="Column 'x' holds numbers as text") as raised:
        fit(X)
    assert repr(stray) in str(raised.value)
    assert len(fit(X, categorical_features=["x"]).categories_[0]) == 600


def test_decimal_commas_are_refused():
    with pytest.raises(ValueError, match="not a plain number"):
        fit({"x": [text.replace(".", ",") for text in TEXT]})


@pytest.mark.parametrize(
    "values",
    [
        RNG.integers(10_000, 10_100, 600).astype(str),
        RNG.choice([*(f"250.{n}" for n in range(60)), "V57", "?"], 600),
        [f"{n:05}" for n in range(600)],
        [str(10**17 + n) for n in range(600)],
        [f"{'C' * (n % 50 == 0)}{536_000 + n}" for n in range(600)],
        [f"{n:08x}" for n in RNG.integers(2**32, size=600)],
        [f"10.0.{n // 256}.{n % 256}" for n in range(600)],
        pd.Categorical(TEXT),
        pl.Series(TEXT, dtype=pl.Categorical),
        pa.array(TEXT).dictionary_encode(),
    ],
)
def test_codes_identifiers_and_declared_categories_stay_categories(values):
    assert fit({"x": values}).is_categorical_.tolist() == [True]


def test_diagnoses_stay_categories(shared_data):
    table = pl.read_parquet(shared_data / "large" / "diabetes130.parquet", columns=DIAGNOSES)
    table = table.cast(pl.String)
    for rows in (table, table.head(500), *(table.sample(1000, seed=seed) for seed in range(10))):
        assert fit(rows, np.arange(len(rows)) % 2, max_depth=1).is_categorical_.all()


@pytest.mark.parametrize(
    ("values", "are_codes"),
    [
        (RNG.choice(RNG.choice(np.arange(10_000, 100_000), 3000, replace=False), 2000).astype(str), True),
        (RNG.integers(10_000, 13_000, 2000).astype(str), True),
        (RNG.integers(10_000, 100_000, 2000).astype(str), False),
        (RNG.integers(0, 3000, 2000).astype(str), False),
        (RNG.uniform(0, 10, 2000).round(1).astype(str), False),
        (RNG.choice([*(f"{n}.0" for n in range(18, 90)), "?"], 2000), False),
        (RNG.choice(["0.5", "1.0", "1.5", "2.0", "2.5", "3.0"], 2000), True),
        (RNG.choice([f"{n / 10:05.1f}" for n in range(100)], 2000), True),
        (RNG.choice([f"3.{n}" for n in range(100)], 2000), True),
    ],
    ids=["postcodes", "dense", "salaries", "counts", "tenths", "ages", "few", "padded", "versions"],
)
def test_codes_and_numbers_that_repeat(values, are_codes):
    X = pd.DataFrame({"x": values})
    for table in (X, Dataset.from_batches([X[start : start + 100] for start in range(0, 2000, 100)])):
        assert (fit(table, np.arange(2000) % 2, max_depth=1).is_categorical_ is not None) == are_codes


def test_prices_that_repeat_are_numbers():
    prices, new = RNG.uniform(0, 100, (2, 20_000)).round(2)
    words = RNG.choice(["a", "b"], 20_000)
    model = fit(np.column_stack([prices, words]), prices > 50)
    assert model.score(np.column_stack([new, words]), new > 50) > 0.999


@pytest.mark.parametrize("max_bins", [None, 16])
def test_batches_decide_as_the_whole_table_would(max_bins):
    """In a batch of 20 rows, codes seldom repeat and the sorted prices always do."""
    codes = (np.arange(600) % 100).astype(str)
    prices = ["?"] * 20 + ["0"] * 20 + TEXT[40:]
    X = pd.DataFrame({"code": codes, "price": prices})
    batches = [X[start : start + 20] for start in range(0, 600, 20)]
    batches[-1] = batches[-1].astype({"price": float})
    model = fit(Dataset.from_batches(batches, max_bins=max_bins))
    assert model.is_categorical_.tolist() == [True, False]
    assert export_text(model) == export_text(fit(X, max_bins=max_bins))
    assert_array_equal(model.predict(X), fit(X, max_bins=max_bins).predict(X))


def test_a_batch_of_marks_joins_batches_of_numbers():
    model = fit(Dataset.from_batches([{"x": NUMBERS[:-2]}, {"x": ["?", "7.5"]}]))
    assert model.predict({"x": ["10", 90]}).tolist() == [False, True]
