"""Always split the leaf that lowers impurity most, up to a number of leaves.

To keep the kernels on batches, nodes that are likely to be chosen are divided ahead of their turn. The choice
itself is made strictly in order, and the splits whose turn never comes are undone. A split with more
branches than the leaves that remain is passed over.
"""

import heapq
from itertools import islice
from typing import Any, Protocol, TypeAlias

from fasttree._growth.cancellation import CancelToken
from fasttree._threads import TaskQueue, count_threads

NodeHandle: TypeAlias = Any  # Whatever the grower makes.
# Highest decrease first; among equals, the leftmost.
Entry: TypeAlias = tuple[float, int, NodeHandle]

# Looking ahead over half of the splits that remain wastes little, since few of those get overtaken.
LOOK_AHEAD_SHARE = 0.5
BATCHES_PER_THREAD = 4


class Grower(Protocol):
    """The threads of this machine, or the workers of a cluster."""

    token: CancelToken
    n_threads: int
    n_features: int

    def is_shared(self, node: NodeHandle) -> bool: ...
    def search(self, nodes: list[NodeHandle], thread: Any) -> list[NodeHandle]: ...
    def divide(self, nodes: list[NodeHandle], thread: Any) -> list[NodeHandle]: ...


def grow_best_first(grower: Grower, root: NodeHandle, max_leaves: int) -> list[int]:
    """Return the records of the nodes that were divided but are to be leaves."""
    frontier = [_entry(node) for node in grower.search([root], None)]
    divided: dict[NodeHandle, list[Entry]] = {}
    n_left = max_leaves - 1
    while frontier and n_left:
        node = frontier[0][2]
        if node.n_branches - 1 > n_left:
            heapq.heappop(frontier)
            continue
        if node not in divided:
            _divide(grower, _look_ahead(frontier, divided, 1 + int(n_left * LOOK_AHEAD_SHARE)), divided)
        heapq.heappop(frontier)
        for child in divided.pop(node):
            heapq.heappush(frontier, child)
        n_left -= node.n_branches - 1
    return [node.record for node in divided]


def _entry(node: NodeHandle) -> Entry:
    return -node.decrease, node.first_row, node


def _look_ahead(
    frontier: list[Entry], divided: dict[NodeHandle, list[Entry]], n_leaves: int
) -> list[NodeHandle]:
    """The undivided nodes among those that add the next `n_leaves`, going by the nodes known so far."""
    heap, chosen = frontier.copy(), []
    while heap and n_leaves > 0:
        node = heapq.heappop(heap)[2]
        n_leaves -= node.n_branches - 1
        if node not in divided:
            chosen.append(node)
        for child in divided.get(node, ()):
            heapq.heappush(heap, child)
    return chosen


def _divide(grower: Grower, nodes: list[NodeHandle], divided: dict[NodeHandle, list[Entry]]) -> None:
    def advance(thread: int | None, batch: list[NodeHandle]) -> tuple[()]:
        children = grower.divide(batch, thread)
        splittable = set(grower.search(children, thread))
        remaining = iter(children)
        for node in batch:
            divided[node] = [
                _entry(child) for child in islice(remaining, node.n_branches) if child in splittable
            ]
        return ()

    nodes.sort(key=lambda node: -node.n_rows)
    n_threads = count_threads(grower.n_threads, sum(node.n_rows for node in nodes) * grower.n_features)
    n_shared = 1 if len(nodes) == 1 else sum(map(grower.is_shared, nodes))
    advance(None, nodes[:n_shared])
    n_batches = min(len(nodes) - n_shared, 1 if n_threads == 1 else BATCHES_PER_THREAD * n_threads)
    batches = [nodes[n_shared + first :: n_batches] for first in range(n_batches)]
    TaskQueue(advance, batches, lambda batch: -batch[0].n_rows, grower.token.cancel).drain(
        min(n_threads, n_batches)
    )
