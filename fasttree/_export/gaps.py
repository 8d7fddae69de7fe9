"""The columns for which text and pictures do not say where missing values go, and the rule said instead."""

from typing import NamedTuple

import numpy as np

from fasttree._data.schema import Schema
from fasttree._tree.tree import Tree

RULE = "In a column that had no gaps in training, a missing value follows the branch with the most rows{}."
TIE = " (the last, at a tie)"
SHARED = "A training row with a gap is counted in several branches. Shares are weighted by its part in each."


class Gapless(NamedTuple):
    columns: frozenset[int]  # Of those that the tree tests.
    notes: list[str]  # What becomes of a value that no branch takes is for the caller to add.


def find_gapless(tree: Tree, schema: Schema) -> Gapless:
    """A column is left out if a split breaks the rule, as when its rows were counted again after growth."""
    if tree.unmatched == "blend":
        is_shared = tree.n_node_samples[tree.is_leaf].sum() > tree.n_node_samples[0]
        return Gapless(frozenset(), [SHARED] if is_shared else [])
    if schema.has_missing is None:
        return Gapless(frozenset(), [])
    children = 1 + np.flatnonzero(~schema.has_missing[tree.feature[tree.parent[1:]]])
    parents, n_rows = tree.parent[children], tree.n_node_samples[children]
    most, last = np.zeros((2, tree.node_count), np.int64)
    np.maximum.at(most, parents, n_rows)
    is_largest = n_rows == most[parents]
    np.maximum.at(last, parents[is_largest], children[is_largest])

    is_default = (children == last[parents]) & (tree.unmatched == "missing")
    tested = tree.feature[parents]
    columns = np.setdiff1d(tested, tested[is_default != tree.takes_missing[children]])
    note = RULE.format(TIE * bool((is_largest & ~is_default).any()))
    return Gapless(frozenset(columns.tolist()), [note] * bool(len(columns) and tree.unmatched == "missing"))
