"""The threads that grow one tree, and the memory that they may spend on histograms."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.targets import Target
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets, encode_targets
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._kernels.grow.nodes import NodeHandle, TreeWorker
from fasttree._kernels.grow.problem import Problem
from fasttree._kernels.grow.scorer import FeatureScorer
from fasttree._threads import allocate_together, count_threads, share_step

# The most that the frontier's histograms may hold in all, and so also the largest one.
HISTOGRAM_BUDGET = 1 << 28
# Past this many bins, sorting soon beats a histogram as nodes shrink.
MAX_STORED_CODES = 4096
# A histogram repays its upkeep in a node with at least one cell of the table for this many of its bytes.
HISTOGRAM_BYTES_PER_CELL = 16
MIN_STORED_ROWS = 128
# With sampled features, counting just those beats subtraction below this share of them.
MIN_SHARE_TO_STORE = 0.4
# A node is shared out only if it is too large to wait for the other threads to find work of their own.
MIN_SHARED_CELLS = 1 << 16
# The sparse columns of small nodes take the most memory for a row, so few on a frontier keep theirs.
MAX_HOLDING_NODES = 32
# Under Newton steps a node costs little but its smaller child's rows, so it needs this many threads' rows.
NEWTON_SHARES = 1.5
# Each scorer's histogram. It holds 4,096 bins of 500 classes; past that, every search counts for itself.
MAX_SCORER_BYTES = 1 << 26
# The slower choices give the same trees: "histogram", "comparison" or "sorting" in every node, and no bounds.
SEARCH_METHOD = "cheapest"
OPENS_EVERY_BIN = False


def open_problem(
    table: BinnedTable,
    targets: Targets,
    params: GrowthParams,
    max_stored_codes: int,
    previous: Problem | None = None,
    n_jobs: int | None = 1,
) -> Problem:
    allocate = partial(allocate_together, dtype=np.uint32, n_jobs=n_jobs)
    return Problem(
        table, targets, params, max_stored_codes, SEARCH_METHOD, OPENS_EVERY_BIN, allocate, previous
    )


def open_scorer(
    table: BinnedTable, target: Target, weights: NDArray[np.float64] | None, params: GrowthParams
) -> Callable[[], FeatureScorer]:
    """What makes each thread's scorer, to look at the root without growing a tree."""
    problem = open_problem(table, encode_targets(target, weights, params), params, MAX_STORED_CODES)
    return partial(FeatureScorer, problem, CancelToken(), MAX_SCORER_BYTES)


class Grower:
    """Workers search and divide nodes alone or, for a node that holds much of the table, together."""

    def __init__(
        self,
        table: BinnedTable,
        targets: Targets,
        params: GrowthParams,
        n_jobs: int | None,
        parent_token: CancelToken | None = None,
        first_log: int = 0,
        previous: "Grower | None" = None,
    ) -> None:
        """The grower of a finished tree on the same table can hand over its workers and its memory."""
        self.n_features, self.token = table.width, CancelToken(parent_token)
        stores = params.max_features >= MIN_SHARE_TO_STORE * len(table.schema.types)
        self.problem: Problem = open_problem(
            table,
            targets,
            params,
            MAX_STORED_CODES if stores else 0,
            previous.problem if previous else None,
            n_jobs,
        )
        problem = self.problem
        self.n_threads = count_threads(n_jobs, problem.n_rows * self.n_features)
        self.workers: list[TreeWorker] = previous.workers[: self.n_threads] if previous else []
        for worker in self.workers:
            worker.restart(problem, self.token, self.n_threads)
        self.workers += [
            TreeWorker(problem, self.token, self.n_threads, first_log + i, None if i else params.stage)
            for i in range(len(self.workers), self.n_threads)
        ]

        # Threads can share only a node's dense features.
        self._shares_nodes = 2 * len(table.groups) * GROUP_SIZE >= table.width
        self._shared_rows = problem.n_rows * (1 if targets.newton is None else NEWTON_SHARES)
        if params.max_leaves is not None:
            problem.min_held_rows = problem.n_rows // MAX_HOLDING_NODES

        size = problem.histogram_bytes
        if 0 < size <= HISTOGRAM_BUDGET:
            n_cells = len(table.groups) * GROUP_SIZE
            problem.store_histograms(max(MIN_STORED_ROWS, size // (HISTOGRAM_BYTES_PER_CELL * n_cells)))
        # Frontier nodes share no rows, so the budget holds if each pays for its histogram in rows.
        self.min_kept_rows = max(MIN_STORED_ROWS, problem.n_rows * size // HISTOGRAM_BUDGET)

    def make_root(self, seed: int) -> NodeHandle:
        return NodeHandle(self.problem.n_rows, seed)

    def is_shared(self, node: NodeHandle) -> bool:
        """The root always is, since it must open the first worker's log."""
        return node.n_rows == self.problem.n_rows or (
            self._shares_nodes
            and node.n_rows * self.n_threads > self._shared_rows
            and node.n_rows * self.n_features >= MIN_SHARED_CELLS
        )

    def search(self, nodes: list[NodeHandle], thread: int | None) -> list[NodeHandle]:
        """Those of the nodes that have a split. With no thread named, all work together."""
        return self.workers[thread or 0].search(nodes, self._help if thread is None else None)

    def divide(self, nodes: list[NodeHandle], thread: int | None) -> list[NodeHandle]:
        """The children of each searched node in turn."""
        return self.workers[thread or 0].divide(
            nodes, self.min_kept_rows, self._help if thread is None else None
        )

    def _help(self, n_tasks: int) -> None:
        share_step(self.workers, n_tasks, self.token.cancel)
