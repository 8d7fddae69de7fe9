from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._tree.tree import Tree
from fasttree.engine._arguments import RowTargets

_Ints: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]
_Flags: TypeAlias = NDArray[np.bool_]

capsule: object
address: int

class TableHandle:
    def __init__(self, binned: BinnedTable, bins: object = None) -> None: ...
    @property
    def address(self) -> int: ...
    @property
    def n_codes(self) -> int: ...
    def find_edges(self, feature: int) -> _Floats: ...
    def histogram(
        self, target: RowTargets, rows: _Ints | None, features: _Ints | None, out: _Floats
    ) -> None: ...
    def score_thresholds(self, target: RowTargets, rows: _Ints | None, feature: int, out: _Floats) -> int: ...
    def best_split(
        self,
        target: RowTargets,
        rows: _Ints | None,
        features: _Ints | None,
        min_rows: int,
        min_weight: float,
        goes_left: _Flags,
    ) -> dict[str, Any]: ...
    def partition(self, rows: _Ints | None, feature: int, goes_left: _Flags, out: _Ints) -> int: ...

def connect_engine(bins: type, grow: Callable[..., Tree]) -> None: ...
def find_leaves(
    handle: TableHandle,
    tree: Tree,
    start: int,
    stop: int,
    out: _Ints,
    rows: NDArray[np.uint32] | None = None,
    bounds: _Ints | None = None,
) -> None: ...
