"""What trees and forests share: their parameters of growth, and reading and checking their input."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable, bin_table
from fasttree._data.cells import take_rows
from fasttree._data.dataset import Dataset, MaxBins, resolve_max_bins
from fasttree._data.limits import check_length
from fasttree._data.reading.tables import categorical_positions, conform_table, read_table
from fasttree._data.reading.vectors import warn_if_reordered
from fasttree._data.schema import Schema, Table
from fasttree._data.targets import Target, refuse_measurements
from fasttree._data.weights import read_weights, weigh_rows
from fasttree._estimators.monotonic import read_directions
from fasttree._estimators.parameters import (
    check_parameters,
    check_target,
    count_features,
    draw_seed,
    resolve_limits,
)
from fasttree._estimators.sklearn_bases import BaseEstimator, NotFittedError
from fasttree._estimators.training import Reading, Training
from fasttree._growth.limits import CategoricalSplit, Criterion, Limits, NumericSplit

if TYPE_CHECKING:
    from fasttree._explanation.explanation import Explanation


class BaseModel(BaseEstimator, ABC):
    _CRITERIA: ClassVar[Mapping[str, Criterion]]
    _KEEPS_WEIGHTLESS_ROWS: ClassVar[bool] = False
    # Fitted attributes that not every fit sets. The command line adds `_file_reading` after its fit.
    _OPTIONAL_ATTRIBUTES: ClassVar[tuple[str, ...]] = ("feature_names_in_", "_file_reading")

    # The parameters of growth. An estimator that does not offer one has the value given here.
    criterion: str
    splitter: Literal["best", "random"] = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    monotonic_cst: Any = None
    max_bins: MaxBins
    categorical_features: Any
    categorical_split: CategoricalSplit = "subset"
    numeric_split: NumericSplit = "threshold"
    max_branches: int = 10
    min_gain: float = 0.0
    category_penalty: float = 0.0
    n_jobs: int | None

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    n_outputs_: int
    max_features_: int
    max_bins_: int | None
    _schema: Schema

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        vars(self).update((name, value) for name, value in arguments.items() if name != "self")

    @abstractmethod
    def _read_target(self, y: Any) -> Target: ...

    @abstractmethod
    def _encode_truth(self, target: Target) -> NDArray[Any]: ...

    @property
    def categories_(self) -> list[tuple[Any, ...] | None]:
        """For each categorical column its levels, which `tree_.levels` numbers; None for the others."""
        if "_schema" not in vars(self):
            raise self._not_fitted()
        return [column.levels if column.kind == "category" else None for column in self._schema.types]

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """As in scikit-learn: a mask of the categorical columns, or None if there are none."""
        mask = np.array([levels is not None for levels in self.categories_])
        return mask if mask.any() else None

    def explain(self, X: Any) -> "Explanation":
        """The reasons for each row's prediction: its path in words, and each column's contribution.

        `print(model.explain(X)[0])` shows one row. As arrays, `baseline + contributions.sum(axis=1)` is what
        `predict` gives or, for a classifier, `predict_proba`.
        """
        from fasttree._explanation.explanation import Explanation

        return Explanation(self, X)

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

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Reading:
        """Check and read the arguments of `fit`, without changing the estimator."""
        self._check_parameters()
        if isinstance(X, Dataset):
            self._check_dataset(X)
            max_bins = X.max_bins if self.max_bins == "auto" else resolve_max_bins(self.max_bins)
            table: Table | BinnedTable = X._bin_as(max_bins)
            warn_if_reordered({"y": y, "sample_weight": sample_weight}, ("X", X._index))
            if getattr(X._y, "is_shuffled", False) and (y is not None or hasattr(sample_weight, "__len__")):
                raise ValueError(
                    "The Dataset's batches came in another order at each reading, so no y or sample_weight "
                    "can be paired with its rows. Give the batches a fixed order."
                )
            y = X._y if y is None else y
        else:
            max_bins = resolve_max_bins(self.max_bins)
            table = self._read_table(X)
            warn_if_reordered({"X": X, "y": y, "sample_weight": sample_weight})
        if self.categorical_split == "multiway":
            table = table.without_cuts()
        target = self._read_target(y)
        check_length(len(target.values), table.n_rows)
        refuse_measurements(target)
        return Reading(table, max_bins, target, self._weigh_and_check(sample_weight, target))

    def _read_table(self, X: Any) -> Table:
        return read_table(X, self.categorical_features)

    def _check_parameters(self) -> None:
        check_parameters(self)

    def _weigh_and_check(self, sample_weight: Any, target: Target) -> NDArray[np.float64] | None:
        weights = self._weigh(sample_weight, target)
        check_target(self.criterion, target, weights)
        return weights

    def _weigh(self, sample_weight: Any, target: Target) -> NDArray[np.float64] | None:
        return weigh_rows(sample_weight, getattr(self, "class_weight", None), target)

    def _bin(self, reading: Reading) -> Training:
        (table, max_bins, target, weights), kept = reading, None
        if isinstance(table, Table):
            # Rows without weight must not shape the bins.
            if weights is not None and not (self._KEEPS_WEIGHTLESS_ROWS or weights.all()):
                kept = weights > 0
                table, weights = take_rows(table, np.flatnonzero(kept)), weights[kept]
                target = target._replace(values=target.values[kept])
            table = bin_table(table, max_bins, self.n_jobs)
        seed = self._draw_seed(len(table.schema.types))
        limits_for = self._plan_limits(table, target)
        return Training(table, max_bins, target, weights, kept, limits_for, seed, self.n_jobs)

    def _draw_seed(self, n_features: int) -> int:
        return draw_seed(self.random_state) if self._is_random(n_features) else 0

    def _is_random(self, n_features: int) -> bool:
        return self.splitter == "random" or count_features(self.max_features, n_features) < n_features

    def _describe(self, training: Training) -> dict[str, Any]:
        """The fitted attributes that tell of the table and the target."""
        schema, classes = training.table.schema, training.target.classes
        fitted: dict[str, Any] = {
            "n_features_in_": len(schema.types),
            "n_outputs_": training.target.values.shape[1],
            "max_features_": count_features(self.max_features, len(schema.types)),
            "max_bins_": training.max_bins,
            "_schema": schema,
        }
        if classes is not None and len(classes) == 1:
            fitted.update(classes_=classes[0], n_classes_=len(classes[0]))
        elif classes is not None:
            fitted.update(classes_=list(classes), n_classes_=np.array(list(map(len, classes)), np.intp))
        if schema.names is not None:
            fitted["feature_names_in_"] = np.array(schema.names, dtype=object)
        return fitted

    def _keep_fitted(self, fitted: dict[str, Any]) -> None:
        """Replace the earlier fit in one step, so that Ctrl-C cannot leave parts of two."""
        kept = {name: value for name, value in vars(self).items() if name not in self._OPTIONAL_ATTRIBUTES}
        self.__dict__ = kept | fitted

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _plan_limits(self, table: BinnedTable, target: Target) -> Callable[[int, float], Limits]:
        directions = read_directions(self.monotonic_cst, table.schema, target)
        if directions is not None and self.numeric_split != "threshold":
            raise ValueError(f"monotonic_cst needs numeric_split='threshold', not {self.numeric_split!r}.")
        return partial(resolve_limits, self, len(table.schema.types), directions)

    def _read_scoring(self, X: Any, y: Any, sample_weight: Any, n_rows: int) -> tuple[NDArray[Any], Any]:
        """The truth and the weights that `score` is given."""
        warn_if_reordered({"X": X, "y": y, "sample_weight": sample_weight})
        return self._read_truth(y, n_rows), read_weights(sample_weight, n_rows)

    def _read_truth(self, y: Any, n_rows: int) -> NDArray[Any]:
        """Targets to hold predictions against, as [row, output]: numbers, or class numbers (-1 if new)."""
        target = self._read_target(y)
        check_length(len(target.values), n_rows)
        if (n_outputs := target.values.shape[1]) != self.n_outputs_:
            raise ValueError(f"y has {n_outputs} output(s), but the model has {self.n_outputs_}.")
        return self._encode_truth(target)

    def _conform(self, X: Any) -> Table:
        if type(X) is Dataset:
            raise TypeError("A Dataset holds only bins, and is for fit. Predict from the table itself.")
        return conform_table(X, self._schema, type(self).__name__)

    def _check_dataset(self, dataset: Dataset) -> None:
        schema = dataset._binned.schema
        wanted = categorical_positions(self.categorical_features, schema.names, len(schema.types))
        if not all(schema.types[column].is_nominal for column in wanted):
            raise ValueError(
                "categorical_features names columns that the Dataset has binned as numbers, or in their "
                "declared order. Give it to the Dataset instead."
            )
