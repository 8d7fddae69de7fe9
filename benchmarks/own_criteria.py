"""Time forests of a caller's criterion: beside the built-in squared error, causalml and scikit-survival.

The last two pin scikit-learn, so give them an environment of their own and run this in it, with fasttree.
"""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fasttree

ROOT = Path(__file__).resolve().parents[1]
UPLIFT, SURVIVAL = (runpy.run_path(str(ROOT / f"examples/{name}.py")) for name in ("uplift", "survival"))
N_COLUMNS = 20
N_HELD_OUT = 4000
WARM_UP_ROWS = 2000


class Contender(NamedTuple):
    fit: Callable[[slice], Any]  # On some of the training rows.
    score: Callable[[Any], float]


class Match(NamedTuple):
    title: str
    ours: Contender
    peer: Contender
    is_peer_slow: bool = True


def squares(left: Any, right: Any) -> Any:
    return (left[1] / left[0] - right[1] / right[0]) ** 2 * left[0] * right[0] / (left[0] + right[0])


def mean(sums: Any) -> Any:
    return sums[1] / sums[0]


def match_squares(arguments: argparse.Namespace, shared: dict[str, Any]) -> Iterator[Match]:
    n, criterion = arguments.rows, fasttree.Criterion(squares, mean)
    X = np.random.default_rng(0).normal(size=(n + N_HELD_OUT, N_COLUMNS))
    tables = {"synthetic": (X, X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + X[::-1, 3])}
    if (path := arguments.data / "large/flights_delay_minutes.parquet").exists():
        frame = pd.read_parquet(path).sample(frac=1, random_state=0)[: n + N_HELD_OUT]
        tables["flights_delay_minutes"] = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(float)

    def contender(X: Any, y: Any, given: Any, **options: Any) -> Contender:
        forest = fasttree.RandomForestRegressor(**shared, **options)
        return Contender(
            lambda rows: forest.fit(X[:-N_HELD_OUT][rows], given[:-N_HELD_OUT][rows]),
            lambda model: model.score(X[-N_HELD_OUT:], y[-N_HELD_OUT:]),
        )

    for name, (X, y) in tables.items():
        for leaf in (1, 20):
            ours = contender(
                X, y, np.column_stack([np.ones(len(y)), y]), criterion=criterion, min_samples_leaf=leaf
            )
            title = f"Squared error, {name}, leaves of {leaf} | Built in | R²"
            yield Match(title, ours, contender(X, y, y, min_samples_leaf=leaf), is_peer_slow=False)


def match_uplift(arguments: argparse.Namespace, shared: dict[str, Any]) -> Iterator[Match]:
    from causalml.inference.tree import CausalRandomForestRegressor, UpliftRandomForestClassifier

    X, is_treated, y, _ = UPLIFT["simulate"](arguments.rows, N_COLUMNS, 0)
    new, *_, effects = UPLIFT["simulate"](N_HELD_OUT, N_COLUMNS, 1)
    shared = shared | {"max_depth": 8, "min_samples_leaf": 100, "max_features": 10}
    arms, least = is_treated.astype(int), UPLIFT["MIN_ARM_ROWS"]

    def find_error(model: Any) -> float:
        return float(np.sqrt(np.mean((model.predict(new).ravel() - effects) ** 2)))

    def ours(honest: bool) -> Contender:
        forest = fasttree.RandomForestRegressor(criterion=UPLIFT["UPLIFT"], honest=honest, **shared)
        return Contender(
            lambda rows: forest.fit(X[rows], UPLIFT["to_statistics"](is_treated[rows], y[rows])), find_error
        )

    def theirs(forest: Any) -> Contender:
        return Contender(
            lambda rows: forest.fit(X[rows], treatment=arms[rows], y=y[rows]) or forest, find_error
        )

    for honest in (False, True):
        title = f"Uplift{', honest' * honest} | causalml's %s | Error"
        peer = UpliftRandomForestClassifier(
            0, evaluationFunction="ED", min_samples_treatment=least, honesty=honest, **shared
        )
        yield Match(title % "uplift forest", ours(honest), theirs(peer))
        peer = CausalRandomForestRegressor(control_name=0, min_group_samples=least, honesty=honest, **shared)
        yield Match(title % "causal forest", ours(honest), theirs(peer))


def match_survival(arguments: argparse.Namespace, shared: dict[str, Any]) -> Iterator[Match]:
    """The peer's time grows with the square of the rows. So it has few trees, and then few rows."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    new, *truth = SURVIVAL["simulate"](N_HELD_OUT, N_COLUMNS, 1)

    def find_concordance(model: Any) -> Any:
        return SURVIVAL["concordance"](model.predict(new).reshape(len(new), -1).sum(axis=1), *truth)

    def match(n_rows: int, n_trees: int, is_binned: bool) -> Match:
        X, days, has_event = SURVIVAL["simulate"](n_rows, N_COLUMNS, 0)
        y = Surv.from_arrays(has_event, SURVIVAL["to_periods"](days, has_event) + 1.0 if is_binned else days)
        options: dict[str, Any] = shared | {
            "n_estimators": n_trees,
            "min_samples_leaf": 50,
            "max_features": "sqrt",
        }
        forest = fasttree.RandomForestRegressor(criterion=SURVIVAL["LOG_RANK"], **options)
        return Match(
            f"Survival, {n_trees} trees, {n_rows:,} rows | scikit-survival, by "
            f"{'the same periods' if is_binned else 'days'} | Concordance",
            Contender(
                lambda rows: forest.fit(X[rows], SURVIVAL["to_statistics"](days[rows], has_event[rows])),
                find_concordance,
            ),
            Contender(lambda rows: RandomSurvivalForest(**options).fit(X[rows], y[rows]), find_concordance),
        )

    yield match(arguments.rows // 10, arguments.trees, is_binned=False)
    if arguments.survival_trees:
        yield match(arguments.rows, arguments.survival_trees, is_binned=True)


def run(match: Match, n_rounds: int) -> str:
    """Each first fits a few rows, which is when Numba compiles. A slow peer then fits only once."""
    contenders = match.ours, match.peer
    times: list[list[float]] = [[], []]
    models = [contender.fit(slice(WARM_UP_ROWS)) for contender in contenders]
    for number in range(n_rounds):
        for side in range(1 if number and match.is_peer_slow else 2):
            start = time.perf_counter()
            models[side] = contenders[side].fit(slice(None))
            times[side].append(time.perf_counter() - start)
    ours, peer = map(statistics.median, times)
    scores = (f"{contender.score(model):.4f}" for contender, model in zip(contenders, models, strict=True))
    return f"| {match.title} | {' | '.join(scores)} | {ours:.3f} s | {peer:.3f} s | {peer / ours:.2f} |"


def main() -> None:
    jobs = {"squares": match_squares, "uplift": match_uplift, "survival": match_survival}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    sizes = {"rows": 50_000, "trees": 20, "survival-trees": 4, "threads": 2, "rounds": 3}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    arguments = parser.parse_args()
    shared = {"n_estimators": arguments.trees, "n_jobs": arguments.threads, "random_state": 0}

    print(f"{arguments.trees} trees on {arguments.rows:,} rows, {arguments.threads} thread(s)\n")
    print("| Forest | Peer | Score | Ours | Peer's | Our time | Peer's time | Speed-up |")
    print("|---|---|---|---:|---:|---:|---:|---:|")
    for job in arguments.jobs:
        for match in jobs[job](arguments, shared):
            print(run(match, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
