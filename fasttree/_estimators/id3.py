"""ID3: information gain, and a branch for each category or equal-width interval."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.dataset import MaxBins
from fasttree._data.targets import Target
from fasttree._estimators.classification import BaseTreeClassifier
from fasttree._estimators.many_categories import WatchedTraining
from fasttree._estimators.parameters import Scoring
from fasttree._estimators.training import Training
from fasttree._growth.limits import Limits
from fasttree._tree.tree import Tree


class _ID3Training(WatchedTraining):
    def grow(self, included: NDArray[np.bool_] | None = None) -> Tree:
        tree = super().grow(included)
        if included is None:
            self.winners.update(np.unique(tree.feature[tree.children_left >= 0]).tolist())
        return tree


class ID3Classifier(BaseTreeClassifier):
    """Quinlan's ID3. Each node splits on the column of highest information gain, once on any path.

    Missing values are a branch of their own. A row whose value no training row had at a node gets that
    node's own class shares. It warns if an id, or another column of very many categories, wins a split.

    Parameters
    ----------
    max_branches : int
        The number of equal-width intervals that each numeric column's range is cut into.
    min_gain : float
        A node stays a leaf unless its split gains at least this many bits.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes,
    min_impurity_decrease, class_weight, ccp_alpha, ccp_cv, ccp_rule, ccp_scoring, max_bins,
    categorical_features, n_jobs
        As in `DecisionTreeClassifier`, which also lists the attributes.
    random_state : int, RandomState or Generator, optional
        Seeds the folds of ccp_alpha="cv". Nothing else is random.
    """

    _CRITERIA: ClassVar = {"entropy": "entropy"}
    criterion = "entropy"
    categorical_split = "multiway"
    numeric_split = "equal_width"

    def __init__(
        self,
        *,
        max_branches: int = 10,
        min_gain: float = 0.0,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | Literal["cv"] = 0.0,
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        ccp_scoring: Scoring = "brier",
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> _ID3Training:
        return _ID3Training(**vars(super()._prepare(X, y, sample_weight)))

    def _grow_pruned(self, training: Training) -> dict[str, Any]:
        assert isinstance(training, _ID3Training)
        fitted = super()._grow_pruned(training)
        training.warn_of_many_categories()
        return fitted

    def _plan_limits(self, table: BinnedTable, target: Target) -> Callable[[int, float], Limits]:
        if self.min_gain and target.values.shape[1] > 1:
            raise ValueError("min_gain is not supported with multiple outputs.")
        # With one grid for the whole tree, a column that has been split has a single interval left.
        limits_for, ranges = super()._plan_limits(table, target), table.find_ranges()
        return lambda n_rows, weight: limits_for(n_rows, weight)._replace(ranges=ranges, stops_unmatched=True)
