import numpy as np
from numpy.typing import NDArray

def seed_of_tree(forest_seed: int, number: int) -> int: ...
def draw_rows(
    seed: int, n_draws: int, n_rows: int, running_weights: NDArray[np.float64] | None, first: int = 0
) -> NDArray[np.int32]: ...
