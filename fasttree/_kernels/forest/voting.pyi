import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells
from fasttree._kernels.prediction.traversal import Router

class Voters:
    width: int
    def __init__(self, routers: list[Router], tables: list[NDArray[np.float64] | None]) -> None: ...
    def add_values(
        self,
        cells: Cells,
        start: int,
        stop: int,
        sums: NDArray[np.float64],
        counted: NDArray[np.uint8] | None = None,
        first_bit: int = 0,
    ) -> None: ...
    def find_leaves(self, cells: Cells, start: int, stop: int, leaves: NDArray[np.int64]) -> None: ...
