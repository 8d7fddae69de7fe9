"""Hold a fitted tree against brute force. It shares no code with the engine, and takes only its bins."""

import math
from collections import Counter

import numpy as np
import pytest
from oracle import children_taken, costs, entropy_of_sizes
from reliability.offers import ANYTHING, NOTHING, ROWS, WEIGHT, Column, Node, at_least

# Brute force visits nodes in a random order, depth first, until it has spent this many. Visiting a column
# costs one, and one more for each ROWS_PER_VISIT rows. Most small trees are so checked in full.
VISITS = 120
ROWS_PER_VISIT = 2500
# Shares of a node's impurity: below the first, a gain is as good as the best; below the second, the same.
SLACK = 1e-9
TIE = 1e-15


def chooses_by_bins(forest):
    """Whether the edges of 255 bins choose each split's column, and its threshold may then cut a bin."""
    is_auto = forest is not None and forest.max_bins == "auto"
    return is_auto and forest.numeric_split == "threshold" and forest.criterion != "absolute_error"


class Referee:
    """X holds level numbers for categories, and `codes` bin numbers. Rows of weight 0 are already dropped."""

    def __init__(self, model, X, codes, y, w, bin_ranges, n_drawn=None, forest=None):
        """If the rows are a bootstrap from `n_drawn` rows, w says how often each was drawn."""
        self.model, self.tree, self.criterion = model, model.tree_, model.criterion
        self.X, self.codes, self.y, self.w, self.bin_ranges = X, codes, y, w, bin_ranges
        self.min_rows, self.min_split = (
            size if isinstance(size, int) else math.ceil(size * (n_drawn or len(y)))
            for size in (model.min_samples_leaf, model.min_samples_split)
        )
        self.min_weight = model.min_weight_fraction_leaf * w.sum()
        self.min_gain = model.min_impurity_decrease * w.sum()
        is_bootstrap = n_drawn is not None
        # A row counts as often as it was drawn, unless a limit on rows is in force.
        self.unit = WEIGHT if is_bootstrap and self.min_rows == 1 and self.min_split <= 2 else ROWS
        self.is_sampled = model.max_features_ < X.shape[1]
        self.shuffles_ties, self.opens_bins = forest is not None, chooses_by_bins(forest)
        self.counts = Counter()

    def check_totals(self, ends):
        """Every node, given the leaf of each row: rows, weight, limits on leaves, and the mean prediction."""
        tree, n_nodes = self.tree, self.tree.node_count
        cells = Node(self.y, self.w, "poisson", 1, 0).cells[:, :2]
        if self.criterion != "absolute_error":
            values = tree.value.reshape(n_nodes, -1)[:, :: tree.value.shape[2]]  # The first class of each.
            y = self.y.reshape(len(self.y), -1)
            if hasattr(self.model, "classes_"):
                y = y == [own[0] for own in self.list_classes()]
            cells = np.column_stack([cells, y * self.w[:, None], np.abs(y) * self.w[:, None]])
        sums = np.column_stack([np.bincount(ends, cell, n_nodes) for cell in cells.T])
        depths = tree.compute_node_depths()
        for level in np.split(depths.argsort(), np.bincount(depths).cumsum()[1:-1])[:0:-1]:
            np.add.at(sums, tree.parent[level], sums[level])
        assert (tree.children_left[ends] < 0).all()
        assert (tree.n_node_samples == sums[:, 0]).all()
        assert (abs(tree.weighted_n_node_samples - sums[:, 1]) <= 1e-12 * sums[:, 1]).all()
        assert (sums[1:, 0] >= self.min_rows).all() and (sums[1:, 1] >= self.min_weight).all()
        assert tree.max_depth == depths.max() - 1 <= (self.model.max_depth or n_nodes)
        if self.criterion != "absolute_error":
            means = np.hsplit(sums[:, 2:] / sums[:, 1:2], 2)[0]
            assert (abs(values - means) <= 1e-12 * np.abs(y).max(axis=0)).all()

    def list_classes(self):
        return [self.model.classes_] if self.model.n_outputs_ == 1 else self.model.classes_

    def check_nodes(self, ends, rng):
        tree, stack, spent = self.tree, [(0, 0, np.arange(len(self.y)))], 0
        while stack and spent < VISITS:
            node, depth, rows = stack.pop()
            n_visits = self.check_node(node, depth, rows)
            spent += n_visits * (1 + len(rows) / ROWS_PER_VISIT) * min(1, 0.3 + depth / 10)
            if children := tree.children(node):
                taken = children_taken(tree, node, self.X[rows, tree.feature[node]])
                assert set(np.unique(taken).tolist()) == set(children)
                stack += [(child, depth + 1, rows[taken == child]) for child in rng.permutation(children)]
            else:
                assert (ends[rows] == node).all()
        self.counts["trees in full"] += not stack

    def check_node(self, node, depth, rows):
        """Return the number of columns that were searched."""
        y, w, tree = self.y[rows], self.w[rows], self.tree
        target = Node(y, w, self.criterion, self.min_rows, self.min_weight)
        cost = self.costs(target, np.zeros(len(rows), int))
        # Logarithms are good to a share of the weight, or of Poisson's sum, however pure the node is.
        rounding = 1e-13 * (0 if "error" in self.criterion else target.total[2:].sum())
        slack = SLACK * cost + rounding
        self.check_impurity(node, cost / w.sum(), slack / w.sum() + 1e-24 * np.max(y**2.0))
        self.check_value(node, target)
        self.counts["nodes"] += 1
        is_leaf = tree.children_left[node] < 0
        if depth == self.model.max_depth or len(rows) < self.min_split or (y == y[0]).all():
            assert is_leaf
            return 0.3

        # No branch's split information is below that of the lightest row.
        unit = 1 / entropy_of_sizes(np.array([w.min(), w.sum() - w.min()]))
        score_slack = SLACK + rounding * unit if self.criterion == "gain_ratio" else slack
        columns = [Column(target, self.codes[rows, j], score_slack) for j in range(self.X.shape[1])]
        offers = [self.find_offer(j, column, cost) for j, column in enumerate(columns)]
        if is_leaf:
            self.check_leaf(columns, offers, slack, score_slack)
        else:
            score = self.check_split(node, rows, target, cost, slack)
            self.check_choice(node, score, offers, score_slack, cost)
        return len(columns)

    def costs(self, target, partition):
        """The branches' impurities times their weights, summed, straight from the definitions."""
        if self.criterion == "absolute_error":
            return target.absolute_costs(partition == np.unique(partition)[:, None]).sum()
        sides = (partition == branch for branch in np.unique(partition))
        return sum(costs(own[own][None], target.y[own], target.w[own], self.criterion)[0] for own in sides)

    def check_impurity(self, node, expected, slack):
        if self.shuffles_ties and self.criterion == "squared_error":  # A forest's follow from rounded means.
            slack += 1e-15 * math.sqrt(expected) * np.abs(self.y).max()
        assert abs(self.tree.impurity[node] - expected) <= slack

    def check_value(self, node, target):
        w = target.w
        for output, y in enumerate(target.y.T):
            value = self.tree.value[node, output]
            if hasattr(self.model, "classes_"):
                classes = self.list_classes()[output]
                shares = np.bincount(classes.searchsorted(y), w, len(value)) / w.sum()
                assert (abs(value - shares) <= 1e-12 * shares + 1e-15).all()
            elif self.criterion == "absolute_error":
                order = y.argsort()
                halves = w.sum() * np.array([0.5 - 1e-13, 0.5 + 1e-13])
                median = y[order[w[order].cumsum().searchsorted(halves)]].mean()
                assert abs(value[0] - median) <= 1e-13 * np.abs(y).max()
            else:
                assert abs(value[0] - w @ y / w.sum()) <= 1e-13 * np.abs(y).max()

    def find_offer(self, feature, column, cost):
        model = self.model
        if column.n_levels == 1:
            return ANYTHING if self.opens_bins else NOTHING
        if feature in model.categorical_features:
            shapes = {
                "subset": column.subset,
                "one_vs_rest": column.one_vs_rest,
                "multiway": column.each_level,
            }
            if getattr(model, "category_penalty", 0):
                n_rows = len(column.levels)
                if len(model.categories_[feature]) > 8 and 2 * column.n_levels > n_rows:
                    return ANYTHING
                if column.n_levels > 3 and model.categorical_split != "one_vs_rest":
                    return at_least(column.threshold()) if model.categorical_split == "subset" else ANYTHING
            return shapes[model.categorical_split]()
        if self.opens_bins:
            return column.threshold()._replace(most=np.inf, least_gain=-np.inf)
        if model.numeric_split in ("threshold", "interval"):
            return column.threshold() if model.numeric_split == "threshold" else column.interval()
        lowest, highest = self.bin_ranges[feature][:, column.codes[: column.n_known].astype(int)]
        if model.numeric_split == "equal_width":
            return column.equal_width(lowest, highest, model.max_branches)
        return column.multiway(model.max_branches, cost, (lowest < highest).any(), self.unit)

    def check_leaf(self, columns, offers, slack, score_slack):
        """No column has a legal split, or the one that wins gains too little."""
        best = max(offer.least for offer in offers)
        if best == -np.inf:
            return
        if self.model.splitter == "random":
            assert self.min_rows > 1 or self.min_weight or self.min_gain or self.criterion == "poisson"
            return
        floor = -np.inf if self.is_sampled else best - score_slack
        rivals = [
            o for o, column in zip(offers, columns, strict=True) if column.n_levels > 1 and o.most >= floor
        ]
        is_short = self.min_gain and any(offer.least_gain < self.min_gain + slack for offer in rivals)
        assert is_short or (self.is_sampled and any(offer.least == -np.inf for offer in rivals))

    def check_split(self, node, rows, target, cost, slack):
        """It is legal, keeps bins whole, cuts midway and sends missing values as told. Return its score."""
        tree, feature, children = self.tree, self.tree.feature[node], self.tree.children(node)
        x, codes = self.X[rows, feature], self.codes[rows, feature]
        partition = np.searchsorted(children, children_taken(tree, node, x))
        sums = target.add_up(partition, len(children))
        assert target.is_legal(sums).all()
        known = ~np.isnan(x)
        n_pieces = len(np.unique(codes[known] * len(children) + partition[known]))
        assert n_pieces <= len(np.unique(codes[known])) + self.opens_bins
        if known.all():
            assert children_taken(tree, node, np.array([np.nan]))[0] == self.end_of_missing(node, sums)
        is_numeric = feature not in self.model.categorical_features
        is_midway = self.model.splitter == "best" and self.model.numeric_split != "equal_width"
        if is_numeric and is_midway and not self.opens_bins:
            self.check_cuts(node, np.unique(codes[known]).astype(int))
        gain = cost - self.costs(target, partition)
        assert gain >= self.min_gain - slack
        return gain / entropy_of_sizes(sums[:, 1]) if self.criterion == "gain_ratio" else gain

    def end_of_missing(self, node, sums):
        """Where they go at a split that saw none."""
        return self.tree.children(node)[::-1][sums[::-1, self.unit].argmax()]

    def check_cuts(self, node, bins):
        tree = self.tree
        lowest, highest = self.bin_ranges[tree.feature[node]][:, bins]
        cuts = tree.threshold[[node]] if tree.branches is None else tree.branches.upper[tree.children(node)]
        for cut in cuts[np.isfinite(cuts)]:
            low, high = highest[highest <= cut].max(), lowest[lowest > cut].min()
            if np.isfinite([low, high]).all():
                assert abs(cut - (low / 2 + high / 2)) <= 1e-15 * max(high, -low)

    def check_choice(self, node, score, offers, slack, cost):
        """The split is its column's offer, no column offers more, and no earlier one as much."""
        feature = self.tree.feature[node]
        own = offers[feature]
        self.counts["splits"] += 1
        if self.model.splitter == "random":
            return
        assert own.least - slack <= score <= own.most + slack
        assert own.n_branches is None or len(self.tree.children(node)) in own.n_branches
        if self.is_sampled:
            return
        assert score >= max(offer.least for offer in offers) - slack
        self.counts["splits proved best"] += bool(score >= max(offer.most for offer in offers) - slack)
        if self.shuffles_ties:
            return
        tie = TIE * (1 if self.criterion == "gain_ratio" else cost)
        assert all(offer.least < own.most - tie for offer in offers[:feature]) or own.least < own.most


class ID3Referee(Referee):
    """Equal widths are of the whole table's range, and a value that a split did not see stops there."""

    def find_offer(self, feature, column, cost):
        if column.n_levels == 1 or feature in self.model.categorical_features:
            return super().find_offer(feature, column, cost)
        ranges = self.bin_ranges[feature]
        lowest, highest = ranges[:, column.codes[: column.n_known].astype(int)]
        return column.equal_width(lowest, highest, self.model.max_branches, (ranges[0, 0], ranges[1, -1]))

    def end_of_missing(self, node, sums):
        return node

    def check_node(self, node, depth, rows):
        self.min_gain = max(
            self.model.min_impurity_decrease * self.w.sum(), self.model.min_gain * self.w[rows].sum()
        )
        return super().check_node(node, depth, rows)


class LookaheadReferee(Referee):
    """Any legal split may be the one that pays later, and any node may be left a leaf."""

    def find_offer(self, feature, column, cost):
        return ANYTHING


class SquaresReferee(Referee):
    """For squared error as a caller's criterion, under which an impurity is what the splits below gained."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.criterion = "squared_error"

    def check_impurity(self, node, expected, slack):
        assert -slack <= self.tree.impurity[node] <= expected + slack


def assert_best_first(limited, full, max_leaves):
    """`limited` has the splits of `full` that gain the most, among those that fit in the leaves left."""
    cost = full.impurity * full.weighted_n_node_samples
    gains = cost - np.bincount(full.parent[1:], cost[1:], full.node_count)
    frontier, n_left, n_seen = [(0, 0)], max_leaves - 1, 1
    while frontier := [
        (a, b) for a, b in frontier if len(limited.children(a)) or 0 < len(full.children(b)) <= n_left + 1
    ]:
        best = max(gains[b] - SLACK * cost[b] for _, b in frontier)
        due = [
            (a, b) for a, b in sorted(frontier) if gains[b] + SLACK * cost[b] >= best and limited.children(a)
        ]
        assert due
        a, b = due[0]
        children = list(zip(limited.children(a), full.children(b), strict=True))
        assert limited.feature[a] == full.feature[b]
        assert limited.threshold[a] == pytest.approx(full.threshold[b], rel=0, abs=0, nan_ok=True)
        for own, other in children:
            assert limited.n_node_samples[own] == full.n_node_samples[other]
            assert (limited.value[own] == full.value[other]).all()
        frontier.remove((a, b))
        frontier += children
        n_left, n_seen = n_left - len(children) + 1, n_seen + len(children)
    assert n_left >= 0 and n_seen == limited.node_count
