"""Trees from their description. Nothing is allocated by a size until the vectors are known to bear it out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_ROWS
from fasttree._forest.member import Splits, Statistics, narrow, unpack_tree
from fasttree._storage.attributes import Outline
from fasttree._storage.records import LARGEST_FLOAT, Columns, Flaw, Record, require
from fasttree._storage.tree_writing import SUMS
from fasttree._tree.tree import UNDEFINED, Tree

MAX_NODES = 2**31 - 1
# Rounding can take a share or an impurity a little past its bounds.
ROUNDING = 1e-6
# A column of dates or durations holds 64-bit counts of seconds, or of something shorter.
MAX_SECONDS = 2.0**63
_BITS_SET = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def read_trees(record: Record, outline: Outline) -> Iterator[tuple[Tree, Statistics | None]]:
    """Each tree and, if it is binary, the statistics that a forest keeps of it.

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
        has_second_share = record.get("second_share", bool)
        may_have = is_two_way and outline.n_classes.tolist() == [2]
        record.require(may_have or not has_second_share, "second_share", "does not suit these trees")
        self._leaf_width = 1 if has_second_share else self._width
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
        self._expect_sparse("leaf_value", n_leaves, self._leaf_width)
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

    def read(self, n_nodes: int) -> tuple[Tree, Statistics | None]:
        with np.errstate(over="ignore", invalid="ignore"):  # The checks find what would be warned of.
            found = self._read_two_way(n_nodes) if self._is_two_way else (self._read_branches(n_nodes), None)
            _check_tree(found[0], self._outline)
        return found

    def _read_two_way(self, n_nodes: int) -> tuple[Tree, Statistics]:
        take, outline = self.columns.take, self._outline
        is_split, n_splits = take("is_split", n_nodes), n_nodes // 2
        thresholds = _to_floats(take("threshold", n_splits))
        counts = take("n_levels", np.count_nonzero(np.isnan(thresholds)))
        features, categories = take("feature", n_splits), take("levels", counts.sum(dtype=np.int64))
        missing_left = np.ascontiguousarray(take("missing_left", n_splits))
        splits = Splits(
            np.ascontiguousarray(is_split), features, thresholds, missing_left, counts, categories
        )

        leaf_values = self._take_sparse("leaf_value", n_splits + 1, self._leaf_width)
        n_recorded, split_values = n_splits + 1, None
        if self._split_figures == "stored":
            n_recorded, split_values = n_nodes, self._take_values("split_value", n_splits)
        is_impure = take("impurity_marks", n_recorded)
        statistics = Statistics(
            narrow(take("n_rows", n_recorded)),
            narrow(_to_floats(take("weight", n_recorded))),
            np.packbits(is_impure),
            _to_floats(take("impurity", np.count_nonzero(is_impure))),
            SUMS.get(self._split_figures, 0.0),
            split_values,
        )
        try:
            return unpack_tree(
                outline.n_features, outline.n_classes, splits, leaf_values, statistics
            ), statistics
        except ValueError as error:
            raise Flaw(f"a tree is impossible, as {error}") from error

    def _read_branches(self, n_nodes: int) -> Tree:
        take = self.columns.take
        depths = take("depth", n_nodes).astype(np.int64)
        is_split = np.append(np.diff(depths) == 1, False)
        splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
        feature, value = np.full(n_nodes, UNDEFINED, np.int64), np.empty((n_nodes, *self._value_shape))
        feature[splits], value[splits] = (
            take("feature", len(splits)),
            self._take_values("split_value", len(splits)),
        )
        value[leaves] = self._take_values("leaf_value", len(leaves))
        offsets = np.append([0, 0], take("n_levels", n_nodes - 1).cumsum(dtype=np.int64))
        return Tree(
            self._outline.n_features,
            self._outline.n_classes,
            _find_parents(depths),
            feature,
            lower=np.append(np.nan, _to_floats(take("lower", n_nodes - 1))),
            upper=np.append(np.nan, _to_floats(take("upper", n_nodes - 1))),
            takes_missing=np.append(False, take("takes_missing", n_nodes - 1)),
            level_offsets=offsets,
            levels=take("levels", offsets[-1]).astype(np.uint32),
            n_node_samples=take("n_rows", n_nodes).astype(np.int64),
            weighted_n_node_samples=_to_floats(take("weight", n_nodes)),
            impurity=self._take_sparse("impurity", n_nodes, 1).ravel(),
            value=value,
            is_binary=False,
            unmatched=self._unmatched,
            class_order=self._class_order,
        )

    def _take_values(self, name: str, n_nodes: int) -> NDArray[np.float64]:
        return self._take_sparse(name, n_nodes, self._width).reshape(n_nodes, *self._value_shape)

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


def _check_tree(tree: Tree, outline: Outline) -> None:
    """What prediction and exports take for granted about a tree, beyond its nodes forming one."""
    require(tree.weighted_n_node_samples[0] < np.inf, "a node has an impossible weight")
    for output, n_classes in enumerate(outline.n_classes.tolist() if tree.n_outputs > 1 else []):
        require(
            not tree.value[:, output, n_classes:].any(), "a node has a share for a class that is not there"
        )

    splits = np.flatnonzero(~tree.is_leaf)
    if tree.is_binary:
        features, thresholds = tree.feature[splits], tree.upper[splits + 1]
        is_right = np.array_equal(np.isnan(thresholds), outline.is_nominal[features])
        require(is_right, "a split does not suit the kind of its column")
        if outline.is_time.any():
            _check_times(thresholds[outline.is_time[features]])
    else:
        _check_branches(tree, splits, outline)
    if len(tree.levels):
        owners = np.repeat(tree.parent, np.diff(tree.level_offsets))
        require(
            (tree.levels < (outline.n_categories * outline.is_nominal)[tree.feature[owners]]).all(),
            "a split has an unknown level",
        )
        if not tree.is_binary:
            keys = np.sort(owners << 32 | tree.levels)
            require((keys[1:] != keys[:-1]).all(), "two branches of a split take the same level")


def _check_times(limits: NDArray[np.float64]) -> None:
    require(
        not ((np.abs(limits) > MAX_SECONDS) & (limits != np.inf)).any(), "a split is at an impossible time"
    )


def _check_branches(tree: Tree, splits: NDArray[np.intp], outline: Outline) -> None:
    parents, lower, upper = tree.parent[1:], tree.lower[1:], tree.upper[1:]

    def add_up(by_node: NDArray[np.bool_] | NDArray[np.float64]) -> NDArray[Any]:
        return np.bincount(parents, by_node[1:], tree.node_count)[splits]

    require((np.bincount(parents, minlength=tree.node_count) != 1).all(), "a split has one branch")
    allowed = {"missing": (1,), "stop": (0, 1), "blend": (0,)}[tree.unmatched]
    require(np.isin(add_up(tree.takes_missing), allowed).all(), "a split sends missing values astray")
    totals = add_up(tree.weighted_n_node_samples)
    require(((totals > 0) & (totals < np.inf)).all(), "a split's branches have an impossible weight")

    features, has_range = tree.feature[parents], ~np.isnan(upper)
    is_wrong = (has_range & outline.is_nominal[features]) | (~has_range & ~np.isnan(lower))
    require(not is_wrong.any(), "a split does not suit the kind of its column")
    is_time = outline.is_time[features]
    _check_times(np.append(lower[is_time], upper[is_time]))
    require(not (lower == np.inf).any(), "a branch starts at infinity")

    # A branch that takes what lies outside an interval is two ranges. Taken by upper end, none may start
    # below the end of the one before.
    is_outer = lower > upper
    owners = np.append(parents[has_range], parents[is_outer])
    starts = np.append(np.where(is_outer, np.nan, lower)[has_range], lower[is_outer])
    ends = np.append(upper[has_range], np.full(np.count_nonzero(is_outer), np.inf))
    order = np.lexsort((ends, owners))
    follows = owners[order[1:]] == owners[order[:-1]]
    require((starts[order[1:]] >= ends[order[:-1]])[follows].all(), "two branches of a split overlap")
