"""Split every node that the limits allow."""

from fasttree._growth.descent import descend
from fasttree._growth.grower import Grower
from fasttree._kernels.grow.nodes import NodeHandle

# A kernel finishes a subtree of this size by itself, in some milliseconds, which hides the Python around it.
SUBTREE_CELLS = 1 << 22
# Small tables are cut finer than that, so that no thread is left with the last large piece.
SUBTREES_PER_THREAD = 8


def grow_depth_first(grower: Grower, root: NodeHandle) -> None:
    subtree_rows = SUBTREE_CELLS // grower.n_features
    if grower.n_threads > 1:
        subtree_rows = min(subtree_rows, root.n_rows // (SUBTREES_PER_THREAD * grower.n_threads))
    elif root.n_rows <= subtree_rows:
        grower.workers[0].finish(root)
        return

    def split(thread: int | None, node: NodeHandle) -> list[NodeHandle]:
        if node.n_rows > subtree_rows:
            return grower.divide(grower.search([node], thread), thread)
        grower.workers[thread or 0].finish(node)
        return []

    descend(root, split, grower.is_shared, grower.token.cancel, grower.n_threads)
