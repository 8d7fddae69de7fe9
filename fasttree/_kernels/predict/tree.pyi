from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells
from fasttree._tree.tree import Tree

_Ints: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

class Predictor:
    n_features: int
    features: _Ints
    def __init__(self, tree: Tree, leaf_numbers: _Floats | None = None) -> None: ...
    def read_splits(self) -> tuple[NDArray[Any], ...]: ...
    def find_leaves(self, cells: Cells, start: int, stop: int) -> _Ints: ...
    def blend(self, cells: _Floats, branch_shares: _Floats, node_values: _Floats) -> _Floats: ...
    def list_parts(self, cells: _Floats, branch_shares: _Floats) -> tuple[_Ints, _Ints, _Floats]: ...
