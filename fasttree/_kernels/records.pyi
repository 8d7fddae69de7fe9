from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Log: ...

def assemble(
    logs: list[Log],
    undone: Iterable[int],
    n_values: int,
    bin_offsets: NDArray[np.int64],
    bin_lowest: NDArray[np.float64],
    bin_highest: NDArray[np.float64],
) -> dict[str, Any]: ...
