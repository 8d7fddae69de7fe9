"""Wrong arguments raise, leave the output as it was, and leave the table fit for use."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

from fasttree import Dataset, engine

CODES = np.array([[0, 1], [1, 0], [2, 1], [3, 0]])
BINS = engine.Bins.from_codes(CODES, categorical_features=[1])
LABELS = np.array([0, 0, 1, 1])
FLAGS = np.array([True, True, False, False])
WITH_TARGET = {
    "histogram": engine.histogram,
    "best_split": engine.best_split,
    "grow": engine.grow,
    "score_thresholds": partial(engine.score_thresholds, feature=0),
}
WRONG_ROWS = [
    ([4], IndexError),
    ([0, -1], IndexError),
    ([1 << 32], IndexError),
    (np.array([1 << 63], np.uint64), IndexError),
    ([0.0], TypeError),
    (["a"], TypeError),
    ([[0, 1]], ValueError),
    (2, ValueError),
    ([True, False], ValueError),
    (np.ma.masked_equal([0, 1], 1), ValueError),
]
WRONG_ARGUMENTS = [
    *[("rows", *case) for case in WRONG_ROWS],
    ("y", [0, 1], ValueError),
    ("y", [[0, 1]] * 4, ValueError),
    ("y", [0, 1, -1, 1], ValueError),
    ("y", [0, 1, 1 << 40, 1], ValueError),
    ("y", list("abab"), TypeError),
    ("y", [1j] * 4, TypeError),
    ("n_classes", 0, ValueError),
    ("n_classes", 1 << 20, ValueError),
    ("n_classes", 2.0, TypeError),
    ("sample_weight", [1, 1], ValueError),
    ("sample_weight", [1, -1, 1, 1], ValueError),
    ("sample_weight", [1, np.nan, 1, 1], ValueError),
    ("sample_weight", [1, np.inf, 1, 1], ValueError),
    ("sample_weight", [1e308] * 4, ValueError),
]


@pytest.mark.parametrize(("name", "value", "error"), WRONG_ARGUMENTS)
@pytest.mark.parametrize("function", WITH_TARGET.values(), ids=WITH_TARGET)
def test_wrong_arguments_are_named(function, name, value, error):
    with pytest.raises(error, match=rf"\b{name}\b"):
        function(BINS, **{"y": LABELS, name: value})
    assert engine.best_split(BINS, LABELS).threshold == 1.5


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("name", WITH_TARGET)
def test_wrong_numbers(name, value):
    options = {} if name == "histogram" else {"criterion": "squared_error"}
    with pytest.raises(ValueError, match=r"\by\b"):
        WITH_TARGET[name](BINS, [0, 1.0, value, 3], **options)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"criterion": "twoing"}, ValueError),
        ({"y": [0.0, 1, 1, 0], "criterion": "gini"}, TypeError),
        ({"y": [-1.0, 1, 1, 0], "criterion": "poisson"}, ValueError),
        ({"n_classes": 1}, ValueError),
        ({"min_samples_leaf": 0}, ValueError),
        ({"min_samples_leaf": 0.5}, TypeError),
        ({"min_weight_leaf": np.nan}, ValueError),
    ],
)
@pytest.mark.parametrize("function", [engine.best_split, engine.grow])
def test_wrong_rules(function, options, error):
    with pytest.raises(error):
        function(BINS, **{"y": LABELS, **options})


@pytest.mark.parametrize(("wrong", "error"), WRONG_ROWS[:-2])
def test_wrong_indices(wrong, error):
    with pytest.raises(error, match="rows"):
        engine.partition(BINS, 0, FLAGS, rows=wrong)
    with pytest.raises(error, match="rows"):
        engine.score_thresholds(CODES[:, 0], LABELS, rows=wrong)
    for function in (engine.histogram, engine.best_split):
        with pytest.raises(error, match="features"):
            function(BINS, LABELS, features=wrong)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: engine.partition(BINS, 2, FLAGS), IndexError, "feature"),
        (lambda: engine.partition(BINS, -1, FLAGS), IndexError, "feature"),
        (lambda: engine.partition(BINS, "a", FLAGS), TypeError, "feature"),
        (lambda: engine.partition(BINS, 0, FLAGS[:3]), ValueError, "goes_left"),
        (lambda: engine.partition(BINS, 0, [0, 1, 2, 3]), TypeError, "goes_left"),
        (lambda: engine.score_thresholds(BINS, LABELS), TypeError, "feature="),
        (lambda: engine.score_thresholds(BINS, LABELS, feature=1), ValueError, "categorical"),
        (lambda: engine.grow(BINS, LABELS, rows=[]), ValueError, "rows"),
        (lambda: engine.grow(BINS, LABELS, max_depth=-1), ValueError, "max_depth"),
        (lambda: engine.grow(BINS, LABELS, n_jobs=0), ValueError, "n_jobs"),
        (lambda: engine.histogram(CODES / 2), TypeError, r"Bins\(X\)"),
        (lambda: engine.histogram(CODES[0]), ValueError, "matrix"),
        (lambda: engine.histogram(CODES[:0]), ValueError, "matrix"),
        (lambda: engine.histogram(CODES - 1), ValueError, "Column 0"),
        (lambda: engine.histogram(CODES << 40), ValueError, "Column 0"),
        (lambda: engine.Bins.from_codes(CODES, n_bins=2), ValueError, "Column 0"),
        (lambda: engine.Bins.from_codes(CODES, n_bins=[4, 4, 4]), ValueError, "n_bins"),
        (lambda: engine.Bins(Dataset(CODES), max_bins=3), ValueError, "max_bins"),
    ],
)
def test_other_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call()


WITH_OUTPUT = {
    "histogram": (lambda out, **rest: engine.histogram(BINS, LABELS, out=out, **rest), (2, 4, 2), float),
    "partition": (lambda out, **rest: engine.partition(BINS, 0, FLAGS, out=out, **rest), (4,), np.int64),
    "grow": (lambda out, **rest: engine.grow(BINS, LABELS, leaves=out, **rest), (4,), np.int64),
    "table": (
        lambda out, **rest: WITH_TARGET["score_thresholds"](BINS, LABELS, out=out, **rest),
        (2, 4),
        float,
    ),
    "vector": (
        lambda out, **rest: engine.score_thresholds(CODES[:, 0], LABELS, out=out, **rest),
        (2, 3),
        float,
    ),
}


@pytest.mark.parametrize(("function", "shape", "dtype"), WITH_OUTPUT.values(), ids=WITH_OUTPUT)
def test_wrong_outputs(function, shape, dtype):
    good = np.full(shape, 7, dtype)
    for wrong in (good.astype(np.float32), good.astype(good.dtype.newbyteorder()), good.tolist()):
        with pytest.raises(TypeError, match="NumPy array"):
            function(wrong)
    read_only = np.frombuffer(good.tobytes(), dtype).reshape(shape)
    unaligned = np.frombuffer(bytearray(good.nbytes + 1), dtype, offset=1).reshape(shape)
    for wrong in (read_only, unaligned, good.repeat(2, -1)[..., ::2], good[..., 1:].copy(), good[None]):
        with pytest.raises(ValueError, match=r"^(out|leaves) "):
            function(wrong)
    with pytest.raises(IndexError):
        function(good, rows=[0, 1, 2, 9])
    assert (good == 7).all()

    memory = np.zeros(good.size + 3, np.int64)
    with pytest.raises(ValueError, match="overlap rows"):
        function(memory[3:].view(dtype).reshape(shape), rows=memory[:4])


def test_an_output_may_not_be_a_target():
    memory = np.ones(16)
    with pytest.raises(ValueError, match="overlap y"):
        engine.histogram(BINS, memory[::4], out=memory.reshape(2, 4, 2))
    with pytest.raises(ValueError, match="overlap sample_weight"):
        engine.histogram(BINS, LABELS, sample_weight=memory[:4], out=memory.reshape(2, 4, 2))
    with pytest.raises(ValueError, match="overlap y"):
        engine.grow(BINS, LABELS, leaves=LABELS)


@pytest.mark.parametrize(
    "call",
    [
        lambda cells: engine.histogram(BINS, cells),
        lambda cells: engine.histogram(BINS, LABELS, rows=cells),
        lambda cells: engine.grow(BINS, LABELS, sample_weight=cells),
        lambda cells: engine.Bins.from_codes([[cell] for cell in cells]),
        lambda cells: engine.Bins.from_codes(CODES, n_bins=cells),
        lambda cells: engine.partition(BINS, 0, cells),
        lambda cells: engine.score_thresholds(cells, [0] * len(cells)),
    ],
)
def test_a_long_string_in_a_list_is_refused_without_widening_every_cell(call):
    tracemalloc.start()
    try:
        with pytest.raises((TypeError, ValueError), match="holds text"):
            call([0] * 1000 + ["x" * 10_000])
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
