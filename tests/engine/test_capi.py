"""The C functions, through ctypes and Numba, and the promises that the header makes."""

import ctypes
import re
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
    ]
}
ERRORS = """OK NOT_IMPORTED NO_MEMORY BAD_ARGUMENT SHORT_BUFFER BAD_CODE BAD_ROW BAD_FEATURE BAD_LABEL BAD_VALUE
    BAD_WEIGHT BAD_CRITERION NO_TARGET NOT_NUMERIC"""
CRITERIA = "GINI ENTROPY GAIN_RATIO SQUARED_ERROR ABSOLUTE_ERROR POISSON"
SPLIT_FIELDS = ("feature", "code", "missing_left", "n_left", "threshold", "score")


def body_of(struct):
    return re.search(rf"typedef struct {struct} {{(.*?)}}", HEADER, re.DOTALL)[1]


def test_the_table_keeps_its_order():
    promised = [function for added in FUNCTIONS.values() for function in added]
    c_letters = {"int": "i", "int64_t": "N", "double": "F"}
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


def test_the_constants_keep_their_values():
    promised = {name: value for names in (ERRORS, CRITERIA) for value, name in enumerate(names.split())}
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


@pytest.mark.parametrize("name", [name for name, _ in FUNCTIONS[1][1:]])
def test_null_pointers(name):
    function = getattr(capi, name)
    status = function(*[None if type is c_void_p else 1 for type in function.argtypes])
    assert status == (None if name.endswith("_free") else capi.BAD_ARGUMENT)


def test_numba_calls_them_without_the_gil():
    @numba.njit(nogil=True)
    def split_once(table, labels, n_features, counts, split, rows):
        made, n_left, n_rows = np.zeros(1, np.uintp), np.zeros(1, np.int64), len(labels)
        flags, scored = np.empty(counts.shape[1], np.uint8), np.empty((2, counts.shape[1]))
        status = capi.context_new(table, made.ctypes.data)
        context = made[0]
        status |= capi.set_classes(context, labels.ctypes.data, 2, 0, capi.GINI)
        status |= capi.set_leaf_limits(context, 5, 0.0)
        status |= capi.histogram(context, 0, n_rows, 0, n_features, counts.ctypes.data, counts.size)
        status |= capi.best_split(
            context, 0, n_rows, 0, n_features, split.ctypes.data, flags.ctypes.data, len(flags)
        )
        feature = split[0].feature
        status |= capi.score_thresholds(
            context,
            0,
            n_rows,
            feature,
            scored.ctypes.data,
            scored[1].ctypes.data,
            len(flags),
            n_left.ctypes.data,
        )
        best = scored[1, : n_left[0]].max()
        status |= capi.partition(
            context, 0, n_rows, feature, flags.ctypes.data, len(flags), rows.ctypes.data, n_left.ctypes.data
        )
        capi.context_free(context)
        return status, best, n_left[0]

    codes = np.random.default_rng(0).integers(0, 20, (500, 3))
    bins, labels = engine.Bins.from_codes(codes), (codes[:, 1] > 6).astype(np.int64)
    counts, split, rows = np.empty((3, 20, 2)), np.empty(1, capi.SPLIT), np.empty(500, np.int64)
    status, best, n_left = split_once(bins.address, labels, 3, counts, split, rows)
    assert (status, split["feature"][0], split["code"][0]) == (capi.OK, 1, 6)
    assert best == pytest.approx(2 * labels.mean() * (1 - labels.mean()))
    np.testing.assert_array_equal(rows[:n_left], np.flatnonzero(labels == 0))
    np.testing.assert_array_equal(counts[0, :, 1], np.bincount(codes[:, 0], labels))
