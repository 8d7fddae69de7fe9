"""Measure lookahead: its gain over the greedy tree, and its time beside ConTree and scikit-learn."""

import argparse
import io
import json
import multiprocessing
import statistics
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from compare import show_seconds
from contenders import as_ordinal_codes
from measure import seconds_for
from sklearn import tree
from workloads import TRAINING_SHARE

import fasttree
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._cli.main import main as run_command

TABLES = (
    *("avila", "banknote", "eeg", "fault", "magic", "room", "segment"),
    *("adult", "california_housing", "connect4", "covertype", "flights_delay", "synthetic"),
)
REGRESSIONS = {"california_housing"}
MAX_ROWS = 125_000
Split = tuple[Any, Any, Any, Any]  # X and y to train on, and then to score on.


def read_splits(folder: Path, name: str, n_splits: int) -> Iterator[Split]:
    if name == "synthetic":
        values, y = synthetic_table(MAX_ROWS)
        frame = pd.DataFrame(values)
    else:
        frame = pd.read_parquet(next(folder.glob(f"*/{name}.parquet")))
        y = frame.pop(frame.columns[-1]).to_numpy()
        y = y if name in REGRESSIONS else np.unique(y, return_inverse=True)[1]
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    for seed in range(n_splits):
        rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
        train, test = np.split(rows, [int(len(rows) * TRAINING_SHARE)])
        yield frame.iloc[train], y[train], frame.iloc[test], y[test]


def fit_and_score(model: Any, split: Split, n_rounds: int = 1) -> tuple[float, float]:
    """The median seconds of a fit, and the held-out score."""
    seconds = statistics.median(seconds_for(lambda: model.fit(*split[:2])) for _ in range(n_rounds))
    return seconds, float(model.score(*split[2:]))


def new_tree(arguments: argparse.Namespace, name: str, depth: int, level: int) -> Any:
    kind = fasttree.DecisionTreeRegressor if name in REGRESSIONS else fasttree.DecisionTreeClassifier
    return kind(max_depth=depth, lookahead=level, n_jobs=arguments.threads)


def measure_gain(arguments: argparse.Namespace) -> None:
    print("\n| Table, depth 4 | Greedy | Lookahead | Gain in points | Time |\n|---|---:|---:|---:|---:|")
    gains = []
    for name in TABLES:
        results = []
        for X, y, held_out, truth in read_splits(arguments.data, name, arguments.splits):
            if arguments.codes:
                X, held_out = as_ordinal_codes(X), as_ordinal_codes(held_out)
            models = [new_tree(arguments, name, 4, level) for level in (0, arguments.level)]
            results.append([fit_and_score(model, (X, y, held_out, truth)) for model in models])
        (_, greedy), (seconds, ahead) = np.mean(results, axis=0)
        gains.append(100 * (ahead - greedy))
        print(
            f"| {name} | {greedy:.3f} | {ahead:.3f} | {gains[-1]:+.2f} | {show_seconds(seconds)} |",
            flush=True,
        )
    print(f"| Mean | | | {np.mean(gains):+.2f} | |")


def run_contree(limit: float, split: Split) -> tuple[float, float]:
    from pycontree import ConTree

    warnings.simplefilter("ignore")  # Of the time limit.
    return fit_and_score(ConTree(max_depth=3, time_limit=limit), tuple(map(np.asarray, split)))  # type: ignore[arg-type]


def measure_contree(arguments: argparse.Namespace) -> None:
    """ConTree uses one thread, so it takes a table on each. Its time is the sum of its fits' times."""
    names = [path.stem for path in sorted(arguments.data.glob("numeric/*.parquet"))]
    splits = [next(read_splits(arguments.data, name, 1)) for name in names]
    model = new_tree(arguments, "", 3, arguments.level)
    ours = [fit_and_score(model, split, arguments.rounds) for split in splits]
    with ProcessPoolExecutor(arguments.threads, multiprocessing.get_context("spawn")) as pool:
        theirs = list(pool.map(partial(run_contree, arguments.limit), splits))
    print(f"\n| Table, depth 3 | Lookahead | Time | ConTree, at most {arguments.limit:g} s | Time |")
    print("|---|---:|---:|---:|---:|")
    figures = np.hstack([ours, theirs])
    whole = figures.sum(axis=0) / [1, len(names), 1, len(names)]
    for name, row in [*zip(names, figures, strict=True), ("Mean score, total time", whole)]:
        print(f"| {name} | {row[1]:.4f} | {show_seconds(row[0])} | {row[3]:.4f} | {show_seconds(row[2])} |")
    print(f"\nConTree takes {whole[2] / whole[0]:,.0f} times as long.")


def measure_large(arguments: argparse.Namespace) -> None:
    n = arguments.rows
    X, y = synthetic_table(round(n / TRAINING_SHARE))
    split = X[:n], y[:n], X[n:], y[n:]
    print(f"\n| {n:,} rows | Lookahead | scikit-learn, greedy | Ratio | Score difference |")
    print("|---|---:|---:|---:|---:|")
    for depth in arguments.depths:
        ours = fit_and_score(new_tree(arguments, "", depth, arguments.level), split, arguments.rounds)
        theirs = fit_and_score(tree.DecisionTreeClassifier(max_depth=depth, random_state=0), split)
        times = f"{show_seconds(ours[0])} | {show_seconds(theirs[0])} | {theirs[0] / ours[0]:.1f}"
        print(f"| Depth {depth} | {times} | {ours[1] - theirs[1]:+.4f} |", flush=True)


def train(*flags: object) -> tuple[float, int, float]:
    """The command's held-out score, leaves and seconds."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        seconds = seconds_for(lambda: run_command(["train", "--json", "--target=-1", *map(str, flags)]))
    report = json.loads(printed.getvalue())
    return report["held_out"]["score"], report["n_leaves"], seconds


def measure_command(arguments: argparse.Namespace) -> None:
    """It lists the tables on which lookahead changes something. The larger ones are too large for it."""
    print("\n| `fasttree train` | Greedy | Leaves | Default | Leaves | Added time |\n|---|" + "---:|" * 5)
    results = {}
    for pattern in (
        "small/*.arff",
        "numeric/*.parquet",
        "large/adult.parquet",
        "large/california_housing.parquet",
    ):
        for path in sorted(arguments.data.glob(pattern)):
            flags = path, "--threads", arguments.threads
            greedy, default = train(*flags, "--lookahead", 0), train(*flags)
            results[path.stem] = (*greedy[:2], *default[:2], default[2] - greedy[2])
    shown = {name: row for name, row in results.items() if row[:2] != row[2:4]}
    for name, row in (shown | {f"Mean of {len(results)}": np.mean([*results.values()], axis=0)}).items():
        print(f"| {name} | {row[0]:.4f} | {row[1]:.3g} | {row[2]:.4f} | {row[3]:.3g} | {row[4]:.1f} s |")


PARTS = {"gain": measure_gain, "large": measure_large, "contree": measure_contree, "command": measure_command}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: the first two)")
    add("--level", type=int, default=1, help="of lookahead (default: %(default)s)")
    add("--splits", type=int, default=5, help="of each table, for the gain (default: %(default)s)")
    add("--codes", action="store_true", help="measure the gain with categories as ordinal codes")
    add("--limit", type=float, default=60, help="ConTree's seconds for a table (default: %(default)s)")
    add("--rows", type=int, default=1_000_000, help="of the large table (default: %(default)s)")
    add("--depths", type=int, nargs="+", default=[4, 6], help="for that table (default: 4 6)")
    add(
        "--rounds",
        type=int,
        default=5,
        help="of fasttree's timed fits; a peer has one (default: %(default)s)",
    )
    add("--threads", type=int, default=2, help="default: %(default)s")
    add("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()!r}")
    new_tree(arguments, "", 2, 1).fit(*synthetic_table(100))  # Loads the modules.
    for part in arguments.parts or ["gain", "large"]:
        PARTS[part](arguments)


if __name__ == "__main__":
    main()
