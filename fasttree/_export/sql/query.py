"""A tree's or a forest's answer as one SQL expression."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._export.names import Names
from fasttree._export.partitions import list_regions
from fasttree._export.sql.dialects import DIALECTS, Dialect
from fasttree._export.sql.predicates import Predicates, join_terms
from fasttree._export.subject import as_model, check_count, count_nodes, list_classes, read_labels, read_trees
from fasttree._tree.decision import CLASS_TIE, COST_TIE, Decision
from fasttree._tree.tree import Tree

# Trees are added up in one run, as `predict` adds them, and a run is as deep as it is long.
MAX_TREES = 800
# Counting a node each time that it is written. For this many DuckDB takes gigabytes, and SQLite minutes.
MAX_NODES = 250_000
INDENT = "  "
# A leaf's term has a factor for each split above it, and the engines take about 1,000 operators in a row.
MAX_BLENDED_DEPTH = 200


def export_sql(
    model: BaseModel | Tree,
    *,
    dialect: Literal["sqlite", "duckdb", "postgresql"] = "sqlite",
    probability_of: Any = None,
    output: int | None = None,
    feature_names: Names | None = None,
    class_names: Names | None = None,
) -> str:
    """An expression that gives what `predict` does, for use as in `SELECT <expression> FROM table`.

    Parameters
    ----------
    model : a fitted tree or forest
    dialect : "sqlite", "duckdb" or "postgresql"
    probability_of : one of `classes_`, optional
        Give this class's probability in place of the label.
    output : int, optional
        Which output to give, for a model that has several.
    feature_names : list or dict, optional
        The table's names for the model's columns.
    class_names : list or dict, optional
        Text to give in place of `classes_`. With several outputs, a list for each.

    Notes
    -----
    - A missing value is NULL or, outside SQLite, NaN. Text is compared under the column's collation. Classes
      that are dates come back as ISO text. A time in SQLite may end in Z, UTC or an offset.
    - In PostgreSQL, a year in an INTERVAL is 365 days, and a REAL 0.1 is 0.1 unless the column was float32 in
      training.
    - The label of a blending C4.5 tree, or of a forest of three or more classes, needs a subquery, which
      generated columns and indexes do not allow. It counts once for each class towards the limit on nodes.
    - Values agree with `predict` to the last bit, except for C4.5's blended probabilities.
    - Also refused: a C4.5 tree deeper than 200, text with a NUL or a lone surrogate, names that the database
      would confuse, and categories that mix text and numbers.
    """
    model = as_model(model)
    n_nodes = count_nodes(model, "export_sql")
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(map(repr, DIALECTS))}, got {dialect!r}.")
    labels, output = read_labels(model, feature_names, class_names), _choose_output(model, output)
    classes = [] if labels.classes is None else list_classes(model)[output]
    wanted = None if probability_of is None else _find_class(classes, probability_of)
    names = []
    if labels.classes is not None and wanted is None:
        shown = classes if class_names is None else labels.classes[output]
        names = [DIALECTS[dialect].write_value(label) for label in shown]

    predicates, decision = Predicates(DIALECTS[dialect], labels), model._decision()
    if isinstance(model, BaseForest):
        _check_size(n_nodes, len(names) if len(names) > 2 else 1)
        return _write_forest(read_trees(model, "export_sql"), predicates, output, wanted, names, decision)
    (tree,) = read_trees(model, "export_sql")
    _check_size(n_nodes, 1 + max(len(names), 1) * (tree.unmatched == "blend"))
    return _write_tree(tree, predicates, output, wanted or 0, names, decision)


def _choose_output(model: BaseModel, output: int | None) -> int:
    if output is None and model.n_outputs_ > 1:
        raise ValueError(
            f"The model has {model.n_outputs_} outputs, and an expression gives one. Pass output."
        )
    output = 0 if output is None else output
    check_count("output", output)
    if output >= model.n_outputs_:
        raise ValueError(f"output must be below {model.n_outputs_}, got {output}.")
    return int(output)


def _find_class(classes: list[Any], label: Any) -> int:
    if not classes:
        raise ValueError("probability_of needs a classifier.")
    if label not in classes:
        raise ValueError(f"probability_of must be one of classes_, such as {classes[0]!r}, got {label!r}.")
    return classes.index(label)


def _check_size(n_nodes: int, n_copies: int) -> None:
    if n_nodes * n_copies > MAX_NODES:
        copies = f", which the SQL would hold {n_copies:,} times" * (n_copies > 1)
        raise ValueError(
            f"The model has {n_nodes:,} nodes{copies}, and export_sql writes at most {MAX_NODES:,}. "
            "Fit a smaller model, or use export_c."
        )


def _write_tree(
    tree: Tree, predicates: Predicates, output: int, wanted: int, names: list[str], decision: Decision
) -> str:
    """With `names` the label, and otherwise the `wanted` value."""
    dialect, writer = predicates.dialect, _CaseWriter(tree, predicates)
    blends = _BlendWriter(tree, predicates) if tree._blends else None
    if names:
        plain = writer.write(tree._decide(decision.costs)[:, output].tolist(), names.__getitem__)
    else:
        plain = writer.write(tree.value[:, output, wanted].tolist(), cache(dialect.write_real))
    if blends is None:
        return plain
    if names:
        merits = _find_merits(tree, output, decision)
        votes = [(names[k], blends.write_mean(merits[:, k])) for k in decision.list_order(len(names))]
        blend = _write_vote(dialect, votes, decision)
    else:
        blend = blends.write_mean(tree.value[:, output, wanted])
    return f"CASE WHEN {blends.is_needed} THEN {blend}\nELSE {plain} END"


def _write_forest(
    trees: list[Tree],
    predicates: Predicates,
    output: int,
    wanted: int | None,
    names: list[str],
    decision: Decision,
) -> str:
    """The arithmetic is that of `Forest.average`, so that ties fall the same way."""
    if len(trees) > MAX_TREES:
        raise ValueError(
            f"SQL can add up {MAX_TREES} trees, but the forest has {len(trees):,}. "
            "Fit fewer, or use export_c."
        )
    dialect, writers = predicates.dialect, [_CaseWriter(tree, predicates) for tree in trees]
    write_real, n_trees = cache(dialect.write_real), len(trees)

    has_two_classes = trees[0].n_classes.tolist() == [2]
    is_vote = names and not has_two_classes
    values = [_find_merits(tree, output, decision) if is_vote else tree.value[:, output] for tree in trees]

    def add_up(k: int) -> str:
        terms = (
            own.write(by_node[:, k].tolist(), write_real)
            for own, by_node in zip(writers, values, strict=True)
        )
        return f"({' + '.join(terms)})"

    if is_vote:
        votes = [(name, f"{add_up(k)} / {n_trees}") for k, name in enumerate(names)]
        return _write_vote(dialect, votes, decision)
    if names:
        limit, below, above = decision.find_turn()
        test = f"{add_up(1)} > {write_real(n_trees * limit)}"
        return f"CASE WHEN {test} THEN {names[above]} ELSE {names[below]} END"
    total = f"({n_trees} - {add_up(1)})" if has_two_classes and wanted == 0 else add_up(wanted or 0)
    return f"({total} / {n_trees})"


def _find_merits(tree: Tree, output: int, decision: Decision) -> NDArray[np.float64]:
    """[node, class]: the share or, under costs, the expected regret. Either can be averaged over leaves."""
    regrets = decision.regrets
    return tree.value[:, output] if regrets is None else tree.value[:, output] @ regrets


def _write_vote(dialect: Dialect, votes: list[tuple[str, str]], decision: Decision) -> str:
    """The first label whose merit is the best, or ties with it. Each merit is written once."""
    rows = ",\n".join(f"({place}, {label}, {share})" for place, (label, share) in enumerate(votes))
    merit = "column3"
    if decision.costs is not None:
        merit = f"column3 <= min(column3) OVER () * {dialect.write_real(COST_TIE)}"
    elif decision.order is not None:
        merit = f"max(column3) OVER () - column3 <= {dialect.write_real(CLASS_TIE)}"
    table = f"(VALUES\n{rows}\n) AS {dialect.votes_alias}"
    return f"(SELECT column2 FROM {table} ORDER BY {merit} DESC, column1 LIMIT 1)"


class _Visit(NamedTuple):
    node: int
    is_stop: bool
    conditions: tuple[str, ...]  # From the enclosing CASE to here, less what earlier WHENs have ruled out.
    nesting: int


class _CaseWriter:
    """One tree as a CASE whose nesting does not grow with the tree's depth.

    A split's last branch needs no CASE of its own: its tests go on in the same list of WHENs. With the
    largest branch last, each nested CASE has at most half the nodes. Where that is still too deep for the
    engine, a subtree's WHENs join the list too, each behind the conditions that lead to it.
    """

    def __init__(self, tree: Tree, predicates: Predicates) -> None:
        self.tree, self.predicates = tree, predicates
        self._parents: list[int] = tree.parent.tolist()
        self._list_whens = cache(self._find_whens)

    def write(self, outcomes: Sequence[Any], spell: Callable[[Any], str]) -> str:
        """Give each row `spell(outcomes[node])`. In a tree that blends, only rows that reach a leaf count."""
        common = self._find_common(outcomes)
        if common[0] is not None:
            return f"CASE WHEN TRUE THEN {spell(common[0])} END"
        lines = ["CASE"]
        stack: list[_Visit | str] = ["END", _Visit(0, False, (), 1)]
        while stack:
            if isinstance(visit := stack.pop(), str):
                lines.append(visit)
                continue
            node, is_stop, conditions, nesting = visit
            indent, outcome = INDENT * nesting, outcomes[node] if is_stop else common[node]
            heading = f"WHEN {' AND '.join(conditions)} THEN" if conditions else "ELSE"
            if outcome is not None:
                lines.append(f"{indent}{heading} {spell(outcome)}")
            elif conditions and nesting < self.predicates.dialect.max_nesting:
                lines.append(f"{indent}{heading} CASE")
                stack += f"{indent}END", _Visit(node, False, (), nesting + 1)
            else:
                for target, own in reversed(self._list_whens(node)):
                    stack.append(_Visit(target, target == node, conditions + own, nesting))
        return "\n".join(lines)

    def _find_common(self, outcomes: Sequence[Any]) -> list[Any]:
        """For each node, the outcome of all rows that reach it, or None if they differ."""
        common, has_own = list(outcomes), [self.tree.unmatched == "stop"] * len(outcomes)
        for node in range(len(outcomes) - 1, 0, -1):
            parent = self._parents[node]
            common[parent] = None if has_own[parent] and common[parent] != common[node] else common[node]
            has_own[parent] = True
        return common

    def _find_whens(self, node: int) -> list[tuple[int, tuple[str, ...]]]:
        """Each target with its condition. The last needs none."""
        tree, predicates = self.tree, self.predicates
        regions = list_regions(tree, node, predicates.types)
        if tree.unmatched == "blend":
            regions.pop(node, None)
        is_deep = tree.max_depth > predicates.dialect.max_nesting

        def rank(target: int) -> tuple[int, bool]:
            # Where nesting is no concern, ELSE takes the missing values, which saves testing for them.
            size = int(tree._subtree_sizes[target]) if is_deep and target != node else 1
            return size, regions[target].has_missing

        last, column = max(reversed(regions), key=rank), int(tree.feature[node])
        whens = [(to, (predicates.write(column, region),)) for to, region in regions.items() if to != last]
        return [*whens, (last, ())]


class _BlendWriter:
    """C4.5's answer for a row that has no branch at a split: the sum of the leaves, each by its share."""

    def __init__(self, tree: Tree, predicates: Predicates) -> None:
        if tree.max_depth > MAX_BLENDED_DEPTH:
            raise ValueError(
                f"SQL can blend C4.5's branches to a depth of {MAX_BLENDED_DEPTH}, but this tree has "
                f"{tree.max_depth:,} levels. Prune it, or use export_c."
            )
        self.tree, self.dialect = tree, predicates.dialect
        write_real, weights = self.dialect.write_real, tree.weighted_n_node_samples
        self._factors: dict[int, str] = {}  # By node: how much of a row goes there from its parent.
        gaps: list[str] = []
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            column, regions = int(tree.feature[node]), list_regions(tree, node, predicates.types)
            tests = {to: predicates.write(column, region) for to, region in regions.items()}
            gaps.append(gap := tests.pop(node))
            total = weights[list(tests)].sum()
            for child, test in tests.items():
                share = write_real(float(weights[child] / total))
                self._factors[child] = f"CASE WHEN {test} THEN 1 WHEN {gap} THEN {share} ELSE 0 END"
        # True for every row that needs a blend. For any other, the blend is its one leaf.
        self.is_needed = join_terms(" OR ", list(dict.fromkeys(gaps)))

    def write_mean(self, by_node: NDArray[np.float64]) -> str:
        """Subtrees go in brackets as far as the engine allows, and below are multiplied out."""
        tree, write_real = self.tree, self.dialect.write_real
        depths, values = tree.compute_node_depths() - 1, by_node.tolist()
        terms: dict[int, list[str]] = {}
        for node in range(tree.node_count - 1, 0, -1):
            own = self._gather(node, terms)
            if tree.is_leaf[node] and values[node]:
                own = [write_real(values[node])]
            if len(own) > 1 and depths[node] < self.dialect.max_brackets:
                own = ["(" + join_terms("\n+ ", own) + ")"]
            terms[node] = [f"{self._factors[node]} * {term}" for term in own]
        return join_terms("\n+ ", self._gather(0, terms)) or write_real(0.0)

    def _gather(self, node: int, terms: dict[int, list[str]]) -> list[str]:
        """The longest last, where a run of operators is least deep."""
        return sorted((term for child in self.tree.children(node) for term in terms.pop(child)), key=len)
