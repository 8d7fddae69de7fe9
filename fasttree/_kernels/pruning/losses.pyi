from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Nodes: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

def sum_losses(
    parents: _Nodes,
    values: _Floats,
    node_rows: NDArray[np.int64],
    leaves: _Nodes,
    truth: _Floats,
    weights: _Floats,
    loss_name: str,
    unit: float,
) -> _Floats: ...
