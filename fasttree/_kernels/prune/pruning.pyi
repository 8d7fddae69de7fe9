from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Ints: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

def find_links(
    parents: _Ints, split_gains: _Floats, split_widths: _Ints, tolerance: float
) -> tuple[_Ints, _Floats, _Ints]: ...
def spend_budget(
    parents: _Ints, gains: _Floats, prices: _Ints, budget: int, tolerance: float
) -> NDArray[np.bool_]: ...
def sum_losses(
    parents: _Ints,
    values: _Floats,
    node_rows: _Ints,
    leaves: _Ints,
    truth: _Floats,
    weights: _Floats,
    loss_name: str,
    unit: float,
) -> _Floats: ...
def find_helpful_splits(
    parents: _Ints, losses: _Floats, own_losses: _Floats, tolerance: float
) -> NDArray[np.bool_]: ...
