"""What a forest keeps of its trees, held against single trees that are grown on the same rows."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.special
import sklearn
from oracle import as_classes, leaves_of, mixed_table

from fasttree import Dataset, ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor

CASES = [
    (2, 1, {}),
    (5, 1, {"criterion": "entropy", "max_depth": 5}),
    (3, 1, {"criterion": "gain_ratio", "min_samples_leaf": 5}),
    (3, 2, {"max_depth": 6}),
    (3, 2, {"criterion": "entropy", "max_leaf_nodes": 20}),
    (3, 1, {"categorical_split": "multiway", "numeric_split": "interval", "max_depth": 4}),
    (2, 1, {"numeric_split": "equal_width", "categorical_split": "one_vs_rest", "max_depth": 4}),
    (2, 1, {"monotonic_cst": [1, -1, 0, 0, 0, 0, 0]}),
    (0, 1, {"max_bins": None}),
    (0, 2, {"min_samples_leaf": 4}),
    (0, 1, {"criterion": "poisson", "max_depth": 6}),
    (0, 1, {"criterion": "absolute_error", "max_depth": 4}),
    (0, 1, {"ccp_alpha": 0.01}),
]


def fit_case(n_classes, n_outputs, settings):
    X, y = mixed_table(np.random.default_rng(0), 1200, 4, 3, missing=0.1, max_levels=600)
    outputs = [as_classes(own, n_classes) if n_classes else np.abs(own) for own in (y, y**2)[:n_outputs]]
    y = outputs[0] if n_outputs == 1 else np.column_stack(outputs)
    make = RandomForestClassifier if n_classes else RandomForestRegressor
    return make(3, categorical_features=[4, 5, 6], random_state=0, **settings).fit(X, y), X, y


def answers(model, X):
    return np.array(getattr(model, "predict_proba", model.predict)(X))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_rebuilt_trees_describe_their_rows(case):
    """Each node's figures are worked out afresh from the drawn rows that pass through it."""
    model, X, y = fit_case(*case)
    tree, counts = model[1], np.bincount(model.estimators_samples_[1], minlength=len(X))
    weights = tree.decision_path(X).toarray().T * counts
    shares = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_array_equal(tree.tree_.weighted_n_node_samples, weights.sum(axis=1))
    np.testing.assert_array_equal(tree.tree_.n_node_samples, np.count_nonzero(weights, axis=1))
    assert tree.get_depth() == tree.tree_.compute_node_depths().max() - 1

    y = y.reshape(len(y), -1, 1)
    values = np.einsum("nr,rok->nok", shares, y == np.arange(case[0]) if case[0] else y)
    errors = y[:, :, 0] - tree.tree_.value[:, None, :, 0]
    if model.criterion == "gini":
        impurity = 1 - (values**2).sum(axis=2)
    elif case[0]:
        impurity = -(values * np.log2(np.where(values > 0, values, 1))).sum(axis=2)
    elif model.criterion == "poisson":
        impurity = np.einsum(
            "nr,nro->no", shares, scipy.special.xlogy(y[:, :, 0], y[:, :, 0] / values[:, None, :, 0])
        )
    else:
        power = 1 if model.criterion == "absolute_error" else 2
        impurity = np.einsum("nr,nro->no", shares, np.abs(errors) ** power)
    np.testing.assert_allclose(tree.tree_.impurity, impurity.mean(axis=1), atol=1e-10)
    if model.criterion != "absolute_error" and model.monotonic_cst is None:
        np.testing.assert_allclose(tree.tree_.value, values, atol=1e-12)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_forest_is_the_mean_of_its_trees_and_survives_a_pickle(case):
    model, X, _ = fit_case(*case)
    X = np.random.default_rng(1).permuted(X, axis=0)
    expected = np.mean([answers(tree, X) for tree in model], axis=0)
    np.testing.assert_allclose(answers(model, X), expected, atol=1e-14)
    importances = np.mean([tree.feature_importances_ for tree in model], axis=0)
    np.testing.assert_allclose(model.feature_importances_, importances / importances.sum(), atol=1e-12)
    if case[0]:
        np.testing.assert_array_equal(model.predict(X), answers(model, X).argmax(axis=-1).T)

    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(answers(copy, X), answers(model, X))
    np.testing.assert_array_equal(copy.apply(X), np.transpose([tree.apply(X) for tree in model]))
    for name in ("threshold", "levels", "level_offsets", "impurity", "value", "missing_go_to_left"):
        np.testing.assert_array_equal(getattr(copy[2].tree_, name), getattr(model[2].tree_, name))


def test_a_member_is_the_tree_that_its_parameters_grow():
    X, y = mixed_table(np.random.default_rng(0), 1500, 4, 3, missing=0.1, max_levels=600)
    model = ExtraTreesClassifier(2, categorical_features=[4, 5, 6], max_bins=None, random_state=0)
    model.fit(X, as_classes(y, 3))
    alone = sklearn.clone(model[1]).fit(X, as_classes(y, 3)).tree_
    for name in ("children_right", "feature", "threshold", "missing_go_to_left", "levels", "level_offsets"):
        np.testing.assert_array_equal(getattr(model[1].tree_, name), getattr(alone, name))


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, np.float32, np.int16, np.ndarray.tolist, scipy.sparse.csr_array]
)
def test_every_form_of_table(convert):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 9, (9000, 140)) * (rng.random((9000, 140)) < 0.3) * 1.0
    y = X[:, :9].sum(axis=1)
    model = RandomForestRegressor(2, max_features=9, random_state=0).fit(convert(X[:500]), y[:500])
    trees = [tree.tree_ for tree in sklearn.clone(model).fit(X[:500], y[:500])]
    expected = sum(tree.value[leaves_of(tree, X), 0, 0] for tree in trees) / 2
    np.testing.assert_array_equal(model.predict(convert(X)), expected)


def test_a_dataset_gives_the_same_forest():
    X, y = mixed_table(np.random.default_rng(0), 2000, 5)
    raw, binned = (RandomForestRegressor(3, random_state=0) for _ in range(2))
    binned.fit(Dataset(X, y))
    np.testing.assert_array_equal(raw.fit(X, y).predict(X), binned.predict(X))
    assert (binned.max_bins_, binned.fit(Dataset(X, y, max_bins=64)).max_bins_) == (None, 64)
    with pytest.raises(ValueError, match="max_bins=16"):
        binned.set_params(max_bins=16).fit(Dataset(X, y))


@pytest.mark.parametrize(
    "damage",
    [
        lambda splits, numbers: (splits._replace(feature=splits.feature + 7), numbers),
        lambda splits, numbers: (splits._replace(is_split=np.append(splits.is_split[:-1], True)), numbers),
        lambda splits, numbers: (splits._replace(is_split=splits.is_split[:8]), numbers),
        lambda splits, numbers: (splits, numbers + 1e6),
        lambda splits, numbers: (splits._replace(threshold=splits.threshold[1:]), numbers),
        lambda splits, numbers: (splits._replace(levels=splits.levels[::-1]), numbers),
        lambda splits, numbers: (splits._replace(levels=splits.levels[1:]), numbers),
    ],
)
def test_a_damaged_tree_is_refused(damage):
    restore, (*head, splits, numbers, table, statistics) = (
        fit_case(3, 1, {})[0]._forest.members[0].__reduce__()
    )
    with pytest.raises(ValueError, match="damaged"):
        restore(*head, *damage(splits, numbers), table, statistics)


@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_memory_and_pickle_beside_scikit_learn(n_classes):
    X, y = mixed_table(np.random.default_rng(0), 10_000, 5)
    make = RandomForestClassifier if n_classes else RandomForestRegressor
    model = make(2, random_state=0).fit(X, as_classes(y, n_classes) if n_classes else y)
    model.predict(scipy.sparse.csr_array(X))
    theirs = sum(tree.tree_.node_count for tree in model) * (64 + 8 * max(n_classes, 1))
    assert sum(member.n_bytes for member in model._forest.members) < theirs / 3
    assert len(pickle.dumps(model)) < theirs / 5
