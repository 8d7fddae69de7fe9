"""What all estimators share, and what classifiers and regressors do, be they trees or forests."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fasttree._data.costs import digest_costs, read_costs, snapshot_costs
from fasttree._data.dataset import Dataset
from fasttree._data.limits import check_length
from fasttree._data.reading.tables import conform_table
from fasttree._data.reading.vectors import warn_if_reordered
from fasttree._data.schema import Schema, Table
from fasttree._data.targets import Target, match_classes, read_classes, read_numbers
from fasttree._data.weights import read_weights
from fasttree._estimators.sklearn_bases import BaseEstimator, ClassifierMixin, NotFittedError, RegressorMixin
from fasttree._fitting.parameters import (
    ESTIMATOR_PARAMETERS,
    Algorithm,
    Parameters,
    RandomState,
)
from fasttree._fitting.scores import r_squared
from fasttree._growth.params import CLASS_CRITERIA, NUMERIC_CRITERIA, CriterionName
from fasttree._tree.decision import Decision

if TYPE_CHECKING:
    from fasttree._explanation.explanation import Explanation

# By model: its `classes_`, a snapshot of its costs, and their decision. Costs take longer to read than a row
# takes to predict. They are kept here because predicting must not change an estimator.
_DECISIONS: WeakKeyDictionary["BaseModel", tuple[Any, object, Decision]] = WeakKeyDictionary()


class BaseModel(BaseEstimator, ABC):
    _ALGORITHM: ClassVar[Algorithm]
    _CRITERIA: ClassVar[Mapping[str, CriterionName]]
    # Fitted attributes that not every fit sets. The command line adds `_file_reading` after its fit.
    _OPTIONAL_ATTRIBUTES: ClassVar[tuple[str, ...]] = ("feature_names_in_", "_file_reading")

    # The parameters that are read after a fit. An estimator that does not offer one has the value given here.
    criterion: Any
    splitter: Literal["best", "random"] = "best"
    max_leaf_nodes: int | None = None
    random_state: RandomState = None
    n_jobs: int | None

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    n_outputs_: int
    max_features_: int
    max_bins_: int | None
    _schema: Schema
    # Whether the rows' weights differed, and which of two classes had fewer rows. None if that is not known.
    _is_weighted: bool | None = None
    _rarer_class: int | None = None
    _costs_digest: str | None = None  # Of the costs of the fit.

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        vars(self).update((name, value) for name, value in arguments.items() if name != "self")

    @property
    def categories_(self) -> list[tuple[Any, ...] | None]:
        """For each categorical column its levels, which `tree_.levels` numbers; None for the others."""
        if "_schema" not in vars(self):
            raise self._not_fitted()
        return [column.levels if column.kind == "category" else None for column in self._schema.types]

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """As in scikit-learn: a mask of the categorical columns, or None if there are none."""
        if "_schema" not in vars(self):
            raise self._not_fitted()
        mask = self._schema.tabulate(lambda column: column.kind == "category", np.bool_)
        return mask if mask.any() else None

    @property
    @abstractmethod
    def used_features_(self) -> NDArray[np.int64]:
        """The positions of the columns that any split tests, ascending. No other can change a prediction."""

    def explain(
        self,
        X: Any,
        method: Literal["path", "shap"] = "path",
        *,
        focus: Any = None,
        progress: bool | None = None,
    ) -> "Explanation":
        """The reasons for each row's prediction: its path in words, and each column's contribution.

        `print(model.explain(X)[0])` shows one row. As arrays, `baseline + contributions.sum(axis=1)` is what
        `predict` gives or, for a classifier, `predict_proba`.

        Parameters
        ----------
        method : "path" or "shap"
            "path" credits each change of value on the row's path to the column tested there. "shap" gives
            exact path-dependent SHAP values, for which a row visits every node.
        focus : class label, optional
            The class whose probability the words and conversions follow, whichever is predicted.
        progress : bool or None
            Show a progress bar for SHAP values. By default a long call gets one in a terminal or notebook.
        """
        from fasttree._explanation.explanation import Explanation

        return Explanation(self, X, method, focus, progress)

    def to_sklearn(self, *, encode: bool = False, blend: bool = True) -> Any:
        """A fitted scikit-learn tree or forest that predicts the same, for tools such as shap and treelite.

        Parameters
        ----------
        encode : bool
            Return a `Pipeline` of an encoder and that model. It takes text and dates, and agrees on every
            float64, whereas scikit-learn's trees alone take only numbers and round them to float32.
        blend : bool
            C4.5 blends branches where a value is missing, which scikit-learn cannot. False gives such a row
            the class shares of the split itself, and so lets the tree be converted.

        Notes
        -----
        - A split of many branches becomes several splits. Without `encode`, intervals and numeric categories
          copy their subtrees, up to 524,288 nodes, and thresholds that float32 cannot tell apart are refused.
        - Parameters that scikit-learn lacks are dropped, as are `categorical_features`, `monotonic_cst` and
          `warm_start`. A forest loses its quantiles and `estimators_samples_`, and may break a tie otherwise.
        - dtreeviz needs `view(fancy=False)` for a split that only separates missing values. scikit-learn 1.6
          refuses missing values under "absolute_error".
        """
        from fasttree._export.sklearn.convert import to_sklearn

        return to_sklearn(self, encode, blend)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `fasttree.load` opens, in this release and every later one.

        If saving fails, a file that was there stays whole.
        """
        from fasttree._storage.files import save

        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        from fasttree._storage.pickles import reduce_model

        return reduce_model(self)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.criterion == "poisson"
        return tags

    def _read_target(self, y: Any) -> Target:
        return read_classes(y) if isinstance(self, BaseClassifier) else read_numbers(y)

    def _read_scoring(self, X: Any, y: Any, sample_weight: Any, n_rows: int) -> tuple[NDArray[Any], Any]:
        """The truth and the weights that `score` is given."""
        warn_if_reordered({"X": X, "y": y, "sample_weight": sample_weight})
        return read_truth(self, y, n_rows), read_weights(sample_weight, n_rows)

    def _read_costs(self) -> NDArray[np.float64] | None:
        return None

    def _has_new_costs(self) -> bool:
        return digest_costs(self._read_costs()) != self._costs_digest

    def _decision(self) -> Decision:
        return Decision(getattr(vars(self).get("tree_"), "class_order", None))

    def _conform(self, X: Any) -> Table:
        if type(X) is Dataset:
            raise TypeError("A Dataset holds only bins, and is for fit. Predict from the table itself.")
        return conform_table(X, self._schema, type(self).__name__)

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


class BaseClassifier(ClassifierMixin, BaseModel):
    _CRITERIA: ClassVar[Mapping[str, CriterionName]] = CLASS_CRITERIA

    costs: Any = None

    # With several outputs, a list of arrays and an array of counts.
    classes_: Any
    n_classes_: Any

    @abstractmethod
    def predict_proba(self, X: Any) -> Any: ...

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly, in every output."""
        predicted = self._predict_numbers(X)
        truth, weights = self._read_scoring(X, y, sample_weight, len(predicted))
        return float(np.average((predicted == truth).all(axis=1), weights=weights))

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(output) for output in shares]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_costs(self) -> NDArray[np.float64] | None:
        return None if self.costs is None else self._decision().costs

    def _decision(self) -> Decision:
        """It follows any change of `costs`, with no new fit."""
        if self.costs is None:
            return super()._decision()
        snapshot, kept = snapshot_costs(self.costs), _DECISIONS.get(self)
        if kept is None or kept[0] is not self.classes_ or kept[1] != snapshot:
            decision = Decision(super()._decision().order, read_costs(self.costs, self._list_classes()))
            kept = _DECISIONS[self] = self.classes_, snapshot, decision
        return kept[2]

    def _list_classes(self) -> Sequence[NDArray[Any]]:
        return [self.classes_] if self.n_outputs_ == 1 else self.classes_

    @abstractmethod
    def _predict_numbers(self, X: Any) -> NDArray[np.intp]:
        """Class numbers, as [row, output]."""


class BaseRegressor(RegressorMixin, BaseModel):
    _CRITERIA: ClassVar[Mapping[str, CriterionName]] = NUMERIC_CRITERIA

    @abstractmethod
    def predict(self, X: Any) -> NDArray[np.float64]: ...

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over outputs. A constant output scores 1 if it is predicted exactly, and else 0."""
        predicted = self.predict(X).reshape(-1, self.n_outputs_)
        actual, weights = self._read_scoring(X, y, sample_weight, len(predicted))
        return r_squared(actual, actual - predicted, weights)


def get_parameters(model: BaseModel) -> Parameters:
    offered = {name: getattr(model, name) for name in ESTIMATOR_PARAMETERS if hasattr(model, name)}
    return Parameters(model._ALGORITHM, model._CRITERIA, **offered)


def keep_fit(model: BaseModel, fitted: dict[str, Any]) -> None:
    """Replace the earlier fit in one step, so that Ctrl-C cannot leave parts of two."""
    kept = {name: value for name, value in vars(model).items() if name not in model._OPTIONAL_ATTRIBUTES}
    model.__dict__ = kept | fitted


def read_truth(model: BaseModel, y: Any, n_rows: int) -> NDArray[Any]:
    """Targets to hold predictions against, as [row, output]: numbers, or class numbers (-1 if new)."""
    target = model._read_target(y)
    check_length(len(target.values), n_rows)
    if (n_outputs := target.values.shape[1]) != model.n_outputs_:
        hint = " Give what is to be predicted, not statistics." if get_parameters(model).is_custom else ""
        raise ValueError(f"y has {n_outputs} output(s), but the model has {model.n_outputs_}.{hint}")
    if not isinstance(model, BaseClassifier):
        return target.values
    outputs = zip(model._list_classes(), target.classes or (), target.values.T, strict=True)
    return np.column_stack([match_classes(labels, known)[codes] for known, labels, codes in outputs])
