"""Trees in which every split is one threshold, as scikit-learn has them.

Without an encoder they run on the model's own table, whose values scikit-learn rounds to float32.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.columns import FLOAT32_INTEGER_LIMIT
from fasttree._data.schema import Schema
from fasttree._export.literals import MAX_FLOAT32
from fasttree._export.partitions import Place, Spans, halve, list_spans, place_at_number, place_at_values
from fasttree._kernels.predict.walks import link_binary_tree
from fasttree._tree.tree import NO_NODE, UNDEFINED, Tree

WAY_FORWARD = "to_sklearn(encode=True) gives a pipeline that predicts exactly the same."
MAX_COPIED_NODES = 1 << 19  # In all trees together. They take a few seconds to write.
DECIMAL_TOLERANCE = 1e-12  # A threshold this close to a short decimal came from data that has such decimals.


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
    is_irregular = np.isnan(tree.threshold) if tree.is_binary else ~tree.is_leaf
    return np.flatnonzero(is_irregular).tolist()


def _count_nodes(tree: Tree, splits: Mapping[int, Split], most: int) -> int:
    """The size that `unfold` would give, or any number above `most`."""
    sizes = [1] * tree.node_count
    for node in reversed(np.flatnonzero(~tree.is_leaf).tolist()):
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
        if (
            spans.targets != (node + 1, right[node])
            or spans.missing not in spans.targets
            or not tree.is_binary
        ):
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
            if source == owner or tree.is_leaf[source]:
                nodes.append([UNDEFINED, UNDEFINED, False, NO_NODE, source, share])
                continue
            owner, part = source, splits[source].spans if source in splits else _read_threshold(tree, source)
        threshold, missing_left, left, right = halve(part)
        stack += [(right, owner, share, len(nodes)), (left, owner, share, NO_NODE)]
        feature = splits[owner].feature if owner in splits else int(tree.feature[owner])
        nodes.append([feature, threshold, missing_left, NO_NODE, source, share])
    dtypes = np.int64, np.float64, np.uint8, np.int64, np.int64, np.float64
    arrays: list[Any] = list(map(np.array, zip(*nodes, strict=True), dtypes))
    return BinaryTree(*arrays)


def _read_threshold(tree: Tree, node: int) -> Spans:
    children = node + 1, int(tree.children_right[node])
    return Spans((float(tree.threshold[node]),), children, children[not tree.missing_go_to_left[node]])


def unfold_directly(trees: Sequence[Tree], schema: Schema) -> list[BinaryTree]:
    places = {column: _place_categories(schema, column) for column in schema.non_numeric_columns}
    all_splits, room = [], MAX_COPIED_NODES
    for tree in trees:
        splits = {}
        by_category = np.flatnonzero(np.isin(tree.feature, list(places))).tolist()
        for node in sorted({*find_irregular_splits(tree), *by_category}):
            column = int(tree.feature[node])
            place = places.get(column, place_at_number)
            splits[node] = Split(column, list_spans(tree, node, place, schema.types[column]))
        all_splits.append(splits)
        # A branch takes two tests and two leaves at most without any copy.
        allowance = 4 * tree.node_count
        if splits and (room := room - max(_count_nodes(tree, splits, room + allowance) - allowance, 0)) < 0:
            raise ValueError(
                "scikit-learn's splits are single thresholds. An interval or a set of levels takes copies of "
                f"the subtree below it, and here they would exceed {MAX_COPIED_NODES:,} nodes. {WAY_FORWARD}"
            )
    unfolded = list(map(unfold, trees, all_splits))
    large: set[int] = set()
    for own, binary in zip(trees, unfolded, strict=True):
        is_cut = (binary.right != NO_NODE) & (binary.threshold < np.inf)
        cuts = np.flatnonzero(is_cut & ~np.isin(binary.feature, list(places)))
        if (blurred := _find_blurred_column(binary, cuts)) is not None:
            raise ValueError(
                f"scikit-learn rounds to float32, which cannot tell apart the values of column "
                f"{schema.name(blurred)!r} that this model does. {WAY_FORWARD}"
            )
        large.update(binary.feature[cuts][np.abs(binary.threshold[cuts]) > FLOAT32_INTEGER_LIMIT].tolist())
        binary.threshold[cuts] = _follow_rounding(binary.threshold[cuts], own.unmatched == "blend")
    if large:
        warnings.warn(
            f"Column {schema.name(min(large))!r} has thresholds so large that scikit-learn, which rounds to "
            f"float32, may send a whole number near one the other way. {WAY_FORWARD}",
            stacklevel=4,
        )
    return unfolded


def _place_categories(schema: Schema, column: int) -> Place:
    """A category that is a number takes the one float32 that it rounds to."""
    kind, categories = schema.types[column].kind, schema.types[column].levels
    if kind != "category" or not all(isinstance(category, int | float) for category in categories):
        held = "categories that are not numbers" if kind == "category" else f"{kind}s"
        raise ValueError(
            f"Column {schema.name(column)!r} holds {held}, but scikit-learn's trees take only numbers. "
            + WAY_FORWARD
        )
    is_held = all(abs(category) < MAX_FLOAT32 for category in categories)
    if not is_held or len(set(np.array(categories, np.float32).tolist())) < len(categories):
        raise ValueError(f"float32 cannot hold the levels of column {schema.name(column)!r}. {WAY_FORWARD}")
    return place_at_values(np.array(categories, np.float32))


def _find_blurred_column(tree: BinaryTree, cuts: NDArray[np.intp]) -> int | None:
    """One with a threshold beyond float32, or with two on a path that are closer than its steps."""
    if len(beyond := cuts[np.abs(tree.threshold[cuts]) >= MAX_FLOAT32]):
        return int(tree.feature[beyond[0]])
    cuts = cuts[np.lexsort((tree.threshold[cuts], tree.feature[cuts]))]
    thresholds = tree.threshold[cuts]
    is_close = (np.diff(tree.feature[cuts]) == 0) & _are_blurred(thresholds[:-1], thresholds[1:])
    if not is_close.any():
        return None
    parent, _ = link_binary_tree(tree.right != NO_NODE)
    nodes = above = cuts[np.isin(thresholds, [thresholds[:-1][is_close], thresholds[1:][is_close]])]
    while len(nodes := nodes[above > 0]):
        above = parent[above[above > 0]]
        is_alike = (tree.feature[nodes] == tree.feature[above]) & np.isfinite(tree.threshold[above])
        lower, upper = nodes[is_alike], above[is_alike]
        if len(found := lower[_are_blurred(tree.threshold[lower], tree.threshold[upper])]):
            return int(tree.feature[found[0]])
    return None


def _are_blurred(one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.bool_]:
    step = np.spacing(np.minimum(np.abs(one), np.abs(other)).astype(np.float32))
    return np.asarray((one != other) & (np.abs(one - other) < step))


def _follow_rounding(thresholds: NDArray[np.float64], are_values: bool) -> NDArray[np.float64]:
    """Move thresholds that data will meet exactly, so that such a value goes the same way once it is rounded.

    C4.5's thresholds `are_values` of the column. Others are met if they are short decimals, such as 5.1.
    """
    distinct, places = np.unique(thresholds, return_inverse=True)
    rounded = distinct.astype(np.float32)
    met = distinct if are_values else rounded.astype(str).astype(np.float64)
    is_met = np.isclose(met, distinct, DECIMAL_TOLERANCE, 0)
    below = np.nextafter(rounded, -np.inf)
    moved = np.where(met <= distinct, np.maximum(distinct, rounded), np.minimum(distinct, below))
    return np.where(is_met, moved, distinct)[places]
