import numpy as np
from numpy.typing import NDArray

def group_by_leaf(
    leaves: NDArray[np.int64], offsets: NDArray[np.uint32], ranks: NDArray[np.uint32]
) -> None: ...
def find_quantiles(
    starts: NDArray[np.int64],
    offsets: NDArray[np.uint32],
    ranks: NDArray[np.uint32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    levels: NDArray[np.float64],
    found: NDArray[np.float64],
) -> None: ...
