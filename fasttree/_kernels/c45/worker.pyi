from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.c45 import Features, Settings
from fasttree._growth.cancellation import CancelToken
from fasttree._kernels.common.workspace import Worker
from fasttree._kernels.grow.problem import Problem
from fasttree._kernels.grow.records import Log

TOLERANCE: float

class LinkedHandle:
    @property
    def n_rows(self) -> int: ...

class LinkedTree:
    def __init__(self, problem: Problem, settings: Settings, features: Features) -> None: ...
    def root(self) -> LinkedHandle: ...

class C45Worker(Worker):
    @property
    def has_won(self) -> NDArray[np.bool_]: ...
    def __init__(self, tree: LinkedTree, token: CancelToken, n_threads: int) -> None: ...
    def open(
        self, handle: LinkedHandle, min_rows: int, team: Callable[[int], None] | None = None
    ) -> list[LinkedHandle]: ...
    def close(self, handle: LinkedHandle) -> bool: ...
    def finish(self, handle: LinkedHandle) -> None: ...
    def log_tree(self) -> Log: ...
