"""The C functions, through ctypes and Numba, and the promises that the header makes."""

import ctypes
import re
import subprocess
import sys
import time
from ctypes import byref, c_int64, c_void_p
from pathlib import Path

import numba
import numpy as np
import pytest

import fasttree
from fasttree import engine
from fasttree.engine import capi

HEADER = Path(fasttree.get_include(), "fasttree.h").read_text()
# Compiled extensions depend on all this. Add to the ends, and change nothing.
FUNCTIONS = {
    1: [
        ("error_message", "i"),
        ("table_new", "PNNNNNPPP"),
        ("table_free", "P"),
        ("table_shape", "PPPP"),
        ("table_feature", "PNPP"),
        ("context_new", "PP"),
        ("context_free", "P"),
        ("set_classes", "PPNPN"),
        ("set_values", "PPNPN"),
        ("set_leaf_limits", "PNF"),
        ("histogram", "PPNPNPN"),
        ("score_thresholds", "PPNNPPNP"),
        ("best_split", "PPNPNPPN"),
        ("partition", "PPNNPNPP"),
    ],
    2: [
        ("set_statistics", "PPNPPPNP"),
        ("set_option", "PNF"),
        ("set_monotonic", "PP"),
        ("grow", "PPNPNP"),
        ("grow_message", "P"),
        ("tree_free", "P"),
        ("tree_object", "P"),
        ("tree_shape", "PPPP"),
        ("tree_node", "PNP"),
        ("predict", "PPNNNNPPN"),
    ],
}
ERRORS = """OK NOT_IMPORTED NO_MEMORY BAD_ARGUMENT SHORT_BUFFER BAD_CODE BAD_ROW BAD_FEATURE BAD_LABEL
    BAD_VALUE BAD_WEIGHT BAD_CRITERION NO_TARGET NOT_NUMERIC INTERRUPTED FAILED"""
CRITERIA = "GINI ENTROPY GAIN_RATIO SQUARED_ERROR ABSOLUTE_ERROR POISSON NEWTON"
OPTIONS = "MAX_DEPTH MAX_LEAF_NODES MIN_IMPURITY_DECREASE MAX_FEATURES CATEGORY_PENALTY SEED N_THREADS L2"
SPLIT_FIELDS = ("feature", "code", "missing_left", "n_left", "threshold", "score")
NODE_FIELDS = "left right feature missing_left n_rows n_categories threshold weight impurity value categories"


def body_of(struct):
    return re.search(rf"typedef struct {struct} {{(.*?)}}", HEADER, re.DOTALL)[1]


def test_the_table_keeps_its_order():
    promised = [function for added in FUNCTIONS.values() for function in added]
    c_letters = {"int": "i", "int64_t": "N", "double": "F", "fasttree_gain": "P", "fasttree_value": "P"}
    in_header = [
        (name, "".join("P" if "*" in type else c_letters[type.strip()] for type in types.split(",")))
        for name, types in re.findall(r"\(\*(\w+)\)\((.*?)\);", body_of("fasttree_api"), re.DOTALL)
    ]
    letters = {ctypes.c_int: "i", c_int64: "N", ctypes.c_double: "F", c_void_p: "P"}
    in_ctypes = [
        (name, "".join(map(letters.get, type._argtypes_))) for name, type in capi._Functions._fields_[1:]
    ]
    assert in_header == in_ctypes == promised
    assert body_of("fasttree_api").split(";")[0].split() == ["int64_t", "version"]
    assert max(FUNCTIONS) == capi.API_VERSION
    assert tuple(re.findall(r"^ +\w+ (\w+);", body_of("fasttree_split"), re.MULTILINE)) == SPLIT_FIELDS
    assert capi.SPLIT.names == SPLIT_FIELDS
    assert re.findall(r"(\w+);", body_of("fasttree_node")) == list(capi.NODE.names) == NODE_FIELDS.split()


def test_the_constants_keep_their_values():
    promised = {
        name: value for names in (ERRORS, CRITERIA, OPTIONS) for value, name in enumerate(names.split())
    }
    promised |= {"API_VERSION": max(FUNCTIONS), "MAX_BINS": 1 << 24, "MAX_CLASSES": 1 << 16}
    assert {
        name: int(value) for name, value in re.findall(r"FASTTREE_(\w+) (?:= )?(\d+)\b", HEADER)
    } == promised
    assert {name: getattr(capi, name) for name in promised} == promised
    n_errors = len(ERRORS.split())
    assert len({capi.error_message(code) for code in range(-1, n_errors + 1)}) == n_errors + 1


def test_the_pxd_declares_all_of_the_header():
    pxd = Path(engine.__file__).with_suffix(".pxd").read_text()
    functions = re.findall(r"^static inline .*?(fasttree_\w+)\(", HEADER, re.MULTILINE)
    constants = re.findall(r"(FASTTREE_\w+) (?:= )?\d", HEADER)
    assert len(functions) > len(FUNCTIONS[1])
    assert set(functions + constants) <= set(re.findall(r"\w+", pxd))


def at(array):
    return array.ctypes.data


def new_table(codes, n_bins, is_categorical=None):
    table, flags = c_void_p(), None if is_categorical is None else at(is_categorical)
    status = capi.table_new(
        at(codes), codes.itemsize, *codes.shape, *codes.strides, at(n_bins), flags, byref(table)
    )
    return status, table


@pytest.fixture
def open_context():
    made = []

    def open_one(*arguments):
        (status, table), context = new_table(*arguments), c_void_p()
        assert status == capi.context_new(table, byref(context)) == capi.OK
        made.append((table, context))
        return table, context

    yield open_one
    for table, context in made:
        capi.context_free(context)
        capi.table_free(table)


@pytest.mark.parametrize("seed", range(24))
def test_a_table_made_in_c_answers_as_bins_do(seed, open_context):
    rng = np.random.default_rng(seed)
    dtype, n_rows, n_features = (
        ["u1", "u2", "u4", "u8"][seed % 4],
        rng.choice([30, 700, 9000]),
        rng.choice([1, 7, 37]),
    )
    n_bins = rng.choice([2, 17, 255] if dtype == "u1" else [2, 255, 256, 600], n_features)
    codes = rng.integers(0, n_bins + rng.integers(2, size=n_features), (n_rows, n_features))
    codes = codes.astype(dtype, order=rng.choice(["C", "F"]))[:: rng.choice([1, -1])]
    is_categorical = (rng.random(n_features) < 0.3) & (np.arange(n_features) > 0)
    bins = engine.Bins.from_codes(codes, n_bins=n_bins, categorical_features=is_categorical)
    table, context = open_context(codes, n_bins, is_categorical)

    shape = np.zeros(3, np.int64)
    assert capi.table_shape(table, at(shape), at(shape[1:]), at(shape[2:])) == capi.OK
    assert tuple(shape) == (*codes.shape, bins.n_codes)
    assert capi.table_feature(table, n_features - 1, at(shape), at(shape[1:])) == capi.OK
    assert tuple(shape[:2]) == (n_bins[-1], is_categorical[-1])

    y, w = rng.normal(size=n_rows) + codes[:, -1] % 2, rng.random(n_rows)
    if seed % 3:
        y, criterion = (y > 0).astype(np.int64), "entropy"
        assert capi.set_classes(context, at(y), 2, at(w), capi.ENTROPY) == capi.OK
    else:
        criterion = "squared_error"
        assert capi.set_values(context, at(y), 1, at(w), capi.SQUARED_ERROR) == capi.OK
    counts = np.empty((n_features, bins.n_codes, 2))
    assert capi.histogram(context, None, n_rows, None, n_features, at(counts), counts.size) == capi.OK
    np.testing.assert_array_equal(counts, engine.histogram(bins, y, sample_weight=w))

    split, flags = np.empty(1, capi.SPLIT), np.empty(bins.n_codes, bool)
    assert (
        capi.best_split(context, None, n_rows, None, n_features, at(split), at(flags), len(flags)) == capi.OK
    )
    expected = engine.best_split(bins, y, criterion=criterion, sample_weight=w)
    for name in ("feature", "missing_left", "n_left", "threshold", "score"):
        np.testing.assert_equal(split[name][0], getattr(expected, name))

    rows, n = np.empty(n_rows, np.int64), c_int64()
    assert (
        capi.partition(context, None, n_rows, expected.feature, at(flags), len(flags), at(rows), byref(n))
        == 0
    )
    np.testing.assert_array_equal(
        rows[: n.value], np.flatnonzero(expected.goes_left[codes[:, expected.feature]])
    )

    scored = np.empty((2, n_bins[0]))
    assert (
        capi.score_thresholds(context, None, n_rows, 0, at(scored), at(scored[1]), n_bins[0], byref(n)) == 0
    )
    expected = engine.score_thresholds(bins, y, criterion=criterion, sample_weight=w, feature=0)
    np.testing.assert_array_equal(scored[:, : n.value], expected)


def test_each_mistake_has_its_code(open_context):
    codes, n_bins = np.array([[0, 1], [1, 0], [2, 1]], np.uint8), np.array([3, 2])
    assert new_table(codes, np.array([1, 2]))[0] == capi.BAD_CODE
    assert new_table(codes, np.array([3, 0]))[0] == new_table(codes[:0], n_bins)[0] == capi.BAD_ARGUMENT
    table, context = open_context(codes, n_bins, np.array([False, True]))
    out, labels, three, n = np.full(12, 7.0), np.array([0, 1, 1]), np.array([3]), c_int64()
    negative, nan = np.array([1.0, -1, 1]), np.array([1.0, np.nan, 1])

    def count(rows=None, n_rows=3, features=None, n_features=2, size=12):
        return capi.histogram(context, rows, n_rows, features, n_features, at(out), size)

    assert count() == capi.NO_TARGET
    assert capi.set_classes(context, at(labels), 2, None, capi.POISSON) == capi.BAD_CRITERION
    assert capi.set_values(context, at(nan), 1, None, capi.GINI) == capi.BAD_CRITERION
    assert capi.set_classes(context, at(labels), 0, None, capi.GINI) == capi.BAD_ARGUMENT
    assert (
        capi.set_leaf_limits(context, 0, 0) == capi.set_leaf_limits(context, 1, np.nan) == capi.BAD_ARGUMENT
    )
    for setter, arguments, error in [
        (capi.set_classes, (at(labels), 1, None, capi.GINI), capi.BAD_LABEL),
        (capi.set_classes, (at(labels), 2, at(negative), capi.GINI), capi.BAD_WEIGHT),
        (capi.set_values, (at(nan), 1, None, capi.SQUARED_ERROR), capi.BAD_VALUE),
        (capi.set_values, (at(negative), 1, None, capi.POISSON), capi.BAD_VALUE),
    ]:
        assert (setter(context, *arguments), count()) == (capi.OK, error)

    assert capi.set_classes(context, at(labels), 2, None, capi.GINI) == capi.OK
    assert count(size=11) == count(size=-1) == capi.SHORT_BUFFER
    assert count(n_rows=4) == count(at(three), 1) == capi.BAD_ROW
    assert count(n_rows=-1) == count(n_rows=1 << 40) == count(n_features=-1) == capi.BAD_ARGUMENT
    assert count(n_features=3) == count(features=at(three), n_features=1) == capi.BAD_FEATURE
    assert capi.table_feature(table, 2, None, None) == capi.BAD_FEATURE
    assert capi.score_thresholds(context, None, 3, 1, at(out), at(out[6:]), 6, byref(n)) == capi.NOT_NUMERIC
    assert capi.score_thresholds(context, None, 3, 0, at(out), at(out[6:]), 2, byref(n)) == capi.SHORT_BUFFER
    assert capi.best_split(context, None, 3, None, 2, at(out), at(out[6:]), 2) == capi.SHORT_BUFFER
    assert capi.partition(context, None, 3, 0, at(codes), 2, at(out), byref(n)) == capi.SHORT_BUFFER
    assert (out == 7).all()
    assert count() == capi.OK


@pytest.mark.parametrize("name", [name for name, _ in FUNCTIONS[1][1:] + FUNCTIONS[2]])
def test_null_pointers(name):
    function = getattr(capi, name)
    status = function(*[None if type is c_void_p else 1 for type in function.argtypes])
    expected = capi.error_message(capi.BAD_ARGUMENT) if name == "grow_message" else capi.BAD_ARGUMENT
    assert status == (None if name.endswith(("_free", "_object")) else expected)


@pytest.mark.skipif(sys.platform != "linux", reason="it limits memory as Linux does")
def test_running_out_of_memory():
    script = """if True:
        import resource, numpy as np
        from fasttree.engine import capi
        codes, n_bins, table = np.zeros(1, np.uint8), np.array([2]), np.zeros(1, np.intp)
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (1 << 25),) * 2)
        for n_rows in (1 << 24, 10):
            print(capi.table_new(codes.ctypes, 1, n_rows, 1, 0, 0, n_bins.ctypes, None, table.ctypes))
    """
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert list(map(int, printed.split())) == [capi.NO_MEMORY, capi.OK]


def call_while_holding_the_gil(routine):
    """Run a C function on a new thread, and say whether it finished. PyDLL's calls keep the GIL."""
    library, thread, deadline = ctypes.PyDLL(None), c_void_p(), (ctypes.c_long * 2)(int(time.time()) + 30, 0)
    assert library.pthread_create(byref(thread), None, c_void_p(routine), None) == 0
    return library.pthread_timedjoin_np(thread, None, deadline) == 0


def test_numba_calls_them_and_they_need_no_gil():
    codes = np.random.default_rng(0).integers(0, 20, (40_000, 3))
    bins, labels = engine.Bins.from_codes(codes), (codes[:, 1] > 6).astype(np.int64)
    counts, scores, flags = np.empty((3, 20, 2)), np.empty((2, 20)), np.empty(20, np.uint8)
    split, rows, numbers = np.empty(1, capi.SPLIT), np.empty_like(labels), np.zeros(2, np.int64)
    table, n_rows = bins.address, len(labels)
    y, to_counts, to_thresholds, to_scores, to_flags = map(at, (labels, counts, *scores, flags))
    to_split, to_rows, n_scores, n_left = map(at, (split, rows, numbers, numbers[1:]))

    @numba.cfunc("intp(voidptr)")
    def split_once(_):
        made = np.zeros(1, np.intp)
        capi.context_new(table, made.ctypes)
        context = made[0]
        capi.set_classes(context, y, 2, 0, capi.GINI)
        capi.set_leaf_limits(context, 5, 0.0)
        capi.histogram(context, 0, n_rows, 0, 3, to_counts, 120)
        capi.score_thresholds(context, 0, n_rows, 1, to_thresholds, to_scores, 20, n_scores)
        capi.best_split(context, 0, n_rows, 0, 3, to_split, to_flags, 20)
        capi.partition(context, 0, n_rows, 1, to_flags, 20, to_rows, n_left)
        capi.context_free(context)
        return 0

    if sys.platform == "linux":
        assert call_while_holding_the_gil(split_once.address)
    else:
        split_once.ctypes(None)
    assert (split["feature"][0], split["code"][0], numbers[0]) == (1, 6, 19)
    assert scores[1, 6] == pytest.approx(2 * labels.mean() * (1 - labels.mean()))
    np.testing.assert_array_equal(rows[: numbers[1]], np.flatnonzero(labels == 0))
    np.testing.assert_array_equal(counts[0, :, 1], np.bincount(codes[:, 0], labels))
