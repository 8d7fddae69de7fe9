"""Train on Parquet files that are never held whole, beside a fit in memory: time a row, and peak memory.

Each measurement is a fresh process. The files take 5.6 GB for 50,000,000 rows.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import polars as pl

import fasttree
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._data.out_of_core import parquet

FILE_ROWS = 1_000_000
HELD_OUT_ROWS = 200_000
DEPTH = 10
MOST_GIGABYTES = 4
MOST_RATIO = 1.5


def make_frame(n_rows: int, seed: int) -> pl.DataFrame:
    X, y = synthetic_table(n_rows, seed=seed)
    return pl.DataFrame(X).with_columns(target=y)


def write_files(folder: Path, n_rows: int) -> None:
    for number, start in enumerate(range(0, n_rows, FILE_ROWS)):
        frame = make_frame(min(FILE_ROWS, n_rows - start), 1 + number)
        frame.write_parquet(folder / f"part-{number}.parquet", compression="uncompressed")


def time_reading() -> list[float]:
    """From now on, the seconds that each batch takes to read are added to this list."""
    read, seconds = parquet.Scan.read, []

    def read_and_time(*arguments: Any) -> pl.DataFrame:
        start = time.perf_counter()
        batch = read(*arguments)
        seconds.append(time.perf_counter() - start)
        return batch

    parquet.Scan.read = read_and_time  # type: ignore[assignment, method-assign]
    return seconds


def measure(way: str, folder: Path, n_rows: int) -> dict[str, float]:
    model, reading = fasttree.DecisionTreeClassifier(max_depth=DEPTH), time_reading()
    if way == "batches":
        start = time.perf_counter()
        model.fit(fasttree.Dataset.from_parquet(folder, "target"))
    else:
        frame = pl.scan_parquet(folder).head(n_rows).collect()
        X, y = frame.drop("target").to_numpy(order="c"), frame["target"].to_numpy()
        del frame
        start = time.perf_counter()
        model.fit(X, y)
    seconds = time.perf_counter() - start - sum(reading)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    held_out = make_frame(HELD_OUT_ROWS, 0)
    score = model.score(held_out.drop("target"), held_out["target"])
    return {"seconds": seconds, "reading": sum(reading), "peak": peak, "score": score}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000, help="default: %(default)s")
    parser.add_argument("--rows-in-memory", type=int, default=10_000_000, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them if they are there")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure, arguments.folder, arguments.rows)))
        return

    sizes = {"batches": arguments.rows, "memory": min(arguments.rows, arguments.rows_in_memory)}
    runs: dict[str, list[dict[str, float]]] = {way: [] for way in sizes}
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        if not any(folder.glob("*.parquet")):
            folder.mkdir(exist_ok=True)
            write_files(folder, arguments.rows)
        for _ in range(arguments.rounds):
            for way, n_rows in sizes.items():
                command = [
                    sys.executable,
                    __file__,
                    "--measure",
                    way,
                    "--folder",
                    folder,
                    "--rows",
                    str(n_rows),
                ]
                runs[way].append(
                    json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
                )

    per_row = {}
    for way, own in runs.items():
        seconds, reading = (statistics.median(run[name] for run in own) for name in ("seconds", "reading"))
        per_row[way] = seconds / sizes[way]
        print(
            f"{way:<8}{sizes[way]:>12,} rows  {seconds:6.2f} s ({per_row[way] * 1e9:.0f} ns a row), "
            f"reading {reading:5.2f} s, peak {max(run['peak'] for run in own) / 1e9:.2f} GB, "
            f"accuracy {own[0]['score']:.4f}"
        )
    ratio, peak = per_row["batches"] / per_row["memory"], max(run["peak"] for run in runs["batches"]) / 1e9
    print(f"target {MOST_RATIO}x the time a row: {'met' if ratio <= MOST_RATIO else 'MISSED'}, {ratio:.2f}x")
    print(f"target {MOST_GIGABYTES} GB: {'met' if peak < MOST_GIGABYTES else 'MISSED'}, {peak:.2f} GB")


if __name__ == "__main__":
    main()
