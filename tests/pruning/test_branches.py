"""Pruning, importances and text on trees with any number of branches."""

import re

import numpy as np
import pytest
from oracle import as_classes, leaves_of, mixed_table

from fasttree import Dataset, DecisionTreeClassifier, ID3Classifier, export_text

X, SIGNAL = mixed_table(np.random.default_rng(4), 900, 3, 2, missing=0.1)
Y = as_classes(SIGNAL, 3)


@pytest.fixture(params=["id3", "threshold", "interval", "equal_width", "multiway"])
def model(request):
    made = DecisionTreeClassifier(numeric_split=request.param, categorical_split="multiway")
    made = ID3Classifier() if request.param == "id3" else made
    return made.set_params(max_branches=4, max_depth=4, categorical_features=[3, 4]).fit(X[:600], Y[:600])


def least_cost(tree, costs, node=0):
    children = tree.children(node)
    return min(costs[node], sum(least_cost(tree, costs, child) for child in children) if children else np.inf)


def impurity_costs(tree):
    return tree.impurity * tree.n_node_samples / tree.n_node_samples[0]


@pytest.mark.parametrize("alpha", [1e-4, 0.003, 0.01])
def test_cost_complexity(model, alpha):
    pruned = model.prune(ccp_alpha=alpha).tree_
    cost = (impurity_costs(pruned) + alpha)[pruned.feature < 0].sum()
    assert cost == pytest.approx(least_cost(model.tree_, impurity_costs(model.tree_) + alpha))
    np.testing.assert_array_equal(pruned.apply(X), leaves_of(pruned, X))


def row_losses(scoring, shares):
    """Of the held-out rows, from their class shares."""
    if scoring == "accuracy":
        return shares.argmax(axis=-1) != Y[600:]
    return np.square(shares - np.eye(3)[Y[600:]]).sum(axis=-1)


@pytest.mark.parametrize("scoring", ["brier", "accuracy"])
def test_validation_rows(model, scoring):
    tree, stops = model.tree_, model.apply(X[600:])
    losses = row_losses(scoring, tree.value)
    errors = (model.decision_path(X[600:]).toarray().T * losses).sum(axis=1)

    def least_error(node):
        below = sum(map(least_error, tree.children(node))) + losses[node, stops == node].sum()
        return min(errors[node], below)

    pruned = model.prune(validation=(X[600:], Y[600:]), scoring=scoring)
    assert row_losses(scoring, pruned.predict_proba(X[600:])).sum() == pytest.approx(least_error(0))


@pytest.mark.parametrize("scoring", ["brier", "accuracy"])
def test_folds_score_each_tree_as_predict_does(model, scoring):
    folds = [(np.arange(600), np.arange(600, 900))]
    exact = model.set_params(max_bins=None, ccp_scoring=scoring)
    table = exact.set_params(ccp_alpha="cv", ccp_cv=folds).fit(X, Y).ccp_table_
    weights = np.arange(900) < 600
    grown = exact.set_params(ccp_alpha=0.0).fit(
        Dataset(X, Y, categorical_features=[3, 4]), sample_weight=weights
    )
    shares = np.array([grown.prune(ccp_alpha=alpha).predict_proba(X[600:]) for alpha in table["alpha"]])
    errors = row_losses(scoring, shares).mean(axis=1)
    np.testing.assert_allclose(table["cv_error"], errors)


def test_depth_leaves_and_merging(model):
    assert model.prune(max_depth=2).get_depth() == 2
    assert 1 < model.prune(max_leaf_nodes=12).get_n_leaves() <= 12
    queries = np.random.default_rng(0).permuted(X, axis=0)
    merged = model.prune(merge_leaves=True)
    np.testing.assert_array_equal(merged.predict(queries), model.predict(queries))
    assert merged.get_n_leaves() < model.get_n_leaves()


def test_importances(model):
    tree, falls = model.tree_, np.zeros(5)
    for node in np.flatnonzero(tree.feature >= 0):
        falls[tree.feature[node]] += (
            impurity_costs(tree)[node] - impurity_costs(tree)[tree.children(node)].sum()
        )
    np.testing.assert_allclose(model.feature_importances_, falls / falls.sum())


def test_running_the_text_gives_the_predictions(model):
    code = re.sub(r"(x\d) is not missing", r"\1 == \1", export_text(model))
    code = re.sub(r"(x\d)([^#\n]*) or is missing:", r"\1\2 or \1 != \1:", code)
    code = re.sub(r"(x\d) is missing:", r"\1 != \1:", code)
    program = compile(re.sub(r"class = (\d).*", r"answer = \1", code), "tree", "exec")
    queries = np.random.default_rng(0).permuted(X, axis=0)
    for j in range(3):
        cuts = model.tree_.branches.upper[1:][model.tree_.feature[model.tree_.parent[1:]] == j]
        queries[: 2 * len(cuts), j] = np.append(cuts, np.nextafter(cuts, np.inf))
    for row, node, label in zip(queries, model.apply(queries), model.predict(queries), strict=True):
        names = {f"x{j}": value for j, value in enumerate(row)}
        exec(program, names)
        assert names.get("answer") == (None if model.tree_.children(node) else label)
