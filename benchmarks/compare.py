"""Run fasttree beside the peers that are installed, and print time, ratio, peak memory and held-out score."""

import argparse
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from contenders import CONTENDERS, FOREST_CONTENDERS, contenders_for
from workloads import WORKLOADS, load_split

HERE = Path(__file__).resolve().parent
OURS = "fasttree"
# A peer this many times slower than the fastest one cannot become it, so it runs once only.
HOPELESS_RATIO = 2.5
# So does one that takes this long, over which the machine's noise averages out.
LONG_SECONDS = 10

Runs = list[dict[str, float]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)} (default: all)"
    )
    parser.add_argument("--peers", nargs="*", choices=sorted({*CONTENDERS, *FOREST_CONTENDERS} - {OURS}))
    parser.add_argument("--rounds", type=int, default=5, help="alternating rounds (default: %(default)s)")
    parser.add_argument(
        "--every-round",
        nargs="+",
        default=[],
        metavar="PEER",
        help="peers that run every round, however slow",
    )
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--max-gigabytes", type=float, default=12, help="for one run (default: %(default)s)")
    parser.add_argument("--max-seconds", type=float, default=300, help="for one run (default: %(default)s)")
    parser.add_argument(
        "--data", type=Path, default=HERE.parents[1] / "shared/data/large", help="the Parquet tables"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    return arguments


def run_once(
    workload: str, contender: str, split_file: Path, seed: int, arguments: argparse.Namespace
) -> dict[str, float] | None:
    limits = [str(arguments.threads), str(int(arguments.max_gigabytes * 1e9))]
    try:
        finished = subprocess.run(
            [sys.executable, HERE / "measure.py", workload, contender, split_file, *limits, str(seed)],
            env={**os.environ, "OMP_NUM_THREADS": str(arguments.threads), "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            timeout=arguments.max_seconds,
            check=True,
        )
    except subprocess.TimeoutExpired:
        print(f"{workload}: {contender} was stopped after {arguments.max_seconds:g} s")
    except subprocess.CalledProcessError as error:
        print(f"{workload}: {contender} failed with status {error.returncode}: {error.stderr.strip()[-300:]}")
    else:
        return dict(json.loads(finished.stdout.splitlines()[-1]))
    return None


def median_seconds(runs: Runs) -> float:
    return statistics.median(run["seconds"] for run in runs)


def mean_score(runs: Runs) -> float:
    """Each round has a seed of its own."""
    return statistics.fmean(run["score"] for run in runs)


def time_peers(results: dict[str, Runs]) -> dict[str, float]:
    return {name: median_seconds(runs) for name, runs in results.items() if not name.startswith(OURS)}


def run_rounds(
    workload: str, names: list[str], split_file: Path, arguments: argparse.Namespace
) -> dict[str, Runs]:
    results: dict[str, Runs] = {}
    for seed in range(arguments.rounds):
        for name in names:
            if run := run_once(workload, name, split_file, seed, arguments):
                results.setdefault(name, []).append(run)
        times = time_peers(results)
        limit = min(HOPELESS_RATIO * min(times.values(), default=0), LONG_SECONDS)
        dropped = {name for name in times if times[name] >= limit} - set(arguments.every_round)
        names = [name for name in results if name not in dropped]
    return results


def show_seconds(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}" if seconds * scale < 999.5 else f"{seconds * scale:.0f} {unit}"


def report(workload: str, results: dict[str, Runs], input_bytes: int) -> None:
    ours = median_seconds(results[OURS])
    print(
        f"\n{workload:<22}{'median':>9}{'range':>21}{'runs':>6}{'ratio':>9}{'added memory':>22}{'score':>9}"
    )
    for name, runs in sorted(results.items(), key=lambda item: median_seconds(item[1])):
        times = [run["seconds"] for run in runs]
        spread = f"{show_seconds(min(times))} - {show_seconds(max(times))}"
        added = max(run["added_bytes"] or 0 for run in runs)
        memory = (
            "" if runs[0]["added_bytes"] is None else f"{added / 1e6:.0f} MB ({added / input_bytes:.2f} of X)"
        )
        print(
            f"  {name:<20}{show_seconds(median_seconds(runs)):>9}{spread:>21}{len(runs):>6}"
            f"{median_seconds(runs) / ours:>8.2f}x{memory:>22}{mean_score(runs):>9.4f}"
        )
    peers = time_peers(results)
    if peers and (target := WORKLOADS[workload].target):
        peer = WORKLOADS[workload].target_peer or min(peers, key=peers.__getitem__)
        if peer in peers:
            ratio, gap = peers[peer] / ours, mean_score(results[OURS]) - mean_score(results[peer])
            verdict = "met" if ratio >= target else "MISSED"
            print(f"  target {target:g}x: {verdict}, {ratio:.1f}x {peer}, score {gap:+.4f}")
        else:
            print(f"  target {target:g}x: not judged, as {peer} did not run")
    if WORKLOADS[workload].n_trees and "sklearn" in results:
        own, theirs = (results[name][0]["model_bytes"] for name in (OURS, "sklearn"))
        gap = mean_score(results[OURS]) - mean_score(results["sklearn"])
        print(
            f"  fitted model {own / 1e6:.1f} MB, sklearn's {theirs / 1e6:.1f} MB ({own / theirs:.2f} of it); "
            f"score {gap:+.4f} from sklearn's"
        )
    sys.stdout.flush()


def count_bytes(X: Any) -> int:
    if hasattr(X, "indices"):
        return int(X.data.nbytes + X.indices.nbytes)
    return int(X.nbytes if hasattr(X, "nbytes") else X.memory_usage().sum())


def main() -> None:
    arguments = parse_arguments()
    for name in arguments.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        try:
            split = load_split(workload, arguments.data)
        except (FileNotFoundError, ImportError) as error:
            print(f"\n{name}: skipped ({error})")
            continue
        peers = [
            peer
            for peer, contender in contenders_for(workload).items()
            if peer != OURS
            and all(chosen is None or peer in chosen for chosen in (arguments.peers, workload.peers))
            and contender.is_installed
            and contender.suits(workload, split)
        ]
        with tempfile.TemporaryDirectory() as folder:
            split_file = Path(folder) / "split.pickle"
            with split_file.open("wb") as file:
                pickle.dump(split, file, protocol=4)
            results = run_rounds(name, [OURS, *peers], split_file, arguments)
        if OURS not in results:
            sys.exit(1)
        report(name, results, count_bytes(split.X))


if __name__ == "__main__":
    main()
