"""Time `fasttree train` on a large CSV beside a pandas and scikit-learn script, each as a whole process.

Both read the file, score a small tree on a held-out fifth, refit it on all rows and save it. fasttree also
chooses the size of the tree. The script is spared that search: it is told what fasttree chose.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fasttree._benchmark.synthetic import synthetic_table

TARGET_RATIO = 0.1
SCRIPT = """
import json, pickle, sys, time
start = time.perf_counter(), time.process_time()
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X = pd.read_csv(sys.argv[1])
y = X.pop("label")
X_train, X_held, y_train, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
model = DecisionTreeClassifier(random_state=0, **json.loads(sys.argv[3]))
score = model.fit(X_train, y_train).score(X_held, y_held)
to_score = time.perf_counter() - start[0], time.process_time() - start[1]
with open(sys.argv[2], "wb") as file:
    pickle.dump(model.fit(X, y), file)
print(json.dumps({"held_out": {"score": score}, "n_leaves": int(model.get_n_leaves()), "to_score": to_score}))
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    result: dict[str, Any]


def run(*arguments: object) -> Run:
    before, start = os.times(), time.perf_counter()
    process = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    seconds, after = time.perf_counter() - start, os.times()
    if process.returncode:
        sys.exit(process.stderr)
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Run(seconds, cpu_seconds, json.loads(process.stdout))


def race(n_rows: int, n_rounds: int, folder: Path) -> dict[str, list[Run]]:
    table, model = folder / "table.csv", folder / "model.ftree"
    X, y = synthetic_table(n_rows)
    pl.DataFrame(X).with_columns(label=y).write_csv(table)
    ours, theirs = [], []
    for _ in range(n_rounds):
        ours.append(run("-m", "fasttree", "train", table, "--target", "label", "--output", model, "--json"))
        size = {"max_leaf_nodes": ours[-1].result["n_leaves"]}
        theirs.append(run("-c", SCRIPT, table, folder / "model.pickle", json.dumps(size)))
    unfinished = [Run(*whole.result["to_score"], whole.result) for whole in theirs]  # type: ignore[call-arg]
    return {
        "fasttree train": ours,
        "pandas and scikit-learn": theirs,
        "the same, before its refit": unfinished,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = race(arguments.rows, arguments.rounds, Path(folder))

    print(
        f"{arguments.rows:,} rows. The target for fasttree's share of the time is {TARGET_RATIO} or less.\n"
    )
    print("| | Seconds | CPU seconds | fasttree's share | Held-out accuracy | Leaves |")
    print("|---|---|---|---|---|---|")
    our_seconds = statistics.median(one.seconds for one in runs["fasttree train"])
    for name, rounds in runs.items():
        seconds, result = statistics.median(one.seconds for one in rounds), rounds[0].result
        print(
            f"| {name} | {seconds:.2f} | {statistics.median(one.cpu_seconds for one in rounds):.2f} | "
            f"{our_seconds / seconds:.3f} | {result['held_out']['score']:.4f} | {result['n_leaves']:,} |"
        )


if __name__ == "__main__":
    main()
