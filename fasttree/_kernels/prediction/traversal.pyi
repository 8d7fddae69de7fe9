import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells
from fasttree._tree.tree import Tree

class Router:
    def __init__(self, tree: Tree, leaf_numbers: NDArray[np.float64] | None = None) -> None: ...
    def find_leaves(self, cells: Cells, start: int, stop: int) -> NDArray[np.int64]: ...

def trace_paths(
    parents: NDArray[np.int64], depths: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
