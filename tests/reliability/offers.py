"""The split that one column should offer in one node, found by listing every candidate.

It follows docs/algorithm.md. Where that promises a search short of the best, or the candidates are too many
to list, the answer is a range. A level is one value, bin or category of the node.
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from oracle import CLASS_CRITERIA

MOST_CANDIDATES = 4000
MOST_SUBSET_LEVELS = 10
MOST_ABSOLUTE_CELLS = 300_000
ROWS, WEIGHT, SUMS = 0, 1, slice(2, None)


class Offer(NamedTuple):
    """The range of its score, which is the gain or the gain ratio. -inf is no split."""

    least: float
    most: float
    least_gain: float = -np.inf
    n_branches: frozenset | None = None


NOTHING = Offer(-np.inf, -np.inf)
ANYTHING = Offer(-np.inf, np.inf)


class Node:
    """A node's targets. It scores candidates from their sums[candidate, branch, rows | weight | outputs]."""

    def __init__(self, y, w, criterion, min_rows, min_weight):
        self.y, self.w, self.criterion = y.reshape(len(y), -1), w, criterion
        self.min_rows, self.min_weight = min_rows, min_weight
        if criterion in CLASS_CRITERIA:
            outputs = np.hstack([output[:, None] == np.unique(output) for output in self.y.T])
        elif criterion == "poisson":
            outputs = self.y[:, self.y.any(axis=0)]
        else:
            outputs = self.y - self.y[0]
        self.cells = np.column_stack([np.ones(len(y)), w, outputs * w[:, None]])
        self.total = self.cells.sum(axis=0)
        self.means = self.total[SUMS] / self.total[WEIGHT]
        self.is_one_number = self.y.shape[1] == 1 and outputs.shape[1] <= 2

    def add_up(self, levels, n_levels):
        return np.column_stack([np.bincount(levels, cell, n_levels) for cell in self.cells.T])

    def is_legal(self, sums):
        is_legal = (sums[..., ROWS] >= self.min_rows) & (sums[..., WEIGHT] >= self.min_weight)
        return is_legal & (sums[..., SUMS] > 0).all(axis=-1) if self.criterion == "poisson" else is_legal

    def gain_of_branches(self, sums, criterion=None):
        criterion, weight = criterion or self.criterion, np.maximum(sums[..., WEIGHT, None], 1e-300)
        found, expected = sums[..., SUMS], weight * self.means
        if criterion in ("gini", "squared_error"):
            terms = (found - expected) ** 2 / weight
        else:
            terms = found * np.log(np.where(found > 0, found / expected, 1))
        return (
            terms.sum(axis=-1) / self.y.shape[1] / (1 if criterion not in CLASS_CRITERIA[1:] else np.log(2))
        )

    def score(self, sums):
        """The legal candidates' scores and gains."""
        sums = sums[self.is_legal(sums).all(axis=1)]
        gains = self.gain_of_branches(sums).sum(axis=1)
        if self.criterion != "gain_ratio":
            return gains, gains
        weights = sums[..., WEIGHT]
        return gains / (weights * np.log2(self.total[WEIGHT] / weights)).sum(axis=1), gains

    def absolute_costs(self, sides):
        """Weighted distances from the median, for each row of the boolean matrix `sides`."""
        costs = 0
        for y in self.y.T:
            order = y.argsort()
            y, weights = y[order], sides[:, order] * self.w[order]
            below = weights.cumsum(axis=1)
            medians = y[(below >= below[:, -1:] / 2).argmax(axis=1)]
            costs += (weights * np.abs(y - medians[:, None])).sum(axis=1)
        return costs / self.y.shape[1]

    def score_absolute(self, sides):
        sums = np.stack([sides @ self.cells, ~sides @ self.cells], axis=1)
        sides = sides[self.is_legal(sums).all(axis=1)]
        whole = self.absolute_costs(np.ones((1, len(self.y)), bool))
        gains = whole - self.absolute_costs(sides) - self.absolute_costs(~sides)
        return gains, gains


class Column:
    """One column in one node. `codes` ascend with its values, and are NaN where those are missing."""

    def __init__(self, node, codes, slack):
        self.node, self.slack = node, slack
        self.codes, self.levels = np.unique(codes, return_inverse=True)
        self.n_levels, self.has_missing = len(self.codes), bool(np.isnan(self.codes[-1]))
        self.n_known = self.n_levels - self.has_missing
        self.sums = node.add_up(self.levels, self.n_levels)

    def best_of(self, scores, gains):
        if not len(scores):
            return NOTHING
        return Offer(scores.max(), scores.max(), gains[scores >= scores.max() - self.slack].min())

    def best_side(self, members):
        """Among two-way splits, given as members[candidate, level]."""
        if self.node.criterion != "absolute_error":
            return self.best_of(*self.node.score(np.stack([members @ self.sums, ~members @ self.sums], 1)))
        step = -(-len(members) * len(self.levels) // MOST_ABSOLUTE_CELLS)
        offer = self.best_of(*self.node.score_absolute(members[::step, self.levels]))
        return offer if step == 1 else at_least(offer)

    def band_sums(self, edges):
        """sums[candidate, band] between edges[candidate, edge], which count the levels before them."""
        before = np.vstack([0 * self.sums[0], self.sums[: self.n_known]]).cumsum(axis=0, dtype=np.longdouble)
        return np.diff(before[edges], axis=1).astype(float)

    def place_missing(self, sums):
        """The candidates with the missing values in each branch in turn."""
        if not self.has_missing:
            return sums
        return np.concatenate([sums + own[:, None] * self.sums[-1] for own in np.eye(sums.shape[1])])

    def bands(self, n_branches):
        sums = self.place_missing(self.band_sums(list_edges(self.n_known, n_branches)))
        if not self.has_missing:
            return sums
        known = self.band_sums(list_edges(self.n_known, n_branches - 1))
        apart = np.concatenate([known, np.broadcast_to(self.sums[-1], known[:, :1].shape)], axis=1)
        return np.concatenate([sums, apart])

    def with_missing(self, members):
        return np.vstack([members, members | np.isnan(self.codes)]) if self.has_missing else members

    def threshold(self):
        if self.node.criterion != "absolute_error":
            return self.best_of(*self.node.score(self.bands(2)))
        step = -(-self.n_known * len(self.levels) // MOST_ABSOLUTE_CELLS)
        lasts = np.arange(step // 2, self.n_known, step)[:, None]
        offer = self.best_side(self.with_missing(np.arange(self.n_levels) <= lasts))
        return offer if step == 1 else at_least(offer)

    def interval(self):
        if math.comb(self.n_known, 2) > MOST_CANDIDATES:
            return at_least(self.threshold())
        low, high = np.triu_indices(self.n_known + 1, 1)
        sums = self.band_sums(np.column_stack([0 * low, low, high, 0 * low + self.n_known]))
        return self.best_of(
            *self.node.score(self.place_missing(np.stack([sums[:, 1], sums[:, ::2].sum(1)], 1)))
        )

    def one_vs_rest(self):
        return self.best_side(self.with_missing(np.eye(self.n_levels, dtype=bool)))

    def subset(self):
        node = self.node
        if node.criterion == "absolute_error":
            return self.subset_by_median()
        if self.n_levels <= MOST_SUBSET_LEVELS:
            members = np.arange(1, 2 ** (self.n_levels - 1))[:, None] >> np.arange(self.n_levels) & 1
            return self.best_side(members.astype(bool))
        single = self.best_side(np.eye(self.n_levels, dtype=bool))
        if not node.is_one_number or node.min_rows > 1 or node.min_weight:
            return at_least(single)
        cuts = self.best_side(cuts_by(self.sums[:, -1] / self.sums[:, WEIGHT]))
        is_unlimited = node.criterion != "poisson" or self.sums[:, -1].all()
        return cuts if is_unlimited else at_least(single)

    def subset_by_median(self):
        """The order is known only if no two levels could have the same median."""
        y, w = self.node.y[:, 0], self.node.w
        ends = np.empty((self.n_levels, 2))
        for level in range(self.n_levels):
            rows = np.flatnonzero(self.levels == level)
            rows = rows[y[rows].argsort()]
            below = w[rows].cumsum()
            ends[level] = y[rows[below.searchsorted(below[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))]]
        ordered = ends[ends[:, 0].argsort()]
        if self.n_levels > 2 and (ordered[1:, 0] <= ordered[:-1, 1]).any():
            return ANYTHING
        offer = self.best_side(cuts_by(ends[:, 0]))
        return offer if self.node.y.shape[1] == 1 else at_least(offer)

    def each_level(self):
        return self.add_levels([], self.sums)

    def equal_width(self, lowest, highest, n_parts, ends=None):
        """From the range of each known level. A level on a cut, to within rounding, could go either way."""
        low, high = ends or (lowest[0], highest[-1])
        width = high - low
        places = (lowest / 2 + highest / 2 - low) / (width or 1) * n_parts
        rounding = 1e-14 * n_parts * max(abs(low), abs(high)) / (width or 1)
        is_doubtful = (abs(places - places.round()) <= rounding) & (places > 0.5) & (places < n_parts - 0.5)
        is_whole = (lowest % 1 == 0) & (highest == lowest) & (max(-low, high) < 2**53)  # These are exact.
        if (is_doubtful & ~is_whole).any():
            return ANYTHING
        parts = np.clip(np.ceil(places - rounding), 1, n_parts)
        branches, waiting = [], 0
        for part in np.unique(parts):
            waiting = waiting + self.sums[: self.n_known][parts == part].sum(axis=0)
            if self.node.is_legal(waiting):
                branches, waiting = [*branches, waiting], 0
        if not branches:
            return NOTHING
        branches[-1] = branches[-1] + waiting
        return self.add_levels(branches, self.sums[self.n_known :])

    def add_levels(self, branches, levels):
        """A branch for each. Those that are too small share one, or else join where they gain the most."""
        node, is_legal = self.node, self.node.is_legal(levels)
        sums, pool = np.array([*branches, *levels[is_legal]]), levels[~is_legal].sum(axis=0)
        if len(sums) and node.is_legal(pool):
            sums, pool = np.vstack([sums, pool]), 0 * pool
        if len(sums) < 2:
            return NOTHING
        rises = node.gain_of_branches(sums + pool) - node.gain_of_branches(sums)
        hosts = np.flatnonzero(rises >= rises.max() - 1e-10 * node.total[WEIGHT]) if pool[ROWS] else [0]
        scores, gains = node.score(sums + np.eye(len(sums))[hosts, :, None] * pool)
        return Offer(scores.min(), scores.max(), gains.min(), frozenset([len(sums)]))

    def multiway(self, max_branches, cost, is_merged, unit):
        """Of the plans that gain the most for their number of branches, those with the most support."""
        node, n_rows = self.node, int(self.node.total[unit])
        counts = range(2, min(max(min(max_branches, n_rows // 2), 2), self.n_levels) + 1)
        if (
            sum(math.comb(self.n_known - 1, count - 1) for count in counts) > MOST_CANDIDATES
            or self.n_known > 256
        ):
            return ANYTHING
        plans = []
        for count in counts:
            sums = self.bands(count)
            sums = sums[node.is_legal(sums).all(axis=1)]
            scores, gains = node.score(sums)
            if len(gains):
                best = gains >= gains.max() - 1e-9 * cost
                supports = self.support(sums[best], gains[best], cost, n_rows)
                plans.append((count, scores[best], gains[best], supports))
        if not plans:
            return NOTHING
        is_open = is_merged or (node.criterion in CLASS_CRITERIA and node.y.shape[1] > 1)
        floor = -np.inf if is_open else max(supports.min() for *_, supports in plans) - 1e-5 * n_rows
        chosen = [
            (count, score, gain)
            for count, *figures in plans
            for score, gain, support in zip(*figures, strict=True)
            if support >= floor
        ]
        counts, scores, gains = zip(*chosen, strict=True)
        return Offer(min(scores), max(scores), min(gains), frozenset(counts))

    def support(self, sums, gains, cost, n_rows):
        node, n_branches = self.node, sums.shape[1]
        if node.criterion in CLASS_CRITERIA:
            shares = sums[..., SUMS] / sums[..., WEIGHT, None]
            nats = -(sums[..., SUMS] * np.log(np.where(shares > 0, shares, 1))).sum(axis=(1, 2))
            is_pure = (np.count_nonzero(shares, axis=2) == 1).all(axis=1)
            likelihood, n_free = (
                np.where(is_pure, 1e9, -n_rows * nats / node.total[WEIGHT]),
                shares.shape[2] - 1,
            )
        else:
            n_free = node.y.shape[1]
            likelihood = -n_rows * n_free / 2 * np.log(np.maximum(1 - gains / cost, 2.0**-36))
        return likelihood - n_branches * (1 + n_free / 2) * np.log(n_rows)


def at_least(offer):
    return Offer(offer.least, np.inf)


def cuts_by(keys):
    return keys.argsort().argsort() <= np.arange(len(keys) - 1)[:, None]


@cache
def list_cuts(n_levels, n_bands):
    cuts = itertools.combinations(range(1, n_levels), n_bands - 1)
    return np.array([(0, *own, n_levels) for own in cuts], int).reshape(-1, n_bands + 1)


def list_edges(n_levels, n_bands):
    if n_bands != 2:
        return list_cuts(n_levels, n_bands)
    cuts = np.arange(1, n_levels)
    return np.column_stack([0 * cuts, cuts, 0 * cuts + n_levels])
