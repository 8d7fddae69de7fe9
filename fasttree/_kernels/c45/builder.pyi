from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.c45 import Features, Settings
from fasttree._kernels.growth.job import Fit

TOLERANCE: float

class Limb:
    @property
    def n_rows(self) -> int: ...

class LinkedTree:
    def __init__(self, fit: Fit, settings: Settings, features: Features) -> None: ...
    def root(self) -> Limb: ...
    def flatten(
        self,
    ) -> tuple[
        NDArray[np.int64],
        NDArray[np.int64],
        NDArray[np.int64],
        NDArray[np.float64],
        NDArray[np.int64],
        NDArray[np.float64],
    ]: ...

class Builder:
    @property
    def has_won(self) -> NDArray[np.bool_]: ...
    def __init__(self, tree: LinkedTree) -> None: ...
    def open(self, limb: Limb, min_rows: int, team: Callable[[int], None] | None = None) -> list[Limb]: ...
    def close(self, limb: Limb) -> bool: ...
    def finish(self, limb: Limb) -> None: ...
    def help(self, lead: Builder, task: int, n_tasks: int) -> None: ...
