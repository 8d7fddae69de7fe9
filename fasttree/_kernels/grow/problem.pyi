from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets

class Problem:
    min_held_rows: int
    rows: NDArray[np.uint32]
    def __init__(
        self,
        table: BinnedTable,
        targets: Targets,
        params: GrowthParams,
        max_stored_codes: int,
        method: str,
        opens_every_bin: bool,
        allocate: Callable[[int], NDArray[np.uint32]],
        previous: Problem | None = None,
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def histogram_bytes(self) -> int: ...
    def store_histograms(self, min_rows: int) -> None: ...
    def join_shards(self, repeats_rows: bool) -> None: ...
