"""Read or make a table, hold some of its rows out, and score predictions of them."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapes import SHAPES, SIMULATIONS

from fasttree._benchmark.synthetic import synthetic_table

ROOT = Path(__file__).resolve().parents[1]
SYNTHETIC_HELD_OUT = 200_000
SIMULATED_HELD_OUT = 4000
TRAINING_SHARE = 0.8
REGRESSIONS = {
    "abalone",
    "autompg",
    "california_housing",
    "cpu.with.vendor",
    "flights_delay_minutes",
    "servo",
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


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT / "data",
        metavar="FOLDER",
        help="the public tables, as docs/benchmarks.md describes them (default: data/ in the checkout)",
    )


def is_public(table: str) -> bool:
    return table not in {"synthetic", "iris", *SHAPES, *SIMULATIONS}


def find_table(folder: Path, table: str) -> Path:
    """The table "diabetes130-30" is diabetes130 with the target "readmitted within 30 days"."""
    name = f"{table.removesuffix('-30')}.parquet"
    for path in sorted([*folder.glob(name), *folder.glob(f"*/{name}")]):
        return path
    raise FileNotFoundError(f"{name} is not in {folder}")


def shuffle(table: str, frame: Any, seed: int = 0) -> tuple[Any, NDArray[Any]]:
    """The features with text as categories, and the last column as class numbers or amounts."""
    frame = frame.sample(frac=1, random_state=seed)
    target = frame.pop(frame.columns[-1]).to_numpy()
    if table.endswith("-30"):
        target = target == "<30"
    y = target.astype(np.float64) if table in REGRESSIONS else np.unique(target, return_inverse=True)[1]
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category")), y


def read_table(folder: Path, table: str, seed: int = 0) -> tuple[Any, NDArray[Any]]:
    if table == "iris":
        from sklearn.datasets import load_iris

        return shuffle(table, load_iris(as_frame=True).frame, seed)
    import pandas as pd

    return shuffle(table, pd.read_parquet(find_table(folder, table)), seed)


def hold_out(X: Any, y: NDArray[Any], n_training: int) -> Split:
    return Split(X[:n_training].copy(), y[:n_training], X[n_training:].copy(), y[n_training:])


def split_shape(table: str, n_rows: int) -> Split:
    """Every fifth row is held out, which keeps the rows' order."""
    X, y, weights = SHAPES[table](round(n_rows / TRAINING_SHARE))
    is_held = np.arange(len(y)) % 5 == 0
    training = X[~is_held]
    if isinstance(X, np.ndarray) and np.isfortran(X):
        training = np.asfortranarray(training)
    return Split(
        training, y[~is_held], X[is_held], y[is_held], None if weights is None else weights[~is_held]
    )


def load_split(table: str, n_rows: int | None, folder: Path, max_rows: int | None = None) -> Split:
    """It has `n_rows` to train on, and neither part has more than `max_rows`."""

    def cap(n: int) -> int:
        return min(n, max_rows or n)

    if is_public(table) or table == "iris":
        X, y = read_table(folder, table)
        if X.select_dtypes("category").empty:
            X = np.ascontiguousarray(X.to_numpy(np.float32))
        n_training = cap(n_rows or int(len(y) * TRAINING_SHARE))
        end = n_training + cap(len(y) - n_training)
        return hold_out(X[:end], y[:end], n_training)
    assert n_rows, "A made-up table needs a size."
    if table in SHAPES:
        return split_shape(table, cap(n_rows))
    if table in SIMULATIONS:
        X, y, _ = SIMULATIONS[table](cap(n_rows), 0)
        X_held_out, _, truth = SIMULATIONS[table](cap(SIMULATED_HELD_OUT), 1)
        return Split(X, y, X_held_out, truth)
    return hold_out(*synthetic_table(cap(n_rows) + cap(SYNTHETIC_HELD_OUT)), cap(n_rows))


def accuracy_or_r2(predicted: NDArray[Any], actual: NDArray[Any]) -> Any:
    if actual.dtype.kind == "f":
        return 1 - np.mean((predicted - actual) ** 2) / actual.var()
    return np.mean(predicted == actual)


def auc(predicted: NDArray[Any], actual: NDArray[Any]) -> Any:
    negatives, positives = np.sort(predicted[actual == 0]), predicted[actual == 1]
    ranks = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return ranks.mean() / 2 / len(negatives)


def concordance(risks: NDArray[Any], actual: NDArray[Any]) -> Any:
    days, has_event = actual.T
    is_known = (has_event[:, None] == 1) & (days[:, None] < days)
    return np.mean(np.sign(risks[:, None] - risks)[is_known]) / 2 + 0.5


# In plain NumPy, since importing scikit-learn would take longer than most measurements. Higher is better.
SCORES: dict[str | None, Callable[[NDArray[Any], NDArray[Any]], Any]] = {
    None: accuracy_or_r2,
    "auc": auc,
    "concordance": concordance,
}
