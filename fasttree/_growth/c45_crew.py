"""The threads of a C4.5 fit. A vertex is opened on the way down, and closed once its children are."""

from dataclasses import dataclass

import numpy as np

from fasttree._growth.descent import descend
from fasttree._kernels.c45.builder import Builder, Limb, LinkedTree
from fasttree._kernels.growth.job import Fit
from fasttree._threads import share_step

# Subtrees are cut this fine, so that no thread is left with the last large piece.
SUBTREES_PER_THREAD = 16
# A child with fewer cells than this is finished sooner than it is handed to another thread.
MIN_TASK_CELLS = 1 << 11


@dataclass(slots=True)
class _Task:
    limb: Limb
    parent: "_Task | None"
    # Counts down as its children finish. Popping is atomic, so only one thread gets the 0 and closes it.
    countdown: list[int]

    @property
    def n_rows(self) -> int:
        return self.limb.n_rows


class C45Crew:
    """A vertex's result depends only on its rows, so it is the same whichever thread takes it."""

    def __init__(self, fit: Fit, linked: LinkedTree, n_features: int, n_threads: int) -> None:
        self._fit, self._root, self._n_threads = fit, linked.root(), n_threads
        self._builders = [Builder(linked) for _ in range(n_threads)]
        self._subtree_rows = fit.n_rows // (SUBTREES_PER_THREAD * n_threads)
        self._min_task_rows = max(MIN_TASK_CELLS // n_features, 1)

    def build(self) -> None:
        if self._n_threads == 1:
            self._builders[0].finish(self._root)
        else:
            root = _Task(self._root, None, [])
            descend(root, self._advance, self._is_shared, self._fit.cancel, self._n_threads)

    def list_winners(self) -> list[int]:
        """The features that won a split, even one that was then pruned."""
        return np.flatnonzero(np.any([builder.has_won for builder in self._builders], axis=0)).tolist()

    def _is_shared(self, task: _Task) -> bool:
        return task.n_rows * self._n_threads > self._fit.n_rows

    def _advance(self, thread: int | None, task: _Task) -> list[_Task]:
        builder = self._builders[thread or 0]
        if task.n_rows <= self._subtree_rows:
            builder.finish(task.limb)
        elif children := builder.open(task.limb, self._min_task_rows, self._help if thread is None else None):
            task.countdown = list(range(len(children)))
            return [_Task(child, task, []) for child in children]
        elif builder.close(task.limb):
            return [task]
        while task.parent is not None and task.parent.countdown.pop() == 0:
            task = task.parent
            if builder.close(task.limb):
                return [task]
        return []

    def _help(self, n_tasks: int) -> None:
        share_step(self._builders, n_tasks, self._fit.cancel)
