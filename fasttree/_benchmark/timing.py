"""Time several calls in turn, so that a busy spell on the machine falls on all of them."""

import math
import time
from collections.abc import Callable, Mapping


def time_in_turn(
    runs: Mapping[str, Callable[[int], object]], n_repeats: int, least_seconds: float
) -> dict[str, list[float]]:
    """Each repeat's seconds for one round, where `run(n)` does n rounds: enough to last `least_seconds`."""
    names = list(runs)
    n_rounds = {name: _count_rounds(run, least_seconds) for name, run in runs.items()}
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for repeat in range(n_repeats):
        first = repeat % len(names)  # So that no run always follows the same one into the caches.
        for name in names[first:] + names[:first]:
            seconds[name].append(_seconds_for(runs[name], n_rounds[name]) / n_rounds[name])
    return seconds


def _count_rounds(run: Callable[[int], object], least_seconds: float) -> int:
    """This also warms up."""
    n_rounds = 1
    while (seconds := _seconds_for(run, n_rounds)) < least_seconds / 2:
        n_rounds *= 2
    return math.ceil(n_rounds * least_seconds / seconds)


def _seconds_for(run: Callable[[int], object], n_rounds: int) -> float:
    start = time.perf_counter()
    run(n_rounds)
    return time.perf_counter() - start
