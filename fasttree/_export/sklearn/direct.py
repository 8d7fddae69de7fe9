"""Trees for scikit-learn to run on the model's own table, whose values it rounds to float32."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Schema
from fasttree._export.sklearn.binary import BinaryTree, Split, count_nodes, find_irregular_splits, unfold
from fasttree._export.spans import Place, list_spans, place_at_number, place_at_values
from fasttree._tree.tree import NO_NODE, Tree

WAY_FORWARD = "to_sklearn(encode=True) gives a pipeline that predicts exactly the same."
MAX_COPIED_NODES = 1 << 19  # In all trees together. They take a few seconds to write.
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
EXACT_INTEGER_LIMIT = 2**24  # float32 holds every integer up to here.
DECIMAL_TOLERANCE = 1e-12  # A threshold this close to a short decimal came from data that has such decimals.


def unfold_directly(trees: Sequence[Tree], schema: Schema) -> list[BinaryTree]:
    places = {column: _place_levels(schema, column) for column in schema.non_numeric_columns}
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
        if splits and (room := room - max(count_nodes(tree, splits, room + allowance) - allowance, 0)) < 0:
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
        large.update(binary.feature[cuts][np.abs(binary.threshold[cuts]) > EXACT_INTEGER_LIMIT].tolist())
        binary.threshold[cuts] = _follow_rounding(binary.threshold[cuts], own.unmatched == "blend")
    if large:
        warnings.warn(
            f"Column {schema.name(min(large))!r} has thresholds so large that scikit-learn, which rounds to "
            f"float32, may send a whole number near one the other way. {WAY_FORWARD}",
            stacklevel=4,
        )
    return unfolded


def _place_levels(schema: Schema, column: int) -> Place:
    """A level that is a number takes the one float32 that it rounds to."""
    kind, levels = schema.types[column].kind, schema.types[column].levels
    if kind != "category" or not all(isinstance(level, int | float) for level in levels):
        held = "categories that are not numbers" if kind == "category" else f"{kind}s"
        raise ValueError(
            f"Column {schema.name(column)!r} holds {held}, but scikit-learn's trees take only numbers. "
            + WAY_FORWARD
        )
    is_held = all(abs(level) < LARGEST_FLOAT32 for level in levels)
    if not is_held or len(set(np.array(levels, np.float32).tolist())) < len(levels):
        raise ValueError(f"float32 cannot hold the levels of column {schema.name(column)!r}. {WAY_FORWARD}")
    return place_at_values(np.array(levels, np.float32))


def _find_blurred_column(tree: BinaryTree, cuts: NDArray[np.intp]) -> int | None:
    """One with a threshold beyond float32, or with two on a path that are closer than its steps."""
    if len(beyond := cuts[np.abs(tree.threshold[cuts]) >= LARGEST_FLOAT32]):
        return int(tree.feature[beyond[0]])
    cuts = cuts[np.lexsort((tree.threshold[cuts], tree.feature[cuts]))]
    thresholds = tree.threshold[cuts]
    is_close = (np.diff(tree.feature[cuts]) == 0) & _are_blurred(thresholds[:-1], thresholds[1:])
    if not is_close.any():
        return None
    splits = np.flatnonzero(tree.right != NO_NODE)
    parent = np.full(len(tree.right), NO_NODE)
    parent[splits + 1] = parent[tree.right[splits]] = splits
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
