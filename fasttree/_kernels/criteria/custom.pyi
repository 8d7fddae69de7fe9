from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_STATISTICS: int

def apply_value(functions: Any, sums: NDArray[np.float64]) -> NDArray[np.float64]: ...
def add_up_subtrees(parent: NDArray[np.int64], amounts: NDArray[np.float64]) -> None: ...
