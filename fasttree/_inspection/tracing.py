"""Work a tree node by node, as a tutorial does: every column's best split and its scores."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import split_coarse_bins
from fasttree._data.schema import Schema
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.c45 import C45Training
from fasttree._estimators.model import get_parameters
from fasttree._export.conditions import describe_split
from fasttree._export.gaps import find_gapless
from fasttree._export.subject import check_count
from fasttree._fitting.training import Training, check_unchanged
from fasttree._fitting.trees import grow_pruned
from fasttree._growth.c45 import count_cases, list_candidates, list_declared_codes
from fasttree._inspection.formulas import impurity
from fasttree._inspection.ranking import search_features
from fasttree._inspection.splits import make_split, read_split, read_stump
from fasttree._inspection.trace import Candidate, Trace, TracedNode
from fasttree._kernels.common.columns import read_column
from fasttree._kernels.grow.scorer import MAX_UNPENALISED_CODES
from fasttree._phrases import counted
from fasttree._tree.splits import Branch, list_branches
from fasttree._tree.tree import Tree

# Splits times columns. Each costs a search of its own, and a line.
MAX_CANDIDATES = 100_000
MAX_PATH_CATEGORIES = 10  # Every node below a split repeats its list.
BELOW_AVERAGE, BELOW_CHARGE = "gain below the average", "gain below the charge for its thresholds"
GAIN_RULE, RATIO_RULE = "The highest gain wins.", "The highest gain ratio wins."
PENALTY_RULE = "The gain of a column of many categories is lowered by what chance would give it."
WEIGHTS_NOTE = "The rows are weighted, and so are all figures but the counts of rows."
LOOKAHEAD_RULE = """\
Lookahead chose each split by the tree that follows it, so the winner need not score highest.
The starred line is the split that was made. The others are each column's best on its own."""
C45_RULE = """\
The highest gain ratio wins, among the columns of at least average gain. Two branches must weigh {} or more.
A gain is scaled by the share of known values, and a threshold is charged log2(thresholds tried) / weight.
This is the tree before it is pruned."""

Weights = NDArray[np.float64]  # Of each of the table's rows.


def trace_tree(
    model: BaseDecisionTree, X: Any, y: Any = None, sample_weight: Any = None, *, max_depth: int | None = None
) -> Trace:
    """Grow a tree as `model.fit` would, and give every column's best split and scores at each node.

    Parameters
    ----------
    model : a CART, ID3 or C4.5 estimator
        Only its parameters are used, and it is not changed. C4.5 is traced before it prunes.
    X, y, sample_weight
        As for `fit`.
    max_depth : int, optional
        How many levels of splits to trace.

    Returns
    -------
    A trace that prints as a table for each split. Each of its `.nodes` has `.path`, `.n_rows`, `.weight`,
    `.impurity`, `.value` and `.candidates`, and each of those `.feature`, `.split`, `.gain`,
    `.split_information`, `.gain_ratio`, `.excluded` and `.is_chosen`.

    Notes
    -----
    CART's gains are after `category_penalty`. Under `lookahead`, the chosen split need not score highest.
    Random splits, `max_features`, `monotonic_cst` and traces of over 100,000 lines are refused.
    """
    if not isinstance(model, BaseDecisionTree):
        raise TypeError(f"trace_tree takes one of fasttree's single trees, not {type(model).__name__}.")
    return trace_fit(model, None, X, y, sample_weight, max_depth)


def trace_fit(
    model: BaseDecisionTree, tree: Tree | None, X: Any, y: Any, sample_weight: Any, max_depth: int | None
) -> Trace:
    """`tree` was grown on these rows, and may have been pruned since. Without it, one is grown."""
    if max_depth is not None:
        check_count("max_depth", max_depth)
    if model._ALGORITHM == "c45":  # Its pruning moves subtrees to rows that they were not chosen on.
        model, tree = copy.copy(model).set_params(prune=False), None
    parameters = get_parameters(model)
    parameters = parameters._replace(random_state=copy.deepcopy(parameters.random_state))
    training = model._prepare(parameters, X, y, sample_weight)
    if parameters.is_random(len(training.table.schema.types)) or parameters.monotonic_cst is not None:
        raise ValueError(
            "A trace shows each column's best split, so it needs splitter='best', max_features=None and "
            "monotonic_cst=None."
        )
    tree = grow_pruned(training)["tree_"] if tree is None else tree
    tracer = _C45Tracer(training, tree) if isinstance(training, C45Training) else _Tracer(training, tree)
    nodes = tuple(tracer.walk(tree.max_depth if max_depth is None else max_depth))
    check_unchanged(X)
    rules = [tracer.describe_rule(), *[WEIGHTS_NOTE] * training.describe()["_is_weighted"]]
    return Trace(tracer.params.criterion, "\n".join(rules), nodes)


class _Tracer:
    """Searches each node again, as the root of its own rows."""

    def __init__(self, training: Training, tree: Tree) -> None:
        self.training, self.tree, self.params = training, tree, training.params_under(training.weights)
        self.schema: Schema = training.table.schema
        self.weights = np.ones(training.table.n_rows) if training.weights is None else training.weights
        self._leaves: NDArray[np.int64] | None = None

    def describe_rule(self) -> str:
        rules = [RATIO_RULE if self.params.criterion == "gain_ratio" else GAIN_RULE]
        if self.training.parameters.lookahead:
            rules = [LOOKAHEAD_RULE]
        columns = zip(self.schema.types, self.training.table.has_missing.tolist(), strict=True)
        sizes = (len(column.levels) + has_missing for column, has_missing in columns if column.is_nominal)
        if self.params.category_penalty and max(sizes, default=0) > MAX_UNPENALISED_CODES:
            rules.append(PENALTY_RULE)
        return "\n".join(rules)

    def walk(self, max_depth: int) -> Iterator[TracedNode]:
        tree, schema = self.tree, self.schema
        is_traced = ~tree.is_leaf & (tree.compute_node_depths() <= max_depth)
        if (n_splits := int(is_traced.sum())) * tree.n_features > MAX_CANDIDATES:
            raise ValueError(
                f"A trace of {counted(n_splits, 'split')} and {counted(tree.n_features, 'column')} would "
                f"have over {MAX_CANDIDATES:,} lines. Trace fewer levels."
            )
        keys: Sequence[str | int] = schema.names or range(tree.n_features)
        names = [schema.name(feature) for feature in range(tree.n_features)]
        gapless = find_gapless(tree, schema.with_missing(self.training.table.has_missing)).columns
        stack: list[tuple[int, tuple[str, ...], Weights]] = [(0, (), self.weights)]
        while stack:
            node, path, weights = stack.pop()
            candidates = []
            if is_traced[node]:
                weights = self.narrow(node, weights)
                found = self.search(weights)
                if self.training.parameters.lookahead:
                    self.show_made_split(node, found)
                candidates = [
                    Candidate(key, **found.get(feature, {}), is_chosen=feature == tree.feature.item(node))
                    for feature, key in enumerate(keys)
                ]
                conditions = describe_split(tree, node, names, schema.types, gapless, MAX_PATH_CATEGORIES)
                stack += [(child, (*path, text), weights) for child, text in reversed(conditions.items())]
            weight = tree.weighted_n_node_samples.item(node)
            values = tree.value[node, :, 0].tolist()
            for output, classes in enumerate(self.training.target.classes or ()):
                shares = tree.value[node, output, : len(classes)]
                values[output] = dict(zip(classes.tolist(), (shares * weight).tolist(), strict=True))
            yield TracedNode(
                path,
                tree.n_node_samples.item(node),
                weight,
                tree.impurity.item(node),
                values[0] if len(values) == 1 else values,
                tree.is_leaf.item(node),
                tuple(candidates),
            )

    def narrow(self, node: int, weights: Weights) -> Weights:
        """The node's weights, from its parent's. Rows outside it weigh 0."""
        if self._leaves is None:
            self._leaves = self.training.find_leaves(self.tree, np.arange(len(weights)))
        return np.where((node <= self._leaves) & (self._leaves <= self.tree._last_below(node)), weights, 0)

    def search(self, weights: Weights) -> dict[int, dict[str, Any]]:
        """By feature, the fields of each `Candidate` that has a split."""
        found = {}
        for feature, (score, log) in search_features(self.training, weights)[0].items():
            stump = read_stump(log, self.schema)
            if self.params.criterion == "gain_ratio":
                score *= impurity(stump.weighted_n_node_samples[1:], "entropy")
            found[feature] = self.describe(stump, 0, score)
        return found

    def show_made_split(self, node: int, found: dict[int, dict[str, Any]]) -> None:
        """It takes the place of its column's best, if it is another."""
        tree, feature = self.tree, self.tree.feature.item(node)
        children = [branch.child for branch in list_branches(tree, node)]
        left = np.average(tree.impurity[children], weights=tree.weighted_n_node_samples[children])
        made = self.describe(tree, node, float(tree.impurity[node] - left))
        if made["split"] != found.get(feature, {}).get("split"):
            found[feature] = made

    def describe(self, tree: Tree, node: int, gain: float) -> dict[str, Any]:
        children = [branch.child for branch in list_branches(tree, node)]
        information = impurity(tree.weighted_n_node_samples[children], "entropy")
        has_missing = bool(self.training.table.has_missing[tree.feature[node]])
        return {
            "split": read_split(tree, self.schema, has_missing, node),
            "gain": gain,
            "split_information": information,
            "gain_ratio": gain / information if information else 0.0,
        }


class _C45Tracer(_Tracer):
    """A row that misses a split's value goes down every branch, with a share of its weight.

    Rows of weight 0 count, so those outside a node weigh NaN.
    """

    training: C45Training

    def __init__(self, training: C45Training, tree: Tree) -> None:
        table = training.table
        super().__init__(replace(training, table=split_coarse_bins(table, training.parameters.n_jobs)), tree)
        self.schema, self.weights = training.declared, count_cases(self.weights)
        cells = table.decode(np.arange(table.n_rows)).cells
        self._columns = [read_column(cells, feature, table.n_rows) for feature in range(tree.n_features)]
        for feature in self.schema.non_numeric_columns:  # The tree numbers categories as they are declared.
            if self.schema.types[feature].is_nominal:
                codes = list_declared_codes(table, self.schema, feature)
                seen = np.nan_to_num(self._columns[feature], nan=len(codes)).astype(np.intp)
                self._columns[feature] = np.array([*codes, math.nan])[seen]

    def describe_rule(self) -> str:
        return C45_RULE.format(self.training.settings.min_cases)

    def narrow(self, node: int, weights: Weights) -> Weights:
        if (parent := self.tree.parent.item(node)) < 0:
            return weights
        values = self._columns[self.tree.feature[parent]]
        is_missing = np.isnan(values)
        (branch,) = (branch for branch in list_branches(self.tree, parent) if branch.child == node)
        own = np.where(_select(branch, values), weights, math.nan)
        return np.where(is_missing, weights * (np.nansum(own) / np.nansum(weights[~is_missing])), own)

    def search(self, weights: Weights) -> dict[int, dict[str, Any]]:
        training, found = self.training, {}
        labels = training.target.values
        listed = list_candidates(training.table, self.schema, labels, weights, self.params, training.settings)
        for feature, candidate in listed.items():
            column, threshold = self.schema.types[feature], candidate["threshold"]
            limits: list[Any] = [(math.nan, threshold, ()), (threshold, math.inf, ())]
            if column.is_nominal:
                limits = [(math.nan, math.nan, (code,)) for code in range(len(column.levels))]
            sides = [
                Branch(child, low, high, codes, False, False)
                for child, (low, high, codes) in enumerate(limits)
            ]
            values = self._columns[feature][~np.isnan(weights)]
            sizes = [int(_select(side, values).sum()) for side in sides]
            excluded = BELOW_AVERAGE if candidate["is_valid"] else BELOW_CHARGE
            found[feature] = {
                "split": make_split(sides, sizes, self.schema, feature),
                "gain": candidate["gain"],
                "split_information": candidate["information"],
                "gain_ratio": candidate["ratio"],
                "excluded": None if candidate["competes"] else excluded,
            }
        return found


def _select(branch: Branch, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The known values that one of C4.5's branches takes."""
    if branch.categories:
        return np.isin(values, branch.categories)
    return (values <= branch.upper) & ~(values <= branch.lower)
