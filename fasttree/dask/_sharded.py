"""Grow trees on a table that stays spread over the workers."""

from typing import Any

import numpy as np

from fasttree._data.weights import balance_totals, check_total_weight, class_weights
from fasttree._fitting.parameters import check_poisson_targets
from fasttree._fitting.training import Training
from fasttree._forest.growth import Grown, make_member
from fasttree._forest.sampling import count_draws
from fasttree._growth.best_first import grow_best_first
from fasttree._growth.grow import assemble_tree
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import MAX_MEAN_REPEATS, encode_targets
from fasttree._kernels.grow.records import Log
from fasttree._kernels.shards.data_parallel import ShardedNode
from fasttree._tree.tree import Tree
from fasttree.dask._binning import Binned
from fasttree.dask._cluster import Cluster
from fasttree.dask._grower import DataParallelGrower
from fasttree.dask._shards import find_table_order
from fasttree.dask._subtrees import SubtreeScheduler
from fasttree.dask._weighing import Factors, Totals, Weighing, add_totals, total_weights


class ShardedTable:
    def __init__(self, cluster: Cluster, binned: Binned, training: Training, has_weights: bool) -> None:
        """`training` has the table's bins and classes, and no rows."""
        self._cluster, self._binned, self._training = cluster, binned, training
        self._shards, self._n_rows = binned.shards, binned.n_rows
        self._weighing = Weighing(self._find_factors())
        self._is_weighted = has_weights or self._weighing.factors is not None
        self._totals = Totals(self._n_rows, self._n_rows, 0, 0, [], [])
        if self._is_weighted or training.parameters.criterion == "poisson":
            self._totals = self._add_up(self._weighing)
            check_total_weight(self._totals.weight, has_factors=self._weighing.factors is not None)
            if training.parameters.criterion == "poisson":
                check_poisson_targets(self._totals.n_negative, self._totals.n_positive)

    def grow_tree(self) -> Tree:
        params = self._training.params_for(self._totals.n_rows, self._totals.weight)
        return self._grow(self._weighing, self._is_weighted, self._totals.n_rows, params, self._training.seed)

    def grow_member(self, seed: int) -> Grown:
        """Each row is drawn a Poisson number of times, which unlike a plain bootstrap needs no other row."""
        forest = self._training.parameters
        weighing, totals, is_weighted = self._weighing, self._totals, self._is_weighted
        if forest.bootstrap:
            n_draws = count_draws(totals.n_rows, forest.max_samples)
            weighing = weighing._replace(seed=seed, draws_per_weight=n_draws / totals.weight)
            totals = self._add_up(weighing)
            if not totals.n_rows:
                raise ValueError(f"max_samples={forest.max_samples} has left a tree without rows. Raise it.")
            if forest.balances_samples:
                weighing = weighing._replace(balance=list(map(balance_totals, totals.class_weights)))
                totals = self._add_up(weighing)
        params = self._training.params_for(self._totals.n_rows, totals.weight)
        if forest.bootstrap:
            is_plain = not (is_weighted or weighing.balance or params.counts_distinct_rows)
            weighing = weighing._replace(repeats_rows=is_plain and n_draws <= MAX_MEAN_REPEATS * self._n_rows)
            is_weighted = not weighing.repeats_rows
        n_listed = int(totals.weight) if weighing.repeats_rows else totals.n_rows
        tree = self._grow(weighing, is_weighted, n_listed, params, seed)
        return make_member(seed, tree, params, float(forest.ccp_alpha))

    def _grow(
        self, weighing: Weighing, is_weighted: bool, n_listed: int, params: GrowthParams, seed: int
    ) -> Tree:
        target = self._binned.terms.target
        blank = encode_targets(target, None, params)._replace(weights=np.empty(0) if is_weighted else None)
        grower = DataParallelGrower(self._cluster, self._binned, weighing, blank, params)
        root = grower.make_root(n_listed, seed)
        logs = [] if params.max_leaves else _grow_depthwise(grower, root)
        undone = grow_best_first(grower, root, params.max_leaves) if params.max_leaves else []
        schema = self._binned.terms.layout.schema
        return assemble_tree([grower.finder.log, *logs], undone, schema, target, params)

    def _add_up(self, weighing: Weighing) -> Totals:
        futures = [shard.submit(self._cluster, total_weights, weighing) for shard in self._shards]
        parts = [part for shard in self._cluster.fetch(futures, "weights") for part in shard]
        return add_totals([parts[i] for i in find_table_order(self._shards)])

    def _find_factors(self) -> Factors | None:
        """Each class's `class_weight`. As in scikit-learn, trees and forests balance differently."""
        parameters = self._training.parameters
        rules: Any = parameters.class_weight
        classes, is_forest = self._binned.terms.target.classes, parameters.algorithm == "forest"
        if rules is None or classes is None or parameters.balances_samples:
            return None
        if len(classes) == 1 or isinstance(rules, str):
            rules = [rules] * len(classes)
        totals = self._add_up(Weighing())
        if is_forest and isinstance(rules[0], str):
            return list(map(balance_totals, totals.class_weights))
        return [class_weights(*own) for own in zip(rules, classes, totals.class_rows, strict=True)]


def _grow_depthwise(grower: DataParallelGrower, root: ShardedNode) -> list[Log]:
    """Split every node that the limits allow. Return the logs of the subtrees that workers have finished."""
    subtrees, frontier = SubtreeScheduler(grower, root.n_rows), [root]
    while frontier:
        frontier = grower.divide(grower.search([node for node in frontier if not subtrees.takes(node)]))
    return subtrees.finish()
