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
from fasttree._growth.grow import Brake
from fasttree.dask._cluster import Cluster
from fasttree.dask._pieces import Piece, Terms, join_pieces

# Enough to even out the load and to lose little with a worker, few enough for the scheduler.
TASKS_PER_THREAD = 8


def read_whole(pieces: list[Piece], terms: Terms, model: BaseModel, max_bins: int | None) -> Reading:
    table, target, sample_weight = join_pieces(pieces, terms)
    return Reading(table, max_bins, target, model._weigh_and_check(sample_weight, target))


def grow_pruned(reading: Reading, model: BaseDecisionTree) -> dict[str, Any]:
    return model._grow_pruned(model._bin(reading))


def study(reading: Reading, model: BaseForest, forest: Forest, sampler: Sampler) -> dict[str, Any]:
    return model._study(forest, sampler, reading)


def spread_trees(
    cluster: Cluster, reading: Future, model: BaseForest, seeds: Sequence[int], show: Callable[[int], object]
) -> tuple[list[Grown], Sampler]:
    plan, threads = cluster.submit(_plan_forest, reading, model), cluster.list_threads()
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
    *batches, sampler = cluster.fetch([*futures, cluster.submit(_take_sampler, plan)], "trees")
    return [tree for batch in batches for tree in batch], sampler


def _plan_forest(reading: Reading, model: BaseForest) -> Plan:
    return model._plan(model._bin(reading), model._make_sampler(reading))


def _grow_trees(plan: Plan, seeds: Sequence[int]) -> list[Grown]:
    return [plan.grow(seed, 1, Brake()) for seed in seeds]


def _take_sampler(plan: Plan) -> Sampler:
    return plan.sampler
