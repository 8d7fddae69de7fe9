"""One tree of a forest, kept as little more than what prediction reads."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasttree._forest.packing import (
    Figures,
    Outputs,
    Splits,
    pack_figures,
    pack_outputs,
    pack_splits,
    unpack_tree,
)
from fasttree._growth.limits import Limits
from fasttree._kernels.prediction.traversal import Router
from fasttree._tree.tree import Tree


@dataclass(frozen=True, eq=False)
class Member:
    seed: int
    n_features: int
    node_count: int
    depth: int
    router: Router
    outputs: Outputs
    # A router does not keep all that `Branches` say, so a tree that has them is kept whole.
    rest: Figures | Tree

    @property
    def n_bytes(self) -> int:
        parts = [*vars(self.rest).values()] if isinstance(self.rest, Tree) else [*self.rest]
        arrays = [part for part in (*parts, *self.outputs) if isinstance(part, np.ndarray)]
        return sys.getsizeof(self.router) + sum(array.nbytes for array in arrays)

    def rebuild_tree(self) -> Tree:
        if isinstance(self.rest, Tree):
            return self.rest
        return unpack_tree(pack_splits(self.router, self.n_features), self.outputs, self.rest)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        if isinstance(self.rest, Tree):
            return assemble_member, (self.seed, self.rest, self.rest)
        return _restore_member, (
            self.seed,
            pack_splits(self.router, self.n_features),
            self.outputs,
            self.rest,
        )


def compact_tree(seed: int, tree: Tree, limits: Limits) -> Member:
    if tree.branches is not None:
        return assemble_member(seed, tree, tree)
    return assemble_member(seed, tree, pack_figures(tree, np.flatnonzero(tree.children_left < 0), limits))


def assemble_member(seed: int, tree: Tree, rest: Figures | Tree) -> Member:
    # In a forest every row reaches a leaf: a value that no branch takes goes with the missing ones.
    outputs, numbers = pack_outputs(tree, np.flatnonzero(tree.children_left < 0))
    return Member(
        seed, tree.n_features, tree.node_count, tree.max_depth, Router(tree, numbers), outputs, rest
    )


def _restore_member(seed: int, splits: Splits, outputs: Outputs, figures: Figures) -> Member:
    return assemble_member(seed, unpack_tree(splits, outputs, figures), figures)
