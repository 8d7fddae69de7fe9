"""A tree in which every split is one threshold, as scikit-learn has them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._export.spans import Spans, halve
from fasttree._tree.tree import NO_NODE, UNDEFINED, Tree


class Split(NamedTuple):
    feature: int
    spans: Spans


class BinaryTree(NamedTuple):
    """In preorder, so that a split's left child is the next node."""

    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.uint8]
    right: NDArray[np.int64]
    source: NDArray[np.int64]  # The node that it stands for. NO_NODE for a further test within one split.
    share: NDArray[np.float64]  # Of the source's rows: copies divide them. 0 where a row stops at a split.


def find_irregular_splits(tree: Tree) -> list[int]:
    """Those that may be more than one threshold."""
    is_irregular = np.isnan(tree.threshold) if tree.branches is None else tree.children_left >= 0
    return np.flatnonzero(is_irregular).tolist()


def count_nodes(tree: Tree, splits: Mapping[int, Split], most: int) -> int:
    """The size that `unfold` would give, or any number above `most`."""
    sizes = [1] * tree.node_count
    for node in reversed(np.flatnonzero(tree.children_left >= 0).tolist()):
        if node in splits:
            copies = splits[node].spans.count_copies()
            sizes[node] = sum(n * (1 + sizes[target]) for target, n in copies.items()) - 1
        else:
            sizes[node] += sizes[node + 1] + sizes[tree.children_right[node]]
        if sizes[node] > most:
            return sizes[node]
    return sizes[0]


def unfold(tree: Tree, splits: Mapping[int, Split]) -> BinaryTree:
    """`splits` has the irregular ones. A subtree is copied for each span that leads to it."""
    feature, threshold = tree.feature.copy(), tree.threshold.copy()
    missing_left, right = tree.missing_go_to_left.copy(), tree.children_right.copy()
    for node, (column, spans) in splits.items():
        if spans.targets != (node + 1, right[node]) or spans.missing not in spans.targets or tree.branches:
            return _unfold_by_node(tree, splits)
        feature[node], threshold[node], missing_left[node] = column, spans.cuts[0], spans.missing == node + 1
    n_nodes = tree.node_count
    return BinaryTree(feature, threshold, missing_left, right, np.arange(n_nodes), np.ones(n_nodes))


def _unfold_by_node(tree: Tree, splits: Mapping[int, Split]) -> BinaryTree:
    copies = {node: split.spans.count_copies() for node, split in splits.items()}
    nodes: list[list[float]] = []
    # What comes next, the split that it is a part of, its share, and the node whose right child it is.
    stack: list[tuple[Spans | int, int, float, int]] = [(0, NO_NODE, 1.0, NO_NODE)]
    while stack:
        part, owner, share, left_of = stack.pop()
        if left_of != NO_NODE:
            nodes[left_of][3] = len(nodes)
        source = NO_NODE
        if not isinstance(part, Spans):
            source = part
            share = 0.0 if source == owner else share / copies[owner][source] if owner in copies else share
            if source == owner or tree.children_left[source] < 0:
                nodes.append([UNDEFINED, UNDEFINED, False, NO_NODE, source, share])
                continue
            owner, part = source, splits[source].spans if source in splits else _read_threshold(tree, source)
        threshold, missing_left, left, right = halve(part)
        stack += [(right, owner, share, len(nodes)), (left, owner, share, NO_NODE)]
        feature = splits[owner].feature if owner in splits else int(tree.feature[owner])
        nodes.append([feature, threshold, missing_left, NO_NODE, source, share])
    dtypes = np.int64, np.float64, np.uint8, np.int64, np.int64, np.float64
    return BinaryTree(*map(np.array, zip(*nodes, strict=True), dtypes))


def _read_threshold(tree: Tree, node: int) -> Spans:
    children = node + 1, int(tree.children_right[node])
    return Spans((float(tree.threshold[node]),), children, children[not tree.missing_go_to_left[node]])
