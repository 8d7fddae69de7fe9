from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SUM: float

class NewtonCriterion:
    def __init__(self, l2: float, gradient: float, hessian: float, size: float, n_flat: float) -> None: ...

def load_pairs(
    given: NDArray[Any], weights: NDArray[np.float64] | None, start: int, stop: int, out: NDArray[np.float64]
) -> tuple[float, float, float, float]: ...
