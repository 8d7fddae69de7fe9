import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells, SparseCells

def read_column(
    cells: Cells, index: int, n_rows: int, rows: NDArray[np.uint32] | None = None
) -> NDArray[np.float64]: ...
def read_sparse_column(
    cells: SparseCells, index: int, n_rows: int, rows: NDArray[np.uint32] | None = None
) -> NDArray[np.float64]: ...
