"""Fit every public table at default parameters, beside scikit-learn, and time ccp_alpha="cv" on it."""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from compare import show_seconds
from contenders import as_ordinal_codes
from measure import seconds_for
from scipy.io import arff
from sklearn import tree
from workloads import TRAINING_SHARE

import fasttree

REGRESSIONS = {
    "abalone",
    "autompg",
    "california_housing",
    "cpu.with.vendor",
    "flights_delay_minutes",
    "servo",
}
# From this many training rows the target is LARGE_TARGET times scikit-learn's speed, and below it a draw.
LARGE_ROWS = 16_000
LARGE_TARGET = 3
# Rounds go on until both have taken this long, or there are MAX_ROUNDS.
ENOUGH_SECONDS = 2
MAX_ROUNDS = 51


def read_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """The target is the last column."""
    for path in sorted(folder.glob("small/*.arff")):
        try:
            frame = pd.DataFrame(arff.loadarff(path)[0])
        except (ValueError, NotImplementedError) as error:
            print(f"{path.stem}: skipped, since SciPy cannot read it ({str(error)[:60]})")
            continue
        for name in frame.select_dtypes(object):
            frame[name] = frame[name].str.decode("utf-8").replace("?", None)
        yield path.stem, frame
    for path in sorted(folder.glob("large/*.parquet")):
        yield path.stem, pd.read_parquet(path)


def compare(name: str, frame: pd.DataFrame, n_threads: int) -> None:
    frame = frame.dropna(subset=frame.columns[-1:]).sample(frac=1, random_state=0)
    y = frame.pop(frame.columns[-1]).to_numpy()
    kind = "DecisionTreeRegressor" if name in REGRESSIONS else "DecisionTreeClassifier"
    y = y.astype(float) if name in REGRESSIONS else np.unique(y, return_inverse=True)[1]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    codes, n = as_ordinal_codes(frame), int(len(y) * TRAINING_SHARE)
    ours, theirs = getattr(fasttree, kind)(n_jobs=n_threads), getattr(tree, kind)(random_state=0)
    pruned = getattr(fasttree, kind)(n_jobs=n_threads, ccp_alpha="cv")
    coded = pd.DataFrame(codes, columns=frame.columns).astype(
        {name: np.int16 for name in frame.select_dtypes("category") if frame[name].notna().all()}
    )
    pairs: dict[str, tuple[Any, Any, Any]] = {"array": (codes[:n], codes[:n], codes[n:])}
    pairs["frame"] = (frame[:n], coded[:n], frame[n:])

    line = f"{name:<22}{n:>8,}"
    for our_rows, their_rows, held_out in pairs.values():
        times: list[tuple[float, float]] = []
        while len(times) < MAX_ROUNDS and np.sum(times) < ENOUGH_SECONDS:
            times.append(
                (
                    seconds_for(lambda rows=our_rows: ours.fit(rows, y[:n])),  # type: ignore[misc]
                    seconds_for(lambda rows=their_rows: theirs.fit(rows, y[:n])),  # type: ignore[misc]
                )
            )
        our_time, their_time = map(statistics.median, zip(*times, strict=True))
        mark = " " if their_time / our_time >= (LARGE_TARGET if n >= LARGE_ROWS else 1) else "!"
        line += f"{show_seconds(our_time):>10}{their_time / our_time:>7.1f}x{mark}{ours.score(held_out, y[n:]):>7.3f}"
    cv_fits = seconds_for(lambda: pruned.fit(frame[:n], y[:n])) / our_time
    print(f"{line}{theirs.score(coded[n:], y[n:]):>9.3f}{cv_fits:>9.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="default: all")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    arguments = parser.parse_args()
    print(
        "Both get the same array of ordinal codes. Then fasttree gets the raw frame, and scikit-learn a frame"
    )
    print("of codes. Ratios are to scikit-learn, and ! marks a missed target.\n")
    print(
        f"{'':<22}{'rows':>8}{'array':>10}{'ratio':>8}{'score':>8}{'frame':>10}{'ratio':>8}{'score':>8}",
        end="",
    )
    print(f"{'theirs':>9}{'cv, fits':>9}")
    for name, frame in read_tables(arguments.data):
        if name in (arguments.tables or [name]):
            compare(name, frame, arguments.threads)


if __name__ == "__main__":
    main()
