import numpy as np
from numpy.typing import NDArray

def spend_budget(
    parents: NDArray[np.int64],
    gains: NDArray[np.float64],
    prices: NDArray[np.int64],
    budget: int,
    tolerance: float,
) -> NDArray[np.bool_]: ...
