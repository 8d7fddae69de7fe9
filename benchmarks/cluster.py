"""One tree on single-threaded Dask workers, beside XGBoost's and LightGBM's trainers and our own threads.

The table is in the workers' memory before the clock starts. Every fit has a new cluster, on loopback.
"""

import argparse
import logging
import statistics
import time
from typing import Any

import dask.array as da
import numpy as np
from contenders import lightgbm_tree, xgboost_tree
from dask.delayed import delayed
from distributed import Client, wait
from setting import Setting

import fasttree.dask
from fasttree._benchmark.synthetic import synthetic_table
from fasttree.dask._cluster import UNOBTRUSIVE, logger

HELD_OUT_ROWS = 200_000
WARM_UP_ROWS = 200_000
LEAST_OVER_PEERS = 4
MOST_OVER_THREADS = 2


def make_model(name: str, depth: int | None) -> Any:
    setting = Setting(depth, 255, 2, 1, None)
    if name == "xgboost":
        from xgboost.dask import DaskXGBClassifier

        return DaskXGBClassifier(**xgboost_tree(setting).get_params())
    if name == "lightgbm":
        from lightgbm import DaskLGBMClassifier

        return DaskLGBMClassifier(**lightgbm_tree(setting).get_params() | {"n_jobs": None})
    return fasttree.dask.DecisionTreeClassifier(max_depth=depth)


def make_table(n_rows: int, n_parts: int) -> tuple[Any, Any]:
    size, (X, y) = n_rows // n_parts, synthetic_table(1)
    parts = [delayed(synthetic_table)(size, seed=1 + number) for number in range(n_parts)]
    return (
        da.concatenate([da.from_delayed(part[0], (size, X.shape[1]), X.dtype) for part in parts]),
        da.concatenate([da.from_delayed(part[1], (size,), y.dtype) for part in parts]),
    )


def make_held_out() -> Any:
    X = synthetic_table(1)[0]
    return da.from_delayed(delayed(synthetic_table)(HELD_OUT_ROWS)[0], (HELD_OUT_ROWS, X.shape[1]), X.dtype)


def time_fit(name: str, arguments: argparse.Namespace, shows_trips: bool) -> tuple[float, float]:
    table, model = make_table(arguments.rows, arguments.partitions), make_model(name, arguments.depth or None)
    X_held_out, y_held_out = synthetic_table(HELD_OUT_ROWS)
    if name == "threads":
        X, y = da.compute(*table)
        model.set_params(n_jobs=arguments.workers).fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start, model.score(X_held_out, y_held_out)

    options = {"memory_limit": f"{arguments.gigabytes}GB", "silence_logs": logging.ERROR, **UNOBTRUSIVE}
    with Client(n_workers=arguments.workers, threads_per_worker=1, host="127.0.0.1", **options) as client:
        model.fit(*client.persist(make_table(WARM_UP_ROWS, arguments.partitions)))
        X, y = client.persist(table)
        wait([X, y])
        client.rebalance()
        logger.setLevel(logging.DEBUG if shows_trips else logging.WARNING)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
        logger.setLevel(logging.WARNING)
        return seconds, float(np.mean(model.predict(make_held_out()).compute() == y_held_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in [
        ("rows", 10**7),
        ("partitions", 10),
        ("workers", 2),
        ("gigabytes", 7),
        ("rounds", 3),
    ]:
        parser.add_argument(f"--{flag}", type=int, default=default, help="default: %(default)s")
    parser.add_argument("--depth", type=int, default=10, help="0 is no limit (default: %(default)s)")
    parser.add_argument("--peers", nargs="*", default=["threads", "xgboost", "lightgbm"])
    arguments = parser.parse_args()

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("  %(relativeCreated)8d ms  %(message)s"))
    logger.addHandler(handler)
    print("The round trips of one fit:", flush=True)
    time_fit("fasttree", arguments, shows_trips=True)
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in ("fasttree", *arguments.peers)}
    for _ in range(arguments.rounds):
        for name, own in runs.items():
            own.append(time_fit(name, arguments, shows_trips=False))

    seconds = {name: statistics.median(run[0] for run in own) for name, own in runs.items()}
    for name, own in runs.items():
        times = ", ".join(f"{run[0]:.2f}" for run in own)
        print(f"{name:<10}{seconds[name]:7.2f} s ({times}), accuracy {own[0][1]:.4f}")
    if peers := [seconds[name] for name in ("xgboost", "lightgbm") if name in seconds]:
        ratio = min(peers) / seconds["fasttree"]
        verdict = "met" if ratio >= LEAST_OVER_PEERS else "MISSED"
        print(f"target {LEAST_OVER_PEERS}x the faster peer: {verdict}, {ratio:.1f}x")
    if "threads" in seconds:
        ratio = seconds["fasttree"] / seconds["threads"]
        verdict = "met" if ratio <= MOST_OVER_THREADS else "MISSED"
        print(f"target {MOST_OVER_THREADS}x our threads' time: {verdict}, {ratio:.2f}x")


if __name__ == "__main__":
    main()
