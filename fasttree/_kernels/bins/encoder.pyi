from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells, SparseCells

ROWS_PER_TILE: int

class EncoderState:
    lowest: NDArray[np.float64]
    maxima: NDArray[np.float64]
    has_missing: NDArray[np.bool_]
    def __init__(self, lowest: NDArray[np.float64] | None, n_features: int) -> None: ...
    def unseen_values(self) -> NDArray[np.float64]: ...

class Encoder:
    def __init__(
        self,
        cells: Cells,
        features: Sequence[int],
        outputs: Sequence[NDArray[Any] | None],
        narrow: NDArray[np.uint8],
        narrow_order: Sequence[int],
        bin_offsets: NDArray[np.int64],
        bin_lowest: NDArray[np.float64],
        bin_highest: NDArray[np.float64],
        single_valued: NDArray[np.bool_] | None,
    ) -> None: ...
    def encode(self, start: int, stop: int, state: EncoderState) -> None: ...

def check_compressed(
    offsets: NDArray[np.int64], indices: NDArray[np.int32] | NDArray[np.int64], line_length: int
) -> tuple[bool, bool]: ...
def rank_columns(
    cells: SparseCells, is_sparse: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.int64], NDArray[np.uint32], NDArray[Any]]: ...
