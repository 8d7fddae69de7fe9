import numpy as np
from numpy.typing import NDArray

def find_links(
    parents: NDArray[np.int64],
    split_gains: NDArray[np.float64],
    split_widths: NDArray[np.int64],
    tolerance: float,
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]: ...
