"""Time examples/boosting.py beside LightGBM and XGBoost, from the raw table and with binning included."""

import argparse
import runpy
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from measure import WARM_UP_ROWS, seconds_for
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from workloads import Split, Workload, load_split

import fasttree

Predict: TypeAlias = Callable[[Any], Any]

ROOT = Path(__file__).resolve().parents[1]
TABLES = ("synthetic", "flights_delay", "diabetes130")
DEPTH = 6
MAX_BINS = 255
LEARNING_RATE = 0.1

Booster = runpy.run_path(str(ROOT / "examples/boosting.py"))["Booster"]


def fit_fasttree(X: Any, y: NDArray[Any], n_trees: int, n_threads: int) -> Predict:
    dataset = fasttree.Dataset(X, max_bins=MAX_BINS, n_jobs=n_threads)
    return Booster(dataset, y, n_trees, DEPTH, LEARNING_RATE, n_threads).predict_probability  # type: ignore[no-any-return]


def fit_lightgbm(X: Any, y: NDArray[Any], n_trees: int, n_threads: int, **options: Any) -> Predict:
    import lightgbm

    parameters = {
        "objective": "binary",
        "learning_rate": LEARNING_RATE,
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "max_bin": MAX_BINS,
        "num_threads": n_threads,
        "verbose": -1,
        **options,
    }
    return lightgbm.train(parameters, lightgbm.Dataset(X, y), n_trees).predict  # type: ignore[no-any-return]


def fit_xgboost(X: Any, y: NDArray[Any], n_trees: int, n_threads: int) -> Predict:
    import xgboost

    shared: dict[str, Any] = {"max_bin": MAX_BINS, "nthread": n_threads}
    parameters = {"objective": "binary:logistic", "eta": LEARNING_RATE, "max_depth": DEPTH, **shared}
    matrix = xgboost.QuantileDMatrix(X, y, enable_categorical=True, **shared)
    return xgboost.train(parameters, matrix, n_trees).inplace_predict  # type: ignore[no-any-return]


CONTENDERS: dict[str, Callable[[Any, NDArray[Any], int, int], Predict]] = {
    "fasttree": fit_fasttree,
    "lightgbm": fit_lightgbm,
    "xgboost": fit_xgboost,
    "lightgbm-quantized": partial(fit_lightgbm, use_quantized_grad=True),
}


def read_table(name: str, n_rows: int, folder: Path) -> Split:
    """In diabetes130, the first of three classes is readmission within 30 days."""
    split = load_split(Workload(name, DEPTH, None, n_rows=n_rows), folder)
    if name == "diabetes130":
        return split._replace(y=1 * (split.y == 0), y_held_out=1 * (split.y_held_out == 0))
    return split


def compare(table: str, arguments: argparse.Namespace) -> None:
    split = read_table(table, arguments.rows, arguments.data / "large")
    times: dict[str, list[float]] = {name: [] for name in ("fasttree", *arguments.peers)}
    predictors: dict[str, Predict] = {}

    def fit(name: str) -> None:
        predictors[name] = CONTENDERS[name](split.X, split.y, arguments.trees, arguments.threads)

    for name in times:
        CONTENDERS[name](split.X[:WARM_UP_ROWS], split.y[:WARM_UP_ROWS], 1, arguments.threads)
    for _ in range(arguments.rounds):
        for name, own in times.items():
            own.append(seconds_for(partial(fit, name)))
    for name, own in times.items():
        seconds = statistics.median(own)
        ratio = seconds / statistics.median(times["fasttree"])
        auc = roc_auc_score(split.y_held_out, predictors[name](split.X_held_out))
        print(
            f"| {table} | {len(split.y):,} | {name} | {seconds:.2f} s | {ratio:.2f} | {auc:.4f} |", flush=True
        )


def main() -> None:
    peers = list(CONTENDERS)[1:]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--rows", type=int, default=1_000_000, help="synthetic ones; default: %(default)s")
    parser.add_argument("--trees", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    arguments = parser.parse_args()
    print(f"{arguments.trees} trees of depth {DEPTH}, {arguments.threads} thread(s), median times\n")
    print(
        "| Table | Rows | Library | Time | Times fasttree's | Held-out AUC |\n|---|---:|---|---:|---:|---:|"
    )
    for table in arguments.tables:
        compare(table, arguments)


if __name__ == "__main__":
    main()
