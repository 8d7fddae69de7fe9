"""Each kernel by itself, on one thread: python3 ci/run.py test benchmarks --benchmark-enable

Without that flag each runs once, as a test.
"""

import numpy as np
import pytest

from fasttree import Dataset, DecisionTreeClassifier
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._data.binning.codes import allocate_codes, encode
from fasttree._data.binning.layout import Sample, plan_layout, sample_rows
from fasttree._data.reading.tables import read_table
from fasttree._growth.grower import Grower
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets
from fasttree._kernels.bins.edges import choose_edges
from fasttree._kernels.common.columns import read_column
from fasttree._kernels.grow.records import assemble
from fasttree._kernels.isa import dispatch

N_ROWS = 200_000
X, Y = synthetic_table(N_ROWS)


def grower_for(n_rows, criterion="gini", max_bins=255, table=X, max_depth=99, **settings):
    binned = Dataset(table[:n_rows], max_bins=max_bins, **settings)._binned
    params = GrowthParams(criterion, "subset", max_depth, None, table.shape[1], 2, 1, 0.0, 0.0)
    n_classes = 2 if criterion in ("gini", "entropy") else 0
    target = Y[:n_rows].astype(np.int32 if n_classes else np.float64)
    return Grower(binned, Targets(target[:, None], n_classes), params, 1), binned


def search_root(grower):
    return grower.search([grower.make_root(0)], 0)


@pytest.fixture(params=dispatch.available_isas())
def isa(request):
    dispatch.use_isa(request.param)
    yield
    dispatch.use_isa(dispatch.default_isa())


def test_read_a_column(benchmark):
    assert (benchmark(read_column, X, 3, N_ROWS) == X[:, 3]).all()


def test_choose_edges(benchmark):
    assert benchmark(choose_edges, np.ones(16_384), 255)[-1] == 16_383


def test_encode(benchmark, isa):
    table = read_table(X)
    layout = plan_layout(Sample(table, sample_rows(N_ROWS, 255), 255), 1)
    codes = allocate_codes(layout.groups, N_ROWS, 28)
    benchmark(encode, [table], layout, codes, range(28), 1)
    assert codes.narrow.max() == 254


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_count(benchmark, criterion):
    """A search this large is nearly all counting."""
    assert benchmark(search_root, grower_for(N_ROWS, criterion)[0])[0].decrease > 0


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_score(benchmark, isa, criterion):
    """With a row a bin, a search is nearly all scoring."""
    assert benchmark(search_root, grower_for(255, criterion)[0])[0].decrease > 0


@pytest.mark.parametrize("n_rows", [16, 64, 256, 1024])
@pytest.mark.parametrize("method", ["histogram", "comparison", "sorting"])
def test_running_sums(benchmark, isa, method, n_rows, monkeypatch):
    monkeypatch.setattr("fasttree._growth.grower.SEARCH_METHOD", method)
    assert benchmark(search_root, grower_for(n_rows, max_bins=65_535)[0])[0].decrease > 0


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_open_bins(benchmark, isa, criterion):
    """What this takes beyond test_count, on as many rows, is the price of an exact search."""
    assert benchmark(search_root, grower_for(N_ROWS, criterion, max_bins=None)[0])[0].decrease > 0


def test_sweep_medians(benchmark):
    assert benchmark(search_root, grower_for(10_000, "absolute_error")[0])[0].decrease > 0


def test_category_subsets(benchmark):
    grower, _ = grower_for(2000, table=np.round(X[:, :8] * 30), categorical_features=range(8))
    assert benchmark(search_root, grower)[0].decrease > 0


@pytest.mark.parametrize("max_depth", [1, 99], ids=["partition", "partition and subtract"])
def test_divide(benchmark, max_depth):
    def searched_root():
        grower, _ = grower_for(N_ROWS, max_depth=max_depth)
        return (grower, search_root(grower)), {}

    children = benchmark.pedantic(
        lambda grower, nodes: grower.divide(nodes, 0), setup=searched_root, rounds=20
    )
    assert sum(child.n_rows for child in children) == N_ROWS


def test_assemble(benchmark):
    grower, _ = grower_for(N_ROWS)
    grower.workers[0].finish(grower.make_root(0))
    arrays = benchmark(assemble, [grower.workers[0].log], [], 2)
    assert arrays["n_node_samples"][0] == N_ROWS


@pytest.mark.parametrize("max_depth", [10, None])
def test_traverse(benchmark, max_depth):
    tree = DecisionTreeClassifier(max_depth=max_depth).fit(X, Y).tree_
    assert (tree.children_left[benchmark(tree._predictor.find_leaves, X, 0, N_ROWS)] < 0).all()
