"""Small subtrees grow on bit masks, and must be those that the histograms give, to the bit."""

import numpy as np
import pandas as pd
import pytest

import fasttree
from fasttree._growth import grower

FIELDS = (
    "children_right",
    "feature",
    "threshold",
    "missing_go_to_left",
    "n_node_samples",
    "weighted_n_node_samples",
    "impurity",
    "value",
)
OPTIONS = {
    "max_features": [1, "sqrt", 0.6, None],
    "max_bins": [3, 255, 2000, None],
    "max_depth": [4, 9],
    "min_samples_leaf": [2, 7],
    "min_samples_split": [9],
    "min_weight_fraction_leaf": [0.004],
    "min_impurity_decrease": [1e-3],
    "category_penalty": [0.0, 3.0],
}


def random_column(rng, n):
    """A column, and what it adds to the target."""
    if rng.random() < 0.4:
        n_categories = rng.choice([2, 3, 5, 8, 12, 60, 400])
        codes = (n_categories * rng.random(n) ** 2).astype(int)
        effect = rng.normal(size=n_categories)[codes]
        codes[rng.random(n) < rng.choice([0, 0.2])] = -1
        return pd.Categorical.from_codes(codes, range(n_categories)), effect
    smooth = rng.normal(size=n)
    # The tight clusters share bins, which must then be opened.
    clustered = smooth.round() + rng.normal(size=n) * 1e-3
    values = [smooth, smooth.round(1), clustered, (smooth > 1) * 1.0, np.ones(n)][rng.integers(5)]
    return np.where(rng.random(n) < rng.choice([0, 0, 0.1, 0.7]), np.nan, values), np.sin(3 * values)


def random_case(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([2, 5, 63, 64, 65, 400, 1500])
    columns, effects = zip(*(random_column(rng, n) for _ in range(rng.choice([1, 3, 9, 20]))), strict=True)
    y = sum(effects) + rng.normal(size=n) * rng.choice([0.01, 1])
    params = {
        name: options[rng.integers(len(options))] for name, options in OPTIONS.items() if rng.random() < 0.25
    }
    if rng.random() < 0.5:
        kind, params["criterion"] = "Classifier", str(rng.choice(["gini", "gini", "entropy"]))
        y = np.digitize(y, np.quantile(y, np.sort(rng.random(rng.choice([1, 1, 2, 25])))))
    else:
        kind = "Regressor"
        y = [y, y.round(), y + 1e9, np.exp(8 * y).clip(max=1e100), y * 1e-100][rng.integers(5)]
    if rng.random() < 0.7:
        params |= {"n_estimators": 2, "count_constant_features": bool(rng.integers(2))}
        params["bootstrap"] = bool(rng.random() < 0.7)
    name = (
        rng.choice(["RandomForest", "ExtraTrees"], p=[0.7, 0.3])
        if "n_estimators" in params
        else "DecisionTree"
    )
    model = getattr(fasttree, name + kind)(random_state=seed, n_jobs=1, **params)
    return model, pd.DataFrame(dict(enumerate(columns))).add_prefix("x"), y


def describe(model, X, y):
    model.fit(X, y)
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    # Shuffled columns take categories to nodes that never saw them.
    shuffled = X.apply(lambda column: column.sample(frac=1, random_state=len(column.unique())).array)
    return [getattr(tree, field) for tree in trees for field in FIELDS], model.apply(shuffled)


@pytest.mark.parametrize("first_seed", range(0, 240, 40))
def test_masks_give_the_trees_that_histograms_do(first_seed, isa, monkeypatch):
    for seed in range(first_seed, first_seed + 40):
        case = random_case(seed)
        found = describe(*case)
        with monkeypatch.context() as patch:
            patch.setattr(grower, "SEARCH_METHOD", "histogram")
            np.testing.assert_equal(found, describe(*case), f"seed {seed}")


@pytest.mark.parametrize("seed", [0, 1, 10])
def test_categories_of_equal_means_divide_alike_wherever_masks_take_over(seed, monkeypatch):
    """Rounding orders them. Threads hand a wide table's nodes to the masks later than one thread does."""
    rng = np.random.default_rng(seed)
    X, codes = np.ones((600, 500)), rng.integers(0, 200, 600)
    X[:, 0], y = codes, (rng.normal(size=200)[codes] + rng.normal(size=600)).round() * 0.1

    def leaves(n_jobs):
        return fasttree.DecisionTreeRegressor(categorical_features=[0], n_jobs=n_jobs).fit(X, y).apply(X)

    alone = leaves(1)
    np.testing.assert_array_equal(leaves(2), alone)
    monkeypatch.setattr(grower, "SEARCH_METHOD", "histogram")
    np.testing.assert_array_equal(leaves(1), alone)
