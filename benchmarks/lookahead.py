"""Measure lookahead beside ConTree, and in `fasttree train`. compare.py takes its gain from here."""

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
from measure import seconds_for
from results import show_seconds
from splits import REGRESSIONS, TRAINING_SHARE, Split, add_data_option, find_table, hold_out, read_table

import fasttree
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._cli.main import main as run_command

NUMERIC_TABLES = ("avila", "banknote", "bidding", "eeg", "fault", "magic", "page", "room", "segment", "wilt")
GAIN_TABLES = (
    *("avila", "banknote", "eeg", "fault", "magic", "room", "segment"),
    *("adult", "california_housing", "connect4", "covertype", "flights_delay", "synthetic"),
)
MAX_ROWS = 125_000
N_SPLITS = 5


def read_splits(folder: Path, name: str, n_splits: int, max_rows: int = MAX_ROWS) -> Iterator[Split]:
    X: Any
    X, y = synthetic_table(max_rows) if name == "synthetic" else read_table(folder, name)
    for seed in range(n_splits):
        rows = np.random.default_rng(seed).permutation(len(y))[:max_rows]
        yield hold_out(X.take(rows, axis=0), y[rows], int(len(rows) * TRAINING_SHARE))


def fit_and_score(model: Any, split: Split, n_rounds: int = 1) -> tuple[float, float]:
    """The median seconds of a fit, and the held-out score."""
    seconds = statistics.median(seconds_for(lambda: model.fit(split.X, split.y)) for _ in range(n_rounds))
    return seconds, float(model.score(split.X_held_out, split.y_held_out))


def measure_gain(folder: Path, n_threads: int, max_rows: int | None) -> dict[str, list[float]]:
    """For each table, the mean held-out score at depth 4, of the greedy tree and then with lookahead."""
    scores = {}
    for name in GAIN_TABLES:
        kind = fasttree.DecisionTreeRegressor if name in REGRESSIONS else fasttree.DecisionTreeClassifier
        models = [kind(max_depth=4, lookahead=level, n_jobs=n_threads) for level in (0, 1)]
        splits = list(read_splits(folder, name, N_SPLITS, min(max_rows or MAX_ROWS, MAX_ROWS)))
        scores[name] = [statistics.fmean(fit_and_score(m, split)[1] for split in splits) for m in models]
        print(f"  {name:<26}{scores[name][0]:>9.4f}{scores[name][1]:>9.4f}", flush=True)
    return scores


def run_contree(limit: float, split: Split) -> tuple[float, float]:
    from pycontree import ConTree

    warnings.simplefilter("ignore")  # Of the time limit.
    arrays = split._replace(X=split.X.to_numpy(), X_held_out=split.X_held_out.to_numpy())
    return fit_and_score(ConTree(max_depth=3, time_limit=limit), arrays)


def measure_contree(arguments: argparse.Namespace) -> None:
    """ConTree uses one thread, so it takes a table on each. Its time is the sum of its fits' times."""
    names = NUMERIC_TABLES
    splits = [next(read_splits(arguments.data, name, 1)) for name in names]
    model = fasttree.DecisionTreeClassifier(max_depth=3, lookahead=arguments.level, n_jobs=arguments.threads)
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
    tables = [find_table(arguments.data, name) for name in (*NUMERIC_TABLES, "adult", "california_housing")]
    for path in [*sorted(arguments.data.rglob("*.arff")), *tables]:
        flags = path, "--threads", arguments.threads
        greedy, default = train(*flags, "--lookahead", 0), train(*flags)
        results[path.stem] = (*greedy[:2], *default[:2], default[2] - greedy[2])
    shown = {name: row for name, row in results.items() if row[:2] != row[2:4]}
    for name, row in (shown | {f"Mean of {len(results)}": np.mean([*results.values()], axis=0)}).items():
        print(f"| {name} | {row[0]:.4f} | {row[1]:.3g} | {row[2]:.4f} | {row[3]:.3g} | {row[4]:.1f} s |")


PARTS = {"contree": measure_contree, "command": measure_command}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("part", choices=PARTS)
    add("--level", type=int, default=1, help="of lookahead (default: %(default)s)")
    add("--limit", type=float, default=60, help="ConTree's seconds for a table (default: %(default)s)")
    add(
        "--rounds",
        type=int,
        default=5,
        help="of fasttree's timed fits; a peer has one (default: %(default)s)",
    )
    add("--threads", type=int, default=2, help="default: %(default)s")
    add_data_option(parser)
    arguments = parser.parse_args()
    fasttree.DecisionTreeClassifier(max_depth=2, lookahead=1).fit(*synthetic_table(100))  # Loads the modules.
    PARTS[arguments.part](arguments)


if __name__ == "__main__":
    main()
