"""The same data gives the same bits, whatever route the work takes."""

import numpy as np
import pytest
from oracle import as_classes, assert_same_tree, mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._growth import depth_first, grower
from fasttree._kernels.isa import dispatch

CASES = {
    "gini": (2, False, {}),
    "entropy, many classes": (9, False, {"criterion": "entropy"}),
    "weighted": (3, True, {}),
    "exact": (2, False, {"max_bins": None, "max_depth": 8}),
    "sampled": (2, False, {"max_features": 3, "random_state": 5}),
    "best first": (3, True, {"max_leaf_nodes": 300}),
    "regression": (0, False, {"max_depth": 14}),
    "weighted regression": (0, True, {"min_samples_leaf": 9}),
}


@pytest.fixture(scope="module", params=CASES)
def grow(request):
    n_classes, is_weighted, parameters = CASES[request.param]
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 50_000, 9, 2, missing=0.1, max_levels=400)
    X = np.column_stack([X, X[:, :3], -X[:, 0]])
    make = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    y = as_classes(signal, n_classes) if n_classes else signal
    w = 10 ** rng.uniform(-14, 0, len(X)) if is_weighted else None

    def fit(n_jobs):
        settings = {"max_bins": 255, "categorical_features": [9, 10], "n_jobs": n_jobs} | parameters
        return make(**settings).fit(X, y, w).tree_

    fit.reference = fit(1)
    return fit


@pytest.mark.parametrize("n_jobs", [1, 2, 7])
def test_threads_and_instruction_sets(grow, isa, n_jobs):
    assert_same_tree(grow(n_jobs), grow.reference)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(grower, "HISTOGRAM_BUDGET", 1), (grower, "MAX_STORED_CODES", 8), (depth_first, "SUBTREE_CELLS", 2000)],
)
def test_memory_limits(grow, monkeypatch, module, name, value):
    monkeypatch.setattr(module, name, value)
    assert_same_tree(grow(2), grow.reference)


def test_a_duplicated_column_is_never_chosen():
    X, y = mixed_table(np.random.default_rng(0), 5000, 10, missing=0.1)
    assert DecisionTreeRegressor().fit(np.hstack([X, X]), y).tree_.feature.max() == 9


def test_the_environment_forces_an_instruction_set(monkeypatch):
    monkeypatch.setenv("FASTTREE_SIMD", "Baseline")
    assert dispatch.default_isa() == "baseline"
    with pytest.raises(ValueError, match="FASTTREE_SIMD must be one of"):
        dispatch.use_isa("mmx")
