from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.common.workspace import Worker
from fasttree._kernels.grow.records import Log
from fasttree._kernels.predict.tree import Predictor

_Floats: TypeAlias = NDArray[np.float64]
_Packed: TypeAlias = tuple[int, int, Predictor, _Floats | None]
_Leaves: TypeAlias = tuple[NDArray[Any], NDArray[Any], NDArray[np.uint8], _Floats]

def pack_log(
    log: Log, worker: Worker, n_features: int, n_values: int, has_classes: bool
) -> tuple[_Packed, _Leaves, _Floats]: ...
