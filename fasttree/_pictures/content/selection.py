"""Which nodes of a tree a picture shows: whole levels from the top, and a wide split's largest branches."""

from typing import NamedTuple

from fasttree._tree.tree import Tree

# What can be read on one screen.
READABLE_NODES = 40
READABLE_DEPTH = 8
# The most that any picture holds. A page of that many is about 6 MB.
MOST_NODES = 25_000
# In a tree that does not fit, one split's branches may take this part of the room.
SPLIT_SHARE = 1 / 4


class Place(NamedTuple):
    nodes: list[int]  # One, or the small branches of a wide split, which share a card.
    parent: int  # An index among the places; -1 for the root.
    depth: int
    is_open: bool  # Whether its children are shown.


def select_places(tree: Tree, max_depth: int | None, max_nodes: int | None) -> list[Place]:
    """In preorder."""
    if max_nodes is not None and not 1 <= max_nodes <= MOST_NODES:
        raise ValueError(f"max_nodes must be from 1 to {MOST_NODES:,}, got {max_nodes!r}.")
    if max_depth is None and max_nodes is None:
        max_depth, max_nodes = READABLE_DEPTH, READABLE_NODES
    shown = _open_levels(tree, tree.max_depth if max_depth is None else max_depth, max_nodes or MOST_NODES)

    places: list[Place] = []
    stack = [([0], -1, 0)]
    while stack:
        nodes, parent, depth = stack.pop()
        children = shown.get(nodes[0], [])
        stack += [(group, len(places), depth + 1) for group in reversed(children)]
        places.append(Place(nodes, parent, depth, bool(children)))
    return places


def _open_levels(tree: Tree, max_depth: int, max_nodes: int) -> dict[int, list[list[int]]]:
    """The children of each split that is opened, grouped by card."""
    most_branches = max_nodes if tree.node_count <= max_nodes else max(2, int(max_nodes * SPLIT_SHARE))
    shown: dict[int, list[list[int]]] = {}
    level, room = [0], max_nodes - 1
    for _ in range(min(max_depth, tree.max_depth)):
        opened = {node: _group_children(tree, node, most_branches) for node in level}
        room -= sum(map(len, opened.values()))
        if room < 0:
            break
        shown |= opened
        level = [group[0] for groups in opened.values() for group in groups if len(group) == 1]
    return shown


def _group_children(tree: Tree, node: int, most: int) -> list[list[int]]:
    children = tree.children(node)
    if len(children) <= most:
        return [[child] for child in children]
    # The branch for missing values is always shown.
    takes_missing, weights = tree.takes_missing, tree.weighted_n_node_samples
    ranked = sorted(children, key=lambda child: (not takes_missing[child], -weights[child]))
    return [*([child] for child in sorted(ranked[: most - 1])), sorted(ranked[most - 1 :])]
