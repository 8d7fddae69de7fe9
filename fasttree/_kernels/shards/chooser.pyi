from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.grow.records import Log
from fasttree._kernels.growth.job import Fit

class SharedNode:
    number: int
    figures: NDArray[np.float64] | None
    n_rows: int
    first_row: int
    depth: int
    record: int
    decrease: float
    n_branches: int
    scale: tuple[Any, ...]
    place: tuple[Any, ...]

class Chooser:
    log: Log
    def __init__(self, fit: Fit, repeats_rows: bool) -> None: ...
    def list_runs(self) -> list[tuple[int, int, str]]: ...
    def make_root(self, n_listed: int, seed: int) -> SharedNode: ...
    def may_split(self, shared: SharedNode) -> bool: ...
    def rescale(self, shared: SharedNode, merged: NDArray[np.float64]) -> bool: ...
    def search(
        self, shared: SharedNode, merged: NDArray[np.float64], histogram: NDArray[np.uint8] | None
    ) -> bool: ...
    def divide(self, shared: SharedNode) -> tuple[tuple[Any, ...], list[SharedNode]]: ...
