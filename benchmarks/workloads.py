"""The jobs that are timed, their tables, and the ratio that fasttree aims for on each."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapes import SHAPES

from fasttree._benchmark.synthetic import synthetic_table

SYNTHETIC_HELD_OUT = 200_000
TRAINING_SHARE = 0.8
FOREST_TREES = 20
FOREST_PEERS = ("sklearn", "onedal", "fasttree-255")
HISTOGRAM_PEERS = ("lightgbm", "xgboost", "sklearn-hist", "onedal")
EXACT_PEERS = ("sklearn", "fasttree-255")


class Workload(NamedTuple):
    table: str
    depth: int | None
    target: float | None  # Times faster than `target_peer`.
    action: Literal["fit", "predict", "predict one"] = "fit"
    n_rows: int = 1_000_000  # Training rows, for the synthetic table.
    max_bins: int | Literal["auto"] | None = 255
    peers: tuple[str, ...] | None = None  # None is all that can do the job.
    criterion: str | None = None  # None is each library's default.
    n_trees: int | None = None  # None is a single tree.
    target_peer: str | None = None  # None is the fastest.


def forest(table: str, target: float | None, depth: int | None = None, **options: Any) -> Workload:
    options = {"peers": FOREST_PEERS, **options}
    return Workload(table, depth, target, n_rows=200_000, max_bins="auto", n_trees=FOREST_TREES, **options)


def shape(table: str, n_rows: int = 1_000_000, peers: tuple[str, ...] = HISTOGRAM_PEERS) -> Workload:
    return Workload(table, 10, 1, n_rows=n_rows, max_bins="auto", peers=peers)


WORKLOADS = {
    "synthetic-10": Workload("synthetic", 10, 10),
    "synthetic-full": Workload("synthetic", None, 30),
    "covertype-full": Workload("covertype", None, 8),
    "flights-10": Workload("flights_delay", 10, 5),
    "minutes-10": Workload("flights_delay_minutes", 10, 4),
    "fashion-full": Workload("fashion_mnist", None, 8),
    "predict-200k": Workload("synthetic", 10, 2, "predict", n_rows=200_000),
    "predict-one": Workload("synthetic", 10, 10, "predict one", n_rows=200_000, peers=("sklearn",)),
    "iris": Workload("iris", None, 1, peers=("sklearn",)),
    "synthetic-10-lightgbm": Workload("synthetic", 10, 20, peers=("lightgbm",)),
    "memory-5m": Workload("synthetic", 10, None, n_rows=5_000_000, peers=()),
    "scale-base": Workload("synthetic", 10, None, peers=()),
    "scale-rows": Workload("synthetic", 10, None, n_rows=10_000_000, peers=()),
    "scale-columns": Workload("tenfold", 10, None, peers=()),
    "exact-10": Workload("synthetic", 10, 100, max_bins=None, peers=EXACT_PEERS),
    "exact-entropy-10": Workload("synthetic", 10, 100, max_bins=None, peers=EXACT_PEERS, criterion="entropy"),
    "exact-full": Workload("synthetic", None, 30, max_bins=None, peers=EXACT_PEERS),
    "exact-covertype": Workload("covertype", None, 8, max_bins=None, peers=EXACT_PEERS),
    "exact-minutes-10": Workload("flights_delay_minutes", 10, 10, max_bins=None, peers=EXACT_PEERS),
    "forest-synthetic": forest("synthetic", 4, target_peer="onedal"),
    "forest-synthetic-12": forest(
        "synthetic", 4, 12, target_peer="onedal", peers=(*FOREST_PEERS, "xgboost", "lightgbm", "ydf")
    ),
    "forest-flights": forest("flights_delay", 4, target_peer="onedal"),
    "forest-covertype": forest(
        "covertype", 6, target_peer="sklearn", peers=(*FOREST_PEERS, "fasttree-varied")
    ),
    "forest-fashion": forest("fashion_mnist", 4, target_peer="onedal"),
    "forest-minutes": forest("flights_delay_minutes", 3),
    "forest-adult": forest("adult", None),
    "forest-diabetes": forest("diabetes130", None),
    "forest-predict-200k": forest("synthetic", 2, action="predict", target_peer="onedal"),
    "forest-predict-one": forest("synthetic", 100, action="predict one", target_peer="sklearn"),
    "shape-wide": shape("wide", 4000),
    "shape-classes": shape("classes", 200_000, ("onedal", "sklearn")),
    "shape-categories": shape("categories", peers=("lightgbm", "xgboost", "onedal")),
    "shape-sparse": shape("sparse", 200_000, ("lightgbm", "xgboost", "sklearn")),
    "shape-zeros": shape("zeros", 200_000),
    **{
        f"shape-{name}": shape(name)
        for name in ("missing", "sorted", "rare", "weights", "float64", "fortran", "strings")
    },
    "shape-small": shape("small", 200, (*HISTOGRAM_PEERS, "sklearn")),
}


class Split(NamedTuple):
    """X is a matrix, or a pandas frame if the table has categories or text."""

    X: Any
    y: NDArray[Any]
    X_held_out: Any
    y_held_out: NDArray[Any]
    weights: NDArray[np.float64] | None = None

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return 0 if self.y.dtype.kind == "f" else int(self.y.max()) + 1


def split_shape(name: str, n_rows: int) -> Split:
    """Every fifth row is held out, which keeps the rows' order."""
    X, y, weights = SHAPES[name](round(n_rows / TRAINING_SHARE))
    is_held = np.arange(len(y)) % 5 == 0
    training = X[~is_held]
    if isinstance(X, np.ndarray) and np.isfortran(X):
        training = np.asfortranarray(training)
    return Split(
        training, y[~is_held], X[is_held], y[is_held], None if weights is None else weights[~is_held]
    )


def load_split(workload: Workload, folder: Path) -> Split:
    if workload.table in SHAPES:
        return split_shape(workload.table, workload.n_rows)
    if workload.table == "synthetic":
        n_training = workload.n_rows
        X, y = synthetic_table(n_training + SYNTHETIC_HELD_OUT)
        return Split(X[:n_training], y[:n_training], X[n_training:], y[n_training:])

    if workload.table == "iris":
        from sklearn.datasets import load_iris

        frame = load_iris(as_frame=True).frame
    else:
        import pandas as pd

        frame = pd.read_parquet(folder / f"{workload.table}.parquet")
    frame = frame.sample(frac=1, random_state=0)
    target = frame.pop("target").to_numpy()
    is_regression = workload.table == "flights_delay_minutes"
    target = target.astype(np.float64) if is_regression else np.unique(target, return_inverse=True)[1]
    if text := list(frame.select_dtypes(exclude="number")):
        table = frame.astype(dict.fromkeys(text, "category"))
    else:
        table = np.ascontiguousarray(frame.to_numpy(np.float32))
    n_training = int(len(target) * TRAINING_SHARE)
    return Split(
        table[:n_training].copy(), target[:n_training], table[n_training:].copy(), target[n_training:]
    )
