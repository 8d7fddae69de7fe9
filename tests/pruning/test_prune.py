"""model.prune, against a search of every subtree."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_tree, leaves_of, walk
from pruning import references
from pruning.references import LOSSES, assert_pruning_of, convert, own_problem, rival_problem, seeds
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from fasttree._kernels.prune.pruning import find_helpful_splits
from fasttree._pruning import rules
from fasttree._pruning.losses import HeldOut
from fasttree._pruning.path import trace_path


@pytest.fixture(params=[True, False], ids=["classes", "numbers"])
def fitted(request):
    model, X, y = own_problem(np.random.default_rng(3), request.param, 600, min_samples_leaf=3)
    return model.fit(X[:400], y[:400]), X, y


@pytest.mark.parametrize("depth", [1, 4, 10**30])
def test_depth_and_alpha_give_the_tree_of_a_refit(fitted, depth):
    model, X, y = fitted
    for options in ({"max_depth": depth}, {"max_depth": depth, "ccp_alpha": 0.004}):
        assert_same_tree(
            model.prune(**options).tree_, clone(model).set_params(**options).fit(X[:400], y[:400]).tree_
        )


@settings(max_examples=30)
@given(seeds, st.integers(0, 8))
def test_leaf_limits_give_the_best_multiway_subtree(seed, n_splits):
    children, parents, costs = references.multiway_tree(np.random.default_rng(seed), n_splits)
    subtrees = {leaves: costs[list(leaves)].sum() for leaves in references.all_subtrees(children)}
    for limit in range(1, max(map(len, subtrees))):
        expected = references.smallest_best(
            [leaves for leaves in subtrees if len(leaves) <= limit], subtrees.get
        )
        found = references.leaves_under(children, rules.choose_splits(parents, costs / 7, limit))
        assert (subtrees[found], len(found)) == (subtrees[expected], len(expected))


@settings(max_examples=30)
@given(seeds, st.integers(1, 8))
def test_past_the_exact_limit_the_paths_tree_is_extended_at_its_best(seed, n_splits):
    children, parents, costs = references.multiway_tree(np.random.default_rng(seed), n_splits)
    subtrees, path = references.all_subtrees(children), trace_path(parents, costs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rules, "EXACT_SEARCH_LIMIT", 0)
        for limit in range(1, path.n_leaves[0]):
            settled = path.splits_at(np.flatnonzero(path.n_leaves <= limit)[0])
            allowed = [
                leaves for leaves in subtrees if len(leaves) <= limit and not settled[list(leaves)].any()
            ]
            found = references.leaves_under(children, rules.choose_splits(parents, costs, limit))
            assert found in allowed
            assert costs[list(found)].sum() == min(costs[list(leaves)].sum() for leaves in allowed)


def test_a_leaf_limit_is_no_worse_than_growing_best_first(fitted):
    model, X, y = fitted
    for limit in (2, 7, 30):
        pruned = model.prune(max_leaf_nodes=limit).tree_
        grown = clone(model).set_params(max_leaf_nodes=limit).fit(X[:400], y[:400]).tree_
        ours, theirs = (references.costs_of(tree)[tree.children_left < 0].sum() for tree in (pruned, grown))
        assert pruned.n_leaves == limit and ours <= theirs + 1e-12
    assert_same_tree(model.prune(max_leaf_nodes=10**30).tree_, model.tree_)


@settings(max_examples=40)
@given(seeds, st.sampled_from(LOSSES), st.integers(1, 2))
def test_validation_gives_the_best_subtree_for_every_loss(seed, names, n_outputs):
    criterion, loss = names
    rival, X, y, w = rival_problem(np.random.default_rng(seed), criterion, 90, n_outputs, max_depth=4)
    tree = convert(rival.fit(X[:60], y[:60]).tree_)
    X, y, w = X[60:], y[60:], w[60:]
    losses = {
        node: w[rows] @ references.node_losses(loss, tree, node, y[rows]) for node, _, rows in walk(tree, X)
    }
    subtrees = references.all_subtrees(references.children_of(tree))
    expected = references.smallest_best(subtrees, lambda leaves: sum(map(losses.get, leaves)))
    assert (
        assert_pruning_of(rules.prune_to_rows(tree, HeldOut(leaves_of(tree, X), y, w), loss), tree)
        == expected
    )


@settings(max_examples=30)
@given(seeds, st.integers(0, 8))
def test_validation_on_multiway_trees(seed, n_splits):
    rng = np.random.default_rng(seed)
    children, parents, losses = references.multiway_tree(rng, n_splits)
    losses = np.floor(losses * rng.random(len(losses))) / 10
    expected = references.smallest_best(
        references.all_subtrees(children), lambda leaves: losses[list(leaves)].sum()
    )
    assert (
        references.leaves_under(children, find_helpful_splits(parents, losses, 0 * losses, 1e-10)) == expected
    )


def test_a_poisson_prediction_of_zero_is_very_bad_but_finite():
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 2]).tree_
    for actual, n_leaves in [(0.0, 2), (1.0, 1)]:
        rows = HeldOut(np.array([1, 2]), np.array([[actual], [2]]), np.ones(2))
        assert rules.prune_to_rows(tree, rows, "poisson").n_leaves == n_leaves


def test_validation_weights_count_as_repeats(fitted):
    model, X, y = fitted
    X, y, w = X[400:], y[400:], np.arange(200) % 3
    pruned = model.prune(validation=(X, y, w))
    assert_same_tree(pruned.tree_, model.prune(validation=(X.repeat(w, 0), y.repeat(w))).tree_)
    assert pruned.score(X, y, w) > model.score(X, y, w)


@pytest.mark.parametrize(("class_weight", "n_leaves"), [(None, 1), ({"b": 3}, 2), ("balanced", 2)])
def test_validation_uses_class_weights(class_weight, n_leaves):
    model = DecisionTreeClassifier(class_weight=class_weight, ccp_scoring="accuracy")
    model.fit([[0]] * 4 + [[1]], list("aaaab"))
    X, y = [[0]] * 3 + [[1]] * 4, [*"aaaaab", "new"]
    assert model.prune(validation=(X, y)).get_n_leaves() == n_leaves
    assert model.prune(validation=(X[:3], y[:3])).get_n_leaves() == 1


@settings(max_examples=30)
@given(seeds, st.sampled_from(["gini", "absolute_error"]), st.integers(1, 2))
def test_merging_leaves_keeps_predictions_and_leaves_no_equal_siblings(seed, criterion, n_outputs):
    rival, X, y, _ = rival_problem(np.random.default_rng(seed), criterion, 150, n_outputs, min_samples_leaf=5)
    tree, loss = convert(rival.fit(X, np.rint(y)).tree_), references.loss_name(criterion)
    merged = rules.merge_equal_leaves(tree, criterion == "gini")
    assert_pruning_of(merged, tree)
    before, after = (references.predict_nodes(one, loss) for one in (tree, merged))
    np.testing.assert_array_equal(after[merged.apply(X)], before[tree.apply(X)])
    for pair in filter(None, references.children_of(merged)):
        assert (merged.children_left[list(pair)] >= 0).any() or (after[pair[0]] != after[pair[1]]).any()


def test_leaves_of_one_class_merge_only_on_request():
    X, y = np.repeat([[0], [1]], 100, 0), np.r_[np.arange(100) < 1, np.arange(100) < 40]
    model = DecisionTreeClassifier().fit(X, y)
    assert model.prune(max_depth=5).predict_proba([[0], [1]])[:, 1].tolist() == [0.01, 0.4]
    assert model.prune(merge_leaves=True).predict_proba([[0], [1]])[:, 1].tolist() == [0.205, 0.205]


def test_merging_is_not_misled_by_a_parents_rounding():
    X, y = [[0], [0], [1], [1]], [0, 1, 0, 1]
    tree = DecisionTreeRegressor().fit(X, y).tree_
    tree = replace(tree, value=np.array([np.nextafter(0.5, 1), 0.5, 0.5]).reshape(3, 1, 1))
    assert rules.merge_equal_leaves(tree, is_classifier=False).value.tolist() == [[[0.5]]]
    tree = DecisionTreeClassifier().fit(X, y).tree_
    tree = replace(tree, value=np.array([[[0.5, np.nextafter(0.5, 1)]], *[[[0.5, 0.5]]] * 2]))
    assert rules.merge_equal_leaves(tree, is_classifier=True).n_leaves == 2


def test_options_apply_in_order_and_the_copy_works(fitted):
    model, X, y = fitted
    model.predict(X)  # Fills the caches that a pickle holds.
    before = pickle.dumps(model)
    options = {
        "max_depth": 7,
        "ccp_alpha": 0.001,
        "validation": (X, y),
        "max_leaf_nodes": 12,
        "merge_leaves": True,
    }
    pruned, stepwise = model.prune(**options), model
    for name, value in options.items():
        stepwise = stepwise.prune(**{name: value})
    assert_same_tree(pruned.tree_, stepwise.tree_)
    assert_pruning_of(pruned.tree_, model.tree_)
    assert len(pruned.tree_.levels)

    np.testing.assert_array_equal(pruned.apply(X), leaves_of(pruned.tree_, X))
    np.testing.assert_array_equal(pruned.decision_path(X[:400]).sum(0).A1, pruned.tree_.n_node_samples)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pruned)).predict(X), pruned.predict(X))
    assert export_text(pruned).count("else:") == pruned.get_n_leaves() - 1
    assert pruned.feature_importances_.sum() == pytest.approx(1)
    assert (pruned.get_params(), pruned.ccp_alpha_) == (model.get_params(), 0.001)

    pruned.categorical_features.append(1)
    pruned.set_params(max_depth=1).fit(X, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("options", [{"max_depth": 0}, {"max_leaf_nodes": 1}, {"ccp_alpha": np.inf}])
def test_down_to_the_root(fitted, options):
    model, X, y = fitted
    root = model.prune(**options).prune(validation=(X, y), merge_leaves=True, **options)
    assert assert_pruning_of(root.tree_, model.tree_) == (0,)
    assert len(set(root.predict(X))) == 1 and not root.feature_importances_.any()


def test_validation_frames_are_matched_by_name():
    X = pd.DataFrame({"word": list("aabbcc"), "noise": [0, 1] * 3})
    model = DecisionTreeClassifier().fit(X, list("xxyyxy"))
    pruned = model.prune(validation=(X[["noise", "word"]], pd.Series(list("xxyyxx"))))
    assert "".join(pruned.predict(X)) == "xxyyxx"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs an option"),
        ({"merge_leaves": False}, "needs an option"),
        ({"merge_leaves": "no"}, "merge_leaves must"),
        ({"max_depth": -1}, "max_depth must"),
        ({"max_depth": 1.5}, "max_depth must"),
        ({"max_leaf_nodes": 0}, "max_leaf_nodes must"),
        ({"max_leaf_nodes": True}, "max_leaf_nodes must"),
        ({"ccp_alpha": "cv"}, "ccp_alpha must"),
        ({"ccp_alpha": np.nan}, "ccp_alpha must"),
        ({"validation": np.eye(2)}, "validation must"),
        ({"validation": (np.empty((0, 1)), [])}, "validation has no rows"),
        ({"validation": ([[0]], [0, 1])}, "y has 2 values"),
        ({"validation": ([[0]], [0], [-1])}, "sample_weight has 1 negative"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit([[0], [1]], [0, 1]).prune(**options)


def test_not_fitted():
    with pytest.raises(NotFittedError):
        DecisionTreeRegressor().prune(max_depth=1)
