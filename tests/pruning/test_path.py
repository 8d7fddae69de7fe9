"""Cost-complexity pruning, against scikit-learn and against its definition."""

import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_tree
from pruning import references
from pruning.references import CRITERIA, convert, own_problem, rival_problem, seeds
from sklearn.base import clone
from sklearn.utils import Bunch

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor, export_text
from fasttree._pruning.path import find_costs, trace_path
from fasttree._pruning.rules import prune_to_alpha


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_path_and_trees_are_scikit_learns(criterion, n_outputs):
    rival, X, y, w = rival_problem(np.random.default_rng(0), criterion, 300, n_outputs, min_samples_leaf=2)
    tree, expected = convert(rival.fit(X, y, w).tree_), rival.cost_complexity_pruning_path(X, y, w)
    path = trace_path(tree.parent, find_costs(tree))
    # Which of several steps that gain nothing are listed is up to scikit-learn's rounding.
    ours, theirs = path.alphas > 1e-14, expected.ccp_alphas > 1e-14
    np.testing.assert_allclose(path.alphas[ours], expected.ccp_alphas[theirs], rtol=1e-9)
    np.testing.assert_allclose(path.impurities[ours], expected.impurities[theirs], rtol=1e-9)
    for alpha in [0, *expected.ccp_alphas[theirs][::-9]]:
        assert_same_tree(
            prune_to_alpha(tree, alpha), convert(rival.set_params(ccp_alpha=alpha).fit(X, y, w).tree_)
        )


def test_with_many_ties_each_run_of_equal_alphas_ends_as_in_scikit_learn():
    rival, X, y, _ = rival_problem(np.random.default_rng(0), "gini", 3000)
    tree, expected = convert(rival.fit(X, y).tree_), rival.cost_complexity_pruning_path(X, y)
    path = trace_path(tree.parent, find_costs(tree))
    ours, theirs = (np.diff(alphas, append=1) > 1e-14 for alphas in (path.alphas, expected.ccp_alphas))
    assert not ours.all()
    np.testing.assert_allclose(path.alphas[ours], expected.ccp_alphas[theirs], rtol=1e-9)
    np.testing.assert_allclose(path.impurities[ours], expected.impurities[theirs], rtol=1e-9)


def test_repeated_alphas_are_listed_as_in_scikit_learn():
    X, y = np.arange(8.0)[:, None], [0, 1, 10, 11, 100, 101, 110, 111]
    path = DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    expected = sklearn.tree.DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    assert isinstance(path, Bunch) and path.keys() == expected.keys()
    assert path.ccp_alphas.tolist() == expected.ccp_alphas.tolist() == [0, *[1 / 16] * 4, 12.5, 12.5, 2500]
    assert path["impurities"].tolist() == expected.impurities.tolist()
    sizes = [DecisionTreeRegressor(ccp_alpha=alpha).fit(X, y).get_n_leaves() for alpha in path.ccp_alphas]
    assert sizes == [8, 4, 4, 4, 4, 2, 2, 1]


@settings(max_examples=40)
@given(seeds, st.integers(0, 20), st.sampled_from([1, 0.1, 1e-200, 1e200 / 3]))
def test_multiway_path_is_that_of_exact_arithmetic(seed, n_splits, scale):
    children, parents, costs = references.multiway_tree(np.random.default_rng(seed), n_splits)
    alphas, impurities, leaves = zip(
        *references.weakest_links(children, list(map(Fraction, costs))), strict=True
    )
    path = trace_path(parents, costs * scale)
    np.testing.assert_allclose(path.alphas / scale, np.array(alphas, float), atol=1e-12)
    np.testing.assert_allclose(path.impurities / scale, np.array(impurities, float))
    assert len(set(path.alphas[1:])) == len(set(alphas[1:]))
    assert path.n_leaves.tolist() == list(map(len, leaves))
    assert leaves == tuple(
        references.leaves_under(children, path.splits_at(step)) for step in range(len(leaves))
    )


@settings(max_examples=30)
@given(seeds, st.booleans(), st.floats(1e-4, 0.2))
def test_alpha_gives_the_best_of_all_subtrees(seed, is_classifier, alpha):
    model, X, y = own_problem(np.random.default_rng(seed), is_classifier, 50, max_depth=4)
    tree = model.fit(X, y).tree_
    costs, subtrees = references.costs_of(tree), references.all_subtrees(references.children_of(tree))
    expected = references.smallest_best(subtrees, lambda leaves: sum(costs[leaf] + alpha for leaf in leaves))
    model.set_params(ccp_alpha=alpha).fit(X, y)
    assert references.assert_pruning_of(model.tree_, tree) == expected
    assert (model.ccp_alpha_, model.ccp_table_) == (alpha, None)


@pytest.mark.parametrize("is_classifier", [True, False])
def test_each_alpha_of_the_path_gives_its_step(is_classifier):
    model, X, y = own_problem(np.random.default_rng(1), is_classifier, 120, ccp_alpha="cv")
    w = np.arange(120) % 3
    path = model.cost_complexity_pruning_path(Dataset(X, y, categorical_features=[2, 3]), sample_weight=w)
    assert not hasattr(model, "tree_")
    for alpha, impurity in dict(zip(path.ccp_alphas, path.impurities, strict=True)).items():
        tree = model.set_params(ccp_alpha=alpha).fit(X, y, w).tree_
        assert references.costs_of(tree)[tree.children_left < 0].sum() == pytest.approx(impurity)
    assert tree.node_count == 1


def test_a_split_that_gains_nothing_stays_at_zero_and_has_its_own_alpha():
    X, y = [[0], [0], [1], [1]], [0, 1, 0, 1]
    alphas = DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas
    assert alphas == pytest.approx([0, 0])
    assert [DecisionTreeClassifier(ccp_alpha=alpha).fit(X, y).get_n_leaves() for alpha in alphas] == [2, 1]


def test_a_single_leaf():
    model = DecisionTreeRegressor(ccp_alpha=np.inf)
    path = model.cost_complexity_pruning_path([[1], [1]], [0, 2])
    assert (path.ccp_alphas.tolist(), path.impurities.tolist()) == ([0], [1])
    assert model.fit([[1], [1]], [0, 2]).predict([[1]]) == 1


def test_the_path_is_that_of_the_next_fit_with_a_generator():
    rng = np.random.default_rng(2)
    model, X, y = own_problem(rng, False, 100, max_features=1, max_depth=3, random_state=rng)
    path, tree = model.cost_complexity_pruning_path(X, y), model.fit(X, y).tree_
    assert references.costs_of(tree)[tree.children_left < 0].sum() == pytest.approx(path.impurities[0])


def test_a_chain_of_depth_2399():
    X, y = np.arange(2400)[:, None], np.arange(2400) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2399
    path = model.cost_complexity_pruning_path(X, y)
    assert path.impurities[[0, -1]] == pytest.approx([0, 0.5])
    assert clone(model).set_params(ccp_alpha=path.ccp_alphas[-1]).fit(X, y).get_n_leaves() == 1
    assert clone(model).set_params(ccp_alpha="cv", ccp_cv=2).fit(X, y).ccp_table_["n_leaves"][0] == 2400
    pruned = model.prune(ccp_alpha=1e-9, validation=(X, y), max_leaf_nodes=2000, merge_leaves=True)
    assert pickle.loads(pickle.dumps(pruned)).get_depth() == 1999
    assert export_text(pruned, spacing=0).count("class =") == 2000


@pytest.mark.parametrize("gains_rise", [True, False])
def test_a_chain_of_a_million_nodes(gains_rise):
    """Quadratic work would not finish."""
    n_splits = 500_000
    parents = np.append(-1, np.repeat(np.arange(n_splits) * 2, 2))
    gains = np.arange(1.0, n_splits + 1)[:: 1 if gains_rise else -1]
    costs = np.zeros(len(parents))
    costs[-3::-2] = np.cumsum(gains)
    expected = np.sort(gains) if gains_rise else [gains.mean()]
    np.testing.assert_array_equal(trace_path(parents, costs).alphas[1:], expected)


def test_without_scikit_learn():
    code = """if True:
        import pickle, sys
        sys.modules.update(sklearn=None, scipy=None, pandas=None)
        from fasttree import DecisionTreeClassifier
        X, y = [[row] for row in range(20)], [0] * 10 + [1] * 10
        model = DecisionTreeClassifier(ccp_alpha="cv")
        path = pickle.loads(pickle.dumps(model.cost_complexity_pruning_path(X, y)))
        assert path.ccp_alphas is path["ccp_alphas"] and not hasattr(path, "other")
        assert path.impurities.tolist() == [0, 0.5]
        assert model.fit(X, y).prune(merge_leaves=True).get_n_leaves() == 2
    """
    subprocess.run([sys.executable, "-c", code], check=True)
