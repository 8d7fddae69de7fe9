"""Whole fits: how long they take, and where the time goes."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._benchmark.contenders import CONTENDERS, GINI, Contender
from fasttree._benchmark.results import FitTime, Spread
from fasttree._benchmark.timing import time_in_turn
from fasttree._estimators.model import get_parameters
from fasttree._fitting.training import prepare
from fasttree._fitting.trees import fit_tree
from fasttree._kernels.grow.nodes import STAGE_NUMBERS, STOP, sample_stages

# Shorter fits are repeated to fill this, and their mean is one repeat's time.
LEAST_SECONDS = 0.05
# About two thousand samples, which put a share within two points.
SAMPLED_SECONDS = 0.5
SAMPLE_MICROSECONDS = 200


class SampledContender(Contender):
    """It notes in `stage[0]` what it is doing, and keeps no tree."""

    stage: NDArray[np.int32]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True) -> Self:
        self.stage[0] = STAGE_NUMBERS["binning"]
        training = prepare(get_parameters(self), X, y)
        self.stage[0] = STAGE_NUMBERS["other"]
        params = training.params_under(None)._replace(stage=self.stage)
        fit_tree(replace(training, params_for=lambda n_rows, weight: params))
        return self


def time_fits(X: Any, y: Any, parameters: Mapping[str, Any], n_repeats: int) -> dict[str, FitTime]:
    """The sampled fits are extra ones, so that the sampler cannot slow those that are timed."""
    runs = {
        name: partial(_fit_repeatedly, Contender(criterion=name, **parameters), X, y) for name in CONTENDERS
    }
    fits = {}
    seconds = time_in_turn(runs, n_repeats, LEAST_SECONDS)
    for name in CONTENDERS:
        spread = Spread.of(seconds[name])
        model = SampledContender(criterion=name, **parameters)
        shares = share_stages(model, X, y, math.ceil(SAMPLED_SECONDS / spread.median))
        fits[name] = FitTime(spread, Spread.of(np.divide(seconds[name], seconds[GINI])), shares)
    return fits


def share_stages(model: SampledContender, X: Any, y: Any, n_fits: int) -> dict[str, float]:
    """Each stage's share of the calling thread's time."""
    counts = np.zeros(len(STAGE_NUMBERS))
    with ThreadPoolExecutor(1) as sampler:
        while not counts.any():  # On a busy machine, short fits may end before the first sample.
            model.stage = np.array([STAGE_NUMBERS["other"]], np.int32)
            try:
                samples = sampler.submit(sample_stages, model.stage, SAMPLE_MICROSECONDS)
                _fit_repeatedly(model, X, y, n_fits)
            finally:
                model.stage[0] = STOP
            counts += samples.result()
            n_fits *= 2
    return {name: float(counts[number] / counts.sum()) for name, number in STAGE_NUMBERS.items()}


def _fit_repeatedly(model: Contender, X: Any, y: Any, n_fits: int) -> None:
    for _ in range(n_fits):
        model.fit(X, y)
