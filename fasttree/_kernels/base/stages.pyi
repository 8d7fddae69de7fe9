import numpy as np
from numpy.typing import NDArray

STAGE_NUMBERS: dict[str, int]
STOP: int

def sample_stages(stage: NDArray[np.int32], microseconds: int) -> list[int]: ...
