"""Grow a forest's trees side by side from one binned table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.targets import Target
from fasttree._forest.forest import Forest
from fasttree._forest.honesty import Honesty, Sample, refill, set_aside
from fasttree._forest.member import (
    LOG_UNITS,
    Member,
    Statistics,
    follows_from_leaves,
    pack_member,
    pack_statistics,
)
from fasttree._forest.sampling import Sampler, balance_classes
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.grow import count_values, fill_logs, grow_tree
from fasttree._growth.grower import Grower
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import encode_targets
from fasttree._kernels.grow.packer import pack_log
from fasttree._pruning.rules import prune_to_alpha
from fasttree._threads import TaskQueue, count_threads
from fasttree._tree.tree import Tree, to_shares

# Trees that each take less than this many cells are mostly Python's work, which threads do not share.
MIN_CELLS_PER_TREE = 1 << 11

Grown: TypeAlias = tuple[Member, NDArray[np.float64]]  # A tree, and the importances of the features it tests.


@dataclass(frozen=True)
class Plan:
    """All that the trees of one fit have in common."""

    table: BinnedTable
    target: Target
    weights: NDArray[np.float64] | None  # A bootstrap takes their place.
    kept: NDArray[np.bool_] | None  # The sampler's rows that are in the table, if not all are.
    sampler: Sampler
    balances_samples: bool
    params_for: Callable[[int, float], GrowthParams]  # From the number of rows and their weight.
    ccp_alpha: float
    honesty: Honesty | None

    def weigh(self, seed: int, token: CancelToken) -> NDArray[Any] | None:
        """A tree's weights: integers if they only say how often each row was drawn."""
        if self.sampler.n_draws is None:
            return self.weights
        counts = self.sampler.count(seed, token.check)
        if self.kept is not None:
            counts = counts[self.kept]
        return balance_classes(self.target, counts) if self.balances_samples else counts

    def grow(self, seed: int, n_jobs: int, token: CancelToken, finished: list[Grower]) -> Grown:
        """`finished` is the thread's own. A tree leaves its grower there, for the next to take its memory."""
        weights, n_rows = self.weigh(seed, token), self.table.n_rows
        if self.honesty is not None:
            weights = np.ones(n_rows, np.intp) if weights is None else weights.copy()
            aside = set_aside(weights > 0, self.honesty.share, seed)
            aside_weights, weights[aside] = weights[aside], 0
        # As in scikit-learn, a fraction of the rows is of the table's, not of those that were drawn.
        n_with_weight = n_rows if self.weights is None else int(np.count_nonzero(self.weights))
        params = self.params_for(n_with_weight, n_rows if weights is None else float(weights.sum()))
        if n_jobs == 1 and self._needs_no_tree(params):
            targets, previous = (
                encode_targets(self.target, weights, params),
                finished.pop() if finished else None,
            )
            finished.append(Grower(self.table, targets, params, 1, token, previous=previous))
            return self._grow_packed(finished[0], params, seed)
        tree = grow_tree(self.table, self.target, weights, params, seed, n_jobs, token)
        if self.honesty is not None and len(aside):
            leaves = self.honesty.find_leaves(tree, self.kept)[aside]
            tree = refill(tree, Sample(leaves, self.target.values[aside], aside_weights), params)
        return make_member(seed, tree, params, self.ccp_alpha, self.honesty is not None)

    def _needs_no_tree(self, params: GrowthParams) -> bool:
        """Whether a tree is binary and is kept just as it is logged."""
        is_changed = self.honesty or self.ccp_alpha or params.max_leaves or params.lookahead
        is_padded = self.target.classes is not None and len(self.target.classes) > 1
        return follows_from_leaves(params) and not (params.has_branches or is_changed or is_padded)

    def _grow_packed(self, grower: Grower, params: GrowthParams, seed: int) -> Grown:
        worker, n_classes = grower.workers[0], count_values(self.target, params)
        fill_logs(grower, params, seed)
        n_features, has_classes = len(self.table.schema.types), self.target.classes is not None
        packed, leaves, falls = pack_log(worker.log, worker, n_features, int(n_classes.sum()), has_classes)
        member = Member(
            seed, n_classes, *packed, Statistics(*leaves, LOG_UNITS.get(params.criterion, 0.0), None)
        )
        return member, to_shares(falls)[member.predictor.features]


def make_member(
    seed: int, tree: Tree, params: GrowthParams, ccp_alpha: float, is_honest: bool = False
) -> Grown:
    if ccp_alpha > 0:
        tree = prune_to_alpha(tree, ccp_alpha)
    member = pack_member(seed, tree, pack_statistics(tree, params, is_honest))
    return member, tree.compute_feature_importances()[member.predictor.features]


def grow_forest(
    plan: Plan, seeds: Sequence[int], earlier: Forest | None, n_jobs: int | None, shows_progress: bool
) -> Forest:
    """The earlier trees, and one more for each seed."""
    n_features = len(plan.table.schema.types)
    n_cells = plan.table.n_rows * n_features
    n_threads = count_threads(n_jobs, n_cells * len(seeds)) if n_cells >= MIN_CELLS_PER_TREE else 1
    n_side_by_side = max(min(n_threads, len(seeds)), 1)
    grown: dict[int, Grown] = {}
    token, finished = CancelToken(), [list[Grower]() for _ in range(n_side_by_side)]

    with progress_bar(len(seeds), shows_progress) as show:

        def work(thread: int, index: int) -> tuple[()]:
            # Threads beyond the number of trees are dealt out among them.
            n_own = len(range(thread, n_threads, n_side_by_side))
            grown[index] = plan.grow(seeds[index], n_own, token, finished[thread])
            if thread == 0:  # Ctrl-C could leave the bar's lock held, and any other thread waiting for good.
                show(len(grown))
            return ()

        TaskQueue(work, range(len(seeds)), lambda index: index, token.cancel).drain(n_side_by_side)
        show(len(grown))
    return gather_forest(earlier, [grown[index] for index in range(len(seeds))])


def gather_forest(earlier: Forest | None, grown: Sequence[Grown]) -> Forest:
    members = [] if earlier is None else list(earlier.members)
    importances = (
        np.zeros(grown[0][0].predictor.n_features) if earlier is None else earlier.importances.copy()
    )
    for member, own in grown:
        members.append(member)
        importances[member.predictor.features] += own
    return Forest(members, importances)


@contextmanager
def progress_bar(n_trees: int, is_shown: bool) -> Iterator[Callable[[int], object]]:
    if not is_shown:
        yield lambda n_done: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=n_trees, desc="Growing", unit="tree") as bar:
        yield lambda n_done: bar.update(n_done - bar.n)
