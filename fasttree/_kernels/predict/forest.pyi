from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells
from fasttree._forest.quantiles import LeafTargets
from fasttree._kernels.predict.tree import Predictor

_Ints: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

class ForestPredictor:
    features: NDArray[np.int64]
    width: int
    def __init__(self, predictors: list[Predictor], tables: list[_Floats | None]) -> None: ...
    def add_values(
        self, cells: Cells, start: int, stop: int, sums: _Floats, counted: Any = None, first_bit: int = 0
    ) -> None: ...
    def find_leaves(self, cells: Cells, start: int, stop: int, leaves: _Ints) -> None: ...

class PermutationScorer:
    def __init__(
        self,
        forest: ForestPredictor,
        cells: Cells,
        truth: Any,
        weights: _Floats | None,
        regrets: _Floats | None,
        tie: float,
    ) -> None: ...
    def add_rises(
        self, tree: int, max_depth: int, shuffled_rows: _Ints, start: int, stop: int, sums: _Floats
    ) -> None: ...

def group_by_leaf(leaf_of_rank: _Ints, node_offsets: NDArray[Any], grouped_ranks: NDArray[Any]) -> None: ...
def find_quantiles(kept: LeafTargets, leaf_starts: _Ints, quantiles: _Floats, out: _Floats) -> None: ...
