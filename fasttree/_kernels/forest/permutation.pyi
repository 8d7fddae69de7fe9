from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells
from fasttree._kernels.forest.voting import Voters

def shuffle_rows(rows: NDArray[np.int64], seed: int) -> None: ...

class Shuffler:
    def __init__(
        self, forest: Voters, cells: Cells, truth: NDArray[Any], weights: NDArray[np.float64] | None
    ) -> None: ...
    def add_rises(
        self,
        tree: int,
        depth: int,
        rows: NDArray[np.int64],
        start: int,
        stop: int,
        rises: NDArray[np.float64],
    ) -> None: ...
