"""A forest's description: its trees, in batches that were grown alike, its samples and its quantiles."""

from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_ROWS
from fasttree._data.targets import TARGET_LIMIT
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.members import Members, Origin
from fasttree._fitting.parameters import SEED_RANGE
from fasttree._forest.forest import Forest
from fasttree._forest.member import Member, narrow, pack_member
from fasttree._forest.quantiles import MAX_SCORE, Calibration, LeafTargets, group_targets
from fasttree._forest.sampling import LEAST_OUT_OF_BAG, Sampler
from fasttree._storage.attributes import (
    Outline,
    describe_parameters,
    describe_results,
    restore_parameters,
    restore_results,
)
from fasttree._storage.records import LARGEST_FLOAT, Record, condense, require
from fasttree._storage.tree_reading import MAX_NODES, read_trees
from fasttree._storage.tree_writing import describe_trees

FOREST_ATTRIBUTES = frozenset({"estimator_", "_forest", "_members", "_sampler", "_seed", "_leaf_targets"})


def describe_forest(attributes: dict[str, Any]) -> dict[str, Any]:
    forest, origins, sampler = attributes["_forest"], attributes["_members"]._origins, attributes["_sampler"]
    # Each fit under warm_start adds a batch.
    starts = [i for i, origin in enumerate(origins) if i == 0 or origin is not origins[i - 1]]
    batches = [
        {
            "parameters": _describe_template(origins[start].template),
            "results": describe_results(origins[start].fitted, is_forest=False),
            "seeds": np.array([member.seed for member in forest.members[start:stop]], np.uint32),
            "trees": describe_trees(forest.members[start:stop]),
        }
        for start, stop in zip(starts, [*starts[1:], len(origins)], strict=True)
    ]
    leaf_targets = attributes.get("_leaf_targets")
    return {
        "seed": attributes["_seed"],
        "tree_parameters": _describe_template(attributes["estimator_"]),
        "importances": condense(forest.importances),
        "sampling": None if sampler is None else _describe_sampler(sampler),
        "batches": batches,
        "quantiles": None if leaf_targets is None else _describe_leaf_targets(leaf_targets),
    }


def restore_forest(
    record: Record, estimator: type[BaseForest], table: dict[str, Any], outline: Outline
) -> dict[str, Any]:
    """`table` holds the attributes that tell of the columns and the target."""
    tree_type = estimator._TREE
    seeds: list[int] = []
    origins: list[Origin] = []
    readers = []
    for batch in record.records("batches"):
        trees = batch.record("trees")
        trees.choice("unmatched", ("missing",))
        readers.append(read_trees(trees, outline))
        own_seeds = batch.integers("seeds", 0, SEED_RANGE - 1, len(trees.numbers("n_nodes"))).tolist()
        fitted = table | restore_results(batch.record("results"), outline, is_forest=False)
        origins += [Origin(tree_type(**restore_parameters(tree_type, batch)), fitted)] * len(own_seeds)
        seeds += own_seeds
    record.require(seeds, "batches", "holds no tree")

    importances = record.numbers("importances", 0, 2 * len(seeds), outline.n_features).astype(np.float64)
    attributes: dict[str, Any] = {
        "estimator_": tree_type(**restore_parameters(tree_type, record, "tree_parameters")),
        "_sampler": _restore_sampler(record.record("sampling")) if record.has("sampling") else None,
        "_seed": record.integer("seed", 0, SEED_RANGE - 1),
    }
    quantiles = None
    if record.has("quantiles"):
        is_suited = not outline.has_classes and len(outline.n_classes) == 1
        record.require(is_suited, "quantiles", "needs one numeric output")
        quantiles = _read_quantiles(record.record("quantiles"), len(seeds))

    # The trees are built last, as that alone is slow.
    members: list[Member] = []
    for seed, (tree, statistics) in zip(seeds, chain.from_iterable(readers), strict=True):
        if quantiles is not None:
            ends = quantiles.leaves[len(members)]
            require(ends.max() < tree.node_count, "quantiles.leaves names a node that is not there")
            require(tree.is_leaf[ends].all(), "quantiles.leaves names a node that is not a leaf")
        members.append(pack_member(seed, tree, statistics))
    forest = Forest(members, importances)
    if quantiles is not None:
        kept = group_targets(forest, quantiles.targets, quantiles.weights, quantiles.leaves.__getitem__, 1)
        attributes["_leaf_targets"] = replace(kept, calibration=quantiles.calibration)
    elif not outline.has_classes:
        attributes["_leaf_targets"] = None
    return attributes | {"_forest": forest, "_members": Members(forest.members, origins)}


def _describe_template(template: object) -> dict[str, Any]:
    return describe_parameters(type(template), vars(template))


def _describe_sampler(sampler: Sampler) -> dict[str, Any]:
    return {
        "n_rows": int(sampler.n_rows),
        "n_draws": sampler.n_draws,
        "running_weights": sampler.running_weights,
        "least_out_of_bag": sampler.least_out_of_bag,
    }


def _restore_sampler(record: Record) -> Sampler:
    n_rows, running = record.integer("n_rows", 1, MAX_ROWS), None
    if record.has("running_weights"):
        running = record.numbers("running_weights", 0, LARGEST_FLOAT, n_rows).astype(np.float64)
        record.require(_ascend(running) and running[-1] > 0, "running_weights", "does not ascend")
    n_draws = record.integer("n_draws", 1, MAX_ROWS) if record.has("n_draws") else None
    least = record.get("least_out_of_bag", float) if record.has("least_out_of_bag") else 0.0
    record.require(0 <= least <= LEAST_OUT_OF_BAG, "least_out_of_bag", f"is not from 0 to {LEAST_OUT_OF_BAG}")
    return Sampler(n_rows, n_draws, running, least)


def _describe_leaf_targets(kept: LeafTargets) -> dict[str, Any]:
    leaves = np.empty(kept.ranks.shape, np.min_scalar_type(int(np.diff(kept.firsts).max())))
    for tree, ranks in enumerate(kept.ranks):
        sizes = np.diff(kept.offsets[kept.firsts[tree] : kept.firsts[tree + 1]])
        leaves[tree, ranks] = np.repeat(np.arange(len(sizes), dtype=leaves.dtype), sizes.astype(np.intp))
    return {
        "targets": kept.targets,
        "weights": kept.weights,
        "leaves": narrow(leaves.ravel()),
        "calibration": None if kept.calibration is None else kept.calibration._asdict(),
    }


class _Quantiles(NamedTuple):
    targets: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    leaves: NDArray[Any]  # [tree, target]
    calibration: Calibration | None


def _read_quantiles(record: Record, n_trees: int) -> _Quantiles:
    targets, weights = record.numbers("targets", -TARGET_LIMIT, TARGET_LIMIT).astype(np.float64), None
    record.require(0 < len(targets) <= MAX_ROWS and _ascend(targets), "targets", "does not ascend")
    if record.has("weights"):
        weights = record.numbers("weights", 0, 1, len(targets)).astype(np.float64)
        record.require(weights.all(), "weights", "holds a 0")
    leaves = record.integers("leaves", 0, MAX_NODES, n_trees * len(targets))
    calibration = _read_calibration(record.record("calibration")) if record.has("calibration") else None
    return _Quantiles(targets, weights, leaves.reshape(n_trees, len(targets)), calibration)


def _read_calibration(record: Record) -> Calibration:
    levels = record.numbers("levels", 0, 1).astype(np.float64)
    record.require(len(levels) and _ascend(levels), "levels", "does not ascend")
    scores = record.numbers("scores", -MAX_SCORE, MAX_SCORE, len(levels)).astype(np.float64)
    record.require(_ascend(scores), "scores", "does not ascend")
    least_slope = record.get("least_slope", float)
    record.require(0 <= least_slope <= 2 * TARGET_LIMIT, "least_slope", "is not a distance between targets")
    return Calibration(levels, scores, least_slope)


def _ascend(values: NDArray[np.float64]) -> bool:
    return bool((values[1:] >= values[:-1]).all())
