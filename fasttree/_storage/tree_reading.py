"""Trees from their description. Nothing is allocated by a size until the vectors are known to bear it out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_ROWS
from fasttree._forest.packing import Figures, Outputs, Splits, narrow, unpack_tree
from fasttree._storage.attributes import Outline
from fasttree._storage.records import LARGEST_FLOAT, Columns, Flaw, Record, require
from fasttree._storage.tree_checks import check_tree
from fasttree._storage.tree_writing import SUMS
from fasttree._tree.tree import NO_NODE, UNDEFINED, Branches, Tree

MAX_NODES = 2**31 - 1
# Rounding can take a share or an impurity a little past its bounds.
ROUNDING = 1e-6
_BITS_SET = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def read_trees(record: Record, outline: Outline) -> Iterator[tuple[Tree, Figures | None]]:
    """Each tree and, if it has two branches a split, the figures that a forest keeps of it.

    All sizes are checked in this call, which is quick. A tree is built and checked when it is asked for.
    """
    sizes = record.integers("n_nodes", 1, MAX_NODES).astype(np.int64)
    record.require(len(sizes), "n_nodes", "is empty")
    reader = _Reader(record, outline)
    reader.check_sizes(sizes)
    return map(reader.read, sizes.tolist())


class _Reader:
    def __init__(self, record: Record, outline: Outline) -> None:
        self._outline = outline
        self._value_shape = len(outline.n_classes), int(outline.n_classes.max())
        self._width = self._value_shape[0] * self._value_shape[1]
        self._is_two_way = is_two_way = record.choice("form", ("two_way", "branches")) == "two_way"
        self._unmatched = record.choice(
            "unmatched", ("missing",) if is_two_way else ("missing", "stop", "blend")
        )
        self._split_figures = record.choice("split_figures", ("stored", *SUMS) if is_two_way else ("stored",))
        self._has_second_share = record.get("second_share", bool)
        may_have = is_two_way and outline.n_classes.tolist() == [2]
        record.require(may_have or not self._has_second_share, "second_share", "does not suit these trees")
        self._class_order = None
        if self._unmatched == "blend":
            n_classes = self._value_shape[1]
            self._class_order = record.integers("class_order", 0, n_classes - 1, n_classes).astype(np.intp)
            record.require(np.bincount(self._class_order).max() == 1, "class_order", "repeats a class")

        bounds = (0, 1 + ROUNDING) if outline.has_classes else (-LARGEST_FLOAT, LARGEST_FLOAT)
        vectors = {
            "feature": record.integers("feature", 0, outline.n_features - 1),
            "n_levels": record.integers("n_levels", 0, MAX_ROWS),
            "levels": record.integers("levels", 0, MAX_ROWS),
            "n_rows": record.integers("n_rows", 0, MAX_ROWS),
            "weight": record.numbers("weight", 0, LARGEST_FLOAT),
            "impurity": record.numbers("impurity", -LARGEST_FLOAT, np.inf),
            "leaf_value": record.numbers("leaf_value", *bounds),
            "split_value": record.numbers("split_value", *bounds),
        }
        for name in ("impurity_marks", "leaf_value_marks", "split_value_marks"):
            vectors[name] = record.integers(name, 0, 255).astype(np.uint8, copy=False)
        if is_two_way:
            vectors |= {name: record.flags(name) for name in ("is_split", "missing_left")}
            vectors["threshold"] = record.numbers("threshold")
        else:
            vectors |= {name: record.numbers(name) for name in ("lower", "upper")}
            vectors["depth"] = record.integers("depth", 0, MAX_NODES)
            vectors["takes_missing"] = record.flags("takes_missing")
        self.columns = Columns(record, vectors)

    def check_sizes(self, sizes: NDArray[np.int64]) -> None:
        """After this, no tree can take more from a vector than it holds."""
        expect, n_nodes, starts = self.columns.expect, int(sizes.sum()), sizes.cumsum() - sizes
        if self._is_two_way:
            splits = np.flatnonzero(expect("is_split", n_nodes))
            counts = np.diff(splits.searchsorted(starts), append=len(splits))
            require((sizes == 2 * counts + 1).all(), "a tree's nodes do not form a tree")
            n_splits = len(splits)
            n_lists = int(np.count_nonzero(np.isnan(expect("threshold", n_splits))))
            expect("missing_left", n_splits)
        else:
            depths = expect("depth", n_nodes).astype(np.int64)
            steps, roots = np.diff(depths), np.flatnonzero(depths == 0)
            require(
                np.array_equal(roots, starts) and (steps <= 1).all(), "a tree's depths do not form a tree"
            )
            n_splits, n_lists = int(np.count_nonzero(steps == 1)), n_nodes - len(sizes)
            for name in ("lower", "upper", "takes_missing"):
                expect(name, n_lists)
        n_leaves, is_stored = n_nodes - n_splits, self._split_figures == "stored"
        self._expect_sparse("leaf_value", n_leaves, 1 if self._has_second_share else self._width)
        self._expect_sparse("split_value", n_splits if is_stored else 0, self._width)
        n_recorded = n_nodes if is_stored else n_leaves
        self._expect_sparse("impurity", n_recorded, 1)
        expect("feature", n_splits)
        expect("levels", expect("n_levels", n_lists).sum(dtype=np.int64))
        expect("n_rows", n_recorded)
        weights = expect("weight", n_recorded)
        # Only C4.5 makes branches that no row took.
        weighed = weights[starts] if self._unmatched == "blend" else weights
        require(weighed.all(), "a node has an impossible weight")

    def _expect_sparse(self, name: str, n_nodes: int, width: int) -> None:
        n_bytes = (width + 7) // 8
        marks = self.columns.expect(f"{name}_marks", n_nodes * n_bytes)
        last_bytes = marks[n_bytes - 1 :: n_bytes]
        require(last_bytes.max(initial=0) >> (width - 1) % 8 <= 1, f"{name}_marks has a bit too many")
        self.columns.expect(name, _BITS_SET[marks].sum(dtype=np.int64))

    def read(self, n_nodes: int) -> tuple[Tree, Figures | None]:
        with np.errstate(over="ignore", invalid="ignore"):  # The checks find what would be warned of.
            found = self._read_two_way(n_nodes) if self._is_two_way else (self._read_branches(n_nodes), None)
            check_tree(found[0], self._outline)
        return found

    def _read_two_way(self, n_nodes: int) -> tuple[Tree, Figures]:
        take, outline = self.columns.take, self._outline
        is_split, n_splits = take("is_split", n_nodes), n_nodes // 2
        thresholds = _to_floats(take("threshold", n_splits))
        n_levels = take("n_levels", np.count_nonzero(np.isnan(thresholds)))

        n_leaves, is_stored = n_splits + 1, self._split_figures == "stored"
        leaf_width = 1 if self._has_second_share else self._width
        leaf_values = self._take_sparse("leaf_value", n_leaves, leaf_width)
        splits = Splits(
            outline.n_features,
            np.packbits(is_split),
            take("feature", n_splits),
            thresholds,
            np.packbits(take("missing_left", n_splits)),
            n_levels,
            take("levels", n_levels.sum(dtype=np.int64)),
            leaf_values[:, 0] if leaf_width == 1 else np.arange(n_leaves),
        )
        n_recorded, split_values = n_nodes if is_stored else n_leaves, None
        if is_stored:
            split_values = self._take_sparse("split_value", n_splits, self._width).reshape(
                -1, *self._value_shape
            )
        is_impure = take("impurity_marks", n_recorded)
        figures = Figures(
            narrow(take("n_rows", n_recorded)),
            narrow(_to_floats(take("weight", n_recorded))),
            np.packbits(is_impure),
            _to_floats(take("impurity", np.count_nonzero(is_impure))),
            SUMS.get(self._split_figures, 0.0),
            split_values,
        )
        outputs = Outputs(outline.n_classes, None if leaf_width == 1 else leaf_values)
        try:
            return unpack_tree(splits, outputs, figures), figures
        except ValueError as error:
            raise Flaw(f"a tree is impossible, as {error.__cause__}") from error

    def _read_branches(self, n_nodes: int) -> Tree:
        take = self.columns.take
        depths = take("depth", n_nodes).astype(np.int64)
        parent, nodes = _find_parents(depths), np.arange(n_nodes, dtype=np.int64)
        last_child = np.full(n_nodes, NO_NODE, np.int64)
        np.maximum.at(last_child, parent[1:], nodes[1:])
        is_split = last_child >= 0
        splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)

        lower, upper = (np.append(np.nan, _to_floats(take(name, n_nodes - 1))) for name in ("lower", "upper"))
        takes_missing = np.append(False, take("takes_missing", n_nodes - 1))
        feature, threshold = np.full(n_nodes, UNDEFINED, np.int64), np.full(n_nodes, float(UNDEFINED))
        feature[splits], threshold[splits] = take("feature", len(splits)), upper[splits + 1]
        missing_left = np.zeros(n_nodes, np.uint8)
        missing_left[splits] = takes_missing[splits + 1]
        level_offsets = np.append([0, 0], take("n_levels", n_nodes - 1).cumsum(dtype=np.int64))

        leaf_values = self._take_sparse("leaf_value", len(leaves), self._width)
        split_values = self._take_sparse("split_value", len(splits), self._width)
        value = np.empty((n_nodes, self._width))
        value[leaves], value[splits] = leaf_values, split_values
        return Tree(
            self._outline.n_features,
            self._outline.n_classes,
            max_depth=int(depths.max()),
            children_left=np.where(is_split, nodes + 1, NO_NODE),
            children_right=last_child,
            feature=feature,
            threshold=threshold,
            missing_go_to_left=missing_left,
            level_offsets=level_offsets,
            levels=take("levels", level_offsets[-1]).astype(np.uint32),
            n_node_samples=take("n_rows", n_nodes).astype(np.int64),
            weighted_n_node_samples=_to_floats(take("weight", n_nodes)),
            impurity=self._take_sparse("impurity", n_nodes, 1).ravel(),
            value=value.reshape(n_nodes, *self._value_shape),
            branches=Branches(parent, lower, upper, takes_missing, self._unmatched),
            class_order=self._class_order,
        )

    def _take_sparse(self, name: str, n_nodes: int, width: int) -> NDArray[np.float64]:
        """[node, number]"""
        n_bytes = (width + 7) // 8
        marks = self.columns.take(f"{name}_marks", n_nodes * n_bytes).reshape(n_nodes, n_bytes)
        is_set = marks if width == 1 else np.unpackbits(marks, axis=1, count=width, bitorder="little")
        places = np.flatnonzero(is_set.view(np.bool_))
        values = np.zeros(n_nodes * width)
        values[places] = self.columns.take(name, len(places))
        return values.reshape(n_nodes, width)


def _to_floats(values: NDArray[Any]) -> NDArray[np.float64]:
    """A copy, so that a tree does not keep the whole vector alive."""
    return values.astype(np.float64)


def _find_parents(depths: NDArray[np.int64]) -> NDArray[np.int64]:
    """From depths in preorder. Among the nodes of one depth, a first child is followed by its siblings."""
    steps = np.diff(depths)
    by_depth = depths.argsort(kind="stable")
    is_first = np.append(True, steps == 1)[by_depth]
    firsts = np.maximum.accumulate(np.where(is_first, np.arange(len(depths)), 0))
    parent = np.empty(len(depths), np.int64)
    parent[by_depth] = by_depth[firsts] - 1
    return parent
