from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.growth.job import Fit

class Counter:
    def __init__(
        self, fits: list[Fit], rows: list[NDArray[np.uint32]], spans: NDArray[np.int64], repeats_rows: bool
    ) -> None: ...
    def divide(self, number: int, first_child: int, rule: tuple[Any, ...]) -> None: ...
    def measure(self, number: int, figures: NDArray[np.float64]) -> None: ...
    def count(self, number: int, scale: tuple[Any, ...], histogram: NDArray[np.uint8]) -> None: ...
