"""One tree as a CASE whose nesting does not grow with the tree's depth.

A split's last branch needs no CASE of its own: its tests go on in the same list of WHENs. With the largest
branch last, each nested CASE has at most half the nodes. Where that is still too deep for the engine, a
subtree's WHENs join the list too, each behind the conditions that lead to it.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from fasttree._export.regions import Route, list_routes
from fasttree._export.sql.predicates import Predicates
from fasttree._tree.tree import Tree

INDENT = "  "


class _Visit(NamedTuple):
    node: int
    is_stop: bool
    conditions: tuple[str, ...]  # From the enclosing CASE to here, less what earlier WHENs have ruled out.
    nesting: int


class CaseWriter:
    def __init__(self, tree: Tree, predicates: Predicates) -> None:
        self.tree, self.predicates = tree, predicates
        self._parents: list[int] = tree.parent.tolist()
        self._sizes = [1] * tree.node_count
        for node in range(tree.node_count - 1, 0, -1):
            self._sizes[self._parents[node]] += self._sizes[node]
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
        routes = list_routes(tree, node, predicates.types)
        if tree.unmatched == "blend":
            routes = [route for route in routes if route.target != node]
        is_deep = tree.max_depth > predicates.dialect.max_nesting

        def rank(route: Route) -> tuple[int, bool]:
            # Where nesting is no concern, ELSE takes the missing values, which saves testing for them.
            size = self._sizes[route.target] if is_deep and route.target != node else 1
            return size, route.region.has_missing

        last = max(reversed(routes), key=rank)
        column = int(tree.feature[node])
        whens = [
            (route.target, (predicates.write(column, route.region),)) for route in routes if route != last
        ]
        return [*whens, (last.target, ())]
