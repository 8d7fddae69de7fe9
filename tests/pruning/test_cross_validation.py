"""ccp_alpha="cv", against a refit for every alpha and fold."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from oracle import assert_same_tree
from pruning import references
from pruning.references import convert, own_problem, rival_problem
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, StratifiedKFold

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._data.targets import Target
from fasttree._fitting.training import Training
from fasttree._pruning.cross_validation import deal_folds, prune_by_folds


def assert_table_matches_refits(table, model, X, y, w, pairs, loss):
    for row in pd.DataFrame(table).itertuples():
        model, losses = clone(model).set_params(ccp_alpha=row.alpha), np.empty(len(y))
        for train, test in pairs:
            nodes = model.fit(X[train], y[train], w[train]).apply(X[test])
            losses[test] = references.node_losses(loss, model.tree_, nodes, y[test])
        mean = np.average(losses, weights=w)
        assert row.cv_error == pytest.approx(mean)
        variance = np.average((losses - mean) ** 2, weights=w)
        assert row.cv_standard_error == pytest.approx(np.sqrt(variance * (w @ w)) / w.sum())
        tree = model.fit(X, y, w).tree_
        assert row.n_leaves == tree.n_leaves
        assert row.impurity == pytest.approx(references.costs_of(tree)[tree.children_left < 0].sum())


def assert_same_choice(one, other):
    assert_same_tree(one.tree_, other.tree_)
    pd.testing.assert_frame_equal(pd.DataFrame(one.ccp_table_), pd.DataFrame(other.ccp_table_))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("scoring", [*references.SCORINGS, None])
def test_the_table_is_that_of_refitting(scoring, is_weighted):
    rng = np.random.default_rng(4)
    pairs = list(KFold(3, shuffle=True, random_state=0).split(range(150)))
    model, X, y = own_problem(rng, bool(scoring), 150, ccp_alpha="cv", ccp_cv=pairs, min_samples_leaf=5)
    model.set_params(**{"ccp_scoring": scoring} if scoring else {})
    w = rng.random(150) * (rng.random(150) < 0.8) if is_weighted else np.ones(150)
    loss = references.SCORINGS.get(scoring, model.criterion)
    assert_table_matches_refits(model.fit(X, y, w).ccp_table_, model, X, y[:, None], w, pairs, loss)


@pytest.mark.parametrize("scoring", references.SCORINGS)
def test_class_weights_weigh_the_held_out_rows_too(scoring):
    model, X, y = own_problem(np.random.default_rng(4), True, 150, ccp_alpha="cv", ccp_scoring=scoring)
    expected = clone(model).fit(X, y, np.where(y == 1, 4, 1))
    assert_same_choice(model.set_params(class_weight={1: 4}).fit(X, y), expected)


@pytest.mark.parametrize(("criterion", "loss"), references.LOSSES)
def test_every_loss_with_two_outputs(criterion, loss):
    rival, X, y, w = rival_problem(np.random.default_rng(5), criterion, 120, 2, min_samples_leaf=10)
    target = Target(y)
    grower = SimpleNamespace(
        target=target,
        weights=w,
        costs=None,
        grow=lambda rows=slice(None): convert(rival.fit(X[rows], y[rows], w[rows]).tree_),
        find_leaves=lambda tree, rows: tree.apply(X[rows]),
    )
    folds = list(deal_folds(2, target, w > 0, 0))
    assert_table_matches_refits(prune_by_folds(grower, folds, loss, "min").table, rival, X, y, w, folds, loss)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_classifier", [True, False])
def test_the_rules_and_refitting_with_the_chosen_alpha(is_classifier, seed):
    model, X, y = own_problem(
        np.random.default_rng(seed), is_classifier, 200, max_features=3, random_state=seed
    )
    for rule in ("min", "1se"):
        table = pd.DataFrame(model.set_params(ccp_alpha="cv", ccp_rule=rule).fit(X, y).ccp_table_)
        assert (np.diff(table.alpha) > 0).all() and (np.diff(table.n_leaves) < 0).all()
        assert np.isfinite(table.to_numpy()).all() and table.n_leaves.iloc[-1] == 1
        best = table[table.cv_error <= table.cv_error.min() + 1e-13].iloc[-1]
        chosen = table[
            table.cv_error <= best.cv_error + 1e-13 + best.cv_standard_error * (rule == "1se")
        ].iloc[-1]
        assert (model.ccp_alpha_, model.get_n_leaves()) == (chosen.alpha, chosen.n_leaves)
        assert_same_tree(model.tree_, model.set_params(ccp_alpha=model.ccp_alpha_).fit(X, y).tree_)
        assert model.ccp_table_ is None


def test_it_grows_one_tree_for_each_fold_and_one_more(monkeypatch):
    calls, grow = [], Training.grow
    monkeypatch.setattr(Training, "grow", lambda *arguments: calls.append(1) or grow(*arguments))
    model, X, y = own_problem(np.random.default_rng(6), True, 200, ccp_alpha="cv", ccp_cv=7)
    model.fit(X, y)
    assert len(calls) == 8


def test_folds_are_fixed_unless_random_state_changes():
    model, X, y = own_problem(np.random.default_rng(7), False, 200, ccp_alpha="cv")
    assert_same_choice(model.fit(X, y), clone(model).set_params(n_jobs=1).fit(X, y))
    other = clone(model).set_params(random_state=1).fit(X, y)
    assert (other.ccp_table_["cv_error"] != model.ccp_table_["cv_error"]).any()


def test_dealt_folds_are_stratified_and_cover_the_rows_with_weight():
    y, has_weight = np.repeat([0, 1, 2], [70, 22, 2]), np.arange(94) % 9 > 0
    folds = list(deal_folds(5, Target(y[:, None], (np.arange(3),)), has_weight, 0))
    np.testing.assert_array_equal(sum(fold.test for fold in folds), has_weight)
    assert all((fold.train == has_weight & ~fold.test).all() for fold in folds)
    counts = np.array([np.bincount(y[fold.test], minlength=3) for fold in folds])
    assert np.ptp(counts, axis=0).max() == 1 and np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("is_classifier", [True, False])
def test_rows_without_weight_are_as_if_dropped(is_classifier):
    model, X, y = own_problem(np.random.default_rng(8), is_classifier, 200, ccp_alpha="cv")
    kept, groups = np.arange(200) % 7 > 1, np.arange(200) % 4
    dataset = Dataset(X, y, categorical_features=[2, 3])
    for cv, dropped_cv in [(5, 5), (PredefinedSplit(groups), PredefinedSplit(groups[kept]))]:
        expected = clone(model).set_params(ccp_cv=dropped_cv).fit(X[kept], y[kept])
        assert_same_choice(model.set_params(ccp_cv=cv).fit(X, y, kept), expected)
        assert_same_choice(model.fit(dataset, sample_weight=kept), expected)


def test_splitters_lists_masks_and_generators_agree():
    model, X, y = own_problem(np.random.default_rng(9), True, 90, ccp_alpha="cv", ccp_cv=StratifiedKFold(3))
    expected, pairs = clone(model).fit(X, y), list(StratifiedKFold(3).split(X, y))
    model.fit(X, y, np.arange(90) > 0)  # One dropped row must not become a class that is too small.
    masks = [[np.isin(np.arange(90), rows) for rows in pair] for pair in pairs]
    for cv in (pairs, masks, pairs * 3, [*pairs, ([], [0])], (pair for pair in pairs)):
        assert_same_choice(model.set_params(ccp_cv=cv).fit(X, y), expected)
    pruned = model.prune(ccp_alpha=0)
    assert_same_choice(pruned, expected)
    assert (
        pruned.ccp_alpha_ == model.ccp_alpha_ and pruned.ccp_table_["alpha"] is not model.ccp_table_["alpha"]
    )
    with pytest.raises(ValueError, match="generator is used up"):
        model.fit(X, y)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_tiny_tables(kind, rule):
    model = kind(ccp_alpha="cv", ccp_rule=rule)
    assert model.fit([[0]], [1]).predict([[0]]) == 1
    assert model.ccp_alpha_ == 0 and np.isnan(model.ccp_table_["cv_error"]).all()
    assert model.fit(np.eye(9), np.ones(9)).ccp_table_["cv_error"].tolist() == [0]
    assert model.fit([[0], [1]], [0, 1]).get_n_leaves() == 1  # A tie, which the smaller tree wins.
    X, y = [[0], [1], [5], [6]], [0, 0, 1, 1]
    assert_same_choice(model.fit(X, y), clone(model).set_params(ccp_cv=LeaveOneOut()).fit(X, y))
    assert model.get_n_leaves() == 2


@pytest.mark.parametrize(("y_scale", "weight"), [(1e140, 1.0), (1e-100, 1.0), (1.0, 1e100), (1.0, 1e-100)])
def test_scales_do_not_matter(y_scale, weight):
    model, X, y = own_problem(np.random.default_rng(10), False, 300, ccp_alpha="cv", min_samples_leaf=10)
    expected = model.fit(X, y).ccp_table_
    for name, column in model.fit(X, y * y_scale, np.full(300, weight)).ccp_table_.items():
        np.testing.assert_allclose(
            column / (1 if name == "n_leaves" else y_scale**2), expected[name], rtol=1e-6
        )


@pytest.mark.parametrize(
    "cv",
    [
        1,
        True,
        2.5,
        None,
        "5",
        KFold,
        [],
        [1, 2],
        [([0], [1], [2])],
        [([0], [4])],
        [([-1], [0])],
        [([0.5], [1])],
        [([True], [False])],
        [([0], [])],
    ],
    ids=repr,
)
def test_bad_folds_are_named_and_leave_the_model_as_it_was(cv):
    model = DecisionTreeClassifier(ccp_alpha="cv").fit([[0], [1], [2]], [0, 1, 1]).set_params(ccp_cv=cv)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="ccp_cv"):
        model.fit(np.eye(4), list("abab"))
    assert pickle.dumps(model) == before
