"""Sparse features give the trees that the same columns give as dense ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from mixed_tables import assert_same_tree, storing
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fasttree
from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor, engine
from fasttree._data.binning import bin_table
from fasttree._data.out_of_core.batches import DatasetContents
from fasttree._data.reading.tables import read_table
from fasttree._storage.datasets import describe_dataset, write_file

SPECIAL = [-np.inf, -2.0, -0.0, 0.1, 0.2, 1.0, 1e16, np.inf, np.nan]


def draw_table(rng, n_rows, n_columns):
    """Columns of all densities and kinds of value, and a signal that some of them carry."""
    kinds = [
        lambda: rng.random(n_rows),
        lambda: rng.normal(size=n_rows),
        lambda: np.ones(n_rows),
        lambda: -rng.integers(1, 4, n_rows),
        lambda: np.where(rng.random(n_rows) < 0.3, np.nan, rng.normal(size=n_rows).round(1)),
        lambda: rng.choice(SPECIAL, n_rows),
    ]
    X = np.column_stack([kinds[kind]() for kind in rng.integers(len(kinds), size=n_columns)])
    shares = np.append(0.02, n_rows ** -rng.random(n_columns - 1))
    X[rng.random(X.shape) > shares] = 0
    signal = np.nan_to_num(X, nan=0.7).clip(-2, 2) @ (
        rng.normal(size=n_columns) * (rng.random(n_columns) < 0.4)
    )
    return X.astype(rng.choice([np.float32, np.float64])), signal + rng.normal(
        0, rng.choice([0.01, 1]), n_rows
    )


def draw_fit(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n_rows, n_columns = pick(12, 100, 700, 2000), pick(3, 30, 120)
    X, signal = draw_table(rng, n_rows, n_columns)
    criterion = pick("gini", "gini", "entropy", "gain_ratio", "squared_error", "poisson")
    is_regression, n_classes = criterion in ("squared_error", "poisson"), pick(2, 3, 9, 30)
    y = np.searchsorted(np.quantile(signal, np.sort(rng.random(n_classes - 1))), signal)
    if is_regression:
        y = pick(y + 0.0, np.exp(signal.clip(-9, 9))) if criterion == "poisson" else signal + pick(0, 1e6)
    parameters = {
        "criterion": criterion,
        "max_bins": pick(None, None, 2, 7, 255),
        "min_samples_leaf": pick(1, 1, 1, 4),
        "min_weight_fraction_leaf": pick(0, 0, 0, 0.01),
        "max_leaf_nodes": pick(None, None, 40),
        "max_features": pick(None, None, "sqrt", 0.6),
        "random_state": seed,
        "n_jobs": pick(1, 2),
    }
    if criterion != "gain_ratio" and rng.random() < 0.15:
        y = np.column_stack([y, rng.permutation(y)])
    elif (is_regression or n_classes == 2) and rng.random() < 0.2:
        parameters["monotonic_cst"] = rng.integers(-1, 2, n_columns)
    elif rng.random() < 0.2:
        X[:, 1], parameters["categorical_features"] = rng.integers(6, size=n_rows), [1]
    kind = pick("DecisionTree", "DecisionTree", "RandomForest", "ExtraTrees")
    if kind != "DecisionTree":
        parameters.update(n_estimators=2, count_constant_features=pick(True, False))
        parameters["honest"] = "monotonic_cst" not in parameters and rng.random() < 0.2
    model = getattr(fasttree, kind + ("Regressor" if is_regression else "Classifier"))(**parameters)
    weights = pick(
        None, None, rng.integers(3, size=n_rows) + (np.arange(n_rows) < 6), rng.lognormal(0, 3, n_rows)
    )
    return model, X, y, weights, pick(0.05, 0.3, 0.95), pick(np.array, np.asfortranarray, sparse.csr_array)


def trees_of(model):
    return [member.tree_ for member in getattr(model, "estimators_", [model])]


def assert_same_trees(found, expected):
    for own, other in zip(found, expected, strict=True):
        assert_same_tree(own, other)


@pytest.mark.parametrize("seed", range(100))
def test_trees_are_those_of_dense_columns(seed):
    model, X, y, weights, share, container = draw_fit(seed)
    with storing(None):
        expected = trees_of(model.fit(X, y, weights))
    with storing(share):
        assert_same_trees(trees_of(model.fit(container(X), y, weights)), expected)


@pytest.mark.parametrize("seed", range(8))
def test_short_columns_are_taken_in_when_they_could_win(seed):
    """A large node starts without them. Here a few rare words tell the most, and then nothing does."""
    rng, n_rows = np.random.default_rng(seed), 12_000
    X = rng.random((n_rows, 80)) * (rng.random((n_rows, 80)) < np.geomspace(0.3, 0.0002, 80))
    criterion, n_classes = [("gini", 2), ("entropy", 3), ("entropy", 40), ("squared_error", 50)][seed % 4]
    y = np.where(
        X[:, [20, 70, 75]].any(axis=1), 1, rng.integers(n_classes, size=n_rows) * (rng.random(n_rows) < 0.1)
    )
    weights = None if seed < 4 else rng.lognormal(size=n_rows)
    model = (DecisionTreeRegressor if seed % 4 == 3 else DecisionTreeClassifier)(
        criterion=criterion, max_depth=40
    )
    with storing(None):
        expected = model.fit(X, y, weights).tree_
    with storing(0.1):
        assert_same_tree(model.fit(X, y, weights).tree_, expected)


@pytest.mark.parametrize("seed", range(6))
def test_a_callers_criterion(seed):
    rng = np.random.default_rng(seed)
    X, signal = draw_table(rng, 60, 8)
    y = np.column_stack([np.ones(60), signal * 10.0 ** rng.choice([0, 12 * (seed % 2)], 60, p=[0.97, 0.03])])
    weights = None if seed < 2 else rng.lognormal(0, 8, 60)
    criterion = fasttree.Criterion(
        lambda left, right: left[0] * right[0] * (left[1] / left[0] - right[1] / right[0]) ** 2,
        lambda sums: sums[1] / sums[0],
    )
    model = DecisionTreeRegressor(criterion=criterion)
    with storing(None):
        expected = model.fit(X, y, weights).tree_
    with storing(0.9):
        assert_same_tree(model.fit(X, y, weights).tree_, expected)


@pytest.mark.parametrize("max_bins", [None, 2, 16, 255, 300])
@pytest.mark.parametrize("n_rows", [500, 45_000])
def test_bins_are_those_of_dense_columns(n_rows, max_bins):
    X, _ = draw_table(np.random.default_rng(n_rows), n_rows, 40)
    X[:, 2] = np.where(np.arange(n_rows) % 3, 0, np.arange(n_rows))
    X[3, 2] = np.inf
    with storing(0.5):
        table = bin_table(read_table(X), max_bins, 2)
    assert table.sparse is not None
    found, expected = table.to_dense(), bin_table(read_table(X), max_bins, 2, may_be_sparse=False)
    assert found.coarse_features == expected.coarse_features
    for name in ("bin_offsets", "bin_lowest", "bin_highest", "has_missing"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert_array_equal(found.decode(np.arange(n_rows)).cells, expected.decode(np.arange(n_rows)).cells)


@pytest.fixture(scope="module")
def words():
    """A table that is sparse by the usual rule, with a few dense columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (3000, 300)) * (rng.random((3000, 300)) < np.r_[1, 0.5, 0.3, [0.01] * 297])
    X[rng.integers(3000, size=20), rng.integers(300, size=20)] = np.nan
    y = (np.nansum(X[:, 1:80], axis=1) + rng.normal(0, 0.3, 3000) > 1).astype(int)
    assert Dataset(X)._binned.sparse.dense_features.tolist() == [0, 1]
    return X, y


@pytest.mark.parametrize("max_bins", [None, 255, 8])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(ccp_alpha="cv", max_depth=12),
        DecisionTreeClassifier(numeric_split="interval", max_depth=3),
        DecisionTreeRegressor(criterion="absolute_error", max_depth=2),
        fasttree.ID3Classifier(max_depth=3),
        fasttree.C45Classifier(min_cases=60),
    ],
    ids=repr,
)
def test_a_saved_dataset_serves_every_kind_of_tree(words, model, max_bins, tmp_path):
    (X, y), model = words, clone(model).set_params(max_bins=max_bins)
    with storing(None):
        expected = model.fit(Dataset(X, y, max_bins=max_bins)).tree_
    Dataset(sparse.csr_array(X), y, max_bins=max_bins).save(tmp_path / "bins")
    loaded = Dataset.load(tmp_path / "bins")
    assert loaded._binned.sparse is not None
    assert_same_tree(model.fit(pickle.loads(pickle.dumps(loaded))).tree_, expected)


def test_an_exact_dataset_serves_255_bins(words):
    model = DecisionTreeClassifier(max_bins=255)
    with storing(None):
        expected = model.fit(*words).tree_
    assert_same_tree(model.fit(Dataset(*words)).tree_, expected)


@pytest.mark.parametrize(
    ("max_bins", "wrap"), [(None, lambda X, max_bins: sparse.csr_array(X)), (3, Dataset)]
)
def test_out_of_bag_figures_and_quantiles(words, wrap, max_bins):
    X, y = words
    options = {"oob_score": True, "oob_importance": True, "quantiles": True, "random_state": 0}
    found, expected = (
        fasttree.RandomForestRegressor(20, max_depth=2, max_bins=max_bins, **options) for _ in "ab"
    )
    with storing(None):
        expected.fit(wrap(X, max_bins=max_bins), y)
    found.fit(wrap(X, max_bins=max_bins), y)
    assert_array_equal(found.oob_prediction_, expected.oob_prediction_)
    assert_array_equal(found.oob_importances_, expected.oob_importances_)


@pytest.mark.parametrize("criterion", ["gini", "gain_ratio"])
def test_columns_are_ranked_alike(words, criterion):
    X, y = np.column_stack([words[0], np.zeros(3000)]), words[1]
    with storing(None):
        expected = fasttree.rank_features(X, y, criterion)
    assert fasttree.rank_features(sparse.csc_array(X), y, criterion) == expected


@pytest.mark.parametrize("seed", range(6))
def test_columns_of_every_kind_are_ranked_and_traced_alike(seed):
    rng = np.random.default_rng(seed)
    X, signal = draw_table(rng, 200, 40)
    y, weights = signal > np.median(signal), rng.lognormal(size=200) if seed % 2 else None
    model = DecisionTreeClassifier(criterion="gain_ratio", max_depth=3, max_bins=[None, 255, 4][seed % 3])
    rankings, traces = [], []
    for share in None, 0.95:
        with storing(share):
            rankings.append(fasttree.rank_features(X, y, sample_weight=weights, max_bins=model.max_bins))
            traces.append(str(fasttree.trace_tree(model, X, y, weights)))
    assert rankings[0] == rankings[1]
    assert traces[0] == traces[1]


def test_a_rows_path_does_not_depend_on_the_rows_read_before(words):
    X, model = sparse.csr_array(words[0][:60]), DecisionTreeClassifier(max_depth=20).fit(*words)
    for number, row in enumerate(model.explain(X)):
        assert list(map(str, row.path)) == list(map(str, model.explain(X[[number]])[0].path))


@pytest.mark.parametrize("max_bins", [None, 16])
def test_the_engine(words, max_bins):
    X, y = words
    results = []
    for share in None, 0.1:
        with storing(share):
            bins, leaves = engine.Bins(X, max_bins=max_bins), np.empty(len(y), np.int64)
        tree = engine.grow(bins, y, rows=np.arange(0, len(y), 2), leaves=leaves)
        pairs = np.column_stack([y - 0.4, np.arange(len(y)) % 5 / 4])
        step = engine.grow(bins, pairs, criterion="newton", l2=1, max_depth=20)
        results.append(
            (tree.feature, tree.threshold, leaves, step.threshold, step.value, bins.codes, bins.n_bins)
        )
    for found, expected in zip(*results, strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("max_bins", [None, 16])
def test_sparse_batches_stay_sparse(words, max_bins):
    X, y = words
    batches = [
        (sparse.coo_array(X[:700]), y[:700]),
        (X[700:800], y[700:800]),
        (sparse.csc_array(X[800:]), y[800:]),
    ]
    dataset = Dataset.from_batches(batches, max_bins=max_bins)
    assert dataset._binned.sparse is not None
    with storing(None):
        expected = DecisionTreeClassifier(max_bins=max_bins).fit(X, y).tree_
    assert_same_tree(DecisionTreeClassifier().fit(dataset).tree_, expected)


@pytest.mark.parametrize("max_bins", [None, 16])
@pytest.mark.parametrize("is_sparse", [True, False])
def test_a_source_may_fill_the_same_arrays_again(is_sparse, max_bins):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random(900), rng.integers(200, size=900), np.arange(901)), (900, 200))
    y, matrix, array = rng.integers(2, size=900), X[:300].copy(), np.empty((300, 200))

    def read():
        for start in range(0, 900, 300):
            part = X[start : start + 300]
            matrix.data[:], matrix.indices[:], array[:] = part.data, part.indices, part.toarray()
            yield matrix if is_sparse else array, y[start : start + 300]

    model = DecisionTreeClassifier(max_bins=max_bins)
    expected = model.fit(X, y).tree_
    assert_same_tree(model.fit(Dataset.from_batches(read, max_bins=max_bins)).tree_, expected)


def test_sparse_batches_that_change_places_are_noticed(words):
    parts = [sparse.csr_array(words[0][:1000]), sparse.csr_array(words[0][1000:])]
    with pytest.raises(ValueError, match="changed from one reading to the next"):
        Dataset.from_batches(lambda: parts.reverse() or iter(parts))


def test_a_sparse_frame_is_read_by_its_stored_values(words):
    X, y = words
    dense = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(word=np.where(y, "yes", "no")[::-1], flag=X[:, 5] > 0, x9=X[:, 9] // 1)
    )
    frame = dense.astype(
        dict.fromkeys(dense.columns[2:300], pd.SparseDtype(float, 0)) | {"flag": "Sparse[bool]"}
    )
    assert not isinstance(read_table(frame).cells, list)
    found, expected = (
        DecisionTreeClassifier(categorical_features=["x9"]).fit(own, y) for own in (frame, dense)
    )
    assert found._schema == expected._schema
    assert_same_tree(found.tree_, expected.tree_)
    assert_allclose(found.predict_proba(frame.iloc[:, ::-1]), expected.predict_proba(dense))


@pytest.mark.parametrize("seed", range(40))
def test_a_forged_file_is_refused_or_harmless(words, seed, tmp_path):
    rng = np.random.default_rng(seed)
    dataset = Dataset(words[0][:300], max_bins=[None, 4][seed % 2])
    description, arrays = describe_dataset(DatasetContents(dataset._binned, None, {}, dataset.max_bins))
    forged = [*arrays[:3], description["sparse"]["n_codes"], description["sparse"]["zero_codes"]][seed % 5]
    forged.flat[rng.integers(forged.size)] = rng.choice([0, 1, 2, 299, 300, 2**31 - 1])
    write_file(description, arrays, tmp_path / "bins")
    try:
        loaded = Dataset.load(tmp_path / "bins")
    except ValueError as error:
        assert "is damaged" in str(error)
    else:
        tree = DecisionTreeClassifier().fit(loaded, words[1][:300]).tree_
        assert tree.n_node_samples.min() > 0
