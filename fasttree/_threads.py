"""Run kernels on a shared pool of Python threads. Unlike OpenMP's, it survives a fork.

Ctrl-C can strike between any two lines of Python, and so can leave a Condition, an Event or a
ThreadPoolExecutor locked for good. Only the locks and queues that are written in C are safe to use here.
"""

import heapq
import itertools
import math
import os
import time
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from queue import SimpleQueue
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fasttree._cgroups import read_cpu_quota

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_THREADS = 256
# Waking a thread takes about as long as binning this many cells.
MIN_CELLS_PER_THREAD = 1 << 15
HUGE_PAGE = 1 << 21
# After a failure, how often the caller looks whether the other threads have stopped.
STOP_POLL_SECONDS = 0.001
_N_CORES = os.cpu_count() or 1


class _Pool:
    def __init__(self) -> None:
        self.forget_threads()

    def forget_threads(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._n_threads = 0

    def offer(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Run the jobs as threads come free. The pool grows to fit one caller, or all cores for several."""
        for job in jobs:
            if self._n_threads < max(len(jobs), _within_quota(_N_CORES)):
                with suppress(RuntimeError):  # No thread can start: memory is short, or Python is exiting.
                    start_new_thread(self._run_jobs, ())
                    self._n_threads += 1
            if self._n_threads:
                self._jobs.put(job)

    def _run_jobs(self) -> None:
        while True:
            self._jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.forget_threads)


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a nonzero integer, got {n_jobs!r}.")


def count_threads(n_jobs: int | None, n_cells: int) -> int:
    """The threads to use on a job of this size. As in joblib, -1 is every core and -2 all but one."""
    useful = min(n_cells // MIN_CELLS_PER_THREAD, MAX_THREADS)
    if useful <= 1:
        return 1
    n_cores = _within_quota(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _N_CORES)
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_jobs = min(n_cores, int(cap) or n_cores) if cap.isdecimal() else n_cores
    return max(1, min(int(n_jobs if n_jobs > 0 else n_cores + 1 + n_jobs), useful))


def _within_quota(n_cores: int) -> int:
    """A container sees all of its host's cores, and is paused once it has used its share of their time."""
    return math.ceil(min(n_cores, read_cpu_quota()))


def map_tasks(work: Callable[[int, Task], Result], tasks: Sequence[Task], n_threads: int) -> list[Result]:
    """`work(thread, task)` for each task. Thread numbers are below `n_threads`, and the caller's is 0."""
    if n_threads == 1 or len(tasks) == 1:
        return [work(0, task) for task in tasks]
    results: dict[int, Result] = {}

    def run(thread: int, index: int) -> tuple[()]:
        results[index] = work(thread, tasks[index])
        return ()

    TaskQueue(run, range(len(tasks)), priority=lambda index: index).drain(min(n_threads, len(tasks)))
    return [results[index] for index in range(len(tasks))]


def allocate_together(size: int, dtype: DTypeLike, n_jobs: int | None) -> NDArray[Any]:
    """An array for one thread to fill. All of them touch it first, since its fresh pages cost the most."""
    array = np.empty(size, dtype)
    if (n_threads := count_threads(n_jobs, array.nbytes // HUGE_PAGE * MIN_CELLS_PER_THREAD)) > 1:
        map_tasks(lambda _, part: part.fill(0), np.array_split(array, n_threads), n_threads)
    return array


class shared_property(Generic[Result]):
    """A cached property. Threads that race for it all get the first value, which a kernel may be reading."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return cast(Result, self)
        return cast(Result, vars(instance).setdefault(self._compute.__name__, self._compute(instance)))


def share_step(helpers: Sequence[Any], n_tasks: int, cancel: Callable[[], None]) -> None:
    """Run the tasks of the step that the first helper is on, each on its own thread's helper."""

    def work(thread: int, task: int) -> tuple[()]:
        helpers[thread].help(helpers[0], task, n_tasks)
        return ()

    TaskQueue(work, range(n_tasks), lambda task: task, cancel).drain(min(n_tasks, len(helpers)))


class TaskQueue(Generic[Task]):
    """Tasks that may give rise to more tasks, taken lowest `priority` first.

    The caller works too, so progress never depends on a free thread in the pool. After an error or Ctrl-C,
    `drain` calls `cancel` and waits for the running tasks, which may be using the caller's memory.
    """

    def __init__(
        self,
        work: Callable[[int, Task], Iterable[Task]],
        tasks: Iterable[Task],
        priority: Callable[[Task], int],
        cancel: Callable[[], None] = lambda: None,
    ) -> None:
        self._work, self._priority, self._cancel = work, priority, cancel
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, Task]] = []
        self._busy: set[int] = set()
        self._has_failed = False
        self._error: BaseException | None = None  # The first.
        self._sleepers: list[SimpleQueue[None]] = []
        self._lock = allocate_lock()
        self._add(tasks)

    def drain(self, n_threads: int) -> None:
        try:
            _pool.offer([partial(self._serve, thread) for thread in range(1, n_threads)])
            self._serve(0)
        except BaseException as error:
            self._fail(0, error)
        while self._busy:
            with suppress(KeyboardInterrupt):
                time.sleep(STOP_POLL_SECONDS)
        # An error's traceback holds this queue, and so does a thread that has yet to come and find it empty.
        # Neither may keep the work's memory from a caller who has just run out of it.
        self._waiting.clear()
        self._work, self._cancel = lambda thread, task: (), lambda: None
        try:
            if self._error is not None:
                raise self._error
        finally:
            self._error = None

    def _add(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            heapq.heappush(self._waiting, (self._priority(task), next(self._arrivals), task))

    def _serve(self, thread: int) -> None:
        alarm: SimpleQueue[None] = SimpleQueue()
        try:
            while True:
                with self._lock:
                    if self._has_failed or not (self._waiting or self._busy):
                        return
                    if self._waiting:
                        task = heapq.heappop(self._waiting)[2]
                        self._busy.add(thread)
                    else:
                        self._sleepers.append(alarm)
                if thread in self._busy:
                    self._finish(thread, self._work(thread, task))
                else:
                    alarm.get()
        except BaseException as error:
            self._fail(thread, error)

    def _finish(self, thread: int, new_tasks: Iterable[Task]) -> None:
        with self._lock:
            self._add(new_tasks)
            self._busy.discard(thread)
            for alarm in self._sleepers:
                alarm.put(None)
            self._sleepers.clear()

    def _fail(self, thread: int, error: BaseException) -> None:
        if not self._has_failed:
            self._error, self._has_failed = error, True
        self._finish(thread, ())
        self._cancel()
