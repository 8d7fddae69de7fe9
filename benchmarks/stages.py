"""Where the headline fit's time goes, each stage beside its limit, and how much of it threads can share."""

import hashlib
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from fasttree import DecisionTreeClassifier
from fasttree._benchmark.fits import SampledContender, share_stages
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._threads import TaskQueue, map_tasks

N_ROWS = 1_000_000
DEPTH = 10
N_ROUNDS = 41
CACHED_WORDS = 2048


def build_probes(folder: str) -> Any:
    importer = import_module("pyximport")
    importer.install(build_dir=folder)
    return import_module("probes")


def make_tree(n_jobs: int) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(max_depth=DEPTH, max_bins=255, n_jobs=n_jobs)


def time_in_turn(*calls: Callable[[], object]) -> list[float]:
    rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(N_ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def count_visits(tree: Any) -> tuple[int, int]:
    """The rows that must be counted, given subtraction, and those that are partitioned."""
    rows, left, right = tree.n_node_samples, tree.children_left, tree.children_right
    is_split = left >= 0
    has_split_child = is_split & (is_split[left] | is_split[right])
    return rows[0] + np.minimum(rows[left], rows[right])[has_split_child].sum(), rows[is_split].sum()


def increment(probes: Any, n_cells: int) -> None:
    words = np.random.default_rng(0).integers(2**64, size=CACHED_WORDS, dtype=np.uint64)
    probes.increment(words, np.zeros(256 * words.itemsize, np.int32), n_cells // words.nbytes)


def report_stages(X: NDArray[Any], y: NDArray[Any], probes: Any) -> None:
    model = make_tree(1)
    n_counted, n_moved = count_visits(model.fit(X, y).tree_)
    rows, codes = np.arange(len(y)), np.zeros(len(y), np.uint8)
    seconds, read, increments, look_ups = time_in_turn(
        lambda: model.fit(X, y),
        X.max,
        lambda: increment(probes, n_counted * X.shape[1]),
        lambda: codes.take(rows, mode="wrap"),
    )
    limits = {"binning": read, "counting": increments, "partitioning": look_ups * n_moved / len(y)}
    sampled = SampledContender(max_depth=DEPTH, max_bins=255, n_jobs=1)
    print(f"One thread: {seconds * 1e3:.1f} ms")
    for stage, share in share_stages(sampled, X, y, N_ROUNDS).items():
        limit = (
            f", {share * seconds / limits[stage]:.1f} times {limits[stage] * 1e3:.1f} ms"
            if stage in limits
            else ""
        )
        print(f"  {stage}: {share * seconds * 1e3:.1f} ms{limit}")


def time_unshared(X: NDArray[Any], y: NDArray[Any]) -> float:
    """The seconds of a two-thread fit in which no work is on offer to the other thread."""
    drain, shared = TaskQueue.drain, []

    def timed_drain(queue: Any, n_threads: int) -> None:
        start = time.perf_counter()
        drain(queue, n_threads)
        shared.append(time.perf_counter() - start)

    with patch.object(TaskQueue, "drain", timed_drain):
        return timeit.timeit(lambda: make_tree(2).fit(X, y), number=1) - sum(shared)


def share_locked(probes: Any, call: Callable[[], object]) -> float:
    is_running = np.ones(1, np.uint8)
    with ThreadPoolExecutor(1) as sampler:
        share = sampler.submit(probes.share_locked, is_running)
        time_in_turn(call)
        is_running[0] = False
    return float(share.result())


def report_threads(X: NDArray[Any], y: NDArray[Any], probes: Any) -> None:
    one, two, alone, together = time_in_turn(
        lambda: make_tree(1).fit(X, y),
        lambda: make_tree(2).fit(X, y),
        *(partial(map_tasks, lambda _, n: increment(probes, n), [X.size] * 16, n) for n in (1, 2)),
    )
    print(f"Two threads: {two * 1e3:.1f} ms, {one / two:.2f} times as fast as one")
    print(f"  Bare increments, which share nothing: {alone / together:.2f} times")
    locked = share_locked(probes, lambda: make_tree(1).fit(X, y))
    idle = share_locked(
        probes, lambda: hashlib.sha256(X.data)
    )  # It holds no lock, so these are false alarms.
    unshared = statistics.median(time_unshared(X, y) for _ in range(N_ROUNDS))
    print(f"  Serial Python: {locked:.1%} of the work holds the interpreter lock (the floor is {idle:.1%})")
    print(f"  Serial code of any kind: {unshared / one:.1%} of the work is not shared")


def main() -> None:
    X, y = synthetic_table(N_ROWS)
    with tempfile.TemporaryDirectory() as folder:
        probes = build_probes(folder)
        report_stages(X, y, probes)
        report_threads(X, y, probes)


if __name__ == "__main__":
    main()
