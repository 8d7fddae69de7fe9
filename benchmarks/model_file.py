"""Compare a forest's file with scikit-learn's pickle of its own forest: size, and time to save and load."""

import argparse
import os
import pickle
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from contenders import as_ordinal_codes
from measure import seconds_for
from results import show_seconds
from sklearn import ensemble
from splits import REGRESSIONS, add_data_option, read_table

import fasttree

TABLES = ("adult", "connect4", "covertype", "flights_delay", "california_housing", "flights_delay_minutes")
ROUNDS = 3


def save_pickle(model: Any, path: Path) -> None:
    """Through to the disk, as `save` goes."""
    with open(path, "wb") as file:
        pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)
        file.flush()
        os.fsync(file.fileno())


def load_pickle(path: Path) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


def report(title: str, path: Path, save: Callable[[Path], None], load: Callable[[Path], Any]) -> None:
    rounds = [(seconds_for(lambda: save(path)), seconds_for(lambda: load(path))) for _ in range(ROUNDS)]
    times = "".join(f"{show_seconds(statistics.median(step)):>10}" for step in zip(*rounds, strict=True))
    print(f"  {title:<22}{path.stat().st_size / 1e6:>8.1f} MB{times}", flush=True)


def compare(table: str, data: Path, n_rows: int, n_trees: int, folder: Path) -> None:
    X, y = (part[:n_rows] for part in read_table(data, table))
    kind = "RandomForestRegressor" if table in REGRESSIONS else "RandomForestClassifier"
    ours = getattr(fasttree, kind)(n_trees, random_state=0).fit(X, y)
    theirs = getattr(ensemble, kind)(n_trees, random_state=0, n_jobs=-1).fit(as_ordinal_codes(X), y)

    print(f"{table}: {kind}, {len(y):,} rows")
    report("fasttree file", folder / "file", ours.save, fasttree.load)
    report("fasttree pickle", folder / "ours", lambda path: save_pickle(ours, path), load_pickle)
    report("scikit-learn pickle", folder / "theirs", lambda path: save_pickle(theirs, path), load_pickle)
    ratio = (folder / "theirs").stat().st_size / (folder / "file").stat().st_size
    print(f"  The file is 1/{ratio:.1f} of scikit-learn's pickle.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help="default: %(default)s")
    parser.add_argument("--rows", type=int, default=50_000, help="at most; default: %(default)s")
    parser.add_argument("--trees", type=int, default=20, help="default: %(default)s")
    add_data_option(parser)
    arguments = parser.parse_args()
    print(f"{f'{arguments.trees} trees':<24}{'size':>11}{'save':>10}{'load':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.tables:
            compare(name, arguments.data, arguments.rows, arguments.trees, Path(folder))


if __name__ == "__main__":
    main()
