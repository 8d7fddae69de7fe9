"""C4.5's answer for a row that has no branch at a split: the sum of the leaves, each by the row's share."""

import numpy as np

from fasttree._export.regions import list_routes
from fasttree._export.sql.predicates import Predicates, join_terms
from fasttree._tree.tree import Tree

# A leaf's term has a factor for each level, and the engines take about 1,000 operators in a row.
MAX_BLENDED_DEPTH = 200


class BlendWriter:
    def __init__(self, tree: Tree, predicates: Predicates) -> None:
        if tree.max_depth > MAX_BLENDED_DEPTH:
            raise ValueError(
                f"SQL can blend C4.5's branches to a depth of {MAX_BLENDED_DEPTH}, but this tree has "
                f"{tree.max_depth:,} levels. Prune it, or use export_c."
            )
        self.tree, self.dialect = tree, predicates.dialect
        write_real, weights = self.dialect.write_real, tree.weighted_n_node_samples
        self._factors: dict[int, str] = {}  # By node: how much of a row goes there from its parent.
        gaps = {}
        for node in np.flatnonzero(tree.children_left >= 0).tolist():
            column = int(tree.feature[node])
            tests = {to: predicates.write(column, on) for to, on in list_routes(tree, node, predicates.types)}
            gaps[gap := tests.pop(node)] = None
            total = weights[list(tests)].sum()
            for child, test in tests.items():
                share = write_real(float(weights[child] / total))
                self._factors[child] = f"CASE WHEN {test} THEN 1 WHEN {gap} THEN {share} ELSE 0 END"
        # True for every row that needs a blend. For any other, the blend is its one leaf.
        self.is_needed = join_terms(" OR ", list(gaps))

    def write_share(self, number: int) -> str:
        """One class's. Subtrees go in brackets as far as the engine allows, and below are multiplied out."""
        tree, write_real = self.tree, self.dialect.write_real
        depths, values = tree.compute_node_depths() - 1, tree.value[:, 0, number].tolist()
        terms: dict[int, list[str]] = {}
        for node in range(tree.node_count - 1, 0, -1):
            own = self._gather(node, terms)
            if tree.children_left[node] < 0 and values[node]:
                own = [write_real(values[node])]
            if len(own) > 1 and depths[node] < self.dialect.max_nesting:
                own = ["(" + join_terms("\n+ ", own) + ")"]
            terms[node] = [f"{self._factors[node]} * {term}" for term in own]
        return join_terms("\n+ ", self._gather(0, terms)) or write_real(0.0)

    def _gather(self, node: int, terms: dict[int, list[str]]) -> list[str]:
        return [term for child in self.tree.children(node) for term in terms.pop(child)]
