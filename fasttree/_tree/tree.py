"""A fitted tree as flat arrays, under the names that scikit-learn gives them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.reading.sparse import is_sparse, read_sparse
from fasttree._data.schema import SparseCells
from fasttree._kernels.c45.blend import Blender
from fasttree._kernels.prediction.traversal import Router, trace_paths
from fasttree._kernels.pruning.walks import count_above
from fasttree._tree.blending import blend_values

# scikit-learn's markers: for a child or parent that is not there, and for a leaf's feature and threshold.
NO_NODE = -1
UNDEFINED = -2
# Under a `class_order`, a share must exceed the best before it by this much.
CLASS_TIE = 1e-6


class _ReadOnly:
    def __post_init__(self) -> None:
        # The router is a copy, which would not follow a change.
        for array in vars(self).values():
            if type(array) is np.ndarray:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Branches(_ReadOnly):
    """What leads to each node, in a tree whose splits may have any number of branches.

    A numeric branch takes `lower < x <= upper`, and has no lower limit where that is NaN. If `lower > upper`
    it takes `x > lower or x <= upper`. Where `upper` is NaN it takes the tree's `levels`, if it has any.
    """

    parent: NDArray[np.int64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    takes_missing: NDArray[np.bool_]  # At most one branch of a split does. If none does, the row stops there.
    # A value that no branch takes: it counts as "missing"; or the row will "stop" and get the split's own
    # value; or it stops and gets a "blend" of the branches' answers, by their weights.
    unmatched: Literal["missing", "stop", "blend"]


@dataclass(frozen=True, eq=False, repr=False)
class Tree(_ReadOnly):
    """Nodes are numbered in preorder, so a subtree is a run of numbers. The arrays are read-only.

    A leaf has -1 for its children, and -2 for its feature and threshold. A numeric split sends
    `x <= threshold` left; an infinite threshold parts the missing values from the rest. A categorical split
    has a NaN threshold, and its levels are listed on the branches: those that lead to a node are
    `levels[level_offsets[node]:level_offsets[node + 1]]`. Any other level goes with the missing values.

    A tree that was grown with other shapes of split has `branches`, which then say where rows go. A split's
    left and right children are its first and last, and its threshold is the first one's upper limit.
    """

    n_features: int
    n_classes: NDArray[np.intp]  # For each output; 1 for a numeric target.
    max_depth: int
    children_left: NDArray[np.int64]
    children_right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_go_to_left: NDArray[np.uint8]
    level_offsets: NDArray[np.int64]
    levels: NDArray[np.uint32]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]  # (nodes, outputs, classes): class shares, or the prediction.
    branches: Branches | None = None
    # The class numbers in the order that settles near ties. Without it, exact ties go to the lowest number.
    class_order: NDArray[np.intp] | None = None

    def __repr__(self) -> str:
        return f"<Tree of {self.node_count:,} nodes, depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return len(self.feature)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.children_left < 0))

    @property
    def n_outputs(self) -> int:
        return int(self.value.shape[1])

    @property
    def max_n_classes(self) -> int:
        return int(self.value.shape[2])

    @property
    def unmatched(self) -> Literal["missing", "stop", "blend"]:
        """What becomes of a value that no branch takes, as in `Branches`."""
        return "missing" if self.branches is None else self.branches.unmatched

    @cached_property
    def parent(self) -> NDArray[np.int64]:
        """-1 for the root."""
        if self.branches is not None:
            return self.branches.parent
        parent = np.full(self.node_count, NO_NODE, np.int64)
        splits = np.flatnonzero(self.children_left >= 0)
        parent[self.children_left[splits]] = parent[self.children_right[splits]] = splits
        parent.setflags(write=False)
        return parent

    def children(self, node: int) -> list[int]:
        """All of a node's children, in order."""
        found, child = [], int(self.children_left[node])
        while child >= 0:
            found.append(child)
            child = int(self._next_sibling[child])
        return found

    def apply(self, X: ArrayLike) -> NDArray[np.int64]:
        """The leaf of each row of a numeric matrix, in which categories are level numbers."""
        cells = self._read_cells(X)
        return self._router.find_leaves(cells, 0, cells.shape[0])

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        if self.unmatched == "blend":
            cells = self._read_cells(X)
            return blend_values(self, cells, self._router.find_leaves(cells, 0, cells.shape[0]), 1)
        return (self.value[:, 0] if self.n_outputs == 1 else self.value).take(self.apply(X), 0)

    def decision_path(self, X: ArrayLike) -> Any:
        return self._paths_to(self.apply(X))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """As in scikit-learn, the root has depth 1."""
        return count_above(self.parent, np.ones(self.node_count, np.bool_)) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in impurity, over all the splits on it."""
        costs = self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity
        splits = np.flatnonzero(self.children_left >= 0)
        falls = costs[splits] - np.bincount(self.parent[1:], costs[1:], self.node_count)[splits]
        importances = np.bincount(self.feature[splits], np.maximum(falls, 0), self.n_features).astype(
            np.float64
        )
        total = importances.sum()
        return importances / total if normalize and total > 0 else importances

    def _last_below(self, node: int) -> int:
        """The subtree is the run of numbers from the node to this one, which is its rightmost leaf."""
        while self.children_right[node] >= 0:
            node = int(self.children_right[node])
        return node

    @cached_property
    def _router(self) -> Router:
        return Router(self)

    @cached_property
    def _blender(self) -> Blender:
        return Blender(self)

    @cached_property
    def _next_sibling(self) -> NDArray[np.int64]:
        """-1 for a last child."""
        by_parent = np.argsort(self.parent, kind="stable")
        is_followed = np.diff(self.parent[by_parent]) == 0
        siblings = np.full(self.node_count, NO_NODE, np.int64)
        siblings[by_parent[:-1][is_followed]] = by_parent[1:][is_followed]
        return siblings

    @cached_property
    def _majority(self) -> NDArray[np.intp]:
        """[node, output]"""
        return self._choose_classes(self.value)

    def _choose_classes(self, shares: NDArray[np.float64]) -> NDArray[np.intp]:
        """The best class along the last axis."""
        if self.class_order is None:
            return np.asarray(np.argmax(shares, axis=-1))
        best, record = np.full(shares.shape[:-1], self.class_order[0]), np.zeros(shares.shape[:-1])
        for number in self.class_order.tolist():
            is_better = shares[..., number] - record > CLASS_TIE
            best, record = np.where(is_better, number, best), np.where(is_better, shares[..., number], record)
        return best

    def _read_cells(self, X: ArrayLike) -> NDArray[np.float64] | SparseCells:
        matrix: Any = X if is_sparse(X) else np.require(X, np.float64, "A")
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise ValueError(f"X must have shape (n, {self.n_features}), but it has {matrix.shape}.")
        return matrix if isinstance(matrix, np.ndarray) else read_sparse(matrix, by_rows=True)

    def _paths_to(self, leaves: NDArray[np.int64]) -> Any:
        try:
            from scipy.sparse import csr_matrix
        except ImportError as error:
            raise ImportError("decision_path returns a SciPy sparse matrix: pip install scipy") from error
        indices, indptr = trace_paths(self.parent, self.compute_node_depths() - 1, leaves)
        return csr_matrix((np.ones(len(indices), np.intp), indices, indptr), (len(leaves), self.node_count))
