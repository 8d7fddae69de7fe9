"""A table of every kind of column, a model of every kind, and a comparison of all that two models hold."""

import dataclasses
import datetime as dt
import pickle
from ctypes import CFUNCTYPE, POINTER, c_double, c_int, c_int64, c_void_p
from functools import cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import fasttree
from fasttree import engine
from fasttree._estimators.members import Members
from fasttree._estimators.model import BaseModel
from fasttree._forest.forest import Forest

DOUBLES = POINTER(c_double)
N_WIDE_COLUMNS = 10_050  # Above 10,000, a file lists only the columns that stand out.


def make_table(n_rows, seed):
    """Kept files were fitted on this, and RandomState draws the same in every NumPy. Do not change it."""
    draw = np.random.RandomState(seed)
    days = pd.to_timedelta(draw.randint(0, 900, n_rows), "D")
    X = pd.DataFrame(
        {
            "size": np.where(draw.rand(n_rows) < 0.15, np.nan, draw.randint(-400, 400, n_rows) / 8),
            "colour": draw.choice(np.array(["red", "it's", "青", "", "grey", None], object), n_rows),
            "grade": pd.Categorical.from_codes(draw.randint(-1, 3, n_rows), [30, 10, 20, 40]),
            "open": draw.rand(n_rows) < 0.5,
            "day": [dt.date(2020, 1, 1) + day for day in days.to_pytimedelta()],
            "at": pd.Timestamp("2021-03-04 05:06", tz="Asia/Tokyo") + days[::-1],
            "wait": pd.to_timedelta(draw.randint(-50, 500, n_rows), "s"),
        }
    )
    signal = X["size"].fillna(20) / 25 + 2 * X["colour"].isin(["red", "青"]) + (X["grade"] == 10) + X["open"]
    return X, (signal + days.days / 300 + draw.randint(-8, 8, n_rows) / 8).to_numpy(float)


def make_sparse_table(n_rows, n_columns, seed):
    """Column 0 is dense, and the others that have a value lie far apart. Do not change it."""
    draw, X = np.random.RandomState(seed), np.zeros((n_rows, n_columns), np.float32)
    X[np.arange(n_rows), draw.randint(0, 8, n_rows) * (n_columns // 8) + 1] = draw.randint(-9, 30, n_rows) / 4
    X[::11, -1], X[:, 0] = np.nan, draw.randint(0, 5, n_rows)
    return csr_array(X), np.nan_to_num(X, nan=3).sum(axis=1, dtype=float)


@CFUNCTYPE(c_double, DOUBLES, DOUBLES, c_int64, c_void_p)
def part_means(left, right, n_sums, context):
    return (left[1] / left[0] - right[1] / right[0]) ** 2 * left[0] * right[0] / (left[0] + right[0])


@CFUNCTYPE(c_int, DOUBLES, c_int64, DOUBLES, c_void_p)
def find_mean_and_weight(sums, n_sums, out, context):
    out[0], out[1] = sums[1] / sums[0], sums[0]
    return 0


def fit_own_criterion(model, X, y):
    """As it is once it has lost its functions."""
    model.set_params(criterion=fasttree.Criterion(part_means, find_mean_and_weight, n_outputs=2), max_depth=3)
    return pickle.loads(pickle.dumps(model.fit(X, np.column_stack([np.ones(len(y)), y]))))


@cache
def fit_wide_model():
    options = {"max_depth": 2, "max_features": None, "max_samples": 0.4, "random_state": 0}
    forest = fasttree.RandomForestRegressor(16, oob_importance=True, **options)
    return forest.fit(*make_sparse_table(120, N_WIDE_COLUMNS, 0))


@cache
def fit_models(n_rows=120):
    """By name. Between them they use every field of the format. They are shared: change only a copy."""
    X, y = make_table(n_rows, 0)
    two, three = y > 3, np.array(["low", "mid", "top"])[np.digitize(y, [2, 4])]
    weights = np.random.RandomState(1).randint(0, 9, n_rows) / 4
    few = {"n_estimators": 3, "random_state": 0}
    bagged = {"n_estimators": 16, "max_depth": 2, "max_samples": 0.4, "random_state": 0, "oob_score": True}
    cart, regressor = fasttree.DecisionTreeClassifier, fasttree.DecisionTreeRegressor

    warm = fasttree.RandomForestClassifier(2, warm_start=True, random_state=np.random.RandomState(3)).fit(
        X, two
    )
    warm.set_params(n_estimators=4, criterion="entropy", numeric_split="interval", max_depth=3).fit(X, two)
    read = cart(class_weight={"low": 2.5}, random_state=np.random.default_rng(5)).fit(X, three)
    read._file_reading = {"target": "y", "columns": [{"name": "size", "decimal": ","}]}
    typed = X.assign(size=X["size"].map(str), grade=X["grade"].cat.as_ordered(), wait=None)
    costs, matrix = {("top", "low"): 9, ("low", "low"): -0.5}, np.array([[0, 1, 2], [3, 0, 1], [7, 1, 0]])
    coded = cart(categorical_features=["size", "at"], category_penalty=0, max_depth=3)
    pairs = np.column_stack([y - 3, weights + 0.5])
    return {
        "cart": read,
        "cart_costs": cart(costs=costs, lookahead=1, max_leaf_nodes=6).fit(X, three),
        "cart_zones": coded.fit(X.astype({"size": np.float32}), two),
        "c45_costs": fasttree.C45Classifier(costs=matrix, min_gap=0.5).fit(X, three),
        "own_criterion": fit_own_criterion(regressor(), X, y),
        "newton": engine.grow(engine.Bins(X), pairs, criterion="newton", l2=2, max_depth=3).to_estimator(),
        "forest_honest": fasttree.RandomForestClassifier(**bagged, honest=0.4, costs=matrix).fit(X, three),
        "forest_own_criterion": fit_own_criterion(fasttree.RandomForestRegressor(**few, honest=True), X, y),
        "cart_traits": cart().fit(typed, three),
        "cart_cv": cart(ccp_alpha="cv", ccp_cv=3, categorical_split="one_vs_rest").fit(X, two, weights),
        "cart_leaf": cart().fit(X, np.full(n_rows, 7, np.int8)),
        "cart_outputs": cart(numeric_split="interval").fit(X, pd.DataFrame({"a": two, "b": three})),
        "regressor": regressor(numeric_split="multiway", categorical_split="multiway", max_depth=3).fit(X, y),
        "regressor_pruned": regressor().fit(X, np.column_stack([y, -y])).prune(max_leaf_nodes=9),
        "id3": fasttree.ID3Classifier(max_branches=3).fit(X, three),
        "c45": fasttree.C45Classifier().fit(X, pd.Categorical(three, ["top", "none", "low", "mid"])),
        "forest": fasttree.RandomForestClassifier(**bagged, oob_importance=True).fit(X, three),
        "forest_balanced": fasttree.RandomForestClassifier(**few, class_weight="balanced").fit(X, y > 6),
        "forest_warm": warm,
        "forest_monotonic": fasttree.RandomForestClassifier(**few, monotonic_cst={"size": 1}).fit(X, two),
        "forest_quantiles": fasttree.RandomForestRegressor(**bagged, quantiles=True).fit(X, y, weights),
        "forest_poisson": fasttree.RandomForestRegressor(**few, criterion="poisson", max_depth=4).fit(
            X, abs(y)
        ),
        "forest_member": fasttree.RandomForestRegressor(**few, max_depth=4).fit(X, y).estimators_[1],
        "extra_outputs": fasttree.ExtraTreesClassifier(**few, criterion="entropy", max_depth=4).fit(
            X, np.column_stack([two, np.digitize(y, [2, 4])])
        ),
        "extra_medians": fasttree.ExtraTreesRegressor(**few, criterion="absolute_error", max_depth=4).fit(
            X, y
        ),
    }


def make_datasets():
    """By name. Between them they use every field of a Dataset's file."""
    X, y = make_table(300, 0)
    X = X.assign(shop=[f"no. {row % 270}" for row in range(300)], size=X["size"].map(str), wait=None)
    X = X.assign(rank=X["grade"].cat.as_ordered(), share=np.arange(300) / 7)
    labels = pd.Categorical(
        np.array(["low", "mid", "top"])[np.digitize(y, [2, 4])], ["top", "none", "low", "mid"]
    )
    words, counts = make_sparse_table(200, 160, 0)
    return {
        "exact": fasttree.Dataset(X, labels),
        "narrow": fasttree.Dataset(X, labels, max_bins=16),
        "wide": fasttree.Dataset(X, y, max_bins=400),
        "sparse": fasttree.Dataset(words, counts > 4),
        "sparse_binned": fasttree.Dataset(words.astype(float), counts > 4, max_bins=4),
    }


def make_new_rows():
    """With levels that training lacked, and a row in which all is missing that can be. Do not change it."""
    X = make_table(40, 1)[0]
    X.loc[::7, "colour"], X.loc[::5, "grade"] = "unseen", 40
    X.loc[3, X.columns.drop("open")] = None
    return X


def get_saved_models():
    return fit_models() | {"wide": fit_wide_model()}


def make_rows_for(model):
    is_wide = model.n_features_in_ == N_WIDE_COLUMNS
    return make_sparse_table(40, N_WIDE_COLUMNS, 1)[0] if is_wide else make_new_rows()


def collect_answers(model, X):
    """What the public methods say, as arrays that need no pickle."""
    predicted = model.predict(X)
    found = {
        "predict": predicted.astype(str) if predicted.dtype.kind == "O" else predicted,
        "apply": model.apply(X),
        "importances": model.feature_importances_,
    }
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X)
        found["shares"] = np.hstack(shares) if isinstance(shares, list) else shares
    if getattr(model, "_leaf_targets", None) is not None:
        found["quantiles"] = model.predict_quantiles(X, [0.1, 0.5, 0.9])
    return found


def assert_same(found, expected, where="model"):
    """In type and in every bit, private attributes included."""
    assert type(found) is type(expected), where
    if isinstance(expected, BaseModel):
        for model in (found, expected):
            getattr(model, "estimators_", None)  # Asking for them gives them the forest's costs.
        assert_same(dict(sorted(vars(found).items())), dict(sorted(vars(expected).items())), where)
    elif isinstance(expected, Members):
        assert_same(list(found), list(expected), where)
    elif isinstance(expected, Forest):
        assert_same(found.importances, expected.importances, where)
        assert [tree.depth for tree in found.members] == [tree.depth for tree in expected.members], where
    elif isinstance(expected, np.random.RandomState):
        assert_same(found.get_state(legacy=False), expected.get_state(legacy=False), where)
    elif isinstance(expected, np.random.Generator):
        assert_same(found.bit_generator.state, expected.bit_generator.state, where)
    elif dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name), f"{where}.{field.name}")
    elif isinstance(expected, dict):
        assert_same(list(found), list(expected), where)
        for key, value in expected.items():
            assert_same(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), where
        for number, value in enumerate(expected):
            assert_same(found[number], value, f"{where}[{number}]")
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, where, strict=True)
        if expected.dtype.kind == "f":
            assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0])), where
    else:
        assert found == expected or (found != found and expected != expected), where
