"""From `ccp_cv` to the rows that each fold grows on and is scored on."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.targets import Target


class Fold(NamedTuple):
    """Masks of the table's rows. Each has at least one row, and only rows with weight."""

    train: NDArray[np.bool_]
    test: NDArray[np.bool_]


def check_cv(cv: Any) -> None:
    if isinstance(cv, Integral):
        is_valid = int(cv) >= 2
    else:
        is_valid = not isinstance(cv, str | bytes | type) and (
            hasattr(cv, "split") or isinstance(cv, Iterable)
        )
    if not is_valid:
        raise ValueError(
            "ccp_cv must be an integer of at least 2, a splitter or an iterable of (train, test) pairs, "
            f"got {cv!r}."
        )


def deal_folds(n_folds: int, target: Target, has_weight: NDArray[np.bool_], seed: int) -> Iterator[Fold]:
    """Shuffled folds. Dealt a class at a time, each gets its share of every class to within a row."""
    # RandomState, unlike Generator, gives the same numbers in every version of NumPy.
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(has_weight))
    if len(rows) < 2:
        return
    if target.classes is not None:
        rows = rows[np.lexsort(target.values[rows].T)]
    for fold in range(min(n_folds, len(rows))):
        test = np.zeros(len(has_weight), np.bool_)
        test[rows[fold::n_folds]] = True
        yield Fold(has_weight & ~test, test)


def read_folds(
    cv: Any, target: Target, has_weight: NDArray[np.bool_], kept: NDArray[np.bool_] | None
) -> Iterator[Fold]:
    """The folds of a splitter or an iterable. They number the caller's rows, of which `kept` are here."""
    kept = np.ones(len(has_weight), np.bool_) if kept is None else kept
    pairs = cv.split(np.zeros((len(kept), 1)), _restore_target(target, kept)) if hasattr(cv, "split") else cv
    n_pairs = n_folds = 0
    for pair in pairs:
        n_pairs += 1
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise ValueError(
                f"ccp_cv must give (train, test) pairs, but item {n_pairs} is not one."
            ) from None
        fold = Fold(*(_read_rows(rows, len(kept))[kept] & has_weight for rows in (train, test)))
        if fold.train.any() and fold.test.any():
            n_folds += 1
            yield fold
    if not n_pairs:
        raise ValueError("ccp_cv gave no folds. A generator is used up by one fit; pass a list instead.")
    if not n_folds:
        raise ValueError("ccp_cv gave no fold that has rows with weight both to train on and to test on.")


def _restore_target(target: Target, kept: NDArray[np.bool_]) -> NDArray[Any]:
    """A y for a splitter. Dropped rows join the commonest class, so that they make no small stratum."""
    filler = 0 if target.classes is None else [np.bincount(codes).argmax() for codes in target.values.T]
    y = np.full((len(kept), target.values.shape[1]), filler, target.values.dtype)
    y[kept] = target.values
    return y[:, 0] if y.shape[1] == 1 else y


def _read_rows(rows: Any, n_rows: int) -> NDArray[np.bool_]:
    positions = np.asarray(rows)
    if positions.dtype == np.bool_ and positions.shape == (n_rows,):
        return positions
    mask = np.zeros(n_rows, np.bool_)
    if not positions.size:
        return mask
    if positions.ndim != 1 or positions.dtype.kind not in "iu":
        raise ValueError(
            f"ccp_cv must give rows as a vector of integers or a mask of length {n_rows}, "
            f"got {positions.dtype} of shape {positions.shape}."
        )
    if not 0 <= positions.min() <= positions.max() < n_rows:
        raise ValueError(
            f"ccp_cv gave rows from {positions.min()} to {positions.max()}, but X has rows 0 to {n_rows - 1}."
        )
    mask[positions] = True
    return mask
