"""Calls that between them reach every stage, for tests that make them fail or repeat them."""

import pickle
from functools import partial

import numpy as np

import fasttree
from fasttree import _threads, engine
from fasttree._data.binning import codes
from fasttree._forest import growth
from fasttree._growth import grower
from fasttree._tree import prediction

# They make threads share even a small table.
FINE_TASKS = (
    (_threads, "MIN_CELLS_PER_THREAD", 64),
    (codes, "ROWS_PER_TILE", 64),
    (grower, "MIN_SHARED_CELLS", 256),
    (growth, "MIN_CELLS_PER_TREE", 1),
    (prediction, "ROWS_PER_TASK", 64),
)

N_WORDS = 100
CART, REGRESSOR = fasttree.DecisionTreeClassifier, fasttree.DecisionTreeRegressor
FEW = {"n_estimators": 6, "random_state": 0, "max_samples": 0.1, "bootstrap": True, "oob_score": True}
MODELS = {
    "exact": partial(CART, max_bins=None),
    "binned": partial(CART, max_bins=32, criterion="entropy"),
    "best first": partial(REGRESSOR, max_leaf_nodes=20, max_bins=255),
    "medians": partial(REGRESSOR, criterion="absolute_error", max_depth=3),
    "intervals": partial(CART, numeric_split="interval", class_weight="balanced", max_depth=4),
    "multiway": partial(REGRESSOR, numeric_split="multiway", categorical_split="multiway", max_depth=2),
    "cross-validated": partial(CART, ccp_alpha="cv", ccp_cv=2, random_state=0, max_depth=6),
    "lookahead": partial(CART, lookahead=1, max_leaf_nodes=4),
    "id3": partial(fasttree.ID3Classifier, max_branches=3),
    "c45": fasttree.C45Classifier,
    "forest": partial(fasttree.RandomForestClassifier, **FEW, oob_importance=True),
    "quantile forest": partial(fasttree.RandomForestRegressor, **FEW, quantiles=True, ccp_alpha=1e-4),
    "honest forest": partial(fasttree.RandomForestClassifier, 2, honest=True, max_depth=6, random_state=0),
    "extra classifier": partial(fasttree.ExtraTreesClassifier, 2, max_depth=6, random_state=0),
    "extra regressor": partial(fasttree.ExtraTreesRegressor, 2, max_depth=6, random_state=0),
}


def find_mean(sums):
    return sums[1] / sums[0]


def fall_in_squares(left, right):
    return (find_mean(left) - find_mean(right)) ** 2 * left[0] * right[0] / (left[0] + right[0])


SQUARES = fasttree.Criterion(fall_in_squares, find_mean)


def make_table(n_rows, seed=0):
    """Numbers with gaps, then a column of levels. The target does for classes and for regression."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.standard_normal((n_rows, 5)), rng.integers(0, 7, n_rows)])
    signal = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 5] % 2 + rng.standard_normal(n_rows) / 2
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    return X, np.digitize(signal, [0, 1])


def make_model(name, n_jobs=1):
    return MODELS[name](categorical_features=[5], n_jobs=n_jobs)


def list_uses(model, X, y):
    """By name, what can be asked of this kind of fitted model. NumPy can compare the answers."""
    uses = {
        "predict": lambda model: model.predict(X),
        "apply": lambda model: model.apply(X),
        "explain": lambda model: model.explain(X[:50]).contributions,
        "shap": lambda model: model.explain(X[:50], method="shap").contributions,
        "pickle": lambda model: pickle.loads(pickle.dumps(model)).predict(X[:50]),
    }
    if hasattr(model, "tree_"):
        options = {"ccp_alpha": 1e-7, "validation": (X, y), "max_leaf_nodes": 12, "merge_leaves": True}
        uses["prune"] = lambda model: type(model).prune(model, **options).apply(X[:50])
    if getattr(model, "quantiles", False):
        uses["quantiles"] = lambda model: model.predict_quantiles(X, [0.1, 0.9])
    return uses


def use_engine(X, y, n_jobs=1):
    bins = engine.Bins(fasttree.Dataset(X, max_bins=300, categorical_features=[5]))
    split = engine.best_split(bins, y)
    pairs = np.column_stack([y - 1.0, 1 + X[:, 5]])
    return [
        engine.histogram(bins, y),
        *engine.partition(bins, split.feature, split.goes_left),
        *engine.score_thresholds(bins, y, feature=0),
        engine.grow(bins, y, max_depth=3, n_jobs=n_jobs).value,
        engine.grow(bins, pairs, criterion="newton", l2=1, max_depth=3, n_jobs=n_jobs).value,
        [entry.score for entry in fasttree.rank_features(X, y, categorical_features=[5], n_jobs=n_jobs)],
    ]


def use_sparse(X, y, n_jobs=1):
    """The table beside enough columns of mostly zeros for those to be stored sparse."""
    words = np.zeros((len(X), N_WORDS), np.float32)
    words[np.arange(len(X)), np.arange(len(X)) * 7 % (N_WORDS - 3) + y] = X[:, 0]
    dataset = fasttree.Dataset(np.hstack([X[:, 3:5], words], dtype=np.float32), y)
    assert dataset._binned.sparse is not None
    return [
        CART(max_depth=20, n_jobs=n_jobs).fit(dataset).tree_.feature,
        fasttree.RandomForestRegressor(2, max_depth=6, random_state=0, n_jobs=n_jobs)
        .fit(dataset)
        .feature_importances_,
    ]
