"""A tree as TreeEnsemble operators, which find each row's place in a table of the leaves' values.

The operator's own leaves carry one number each, and it adds trees up in an order that depends on its threads.
With a table, a leaf holds all its classes, and a forest's sums are those of `predict` to the last bit.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._export.onnx.graph import FIRST_CATEGORY, ML, Graph
from fasttree._export.partitions import Spans, halve, list_spans, place_at_number
from fasttree._tree.tree import Tree

AT_MOST, MEMBER = 0, 6  # The operator's numbers for its tests.
# onnxruntime loads an operator's tests by recursion, with about 700 bytes of stack for each test. So many
# fit a small thread's stack, and a deeper tree goes on in further operators.
STAGE_DEPTH = 250
# Each of those runs for every row, on its own copy of the input.
MAX_DEPTH = 10_000


class Tests(NamedTuple):
    """A binary tree, root first. A side is the number of another test or, if `~node`, ends at that node."""

    features: NDArray[Any]
    thresholds: NDArray[Any]  # NaN for a test of membership.
    missing_true: NDArray[Any]
    if_true: NDArray[Any]
    if_false: NDArray[Any]
    members: NDArray[Any] = np.empty(0)  # Each set, followed by NaN.


def add_tree(graph: Graph, matrix: str, tree: Tree, values: NDArray[np.float64]) -> str:
    """The operators that give values[node] for the node that each row ends in."""
    if tree.max_depth > MAX_DEPTH:
        raise ValueError(
            f"export_onnx takes trees up to {MAX_DEPTH:,} deep, but this one is {tree.max_depth:,} deep. "
            "Set max_depth, prune it, or use export_c."
        )
    ends = np.flatnonzero(tree._is_end)
    as_bytes = np.ascontiguousarray(values[ends]).view(f"V{values[0].nbytes}")[:, 0]
    _, firsts, numbers = np.unique(as_bytes, return_index=True, return_inverse=True)
    places = np.zeros(tree.node_count)
    places[ends] = numbers

    if (tree.is_binary and tree.max_depth <= STAGE_DEPTH) or tree.node_count == 1:
        tests = _copy_tests(tree)
        if len(tests.members):
            # onnxruntime merges set tests whose subtrees look equal, and does not look at where NaN goes.
            # With a number for each leaf, none do.
            nodes = _add_tests(graph, matrix, tests, np.arange(float(tree.node_count)))
            found = graph.apply("Gather", graph.constant(places, np.int32), graph.cast(nodes, np.int64))
        else:
            found = _add_tests(graph, matrix, tests, places)
    else:
        found = ""
        for tests, waiting in _plan_stages(tree):
            answers = places.copy()
            answers[waiting] = -np.array(waiting)
            if not found:
                found = _add_tests(graph, matrix, tests, answers)
                continue
            further = _add_tests(graph, graph.apply("Concat", matrix, found, axis=1), tests, answers)
            found = graph.apply("Where", graph.apply("Less", found, graph.constant(0.0)), further, found)
    return graph.apply("GatherND", graph.constant(values[ends[firsts]]), graph.cast(found, np.int64))


def _copy_tests(tree: Tree) -> Tests:
    """Of a binary tree."""
    if tree.node_count == 1:
        zero = np.zeros(1, np.int64)
        return Tests(zero, zero, zero, ~zero, ~zero)
    # A set holds the categories that do not go with the missing values, and those may be the right ones.
    is_set, missing_left = np.isnan(tree.threshold), tree.missing_go_to_left > 0
    is_turned = is_set & missing_left
    splits = _order_splits(tree, np.flatnonzero(is_turned))
    if_true = np.where(is_turned, tree.children_right, tree.children_left)[splits]
    if_false = np.where(is_turned, tree.children_left, tree.children_right)[splits]
    sides = ~np.arange(tree.node_count)
    sides[splits] = np.arange(len(splits))

    listing = if_true[is_set[splits]]
    starts, lengths = tree.level_offsets[listing], np.diff(tree.level_offsets)[listing]
    stops = lengths.cumsum()
    categories = tree.levels[np.arange(lengths.sum()) + np.repeat(starts - (stops - lengths), lengths)]
    return Tests(
        tree.feature[splits],
        tree.threshold[splits],
        (missing_left & ~is_set)[splits],
        sides[if_true],
        sides[if_false],
        np.insert(categories.astype(np.float64) + FIRST_CATEGORY, stops, np.nan),
    )


def _order_splits(tree: Tree, turned: NDArray[np.intp]) -> NDArray[np.intp]:
    """In preorder with the `turned` splits' right sides first, as the reference evaluator reads sets."""
    sizes = tree._subtree_sizes
    left, right = tree.children_left[turned], tree.children_right[turned]
    shifts = np.zeros(tree.node_count + 1, np.int64)  # As differences, since a subtree is a run of numbers.
    for side, shift in (left, sizes[right]), (right, -sizes[left]):
        np.add.at(shifts, side, shift)
        np.add.at(shifts, side + sizes[side], -shift)
    splits = np.flatnonzero(~tree.is_leaf)
    return splits[np.argsort(splits + shifts.cumsum()[splits])]


def _plan_stages(tree: Tree) -> Iterator[tuple[Tests, list[int]]]:
    """The tests of each stage, and the splits at which it leaves rows waiting for the next.

    Several spans may lead to one subtree, as on both sides of an interval. Copies of it would multiply with
    depth, so the row waits instead, as it does at `STAGE_DEPTH`. The next stage reads minus that node's
    number from an added column.
    """
    roots = [0]
    while roots:
        tests, roots = _plan_stage(tree, roots)
        yield tests, roots


def _plan_stage(tree: Tree, roots: list[int]) -> tuple[Tests, list[int]]:
    """`roots` and the splits that are left waiting both descend, so that their negatives ascend."""
    # For each test: its column, the spans that it parts, the targets that it must not go on from, its depth.
    queue: list[tuple[int, Spans, set[int], int]] = []
    waiting: set[int] = set()

    def enter(node: int, depth: int) -> int:
        if depth >= STAGE_DEPTH:
            waiting.add(node)
            return ~node
        spans = list_spans(tree, node, lambda category: place_at_number(category + FIRST_CATEGORY))
        copies = spans.count_copies().items()
        shared = {child for child, n in copies if n > 1 and child != node and not tree.is_leaf[child]}
        waiting.update(shared)
        queue.append((int(tree.feature[node]), spans, shared | {node}, depth))
        return len(queue) - 1

    if len(roots) == 1:
        enter(roots[0], 0)
    else:
        spans = Spans(tuple(-node for node in roots[:-1]), tuple(roots), None)
        queue.append((tree.n_features, spans, set(), 0))
    tests = []
    for feature, spans, closed, depth in queue:  # It grows on the way.
        threshold, missing_left, left, right = halve(spans)
        sides = []
        for half in (left, right):
            if isinstance(half, Spans):
                sides.append(len(queue))
                queue.append((feature, half, closed, depth + 1))
            else:
                is_end = half in closed or tree.is_leaf[half]
                sides.append(~half if is_end else enter(half, 0 if feature == tree.n_features else depth + 1))
        tests.append((feature, threshold, missing_left, *sides))
    return Tests(*map(np.array, zip(*tests, strict=True))), sorted(waiting, reverse=True)


def _add_tests(graph: Graph, matrix: str, tests: Tests, answers: NDArray[np.float64]) -> str:
    """[row, 1]: answers[node] for the node at which the tests leave each row."""
    sides = np.array([tests.if_true, tests.if_false])
    is_leaf, is_set = sides < 0, np.isnan(tests.thresholds)
    weights, sides[is_leaf] = np.unique(answers[~sides[is_leaf]], return_inverse=True)
    sets: dict[str, Any] = {"membership_values": tests.members} if is_set.any() else {}
    return graph.apply(
        "TreeEnsemble",
        matrix,
        domain=ML,
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=tests.features.tolist(),
        nodes_modes=np.where(is_set, MEMBER, AT_MOST).astype(np.uint8),
        nodes_splits=np.where(is_set, 0.0, tests.thresholds),
        nodes_missing_value_tracks_true=tests.missing_true.astype(int).tolist(),
        nodes_truenodeids=sides[0].tolist(),
        nodes_trueleafs=is_leaf[0].astype(int).tolist(),
        nodes_falsenodeids=sides[1].tolist(),
        nodes_falseleafs=is_leaf[1].astype(int).tolist(),
        leaf_targetids=[0] * len(weights),
        leaf_weights=weights,
        **sets,
    )
