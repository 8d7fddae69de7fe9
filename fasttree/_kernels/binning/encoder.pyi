from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells

ROWS_PER_TILE: int

class Findings:
    lowest: NDArray[np.float64]
    tops: NDArray[np.float64]
    has_missing: NDArray[np.bool_]
    def __init__(self, lowest: NDArray[np.float64] | None, n_features: int) -> None: ...
    def strays(self) -> NDArray[np.float64]: ...

class Encoder:
    def __init__(
        self,
        cells: Cells,
        features: Sequence[int],
        outputs: Sequence[NDArray[Any]],
        narrow: NDArray[np.uint8],
        narrow_order: Sequence[int],
        bin_offsets: NDArray[np.int64],
        bin_lowest: NDArray[np.float64],
        bin_highest: NDArray[np.float64],
        watched: NDArray[np.bool_] | None,
    ) -> None: ...
    def encode(self, start: int, stop: int, findings: Findings) -> None: ...
