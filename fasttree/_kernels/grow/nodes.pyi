from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.cancellation import CancelToken
from fasttree._kernels.common.workspace import Worker
from fasttree._kernels.grow.problem import Problem
from fasttree._kernels.grow.records import Log

STAGE_NUMBERS: dict[str, int]
STOP: int

def sample_stages(stage: NDArray[np.int32], microseconds: int) -> list[int]: ...

class NodeHandle:
    def __init__(self, n_rows: int, seed: int, place: tuple[Any, ...] | None = None) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def first_row(self) -> int: ...
    @property
    def record(self) -> int: ...
    @property
    def decrease(self) -> float: ...
    @property
    def n_branches(self) -> int: ...
    @property
    def histogram(self) -> bytes | None: ...

class TreeWorker(Worker):
    log: Log
    def __init__(
        self,
        problem: Problem,
        token: CancelToken,
        n_threads: int,
        number: int,
        stage: NDArray[np.int32] | None = None,
    ) -> None: ...
    def restart(self, problem: Problem, token: CancelToken, n_threads: int) -> None: ...
    def search(
        self, handles: list[NodeHandle], team: Callable[[int], None] | None = None
    ) -> list[NodeHandle]: ...
    def divide(
        self, handles: list[NodeHandle], min_kept_rows: int, team: Callable[[int], None] | None = None
    ) -> list[NodeHandle]: ...
    def finish(self, root: NodeHandle) -> None: ...
