"""The kernels on plain arrays. Importing this loads NumPy and no other heavy library.

Every function may be called from many threads at once. `capi` holds the C functions, for ctypes and Numba.
"""

from fasttree._growth.custom import Criterion
from fasttree._kernels.capi.functions import capsule as _C_API  # noqa: F401  (fasttree.h opens it.)
from fasttree._kernels.capi.functions import connect_engine as _connect_engine
from fasttree.engine import capi
from fasttree.engine._bins import Bins, _table_address  # noqa: F401  (fasttree.h calls the second.)
from fasttree.engine._from_c import grow_for_c as _grow_for_c
from fasttree.engine._grow import grow
from fasttree.engine._nodes import Split, best_split, histogram, partition
from fasttree.engine._thresholds import ThresholdScores, score_thresholds
from fasttree.engine._tree import GrownTree

_connect_engine(Bins, _grow_for_c)

__all__ = [
    "Bins",
    "Criterion",
    "GrownTree",
    "Split",
    "ThresholdScores",
    "best_split",
    "capi",
    "grow",
    "histogram",
    "partition",
    "score_thresholds",
]
