"""Run a workload's contenders in alternating rounds, each time in a fresh process."""

import argparse
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

from contenders import CONTENDERS, OURS, fasttree_forest
from measure import Job
from results import Result
from setting import Setting
from splits import ROOT, SCORES, Split, load_split
from workloads import LONG_SECONDS, Workload

# The sizes of forest that are tried, to match a peer's score.
TREE_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
# No timed round has this seed, so none profits from a lucky draw in the search.
SEARCH_SEED = 1000
LIST_PACKAGES = """
import importlib.metadata as known, json
modules = known.packages_distributions()
print(json.dumps({module: f"{names[0]} {known.version(names[0])}" for module, names in modules.items()}))
"""


@cache
def list_packages(python: str) -> dict[str, str]:
    """The name and version of each module's package."""
    return dict(json.loads(subprocess.check_output([python, "-c", LIST_PACKAGES])))


def find_python(module: str | None, arguments: argparse.Namespace) -> str | None:
    """The first that has the module."""
    if module in (None, "fasttree"):
        return sys.executable
    pythons = filter(None, [sys.executable, arguments.peer_python])
    return next((python for python in pythons if module in list_packages(python)), None)


def find_version(module: str | None, arguments: argparse.Namespace) -> str | None:
    """The name and version of a peer, or None if it is absent."""
    if module is None:
        if not (arguments.jar and shutil.which("java")):
            return None
        with zipfile.ZipFile(arguments.jar) as jar:
            return f"Weka {jar.read('weka/core/version.txt').decode().strip().replace('-', '.')}"
    if module == "fasttree":
        import fasttree

        return f"fasttree {fasttree.__version__}"
    python = find_python(module, arguments)
    return list_packages(python)[module] if python else None


def run_once(job: Job, python: str, max_seconds: float) -> dict[str, float]:
    threads = str(job.setting.n_threads)
    variables = {"OMP_NUM_THREADS": threads, "RAYON_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": "1"}
    if python != sys.executable:  # It needs fasttree's synthetic table, which is plain Python.
        variables["PYTHONPATH"] = str(ROOT)
    with subprocess.Popen(
        [python, Path(__file__).with_name("measure.py")],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
    ) as process:
        try:
            printed, errors = process.communicate(pickle.dumps(tuple(job)), max_seconds)
        finally:
            if process.returncode is None:  # With its children: a JVM left running would slow the next.
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    if process.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"failed with status {process.returncode}: {last_line}")
    return dict(json.loads(printed.splitlines()[-1]))


def count_trees_to(score: float, setting: Setting, split: Split) -> tuple[int, bool]:
    """The first of `TREE_COUNTS` at which a default forest has the score, or the last; and whether it has."""
    forest = fasttree_forest(setting._replace(seed=SEARCH_SEED)).set_params(warm_start=True)
    for n_trees in TREE_COUNTS:
        forest.set_params(n_estimators=n_trees).fit(split.X, split.y)
        if SCORES[None](forest.predict(split.X_held_out), split.y_held_out) >= score:
            return n_trees, True
    return n_trees, False


def choose_next_round(workload: Workload, result: Result, every_round: list[str]) -> list[str]:
    """In the same order. Of the peers, only the first and the fastest go on, and only if they are quick."""
    figure = workload.figures[0]
    limits = dict.fromkeys([*workload.peers[:1], *result.list_peers(figure)[:1]], workload.patience)
    limits |= {OURS: LONG_SECONDS} | dict.fromkeys(every_round, float("inf"))
    running = [name for name in result.runs if name not in result.stopped | result.failures]
    return [name for name in running if result.median(name, figure) < limits.get(name, 0)]


class Runner:
    """Each table is made once, and kept as a file in `folder` for the processes to read."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self._arguments, self._folder = arguments, folder
        self._sizes: dict[Path, tuple[int, ...]] = {}

    def _store_split(self, workload: Workload) -> Path:
        path = self._folder / f"{workload.table}-{workload.n_rows}.pickle"
        if path not in self._sizes:
            split = load_split(
                workload.table, workload.n_rows, self._arguments.data, self._arguments.max_rows
            )
            with path.open("wb") as file:
                pickle.dump(split, file, protocol=4)
            self._sizes[path] = (*split.X.shape, len(split.y_held_out), split.n_classes)
        return path

    def _run(self, job: Job, result: Result) -> None:
        module, limit = CONTENDERS[job.workload.kind][job.contender].module, self._arguments.max_seconds
        if not find_version(module, self._arguments):
            result.failures[job.contender] = "is not installed" if module else "needs --jar and a JDK"
            return
        try:
            run = run_once(job, find_python(module, self._arguments) or "", limit)
        except subprocess.TimeoutExpired:
            result.stopped[job.contender] = limit
        except RuntimeError as error:
            result.failures[job.contender] = str(error)
        else:
            result.runs.setdefault(job.contender, []).append(run)

    def run(self, workload: Workload) -> Result:
        arguments, path = self._arguments, self._store_split(workload)
        n_rows, n_columns, n_held_out, n_classes = self._sizes[path]
        result = Result(n_rows, n_columns, min(n_held_out, workload.n_held_out or n_held_out))
        shared: dict[str, Any] = {
            name: value for name, value in workload._asdict().items() if name in Setting._fields
        }
        setting = Setting(
            **shared,
            n_classes=n_classes,
            n_threads=arguments.threads,
            n_features=n_columns,
            jar=arguments.jar,
        )
        names = [*workload.peers, OURS] if workload.matches_score else [OURS, *workload.peers]
        for seed in range(arguments.rounds or workload.n_rounds):
            for name in names:
                if workload.matches_score and name == OURS and seed == 0 and result.runs:
                    score, split = result.score(next(iter(result.runs))), pickle.loads(path.read_bytes())
                    result.n_trees, result.is_matched = count_trees_to(score, setting, split)
                    setting = setting._replace(n_trees=result.n_trees)
                max_bytes = int(arguments.max_gigabytes * 1e9)
                self._run(Job(workload, name, setting._replace(seed=seed), path, max_bytes), result)
            names = choose_next_round(workload, result, arguments.every_round)
        return result
