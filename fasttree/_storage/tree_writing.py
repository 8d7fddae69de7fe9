"""Describe trees as a few long vectors, each of which holds one tree's entries after another's."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._forest.member import LOG_UNITS, Member, Statistics, find_leaf_values, narrow
from fasttree._tree.tree import Tree

Vectors: TypeAlias = dict[str, NDArray[Any]]
# The ways in which a split's statistics follow from its children's, with their `Statistics.log_unit`.
SUMS = {name: LOG_UNITS.get(name, 0.0) for name in ("squares", "entropy", "poisson")}


def describe_trees(trees: Sequence[Tree] | Sequence[Member]) -> dict[str, Any]:
    """They were grown alike."""
    first = trees[0] if isinstance(trees[0], Tree) else trees[0].rest
    description: dict[str, Any] = {"form": "two_way", "unmatched": "missing", "split_figures": "stored"}
    description["second_share"] = isinstance(first, Statistics) and trees[0].n_classes.tolist() == [2]
    if isinstance(first, Tree):
        description |= {"form": "two_way" if first.is_binary else "branches", "unmatched": first.unmatched}
        if first.class_order is not None:
            description["class_order"] = narrow(first.class_order)
    elif first.split_values is None:
        description["split_figures"] = next(name for name, unit in SUMS.items() if unit == first.log_unit)
    description["n_nodes"] = narrow(np.array([tree.node_count for tree in trees], np.int64))
    parts = [_list_tree(tree) if isinstance(tree, Tree) else _list_member(tree) for tree in trees]
    for name in list(parts[0]):
        description[name] = _join([part.pop(name) for part in parts])
    return description


def _join(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """The type depends on the values alone, and not on how a model in memory happens to hold them."""
    joined = np.concatenate(parts)
    if joined.dtype.kind == "b" or not len(joined):
        return joined if joined.dtype.kind == "b" else joined.astype(np.uint8)
    if joined.dtype.kind == "f" and not _are_whole(joined[:1]):  # Spares most vectors of floats the search.
        return joined
    return narrow(joined) if joined.dtype.kind != "f" or _are_whole(joined) else joined


def _are_whole(values: NDArray[Any]) -> bool:
    return bool((np.floor(values) == values).all() and not np.signbit(values).any())


def _list_member(member: Member) -> Vectors:
    if isinstance(kept := member.rest, Tree):
        return _list_tree(kept)
    splits, numbers = member.read_splits()
    return {
        **splits._asdict(),
        "n_rows": kept.n_rows,
        "weight": kept.weights,
        "impurity_marks": np.unpackbits(kept.is_impure, count=len(kept.n_rows)),
        "impurity": kept.impurities,
        **_list_sparse("leaf_value", find_leaf_values(numbers, member.table)),
        **_list_sparse("split_value", np.empty(0) if kept.split_values is None else kept.split_values),
    }


def _list_tree(tree: Tree) -> Vectors:
    splits, counts = np.flatnonzero(~tree.is_leaf), np.diff(tree.level_offsets)
    if tree.is_binary:
        thresholds = tree.upper[1:][splits]
        # From the order of the children that list the categories to that of their splits.
        owners = np.repeat(tree.parent, counts) if len(tree.levels) else splits[:0]
        sets = splits[np.isnan(thresholds)]
        structure = {
            "is_split": ~tree.is_leaf,
            "feature": tree.feature[splits],
            "threshold": thresholds,
            "missing_left": tree.takes_missing[1:][splits],
            "n_levels": np.bincount(owners, minlength=tree.node_count)[sets],
            "levels": tree.levels[owners.argsort(kind="stable")],
        }
    else:
        structure = {
            "depth": tree.compute_node_depths() - 1,
            "feature": tree.feature[splits],
            "lower": tree.lower[1:],
            "upper": tree.upper[1:],
            "takes_missing": tree.takes_missing[1:],
            "n_levels": counts[1:],
            "levels": tree.levels,
        }
    return {
        **structure,
        "n_rows": tree.n_node_samples,
        "weight": tree.weighted_n_node_samples,
        **_list_sparse("impurity", tree.impurity),
        **_list_sparse("leaf_value", tree.value.compress(tree.is_leaf, 0)),
        **_list_sparse("split_value", tree.value.take(splits, 0)),
    }


def _list_sparse(name: str, values: NDArray[Any]) -> Vectors:
    """For each node, whole bytes with a bit for each number that is not +0; and those numbers."""
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    is_set = (rows != 0) | np.signbit(rows)
    marks = is_set.view(np.uint8) if rows.shape[1] == 1 else np.packbits(is_set, axis=1, bitorder="little")
    return {f"{name}_marks": marks.ravel(), name: rows.compress(is_set.ravel())}
