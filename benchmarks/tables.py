"""Fit every ARFF and Parquet table at default parameters, beside scikit-learn, and time ccp_alpha="cv"."""

import argparse
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import as_ordinal_codes
from measure import seconds_for
from results import show_seconds
from scipy.io import arff
from sklearn import tree
from splits import REGRESSIONS, TRAINING_SHARE, add_data_option, shuffle

import fasttree

# In these, the first column only names the row.
IDENTIFIED = {"splice", "zoo"}
# From this many rows, held-out ones included, the target is LARGE_TARGET times scikit-learn's speed.
LARGE_ROWS = 20_000
LARGE_TARGET = 3
# Rounds go on until both have taken this long, or there are MAX_ROUNDS.
ENOUGH_SECONDS = 2
MAX_ROUNDS = 51


def read_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """The target is the last column."""
    for path in sorted(folder.rglob("*.arff")):
        try:
            frame = pd.DataFrame(arff.loadarff(path)[0])
        except (ValueError, NotImplementedError) as error:
            print(f"{path.stem}: skipped, since SciPy cannot read it ({str(error)[:60]})")
            continue
        for name in frame.select_dtypes(object):
            frame[name] = frame[name].str.decode("utf-8").replace("?", None)
        yield path.stem, frame
    for path in sorted(folder.rglob("*.parquet")):
        yield path.stem, pd.read_parquet(path)


def race(ours: Callable[[], object], theirs: Callable[[], object], target: float) -> tuple[float, str]:
    """fasttree's median time, and that with the ratio as text."""
    times: list[tuple[float, float]] = []
    while len(times) < MAX_ROUNDS and np.sum(times) < ENOUGH_SECONDS:
        times.append((seconds_for(ours), seconds_for(theirs)))
    our_time, their_time = map(statistics.median, zip(*times, strict=True))
    ratio = their_time / our_time
    return our_time, f"{show_seconds(our_time):>10}{ratio:>7.1f}x{' ' if ratio >= target else '!'}"


def compare(name: str, frame: pd.DataFrame, n_threads: int) -> None:
    frame, y = shuffle(name, frame.iloc[:, int(name in IDENTIFIED) :])
    codes, n, target = (
        as_ordinal_codes(frame),
        int(len(y) * TRAINING_SHARE),
        LARGE_TARGET if len(y) >= LARGE_ROWS else 1,
    )
    X, X_codes, labels = frame[:n], codes[:n], y[:n]
    kind = "DecisionTreeRegressor" if name in REGRESSIONS else "DecisionTreeClassifier"
    ours, theirs = getattr(fasttree, kind)(n_jobs=n_threads), getattr(tree, kind)(random_state=0)

    _, on_codes = race(lambda: ours.fit(X_codes, labels), lambda: theirs.fit(X_codes, labels), target)
    on_codes += f"{ours.score(codes[n:], y[n:]):>7.3f}"
    seconds, on_frame = race(
        lambda: ours.fit(X, labels), lambda: theirs.fit(as_ordinal_codes(X), labels), target
    )
    on_frame += f"{ours.score(frame[n:], y[n:]):>7.3f}{theirs.score(codes[n:], y[n:]):>9.3f}"
    cv_fits = seconds_for(lambda: ours.set_params(ccp_alpha="cv").fit(X, labels)) / seconds
    print(f"{name:<22}{n:>8,}{on_codes}{on_frame}{cv_fits:>9.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="default: all")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    add_data_option(parser)
    arguments = parser.parse_args()
    print("Both get the same array of ordinal codes, and then the same frame, of which scikit-learn must")
    print("first take the codes. Ratios are to scikit-learn, and ! marks a missed target.\n")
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
