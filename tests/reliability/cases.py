"""A random table, target, weights and parameters, all from one seed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from oracle import CLASS_CRITERIA, as_target, draw_weights
from scipy import sparse

CRITERIA = [*CLASS_CRITERIA, "gini", "squared_error", "squared_error", "absolute_error", "poisson"]
# Share of the cases, then the range of rows and the most columns. From "medium" on, histograms are stored and
# an exact search opens coarse bins. In "large" ones, threads share nodes and bins are planned on a sample.
SIZES = {
    "tiny": (0.25, 1, 12, 5),
    "small": (0.43, 12, 100, 6),
    "wide": (0.04, 8, 200, 70),
    "medium": (0.22, 260, 2500, 10),
    "large": (0.06, 9000, 45_000, 12),
}
# For each max_branches, the most values in a column whose bands can all be listed.
BANDED_VALUES = {2: 250, 3: 50, 4: 20, 6: 11, 10: 9}
CONTAINERS = ["c", "c", "fortran", "strided", "big_endian", "list", "pandas", "polars", "csr", "csc"]


class Case(NamedTuple):
    size: str
    X: Any  # float64, with level numbers for categories.
    y: Any
    weights: Any
    parameters: dict
    dtype: Any  # One that holds X exactly.
    container: str
    is_binned_first: bool
    search_method: Any
    is_baseline: bool
    sparse_share: float | None = None  # Columns with at most this share of values are stored sparse.


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw_case(seed, sizes=tuple(SIZES), **fixed):
    """The table and the target suit the parameters, of which some can be fixed."""
    rng = np.random.default_rng(seed)
    shares = np.array([SIZES[size][0] for size in sizes])
    size = str(rng.choice(sizes, p=shares / shares.sum()))
    _, fewest, most, most_columns = SIZES[size]
    n_rows, n_columns = int(rng.integers(fewest, most)), int(rng.integers(1, most_columns + 1))
    parameters = draw_parameters(rng, size, n_columns) | fixed
    dtype = pick(rng, *["f8"] * 6, "f4", "f4", "f2", "i8", "i4", "i2", "i1", "u1", "?")
    sparse_share = pick(rng, *[None] * 6, 0.3, 0.95)
    X, signal = draw_table(rng, n_rows, n_columns, parameters, np.dtype(dtype), bool(sparse_share))
    y = draw_target(rng, signal, parameters["criterion"])
    weights = draw_weights(rng, n_rows, pick(rng, "none", "none", "none", "whole", "real", "spread"))
    if rng.random() < 0.12:  # The first row keeps its weight, and has a target that Poisson accepts.
        weights = (1.0 if weights is None else weights) * np.append(True, rng.random(n_rows - 1) < 0.7)
    if parameters["criterion"] in CLASS_CRITERIA and rng.random() < 0.12:
        parameters["class_weight"] = "balanced"
    return Case(
        size,
        X,
        y,
        weights,
        parameters,
        dtype,
        pick(rng, *(name for name in CONTAINERS if name != "list" or size != "large")),
        rng.random() < 0.15,
        None if size == "large" else pick(rng, None, None, None, "histogram", "comparison", "sorting"),
        rng.random() < 0.25,
        sparse_share,
    )


def draw_parameters(rng, size, n_columns):
    criterion = pick(rng, *CRITERIA)
    is_two_way = criterion == "absolute_error"
    shapes = ["threshold"] * 4 + ([] if is_two_way else ["interval", "equal_width", "multiway"])
    share = pick(rng, 0, 0, 0.3, 0.3, 1 if n_columns < 5 else 0.5)
    parameters = {
        "criterion": criterion,
        "numeric_split": pick(rng, *shapes),
        "categorical_split": pick(
            rng, "subset", "subset", "one_vs_rest", "subset" if is_two_way else "multiway"
        ),
        "categorical_features": np.flatnonzero(rng.random(n_columns) < share).tolist(),
        "max_branches": pick(rng, *BANDED_VALUES),
        "max_bins": pick(rng, "auto", None, None, None, 2, 5, 16, 255, 255, 256, 1000),
        "max_depth": pick(rng, None, None, 1, 3, 6),
        "n_jobs": pick(rng, 1, 2, 3, 5),
        "random_state": int(rng.integers(1000)),
    }
    if size == "large" and (
        is_two_way or criterion == "gain_ratio" or parameters["numeric_split"] != "threshold"
    ):
        parameters["max_depth"] = pick(rng, 2, 4)  # Unlimited, these take seconds.
    sometimes = {
        "min_samples_leaf": (0.25, pick(rng, 2, 3, 7, 0.0513)),
        "min_samples_split": (0.15, pick(rng, 3, 9, 0.213)),
        "min_weight_fraction_leaf": (0.12, pick(rng, 0.00713, 0.0713, 0.313)),
        "min_impurity_decrease": (0.12, pick(rng, 0.000123, 0.0123)),
        "max_leaf_nodes": (0.15, pick(rng, 2, 3, 7, 20, 150)),
        "max_features": (0.1, pick(rng, 1, 2, "sqrt", 0.7)),
        "splitter": (0.04, "random"),
    }
    parameters |= {name: value for name, (chance, value) in sometimes.items() if rng.random() < chance}
    # Brute force knows only the plain gains, by which it also checks the order of best-first growth.
    is_plain = "max_leaf_nodes" in parameters
    return parameters | {"category_penalty": 0 if is_plain else pick(rng, 0, 0, 0, 1, 1, 0.4)}


def draw_table(rng, n_rows, n_columns, parameters, dtype, has_zeros):
    X, signal = np.empty((n_rows, n_columns)), np.zeros(n_rows)
    missing, shape = pick(rng, 0, 0, 0.03, 0.2, 0.8) * (dtype.kind == "f"), parameters["numeric_split"]
    for j, x in enumerate(X.T):
        is_category = j in parameters["categorical_features"]
        if is_category:
            n_levels = pick(rng, 2, 3, 4, 6, 9, 14, 100 if dtype.itemsize == 1 else 300)
            x[:] = (n_levels * rng.random(n_rows) ** pick(rng, 1, 3)).astype(int)
        elif j and rng.random() < 0.12:  # An exact tie between two columns.
            x[:] = pick(rng, 1, -1) * X[:, rng.integers(j)]
        else:
            x[:] = draw_numbers(rng, n_rows, dtype, has_infinity=shape != "equal_width")
            x[rng.random(n_rows) < has_zeros * pick(rng, 0, 0.5, 0.8, 0.97)] = 0
        if not is_category and shape in ("multiway", "interval") and rng.random() < 0.9:
            x[:] = coarsen(x, BANDED_VALUES[parameters["max_branches"]] if shape == "multiway" else 70)
        x[:] = cast(x, dtype)
        ranks = np.unique(x, return_inverse=True)[1]
        if rng.random() < 3 / n_columns:
            waves = np.sin(pick(rng, 2, 9) * ranks / (ranks.max() + 1))
            signal += rng.standard_normal(ranks.max() + 1)[ranks] if is_category else 2 * waves
        if missing and rng.random() < 0.7:
            x[rng.random(n_rows) < missing * pick(rng, 1, 2 * (signal > 0))] = np.nan
        if is_category:
            x[~np.isnan(x)] = np.unique(x[~np.isnan(x)], return_inverse=True)[1]
    if rng.random() < 0.1:
        order = X[:, 0].argsort(kind="stable")
        X, signal = X[order], signal[order]
    return X, signal + pick(rng, 1e-3, 0.3, 1, 5) * rng.standard_normal(n_rows)


def draw_numbers(rng, n_rows, dtype, has_infinity):
    normal = rng.standard_normal(n_rows)
    x = pick(
        rng,
        normal,
        normal * 100,
        normal > 1,
        np.round(2 * normal),
        np.round(np.exp(2 * normal), 1),
        normal * (rng.random(n_rows) < 0.2),
        np.arange(n_rows) % pick(rng, 1, 7, 255, 256, 257, 10**6),
    ).astype(float)
    if dtype == "f8" and rng.random() < 0.15:
        x = pick(rng, x * 1e-200, x * 1e200, np.round(x) + 20250303)
    if dtype.kind == "f" and has_infinity and rng.random() < 0.08:
        x[rng.integers(n_rows, size=3)] = rng.choice([-np.inf, np.inf], 3)
    return x


def coarsen(x, n_values):
    values, ranks = np.unique(x, return_inverse=True)
    step = -(-len(values) // n_values)
    return np.where(np.isnan(x), x, values[ranks // step * step])


def cast(x, dtype):
    if dtype.kind in "iu":
        x = np.clip(x, max(np.iinfo(dtype).min, -(2**52)), min(np.iinfo(dtype).max, 2**52))
    return (x > 0 if dtype.kind == "b" else np.clip(x, -6e4, 6e4) if dtype == "f2" else x).astype(dtype)


def draw_target(rng, signal, criterion):
    n_outputs = 1 if criterion == "gain_ratio" else pick(rng, 1, 1, 1, 1, 2, 3)
    y = as_target(rng, signal, criterion, pick(rng, 2, 2, 2, 3, 5, 9, 40), n_outputs)
    if criterion in CLASS_CRITERIA:
        return pick(rng, y, y, y, (y == y.max()) * 1, y * 3 - 1)
    if criterion == "poisson":
        return y * pick(rng, 1, 1, 0.37, 1000)
    return pick(rng, y, y, np.round(y), y * 1e-9, y * 1e9, y + 1e4, np.sinh(np.clip(y, -9, 9)))


def dress(case):
    """The table as it is handed to the estimator."""
    X = case.X.astype(case.dtype)
    if case.container in ("csr", "csc", "pandas", "polars") and X.dtype == "f2":
        X = X.astype("f4")
    match case.container:
        case "fortran":
            return np.asfortranarray(X)
        case "strided":
            return np.repeat(X[::-1], 2, axis=1)[::-1, ::2]
        case "big_endian":
            return X.astype(X.dtype.newbyteorder(">"))
        case "list":
            return X.tolist()
        case "csr" | "csc":
            return sparse.coo_array(X).asformat(case.container)
        case "pandas" | "polars":
            columns = {f"x{j}": x for j, x in enumerate(X.T)}
            for j in case.parameters["categorical_features"][::2]:
                columns[f"x{j}"] = [None if x != x else f"level {x:03.0f}" for x in case.X[:, j].tolist()]
            return (pd if case.container == "pandas" else pl).DataFrame(columns)
    return X
