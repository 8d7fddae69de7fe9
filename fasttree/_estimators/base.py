"""What the classification and regression trees share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable, bin_table
from fasttree._data.dataset import Dataset, MaxBins, read_training_table, resolve_max_bins
from fasttree._data.schema import Schema, Table
from fasttree._data.tables import categorical_positions, conform_table
from fasttree._data.weights import read_weights
from fasttree._estimators.parameters import check_parameters, draw_seed, resolve_limits
from fasttree._estimators.sklearn_bases import UNUSED, BaseEstimator, DataConversionWarning, NotFittedError
from fasttree._growth.grow import grow_tree
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree


class Target(NamedTuple):
    values: NDArray[Any]  # Class numbers, or the numbers to predict.
    classes: NDArray[Any] | None = None
    weights: NDArray[np.float64] | None = None  # Each row's class weight.


class BaseDecisionTree(BaseEstimator, ABC):
    # check_input is there for scikit-learn's ensembles, which pass it. It is not metadata, and is ignored.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    _CRITERIA: ClassVar[Mapping[str, Literal["gini", "entropy", "squared_error"]]]

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: int | np.random.RandomState | np.random.Generator | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    max_bins: MaxBins
    categorical_features: Any
    categorical_split: Literal["subset", "one_vs_rest"]
    n_jobs: int | None

    tree_: Tree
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. X is a table or a `Dataset`, whose own target is used unless `y` is given.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        check_parameters(self)
        if isinstance(X, Dataset):
            self._check_dataset(X)
            table: Table | BinnedTable = X._binned
            y = X._y if y is None else y
        else:
            table = read_training_table(X, self.categorical_features)
        target = self._read_target(y)
        check_length(len(target.values), table.n_rows)
        if len(getattr(y, "shape", ())) == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. It is read as one.",
                DataConversionWarning,
                stacklevel=2,
            )

        values, weights = target.values, _multiply(read_weights(sample_weight, table.n_rows), target.weights)
        n_rows = table.n_rows if weights is None else int(np.count_nonzero(weights))
        if isinstance(table, Table):
            if weights is not None and n_rows < table.n_rows:  # They must not shape the bins either.
                kept = np.flatnonzero(weights)
                table, values, weights = _take_rows(table, kept), values[kept], weights[kept]
            max_bins = resolve_max_bins(self.max_bins, n_rows)
            table = bin_table(table, max_bins, self.n_jobs)
        else:
            max_bins = X.max_bins
        if weights is not None and weights.min() == weights.max() == 1:
            weights = None

        n_features = len(table.schema.types)
        limits = resolve_limits(self, n_rows, n_features, n_rows if weights is None else float(weights.sum()))
        seed = draw_seed(self.random_state) if limits.max_features < n_features else 0
        n_classes = 0 if target.classes is None else len(target.classes)
        fitted: dict[str, Any] = {
            "tree_": grow_tree(table, values, n_classes, weights, limits, seed, self.n_jobs),
            "n_features_in_": n_features,
            "n_outputs_": 1,
            "max_features_": limits.max_features,
            "max_bins_": max_bins,
            "_schema": table.schema,
        }
        if target.classes is not None:
            fitted.update(classes_=target.classes, n_classes_=n_classes)
        if table.schema.names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            fitted["feature_names_in_"] = np.array(table.schema.names, dtype=object)
        vars(self).update(fitted)
        return self

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """The number of the leaf that each row ends in."""
        return look_up(self._fitted_tree(), self._conform(X), None, self.n_jobs)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A SciPy CSR matrix, rows by nodes, with a 1 where the row passes through the node."""
        return self._fitted_tree()._paths_to(self.apply(X))

    def get_depth(self) -> int:
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity."""
        return self._fitted_tree().compute_feature_importances()

    @property
    def categories_(self) -> list[tuple[Any, ...] | None]:
        """For each categorical column its levels, which `tree_.levels` numbers; None for the others."""
        self._fitted_tree()
        return [column.levels if column.kind == "category" else None for column in self._schema.types]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fitted_tree(self) -> Tree:
        try:
            return self.tree_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _conform(self, X: Any) -> Table:
        if type(X) is Dataset:
            raise TypeError("A Dataset holds only bins, and is for fit. Predict from the table itself.")
        return conform_table(X, self._schema, type(self).__name__)

    def _check_dataset(self, dataset: Dataset) -> None:
        if self.max_bins not in ("auto", dataset.max_bins):
            raise ValueError(
                f"max_bins={self.max_bins}, but the Dataset was binned with max_bins={dataset.max_bins}."
            )
        schema = dataset._binned.schema
        wanted = categorical_positions(self.categorical_features, schema.names, len(schema.types))
        if any(schema.types[column].kind != "category" for column in wanted):
            raise ValueError("categorical_features names columns that the Dataset has binned as numbers.")


def check_length(n_targets: int, n_rows: int) -> None:
    if n_targets != n_rows:
        raise ValueError(f"y has {n_targets} values, but X has {n_rows} rows.")


def _multiply(
    sample_weights: NDArray[np.float64] | None, class_weights: NDArray[np.float64] | None
) -> NDArray[np.float64] | None:
    if class_weights is None:
        return sample_weights
    with np.errstate(over="ignore"):
        weights = class_weights if sample_weights is None else sample_weights * class_weights
        total = weights.sum()
    if not 0 < total < np.inf:
        raise ValueError(
            f"sample_weight times class_weight adds up to {total}. It must be positive and finite."
        )
    return weights


def _take_rows(table: Table, rows: NDArray[np.intp]) -> Table:
    cells = [column[rows] for column in table.cells] if isinstance(table.cells, list) else table.cells[rows]
    return Table(cells, len(rows), table.schema)
