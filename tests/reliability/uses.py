"""Fit one random case under a random mix of options, and hold what the model then answers against NumPy."""

import pickle
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from explained import brute_force, expect_for_subsets, listed
from export_cases import read_cells
from numpy.testing import assert_allclose, assert_array_equal
from oracle import CLASS_CRITERIA, assert_same_tree
from reliability.cases import draw_case, dress, pick
from reliability.trials import NOT_LARGE, UNSAMPLED, fit, fit_plainly, keep_known, searching_as
from saved_models import assert_same
from scipy.sparse import issparse

import fasttree

N_NEW_ROWS = 12
MOST_SHAP_COLUMNS = 8
MOST_TRACED_CELLS = 2000
TRACEABLE = UNSAMPLED | {"monotonic_cst": None}
OPTIONS = ("ccp_scoring", "costs", "honest", "lookahead", "monotonic_cst", "oob_score")


def try_uses(seed):
    rng = np.random.default_rng([seed, 7, 1])
    make, case = draw_model(rng, draw_case([seed, 7], NOT_LARGE))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB")
        model, plain = fit(make, case, dress(case)), fit_plainly(make, case)
    for own, other in zip(list_trees(model), list_trees(plain), strict=True):
        assert_same_tree(own, other)
    assert_array_equal(getattr(model, "oob_score_", 0), getattr(plain, "oob_score_", 0))

    # The columns are shuffled apart, so that rows bring a node values that it has not seen.
    new = dress(case._replace(X=rng.permuted(case.X, axis=0)[:N_NEW_ROWS]))
    with searching_as(case):
        check_answers(model, new)
        check_contributions(model, new)
    check_storage(model, new)
    check_words(rng, model, new)
    can_trace = all(
        np.array_equal(case.parameters.get(name, usual), usual) for name, usual in TRACEABLE.items()
    )
    if hasattr(model, "tree_") and can_trace and case.X.size < MOST_TRACED_CELLS:
        check_trace(model, case)
    return Counter([make.__name__, *(name for name in OPTIONS if name in case.parameters)])


def draw_model(rng, case):
    """The estimator, and the case with options that go together."""
    given, (n_rows, n_columns) = case.parameters, case.X.shape
    has_classes, has_one_output = given["criterion"] in CLASS_CRITERIA, case.y.ndim == 1
    family = pick(rng, "DecisionTree", "DecisionTree", "RandomForest", "RandomForest", "ExtraTrees")
    if has_classes and has_one_output and rng.random() < 0.25:
        family = pick(rng, "ID3", "C45")
        given = {name: value for name, value in given.items() if name not in ("criterion", *UNSAMPLED)}
    make = getattr(fasttree, family + ("Classifier" if has_classes else "Regressor"))
    options, n_classes = {"n_estimators": pick(rng, 1, 3, 9)}, len(np.unique(case.y))
    is_binary = given["numeric_split"] == "threshold" and given["categorical_split"] != "multiway"
    if has_classes and has_one_output and rng.random() < 0.4:
        options["costs"] = rng.integers(1, 9, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    if is_binary and has_one_output and (n_classes == 2 or not has_classes) and rng.random() < 0.3:
        options["monotonic_cst"] = rng.integers(-1, 2, n_columns)
        options["monotonic_cst"][given["categorical_features"]] = 0
    elif rng.random() < 0.4:
        options["honest"] = pick(rng, True, 0.3)
    if family == "DecisionTree" and rng.random() < 0.4:
        options |= {"lookahead": 1, "max_depth": 3, **UNSAMPLED}
    if family in ("DecisionTree", "ID3") and n_rows > 30 and rng.random() < 0.4:
        scoring = pick(rng, "brier", "accuracy", "log_loss")
        options |= {"ccp_alpha": "cv", "ccp_cv": 3, "ccp_scoring": scoring}
    if n_rows > 30 and rng.random() < 0.3:
        options |= {"oob_score": True, "bootstrap": True}
    return make, case._replace(parameters=keep_known(make, given | options))


def list_trees(model):
    return [member.tree_ for member in getattr(model, "estimators_", [model])]


def read_rows(model, X):
    return read_cells(model, X.toarray() if issparse(X) else X)


def answer(model, X):
    """[row, output, class]"""
    if not hasattr(model, "classes_"):
        return model.predict(X).reshape(-1, model.n_outputs_, 1)
    return stack_outputs(model.predict_proba(X), 1)


def stack_outputs(arrays, axis):
    """Each has classes along its last axis, and is padded to the most that any has."""
    most = max(own.shape[-1] for own in listed(arrays))
    widths = [[(0, 0)] * (own.ndim - 1) + [(0, most - own.shape[-1])] for own in listed(arrays)]
    return np.stack(list(map(np.pad, listed(arrays), widths)), axis)


def find_tolerance(trees):
    return 1e-11 * max(np.abs(tree.value).max() for tree in trees)


def check_answers(model, new):
    trees, is_known = list_trees(model), np.ones((1, model.n_features_in_), bool)
    expected = [
        np.mean([expect_for_subsets(tree, row, is_known)[0] for tree in trees], axis=0)
        for row in read_rows(model, new)[:3]
    ]
    found = answer(model, new)
    assert_allclose(found[:3], expected, rtol=0, atol=find_tolerance(trees))
    if getattr(model, "costs", None) is not None:
        risks = found[:, 0] @ model.costs
        chosen = risks[np.arange(len(risks)), model.classes_.searchsorted(model.predict(new))]
        assert_allclose(chosen, risks.min(axis=1), rtol=0, atol=1e-12)


def check_contributions(model, new):
    trees, expected = list_trees(model), answer(model, new)
    for method in ("path", "shap"):
        explained = model.explain(new, method=method)
        changes, baseline = explained.contributions, explained.baseline
        if hasattr(model, "classes_"):
            changes, baseline = stack_outputs(changes, 2), stack_outputs(baseline, 0)
        else:
            changes, baseline = np.stack(listed(changes), 2), np.stack(listed(baseline))
        changes = changes.reshape(len(expected), model.n_features_in_, *expected.shape[1:])
        total = baseline.reshape(expected.shape[1:]) + changes.sum(axis=1)
        assert_allclose(total, expected, rtol=0, atol=find_tolerance(trees))
    if model.n_features_in_ <= MOST_SHAP_COLUMNS:
        values = brute_force(trees, read_rows(model, new)[0])[1]
        assert_allclose(changes[0], values, rtol=0, atol=find_tolerance(trees))


def check_storage(model, new):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        loaded = fasttree.load(Path(folder, "model"))
    for twin in (loaded, pickle.loads(pickle.dumps(model))):
        assert_same(twin.predict(new), model.predict(new))
        for own, other in zip(list_trees(twin), list_trees(model), strict=True):
            assert_same_tree(own, other)


def check_words(rng, model, new):
    """There is a rule for each leaf, whatever class is in focus."""
    tree = model[-1] if hasattr(model, "estimators_") else model
    has_focus = hasattr(model, "classes_") and model.n_outputs_ == 1
    focus = {"focus": pick(rng, *model.classes_)} if has_focus else {}
    assert len(fasttree.export_rules(tree, as_records=True, **focus)) >= tree.get_n_leaves()
    assert fasttree.export_text(tree, **focus) and str(model.explain(new, **focus)[0])


def check_trace(model, case):
    with searching_as(case):
        table = dress(case)
        if case.is_binned_first:
            table = fasttree.Dataset(
                table, max_bins=model.max_bins, categorical_features=model.categorical_features
            )
        trace = fasttree.trace_tree(model, table, case.y, case.weights)
    assert str(trace)
    for node in trace.nodes:
        assert sum(own.is_chosen and own.split is not None for own in node.candidates) == (not node.is_leaf)
    if not isinstance(model, fasttree.C45Classifier):  # That is traced before it prunes.
        assert sorted(node.n_rows for node in trace.nodes) == sorted(model.tree_.n_node_samples)
