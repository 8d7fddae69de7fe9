"""Tables of awkward shapes, each a variation on the synthetic one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._benchmark.synthetic import synthetic_table


class Shaped(NamedTuple):
    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None = None


def wide(n_rows: int, n_columns: int = 10_000) -> Shaped:
    X, y = synthetic_table(n_rows)
    noise = np.random.default_rng(1).standard_normal((n_rows, n_columns - X.shape[1]), dtype=np.float32)
    return Shaped(np.hstack([X, noise]), y)


def many_classes(n_rows: int) -> Shaped:
    """A thousand cells of a grid over three noisy columns."""
    X, _ = synthetic_table(n_rows)
    noisy = X[:, 1:4] + np.random.default_rng(1).normal(0, 0.05, (n_rows, 3))
    return Shaped(X, np.searchsorted(np.quantile(noisy, np.arange(1, 10) / 10), noisy) @ [100, 10, 1])


def many_categories(n_rows: int) -> Shaped:
    import pandas as pd

    (X, y), generator = synthetic_table(n_rows), np.random.default_rng(1)
    levels = generator.integers(0, 100_000, n_rows)
    is_flipped = (generator.random(100_000) < 0.3)[levels]
    return Shaped(pd.DataFrame(X).add_prefix("x").assign(shop=pd.Categorical(levels)), y ^ is_flipped)


def mostly_zeros(n_rows: int) -> Shaped:
    from scipy import sparse

    generator = np.random.default_rng(1)
    X = sparse.random(n_rows, 1000, 0.01, "csr", np.float32, generator)
    effects = generator.standard_normal(1000) / np.arange(1, 1001)
    return Shaped(X, np.greater(X @ effects + generator.normal(0, 0.01, n_rows), 0).astype(np.int64))


def mostly_zeros_dense(n_rows: int) -> Shaped:
    X, y, _ = mostly_zeros(n_rows)
    return Shaped(X.toarray(), y)


def mostly_missing(n_rows: int) -> Shaped:
    X, y = synthetic_table(n_rows)
    X[np.random.default_rng(1).random(X.shape, np.float32) < 0.9] = np.nan
    return Shaped(X, y)


def sorted_rows(n_rows: int) -> Shaped:
    X, y = synthetic_table(n_rows)
    order = np.lexsort((X[:, 2], y))
    return Shaped(X[order], y[order])


def rare_class(n_rows: int) -> Shaped:
    X, _ = synthetic_table(n_rows)
    signal = X[:, 1] + X[:, 2] + np.random.default_rng(1).normal(0, 0.2, n_rows)
    return Shaped(X, np.greater(signal, np.quantile(signal, 0.9999)).astype(np.int64))


def weighted(n_rows: int) -> Shaped:
    return Shaped(*synthetic_table(n_rows), np.random.default_rng(1).lognormal(size=n_rows))


def laid_out(dtype: type, order: Any) -> Callable[[int], Shaped]:
    def make(n_rows: int) -> Shaped:
        X, y = synthetic_table(n_rows)
        return Shaped(X.astype(dtype, order), y)

    return make


def strings(n_rows: int) -> Shaped:
    """Twelve columns of about forty words each."""
    import pandas as pd

    X, y = synthetic_table(n_rows)
    words = np.array([f"level {number}" for number in range(41)], object)
    return Shaped(pd.DataFrame(words[np.clip(X[:, :12] * 6 + 20, 0, 40).astype(int)]).add_prefix("x"), y)


# Each makes a table of so many rows.
SHAPES: dict[str, Callable[[int], Shaped]] = {
    "wide": wide,
    "tenfold": partial(wide, n_columns=280),
    "classes": many_classes,
    "categories": many_categories,
    "sparse": mostly_zeros,
    "zeros": mostly_zeros_dense,
    "missing": mostly_missing,
    "sorted": sorted_rows,
    "rare": rare_class,
    "weights": weighted,
    "float64": laid_out(np.float64, "C"),
    "fortran": laid_out(np.float32, "F"),
    "strings": strings,
    "small": laid_out(np.float32, "C"),
}
