from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SUM: float

class NewtonCriterion:
    def __init__(self, pairs: NDArray[Any], weights: NDArray[np.float64] | None, l2: float) -> None: ...
    def add_up(self, start: int, stop: int) -> tuple[float, float, float, float]: ...
    def set_root(self, gradient: float, hessian: float, size: float, n_flat: float) -> None: ...
