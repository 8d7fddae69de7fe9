"""The first half of every fit: check and read the input, and bin it. Any number of trees can then grow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import DECODED_CELLS, BinnedTable, bin_table
from fasttree._data.cells import take_rows
from fasttree._data.costs import digest_costs, read_costs
from fasttree._data.dataset import Dataset, resolve_max_bins
from fasttree._data.limits import ALWAYS_FITS, SHARE_BYTES, check_length, check_room_for_shares
from fasttree._data.reading.tables import categorical_positions, read_table
from fasttree._data.reading.vectors import warn_if_reordered
from fasttree._data.schema import Schema, Table
from fasttree._data.targets import Target, read_classes, read_numbers, refuse_measurements
from fasttree._data.weights import read_weights, weigh_rows
from fasttree._fitting.parameters import (
    Parameters,
    check_parameters,
    check_target,
    count_features,
    draw_seed,
    plan_params,
)
from fasttree._forest.sampling import balance_classes
from fasttree._growth.grow import grow_tree
from fasttree._growth.params import GrowthParams
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree

REGRESSION_ADVICE = "To score splits of a number, give criterion='squared_error'."
# Dividing nodes by codes that lie in rows costs, at each depth, about what writing this many columns does.
COLUMNS_PER_DIVISION = 8
# Deeper nodes have mostly copied their rows together.
MAX_UNCACHED_DEPTH = 8


class TrainingData(NamedTuple):
    """The arguments of a fit, read and checked, with all of their rows."""

    parameters: Parameters
    table: Table | BinnedTable
    max_bins: int | None
    target: Target
    weights: NDArray[np.float64] | None


@dataclass(frozen=True)
class Training:
    parameters: Parameters
    table: BinnedTable
    max_bins: int | None
    target: Target
    weights: NDArray[np.float64] | None  # Sample weight times class weight. It may hold zeros.
    # If rows of weight 0 were dropped before binning, a mask of the caller's rows that are here.
    kept: NDArray[np.bool_] | None
    params_for: Callable[[int, float], GrowthParams]  # From the number of rows and their weight.
    seed: int
    # For ID3 and C4.5, the columns that won a split of the tree on all rows, even one that was pruned.
    winners: set[int] = field(default_factory=set, kw_only=True)

    def grow(self, included: NDArray[np.bool_] | None = None) -> Tree:
        """An unpruned tree on all rows, or on those in a mask, of which at least one must have weight."""
        weights = self.weights
        if included is not None:
            weights = included.astype(np.float64) if weights is None else weights * included
        params = self.params_under(weights)
        tree = grow_tree(self.table, self.target, weights, params, self.seed, self.parameters.n_jobs)
        if included is None and self.parameters.algorithm == "id3":
            self.winners.update(np.unique(tree.feature[tree.children_left >= 0]).tolist())
        return tree

    def describe(self) -> dict[str, Any]:
        schema, weights = self.table.schema.with_missing(self.table.has_missing.copy()), self.weights
        is_uneven = weights is not None and weights.min(initial=np.inf, where=weights > 0) < weights.max()
        is_weighted = bool(is_uneven or self.parameters.balances_samples)
        return describe_fit(self.parameters, schema, self.max_bins, self.target) | {
            "_is_weighted": is_weighted
        }

    @property
    def costs(self) -> NDArray[np.float64] | None:
        return read_costs(self.parameters.costs, self.target.classes)

    def check_room(self, n_rows: int) -> None:
        """A tree on so many rows gives each class a leaf, unless its limits or its columns forbid it."""
        n_outputs, n_classes = self.target.values.shape[1], max(map(len, self.target.classes or [()]))
        if SHARE_BYTES * n_outputs * n_classes**2 <= ALWAYS_FITS:
            return
        params = self.params_under(self.weights)
        if params.min_decrease or params.min_gain or params.min_leaf_weight:
            return
        offsets = self.table.bin_offsets + (self.table.sparse.bin_offsets if self.table.sparse else 0)
        bits = min(params.max_depth, np.log2(np.diff(offsets)).sum(), np.log2(n_classes))
        n_leaves = min(round(2**bits), params.max_leaves or n_rows, n_rows // (params.min_rows_to_split - 1))
        check_room_for_shares(n_leaves, n_outputs, n_classes)

    def params_under(self, weights: NDArray[np.float64] | None) -> GrowthParams:
        if weights is None:
            return self.params_for(self.table.n_rows, self.table.n_rows)
        return self.params_for(int(np.count_nonzero(weights)), float(weights.sum()))

    def find_leaves(self, tree: Tree, rows: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
        """Where some of the table's rows end. With a limit on bins, a row stands at its bin's top."""
        step = max(DECODED_CELLS // self.table.width, 1)
        leaves = np.empty(len(rows), np.int64)
        for start in range(0, len(rows), step):
            block = self.table.decode(rows[start : start + step])
            leaves[start : start + step] = look_up(tree, block, None, self.parameters.n_jobs)
        return leaves


def describe_fit(
    parameters: Parameters, schema: Schema, max_bins: int | None, target: Target
) -> dict[str, Any]:
    """The fitted attributes that tell of the table and the target."""
    classes = target.classes
    fitted: dict[str, Any] = {
        "n_features_in_": len(schema.types),
        "n_outputs_": parameters.count_outputs(target),
        "max_features_": count_features(parameters.max_features, len(schema.types)),
        "max_bins_": max_bins,
        "_schema": schema,
        "_is_weighted": None,
        "_rarer_class": None,
        "_costs_digest": digest_costs(read_costs(parameters.costs, classes)),
    }
    if len(target.values) and list(map(len, classes or ())) == [2]:
        fitted["_rarer_class"] = int(2 * np.count_nonzero(target.values) <= len(target.values))
    if classes is not None and len(classes) == 1:
        fitted.update(classes_=classes[0], n_classes_=len(classes[0]))
    elif classes is not None:
        fitted.update(classes_=list(classes), n_classes_=np.array(list(map(len, classes)), np.intp))
    if schema.names is not None:
        fitted["feature_names_in_"] = np.array(schema.names, dtype=object)
    return fitted


def prepare(parameters: Parameters, X: Any, y: Any, sample_weight: Any = None) -> Training:
    return bin_data(read_data(parameters, X, y, sample_weight))


def read_data(
    parameters: Parameters,
    X: Any,
    y: Any,
    sample_weight: Any,
    read: Callable[[Any, Any], Table] = read_table,
) -> TrainingData:
    """X is a `Dataset`, or else `read` takes it and `categorical_features`."""
    check_parameters(parameters)
    if isinstance(X, Dataset):
        _check_dataset(X, parameters.categorical_features)
        max_bins = X.max_bins if parameters.max_bins == "auto" else resolve_max_bins(parameters.max_bins)
        table: Table | BinnedTable = X._bin_as(max_bins)
        warn_if_reordered({"y": y, "sample_weight": sample_weight}, ("X", X._index))
        if getattr(X._y, "is_shuffled", False) and (y is not None or hasattr(sample_weight, "__len__")):
            raise ValueError(
                "The Dataset's batches came in another order at each reading, so no y or sample_weight "
                "can be paired with its rows. Give the batches a fixed order."
            )
        y = X._y if y is None else y
    else:
        max_bins = resolve_max_bins(parameters.max_bins)
        table = read(X, parameters.categorical_features)
        warn_if_reordered({"X": X, "y": y, "sample_weight": sample_weight})
    if parameters.categorical_split == "multiway":
        table = table.without_cuts()
    target = read_numbers(y) if parameters.is_regression else read_classes(y)
    if parameters.algorithm == "c45":
        check_one_output(target)
    check_length(len(target.values), table.n_rows)
    refuse_measurements(target)
    weights = weigh_and_check(parameters, target, sample_weight)
    return TrainingData(parameters, table, max_bins, target, weights)


def check_unchanged(X: Any) -> None:
    """Call it after a search, so that no result comes of a file that was written over meanwhile."""
    if isinstance(X, Dataset):
        X._check_file()


def _check_dataset(dataset: Dataset, categorical_features: Any) -> None:
    schema = dataset._binned.schema
    wanted = categorical_positions(categorical_features, schema.names, len(schema.types))
    if not all(schema.types[column].is_nominal for column in wanted):
        raise ValueError(
            "categorical_features names columns that the Dataset has binned as numbers, or in their "
            "declared order. Give it to the Dataset instead."
        )


def check_one_output(target: Target) -> Target:
    if (n_outputs := target.values.shape[1]) > 1:
        raise ValueError(f"y has {n_outputs} outputs, but C45Classifier takes one. Fit a model for each.")
    return target


def weigh_and_check(parameters: Parameters, target: Target, sample_weight: Any) -> NDArray[np.float64] | None:
    """Each row's sample weight times its class weight, if the target suits the parameters."""
    if parameters.quantiles and (n_outputs := target.values.shape[1]) > 1:
        raise ValueError(f"quantiles=True needs one output, but y has {n_outputs}.")
    read_costs(parameters.costs, target.classes)
    class_weight = parameters.class_weight
    if parameters.algorithm != "forest" or not isinstance(class_weight, str):
        weights = weigh_rows(sample_weight, class_weight, target)
    elif class_weight in ("balanced", "balanced_subsample"):
        weights = read_weights(sample_weight, len(target.values))
        weights = weights if parameters.balances_samples else balance_classes(target, weights)
    else:
        raise ValueError(
            f"class_weight must be None, 'balanced', 'balanced_subsample' or a dict, not {class_weight!r}."
        )
    check_target(parameters.criterion, target, weights)
    return weights


def _searches_sparse(parameters: Parameters) -> bool:
    """Whether the search can leave out the zeros of sparse features. Any other reads every row's code."""
    return (
        parameters.algorithm != "c45"
        and parameters.numeric_split == "threshold"
        and parameters.criterion != "absolute_error"
    )


def _needs_columns(parameters: Parameters, n_features: int, max_bins: int | None) -> bool:
    """Whether codes are worth a copy by columns. A plain tree on bins reads that only to divide its nodes."""
    is_plain = (
        max_bins is not None
        and _searches_sparse(parameters)
        and not (parameters.is_random(n_features) or parameters.lookahead or parameters.ccp_alpha == "cv")
    )
    depth = min(parameters.max_depth or MAX_UNCACHED_DEPTH, MAX_UNCACHED_DEPTH)
    return not is_plain or n_features < COLUMNS_PER_DIVISION * depth


def bin_data(data: TrainingData) -> Training:
    (parameters, table, max_bins, target, weights), kept = data, None
    parameters = parameters.with_functions(target, weights)
    if isinstance(table, Table):
        # Rows without weight must not shape the bins, except in C4.5, where J48 keeps them.
        if weights is not None and not (parameters.algorithm == "c45" or weights.all()):
            kept = weights > 0
            table, weights = take_rows(table, np.flatnonzero(kept)), weights[kept]
            target = target._replace(values=target.values[kept])
        table = bin_table(
            table,
            max_bins,
            parameters.n_jobs,
            may_be_sparse=_searches_sparse(parameters),
            keeps_columns=_needs_columns(parameters, len(table.schema.types), max_bins),
        )
    elif not _searches_sparse(parameters):
        table = table.to_dense()
    seed = draw_seed(parameters.random_state) if parameters.is_random(len(table.schema.types)) else 0
    params_for = plan_params(parameters, table, target)
    return Training(parameters, table, max_bins, target, weights, kept, params_for, seed)


@contextmanager
def explaining_fractions(advice: str) -> Iterator[None]:
    """Replace the estimators' advice on fractional labels, which is to use another estimator."""
    try:
        yield
    except ValueError as error:
        if not str(error).startswith("Unknown label type: continuous"):
            raise
        raise ValueError(f"y has fractional values, which are not classes. {advice}") from None
