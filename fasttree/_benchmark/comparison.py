"""Run the whole benchmark."""

import json
import os
import platform
import re
import sys
from contextlib import suppress
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

from fasttree import __version__
from fasttree._benchmark.contenders import Contender
from fasttree._benchmark.defaults import MAX_BINS, MAX_DEPTH, N_FOLDS, N_REPEATS, N_ROWS
from fasttree._benchmark.fits import time_fits
from fasttree._benchmark.quality import judge_trees
from fasttree._benchmark.report import check_chart, describe_results, draw_chart
from fasttree._benchmark.results import Results, Setup
from fasttree._benchmark.scoring import time_kernels
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._data.dataset import Dataset, MaxBins
from fasttree._estimators.model import get_parameters
from fasttree._files import write_atomically
from fasttree._fitting.parameters import SEED_RANGE
from fasttree._fitting.training import Training, explaining_fractions, prepare
from fasttree._kernels.isa import dispatch
from fasttree._threads import count_threads

MIN_ROWS_PER_FOLD = 2
# Past this many classes, a target whose values mostly occur once is taken for amounts or identifiers.
MAX_SPARSE_CLASSES = 20
NEEDS_CLASSES = "Gini and entropy can be compared only on a classification target."


class Comparison(Results):
    """What `compare_criteria` found, as `setup`, `kernels`, `fits` and `quality`. It prints as tables."""

    def __repr__(self) -> str:
        return describe_results(self)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False) + "\n"

    def save_json(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.to_json().encode())

    def save_chart(self, path: str | os.PathLike[str]) -> None:
        """Draw a PNG, SVG or PDF, as the name says. It needs matplotlib."""
        check_chart(Path(path))
        write_atomically(Path(path), draw_chart(self, Path(path).suffix))


def compare_criteria(
    X: Any = None,
    y: Any = None,
    *,
    n_rows: int | None = None,
    max_depth: int | None = MAX_DEPTH,
    max_bins: MaxBins = MAX_BINS,
    categorical_features: Any = "auto",
    n_repeats: int = N_REPEATS,
    n_folds: int = N_FOLDS,
    random_state: int = 0,
    n_jobs: int | None = 1,
    verbose: bool = False,
) -> Comparison:
    """Measure Gini, entropy by plain `log` calls, entropy as fasttree computes it, and gain ratio.

    It times the scoring kernel alone and whole fits, and compares the trees. Print the result, or call its
    `save_json` or `save_chart`.

    Parameters
    ----------
    X, y : a table and its classes, as for `fit`, optional
        Without them, a synthetic table of 28 columns and two classes.
    n_rows : int, optional
        The rows of the synthetic table; 200,000 by default.
    max_depth, max_bins, categorical_features, n_jobs
        As in `DecisionTreeClassifier`. Without a depth limit, gain ratio can take minutes on noisy data.
    n_repeats : int
        How often each time is measured.
    n_folds : int
        For cross-validated accuracy.
    random_state : int
        Seeds the folds, and the choice of nodes at which splits are compared.
    verbose : bool
        Name each part on standard error as it starts.

    Notes
    -----
    - The four fits differ only in how they score cuts. Plain log makes one call to `log` for each class on
      each side, and shares fast entropy's bounds on which bins to open.
    - The kernel is timed on a made-up histogram that stays in cache, whatever the table is.
    - The stages' shares are sampled in further fits, on the calling thread, to about two points. In nodes too
      small for a histogram, counting and sorting rows count as scoring, as does opening bins.
    - Splits are compared at up to 200 nodes of one tree, on the same rows, since two trees part for good at
      their first difference. The column, the cut and the side for missing values must all agree.
    - Criteria are "about as accurate" if they differ by no more than the folds' standard deviation.
    """
    _check_integer("n_repeats", n_repeats, 1)
    _check_integer("n_folds", n_folds, 2)
    _check_integer("random_state", random_state, 0, SEED_RANGE - 1)
    is_synthetic = X is None
    X, y = _choose_table(X, y, n_rows)
    parameters = {
        "max_depth": max_depth,
        "max_bins": max_bins,
        "categorical_features": categorical_features,
        "n_jobs": n_jobs,
    }
    with explaining_fractions(NEEDS_CLASSES):
        training = prepare(get_parameters(Contender(**parameters)), X, y)
    n_rows, n_features = training.table.n_rows, len(training.table.schema.types)
    setup = Setup(
        n_rows=n_rows,
        n_features=n_features,
        n_classes=_count_classes(training, n_folds),
        is_synthetic=is_synthetic,
        max_depth=None if max_depth is None else int(max_depth),
        max_bins=training.max_bins,
        n_threads=count_threads(n_jobs, n_rows * n_features),
        n_repeats=int(n_repeats),
        n_folds=int(n_folds),
        random_state=int(random_state),
        version=__version__,
        processor=_name_processor(),
        system=platform.system(),
        instructions=dispatch.default_isa(),
    )

    def announce(part: str) -> None:
        if verbose:
            print(part, file=sys.stderr, flush=True)

    announce("Timing the scoring kernel (1 of 3).")
    kernels = time_kernels(n_repeats)
    announce("Timing whole fits (2 of 3).")
    fits = time_fits(X, y, parameters, n_repeats)
    announce("Comparing the trees (3 of 3).")
    return Comparison(setup, kernels, fits, judge_trees(X, training, n_folds, random_state))


def _check_integer(name: str, value: object, least: int, most: int | None = None) -> None:
    if not (isinstance(value, Integral) and least <= int(value) and (most is None or int(value) <= most)):
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be an integer {bounds}, got {value!r}.")


def _choose_table(X: Any, y: Any, n_rows: int | None) -> tuple[Any, Any]:
    if isinstance(X, Dataset):
        raise TypeError("X must be the table itself, not a Dataset: binning is part of what is timed.")
    if (X is None) != (y is None):
        raise ValueError("Give both X and y, or neither for the synthetic table.")
    if X is None:
        n_rows = N_ROWS if n_rows is None else n_rows
        _check_integer("n_rows", n_rows, 1)
        return synthetic_table(n_rows)
    if n_rows is not None:
        raise ValueError("n_rows is the size of the synthetic table, so it cannot be given with X.")
    return X, y


def _count_classes(training: Training, n_folds: int) -> int:
    n_rows, n_outputs = training.target.values.shape
    if n_outputs > 1:
        raise ValueError(f"y must be one column of classes, but it has {n_outputs}.")
    if n_rows < MIN_ROWS_PER_FOLD * n_folds:
        raise ValueError(
            f"The table has {n_rows} row(s), but {n_folds} folds need at least {MIN_ROWS_PER_FOLD * n_folds}."
        )
    n_classes = int(training.target.values.max()) + 1
    if n_classes == 1:
        raise ValueError("The target has only one class, so no criterion has anything to split.")
    if n_classes > max(MAX_SPARSE_CLASSES, n_rows // 2):
        raise ValueError(
            f"The target has {n_classes:,} values in {n_rows:,} rows, too many for classes. {NEEDS_CLASSES}"
        )
    return n_classes


def _name_processor() -> str:
    with suppress(OSError):  # On Linux, `platform` gives only the architecture.
        if found := re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(errors="replace")):
            return found[1]
    return platform.processor() or platform.machine()
