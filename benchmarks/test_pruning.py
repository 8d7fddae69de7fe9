"""Pruning a fully grown tree, on one thread: python3 ci/run.py test benchmarks --benchmark-enable

Without that flag each runs once, as a test.
"""

import pytest

from fasttree import DecisionTreeClassifier
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._pruning.path import find_costs, trace_path

N_ROWS = 100_000
CV_ROWS = 20_000
X, Y = synthetic_table(2 * N_ROWS)

OPTIONS = {
    "depth": {"max_depth": 10},
    "alpha": {"ccp_alpha": 1e-4},
    "validation": {"validation": (X[N_ROWS:], Y[N_ROWS:])},
    "few leaves": {"max_leaf_nodes": 50},
    "many leaves": {"max_leaf_nodes": 5000},
    "merge": {"max_depth": 16, "merge_leaves": True},
}


@pytest.fixture(scope="module")
def model():
    return DecisionTreeClassifier(max_bins=255, n_jobs=1).fit(X[:N_ROWS], Y[:N_ROWS])


def test_path(benchmark, model):
    assert benchmark(trace_path, model.tree_.parent, find_costs(model.tree_)).n_leaves[-1] == 1


@pytest.mark.parametrize("name", OPTIONS)
def test_prune(benchmark, model, name):
    assert 1 < benchmark(model.prune, **OPTIONS[name]).get_n_leaves() < model.get_n_leaves()


@pytest.mark.parametrize("ccp_alpha", [0.0, 1e-3, "cv"])
def test_fit(benchmark, ccp_alpha):
    """Five folds should cost about six plain fits."""
    model = DecisionTreeClassifier(ccp_alpha=ccp_alpha, max_bins=255, n_jobs=1)
    assert benchmark(model.fit, X[:CV_ROWS], Y[:CV_ROWS]).get_n_leaves() > 1
