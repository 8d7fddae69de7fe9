"""Bin a Dask table, and fit on it: spread out as it is, or gathered whole on each worker that needs it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from distributed import Future, as_completed

from fasttree._data.binning.codes import count_row_bytes
from fasttree._data.dataset import resolve_max_bins
from fasttree._data.targets import Target
from fasttree._fitting import forests
from fasttree._fitting.forests import ForestFit
from fasttree._fitting.parameters import Parameters, check_parameters, plan_params
from fasttree._fitting.training import Training, TrainingData, bin_data, weigh_and_check
from fasttree._fitting.trees import grow_pruned, prune_grown
from fasttree._forest.growth import Grown, Plan, gather_forest, progress_bar
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.grower import HISTOGRAM_BUDGET
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree.dask._binning import Binned, Binner
from fasttree.dask._cluster import Cluster, open_cluster
from fasttree.dask._partitions import open_parts
from fasttree.dask._pieces import Piece, Terms, join_pieces
from fasttree.dask._sharded import ShardedTable

# Of a worker's memory. It also holds its own partitions and, for a while, the table in pieces.
WHOLE_TABLE_SHARE = 0.25
# For each row: its weight and, in a growing tree, its place and its draws.
WORKING_BYTES = 24
# Enough to even out the load and to lose little with a worker, few enough for the scheduler.
TASKS_PER_THREAD = 8


def fit_tree(parameters: Parameters, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
    """The fitted attributes of an estimator."""
    check_parameters(parameters)
    with open_cluster() as cluster:
        binned, blank, is_whole = _bin_partitions(cluster, parameters, X, y, sample_weight)
        training = bin_data(blank)
        if is_whole:
            data = _gather(cluster, binned, training)
            fitted: dict[str, Any]
            (fitted,) = cluster.fetch([cluster.submit(_grow_pruned, data)], "tree")
        else:
            tree = ShardedTable(cluster, binned, training, sample_weight is not None).grow_tree()
            fitted = _describe_shards(training, sample_weight) | prune_grown(
                tree, float(parameters.ccp_alpha)
            )
    return fitted


def fit_forest(
    parameters: Parameters, X: Any, y: Any, sample_weight: Any, earlier: ForestFit | None
) -> ForestFit:
    check_parameters(parameters)
    with open_cluster() as cluster:
        binned, blank, is_whole = _bin_partitions(cluster, parameters, X, y, sample_weight)
        training = bin_data(forests.continue_from(earlier, blank))
        forest = None if earlier is None else earlier.forest
        seeds = forests.list_seeds(training, forest)
        with progress_bar(len(seeds), bool(parameters.verbose)) as show:
            if is_whole:
                data = _gather(cluster, binned, training)
                own_sampler = cluster.submit(forests.make_sampler, data)
                whole = cluster.submit(bin_data, data)
                plan = cluster.submit(forests.plan_forest, data, whole, own_sampler)
                description = cluster.submit(Training.describe, whole)
                common_sampler = cluster.submit(forests.find_common_sampler, data, own_sampler, forest)
                grown, (sampler, described) = _spread_trees(
                    cluster, plan, [common_sampler, description], seeds, show
                )
            else:
                sharded = ShardedTable(cluster, binned, training, sample_weight is not None)
                grown, sampler, described = [], None, _describe_shards(training, sample_weight)
                for seed in seeds:
                    grown.append(sharded.grow_member(seed))
                    show(len(grown))
        forest, studied = gather_forest(forest, grown), {}
        if forests.list_studies(parameters):  # Then the table is whole.
            (studied,) = cluster.fetch([cluster.submit(forests.study_forest, data, plan, forest)], "study")
    return ForestFit(described, forest, sampler, training.seed, studied)


def _describe_shards(blank: Training, sample_weight: Any) -> dict[str, Any]:
    """`blank` has no rows, and so no weights."""
    is_weighted = sample_weight is not None or blank.parameters.class_weight is not None
    return blank.describe() | {"_is_weighted": is_weighted}


def _bin_partitions(
    cluster: Cluster, parameters: Parameters, X: Any, y: Any, sample_weight: Any
) -> tuple[Binned, TrainingData, bool]:
    """The binned pieces, data with their bins and classes but no rows, and whether to gather the pieces.

    On return, the workers may forget the raw partitions.
    """
    parts = open_parts(cluster, X, y, sample_weight)
    n_rows = parts[-1].span.stop
    max_bins = resolve_max_bins(parameters.max_bins, n_rows)
    binner = Binner(cluster, parts, parameters, max_bins)
    _check_on_classes(parameters, binner.draft)
    is_whole = _choose_whole(cluster, parameters, binner.draft, n_rows, max_bins)
    binned = binner.encode()
    return binned, TrainingData(parameters, binned.terms.table, max_bins, binned.terms.target, None), is_whole


def _check_on_classes(parameters: Parameters, terms: Terms) -> None:
    """Raise now what the parameters would raise on the workers, by reading a table with each class in it."""
    values, classes = terms.target
    if classes is None:
        target = Target(np.ones((1, values.shape[1])))
    else:
        n_rows = max(map(len, classes))
        target = Target(np.column_stack([np.arange(n_rows) % len(own) for own in classes]), classes)
    weigh_and_check(parameters, target, None)
    plan_params(parameters, terms.table, target)


def _choose_whole(
    cluster: Cluster, parameters: Parameters, terms: Terms, n_rows: int, max_bins: int | None
) -> bool:
    need = _find_need_for_whole(parameters, terms, max_bins)
    if not (need or parameters.algorithm == "forest"):
        return False
    groups, n_outputs = terms.layout.groups, terms.target.values.shape[1]
    row_bytes = 2 * sum(count_row_bytes(groups)) + 8 * n_outputs + WORKING_BYTES
    n_bytes = n_rows * (row_bytes + 8 * len(terms.layout.bins) * (max_bins is None))
    most_bytes = WHOLE_TABLE_SHARE * cluster.find_worker_memory()
    if need and n_bytes > most_bytes and (parameters.max_bins != "auto" or max_bins is not None):
        raise ValueError(
            f"With {need}, the whole table must be on one worker. It would take {n_bytes / 1e9:,.2f} GB, and "
            f"the limit is {most_bytes / 1e9:,.2f} GB, which is {WHOLE_TABLE_SHARE:.0%} of a worker's memory."
        )
    return bool(need) or n_bytes <= most_bytes


def _find_need_for_whole(parameters: Parameters, terms: Terms, max_bins: int | None) -> str | None:
    """What, if anything, cannot be had from histograms that add up."""
    if max_bins is None:
        return "max_bins=None"
    for name, value in (("criterion", "absolute_error"), ("ccp_alpha", "cv")):
        if getattr(parameters, name) == value:
            return f"{name}={value!r}"
    if parameters.lookahead:
        return "lookahead"
    if parameters.is_custom or parameters.honest:
        return "a Criterion" if parameters.is_custom else "honest"
    if names := forests.list_studies(parameters):
        return names[0]
    values, classes = terms.target
    n_sums = values.shape[1] if classes is None else sum(map(len, classes))
    n_codes = sum(max(terms.layout.bins[j].n_codes for j in group.features) for group in terms.layout.groups)
    if 8 * GROUP_SIZE * n_codes * n_sums > HISTOGRAM_BUDGET:
        return "so many bins, categories and classes"
    return None


def _gather(cluster: Cluster, binned: Binned, training: Training) -> Future:
    """The whole table's `TrainingData`, on a worker."""
    parameters = training.parameters
    if parameters.is_random(len(training.table.schema.types)):  # A repeated task must see the same seed.
        parameters = parameters._replace(random_state=training.seed)
    # The tasks that use these threads run alone.
    n_threads = parameters.n_jobs or max(cluster.client.nthreads().values(), default=1)
    parameters = parameters._replace(n_jobs=n_threads, verbose=0)
    return cluster.submit(_read_whole, binned.pieces, binned.shared_terms, parameters, training.max_bins)


def _read_whole(
    pieces: list[Piece], terms: Terms, parameters: Parameters, max_bins: int | None
) -> TrainingData:
    table, target, weights = join_pieces(pieces, terms)
    return TrainingData(parameters, table, max_bins, target, weigh_and_check(parameters, target, weights))


def _grow_pruned(data: TrainingData) -> dict[str, Any]:
    training = bin_data(data)
    return training.describe() | grow_pruned(training)


def _spread_trees(
    cluster: Cluster, plan: Future, others: list[Future], seeds: Sequence[int], show: Callable[[int], object]
) -> tuple[list[Grown], list[Any]]:
    """The trees, and the results of the `others`, which come back in the same trip."""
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
    fetched = cluster.fetch([*futures, *others], "trees")
    return [tree for batch in fetched[:n_tasks] for tree in batch], fetched[n_tasks:]


def _grow_trees(plan: Plan, seeds: Sequence[int]) -> list[Grown]:
    finished: list[Any] = []
    return [plan.grow(seed, 1, CancelToken(), finished) for seed in seeds]
