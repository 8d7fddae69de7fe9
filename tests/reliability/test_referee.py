"""Brute force must object to wrong trees, or its agreeing would mean nothing."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import as_target, tree_for
from reliability.cases import Case
from reliability.plain_c45 import PlainC45, assert_same_nodes
from reliability.referee import ID3Referee, assert_best_first
from reliability.trials import judge

from fasttree import C45Classifier, ID3Classifier, RandomForestRegressor

CRITERIA = ["gini", "entropy", "gain_ratio", "squared_error", "absolute_error", "poisson"]
# What is asked for, and what is grown instead. Each wrong tree is true to its rows in every figure.
SWAPS = {
    "stops early": ({}, {"max_depth": 2}),
    "goes too deep": ({}, {"max_depth": 4}),
    "passes over columns": ({}, {"max_features": 2}),
    "draws its cuts": ({}, {"splitter": "random"}),
    "merges values": ({}, {"max_bins": 6}),
    "cuts through bins": ({"max_bins": 6}, {"max_bins": None}),
    "leaves too small": ({"min_samples_leaf": 25}, {"min_samples_leaf": 1}),
    "leaves too large": ({}, {"min_samples_leaf": 25}),
    "leaves too light": ({"min_weight_fraction_leaf": 0.2}, {"min_weight_fraction_leaf": 0.0}),
    "gains too little": ({"min_impurity_decrease": 0.1}, {"min_impurity_decrease": 0.0}),
    "one level for a subset": ({}, {"categorical_split": "one_vs_rest"}),
    "a threshold for an interval": ({"numeric_split": "interval"}, {"numeric_split": "threshold"}),
    "too few bands": ({"numeric_split": "multiway", "max_branches": 4}, {"max_branches": 2}),
    "too few widths": ({"numeric_split": "equal_width", "max_branches": 4}, {"max_branches": 3}),
}
PLANTINGS = [
    (criterion, swap)
    for criterion in CRITERIA
    for swap, (asked, _) in SWAPS.items()
    if criterion != "absolute_error" or "numeric_split" not in asked
]


def make_case(criterion, **parameters):
    """A band of the first column, a subset of the third's levels, and gaps in the second decide."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(n_values, size=160) for n_values in (20, 20, 6)]).astype(float)
    X[rng.random(160) < 0.1, 1] = np.nan
    signal = 3 * (abs(X[:, 0] - 9) < 5) + 2 * (X[:, 2] % 2) + 2 * np.isnan(X[:, 1]) - 3
    y = as_target(rng, signal + 0.5 * rng.standard_normal(160), criterion, 3)
    usual = {"max_depth": 3, "categorical_features": [2], "category_penalty": 0, "random_state": 0}
    parameters = usual | parameters
    return Case("small", X, y, rng.random(160) + 0.5, parameters, "f8", "c", False, None, False)


def fit_rightly(criterion, case):
    model = tree_for(criterion, **case.parameters).fit(case.X, case.y, case.weights)
    judge(case, model, case.X)
    return model


def assert_caught(case, model, tree, *arguments):
    model.tree_ = tree
    with pytest.raises(AssertionError):
        judge(case, model, case.X, *arguments)


@pytest.mark.parametrize(("criterion", "swap"), PLANTINGS)
def test_a_tree_grown_by_other_rules(criterion, swap):
    asked, grown = SWAPS[swap]
    case = make_case(criterion, **asked)
    wrong = tree_for(criterion, **case.parameters | grown).fit(case.X, case.y, case.weights)
    assert_caught(case, fit_rightly(criterion, case), wrong.tree_)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("field", ["upper", "value", "impurity", "weighted_n_node_samples"])
def test_one_figure_that_is_off_by_a_millionth(criterion, field):
    case = make_case(criterion)
    model = fit_rightly(criterion, case)
    figures = getattr(model.tree_, field).copy()
    split = np.flatnonzero(np.modf(model.tree_.threshold)[0] == 0.5)[-1]
    figures[split + (field == "upper")] *= 1 + 1e-6  # A threshold is the first child's upper limit.
    assert_caught(case, model, replace(model.tree_, **{field: figures}))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_missing_values_sent_the_wrong_way_and_a_tie_given_to_the_later_column(criterion):
    case = make_case(criterion)
    case = case._replace(X=case.X[:, [0, 1, 2, 0]])
    model = fit_rightly(criterion, case)
    tree = model.tree_
    assert_caught(case, model, replace(tree, feature=np.where(tree.feature == 0, 3, tree.feature)))
    flipped = tree.takes_missing ^ (tree.feature[tree.parent] == 0)
    assert_caught(case, model, replace(tree, takes_missing=flipped))


def test_leaves_that_were_not_grown_best_first():
    case = make_case("gini", max_depth=None)
    full, limited, level = (
        tree_for("gini", **case.parameters | size).fit(case.X, case.y).tree_
        for size in ({}, {"max_leaf_nodes": 8}, {"max_depth": 3})
    )
    assert_best_first(limited, full, 8)
    for wrong, n_leaves in ((limited, 7), (limited, 9), (level, level.n_leaves)):
        with pytest.raises(AssertionError):
            assert_best_first(wrong, full, n_leaves)


def test_id3_with_other_widths():
    case = make_case("entropy", max_branches=3)
    del case.parameters["category_penalty"]
    model = ID3Classifier(**case.parameters).fit(case.X, case.y, case.weights)
    judge(case, model, case.X, ID3Referee)
    wrong = ID3Classifier(**case.parameters | {"max_branches": 4}).fit(case.X, case.y, case.weights)
    assert_caught(case, model, wrong.tree_, ID3Referee)


def test_a_forests_tree_on_the_rows_of_another():
    case = make_case("squared_error")
    forest = RandomForestRegressor(2, **case.parameters).fit(case.X, case.y, case.weights)
    draws = np.bincount(forest.estimators_samples_[0], minlength=len(case.y))
    judge(case, forest[0], case.X, draws=draws)
    with pytest.raises(AssertionError):
        judge(case, forest[1], case.X, draws=draws)


@pytest.mark.parametrize("change", [{"min_cases": 6}, {"confidence": 0.001}, {"prune": False}], ids=str)
def test_c45_under_other_options(change):
    case = make_case("entropy")
    options = {"min_cases": 2, "confidence": 0.1, "prune": True, "subtree_raising": True}
    expected = PlainC45(case.X, case.y, [None, None, 6], **options).fit(case.weights)
    model = C45Classifier(categorical_features=[2], **options)
    assert_same_nodes(model.fit(case.X, case.y, case.weights).tree_, expected)
    with pytest.raises(AssertionError):
        assert_same_nodes(model.set_params(**change).fit(case.X, case.y, case.weights).tree_, expected)
