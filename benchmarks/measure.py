"""Time one contender on one workload. compare.py runs this in a fresh process for every measurement."""

import json
import pickle
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from contenders import Setting, contenders_for
from workloads import WORKLOADS, Split

WARM_UP_ROWS = 2000
WARM_UP_CELLS = 2_000_000
# A call shorter than this is repeated for REPEAT_SECONDS, and its median is taken.
SHORT_SECONDS = 0.03
REPEAT_SECONDS = 0.5
IS_LINUX = sys.platform == "linux"


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def seconds_for(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(call: Callable[[], object]) -> dict[str, float | None]:
    if IS_LINUX:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
        before = resident_bytes("VmRSS")
    times = [seconds_for(call)]
    added = max(resident_bytes("VmHWM") - before, 0) if IS_LINUX else None
    deadline = time.perf_counter() + REPEAT_SECONDS
    while times[0] < SHORT_SECONDS and time.perf_counter() < deadline:
        times.append(seconds_for(call))
    return {"seconds": statistics.median(times), "added_bytes": added}


def main(
    workload_name: str, contender_name: str, split_file: str, n_threads: str, max_bytes: str, seed: str
) -> None:
    if IS_LINUX:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (int(max_bytes), int(max_bytes)))
    workload = WORKLOADS[workload_name]
    contender = contenders_for(workload)[contender_name]
    with open(split_file, "rb") as file:
        split: Split = pickle.load(file)
    setting = Setting(
        workload.depth,
        workload.max_bins,
        split.n_classes,
        int(n_threads),
        workload.criterion,
        workload.n_trees,
        split.X.shape[1],
        int(seed),
    )
    model = contender.make(setting)
    reads_text = workload.table == "strings" and not contender_name.startswith("fasttree")

    def prepare(X: Any) -> Any:
        return contender.prepare(X.astype("category") if reads_text else X)

    n_warming = min(len(split.y), WARM_UP_ROWS, WARM_UP_CELLS // split.X.shape[1])
    model.fit(prepare(split.X[:n_warming]), np.arange(n_warming) % 2)
    X, X_held_out = prepare(split.X), prepare(split.X_held_out)
    weighing = {} if split.weights is None else {"sample_weight": split.weights}

    if workload.action == "fit":  # A peer's time includes turning text into what it takes.
        result = measure(lambda: model.fit(prepare(split.X) if reads_text else X, split.y, **weighing))
    else:
        model.fit(X, split.y)
        rows = X_held_out if workload.action == "predict" else contender.prepare(split.X_held_out[:1])
        model.predict(rows)
        result = measure(lambda: model.predict(rows))

    predicted, actual = model.predict(X_held_out), split.y_held_out
    score = (
        np.mean(predicted == actual)
        if split.n_classes
        else 1 - np.mean((predicted - actual) ** 2) / actual.var()
    )
    model_bytes = contender.count_bytes(model) if contender.count_bytes else None
    print(json.dumps({**result, "score": float(score), "model_bytes": model_bytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
