"""Run C45Classifier beside Weka's J48, and print time, ratio, nodes and held-out accuracy.

J48's time is the one that it reports for building the model, in a fresh JVM, with the file already read.
fasttree's is that of `fit` on the frame as it comes from the Parquet file.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

import numpy as np
import pandas as pd
from compare import HERE, LONG_SECONDS, OURS, show_seconds
from weka import J48_MIN_GAP, Question, ask_j48, find_difference
from workloads import TRAINING_SHARE

from fasttree import C45Classifier

TABLES = ("adult", "connect4", "covertype")
TARGET = 10
WARM_UP_ROWS = 2000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"default: {', '.join(TABLES)}")
    parser.add_argument("--jar", type=Path, required=True, help="weka.jar, version 3.9.7")
    parser.add_argument("--rounds", type=int, default=5, help="alternating rounds (default: %(default)s)")
    parser.add_argument("--max-seconds", type=float, help="stop J48 after this long (default: never)")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument(
        "--data", type=Path, default=HERE.parents[1] / "shared/data/large", help="the Parquet tables"
    )
    arguments = parser.parse_args()
    if not arguments.jar.is_file():
        parser.error(f"no such file: {arguments.jar}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def declare(frame: Any, training: Any) -> Any:
    """Text as fasttree takes it: the training values are declared, sorted, and any other is missing."""
    frame = frame.copy()
    for name in training.select_dtypes(exclude="number"):
        levels = sorted(training[name].dropna().unique())
        frame[name] = frame[name].astype("category").cat.set_categories(levels)
    return frame


def compare(name: str, frame: Any, arguments: argparse.Namespace) -> bool:
    """Return whether no difference was found between the two trees."""
    frame = frame.sample(frac=1, random_state=0)
    target, n_training = frame.pop("target"), int(len(frame) * TRAINING_SHARE)
    X, y, X_held_out, y_held_out = (
        frame[:n_training],
        target[:n_training],
        frame[n_training:],
        target[n_training:],
    )
    question = Question(declare(X, X), y.astype("category"), None, declare(X_held_out, X), {})
    model = C45Classifier(min_gap=J48_MIN_GAP, n_jobs=arguments.threads).fit(
        X[:WARM_UP_ROWS], y[:WARM_UP_ROWS]
    )

    times: dict[str, list[float]] = {OURS: [], "j48": []}
    for _ in range(arguments.rounds):
        start = time.perf_counter()
        model.fit(X, y)
        times[OURS].append(time.perf_counter() - start)
        if max(times["j48"], default=0) < LONG_SECONDS:
            try:
                answer = ask_j48(arguments.jar, [question], arguments.max_seconds)[0]
            except TimeoutExpired:
                score, took = model.score(X_held_out, y_held_out), show_seconds(times[OURS][-1])
                print(f"\n{name}: {OURS} took {took} and scored {score:.4f}.", end=" ")
                print(f"J48 was stopped after {arguments.max_seconds:g} s, its reading included.", flush=True)
                return True
            times["j48"].append(answer["seconds"])

    declared = question.y.cat.categories
    nodes = {OURS: model.tree_.node_count, "j48": answer["nodes"]}
    predictions = {OURS: model.predict(X_held_out), "j48": declared.to_numpy()[answer["query_classes"]]}
    ours = statistics.median(times[OURS])
    print(f"\n{name:<16}{'median':>9}{'range':>21}{'runs':>6}{'ratio':>9}{'nodes':>9}{'score':>9}")
    for contender, runs in times.items():
        median, spread = statistics.median(runs), f"{show_seconds(min(runs))} - {show_seconds(max(runs))}"
        print(
            f"  {contender:<14}{show_seconds(median):>9}{spread:>21}{len(runs):>6}{median / ours:>8.2f}x"
            f"{nodes[contender]:>9,}{np.mean(predictions[contender] == y_held_out):>9.4f}"
        )
    ratio, difference = (
        statistics.median(times["j48"]) / ours,
        find_difference(model, declared, answer["tree"]),
    )
    verdict = "met" if ratio >= TARGET else "MISSED"
    print(f"  target {TARGET}x: {verdict}, {ratio:.1f}x j48, {difference or 'the same tree'}", flush=True)
    return difference is None


def main() -> None:
    arguments, are_same = parse_arguments(), []
    for name in arguments.tables or TABLES:
        try:
            frame = pd.read_parquet(arguments.data / f"{name}.parquet")
        except FileNotFoundError as error:
            print(f"\n{name}: skipped ({error})")
            continue
        are_same.append(compare(name, frame, arguments))
    sys.exit(not all(are_same))


if __name__ == "__main__":
    main()
