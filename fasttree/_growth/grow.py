"""From a binned table and a target to a Tree."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.schema import Schema
from fasttree._data.targets import Target
from fasttree._growth.best_first import grow_best_first
from fasttree._growth.crew import Crew
from fasttree._growth.depth_first import grow_depth_first
from fasttree._growth.limits import Limits
from fasttree._growth.response import to_response
from fasttree._kernels.base.pulse import Cancelled
from fasttree._kernels.growth.job import Fit
from fasttree._kernels.growth.records import Log
from fasttree._kernels.growth.worker import root_of
from fasttree._tree.assembly import read_logs
from fasttree._tree.tree import Tree, Unmatched


class Brake:
    """Stops the trees that are growing, and any that start later. Only the main thread sees Ctrl-C."""

    def __init__(self) -> None:
        self._fits: set[Fit] = set()
        self._is_pulled = False

    def pull(self) -> None:
        self._is_pulled = True
        for fit in self._fits.copy():
            fit.cancel()

    def check(self) -> None:
        if self._is_pulled:
            raise Cancelled

    @contextmanager
    def holding(self, fit: Fit) -> Iterator[None]:
        self._fits.add(fit)
        try:
            self.check()
            yield
        finally:
            self._fits.discard(fit)


def grow_tree(
    table: BinnedTable,
    target: Target,
    weights: NDArray[Any] | None,
    limits: Limits,
    seed: int,
    n_jobs: int | None,
    brake: Brake | None = None,
) -> Tree:
    """Rows of weight 0 are left out. Integer weights say how often each row was drawn."""
    response = to_response(target, weights, limits)
    crew = Crew(table, response, limits, n_jobs)
    undone: list[int] = []
    with nullcontext() if brake is None else brake.holding(crew.fit):
        if limits.max_leaves is None:
            grow_depth_first(crew, root_of(crew.fit, seed))
        else:
            undone = grow_best_first(crew, root_of(crew.fit, seed), limits.max_leaves)
    logs = [worker.log for worker in crew.workers]
    del crew  # Frees the row lists and scratch space before the tree's arrays are made.
    return assemble_tree(logs, undone, table.schema, target, limits)


def assemble_tree(logs: list[Log], undone: list[int], schema: Schema, target: Target, limits: Limits) -> Tree:
    sizes = [1] * target.values.shape[1] if target.classes is None else list(map(len, target.classes))
    unmatched: Unmatched = "stop" if limits.stops_unmatched else "missing"
    return read_logs(logs, undone, schema, np.array(sizes, np.intp), not limits.has_branches, unmatched)
