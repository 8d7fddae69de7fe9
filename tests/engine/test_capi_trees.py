"""Whole trees through the C functions, against `engine.grow` and a walk of the nodes that C reads."""

import ctypes
import gc
import signal
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p

import numba
import numpy as np
import pandas as pd
import pytest
from oracle import as_target, assert_same_tree, mixed_table

import fasttree
from fasttree import engine
from fasttree.engine import _from_c, capi

OPTIONS = {
    "max_depth": capi.MAX_DEPTH,
    "max_leaf_nodes": capi.MAX_LEAF_NODES,
    "min_impurity_decrease": capi.MIN_IMPURITY_DECREASE,
    "max_features": capi.MAX_FEATURES,
    "category_penalty": capi.CATEGORY_PENALTY,
    "random_state": capi.SEED,
    "n_jobs": capi.N_THREADS,
    "l2": capi.L2,
}
LIMITS = [
    {},
    {"max_depth": 3, "n_jobs": 1},
    {"max_leaf_nodes": 9, "category_penalty": 0},
    {"max_features": 3, "random_state": 2**32 - 1},
    {"max_features": 0.5, "random_state": 1, "min_impurity_decrease": 0.002},
]


def at(array):
    return None if array is None else array.ctypes.data


@pytest.fixture
def open_context():
    made = []

    def open_one(table, **options):
        made.append(context := c_void_p())
        assert capi.context_new(table, byref(context)) == capi.OK
        for name, value in options.items():
            assert capi.set_option(context, OPTIONS[name], value) == capi.OK
        return context

    yield open_one
    for context in made:
        capi.context_free(context)


def grow(context, n_rows, rows=None, leaves=None):
    tree = c_void_p()
    status = capi.grow(
        context, at(rows), n_rows, at(leaves), 0 if leaves is None else len(leaves), byref(tree)
    )
    assert status == capi.OK, capi.grow_message(context)
    return tree


def take_object(tree):
    found = capi.tree_object(tree)
    capi.tree_free(tree)
    return found


def read_array(address, size, dtype):
    return np.frombuffer(ctypes.string_at(int(address), int(size) * np.dtype(dtype).itemsize), dtype)


def read_nodes(tree):
    shape = np.zeros(3, np.int64)
    assert capi.tree_shape(tree, at(shape), at(shape[1:]), at(shape[2:])) == capi.OK
    nodes = np.empty(shape[0], capi.NODE)
    assert not any(capi.tree_node(tree, number, at(nodes[number:])) for number in range(len(nodes)))
    return nodes, np.array([read_array(own, shape[1], np.float64) for own in nodes["value"]]), shape[2]


def walk(nodes, row):
    """As the header says."""
    number = 0
    while (node := nodes[number])["left"] >= 0:
        value = row[node["feature"]]
        if np.isnan(value):
            goes_left = node["missing_left"]
        elif np.isnan(node["threshold"]):
            listed = read_array(node["categories"], node["n_categories"], np.uint32)
            goes_left = (value in listed) != node["missing_left"]
        else:
            goes_left = value <= node["threshold"]
        number = node["left" if goes_left else "right"]
    return number


def predict(tree, X, n_values):
    leaves, values = np.empty(len(X), np.int64), np.empty((len(X), n_values))
    assert capi.predict(tree, at(X), X.itemsize, len(X), *X.strides, at(leaves), at(values), values.size) == 0
    return leaves, values


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "gain_ratio", "squared_error", "absolute_error", "poisson"]
)
def test_it_is_the_engines_tree(criterion, seed, open_context):
    rng, number = np.random.default_rng(seed), getattr(capi, criterion.upper())
    X, signal = mixed_table(rng, 600, 5, 2, 0.1, max_levels=[5, 400][seed % 2])
    bins = engine.Bins(X, max_bins=[16, 255, None][seed % 3], categorical_features=[5, 6])
    context, weights = open_context(bins.address, **LIMITS[seed]), rng.random(600) if seed % 2 else None
    if number <= capi.GAIN_RATIO:
        y = as_target(rng, signal, criterion, 3).astype(np.int64)
        assert capi.set_classes(context, at(y), 3, at(weights), number) == capi.OK
    else:
        y = np.ascontiguousarray(as_target(rng, signal, criterion, 3, 1 + seed % 2), np.float64)
        assert capi.set_values(context, at(y), 1 + seed % 2, at(weights), number) == capi.OK
    assert capi.set_leaf_limits(context, 1 + seed, 0.5 * seed) == capi.OK
    n_listed, rows, leaves = [600, 450][seed % 2], None, np.empty((2, 600), np.int64)
    if seed > 2:
        rows = rng.integers(0, 600, n_listed)

    tree = grow(context, n_listed, rows, leaves[0])
    expected = engine.grow(
        bins,
        y,
        criterion=criterion,
        rows=slice(n_listed) if rows is None else rows,
        sample_weight=weights,
        min_samples_leaf=1 + seed,
        min_weight_leaf=0.5 * seed,
        leaves=leaves[1],
        **LIMITS[seed],
    )
    np.testing.assert_array_equal(*leaves)
    nodes, values, depth = read_nodes(tree)
    assert depth == expected.max_depth
    np.testing.assert_array_equal(values, expected.value.reshape(len(nodes), -1))
    for own, name in [("n_rows", "n_node_samples"), ("weight", "weighted_n_node_samples"), ("impurity",) * 2]:
        np.testing.assert_array_equal(nodes[own], getattr(expected, name))

    new = bins.as_numbers(rng.permuted(X, axis=0))
    for matrix in (new, np.asfortranarray(new, np.float32), new[::-2]):
        found, predicted = predict(tree, matrix, values.shape[1])
        np.testing.assert_array_equal(found, expected.apply(matrix))
        np.testing.assert_array_equal(predicted, values[found])
    np.testing.assert_array_equal([walk(nodes, row) for row in new[:40]], expected.apply(new[:40]))
    assert_same_tree(take_object(tree), expected)


@pytest.mark.parametrize("max_bins", [255, None])
def test_newton_steps(max_bins, open_context):
    rng = np.random.default_rng(0)
    X, directions = rng.normal(size=(3000, 3)), np.array([1, 0, -1], np.int8)
    bins, limits = engine.Bins(X, max_bins=max_bins), {"max_depth": 4, "l2": 2.5}
    context, out = open_context(bins.address, **limits), np.empty(bins.n_codes * 3)
    assert capi.set_monotonic(context, at(directions)) == capi.set_leaf_limits(context, 1, 20) == capi.OK
    for _ in range(2):
        pairs = np.column_stack([np.sin(3 * X).sum(axis=1), np.ones(3000)]) * rng.random((3000, 2))
        assert capi.set_values(context, at(pairs), 2, None, capi.NEWTON) == capi.OK
        expected = engine.grow(
            bins, pairs, criterion="newton", monotonic_cst=directions, min_weight_leaf=20, **limits
        )
        assert expected.node_count > 5
        assert_same_tree(take_object(grow(context, 3000)), expected)

    assert capi.histogram(context, None, 3000, None, 1, at(out), out.size) == capi.OK
    np.testing.assert_array_equal(out, engine.histogram(bins, pairs, features=[0]).ravel())
    assert capi.best_split(context, None, 3000, None, 3, at(out), None, 0) == capi.BAD_CRITERION
    assert (
        capi.score_thresholds(context, None, 3000, 0, at(out), at(out), 3000, at(out)) == capi.BAD_CRITERION
    )
    assert capi.set_values(context, at(pairs), 1, None, capi.NEWTON) == capi.BAD_ARGUMENT
    pairs[7, 1] = -1
    assert capi.grow(context, None, 3000, None, 0, byref(c_void_p())) == capi.BAD_VALUE
    assert b"Hessian" in capi.grow_message(context)


def test_a_criterion_of_ones_own(open_context):
    @numba.cfunc("f8(CPointer(f8), CPointer(f8), i8, CPointer(f8))")
    def gain(left, right, n_sums, least):
        if min(left[0], right[0]) < least[0]:
            return np.nan
        gap = left[1] / left[0] - right[1] / right[0]
        return gap**2 * left[0] * right[0] / (left[0] + right[0]) if least[0] else np.inf

    @numba.cfunc("intc(CPointer(f8), i8, CPointer(f8), voidptr)")
    def value(sums, n_sums, out, _):
        out[0], out[1] = sums[1] / sums[0], n_sums
        return 0

    X, y = mixed_table(np.random.default_rng(0), 900, 5, 0, 0.1)
    bins, least, statistics = engine.Bins(X), np.array([30.0]), np.column_stack([np.ones(900), y])
    context, functions = open_context(bins.address, max_depth=4), (gain.address, value.address)
    assert capi.set_statistics(context, at(statistics), 2, None, *functions, 2, at(least)) == capi.OK
    values = predict(tree := grow(context, 900), bins.as_numbers(X), 2)[1]
    capi.tree_free(tree)
    np.testing.assert_allclose(
        values[:, :1], engine.grow(bins, y, max_depth=4, min_samples_leaf=30).predict(X)
    )
    assert (values[:, 1] == 2).all()

    assert capi.best_split(context, None, 900, None, 5, at(values), None, 0) == capi.BAD_CRITERION
    least[0] = 0
    assert capi.grow(context, None, 900, None, 0, byref(c_void_p())) == capi.FAILED
    assert b"gain is infinite" in capi.grow_message(context)
    assert capi.set_classes(context, None, 1, None, capi.GINI) == capi.OK
    assert take_object(grow(context, 900)).node_count == 1


@pytest.mark.parametrize("n_codes", [9, 256, 700])
def test_a_tree_outlives_a_table_that_was_made_in_c(n_codes):
    rng, n_bins, is_categorical = np.random.default_rng(0), np.full(9, n_codes - 1), np.arange(9) % 4 == 3
    codes = rng.integers(0, n_codes, (900, 9)).astype(np.uint16)
    y, table, context = codes[:, 3] % 2 + codes[:, 8] / n_codes, c_void_p(), c_void_p()
    assert not capi.table_new(
        at(codes), 2, *codes.shape, *codes.strides, at(n_bins), at(is_categorical), byref(table)
    )
    assert (
        capi.context_new(table, byref(context))
        == capi.set_values(context, at(y), 1, None, capi.SQUARED_ERROR)
        == 0
    )
    first, tree = grow(context, 10), grow(context, 900)
    owner = weakref.ref(capi.tree_object(first))
    capi.tree_free(first)
    capi.context_free(context)
    capi.table_free(table)
    gc.collect()
    assert owner() is None

    expected = engine.grow(
        engine.Bins.from_codes(codes, n_bins=n_bins, categorical_features=is_categorical), y
    )
    X = np.where(codes == n_bins, np.nan, codes)
    np.testing.assert_array_equal(predict(tree, X, 1)[1], expected.predict(X))
    assert_same_tree(take_object(tree), expected)


def test_the_tree_has_the_names_of_its_bins(open_context):
    bins, y = engine.Bins(pd.DataFrame({"town": ["Ayr", "Bath", "Ayr"]})), np.array([0, 1, 0])
    assert capi.set_classes(context := open_context(bins.address), at(y), 2, None, capi.GINI) == capi.OK
    assert "town == 'Bath'" in fasttree.export_text(take_object(grow(context, 3)))
    assert capi.set_classes(context, None, 2, None, capi.GINI) == capi.OK
    assert take_object(grow(context, 3)).value.tolist() == [[[1, 0]]]


def test_each_mistake_has_its_code(open_context):
    bins, labels, tree = engine.Bins([[0.0], [1], [2]]), np.array([0, 1, 1]), c_void_p()
    context, out = open_context(bins.address), np.full(6, 7)
    negative, nan, zeros = np.array([1.0, -1, 1]), np.array([1.0, np.nan, 1]), np.zeros(3)

    def attempt(rows=None, n_rows=3, size=3):
        return capi.grow(context, at(rows), n_rows, at(out), size, byref(tree))

    assert (attempt(), capi.grow_message(context)) == (capi.NO_TARGET, b"No target has been set.")
    for setter, arguments, error in [
        (capi.set_classes, (at(labels), 1, None, capi.GINI), capi.BAD_LABEL),
        (capi.set_classes, (at(labels), 2, at(negative), capi.GINI), capi.BAD_WEIGHT),
        (capi.set_classes, (at(labels), 2, at(zeros), capi.GINI), capi.FAILED),
        (capi.set_values, (at(nan), 1, None, capi.SQUARED_ERROR), capi.BAD_VALUE),
        (capi.set_values, (at(negative), 1, None, capi.POISSON), capi.BAD_VALUE),
    ]:
        assert (setter(context, *arguments), attempt()) == (capi.OK, error)
    assert capi.set_classes(context, at(labels), 2, None, capi.GINI) == capi.OK
    assert attempt(n_rows=4) == attempt(np.array([0, -1]), 2) == capi.BAD_ROW
    assert attempt(n_rows=0) == attempt(n_rows=1 << 40) == capi.BAD_ARGUMENT
    assert attempt(size=2) == capi.SHORT_BUFFER
    assert capi.set_option(context, len(OPTIONS), 1) == capi.set_option(context, -1, 1) == capi.BAD_ARGUMENT
    for value in (0, 2.5, np.inf):
        assert (capi.set_option(context, capi.MAX_DEPTH, value), attempt()) == (capi.OK, capi.FAILED)
        assert capi.grow_message(context).startswith(b"max_depth must be")
    assert not tree and (out == 7).all()

    assert capi.set_option(context, capi.MAX_DEPTH, np.nan) == attempt() == capi.OK
    assert capi.grow_message(context) == b"No error."
    assert capi.tree_node(tree, 3, at(out)) == capi.tree_node(tree, -1, at(out)) == capi.BAD_ARGUMENT
    assert capi.predict(tree, at(zeros), 8, 3, 8, 8, None, at(out), 5) == capi.SHORT_BUFFER
    for cells, cell_bytes, n_rows, stride in [(0, 2, 3, 8), (0, 8, -1, 8), (0, 8, 2, 12), (1, 8, 1, 8)]:
        status = capi.predict(tree, at(zeros) + cells, cell_bytes, n_rows, stride, 8, at(out), None, 0)
        assert status == capi.BAD_ARGUMENT
    assert capi.predict(tree, at(zeros), 8, 0, 8, 8, None, None, 0) == capi.OK
    assert out.tolist() == [1, 2, 2, 7, 7, 7]
    capi.tree_free(tree)


def test_ctrl_c_comes_back_as_a_code_and_is_then_raised(open_context, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    bins, caught = engine.Bins([[0.0], [1]]), []
    assert capi.set_classes(context := open_context(bins.address), None, 1, None, capi.GINI) == capi.OK
    monkeypatch.setattr(_from_c, "grow", interrupt)
    earlier = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        assert capi.grow(context, None, 2, None, 0, byref(c_void_p())) == capi.INTERRUPTED
        time.sleep(0)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert caught == [signal.SIGINT]


@pytest.mark.skipif(sys.platform != "linux", reason="it starts threads as Linux does")
def test_threads_that_python_did_not_start_grow_and_predict():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    bins, y, values = engine.Bins(X), np.sign(X[:, 1]) + X[:, 2], np.zeros((4, len(X)))
    table, to_y, to_X, n_rows = bins.address, at(y), at(X), len(X)

    @numba.cfunc("intp(intp)")
    def work(out):
        context, tree = np.zeros(1, np.intp), np.zeros(1, np.intp)
        capi.context_new(table, context.ctypes)
        capi.set_values(context[0], to_y, 1, 0, capi.SQUARED_ERROR)
        capi.set_option(context[0], capi.MAX_DEPTH, 4.0)
        capi.grow(context[0], 0, n_rows, 0, 0, tree.ctypes)
        capi.predict(tree[0], to_X, 8, n_rows, 24, 8, 0, out, n_rows)
        capi.tree_free(tree[0])
        capi.context_free(context[0])
        return 0

    def run(out):
        library, thread = ctypes.CDLL(None), c_void_p()
        assert library.pthread_create(byref(thread), None, c_void_p(work.address), out.ctypes) == 0
        assert library.pthread_join(thread, None) == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, values))
    assert (values == engine.grow(bins, y, max_depth=4).predict(X)[:, 0]).all()
