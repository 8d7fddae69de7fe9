from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.common.workspace import Worker
from fasttree._kernels.predict.tree import Predictor

_Floats: TypeAlias = NDArray[np.float64]

BLOCK_ROWS: int
VECTOR_ROWS: int

class ShapTrees:
    path_columns: int
    n_bytes: int
    def __init__(self, n_slots: int, n_values: int) -> None: ...
    def add(
        self,
        worker: Worker,
        predictor: Predictor,
        parents: NDArray[np.int64],
        weights: _Floats,
        values: _Floats,
        slots: NDArray[np.uint32],
        blends: bool,
    ) -> list[float]: ...
    def explain(
        self, worker: Worker, cells: _Floats, points: _Floats, weights: _Floats, sums: _Floats
    ) -> None: ...
