"""Describe trees as a few long vectors, each of which holds one tree's entries after another's."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._forest.member import Member
from fasttree._forest.packing import LOG_UNITS, Figures, narrow, pack_splits
from fasttree._tree.tree import Tree

Vectors: TypeAlias = dict[str, NDArray[Any]]
# The ways in which a split's figures follow from its children's, with their `Figures.log_unit`.
SUMS = {name: LOG_UNITS.get(name, 0.0) for name in ("squares", "entropy", "poisson")}


def _describe_form(tree: Tree | Member) -> dict[str, Any]:
    """What trees must have in common to be described together."""
    kept = tree if isinstance(tree, Tree) else tree.rest
    if isinstance(kept, Tree):
        form = "two_way" if kept.branches is None else "branches"
        return {"form": form, "unmatched": kept.unmatched, "split_figures": "stored", "second_share": False}
    assert isinstance(tree, Member)
    sums = next(name for name, unit in SUMS.items() if unit == kept.log_unit)
    return {
        "form": "two_way",
        "unmatched": "missing",
        "split_figures": sums if kept.split_values is None else "stored",
        "second_share": tree.outputs.n_classes.tolist() == [2],
    }


def describe_trees(trees: Sequence[Tree] | Sequence[Member]) -> dict[str, Any]:
    parts = [_list_tree(tree) if isinstance(tree, Tree) else _list_member(tree) for tree in trees]
    description = _describe_form(trees[0])
    if isinstance(trees[0], Tree) and trees[0].class_order is not None:
        description["class_order"] = narrow(trees[0].class_order)
    description["n_nodes"] = narrow(np.array([tree.node_count for tree in trees], np.int64))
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
    figures = member.rest
    if not isinstance(figures, Figures):
        return _list_tree(figures)
    splits, table = pack_splits(member.router, member.n_features), member.outputs.table
    numbers = splits.leaf_numbers
    is_impure = np.unpackbits(figures.is_impure, count=len(figures.n_rows))
    return {
        "is_split": np.unpackbits(splits.is_split, count=member.node_count).view(np.bool_),
        "feature": splits.features,
        "threshold": splits.thresholds,
        "missing_left": np.unpackbits(splits.missing_left, count=len(splits.features)).view(np.bool_),
        "n_levels": splits.n_levels,
        "levels": splits.levels,
        "n_rows": figures.n_rows,
        "weight": figures.weights,
        "impurity_marks": is_impure,
        "impurity": figures.impurities,
        **_list_sparse("leaf_value", numbers if table is None else table.take(numbers.astype(np.intp), 0)),
        **_list_sparse("split_value", np.empty(0) if figures.split_values is None else figures.split_values),
    }


def _list_tree(tree: Tree) -> Vectors:
    is_split, n_levels = tree.children_left >= 0, np.diff(tree.level_offsets)
    splits = np.flatnonzero(is_split)
    if tree.branches is None:
        by_levels = np.flatnonzero(np.isnan(tree.threshold))
        listing = np.where(tree.missing_go_to_left[by_levels], tree.children_right[by_levels], by_levels + 1)
        # From the order of the children that list the levels to that of their splits.
        owners = np.repeat(tree.parent, n_levels) if len(by_levels) else by_levels
        structure = {
            "is_split": is_split,
            "feature": tree.feature[splits],
            "threshold": tree.threshold[splits],
            "missing_left": tree.missing_go_to_left[splits].astype(np.bool_),
            "n_levels": n_levels[listing],
            "levels": tree.levels[owners.argsort(kind="stable")],
        }
    else:
        structure = {
            "depth": tree.compute_node_depths() - 1,
            "feature": tree.feature[splits],
            "lower": tree.branches.lower[1:],
            "upper": tree.branches.upper[1:],
            "takes_missing": tree.branches.takes_missing[1:],
            "n_levels": n_levels[1:],
            "levels": tree.levels,
        }
    return {
        **structure,
        "n_rows": tree.n_node_samples,
        "weight": tree.weighted_n_node_samples,
        **_list_sparse("impurity", tree.impurity),
        **_list_sparse("leaf_value", tree.value.compress(~is_split, 0)),
        **_list_sparse("split_value", tree.value.take(splits, 0)),
    }


def _list_sparse(name: str, values: NDArray[Any]) -> Vectors:
    """For each node, whole bytes with a bit for each number that is not +0; and those numbers."""
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    is_set = (rows != 0) | np.signbit(rows)
    marks = is_set.view(np.uint8) if rows.shape[1] == 1 else np.packbits(is_set, axis=1, bitorder="little")
    return {f"{name}_marks": marks.ravel(), name: rows.compress(is_set.ravel())}
