"""What a fit knows once its input is read and binned. Any number of trees can be grown from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import DECODED_CELLS, BinnedTable
from fasttree._data.limits import ALWAYS_FITS, SHARE_BYTES, check_room_for_shares
from fasttree._data.schema import Table
from fasttree._data.targets import Target
from fasttree._growth.grow import grow_tree
from fasttree._growth.limits import Limits
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree


class Reading(NamedTuple):
    """The arguments of `fit`, read and checked, with all of their rows."""

    table: Table | BinnedTable
    max_bins: int | None
    target: Target
    weights: NDArray[np.float64] | None


@dataclass(frozen=True)
class Training:
    table: BinnedTable
    max_bins: int | None
    target: Target
    weights: NDArray[np.float64] | None  # Sample weight times class weight. It may hold zeros.
    # If rows of weight 0 were dropped before binning, a mask of the caller's rows that are here.
    kept: NDArray[np.bool_] | None
    limits_for: Callable[[int, float], Limits]  # From the number of rows and their weight.
    seed: int
    n_jobs: int | None

    def grow(self, included: NDArray[np.bool_] | None = None) -> Tree:
        """An unpruned tree on all rows, or on those in a mask, of which at least one must have weight."""
        weights = self.weights
        if included is not None:
            weights = included.astype(np.float64) if weights is None else weights * included
        return grow_tree(self.table, self.target, weights, self.limits_under(weights), self.seed, self.n_jobs)

    def check_room(self, n_rows: int) -> None:
        """A tree on so many rows gives each class a leaf, unless its limits or its columns forbid it."""
        n_outputs, n_classes = self.target.values.shape[1], max(map(len, self.target.classes or [()]))
        if SHARE_BYTES * n_outputs * n_classes**2 <= ALWAYS_FITS:
            return
        limits = self.limits_under(self.weights)
        if limits.min_decrease or limits.min_gain or limits.min_leaf_weight:
            return
        bits = min(limits.max_depth, np.log2(np.diff(self.table.bin_offsets)).sum(), np.log2(n_classes))
        n_leaves = min(round(2**bits), limits.max_leaves or n_rows, n_rows // (limits.min_rows_to_split - 1))
        check_room_for_shares(n_leaves, n_outputs, n_classes)

    def limits_under(self, weights: NDArray[np.float64] | None) -> Limits:
        if weights is None:
            return self.limits_for(self.table.n_rows, self.table.n_rows)
        return self.limits_for(int(np.count_nonzero(weights)), float(weights.sum()))

    def find_leaves(self, tree: Tree, rows: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
        """Where some of the table's rows end. With a limit on bins, a row stands at its bin's top."""
        step = max(DECODED_CELLS // tree.n_features, 1)
        leaves = np.empty(len(rows), np.int64)
        for start in range(0, len(rows), step):
            block = self.table.decode(rows[start : start + step])
            leaves[start : start + step] = look_up(tree, block, None, self.n_jobs)
        return leaves
