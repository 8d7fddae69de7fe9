"""The fitted tree. Its splits have any number of branches, and scikit-learn's arrays are derived from it."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.reading.sparse import is_sparse, read_sparse
from fasttree._data.schema import SparseCells
from fasttree._kernels.predict.tree import Predictor
from fasttree._kernels.predict.walks import (
    count_above,
    count_within,
    find_max_depth,
    to_sklearn_arrays,
    trace_paths,
)
from fasttree._threads import shared_property
from fasttree._tree.decision import Decision
from fasttree._tree.prediction import blend_values

# scikit-learn's markers: for a child or parent that is not there, and for a leaf's feature and threshold.
NO_NODE = -1
UNDEFINED = -2

# A value that no branch takes: it counts as "missing"; or the row will "stop" and get the split's own value;
# or it stops and gets a "blend" of the branches' answers, by their weights.
Unmatched: TypeAlias = Literal["missing", "stop", "blend"]


def to_shares(importances: NDArray[np.float64]) -> NDArray[np.float64]:
    total = float(importances.sum())
    return importances / total if total > 0 else importances


@dataclass(frozen=True, eq=False, repr=False)
class Branches:
    """The arrays of a `Tree` that say what leads to each node."""

    parent: NDArray[np.int64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    takes_missing: NDArray[np.bool_]
    unmatched: Unmatched


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Nodes are numbered in preorder, so a subtree is a run of numbers. The arrays are read-only.

    A split has a feature, and each of its children says which values lead to it. A numeric branch takes
    `lower < x <= upper`, and has no lower limit where that is NaN. If `lower > upper` it takes
    `x > lower or x <= upper`. Where `upper` is NaN it takes only the categories that are listed for it:
    `levels[level_offsets[node]:level_offsets[node + 1]]`.

    As in scikit-learn, a leaf has -1 for its children, and -2 for its feature and threshold. A split's left
    and right children are its first and last, and its threshold is the first one's upper limit.
    """

    n_features: int
    n_classes: NDArray[np.intp]  # For each output; 1 for a numeric target.
    parent: NDArray[np.int64]
    feature: NDArray[np.int64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    takes_missing: NDArray[np.bool_]  # At most one branch of a split does. If none does, the row stops there.
    level_offsets: NDArray[np.int64]
    levels: NDArray[np.uint32]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]  # (nodes, outputs, classes): class shares, or the prediction.
    # Each split is one threshold, or lists the categories, ascending, that go the other way from a missing
    # value. Such a tree has shorter forms in a forest and in a file.
    is_binary: bool = True
    unmatched: Unmatched = "missing"
    # The class numbers in the order that settles near ties. Without it, exact ties go to the lowest number.
    class_order: NDArray[np.intp] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.parent, np.ndarray):
            raise TypeError(
                "This tree was pickled alone by another release. Only a whole estimator's pickle lasts."
            )
        # The predictor is a copy, which would not follow a change.
        for array in vars(self).values():
            if type(array) is np.ndarray:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Tree, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return f"<Tree of {self.node_count:,} nodes, depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return len(self.feature)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @property
    def n_outputs(self) -> int:
        return int(self.value.shape[1])

    @property
    def max_n_classes(self) -> int:
        return int(self.value.shape[2])

    @shared_property
    def max_depth(self) -> int:
        return find_max_depth(self.parent)

    @shared_property
    def is_leaf(self) -> NDArray[np.bool_]:
        is_leaf = self.feature < 0
        is_leaf.setflags(write=False)
        return is_leaf

    @shared_property
    def children_left(self) -> NDArray[np.int64]:
        return self._sklearn_arrays[0]

    @shared_property
    def children_right(self) -> NDArray[np.int64]:
        return self._sklearn_arrays[1]

    @shared_property
    def threshold(self) -> NDArray[np.float64]:
        return self._sklearn_arrays[2]

    @shared_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return self._sklearn_arrays[3]

    @property
    def branches(self) -> Branches | None:
        """None where scikit-learn's arrays say it all."""
        if self.is_binary:
            return None
        return Branches(self.parent, self.lower, self.upper, self.takes_missing, self.unmatched)

    def children(self, node: int) -> list[int]:
        """All of a node's children, in order."""
        found, child = [], int(self.children_left[node])
        while 0 <= child <= self.children_right[node]:
            found.append(child)
            child += int(self._subtree_sizes[child])
        return found

    def apply(self, X: ArrayLike) -> NDArray[np.int64]:
        """The leaf of each row of a numeric matrix, in which a category is its index."""
        cells = self._read_cells(X)
        return self._predictor.find_leaves(cells, 0, cells.shape[0])

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        if self.unmatched == "blend":
            cells = self._read_cells(X)
            return blend_values(self, cells, self._predictor.find_leaves(cells, 0, cells.shape[0]), 1)
        return (self.value[:, 0] if self.n_outputs == 1 else self.value).take(self.apply(X), 0)

    def decision_path(self, X: ArrayLike) -> Any:
        return self._paths_to(self.apply(X))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """As in scikit-learn, the root has depth 1."""
        return count_above(self.parent, np.ones(self.node_count, np.bool_)) + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in impurity, over all the splits on it."""
        costs = self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity
        splits = np.flatnonzero(~self.is_leaf)
        falls = costs[splits] - np.bincount(self.parent[1:], costs[1:], self.node_count)[splits]
        importances = np.bincount(self.feature[splits], np.maximum(falls, 0), self.n_features).astype(
            np.float64
        )
        return to_shares(importances) if normalize else importances

    def _last_below(self, node: int) -> int:
        """The subtree is the run of numbers from the node to this one, which is its rightmost leaf."""
        return node + int(self._subtree_sizes[node]) - 1

    @property
    def _blends(self) -> bool:
        return self.unmatched == "blend" and self.node_count > 1

    @property
    def _is_end(self) -> NDArray[np.bool_]:
        """Whether a row may get the node's own value."""
        return self.is_leaf | (self.unmatched == "stop")

    @shared_property
    def _sklearn_arrays(self) -> list[NDArray[Any]]:
        return to_sklearn_arrays(self)

    @shared_property
    def _subtree_sizes(self) -> NDArray[np.int64]:
        return count_within(self.parent, np.ones(self.node_count, np.bool_))

    @shared_property
    def _branch_shares(self) -> NDArray[np.float64]:
        """Each node's share of its siblings' weight and its own."""
        weights, parents = self.weighted_n_node_samples[1:], self.parent[1:]
        return np.append(1, weights / np.bincount(parents, weights)[parents])

    @shared_property
    def _has_weights(self) -> bool:
        return not np.array_equal(self.weighted_n_node_samples, self.n_node_samples)

    @shared_property
    def _predictor(self) -> Predictor:
        return Predictor(self)

    @shared_property
    def _majority(self) -> NDArray[np.intp]:
        """[node, output]"""
        return Decision(self.class_order).choose(self.value)

    def _decide(self, costs: NDArray[np.float64] | None) -> NDArray[np.intp]:
        """[node, output]: the class that each predicts. That for the last `costs` is kept."""
        if costs is None:
            return self._majority
        last, classes = vars(self).get("_decided", (None, None))
        if last is not costs:
            classes = Decision(self.class_order, costs).choose(self.value)
            vars(self)["_decided"] = costs, classes
        return classes  # type: ignore[no-any-return]

    def _read_cells(self, X: ArrayLike) -> NDArray[np.float64] | SparseCells:
        matrix: Any = X if is_sparse(X) else np.require(X, np.float64, "A")
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise ValueError(f"X must have shape (n, {self.n_features}), but it has {matrix.shape}.")
        return matrix if isinstance(matrix, np.ndarray) else read_sparse(matrix, by_rows=True)

    def _paths_to(self, leaves: NDArray[np.int64]) -> Any:
        from scipy.sparse import csr_matrix

        indices, indptr = trace_paths(self.parent, self.compute_node_depths() - 1, leaves)
        return csr_matrix((np.ones(len(indices), np.intp), indices, indptr), (len(leaves), self.node_count))
