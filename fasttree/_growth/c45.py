"""From a binned table and class labels to a C4.5 tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable, split_coarse_bins
from fasttree._data.schema import Schema
from fasttree._growth.c45_crew import C45Crew
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.c45.builder import TOLERANCE, LinkedTree
from fasttree._kernels.growth.job import Fit
from fasttree._threads import count_threads
from fasttree._tree.tree import UNDEFINED, Tree

# A category with this many declared values for each row is left out of the average gain.
MANY_VALUES_PER_ROW = 0.3
J48_MIN_GAP = 1e-5
# A histogram passes to the largest child. Each thread keeps about one alive for each halving of its rows.
MAX_HISTOGRAM_BYTES = 1 << 24
MAX_STORED_CODES = 1 << 13
MIN_STORED_ROWS = 64


class Settings(NamedTuple):
    min_cases: float
    min_gap: float
    confidence: float
    z: float  # The standard normal quantile at 1 - confidence.
    prunes: bool
    raises: bool
    n_declared_classes: int
    class_order: NDArray[np.intp]  # The class numbers, in declared order.

    @property
    def follows_j48(self) -> bool:
        """J48's gap asks for J48's tree, and so for its other limits that ignore the size of the table."""
        return self.min_gap == J48_MIN_GAP


class Features(NamedTuple):
    """How each feature branches. The kernels' `Rules` gives the layout."""

    n_branches: NDArray[np.int64]
    first_codes: NDArray[np.int64]
    branch_of: NDArray[np.uint32]
    is_averaged: NDArray[np.bool_]


def grow_c45(
    table: BinnedTable,
    declared: Schema,
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    limits: Limits,
    settings: Settings,
    n_jobs: int | None,
) -> tuple[Tree, list[int]]:
    """The tree, and the features that won a split before it was pruned.

    The tree numbers categories as `declared` does. Rows of weight 0 stay in, and `limits` play no part.
    """
    if weights is not None and ((weights := _count_cases(weights)) == 1).all():
        weights = None  # Counting is faster than weighing.
    order = settings.class_order
    response = Response(order.argsort().astype(np.int32).take(labels), len(order), weights)
    fit = Fit(split_coarse_bins(table, n_jobs), response, limits, MAX_STORED_CODES)
    if 0 < fit.histogram_bytes <= MAX_HISTOGRAM_BYTES:
        fit.store_histograms(MIN_STORED_ROWS)
    linked = LinkedTree(fit, settings, _describe_features(table, declared))
    n_features = len(declared.types)
    crew = C45Crew(fit, linked, n_features, count_threads(n_jobs, table.n_rows * n_features))
    crew.build()
    return _to_tree(linked, n_features, order), crew.list_winners()


def _count_cases(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weights that average less than 1, as boosting's do, cannot be counts. They are scaled to average 1."""
    n_weighted = np.count_nonzero(weights)
    if weights.sum() >= n_weighted:
        return weights
    ratios: NDArray[np.float64] = weights / weights.max()  # So that equal weights become exactly 1.
    return ratios * (n_weighted / float(ratios.sum()))


def _describe_features(table: BinnedTable, declared: Schema) -> Features:
    n_features = len(declared.types)
    n_branches, first_codes = np.full(n_features, 2, np.int64), np.zeros(n_features, np.int64)
    branch_of: list[int] = []
    is_many_valued = np.zeros(n_features, np.bool_)
    for feature in declared.non_numeric_columns:
        column = declared.types[feature]
        if column.is_nominal:
            n_branches[feature], first_codes[feature] = len(column.levels), len(branch_of)
            branch_of += [column.category_indices[level] for level in table.schema.types[feature].levels]
            branch_of.append(len(column.levels))
            is_many_valued[feature] = MANY_VALUES_PER_ROW * table.n_rows - len(column.levels) <= TOLERANCE
    return Features(
        n_branches, first_codes, np.array(branch_of, np.uint32), ~is_many_valued | is_many_valued.all()
    )


def _to_tree(linked: LinkedTree, n_features: int, class_order: NDArray[np.intp]) -> Tree:
    parents, branches, features, thresholds, n_rows, class_weights = linked.flatten()
    nodes, is_split = np.arange(len(parents), dtype=np.int64), features >= 0

    weights = class_weights.sum(axis=1)
    is_filled = (weights >= TOLERANCE) | (nodes == 0)
    answering = np.where(is_filled, nodes, parents)
    shares = class_weights[answering][:, class_order.argsort()] / weights[answering, None]
    entropies = 0.0 - (shares * np.log2(shares, out=np.zeros_like(shares), where=shares > 0)).sum(axis=1)

    cuts = np.append(np.nan, thresholds[parents[1:]])
    is_level = np.isnan(cuts) & (nodes > 0)
    return Tree(
        n_features,
        np.array([len(class_order)], np.intp),
        parent=parents,
        feature=np.where(is_split, features, UNDEFINED),
        lower=np.where(branches == 0, np.nan, cuts),
        upper=np.where((branches == 0) | is_level, cuts, np.inf),
        takes_missing=np.zeros(len(nodes), np.bool_),
        level_offsets=np.append(0, np.cumsum(is_level, dtype=np.int64)),
        levels=branches[is_level].astype(np.uint32),
        n_node_samples=n_rows * is_filled,
        weighted_n_node_samples=weights * is_filled,
        impurity=entropies * is_filled,
        value=np.ascontiguousarray(shares)[:, None, :],
        is_binary=False,
        unmatched="blend",
        class_order=class_order,
    )
