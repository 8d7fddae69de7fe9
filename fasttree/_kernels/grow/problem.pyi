import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response

class Problem:
    rows: NDArray[np.uint32]
    def __init__(
        self,
        table: BinnedTable,
        targets: Response,
        limits: Limits,
        max_stored_codes: int,
        method: str,
        opens_every_bin: bool,
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def histogram_bytes(self) -> int: ...
    def store_histograms(self, min_rows: int) -> None: ...
    def join_shards(self, repeats_rows: bool) -> None: ...
