"""Check an estimator's parameters, and turn them into limits on growth."""

import math
import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.layout import MAX_BINS
from fasttree._data.dataset import check_max_bins
from fasttree._data.targets import Target
from fasttree._growth.limits import Limits
from fasttree._pruning.losses import CLASS_LOSSES
from fasttree._threads import check_n_jobs

if TYPE_CHECKING:
    from fasttree._estimators.model import BaseModel

Scoring: TypeAlias = Literal["brier", "accuracy", "log_loss"]

SEED_RANGE = 2**32


def _is_integer(value: Any, least: int) -> bool:
    return isinstance(value, int | Integral) and bool(int(value) >= least)


def _is_real(value: Any, least: float, most: float) -> bool:
    return isinstance(value, float | Real) and bool(least <= float(value) <= most)


def _is_fraction(value: Any) -> bool:
    return not isinstance(value, int | Integral) and _is_real(value, 0, 1) and bool(value > 0)


def _is_one_of(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


# For each parameter that an estimator may have, its test and the words for what passes.
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "max_depth": (lambda value: value is None or _is_integer(value, 1), "None or an integer of at least 1"),
    "max_leaf_nodes": (
        lambda value: value is None or _is_integer(value, 2),
        "None or an integer of at least 2",
    ),
    "min_samples_split": (
        lambda value: _is_integer(value, 2) or _is_fraction(value),
        "an integer of at least 2 or a float in (0, 1]",
    ),
    "min_samples_leaf": (
        lambda value: _is_integer(value, 1) or (_is_fraction(value) and value < 1),
        "an integer of at least 1 or a float in (0, 1)",
    ),
    "min_weight_fraction_leaf": (lambda value: _is_real(value, 0, 0.5), "a number from 0 to 0.5"),
    "min_impurity_decrease": (lambda value: _is_real(value, 0, math.inf), "a number of at least 0"),
    "max_features": (
        lambda value: (
            value is None or _is_one_of(value, "sqrt", "log2") or _is_integer(value, 1) or _is_fraction(value)
        ),
        "None, 'sqrt', 'log2', an integer of at least 1 or a float in (0, 1]",
    ),
    "random_state": (
        lambda value: (
            value is None
            or (_is_integer(value, 0) and value < SEED_RANGE)
            or isinstance(value, np.random.RandomState | np.random.Generator)
        ),
        "None, an integer from 0 to 2**32 - 1, or a NumPy RandomState or Generator",
    ),
    "categorical_split": (
        lambda value: _is_one_of(value, "subset", "one_vs_rest", "multiway"),
        "'subset', 'one_vs_rest' or 'multiway'",
    ),
    "numeric_split": (
        lambda value: _is_one_of(value, "threshold", "interval", "equal_width", "multiway"),
        "'threshold', 'interval', 'equal_width' or 'multiway'",
    ),
    "max_branches": (
        lambda value: _is_integer(value, 2) and value <= MAX_BINS,
        f"an integer from 2 to {MAX_BINS}",
    ),
    "min_gain": (lambda value: _is_real(value, 0, math.inf), "a number of at least 0"),
    "category_penalty": (lambda value: _is_real(value, 0, sys.float_info.max), "a number of at least 0"),
    "splitter": (lambda value: _is_one_of(value, "best", "random"), "'best' or 'random'"),
    "ccp_alpha": (
        lambda value: _is_real(value, 0, math.inf) or _is_one_of(value, "cv"),
        "'cv' or a number of at least 0",
    ),
    "ccp_rule": (lambda value: _is_one_of(value, "min", "1se"), "'min' or '1se'"),
    "ccp_scoring": (lambda value: _is_one_of(value, *CLASS_LOSSES), "'brier', 'accuracy' or 'log_loss'"),
    "n_estimators": (lambda value: _is_integer(value, 1), "an integer of at least 1"),
    "max_samples": (
        lambda value: value is None or (_is_real(value, 0, sys.float_info.max) and value > 0),
        "None, an integer of at least 1 or a float above 0",
    ),
    "oob_score": (lambda value: _is_flag(value) or callable(value), "True, False or a function"),
    "verbose": (
        lambda value: _is_flag(value) or _is_integer(value, 0),
        "True, False or an integer of at least 0",
    ),
    **dict.fromkeys(
        ("bootstrap", "warm_start", "count_constant_features", "oob_importance", "quantiles"),
        (_is_flag, "True or False"),
    ),
}


def check_parameters(model: "BaseModel") -> None:
    if not _is_one_of(model.criterion, *model._CRITERIA):
        raise ValueError(f"criterion must be one of {list(model._CRITERIA)}, got {model.criterion!r}.")
    for name, (passes, wanted) in _RULES.items():
        if hasattr(model, name) and not passes(value := getattr(model, name)):
            raise ValueError(f"{name} must be {wanted}, got {value!r}.")
    if model.criterion == "absolute_error" and (
        model.numeric_split != "threshold" or model.categorical_split == "multiway"
    ):
        raise ValueError(
            "criterion='absolute_error' needs numeric_split='threshold' and a two-way categorical_split."
        )
    check_max_bins(model.max_bins)
    check_n_jobs(model.n_jobs)


def check_scoring(name: str, value: Any) -> None:
    passes, wanted = _RULES["ccp_scoring"]
    if not passes(value):
        raise ValueError(f"{name} must be {wanted}, got {value!r}.")


def check_target(criterion: str, target: Target, weights: NDArray[np.float64] | None) -> None:
    if criterion == "gain_ratio" and target.values.shape[1] > 1:
        raise ValueError("criterion='gain_ratio' is not supported with multiple outputs.")
    if criterion == "poisson":
        counted = target.values if weights is None else target.values[weights > 0]
        check_poisson_targets(int(np.count_nonzero(target.values < 0)), int(np.count_nonzero(counted)))


def check_poisson_targets(n_negative: int, n_positive: int) -> None:
    if n_negative:
        raise ValueError(f"y has {n_negative} negative value(s), which criterion='poisson' does not allow.")
    if not n_positive:
        raise ValueError("The sum of y is not positive, which criterion='poisson' needs.")


def resolve_limits(
    model: "BaseModel",
    n_features: int,
    directions: NDArray[np.int8] | None,
    n_rows: int,
    weight: float,
) -> Limits:
    def rows(size: float) -> int:
        return min(int(size), n_rows + 1) if isinstance(size, int | Integral) else math.ceil(size * n_rows)

    min_leaf_rows = rows(model.min_samples_leaf)
    return Limits(
        criterion=model._CRITERIA[model.criterion],
        categorical_split=model.categorical_split,
        max_depth=min(int(model.max_depth or n_rows), n_rows),
        max_leaves=None if model.max_leaf_nodes is None else int(model.max_leaf_nodes),
        max_features=count_features(model.max_features, n_features),
        min_rows_to_split=max(rows(model.min_samples_split), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_weight=float(model.min_weight_fraction_leaf) * weight,
        min_decrease=float(model.min_impurity_decrease) * weight,
        splitter=model.splitter,
        directions=directions,
        numeric_split=model.numeric_split,
        max_branches=int(model.max_branches),
        min_gain=float(model.min_gain),
        category_penalty=float(model.category_penalty),
    )


def count_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_features) if max_features == "sqrt" else math.log2(n_features)))
    if isinstance(max_features, int | Integral):
        return min(int(max_features), n_features)
    return max(1, int(max_features * n_features))


def draw_seed(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(SEED_RANGE))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # As in scikit-learn, None draws on NumPy's global generator, which np.random.seed sets.
        return int((random_state or np.random).randint(SEED_RANGE, dtype=np.int64))
    return int(random_state)
