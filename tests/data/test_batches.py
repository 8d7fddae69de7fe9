"""A Dataset that is built in batches is the one that the whole table gives."""

import weakref
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_tables import assert_same_tree, cut, make_table
from scipy import sparse

import fasttree
from fasttree import Dataset, engine
from fasttree._data.out_of_core import batches, parts

X, LABELS, NUMBER = make_table(40_000)
ENDS = [0, 1, 9000, 9000, 39_990]


def pairs(table=X, y=LABELS, ends=ENDS):
    return list(zip(cut(table, ends), cut(y, ends), strict=True))


def assert_same_bins(found, expected):
    assert (found.shape, found.max_bins) == (expected.shape, expected.max_bins)
    for name in ("schema", "groups"):
        assert getattr(found._binned, name) == getattr(expected._binned, name)
    for name in ("narrow", "wide", "bin_offsets", "bin_lowest", "bin_highest", "has_missing"):
        np.testing.assert_array_equal(getattr(found._binned, name), getattr(expected._binned, name), name)


@pytest.mark.parametrize("max_bins", ["auto", 2, 255, 256, 3000])
@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.RecordBatch.from_pandas])
def test_bins_are_those_of_the_whole_table(max_bins, convert):
    found = Dataset.from_batches([(convert(own), y) for own, y in pairs()], max_bins=max_bins)
    assert_same_bins(found, Dataset(X, LABELS, max_bins=max_bins))


def as_polars_chunks(frames):
    return pl.concat([pl.from_pandas(frame) for frame in frames], rechunk=False)


def as_arrow_chunks(frames):
    return pa.concat_tables([pa.Table.from_pandas(frame, preserve_index=False) for frame in frames])


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize("join", [as_polars_chunks, as_arrow_chunks])
def test_a_batch_is_read_chunk_by_chunk(join, max_bins, monkeypatch):
    monkeypatch.setattr(parts, "MIN_RUN_ROWS", 1000)
    monkeypatch.setattr(parts, "RUN_ROWS_PER_CATEGORY", 10)
    chunked = join(cut(X[5000:], [10, 2000, 9000, 21_000, 34_900]))
    assert list(map(len, parts.cut_into_runs(chunked, None))) == [2000, 7000, 12_000, 14_000]
    expected = Dataset(X, LABELS, max_bins=max_bins)
    assert list(map(len, parts.cut_into_runs(chunked, expected._binned.schema))) == [9000, 12_000, 14_000]
    found = Dataset.from_batches([(X[:5000], LABELS[:5000]), (chunked, LABELS[5000:])], max_bins=max_bins)
    assert_same_bins(found, expected)
    model = fasttree.DecisionTreeClassifier(max_depth=4, max_bins=max_bins)
    assert_same_tree(model.fit(found).tree_, model.fit(expected).tree_)


def test_chunks_of_objects_are_read_together(monkeypatch):
    monkeypatch.setattr(parts, "MIN_RUN_ROWS", 1)
    chunks = [pl.DataFrame({"size": pl.Series(own, dtype=pl.Object)}) for own in ([1, 2], ["S", "M"])]
    table = pl.concat(chunks, rechunk=False)
    assert_same_bins(Dataset.from_batches([table], max_bins=9), Dataset(table, max_bins=9))


@settings(max_examples=15)
@given(st.integers(0, 99), st.lists(st.integers(0, 34_000), max_size=5), st.sampled_from([3, 255, 256]))
def test_values_and_gaps_that_the_sample_misses(seed, ends, max_bins):
    rng = np.random.default_rng(seed)
    table = rng.integers([1, 2, 250, 256, 10**6], size=(34_000, 5)).astype(np.float32)
    table[rng.integers(34_000, size=60), rng.integers(5, size=60)] = rng.normal(0, 300, 60)
    table[rng.integers(34_000, size=3), rng.integers(5, size=3)] = np.nan
    found = Dataset.from_batches(cut(table, sorted(ends)), max_bins=max_bins)
    assert_same_bins(found, Dataset(table, max_bins=max_bins))
    bins = engine.Bins(found)
    for column, codes in enumerate(bins.codes.T):
        values = table[:, column]
        assert (np.isnan(values) == (codes == np.diff(found._binned.bin_offsets)[column])).all()
        assert (np.diff(codes[np.argsort(values)].astype(int)) >= 0).all()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fasttree.DecisionTreeClassifier(ccp_alpha="cv", max_depth=6), LABELS),
        (fasttree.DecisionTreeRegressor(max_features=3, random_state=0), NUMBER),
        (
            fasttree.DecisionTreeRegressor(splitter="random", random_state=0),
            pd.concat([NUMBER, X["flag"]], axis=1),
        ),
        (fasttree.DecisionTreeClassifier(numeric_split="multiway", max_depth=2), NUMBER > 5),
        (fasttree.ID3Classifier(max_depth=2), LABELS),
        (fasttree.C45Classifier(), LABELS.astype(pd.CategoricalDtype(["top", "none", "low", "mid"]))),
    ],
)
@pytest.mark.parametrize("max_bins", [64, None])
def test_every_tree_is_the_same_also_from_a_saved_dataset(model, y, max_bins, tmp_path):
    table, y = (
        X[-3000:].astype(
            {"town": pd.CategoricalDtype(["Ely", "Fez", "Aachen", "Derry", "Ayr", "Bath", "Cork"])}
        ),
        y[-3000:],
    )
    whole = Dataset(table, y, max_bins=max_bins)
    expected = model.set_params(max_bins=max_bins).fit(whole).tree_
    described = model.categories_, list(getattr(model, "classes_", []))
    whole.save(tmp_path / "whole")
    for dataset in (
        Dataset.load(tmp_path / "whole"),
        Dataset.from_batches(pairs(table, y, [700, 2999]), max_bins=max_bins),
        Dataset.from_batches(pairs(table, y, [700]), max_bins=max_bins, save_to=tmp_path / "bins"),
    ):
        assert_same_tree(model.fit(dataset).tree_, expected)
        assert (model.categories_, list(getattr(model, "classes_", []))) == described
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bins", "whole"]


def test_a_forest_and_a_ranking():
    found, whole = Dataset.from_batches(pairs(), max_bins=255), Dataset(X, LABELS, max_bins=255)
    model = fasttree.RandomForestClassifier(30, max_depth=4, random_state=0, oob_score=True)
    np.testing.assert_array_equal(
        model.fit(found).oob_decision_function_, model.fit(whole).oob_decision_function_
    )
    assert list(fasttree.rank_features(found, None)) == list(fasttree.rank_features(whole, None))


def test_batches_whose_types_and_order_differ():
    parts = [
        (pd.DataFrame({"size": [1, 2], "name": [None, None], "on": [True, False]}), [1, 2]),
        (pl.DataFrame({"on": [2.5, 0], "name": ["b", "a"], "size": [None, None]}), np.array([2.0, 3.0])),
        (
            pd.DataFrame({"size": [0.5, 7], "name": pd.Categorical(["c", "a"]), "on": [1, 1]}),
            pl.Series([1, 1]),
        ),
    ]
    whole = pd.DataFrame(
        {"size": [1, 2, None, None, 0.5, 7], "name": [None, None, *"baca"], "on": [1, 0, 2.5, 0, 1, 1]}
    )
    found = Dataset.from_batches(parts, max_bins=9)
    assert_same_bins(found, Dataset(whole, max_bins=9))
    assert fasttree.DecisionTreeClassifier().fit(found).predict(whole).tolist() == [1, 2, 2, 3, 1, 1]


@pytest.mark.parametrize("categorical", ["auto", [1]])
def test_sparse_batches(categorical):
    table = sparse.csr_array(np.random.default_rng(0).poisson(0.3, (500, 4)))
    options = {"max_bins": 3, "categorical_features": categorical}
    found = Dataset.from_batches([table[:100], table[100:]], **options)
    assert_same_bins(found, Dataset(table.toarray(), **options))


def test_one_batch_is_held_at_a_time():
    alive = []

    def make(seed):
        assert not any(batch() is not None for batch in alive)
        block = np.random.default_rng(seed).random((20_000, 3))
        alive.append(weakref.ref(block))
        return block[:, :2], block[:, 2]

    assert Dataset.from_batches(lambda: map(make, range(3)), max_bins=255, n_jobs=1).shape == (60_000, 2)
    assert len(alive) == 9


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (iter(pairs()), TypeError, "Pass a function"),
        (X, TypeError, "not a DataFrame"),
        ([], ValueError, "no rows"),
        ([(X, LABELS, None)], ValueError, "tuple of 3"),
        ([5], ValueError, "2-D"),
        ([(X[:5], LABELS[:4]), (X[:4], LABELS[:5])], ValueError, "y has 4 values, but X has 5 rows"),
        ([(X[:5], LABELS[:5]), X[:5]], ValueError, "others have none"),
        ([(X[:5], LABELS[:5]), (X[:5], X[:5])], ValueError, "parts of y differ"),
        ([X[:5], X[:5].drop(columns="flag")], ValueError, "others lack: 'flag'"),
        ([np.ones((2, 2)), np.ones((2, 3))], ValueError, "2 columns, and another 3"),
        ([X[:5], X[:5].assign(day=1)], ValueError, "'day' holds datetimes in one part of X and numbers"),
        (partial(next, iter([[X[:5]], [X[:6]]])), ValueError, "should have 5 rows, but have more"),
        (partial(next, iter([[X[:5]], []])), ValueError, "should have 5 rows, but have 0"),
    ],
)
def test_bad_sources(source, error, message):
    with pytest.raises(error, match=message):
        Dataset.from_batches(source)


def test_a_known_row_count_spares_a_reading_and_the_cuts_may_differ():
    table = X[["real", "gappy"]]
    readings = iter([pairs(table), [list(pair) for pair in pairs(table, ends=[17, 25_000])]])
    found = Dataset.from_batches(partial(next, readings), n_rows=len(X), max_bins=255)
    assert_same_bins(found, Dataset(table, max_bins=255))


@pytest.mark.parametrize("n_rows", [9, 11, -1, 10.0, True])
def test_a_wrong_row_count(n_rows):
    with pytest.raises(ValueError, match="n_rows"):
        Dataset.from_batches([X[:4], X[4:10]], n_rows=n_rows)


def make_awkward_table(kind, n_rows):
    """X, and a y that only its last column tells."""
    number = np.random.default_rng(0).integers(50, size=n_rows)
    if kind == "text":
        return pd.DataFrame({"word": [f"w{n}" for n in number]}), number % 2
    return pd.DataFrame(np.column_stack([np.ones((n_rows, 16)), number])), number % 2


def shuffling(table, y=None):
    rng = np.random.default_rng(0)

    def read():
        for rows in np.array_split(rng.permutation(len(table)), 3):
            yield table.iloc[rows] if y is None else (table.iloc[rows], y[rows])

    return read


@pytest.mark.parametrize("kind", ["text", "constant"])
@pytest.mark.parametrize("n_rows", [300, 40_000])
@pytest.mark.parametrize("max_bins", [255, None])
def test_a_source_that_shuffles_keeps_its_targets_or_is_refused(kind, n_rows, max_bins):
    table, y = make_awkward_table(kind, n_rows)
    dataset = Dataset.from_batches(shuffling(table, y), max_bins=max_bins)
    assert fasttree.DecisionTreeClassifier(category_penalty=0).fit(dataset).score(table, y) == 1
    with pytest.raises(ValueError, match="the same rows in the same order"):
        Dataset.from_batches(shuffling(table), max_bins=max_bins)


def test_targets_come_from_the_last_reading_when_the_sample_missed_values():
    table = pd.DataFrame({"x": np.where(np.arange(100_000) < 25, np.arange(100_000) + 1.0, 0)})
    y = table["x"].to_numpy() % 3
    dataset = Dataset.from_batches(shuffling(table, y), max_bins=255)
    assert fasttree.DecisionTreeClassifier().fit(dataset).score(table, y) == 1


@pytest.mark.parametrize("max_bins", [255, None])
def test_a_reading_with_other_rows(max_bins):
    def build(first, second):
        readings = iter([[({"x": own}, [0, 1, 0, 1])] for own in (first, second, second)])
        return Dataset.from_batches(partial(next, readings), n_rows=4, max_bins=max_bins)

    model = fasttree.DecisionTreeClassifier().fit(build([0, 0, 9, 9], [1, 2, 3, 20]))
    assert model.predict({"x": [1, 2, 3, 20]}).tolist() == [0, 1, 0, 1]
    for convert in (list, partial(pd.Categorical, ordered=True)):
        with pytest.raises(ValueError, match="column 'x' has a new category"):
            build(convert(list("abab")), convert(list("abac")))


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_a_mapped_array(mode, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 30_000)
    table = X[["real", "gappy", "count"]].to_numpy()
    np.save(tmp_path / "X.npy", table)
    mapped = np.load(tmp_path / "X.npy", mmap_mode=mode)
    if mode != "r":
        mapped[:, 0] = table[:, 0] = -table[:, 0]
    found = Dataset(mapped[5:], NUMBER[5:], max_bins=255)
    assert (found._binned.columns is None) == (mode != "c")
    assert_same_bins(found, Dataset(table[5:], max_bins=255))
    np.testing.assert_array_equal(mapped, table)


def test_parquet_files_folders_and_patterns(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 20_000)
    frame = X.assign(label=LABELS).rename(columns={"real": "^.*$"}).set_axis(np.arange(len(X)) ** 2)
    folder = tmp_path / "[parts]"
    folder.mkdir()
    for number, part in enumerate(cut(frame, [0, *range(3000, 40_000, 3000)])):
        part.to_parquet(folder / f"part.{number}.parquet")
    for note in ("_SUCCESS", ".part.0.parquet.crc", "README.txt"):
        (folder / note).write_text("no table")
    frame.to_parquet(tmp_path / "whole.parquet", row_group_size=7000)
    expected = Dataset(frame.drop(columns="label"), LABELS, max_bins=255)
    model = fasttree.DecisionTreeClassifier(max_depth=5)
    listed = [folder / f"part.{number}.parquet" for number in range(15)]
    for paths in (folder, listed, tmp_path / "whole.parquet", str(tmp_path / "*" / "part.*.parquet")):
        found = Dataset.from_parquet(paths, "label", max_bins=255)
        assert_same_bins(found, expected)
        assert_same_tree(model.fit(found).tree_, model.fit(expected).tree_)
    found = Dataset.from_parquet(
        folder, ["count", "flag"], columns=["town", "gappy"], categorical_features=["gappy"]
    )
    assert (found.feature_names, model.fit(found).n_outputs_) == (("town", "gappy"), 2)


def test_parquet_folders_named_for_a_column(tmp_path):
    frame = pl.DataFrame({"year": [2020, 2020, 2021], "size": [1.0, 2.0, 1.0], "label": ["a", "a", "b"]})
    pa.parquet.write_to_dataset(frame.to_arrow(), tmp_path / "kind=x", ["year"])
    (tmp_path / "kind=x" / "_SUCCESS").write_text("done")
    dataset = Dataset.from_parquet(tmp_path / "kind=x", "label")
    assert dataset.feature_names == ("size", "year")
    assert fasttree.DecisionTreeClassifier().fit(dataset).predict(frame).tolist() == ["a", "a", "b"]


def test_bad_parquet(tmp_path):
    X[:9].to_parquet(tmp_path / "a.parquet")
    X[:9].drop(columns="flag").to_parquet(tmp_path / "b.parquet")
    (tmp_path / "text.csv").write_text("a,b\n1,2\n")
    for arguments, error, message in [
        ((tmp_path / "absent", "real"), FileNotFoundError, "absent"),
        ((tmp_path / "a.parquet", "Real"), ValueError, "a.parquet' lacks 'Real'. It has 'real'"),
        ((tmp_path, "real"), ValueError, "b.parquet' lacks 'flag'"),
        ((tmp_path / "a.parquet", list(X)), ValueError, "no columns to learn from"),
        ((tmp_path / "text.csv", "a"), ValueError, "text.csv' cannot be read as Parquet"),
    ]:
        with pytest.raises(error, match=message):
            Dataset.from_parquet(*arguments)
    with pytest.raises(FileNotFoundError):
        Dataset.from_parquet(tmp_path / "a.parquet", save_to=tmp_path / "absent" / "bins")
