"""A tree of Newton steps, from each row's gradient and Hessian."""

from numbers import Real
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.targets import Target
from fasttree._fitting.parameters import Parameters, draw_seed, plan_params
from fasttree._growth.grow import fill_logs
from fasttree._growth.grower import Grower
from fasttree._growth.targets import Targets
from fasttree._kernels.criteria.newton import MAX_SUM, NewtonCriterion, load_pairs
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.assembly import read_logs
from fasttree._tree.tree import Tree
from fasttree.engine._arguments import RowTargets, as_typed_array, read_row_weights
from fasttree.engine._bins import Bins

# The pairs are added up in blocks of one size, so that their sums do not depend on the number of threads.
BLOCK_ROWS = 1 << 16


class Workspace(NamedTuple):
    """The memory that one tree leaves to the next. Fresh pages would take longer to get than to fill."""

    pairs: NDArray[np.float64]
    grower: Grower | None = None


# A call takes its table's workspace out while it runs, so two threads never share one.
_WORKSPACES: WeakKeyDictionary[Bins, Workspace] = WeakKeyDictionary()


def read_pairs(n_rows: int, y: ArrayLike, n_classes: int | None, sample_weight: Any) -> RowTargets:
    """As `read_target`, but the values keep their strides, and may be float32."""
    if n_classes is not None:
        raise ValueError("n_classes is given, but criterion='newton' has no classes.")
    pairs = as_typed_array("y", y, "biuf", "gradients and Hessians")
    if pairs.shape != (n_rows, 2):
        raise ValueError(
            f"criterion='newton' needs y to have shape ({n_rows}, 2), a gradient and a Hessian for each row, "
            f"but it has {pairs.shape}."
        )
    if pairs.dtype not in (np.float32, np.float64) or not pairs.flags.aligned:
        pairs = pairs.astype(np.float64)
    return RowTargets(pairs, 0, read_row_weights(sample_weight, n_rows), "newton")


def read_l2(l2: Any, criterion: object) -> float:
    if not (isinstance(l2, float | Real) and 0 <= float(l2) < MAX_SUM):
        raise ValueError(f"l2 must be a number of at least 0 and below {MAX_SUM}, got {l2!r}.")
    if l2 and criterion != "newton":
        raise ValueError("l2 needs criterion='newton'.")
    return float(l2)


def grow_newton(
    bins: Bins,
    table: BinnedTable,
    given: RowTargets,
    weights: NDArray[Any] | None,
    l2: float,
    parameters: Parameters,
) -> Tree:
    """The table has no coarse bins."""
    assert given.values is not None
    copy, previous = _WORKSPACES.pop(bins, None) or Workspace(np.empty((table.n_rows, 2)))
    gradient, hessian, size, n_flat = _load(given.values, weights, copy, parameters.n_jobs)
    included = None if weights is None or weights.all() else (weights > 0).view(np.uint8)
    targets = Targets(copy, 0, repeats=included, newton=NewtonCriterion(l2, gradient, hessian, size, n_flat))
    n_rows = table.n_rows if included is None else int(np.count_nonzero(included))
    params = plan_params(parameters, table, Target(copy[:, :1]))(n_rows, hessian)
    params = params._replace(min_leaf_weight=parameters.min_weight_leaf)  # It may be more than there is.
    seed = draw_seed(parameters.random_state) if parameters.is_random(len(table.schema.types)) else 0

    grower = Grower(table, targets, params, parameters.n_jobs, previous=previous)
    tree = read_logs(*fill_logs(grower, params, seed), table.schema, np.ones(1, np.intp), True)
    _WORKSPACES[bins] = Workspace(copy, grower)
    if not np.isfinite(tree.impurity).all():
        raise ValueError("A Newton step is too large for float64. Raise l2 or min_weight_leaf.")
    return tree


def _load(
    pairs: NDArray[Any], weights: NDArray[Any] | None, copy: NDArray[np.float64], n_jobs: int | None
) -> list[float]:
    """Check the pairs, copy them with their weights, and return the sums that NewtonCriterion takes."""
    n_rows, factors = len(pairs), None if weights is None else weights.astype(np.float64, copy=False)
    blocks = map_tasks(
        lambda _, start: load_pairs(pairs, factors, start, min(start + BLOCK_ROWS, n_rows), copy),
        range(0, n_rows, BLOCK_ROWS),
        count_threads(n_jobs, n_rows),
    )
    _, hessian, size, n_flat = sums = [sum(parts) for parts in zip(*blocks, strict=True)]
    if n_flat >= 0 and hessian < MAX_SUM and size < MAX_SUM:
        return sums
    if not (is_finite := np.isfinite(pairs)).all():
        row, column = np.argwhere(~is_finite)[0]
        name = "Hessian" if column else "gradient"
        raise ValueError(f"y must be finite, but row {row} has the {name} {pairs[row, column]}.")
    if n_flat < 0:
        row = pairs[:, 1].argmin()
        raise ValueError(f"Hessians must be at least 0, but row {row} of y has {pairs[row, 1]}.")
    raise ValueError(f"The gradients' sizes, and the Hessians, must each add up to less than {MAX_SUM}.")
