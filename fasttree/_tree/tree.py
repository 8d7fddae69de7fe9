"""A fitted tree as flat arrays, under the names that scikit-learn gives them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.sparse import is_sparse, read_sparse
from fasttree._kernels.traversal import Router, trace_paths


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Nodes are numbered in preorder, so a subtree is a run of numbers. The arrays are read-only.

    A leaf has -1 for its children, and -2 for its feature and threshold. A numeric split sends
    `x <= threshold` left; an infinite threshold parts the missing values from the rest. A categorical split
    has a NaN threshold, and its levels are listed on the branches: those that lead to a node are
    `levels[level_offsets[node]:level_offsets[node + 1]]`. Any other level goes with the missing values.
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

    def __post_init__(self) -> None:
        # The router is a copy, which would not follow a change.
        for array in vars(self).values():
            if type(array) is np.ndarray:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[type["Tree"], tuple[Any, ...]]:
        return Tree, tuple(getattr(self, field.name) for field in fields(self))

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

    def apply(self, X: ArrayLike) -> NDArray[np.int64]:
        """The leaf of each row of a numeric matrix, in which categories are level numbers."""
        matrix: Any = X if is_sparse(X) else np.require(X, np.float64, "A")
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise ValueError(f"X must have shape (n, {self.n_features}), but it has {matrix.shape}.")
        cells = matrix if isinstance(matrix, np.ndarray) else read_sparse(matrix, by_rows=True)
        return self._router.find_leaves(cells, 0, matrix.shape[0])

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        return (self.value[:, 0] if self.n_outputs == 1 else self.value).take(self.apply(X), 0)

    def decision_path(self, X: ArrayLike) -> Any:
        return self._paths_to(self.apply(X))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """As in scikit-learn, the root has depth 1."""
        depths = np.empty(self.node_count, np.int64)
        level, depth = np.zeros(1, np.int64), 1
        while len(level):
            depths[level] = depth
            level = np.concatenate([self.children_left[level], self.children_right[level]])
            level, depth = level[level >= 0], depth + 1
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in impurity, over all the splits on it."""
        costs = self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity
        splits = np.flatnonzero(self.children_left >= 0)
        falls = costs[splits] - costs[self.children_left[splits]] - costs[self.children_right[splits]]
        importances = np.bincount(self.feature[splits], np.maximum(falls, 0), self.n_features).astype(
            np.float64
        )
        total = importances.sum()
        return importances / total if normalize and total > 0 else importances

    @cached_property
    def _router(self) -> Router:
        return Router(self)

    @cached_property
    def _majority(self) -> NDArray[np.intp]:
        """[node, output]"""
        return np.argmax(self.value, axis=2)  # type: ignore[no-any-return]

    def _paths_to(self, leaves: NDArray[np.int64]) -> Any:
        try:
            from scipy.sparse import csr_matrix
        except ImportError as error:
            raise ImportError("decision_path returns a SciPy sparse matrix: pip install scipy") from error
        indices, indptr = trace_paths(self.children_left, self.children_right, leaves)
        return csr_matrix((np.ones(len(indices), np.intp), indices, indptr), (len(leaves), self.node_count))
