import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response

GROUP_SIZE: int

class Fit:
    rows: NDArray[np.uint32]
    def __init__(
        self, table: BinnedTable, target: Response, limits: Limits, max_stored_codes: int
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def histogram_bytes(self) -> int: ...
    def store_histograms(self, min_rows: int) -> None: ...
    def cancel(self) -> None: ...
