"""Fit on a table that fits on a worker: a tree there, and a forest's trees on all workers."""

from collections.abc import Callable, Sequence
from typing import Any

from distributed import Future, as_completed

from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._estimators.training import Reading
from fasttree._forest.forest import Forest
from fasttree._forest.growth import Grown, Plan
from fasttree._forest.sampling import Sampler
from fasttree._growth.cancellation import CancelToken
from fasttree.dask._cluster import Cluster
from fasttree.dask._pieces import Piece, Terms, join_pieces

# Enough to even out the load and to lose little with a worker, few enough for the scheduler.
TASKS_PER_THREAD = 8


def read_whole(pieces: list[Piece], terms: Terms, model: BaseModel, max_bins: int | None) -> Reading:
    table, target, sample_weight = join_pieces(pieces, terms)
    return Reading(table, max_bins, target, model._weigh_and_check(sample_weight, target))


def grow_pruned(reading: Reading, model: BaseDecisionTree) -> dict[str, Any]:
    return model._grow_pruned(model._bin(reading))


def plan_forest(reading: Reading, model: BaseForest) -> Plan:
    return model._plan(model._bin(reading), model._make_sampler(reading))


def find_common_sampler(reading: Reading, model: BaseForest, earlier: Forest | None) -> Sampler | None:
    return model._find_common_sampler(model._make_sampler(reading), earlier, reading)


def study(reading: Reading, model: BaseForest, forest: Forest, plan: Plan) -> dict[str, Any]:
    return model._study(forest, plan, reading)


def spread_trees(
    cluster: Cluster, plan: Future, sampler: Future, seeds: Sequence[int], show: Callable[[int], object]
) -> tuple[list[Grown], Sampler | None]:
    """The trees, and the sampler, which comes back in the same trip."""
    threads = cluster.list_threads()
    n_tasks = min(len(seeds), TASKS_PER_THREAD * len(threads))
    futures = {}
    for task in range(n_tasks):
        own = seeds[len(seeds) * task // n_tasks : len(seeds) * (task + 1) // n_tasks]
        futures[cluster.submit(_grow_trees, plan, own, near=threads[task % len(threads)])] = len(own)
    n_done = 0
    for future in as_completed(futures, loop=cluster.client.loop):
        if future.status != "finished":
            break  # Fetching raises what went wrong, or waits for the repeat.
        n_done += futures[future]
        show(n_done)
    *batches, fetched = cluster.fetch([*futures, sampler], "trees")
    return [tree for batch in batches for tree in batch], fetched


def _grow_trees(plan: Plan, seeds: Sequence[int]) -> list[Grown]:
    return [plan.grow(seed, 1, CancelToken()) for seed in seeds]
