import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.api.tables import TableHandle
from fasttree._tree.tree import Tree

def find_leaves(handle: TableHandle, tree: Tree, start: int, stop: int, out: NDArray[np.int64]) -> None: ...
