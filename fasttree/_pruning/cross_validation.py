"""Choose a tree on the cost-complexity path by cross-validation."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fasttree._data.targets import Target
from fasttree._pruning.losses import HeldOut, choose_unit, measure_nodes, scale_weights
from fasttree._pruning.path import TIE_TOLERANCE, Path, find_costs, find_falls, trace_path
from fasttree._pruning.rules import keep_splits
from fasttree._tree.tree import Tree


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


class Grower(Protocol):
    @property
    def target(self) -> Target: ...

    @property
    def weights(self) -> NDArray[np.float64] | None: ...

    @property
    def costs(self) -> NDArray[np.float64] | None: ...

    def grow(self, included: NDArray[np.bool_] | None = None) -> Tree: ...

    def find_leaves(self, tree: Tree, rows: NDArray[np.integer[Any]]) -> NDArray[np.int64]: ...


class Choice(NamedTuple):
    tree: Tree
    alpha: float
    table: dict[str, NDArray[Any]]


def prune_by_folds(grower: Grower, folds: Iterable[Fold], loss: str, rule: Literal["min", "1se"]) -> Choice:
    tree = grower.grow()
    path = trace_path(tree.parent, find_costs(tree))
    alphas, unit = _list_candidates(path), choose_unit(tree, loss)
    weights = scale_weights(grower.weights, len(grower.target.values))

    sums, times_tested = np.zeros((2, len(alphas))), np.zeros(len(weights))
    root_alpha = path.alphas[-1]
    for fold in folds:
        fold_tree, rows = grower.grow(fold.train), np.flatnonzero(fold.test)
        held_out = HeldOut(
            grower.find_leaves(fold_tree, rows), grower.target.values[rows], weights[rows], grower.costs
        )
        fold_path, by_step = _score_path(fold_tree, held_out, loss, unit)
        sums += by_step[:, fold_path.step_at(alphas)]
        times_tested += fold.test
        root_alpha = max(root_alpha, fold_path.alphas[-1])
    alphas[-1] = root_alpha  # Finite, and still enough to prune every one of these trees to its root.

    errors, standard_errors = _summarize(sums, weights * times_tested)
    steps = path.step_at(alphas)
    chosen = _choose(errors, standard_errors, rule)
    table = {
        "alpha": alphas,
        "n_leaves": path.n_leaves[steps],
        "impurity": path.impurities[steps],
        "cv_error": errors * unit,
        "cv_standard_error": standard_errors * unit,
    }
    return Choice(keep_splits(tree, path.splits_at(steps[chosen])), float(alphas[chosen]), table)


def validate_path(
    tree: Tree, rows: HeldOut, loss: str
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """For each step of the tree's path: its leaves, and its mean loss on the rows with a standard error."""
    unit = choose_unit(tree, loss)
    path, sums = _score_path(tree, rows, loss, unit)
    errors, standard_errors = _summarize(sums, rows.weights) * unit
    return path.n_leaves, errors, standard_errors


def find_smallest_within(errors: NDArray[np.float64], limit: float) -> int:
    """Of trees that run from the largest to the smallest, the last whose error is within the limit."""
    return len(errors) - 1 - int(np.argmax(errors[::-1] <= limit * (1 + TIE_TOLERANCE)))


def _list_candidates(path: Path) -> NDArray[np.float64]:
    """An alpha for each tree that one can give: the geometric middle of the range over which it is best."""
    roots = np.sqrt(np.unique(path.alphas))
    return np.append(roots[:-1] * roots[1:], np.inf)


def _score_path(tree: Tree, rows: HeldOut, loss: str, unit: float) -> tuple[Path, NDArray[np.float64]]:
    """The tree's path, and as [2, step] the weighted sums of the loss and of its square."""
    path = trace_path(tree.parent, find_costs(tree))
    # At step 0 a row loses where it ends. A split takes over its children's rows at the step that undoes it.
    changes = []
    for reaching, ending in measure_nodes(tree, rows, loss, unit):
        changes.append(np.bincount(path.last_steps + 1, find_falls(tree.parent, reaching) - ending))
        changes[-1][0] += ending.sum()
    return path, np.maximum(np.cumsum(changes, axis=1), 0)


def _summarize(sums: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """[2, candidate]: the mean loss of a held-out row, and its standard error."""
    total = weights.sum()
    if not total:  # A table of one row has no folds.
        return np.full_like(sums, np.nan)
    means, mean_squares = sums / total
    # Uneven weights are worth fewer rows, and a row that is tested again is not a new one.
    n_effective = 1 / np.square(weights / total).sum()
    return np.array([means, np.sqrt(np.maximum(mean_squares - means**2, 0) / n_effective)])


def _choose(errors: NDArray[np.float64], standard_errors: NDArray[np.float64], rule: str) -> int:
    best = find_smallest_within(errors, errors.min())
    return best if rule == "min" else find_smallest_within(errors, errors[best] + standard_errors[best])
