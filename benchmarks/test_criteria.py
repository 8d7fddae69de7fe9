"""Gini, entropy and gain ratio, on one thread: python3 ci/run.py test benchmarks --benchmark-enable

Without that flag each runs once, as a test. `fasttree bench` times the same calls.
"""

import pytest

from fasttree import Dataset
from fasttree._benchmark import defaults
from fasttree._benchmark.contenders import CONTENDERS, Contender
from fasttree._benchmark.scoring import BIN_COUNTS, CLASS_COUNTS, count_node, count_thresholds, draw_node
from fasttree._benchmark.synthetic import synthetic_table

# Enough searches in a call to hide the call itself.
ROUNDS = 10


@pytest.fixture(scope="module")
def table():
    return synthetic_table(defaults.N_ROWS)


@pytest.fixture(
    scope="module",
    params=[(n_classes, n_bins) for n_classes in CLASS_COUNTS for n_bins in BIN_COUNTS],
    ids="{0[0]} classes, {0[1]} bins".format,
)
def node(request):
    return Dataset(*draw_node(*request.param), max_bins=request.param[1]), request.param[0]


@pytest.mark.parametrize("contender", CONTENDERS)
def test_score_a_histogram(benchmark, node, contender):
    data, n_classes = node
    benchmark.group = f"scoring: {n_classes} classes, {data.max_bins} bins"
    benchmark.extra_info["thresholds"] = ROUNDS * count_thresholds(data.max_bins)
    assert benchmark(count_node(data, contender).best_score, ROUNDS) > 0


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("max_bins", [defaults.MAX_BINS, None])
def test_fit(benchmark, table, max_bins, contender):
    benchmark.group = f"whole fit: max_bins={max_bins}"
    model = Contender(criterion=contender, max_depth=defaults.MAX_DEPTH, max_bins=max_bins, n_jobs=1)
    assert benchmark(model.fit, *table).get_depth() == defaults.MAX_DEPTH
    benchmark.extra_info["leaves"] = model.get_n_leaves()
