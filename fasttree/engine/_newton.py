"""A tree of Newton steps, from each row's gradient and Hessian."""

from functools import reduce
from numbers import Real
from operator import add
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.targets import Target
from fasttree._fitting.parameters import Parameters, draw_seed, plan_params
from fasttree._growth.grow import fill_logs
from fasttree._growth.grower import Grower
from fasttree._growth.targets import Targets
from fasttree._kernels.criteria.newton import MAX_SUM, NewtonCriterion
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.assembly import read_logs
from fasttree._tree.tree import Tree
from fasttree.engine._arguments import RowTargets, as_typed_array, read_row_weights
from fasttree.engine._bins import Bins
from fasttree.engine._leaves import fill_leaves

# The pairs are added up in blocks of one size, so that their sums do not depend on the number of threads.
BLOCK_ROWS = 1 << 17

# Each table's last grower, whose memory serves the next tree. A call takes it out, so none is ever shared.
_GROWERS: WeakKeyDictionary[Bins, Grower] = WeakKeyDictionary()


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
    if not (isinstance(l2, float | Real) and 0 <= cast(float, l2) < MAX_SUM):
        raise ValueError(f"l2 must be a number of at least 0 and below {MAX_SUM}, got {l2!r}.")
    if l2 and criterion != "newton":
        raise ValueError("l2 needs criterion='newton'.")
    return float(l2)


def grow_newton(
    bins: Bins,
    given: RowTargets,
    weights: NDArray[Any] | None,
    l2: float,
    parameters: Parameters,
    leaves: NDArray[np.int64] | None,
) -> Tree:
    assert given.values is not None
    table = bins._binned
    factors = None if weights is None else weights.astype(np.float64, copy=False)
    newton = NewtonCriterion(given.values, factors, l2)
    hessian = _measure_root(newton, given.values, parameters.n_jobs)
    included = None if weights is None or weights.all() else (weights > 0).view(np.uint8)
    n_rows = table.n_rows if included is None else int(np.count_nonzero(included))
    params = plan_params(parameters, table, Target(given.values[:, :1]))(n_rows, hessian)
    params = params._replace(min_leaf_weight=parameters.min_weight_leaf)  # It may be more than there is.
    seed = draw_seed(parameters.random_state) if parameters.is_random(len(table.schema.types)) else 0

    targets = Targets(np.empty((0, 2)), 0, repeats=included, newton=newton)
    grower = Grower(table, targets, params, parameters.n_jobs, previous=_GROWERS.pop(bins, None))
    tree = read_logs(*fill_logs(grower, params, seed), table.schema, np.ones(1, np.intp), True)
    if not np.isfinite(tree.impurity).all():
        raise ValueError("A Newton step is too large for float64. Raise l2 or min_weight_leaf.")
    if leaves is not None:
        rows = grower.problem.rows[:n_rows] if included is None else None
        fill_leaves(table, tree, leaves, parameters.n_jobs, rows)
    newton.close()
    _GROWERS[bins] = grower
    return tree


def _measure_root(newton: NewtonCriterion, pairs: NDArray[Any], n_jobs: int | None) -> float:
    """Add up the pairs, which also checks them, and return the Hessians' sum."""
    blocks = map_tasks(
        lambda _, start: newton.add_up(start, min(start + BLOCK_ROWS, len(pairs))),
        range(0, len(pairs), BLOCK_ROWS),
        count_threads(n_jobs, len(pairs)),
    )
    # How `sum` rounds depends on Python's release.
    gradient, hessian, size, n_flat = (reduce(add, parts) for parts in zip(*blocks, strict=True))
    if n_flat >= 0 and hessian < MAX_SUM and size < MAX_SUM:
        newton.set_root(gradient, hessian, size, n_flat)
        return float(hessian)
    if not (is_finite := np.isfinite(pairs)).all():
        row, column = np.argwhere(~is_finite)[0]
        name = "Hessian" if column else "gradient"
        raise ValueError(f"y must be finite, but row {row} has the {name} {pairs[row, column]}.")
    if n_flat < 0:
        row = pairs[:, 1].argmin()
        raise ValueError(f"Hessians must be at least 0, but row {row} of y has {pairs[row, 1]}.")
    raise ValueError(f"The gradients' sizes, and the Hessians, must each add up to less than {MAX_SUM}.")
