"""Split every node that the limits allow."""

from fasttree._growth.crew import Crew
from fasttree._growth.descent import descend
from fasttree._kernels.growth.worker import OpenNode

# A kernel finishes a subtree of this size by itself, in some milliseconds, which hides the Python around it.
SUBTREE_CELLS = 1 << 22
# Small tables are cut finer than that, so that no thread is left with the last large piece.
SUBTREES_PER_THREAD = 8


def grow_depth_first(crew: Crew, root: OpenNode) -> None:
    subtree_rows = SUBTREE_CELLS // crew.n_features
    if crew.n_threads > 1:
        subtree_rows = min(subtree_rows, root.n_rows // (SUBTREES_PER_THREAD * crew.n_threads))
    elif root.n_rows <= subtree_rows:
        crew.workers[0].finish(root)
        return

    def split(thread: int | None, node: OpenNode) -> list[OpenNode]:
        if node.n_rows > subtree_rows:
            return crew.divide(crew.search([node], thread), thread)
        crew.workers[thread or 0].finish(node)
        return []

    descend(root, split, crew.is_shared, crew.fit.cancel, crew.n_threads)
