import datetime
import math
import pickle

import numpy as np
import polars as pl
import pytest
from oracle import as_target, candidate_sides, costs, draw_weights, gains_of, mixed_table
from scipy.sparse import csr_matrix
from scipy.stats import entropy

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor, rank_features
from fasttree._growth import grower

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio")


def rows_of(branch, x):
    """The documented rule."""
    if branch.upper is None:
        known = np.isin(x, branch.levels)
    elif branch.lower < branch.upper:
        known = (branch.lower < x) & (x <= branch.upper)
    else:
        known = (x > branch.lower) | (x <= branch.upper)
    return known | (np.isnan(x) & branch.takes_missing)


def score_of(sides, y, w, criterion):
    base = "entropy" if criterion == "gain_ratio" else criterion
    gain = (costs(np.ones((1, len(y)), bool), y, w, base)[0] - costs(sides, y, w, base).sum()) / w.sum()
    return gain / entropy(sides @ w, base=2) if criterion == "gain_ratio" else gain


def draw_problem(criterion, weights, n_rows=300):
    rng = np.random.default_rng(3)
    X, signal = mixed_table(rng, n_rows, 10, 3, missing=0.05)
    y = as_target(rng, signal, "entropy" if criterion == "gain_ratio" else criterion, n_classes=3)
    return X, y, draw_weights(rng, n_rows, weights)


def test_watermelons(shared_data):
    melons = pl.read_csv(shared_data / "wild" / "watermelon_3.csv")
    ranking = rank_features(melons.drop("编号", "好瓜"), melons["好瓜"], criterion="entropy")
    assert [(entry.feature, round(entry.score, 3), entry.split.threshold) for entry in ranking] == [
        ("纹理", 0.381, None),
        ("含糖率", 0.349, 0.126),
        ("脐部", 0.289, None),
        ("密度", 0.262, 0.3815),
        ("根蒂", 0.143, None),
        ("敲声", 0.141, None),
        ("色泽", 0.108, None),
        ("触感", 0.006, None),
    ]


@pytest.mark.parametrize("weights", ["none", "real"])
@pytest.mark.parametrize("shape", ["subset", "one_vs_rest"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson", "absolute_error"])
def test_each_score_is_the_best_of_its_column(criterion, shape, weights):
    X, y, w = draw_problem(criterion, weights)
    ranking = rank_features(
        X, y, criterion, sample_weight=w, categorical_features=[10, 11, 12], categorical_split=shape
    )
    w = np.ones(len(y)) if w is None else w
    assert sorted(entry.feature for entry in ranking) == list(range(13))
    assert (np.diff([entry.score for entry in ranking]) <= 0).all()
    for entry in ranking:
        is_numeric = entry.feature < 10
        if is_numeric or (criterion, shape) != ("absolute_error", "subset"):  # That one is a heuristic.
            sides = candidate_sides(X[:, entry.feature], "threshold" if is_numeric else shape)
            assert entry.score == pytest.approx(gains_of(sides, y, w, criterion).max() / w.sum(), abs=1e-10)


@pytest.mark.parametrize("max_bins", [None, 16])
@pytest.mark.parametrize("weights", ["none", "real"])
@pytest.mark.parametrize(
    ("numeric", "categorical"),
    [
        ("threshold", "subset"),
        ("interval", "one_vs_rest"),
        ("equal_width", "multiway"),
        ("multiway", "multiway"),
    ],
)
@pytest.mark.parametrize("criterion", [*CLASS_CRITERIA, "squared_error"])
def test_each_split_earns_its_score_and_the_first_is_the_root(
    criterion, numeric, categorical, weights, max_bins
):
    X, y, w = draw_problem(criterion, weights)
    parameters = {
        "criterion": criterion,
        "numeric_split": numeric,
        "categorical_split": categorical,
        "categorical_features": [10, 11, 12],
        "min_samples_leaf": 3,
        "max_bins": max_bins,
    }
    ranking = rank_features(X, y, sample_weight=w, **parameters)
    for entry in filter(lambda entry: entry.split, ranking):
        sides = np.array([rows_of(branch, X[:, entry.feature]) for branch in entry.split.branches])
        assert (sides.sum(axis=0) == 1).all()
        assert sides.sum(axis=1).tolist() == [branch.n_rows for branch in entry.split.branches]
        assert entry.score == pytest.approx(
            score_of(sides, y, np.ones(len(y)) if w is None else w, criterion)
        )

    estimator = DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor
    tree = estimator(max_depth=1, **parameters).fit(X, y, w).tree_
    assert ranking[0].feature == tree.feature[0]
    assert [branch.n_rows for branch in ranking[0].split.branches] == tree.n_node_samples[1:].tolist()


def test_splits_in_words():
    X = pl.DataFrame(
        {
            "constant": [1] * 6,
            "city": ["Oslo", "Rome", "Lima", "Oslo", "Lima", "Lima"],
            "empty": pl.Series([None] * 6, dtype=pl.Float64),
            "size": [1, 2, None, 3, 9, 9],
            "known": [7, 7, None, 7, None, None],
            "day": [datetime.date(2024, 1, day) for day in (1, 2, 8, 4, 6, 7)],
        }
    )
    ranking = rank_features(X, [0, 0, 1, 0, 1, 1], categorical_split="subset")
    assert [(entry.feature, entry.score, str(entry.split)) for entry in ranking] == [
        ("city", 0.5, "city == 'Lima' | city in {'Oslo', 'Rome'}"),
        ("size", 0.5, "size <= 6 | size > 6 or is missing"),
        ("known", 0.5, "known is not missing | known is missing"),
        ("day", 0.5, "day <= 2024-01-05 | day > 2024-01-05"),
        ("constant", 0, "None"),
        ("empty", 0, "None"),
    ]
    assert [entry.split.threshold for entry in ranking[:3]] == [None, 6, math.inf]
    assert pickle.loads(pickle.dumps(ranking)) == ranking


def test_three_bands_have_two_thresholds():
    x = np.arange(90.0)
    (entry,) = rank_features(x[:, None], x // 30, "entropy", numeric_split="multiway")
    assert (entry.split.thresholds, entry.split.threshold) == ((29.5, 59.5), None)
    assert entry.score == pytest.approx(np.log2(3))


def test_a_useless_split_comes_before_a_constant_column():
    ranking = rank_features([[5, 0], [5, 0], [5, 1], [5, 1]], [0, 1, 0, 1])
    assert [(entry.feature, entry.score, entry.split is None) for entry in ranking] == [
        (1, 0, False),
        (0, 0, True),
    ]


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_one_target_value_leaves_nothing_to_split(criterion):
    ranking = rank_features([[1, 2], [3, 4]], [1, 1], criterion)
    assert [(entry.feature, entry.score, entry.split) for entry in ranking] == [(0, 0, None), (1, 0, None)]


def test_scores_that_differ_by_rounding_keep_the_columns_order():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x, y = rng.integers(0, 6, 50), rng.integers(0, 3, 50)
        X = np.column_stack([rng.permutation(6)[x] for _ in range(5)])
        ranking = rank_features(X, y, "entropy", categorical_features=range(5))
        assert [entry.feature for entry in ranking] == [0, 1, 2, 3, 4]


def test_every_way_in_gives_the_same_ranking(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 1000)) * (rng.random((600, 1000)) < 0.6)
    y = X[:, 777] > 0.3
    ranking = rank_features(X, y, n_jobs=1)
    assert (ranking[0].feature, len(ranking)) == (777, 1000)
    assert rank_features(Dataset(X, y), n_jobs=2) == ranking
    assert rank_features(csr_matrix(X), y) == ranking
    monkeypatch.setattr(grower, "MAX_SCORER_BYTES", 0)
    assert rank_features(X, y) == ranking


def test_rows_without_weight_are_left_out():
    X, y = np.array([[1.0], [2], [8], [9]]), [0, 0, 1, 1]
    for table in (X, Dataset(X)):
        assert rank_features(table, y, sample_weight=[1, 1, 0, 1])[0].split.threshold == 5.5


def test_several_outputs_are_averaged():
    assert rank_features([[0], [1]], [[0, 0], [1, 0]], "entropy")[0].score == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("y", "parameters", "message"),
    [
        ([0, 1], {"criterion": "mse"}, "criterion must be one of .*gini.*squared_error"),
        ([0.5, 1], {}, "give criterion='squared_error'"),
        ([0, 1], {"categorical_split": "all"}, "categorical_split must be"),
        ([0, 1, 1], {}, "y has 3 values"),
        (None, {}, "requires y"),
    ],
)
def test_wrong_input(y, parameters, message):
    with pytest.raises(ValueError, match=message):
        rank_features([[0], [1]], y, **parameters)
