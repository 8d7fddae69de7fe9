"""What the four forests share."""

import copy
import inspect
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.members import Members, Origin
from fasttree._estimators.model import BaseModel, BaseRegressor, get_parameters, keep_fit
from fasttree._fitting.forests import ForestFit, fit_forest
from fasttree._forest.forest import Forest
from fasttree._forest.sampling import Sampler


class BaseForest(BaseModel):
    _ALGORITHM: ClassVar = "forest"
    _TREE: ClassVar[type[BaseDecisionTree]]
    _OPTIONAL_ATTRIBUTES: ClassVar = (
        *BaseModel._OPTIONAL_ATTRIBUTES,
        "oob_score_",
        "oob_decision_function_",
        "oob_prediction_",
        "oob_importances_",
    )

    warm_start: bool
    ccp_alpha: float

    estimator_: BaseDecisionTree
    oob_score_: float
    oob_importances_: NDArray[np.float64]
    _forest: Forest
    _members: Members
    _sampler: Sampler | None
    _seed: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. X is a table or a `Dataset`, whose own target is used unless `y` is given.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        keep_forest(self, fit_forest(get_parameters(self), X, y, sample_weight, get_earlier_fit(self)))
        return self

    def apply(self, X: Any) -> NDArray[np.int64]:
        """[row, tree]: the number of the leaf that each row ends in."""
        return self._fitted_forest().find_leaves(self._conform(X), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """A SciPy CSR matrix of rows by the nodes of all trees, and the column at which each tree starts."""
        leaves, members = self.apply(X), self._forest.members
        paths = [
            tree.rebuild_tree()._paths_to(np.ascontiguousarray(own))
            for tree, own in zip(members, leaves.T, strict=True)
        ]
        from scipy.sparse import hstack

        return hstack(paths, format="csr"), np.cumsum([0, *(tree.node_count for tree in members)])

    @property
    def estimators_(self) -> Members:
        """The trees, as a read-only sequence."""
        self._fitted_forest()
        if self._members.costs is not (costs := getattr(self, "costs", None)):
            self._members = Members(self._members._members, self._members._origins, costs)
        return self._members

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the rows that were drawn for it. Each use draws them afresh, so keep the list."""
        members = self._fitted_forest().members
        if self._sampler is None:
            raise AttributeError(
                "This forest's rows are not kept: they were drawn on several machines or, under warm_start, "
                "from different rows or in different ways."
            )
        return [self._sampler.draw(tree.seed) for tree in members]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity, averaged over the trees."""
        sums = self._fitted_forest().importances
        return sums / (float(sums.sum()) or 1.0)

    @property
    def used_features_(self) -> NDArray[np.int64]:
        return self._fitted_forest().predictor.features.copy()

    def __dir__(self) -> Iterable[str]:
        """scikit-learn lists a property only after evaluating it, which here would draw every tree's rows."""
        twin = copy.copy(self)
        if vars(self).get("_sampler"):
            twin._sampler = Sampler(0, None, None)
        return super(BaseForest, twin).__dir__()

    def _get_fitted_attr_html(self, *args: Any, **kwargs: Any) -> Any:
        """The table of attributes in scikit-learn's display for notebooks, less `estimators_samples_`."""
        twin = copy.copy(self)
        twin._sampler = None
        return super(BaseForest, twin)._get_fitted_attr_html(*args, **kwargs)  # type: ignore[misc]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        """Otherwise `if model` would ask an unfitted forest for its length."""
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[BaseDecisionTree]:
        return iter(self.estimators_)

    def _is_warm(self) -> bool:
        return self.warm_start and "_forest" in vars(self)

    def _make_template(self) -> BaseDecisionTree:
        """An unfitted tree with the forest's parameters. Class weights are in the rows' weights already."""
        names = set(inspect.signature(self._TREE).parameters) - {"class_weight", "costs", "random_state"}
        return self._TREE(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def _average(self, X: Any) -> NDArray[np.float64]:
        return self._fitted_forest().average(self._conform(X), self.n_jobs)

    def _fitted_forest(self) -> Forest:
        try:
            return self._forest
        except AttributeError:
            raise self._not_fitted() from None


def get_earlier_fit(model: BaseForest) -> ForestFit | None:
    """The fit that warm_start adds trees to."""
    if not model._is_warm():
        return None
    # Calibration grows the forest again, with today's parameters.
    if getattr(model, "quantiles", False) and (names := model._members.list_changes(model._make_template())):
        raise ValueError(f"With quantiles, warm_start needs {names[0]} to be as in the earlier fits.")
    return ForestFit(vars(model), model._forest, model._sampler, model._seed, {})


def keep_forest(model: BaseForest, fit: ForestFit) -> None:
    origins = list(model._members._origins) if model._is_warm() else []
    pruning = {"ccp_alpha_": float(model.ccp_alpha), "ccp_table_": None}
    n_new = len(fit.forest.members) - len(origins)
    described = _join_fits(model, fit.described) if origins else fit.described
    origins += [Origin(model._make_template(), described | pruning)] * n_new
    fitted = {
        "estimator_": model._make_template(),
        "_forest": fit.forest,
        "_members": Members(fit.forest.members, origins),
        "_sampler": None if model._is_warm() and model._sampler is None else fit.sampler,
        "_seed": fit.seed,
    }
    if isinstance(model, BaseRegressor):
        fitted["_leaf_targets"] = None
    keep_fit(model, described | fitted | fit.studied)


def _join_fits(earlier: BaseForest, described: dict[str, Any]) -> dict[str, Any]:
    """The forest has met the missing values and the weights of every fit that added trees."""
    schema, had_missing = described["_schema"], earlier._schema.has_missing
    return described | {
        "_schema": schema.with_missing(None if had_missing is None else had_missing | schema.has_missing),
        "_is_weighted": described["_is_weighted"] or earlier._is_weighted,
    }
