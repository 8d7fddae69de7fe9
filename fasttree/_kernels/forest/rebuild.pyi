import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.prediction.traversal import Router

def read_forks(
    router: Router,
) -> tuple[
    NDArray[np.int64], NDArray[np.float64], NDArray[np.uint8], NDArray[np.int64], NDArray[np.uint32]
]: ...
def link_children(marks: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64], int]: ...
def sum_up_splits(
    right: NDArray[np.int64],
    n_rows: NDArray[np.int64],
    weight: NDArray[np.float64],
    impurity: NDArray[np.float64],
    value: NDArray[np.float64],
    n_outputs: int,
    log_unit: float,
) -> None: ...
