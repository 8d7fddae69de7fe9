"""The scoring kernel alone: from a histogram that is already counted to its best threshold."""

import numpy as np
from numpy.typing import NDArray

from fasttree._benchmark.contenders import CONTENDERS, Contender
from fasttree._benchmark.results import KernelTime, Spread
from fasttree._benchmark.timing import time_in_turn
from fasttree._data.dataset import Dataset
from fasttree._estimators.model import get_parameters
from fasttree._fitting.training import prepare
from fasttree._growth.grower import open_scorer
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._kernels.grow.scorer import FeatureScorer

CLASS_COUNTS = (2, 3, 5, 10, 30, 100)
BIN_COUNTS = (16, 64, 255, 1024)
# A node of middling size, with enough rows to occupy every bin.
NODE_ROWS = 16_384
# Far above the clock's grain, and short enough that the whole grid takes a few seconds.
LEAST_SECONDS = 0.005


def time_kernels(n_repeats: int) -> list[KernelTime]:
    times = []
    for n_classes in CLASS_COUNTS:
        for n_bins in BIN_COUNTS:
            node = Dataset(*draw_node(n_classes, n_bins), max_bins=n_bins, n_jobs=1)
            runs = {name: count_node(node, name).best_score for name in CONTENDERS}
            for name, seconds in time_in_turn(runs, n_repeats, LEAST_SECONDS).items():
                nanoseconds = Spread.of(np.multiply(seconds, 1e9 / count_thresholds(n_bins)))
                times.append(KernelTime(name, n_classes, n_bins, nanoseconds))
    return times


def count_thresholds(n_bins: int) -> int:
    return GROUP_SIZE * (n_bins - 1)


def draw_node(n_classes: int, n_bins: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """One group of columns with even bins, and even classes that follow each column less than the next."""
    generator = np.random.default_rng(0)
    values = generator.standard_normal((NODE_ROWS, GROUP_SIZE))
    signal = values @ np.linspace(0, 1, GROUP_SIZE) + generator.standard_normal(NODE_ROWS)
    return _quantile_numbers(values, n_bins), _quantile_numbers(signal, n_classes)


def count_node(node: Dataset, contender: str) -> FeatureScorer:
    training = prepare(get_parameters(Contender(criterion=contender)), node, None)
    scorer = open_scorer(training.table, training.target, None, training.params_under(None))()
    scorer.load_group(0)
    return scorer


def _quantile_numbers(values: NDArray[np.float64], n_parts: int) -> NDArray[np.int64]:
    return values.argsort(axis=0).argsort(axis=0).astype(np.int64) * n_parts // len(values)
