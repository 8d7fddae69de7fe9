"""Fit one random case with one kind of estimator, and hold it against brute force. Return the counts."""

import inspect
from collections import Counter
from contextlib import contextmanager

import numpy as np
from mixed_tables import storing
from newton_steps import assert_best_splits, assert_true_steps
from oracle import CLASS_CRITERIA, assert_same_tree, codes_of, leaves_of, tree_for
from reliability.cases import SIZES, draw_case, dress, pick
from reliability.plain_c45 import PlainC45, assert_same_nodes
from reliability.referee import (
    ID3Referee,
    LookaheadReferee,
    Referee,
    SquaresReferee,
    assert_best_first,
    chooses_by_bins,
)
from reliability.workloads import SQUARES

import fasttree
from fasttree import C45Classifier, Dataset, DecisionTreeRegressor, ID3Classifier, engine
from fasttree._growth import grower
from fasttree._kernels.isa import dispatch

MOST_UNSAMPLED_ROWS = 32_768
# Brute force for Newton steps lists every subset of a column's categories.
MOST_NEWTON_CATEGORIES = 9
UNSAMPLED = {"max_features": None, "splitter": "best"}
NOT_LARGE = [size for size in SIZES if size != "large"]


def try_cart(seed):
    return try_tree(draw_case(seed), tree_for, Referee, seed)


def try_id3(seed):
    shapes = {"criterion": "entropy", "numeric_split": "equal_width", "categorical_split": "multiway"}
    case = draw_case([seed, 1], **shapes)
    min_gain = 0.0713 if case.y.ndim == 1 and seed % 3 == 0 else 0.0
    parameters = keep_known(ID3Classifier, case.parameters) | {"min_gain": min_gain}
    return try_tree(case._replace(parameters=parameters), ID3Classifier, ID3Referee, seed)


def try_tree(case, make, referee, seed):
    table = dress(case)
    model = fit(make, case, table, max_leaf_nodes=None)
    counts = judge(case, model, table, referee, seed)
    if max_leaves := case.parameters.get("max_leaf_nodes"):
        assert_best_first(fit(make, case, table).tree_, model.tree_, max_leaves)
    else:
        assert_same_tree(model.tree_, fit_plainly(make, case).tree_)
    return counts


def try_lookahead(seed):
    rng = np.random.default_rng([seed, 4, 1])
    depth, n_leaves = pick(rng, (2, None), (3, None), (4, None), (None, 3), (None, 8), (3, 6))
    sizes = pick(rng, *[NOT_LARGE] * 4, list(SIZES))
    case = draw_case([seed, 4], sizes, max_depth=depth, max_leaf_nodes=n_leaves, **UNSAMPLED)
    greedy, table = fit_plainly(tree_for, case).tree_, dress(case)
    case.parameters["lookahead"] = pick(rng, 1, 2) if case.X.size < 300 else 1
    model = fit(tree_for, case, table)
    found, limit = ((t.impurity * t.weighted_n_node_samples)[t.is_leaf].sum() for t in (model.tree_, greedy))
    assert found <= limit + 1e-9 * greedy.impurity[0] * greedy.weighted_n_node_samples[0]
    assert model.get_n_leaves() <= (n_leaves or len(case.y))
    assert_same_tree(model.tree_, fit_plainly(tree_for, case).tree_)
    return judge(case, model, table, LookaheadReferee, seed)


def try_own_criterion(seed):
    """Squared error, as a caller would write it."""
    fixed = {"criterion": "squared_error", "numeric_split": "threshold", "max_leaf_nodes": None}
    case = draw_case([seed, 5], categorical_split=["subset", "one_vs_rest"][seed // 10 % 2], **fixed)
    y, table = case.y.reshape(len(case.y), -1)[:, 0], dress(case)
    y, case.parameters["criterion"] = y - np.median(y), SQUARES  # Far from zero, the formula would cancel.
    case = case._replace(y=np.column_stack([np.ones(len(y)), y]))
    model = fit(DecisionTreeRegressor, case, table)
    assert_same_tree(model.tree_, fit_plainly(DecisionTreeRegressor, case).tree_)
    return judge(case._replace(y=y), model, table, SquaresReferee, seed)


def try_newton(seed):
    def grow(case, table, n_jobs):
        with searching_as(case):
            bins = engine.Bins(table, max_bins=max_bins, categorical_features=categories)
            options = {"sample_weight": case.weights, "leaves": leaves, "n_jobs": n_jobs, **limits}
            return engine.grow(bins, pairs, criterion="newton", l2=l2, category_penalty=0, **options)

    rng = np.random.default_rng([seed, 6, 1])
    case = draw_case([seed, 6], criterion="squared_error", numeric_split="threshold")
    y, categories = case.y.reshape(len(case.y), -1)[:, 0], case.parameters["categorical_features"]
    hessians = pick(rng, np.ones(len(y)), rng.random(len(y)) + 0.01, rng.lognormal(0, 2, len(y)))
    pairs, leaves = np.column_stack([y, hessians]), np.empty(len(y), np.int64)
    l2, max_bins, depth = pick(rng, 0, 0.5, 30), pick(rng, None, None, 5, 255, 1000), pick(rng, 1, 3, 7)
    min_rows, min_hessian = pick(rng, 1, 1, 4), pick(rng, 0, 0, 2.713)
    limits = {"max_depth": depth, "min_samples_leaf": min_rows, "min_weight_leaf": min_hessian}
    tree = grow(case, dress(case), case.parameters["n_jobs"])
    w = weigh(case)
    X, weighted = case.X[w > 0], (pairs * w[:, None])[w > 0]
    np.testing.assert_array_equal(leaves[w > 0], leaves_of(tree, X))
    assert_true_steps(tree, X, weighted, l2)
    assert_same_tree(tree, grow(as_plain(case), case.X, 1))
    is_listed = not (X[:, categories] >= MOST_NEWTON_CATEGORIES).any() and max_bins is None and len(X) < 500
    if is_listed:
        assert_best_splits(tree, X, weighted, l2, depth, categories, min_rows, min_hessian)
    return Counter({"nodes": tree.node_count, "trees in full": is_listed})


def try_c45(seed):
    rng = np.random.default_rng([seed, 2, 1])
    case = draw_case([seed, 2], NOT_LARGE, criterion="gain_ratio")
    options = {
        "min_cases": pick(rng, 1, 2, 2, 5) * (1 + len(case.y) // 300),  # Brute force is slow on large trees.
        "confidence": pick(rng, 0.25, 0.25, 0.5, 0.01),
        "prune": pick(rng, True, True, False),
        "subtree_raising": pick(rng, True, True, False),
        "min_gap": pick(rng, 0.0, 0.0, 1e-5, 0.3),
    }
    case = case._replace(parameters=keep_known(C45Classifier, case.parameters) | options | {"max_bins": None})
    n_levels = [
        len(np.unique(x[~np.isnan(x)])) if j in case.parameters["categorical_features"] else None
        for j, x in enumerate(case.X.T)
    ]
    expected = PlainC45(case.X, case.y, n_levels, **options).fit(weigh(case))
    return Counter(nodes=assert_same_nodes(fit(C45Classifier, case, dress(case)).tree_, expected))


def try_forest(seed):
    """One of its trees, as a tree on the rows that were drawn for it; and its answer as the mean of all."""
    rng, case = np.random.default_rng([seed, 3, 1]), draw_case([seed, 3], max_leaf_nodes=None)
    family = pick(rng, "RandomForest", "RandomForest", "ExtraTrees")
    task = "Classifier" if case.parameters["criterion"] in CLASS_CRITERIA else "Regressor"
    make, bootstrap = getattr(fasttree, family + task), pick(rng, True, True, False)
    options = {"n_estimators": pick(rng, 1, 2, 3), "bootstrap": bootstrap, "max_features": None}
    options |= pick(rng, {}, {"max_features": "sqrt", "count_constant_features": pick(rng, True, False)})
    case = case._replace(parameters=options | keep_known(make, case.parameters))
    table = dress(case)
    forest, number = fit(make, case, table), rng.integers(options["n_estimators"])
    assert_same_tree(forest[number].tree_, fit_plainly(make, case)[number].tree_)

    answers = [getattr(model, "predict_proba", model.predict)(table) for model in (forest, *forest)]
    found, *parts = [np.hstack(answer) if isinstance(answer, list) else answer for answer in answers]
    np.testing.assert_allclose(found, np.mean(parts, axis=0), rtol=0, atol=1e-12 * np.abs(parts).max())

    if case.parameters.pop("class_weight", None):
        case = case._replace(weights=balance_weights(case))
    draws = np.bincount(forest.estimators_samples_[number], minlength=len(case.y)) if bootstrap else None
    return judge(case, forest[number], table, Referee, seed, draws, forest)


def keep_known(make, parameters):
    return {name: value for name, value in parameters.items() if name in inspect.signature(make).parameters}


@contextmanager
def searching_as(case):
    grower.SEARCH_METHOD = case.search_method or "cheapest"
    dispatch.use_isa("baseline" if case.is_baseline else dispatch.default_isa())
    try:
        with storing(case.sparse_share):
            yield
    finally:
        grower.SEARCH_METHOD = "cheapest"
        dispatch.use_isa(dispatch.default_isa())


def fit(make, case, table, **changes):
    model = make(**case.parameters | changes)
    with searching_as(case):
        if case.is_binned_first:
            table = Dataset(table, max_bins=model.max_bins, categorical_features=model.categorical_features)
        return model.fit(table, case.y, case.weights)


def as_plain(case):
    return case._replace(search_method=None, is_baseline=False, sparse_share=None)


def fit_plainly(make, case):
    """Nothing in how the table is held or searched may change a bit.

    But lookahead, and a forest that chooses by bins, have other candidates in a sparse column.
    """
    plain, model = as_plain(case), make(**case.parameters)
    if case.parameters.get("lookahead") or (hasattr(model, "n_estimators") and chooses_by_bins(model)):
        plain = plain._replace(sparse_share=case.sparse_share)
    return fit(make, plain, case.X, n_jobs=1)


def weigh(case):
    w = np.ones(len(case.y)) if case.weights is None else case.weights
    if "class_weight" in case.parameters:
        for output in case.y.reshape(len(w), -1).T:
            _, classes, counts = np.unique(output, return_inverse=True, return_counts=True)
            w = w * (len(w) / (len(counts) * counts))[classes]
    return w


def balance_weights(case):
    """As in scikit-learn, a forest evens out the classes' weights, whereas a tree goes by their rows."""
    given = w = weigh(case)
    for output in case.y.reshape(len(w), -1).T:
        classes = np.unique(output, return_inverse=True)[1]
        totals = np.bincount(classes, given)
        w = w * given.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)[classes]
    return w


def find_bins(X, max_bins, categories):
    """Each cell's bin, and each bin's range. The engine's bins are checked, then trusted."""
    with storing(None):
        dataset = max_bins and Dataset(X, max_bins=max_bins)
    codes = codes_of(dataset) if dataset else np.empty(X.shape)
    ranges = []
    for j, x in enumerate(X.T):
        known = ~np.isnan(x)
        values, ranks = np.unique(x[known], return_inverse=True)
        bins = np.arange(len(values))
        if max_bins is not None and j not in categories and len(values) > max_bins:
            bins[ranks] = codes[known, j]
            assert (bins[ranks] == codes[known, j]).all() and np.isnan(codes[~known, j]).all()
            assert (np.diff(bins) >= 0).all() and bins[-1] < max_bins
            bins = np.unique(bins, return_inverse=True)[1]
        codes[:, j] = np.nan
        codes[known, j] = bins[ranks]
        is_first, is_last = np.diff(bins, prepend=-1) > 0, np.diff(bins, append=len(values)) > 0
        ranges.append(np.array([values[is_first], values[is_last]]))
        if len(X) > MOST_UNSAMPLED_ROWS and len(values) > bins.max(initial=0) + 1:
            top = dataset._binned.list_bins()[j].highest[-1]  # The last bin's is only the sample's.
            assert top in values[bins == bins[-1]]
            ranges[-1][1, -1] = top
    return codes, ranges


def judge(case, model, table, make_referee=Referee, seed=0, draws=None, forest=None):
    """`draws` says how often a bootstrap took each row."""
    w = weigh(case)
    binned = (w > 0) | case.is_binned_first
    max_bins = 255 if chooses_by_bins(forest) else model.max_bins_
    codes, ranges = find_bins(case.X[binned], max_bins, model.categorical_features)
    n_drawn = None
    if draws is not None:
        # Only where heavy rows are withheld from some trees, and classes are uneven, are fewer drawn.
        n_drawn, may_draw_fewer = np.count_nonzero(w), hasattr(model, "classes_") and np.ptp(w[w > 0]) > 0
        assert draws.sum() == n_drawn or (may_draw_fewer and 0 < draws.sum() < n_drawn)
        assert not draws[w == 0].any()
        w = draws.astype(float)
    kept = w > 0
    referee = make_referee(
        model, case.X[kept], codes[kept[binned]], case.y[kept], w[kept], ranges, n_drawn, forest
    )
    ends = model.apply(table)[kept]
    referee.check_totals(ends)
    referee.check_nodes(ends, np.random.default_rng(seed))
    return referee.counts
