"""Run fasttree beside the peers that are installed, and print time, ratio, added memory and held-out score.

Without workloads, it runs those of docs/benchmarks.md, in about twenty minutes on two cores.
"""

import argparse
import datetime
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import traceback
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from typing import Any

import lookahead
import page
from contenders import CONTENDERS, NEED_DEPTH, OURS
from results import Result, Results, show_seconds
from rounds import Runner, find_version
from splits import add_data_option, find_table, is_public
from workloads import GROWTH_OPTIONS, GROWTH_TARGET, TARGETS, WORKLOADS, Workload

from fasttree._benchmark.comparison import _name_processor
from fasttree._benchmark.defaults import N_REPEATS
from fasttree._kernels.isa import dispatch

CRITERIA_ROWS = 1_000_000
FIGURE_NAMES = {"fit": "fit", "predict": "predict", "row": "one row"}


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return number


def parse_arguments(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, peers = parser.add_argument, sorted({name for kind in CONTENDERS.values() for name in kind} - {OURS})
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}")
    writing = parser.add_mutually_exclusive_group().add_argument
    writing("--page", action="store_true", help="save the results as they come, and write the page")
    writing("--resume", action="store_true", help="as --page, but measure only what the saved results lack")
    writing("--rewrite", action="store_true", help="write the page from the saved results, with no run")
    add_data_option(parser)
    add("--jar", type=Path, help="weka.jar, for J48")
    add("--peer-python", metavar="PYTHON", help="one that has causalml and scikit-survival")
    add("--machine", metavar="TEXT", help="what the page calls this machine (default: what it calls itself)")
    add(
        "--peers",
        nargs="*",
        choices=peers,
        metavar="PEER",
        help=f"in place of the usual ones: of {', '.join(peers)}",
    )
    add("--rounds", type=positive(int), help="alternating rounds (default: 3, and 5 for synthetic-10)")
    add("--every-round", nargs="+", default=[], choices=peers, metavar="PEER", help="however slow they are")
    add("--threads", type=positive(int), default=2, help="default: %(default)s")
    add("--max-rows", type=positive(int), help="cut every table to this many, for a trial")
    add("--max-gigabytes", type=positive(float), default=12, help="for one process (default: %(default)s)")
    add("--max-seconds", type=positive(float), default=100, help="for one process (default: %(default)s)")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    is_partial = arguments.workloads or arguments.peers is not None
    if is_partial and (arguments.page or arguments.resume or arguments.rewrite):
        parser.error("the page is one whole run, so it takes neither workloads nor --peers")
    if (arguments.resume or arguments.rewrite) and not (
        page.RESULTS.exists() and Results.load(page.RESULTS).setup
    ):
        parser.error(f"there are no saved results in {page.RESULTS}")
    if arguments.jar and not zipfile.is_zipfile(arguments.jar):
        parser.error(f"--jar: {arguments.jar} is not a jar")
    if arguments.peer_python and not which(arguments.peer_python):
        parser.error(f"--peer-python: {arguments.peer_python} is not a program")
    return arguments


def choose_workloads(arguments: argparse.Namespace) -> dict[str, Workload]:
    chosen = {name: WORKLOADS[name] for name in arguments.workloads or page.list_workloads()}
    if arguments.peers is None:
        return chosen
    for name, workload in chosen.items():
        able = set(CONTENDERS[workload.kind]) - (set() if workload.depth else NEED_DEPTH)
        if unable := [peer for peer in arguments.peers if peer not in able]:
            print(f"{name} is no job for {', '.join(unable)}.")
        chosen[name] = workload._replace(peers=tuple(peer for peer in arguments.peers if peer in able))
    return chosen


def describe_setup(workloads: dict[str, Workload], arguments: argparse.Namespace) -> dict[str, Any]:
    """It also says at once what will be left out, so that nobody waits for a run that cannot be whole."""
    modules = {CONTENDERS[work.kind][name].module: name for work in workloads.values() for name in work.peers}
    versions = {module: find_version(module, arguments) for module in ("fasttree", *modules)}
    absent = [modules[module] for module, version in versions.items() if not version]
    for table in dict.fromkeys(workload.table for workload in workloads.values()):
        try:
            if is_public(table):
                find_table(arguments.data, table)
        except FileNotFoundError:
            absent.append(table)
    if absent:
        print(f"Not found, and left out: {', '.join(absent)}. See --data, --jar and --peer-python.")
    return {
        "date": datetime.date.today().isoformat(),
        "machine": arguments.machine or f"{os.cpu_count()} cores of {_name_processor()}",
        "system": f"{platform.system()}, Python {platform.python_version()}, {dispatch.default_isa()}",
        "versions": [version for version in versions.values() if version],
        "threads": arguments.threads,
        "max_rows": arguments.max_rows,
    }


def report(name: str, result: Result) -> None:
    added = result.find_added_bytes()
    for figure in WORKLOADS[name].figures if OURS in result.runs else ():
        title = f"{name}, {FIGURE_NAMES[figure]}"
        print(f"{title:<28}{'median':>9}{'range':>21}{'runs':>6}{'ratio':>10}{'fit adds':>11}{'score':>9}")
        for contender in (OURS, *result.list_peers(figure)):
            runs = result.runs[contender]
            times = [run[figure] for run in runs]
            spread = f"{show_seconds(min(times))} - {show_seconds(max(times))}"
            memory = f"{added[contender] / 1e6:.0f} MB" if contender in added else ""
            print(
                f"  {contender:<26}{show_seconds(result.median(contender, figure)):>9}{spread:>21}"
                f"{len(runs):>6}{result.ratio(contender, figure):>9.2f}x{memory:>11}"
                f"{result.score(contender):>9.4f}"
            )
    if result.n_trees:
        print(f"  {result.n_trees} trees {'reach' if result.is_matched else 'do not reach'} the peer's score")
    for contender, seconds in result.stopped.items():
        print(f"{name}: {contender} was stopped after {seconds:g} s")
    for contender, reason in result.failures.items():
        print(f"{name}: {contender} {reason}")


def report_targets(results: Results) -> None:
    for name, peer, least, figure, score_loss in TARGETS:
        if (result := results.workloads.get(name)) and {OURS, peer} <= set(result.runs):
            ratio, difference = result.ratio(peer, figure), result.score_difference(peer)
            is_met = ratio >= least and (score_loss is None or difference >= -score_loss)
            print(
                f"target {least:g}x {peer}, {name}, {figure}: {'met' if is_met else 'MISSED'}, "
                f"{ratio:.1f}x, score {difference:+.4f}"
            )
    for name in GROWTH_OPTIONS:
        if growth := results.find_growth(name):
            small, large, was_stopped = growth
            verdict = "met" if large / small <= GROWTH_TARGET and not was_stopped else "MISSED"
            figure_text = f"{'over ' * was_stopped}{large / small:.1f}x"
            print(f"target of growth {GROWTH_TARGET}x, {name}: {verdict}, {figure_text}")


def compare_criteria(arguments: argparse.Namespace) -> dict[str, Any]:
    n_rows = min(CRITERIA_ROWS, arguments.max_rows or CRITERIA_ROWS)
    command = [sys.executable, "-m", "fasttree", "bench", "--json", f"--rows={n_rows}"]
    command += [f"--threads={arguments.threads}", f"--repeats={arguments.rounds or N_REPEATS}"]
    return dict(json.loads(subprocess.check_output(command)))


def measure_all(results: Results, workloads: dict[str, Workload], arguments: argparse.Namespace) -> list[str]:
    """What `results` holds is measured again only if it failed. Return the parts that fail, peers aside."""
    start, failed = time.perf_counter(), []

    @contextmanager
    def part(name: str) -> Iterator[None]:
        print(f"\n[{time.perf_counter() - start:.0f} s] {name}", flush=True)
        try:
            yield
        except FileNotFoundError as error:
            print(f"Skipped: {error}.")
        except Exception:  # One part must not cost the rest of a long run.
            traceback.print_exc()
            failed.append(name)
        if arguments.page or arguments.resume:
            results.save(page.RESULTS)

    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(arguments, Path(folder))
        for name, workload in workloads.items():
            if name not in results.workloads or results.workloads[name].failures:
                with part(name):
                    results.workloads[name] = runner.run(workload)
                    report(name, results.workloads[name])
    if not arguments.workloads and not results.lookahead:
        with part("The gain of lookahead"):
            results.lookahead = lookahead.measure_gain(arguments.data, arguments.threads, arguments.max_rows)
    if not arguments.workloads and not results.criteria:
        with part("Gini or entropy"):
            results.criteria = compare_criteria(arguments)
            print(page.tabulate_criteria(results))
    print(f"\n[{time.perf_counter() - start:.0f} s] Done")
    return failed + [name for name, result in results.workloads.items() if OURS in result.failures]


def main(words: list[str] | None = None) -> None:
    arguments = parse_arguments(words)
    if arguments.rewrite:
        page.write(Results.load(page.RESULTS))
        return
    workloads, is_saving = choose_workloads(arguments), arguments.page or arguments.resume
    results = Results(describe_setup(workloads, arguments))
    if arguments.resume:
        setup, results = results.setup, Results.load(page.RESULTS)
        for name in ("machine", "system", "threads", "max_rows"):
            if setup[name] != results.setup[name]:
                sys.exit(f"The saved run has {name} {results.setup[name]}, but this one has {setup[name]}.")
        results.setup["versions"] = list(dict.fromkeys(results.setup["versions"] + setup["versions"]))
    try:
        failed = measure_all(results, workloads, arguments)
    except KeyboardInterrupt:
        sys.exit("Interrupted." + " --resume goes on from here." * is_saving)
    report_targets(results)
    if is_saving:
        page.write(results)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
