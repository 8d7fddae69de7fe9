"""A tree with a criterion of its own, the Hellinger distance, which a rare class does not skew."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fasttree


def hellinger(left: NDArray[np.float64], right: NDArray[np.float64]) -> float:
    """How differently the classes are shared out. Pruning and importances need it weighed by the rows."""
    negatives, positives = left[0] + right[0], left[1] + right[1]
    on_left = math.sqrt(left[0] / negatives) - math.sqrt(left[1] / positives)
    on_right = math.sqrt(right[0] / negatives) - math.sqrt(right[1] / positives)
    return float((negatives + positives) * math.sqrt(on_left**2 + on_right**2))


def positive_share(sums: NDArray[np.float64]) -> float:
    return float(sums[1] / (sums[0] + sums[1]))


HELLINGER = fasttree.Criterion(hellinger, positive_share)


def to_statistics(is_positive: NDArray[np.bool_]) -> NDArray[Any]:
    """Their sums are the counts of the two classes."""
    return np.column_stack([~is_positive, is_positive])


def main() -> None:
    X = np.random.default_rng(0).integers(0, 100, size=(50_000, 5))
    y = (X[:, 1] >= 90) & (X[:, 3] < 5)
    tree = fasttree.DecisionTreeRegressor(criterion=HELLINGER, max_depth=3).fit(X, to_statistics(y))
    print(fasttree.export_rules(tree))


if __name__ == "__main__":
    main()
