"""Time examples/boosting.py beside LightGBM on flights_delay, from the frame and with binning included."""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from workloads import TRAINING_SHARE

import fasttree

ROOT = Path(__file__).resolve().parents[1]
N_TREES = 100
DEPTH = 6
MAX_BINS = 255
MAX_TIME_RATIO = 1.5
MAX_AUC_LOSS = 0.005

Booster = runpy.run_path(str(ROOT / "examples/boosting.py"))["Booster"]


def fit_fasttree(X: pd.DataFrame, y: NDArray[Any], n_threads: int) -> Callable[[pd.DataFrame], Any]:
    dataset = fasttree.Dataset(X, max_bins=MAX_BINS, n_jobs=n_threads)
    return Booster(dataset, y, N_TREES, DEPTH, n_jobs=n_threads).predict_probability  # type: ignore[no-any-return]


def fit_lightgbm(X: pd.DataFrame, y: NDArray[Any], n_threads: int) -> Callable[[pd.DataFrame], Any]:
    """Its defaults are the example's: a learning rate of 0.1, and 20 rows a leaf."""
    parameters = {
        "objective": "binary",
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "max_bin": MAX_BINS,
        "num_threads": n_threads,
        "verbose": -1,
    }
    return lightgbm.train(parameters, lightgbm.Dataset(X, y), N_TREES).predict  # type: ignore[no-any-return]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    arguments = parser.parse_args()

    frame = pd.read_parquet(arguments.data / "large/flights_delay.parquet").sample(frac=1, random_state=0)
    y = np.unique(frame.pop(frame.columns[-1]), return_inverse=True)[1]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    n = int(len(y) * TRAINING_SHARE)

    contenders = {"fasttree": fit_fasttree, "lightgbm": fit_lightgbm}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    predictors = {}
    for _ in range(arguments.rounds):
        for name, fit in contenders.items():
            wall, cpu = time.perf_counter(), time.process_time()
            predictors[name] = fit(frame[:n], y[:n], arguments.threads)
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))

    print(f"{N_TREES} trees of depth {DEPTH} on {n:,} rows, {arguments.threads} thread(s), median times\n")
    print(f"{'':<10}{'seconds':>9}{'of CPU':>9}{'AUC':>9}")
    seconds, auc = {}, {}
    for name, predict in predictors.items():
        seconds[name], cpu = map(statistics.median, zip(*times[name], strict=True))
        auc[name] = roc_auc_score(y[n:], predict(frame[n:]))
        print(f"{name:<10}{seconds[name]:>9.2f}{cpu:>9.2f}{auc[name]:>9.4f}")
    ratio, loss = seconds["fasttree"] / seconds["lightgbm"], auc["lightgbm"] - auc["fasttree"]
    verdict = "met" if ratio <= MAX_TIME_RATIO and loss <= MAX_AUC_LOSS else "missed"
    print(f"\n{ratio:.2f} times LightGBM's time, at {-loss:+.4f} in AUC.", end=" ")
    print(f"The target, {MAX_TIME_RATIO} times at -{MAX_AUC_LOSS}, is {verdict}.")


if __name__ == "__main__":
    main()
