"""Choosing how deep a tree should grow."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import fasttree
from fasttree._cli.messages import counted, note
from fasttree._cli.problem import Problem

if TYPE_CHECKING:
    from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

Model: TypeAlias = "DecisionTreeClassifier | DecisionTreeRegressor"

DEPTHS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 24, 32, 48)
VALIDATION_SHARE = 0.25
# What a deeper tree must add to accuracy or R² to be worth its size.
MIN_GAIN = 0.002
# How many depths in a row may bring no gain before the search ends. An interaction of several columns shows
# no gain until the tree is deep enough to hold it.
PATIENCE = 3
# With fewer training rows than this, a handful of validation rows would pick the depth by luck.
MIN_ROWS_TO_VALIDATE = 40
SMALL_TABLE_DEPTH = 3


def choose_depth(
    training: Problem, model_of_depth: Callable[[int], Model], random: np.random.Generator
) -> int:
    """The shallowest depth that no deeper one clearly beats on a validation part of the training rows."""
    if len(training) < MIN_ROWS_TO_VALIDATE:
        note(f"Too few rows to compare depths, so the limit is {SMALL_TABLE_DEPTH} (--max-depth overrides).")
        return SMALL_TABLE_DEPTH

    fitting, validation = training.hold_out(VALIDATION_SHARE, random)
    settings = model_of_depth(DEPTHS[0])
    binned = fasttree.Dataset(
        fitting.features, fitting.target, max_bins=settings.max_bins, n_jobs=settings.n_jobs
    )
    best_index, best_score = 0, -np.inf
    for index, depth in enumerate(DEPTHS):
        model = model_of_depth(depth).fit(binned)
        score = model.score(validation.features, validation.target)
        if score > best_score + MIN_GAIN:
            best_index, best_score = index, score
        if model.get_depth() < depth or index - best_index >= PATIENCE:
            break
    note(
        f"Chose depth {DEPTHS[best_index]} after trying up to {depth} on "
        f"{counted(len(validation), 'validation row')}; refitting on all {len(training):,} training rows "
        "(--max-depth overrides)."
    )
    return DEPTHS[best_index]
