"""Quinlan's C4.5, release 8, as Weka's J48 has it."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, update_wrapper
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import Dataset, MaxBins
from fasttree._data.reading.declared import declare_categories, order_classes, read_declarations
from fasttree._data.schema import Schema
from fasttree._data.targets import Target
from fasttree._estimators.sklearn_bases import DataConversionWarning
from fasttree._estimators.trees import BaseTreeClassifier
from fasttree._fitting.parameters import Parameters
from fasttree._fitting.training import Training, check_one_output, prepare
from fasttree._growth.c45 import Settings, grow_c45
from fasttree._pruning.c45 import make_pruning_rule, weigh_costs
from fasttree._pruning.losses import HeldOut
from fasttree._tree.decision import Decision
from fasttree._tree.prediction import blend_rows, blend_values, find_stopped, look_up, weigh_arrivals
from fasttree._tree.tree import Tree

MAX_CONFIDENCE = 0.5
# Past this, a weight times its logarithm overflows.
MAX_WEIGHT = 1e300


class _CallableValue:
    """A method that also tests, compares and prints as a parameter's value."""

    def __init__(self, method: Callable[..., Any], model: object, value: object) -> None:
        self._call, self.value = partial(method, model), value
        update_wrapper(self, method.__get__(model))

    def __call__(self, **options: Any) -> Any:
        return self._call(**options)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __eq__(self, other: object) -> bool:
        return self.value == other

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class _ParameterAndMethod:
    """One name for both. The parameter's own value is in the model's `__dict__`, where pickle finds it."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method, self._name = method, method.__name__

    def __get__(self, model: object, owner: type | None = None) -> Any:
        return self._method if model is None else _CallableValue(self._method, model, vars(model)[self._name])

    def __set__(self, model: object, value: object) -> None:
        vars(model)[self._name] = value.value if isinstance(value, _CallableValue) else value


@dataclass(frozen=True)
class C45Training(Training):
    declared: Schema
    settings: Settings

    def grow(self, included: NDArray[np.bool_] | None = None) -> Tree:
        assert included is None  # Only ccp_alpha="cv" asks for folds.
        params, n_jobs = self.params_under(None), self.parameters.n_jobs
        tree, winners = grow_c45(
            self.table, self.declared, self.target.values, self.weights, params, self.settings, n_jobs
        )
        self.winners.update(winners)
        return tree

    def describe(self) -> dict[str, Any]:
        fitted = super().describe()
        return fitted | {"_schema": self.declared.with_missing(fitted["_schema"].has_missing)}


class C45Classifier(BaseTreeClassifier):
    """C4.5: gain ratio, a branch for each category, rows shared out where a value is missing, and pruning.

    With `min_gap=1e-5` it builds the tree that Weka's J48 builds. The categories of a pandas Categorical or a
    polars Enum count whether they occur or not, and their order settles ties. That holds for the classes too.
    Sample weights count as cases. Those that average less than 1, as boosting's do, are scaled to average 1.
    It warns if an id, or another column of very many categories, wins a split.

    Parameters
    ----------
    min_cases : int
        The least weight that at least two branches of a split must have. J48's -M.
    confidence : float in (0, 0.5]
        The lower it is, the more is pruned. J48's -C.
    prune : bool
        Whether to prune by estimated errors. False is J48's -U. `model.prune(...)` is still the method that
        makes a smaller copy.
    subtree_raising : bool
        Whether pruning may put a node's largest branch in its place. False is J48's -S.
    min_gap : float
        Neighbouring values that are no further apart than this have no cut between them. J48's is 1e-5, and
        that value also keeps J48's limits for nodes of over a million cases, or of a few heavy rows.
    costs : matrix or dict, optional
        As in `DecisionTreeClassifier`. Collapsing and pruning then add up costs in place of errors.
    max_bins : int, None or "auto"
        The most bins for a numeric column. None searches every threshold, as J48 does. So does "auto", except
        that it takes a `Dataset` with the bins that it has.
    categorical_features : "auto", or names, indices or a mask
        Columns to treat as categories, besides those that hold text.
    n_jobs : int, optional
        Threads. None is every core that the process may use. The tree does not depend on it.

    Attributes
    ----------
    tree_, classes_, n_classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn.
    max_bins_ : int or None
        The limit on bins that was used.
    categories_ : list
        The categories of each categorical column, in the order of their branches.

    Notes
    -----
    - The default `min_gap` lets gains tie within 1 / cases above a million cases, down to 1e-10, where J48
      keeps 1e-6. Above 10 * `min_cases` cases a class, it also drops J48's need for up to 50 rows in a node.
    - A row of weight 0 still counts as a row, and its values can be thresholds.
    - A column that declares at least 0.3 categories a row is left out of the average gain, but can win.
    - Probabilities within 1e-6 tie, and the class declared first wins, so `predict` can differ from the
      arg-max of `predict_proba`. Blended probabilities can differ from J48's by about as much.
    - `tree_.weighted_n_node_samples` adds up the scaled weights and the fractions of shared rows, while
      `tree_.n_node_samples` counts every row that reaches a node.
    - In `prune`, a validation row with a missing value is shared out and each share is scored by itself.
      `merge_leaves` can change the class of such a row.
    """

    _ALGORITHM: ClassVar = "c45"
    _CRITERIA: ClassVar = {"entropy": "entropy"}

    criterion = "entropy"  # What `tree_.impurity` measures.
    min_cases: int
    confidence: float
    prune = _ParameterAndMethod(BaseTreeClassifier.prune)
    subtree_raising: bool
    min_gap: float

    def __init__(
        self,
        *,
        min_cases: int = 2,
        confidence: float = 0.25,
        prune: bool = True,
        subtree_raising: bool = True,
        min_gap: float = 0.0,
        costs: Any = None,
        max_bins: MaxBins = None,
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
        self.prune = prune

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), "prune": vars(self)["prune"]}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The most probable class or, under `costs`, the least costly; among equals, the first declared."""
        numbers = self._predict_numbers(X)
        return self.classes_.take(numbers[:, 0])  # type: ignore[no-any-return]

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Each class's share of the weight in each row's leaf, in the order of `classes_`.

        Where a tested value is missing or undeclared, the branches' answers are blended by their weights.
        """
        tree, table = self._fitted_tree(), self._conform(X)
        return blend_values(tree, table.cells, look_up(tree, table, None, self.n_jobs), self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags

    def _predict_numbers(self, X: Any) -> NDArray[np.intp]:
        tree, table = self._fitted_tree(), self._conform(X)
        ends = look_up(tree, table, None, self.n_jobs)
        numbers: NDArray[np.intp] = tree._decide(self._read_costs())[:, 0].take(ends)
        if len(stopped := find_stopped(tree, ends)):
            numbers[stopped] = self._decision().choose(blend_rows(tree, table.cells, stopped, self.n_jobs))
        return numbers[:, None]

    def _read_target(self, y: Any) -> Target:
        return check_one_output(super()._read_target(y))

    def _prepare(self, parameters: Parameters, X: Any, y: Any, sample_weight: Any) -> C45Training:
        self._check_own_parameters()
        training = prepare(parameters, X, y, sample_weight)
        if training.weights is not None and training.weights.sum() > MAX_WEIGHT:
            raise ValueError(f"sample_weight adds up to more than {MAX_WEIGHT:g}. Rescale it.")
        if len(getattr(y, "shape", ())) == 2:
            message = (
                "A column-vector y was passed when a 1d array was expected. Flatten it, as with ravel()."
            )
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        is_dataset = isinstance(X, Dataset)
        declarations = X._declarations if is_dataset else read_declarations(X, training.table.schema)
        training = replace(training, table=training.table.without_cuts(declarations))
        declared = declare_categories(training.table.schema, declarations)
        assert training.target.classes is not None
        order, n_declared = order_classes(training.target.classes[0], X._y if is_dataset and y is None else y)
        costs = None
        if (regrets := Decision(costs=training.costs).regrets) is not None:
            class_weights = np.bincount(training.target.values[:, 0], training.weights, len(order))
            costs = weigh_costs(regrets[np.ix_(order, order)], class_weights[order].astype(np.float64))
        settings = Settings(
            min_cases=min(int(self.min_cases), MAX_WEIGHT),
            min_gap=float(self.min_gap),
            pruning=make_pruning_rule(bool(self.prune), bool(self.subtree_raising), self.confidence, costs),
            costs=costs,
            n_declared_classes=n_declared,
            class_order=order,
        )
        return C45Training(**vars(training), declared=declared, settings=settings)

    def _check_own_parameters(self) -> None:
        min_cases: Any = self.min_cases
        if isinstance(min_cases, bool) or not (isinstance(min_cases, Integral) and int(min_cases) >= 1):
            raise ValueError(f"min_cases must be an integer of at least 1, got {min_cases!r}.")
        confidence: Any = self.confidence
        is_in_range = isinstance(confidence, Real) and 0 < float(confidence) <= MAX_CONFIDENCE
        if not (is_in_range and np.float32(confidence) > 0):
            raise ValueError(f"confidence must be a number in (0, {MAX_CONFIDENCE}], got {confidence!r}.")
        min_gap: Any = self.min_gap
        if isinstance(min_gap, bool) or not (isinstance(min_gap, Real) and 0 <= float(min_gap) < math.inf):
            raise ValueError(f"min_gap must be a finite number of at least 0, got {min_gap!r}.")
        for name in ("prune", "subtree_raising"):
            if not isinstance(value := vars(self)[name], bool | np.bool_):
                raise ValueError(f"{name} must be True or False, got {value!r}.")

    def _read_validation(self, tree: Tree, X: Any, y: Any, sample_weight: Any = None) -> HeldOut:
        """A row that stops at a split is shared out among the leaves below, as a training row would be."""
        rows = super()._read_validation(tree, X, y, sample_weight)
        if not len(stopped := find_stopped(tree, rows.leaves)):
            return rows
        labels = rows.truth[:, 0].astype(np.int64) + 1  # A new class is -1.
        arrivals = weigh_arrivals(tree, self._conform(X).cells, stopped, labels, rows.weights)
        leaves, arriving = arrivals.nonzero()
        return HeldOut(
            np.append(np.delete(rows.leaves, stopped), leaves),
            np.append(np.delete(labels, stopped), arriving)[:, None] - 1,
            np.append(np.delete(rows.weights, stopped), arrivals[leaves, arriving]),
            rows.costs,
        )
