"""scikit-learn's own `Tree`, filled in as unpickling does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import _tree

from fasttree._export.sklearn.binary import BinaryTree
from fasttree._forest.member import LOG_UNITS
from fasttree._kernels.predict.walks import count_above, link_binary_tree, sum_up_splits
from fasttree._tree.tree import NO_NODE, Tree

# shap divides by weights, so a leaf without rows gets this share of the lightest one that has some.
EMPTY_LEAF_SHARE = 1e-9
# From scikit-learn 1.10, a tree may split categories. These are its marks for nodes and columns that do not.
HAS_CATEGORIES = "split_kind" in _tree.NODE_DTYPE.names
LEAF_KIND, NUMERIC_KIND, NO_CATEGORIES = -1, 0, -1


def make_sklearn_tree(tree: Tree, binary: BinaryTree, n_features: int, criterion: str) -> Any:
    source, is_own = binary.source, binary.source != NO_NODE
    weights = tree.weighted_n_node_samples[source] * binary.share
    weights[weights <= 0] = EMPTY_LEAF_SHARE * weights[weights > 0].min()
    n_rows = np.rint(tree.n_node_samples[source] * binary.share).astype(np.int64)
    values = _settle_ties(tree)[source]
    impurity, flat = tree.impurity[source], values.reshape(len(source), -1)

    # The further tests within a split have no figures yet, and every weight must be its children's sum.
    own_figures = [(figures, figures[is_own]) for figures in (n_rows, impurity, flat)]
    sum_up_splits(binary.right, n_rows, weights, impurity, values, LOG_UNITS.get(criterion, 0))
    for figures, own in own_figures:
        figures[is_own] = own

    nodes = np.zeros(len(source), _tree.NODE_DTYPE)
    is_split = binary.right != NO_NODE
    depth = int(count_above(link_binary_tree(is_split)[0], is_split).max())
    nodes["left_child"] = np.where(is_split, np.arange(1, len(source) + 1), NO_NODE)
    nodes["right_child"] = binary.right
    nodes["feature"], nodes["threshold"] = binary.feature, binary.threshold
    nodes["missing_go_to_left"], nodes["impurity"] = binary.missing_left, impurity
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = n_rows, weights
    layout = [n_features, tree.n_classes.astype(np.intp), tree.n_outputs]
    if HAS_CATEGORIES:
        nodes["split_kind"] = np.where(binary.right == NO_NODE, LEAF_KIND, NUMERIC_KIND)
        layout.append(np.full(n_features, NO_CATEGORIES, np.intp))
    made = _tree.Tree(*layout)
    made.__setstate__({"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values})
    return made


def _settle_ties(tree: Tree) -> NDArray[np.float64]:
    """scikit-learn takes the first of the largest shares. Where C4.5 takes another, that one is raised."""
    if tree.class_order is None:
        return tree.value
    values, chosen = tree.value.copy(), tree._majority[:, 0]
    nodes = np.flatnonzero(values[:, 0].argmax(axis=1) != chosen)
    values[nodes, 0, chosen[nodes]] = np.nextafter(values[nodes, 0].max(axis=1), np.inf)
    return values
