"""A saved Dataset. tests/data/test_batches.py fits every kind of tree on one."""

import copy
import datetime as dt
import os
import pickle
import shutil
import struct
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixed_tables import assert_same_tree, make_table

import fasttree
from fasttree import Dataset, engine
from fasttree._data.out_of_core.batches import DatasetContents
from fasttree._storage import datasets

X, LABELS, NUMBER = make_table(700)
KEPT = Path(__file__).with_name("dataset-1.bins")


@pytest.fixture(scope="module")
def content():
    return KEPT.read_bytes()


@pytest.fixture
def mapped(monkeypatch):
    monkeypatch.setattr(datasets, "MAX_COPIED_BYTES", 0)


def reseal(content):
    return bytes(content[:-4]) + struct.pack("<I", zlib.crc32(content[:-4]))


def test_the_first_version_still_opens():
    """It holds 300 rows. Row i has i in `step`, i % 3 in `rest`, and is "big" from 100 on."""
    dataset = Dataset.load(KEPT)
    assert (dataset.shape, dataset.feature_names) == ((300, 4), ("step", "rest", "name", "half"))
    model = fasttree.DecisionTreeClassifier().fit(dataset)
    assert (model.tree_.threshold[0], model.tree_.n_node_samples.tolist()) == (99.5, [300, 100, 200])
    assert model.classes_.tolist() == ["big", "small"]


def test_the_codes_are_mapped_and_the_file_can_be_replaced(tmp_path, mapped):
    Dataset(X, NUMBER, max_bins=99).save(tmp_path / "bins")
    dataset, model = Dataset.load(str(tmp_path / "bins")), fasttree.DecisionTreeRegressor()
    base = dataset._binned.narrow
    while isinstance(base, np.ndarray):
        base = base.base
    assert type(base.obj).__name__ == "mmap"
    dataset.save(tmp_path / "bins")
    assert_same_tree(model.fit(dataset).tree_, model.fit(Dataset.load(tmp_path / "bins")).tree_)


@pytest.mark.parametrize(
    "y",
    [
        np.array([3, 1, 3], np.uint8),
        [True, False, True],
        [10**30, 1, 10**30],
        [dt.date(2020, 1, 2), dt.date(1999, 1, 1), dt.date(2020, 1, 2)],
        pd.Series([5, 6, 5], dtype="Int64"),
        pd.Series(["长", "=1", "长"], dtype="category"),
    ],
)
def test_labels(y, tmp_path):
    Dataset([[0], [1], [2]], y).save(tmp_path / "bins")
    found = fasttree.DecisionTreeClassifier().fit(Dataset.load(tmp_path / "bins")).predict([[0], [1], [2]])
    np.testing.assert_array_equal(
        found, fasttree.DecisionTreeClassifier().fit([[0], [1], [2]], y).predict([[0], [1], [2]])
    )


def test_without_y_and_with_gaps_in_it(tmp_path):
    for y, message in [(None, "requires y"), (pd.Series([1, None], dtype="Int8"), "1 missing")]:
        Dataset([[0], [1]], y).save(tmp_path / "bins")
        dataset = Dataset.load(tmp_path / "bins")
        with pytest.raises(ValueError, match=message):
            fasttree.DecisionTreeRegressor().fit(dataset)
        assert fasttree.DecisionTreeRegressor().fit(dataset, [4, 6]).predict([[1]]) == 6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "not a saved Dataset"),
        (lambda content: b"a,b\n" * 99, "not a saved Dataset"),
        (lambda content: content[:-1], "should have"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: content[:8] + b"\3" + content[9:], "later release"),
        (lambda content: reseal(content.replace(b'"n_rows": 300', b'"n_rows": 999')), "larger than the file"),
    ],
)
def test_damage_is_named(damage, message, content, tmp_path):
    (tmp_path / "bins").write_bytes(damage(content))
    with pytest.raises(ValueError, match=message):
        Dataset.load(tmp_path / "bins")


@pytest.mark.parametrize("value", [151.0, -1.0, np.nan])
def test_values_must_agree_with_their_codes(value, tmp_path):
    Dataset(np.arange(1000.0)[:, None] + 0.5).save(tmp_path / "bins")
    head, _, tail = (tmp_path / "bins").read_bytes().rpartition(struct.pack("<d", 700.5))
    (tmp_path / "bins").write_bytes(reseal(head + struct.pack("<d", value) + tail))
    with pytest.raises(ValueError, match="column 0 has a value outside its bin"):
        Dataset.load(tmp_path / "bins")


def test_the_last_bin_may_not_end_below_its_start(tmp_path):
    description, arrays = datasets.describe_dataset(
        DatasetContents(Dataset([[0], [2], [4]])._binned, None, {}, None)
    )
    datasets.write_file(description | {"highest": np.array([0.0, 2, 1])}, arrays, tmp_path / "bins")
    with pytest.raises(ValueError, match="bins of column 0 are out of order"):
        Dataset.load(tmp_path / "bins")


def test_a_column_without_categories_may_have_only_missing_values(tmp_path):
    dataset = Dataset([[None], [None]], categorical_features=[0])
    dataset.save(tmp_path / "bins")
    assert Dataset.load(tmp_path / "bins").shape == (2, 1)
    description, (narrow, *others) = datasets.describe_dataset(
        DatasetContents(dataset._binned, None, {}, None)
    )
    datasets.write_file(description, [np.zeros_like(narrow), *others], tmp_path / "bins")
    with pytest.raises(ValueError, match="column 0 has a code beyond its bins"):
        Dataset.load(tmp_path / "bins")


def test_values_that_the_sample_missed_are_inside_their_bins(tmp_path):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((70_000, 4))
    table[:, 1], table[:, 2] = table[:, 1].clip(-1, 1), rng.integers(250, size=len(table))
    table[rng.integers(len(table), size=40)] = rng.choice([np.nan, np.inf, -np.inf, -0.0, 9e9], (40, 4))
    table[:30, 2] = rng.random(30)
    Dataset(table).save(tmp_path / "bins")
    y, model = rng.random(len(table)), fasttree.DecisionTreeRegressor(max_depth=3)
    assert_same_tree(model.fit(Dataset.load(tmp_path / "bins"), y).tree_, model.fit(table, y).tree_)


USES = {
    "tree": lambda data, _: fasttree.DecisionTreeRegressor().fit(data),
    "forest": lambda data, _: fasttree.RandomForestRegressor(2).fit(data),
    "ranking": lambda data, _: fasttree.rank_features(data, criterion="squared_error"),
    "copy": lambda data, _: fasttree.DecisionTreeRegressor().fit(copy.copy(data)),
    "pickle": lambda data, _: pickle.dumps(data),
    "save": lambda data, _: data.save(os.devnull),
    "new bins": lambda data, _: engine.Bins(data),
    "engine": lambda data, _: engine.grow(data, NUMBER, criterion="squared_error"),
    "earlier bins": lambda _, bins: engine.grow(bins, NUMBER, criterion="squared_error"),
    "codes": lambda _, bins: bins.codes,
    "pickled bins": lambda _, bins: pickle.dumps(bins),
}
posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows does not let a mapped file change")


@posix_only
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("n_rows", [3, len(X)])
def test_a_file_that_is_written_over_raises(use, n_rows, tmp_path, mapped):
    Dataset(X, NUMBER).save(path := tmp_path / "bins")
    Dataset(X[:n_rows], -NUMBER[:n_rows]).save(tmp_path / "other")
    os.utime(tmp_path / "other", ns=(0, path.stat().st_mtime_ns))
    dataset = Dataset.load(path)
    USES[use](dataset, engine.Bins(dataset))
    bins = engine.Bins(dataset)
    shutil.copy2(tmp_path / "other", path)
    with pytest.raises(ValueError, match="bins' was overwritten"):
        USES[use](dataset, bins)


class Interfering:
    """Weights whose reading, which comes after a fit has begun, sets off a call."""

    def __init__(self, call):
        self.call = call

    def __array__(self, dtype=None, copy=None):
        self.call()
        return np.ones(len(X))


@pytest.mark.parametrize("make", [fasttree.DecisionTreeRegressor, partial(fasttree.RandomForestRegressor, 2)])
def test_a_small_file_may_be_emptied_during_a_fit(make, tmp_path):
    Dataset(X, NUMBER).save(path := tmp_path / "bins")
    found = make(random_state=0).fit(Dataset.load(path), None, Interfering(lambda: path.write_bytes(b"")))
    expected = make(random_state=0).fit(X, NUMBER, np.ones(len(X)))
    np.testing.assert_array_equal(found.predict(X), expected.predict(X))


def change_the_end(path):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(12), path.stat().st_size - 12)


@posix_only
@pytest.mark.parametrize("make", [fasttree.DecisionTreeRegressor, partial(fasttree.RandomForestRegressor, 2)])
def test_no_model_comes_of_a_mapped_file_that_changes_during_the_fit(make, tmp_path, mapped):
    Dataset(X, NUMBER).save(path := tmp_path / "bins")
    with pytest.raises(ValueError, match="was overwritten"):
        (model := make()).fit(Dataset.load(path), None, Interfering(partial(change_the_end, path)))
    assert not hasattr(model, "n_features_in_")


@posix_only
@pytest.mark.parametrize(
    "search",
    [
        fasttree.DecisionTreeRegressor().cost_complexity_pruning_path,
        partial(fasttree.rank_features, criterion="squared_error"),
        partial(fasttree.trace_tree, fasttree.DecisionTreeRegressor(max_depth=2)),
    ],
)
def test_nor_does_any_other_result(search, tmp_path, mapped):
    Dataset(X, NUMBER).save(path := tmp_path / "bins")
    with pytest.raises(ValueError, match="was overwritten"):
        search(Dataset.load(path), NUMBER, sample_weight=Interfering(partial(change_the_end, path)))


@posix_only
def test_only_a_change_of_content_counts(tmp_path, mapped):
    Dataset(X, NUMBER).save(path := tmp_path / "bins")
    dataset, model = Dataset.load(path), fasttree.DecisionTreeRegressor()
    expected = model.fit(dataset).tree_
    path.write_bytes(path.read_bytes())
    assert_same_tree(model.fit(dataset).tree_, expected)
    with path.open("r+b") as file:
        path.unlink()
        assert_same_tree(model.fit(dataset).tree_, expected)
        os.pwrite(file.fileno(), b"\xff" * 64, os.fstat(file.fileno()).st_size // 2)
        os.utime(file.fileno(), (0, 0))
    with pytest.raises(ValueError, match="was overwritten"):
        model.fit(dataset)


@posix_only
def test_models_and_deep_copies_outlast_the_file(tmp_path, mapped):
    Dataset(X, NUMBER).save(path := tmp_path / "bins")
    dataset = Dataset.load(path)
    forest = fasttree.RandomForestRegressor(20, quantiles=True, random_state=0).fit(dataset)
    twin, pickled = copy.deepcopy(dataset), pickle.dumps(forest)
    path.write_bytes(bytes(path.stat().st_size))
    assert pickle.dumps(forest) == pickled
    assert pickle.dumps(forest.fit(twin)) == pickled


def test_a_mapped_array_is_not_replaced_by_its_bins(tmp_path):
    np.save(path := tmp_path / "X.npy", np.eye(4))
    mapped, before = np.load(path, mmap_mode="r"), path.read_bytes()
    with pytest.raises(ValueError, match="is also an input"):
        Dataset(np.asarray(mapped)[1:]).save(path)
    with pytest.raises(ValueError, match="is also an input"):
        Dataset.from_batches([(mapped[:2], [0, 1]), (mapped[2:], [0, 1])], save_to=path)
    assert path.read_bytes() == before
