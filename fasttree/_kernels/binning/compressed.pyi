import numpy as np
from numpy.typing import NDArray

def survey_lines(
    offsets: NDArray[np.int64], indices: NDArray[np.int32] | NDArray[np.int64], line_length: int
) -> tuple[bool, bool]: ...
