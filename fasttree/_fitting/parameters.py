"""The parameters of a fit: their checks, and the limits on growth that they come to."""

import math
import sys
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.binning.layout import MAX_BINS
from fasttree._data.dataset import MaxBins, check_max_bins
from fasttree._data.schema import Schema
from fasttree._data.targets import Target
from fasttree._growth.custom import Criterion, Functions
from fasttree._growth.params import (
    CRITERIA,
    NUMERIC_CRITERIA,
    CategoricalSplit,
    CriterionName,
    GrowthParams,
    NumericSplit,
)
from fasttree._threads import check_n_jobs

Algorithm: TypeAlias = Literal["cart", "id3", "c45", "forest"]
Scoring: TypeAlias = Literal["brier", "accuracy", "log_loss"]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Rule: TypeAlias = tuple[Callable[[Any], bool], str]  # A test, and the words for what passes it.

SEED_RANGE = 2**32
MAX_LOOKAHEAD = 2
# In a wider table, drawing until enough columns vary takes up to several times as long.
MAX_REDRAWN_FEATURES = 128
# A column with this many values still varies deep in a tree.
MIN_MEASUREMENT_BINS = 16
NEEDS_TARGETS = "needs y to hold what is predicted, but under a Criterion it holds statistics."


class Parameters(NamedTuple):
    """As the user gave them. One that an estimator or a function does not offer has the value given here."""

    algorithm: Algorithm = "cart"
    criteria: Mapping[str, CriterionName] = CRITERIA  # The names that `criterion` may take.
    min_weight_leaf: float = 0.0  # Only `engine.grow` offers it.
    functions: Functions | None = None  # A caller's criterion, once `with_functions` has seen y.

    # The rest are the estimators' attributes of the same names.
    criterion: str | Criterion = "gini"
    splitter: Literal["best", "random"] = "best"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    min_gain: float = 0.0
    max_features: float | str | None = None
    random_state: RandomState = None
    class_weight: Any = None
    costs: Any = None
    monotonic_cst: Any = None
    max_bins: MaxBins = "auto"
    categorical_features: Any = "auto"
    categorical_split: CategoricalSplit = "subset"
    numeric_split: NumericSplit = "threshold"
    max_branches: int = 10
    category_penalty: float = 0.0
    lookahead: int = 0
    n_jobs: int | None = None

    ccp_alpha: float | Literal["cv"] = 0.0
    ccp_cv: Any = 5
    ccp_rule: Literal["min", "1se"] = "min"
    ccp_scoring: Scoring = "brier"

    n_estimators: int = 1
    bootstrap: bool = False
    max_samples: float | None = None
    count_constant_features: bool | Literal["auto"] = True
    oob_score: bool | Callable[[Any, Any], float] = False
    oob_importance: bool = False
    quantiles: bool = False
    honest: bool | float = False
    warm_start: bool = False
    verbose: int = 0

    @property
    def is_regression(self) -> bool:
        return self.is_custom or self.criterion in NUMERIC_CRITERIA

    @property
    def is_custom(self) -> bool:
        """Whether the criterion is a caller's own. A stored model has only the word for it."""
        return isinstance(self.criterion, Criterion) or _is_one_of(self.criterion, "custom")

    @property
    def criterion_name(self) -> CriterionName:
        return "custom" if self.is_custom else self.criteria[str(self.criterion)]

    def with_functions(self, target: Target, weights: NDArray[Any] | None) -> "Parameters":
        """A target without rows stands for one on other machines, which will see to this."""
        if not (isinstance(self.criterion, Criterion) and len(target.values)):
            return self
        return self._replace(functions=self.criterion._prepare(target.values, weights))

    def count_outputs(self, target: Target) -> int:
        if isinstance(self.criterion, Criterion):
            return 1 if self.functions is None else self.functions.n_outputs
        return int(target.values.shape[1])

    @property
    def balances_samples(self) -> bool:
        """Whether each tree's classes are balanced after its rows are drawn."""
        return self.bootstrap and _is_one_of(self.class_weight, "balanced_subsample")

    def is_random(self, n_features: int) -> bool:
        """Whether growth needs a seed."""
        draws_features = count_features(self.max_features, n_features) < n_features
        return self.algorithm == "forest" or self.splitter == "random" or draws_features


ESTIMATOR_PARAMETERS = Parameters._fields[Parameters._fields.index("criterion") :]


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


def _one_of(*options: str) -> Rule:
    *others, last = map(repr, options)
    return lambda value: _is_one_of(value, *options), f"{', '.join(others)} or {last}"


def _none_or_integer(least: int) -> Rule:
    return lambda value: value is None or _is_integer(value, least), f"None or an integer of at least {least}"


_RULES: dict[str, Rule] = {
    "max_depth": _none_or_integer(1),
    "max_leaf_nodes": _none_or_integer(2),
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
    "categorical_split": _one_of(*get_args(CategoricalSplit)),
    "numeric_split": _one_of(*get_args(NumericSplit)),
    "max_branches": (
        lambda value: _is_integer(value, 2) and value <= MAX_BINS,
        f"an integer from 2 to {MAX_BINS}",
    ),
    "min_gain": (lambda value: _is_real(value, 0, math.inf), "a number of at least 0"),
    "category_penalty": (lambda value: _is_real(value, 0, sys.float_info.max), "a number of at least 0"),
    "lookahead": (lambda value: _is_integer(value, 0) and value <= MAX_LOOKAHEAD, "0, 1 or 2"),
    "splitter": _one_of("best", "random"),
    "ccp_alpha": (
        lambda value: _is_real(value, 0, math.inf) or _is_one_of(value, "cv"),
        "'cv' or a number of at least 0",
    ),
    "ccp_rule": _one_of("min", "1se"),
    "ccp_scoring": _one_of(*get_args(Scoring)),
    "n_estimators": (lambda value: _is_integer(value, 1), "an integer of at least 1"),
    "max_samples": (
        lambda value: value is None or (_is_real(value, 0, sys.float_info.max) and value > 0),
        "None, an integer of at least 1 or a float above 0",
    ),
    "oob_score": (lambda value: _is_flag(value) or callable(value), "True, False or a function"),
    "honest": (
        lambda value: _is_flag(value) or (_is_fraction(value) and value < 1),
        "True, False or a float in (0, 1)",
    ),
    "verbose": (
        lambda value: _is_flag(value) or _is_integer(value, 0),
        "True, False or an integer of at least 0",
    ),
    "count_constant_features": (
        lambda value: _is_flag(value) or _is_one_of(value, "auto"),
        "True, False or 'auto'",
    ),
    **dict.fromkeys(("bootstrap", "warm_start", "oob_importance", "quantiles"), (_is_flag, "True or False")),
}


def check_criterion(criterion: object, known: Mapping[str, CriterionName] = CRITERIA) -> None:
    if isinstance(criterion, Criterion):
        raise ValueError(
            "criterion can be a Criterion only in DecisionTreeRegressor, the regression forests and "
            f"engine.grow. Here it must be one of {list(known)}."
        )
    if not _is_one_of(criterion, *known):
        raise ValueError(f"criterion must be one of {list(known)}, got {criterion!r}.")


def check_value(name: str, value: Any, rule: str) -> None:
    passes, wanted = _RULES[rule]
    if not passes(value):
        raise ValueError(f"{name} must be {wanted}, got {value!r}.")


def check_values(parameters: Parameters) -> None:
    """The checks that a stored model must pass too."""
    if not (parameters.is_custom and "squared_error" in parameters.criteria):
        check_criterion(parameters.criterion, parameters.criteria)
    for name in _RULES:
        if (value := getattr(parameters, name)) is not Parameters._field_defaults[name]:
            check_value(name, value, name)
    if parameters.criterion_name in ("absolute_error", "custom") and (
        parameters.numeric_split != "threshold" or parameters.categorical_split == "multiway"
    ):
        raise ValueError(
            f"criterion={parameters.criterion!r} needs numeric_split='threshold' and a two-way "
            "categorical_split."
        )
    check_max_bins(parameters.max_bins)
    check_n_jobs(parameters.n_jobs)


def check_parameters(parameters: Parameters) -> None:
    """All that can be checked before the data is read."""
    is_forest = parameters.algorithm == "forest"
    if is_forest and isinstance(alpha := parameters.ccp_alpha, str):
        raise ValueError(f"ccp_alpha must be a number of at least 0 in a forest, got {alpha!r}.")
    check_values(parameters)
    if parameters.lookahead:
        _check_lookahead(parameters)
    if parameters.is_custom:
        _check_custom(parameters)
    if parameters.honest and parameters.quantiles:
        raise ValueError("honest does not go with quantiles=True, which fills each leaf with all the rows.")
    if is_forest and not parameters.bootstrap:
        for name in ("max_samples", "oob_score", "oob_importance"):
            if getattr(parameters, name):
                raise ValueError(f"{name} needs bootstrap=True. Without it, every tree is grown on all rows.")


def _check_lookahead(parameters: Parameters) -> None:
    if parameters.is_custom:
        raise ValueError("lookahead compares trees by their impurity, which a Criterion does not have.")
    if not (parameters.max_depth or parameters.max_leaf_nodes or parameters.ccp_alpha):
        raise ValueError(
            "lookahead needs a limit on the tree's size: give max_depth, max_leaf_nodes or ccp_alpha. "
            "Without one, the greedy tree already fits the training rows as well as any."
        )
    if parameters.splitter == "random":
        raise ValueError("lookahead seeks the best splits, so it does not go with splitter='random'.")


def _check_custom(parameters: Parameters) -> None:
    if isinstance(parameters.criterion, str):
        raise ValueError(
            "criterion='custom' stands for the functions that a saved model does not keep. To fit, set "
            "criterion to a Criterion(gain, value)."
        )
    for name, is_asked in (
        ("ccp_alpha='cv'", parameters.ccp_alpha == "cv"),
        ("oob_importance", parameters.oob_importance),
        ("quantiles=True", parameters.quantiles),
    ):
        if is_asked:
            raise ValueError(f"{name} {NEEDS_TARGETS}")


def check_target(criterion: object, target: Target, weights: NDArray[np.float64] | None) -> None:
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


def plan_params(
    parameters: Parameters, table: BinnedTable, target: Target
) -> Callable[[int, float], GrowthParams]:
    """The limits of a tree on this table, as a function of the number of its rows and their weight."""
    if parameters.min_gain and target.values.shape[1] > 1:
        raise ValueError("min_gain is not supported with multiple outputs.")
    n_features = len(table.schema.types)
    if parameters.lookahead and count_features(parameters.max_features, n_features) < n_features:
        raise ValueError("lookahead compares all columns, so it does not go with max_features.")
    monotonic_cst = _read_directions(parameters, table.schema, target)
    if monotonic_cst is not None and parameters.honest:
        raise ValueError(
            "honest does not go with monotonic_cst: other rows would fill the leaves out of order."
        )
    if monotonic_cst is not None and parameters.quantiles:
        raise ValueError(
            "quantiles=True does not go with monotonic_cst, which holds the leaves' means in order "
            "but not their quantiles."
        )
    if monotonic_cst is not None and parameters.numeric_split != "threshold":
        raise ValueError(f"monotonic_cst needs numeric_split='threshold', not {parameters.numeric_split!r}.")
    # With one grid for the whole tree, a column that has been split has a single interval left.
    ranges = table.find_ranges() if parameters.algorithm == "id3" else None
    if _is_one_of(parameters.count_constant_features, "auto"):
        parameters = parameters._replace(count_constant_features=not _wastes_draws(parameters, table))
    return partial(_resolve_params, parameters, n_features, monotonic_cst, ranges)


def _wastes_draws(parameters: Parameters, table: BinnedTable) -> bool:
    """Whether one-hot columns, which are soon constant, would keep a node from drawing its measurements.

    Without measurements, or with more draws than "sqrt", the wasted ones guard against fitting noise.
    """
    n_bins, n_features = table.count_bins(), len(table.schema.types)
    return bool(
        count_features(parameters.max_features, n_features) ** 2 <= n_features <= MAX_REDRAWN_FEATURES
        and np.count_nonzero(n_bins <= 2) > n_features / 2
        and n_bins.max() >= MIN_MEASUREMENT_BINS
    )


def _resolve_params(
    parameters: Parameters,
    n_features: int,
    monotonic_cst: NDArray[np.int8] | None,
    ranges: NDArray[np.float64] | None,
    n_rows: int,
    weight: float,
) -> GrowthParams:
    def rows(size: float) -> int:
        return min(int(size), n_rows + 1) if isinstance(size, int | Integral) else math.ceil(size * n_rows)

    min_leaf_rows = rows(parameters.min_samples_leaf)
    min_leaf_weight = float(parameters.min_weight_fraction_leaf) * weight
    is_forest = parameters.algorithm == "forest"
    return GrowthParams(
        criterion=parameters.criterion_name,
        categorical_split=parameters.categorical_split,
        max_depth=min(int(parameters.max_depth or n_rows), n_rows),
        max_leaves=None if parameters.max_leaf_nodes is None else int(parameters.max_leaf_nodes),
        max_features=count_features(parameters.max_features, n_features),
        min_rows_to_split=max(rows(parameters.min_samples_split), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_weight=max(min_leaf_weight, min(parameters.min_weight_leaf, weight)),
        min_decrease=float(parameters.min_impurity_decrease) * weight,
        splitter=parameters.splitter,
        monotonic_cst=monotonic_cst,
        numeric_split=parameters.numeric_split,
        max_branches=int(parameters.max_branches),
        min_gain=float(parameters.min_gain),
        category_penalty=float(parameters.category_penalty),
        ranges=ranges,
        stops_unmatched=parameters.algorithm == "id3",
        counts_constants=bool(parameters.count_constant_features),
        bins_choose_feature=is_forest and parameters.max_bins == "auto",
        shuffles_ties=is_forest,
        lookahead=int(parameters.lookahead),
        functions=parameters.functions,
    )


def _read_directions(parameters: Parameters, schema: Schema, target: Target) -> NDArray[np.int8] | None:
    """Each column's constraint on the target or on the first class's share, or None if none has any."""
    if (constraints := parameters.monotonic_cst) is None:
        return None
    if parameters.count_outputs(target) > 1:
        raise ValueError("monotonic_cst is not supported with multiple outputs.")
    n_classes = 0 if target.classes is None else len(target.classes[0])
    if n_classes > 2:
        raise ValueError(
            f"monotonic_cst is not supported with multiclass targets; y has {n_classes} classes."
        )

    if isinstance(constraints, Mapping):
        if absent := [name for name in constraints if name not in (schema.names or ())]:
            raise ValueError(f"monotonic_cst names columns that X lacks: {absent}.")
        constraints = [constraints.get(schema.name(column), 0) for column in range(len(schema.types))]
    given = np.asarray(constraints, dtype=object)
    if given.shape != (len(schema.types),):
        raise ValueError(f"monotonic_cst has shape {given.shape}, but X has {len(schema.types)} features.")
    for column, direction in enumerate(given):
        if np.ndim(direction) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must hold -1, 0 or 1, got {direction!r} for {schema.name(column)}."
            )
        if direction and schema.types[column].is_ordered and not schema.types[column].is_cut:
            raise ValueError(f"monotonic_cst cannot constrain {schema.name(column)!r} under multiway splits.")
        if direction and schema.types[column].is_nominal:
            raise ValueError(
                f"monotonic_cst constrains {schema.name(column)!r}, whose categories have no order."
            )
    if n_classes == 1 or not given.any():
        return None
    return (-given if n_classes else given).astype(np.int8)  # The user's are on the second class.


def count_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_features) if max_features == "sqrt" else math.log2(n_features)))
    if isinstance(max_features, int | Integral):
        return min(int(max_features), n_features)
    return max(1, int(max_features * n_features))


def draw_seed(random_state: RandomState) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(SEED_RANGE))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # As in scikit-learn, None draws on NumPy's global generator, which np.random.seed sets.
        return int((random_state or np.random).randint(SEED_RANGE, dtype=np.int64))
    return int(random_state)
