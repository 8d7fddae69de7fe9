"""Random forests and extremely randomised trees for a numeric target."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.dataset import MaxBins
from fasttree._data.targets import Target
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.monotonic import read_directions
from fasttree._estimators.outputs import BaseRegressor, r_squared
from fasttree._estimators.regressor import DecisionTreeRegressor
from fasttree._estimators.training import Reading
from fasttree._forest.forest import Forest
from fasttree._forest.growth import Plan
from fasttree._forest.quantiles import LeafTargets, calibrate, collect_targets
from fasttree._growth.limits import CategoricalSplit, Limits, NumericSplit


class BaseForestRegressor(BaseRegressor, BaseForest):
    _TREE: ClassVar = DecisionTreeRegressor
    _UNSTUDIED: ClassVar = {"_leaf_targets": None}

    quantiles: bool
    oob_prediction_: NDArray[np.float64]
    _leaf_targets: LeafTargets | None

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' predictions."""
        means = self._average(X)
        return means[:, 0, 0] if self.n_outputs_ == 1 else means[:, :, 0]

    def predict_quantiles(self, X: Any, q: Any) -> NDArray[np.float64]:
        """Quantiles of the target, given each row: one for a number `q`, or a column for each in a list.

        They are those of the training targets in the row's leaves (Meinshausen, 2006), calibrated so that a
        share `q` of held-out targets fall below. The forest must have been fitted with quantiles=True.
        """
        forest = self._fitted_forest()
        if self._leaf_targets is None:
            raise ValueError("Quantiles and intervals need a forest that was fitted with quantiles=True.")
        levels = np.asarray(q)
        if levels.ndim > 1 or levels.dtype.kind not in "iuf" or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be a number from 0 to 1, or a list of them, got {q!r}.")
        found = self._leaf_targets.find_quantiles(
            forest, self._conform(X), levels.astype(np.float64).ravel(), self.n_jobs
        )
        return found if levels.ndim else found[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """[row, lower or upper]: the quantiles that leave out as much below as above."""
        if not (isinstance(coverage, float | Real) and 0 < coverage <= 1):
            raise ValueError(f"coverage must be a number in (0, 1], got {coverage!r}.")
        return self.predict_quantiles(X, [(1 - float(coverage)) / 2, (1 + float(coverage)) / 2])

    def _weigh_and_check(self, sample_weight: Any, target: Target) -> NDArray[np.float64] | None:
        if self.quantiles and (n_outputs := target.values.shape[1]) > 1:
            raise ValueError(f"quantiles=True needs one output, but y has {n_outputs}.")
        return super()._weigh_and_check(sample_weight, target)

    def _plan_limits(self, table: BinnedTable, target: Target) -> Callable[[int, float], Limits]:
        if self.quantiles and read_directions(self.monotonic_cst, table.schema, target) is not None:
            raise ValueError(
                "quantiles=True does not go with monotonic_cst, which holds the leaves' means in order "
                "but not their quantiles."
            )
        return super()._plan_limits(table, target)

    def _find_earlier_trees(self, reading: Reading) -> Forest | None:
        earlier = super()._find_earlier_trees(reading)
        # Calibration grows the forest again, with today's parameters.
        if (
            earlier is not None
            and self.quantiles
            and (names := self._members.list_changes(self._make_template()))
        ):
            raise ValueError(f"With quantiles, warm_start needs {names[0]} to be as in the earlier fits.")
        return earlier

    def _study_leaves(self, forest: Forest, plan: Plan, reading: Reading) -> dict[str, Any]:
        if not self.quantiles:
            return {}
        table, _, target, weights = reading
        calibration = calibrate(
            forest, plan, table, target, weights, self.max_samples, self.n_jobs, bool(self.verbose)
        )
        kept = collect_targets(forest, table, target.values[:, 0], weights, self.n_jobs)
        return {"_leaf_targets": replace(kept, calibration=calibration)}

    def _describe_out_of_bag(self, values: NDArray[np.float64]) -> dict[str, Any]:
        return {"oob_prediction_": values[:, 0, 0] if values.shape[1] == 1 else values[:, :, 0]}

    def _score_out_of_bag(self, values: NDArray[np.float64], truth: Target) -> Any:
        pair = truth.values, values[:, :, 0]
        if callable(self.oob_score):
            return self.oob_score(*(both[:, 0] if values.shape[1] == 1 else both for both in pair))
        return r_squared(*pair, None)


class RandomForestRegressor(BaseForestRegressor):
    """A random forest for numbers, with scikit-learn's interface, for arrays and data frames.

    The criteria are those of `DecisionTreeRegressor`. With quantiles=True the forest keeps the training
    targets of each leaf, for `predict_quantiles` and `predict_interval`, and calibrates them by growing up to
    five more forests. The other parameters and the attributes are those of `RandomForestClassifier`, less the
    ones about classes. Out-of-bag predictions are in `oob_prediction_`, and `oob_importances_` are rises in
    mean squared error.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        count_constant_features: bool = True,
        oob_importance: bool = False,
        quantiles: bool = False,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesRegressor(BaseForestRegressor):
    """Extremely randomised trees: a column offers one random split, and by default no rows are drawn.

    The parameters and attributes are those of `RandomForestRegressor`.
    """

    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        count_constant_features: bool = True,
        oob_importance: bool = False,
        quantiles: bool = False,
    ) -> None:
        self._keep_parameters(locals())
