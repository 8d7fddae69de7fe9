"""What the four forests share."""

import copy
import inspect
import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.reading.tables import categorical_positions, read_table
from fasttree._data.schema import Table
from fasttree._data.targets import Target
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.members import Members, Origin
from fasttree._estimators.model import BaseModel
from fasttree._estimators.parameters import draw_seed
from fasttree._estimators.training import Reading, Training
from fasttree._estimators.warm_start import check_same_columns, find_reinterpreted
from fasttree._forest.forest import Forest
from fasttree._forest.growth import Plan, grow_forest
from fasttree._forest.out_of_bag import explains_trees, permute_out_of_bag, predict_out_of_bag
from fasttree._forest.sampling import Sampler, plan_bootstrap
from fasttree._growth.limits import Limits
from fasttree._kernels.forest.sampling import seed_of_tree


class BaseForest(BaseModel):
    _TREE: ClassVar[type[BaseDecisionTree]]
    _OPTIONAL_ATTRIBUTES: ClassVar = (
        *BaseModel._OPTIONAL_ATTRIBUTES,
        "oob_score_",
        "oob_decision_function_",
        "oob_prediction_",
        "oob_importances_",
    )

    # What `_study` finds when no option asks for anything.
    _UNSTUDIED: ClassVar[dict[str, Any]] = {}

    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[[Any, Any], float]
    count_constant_features: bool
    oob_importance: bool
    warm_start: bool
    verbose: int
    ccp_alpha: float

    estimator_: BaseDecisionTree
    oob_score_: float
    oob_importances_: NDArray[np.float64]
    _forest: Forest
    _members: Members
    # None if the rows were drawn on several machines or, under warm_start, not all alike.
    _sampler: Sampler | None
    _seed: int

    @abstractmethod
    def _describe_out_of_bag(self, values: NDArray[np.float64]) -> dict[str, Any]:
        """The attribute that holds values[row, output, class]."""

    @abstractmethod
    def _score_out_of_bag(self, values: NDArray[np.float64], truth: Target) -> Any: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. X is a table or a `Dataset`, whose own target is used unless `y` is given.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        reading = self._read(X, y, sample_weight)
        earlier = self._find_earlier_trees(reading)
        sampler = self._make_sampler(reading)
        common_sampler = self._find_common_sampler(sampler, earlier, reading)
        training = self._bin(reading)
        training.check_room(sampler.n_draws or training.table.n_rows)
        seeds = self._list_seeds(training, earlier)
        plan = self._plan(training, sampler)
        forest = grow_forest(plan, seeds, earlier, self.n_jobs, bool(self.verbose))
        fitted = self._describe_forest(training, forest, common_sampler, len(seeds))
        self._keep_fitted(fitted | self._study(forest, plan, reading))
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

    def _plan_limits(self, table: BinnedTable, target: Target) -> Callable[[int, float], Limits]:
        """The limits of every tree in the forest. What only forests ask of growth is set here."""
        limits_for = super()._plan_limits(table, target)
        counts_constants, bins_choose_feature = bool(self.count_constant_features), self.max_bins == "auto"
        return lambda n_rows, weight: limits_for(n_rows, weight)._replace(
            counts_constants=counts_constants, bins_choose_feature=bins_choose_feature, shuffles_ties=True
        )

    def _make_sampler(self, reading: Reading) -> Sampler:
        if self.bootstrap:
            return plan_bootstrap(reading.target, reading.weights, self.max_samples)
        return Sampler(reading.table.n_rows, None, None)

    def _find_common_sampler(
        self, sampler: Sampler, earlier: Forest | None, reading: Reading
    ) -> Sampler | None:
        """The sampler, if it also tells which of these rows the earlier trees were grown on."""
        if earlier is None or explains_trees(sampler, earlier, reading.table, reading.weights, self.n_jobs):
            return sampler
        self._refuse_studies()
        return None

    def _list_studies(self) -> list[str]:
        """The options in force that send all rows down the finished trees."""
        return [name for name in ("oob_score", "oob_importance", "quantiles") if getattr(self, name, False)]

    def _refuse_studies(self) -> None:
        if names := self._list_studies():
            raise ValueError(
                f"With {names[0]}, warm_start needs the rows of the earlier fits, in the same order and "
                "with the same weights, bootstrap and max_samples. Fit afresh, or turn it off."
            )

    def _list_seeds(self, training: Training, earlier: Forest | None) -> list[int]:
        n_earlier = 0 if earlier is None else len(earlier.members)
        return [seed_of_tree(training.seed, number) for number in range(n_earlier, self.n_estimators)]

    def _describe_forest(
        self, training: Training, forest: Forest, sampler: Sampler | None, n_new: int
    ) -> dict[str, Any]:
        described = self._describe(training)
        pruning = {"ccp_alpha_": float(self.ccp_alpha), "ccp_table_": None}
        origins = list(self._members._origins) if n_new < len(forest.members) else []
        if origins and self._sampler is None:
            sampler = None
        origins += [Origin(self._make_template(), described | pruning)] * n_new
        return described | {
            "estimator_": self._make_template(),
            "_forest": forest,
            "_members": Members(forest.members, origins),
            "_sampler": sampler,
            "_seed": training.seed,
        }

    def _plan(self, training: Training, sampler: Sampler) -> Plan:
        return Plan(
            training.table,
            training.target,
            training.weights,
            training.kept,
            sampler,
            self._balances_samples(),
            training.limits_for,
            float(self.ccp_alpha),
        )

    def _balances_samples(self) -> bool:
        return False

    def _check_parameters(self) -> None:
        if isinstance(self.ccp_alpha, str):
            raise ValueError(f"ccp_alpha must be a number of at least 0 in a forest, got {self.ccp_alpha!r}.")
        super()._check_parameters()
        for name in ("max_samples", "oob_score", "oob_importance"):
            if getattr(self, name) and not self.bootstrap:
                raise ValueError(f"{name} needs bootstrap=True. Without it, every tree is grown on all rows.")

    def _is_warm(self) -> bool:
        return self.warm_start and "_forest" in vars(self)

    def _read_table(self, X: Any) -> Table:
        """Under warm_start, categories that the earlier trees split by subsets stay such."""
        table = super()._read_table(X)
        if not (self._is_warm() and (columns := find_reinterpreted(table.schema, self._schema))):
            return table
        columns |= categorical_positions(
            self.categorical_features, table.schema.names, len(table.schema.types)
        )
        return read_table(X, sorted(columns))

    def _draw_seed(self, n_features: int) -> int:
        # A generator has moved on since the first trees. Their seed makes the forest that one fit would.
        keeps_seed = self._is_warm() and not isinstance(self.random_state, int | Integral)
        return self._seed if keeps_seed else draw_seed(self.random_state)

    def _find_earlier_trees(self, reading: Reading) -> Forest | None:
        if not self._is_warm():
            return None
        if self.n_estimators < len(self):
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the {len(self)} trees that warm_start keeps."
            )
        check_same_columns(reading.table.schema, self._schema)
        target, classes = reading.target, vars(self).get("classes_", [])
        known = [classes] if isinstance(classes, np.ndarray) else classes
        if target.values.shape[1] != self.n_outputs_ or not all(
            map(np.array_equal, known, target.classes or ())
        ):
            raise ValueError("warm_start needs y to have the outputs and classes of the earlier fit.")
        if self._sampler is None:
            self._refuse_studies()
        if self.n_estimators == len(self):
            warnings.warn("Warm-start fitting without increasing n_estimators adds no trees.", stacklevel=3)
        return self._forest

    def _make_template(self) -> BaseDecisionTree:
        """An unfitted tree with the forest's parameters. Class weights are in the rows' weights already."""
        names = set(inspect.signature(self._TREE).parameters) - {"class_weight", "random_state"}
        return self._TREE(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def _study(self, forest: Forest, plan: Plan, reading: Reading) -> dict[str, Any]:
        """The fitted attributes that come from sending the training rows down the trees."""
        table, truth, sampler = reading.table, reading.target.values, plan.sampler
        found = self._UNSTUDIED | self._study_leaves(forest, plan, reading)
        if self.oob_score:
            values, has_votes = predict_out_of_bag(forest, sampler, table, self.n_jobs)
            if n_lacking := np.count_nonzero(~has_votes):
                warnings.warn(
                    f"Some inputs do not have OOB scores: {n_lacking} row(s) were drawn for every tree. They "
                    "are NaN, and are not scored. Raise n_estimators to score them too.",
                    stacklevel=3,
                )
            scored = values[has_votes], reading.target._replace(values=truth[has_votes])
            found["oob_score_"] = self._score_out_of_bag(*scored) if has_votes.any() else math.nan
            found.update(self._describe_out_of_bag(values))
        if self.oob_importance:
            found["oob_importances_"] = permute_out_of_bag(
                forest, sampler, table, truth, reading.weights, self.n_jobs
            )
        return found

    def _study_leaves(self, forest: Forest, plan: Plan, reading: Reading) -> dict[str, Any]:
        return {}

    def _average(self, X: Any) -> NDArray[np.float64]:
        return self._fitted_forest().average(self._conform(X), self.n_jobs)

    def _fitted_forest(self) -> Forest:
        try:
            return self._forest
        except AttributeError:
            raise self._not_fitted() from None
