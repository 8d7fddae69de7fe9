"""Time one contender on one workload. rounds.py runs this in a fresh process, and pipes it a `Job`."""

import json
import pickle
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contenders import CONTENDERS, OURS
from setting import Setting
from splits import SCORES, Split
from workloads import Workload

WARM_UP_ROWS = 2000
WARM_UP_CELLS = 2_000_000
# A fit shorter than the first is repeated for REPEAT_SECONDS, and so is a prediction shorter than the second.
SHORT_FIT_SECONDS = 0.01
SHORT_PREDICTION_SECONDS = 2
REPEAT_SECONDS = 0.25
IS_LINUX = sys.platform == "linux"


class Job(NamedTuple):
    workload: Workload
    contender: str
    setting: Setting
    split_file: Path
    max_bytes: int


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def seconds_for(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_of_repeats(call: Callable[[], object]) -> float:
    deadline, times = time.perf_counter() + REPEAT_SECONDS, [seconds_for(call)]
    while time.perf_counter() < deadline:
        times.append(seconds_for(call))
    return statistics.median(times)


def measure_fit(fit: Callable[[], object]) -> dict[str, float]:
    if IS_LINUX:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
        before = resident_bytes("VmRSS")
    seconds = seconds_for(fit)
    memory = {"added_bytes": max(resident_bytes("VmHWM") - before, 0)} if IS_LINUX else {}
    return {"fit": median_of_repeats(fit) if seconds < SHORT_FIT_SECONDS else seconds, **memory}


def measure(job: Job, split: Split) -> dict[str, float]:
    """Seconds for each of the workload's figures, the `score`, and on Linux the fit's `added_bytes`."""
    workload, contender = job.workload, CONTENDERS[job.workload.kind][job.contender]
    model = contender.make(job.setting)
    reads_text = workload.table == "strings" and job.contender != OURS

    def prepare(X: Any) -> Any:
        return contender.prepare(X.astype("category") if reads_text else X)

    n_warming = min(len(split.y), WARM_UP_ROWS, WARM_UP_CELLS // split.X.shape[1])
    # The first rows need not have every class, which XGBoost would refuse.
    labels = np.arange(n_warming) % 2 if split.n_classes else split.y[:n_warming]
    model.fit(contender.to_bins(prepare(split.X[:n_warming])), labels)
    X, held_out = contender.to_bins(prepare(split.X)), prepare(split.X_held_out[: workload.n_held_out])
    weighing = {} if split.weights is None else {"sample_weight": split.weights}
    # A peer's time includes turning text into what it takes.
    run = measure_fit(lambda: model.fit(prepare(split.X) if reads_text else X, split.y, **weighing))

    start = time.perf_counter()
    predicted = model.predict(held_out)
    seconds = time.perf_counter() - start
    if "predict" in workload.figures:
        is_short = seconds < SHORT_PREDICTION_SECONDS
        run["predict"] = median_of_repeats(lambda: model.predict(held_out)) if is_short else seconds
    if "row" in workload.figures:
        row = prepare(split.X_held_out[:1])
        run["row"] = median_of_repeats(lambda: model.predict(row))
    if hasattr(model, "reported_seconds"):  # It ran in another process, whose memory was not watched.
        run = {"fit": model.reported_seconds}
    run["score"] = float(SCORES[workload.score](predicted, split.y_held_out[: workload.n_held_out]))
    return run


def main() -> None:
    job = Job(*pickle.load(sys.stdin.buffer))
    if IS_LINUX:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (job.max_bytes, job.max_bytes))
    with job.split_file.open("rb") as file:
        split = pickle.load(file)
    print(json.dumps(measure(job, split)))


if __name__ == "__main__":
    main()
