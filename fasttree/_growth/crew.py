"""The threads of one fit, and the memory that they may spend on histograms."""

from fasttree._data.binning import BinnedTable
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.growth.job import GROUP_SIZE, Fit
from fasttree._kernels.growth.worker import OpenNode, Worker
from fasttree._threads import count_threads, share_step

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


class Crew:
    """Workers search and divide nodes alone or, for a node that holds much of the table, together."""

    def __init__(
        self, table: BinnedTable, response: Response, limits: Limits, n_jobs: int | None, first_log: int = 0
    ) -> None:
        self.n_features = len(table.schema.types)
        stores = limits.max_features >= MIN_SHARE_TO_STORE * self.n_features
        self.fit = Fit(table, response, limits, MAX_STORED_CODES if stores else 0)
        self.n_threads = count_threads(n_jobs, self.fit.n_rows * self.n_features)
        self.workers = [
            Worker(self.fit, first_log + thread, self.n_threads) for thread in range(self.n_threads)
        ]

        size = self.fit.histogram_bytes
        if 0 < size <= HISTOGRAM_BUDGET:
            n_cells = len(table.groups) * GROUP_SIZE
            self.fit.store_histograms(max(MIN_STORED_ROWS, size // (HISTOGRAM_BYTES_PER_CELL * n_cells)))
        # Frontier nodes share no rows, so the budget holds if each pays for its histogram in rows.
        self._min_kept_rows = max(MIN_STORED_ROWS, self.fit.n_rows * size // HISTOGRAM_BUDGET)

    def is_shared(self, node: OpenNode) -> bool:
        return (
            node.n_rows * self.n_threads > self.fit.n_rows
            and node.n_rows * self.n_features >= MIN_SHARED_CELLS
        )

    def search(self, nodes: list[OpenNode], thread: int | None) -> list[OpenNode]:
        """Those of the nodes that have a split. With no thread named, all work together."""
        return self.workers[thread or 0].search(nodes, self._help if thread is None else None)

    def divide(self, nodes: list[OpenNode], thread: int | None) -> list[OpenNode]:
        """The children of each searched node in turn."""
        return self.workers[thread or 0].divide(
            nodes, self._min_kept_rows, self._help if thread is None else None
        )

    def _help(self, n_tasks: int) -> None:
        share_step(self.workers, n_tasks, self.fit.cancel)
