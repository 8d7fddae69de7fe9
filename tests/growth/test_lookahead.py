"""Lookahead, against brute force and against the greedy tree."""

import _thread
import io
import pickle
import sys
import threading

import numpy as np
import pytest
from mixed_tables import make_table
from oracle import assert_same_tree, candidate_sides, costs, gains_of, walk
from scipy import sparse

import fasttree as ft
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._growth.lookahead import plan

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio")
CRITERIA = (*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson")


def new_tree(criterion="gini", **options):
    kind = ft.DecisionTreeClassifier if criterion in CLASS_CRITERIA else ft.DecisionTreeRegressor
    return kind(criterion=criterion, **options)


def leaf_cost(model):
    tree = model.tree_
    return (tree.impurity * tree.weighted_n_node_samples)[tree.children_left < 0].sum()


def make_xor(n_rows, seed=0, n_noise=10):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2 + n_noise))
    return X, (X[:, 3] > 0) ^ (X[:, 7] > 0)


def make_case(seed, criterion, n_rows, n_values=None):
    """Two numbers, a number with gaps, and a category. The target needs pairs of them."""
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values or n_rows, size=(n_rows, 4)) / (n_values or n_rows)
    X[:, 3] = rng.permutation(n_rows) % 4
    X[rng.random(n_rows) < 0.2, 2] = np.nan
    y = ((X[:, 0] > 0.4) ^ (X[:, 1] > 0.4)) + (np.isnan(X[:, 2]) ^ (X[:, 3] == 1)) + rng.random(n_rows)
    weights = rng.uniform(0.2, 3, n_rows) if seed % 2 else np.ones(n_rows)
    return X, (y > 1.3).astype(int) if criterion in CLASS_CRITERIA else y, weights


def least_cost(X, y, w, criterion, depth, list_sides, min_rows=1):
    """Of any tree whose last splits are free, and whose others are among those listed."""
    least = costs(np.ones((1, len(y)), bool), y, w, criterion)[0]
    if depth == 1:
        sides = np.vstack([candidate_sides(x, "threshold") for x in X.T])
        return least - max(gains_of(sides, y, w, criterion, min_rows).max(initial=0), 0)
    for left in list_sides(X, y, w):
        if min(left.sum(), (~left).sum()) >= min_rows:
            parts = [(X[side], y[side], w[side]) for side in (left, ~left)]
            below = [least_cost(*part, criterion, depth - 1, list_sides, min_rows) for part in parts]
            least = min(least, sum(below))
    return least


def list_every_cut(X, y, w):
    return np.unique(np.vstack([candidate_sides(x, "threshold") for x in X.T]), axis=0)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_depth_two_is_the_optimum_where_every_cut_is_a_candidate(criterion, seed):
    X, y, w = make_case(seed, criterion, 80, n_values=9)
    min_rows = 1 + 6 * (seed // 2)
    model = new_tree(criterion, max_depth=2, lookahead=1, min_samples_leaf=min_rows).fit(X, y, w)
    assert leaf_cost(model) == pytest.approx(least_cost(X, y, w, criterion, 2, list_every_cut, min_rows))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("seed", range(4))
def test_depth_two_lies_between_the_best_candidate_and_the_best_of_all_cuts(criterion, seed):
    def list_candidates(X, y, w):
        for x in X.T:
            sides = candidate_sides(x, "threshold")
            yield sides[gains_of(sides, y, w, criterion).argmax()]
            known = ~np.isnan(x)
            for cut in np.quantile(x[known], np.arange(1, 12) / 12, method="inverted_cdf", weights=w[known]):
                yield from (x <= cut, ~(x > cut))

    X, y, w = make_case(seed, criterion, 61)
    found = leaf_cost(new_tree(criterion, max_depth=2, lookahead=1).fit(X, y, w))
    assert found <= least_cost(X, y, w, criterion, 2, list_candidates) + 1e-9
    assert found >= least_cost(X, y, w, criterion, 2, list_every_cut) - 1e-9


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("seed", range(2))
def test_level_two_finds_the_optimum_at_depth_three(criterion, seed):
    X, y, w = make_case(seed, criterion, 90, n_values=3)
    model = new_tree(criterion, max_depth=3, lookahead=2).fit(X, y, w)
    assert leaf_cost(model) == pytest.approx(least_cost(X, y, w, criterion, 3, list_every_cut))


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 2},
        {"max_depth": 4},
        {"max_leaf_nodes": 4},
        {"max_depth": 2, "max_bins": 64},
        {"ccp_alpha": 0.02},
        {"ccp_alpha": "cv"},
        {"max_depth": 3, "ccp_alpha": "cv"},
    ],
    ids=str,
)
def test_it_finds_xor_among_noise(limits):
    (X, y), held_out = make_xor(2000), make_xor(2000, seed=1)
    assert new_tree(lookahead=1, **limits).fit(X, y).score(*held_out) > 0.97
    assert new_tree(max_depth=2).fit(X, y).score(*held_out) < 0.6


def test_samples_do_not_lose_xor_in_a_large_table():
    X, y = make_xor(80_000)
    assert new_tree(lookahead=1, max_depth=3).fit(X, y).score(*make_xor(5000, seed=1)) > 0.995


def test_level_two_finds_the_parity_of_three():
    X = np.random.default_rng(0).integers(2, size=(3000, 12))
    y = X[:, [2, 5, 9]].sum(axis=1) % 2
    assert new_tree(lookahead=2, max_depth=3).fit(X, y).score(X, y) == 1
    assert new_tree(lookahead=2, max_leaf_nodes=8).fit(X, y).score(X, y) == 1


def test_it_finds_xor_of_categories_and_gaps():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice(3, 2000, p=[0.52, 0.24, 0.24]), rng.random((2000, 6))])
    X[rng.random(2000) < 0.5, 1] = np.nan
    y = (X[:, 0] == 0) ^ np.isnan(X[:, 1])
    assert new_tree(lookahead=1, max_depth=2, categorical_features=[0]).fit(X, y).score(X, y) == 1


def test_leaves_go_where_only_lookahead_sees_a_gain():
    X, y = make_xor(3000)
    y = np.where(X[:, 0] > 0, y, 2 + (X[:, 1] + np.random.default_rng(1).normal(0, 2, 3000) > 0))
    model = new_tree(lookahead=2, max_leaf_nodes=6).fit(X, y)
    assert model.score(X[X[:, 0] > 0], y[X[:, 0] > 0]) > 0.98


def assert_ordinary(model, X, w):
    """Rows reach the nodes that counted them, within the limits, by thresholds midway between values."""
    tree = model.tree_
    assert model.get_n_leaves() <= (model.max_leaf_nodes or len(X))
    for node, depth, rows in walk(tree, X):
        assert model.min_samples_leaf <= len(rows) == tree.n_node_samples[node]
        assert w[rows].sum() == pytest.approx(tree.weighted_n_node_samples[node])
        assert w[rows].sum() >= model.min_weight_fraction_leaf * w.sum() * (1 - 1e-9)
        assert depth <= (model.max_depth or len(X))
        if tree.children_left[node] < 0 or tree.branches is not None:
            continue
        x, children = X[rows, tree.feature[node]], tree.children(node)
        node_costs = tree.impurity * tree.weighted_n_node_samples
        assert node_costs[node] - node_costs[children].sum() >= model.min_impurity_decrease * w.sum() - 1e-9
        if np.isfinite(cut := tree.threshold[node]) and model.max_bins == "auto":
            assert cut == pytest.approx((x[x <= cut].max() + x[x > cut].min()) / 2)
        if not np.isnan(x).any():
            assert tree.missing_go_to_left[node] == np.greater(*tree.n_node_samples[children])


@pytest.mark.parametrize("seed", range(48))
def test_any_tree_is_ordinary_and_no_less_pure_than_the_greedy_one(seed):
    rng, criterion = np.random.default_rng(seed), CRITERIA[seed // 2 % len(CRITERIA)]
    n_rows = rng.choice([3, 40, 400] if criterion == "absolute_error" else [3, 40, 400, 5000])
    X, y, w = make_case(seed, criterion, n_rows)
    options = {
        **[{"max_depth": 4}, {"max_leaf_nodes": 7}, {"max_depth": 3, "max_leaf_nodes": 6}][rng.integers(3)],
        **[
            {},
            {"min_samples_leaf": 1 + int(n_rows) // 12},
            {"min_weight_fraction_leaf": 0.1},
            {"min_impurity_decrease": 0.003},
            {"max_bins": 16},
            {"categorical_split": "one_vs_rest"},
            {"categorical_split": "multiway"} if criterion != "absolute_error" else {},
            {"numeric_split": "interval"} if criterion != "absolute_error" else {},
            {"numeric_split": "equal_width", "max_branches": 3} if criterion != "absolute_error" else {},
        ][seed % 9],
        "categorical_features": [3],
    }
    model = new_tree(criterion, lookahead=1 + (n_rows < 100), **options).fit(X, y, w)
    assert leaf_cost(model) <= leaf_cost(new_tree(criterion, **options).fit(X, y, w)) + 1e-9
    assert_ordinary(model, X, w)


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@pytest.mark.parametrize("limits", [{"max_depth": 4}, {"max_leaf_nodes": 10}], ids=str)
def test_monotonic_constraints_hold(criterion, limits):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1500, 4))
    y = X[:, 0] - X[:, 1] + np.sin(6 * X[:, 0]) + 2 * np.sign(X[:, 2] * X[:, 3]) + rng.normal(0, 0.3, 1500)
    y = y > 0 if criterion == "gini" else y
    model = new_tree(criterion, lookahead=1, monotonic_cst=[1, -1, 0, 0], **limits).fit(X, y)
    assert leaf_cost(model) < 0.9 * leaf_cost(
        new_tree(criterion, monotonic_cst=[1, -1, 0, 0], **limits).fit(X, y)
    )
    predict = (lambda X: model.predict_proba(X)[:, 1]) if criterion == "gini" else model.predict
    for step in (0.1, 0.7):
        assert (predict(X + np.array([step, 0, 0, 0])) >= predict(X)).all()
        assert (predict(X + np.array([0, step, 0, 0])) <= predict(X)).all()


def test_an_id_wins_no_split():
    X, y = make_xor(3000)
    X[:, 0] = np.random.default_rng(1).integers(1000, size=3000)
    model = new_tree(lookahead=1, max_depth=2, categorical_features=[0]).fit(X, y)
    assert set(model.tree_.feature) == {-2, 3, 7}


def test_weights_steer_it():
    X, y = make_xor(2000)
    other, is_heavy = (X[:, 0] > 0) ^ (X[:, 1] > 0), np.arange(2000) < 600
    model = new_tree(lookahead=1, max_depth=2)
    assert set(model.fit(X, np.where(is_heavy, other, y)).tree_.feature) == {-2, 3, 7}
    assert set(model.fit(X, np.where(is_heavy, other, y), 1 + 9 * is_heavy).tree_.feature) == {-2, 0, 1}


def test_several_outputs():
    X, y = make_xor(1000)
    outputs = np.column_stack([y, ~y])
    assert new_tree(lookahead=1, max_depth=2).fit(X, outputs).score(X, outputs) > 0.99


@pytest.mark.parametrize(
    "limits", [{"max_depth": 4}, {"max_leaf_nodes": 9}, {"max_depth": 4, "lookahead": 2}], ids=str
)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_threads_and_datasets_give_the_same_tree(criterion, limits):
    X, labels, number = make_table(1000 if "lookahead" in limits else 6000)
    y, options = labels if criterion == "gini" else number, {"lookahead": 1, **limits}
    one = new_tree(criterion, n_jobs=1, **options).fit(X, y)
    assert_same_tree(
        one.tree_, new_tree(criterion, n_jobs=3, **options).fit(ft.Dataset(X, y, max_bins=None)).tree_
    )


def test_it_is_better_on_held_out_rows():
    X, y = synthetic_table(40_000)
    greedy, ahead = (new_tree(max_depth=4, lookahead=n).fit(X[:20_000], y[:20_000]) for n in (0, 1))
    assert ahead.score(X[20_000:], y[20_000:]) > greedy.score(X[20_000:], y[20_000:]) + 0.015


@pytest.mark.parametrize("alpha", [0.002, 0.02])
@pytest.mark.parametrize("limits", [{}, {"max_depth": 4}], ids=str)
def test_the_pruned_tree_costs_no_more_than_the_greedy_one(alpha, limits):
    X, labels, _ = make_table(1000)
    greedy, ahead = (new_tree(ccp_alpha=alpha, lookahead=n, **limits).fit(X, labels) for n in (0, 1))
    costs = [leaf_cost(model) / 1000 + alpha * model.get_n_leaves() for model in (greedy, ahead)]
    assert costs[1] <= costs[0]


def test_cross_validation_describes_the_tree_and_reads_a_generator_once():
    X, y = make_xor(900)
    folds = ((np.arange(900) % 3 != k, np.arange(900) % 3 == k) for k in range(3))
    model = new_tree(lookahead=1, max_leaf_nodes=10, ccp_alpha="cv", ccp_cv=folds).fit(X, y)
    table = model.ccp_table_
    assert table["n_leaves"][table["alpha"] == model.ccp_alpha_] == model.get_n_leaves() < 10


def test_the_model_is_stored_whole(tmp_path):
    X, labels, _ = make_table(500)
    model = new_tree(lookahead=1, max_leaf_nodes=8).fit(X, labels)
    model.save(tmp_path / "model.ftree")
    for copy in (ft.load(tmp_path / "model.ftree"), pickle.loads(pickle.dumps(model))):
        assert copy.lookahead == 1
        assert_same_tree(copy.tree_, model.tree_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lookahead": 1}, "lookahead needs a limit on the tree's size"),
        ({"lookahead": 3, "max_depth": 2}, "lookahead must be 0, 1 or 2"),
        ({"lookahead": 1.0, "max_depth": 2}, "lookahead must be 0, 1 or 2"),
        ({"lookahead": 1, "max_depth": 2, "splitter": "random"}, "lookahead .* splitter='random'"),
        ({"lookahead": 1, "max_depth": 2, "max_features": 3}, "lookahead .* max_features"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        new_tree(**options).fit(*make_xor(20))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_shows_progress(is_terminal, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(plan, "PROGRESS_DELAY_SECONDS", 0)
    new_tree(lookahead=1, max_depth=3).fit(*make_xor(300))
    assert ("Looking ahead" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_of_hours(n_jobs):
    X, y = synthetic_table(50_000)
    model = new_tree(lookahead=2, max_depth=30, n_jobs=n_jobs)
    timer = threading.Timer(0.3, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.fit(X, y)
    assert not hasattr(model, "tree_")


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("limits", [{"max_depth": 3}, {"max_leaf_nodes": 8}], ids=str)
def test_sparse_columns_take_part(criterion, limits):
    """A mostly-zero column reverses the XOR of two dense ones."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((5000, 100), density=0.002, rng=rng).toarray()
    X[:, :4], X[:, 50] = rng.normal(size=(5000, 4)), (rng.random(5000) < 0.09) * rng.uniform(1, 2, 5000)
    y = np.where(X[:, 50] > 0, -X[:, 0], X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 5000)
    y = y > 0 if criterion == "gini" else y
    assert ft.Dataset(X)._binned.sparse is not None
    model = new_tree(criterion, lookahead=1, **limits).fit(sparse.csr_array(X), y)
    assert 50 in model.tree_.feature
    assert leaf_cost(model) < leaf_cost(new_tree(criterion, **limits).fit(X, y))
    assert_ordinary(model, X, np.ones(5000))
    assert_same_tree(model.tree_, new_tree(criterion, lookahead=1, n_jobs=1, **limits).fit(X, y).tree_)
