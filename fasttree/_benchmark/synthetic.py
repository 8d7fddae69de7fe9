"""The table that the benchmarks use when they are given none."""

import numpy as np
from numpy.typing import NDArray

SYNTHETIC_COLUMNS = 28


def synthetic_table(n_rows: int, seed: int = 0) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Normal columns, every fourth one log-normal, and a noisy label with interactions."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((n_rows, SYNTHETIC_COLUMNS), dtype=np.float32)
    x = X.T
    x[::4] = np.exp(x[::4])
    terms = [
        np.log(x[0]) * x[1],
        np.sin(2 * x[2]),
        0.8 * (x[3] > 0.5) * x[5],
        0.5 * x[6],
        -0.4 * np.abs(x[7]),
    ]
    terms += [0.3 * x[9], 0.2 * x[10] * x[11], 0.7 * generator.standard_normal(n_rows)]
    return X, np.asarray(np.greater(sum(terms), -0.3), np.int64)
