"""On the client: bin a Dask table, and choose whether it stays spread out or is gathered on the workers."""

from typing import Any

import numpy as np

from fasttree._data.binning.codes import count_row_bytes
from fasttree._data.dataset import resolve_max_bins
from fasttree._data.targets import Target
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._estimators.training import Reading, Training
from fasttree._forest.growth import Grown, gather_forest, progress_bar
from fasttree._growth.grower import HISTOGRAM_BUDGET
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree.dask import _whole
from fasttree.dask._binning import Binned, Binner
from fasttree.dask._cluster import Cluster, open_cluster
from fasttree.dask._partitions import open_parts
from fasttree.dask._pieces import Terms
from fasttree.dask._sharded import ShardedTable

# Of a worker's memory. It also holds its own partitions and, for a while, the table in pieces.
WHOLE_TABLE_SHARE = 0.25
# For each row: its weight and, in a growing tree, its place and its draws.
WORKING_BYTES = 24


def fit_on_cluster(model: BaseModel, X: Any, y: Any, sample_weight: Any) -> None:
    model._check_parameters()
    with open_cluster() as cluster:
        parts = open_parts(cluster, X, y, sample_weight)
        n_rows = parts[-1].span.stop
        max_bins = resolve_max_bins(model.max_bins, n_rows)
        read_target = _copy_for_workers(model, 0)._read_target
        is_multiway = model.categorical_split == "multiway"
        binner = Binner(cluster, parts, read_target, model.categorical_features, max_bins, is_multiway)
        _check_on_classes(model, binner.draft)
        is_whole = _choose_whole(cluster, model, binner.draft, n_rows, max_bins)
        binned = binner.encode()
        del parts, binner  # The workers may now forget the raw partitions.

        training = model._bin(Reading(binned.terms.table, max_bins, binned.terms.target, None))
        sharded = (
            None if is_whole else ShardedTable(cluster, binned, model, training, sample_weight is not None)
        )
        if isinstance(model, BaseForest):
            model._keep_fitted(_fit_forest(cluster, binned, sharded, model, training))
        elif isinstance(model, BaseDecisionTree):
            model._keep_fitted(
                model._describe(training) | _fit_tree(cluster, binned, sharded, model, training)
            )


def _fit_tree(
    cluster: Cluster,
    binned: Binned,
    sharded: ShardedTable | None,
    model: BaseDecisionTree,
    training: Training,
) -> dict[str, Any]:
    if sharded is not None:
        return model._prune_as_asked(sharded.grow_tree())
    twin = _copy_for_workers(
        model, training.seed if model._is_random(len(training.table.schema.types)) else None
    )
    twin.n_jobs = _count_worker_threads(cluster, model)
    reading = cluster.submit(_whole.read_whole, binned.pieces, binned.shared_terms, twin, training.max_bins)
    return dict(cluster.fetch([cluster.submit(_whole.grow_pruned, reading, twin)], "tree")[0])


def _fit_forest(
    cluster: Cluster, binned: Binned, sharded: ShardedTable | None, model: BaseForest, training: Training
) -> dict[str, Any]:
    blank = Reading(training.table, training.max_bins, training.target, None)
    earlier = model._find_earlier_trees(blank)
    seeds, twin = model._list_seeds(training, earlier), _copy_for_workers(model, training.seed)
    grown: list[Grown] = []
    sampler = None
    with progress_bar(len(seeds), bool(model.verbose)) as show:
        if sharded is None:
            arguments = binned.pieces, binned.shared_terms, twin, training.max_bins
            reading = cluster.submit(_whole.read_whole, *arguments)
            plan = cluster.submit(_whole.plan_forest, reading, twin)
            common_sampler = cluster.submit(_whole.find_common_sampler, reading, twin, earlier)
            grown, sampler = _whole.spread_trees(cluster, plan, common_sampler, seeds, show)
        else:
            for seed in seeds:
                grown.append(sharded.grow_member(model, seed))
                show(len(grown))
    forest = gather_forest(earlier, grown)
    fitted = model._describe_forest(training, forest, sampler, len(seeds))
    if not model._list_studies():
        return fitted | model._UNSTUDIED
    twin = _copy_for_workers(model, training.seed)
    twin.n_jobs, twin.verbose = _count_worker_threads(cluster, model), 0
    return fitted | dict(
        cluster.fetch([cluster.submit(_whole.study, reading, twin, forest, plan)], "study")[0]
    )


def _count_worker_threads(cluster: Cluster, model: BaseModel) -> int:
    """For a task that runs alone."""
    return model.n_jobs or max(cluster.client.nthreads().values(), default=1)


def _copy_for_workers(model: BaseModel, seed: int | None) -> Any:
    """Unfitted, and with a seed that a repeated task will see again."""
    seeds = {} if seed is None else {"random_state": seed}
    return type(model)(**model.get_params(deep=False) | seeds | {"n_jobs": 1})


def _check_on_classes(model: BaseModel, terms: Terms) -> None:
    """Raise now what the parameters would raise on the workers, by reading a table with each class in it."""
    values, classes = terms.target
    if classes is None:
        target = Target(np.ones((1, values.shape[1])))
    else:
        n_rows = max(map(len, classes))
        target = Target(np.column_stack([np.arange(n_rows) % len(own) for own in classes]), classes)
    model._weigh_and_check(None, target)
    model._plan_limits(terms.table, target)


def _choose_whole(
    cluster: Cluster, model: BaseModel, terms: Terms, n_rows: int, max_bins: int | None
) -> bool:
    need = _find_need_for_whole(model, terms, max_bins)
    if not (need or isinstance(model, BaseForest)):
        return False
    groups, n_outputs = terms.layout.groups, terms.target.values.shape[1]
    row_bytes = 2 * sum(count_row_bytes(groups)) + 8 * n_outputs + WORKING_BYTES
    n_bytes = n_rows * (row_bytes + 8 * len(terms.layout.bins) * (max_bins is None))
    most_bytes = WHOLE_TABLE_SHARE * cluster.find_worker_memory()
    if need and n_bytes > most_bytes and (model.max_bins != "auto" or max_bins is not None):
        raise ValueError(
            f"With {need}, the whole table must be on one worker. It would take {n_bytes / 1e9:,.2f} GB, and "
            f"the limit is {most_bytes / 1e9:,.2f} GB, which is {WHOLE_TABLE_SHARE:.0%} of a worker's memory."
        )
    return bool(need) or n_bytes <= most_bytes


def _find_need_for_whole(model: BaseModel, terms: Terms, max_bins: int | None) -> str | None:
    """What, if anything, cannot be had from histograms that add up."""
    if max_bins is None:
        return "max_bins=None"
    for name, value in (("criterion", "absolute_error"), ("ccp_alpha", "cv")):
        if getattr(model, name) == value:
            return f"{name}={value!r}"
    if isinstance(model, BaseForest) and (names := model._list_studies()):
        return names[0]
    values, classes = terms.target
    n_sums = values.shape[1] if classes is None else sum(map(len, classes))
    n_codes = sum(max(terms.layout.bins[j].n_codes for j in group.features) for group in terms.layout.groups)
    if 8 * GROUP_SIZE * n_codes * n_sums > HISTOGRAM_BUDGET:
        return "so many bins, categories and classes"
    return None
