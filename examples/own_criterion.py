"""A tree with a criterion of its own, the Hellinger distance, which a rare class does not skew.

The engine counts and divides the rows, and NumPy scores the counts.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree import engine


def hellinger(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """From counts[feature, code, class], the score of sending each code and those below it left."""
    left = counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
    gaps = np.diff(np.sqrt([left, 1 - left]), axis=-1)[..., 0]
    return np.asarray(np.hypot(*gaps))


def find_rules(bins: engine.Bins, y: NDArray[Any], max_depth: int) -> list[tuple[str, int, int]]:
    """Each leaf's rule, rows and positives, for numeric columns with no missing values."""
    rules = []
    stack = [(list[str](), np.arange(len(y)), engine.histogram(bins, y))]
    while stack:
        conditions, rows, counts = stack.pop()
        totals = counts[0].sum(axis=0)
        scores = hellinger(counts) if totals.all() and len(conditions) < max_depth else np.zeros(1)
        if not scores.any():
            rules.append((" and ".join(conditions), len(rows), int(totals[1])))
            continue
        feature, code = divmod(int(scores.argmax()), bins.n_codes)
        left, right = engine.partition(bins, feature, np.arange(bins.n_codes) <= code, rows=rows, out=rows)
        left_counts = engine.histogram(bins, y, rows=left)
        edge = np.asarray(bins.edges[feature])[code]
        stack.append(([*conditions, f"x{feature} > {edge:.1f}"], right, counts - left_counts))
        stack.append(([*conditions, f"x{feature} <= {edge:.1f}"], left, left_counts))
    return rules


def main() -> None:
    X = np.random.default_rng(0).integers(0, 100, size=(50_000, 5))
    y = (X[:, 1] >= 90) & (X[:, 3] < 5)
    for rule, n_rows, n_positive in find_rules(engine.Bins(X), y, max_depth=3):
        print(f"{rule}: {n_positive / n_rows:.0%} of {n_rows:,} rows")


if __name__ == "__main__":
    main()
