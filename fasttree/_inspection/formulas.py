"""The classification criteria as formulas on class counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._fitting.parameters import check_criterion
from fasttree._growth.params import CLASS_CRITERIA


def impurity(counts: ArrayLike, criterion: str = "gini") -> float:
    """How mixed a node is: 0 for one class, and highest for equal classes.

    Parameters
    ----------
    counts : vector
        The count, weight or share of each class.
    criterion : "gini", "entropy" (also called "log_loss") or "gain_ratio"
        Entropy is in bits. It is also the impurity behind gain ratio.
    """
    check_criterion(criterion, CLASS_CRITERIA)
    shares = _read_shares("counts", counts, 1, "a vector with a count for each class")
    return float(shares @ (1 - shares)) if criterion == "gini" else _entropy(shares)


def split_score(table: ArrayLike, criterion: str = "gini") -> float:
    """The gain of a split: the node's impurity less its branches', each weighted by its size.

    Parameters
    ----------
    table : matrix
        A row of class counts or weights for each branch. Empty branches count for nothing.
    criterion : "gini", "entropy" (also called "log_loss") or "gain_ratio"
        Gain ratio divides the gain in entropy by the entropy of the branches' sizes. It is 0 if one branch
        has every row.
    """
    check_criterion(criterion, CLASS_CRITERIA)
    shares = _read_shares("table", table, 2, "a matrix with a row of class counts for each branch")
    shares = shares[shares.any(axis=1)]
    if len(shares) == 1:
        return 0.0
    sizes, overall = shares.sum(axis=1), shares.sum(axis=0)
    within = shares / sizes[:, None]
    # Both compare each branch with the node, since a difference of impurities would lose a small gain.
    if criterion == "gini":
        return float(sizes @ ((within - overall) ** 2).sum(axis=1))
    branches, classes = shares.nonzero()
    surprises = np.log2(within[branches, classes]) - np.log2(overall[classes])
    gain = max(0.0, float(shares[branches, classes] @ surprises))
    return min(gain / _entropy(sizes), 1.0) if criterion == "gain_ratio" else gain


def _entropy(shares: NDArray[np.float64]) -> float:
    shares = shares[shares > 0]
    return abs(float(shares @ np.log2(shares)))


def _read_shares(parameter: str, given: Any, n_dimensions: int, wanted: str) -> NDArray[np.float64]:
    try:
        counts = np.asarray(given)
        if counts.dtype.kind not in "biufO":
            raise TypeError(f"it holds {counts.dtype}")
        counts = counts.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{parameter} must be {wanted}: {error}") from None
    if counts.ndim != n_dimensions:
        raise ValueError(f"{parameter} must be {wanted}, but its shape is {counts.shape}.")
    if n_wrong := np.count_nonzero(~np.isfinite(counts) | (counts < 0)):
        raise ValueError(f"{parameter} has {n_wrong} negative, missing or infinite value(s).")
    if not counts.any():
        raise ValueError(f"{parameter} must have at least one positive count.")
    counts /= counts.max()  # So that the sum cannot overflow.
    shares: NDArray[np.float64] = counts / counts.sum()
    return shares
