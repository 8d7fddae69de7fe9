import numpy as np
from numpy.typing import NDArray

from fasttree._explanation.ledgers import Ledger
from fasttree._tree.tree import Tree

def credit_paths(tree: Tree | Ledger, ends: NDArray[np.int64], sums: NDArray[np.float64]) -> None: ...
def credit_parts(
    tree: Tree,
    rows: NDArray[np.int64],
    leaves: NDArray[np.int64],
    shares: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None: ...
